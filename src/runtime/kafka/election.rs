//! Chooses one server for a duty, and keeps a note for whichever has it next.
//!
//! The candidates form a consumer group on the topic of positions, and the one that is given its first
//! partition has won. The note is the text of that partition's committed offset, so the broker refuses
//! it from a server that has lost its place.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::cluster::{Cluster, TIMEOUT};
use super::reader::outlasting_a_move;
use crate::runtime::topology::{Role, TOPOLOGY};
use crate::runtime::{Error, Result};

/// Pauses whatever is assigned, since the records are not wanted.
struct Idle;

impl ClientContext for Idle {}

impl ConsumerContext for Idle {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance) {
        if let Rebalance::Assign(partitions) = rebalance {
            let _ = consumer.pause(partitions);
        }
    }
}

pub struct Election {
    consumer: BaseConsumer<Idle>,
    topic: String,
}

impl Election {
    /// It can read the note, and is no candidate until it [joins](Self::join).
    pub fn new(cluster: &Cluster, duty: &str) -> Result<Self> {
        let mut config = cluster.consumer_config(&cluster.group(duty));
        let consumer = config.set("auto.offset.reset", "latest").create_with_context(Idle);
        let topic = cluster.name(TOPOLOGY.topic(Role::Positions));
        Ok(Self { consumer: consumer.map_err(Error::kafka("create a consumer"))?, topic })
    }

    /// Gives each election under another prefix the note that it has under this one.
    pub(super) fn hand_over_notes(from: &Cluster, to: &Cluster) -> Result<()> {
        let observer = from.observer("reader")?;
        let groups = outlasting_a_move(|| observer.fetch_group_list(None, TIMEOUT));
        let (groups, start) = (groups.map_err(Error::kafka("list the groups"))?, from.group(""));
        for duty in groups.groups().iter().filter_map(|it| it.name().strip_prefix(&start)) {
            // No group but an election has an offset on the topic of positions.
            if let Some(note) = Self::new(from, duty)?.note()? {
                Self::new(to, duty)?.keep_note(&note)?;
            }
        }
        Ok(())
    }

    pub fn join(&self) -> Result<()> {
        self.consumer.subscribe(&[&self.topic]).map_err(Error::kafka("subscribe"))
    }

    /// A candidate that does not ask for five minutes drops out.
    pub fn is_won(&self) -> bool {
        while self.consumer.poll(Duration::ZERO).is_some() {}
        let assigned = self.consumer.assignment().unwrap_or_default();
        assigned.find_partition(&self.topic, 0).is_some() && !self.consumer.assignment_lost()
    }

    /// A broker forgets it once the group has been empty for a week.
    pub fn note(&self) -> Result<Option<String>> {
        let (mut list, failed) =
            (TopicPartitionList::new(), || Error::kafka("fetch a group's note"));
        list.add_partition(&self.topic, 0);
        let list = outlasting_a_move(|| self.consumer.committed_offsets(list.clone(), TIMEOUT))
            .map_err(failed())?;
        let Some(found) = list.find_partition(&self.topic, 0) else { return Ok(None) };
        found.error().map_err(failed())?;
        Ok(Some(found.metadata().to_owned()).filter(|it| !it.is_empty()))
    }

    pub fn keep_note(&self, note: &str) -> Result<()> {
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(&self.topic, 0);
        element.set_metadata(note);
        let set = element.set_offset(Offset::Offset(0));
        set.and_then(|()| self.consumer.commit(&list, CommitMode::Sync))
            .map_err(Error::kafka("commit a group's note"))
    }
}
