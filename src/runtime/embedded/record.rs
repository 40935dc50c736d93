//! What must last in embedded mode: the journal, the outputs as they were said, and the dead letters.

use std::ops::Range;

use parking_lot::Mutex;

use super::acknowledged::{Acknowledged, Extent};
use super::integrity::{self, EXTENT_KEY, FAMILIES};
use crate::events::{DeadLetter, JournalEntry, json};
use crate::runtime::config::Storage;
use crate::runtime::data_dir::{DataDir, Lock};
use crate::runtime::journal::{Journal, Recorded, Take, TakeSaid};
use crate::runtime::store::{Access, Batch, Family, Layout, Position, Store};
use crate::runtime::{Error, Result, projection_version, timings};

/// A record up to this size is read whole before it is written to, which finds a bad block at once.
/// That would make each command slow on a larger one, which a server reads beside its work.
const SCRUBBED_BYTES: u64 = 32 << 20;

pub struct RecordStore {
    store: Store,
    extent: Mutex<Extent>,
    /// `None` for a scratch store.
    directory: Option<DataDir>,
    /// `None` unless it is a directory's, and open for writing.
    acknowledged: Option<Acknowledged>,
}

impl RecordStore {
    /// Opens it for reading, if it has all that was acknowledged. No file is changed.
    pub fn read(directory: &DataDir, storage: &Storage) -> Result<Self> {
        let (store, extent) = integrity::open_checked(directory, storage)?;
        Ok(Self {
            store,
            extent: extent.into(),
            directory: Some(directory.clone()),
            acknowledged: None,
        })
    }

    /// Opens it for writing, if it has all that was acknowledged, or creates it.
    pub fn open(lock: &Lock, storage: &Storage) -> Result<Self> {
        let directory = lock.directory();
        let extent = if directory.has_data()? {
            let record = Self::read(directory, storage)?;
            if directory.sizes_in_record("sst").iter().sum::<u64>() <= SCRUBBED_BYTES {
                record.scrub()?;
            }
            record.extent()
        } else {
            Extent { version: projection_version(), ..Extent::default() }
        };
        Self::write_in(directory, extent, storage, || lock.write_manifest())
    }

    /// A new store, and one of format 1, gains its counts here. A crash after any step leaves a
    /// directory from which the next start goes on.
    pub fn write_in(
        directory: &DataDir,
        extent: Extent,
        storage: &Storage,
        write_manifest: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let mut store =
            Store::open(&directory.record_path(), Layout::Record, Access::Write, storage)?;
        let path = directory.acknowledged_path();
        let acknowledged = Acknowledged::open(&path, &extent).map_err(Error::file(&path))?;
        write_manifest()?;
        if store.has(Family::FormerProjections) {
            store.drop_family(Family::FormerProjections)?;
        }
        if store.latest().value(Family::Positions, EXTENT_KEY)?.is_none() {
            let mut batch = store.batch();
            batch.put(Family::Positions, EXTENT_KEY, json::line(&extent).as_bytes());
            // With its MANIFEST lost, RocksDB recovers only the families that have a table.
            FAMILIES.iter().for_each(|&family| batch.put(family, &[], &[]));
            batch.write()?;
            store.flush()?;
        }
        let (directory, acknowledged) = (Some(directory.clone()), Some(acknowledged));
        Ok(Self { store, extent: extent.into(), directory, acknowledged })
    }

    pub fn scratch(storage: &Storage) -> Result<Self> {
        let extent = Extent { version: projection_version(), ..Extent::default() };
        let store = Store::scratch(Layout::Record, storage)?;
        Ok(Self { store, extent: extent.into(), directory: None, acknowledged: None })
    }

    pub fn extent(&self) -> Extent {
        *self.extent.lock()
    }

