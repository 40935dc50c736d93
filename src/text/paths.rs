use std::borrow::Cow;

/// The top of a repository. As a module it holds the files there, and is not the parent of other modules.
pub const ROOT: &str = ".";

/// Normalizes a path: forward slashes, and no empty, `.` or `..` components.
pub fn clean_path(path: &str) -> String {
    cleaned(path).into_owned()
}

/// As [`clean_path`], with no copy of a path that is clean already.
pub fn cleaned(path: &str) -> Cow<'_, str> {
    let path = path.trim();
    let is_plain = |step: &[u8]| !matches!(step, b"" | b"." | b"..") && !step.contains(&b'\\');
    if path.as_bytes().split(|&byte| byte == b'/').all(is_plain) {
        return path.into();
    }
    let mut steps = Vec::with_capacity(8);
    for step in path.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    if steps.is_empty() { ROOT.into() } else { steps.join("/").into() }
}
