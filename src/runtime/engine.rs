//! The core on a store: applies a batch of events in memory, then writes all of it at once.

use std::collections::BTreeMap;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::config::Storage;
use super::store::{Batch, Family, Position, Store, View};
use super::{Error, Result};
use crate::events::{JournalEntry, OutputKind, json};
use crate::processors::projections::{Cache, StoreError};
use crate::processors::{self, Effect, Verdict};

/// An event's effect as it is kept. Outputs stay as the JSON that was emitted, whatever becomes of
/// their types later.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub verdict: Verdict,
    pub outputs: Vec<(OutputKind, String)>,
}

impl Recorded {
    pub fn of(effect: &Effect) -> Self {
        let outputs = effect.outputs.iter().map(|it| (it.kind(), json::line(it))).collect();
        Self { verdict: effect.verdict.clone(), outputs }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        postcard::from_bytes(bytes)
            .map_err(|error| StoreError(format!("an output cannot be read: {error}")))
    }

    /// What the event at `position` did, once it has been applied.
    pub fn at(view: &View, position: Position) -> Result<Self> {
        let stored = view.value(Family::Effects, &position.key())?;
        Ok(stored.as_deref().map(Self::decode).transpose()?.unwrap_or_default())
    }
}

/// Reads a journal record. Skipping one that cannot be read would falsify everything after it.
pub fn decode_entry(position: Position, bytes: &[u8]) -> Result<JournalEntry> {
    JournalEntry::decode(bytes).map_err(|cause| {
        Error::Halted(format!(
            "{position} cannot be read: {cause}. A newer Portent or another program wrote it; \
             only Portent may write to the journal"
        ))
    })
}

pub struct Engine {
    pub store: Store,
    /// Holding this lock is what makes a thread the store's one writer.
    cache: Mutex<Cache>,
}

impl Engine {
    pub fn new(store: Store, storage: &Storage) -> Self {
        Self { store, cache: Mutex::new(Cache::new((storage.row_cache_mib as usize) << 20)) }
    }

    /// Starts a batch, waiting for any other to end.
    pub fn begin(&self) -> Pending<'_> {
        Pending {
            cache: self.cache.lock(),
            view: self.store.latest(),
            batch: self.store.batch(),
            next_offsets: BTreeMap::new(),
            is_committed: false,
        }
    }
}

/// A batch that no query can see yet. Dropping it leaves no trace.
pub struct Pending<'a> {
    cache: MutexGuard<'a, Cache>,
    pub view: View<'a>,
    /// For anything else that must land with the projections.
    pub batch: Batch<'a>,
    next_offsets: BTreeMap<u32, u64>,
    is_committed: bool,
}

impl Pending<'_> {
    /// The first offset of a partition that is not applied yet.
    pub fn next_offset(&self, partition: u32) -> Result<u64> {
        self.next_offsets
            .get(&partition)
            .map_or_else(|| self.view.next_offset(partition), |&it| Ok(it))
    }

    pub fn process(&mut self, entry: &JournalEntry) -> Result<Effect> {
        Ok(processors::process(&mut self.cache, &self.view, &entry.event, entry.arrived_at)?)
    }

    /// As [`process`](Self::process), with the observations that recalibration learns from.
    pub fn observe(&mut self, entry: &JournalEntry) -> Result<Effect> {
        Ok(processors::process_observed(
            &mut self.cache,
            &self.view,
            &entry.event,
            entry.arrived_at,
            true,
        )?)
    }

    /// Keeps what the event at `position` did, and moves past it.
    pub fn record(&mut self, position: Position, recorded: &Recorded) {
        if *recorded != Recorded::default() {
            let bytes = postcard::to_stdvec(recorded).expect("an effect is plain data");
            self.batch.put(Family::Effects, &position.key(), &bytes);
        }
        self.next_offsets.insert(position.partition, position.offset + 1);
    }

    /// Applies a journal record, unless the projections reflect it already.
    pub fn apply(
        &mut self,
        position: Position,
        bytes: &[u8],
    ) -> Result<Option<(JournalEntry, Effect, Recorded)>> {
        if position.offset < self.next_offset(position.partition)? {
            return Ok(None);
        }
        let entry = decode_entry(position, bytes)?;
        let effect = self.process(&entry)?;
        let recorded = Recorded::of(&effect);
        self.record(position, &recorded);
        Ok(Some((entry, effect, recorded)))
    }

    /// Writes the projections together with the positions that they reflect.
    pub fn commit(mut self) -> Result<()> {
        for (key, value) in self.cache.take_changes() {
            match value {
                Some(value) => self.batch.put(Family::Projections, &key, &value),
                None => self.batch.delete(Family::Projections, &key),
            }
        }
        for (&partition, &offset) in &self.next_offsets {
            self.batch.set_next_offset(partition, offset);
        }
        self.batch.write()?;
        self.is_committed = true;
        Ok(())
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.is_committed {
            self.cache.clear();
        }
    }
}

/// Applies journal records whose outputs were emitted before, committing as it goes.
pub struct Follower<'a> {
    engine: &'a Engine,
    records: Vec<(Position, Vec<u8>)>,
    bytes: usize,
}

impl<'a> Follower<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, records: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, position: Position, bytes: Vec<u8>) -> Result<()> {
        self.bytes += bytes.len();
        self.records.push((position, bytes));
        if super::batch_is_full(self.records.len(), self.bytes) { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        // A query that has nothing to catch up on must not wait for the writer.
        if self.records.is_empty() {
            return Ok(());
        }
        let mut pending = self.engine.begin();
        self.bytes = 0;
        for (position, bytes) in self.records.drain(..) {
            pending.apply(position, &bytes)?;
        }
        pending.commit()
    }
}
