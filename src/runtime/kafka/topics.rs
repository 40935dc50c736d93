//! The journal topic as a [`Journal`], with what the output topics and the dead letters say of each entry.

use std::ops::Range;
use std::sync::OnceLock;

use rdkafka::Message;

use super::cluster::Cluster;
use super::reader::Reader;
use super::streams::{foreign, position, read_topic, sorted_output};
use super::writer::Writer;
use crate::events::{DeadLetter, JournalEntry};
use crate::processors::Verdict;
use crate::runtime::journal::{Journal, Recorded, Take, TakeSaid, decode_entry};
use crate::runtime::refusals::Refusals;
use crate::runtime::sequencer::EncodedEntry;
use crate::runtime::store::{Family, Position, Store};
use crate::runtime::topology::{Role, TOPOLOGY};
use crate::runtime::{Cursor, Error, Result, Stream};

/// The outputs and the dead letters are read once, when they are first needed. So find out how far
/// each partition has been processed before using this.
pub struct Topics<'a> {
    cluster: &'a Cluster,
    reader: Reader,
    said: OnceLock<(Option<Store>, Refusals)>,
}

impl<'a> Topics<'a> {
    pub fn new(cluster: &'a Cluster) -> Result<Self> {
        Ok(Self { cluster, reader: Reader::new(cluster)?, said: OnceLock::new() })
    }

    pub fn partition(&self, partition: u32) -> TopicJournal<'_> {
        TopicJournal { topics: self, partition, may_set_aside: false }
    }

    fn said(&self) -> Result<&(Option<Store>, Refusals)> {
        if let Some(said) = self.said.get() {
            return Ok(said);
        }
        let Self { cluster, reader, .. } = self;
        let outputs = cluster.sorted_outputs(reader, Stream::Outputs, &mut Cursor::default())?;
        let (topic, mut refusals) =
            (cluster.name(TOPOLOGY.topic(Role::DeadLetters)), Refusals::default());
        read_topic(reader, &topic, &mut Cursor::default(), |message| {
            let letter = serde_json::from_str(&cluster.as_json(None, message)?);
            letter.map(|it| refusals.add(it)).map_err(|it| foreign(message, &it.to_string()))
        })?;
        Ok(self.said.get_or_init(|| (outputs, refusals)))
    }
}

pub struct TopicJournal<'a> {
    topics: &'a Topics<'a>,
    pub partition: u32,
    pub may_set_aside: bool,
}

impl Journal for TopicJournal<'_> {
    fn partition(&self) -> u32 {
        self.partition
    }

    fn end(&self) -> Result<u64> {
        Ok(self.topics.reader.extent(&self.topics.cluster.journal(), self.partition)?.end)
    }

    fn scan(&self, offsets: Range<u64>, take: Take) -> Result<()> {
        self.topics.reader.scan(
            &self.topics.cluster.journal(),
            self.partition,
            offsets,
            |message| take(position(message), message.payload().unwrap_or_default()),
        )
    }

    fn scan_said(&self, end: u64, take: TakeSaid) -> Result<()> {
        let (outputs, refusals) = self.topics.said()?;
        let (view, mut refusals) = (outputs.as_ref().map(Store::latest), refusals.clone());
        let start = Position { partition: self.partition, offset: 0 }.key();
        let mut outputs = view.iter().flat_map(|it| it.entries(Family::Effects, &start)).peekable();
        self.scan(0..end, &mut |position, bytes| {
            let mut said = Recorded::default();
            while let Some(output) = outputs
                .next_if(|it| it.as_ref().map_or(true, |it| Position::from_key(&it.0) <= position))
            {
                said.outputs.push(sorted_output(&output?.1));
            }
            if !refusals.is_empty()
                && let Some(refusal) = refusals.take(&decode_entry(position, bytes)?)
            {
                said.verdict = Verdict::Refused(refusal);
            }
            take(position, bytes, said)
        })
    }

    /// The letter goes first. A crash in between repeats it, where the other order would lose it.
    fn set_aside(&self, directive: &JournalEntry, letter: &DeadLetter) -> Result<()> {
        if !self.may_set_aside {
            let (source_name, message) = (letter.source.clone(), letter.reason.clone());
            return Err(Error::Panicked { source_name, message });
        }
        let cluster = self.topics.cluster;
        let writer = Writer::new(cluster, &cluster.producer_config())?;
        let drain = || writer.drain().map(drop).map_err(Error::kafka("set an event aside"));
        writer.dead_letter(cluster, letter).and_then(|()| drain())?;
        writer.append(&EncodedEntry::of(directive.clone()), None).and_then(|()| drain())
    }
}
