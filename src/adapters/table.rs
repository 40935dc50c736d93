//! CSV as people save it: any separator, a title above the header, empty rows and repeated columns.

use csv::StringRecord;

use super::collector::Collector;
use super::dates::{self, DateOrder, Written};
use super::{Options, jira, linear, series};
use crate::events::{ItemField, Refusal, Timestamp};
use crate::text::{count, same_word};

/// How far down the header may be.
pub const TITLE_ROWS: usize = 30;
const SEPARATORS: [u8; 4] = *b",;\t|";

type Reader = fn(&Table, &mut Collector);

pub struct Table<'a> {
    name: &'a str,
    /// From the header on.
    text: &'a str,
    lines_above: usize,
    separator: u8,
    header: StringRecord,
}

pub struct Row<'a> {
    header: &'a StringRecord,
    cells: StringRecord,
}

/// The separator, the cells and the adapter of a line that is the header of a known table.
pub fn header(line: &str) -> Option<(u8, StringRecord, Reader)> {
    SEPARATORS.into_iter().find_map(|separator| {
        let mut cells = records(line, separator).next()?.ok()?;
        cells.trim();
        let has = |names: &[&str]| {
            cells.iter().any(|cell| names.iter().any(|name| same_word(name, cell)))
        };
        let reader: Reader = match () {
            () if has(&["Issue key"]) && has(&["Summary"]) => jira::read_export,
            () if has(&["ID"]) && has(&["Title"]) => linear::read_export,
            () if has(&series::TIME) && has(&[series::VALUE]) => series::read,
            () => return None,
        };
        Some((separator, cells, reader))
    })
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes())
        .into_records()
}

/// False if no line near the top is a known header.
pub fn read(text: &str, name: &str, collector: &mut Collector) -> bool {
    let mut start = 0;
    for (lines_above, line) in text.split_inclusive('\n').take(TITLE_ROWS).enumerate() {
        if let Some((separator, header, reader)) = header(line) {
            reader(
                &Table { name, text: &text[start..], lines_above, separator, header },
                collector,
            );
            return true;
        }
        start += line.len();
    }
    false
}

impl Table<'_> {
    /// The file's name, with no folder or ending.
    pub fn stem(&self) -> Option<&str> {
        let path = std::path::Path::new(self.name);
        path.extension().and(path.file_stem()?.to_str()).filter(|_| !self.name.contains('@'))
    }

    /// What an export of issues has no column for.
    pub fn omitted(&self, blocker_column: &str) -> Vec<ItemField> {
        let columns = [
            (ItemField::Body, "Description"),
            (ItemField::Labels, "Labels"),
            (ItemField::Comments, "Comment"),
            (ItemField::Closed, "Status"),
            (ItemField::Assignees, "Assignee"),
            (ItemField::BlockedBy, blocker_column),
        ];
        let absent = columns
            .into_iter()
            .filter(|(_, heading)| !self.header.iter().any(|name| same_word(name, heading)));
        absent.map(|(field, _)| field).collect()
    }

    /// Each row that has anything in it, with its text and the line on which that starts.
    fn rows(&self) -> impl Iterator<Item = (Row<'_>, &str, usize)> {
        let mut records = records(self.text, self.separator).map_while(Result::ok).peekable();
        let start = |record: &StringRecord| record.position().map_or(0, |it| it.byte() as usize);
        let mut line = self.lines_above + 1;
        let all = std::iter::from_fn(move || {
            let cells = records.next()?;
            let whole = &self.text[start(&cells)..records.peek().map_or(self.text.len(), start)];
            let text = whole.trim_start_matches(['\r', '\n']);
            line += whole.matches('\n').count();
            Some((Row { header: &self.header, cells }, text, line - text.matches('\n').count()))
        });
        // Exports that were joined end to end repeat their header.
        all.filter(|(row, ..)| {
            let cells = || row.cells.iter().map(|cell| cell.trim_start_matches('\u{feff}').trim());
            !cells().all(str::is_empty) && !cells().eq(&self.header)
        })
    }

    /// Reads each row, refusing those that are broken, and gives their number.
    pub fn each_row(
        &self,
        collector: &mut Collector,
        mut read: impl FnMut(&Row, &mut Collector) -> Result<(), Refusal>,
    ) -> usize {
        let mut rows = 0;
        for (row, text, line) in self.rows() {
            (collector.source, rows) = (format!("{}:{line}", self.name), rows + 1);
            let filled = row.cells.len()
                - row.cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
            let read = if text.matches('"').count() % 2 == 1 && text.trim_end().contains('\n') {
                Err(Refusal::record(
                    "a quotation mark in this row is never closed, so it swallows the lines after it",
                ))
            } else if filled > self.header.len() {
                let cells = count(filled, "cell");
                Err(Refusal::record(format!(
                    "the row has {cells} and the header {}; put quotation marks around a cell that holds the separator",
                    self.header.len()
                )))
            } else {
                read(&row, collector)
            };
            if let Err(fault) = read {
                collector.refuse(text.trim_end(), fault);
            }
        }
        collector.source = self.name.to_owned();
        if rows == 0 {
            collector.warn("it has a header and no rows");
        }
        rows
    }

    /// The cells under a heading, to tell from all of them how one is meant.
    pub fn column(&self, heading: &str) -> Vec<String> {
        self.rows().filter_map(|(row, ..)| row.get(heading).map(str::to_owned)).collect()
    }

    /// Reads a row's time from the first of these columns that it fills.
    pub fn dates(&self, headings: &'static [&'static str], options: &Options) -> Dates {
        let shown = || {
            headings
                .iter()
                .flat_map(|it| self.column(it))
                .find_map(|cell| dates::evident_order(&cell))
        };
        Dates { headings, order: options.config.date_order.or_else(shown) }
    }
}

