//! The changes that have landed on a checkout's branch, from the `git` program.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::git::{git, log};
use crate::adapters::commits::{Commit, Landing};
use crate::events::{Timestamp, limits};

const COMMITS_READ: &str = "--max-count=10000";
/// A larger change is a reformatting or an import, and says nothing of its files.
const FILES: usize = 200;
/// How many hashes go on one command line.
const COMMITS_AT_ONCE: usize = 2000;
/// How many merges deep a pull request is looked for, as in a rollup or a branch for releases.
const NESTING: usize = 4;
/// Separated by NULs, which no part can hold.
const FORMAT: &str = "--format=%H%x00%P%x00%at%x00%ct%x00%an <%ae>%x00%ce%x00%B";

/// The oldest first, and none if there is no commit yet.
pub fn landings(root: &Path) -> io::Result<Vec<Landing>> {
    // What is only on a local branch may yet be amended or dropped.
    let resolved = |name| git(root, &["rev-parse", "--verify", name]);
    let Ok(head) = resolved("refs/remotes/origin/HEAD").or_else(|_| resolved("HEAD")) else {
        return Ok(Vec::new());
    };
    let head = head.trim();
    let (text, now) =
        (log(root, &[FORMAT, COMMITS_READ, "--encoding=UTF-8", head])?, Timestamp::now());
    let (fields, mut commits) = (Vec::from_iter(text.split('\0')), Commits::new());
    for &[hash, parents, written, committed, author, committer, message] in fields.as_chunks().0 {
        let time =
            Timestamp(committed.parse::<i64>().unwrap_or(0).saturating_mul(1_000_000)).min(now);
        let rebased_by = (written != committed).then(|| committer.into());
        let commit = Commit {
            hash: hash.into(),
            time,
            author: author.into(),
            message: message.into(),
            rebased_by,
        };
        commits.insert(hash, (commit, Vec::from_iter(parents.split_whitespace())));
    }
    let (mut landings, roots) =
        (Vec::new(), Vec::from_iter(commits.iter().filter(|it| it.1.1.is_empty()).map(|it| *it.0)));
    take_line(head, &mut commits, 0, &mut landings);
    for landings in landings.chunks_mut(COMMITS_AT_ONCE) {
        let mut files = files(root, landings)?;
        // The first commit, or that at which a shallow clone ends, seems to add every file.
        for landing in landings.iter_mut().filter(|it| !roots.contains(&&*it.commit.hash)) {
            landing.files = files
                .remove(&landing.commit.hash)
                .filter(|it| it.len() <= FILES)
                .unwrap_or_default();
        }
    }
    Ok(landings)
}

/// By hash, those that no landing has taken yet, with their parents.
type Commits<'a> = HashMap<&'a str, (Commit, Vec<&'a str>)>;

/// Takes the commits from `tip` back to where its branch began. On the main branch each is a landing.
/// On a merged one only those that name a pull request are, and the rest are returned.
fn take_line<'a>(
    tip: &'a str,
    commits: &mut Commits<'a>,
    depth: usize,
    landings: &mut Vec<Landing>,
) -> Vec<Commit> {
    let line = Vec::from_iter(std::iter::successors(Some(tip), |hash| {
        commits.get(hash)?.1.first().copied()
    }));
    let mut rest = Vec::new();
    for hash in line.into_iter().rev() {
        let Some((commit, parents)) = commits.remove(hash) else { continue };
        let sides = parents.iter().skip(1).filter(|_| depth < NESTING);
        let merged =
            Vec::from_iter(sides.flat_map(|side| take_line(side, commits, depth + 1, landings)));
        if depth == 0 || commit.names_a_pull_request() {
            landings.push(Landing { commit, merged, files: Vec::new() });
        } else {
            rest.extend(merged.into_iter().chain((parents.len() < 2).then_some(commit)));
        }
    }
    rest
}

/// By commit, what it changed against its first parent.
fn files(root: &Path, landings: &[Landing]) -> io::Result<HashMap<String, Vec<String>>> {
    let options = ["--no-walk", "--first-parent", "-m", "--name-only", "--format=%x01%H"];
    let text = log(
        root,
        &Vec::from_iter(options.into_iter().chain(landings.iter().map(|it| &*it.commit.hash))),
    )?;
    let fits = |path: &&str| {
        (1..limits::NAME_BYTES / 2).contains(&path.len())
            && path.matches('/').count() < limits::PATH_DEPTH
    };
    let of_commit = |commit: &str| {
        let mut parts = commit.split('\0').map(|it| it.trim_start_matches('\n'));
        Some((parts.next()?.to_owned(), parts.filter(fits).map(Into::into).collect()))
    };
    Ok(text.split('\u{1}').filter_map(of_commit).collect())
}
