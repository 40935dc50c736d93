//! Code with its line numbers, in parts that each fit one call. Nothing is left out.

use serde::Serialize;

use crate::edges::diff::FileDiff;

/// A stretch of one file, as a model is shown it.
#[derive(Clone, Serialize)]
pub struct Excerpt {
    pub file: String,
    code: String,
}

impl Excerpt {
    /// The code on one line of the new file.
    pub fn line(&self, number: u32) -> Option<&str> {
        let label = format!("{number} ");
        Some(
            self.code
                .lines()
                .find_map(|it| it.strip_prefix(&label))?
                .trim_start_matches('+')
                .trim(),
        )
    }
}

/// What one call is shown.
pub type Part = Vec<Excerpt>;

/// A file's path, and its lines with their numbers and line ends.
type Listing = (String, Vec<String>);

pub fn of_diff(files: &[FileDiff], bytes: usize) -> Vec<Part> {
    let listing = |file: &FileDiff| {
        let moved = file.old.as_ref().filter(|old| *old != file.path());
        let mut lines = Vec::from_iter(moved.map(|old| format!("(renamed from {old})\n")));
        for hunk in &file.hunks {
            let mut number = hunk.after[1];
            lines.push("...\n".into());
            lines.extend(hunk.lines.iter().map(|(mark, text)| {
                number += usize::from(*mark != '-');
                if *mark == '-' {
                    format!("- {text}\n")
                } else {
                    format!("{number} {mark} {text}\n")
                }
            }));
        }
        (file.path().to_owned(), lines)
    };
    split(files.iter().map(listing), bytes)
}

pub fn of_files(files: &[(String, String)], bytes: usize) -> Vec<Part> {
    let numbered = |text: &str| {
        (1..)
            .zip(text.lines())
            .map(|(number, line): (u32, _)| format!("{number} {line}\n"))
            .collect()
    };
    split(files.iter().map(|(path, text)| (path.clone(), numbered(text))), bytes)
}

/// A file that fits a part is never split, and one that does not is split between its lines.
fn split(listings: impl Iterator<Item = Listing>, bytes: usize) -> Vec<Part> {
    let (mut parts, mut room) = (Vec::<Part>::new(), 0);
    for (file, lines) in listings {
        let mut stretches = Vec::<String>::new();
        for piece in lines.iter().flat_map(|line| pieces(line, bytes)) {
            match stretches.last_mut().filter(|it| it.len() + piece.len() <= bytes) {
                Some(stretch) => *stretch += piece,
                None => stretches.push(piece.into()),
            }
        }
        for code in stretches {
            let size = code.len() + file.len();
            if size > room {
                parts.push(Part::new());
                room = bytes;
            }
            room = room.saturating_sub(size);
            parts
                .last_mut()
                .expect("one was just added if there was no room")
                .push(Excerpt { file: file.clone(), code });
        }
    }
    parts
}

/// Minified code can have a line that is longer than a part.
fn pieces(mut line: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, line) = line.split_at(line.floor_char_boundary(bytes));
        (!piece.is_empty()).then_some(piece)
    })
}
