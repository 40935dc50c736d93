//! The loop that the sequencer and the processors share: read a batch, handle it in a transaction.
//!
//! It never polls inside a transaction, so no rebalance can happen in the middle of one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::Producer;
use rdkafka::util::Timeout;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::cluster::{TIMEOUT, TRANSACTION_LIFE};
use super::crash_points;
use super::membership::{Membership, list};
use super::reader::{is_out_of_range, lost_records};
use super::replica::Replica;
use super::writer::Writer;
use crate::runtime::{Error, Result, batch_is_full};

const IDLE_POLL: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// Aborts in a row after which the clients are made anew.
const ABORTS_TOLERATED: u32 = 5;

/// A request that the network held up can fence its own sender. Twice in this long, it is a twin.
const FENCED_AGAIN: Duration = Duration::from_secs(30);

/// How long a server that stops waits for the group to hear that it is leaving.
const FAREWELL: Duration = Duration::from_secs(2);

pub trait Stage: Send + 'static {
    /// Ends the name of its consumer group.
    const NAME: &str;

    fn topics(&self) -> Vec<String>;

    /// Where to start in a partition, given the offset that the group has committed there.
    fn start(&mut self, partition: u32, committed: Option<u64>) -> Result<Start>;

    /// Whether a partition that had to wait may be read now.
    fn is_ready(&mut self, _partition: u32) -> Result<bool> {
        Ok(true)
    }

    /// Handles `batch` and commits `transaction`. After an error it must be as if it never had.
    fn handle(&mut self, batch: &[Input], transaction: Transaction) -> Result<()>;

    /// Called when there is nothing to read, and before it stops.
    fn rest(&mut self) -> Result<()> {
        Ok(())
    }
}

pub enum Start {
    Now(Offset),
    /// The partition is paused, and the consumer goes on polling, until [`Stage::is_ready`].
    WhenReady(Offset),
}

pub struct Input {
    pub message: OwnedMessage,
    /// False when it is read again only to restore the local store.
    pub is_new: bool,
}

/// Who a worker is to the broker.
#[derive(Clone)]
pub struct Identity {
    /// The same across restarts, so that a new process settles the old one's transaction at once.
    pub instance: String,
    /// Whether it also takes the old process's place in the group, with no rebalance.
    pub is_static: bool,
    pub client_id: Option<String>,
}

/// Runs `stage` until the replica is stopped or it meets an error that waiting cannot mend.
pub fn run<S: Stage>(stage: S, replica: &Arc<Replica>, identity: &Identity) -> Result<()> {
    let (stage, mut pause) = (Arc::new(Mutex::new(stage)), IDLE_POLL);
    let is_stopping = || replica.stop.load(Ordering::Relaxed);
    let mut fenced_at: Option<Instant> = None;
    while !is_stopping() {
        let began = Instant::now();
        // New clients start from the committed offsets, which say what became of a doubtful commit.
        let ended = Session::open(&stage, replica, identity).and_then(|session| {
            let ended = session
                .run(&stage)
                .inspect_err(|_| session.consumer.context().state.lock().is_broken = true);
            let has_a_twin = session.is_fenced()
                && fenced_at.replace(Instant::now()).is_some_and(|it| it.elapsed() < FENCED_AGAIN);
            session.close(ended.is_ok());
            if has_a_twin {
                let remedy = "See \"When it stops\" in docs/kafka.md";
                return Err(Error::Halted(format!(
                    "another server has taken this one's name. {remedy}"
                )));
            }
            ended
        });
        match replica.watch(ended) {
            Err(error) if error.is_transient() => {
                tracing::warn!("the {} will try again: {error}", S::NAME)
            }
            ended => return ended,
        }
        pause = if began.elapsed() > 2 * LONGEST_PAUSE {
            IDLE_POLL
        } else {
            LONGEST_PAUSE.min(2 * pause)
        };
        let resume = Instant::now() + pause;
        while Instant::now() < resume && !is_stopping() {
            std::thread::sleep(IDLE_POLL);
        }
    }
    Ok(())
}

struct Session<S: Stage> {
    consumer: BaseConsumer<Membership<S>>,
    writer: Writer,
    is_in_a_transaction: Cell<bool>,
}

