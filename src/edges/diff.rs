//! Unified diffs: taking one from a checkout, reading it, and applying it either way.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::scan;
use crate::events::limits;
use crate::text::shorten;

/// The change to one file. A side is `None` if the file does not exist there.
#[derive(Debug, Default)]
pub struct FileDiff {
    pub old: Option<String>,
    pub new: Option<String>,
    pub is_binary: bool,
    pub hunks: Vec<Hunk>,
}

#[derive(Debug)]
pub struct Hunk {
    /// How many lines come before it, in the old file and in the new.
    pub after: [usize; 2],
    /// Each with its mark: `-`, `+` or a space.
    pub lines: Vec<(char, String)>,
}

/// The commit at which the checkout parted from `base`.
pub fn start(root: &Path, base: &str) -> io::Result<String> {
    Ok(scan::git(root, &["merge-base", "--end-of-options", base, "HEAD"])?.trim().to_owned())
}

/// What the working tree changes since it parted from `base`. An untracked file that is not evidently
/// code may hold secrets, so it is only named, as a binary one is.
pub fn of_checkout(root: &Path, base: &str) -> io::Result<String> {
    let start = start(root, base)?;
    let diff = |flags: &[&str], paths: &[&str]| {
        let plain =
            ["--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/"];
        scan::git(
            root,
            &[
                &["--literal-pathspecs", "diff", "--relative"],
                &plain[..],
                flags,
                &[&start, "--"],
                paths,
            ]
            .concat(),
        )
    };
    let text_of = |path: &str| scan::read_within(root, path).ok().filter(|it| !it.contains('\0'));
    let mut text = diff(&["--find-renames"], &[])?;
    // A change can hide its own code, by calling it binary in `.gitattributes`.
    for hidden in parse(&text)
        .unwrap_or_default()
        .iter()
        .filter(|it| it.is_binary && text_of(it.path()).is_some())
    {
        text += &diff(&["--text"], &[hidden.path()])?;
    }
    for path in scan::git(root, &["ls-files", "--others", "--exclude-standard", "-z"])?
        .split_terminator('\0')
    {
        match text_of(path).filter(|_| !path.contains(['\n', '\t', '"'])) {
            Some(added) => {
                text += &format!(
                    "--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{} @@\n",
                    added.lines().count()
                );
                text.extend(added.lines().flat_map(|line| ["+", line, "\n"]));
            }
            None => {
                text += &format!(
                    "diff --git a/x b/{}\nnew file mode 100644\nGIT binary patch\n",
                    path.replace('\n', " ")
                )
            }
        }
    }
    Ok(text)
}

/// Whatever stands between the files, such as a commit's message, is passed over.
pub fn parse(text: &str) -> Result<Vec<FileDiff>, String> {
    if text.len() > limits::DIFF_BYTES {
        return Err(format!("the diff is over the limit of {} MiB", limits::DIFF_BYTES >> 20));
    }
    let mut text = console::strip_ansi_codes(text.trim_start_matches('\u{feff}'));
    if !text.contains('\n') {
        text = text.replace('\r', "\n").into();
    }
    let (mut files, mut lines) = (Vec::<FileDiff>::new(), (1..).zip(text.lines()).peekable());
    // Git opens a file with a line of its own, and other programs with its `---`.
    let mut is_in_a_header = false;
    while let Some((number, line)) = lines.next() {
        let line = line.trim_end();
        let is_a_pair =
            line.starts_with("--- ") && lines.peek().is_some_and(|it| it.1.starts_with("+++ "));
        let is_binary = line.starts_with("Binary files ") || line == "GIT binary patch";
        if line.starts_with("diff --git ") || (!is_in_a_header && (is_a_pair || is_binary)) {
            let path = Some(line.rsplit_once(" b/").map_or(line, |it| it.1).to_owned());
            files.push(FileDiff { old: path.clone(), new: path, ..FileDiff::default() });
            is_in_a_header = true;
        }
        if line.starts_with("@@@ ") {
            return Err(format!(
                "line {number} of the diff is of a merge; give the diff against one parent"
            ));
        }
        let Some(file) = files.last_mut() else {
            continue;
        };
        if let Some((_, second)) = lines.next_if(|_| is_a_pair) {
            [file.old, file.new] = paths([&line[4..], &second[4..]]);
        } else if line.starts_with("@@ ") {
            let fault = |cause| format!("the hunk at line {number} of the diff {cause}");
            file.hunks.push(hunk(line, &mut lines.by_ref().map(|it| it.1)).map_err(fault)?);
            is_in_a_header = false;
            let is_a_change = |it: &str| it.starts_with(['+', '-']) && !it.starts_with("--");
            if lines.peek().is_some_and(|it| is_a_change(it.1)) {
                return Err(fault("has more lines than it counts"));
            }
        } else if is_in_a_header {
            file.is_binary |= is_binary;
            is_in_a_header = !is_binary;
            match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                ["rename", "from", path] => file.old = Some(unquoted(path)),
                ["rename" | "copy", "to", path] => file.new = Some(unquoted(path)),
                ["new", "file", _] => file.old = None,
                ["deleted", "file", _] => file.new = None,
                _ => {}
            }
        }
    }
    let shown =
        BTreeSet::from_iter(files.iter().filter(|it| !it.is_binary).map(|it| it.path().to_owned()));
    files.retain(|it| !it.is_binary || !shown.contains(it.path()));
    match text.trim().lines().next() {
        Some(first) if files.is_empty() => {
            Err(format!("this is not a unified diff: it opens with {:?}", shorten(first, 60)))
        }
        _ => Ok(files),
    }
}

