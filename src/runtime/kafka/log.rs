//! The [`Log`] contract on Kafka.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, TopicPartitionList};

use super::cluster::{Cluster, TIMEOUT};
use super::processor::{Processor, check_not_ahead};
use super::reader::{Reader, committed};
use super::sequencer::Sequencer;
use super::streams::position;
use super::worker::{self, Stage};
use super::writer::Writer;
use crate::adapters;
use crate::events::settings::Settings;
use crate::processors::query::{self, Query};
use crate::processors::{self, Verdict};
use crate::runtime::config::Storage;
use crate::runtime::data_dir::Lock;
use crate::runtime::engine::{Engine, Follower, Recorded};
use crate::runtime::replay::Replay;
use crate::runtime::sequencer::{self, Sealed, Sequenced};
use crate::runtime::store::{Durability, Position, View};
use crate::runtime::{
    Cursor, Error, Log, Progress, Receipt, Result, Sink, Stream, Submission, Verification,
};

/// How long a submission waits for processors that make no progress at all.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// Closing a consumer has no deadline of its own.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const WAIT_STEP: Duration = Duration::from_millis(5);

/// A [`Log`] on Kafka, with a local copy of the projections that catches up when it is needed.
pub struct KafkaLog {
    cluster: Arc<Cluster>,
    engine: Arc<Engine>,
    storage: Storage,
    /// Asks about the processors' group without joining it.
    observer: BaseConsumer,
    writer: Mutex<Writer>,
    workers: Mutex<Vec<JoinHandle<Result<()>>>>,
    stop: Arc<AtomicBool>,
    lock: Lock,
}

impl KafkaLog {
    /// Creates any missing topics, and opens the log.
    pub fn create(cluster: Arc<Cluster>, lock: Lock, storage: &Storage) -> Result<Self> {
        cluster.apply_topics()?;
        Self::open(cluster, lock, storage)
    }

    /// Checks the topics, and opens the log. `lock` must hold [`Cluster::data_dir`].
    pub fn open(cluster: Arc<Cluster>, lock: Lock, storage: &Storage) -> Result<Self> {
        Cluster::require(&cluster.check_topics()?)?;
        let observer = cluster.consumer_config(&cluster.group(Processor::NAME)).create();
        Ok(Self {
            engine: Arc::new(Engine::new(
                lock.open_store(storage, Some(Durability::Crash))?,
                storage,
            )),
            storage: storage.clone(),
            observer: observer.map_err(Error::kafka("create a consumer"))?,
            writer: Mutex::new(Writer::new(&cluster, &cluster.producer_config())?),
            workers: Mutex::default(),
            stop: Arc::default(),
            cluster,
            lock,
        })
    }

    /// Runs the sequencer and the processors in the background until the log is dropped. New
    /// workspaces get the settings in `seed`.
    pub fn serve(&self, seed: Option<Settings>, adapters: adapters::Config) {
        let mut workers = self.workers.lock();
        workers.push(self.spawn_processor());
        workers.push(self.spawn(move |cluster, instance, stop| {
            worker::run(Sequencer::new(cluster, seed.as_ref(), adapters), cluster, instance, stop)
        }));
    }

    /// Fails once if the sequencer or the processors have stopped for good, with their reason.
    pub fn check_workers(&self) -> Result<()> {
        let ended = self.workers.lock().extract_if(.., |worker| worker.is_finished()).next();
        let panicked = |_| Err(Error::Halted("a worker thread panicked".to_owned()));
        ended.map_or(Ok(()), |worker| worker.join().unwrap_or_else(panicked))
    }

    fn spawn_processor(&self) -> JoinHandle<Result<()>> {
        let engine = self.engine.clone();
        self.spawn(move |cluster, instance, stop| {
            worker::run(Processor { cluster, engine }, cluster, instance, stop)
        })
    }

    fn spawn(
        &self,
        work: impl FnOnce(&Cluster, &str, &AtomicBool) -> Result<()> + Send + 'static,
    ) -> JoinHandle<Result<()>> {
        let (cluster, instance, stop) =
            (self.cluster.clone(), self.lock.instance().to_owned(), self.stop.clone());
        thread::spawn(move || work(&cluster, &instance, &stop))
    }

    /// For each journal partition, the first offset whose outputs are not committed yet.
    fn processed(&self) -> Result<Vec<Option<u64>>> {
        // Nothing else empties the observer's queue of connection errors.
        while self.observer.poll(Duration::ZERO).is_some() {}
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(
            &self.cluster.journal(),
            0,
            self.cluster.partitions() as i32 - 1,
        );
        committed(&self.observer, partitions)
    }

    /// Brings the local store up to what the processors have committed, wherever they run.
    fn catch_up(&self) -> Result<()> {
        let stored = self.positions(&self.engine.store.snapshot())?;
        let mut reader = None;
        let mut follower = Follower::new(&self.engine);
        for ((partition, stored), processed) in (0..).zip(stored).zip(self.processed()?) {
            let missing = check_not_ahead(partition, stored, processed)?..processed.unwrap_or(0);
            if !missing.is_empty() {
                let reader = match &reader {
                    Some(reader) => reader,
                    None => reader.insert(Reader::new(&self.cluster)?),
                };
                reader.scan(&self.cluster.journal(), partition, missing, |message| {
                    follower.push(position(message), message.payload().unwrap_or_default().into())
                })?;
            }
        }
        follower.flush()
    }