    /// Only one may be under way at a time.
    pub fn batch(&self) -> RecordBatch<'_> {
        RecordBatch { record: self, writes: self.store.batch(), extent: self.extent() }
    }

    /// The values of a family from an offset on, as they are now.
    pub fn each(&self, family: Family, start: u64, take: Take) -> Result<()> {
        for entry in self.store.snapshot().entries(family, &Position::embedded(start).key()) {
            let (key, value) = entry.map_err(|it| self.blame(it.into()))?;
            take(Position::from_key(&key), &value)?;
        }
        Ok(())
    }

    /// Reads all of it.
    pub fn scrub(&self) -> Result<()> {
        self.directory.as_ref().map_or(Ok(()), |it| integrity::scrub(it, &self.store.snapshot()))
    }

    /// Tells damage here from damage to the projections, which a rebuild would mend.
    fn blame(&self, error: Error) -> Error {
        match &self.directory {
            Some(directory) => integrity::blame(directory, error),
            None => error,
        }
    }
}

impl Journal for RecordStore {
    fn partition(&self) -> u32 {
        0
    }

    fn end(&self) -> Result<u64> {
        Ok(self.extent().entries)
    }

    fn scan(&self, offsets: Range<u64>, take: Take) -> Result<()> {
        let view = self.store.snapshot();
        let entries = view.entries(Family::Journal, &Position::embedded(offsets.start).key());
        for (_, entry) in offsets.zip(entries) {
            let (key, value) = entry.map_err(|it| self.blame(it.into()))?;
            take(Position::from_key(&key), &value)?;
        }
        Ok(())
    }

    fn scan_said(&self, end: u64, take: TakeSaid) -> Result<()> {
        let view = self.store.snapshot();
        let mut effects = view.entries(Family::Effects, &Position::embedded(0).key()).peekable();
        self.scan(0..end, &mut |position, bytes| {
            let own = effects
                .next_if(|it| it.as_ref().map_or(true, |it| Position::from_key(&it.0) == position));
            let said = own.map(|it| Recorded::decode(&it?.1)).transpose();
            take(position, bytes, said.map_err(|it| self.blame(it.into()))?.unwrap_or_default())
        })
    }

    fn set_aside(&self, directive: &JournalEntry, letter: &DeadLetter) -> Result<()> {
        let mut batch = self.batch();
        batch.push_entry(&directive.encode());
        batch.push_letter(letter);
        batch.write()
    }
}

/// Additions to the record, which land together or not at all.
pub struct RecordBatch<'a> {
    record: &'a RecordStore,
    writes: Batch<'a>,
    pub extent: Extent,
}

impl RecordBatch<'_> {
    pub fn push_entry(&mut self, bytes: &[u8]) -> Position {
        let position = Position::embedded(self.extent.entries);
        self.writes.put(Family::Journal, &position.key(), bytes);
        self.extent.entries += 1;
        position
    }

    /// Keeps what the first entry that had not been processed did.
    pub fn push_effect(&mut self, recorded: &Recorded) {
        if let Some(bytes) = recorded.encode() {
            self.writes.put(
                Family::Effects,
                &Position::embedded(self.extent.processed).key(),
                &bytes,
            );
            self.extent.effects += 1;
        }
        self.extent.processed += 1;
    }

    pub fn push_letter(&mut self, letter: &DeadLetter) {
        let key = Position::embedded(self.extent.letters).key();
        self.writes.put(Family::DeadLetters, &key, letter.to_json().as_bytes());
        self.extent.letters += 1;
    }

    /// When it returns, the batch may be acknowledged.
    pub fn write(mut self) -> Result<()> {
        let RecordStore { extent, acknowledged, directory, .. } = self.record;
        if self.extent == self.record.extent() {
            return Ok(());
        }
        let _timer = timings::commit("record");
        self.writes.put(Family::Positions, EXTENT_KEY, json::line(&self.extent).as_bytes());
        self.writes.write().map_err(|error| self.record.blame(error))?;
        *extent.lock() = self.extent;
        match acknowledged.as_ref().zip(directory.as_ref()) {
            Some((file, directory)) => {
                file.write(&self.extent).map_err(Error::file(&directory.acknowledged_path()))
            }
            None => Ok(()),
        }
    }
}