fn paths(written: [&str; 2]) -> [Option<String>; 2] {
    let [old, new] = written
        .map(|it| Some(unquoted(it.split('\t').next()?.trim_end())).filter(|it| it != "/dev/null"));
    let has_prefixes = match (&old, &new) {
        (Some(old), Some(new)) => old.split('/').next() != new.split('/').next(),
        _ => old.iter().chain(&new).all(|it| it.find('/') == Some(1)),
    };
    let bare = |path: String| {
        path.split_once('/').filter(|_| has_prefixes).map_or(&*path, |it| it.1).to_owned()
    };
    [old.map(bare), new.map(bare)]
}

/// Git quotes an unusual path as C would, with its bytes in octal.
fn unquoted(path: &str) -> String {
    let Some(mut rest) =
        path.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map(str::as_bytes)
    else {
        return path.to_owned();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b, c, ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [plain, ..] => (plain, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn hunk<'a>(header: &str, lines: &mut impl Iterator<Item = &'a str>) -> Result<Hunk, &'static str> {
    let range = |nth| {
        let written = header.split(' ').nth(nth)?.get(1..)?;
        let (start, length) = written.split_once(',').unwrap_or((written, "1"));
        let (start, length) = (start.parse::<u32>().ok()? as usize, length.parse::<usize>().ok()?);
        Some((start.saturating_sub(usize::from(length > 0)), length))
    };
    let ((old, mut removable), (new, mut addable)) =
        range(1).zip(range(2)).ok_or("has no line numbers")?;
    let mut hunk = Hunk { after: [old, new], lines: Vec::new() };
    while removable > 0 || addable > 0 {
        let mut letters = lines.next().ok_or("is cut short")?.chars();
        // An editor may have trimmed the space from an empty line.
        let mark = letters.next().unwrap_or(' ');
        match mark {
            '\\' => continue,
            ' ' if removable > 0 && addable > 0 => {
                (removable, addable) = (removable - 1, addable - 1)
            }
            '-' if removable > 0 => removable -= 1,
            '+' if addable > 0 => addable -= 1,
            _ => return Err("does not have the lines that it counts"),
        }
        hunk.lines.push((mark, letters.as_str().trim_start_matches('\u{feff}').to_owned()));
    }
    Ok(hunk)
}

impl FileDiff {
    /// Its new path, or else its old one.
    pub fn path(&self) -> &str {
        self.new.as_ref().or(self.old.as_ref()).map_or("", String::as_str)
    }

    /// The new text from the old, or with `undoes` the old from the new. `None` if it does not fit.
    pub fn apply(&self, text: &str, undoes: bool) -> Option<String> {
        let (brought, mut source, mut read) = (if undoes { '-' } else { '+' }, text.lines(), 0);
        let mut result = Vec::new();
        for Hunk { after, lines } in &self.hunks {
            let gap = after[usize::from(undoes)].checked_sub(read)?;
            result.extend(source.by_ref().take(gap));
            read += gap;
            for (mark, line) in lines {
                if *mark != brought {
                    source.next().filter(|own| own.trim_end() == line.trim_end())?;
                    read += 1;
                }
                result.extend([' ', brought].contains(mark).then_some(&**line));
            }
        }
        Some(result.into_iter().chain(source).flat_map(|line| [line, "\n"]).collect())
    }
}
