//! The core on a store: applies a batch of events in memory, then writes all of it at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::config::Storage;
use super::store::{Batch, Family, Position, Store, View};
use super::{Error, Result};
use crate::events::{JournalEntry, OutputKind, json};
use crate::processors::projections::{Cache, Projections, StoreError};
use crate::processors::upgrades::Precedent;
use crate::processors::{self, Effect, Verdict};

/// As much work as this is done again after a crash.
const LONGEST_HOLD: Duration = Duration::from_secs(1);
const HELD_EFFECT_BYTES: usize = 4 << 20;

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
    unwritten: Mutex<Unwritten>,
}

/// What has been applied and is not in the store yet.
struct Unwritten {
    cache: Cache,
    effects: Vec<(Position, Vec<u8>)>,
    effect_bytes: usize,
    next_offsets: BTreeMap<u32, u64>,
    /// When the oldest of it was held back.
    held_since: Option<Instant>,
    /// How often something that was held back has been dropped.
    losses: u64,
}

impl Engine {
    pub fn new(store: Store, storage: &Storage) -> Self {
        let unwritten = Unwritten {
            cache: Cache::new((storage.row_cache_mib as usize) << 20),
            effects: Vec::new(),
            effect_bytes: 0,
            next_offsets: BTreeMap::new(),
            held_since: None,
            losses: 0,
        };
        Self { store, unwritten: Mutex::new(unwritten) }
    }

    /// Writes whatever is held back.
    pub fn flush(&self) -> Result<()> {
        self.begin().commit()
    }

    /// Flushes, and forgets the cached rows, so that the store can be changed behind the cache.
    pub fn forget(&self) -> Result<()> {
        let mut pending = self.begin();
        pending.write()?;
        pending.unwritten.cache.clear();
        Ok(())
    }

    /// Starts a batch, waiting for any other to end.
    pub fn begin(&self) -> Pending<'_> {
        Pending {
            unwritten: self.unwritten.lock(),
            view: self.store.latest(),
            batch: self.store.batch(),
            is_kept: false,
        }
    }
}

/// A batch that no query can see yet. Dropping it returns the engine to what the store holds.
pub struct Pending<'a> {
    unwritten: MutexGuard<'a, Unwritten>,
    pub view: View<'a>,
    /// For anything else that must land with the projections.
    pub batch: Batch<'a>,
    is_kept: bool,
}

impl Pending<'_> {
    /// The first offset of a partition that is not applied yet.
    pub fn next_offset(&self, partition: u32) -> Result<u64> {
        let applied = self.unwritten.next_offsets.get(&partition);
        applied.map_or_else(|| self.view.next_offset(partition), |&it| Ok(it))
    }

    /// It changes whenever the engine falls back behind a batch that was [held](Self::hold).
    pub fn losses(&self) -> u64 {
        self.unwritten.losses
    }

    pub fn process(&mut self, entry: &JournalEntry) -> Result<Effect> {
        Ok(processors::process(
            &mut self.unwritten.cache,
            &self.view,
            &entry.event,
            entry.arrived_at,
        )?)
    }

    /// As [`process`](Self::process), with the observations that recalibration learns from.
    pub fn observe(&mut self, entry: &JournalEntry) -> Result<Effect> {
        let cache = &mut self.unwritten.cache;
        let state = Projections::new(cache, &self.view, entry.event.header().workspace);
        Ok(processors::decide(state, &entry.event, entry.arrived_at, &Precedent::None, true)?)
    }

    /// Keeps what the event at `position` did, and moves past it.
    pub fn record(&mut self, position: Position, recorded: &Recorded) {
        if *recorded != Recorded::default() {
            let bytes = postcard::to_stdvec(recorded).expect("an effect is plain data");
            self.unwritten.effect_bytes += bytes.len();
            self.unwritten.effects.push((position, bytes));
        }
        self.unwritten.next_offsets.insert(position.partition, position.offset + 1);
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
        self.write()
    }

    fn write(&mut self) -> Result<()> {
        let Unwritten { cache, effects, next_offsets, .. } = &mut *self.unwritten;
        cache.write_changes(|key, value| match value {
            Some(value) => self.batch.put(Family::Projections, key, value),
            None => self.batch.delete(Family::Projections, key),
        });
        for (position, bytes) in effects.drain(..) {
            self.batch.put(Family::Effects, &position.key(), &bytes);
        }
        for (partition, offset) in std::mem::take(next_offsets) {
            self.batch.set_next_offset(partition, offset);
        }
        self.batch.write()?;
        (self.unwritten.held_since, self.unwritten.effect_bytes, self.is_kept) = (None, 0, true);
        Ok(())
    }

    /// As [`commit`](Self::commit), though it may leave the writing to a later batch, so that a hot
    /// row is written once for many changes. Only for a journal that is kept elsewhere.
    pub fn hold(mut self) -> Result<()> {
        let since = *self.unwritten.held_since.get_or_insert_with(Instant::now);
        if since.elapsed() > LONGEST_HOLD
            || self.unwritten.cache.is_full()
            || self.unwritten.effect_bytes > HELD_EFFECT_BYTES
        {
            return self.commit();
        }
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            let unwritten = &mut *self.unwritten;
            unwritten.cache.clear();
            unwritten.effects.clear();
            unwritten.next_offsets.clear();
            unwritten.effect_bytes = 0;
            unwritten.losses += u64::from(unwritten.held_since.take().is_some());
        }
    }
}

/// Applies journal records whose outputs were emitted before, committing as it goes.
pub struct Follower<'a> {
    engine: &'a Engine,
    records: Vec<(Position, Vec<u8>)>,
    bytes: usize,
    losses: Option<u64>,
}

impl<'a> Follower<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, records: Vec::new(), bytes: 0, losses: None }
    }

    pub fn push(&mut self, position: Position, bytes: Vec<u8>) -> Result<()> {
        self.bytes += bytes.len();
        self.records.push((position, bytes));
        if super::batch_is_full(self.records.len(), self.bytes) { self.apply() } else { Ok(()) }
    }

    /// Applies the rest, and writes all of it. `end` is the position after the range that was read,
    /// whose last offsets may hold no record.
    pub fn finish(mut self, end: Option<Position>) -> Result<()> {
        self.apply()?;
        let mut pending = self.begin()?;
        if let Some(Position { partition, offset }) = end {
            let furthest = offset.max(pending.next_offset(partition)?);
            pending.unwritten.next_offsets.insert(partition, furthest);
        }
        pending.commit()
    }

    fn begin(&mut self) -> Result<Pending<'a>> {
        let pending = self.engine.begin();
        if *self.losses.get_or_insert(pending.losses()) != pending.losses() {
            pending.commit()?;
            return Err(Error::Unavailable(
                "a batch that failed took the catching up with it".into(),
            ));
        }
        Ok(pending)
    }

    fn apply(&mut self) -> Result<()> {
        let mut pending = self.begin()?;
        self.bytes = 0;
        for (position, bytes) in self.records.drain(..) {
            pending.apply(position, &bytes)?;
        }
        pending.hold()
    }
}
