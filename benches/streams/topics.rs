//! The broker's side of one contender: what is sent to it, how far it has got, and what it signals.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portent::events::{Event, Outcome, Output, OutputKind};
use portent::runtime::topology::TOPOLOGY;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

const TIMEOUT: Duration = Duration::from_secs(60);
const STEP: Duration = Duration::from_millis(1);

pub struct Topics {
    brokers: String,
    prefix: String,
    producer: BaseProducer,
}

/// A consumer group's place in a topic.
pub struct Progress {
    observer: BaseConsumer,
    topic: String,
}

fn partitions(topic: &str, offset: impl Fn(i32) -> Offset) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for partition in 0..TOPOLOGY.partitions.into() {
        list.add_partition_offset(topic, partition, offset(partition))?;
    }
    Ok(list)
}

impl Topics {
    pub fn new(brokers: &str, prefix: &str) -> Result<Self> {
        let producer = ClientConfig::new()
            .set("bootstrap.servers", brokers)
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            .set("compression.type", "lz4")
            .create()?;
        Ok(Self { brokers: brokers.into(), prefix: prefix.into(), producer })
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.prefix)
    }

    pub fn send(&self, outcomes: impl Iterator<Item = Outcome>) -> Result<()> {
        let topic = self.name("outcomes");
        for outcome in outcomes {
            let (key, payload) = (outcome.workspace.clone(), Event::from(outcome).to_avro());
            while self.producer.send(BaseRecord::to(&topic).key(&key).payload(&payload)).is_err() {
                self.producer.poll(STEP);
            }
            self.producer.poll(Duration::ZERO);
        }
        Ok(self.producer.flush(TIMEOUT)?)
    }

    fn consumer(&self, group: &str, isolation: &str) -> Result<BaseConsumer> {
        Ok(ClientConfig::new()
            .set("bootstrap.servers", &self.brokers)
            .set("group.id", self.name(group))
            .set("isolation.level", isolation)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .create()?)
    }

    pub fn progress(&self, group: &str, topic: &str) -> Result<Progress> {
        // Asking for stable offsets would wait for each open transaction.
        Ok(Progress {
            observer: self.consumer(group, "read_uncommitted")?,
            topic: self.name(topic),
        })
    }

    fn signals(&self, start: Offset) -> Result<BaseConsumer> {
        let consumer = self.consumer("reader", "read_committed")?;
        consumer.assign(&partitions(&self.name("concern-signals"), |_| start)?)?;
        Ok(consumer)
    }

    /// The number of signals so far, and a digest of them that ignores their order.
    pub fn summarize_signals(&self) -> Result<(u64, u64)> {
        let (mut count, mut digest) = (0, 0u64);
        read_to_the_end(&self.signals(Offset::Beginning)?, |payload| {
            let signal = signal(payload)?;
            let essence = format!("{} {} {}", signal.cause, signal.severity, signal.cleared);
            digest = digest.wrapping_add(murmur2::murmur2(essence.as_bytes(), 0).into());
            count += 1;
            Ok(())
        })?;
        Ok((count, digest))
    }

    /// Sends at a steady rate, and gives each signal's delay after its cause, the shortest first.
    /// An event counts as sent when it was due, so that a stall of the sender hides nothing.
    pub fn delays(&self, outcomes: Vec<Outcome>, per_second: f64) -> Result<Vec<Duration>> {
        let consumer = self.signals(Offset::End)?;
        read_to_the_end(&consumer, |_| Ok(()))?;
        let due = |place: usize| Duration::from_secs_f64(place as f64 / per_second);
        let dues: HashMap<_, _> =
            outcomes.iter().enumerate().map(|(place, it)| (it.id.clone(), due(place))).collect();
        let began = Instant::now();
        let paced = outcomes.into_iter().enumerate().map(|(place, outcome)| {
            if let Some(early) = due(place).checked_sub(began.elapsed()) {
                std::thread::sleep(early.max(STEP));
            }
            outcome
        });
        std::thread::scope(|scope| {
            let (sender, mut delays) = (scope.spawn(|| self.send(paced)), Vec::new());
            let mut heard_at = Instant::now();
            while !sender.is_finished() || heard_at.elapsed() < Duration::from_secs(3) {
                if let Some(Ok(message)) = consumer.poll(50 * STEP) {
                    heard_at = Instant::now();
                    let cause = signal(message.payload().unwrap_or_default())?.cause;
                    delays.extend(dues.get(&Some(cause)).map(|&it| heard_at - (began + it)));
                }
            }
            ensure!(!delays.is_empty(), "no signal was raised; send more events");
            delays.sort();
            Ok(delays)
        })
    }
}

fn read_to_the_end(
    consumer: &BaseConsumer,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut ended = std::collections::HashSet::new();
    while ended.len() < TOPOLOGY.partitions.into() {
        match consumer.poll(TIMEOUT).context("the broker is silent")? {
            Err(rdkafka::error::KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
            message => take(message?.payload().unwrap_or_default())?,
        }
    }
    Ok(())
}

fn signal(payload: &[u8]) -> Result<portent::events::ConcernSignal> {
    let kind = OutputKind::ConcernSignal;
    let datum = kind.codec().datum_of(payload).context("a signal is of another schema")?;
    match kind.read_datum(datum) {
        Ok(Output::ConcernSignal(signal)) => Ok(signal),
        other => anyhow::bail!("not a signal: {other:?}"),
    }
}

impl Progress {
    fn offsets(&self) -> Result<Vec<i64>> {
        let list = partitions(&self.topic, |_| Offset::Invalid)?;
        let committed = self.observer.committed_offsets(list, TIMEOUT)?;
        Ok(committed.elements().iter().map(|it| it.offset().to_raw().unwrap_or(0).max(0)).collect())
    }

    pub fn committed(&self) -> Result<u64> {
        Ok(self.offsets()?.iter().sum::<i64>() as u64)
    }

    /// Whether nothing is left but the mark that ends a transaction.
    pub fn is_at_the_end(&self) -> Result<bool> {
        let offsets = self.offsets()?;
        let ends = partitions(&self.topic, |_| Offset::End)?;
        let ends = self.observer.offsets_for_times(ends, TIMEOUT)?;
        let mut ends = ends.elements().into_iter().map(|it| it.offset().to_raw().unwrap_or(0));
        Ok(offsets.iter().all(|offset| ends.next().is_some_and(|end| end - offset <= 1)))
    }
}
