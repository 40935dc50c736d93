//! The local copy of the projections, and how it catches up: from a snapshot, then from the journal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::BaseConsumer;

use super::cluster::Cluster;
use super::health::Health;
use super::positions::{PROCESSORS, Standing};
use super::snapshots::{self, Snapshot, Snapshots};
use super::topics::{TopicJournal, Topics};
use crate::events::JournalEntry;
use crate::runtime::config::Storage;
use crate::runtime::data_dir::Lock;
use crate::runtime::engine::Engine;
use crate::runtime::projection_dir::{self, ProjectionDir};
use crate::runtime::rebuild::Rebuild;
use crate::runtime::store::View;
use crate::runtime::{Error, PROGRESS, PartitionStatus, Result, projection_version};

/// Copying a partition's rows from a snapshot is about this many times cheaper than replaying them.
const REPLAY_COST: u64 = 10;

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
    directory: ProjectionDir,
}

/// The local store may trail what Kafka has committed, and must not lead it.
pub fn check_not_ahead(partition: u32, stored: u64, committed: u64) -> Result<()> {
    if stored <= committed {
        return Ok(());
    }
    Err(Error::Halted(format!(
        "the local store is at offset {stored} of journal partition {partition}, but Kafka has only {committed} \
         as processed, so going on would emit outputs twice. See \"When it stops\" in docs/kafka.md"
    )))
}

impl Replica {
    /// A store that is damaged is discarded, and one that is missing starts from a snapshot.
    pub fn open(cluster: Arc<Cluster>, lock: &Lock, storage: &Storage) -> Result<Self> {
        let (directory, snapshots) = (ProjectionDir::of(lock.directory()), Snapshots::of(&cluster));
        // Format 1 kept its local copy where an embedded log keeps its record, hence the check of the name.
        if lock.directory().path().ends_with(cluster.journal_name()) {
            projection_dir::remove(&lock.directory().record_path())?;
        }
        lock.write_manifest()?;
        // After damage, no snapshot is taken whole: its tables may be the very same files.
        let path = directory.store_path();
        let newest = (snapshots.iter().filter(|_| !path.exists()).flat_map(Snapshots::list))
            .max_by_key(|it| it.positions.iter().sum::<u64>());
        if let Some(snapshot) = newest {
            tracing::info!("starting from the snapshot {}", snapshot.path.display());
            snapshot.adopt(&path).unwrap_or_else(|error| tracing::warn!("{error}"));
        }
        Ok(Self {
            engine: Engine::new(directory.open(storage)?, storage),
            health: Health::default(),
            observer: cluster.observer(PROCESSORS)?,
            stop: false.into(),
            snapshots,
            turns: (0..cluster.partitions()).map(|_| Mutex::new(())).collect(),
            directory,
            cluster,
        })
    }

    /// Passes a result on, after noting what it shows to be wrong with the local store.
    pub fn watch<T>(&self, result: Result<T>) -> Result<T> {
        match &result {
            Err(Error::Outdated { partition }) => self.set_restoring(*partition, true)?,
            Err(error) if error.is_corruption() => self.directory.mark_damaged(),
            _ => {}
        }
        result
    }

