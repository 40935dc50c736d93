//! The local copy of the projections, and how it catches up: from a snapshot, then from the journal.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::BaseConsumer;
use rdkafka::{Message, TopicPartitionList};

use super::cluster::Cluster;
use super::health::Health;
use super::reader::{Reader, committed};
use super::snapshots::{self, Snapshot, Snapshots};
use super::streams::position;
use crate::runtime::config::Storage;
use crate::runtime::data_dir::Lock;
use crate::runtime::engine::{Engine, Follower};
use crate::runtime::store::{Durability, Position, View};
use crate::runtime::{Error, PartitionStatus, Result};

/// Copying a partition's rows from a snapshot is about this many times cheaper than replaying them.
const REPLAY_COST: u64 = 10;
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Replica {
    pub cluster: Arc<Cluster>,
    pub engine: Engine,
    pub health: Health,
    /// Of the processors' group.
    pub observer: BaseConsumer,
    pub stop: AtomicBool,
    snapshots: Option<Snapshots>,
    /// For each partition, held while it is brought up to date.
    turns: Vec<Mutex<()>>,
    /// A file that tells the next process to discard the store.
    damage_mark: PathBuf,
}

/// Where the local store stands in a partition, provided that Kafka has committed that much.
pub fn check_not_ahead(partition: u32, stored: u64, committed: Option<u64>) -> Result<u64> {
    if stored <= committed.unwrap_or(0) {
        return Ok(stored);
    }
    let group =
        committed.map_or("has no offset".to_owned(), |offset| format!("is at offset {offset}"));
    Err(Error::Halted(format!(
        "the local store is at offset {stored} of journal partition {partition}, but the consumer group {group} \
         there, so going on would emit outputs twice. See \"When it stops\" in docs/kafka.md"
    )))
}

impl Replica {
    /// A store that is damaged is discarded, and one that is missing starts from a snapshot.
    pub fn open(cluster: Arc<Cluster>, lock: &Lock, storage: &Storage) -> Result<Self> {
        let (path, snapshots) = (lock.store_path(), Snapshots::of(&cluster));
        let damage_mark = path.with_extension("damaged");
        let open = || lock.open_store(storage, Some(Durability::Crash));
        let discard = || {
            fs::remove_dir_all(&path)
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
                .map_err(Error::file(&path))
        };
        let mut store = match (path.exists() && !damage_mark.exists()).then(open) {
            Some(Err(error)) if !error.is_corruption() && !error.is_a_missing_file() => {
                return Err(error);
            }
            opened => opened.and_then(Result::ok),
        };
        // After damage, no snapshot is taken whole: its tables may be the very same files.
        let newest = snapshots
            .iter()
            .flat_map(Snapshots::list)
            .max_by_key(|it| it.positions.iter().sum::<u64>());
        if let Some(snapshot) = newest.filter(|_| !path.exists()) {
            tracing::info!("starting from the snapshot {}", snapshot.path.display());
            store = snapshot
                .adopt(&path)
                .and_then(|()| open())
                .inspect_err(|error| tracing::warn!("{error}"))
                .ok();
        }
        if store.is_none() && path.exists() {
            tracing::warn!("the local store is damaged, and will be rebuilt from Kafka");
            discard()?;
        }
        let _ = fs::remove_file(&damage_mark);
        Ok(Self {
            engine: Engine::new(store.map_or_else(open, Ok)?, storage),
            health: Health::default(),
            observer: cluster.observer("processor")?,
            stop: false.into(),
            snapshots,
            turns: (0..cluster.partitions()).map(|_| Mutex::new(())).collect(),
            damage_mark,
            cluster,
        })
    }

