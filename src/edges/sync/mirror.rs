//! Portent's own copy of a repository's default branch, so that no one's checkout is touched.

use std::io;
use std::path::Path;

use base64::prelude::*;

use super::client::origin;
use crate::edges::scan::git_with;
use crate::runtime::private;

/// Brings the copy up to date, and gives its commit.
pub fn update(copy: &Path, url: &str, branch: &str, token: Option<&str>) -> io::Result<String> {
    private::create_dir(copy)?;
    let mut variables = vec![
        ("GIT_DIR", ".git".into()),
        ("GIT_WORK_TREE", ".".into()),
        ("GIT_TERMINAL_PROMPT", "0".into()),
        ("GIT_LFS_SKIP_SMUDGE", "1".into()),
        // A transfer that stalls for a minute ends.
        ("GIT_HTTP_LOW_SPEED_LIMIT", "1".into()),
        ("GIT_HTTP_LOW_SPEED_TIME", "60".into()),
    ];
    if let Some((token, origin)) = token.zip(origin(url)) {
        let credentials = BASE64_STANDARD.encode(format!("x-access-token:{token}"));
        variables.extend([
            ("GIT_CONFIG_COUNT", "1".into()),
            ("GIT_CONFIG_KEY_0", format!("http.{origin}/.extraHeader")),
            ("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {credentials}")),
        ]);
    }
    // A link in the repository must not lead a scan to this machine's files.
    let guarded = ["-c", "core.symlinks=false", "-c", "core.hooksPath=/dev/null"];
    let git = |arguments: &[&str]| git_with(copy, &[&guarded, arguments].concat(), &variables);
    git(&["init", "--quiet"])?;
    git(&[
        "fetch",
        "--quiet",
        "--no-tags",
        "--depth=2000",
        "--",
        url,
        &format!("refs/heads/{branch}"),
    ])?;
    git(&["checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"])?;
    Ok(git(&["rev-parse", "HEAD"])?.trim().into())
}
