//! The [`Log`] contract on Kafka.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::adoption::Adoption;
use super::cluster::Cluster;
use super::forwarding::Forwarder;
use super::local_copy::{OpenEngine, Together};
use super::owners::{self, Peers};
use super::positions::PROCESSORS;
use super::processor::Processor;
use super::replica::Replica;
use super::sequencer::Sequencer;
use super::topics::Topics;
use super::worker::{self, Identity, Stage};
use super::writer::Writer;
use crate::adapters;
use crate::events::Timestamp;
use crate::events::settings::Settings;
use crate::events::{DeadLetter, JournalEntry};
use crate::processors::query::EncodedQuery;
use crate::processors::{self, Verdict};
use crate::runtime::config::Storage;
use crate::runtime::data_dir::Lock;
use crate::runtime::journal::Recorded;
use crate::runtime::projection_dir::ProjectionDir;
use crate::runtime::sequencer::{self, EncodedEntry, Sequenced};
use crate::runtime::store::Position;
use crate::runtime::topology::Role;
use crate::runtime::{
    Cursor, Error, Log, PartitionStatus, PeerQuestion, Progress, Receipt, Result, Sink, Stream,
    Submission, Verification,
};

/// How long a submission waits for processors that make no progress at all.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// A worker may be waiting for a broker that is gone.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const WAIT_STEP: Duration = Duration::from_millis(5);
const GROUP_LOOK_INTERVAL: Duration = Duration::from_secs(1);
const UPKEEP_STEP: Duration = Duration::from_millis(100);
const HEALTH_INTERVAL: Duration = Duration::from_secs(5);

/// A [`Log`] on Kafka, with a local copy of the projections that catches up when it is needed.
pub struct KafkaLog {
    replica: Arc<Replica>,
    storage: Storage,
    writer: Mutex<Writer>,
    workers: Mutex<Vec<JoinHandle<Result<()>>>>,
    /// Set once a backup is restored into it.
    adoption: Mutex<Option<Adoption>>,
    /// Set once it serves.
    forwarder: OnceLock<Forwarder>,
    lock: Lock,
}

/// How a server takes its part.
#[derive(Default)]
pub struct Serving {
    /// The settings of new workspaces.
    pub seed: Option<Settings>,
    pub adapters: adapters::Config,
    /// A name that outlasts the data directory. By default, one that is kept there.
    pub instance: Option<String>,
    /// The URL at which the other servers reach this one, and the way to them.
    pub peers: Option<(String, Box<dyn Peers>)>,
}

impl KafkaLog {
    /// Creates any missing topics, and opens the log.
    pub fn create(cluster: Arc<Cluster>, lock: Lock, storage: &Storage) -> Result<Self> {
        Cluster::require(&cluster.apply_topics()?)?;
        Self::of(cluster, lock, storage)
    }

    /// Checks the topics, and opens the log. `lock` must hold [`Cluster::data_dir`].
    pub fn open(cluster: Arc<Cluster>, lock: Lock, storage: &Storage) -> Result<Self> {
        let mut topics = cluster.check_topics()?;
        // A log of format 1 has no such topic until something writes to it, and can be read without.
        topics.retain(|it| it.role != Role::Positions || it.partitions.is_some());
        Cluster::require(&topics)?;
        Self::of(cluster, lock, storage)
    }

    /// Drops the projections that are kept in a directory, so that they are rebuilt.
    pub fn discard_local_copy(lock: &Lock) -> Result<()> {
        ProjectionDir::of(lock.directory()).discard()
    }

    fn of(cluster: Arc<Cluster>, lock: Lock, storage: &Storage) -> Result<Self> {
        Ok(Self {
            writer: Mutex::new(Writer::new(&cluster, &cluster.producer_config())?),
            replica: Arc::new(Replica::open(cluster, &lock, storage)?),
            storage: storage.clone(),
            workers: Mutex::default(),
            adoption: Mutex::default(),
            forwarder: OnceLock::new(),
            lock,
        })
    }

    /// Runs the sequencer and the processors in the background until the log is dropped.
    pub fn serve(&self, Serving { seed, adapters, instance, peers }: Serving) {
        let (url, peers) = peers.unzip();
        let instance = instance.unwrap_or_else(|| self.lock.instance().into());
        let identity = Identity {
            instance,
            is_static: true,
            client_id: url.as_deref().map(owners::client_id),
        };
        self.forwarder.get_or_init(|| Forwarder::new(peers));
        let (mut workers, replica) = (self.workers.lock(), self.replica.clone());
        workers.push(self.spawn(Processor::new(replica.clone()), identity.clone()));
        workers.push(self.spawn(Sequencer::new(replica.cluster.clone(), seed, adapters), identity));
        workers.push(thread::spawn(move || keep_up(&replica)));
    }

