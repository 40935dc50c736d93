//! The log with no broker: a synced record in one RocksDB, and its projections in another.

mod acknowledged;
mod group_commit;
mod integrity;
mod record;
mod repair;
pub(super) mod replacement;
mod stores;

use std::io::Write;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};

use super::config::Storage;
use super::data_dir::{DataDir, Lock};
use super::journal::{Recorded, decode_entry};
use super::projection_dir::ProjectionDir;
use super::sequencer::{self, Sequenced};
use super::store::Family;
use super::{
    Cursor, Error, Log, Progress, Receipt, Result, Sink, Stream, Submission, Verification, backup,
    timings,
};
use crate::events::{DeadLetter, Event, JournalEntry, Timestamp};
use crate::processors::Effect;
use crate::processors::query::{self, EncodedQuery};
use crate::processors::upgrades::Precedent;
use group_commit::GroupCommit;
use record::RecordStore;
pub use repair::Repair;
use stores::{Stores, needs_a_rebuild};

/// After a failed write, the stores are opened again only once this much can be written.
const ROOM_BYTES: usize = 1 << 20;
/// How long that waits for readers, such as a backup, to finish.
const REOPEN_TIMEOUT: Duration = Duration::from_secs(5);

/// A [`Log`] in a data directory.
pub struct EmbeddedLog {
    /// `None` after they were closed and could not be opened again.
    stores: RwLock<Option<Stores>>,
    /// Holding this lock is what makes a thread the log's one writer.
    writer: Mutex<()>,
    group_commit: GroupCommit,
    trouble: Mutex<Option<Trouble>>,
    storage: Storage,
    /// After the stores, so that the next holder finds them closed.
    home: Home,
}

enum Home {
    Held(Lock),
    /// Another process may hold the directory by now.
    Snapshot(DataDir),
    Scratch,
}

/// What must be mended before the next write.
enum Trouble {
    /// RocksDB takes no more writes after one has failed, as on a full disk.
    WriteFailed,
    ProjectionsDamaged,
    RecordDamaged {
        directory: String,
        loss: String,
    },
}

impl EmbeddedLog {
    /// Opens or creates the log, and holds its directory until it is dropped. It fails, and changes
    /// nothing, if anything that was acknowledged is missing.
    pub fn open(lock: Lock, storage: &Storage) -> Result<Self> {
        Ok(Self::of(Stores::open(&lock, storage)?, Home::Held(lock), storage))
    }

    /// An empty log in a temporary directory, which goes when it is dropped.
    pub fn scratch(storage: &Storage) -> Result<Self> {
        let stores = Stores::with_scratch_projections(RecordStore::scratch(storage)?, storage)?;
        Ok(Self::of(stores, Home::Scratch, storage))
    }

    /// Opens the log as it is now, for reading only, and lets go of its directory.
    pub fn open_snapshot(lock: Lock, storage: &Storage) -> Result<Self> {
        let directory = lock.directory();
        let stores = match Stores::read(directory, storage)? {
            Some(stores) => stores,
            None => {
                let settled = Stores::open(&lock, storage).map(drop);
                // On a full disk the projections are made elsewhere, so that a backup can still be taken.
                let aside = || {
                    Stores::with_scratch_projections(
                        RecordStore::read(directory, storage)?,
                        storage,
                    )
                };
                let stores = Stores::read(directory, storage)?.map_or_else(aside, Ok);
                stores.map_err(|error| settled.err().unwrap_or(error))?
            }
        };
        Ok(Self::of(stores, Home::Snapshot(directory.clone()), storage))
    }

    fn of(stores: Stores, home: Home, storage: &Storage) -> Self {
        let (writer, group_commit, trouble) = Default::default();
        Self {
            stores: Some(stores).into(),
            writer,
            group_commit,
            trouble,
            storage: storage.clone(),
            home,
        }
    }

