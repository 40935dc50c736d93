//! The record and the projections together. The record is written first, so the projections can
//! trail it but never lead it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::record::{RecordBatch, RecordStore};
use crate::events::{Event, JournalEntry};
use crate::processors::Effect;
use crate::processors::upgrades::Precedent;
use crate::runtime::config::Storage;
use crate::runtime::data_dir::{DataDir, Lock};
use crate::runtime::engine::{Engine, WriteTransaction, surviving_panics};
use crate::runtime::journal::{Journal, Recorded};
use crate::runtime::projection_dir::{self, ProjectionDir};
use crate::runtime::rebuild::Rebuild;
use crate::runtime::sequencer::{EncodedEntry, Sequenced, refused_entry};
use crate::runtime::{Error, PROGRESS, Result, injected, projection_version, upgrade};
use crate::text::count;

/// A submission this large is part of a bulk load, and its rows are held back for the next to change.
const BULK_ENTRIES: usize = 256;

pub struct Stores {
    pub record: RecordStore,
    pub engine: Engine,
    /// Whether the projections may lack something that was acknowledged, until [`settle`](Self::settle).
    is_trailing: AtomicBool,
}

/// Whether a rebuild from the journal would mend the error.
pub fn needs_a_rebuild(error: &Error) -> bool {
    error.is_corruption() || matches!(error, Error::Outdated { .. })
}

impl Stores {
    fn new(record: RecordStore, engine: Engine) -> Self {
        Self { record, engine, is_trailing: false.into() }
    }

    /// Opens or creates both, and upgrades or repairs the projections if they need it.
    pub fn open(lock: &Lock, storage: &Storage) -> Result<Self> {
        let (record, projections) =
            (RecordStore::open(lock, storage)?, ProjectionDir::of(lock.directory()));
        projections.remove_others()?;
        let engine = || Ok::<_, Error>(Engine::new(projections.open(&storage.into())?, 0));
        let stores = Self::new(record, engine()?);
        match stores.settle() {
            Err(error) if needs_a_rebuild(&error) => {
                tracing::warn!("the projections will be rebuilt from the journal: {error}");
                let Self { record, engine: outdated, .. } = stores;
                drop(outdated);
                projections.discard()?;
                let stores = Self::new(record, engine()?);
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
        let stores = store.map(|it| Self::new(record, Engine::new(it, 0)));
        Ok(stores.filter(|it| {
            it.is_settled() && directory.has_a_manifest() && !projections.is_marked_damaged()
        }))
    }

    /// Builds projections for a record in a temporary directory.
    pub fn with_scratch_projections(record: RecordStore, storage: &Storage) -> Result<Self> {
        let stores = Self::new(record, Engine::scratch(storage, 0)?);
        stores.settle().map(|()| stores)
    }

    /// Whether every entry has been processed by this version, and is in the projections.
    pub fn is_settled(&self) -> bool {
        let extent = self.record.extent();
        let applied = self.engine.store.latest().next_offset(0).ok();
        (extent.version, extent.processed, applied)
            == (projection_version(), extent.entries, Some(extent.entries))
    }

    pub fn is_trailing(&self) -> bool {
        self.is_trailing.load(Ordering::Acquire)
    }

    /// Marks an upgrade, brings the projections up to what was processed, and processes the rest.
    pub fn settle(&self) -> Result<()> {
        self.engine.flush()?;
        if !self.is_settled() {
            self.mark_upgrade()?;
        }
        while !self.is_settled() {
            surviving_panics(|is_careful| {
                self.rebuild().and_then(|()| self.process_waiting(is_careful))
            })?;
        }
        self.is_trailing.store(false, Ordering::Release);
        Ok(())
    }

    fn rebuild(&self) -> Result<()> {
        let (engine, journal, target) =
            (&self.engine, &self.record, self.record.extent().processed);
        if engine.next_offset()? > target {
            return Err(Error::Outdated { partition: 0 });
        }
        let watch = &|_| Ok(());
        Rebuild { engine, journal, target, provisional: &[], keeps_effects: false, watch }.run()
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

    /// Processes the entries that were journaled and not yet processed.
    fn process_waiting(&self, is_careful: bool) -> Result<()> {
        let extent = self.record.extent();
        self.record.scan_batches(extent.processed..extent.entries, &mut |entries| {
            let (mut transaction, mut batch) =
                (self.engine.begin().careful(is_careful), self.record.batch());
            let keep = |_, entry: &_, effect| {
                let said = Recorded::of(&effect);
                Some((said.refusal().map(|it| refused_entry(entry, it)), said))
            };
            for (_, (letter, said)) in transaction.apply(entries, keep)? {
                batch.push_effect(&said);
                letter.iter().for_each(|it| batch.push_letter(it));
            }
            write_record(&mut transaction, batch)?;
            transaction.commit()
        })
    }

    /// Journals and processes records, and gives what each entry did. They are durable once it
    /// returns, whatever the second result says of the projections.
    pub fn submit(&self, items: &[&Sequenced]) -> Result<(Vec<Recorded>, Result<()>)> {
        let entries = Vec::from_iter(items.iter().filter_map(|it| Some(&it.encoded()?.entry)));
        surviving_panics(|is_careful| {
            if !self.has_applied_all()? {
                self.settle()?;
            }
            let (mut transaction, mut batch) =
                (self.engine.begin().careful(is_careful), self.record.batch());
            let said = transaction.process(&entries)?;
            let mut unkept = said.iter();
            for item in items {
                match item {
                    Sequenced::Dead(letter) => batch.push_letter(letter),
                    Sequenced::Entry(encoded) => {
                        keep(&mut batch, encoded, unkept.next().expect("each entry has an effect"))
                    }
                }
            }
            transaction.skip_to(batch.extent.entries);
            let is_bulk = entries.len() >= BULK_ENTRIES && transaction.set_aside.is_empty();
            write_record(&mut transaction, batch)?;
            if is_bulk {
                self.is_trailing.store(true, Ordering::Release);
                return Ok((said, transaction.defer_flush()));
            }
            Ok((said, transaction.commit().and_then(|()| self.settle())))
        })
    }

    fn has_applied_all(&self) -> Result<bool> {
        let extent = self.record.extent();
        Ok(extent.version == projection_version() && self.engine.next_offset()? == extent.entries)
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
            transaction.skip_to(batch.push_entry(&entry.encode()).offset + 1);
            batch.push_effect(&Recorded::of(&effect));
            watch(&entry.event, effect);
        }
        batch.write().and_then(|()| transaction.commit())
    }
}

/// Unlike Kafka's sequencer, this one can see that an event changes nothing, and leave it out.
fn keep(batch: &mut RecordBatch, encoded: &EncodedEntry, said: &Recorded) {
    if said.verdict.changes_anything() {
        batch.push_entry(&encoded.bytes);
        batch.push_effect(said);
        said.refusal().iter().for_each(|it| batch.push_letter(&refused_entry(&encoded.entry, it)));
    }
}

/// An entry that was set aside is journaled in one write with the directive that says so.
fn write_record(transaction: &mut WriteTransaction, mut batch: RecordBatch) -> Result<()> {
    for it in transaction.set_aside.drain(..) {
        batch.push_entry(&it.directive.encode());
    }
    batch.write()
}
