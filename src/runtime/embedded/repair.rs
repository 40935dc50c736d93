//! Makes a new record from what can still be read of a damaged one. The damaged files are kept.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use rocksdb::DBRecoveryMode;
use serde::Serialize;

use super::acknowledged::{Acknowledged, Extent};
use super::integrity::{self, FAMILIES};
use super::record::RecordStore;
use super::stores::Stores;
use crate::events::{DeadLetter, Event, JournalEntry, Timestamp, Upgrade};
use crate::processors::Verdict;
use crate::runtime::config::Storage;
use crate::runtime::data_dir::{DataDir, Lock};
use crate::runtime::journal::{Recorded, decode_entry};
use crate::runtime::projection_dir::{self, ProjectionDir};
use crate::runtime::refusals::Refusals;
use crate::runtime::store::{Access, Family, Layout, Position, Store};
use crate::runtime::{
    BATCH_RECORDS, EmbeddedLog, Error, Result, private, projection_version, upgrade,
};

/// What a repair found and did.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Repair {
    /// How many events of the journal can be read.
    pub events: u64,
    /// How many acknowledged events are known to be lost.
    pub lost_events: u64,
    /// What is lost, or may be.
    pub loss: Option<String>,
    /// False if nothing was changed, because the loss was not accepted.
    pub is_done: bool,
    /// Where the damaged files were moved to.
    pub kept_in: Option<PathBuf>,
}

/// A new record is made in the first folder, which is given the second name once it is whole.
const DRAFT: &str = "repair-draft";
const READY: &str = "repair-ready";

impl EmbeddedLog {
    /// Recovers all that can be read, and rebuilds the projections. If anything acknowledged is
    /// lost, it changes nothing unless it `accepts_loss`.
    pub fn repair(lock: &Lock, storage: &Storage, accepts_loss: bool) -> Result<Repair> {
        let directory = lock.directory();
        let (draft, ready) = (directory.path().join(DRAFT), directory.path().join(READY));
        let mut repair = Repair::default();
        if !ready.exists() && is_damaged(directory, storage)? {
            projection_dir::remove(&draft)?;
            let salvage = Salvage::open(directory, &draft.join("copy"), storage)?;
            (repair.events, repair.loss) = salvage.survey()?;
            repair.lost_events = salvage.expected.entries - repair.events;
            if repair.loss.is_some() && !accepts_loss {
                drop(salvage);
                return projection_dir::remove(&draft).map(|()| repair);
            }
            salvage.write(&DataDir::new(&draft), repair.loss.is_some(), storage)?;
            fs::rename(&draft, &ready).map_err(Error::file(&draft))?;
        }
        ProjectionDir::of(directory).discard()?;
        if ready.exists() {
            repair.kept_in = swap(directory, &DataDir::new(&ready)).map_err(Error::file(&ready))?;
        }
        let entries = Stores::open(lock, storage)?.record.extent().entries;
        let events = if repair.loss.is_some() { repair.events } else { entries };
        Ok(Repair { events, is_done: true, ..repair })
    }
}

fn is_damaged(directory: &DataDir, storage: &Storage) -> Result<bool> {
    match RecordStore::read(directory, storage).and_then(|it| it.scrub()) {
        Err(Error::Damaged { .. }) => Ok(true),
        checked => checked.map(|()| false),
    }
}

/// Puts the new record in place. Each step is a rename, so it can be run again after a crash.
fn swap(directory: &DataDir, new: &DataDir) -> io::Result<Option<PathBuf>> {
    let kept_in = directory.path().join(format!("damaged-{}", Timestamp::now().0));
    for place in [DataDir::record_path, DataDir::acknowledged_path] {
        if place(new).exists() && place(directory).exists() {
            private::create_dir(&kept_in)?;
            fs::rename(place(directory), place(&DataDir::new(&kept_in)))?;
        }
        if place(new).exists() {
            fs::rename(place(new), place(directory))?;
        }
    }
    fs::File::open(directory.path())?.sync_all()?;
    fs::remove_dir_all(new.path())?;
    Ok(kept_in.exists().then_some(kept_in))
}

/// Several readings of a damaged store, each of which may have what the others lack.
struct Salvage {
    sources: Vec<Store>,
    /// The most that anything says the record held.
    expected: Extent,
    /// Whether the count of what was acknowledged survived.
    is_counted: bool,
}

impl Salvage {
    fn open(directory: &DataDir, copy: &Path, storage: &Storage) -> Result<Self> {
        let (path, counted_in) = (directory.record_path(), directory.acknowledged_path());
        copy_store(&path, copy).map_err(Error::file(copy))?;
        let access = Access::Read(DBRecoveryMode::SkipAnyCorruptedRecord);
        // The first needs its MANIFEST and every table, and reads around a bad block. The second needs neither.
        let readings = [
            Store::open(&path, Layout::Record, access, storage),
            Store::rebuild_manifest(copy)
                .and_then(|()| Store::open(copy, Layout::Record, access, storage)),
        ];
        let mut sources = Vec::new();
        for reading in readings {
            match reading {
                Err(error) if error.is_corruption() => tracing::debug!("{error}"),
                reading => sources.push(reading?),
            }
        }
        let acknowledged = Acknowledged::read(&counted_in).map_err(Error::file(&counted_in))?;
        let has_an_extent =
            |it: &Store| matches!(integrity::stored_extent(&it.latest()), Ok(Some(_)));
        let mut is_counted = acknowledged.is_some();
        if !is_counted && !sources.iter().any(has_an_extent) {
            // Format 1 never had a count, so a write-ahead log that is whole is all that it can show.
            let log = read_log_of_format_1(&path, &copy.with_extension("log"), storage)?;
            is_counted = log.is_some();
            sources.extend(log);
        }
        let stated = sources.iter().filter_map(|source| {
            let view = source.latest();
            let stored = integrity::stored_extent(&view).ok().flatten();
            stored.or_else(|| integrity::format_1_extent(&view, 0).ok())
        });
        let expected = stated.fold(acknowledged.unwrap_or_default(), Extent::max);
        Ok(Self { sources, expected, is_counted })
    }

