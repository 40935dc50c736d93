//! The core on a store: applies a batch of events in memory, then writes all of it at once.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::config::Storage;
use super::journal::{Recorded, decode_entry};
use super::store::{Batch, Family, Layout, Position, Store, View};
use super::{Error, Result, injected, upgrade};
use crate::events::{Event, JournalEntry};
use crate::processors::projections::{self, Cache, Projections};
use crate::processors::upgrades::{self, Precedent};
use crate::processors::{self, Effect};

/// As much work as this is done again after a crash.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(1);
const DEFERRED_EFFECT_BYTES: usize = 4 << 20;

pub struct Engine {
    pub store: Store,
    /// Holding this lock is what makes a thread the store's one writer.
    buffer: Mutex<WriteBuffer>,
    /// How many callers have met a panic, and want each event to start from a savepoint.
    careful_callers: AtomicU32,
}

/// What has been applied and is not in the store yet.
struct WriteBuffer {
    cache: Cache,
    effects: Vec<(Position, Vec<u8>)>,
    effect_bytes: usize,
    next_offsets: BTreeMap<u32, u64>,
    /// When the oldest of it was held back.
    deferred_since: Option<Instant>,
    /// How often something that was held back has been dropped.
    generation: u64,
}

impl Engine {
    pub fn new(store: Store, storage: &Storage) -> Self {
        let buffer = WriteBuffer {
            cache: Cache::new((storage.row_cache_mib as usize) << 20),
            effects: Vec::new(),
            effect_bytes: 0,
            next_offsets: BTreeMap::new(),
            deferred_since: None,
            generation: 0,
        };
        Self { store, buffer: Mutex::new(buffer), careful_callers: 0.into() }
    }

    /// One with empty projections, which are deleted when it is dropped.
    pub fn scratch(storage: &Storage) -> Result<Self> {
        Ok(Self::new(Store::scratch(Layout::Projections, storage)?, storage))
    }

    /// Runs `work`. If an event panics in it, runs it again in a slower way, in which such an event
    /// is rolled back alone and [set aside](WriteTransaction::set_aside).
    pub fn surviving_panics<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(Error::Panicked { .. }) => {
                self.careful_callers.fetch_add(1, Ordering::Relaxed);
                let result = work();
                self.careful_callers.fetch_sub(1, Ordering::Relaxed);
                result
            }
            result => result,
        }
    }

    /// Writes whatever is held back.
    pub fn flush(&self) -> Result<()> {
        self.begin().commit()
    }

    /// Flushes, and forgets the cached rows, so that the store can be changed behind the cache.
    pub fn forget(&self) -> Result<()> {
        let mut transaction = self.begin();
        transaction.write()?;
        transaction.buffer.cache.clear();
        Ok(())
    }

    /// As [`begin`](Self::begin), for a batch that can go on after an event that panics.
    pub fn begin_carefully(&self) -> WriteTransaction<'_> {
        let mut transaction = self.begin();
        transaction.is_careful = true;
        transaction
    }

    /// Starts a batch, waiting for any other to end.
    pub fn begin(&self) -> WriteTransaction<'_> {
        WriteTransaction {
            buffer: self.buffer.lock(),
            view: self.store.latest(),
            batch: self.store.batch(),
            set_aside: Vec::new(),
            is_careful: self.careful_callers.load(Ordering::Relaxed) > 0,
            is_kept: false,
        }
    }
}

/// A batch that no query can see yet. Dropping it returns the engine to what the store holds.
pub struct WriteTransaction<'a> {
    buffer: MutexGuard<'a, WriteBuffer>,
    view: View<'a>,
    batch: Batch<'a>,
    /// For each entry that panicked, the directive that must be journaled before the batch is
    /// committed, and the entry.
    pub set_aside: Vec<(JournalEntry, JournalEntry)>,
    is_careful: bool,
    is_kept: bool,
}