    /// Fails if the record has been found to be damaged.
    pub fn check_whole(&self) -> Result<()> {
        // A rebuild holds the lock for as long as it takes.
        match self.trouble.try_lock().as_deref() {
            Some(Some(Trouble::RecordDamaged { directory, loss })) => {
                Err(Error::Damaged { directory: directory.clone(), loss: loss.clone() })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn observe(
        &self,
        entries: Vec<(JournalEntry, Precedent)>,
        watch: &mut dyn FnMut(&Event, Effect),
    ) -> Result<()> {
        self.stores()?.observe(entries, watch)
    }

    fn stores(&self) -> Result<MappedRwLockReadGuard<'_, Stores>> {
        RwLockReadGuard::try_map(self.stores.read_recursive(), Option::as_ref)
            .map_err(|_| Error::Unavailable("the store is closed after a failed write".into()))
    }

    /// Notes what an error shows to be wrong, and passes it on.
    fn note(&self, error: Error) -> Error {
        let found = match &error {
            Error::Damaged { directory, loss } => {
                Trouble::RecordDamaged { directory: directory.clone(), loss: loss.clone() }
            }
            _ if needs_a_rebuild(&error) => Trouble::ProjectionsDamaged,
            Error::Store(_) | Error::File { .. } => Trouble::WriteFailed,
            _ => return error,
        };
        let mut trouble = self.trouble.lock();
        if matches!(*trouble, None | Some(Trouble::WriteFailed)) {
            *trouble = Some(found);
        }
        error
    }

    /// Mends whatever has been noted, if it can be mended yet.
    fn recover(&self) -> Result<()> {
        let mut trouble = self.trouble.lock();
        match (&*trouble, &self.home) {
            (None, _) => return Ok(()),
            (Some(Trouble::RecordDamaged { directory, loss }), _) => {
                return Err(Error::Damaged { directory: directory.clone(), loss: loss.clone() });
            }
            (Some(Trouble::ProjectionsDamaged), Home::Held(lock)) => {
                ProjectionDir::of(lock.directory()).mark_damaged()
            }
            (Some(Trouble::ProjectionsDamaged), Home::Snapshot(directory)) => {
                tracing::warn!("the projections are damaged, and will be rebuilt from the journal");
                ProjectionDir::of(directory).mark_damaged()
            }
            (_, Home::Held(lock)) => check_room(lock.directory())?,
            _ => {}
        }
        let busy =
            || Error::Unavailable("the store must be opened again, and is being read".into());
        let mut stores = self.stores.try_write_for(REOPEN_TIMEOUT).ok_or_else(busy)?;
        let reopened = match (stores.take(), &self.home) {
            (closed, Home::Held(lock)) => {
                drop(closed);
                Stores::open(lock, &self.storage)
            }
            (Some(Stores { record, .. }), _) => {
                Stores::with_scratch_projections(record, &self.storage)
            }
            (None, _) => Err(Error::Halted("the projections could not be rebuilt".into())),
        };
        if let Err(Error::Damaged { directory, loss }) = &reopened {
            *trouble =
                Some(Trouble::RecordDamaged { directory: directory.clone(), loss: loss.clone() });
        }
        (*stores, *trouble) = (Some(reopened?), None);
        Ok(())
    }

    /// Runs `work`, and if it finds the projections damaged, rebuilds them and runs it again.
    fn with_repair<T>(&self, mut work: impl FnMut(&Stores) -> Result<T>) -> Result<T> {
        let mut attempt = || self.stores().and_then(|it| work(&it)).map_err(|it| self.note(it));
        match attempt() {
            Err(error) if needs_a_rebuild(&error) => self.recover().and_then(|()| attempt()),
            result => result,
        }
    }

    /// A failed write does not stop reading, unless it left the projections behind.
    fn reading<T>(&self, work: impl FnMut(&Stores) -> Result<T>) -> Result<T> {
        if self.stores().is_ok_and(|it| it.is_trailing()) {
            let _writer = self.writer.lock();
            let settled = self.with_repair(Stores::settle);
            // Whatever was noted as trouble is dealt with below.
            if self.trouble.lock().is_none() {
                settled?;
            }
        }
        if self.trouble.lock().is_some() && !self.stores().is_ok_and(|it| it.is_settled()) {
            self.recover()?;
        }
        self.with_repair(work)
    }

    fn submit_batch(&self, items: Vec<Sequenced>, receipt: &mut Receipt) -> Result<()> {
        let own = self.group_commit.join(items);
        let writer = self.writer.lock();
        let effects = self.group_commit.commit(&own, |items| {
            let _timer = timings::batch("embedded");
            let (effects, projected) = self.writing(|stores| stores.submit(items))?;
            if let Err(error) = projected.map_err(|it| self.note(it)) {
                tracing::warn!("the events are safe, and the projections are behind: {error}");
            }
            Ok(effects)
        });
        drop(writer);
        let mut effects = effects?.into_iter();
        for item in &own.items {
            match item {
                Sequenced::Entry(encoded) => {
                    receipt.count(encoded, effects.next().unwrap_or_default())
                }
                Sequenced::Dead(letter) => receipt.refuse(letter),
            }
        }
        Ok(())
    }

    fn writing<T>(&self, work: impl FnMut(&Stores) -> Result<T>) -> Result<T> {
        if let Home::Snapshot(_) = self.home {
            return Err(Error::Halted("this log is open for reading only".into()));
        }
        self.recover().and_then(|()| self.with_repair(work)).map_err(|error| match error {
            Error::Store(_) | Error::File { .. } => Error::Unavailable(error.to_string()),
            other => other,
        })
    }
}

fn check_room(directory: &DataDir) -> Result<()> {
    let probe = || {
        let mut file = tempfile::tempfile_in(directory.path())?;
        file.write_all(&vec![1; ROOM_BYTES]).and_then(|()| file.sync_data())
    };
    probe().map_err(Error::file(directory.path()))
}

impl Log for EmbeddedLog {
    fn submit(&self, submission: &Submission) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        let mut items = sequencer::sequence(submission, &mut receipt);
        loop {
            let rest = items.split_off(group_commit::fitting(&items));
            self.submit_batch(items, &mut receipt)?;
            items = rest;
            if items.is_empty() {
                return Ok(receipt);
            }
        }
    }

    fn append(&self, entries: &[JournalEntry], letters: &[DeadLetter]) -> Result<()> {
        let _writer = self.writer.lock();
        self.writing(|stores| {
            let mut batch = stores.record.batch();
            entries.iter().for_each(|entry| _ = batch.push_entry(&entry.encode()));
            letters.iter().for_each(|letter| batch.push_letter(letter));
            batch.write()
        })?;
        self.writing(Stores::settle)
    }

    fn adopt(&self, entries: &[(JournalEntry, Recorded)]) -> Result<()> {
        let _writer = self.writer.lock();
        self.writing(|stores| {
            let mut batch = stores.record.batch();
            for (entry, said) in entries {
                batch.push_entry(&entry.encode());
                batch.push_effect(said);
            }
            batch.write()
        })
    }

    fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()> {
        let family = match stream {
            Stream::Journal | Stream::Entries => Family::Journal,
            Stream::Outputs | Stream::Signals => Family::Effects,
            Stream::DeadLetters => Family::DeadLetters,
            Stream::Backup => {
                return self
                    .reading(|it| backup::export(&it.record, it.record.extent().processed, sink));
            }
        };
        let next = cursor.next_offset("embedded");
        self.reading(|stores| {
            stores.record.each(family, *next, &mut |position, value| {
                match stream {
                    Stream::Journal => sink(&decode_entry(position, value)?.to_json()),
                    Stream::Entries | Stream::Backup => sink(&BASE64_STANDARD.encode(value)),
                    Stream::DeadLetters => sink(&String::from_utf8_lossy(value)),
                    Stream::Outputs | Stream::Signals => (Recorded::decode(value)?.outputs.iter())
                        .filter(|&&(kind, _)| stream.includes(kind))
                        .try_for_each(|(_, line)| sink(line)),
                }
                .map_err(Error::Sink)?;
                *next = position.offset + 1;
                Ok(())
            })
        })
    }

    fn query(&self, query: &EncodedQuery) -> Result<Vec<String>> {
        // A replay is about the past, where the leases that were running have not yet ended.
        let clock = (!matches!(self.home, Home::Scratch)).then(Timestamp::now);
        self.reading(|stores| Ok(query::answer(&stores.engine.store.snapshot(), query, clock)?))
    }

    fn verify(&self, progress: Progress) -> Result<Verification> {
        self.reading(|stores| {
            stores.record.scrub()?;
            let (live, mut found) = (stores.engine.store.snapshot(), Verification::default());
            found.replay((&stores.record, &[]), &live, &self.storage, progress).map(|()| found)
        })
    }

    fn check_writable(&self) -> Result<()> {
        self.recover()
    }

    fn scrub(&self) -> Result<()> {
        self.reading(|it| it.record.scrub().and_then(|()| it.engine.store.snapshot().read_all()))
    }
}