    fn positions(&self, view: &View) -> Result<Vec<u64>> {
        (0..self.cluster.partitions()).map(|partition| view.next_offset(partition)).collect()
    }

    /// Waits until the local store reflects `appended`. If no processor is running anywhere, it
    /// starts one here, so that `ingest` works with or without a server.
    fn await_processing(&self, appended: &[Position]) -> Result<()> {
        let last: BTreeMap<_, _> =
            appended.iter().map(|it| (it.partition as usize, it.offset)).collect();
        let (mut reached, mut moved_at) = (Vec::new(), Instant::now());
        for round in 0u64.. {
            let now = self.positions(&self.engine.store.latest())?;
            if last
                .iter()
                .all(|(&partition, &offset)| now.get(partition).is_some_and(|&it| it > offset))
            {
                break;
            }
            if now != reached {
                (reached, moved_at) = (now, Instant::now());
            } else if moved_at.elapsed() > STALL_TIMEOUT {
                return Err(Error::Unavailable(
                    "the events are in the journal, but no processor is working on it; see the server's log".to_owned(),
                ));
            }
            self.check_workers()?;
            // Between looks at the group, a processor in this process moves the store by itself.
            if round % 20 == 0 {
                self.start_processor_if_none()?;
                self.catch_up()?;
            }
            thread::sleep(WAIT_STEP);
        }
        Ok(())
    }

    fn start_processor_if_none(&self) -> Result<()> {
        let mut workers = self.workers.lock();
        if workers.is_empty() {
            let listed =
                self.observer.fetch_group_list(Some(&self.cluster.group(Processor::NAME)), TIMEOUT);
            let listed = listed.map_err(Error::kafka("look for running processors"))?;
            if listed.groups().iter().all(|group| group.members().is_empty()) {
                workers.push(self.spawn_processor());
            }
        }
        Ok(())
    }

    /// Writes a submission to its topics, and gives each journal entry with its position.
    fn append(
        &self,
        submission: &Submission,
        receipt: &mut Receipt,
    ) -> Result<(Vec<Sealed>, Vec<Position>)> {
        let sequenced = sequencer::sequence(submission, receipt);
        let writer = self.writer.lock();
        let mut entries = Vec::new();
        let sent = sequenced.into_iter().try_for_each(|item| match item {
            Sequenced::Dead(letter) => {
                receipt.refuse(&letter);
                writer.dead_letter(&self.cluster, &letter)
            }
            Sequenced::Entry(sealed) => {
                // Spare the journal a seed that is known to be too late.
                if sealed.is_seed
                    && let Some(stored) = processors::stored_settings(
                        &self.engine.store.latest(),
                        sealed.workspace(),
                    )?
                {
                    let verdict = Verdict::SeedIgnored {
                        differs: Some(&*stored) != submission.seed.as_ref(),
                    };
                    receipt.count(&sealed, Recorded { verdict, outputs: Vec::new() });
                    return Ok(());
                }
                writer.append(&sealed, Some(entries.len())).map(|()| entries.push(*sealed))
            }
        });
        // Drained even after a failure, or the next submission would get these positions.
        let positions = writer.drain().map_err(Error::kafka("append to the journal"));
        sent.and(positions).map(|positions| (entries, positions))
    }
}

impl Log for KafkaLog {
    fn submit(&self, submission: &Submission) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        let (entries, positions) = self.append(submission, &mut receipt)?;
        self.await_processing(&positions)?;
        let view = self.engine.store.latest();
        for (entry, position) in entries.iter().zip(positions) {
            receipt.count(entry, Recorded::at(&view, position)?);
        }
        Ok(receipt)
    }

    fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()> {
        self.cluster.read(stream, cursor, sink)
    }

    fn query(&self, query: &Query) -> Result<Vec<String>> {
        self.catch_up()?;
        Ok(query::answer(&self.engine.store.snapshot(), query)?)
    }

    /// It does not catch up, or every server would follow every partition.
    fn waiting(&self) -> Result<Vec<processors::Waiting>> {
        Ok(processors::waiting(&self.engine.store.snapshot())?)
    }

    fn deadlines(&self) -> Result<Vec<processors::Deadline>> {
        Ok(processors::deadlines(&self.engine.store.snapshot())?)
    }

    fn verify(&self, progress: Progress) -> Result<Verification> {
        self.catch_up()?;
        let live = self.engine.store.snapshot();
        let (positions, reader) = (self.positions(&live)?, Reader::new(&self.cluster)?);
        let (mut done, total) = (0, positions.iter().sum());
        let replay = Replay::run(&self.storage, |apply| {
            for (partition, &end) in (0..).zip(&positions) {
                reader.scan(&self.cluster.journal(), partition, 0..end, |message| {
                    progress(done + message.offset() as u64, total);
                    apply(position(message), message.payload().unwrap_or_default().into())
                })?;
                done += end;
            }
            Ok(())
        })?;
        let mut result = replay.compare(&live)?;
        self.cluster.compare_topics(&reader, &replay, &positions, &mut result)?;
        Ok(result)
    }
}

impl Drop for KafkaLog {
    /// Lets each worker finish its transaction and leave its group.
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let deadline = Instant::now() + STOP_TIMEOUT;
        while self.workers.get_mut().iter().any(|it| !it.is_finished()) && Instant::now() < deadline
        {
            thread::sleep(WAIT_STEP);
        }
    }
}
