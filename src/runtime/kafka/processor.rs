//! From the journal, through the core, to the output topics and the local store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rdkafka::message::OwnedMessage;
use rdkafka::{Message, Offset};

use super::health::Partition;
use super::positions::{KeptPosition, PROCESSORS, Standing};
use super::reader::Committed;
use super::replica::{Replica, check_not_ahead};
use super::streams::position;
use super::transaction::Transaction;
use super::worker::{Stage, Start};
use crate::events::JournalEntry;
use crate::processors::{Effect, Verdict};
use crate::runtime::engine::WriteTransaction;
use crate::runtime::journal::Recorded;
use crate::runtime::sequencer::{EncodedEntry, refused_entry, seed_warning};
use crate::runtime::store::Position;
use crate::runtime::{Error, Result, injected, projection_version};

pub struct Processor {
    replica: Arc<Replica>,
    /// For each partition that it has, the offset that the engine must have reached before the next
    /// batch. Applying a batch to anything less would skip events.
    required_offsets: BTreeMap<u32, u64>,
    /// Each gives the marks to journal, if its partition is being upgraded.
    restorers: BTreeMap<u32, JoinHandle<Result<Vec<JournalEntry>>>>,
    /// The partitions whose offset the group lacks or has from another version, with their marks.
    unclaimed: BTreeMap<u32, Vec<JournalEntry>>,
}

/// An entry that has something to be written for it.
struct Noteworthy {
    cause: Position,
    entry: JournalEntry,
    effect: Effect,
    recorded: Recorded,
}

impl Processor {
    pub fn new(replica: Arc<Replica>) -> Self {
        let (required_offsets, restorers, unclaimed) = Default::default();
        Self { replica, required_offsets, restorers, unclaimed }
    }

    /// What lies between the store's position and the group's is replayed in silence, beside the
    /// other partitions' work.
    fn start_partition(&mut self, partition: u32, committed: Option<Committed>) -> Result<Start> {
        let Replica { cluster, observer, health, .. } = &*self.replica;
        let (stored, standing) =
            (self.replica.stored(partition)?, cluster.standing(observer, partition, committed)?);
        let target = standing.offset;
        check_not_ahead(partition, stored.unwrap_or(0), target)?;
        health.advance(&(cluster.journal(), partition as i32), target);
        self.required_offsets.insert(partition, target);
        self.unclaimed.remove(&partition);
        if target > 0 && committed.is_none_or(|it| it.version != Some(projection_version())) {
            self.unclaimed.insert(partition, Vec::new());
        }
        let must_wait = stored != Some(target)
            || self.unclaimed.contains_key(&partition)
            || self.restorers.contains_key(&partition);
        if must_wait {
            tracing::info!(
                "restoring journal partition {partition} from offset {} to {target}",
                stored.unwrap_or(0)
            );
            let (replica, earlier) = (self.replica.clone(), self.restorers.remove(&partition));
            let restore = move || {
                // It was for an earlier assignment, and is outdated whatever became of it.
                let _ = earlier.map(JoinHandle::join);
                replica.restore(partition, standing)
            };
            self.restorers.insert(partition, thread::spawn(restore));
        }
        Ok(Start { offset: Offset::Offset(target as i64), must_wait })
    }

    /// A batch that was aborted took with it all that the engine held back, which is replayed here.
    fn begin<'a>(
        &self,
        replica: &'a Replica,
        batch: &[OwnedMessage],
    ) -> Result<WriteTransaction<'a>> {
        let partitions = BTreeSet::from_iter(batch.iter().map(|it| it.partition() as u32));
        loop {
            let (changes, mut behind) = (replica.engine.begin(), None);
            for (&partition, &required_offset) in
                self.required_offsets.iter().filter(|it| partitions.contains(it.0))
            {
                behind = behind.or((changes.next_offset(partition)? < required_offset)
                    .then_some((partition, required_offset)));
            }
            let Some((partition, required_offset)) = behind else {
                return Ok(changes);
            };
            changes.commit()?;
            replica.restore(partition, Standing::current(required_offset))?;
        }
    }

    fn apply<'a>(
        &self,
        replica: &'a Replica,
        batch: &[OwnedMessage],
    ) -> Result<(WriteTransaction<'a>, Vec<Noteworthy>)> {
        let (mut changes, mut noteworthy) = (self.begin(replica, batch)?, Vec::new());
        let records = batch.iter().map(|it| (position(it), it.payload().unwrap_or_default()));
        for (cause, entry) in changes.prepare(records)? {
            let effect = changes.apply(cause, &entry)?;
            let workspace = entry.event.header().workspace;
            if replica.cluster.partition_of(workspace) != cause.partition {
                return Err(Error::Halted(format!(
                    "{cause} is of the workspace {workspace:?}, which belongs on another partition. See \"When it stops\" in docs/kafka.md"
                )));
            }
            if effect.verdict != Verdict::Applied || !effect.outputs.is_empty() {
                let recorded = Recorded::of(&effect);
                changes.keep_effect(cause, &recorded);
                noteworthy.push(Noteworthy { cause, entry, effect, recorded });
            }
        }
        Ok((changes, noteworthy))
    }
}

