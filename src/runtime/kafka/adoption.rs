//! Writes a backup's entries and what they said to the topics, and moves the processors past them.

use std::cell::Cell;
use std::collections::BTreeMap;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::producer::Producer;
use rdkafka::util::Timeout;

use super::cluster::{Cluster, TIMEOUT};
use super::owners;
use super::positions::{KeptPosition, PROCESSORS};
use super::topics::Topics;
use super::transaction::{Clients, Transaction};
use super::writer::Writer;
use crate::events::{JournalEntry, Output};
use crate::runtime::journal::{Journal, Recorded};
use crate::runtime::sequencer::EncodedEntry;
use crate::runtime::{Error, Result};

pub struct Adoption {
    writer: Writer,
    /// Of the processors' group, which it does not join.
    observer: BaseConsumer,
    is_in_a_transaction: Cell<bool>,
}

impl Adoption {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let mut config = cluster.producer_config();
        let writer =
            Writer::new(cluster, config.set("transactional.id", cluster.group("restore")))?;
        writer.producer.init_transactions(TIMEOUT).map_err(Error::kafka("start transactions"))?;
        let adoption = Self {
            writer,
            observer: cluster.observer(PROCESSORS)?,
            is_in_a_transaction: false.into(),
        };
        adoption.check_alone(cluster)?;
        adoption.check_nothing_waits(cluster).map(|()| adoption)
    }

    /// A running processor would take the entries for new ones, and emit their outputs again.
    fn check_alone(&self, cluster: &Cluster) -> Result<()> {
        let remedy = "stop it, and run the restore again";
        owners::check_none_runs(cluster, &self.observer, PROCESSORS, remedy)
    }

    /// Moving the processors past an entry that they have not processed would lose its outputs.
    fn check_nothing_waits(&self, cluster: &Cluster) -> Result<()> {
        let partitions = Vec::from_iter(0..cluster.partitions());
        let standings = cluster.standings(&self.observer, &partitions)?;
        let topics = Topics::new(cluster)?;
        for (partition, standing) in partitions.into_iter().zip(standings) {
            let journal = topics.partition(partition);
            journal.scan(standing.offset..journal.end()?, &mut |position, _| {
                Err(Error::Halted(format!(
                    "{position} has not been processed; run a server until it has, or restore to another kafka.topic_prefix"
                )))
            })?;
        }
        Ok(())
    }

    pub fn write(&self, cluster: &Cluster, entries: &[(JournalEntry, Recorded)]) -> Result<()> {
        let written = self.write_in_a_transaction(cluster, entries);
        if written.is_err() && self.is_in_a_transaction.take() {
            // Left open, it would hold up every reader until it timed out.
            let _ = self.writer.drain();
            let _ = self.writer.producer.abort_transaction(Timeout::After(TIMEOUT));
        }
        written
    }

    fn write_in_a_transaction(
        &self,
        cluster: &Cluster,
        entries: &[(JournalEntry, Recorded)],
    ) -> Result<()> {
        let transaction = Transaction { stage: "restore", cluster, session: self };
        let writer = transaction.begin()?;
        for (ticket, (entry, _)) in entries.iter().enumerate() {
            writer.append(&EncodedEntry::of(entry.clone()), Some(ticket))?;
        }
        let positions = writer.drain().map_err(Error::kafka("append to the journal"))?;
        for (&cause, (entry, said)) in positions.iter().zip(entries) {
            for (index, (_, json)) in said.outputs.iter().enumerate() {
                let output: Output = serde_json::from_str(json).map_err(|cause| {
                    Error::Halted(format!("an output in the backup cannot be read: {cause}"))
                })?;
                writer.output(cluster, (cause, index, entry.arrived_at), &output, json)?;
            }
        }
        let journal = cluster.journal();
        let next = positions
            .iter()
            .map(|it| ((&*journal, it.partition as i32), KeptPosition::at(it.offset + 1)));
        // A server that joins after this look waits for the offsets, which have been sent by then.
        transaction.commit_if(BTreeMap::from_iter(next), || self.check_alone(cluster))
    }
}

impl Clients for Adoption {
    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn is_in_a_transaction(&self) -> &Cell<bool> {
        &self.is_in_a_transaction
    }

    fn membership(&self) -> Option<ConsumerGroupMetadata> {
        self.observer.group_metadata()
    }
}