    fn value(&self, family: Family, offset: u64) -> Option<Vec<u8>> {
        let key = Position::embedded(offset).key();
        self.sources.iter().find_map(|it| it.latest().value(family, &key).ok()?)
    }

    /// How many events can be read, and what is lost.
    fn survey(&self) -> Result<(u64, Option<String>)> {
        let Extent { entries, effects, letters, .. } = self.expected;
        let mut found = [entries, entries, letters];
        for (family, end) in FAMILIES.into_iter().zip(&mut found) {
            *end = (0..*end).filter(|&it| self.value(family, it).is_some()).count() as u64;
        }
        let unknown = "nothing shows how many events were acknowledged, so some may be missing";
        let loss = integrity::describe_loss(found, [entries, effects, letters]);
        Ok((found[0], loss.or_else(|| (!self.is_counted).then(|| unknown.to_owned()))))
    }

    /// After a loss the rest would not be decided as it was, so it is marked as an upgrade is.
    fn write(self, directory: &DataDir, has_lost: bool, storage: &Storage) -> Result<()> {
        let Extent { entries, processed, letters, version, .. } = self.expected;
        let record = RecordStore::write_in(
            directory,
            Extent { version, ..Extent::default() },
            storage,
            || Ok(()),
        )?;
        let (mut batch, mut refusals) = (record.batch(), Refusals::default());
        let letter = |offset| {
            serde_json::from_slice::<DeadLetter>(&self.value(Family::DeadLetters, offset)?).ok()
        };
        for (nth, letter) in (0..letters).filter_map(letter).enumerate() {
            batch.push_letter(&letter);
            refusals.add(letter);
            if nth % BATCH_RECORDS == 0 {
                batch.write()?;
                batch = record.batch();
            }
        }
        for offset in 0..entries {
            let Some(bytes) = self.value(Family::Journal, offset) else {
                continue;
            };
            let entry = decode_entry(Position::embedded(offset), &bytes)?;
            let stored =
                self.value(Family::Effects, offset).and_then(|it| Recorded::decode(&it).ok());
            let refused = refusals.take(&entry).filter(|_| has_lost).map(Verdict::Refused);
            let said = stored
                .unwrap_or(Recorded { verdict: refused.unwrap_or_default(), outputs: Vec::new() });
            if has_lost && entry.event.is_a_directive() {
                batch.push_entry(&emptied(entry).encode());
            } else {
                batch.push_entry(&bytes);
            }
            if offset < processed {
                batch.push_effect(&said);
            }
            if offset % BATCH_RECORDS as u64 == 0 {
                batch.write()?;
                batch = record.batch();
            }
        }
        batch.write()?;
        let mut batch = record.batch();
        if has_lost {
            for mark in upgrade::marks(&record, batch.extent.processed, projection_version())? {
                batch.push_entry(&mark.encode());
            }
            batch.extent.version = projection_version();
        }
        batch.write()
    }
}

/// A directive names entries by their index, which a loss changes. It stays in the journal with
/// nothing to say, for the sake of the signals that it caused.
fn emptied(directive: JournalEntry) -> JournalEntry {
    let header = directive.event.header();
    let mark = Upgrade {
        id: header.id.map(|id| format!("{id}:emptied")),
        workspace: header.workspace.to_owned(),
        repo: header.repo.to_owned(),
        time: header.time,
        ..Upgrade::default()
    };
    JournalEntry { event: Event::Upgrade(mark), ..directive }
}

/// What the write-ahead logs in `from` hold, unless they are missing or damaged. RocksDB's own repair
/// drops the writes of any family that has no table yet.
fn read_log_of_format_1(from: &Path, to: &Path, storage: &Storage) -> Result<Option<Store>> {
    let files = fs::read_dir(from).into_iter().flatten().flatten().map(|it| it.path());
    let mut logs = Vec::from_iter(files.filter(|it| it.extension().is_some_and(|it| it == "log")));
    logs.sort();
    Store::create_as_format_1(to)?;
    // Their numbers must be above those of the new store's own files.
    for (number, log) in (1000..).zip(&logs) {
        fs::copy(log, to.join(format!("{number:06}.log"))).map_err(Error::file(log))?;
    }
    let access = Access::Read(DBRecoveryMode::TolerateCorruptedTailRecords);
    match Store::open(to, Layout::Record, access, storage) {
        Err(error) if error.is_corruption() => Ok(None),
        opened => Ok(Some(opened?).filter(|_| !logs.is_empty())),
    }
}

/// Only the tables and the write-ahead logs. Tables never change, so they can be linked.
fn copy_store(from: &Path, to: &Path) -> io::Result<()> {
    private::create_dir(to)?;
    for file in fs::read_dir(from).into_iter().flatten() {
        let (from, to) = file.map(|it| (it.path(), to.join(it.file_name())))?;
        match from.extension().and_then(|it| it.to_str()) {
            Some("sst") if fs::hard_link(&from, &to).is_ok() => {}
            Some("sst" | "log") => _ = fs::copy(&from, &to)?,
            _ => {}
        }
    }
    Ok(())
}
