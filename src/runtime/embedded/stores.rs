//! The record and the projections together. The record is written first, so the projections can
//! trail it but never lead it.

use super::record::{RecordBatch, RecordStore};
use crate::events::{Event, JournalEntry};
use crate::processors::upgrades::Precedent;
use crate::processors::{Effect, Verdict};
use crate::runtime::config::Storage;
use crate::runtime::data_dir::{DataDir, Lock};
use crate::runtime::engine::{Engine, WriteTransaction};
use crate::runtime::journal::{Journal, Recorded, decode_entry};
use crate::runtime::projection_dir::{self, ProjectionDir};
use crate::runtime::rebuild::Rebuild;
use crate::runtime::sequencer::{Sequenced, refused_entry};
use crate::runtime::{
    BATCH_RECORDS, Error, PROGRESS, Result, injected, projection_version, upgrade,
};
use crate::text::count;

pub struct Stores {
    pub record: RecordStore,
    pub engine: Engine,
}

/// Whether a rebuild from the journal would mend the error.
pub fn needs_a_rebuild(error: &Error) -> bool {
    error.is_corruption() || matches!(error, Error::Outdated { .. })
}

impl Stores {
    /// Opens or creates both, and upgrades or repairs the projections if they need it.
    pub fn open(lock: &Lock, storage: &Storage) -> Result<Self> {
        let (record, projections) =
            (RecordStore::open(lock, storage)?, ProjectionDir::of(lock.directory()));
        let engine = || Ok::<_, Error>(Engine::new(projections.open(storage)?, storage));
        let stores = Self { engine: engine()?, record };
        match stores.settle() {
            Err(error) if needs_a_rebuild(&error) => {
                tracing::warn!("the projections will be rebuilt from the journal: {error}");
                let Self { record, engine: outdated } = stores;
                drop(outdated);
                projections.discard()?;
                let stores = Self { engine: engine()?, record };
                stores.settle().map(|()| stores)
            }
            settled => settled.map(|()| stores),
        }
    }

    /// Opens both for reading. `None` if that will not do, because something must be written first.
    pub fn read(directory: &DataDir, storage: &Storage) -> Result<Option<Self>> {
        let (record, projections) =
            (RecordStore::read(directory, storage)?, ProjectionDir::of(directory));
        let store = projection_dir::read(&projections.store_path(), storage).ok();
        let stores = store.map(|it| Self { record, engine: Engine::new(it, storage) });
        Ok(stores.filter(|it| {
            it.is_settled() && directory.has_a_manifest() && !projections.is_marked_damaged()
        }))
    }

    /// Builds projections for a record in a temporary directory.
    pub fn with_scratch_projections(record: RecordStore, storage: &Storage) -> Result<Self> {
        let stores = Self { record, engine: Engine::scratch(storage)? };
        stores.settle().map(|()| stores)
    }

    /// Whether every entry has been processed by this version, and is in the projections.
    pub fn is_settled(&self) -> bool {
        let extent = self.record.extent();
        let applied = self.engine.store.latest().next_offset(0).ok();
        (extent.version, extent.processed, applied)
            == (projection_version(), extent.entries, Some(extent.entries))
    }

