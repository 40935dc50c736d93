//! Churn and co-change, from the `git` program.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

const COMMITS_READ: &str = "--max-count=2000";
/// A larger commit is a reformatting or an import, and says nothing of what belongs together.
const COMMIT_FILES: usize = 30;
const LEAST_SHARED_COMMITS: u32 = 3;
const LEAST_SHARE: f64 = 0.3;

#[derive(Default)]
pub struct History {
    /// The paths that each commit changed.
    commits: Vec<Vec<String>>,
    counts: HashMap<String, u32>,
    /// By a path that a file once had, the one that it has now.
    pub renames: BTreeMap<String, String>,
}

/// What git prints, or else its complaint.
pub fn git(root: &Path, arguments: &[&str]) -> io::Result<String> {
    git_with(root, arguments, &[])
}

/// As [`git`], with environment variables, which other users cannot see as they can arguments.
pub fn git_with(
    root: &Path,
    arguments: &[&str],
    variables: &[(&str, String)],
) -> io::Result<String> {
    let mut command = Command::new("git");
    command.envs(variables.iter().cloned());
    // A partial clone would otherwise fetch what it lacks.
    command.arg("-C").arg(root).args(arguments).env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    let ran = command
        .output()
        .map_err(|error| io::Error::other(format!("git could not be run: {error}")))?;
    let complaint = String::from_utf8_lossy(&ran.stderr);
    match ran.status.success() {
        true => Ok(String::from_utf8_lossy(&ran.stdout).into_owned()),
        false => Err(io::Error::other(
            complaint.lines().next().unwrap_or_default().trim_start_matches("fatal: ").to_owned(),
        )),
    }
}

/// `git log -z`, without the programs that a checkout's own config can name for signatures and diffs.
pub(super) fn log(root: &Path, arguments: &[&str]) -> io::Result<String> {
    let plain = [
        "log",
        "-z",
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
        "--no-renames",
        "--no-color",
    ];
    git(root, &[&plain, arguments].concat())
}

/// The `owner/name` of a checkout's remote called origin.
pub fn origin(root: &Path) -> Option<String> {
    let url = git(root, &["config", "--get", "remote.origin.url"]).ok()?;
    let mut steps = url.trim().trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (steps.next()?, steps.next()?);
    // A path on this machine names no owner, and what comes before an @ may be a password.
    (url.contains(':') && !owner.contains('@')).then(|| format!("{owner}/{name}"))
}

/// Whether a directory is inside a checkout and is not its top.
pub fn is_subdirectory(root: &Path) -> bool {
    git(root, &["rev-parse", "--show-prefix"]).is_ok_and(|prefix| !prefix.trim().is_empty())
}

impl History {
    /// The error is a note for a person.
    pub fn read(root: &Path) -> Result<Self, String> {
        let options = [
            "--no-merges",
            "--name-status",
            "-M",
            "--relative",
            "--format=%x01",
            COMMITS_READ,
            "--",
            ".",
        ];
        // Telling a rename from its content needs what a partial clone lacks.
        let log = log(root, &options)
            .or_else(|_| log(root, &options.map(|it| if it == "-M" { "-M100%" } else { it })));
        let log = log.map_err(|cause| format!("There is no churn or co-change: {cause}."))?;

        // The newest comes first, so a rename is met before the commits under the old name.
        let mut history = Self::default();
        for commit in log.split('\u{1}') {
            let mut fields = commit
                .split('\0')
                .map(|it| it.trim_start_matches('\n'))
                .filter(|it| !it.is_empty());
            let (mut paths, mut renames) = (Vec::new(), Vec::new());
            while let Some((status, first)) = fields.next().zip(fields.next()) {
                let path =
                    if status.starts_with('R') { fields.next().unwrap_or(first) } else { first };
                let present = history.renames.get(path).map_or(path, String::as_str).to_owned();
                renames.extend((path != first).then(|| (first.to_owned(), present.clone())));
                paths.push(present);
            }
            history.renames.extend(renames);
            if paths.len() <= COMMIT_FILES {
                paths.iter().for_each(|path| *history.counts.entry(path.clone()).or_default() += 1);
                history.commits.push(paths);
            }
        }
        if history.counts.is_empty() {
            return Err("There is no churn or co-change: git has no ordinary commits here, as in a shallow clone.".into());
        }
        Ok(history)
    }

    pub fn commits(&self, path: &str) -> Option<u32> {
        self.counts.get(path).copied()
    }

    /// Each file that tends to change when another does, that other, and the share of its commits.
    pub fn co_changes(&self, exists: impl Fn(&str) -> bool) -> Vec<(&str, &str, f64)> {
        let mut together = BTreeMap::<_, u32>::new();
        for commit in &self.commits {
            let paths: Vec<_> = commit
                .iter()
                .filter(|&path| self.counts[path] >= LEAST_SHARED_COMMITS && exists(path))
                .collect();
            for pair in paths
                .iter()
                .flat_map(|&one| paths.iter().map(move |&other| (one, other)))
                .filter(|(one, other)| one != other)
            {
                *together.entry(pair).or_default() += 1;
            }
        }
        let often = together.into_iter().filter(|&(_, shared)| shared >= LEAST_SHARED_COMMITS);
        let shares = often.map(|((follower, leader), shared)| {
            (&**follower, &**leader, f64::from(shared) / f64::from(self.counts[leader]))
        });
        // Rounded, so that one more commit seldom changes an edge.
        shares
            .filter(|it| it.2 >= LEAST_SHARE)
            .map(|(follower, leader, share)| (follower, leader, (share * 10.0).round() / 10.0))
            .collect()
    }
}
