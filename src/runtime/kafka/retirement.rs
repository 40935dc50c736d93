//! Leaves a prefix for good, once its log has been written to another.

use rdkafka::TopicPartitionList;

use super::cluster::Cluster;
use super::reader::{Reader, committed};
use super::snapshots::Snapshots;
use super::{owners, positions};
use crate::runtime::data_dir::Lock;
use crate::runtime::topology::TOPOLOGY;
use crate::runtime::{Error, Result, injected, projection_dir};

impl Cluster {
    /// Fails if a server is running, or if an input has yet to reach the journal. Either would add to
    /// the log after it has been copied.
    pub fn check_at_rest(&self) -> Result<()> {
        let observer = self.observer("sequencer")?;
        for stage in ["sequencer", positions::PROCESSORS] {
            let remedy = "stop the producers, and then every server";
            owners::check_none_runs(self, &observer, stage, remedy)?;
        }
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
                        "{topic} has records that are not in the journal yet; stop the producers, and run a server until `portent doctor` shows no lag"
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