    /// Marks an upgrade, brings the projections up to what was processed, and processes the rest.
    pub fn settle(&self) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        self.mark_upgrade()?;
        let target = self.record.extent().processed;
        if self.engine.store.latest().next_offset(0)? > target {
            return Err(Error::Outdated { partition: 0 });
        }
        let (engine, journal) = (&self.engine, &self.record);
        Rebuild {
            engine,
            journal,
            target,
            provisional: &[],
            keeps_effects: false,
            watch: &|_| Ok(()),
        }
        .run()?;
        while self.record.extent().processed < self.record.extent().entries {
            self.engine.surviving_panics(|| self.process_waiting())?;
        }
        Ok(())
    }

    fn mark_upgrade(&self) -> Result<()> {
        let (extent, own) = (self.record.extent(), projection_version());
        if extent.version == own {
            return Ok(());
        }
        tracing::info!(
            target: PROGRESS,
            "upgrading the projections from version {} to {own}, by replaying {}",
            extent.version,
            count(extent.entries, "event")
        );
        let mut batch = self.record.batch();
        for mark in upgrade::marks(&self.record, extent.processed, extent.version)? {
            batch.push_entry(&mark.encode());
        }
        batch.extent.version = own;
        injected::reach("upgrade", "prepared");
        batch.write()?;
        injected::reach("upgrade", "marked");
        Ok(())
    }

    /// Processes one batch of the entries that were journaled and not yet processed.
    fn process_waiting(&self) -> Result<()> {
        let (mut transaction, mut batch) = (self.engine.begin(), self.record.batch());
        let start = batch.extent.processed;
        let end = batch.extent.entries.min(start + BATCH_RECORDS as u64);
        self.record.scan(start..end, &mut |position, bytes| {
            let entry = decode_entry(position, bytes)?;
            let effect = transaction.apply(position, &entry)?;
            keep_effect(&mut batch, &entry, &Recorded::of(&effect));
            Ok(())
        })?;
        write_record(&mut transaction, batch)?;
        transaction.commit()
    }

    /// Journals and processes records, and gives what each entry did. They are durable once it
    /// returns, whatever the second result says of the projections.
    pub fn submit(&self, items: &[Sequenced]) -> Result<(Vec<Recorded>, Result<()>)> {
        self.engine.surviving_panics(|| {
            let (mut transaction, mut batch) = (self.engine.begin(), self.record.batch());
            let mut effects = Vec::with_capacity(items.len());
            transaction.prefetch(items.iter().filter_map(|item| match item {
                Sequenced::Entry(encoded) => Some(&encoded.entry.event),
                Sequenced::Dead(_) => None,
            }))?;
            for item in items {
                let encoded = match item {
                    Sequenced::Entry(encoded) => encoded,
                    Sequenced::Dead(letter) => {
                        batch.push_letter(letter);
                        continue;
                    }
                };
                let recorded = Recorded::of(&transaction.process(0, &encoded.entry)?);
                // Unlike Kafka's sequencer, this one can see that an event changes nothing.
                if !matches!(recorded.verdict, Verdict::Duplicate | Verdict::SeedIgnored { .. }) {
                    transaction.advance(batch.push_entry(&encoded.bytes), &encoded.entry)?;
                    keep_effect(&mut batch, &encoded.entry, &recorded);
                }
                effects.push(recorded);
            }
            write_record(&mut transaction, batch)?;
            Ok((effects, transaction.commit().and_then(|()| self.settle())))
        })
    }

    /// Journals and processes entries of another log, and shows `watch` what each did.
    pub fn observe(
        &self,
        entries: Vec<(JournalEntry, Precedent)>,
        watch: &mut dyn FnMut(&Event, Effect),
    ) -> Result<()> {
        let (mut transaction, mut batch) = (self.engine.begin(), self.record.batch());
        for (entry, precedent) in entries {
            let effect = transaction.observe(&entry, &precedent)?;
            transaction.advance(batch.push_entry(&entry.encode()), &entry)?;
            batch.push_effect(&Recorded::of(&effect));
            watch(&entry.event, effect);
        }
        batch.write().and_then(|()| transaction.commit())
    }
}

fn keep_effect(batch: &mut RecordBatch, entry: &JournalEntry, recorded: &Recorded) {
    batch.push_effect(recorded);
    if let Some(refusal) = recorded.refusal() {
        batch.push_letter(&refused_entry(entry, refusal));
    }
}

/// An entry that was set aside is journaled in one write with the directive that says so.
fn write_record(transaction: &mut WriteTransaction, mut batch: RecordBatch) -> Result<()> {
    for (directive, _) in transaction.set_aside.drain(..) {
        batch.push_entry(&directive.encode());
    }
    batch.write()
}