    pub fn check_whole(&self) -> Result<()> {
        match self.directory.is_marked_damaged() {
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

    /// A view in which some partitions, given in order, are as the processors have committed them.
    /// It also gives where each stands.
    pub fn current(&self, partitions: &[u32]) -> Result<(View<'_>, Vec<Standing>)> {
        let stored = self.positions(&self.engine.store.snapshot())?;
        let standings = self.cluster.standings(&self.observer, partitions)?;
        let _turns = Vec::from_iter(partitions.iter().map(|&it| self.turns[it as usize].lock()));
        for (&partition, &standing) in partitions.iter().zip(&standings) {
            check_not_ahead(partition, stored[partition as usize], standing.offset)?;
            self.catch_up(partition, standing)?;
        }
        Ok((self.engine.store.snapshot(), standings))
    }

    /// Brings one partition up to where the processors stand, and gives the marks that must be
    /// journaled if that is an upgrade.
    pub fn restore(&self, partition: u32, standing: Standing) -> Result<Vec<JournalEntry>> {
        let _turn = self.turns[partition as usize].lock();
        match self.catch_up(partition, standing)? {
            Some(marks) => Ok(marks),
            None if standing.needs_an_upgrade() => {
                standing.marks(&Topics::new(&self.cluster)?.partition(partition))
            }
            None => Ok(Vec::new()),
        }
    }

    /// Whether a partition's rows are whole, and how far they reach.
    pub fn stored(&self, partition: u32) -> Result<Option<u64>> {
        let view = self.engine.store.snapshot();
        (!view.is_restoring(partition)?).then(|| view.next_offset(partition)).transpose()
    }

    /// Gives the marks that it made, unless it had nothing to do.
    fn catch_up(&self, partition: u32, standing: Standing) -> Result<Option<Vec<JournalEntry>>> {
        let is_there = || Ok::<_, Error>(self.stored(partition)? >= Some(standing.offset));
        // Most often the rest is applied already, and only held back.
        if is_there()? || self.engine.flush().and_then(|()| is_there())? {
            return Ok(None);
        }
        let topics = Topics::new(&self.cluster)?;
        let mut journal = topics.partition(partition);
        // Older servers could not read the directive, so only the one that upgrades may write it.
        journal.may_set_aside = !standing.needs_an_upgrade() || self.owns(partition);
        let rebuilt = if standing.needs_an_upgrade() {
            self.upgrade(&journal, standing)
        } else {
            self.follow(&journal, standing.offset).map(|()| Vec::new())
        };
        self.health.restore(&(self.cluster.journal(), partition as i32), None);
        rebuilt.map(Some)
    }

    /// The marks depend on how far the older version got, so this always starts from nothing.
    fn upgrade(&self, journal: &TopicJournal, standing: Standing) -> Result<Vec<JournalEntry>> {
        let (partition, from, to) = (journal.partition, standing.version, projection_version());
        tracing::info!(
            target: PROGRESS,
            "rebuilding the projections of journal partition {partition}, from version {from} to {to}"
        );
        let marks = standing.marks(journal)?;
        self.clear(partition)?;
        self.set_restoring(partition, true)?;
        self.rebuild(journal, standing.offset, &marks)?;
        self.set_restoring(partition, false).map(|()| marks)
    }

    fn follow(&self, journal: &TopicJournal, target: u64) -> Result<()> {
        self.use_a_snapshot(journal.partition, target)?;
        match self.rebuild(journal, target, &[]) {
            Err(Error::Outdated { partition }) => {
                self.clear(partition).and_then(|()| self.rebuild(journal, target, &[]))
            }
            rebuilt => rebuilt,
        }
    }

    fn rebuild(
        &self,
        journal: &TopicJournal,
        target: u64,
        provisional: &[JournalEntry],
    ) -> Result<()> {
        let key = (self.cluster.journal(), journal.partition as i32);
        let watch = &|reached| {
            self.health.restore(&key, Some(reached));
            match self.stop.load(Ordering::Relaxed) {
                true => Err(Error::Unavailable("the server is stopping".into())),
                false => Ok(()),
            }
        };
        Rebuild { engine: &self.engine, journal, target, provisional, keeps_effects: true, watch }
            .run()
    }

    fn clear(&self, partition: u32) -> Result<()> {
        self.engine.forget()?;
        snapshots::replace(&self.engine.store, &self.cluster, partition, None)
    }

    fn set_restoring(&self, partition: u32, is_restoring: bool) -> Result<()> {
        let mut batch = self.engine.store.batch();
        batch.set_restoring(partition, is_restoring);
        batch.write()
    }

    /// Takes a partition from the snapshot that reaches furthest, if that saves work.
    fn use_a_snapshot(&self, partition: u32, target: u64) -> Result<()> {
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
                view if view.is_restoring(partition)? => Ok(()),
                view => snapshots::replace(store, &self.cluster, partition, Some(&view)),
            });
            if let Err(error) = copied {
                tracing::warn!("the snapshot is of no use: {error}");
                if error.is_corruption() {
                    snapshot.withdraw();
                }
            }
        }
        if self.stored(partition)?.is_none() { self.clear(partition) } else { Ok(()) }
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
