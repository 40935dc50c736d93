//! A record as headed sections, for a person.

use console::style;
use serde_json::Value;

use super::{tables, terminal};
use crate::processors::query::View;

pub const ROWS_SHOWN: usize = 8;

#[derive(Default)]
pub struct Page(pub String);

impl Page {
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

    pub fn table(&mut self, heading: &str, view: View, rows: &Value) {
        let rows = entries(rows);
        if !rows.is_empty() {
            self.add(
                heading,
                &textwrap::indent(
                    &tables::lay_out(view, &rows[..rows.len().min(ROWS_SHOWN)]),
                    "  ",
                ),
            );
        }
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
