//! Finds what is spelled like a path in text.

use std::sync::LazyLock;

use regex::{Match, Regex};

pub const SOURCE_ENDINGS: &[&str] = &[
    "c", "cc", "cpp", "cs", "css", "dart", "ex", "go", "h", "hpp", "html", "java", "js", "json",
    "jsx", "kt", "lua", "md", "mjs", "php", "proto", "py", "pyi", "pyx", "rb", "rs", "rst",
    "scala", "scss", "sh", "sql", "svelte", "swift", "tf", "toml", "ts", "tsx", "vue", "xml",
    "yaml", "yml",
];

/// Words joined by slashes or dots, with any URL scheme, drive or leading marks.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[A-Za-z]+://|[A-Za-z]:[\\/]|[~.]*[\\/])?[\w@+-]+(?:(?:[\\/]+\.*|\.)[\w@+-]+)+")
        .expect("a valid pattern")
});

/// Whatever is spelled like a path or a dotted name.
pub fn find(text: &str) -> impl Iterator<Item = Match<'_>> {
    MENTION.find_iter(text)
}

/// Whatever is spelled like a path, whether or not there is such a file.
pub fn written(text: &str) -> impl Iterator<Item = &str> {
    find(text).map(|it| it.as_str()).filter(|it| is_path(it))
}

pub fn is_path(mention: &str) -> bool {
    mention.contains(['/', '\\']) || is_source_file(mention)
}

pub fn is_source_file(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_ENDINGS.contains(&ending))
}
