//! How far each partition has been read, and whether it has stopped. It is judged from outside the
//! workers, since a worker that is stuck cannot say so.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::runtime::{Error, PartitionStatus, Result};

const LOOK_TIMEOUT: Duration = Duration::from_secs(3);

pub type Partition = (String, i32);

/// The partitions that this process's workers have, or had when they last failed.
#[derive(Default)]
pub struct Health(Mutex<BTreeMap<Partition, Progress>>);

#[derive(Default)]
struct Progress {
    /// The next offset to handle.
    position: u64,
    /// While it is being restored, the offset that the local copy has reached.
    restored: Option<u64>,
    /// When it was first seen to have work, with no progress since.
    waiting_since: Option<Instant>,
}

impl Health {
    pub fn assign(&self, partition: Partition, position: u64) {
        self.0.lock().entry(partition.clone()).or_default();
        self.advance(&partition, position);
    }

    pub fn retain(&self, is_kept: impl Fn(&Partition) -> bool) {
        self.0.lock().retain(|partition, _| is_kept(partition));
    }

    pub fn has(&self, topic: &str, partition: u32) -> bool {
        self.0.lock().contains_key(&(topic.to_owned(), partition as i32))
    }

    pub fn advance(&self, partition: &Partition, position: u64) {
        if let Some(progress) = self.0.lock().get_mut(partition).filter(|it| position > it.position)
        {
            (progress.position, progress.waiting_since) = (position, None);
        }
    }

    /// `None` once the restoring is over.
    pub fn restore(&self, partition: &Partition, reached: Option<u64>) {
        if let Some(progress) = self.0.lock().get_mut(partition).filter(|it| it.restored != reached)
        {
            (progress.restored, progress.waiting_since) = (reached, None);
        }
    }

    /// Asks the broker where each partition ends.
    pub fn look(
        &self,
        observer: &BaseConsumer,
        patience: Duration,
    ) -> Result<Vec<PartitionStatus>> {
        let owned = Vec::from_iter(self.0.lock().keys().cloned());
        if owned.is_empty() {
            return observer
                .fetch_metadata(None, LOOK_TIMEOUT)
                .map(|_| Vec::new())
                .map_err(Error::kafka("reach a broker"));
        }
        let [starts, ends] =
            [Offset::Beginning, Offset::End].map(|edge| edges(observer, &owned, edge));
        let (starts, ends, mut all) = (starts?, ends?, self.0.lock());
        let statuses = all.iter_mut().filter_map(|(key @ (topic, partition), progress)| {
            let lag = ends.get(key)?.saturating_sub(progress.position.max(*starts.get(key)?));
            let restoring =
                progress.restored.map(|reached| progress.position.saturating_sub(reached));
            let has_work = lag > 0 || restoring.is_some();
            progress.waiting_since =
                has_work.then(|| progress.waiting_since.unwrap_or_else(Instant::now));
            let is_stalled = progress.waiting_since.is_some_and(|it| it.elapsed() > patience);
            Some(PartitionStatus {
                topic: topic.clone(),
                partition: *partition as u32,
                lag,
                restoring,
                is_stalled,
            })
        });
        Ok(statuses.collect())
    }
}

/// The first or the last offset of each partition.
pub fn edges(
    observer: &BaseConsumer,
    partitions: &[Partition],
    edge: Offset,
) -> Result<BTreeMap<Partition, u64>> {
    let (mut asked, failed) =
        (TopicPartitionList::new(), || Error::kafka("find where the partitions end"));
    for (topic, partition) in partitions {
        asked.add_partition_offset(topic, *partition, edge).map_err(failed())?;
    }
    let answered = observer.offsets_for_times(asked, LOOK_TIMEOUT).map_err(failed())?;
    let edges = answered.elements().into_iter().map(|it| {
        it.error().map_err(failed())?;
        Ok((
            (it.topic().to_owned(), it.partition()),
            it.offset().to_raw().map_or(0, |it| it.max(0) as u64),
        ))
    });
    edges.collect()
}