impl WriteTransaction<'_> {
    /// The first offset of a partition that is not applied yet.
    pub fn next_offset(&self, partition: u32) -> Result<u64> {
        let applied = self.buffer.next_offsets.get(&partition);
        applied.map_or_else(|| self.view.next_offset(partition), |&it| Ok(it))
    }

    /// It changes whenever the engine falls back behind a batch that was [held](Self::defer_flush).
    pub fn generation(&self) -> u64 {
        self.buffer.generation
    }

    fn state<'a>(&'a mut self, event: &'a Event) -> Projections<'a> {
        Projections::new(&mut self.buffer.cache, &self.view, event.header().workspace)
    }

    /// Checks the ids of the events that are about to be processed, all at once.
    pub fn prefetch<'e>(&mut self, events: impl Iterator<Item = &'e Event>) -> Result<()> {
        Ok(processors::prefetch_ids(&mut self.buffer.cache, &self.view, events)?)
    }

    /// Takes note of a directive, before the entries that it is about.
    pub fn learn(&mut self, partition: u32, directive: &Event) -> Result<()> {
        if let Event::Upgrade(mark) = directive {
            upgrade::refuse_newer(mark.to_version, "the journal")?;
        }
        let is_in_time = upgrades::learn(&mut self.state(directive), directive)?;
        is_in_time.then_some(()).ok_or(Error::Outdated { partition })
    }

    /// Processes the next entry of a partition. If it is journaled, [`advance`](Self::advance) must follow.
    pub fn process(&mut self, partition: u32, entry: &JournalEntry) -> Result<Effect> {
        if entry.event.is_a_directive() {
            self.learn(partition, &entry.event)?;
        }
        match self.guarded(entry, |state| processors::process_entry(state, entry)) {
            Err(Error::Panicked { message, .. }) if self.is_careful => {
                let index = upgrades::next_index(&mut self.state(&entry.event))?;
                let directive = upgrade::set_aside(entry, index, &message);
                self.learn(partition, &directive.event)?;
                self.set_aside.push((directive, entry.clone()));
                self.guarded(entry, |state| processors::process_entry(state, entry))
            }
            effect => effect,
        }
    }

    /// Processes an entry of another journal, whose directives the caller has read. It also gives
    /// the observations that recalibration learns from.
    pub fn observe(&mut self, entry: &JournalEntry, precedent: &Precedent) -> Result<Effect> {
        self.guarded(entry, |state| {
            processors::process_as_decided(state, entry.into(), precedent, true)
        })
    }

    fn guarded(
        &mut self,
        entry: &JournalEntry,
        process: impl FnOnce(Projections) -> projections::Result<Effect>,
    ) -> Result<Effect> {
        if self.is_careful {
            self.buffer.cache.set_savepoint();
        }
        let ended = catch_unwind(AssertUnwindSafe(|| {
            process(self.state(&entry.event)).inspect(|effect| injected::panic_on(entry, effect))
        }));
        let panic = match ended {
            Ok(effect) => return Ok(effect?),
            Err(panic) => panic,
        };
        self.buffer.cache.roll_back();
        let message = (panic.downcast_ref::<String>().map(String::as_str))
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Err(Error::Panicked {
            source_name: entry.source.clone(),
            message: message.unwrap_or("no message").to_owned(),
        })
    }

    /// Moves past the entry at `position`.
    pub fn advance(&mut self, position: Position, entry: &JournalEntry) -> Result<()> {
        self.skip_to(Position { offset: position.offset + 1, ..position });
        Ok(upgrades::count_entry(&mut self.state(&entry.event))?)
    }

    /// Moves past offsets that hold no entry.
    pub fn skip_to(&mut self, Position { partition, offset }: Position) {
        self.buffer.next_offsets.insert(partition, offset);
    }

    /// Keeps what an event did beside the projections, for a receipt to be made from.
    pub fn keep_effect(&mut self, position: Position, recorded: &Recorded) {
        if let Some(bytes) = recorded.encode() {
            self.buffer.effect_bytes += bytes.len();
            self.buffer.effects.push((position, bytes));
        }
    }

    /// Decodes the journal records that the projections do not reflect yet, for [`apply`](Self::apply).
    pub fn prepare<'r>(
        &mut self,
        records: impl IntoIterator<Item = (Position, &'r [u8])>,
    ) -> Result<Vec<(Position, JournalEntry)>> {
        let (mut entries, mut last_offsets) = (Vec::new(), BTreeMap::new());
        for (position, bytes) in records {
            // A consumer that is moved back in the middle of a batch gives some records twice.
            let is_new = last_offsets.get(&position.partition) < Some(&position.offset);
            if is_new && position.offset >= self.next_offset(position.partition)? {
                last_offsets.insert(position.partition, position.offset);
                entries.push((position, decode_entry(position, bytes)?));
            }
        }
        self.prefetch(entries.iter().map(|(_, entry)| &entry.event)).map(|()| entries)
    }

    /// Processes the next entry of the journal, and moves past it.
    pub fn apply(&mut self, position: Position, entry: &JournalEntry) -> Result<Effect> {
        let effect = self.process(position.partition, entry)?;
        self.advance(position, entry).map(|()| effect)
    }

    /// Writes the projections together with the positions that they reflect.
    pub fn commit(mut self) -> Result<()> {
        self.write()
    }

    fn write(&mut self) -> Result<()> {
        let WriteBuffer { cache, effects, next_offsets, .. } = &mut *self.buffer;
        cache.write_changes(|key, value| match value {
            Some(value) => self.batch.put(Family::of_row(key), key, value),
            None => self.batch.delete(Family::of_row(key), key),
        });
        for (position, bytes) in effects.drain(..) {
            self.batch.put(Family::Effects, &position.key(), &bytes);
        }
        for (partition, offset) in std::mem::take(next_offsets) {
            self.batch.set_next_offset(partition, offset);
        }
        self.batch.write()?;
        (self.buffer.deferred_since, self.buffer.effect_bytes, self.is_kept) = (None, 0, true);
        Ok(())
    }

    /// As [`commit`](Self::commit), though it may leave the writing to a later batch, so that a hot
    /// row is written once for many changes. No query sees it until then.
    pub fn defer_flush(mut self) -> Result<()> {
        let since = *self.buffer.deferred_since.get_or_insert_with(Instant::now);
        if since.elapsed() > LONGEST_DEFERRAL
            || self.buffer.cache.is_full()
            || self.buffer.effect_bytes > DEFERRED_EFFECT_BYTES
        {
            return self.commit();
        }
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for WriteTransaction<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            let buffer = &mut *self.buffer;
            buffer.cache.clear();
            buffer.effects.clear();
            buffer.next_offsets.clear();
            buffer.effect_bytes = 0;
            buffer.generation += u64::from(buffer.deferred_since.take().is_some());
        }
    }
}
