//! The loop that the sequencer and the processors share: read a batch, handle it in a transaction.
//!
//! It never polls inside a transaction, so no rebalance can happen in the middle of one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::Producer;
use rdkafka::util::Timeout;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::cluster::{Cluster, TIMEOUT};
use super::membership::{Membership, Start};
use super::reader::{is_out_of_range, lost_records};
use super::writer::Writer;
use crate::runtime::{Error, Result, batch_is_full};

const IDLE_POLL: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Aborts in a row after which the clients are made anew.
const ABORTS_TOLERATED: u32 = 5;

pub trait Stage {
    /// Ends the name of its consumer group.
    const NAME: &str;

    fn topics(&self) -> Vec<String>;

    fn start(&self) -> Start;

    /// Handles `batch` and commits `transaction`. After an error it must be as if it never had.
    fn handle(&mut self, batch: &[Input], transaction: Transaction) -> Result<()>;
}

pub struct Input {
    pub message: OwnedMessage,
    /// False when it is read again only to restore the local store.
    pub is_new: bool,
}

/// Runs `stage` until `stop` is set or it meets an error that waiting cannot mend.
pub fn run<S: Stage>(
    mut stage: S,
    cluster: &Cluster,
    instance: &str,
    stop: &AtomicBool,
) -> Result<()> {
    let mut pause = IDLE_POLL;
    while !stop.load(Ordering::Relaxed) {
        let began = Instant::now();
        // New clients start from the committed offsets, which say what became of a doubtful commit.
        match Session::open(&stage, cluster, instance)
            .and_then(|session| session.run(&mut stage, stop))
        {
            Err(error) if error.is_transient() => {
                tracing::warn!("the {} will try again: {error}", S::NAME)
            }
            ended => return ended,
        }
        pause =
            if began.elapsed() > 2 * TIMEOUT { IDLE_POLL } else { LONGEST_PAUSE.min(2 * pause) };
        let resume = Instant::now() + pause;
        while Instant::now() < resume && !stop.load(Ordering::Relaxed) {
            std::thread::sleep(IDLE_POLL);
        }
    }
    Ok(())
}

struct Session {
    consumer: BaseConsumer<Membership>,
    writer: Writer,
}

impl Session {
    fn open<S: Stage>(stage: &S, cluster: &Cluster, instance: &str) -> Result<Self> {
        let group = cluster.group(S::NAME);
        // First, because it settles any transaction that this instance left open.
        let writer = Writer::new(
            cluster,
            cluster.producer_config().set("transactional.id", format!("{group}.{instance}")),
        )?;
        writer.producer.init_transactions(TIMEOUT).map_err(Error::kafka("start transactions"))?;

        let membership = Membership { start: stage.start(), state: Mutex::default() };
        let consumer: BaseConsumer<_> = cluster
            .consumer_config(&group)
            .create_with_context(membership)
            .map_err(Error::kafka("create a consumer"))?;
        let topics = stage.topics();
        let topics: Vec<_> = topics.iter().map(String::as_str).collect();
        consumer.subscribe(&topics).map_err(Error::kafka("subscribe"))?;
        Ok(Self { consumer, writer })
    }

    fn run(&self, stage: &mut impl Stage, stop: &AtomicBool) -> Result<()> {
        let (mut batch, mut aborts) = (Vec::new(), 0);
        while !stop.load(Ordering::Relaxed) {
            self.fill(&mut batch)?;
            if batch.is_empty() {
                continue;
            }
            let has_news = batch.iter().any(|input| input.is_new);
            if has_news {
                self.writer
                    .producer
                    .begin_transaction()
                    .map_err(Error::kafka("begin a transaction"))?;
            }
            let Err(error) = stage.handle(&batch, Transaction { session: self, batch: &batch })
            else {
                (batch, aborts) = (Vec::new(), 0);
                continue;
            };
            // A commit that failed in any other way may yet succeed, and must be left alone.
            let was_refused = matches!(&error, Error::Kafka { cause: KafkaError::Transaction(it), .. } if it.txn_requires_abort());
            if has_news && (was_refused || !matches!(error, Error::Kafka { .. } | Error::Store(_)))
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
        Ok(())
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

    fn on_poll_error(&self, error: KafkaError) -> Result<()> {
        if is_out_of_range(&error) {
            let topics = self.consumer.subscription().unwrap_or_default();
            let topics: Vec<_> = topics.elements().iter().map(|it| it.topic().to_owned()).collect();
            return Err(lost_records(&format!(
                "the next offset to read in {}",
                topics.join(" or ")
            )));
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

/// The transaction in which one batch is handled.
pub struct Transaction<'a> {
    session: &'a Session,
    batch: &'a [Input],
}

impl Transaction<'_> {
    pub fn writer(&self) -> &Writer {
        &self.session.writer
    }

    /// Commits what was written together with the offsets after the batch.
    pub fn commit(self) -> Result<()> {
        let Session { consumer, writer } = self.session;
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
        // A member that has been expelled has no generation, and the broker does not fence a commit
        // without one. Looking after taking the metadata leaves no gap.
        let membership = consumer.group_metadata().filter(|_| !consumer.assignment_lost());
        let membership =
            membership.ok_or_else(|| Error::Unavailable("it lost its partitions".to_owned()))?;
        let producer = writer.producer.clone();
        let send_offsets =
            move || producer.send_offsets_to_transaction(&offsets, &membership, TIMEOUT);
        abandon_if_stuck(move || until_settled(&send_offsets))
            .and_then(|()| writer.drain())
            .and_then(|_| until_settled(|| writer.producer.commit_transaction(Timeout::Never)))
            .map_err(Error::kafka("commit a transaction"))
    }
}

/// Sending offsets can block for ever, whatever its timeout (librdkafka 2.16). The producer
/// that is left behind can do no harm: the next session fences it and aborts its transaction.
fn abandon_if_stuck(call: impl FnOnce() -> KafkaResult<()> + Send + 'static) -> KafkaResult<()> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(call()));
    let stuck = Err(KafkaError::Global(RDKafkaErrorCode::OperationTimedOut));
    receiver.recv_timeout(TIMEOUT + LONGEST_PAUSE).unwrap_or(stuck)
}

/// Repeats a transactional call while librdkafka asks for that, but not past the transaction's life.
fn until_settled(call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        match call() {
            Err(KafkaError::Transaction(error))
                if error.is_retriable() && Instant::now() < deadline => {}
            settled => return settled,
        }
    }
}
