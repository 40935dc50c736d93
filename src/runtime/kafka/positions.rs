//! How far each partition has been processed, and by which version of the projections.
//!
//! A broker forgets the offsets of a group that has been empty for a week. So each transaction also
//! writes its offsets to a compacted topic, which is read when the group's own are gone or were reset.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::consumer::BaseConsumer;
use rdkafka::{Message, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use super::reader::{Committed, Reader, committed, watermarks};
use super::streams::foreign;
use super::topics::Topics;
use crate::events::JournalEntry;
use crate::runtime::journal::{Journal, Recorded};
use crate::runtime::topology::{Role, TOPOLOGY};
use crate::runtime::upgrade::{self, FIRST_VERSION};
use crate::runtime::{Result, projection_version};

/// Ends the name of the processors' consumer group.
pub const PROCESSORS: &str = "processor";

/// A value on the positions topic.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KeptPosition {
    /// The next offset to read.
    pub offset: u64,
    pub version: u32,
    /// That of the record before, in milliseconds. It tells a topic from one that was made anew.
    pub timestamp: Option<i64>,
}

impl KeptPosition {
    pub fn at(offset: u64) -> Self {
        Self { offset, version: projection_version(), timestamp: None }
    }

    pub fn after(message: &impl Message) -> Self {
        Self { timestamp: message.timestamp().to_millis(), ..Self::at(message.offset() as u64 + 1) }
    }
}

/// The key of a partition's position. Only one group reads each topic.
pub fn key(topic: &str, partition: u32) -> String {
    format!("{topic}[{partition}]")
}

/// Where the processors stand in a partition of the journal.
#[derive(Clone, Copy)]
pub struct Standing {
    /// The first offset whose outputs are not committed yet.
    pub offset: u64,
    /// The version of the projections that processed the entries before it.
    pub version: u32,
}

impl Standing {
    pub fn current(offset: u64) -> Self {
        Self { offset, version: projection_version() }
    }

    pub fn needs_an_upgrade(self) -> bool {
        self.version < projection_version()
    }

    /// The marks that would upgrade the partition now. There are none if it needs no upgrade.
    pub fn marks(self, journal: &dyn Journal) -> Result<Vec<JournalEntry>> {
        match self.needs_an_upgrade() {
            true => upgrade::marks(journal, self.offset, self.version),
            false => Ok(Vec::new()),
        }
    }
}

impl Cluster {
    /// What the processors' group has committed in some partitions of the journal.
    pub(super) fn committed(
        &self,
        observer: &BaseConsumer,
        partitions: &[u32],
    ) -> Result<Vec<Option<Committed>>> {
        // Nothing else empties the observer's queue of connection errors.
        while observer.poll(Duration::ZERO).is_some() {}
        let (mut list, journal) = (TopicPartitionList::new(), self.journal());
        partitions.iter().for_each(|&it| _ = list.add_partition(&journal, it as i32));
        committed(observer, list)
    }

    /// It fails if a newer version has taken any of the partitions over.
    pub(super) fn standings(
        &self,
        observer: &BaseConsumer,
        partitions: &[u32],
    ) -> Result<Vec<Standing>> {
        let of_the_group = self.committed(observer, partitions)?;
        (partitions.iter().zip(of_the_group))
            .map(|(&partition, it)| self.standing(observer, partition, it))
            .collect()
    }

    pub(super) fn standing(
        &self,
        observer: &BaseConsumer,
        partition: u32,
        of_the_group: Option<Committed>,
    ) -> Result<Standing> {
        let stated =
            |it: Option<Committed>| Some(Standing { offset: it?.offset, version: it?.version? });
        let standing = match stated(of_the_group) {
            Some(standing) => standing,
            None if watermarks(observer, &self.journal(), partition)?.end == 0 => {
                Standing::current(0)
            }
            None => {
                let found = self.lost_standing(partition, of_the_group.map(|it| it.offset))?;
                // A processor's first commit since the first look must not be taken for format 1's.
                stated(self.committed(observer, &[partition])?[0]).unwrap_or(found)
            }
        };
        upgrade::refuse_newer(standing.version, &format!("journal partition {partition}"))
            .map(|()| standing)
    }

    /// A group that was rewound is not obeyed, since that would emit outputs twice.
    fn lost_standing(&self, partition: u32, of_the_group: Option<u64>) -> Result<Standing> {
        let kept = self.kept_positions(&Reader::new(self)?)?;
        if let Some(kept) = kept.get(&key(&self.journal(), partition)) {
            return Ok(Standing {
                offset: kept.offset.max(of_the_group.unwrap_or(0)),
                version: kept.version,
            });
        }
        let offset = of_the_group.map_or_else(|| self.end_of_what_was_said(partition), Ok)?;
        Ok(if offset == 0 {
            Standing::current(0)
        } else {
            Standing { offset, version: FIRST_VERSION }
        })
    }

    /// Format 1 kept no position. Whatever it processed after its last output emitted nothing, and
    /// so can be processed again.
    fn end_of_what_was_said(&self, partition: u32) -> Result<u64> {
        let (topics, mut end) = (Topics::new(self)?, 0);
        let journal = topics.partition(partition);
        journal.scan_said(journal.end()?, &mut |position, _, said| {
            end = if said == Recorded::default() { end } else { position.offset + 1 };
            Ok(())
        })?;
        Ok(end)
    }

    /// By [`key`]. There are none if the topic does not exist.
    pub(super) fn kept_positions(&self, reader: &Reader) -> Result<HashMap<String, KeptPosition>> {
        let (topic, mut kept) = (self.name(TOPOLOGY.topic(Role::Positions)), HashMap::new());
        if reader.partition_count(&topic)? == 0 {
            return Ok(kept);
        }
        reader.scan(&topic, 0, reader.extent(&topic, 0)?, |message| {
            let position = serde_json::from_slice(message.payload().unwrap_or_default());
            let key = String::from_utf8_lossy(message.key().unwrap_or_default());
            kept.insert(key.into(), position.map_err(|it| foreign(message, &it.to_string()))?);
            Ok(())
        })?;
        Ok(kept)
    }
}
