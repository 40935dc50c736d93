//! A log as one file, the same for both kinds, so that a backup also moves a log between them.

mod erasure;
mod file;
mod format_1;
mod restore;

use std::io::{Read, Seek, Write};

use serde::Serialize;

use super::journal::Journal;
use super::{Cursor, Error, Log, Result, Sink, Stream, projection_version, upgrade};
pub use erasure::{ErasedIssue, Erasure, Targets};
use file::{Item, Reader, Writer};

/// What a backup holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub events: u64,
    pub dead_letters: u64,
}

/// Writes all of a log's record. Each workspace is as it was at one moment.
pub fn write(log: &dyn Log, file: impl Write) -> Result<Contents> {
    let mut writer = Writer::new(file, projection_version()).map_err(Error::Sink)?;
    for stream in [Stream::Backup, Stream::DeadLetters] {
        log.read(stream, &mut Cursor::default(), &mut |line| writer.line(line))?;
    }
    writer.finish().map_err(Error::Sink)
}

/// The lines for one partition, which has been processed up to an offset.
pub(super) fn export(journal: &dyn Journal, processed: u64, sink: Sink) -> Result<()> {
    journal.scan_said(processed, &mut |_, record, said| {
        file::processed_lines(record, &said, sink).map_err(Error::Sink)
    })?;
    journal.scan(processed..journal.end()?, &mut |_, record| export_waiting(record, sink))
}

/// The line for a record that has not been processed.
pub(super) fn export_waiting(record: &[u8], sink: Sink) -> Result<()> {
    sink(&file::waiting_line(record)).map_err(Error::Sink)
}

/// A backup that has been read through once, and found whole.
pub struct Backup<F> {
    reader: Reader<F>,
    /// The version of the projections that processed its entries. Format 1 does not say.
    version: Option<u32>,
    pub contents: Contents,
}

impl<F: Read + Seek> Backup<F> {
    /// The error says what is wrong with the file.
    pub fn open(file: F) -> Result<Self> {
        let (mut reader, mut contents) = (Reader(file), Contents::default());
        let version = reader.each(|item| {
            match item {
                Item::Processed(..) | Item::Waiting(_) => contents.events += 1,
                Item::Letter(_) => contents.dead_letters += 1,
            }
            Ok(())
        })?;
        version.map_or(Ok(()), |it| upgrade::refuse_newer(it, "its log"))?;
        Ok(Self { reader, version, contents })
    }
}
