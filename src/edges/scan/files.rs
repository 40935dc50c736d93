//! Which files of a checkout count, and what each is.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use crate::events::limits;
use crate::text::count;

const MOST_FILES: usize = 500_000;
/// Nobody writes a larger source file by hand.
pub const SOURCE_BYTES: u64 = 1 << 20;
/// Leaves room in an id for a symbol's name.
pub const PATH_BYTES: usize = limits::NAME_BYTES / 2;

/// Other people's code and tools' output, which a download has no `.gitignore` for.
const FOREIGN: [&str; 10] = [
    ".git",
    ".harness",
    ".hg",
    ".portent",
    ".svn",
    ".tox",
    "__pycache__",
    "node_modules",
    "site-packages",
    "vendor",
];
/// The marks of a build cache, of a Python environment, and of Portent's own data directory.
const FOREIGN_MARKS: [&[&str]; 3] =
    [&["CACHEDIR.TAG"], &["pyvenv.cfg"], &["manifest.json", "lock"]];
const BINARY: [&str; 22] = [
    "a", "class", "dll", "eot", "exe", "gif", "gz", "ico", "jar", "jpeg", "jpg", "mo", "o", "pdf",
    "png", "pyc", "so", "ttf", "webp", "woff", "woff2", "zip",
];

/// Paths from `root`, with forward slashes and in order. Links are not followed.
pub fn list(root: &Path, notes: &mut Vec<String>) -> io::Result<Vec<String>> {
    root.read_dir()?;
    let mut walk = WalkBuilder::new(root);
    // Only the checkout's own rules, so that two people's scans agree.
    walk.hidden(false).require_git(false).git_global(false).git_exclude(false).parents(false);
    let (mut paths, mut passed_over) = (Vec::new(), 0);
    for entry in walk.filter_entry(|entry| !is_foreign(entry)).build() {
        // To go on would remove whatever is in there from the graph.
        let entry = entry.map_err(io::Error::other)?;
        let is_binary = entry
            .path()
            .extension()
            .is_some_and(|ending| BINARY.iter().any(|it| ending.eq_ignore_ascii_case(it)));
        if entry.file_type().is_some_and(|it| it.is_file()) && !is_binary {
            let path = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
            match path.filter(|it| {
                it.len() <= PATH_BYTES && crate::processors::systems::clean_path(it) == *it
            }) {
                Some(path) => paths.push(path.to_owned()),
                None => passed_over += 1,
            }
        }
        if paths.len() > MOST_FILES {
            return Err(io::Error::other(format!(
                "it holds over {}; scan a part of it",
                count(MOST_FILES, "file")
            )));
        }
    }
    if passed_over > 0 {
        notes.push(format!(
            "Left out {} whose path is not plain UTF-8 of at most {PATH_BYTES} bytes.",
            count(passed_over, "file")
        ));
    }
    paths.sort();
    Ok(paths)
}

fn is_foreign(entry: &DirEntry) -> bool {
    let is_marked = || {
        entry.file_type().is_some_and(|it| it.is_dir())
            && FOREIGN_MARKS.iter().any(|all| all.iter().all(|it| entry.path().join(it).exists()))
    };
    entry.depth() > 0 && (FOREIGN.iter().any(|name| entry.file_name() == *name) || is_marked())
}

/// A file's text, in whatever encoding its byte order mark says and else as UTF-8.
pub fn read(root: &Path, path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(root.join(path))?.take(SOURCE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > SOURCE_BYTES {
        return Err(io::Error::other(format!("over {} MiB", SOURCE_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// As [`read`], for a path that a stranger may have written. No link or `..` leads it outside.
pub fn read_within(root: &Path, path: &str) -> io::Result<String> {
    let whole = root.join(path).canonicalize()?;
    // A link with the name of a source file may lead to one that holds secrets.
    let is_source = is_code(path) && whole.to_str().is_some_and(is_code);
    if !whole.starts_with(root.canonicalize()?) || !whole.is_file() || !is_source {
        return Err(io::Error::other("it is not a source file of the checkout"));
    }
    read(root, path)
}

/// Whether a file is evidently a program in any common language, and so no place for secrets.
pub fn is_code(path: &str) -> bool {
    const ENDINGS: &str = "bash bat clj css dart erl ex exs fs groovy hs html jl kt kts lua m ml php pl proto ps1 r rb scala sh sql svelte swift vue zig zsh";
    let ending = name(path).rsplit_once('.').map(|it| it.1.to_lowercase());
    is_source(path)
        || ["Dockerfile", "Makefile"].contains(&name(path))
        || ENDINGS.split(' ').any(|it| Some(it) == ending.as_deref())
}

/// Whether a file is in a language that is scanned.
pub fn is_source(path: &str) -> bool {
    super::languages::of(path).is_some()
}

/// Empty for a file at the top.
pub fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A directory and each one above it, down to the empty top.
pub fn upwards(start: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(start), |&it| (!it.is_empty()).then(|| directory(it)))
}

/// `relative` from `directory`, which is empty for the top. `None` if it leaves the checkout.
pub fn join(directory: &str, relative: &str) -> Option<String> {
    let mut steps: Vec<_> = directory.split('/').filter(|it| !it.is_empty()).collect();
    for step in relative.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            _ => steps.push(step),
        }
    }
    Some(steps.join("/"))
}

/// The name of the file that a test's own name says it tests.
pub fn tested_name(path: &str) -> Option<String> {
    let (stem, ending) = name(path).rsplit_once('.')?;
    let suffixes: &[&str] = match ending {
        "py" | "go" | "rs" => &["_test"],
        "c" | "cc" | "cpp" | "cxx" => &["_test", "_unittest", "_tests"],
        "java" | "cs" => &["Test", "Tests", "IT"],
        _ => &[".test", ".spec", "-test", "-spec"],
    };
    let tested = suffixes
        .iter()
        .find_map(|it| stem.strip_suffix(it))
        .or(stem.strip_prefix("test_").filter(|_| ["py", "c", "cc", "cpp"].contains(&ending)));
    tested.filter(|it| !it.is_empty()).map(|stem| format!("{stem}.{ending}"))
}

/// Whether a path is that of a test, by the conventions of the languages that are scanned.
pub fn is_test(path: &str) -> bool {
    // A package called `test` deep in a library is usually a product: its tools for writing tests.
    let is_in_tests =
        path.starts_with("test/") || path.starts_with("spec/") || path.contains("src/test/");
    is_in_tests
        || directory(path).split('/').any(|step| {
            ["tests", "__tests__", "testdata", "e2e"].contains(&step) || step.ends_with("Tests")
        })
        || ["conftest.py", "tests.py", "tests.rs"].contains(&name(path))
        || tested_name(path).is_some()
}