impl<S: Stage> Session<S> {
    fn open(stage: &Arc<Mutex<S>>, replica: &Arc<Replica>, identity: &Identity) -> Result<Self> {
        let (cluster, group) = (&replica.cluster, replica.cluster.group(S::NAME));
        let (mut config, name) =
            (cluster.consumer_config(&group), format!("{group}.{}", identity.instance));
        if identity.is_static {
            config.set("group.instance.id", &identity.instance);
        }
        identity.client_id.iter().for_each(|id| _ = config.set("client.id", id));
        let membership =
            Membership { stage: stage.clone(), replica: replica.clone(), state: Mutex::default() };
        let consumer: BaseConsumer<_> =
            config.create_with_context(membership).map_err(Error::kafka("create a consumer"))?;
        let writer = Writer::new(cluster, cluster.producer_config().set("transactional.id", name))?;
        let topics = stage.lock().topics();
        consumer
            .subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))
            .map_err(Error::kafka("subscribe"))?;
        // Before the first poll, because it settles any transaction that this instance left open.
        let session = Self { consumer, writer, is_in_a_transaction: false.into() };
        if let Err(cause) = session.writer.producer.init_transactions(TIMEOUT) {
            session.consumer.context().state.lock().is_broken = true;
            session.close(false);
            return Err(Error::kafka("start transactions")(cause));
        }
        Ok(session)
    }

    /// Closing a consumer has no deadline of its own, so it is left to another thread.
    fn close(self, leaves_the_group: bool) {
        // A static member that only closed would keep its partitions until its session ran out.
        if leaves_the_group {
            self.consumer.unsubscribe();
            let deadline = Instant::now() + FAREWELL;
            while self.consumer.assignment().is_ok_and(|it| it.count() > 0)
                && Instant::now() < deadline
            {
                self.consumer.poll(Duration::from_millis(10));
            }
            self.consumer.poll(IDLE_POLL);
        }
        let (sender, closed) = mpsc::channel::<()>();
        std::thread::spawn(move || drop((self, sender)));
        let _ = closed.recv_timeout(FAREWELL);
    }

    fn run(&self, stage: &Mutex<S>) -> Result<()> {
        let (mut batch, mut aborts, mut reported_at) = (Vec::new(), 0, Instant::now());
        while !self.consumer.context().replica.stop.load(Ordering::Relaxed) {
            self.resume_what_is_ready(stage)?;
            if batch.is_empty() && reported_at.elapsed() > IDLE_POLL {
                reported_at = Instant::now();
                self.report_progress();
            }
            self.fill(&mut batch)?;
            if batch.is_empty() {
                stage.lock().rest()?;
                continue;
            }
            let transaction = Transaction { stage: S::NAME, session: self, batch: &batch };
            let Err(error) = stage.lock().handle(&batch, transaction) else {
                batch.clear();
                aborts = 0;
                continue;
            };
            // A commit that failed in any other way may yet succeed, and must be left alone.
            let was_refused = matches!(&error, Error::Kafka { cause: KafkaError::Transaction(it), .. } if it.txn_requires_abort());
            if self.is_in_a_transaction.take()
                && (was_refused || !matches!(error, Error::Kafka { .. }))
            {
                self.abort()?;
            }
            aborts += 1;
            if !was_refused || aborts > ABORTS_TOLERATED {
                return Err(error);
            }
            // Usually a rebalance. The batch is tried again, less any partitions that it takes away.
            tracing::debug!("aborted a transaction: {error}");
            std::thread::sleep(IDLE_POLL);
        }
        stage.lock().rest()
    }

    fn resume_what_is_ready(&self, stage: &Mutex<S>) -> Result<()> {
        let paused = &mut self.consumer.context().state.lock().paused;
        for partition in paused.clone() {
            if stage.lock().is_ready(partition.1 as u32)? {
                self.consumer
                    .resume(&list([&partition]))
                    .map_err(Error::kafka("resume a partition"))?;
                paused.remove(&partition);
            }
        }
        Ok(())
    }

    /// Only between batches, when all that was read has been handled. A position moves past the
    /// marks of transactions, which no batch holds.
    fn report_progress(&self) {
        for read in self.consumer.position().iter().flat_map(TopicPartitionList::elements) {
            if let Offset::Offset(position) = read.offset() {
                self.consumer
                    .context()
                    .replica
                    .health
                    .advance(&(read.topic().into(), read.partition()), position as u64);
            }
        }
    }

    /// Adds the records that are ready, waiting only if there are none.
    fn fill(&self, batch: &mut Vec<Input>) -> Result<()> {
        let size = |input: &Input| input.message.payload().map_or(0, <[u8]>::len);
        let mut bytes = batch.iter().map(size).sum();
        loop {
            let polled =
                self.consumer.poll(if batch.is_empty() { IDLE_POLL } else { Duration::ZERO });
            let mut state = self.consumer.context().state.lock();
            state.failure.take().map_or(Ok(()), Err)?;
            for (topic, partition) in state.revoked.drain(..) {
                batch.retain(|input| {
                    (input.message.topic(), input.message.partition()) != (&topic, partition)
                });
            }
            let message = match polled {
                Some(Ok(message)) => message.detach(),
                Some(Err(error)) => return self.on_poll_error(error),
                None => return Ok(()),
            };
            let committed =
                state.committed.get(message.topic()).and_then(|it| it.get(&message.partition()));
            let input = Input {
                is_new: committed.is_none_or(|&it| message.offset() as u64 >= it),
                message,
            };
            bytes += size(&input);
            batch.push(input);
            if batch_is_full(batch.len(), bytes) {
                return Ok(());
            }
        }
    }

    fn is_fenced(&self) -> bool {
        matches!(
            self.consumer.client().fatal_error(),
            Some((RDKafkaErrorCode::FencedInstanceId, _))
        )
    }

    fn on_poll_error(&self, error: KafkaError) -> Result<()> {
        if is_out_of_range(&error) {
            let topics = self.consumer.subscription().unwrap_or_default();
            let topics: Vec<_> = topics.elements().iter().map(|it| it.topic().to_owned()).collect();
            return Err(lost_records(&format!(
                "the next offset to read in {}",
                topics.join(" or ")
            )));
        }
        if self.is_fenced() {
            return Err(Error::Unavailable("another member of the group has its name".into()));
        }
        if matches!(error, KafkaError::MessageConsumptionFatal(_)) {
            return Err(Error::kafka("read")(error));
        }
        // The client reconnects by itself.
        tracing::warn!("{error}");
        Ok(())
    }

    fn abort(&self) -> Result<()> {
        // An abort waits for the delivery reports but does not poll for them. What they say is moot.
        let _ = self.writer.drain();
        self.writer
            .producer
            .abort_transaction(Timeout::Never)
            .map_err(Error::kafka("abort a transaction"))
    }
}

