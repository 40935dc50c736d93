//! Writing for a person: messages, progress bars, and other people's text made harmless.

use std::io::{self, Write};

use console::style;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// `text` on one line, with nothing in it that a terminal would obey or that reorders its display.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' => shown.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(letter.escape_unicode())
            }
            _ if letter.is_control() => shown.extend(letter.escape_unicode()),
            _ => shown.push(letter),
        }
    }
    shown
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
fn say(prefix: impl std::fmt::Display, message: &str) {
    let _ = writeln!(io::stderr(), "{prefix}{}", plain(message));
}

pub fn error(message: &str) {
    say(style("error: ").for_stderr().red().bold(), message);
}

pub fn warning(message: &str) {
    say(style("warning: ").for_stderr().yellow().bold(), message);
}

pub fn note(message: &str) {
    say("", message);
}

/// The terminal's width, if standard output is one.
pub fn width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// A bar on standard error, or a spinner while there is no `total`. It shows only on a terminal.
pub fn progress_bar(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{prefix} {wide_bar} {percent}% {msg} ({elapsed})",
        None => "{spinner} {prefix} {msg} ({elapsed})",
    };
    let bar = total.map_or_else(ProgressBar::new_spinner, ProgressBar::new);
    let style = ProgressStyle::with_template(template).expect("a valid template");
    bar.with_style(style).with_prefix(doing).with_finish(ProgressFinish::AndClear)
}

/// Shows a spinner for as long as `work` takes.
pub fn while_busy<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = progress_bar(doing, None);
    spinner.enable_steady_tick(std::time::Duration::from_millis(120));
    work()
}
