//! From the journal, through the core, to the output topics and the local store.

use std::sync::Arc;

use rdkafka::{Message, Offset};

use super::cluster::Cluster;
use super::membership::Start;
use super::streams::position;
use super::worker::{Input, Stage, Transaction};
use crate::processors::Verdict;
use crate::runtime::engine::Engine;
use crate::runtime::sequencer::{refused_entry, seed_warning};
use crate::runtime::{Error, Result};

pub struct Processor<'a> {
    pub cluster: &'a Cluster,
    pub engine: Arc<Engine>,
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

impl Stage for Processor<'_> {
    const NAME: &'static str = "processor";

    fn topics(&self) -> Vec<String> {
        vec![self.cluster.journal()]
    }

    /// From the store's own position: what lies between it and the group's is replayed in silence.
    fn start(&self) -> Start {
        let engine = self.engine.clone();
        Arc::new(move |partition, committed| {
            let stored = check_not_ahead(
                partition,
                engine.store.latest().next_offset(partition)?,
                committed,
            )?;
            if let Some(committed) = committed.filter(|&it| it > stored) {
                tracing::info!(
                    "restoring journal partition {partition} from offset {stored} to {committed}"
                );
            }
            Ok(Offset::Offset(stored as i64))
        })
    }

    fn handle(&mut self, batch: &[Input], transaction: Transaction) -> Result<()> {
        let (mut pending, writer) = (self.engine.begin(), transaction.writer());
        for Input { message, is_new } in batch {
            let cause = position(message);
            let applied = pending.apply(cause, message.payload().unwrap_or_default())?;
            let Some((entry, effect, recorded)) = applied.filter(|_| *is_new) else {
                continue;
            };
            for (index, (output, (_, json))) in
                effect.outputs.iter().zip(&recorded.outputs).enumerate()
            {
                writer.output(self.cluster, cause, index, output, json)?;
            }
            match &effect.verdict {
                Verdict::Refused(refusal) => {
                    writer.dead_letter(self.cluster, &refused_entry(&entry, refusal))?
                }
                Verdict::SeedIgnored { differs: true } => {
                    tracing::warn!("--config: {}", seed_warning(entry.event.header().workspace));
                }
                _ => {}
            }
        }
        // Kafka first. A crash in between leaves the store behind, which a replay mends; the other
        // order could leave it ahead, with outputs that were never emitted.
        transaction.commit()?;
        pending.commit()
    }
}