    /// Passes a result on, after noting any damage that it shows.
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(Error::is_corruption) {
            let _ = fs::write(&self.damage_mark, "");
        }
        result
    }

    pub fn check_whole(&self) -> Result<()> {
        match self.damage_mark.exists() {
            true => Err(Error::Halted(
                "the local store is damaged; start again, and it will be rebuilt from Kafka".into(),
            )),
            false => Ok(()),
        }
    }

    pub fn all(&self) -> Vec<u32> {
        (0..self.cluster.partitions()).collect()
    }

    pub fn owns(&self, partition: u32) -> bool {
        self.health.has(&self.cluster.journal(), partition)
    }

    pub fn positions(&self, view: &View) -> Result<Vec<u64>> {
        self.all().into_iter().map(|partition| view.next_offset(partition)).collect()
    }

    /// For each of some partitions, the first offset whose outputs are not committed yet.
    pub fn processed(&self, partitions: &[u32]) -> Result<Vec<Option<u64>>> {
        // Nothing else empties the observer's queue of connection errors.
        while self.observer.poll(Duration::ZERO).is_some() {}
        let (mut list, journal) = (TopicPartitionList::new(), self.cluster.journal());
        partitions.iter().for_each(|&it| _ = list.add_partition(&journal, it as i32));
        committed(&self.observer, list)
    }

    /// A view in which some partitions, given in order, are as the processors have committed them.
    pub fn current(&self, partitions: &[u32]) -> Result<View<'_>> {
        let stored = self.positions(&self.engine.store.snapshot())?;
        let processed = self.processed(partitions)?;
        let _turns = Vec::from_iter(partitions.iter().map(|&it| self.turns[it as usize].lock()));
        for (&partition, processed) in partitions.iter().zip(processed) {
            check_not_ahead(partition, stored[partition as usize], processed)?;
            self.catch_up(partition, processed.unwrap_or(0))?;
        }
        Ok(self.engine.store.snapshot())
    }

    /// Brings one partition up to an offset that the processors have committed.
    pub fn restore(&self, partition: u32, target: u64) -> Result<()> {
        let _turn = self.turns[partition as usize].lock();
        self.catch_up(partition, target)
    }

    /// Whether a partition's rows are whole, and how far they reach.
    pub fn stored(&self, partition: u32) -> Result<Option<u64>> {
        let view = self.engine.store.snapshot();
        (!view.is_torn(partition)?).then(|| view.next_offset(partition)).transpose()
    }

    fn catch_up(&self, partition: u32, target: u64) -> Result<()> {
        let is_there = || Ok::<_, Error>(self.stored(partition)? >= Some(target));
        // Most often the rest is applied already, and only held back.
        if is_there()? || self.engine.flush().and_then(|()| is_there())? {
            return Ok(());
        }
        let key = (self.cluster.journal(), partition as i32);
        let replayed = self.use_a_snapshot(partition, target).and_then(|start| {
            let (mut follower, mut reported_at) = (Follower::new(&self.engine), Instant::now());
            Reader::new(&self.cluster)?.scan(&key.0, partition, start..target, |message| {
                let reached = message.offset() as u64;
                if reached.is_multiple_of(1024) {
                    self.health.restore(&key, Some(reached));
                }
                if reported_at.elapsed() > REPORT_INTERVAL {
                    reported_at = Instant::now();
                    tracing::info!(
                        "restoring journal partition {partition}: {}",
                        crate::text::percent((reached - start) as f64 / (target - start) as f64)
                    );
                }
                if self.stop.load(Ordering::Relaxed) {
                    return Err(Error::Unavailable("the server is stopping".into()));
                }
                follower.push(position(message), message.payload().unwrap_or_default().into())
            })?;
            follower.finish(Some(Position { partition, offset: target }))
        });
        self.health.restore(&key, None);
        replayed
    }

    /// Takes a partition from the snapshot that reaches furthest, if that saves work, and gives its position.
    fn use_a_snapshot(&self, partition: u32, target: u64) -> Result<u64> {
        let (stored, store) = (self.stored(partition)?, &self.engine.store);
        let reach = |it: &Snapshot| it.positions.get(partition as usize).copied().unwrap_or(0);
        let saves_work = |it: &Snapshot| {
            reach(it).saturating_sub(stored.unwrap_or(0)) * REPLAY_COST > reach(it)
                && reach(it) <= target
        };
        let best =
            self.snapshots.iter().flat_map(Snapshots::list).filter(saves_work).max_by_key(reach);
        if let Some(snapshot) = &best {
            tracing::info!(
                "restoring journal partition {partition} from the snapshot {}",
                snapshot.path.display()
            );
            self.engine.forget()?;
            let copied = snapshot.open().and_then(|source| match source.latest() {
                view if view.is_torn(partition)? => Ok(()),
                view => snapshots::replace(store, &self.cluster, partition, Some(&view)),
            });
            if let Err(error) = copied {
                tracing::warn!("the snapshot is of no use: {error}");
                if error.is_corruption() {
                    snapshot.withdraw();
                }
            }
        }
        if self.stored(partition)?.is_none() {
            self.engine.forget()?;
            snapshots::replace(store, &self.cluster, partition, None)?;
        }
        store.latest().next_offset(partition)
    }

    pub fn statuses(&self) -> Result<Vec<PartitionStatus>> {
        self.health
            .look(&self.observer, Duration::from_secs(self.cluster.config.stall_seconds.into()))
    }

    pub fn take_a_snapshot(&self) -> Result<()> {
        let Some(snapshots) = &self.snapshots else {
            return Ok(());
        };
        snapshots.take(&self.engine.store, self.positions(&self.engine.store.snapshot())?)
    }
}
