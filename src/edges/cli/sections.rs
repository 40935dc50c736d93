//! A record as headed sections, for a person.

use std::io::{self, Write};

use console::style;
use serde_json::Value;

use super::tables::Column;
use super::target::Context;
use super::{tables, terminal};

pub const ROWS_SHOWN: usize = 8;

#[derive(Default)]
pub struct Sections(pub String);

impl Sections {
    /// A heading with a paragraph for each line, or nothing if there are none.
    pub fn section(&mut self, heading: &str, lines: impl IntoIterator<Item = String>) {
        let width = terminal::width().unwrap_or(usize::MAX / 2);
        let options = textwrap::Options::new(width).initial_indent("  ").subsequent_indent("    ");
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        let body: String = lines
            .into_iter()
            .map(|line| textwrap::fill(&terminal::plain(&line), &options) + "\n")
            .collect();
        self.add(heading, &body);
    }

    pub fn table(&mut self, heading: &str, columns: &[Column], rows: &Value) {
        let rows = entries(rows);
        self.columns(heading, columns, &rows[..rows.len().min(ROWS_SHOWN)]);
    }

    /// A table of all the rows.
    pub fn columns(&mut self, heading: &str, columns: &[Column], rows: &[Value]) {
        if !rows.is_empty() {
            self.add(heading, &textwrap::indent(&tables::lay_out_columns(columns, rows), "  "));
        }
    }

    /// Prints what `describe` makes of a record or, with `--json`, the record itself.
    pub fn print(
        context: &Context,
        record: &Value,
        describe: impl FnOnce(&mut Self, &Value),
    ) -> io::Result<()> {
        if context.global.json {
            return writeln!(io::stdout(), "{record}");
        }
        let mut page = Self::default();
        describe(&mut page, record);
        io::stdout().write_all(page.0.as_bytes())
    }

    fn add(&mut self, heading: &str, body: &str) {
        if !body.is_empty() {
            let gap = if self.0.is_empty() { "" } else { "\n" };
            self.0 += &format!("{gap}{}\n{body}", style(terminal::plain(heading)).bold());
        }
    }
}

pub fn entries(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn texts(list: &Value) -> impl Iterator<Item = String> {
    entries(list).iter().map(super::event_format::text)
}
