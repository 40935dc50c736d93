//! The files that an attempt has changed in a checkout.

use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::{diff, scan};
use crate::events::{Timestamp, limits};

const DEFAULT_BRANCHES: [&str; 3] = ["origin/HEAD", "main", "master"];

/// What the checkout has changed since it parted from `base`, committed or not. With no `base`,
/// that is the default branch, or on that branch itself the last commit from before `started`.
pub fn since(
    root: &Path,
    base: Option<&str>,
    started: Option<Timestamp>,
) -> io::Result<Vec<String>> {
    let start = base.map_or_else(|| usual_start(root, started), |it| diff::start(root, it))?;
    let listed = |arguments: &[&str]| {
        scan::git(root, arguments)
            .map(|it| Vec::from_iter(it.split_terminator('\0').map(str::to_owned)))
    };
    let mut files = listed(&["diff", "--name-only", "--no-renames", "-z", &start, "--"])?;
    // An untracked file that was there before is not the attempt's. File times may be in whole seconds.
    let is_new = |path: &String| {
        let modified = root.join(path).symlink_metadata().and_then(|it| it.modified()).ok();
        let seconds = modified
            .and_then(|it| it.duration_since(UNIX_EPOCH).ok())
            .map(|it| it.as_secs() as i64);
        seconds >= started.map(|it| it.0 / 1_000_000)
    };
    files.extend(
        listed(&["ls-files", "--others", "--exclude-standard", "-z"])?.into_iter().filter(is_new),
    );
    // The outcome matters more than a few paths that it would be refused for.
    files.retain(|it| {
        it.len() <= limits::NAME_BYTES && it.matches(['/', '\\']).count() <= limits::PATH_DEPTH
    });
    files.truncate(limits::LIST_ENTRIES);
    Ok(files)
}

fn usual_start(root: &Path, started: Option<Timestamp>) -> io::Result<String> {
    let git = |arguments: &[&str]| scan::git(root, arguments).map(|it| it.trim().to_owned());
    let (head, branch) = (git(&["rev-parse", "HEAD"])?, git(&["branch", "--show-current"])?);
    let default = git(&["rev-parse", "--abbrev-ref", "origin/HEAD"]).unwrap_or_default();
    let is_on_it =
        DEFAULT_BRANCHES.contains(&&*branch) || default.strip_prefix("origin/") == Some(&branch);
    let start = match started.filter(|_| is_on_it) {
        Some(time) => Some(git(&[
            "rev-list",
            "-1",
            "--first-parent",
            &format!("--before=@{}", time.0 / 1_000_000),
            "HEAD",
        ])?),
        // The local default branch may be ahead of the remote one, so the nearest parting counts.
        None => {
            let partings =
                Vec::from_iter(DEFAULT_BRANCHES.iter().filter_map(|it| diff::start(root, it).ok()));
            let mut arguments = vec!["merge-base", "--independent"];
            arguments.extend(partings.iter().map(String::as_str));
            git(&arguments).ok().and_then(|it| Some(it.lines().next()?.to_owned()))
        }
    };
    Ok(start.filter(|it| !it.is_empty()).unwrap_or(head))
}

/// As [`since`], if `directory` is in a checkout that is not another repository's.
pub fn of_repository(
    directory: &Path,
    repo: &str,
    started: Option<Timestamp>,
) -> Option<Vec<String>> {
    let top = scan::git(directory, &["rev-parse", "--show-toplevel"]).ok()?;
    let root = Path::new(top.trim_end_matches('\n'));
    let is_its = scan::origin(root).is_none_or(|it| it.eq_ignore_ascii_case(repo));
    is_its.then(|| since(root, None, started).ok())?
}