impl Stage for Processor {
    const NAME: &'static str = PROCESSORS;

    fn topics(&self) -> Vec<String> {
        vec![self.replica.cluster.journal()]
    }

    fn start(&mut self, partitions: &[(Partition, Option<Committed>)]) -> Result<Vec<Start>> {
        partitions
            .iter()
            .map(|((_, partition), it)| self.start_partition(*partition as u32, *it))
            .collect()
    }

    /// An upgrade takes effect here, after its rebuild: the marks and the version are committed together.
    fn get_ready(&mut self, partition: u32, transaction: Transaction) -> Result<bool> {
        if self.restorers.get(&partition).is_some_and(|it| !it.is_finished()) {
            return Ok(false);
        }
        if let Some(restorer) = self.restorers.remove(&partition) {
            let marks = restorer
                .join()
                .unwrap_or_else(|_| Err(Error::Halted("a restore panicked".into())))?;
            self.unclaimed.entry(partition).and_modify(|it| *it = marks);
        }
        if let Some(marks) = self.unclaimed.get(&partition) {
            let writer = transaction.begin()?;
            marks
                .iter()
                .try_for_each(|mark| writer.append(&EncodedEntry::of(mark.clone()), None))?;
            let (journal, position) = (
                self.replica.cluster.journal(),
                KeptPosition::at(self.required_offsets[&partition]),
            );
            transaction.commit([((&*journal, partition as i32), position)])?;
            self.unclaimed.remove(&partition);
        }
        Ok(true)
    }

    fn handle(&mut self, batch: &[OwnedMessage], transaction: Transaction) -> Result<()> {
        let replica = self.replica.clone();
        // All the work comes first, so that the transaction is short however slow an event is.
        let (mut changes, noteworthy) =
            replica.engine.surviving_panics(|| self.apply(&replica, batch))?;
        let writer = transaction.begin()?;
        for (directive, _) in changes.set_aside.drain(..) {
            writer.append(&EncodedEntry::of(directive), None)?;
        }
        for Noteworthy { cause, entry, effect, recorded } in &noteworthy {
            for (index, (output, (_, json))) in
                effect.outputs.iter().zip(&recorded.outputs).enumerate()
            {
                writer.output(&replica.cluster, (*cause, index, entry.arrived_at), output, json)?;
            }
            match &effect.verdict {
                Verdict::Refused(refusal) => {
                    writer.dead_letter(&replica.cluster, &refused_entry(entry, refusal))?
                }
                Verdict::SeedIgnored { differs: true } => {
                    tracing::warn!("--config: {}", seed_warning(entry.event.header().workspace));
                }
                _ => {}
            }
        }
        if injected::breaks_the_order() {
            changes.commit().and_then(|()| replica.engine.store.flush())?;
            return transaction.commit_after(batch);
        }
        // Kafka first. A crash in between leaves the store behind, which a replay mends; the other
        // order could leave it ahead, with outputs that were never emitted.
        transaction.commit_after(batch)?;
        self.required_offsets
            .extend(batch.iter().map(position).map(|it| (it.partition, it.offset + 1)));
        changes.defer_flush()?;
        injected::reach(Self::NAME, "stored");
        Ok(())
    }

    fn rest(&mut self) -> Result<()> {
        self.replica.engine.flush()
    }
}
