//! The journal, the outputs and the dead letters, read back from their topics.

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};

use super::cluster::Cluster;
use super::positions::PROCESSORS;
use super::reader::Reader;
use super::topics::Topics;
use super::writer::POSITION_HEADER;
use crate::events::OutputKind;
use crate::runtime::config::Storage;
use crate::runtime::journal::decode_entry;
use crate::runtime::store::{Family, Layout, Position, Store};
use crate::runtime::topology::{Role, TOPOLOGY};
use crate::runtime::{Cursor, Error, Result, Sink, Stream, backup};

impl Cluster {
    /// As [`Log::read`](crate::runtime::Log::read). It needs no data directory.
    pub fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()> {
        let reader = Reader::new(self)?;
        let mut emit = |line: &str| sink(line).map_err(Error::Sink);
        match stream {
            Stream::Journal => read_topic(&reader, &self.journal(), cursor, |message| {
                let entry = decode_entry(position(message), message.payload().unwrap_or_default())?;
                emit(&entry.to_json())
            }),
            Stream::Entries => read_topic(&reader, &self.journal(), cursor, |message| {
                emit(&BASE64_STANDARD.encode(message.payload().unwrap_or_default()))
            }),
            Stream::DeadLetters => {
                let topic = self.name(TOPOLOGY.topic(Role::DeadLetters));
                read_topic(&reader, &topic, cursor, |message| emit(&self.as_json(None, message)?))
            }
            Stream::Outputs | Stream::Signals => {
                match self.sorted_outputs(&reader, stream, cursor)? {
                    Some(sorted) => (sorted.latest().entries(Family::Effects, &[]))
                        .try_for_each(|entry| emit(&sorted_output(&entry?.1).1)),
                    None => Ok(()),
                }
            }
            Stream::Backup => self.export(sink),
        }
    }

    /// A partition that has yet to be upgraded gets its marks, so that all of a backup is of one version.
    fn export(&self, sink: Sink) -> Result<()> {
        let partitions = Vec::from_iter(0..self.partitions());
        let standings = self.standings(&self.observer(PROCESSORS)?, &partitions)?;
        let topics = Topics::new(self)?;
        for (partition, standing) in partitions.into_iter().zip(standings) {
            let journal = topics.partition(partition);
            let marks = standing.marks(&journal)?;
            backup::export(&journal, standing.offset, sink)?;
            marks.iter().try_for_each(|mark| backup::export_waiting(&mark.encode(), sink))?;
        }
        Ok(())
    }

    /// The outputs after `cursor`, if any, in a scratch store under their [`output_key`]. They are
    /// spread over topics and partitions, and need not fit in memory.
    pub(super) fn sorted_outputs(
        &self,
        reader: &Reader,
        stream: Stream,
        cursor: &mut Cursor,
    ) -> Result<Option<Store>> {
        let mut sorted = None;
        for &kind in OutputKind::ALL.iter().filter(|&&kind| stream.includes(kind)) {
            read_topic(reader, &self.name(TOPOLOGY.output_topic(kind)), cursor, |message| {
                let store = match &mut sorted {
                    Some(store) => store,
                    None => {
                        sorted.insert(Store::scratch(Layout::Projections, &Storage::default())?)
                    }
                };
                let mut key = sort_key(message)
                    .ok_or_else(|| foreign(message, "it has no position header"))?;
                // An output that was emitted twice must show twice.
                while store.latest().value(Family::Effects, &key)?.is_some() {
                    key.push(0);
                }
                let mut batch = store.batch();
                let output = (kind, self.as_json(Some(kind), message)?);
                batch.put(
                    Family::Effects,
                    &key,
                    &postcard::to_stdvec(&output).expect("it is plain data"),
                );
                batch.write()
            })?;
        }
        Ok(sorted)
    }

    /// An output of some kind as JSON, or else a dead letter.
    pub(super) fn as_json(
        &self,
        kind: Option<OutputKind>,
        message: &BorrowedMessage,
    ) -> Result<String> {
        let json = self.formats.to_json(kind, message.payload().unwrap_or_default())?;
        json.map_err(|cause| foreign(message, &cause))
    }
}

/// A value in the store of [`Cluster::sorted_outputs`].
pub fn sorted_output(value: &[u8]) -> (OutputKind, String) {
    postcard::from_bytes(value).expect("this process wrote it")
}

/// Orders outputs as they were emitted.
fn output_key(cause: Position, index: u32) -> Vec<u8> {
    [cause.key(), index.to_be_bytes().into()].concat()
}

pub fn position(message: &impl Message) -> Position {
    Position { partition: message.partition() as u32, offset: message.offset() as u64 }
}

/// `TOPIC[PARTITION]@OFFSET`.
pub fn place(message: &impl Message) -> String {
    format!("{}[{}]@{}", message.topic(), message.partition(), message.offset())
}

pub fn read_topic(
    reader: &Reader,
    topic: &str,
    cursor: &mut Cursor,
    mut take: impl FnMut(&BorrowedMessage) -> Result<()>,
) -> Result<()> {
    for partition in 0..reader.partitions(topic)? {
        let next = cursor.next_offset(format!("{topic}[{partition}]"));
        let extent = reader.extent(topic, partition)?;
        reader.scan(topic, partition, extent.start.max(*next)..extent.end, &mut take)?;
        *next = extent.end;
    }
    Ok(())
}

fn sort_key(message: &BorrowedMessage) -> Option<Vec<u8>> {
    let header = message.headers()?.iter().find(|header| header.key == POSITION_HEADER)?;
    let mut parts = str::from_utf8(header.value?).ok()?.split(':');
    let cause =
        Position { partition: parts.next()?.parse().ok()?, offset: parts.next()?.parse().ok()? };
    Some(output_key(cause, parts.next()?.parse().ok()?))
}

pub fn foreign(message: &BorrowedMessage, cause: &str) -> Error {
    Error::Halted(format!(
        "{} cannot be read: {cause}. A newer Portent or another program wrote it",
        place(message)
    ))
}