    /// Fails once if the sequencer or the processors have stopped for good, with their reason.
    pub fn check_workers(&self) -> Result<()> {
        let ended = self.workers.lock().extract_if(.., |worker| worker.is_finished()).next();
        let panicked = |_| Err(Error::Halted("a worker thread panicked".to_owned()));
        ended
            .map_or(Ok(()), |worker| worker.join().unwrap_or_else(panicked))
            .and_then(|()| self.replica.check_whole())
    }

    /// Lets each worker finish its transaction and leave its group.
    pub fn stop(&self) {
        if self.replica.stop.swap(true, Ordering::Relaxed) {
            return;
        }
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.workers.lock().iter().any(|it| !it.is_finished()) && Instant::now() < deadline {
            thread::sleep(WAIT_STEP);
        }
    }

    fn spawn(&self, stage: impl Stage, identity: Identity) -> JoinHandle<Result<()>> {
        let replica = self.replica.clone();
        thread::spawn(move || worker::run(stage, &replica, &identity))
    }

    fn forwarder(&self) -> &Forwarder {
        self.forwarder.get().unwrap_or(&Forwarder::NONE)
    }

    /// Waits until the outputs of `appended` are committed. If no processor is running anywhere, it
    /// starts one here, so that `ingest` works with or without a server.
    fn await_processing(&self, appended: &[Position]) -> Result<()> {
        let last = BTreeMap::from_iter(appended.iter().map(|it| (it.partition, it.offset)));
        let (partitions, mut reached) = (Vec::from_iter(last.keys().copied()), Vec::new());
        let (mut moved_at, mut looked_at) = (Instant::now(), None::<Instant>);
        while !partitions.is_empty() {
            if looked_at.is_none_or(|it| it.elapsed() > GROUP_LOOK_INTERVAL) {
                looked_at = Some(Instant::now());
                self.start_processor_if_none()?;
            }
            let committed = self.replica.cluster.committed(&self.replica.observer, &partitions)?;
            let now = Vec::from_iter(committed.iter().map(|it| it.map(|it| it.offset)));
            if now.iter().zip(last.values()).all(|(&next, &offset)| next > Some(offset)) {
                break;
            }
            if now != reached {
                (reached, moved_at) = (now, Instant::now());
            } else if moved_at.elapsed() > STALL_TIMEOUT
                || self.replica.stop.load(Ordering::Relaxed)
            {
                return Err(Error::Unavailable(
                    "the events are in the journal, but no processor is working on it; see the server's log".to_owned(),
                ));
            }
            // A server's own watch reports its workers' end, and must be the one to find it.
            if self.forwarder.get().is_none() {
                self.check_workers()?;
            }
            thread::sleep(WAIT_STEP);
        }
        Ok(())
    }

    fn start_processor_if_none(&self) -> Result<()> {
        let (mut workers, Replica { observer, cluster, .. }) =
            (self.workers.lock(), &*self.replica);
        if workers.is_empty() && owners::members(observer, &cluster.group(PROCESSORS))?.is_empty() {
            let identity = Identity {
                instance: self.lock.instance().into(),
                is_static: false,
                client_id: None,
            };
            workers.push(self.spawn(Processor::new(self.replica.clone()), identity));
        }
        Ok(())
    }

    /// Writes entries to the journal and dead letters to their topic, and gives each entry's position.
    fn write<'a>(
        &self,
        entries: &[EncodedEntry],
        letters: impl IntoIterator<Item = &'a DeadLetter>,
    ) -> Result<Vec<Position>> {
        let writer = self.writer.lock();
        let sent = (entries
            .iter()
            .enumerate()
            .try_for_each(|(ticket, it)| writer.append(it, Some(ticket))))
        .and_then(|()| {
            letters.into_iter().try_for_each(|it| writer.dead_letter(&self.replica.cluster, it))
        });
        // Drained even after a failure, or the next submission would get these positions.
        let positions = writer.drain().map_err(Error::kafka("append to the journal"));
        sent.and(positions)
    }

    /// Whether a seed is known to be too late, which spares the journal.
    fn is_late(
        &self,
        seed: &EncodedEntry,
        submission: &Submission,
        receipt: &mut Receipt,
    ) -> Result<bool> {
        let copy = self.replica.copy(self.replica.cluster.partition_of(seed.workspace()));
        let Some(engine) = copy.if_any()? else { return Ok(false) };
        let stored = processors::stored_settings(&engine.store.latest(), seed.workspace())?;
        let verdict = stored
            .map(|it| Verdict::SeedIgnored { differs: Some(&*it) != submission.seed.as_ref() });
        Ok(verdict
            .map(|verdict| receipt.count(seed, Recorded { verdict, outputs: Vec::new() }))
            .is_some())
    }

    /// A server's copy of a partition that it does not own may be stale.
    fn is_own(&self, workspace: &str) -> bool {
        self.forwarder.get().is_none()
            || self.replica.owns(self.replica.cluster.partition_of(workspace))
    }
}