/// What a transaction needs of a session, whatever its stage.
trait Clients {
    fn writer(&self) -> &Writer;
    fn is_in_a_transaction(&self) -> &Cell<bool>;
    fn membership(&self) -> Option<ConsumerGroupMetadata>;
}

impl<S: Stage> Clients for Session<S> {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn is_in_a_transaction(&self) -> &Cell<bool> {
        &self.is_in_a_transaction
    }

    /// A member that has been expelled has no generation, and the broker does not fence a commit
    /// without one. Looking after taking the metadata leaves no gap.
    fn membership(&self) -> Option<ConsumerGroupMetadata> {
        self.consumer.group_metadata().filter(|_| !self.consumer.assignment_lost())
    }
}

/// The transaction in which one batch is handled. A batch with nothing new needs none.
pub struct Transaction<'a> {
    stage: &'static str,
    session: &'a dyn Clients,
    batch: &'a [Input],
}

impl<'a> Transaction<'a> {
    pub fn begin(&self) -> Result<&'a Writer> {
        let writer = self.session.writer();
        if self.batch.iter().any(|input| input.is_new) {
            writer.producer.begin_transaction().map_err(Error::kafka("begin a transaction"))?;
            self.session.is_in_a_transaction().set(true);
            crash_points::reach(self.stage, "begun");
        }
        Ok(writer)
    }

    /// Commits what was written together with the offsets after the batch.
    pub fn commit(self) -> Result<()> {
        let writer = self.session.writer();
        let new = self.batch.iter().filter(|input| input.is_new).map(|input| &input.message);
        let next: BTreeMap<_, _> =
            new.map(|it| ((it.topic(), it.partition()), it.offset() + 1)).collect();
        if next.is_empty() {
            return Ok(());
        }
        let mut offsets = TopicPartitionList::new();
        for ((topic, partition), offset) in next {
            (offsets.add_partition_offset(topic, partition, Offset::Offset(offset)))
                .map_err(Error::kafka("list offsets"))?;
        }
        let membership = self
            .session
            .membership()
            .ok_or_else(|| Error::Unavailable("it lost its partitions".to_owned()))?;
        let producer = writer.producer.clone();
        let send_offsets =
            move || producer.send_offsets_to_transaction(&offsets, &membership, TRANSACTION_LIFE);
        let reach = |step| crash_points::reach(self.stage, step);
        reach("written");
        abandon_if_stuck(move || until_settled(&send_offsets))
            .and_then(|()| writer.drain())
            .inspect(|_| reach("offsets-sent"))
            .and_then(|_| until_settled(|| writer.producer.commit_transaction(Timeout::Never)))
            .map_err(Error::kafka("commit a transaction"))?;
        self.session.is_in_a_transaction().set(false);
        reach("committed");
        Ok(())
    }
}

/// Sending offsets can block for ever, whatever its timeout (librdkafka 2.16). The producer
/// that is left behind can do no harm: the next session fences it and aborts its transaction.
fn abandon_if_stuck(call: impl FnOnce() -> KafkaResult<()> + Send + 'static) -> KafkaResult<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(call()));
    let stuck = Err(KafkaError::Global(RDKafkaErrorCode::OperationTimedOut));
    receiver.recv_timeout(TRANSACTION_LIFE + LONGEST_PAUSE).unwrap_or(stuck)
}

/// Repeats a transactional call while librdkafka asks for that, but not past the transaction's life.
fn until_settled(call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    let deadline = Instant::now() + TRANSACTION_LIFE;
    loop {
        match call() {
            Err(KafkaError::Transaction(error))
                if error.is_retriable() && Instant::now() < deadline => {}
            settled => return settled,
        }
    }
}
