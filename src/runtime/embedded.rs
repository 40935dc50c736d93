//! The log with no broker: journal, outputs and projections in one RocksDB, in one synced write.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::config::Storage;
use super::data_dir::Lock;
use super::engine::{Engine, Pending, Recorded, decode_entry};
use super::replay::Replay;
use super::sequencer::{self, Sequenced};
use super::store::{Durability, Family, Position, Store};
use super::{
    Cursor, Error, Log, Progress, Receipt, Result, Sink, Stream, Submission, Verification,
};
use crate::events::{DeadLetter, JournalEntry};
use crate::processors::Verdict;
use crate::processors::query::{self, Query};

/// A [`Log`] in a data directory.
pub struct EmbeddedLog {
    pub(super) engine: Engine,
    storage: Storage,
    /// After the engine, so that the next holder finds the store closed.
    _lock: Option<Lock>,
}

impl EmbeddedLog {
    /// Opens or creates the log, and holds its directory until it is dropped.
    pub fn open(lock: Lock, storage: &Storage) -> Result<Self> {
        let store = lock.open_store(storage, Some(Durability::PowerCut))?;
        Ok(Self {
            engine: Engine::new(store, storage),
            storage: storage.clone(),
            _lock: Some(lock),
        })
    }

    /// An empty log in a temporary directory, which goes when it is dropped.
    pub fn scratch(storage: &Storage) -> Result<Self> {
        Ok(Self {
            engine: Engine::new(Store::scratch(storage)?, storage),
            storage: storage.clone(),
            _lock: None,
        })
    }

    /// Opens the log as it is now, for reading only, and lets go of its directory.
    pub fn open_snapshot(lock: Lock, storage: &Storage) -> Result<Self> {
        let store = lock.open_store(storage, None)?;
        Ok(Self { engine: Engine::new(store, storage), storage: storage.clone(), _lock: None })
    }
}

impl Log for EmbeddedLog {
    fn submit(&self, submission: &Submission) -> Result<Receipt> {
        let mut receipt = Receipt::default();
        let sequenced = sequencer::sequence(submission, &mut receipt);
        let mut pending = self.engine.begin();
        let mut dead_letters = Vec::new();
        for item in sequenced {
            let sealed = match item {
                Sequenced::Entry(sealed) => sealed,
                Sequenced::Dead(letter) => {
                    receipt.refuse(&letter);
                    dead_letters.push(letter);
                    continue;
                }
            };
            let recorded = Recorded::of(&pending.process(&sealed.entry)?);
            if let Verdict::Refused(refusal) = &recorded.verdict {
                dead_letters.push(sequencer::refused_entry(&sealed.entry, refusal));
            }
            // Unlike Kafka's sequencer, this one can see that an event changes nothing.
            if !matches!(recorded.verdict, Verdict::Duplicate | Verdict::SeedIgnored { .. }) {
                let position = Position::embedded(pending.next_offset(0)?);
                pending.batch.put(Family::Journal, &position.key(), &sealed.bytes);
                pending.record(position, &recorded);
            }
            receipt.count(&sealed, recorded);
        }
        keep_letters(&mut pending, &dead_letters)?;
        pending.commit()?;
        Ok(receipt)
    }

    fn append(&self, entries: &[JournalEntry], letters: &[DeadLetter]) -> Result<()> {
        let mut pending = self.engine.begin();
        for entry in entries {
            let (position, bytes) = (Position::embedded(pending.next_offset(0)?), entry.encode());
            pending.batch.put(Family::Journal, &position.key(), &bytes);
            pending.apply(position, &bytes)?;
        }
        keep_letters(&mut pending, letters)?;
        pending.commit()
    }

    fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()> {
        let family = match stream {
            Stream::Journal | Stream::Entries => Family::Journal,
            Stream::Outputs | Stream::Signals => Family::Effects,
            Stream::DeadLetters => Family::DeadLetters,
        };
        let next = cursor.next_offset("embedded");
        for entry in self.engine.store.snapshot().entries(family, &Position::embedded(*next).key())
        {
            let (key, value) = entry?;
            let position = Position::from_key(&key);
            match stream {
                Stream::Journal => sink(&decode_entry(position, &value)?.event.to_json()),
                Stream::Entries => sink(&BASE64_STANDARD.encode(&value)),
                Stream::DeadLetters => sink(&String::from_utf8_lossy(&value)),
                Stream::Outputs | Stream::Signals => (Recorded::decode(&value)?.outputs.iter())
                    .filter(|&&(kind, _)| stream.includes(kind))
                    .try_for_each(|(_, line)| sink(line)),
            }
            .map_err(Error::Sink)?;
            *next = position.offset + 1;
        }
        Ok(())
    }

    fn query(&self, query: &Query) -> Result<Vec<String>> {
        Ok(query::answer(&self.engine.store.snapshot(), query)?)
    }

    fn verify(&self, progress: Progress) -> Result<Verification> {
        let live = self.engine.store.snapshot();
        let total = live.end(Family::Journal)?;
        let replay = Replay::run(&self.storage, |apply| {
            live.entries(Family::Journal, &[]).try_for_each(|entry| {
                let (key, value) = entry?;
                let position = Position::from_key(&key);
                progress(position.offset, total);
                apply(position, value)
            })
        })?;
        replay.compare(&live)
    }
}

fn keep_letters(pending: &mut Pending, letters: &[DeadLetter]) -> Result<()> {
    let first = if letters.is_empty() { 0 } else { pending.view.end(Family::DeadLetters)? };
    for (number, letter) in (first..).zip(letters) {
        pending.batch.put(
            Family::DeadLetters,
            &Position::embedded(number).key(),
            letter.to_json().as_bytes(),
        );
    }
    Ok(())
}