/// Takes snapshots, and looks for stalls even if nobody asks.
fn keep_up(replica: &Replica) -> Result<()> {
    let config = &replica.cluster.config;
    // Opening a store waits on the disk, so all are opened at once while the workers join their groups.
    thread::scope(|scope| {
        replica.copies.iter().for_each(|copy| _ = scope.spawn(|| drop(copy.if_any())));
    });
    let (mut looked_at, mut saved_at) = (Instant::now(), Instant::now());
    while !replica.stop.load(Ordering::Relaxed) {
        thread::sleep(UPKEEP_STEP);
        if looked_at.elapsed() > HEALTH_INTERVAL {
            looked_at = Instant::now();
            for PartitionStatus { topic, partition, lag, .. } in
                replica.statuses().into_iter().flatten().filter(|it| it.is_stalled)
            {
                tracing::warn!("{topic}[{partition}] is stalled, with {lag} offsets to read");
            }
        }
        if saved_at.elapsed().as_secs() >= config.snapshot_seconds.into() {
            let _ = replica
                .take_snapshots()
                .inspect_err(|error| tracing::warn!("no snapshot was made: {error}"));
            saved_at = Instant::now();
        }
    }
    Ok(())
}

impl Log for KafkaLog {
    fn submit(&self, submission: &Submission) -> Result<Receipt> {
        let (mut receipt, mut entries, mut letters) = (Receipt::default(), Vec::new(), Vec::new());
        for item in sequencer::sequence(submission, &mut receipt) {
            match item {
                Sequenced::Entry(encoded)
                    if encoded.is_seed && self.is_late(&encoded, submission, &mut receipt)? => {}
                Sequenced::Entry(encoded) => entries.push(*encoded),
                Sequenced::Dead(letter) => {
                    receipt.refuse(&letter);
                    letters.push(letter);
                }
            }
        }
        let positions = self.write(&entries, &letters)?;
        if submission.is_hurried {
            receipt.accepted = entries.iter().filter(|it| !it.is_seed).count() as u64;
            return Ok(receipt);
        }
        self.await_processing(&positions)?;
        let effects = self.replica.watch(self.forwarder().effects(&self.replica, &positions))?;
        entries.iter().zip(effects).for_each(|(entry, effect)| receipt.count(entry, effect));
        Ok(receipt)
    }

    fn append(&self, entries: &[JournalEntry], letters: &[DeadLetter]) -> Result<()> {
        self.await_processing(
            &self.write(&Vec::from_iter(entries.iter().cloned().map(EncodedEntry::of)), letters)?,
        )
    }

    fn adopt(&self, entries: &[(JournalEntry, Recorded)]) -> Result<()> {
        let mut adoption = self.adoption.lock();
        // After a failure its transaction may still be open, which only a new producer settles.
        let own = adoption.take().map_or_else(|| Adoption::new(&self.replica.cluster), Ok)?;
        own.write(&self.replica.cluster, entries).map(|()| *adoption = Some(own))
    }

    fn scrub(&self) -> Result<()> {
        let read_all =
            |all: Vec<OpenEngine>| all.iter().try_for_each(|it| it.store.snapshot().read_all());
        self.replica.watch(self.replica.engines().and_then(read_all))
    }

    fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()> {
        self.replica.cluster.read(stream, cursor, sink)
    }

    fn query(&self, query: &EncodedQuery) -> Result<Vec<String>> {
        self.replica.watch(self.forwarder().query(&self.replica, query))
    }

    fn answer_peer(&self, question: &PeerQuestion) -> Result<Vec<String>> {
        self.replica.watch(self.replica.answer(question))
    }

    fn partitions(&self) -> Result<Vec<PartitionStatus>> {
        self.replica.statuses()
    }

    /// It does not catch up, or every server would follow every partition.
    fn waiting(&self) -> Result<Vec<processors::Waiting>> {
        let engines = self.replica.engines()?;
        let all = processors::waiting(&Together::of(&engines))?;
        Ok(all.into_iter().filter(|it| self.is_own(&it.request.workspace)).collect())
    }

    fn deadlines(&self) -> Result<Vec<processors::Deadline>> {
        let engines = self.replica.engines()?;
        let all = processors::due(&Together::of(&engines), Timestamp::now())?;
        Ok(all.into_iter().filter(|it| self.is_own(it.workspace())).collect())
    }

    fn verify(&self, progress: Progress) -> Result<Verification> {
        let replica = &self.replica;
        let current = replica.watch(replica.current(&replica.all()))?;
        let views = Vec::from_iter(current.iter().map(|it| it.0.store.snapshot()));
        let total = current.iter().map(|it| it.1.offset).sum::<u64>();
        let (topics, mut found, mut done) =
            (Topics::new(&replica.cluster)?, Verification::default(), 0);
        for ((engine, standing), live) in current.iter().zip(&views) {
            let journal = topics.partition(engine.partition);
            let progress = &mut |offset, _| progress(total.min(done + offset), total);
            let marks = standing.marks(&journal)?;
            replica.watch(found.replay((&journal, &marks), live, &self.storage, progress))?;
            done += standing.offset;
        }
        Ok(found)
    }
}

impl Drop for KafkaLog {
    fn drop(&mut self) {
        self.stop();
    }
}
