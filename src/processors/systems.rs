//! System ids. `file:PATH` and `module:DIRECTORY` form a tree; any other id stands alone.

pub use crate::text::clean_path;
use crate::text::{ROOT, cleaned};

const FILE: &str = "file:";
const MODULE: &str = "module:";
/// Each module takes rows of its own, which must all be in memory until the outcome is committed.
const MOST_MODULES: usize = 20_000;

/// The id of a file.
pub fn file(path: &str) -> String {
    [FILE, &cleaned(path)].concat()
}

/// The id of a directory.
pub fn module(directory: &str) -> String {
    [MODULE, &cleaned(directory)].concat()
}

/// The system for an entry of `files`. A final slash makes it a directory.
pub fn from_path(path: &str) -> String {
    if path.ends_with(['/', '\\']) { module(path) } else { file(path) }
}

/// Normalizes a system id as a producer wrote it.
pub fn from_id(id: &str) -> String {
    match (id.strip_prefix(FILE), id.strip_prefix(MODULE)) {
        (Some(path), _) => file(path),
        (_, Some(directory)) => module(directory),
        _ => id.to_owned(),
    }
}

/// The path, if the system is a file.
pub fn file_path(system: &str) -> Option<&str> {
    system.strip_prefix(FILE)
}

/// Whether the system is a file or a directory.
pub fn is_path(system: &str) -> bool {
    system.starts_with(FILE) || system.starts_with(MODULE)
}

/// The modules that hold a system, nearest first.
pub fn ancestors(system: &str) -> impl Iterator<Item = String> {
    directories_above(system).map(|directory| [MODULE, directory].concat())
}

fn directories_above(system: &str) -> impl Iterator<Item = &str> {
    let path = file_path(system).or(system.strip_prefix(MODULE)).unwrap_or_default();
    let root = file_path(system).filter(|path| !path.contains('/')).map(|_| ROOT);
    path.rmatch_indices('/').map(|(end, _)| &path[..end]).chain(root)
}

/// The normalized system ids for some ids and file paths.
pub fn named(ids: &[String], files: &[String]) -> impl Iterator<Item = String> {
    ids.iter().map(|id| from_id(id)).chain(files.iter().map(|path| from_path(path)))
}

/// The systems with the modules above them, each once and in order.
pub fn rolled_up(mut systems: Vec<String>) -> Vec<String> {
    let mut above = Vec::from_iter(systems.iter().flat_map(|it| directories_above(it)));
    // The shortest come first, so that no module is kept without those that hold it.
    above.sort_unstable_by_key(|&it| (it.len(), it));
    above.dedup();
    let modules = Vec::from_iter(above.iter().take(MOST_MODULES).map(|it| [MODULE, it].concat()));
    systems.extend(modules);
    systems.sort_unstable();
    systems.dedup();
    systems
}

/// The systems that a person may mean by what they typed: a bare path is a file or a module.
pub(super) fn readings(typed: &str) -> Vec<String> {
    if typed.contains(':') {
        vec![from_id(typed)]
    } else {
        vec![typed.to_owned(), module(typed), file(typed)]
    }
}

/// A predicate for the systems that the user's texts could mean. An empty list matches all.
pub(super) fn any_of(typed: &[String]) -> impl Fn(&str) -> bool + use<> {
    let wanted = Vec::from_iter(typed.iter().flat_map(|it| readings(it)));
    move |system| wanted.is_empty() || wanted.iter().any(|it| it == system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_roll_up_to_each_module_once_however_they_are_spelled() {
        let ids = ["module:src/auth/", "payments"].map(String::from);
        let files =
            ["./src/x/../auth/login.rs", "src\\auth\\login.rs", "README.md"].map(String::from);
        assert_eq!(
            rolled_up(named(&ids, &files).collect()),
            [
                "file:README.md",
                "file:src/auth/login.rs",
                "module:.",
                "module:src",
                "module:src/auth",
                "payments"
            ]
        );
    }

    #[test]
    fn of_too_many_modules_those_nearest_the_top_count() {
        let deep = |it| file(&format!("{it:04}/{}f.rs", "d/".repeat(30)));
        let systems = rolled_up((0..5000).map(deep).collect());
        assert_eq!(systems.len(), 5000 + MOST_MODULES);
        assert_eq!(systems.last().unwrap(), "module:4999/d/d/d");
    }
}