impl Row<'_> {
    /// Every filled cell under a heading. JIRA writes a list as several columns of one name.
    pub fn all(&self, heading: &str) -> impl Iterator<Item = &str> {
        let cells =
            self.header.iter().zip(&self.cells).filter(move |(name, _)| same_word(name, heading));
        cells.map(|(_, cell)| unescaped(cell.trim())).filter(|cell| !cell.is_empty())
    }

    pub fn get(&self, heading: &str) -> Option<&str> {
        self.all(heading).next()
    }

    pub fn required(&self, heading: &str) -> Result<&str, Refusal> {
        self.get(heading).ok_or_else(|| Refusal::field(heading, "is empty"))
    }
}

/// Exporters put an apostrophe before whatever a spreadsheet would take for a formula.
fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

pub struct Dates {
    headings: &'static [&'static str],
    order: Option<DateOrder>,
}

impl Dates {
    pub fn of_row(
        &self,
        row: &Row,
        collector: &mut Collector,
    ) -> Result<Option<Timestamp>, Refusal> {
        let filled = self.headings.iter().find(|it| row.get(it).is_some());
        filled.map_or(Ok(None), |heading| self.under(heading, row, collector))
    }

    pub fn under(
        &self,
        heading: &str,
        row: &Row,
        collector: &mut Collector,
    ) -> Result<Option<Timestamp>, Refusal> {
        let Some(cell) = row.get(heading) else {
            return Ok(None);
        };
        if collector.options.config.date_order.is_none() && dates::may_start_with_its_year(cell) {
            collector.warn("its dates are read with the year last; if that comes first, say so with --date-order year-first");
        }
        let time = dates::parse(cell, self.order).and_then(|written| in_zone(written, collector));
        time.map(Some).map_err(|fault| Refusal::field(heading, fault))
    }
}

pub fn in_zone(written: Written, collector: &mut Collector) -> Result<Timestamp, String> {
    let zone = collector.options.config.time_zone.as_ref();
    if matches!(written, Written::Local(_)) && zone.is_none() {
        collector
            .warn("its times name no zone, so they are read as UTC; give another with --time-zone");
    }
    written.in_zone(zone)
}
