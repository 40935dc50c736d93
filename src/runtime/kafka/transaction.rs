//! Commits a batch's outputs together with its offsets.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::Producer;
use rdkafka::util::Timeout;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::cluster::{Cluster, TRANSACTION_LIFE};
use super::positions::{self, KeptPosition};
use super::writer::Writer;
use crate::events::json;
use crate::runtime::{Error, Result, injected, timings};

/// How long a call may outlast its own timeout.
const GRACE: Duration = Duration::from_secs(3);

/// What a transaction needs of a session, whatever its stage.
pub trait Clients {
    fn writer(&self) -> &Writer;
    fn is_in_a_transaction(&self) -> &Cell<bool>;
    fn membership(&self) -> Option<ConsumerGroupMetadata>;
}

/// The transaction in which one batch is handled.
#[derive(Clone, Copy)]
pub struct Transaction<'a> {
    pub stage: &'static str,
    pub cluster: &'a Cluster,
    pub session: &'a dyn Clients,
}

impl<'a> Transaction<'a> {
    pub fn begin(&self) -> Result<&'a Writer> {
        let writer = self.session.writer();
        writer.producer.begin_transaction().map_err(Error::kafka("begin a transaction"))?;
        self.session.is_in_a_transaction().set(true);
        injected::reach(self.stage, "begun");
        Ok(writer)
    }

    /// Commits what was written together with the offsets after a batch.
    pub fn commit_after(self, batch: &[BorrowedMessage]) -> Result<()> {
        let is_of_one = |a: &BorrowedMessage, b: &BorrowedMessage| {
            a.partition() == b.partition() && a.topic_ptr() == b.topic_ptr()
        };
        let ends = batch.chunk_by(is_of_one).filter_map(<[_]>::last);
        let last = BTreeMap::from_iter(ends.map(|it| ((it.topic(), it.partition()), it)));
        self.commit(last.into_iter().map(|(partition, it)| (partition, KeptPosition::after(it))))
    }

    /// Commits what was written together with the position of each of some partitions.
    pub fn commit<'t>(
        self,
        positions: impl IntoIterator<Item = ((&'t str, i32), KeptPosition)>,
    ) -> Result<()> {
        self.commit_if(positions, || Ok(()))
    }

    /// As [`commit`](Self::commit), provided that `check` passes once the offsets have been sent.
    pub fn commit_if<'t>(
        self,
        positions: impl IntoIterator<Item = ((&'t str, i32), KeptPosition)>,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _timer = timings::commit("kafka");
        let (writer, mut offsets) = (self.session.writer(), TopicPartitionList::new());
        for ((topic, partition), position) in positions {
            writer.position(
                self.cluster,
                &positions::key(topic, partition as u32),
                &json::line(&position),
            )?;
            let mut committed = offsets.add_partition(topic, partition);
            committed.set_metadata(position.version.to_string());
            (committed.set_offset(Offset::Offset(position.offset as i64)))
                .map_err(Error::kafka("list offsets"))?;
        }
        let membership = self
            .session
            .membership()
            .ok_or_else(|| Error::Unavailable("it lost its partitions".to_owned()))?;
        let producer = writer.producer.clone();
        let send_offsets =
            move || producer.send_offsets_to_transaction(&offsets, &membership, TRANSACTION_LIFE);
        let reach = |step| injected::reach(self.stage, step);
        reach("written");
        abandon_if_stuck(move || until_settled(&send_offsets))
            .and_then(|()| writer.drain())
            .map_err(Error::kafka("commit a transaction"))?;
        reach("offsets-sent");
        check()?;
        until_settled(|| writer.producer.commit_transaction(Timeout::Never))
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
    receiver.recv_timeout(TRANSACTION_LIFE + GRACE).unwrap_or(stuck)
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
