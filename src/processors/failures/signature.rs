//! What stays the same when one fault happens twice.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;
use crate::text::shorten;

const LENGTH: usize = 200;
/// Only this many lines at each end of a log are searched for the error.
const LINES_READ: usize = 2000;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*[A-Za-z]"));
/// Patterns in order of preference: a line that states an error, then one that mentions trouble.
static TELLING: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?:Error|Exception):|(?i:\b(?:error|fatal|panic)(?:\[\w+\]| \w+)?:|panicked at)",
        r"(?i)error|fail|exception|denied|refused|timed out|cannot|not found",
    ]
    .map(pattern)
});
/// The parts of a message that vary between runs. Status codes are matched only to be kept.
static VARYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) (?<kept>(?i:status|http|code|exit)[\ :=]+[0-9]{1,3}\b
              | \b(?i:expected|got|received|returned|actual|was|error)[\ :=<]+[1-5][0-9]{2}\b)
          | (?<time>\b[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T\ ][0-9:.]+Z?)?)
          | (?<path>(?:\w+:/+|[A-Za-z]:)?[\w.@~-]*(?:[/\\][\w.@~-]+)+(?::[0-9]+)* | [\w-]+\.[a-z]{1,4}(?::[0-9]+)+
              | \b[\w-]+\.(?:rs|py|go|java|[cm]?[jt]sx?|rb|sh|cs|cpp|c|h)\b)
          | (?<id>\b(?:0x[0-9a-fA-F]+ | [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4,12}){4} | [0-9a-f]{7,})\b)
          | (?<n>\b[0-9][0-9.:]*[0-9] | \b[0-9])
          | (?<suffix>_[0-9A-Za-z]*[0-9][0-9A-Za-z]{3,}\b | -[0-9a-f]{8,10}-[0-9a-z]{5}\b)",
    )
});

/// The line of some output that says what went wrong, with its numbers, paths and ids left out.
pub fn signature(output: &str) -> Option<String> {
    let all = Vec::from_iter(output.lines().map(str::trim).filter(|it| !it.is_empty()));
    let (start, rest) = all.split_at(all.len().min(LINES_READ));
    let read = start.iter().chain(&rest[rest.len().saturating_sub(LINES_READ)..]);
    let lines = Vec::from_iter(
        read.map(|it| COLOUR.replace_all(&shorten(it, 5 * LENGTH), "").into_owned()),
    );
    let place =
        TELLING.iter().find_map(|kind| lines.iter().position(|it| kind.is_match(it))).unwrap_or(0);
    // Some tools, like Rust, give the location on one line and the message on the next.
    let length = if lines.get(place)?.ends_with(':') { 2 } else { 1 };
    let said = lines[place..lines.len().min(place + length)].join(" ");
    let general = VARYING.replace_all(&said, |found: &Captures| {
        let is_a_number = found[0].bytes().all(|it| it.is_ascii_digit());
        match ["kept", "time", "path", "id", "suffix"]
            .into_iter()
            .find(|it| found.name(it).is_some())
        {
            Some("kept") => found[0].to_owned(),
            Some("suffix") => format!("{}<id>", &found[0][..1]),
            Some(kind) if !is_a_number => format!("<{kind}>"),
            _ => "<n>".to_owned(),
        }
    });
    Some(shorten(&Vec::from_iter(general.split_whitespace()).join(" "), LENGTH).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_paths_and_ids_are_left_out_and_codes_are_kept() {
        for (output, expected) in [
            ("ok\nsrc/a.ts:14:3 - error TS2304: no name 'x'", "<path> - error TS2304: no name 'x'"),
            (r"C:\ci\b.ts:9 - error TS2304: no name 'x'", "<path> - error TS2304: no name 'x'"),
            ("0 failed\n  raise KeyError(key)\nKeyError: order_8f3a21", "KeyError: order_<id>"),
            (
                "thread 'a' panicked at lib.rs:1:2:\nindex 12 of 3",
                "thread 'a' panicked at <path>: index <n> of <n>",
            ),
            (
                "\x1b[31mFailed\x1b[0m with status 503 after 1.5s",
                "Failed with status 503 after <n>s",
            ),
            (
                "2026-03-04T09:12:40Z job 3f2b1c9d-0000-4000-8000-123456789abc at 0x7f",
                "<time> job <id> at <id>",
            ),
            ("Expected 200, got 404 in 3 of 12", "Expected 200, got 404 in <n> of <n>"),
            ("pod web-7d9f8b6c5-qwzrt crashed", "pod web-<id> crashed"),
            ("no commit 9fceb02, run 12345678, in cart.py", "no commit <id>, run <n>, in <path>"),
        ] {
            assert_eq!(signature(output).as_deref(), Some(expected));
        }
        assert_eq!(signature(" \n"), None);
    }
}
