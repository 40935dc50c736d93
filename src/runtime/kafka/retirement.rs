//! Leaves a prefix for good, once its log has been written to another.
//!
//! An empty topic, `PREFIX.moved-to.NEW`, is left behind. Without it, a server that was not told
//! would create the topics again and start a second log.

use rdkafka::TopicPartitionList;

use super::cluster::Cluster;
use super::election::Election;
use super::reader::{Reader, committed};
use super::snapshots::Snapshots;
use super::{owners, positions};
use crate::runtime::data_dir::Lock;
use crate::runtime::topology::TOPOLOGY;
use crate::runtime::{Error, Result, injected, projection_dir};

const MOVED_TO: &str = ".moved-to.";
const LONGEST_TOPIC_NAME: usize = 249;

impl Cluster {
    /// The prefix to which an erasure has moved this log.
    pub fn successor(&self) -> Result<Option<String>> {
        Ok(self.successor_among(&self.all_topics()?).map(Into::into))
    }

    fn successor_among<'a>(&self, topics: impl IntoIterator<Item = &'a String>) -> Option<&'a str> {
        let start = self.forwarding_topic("");
        topics.into_iter().find_map(|it| it.strip_prefix(&start))
    }

    fn forwarding_topic(&self, successor: &str) -> String {
        format!("{}{MOVED_TO}{successor}", self.config.topic_prefix)
    }

    pub(super) fn refuse_if_retired<'a>(
        &self,
        topics: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        let Some(new) = self.successor_among(topics) else { return Ok(()) };
        let (old, topic) = (&self.config.topic_prefix, self.forwarding_topic(new));
        Err(Error::Halted(format!(
            "an erasure has moved the log of {old:?}; set kafka.topic_prefix = {new:?}. If the erasure was \
             interrupted, run it again first. To start another log under {old:?}, delete the topic {topic}"
        )))
    }

    /// Says why the log cannot move to a prefix, if that is so.
    pub fn check_successor(&self, prefix: &str) -> Result<(), String> {
        match self.forwarding_topic(prefix) {
            _ if prefix == self.config.topic_prefix => {
                Err("it must differ from kafka.topic_prefix".into())
            }
            topic if topic.len() > LONGEST_TOPIC_NAME => {
                Err(format!("{topic} is too long for a topic's name"))
            }
            _ => Ok(()),
        }
    }

    /// From now on, no server or command opens this log.
    pub fn retire(&self, successor: &Self) -> Result<()> {
        Election::hand_over_notes(self, successor)?;
        self.create_empty_topic(self.forwarding_topic(&successor.config.topic_prefix))
    }

    /// Fails if a server is running, or if an input has yet to reach the journal. Either would add to
    /// the log after it has been copied.
    pub fn check_at_rest(&self) -> Result<()> {
        let observer = self.observer("sequencer")?;
        for stage in ["sequencer", positions::PROCESSORS] {
            let remedy = "stop the producers, and then every server";
            owners::check_none_runs(self, &observer, stage, remedy)?;
        }
        let remedy = match self.successor()? {
            None => "stop the producers, and run a server until `portent doctor` shows no lag",
            Some(_) => "send them to the new prefix, and delete that topic",
        };
        let reader = Reader::new(self)?;
        let kept = self.kept_positions(&reader)?;
        for topic in TOPOLOGY.inputs().map(|it| self.name(it)) {
            for partition in 0..reader.partition_count(&topic)? {
                let mut list = TopicPartitionList::new();
                list.add_partition(&topic, partition as i32);
                let read = (committed(&observer, list)?.remove(0).map(|it| it.offset))
                    .or(kept.get(&positions::key(&topic, partition)).map(|it| it.offset));
                let extent = reader.extent(&topic, partition)?;
                let unread = read.unwrap_or(0).max(extent.start)..extent.end;
                reader.scan(&topic, partition, unread, |_| {
                    Err(Error::Halted(format!(
                        "{topic} has records that are not in the journal yet; {remedy}"
                    )))
                })?;
            }
        }
        Ok(())
    }

    /// Deletes its topics, its snapshots, and the local copy in the directory that `lock` holds.
    pub fn delete_log(&self, lock: &Lock) -> Result<()> {
        projection_dir::remove(&lock.directory().projections_path())?;
        Snapshots::of(self).map_or(Ok(()), Snapshots::remove_every_version)?;
        injected::reach("erase", "deleting");
        self.delete_topics()
    }
}
