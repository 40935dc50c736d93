//! The core on one partition's store: applies batches of events in memory, and writes many at once.

mod workspace;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rayon::prelude::*;

use super::config::Storage;
use super::journal::{Recorded, decode_entry};
use super::memory::RowShare;
use super::store::{Family, Layout, Position, Store, View};
use super::{Error, Result, timings};
use crate::events::{Event, JournalEntry};
use crate::processors::Effect;
use crate::processors::projections::{Cache, Projections};
use crate::processors::upgrades::Precedent;
pub use workspace::SetAside;
use workspace::{Origin, WorkspaceRun};

/// The longer changes are held back, the more of them one write of a hot row serves.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(5);
/// The timers see only the deadlines that are in the store.
const LONGEST_WITH_A_DEADLINE: Duration = Duration::from_millis(500);
/// So many entries are decoded at a time, and fit in the processor's cache until they are dropped.
const ENTRIES_AT_HAND: usize = 128;
const DEFERRED_EFFECT_BYTES: usize = 2 << 20;
/// A crash loses what is not in RocksDB's tables, and the journal must give it again. A busy engine
/// has it put there after so many entries, and an idle one after so few.
const UNSAVED_WHILE_BUSY: u64 = 200_000;
const UNSAVED_AT_REST: u64 = 2000;

pub struct Engine {
    pub store: Store,
    pub partition: u32,
    /// Holding this lock is what makes a thread the store's one writer.
    buffer: Mutex<WriteBuffer>,
}

struct WriteBuffer {
    cache: Cache,
    share: RowShare,
    unwritten: Unwritten,
    /// How many entries have been applied since the store was last told to save itself.
    unsaved: u64,
}

/// What has been applied and is not in the store yet, besides the rows.
#[derive(Default)]
struct Unwritten {
    effects: Vec<(u64, Vec<u8>)>,
    effect_bytes: usize,
    next_offset: Option<u64>,
    deferral: Option<Deferral>,
}

struct Deferral {
    /// When the oldest change was held back.
    since: Instant,
    length: Duration,
}

impl Deferral {
    /// Each has a length of its own, so that no batch waits for all the partitions to write at once.
    fn start() -> Self {
        Self { since: Instant::now(), length: LONGEST_DEFERRAL.div_f32(1.0 + fastrand::f32()) }
    }
}

/// Runs `work`. If an event panics in it, runs it again and tells it to be
/// [careful](WriteTransaction::careful).
pub fn surviving_panics<T>(mut work: impl FnMut(bool) -> Result<T>) -> Result<T> {
    match work(false) {
        Err(Error::Panicked { .. }) => work(true),
        result => result,
    }
}

impl Engine {
    pub fn new(store: Store, partition: u32) -> Self {
        let (share, (cache, unwritten, unsaved)) =
            (store.memory.share_of_rows(), Default::default());
        Self { store, partition, buffer: WriteBuffer { cache, share, unwritten, unsaved }.into() }
    }

    /// One with empty projections, which are deleted when it is dropped.
    pub fn scratch(storage: &Storage, partition: u32) -> Result<Self> {
        Ok(Self::new(Store::scratch(Layout::Projections, storage)?, partition))
    }

    /// Writes whatever is held back.
    pub fn flush(&self) -> Result<()> {
        self.begin().commit()
    }

    /// Flushes, and uses the pause to shorten what a crash would have to replay.
    pub fn rest(&self) -> Result<()> {
        self.begin().write(UNSAVED_AT_REST)
    }

    /// Flushes if something has been held back for long enough, though no batch has come since.
    pub fn flush_if_due(&self) -> Result<()> {
        let holds_any = self.buffer.lock().unwritten.deferral.is_some();
        if holds_any { self.begin().defer_flush() } else { Ok(()) }
    }

    /// The first offset that is not applied yet, whether or not the store has all before it.
    pub fn next_offset(&self) -> Result<u64> {
        self.next_offset_after(&self.buffer.lock().unwritten)
    }

    fn next_offset_after(&self, unwritten: &Unwritten) -> Result<u64> {
        unwritten.next_offset.map_or_else(|| self.store.latest().next_offset(self.partition), Ok)
    }

    /// Takes note of a directive, before the entries that it is about.
    pub fn learn(&self, directive: &Event) -> Result<()> {
        let mut transaction = self.begin();
        transaction.run_of(directive).learn(directive)?;
        transaction.commit()
    }

    /// Starts a batch, waiting for any other to end.
    pub fn begin(&self) -> WriteTransaction<'_> {
        WriteTransaction {
            buffer: self.buffer.lock(),
            engine: self,
            view: self.store.latest(),
            set_aside: Vec::new(),
            is_careful: false,
            is_kept: false,
        }
    }
}

impl Drop for Engine {
    /// Flushing spares the next start a replay, and nothing more.
    fn drop(&mut self) {
        if !self.store.is_scratch() {
            let _ = self.flush();
        }
    }
}

/// A batch that no query can see yet. Dropping it returns the engine to what the store holds.
pub struct WriteTransaction<'a> {
    engine: &'a Engine,
    buffer: MutexGuard<'a, WriteBuffer>,
    view: View<'a>,
    pub set_aside: Vec<SetAside>,
    is_careful: bool,
    is_kept: bool,
}

impl WriteTransaction<'_> {
    /// A careful batch is slower. An event that panics in it is rolled back alone, and set aside.
    pub fn careful(mut self, is_careful: bool) -> Self {
        self.is_careful = is_careful;
        self
    }

    /// The first offset that is not applied yet.
    pub fn next_offset(&self) -> Result<u64> {
        self.engine.next_offset_after(&self.buffer.unwritten)
    }

    /// Fails if the engine has fallen back, as it does when a batch is dropped with others held back.
    pub fn require(&self, offset: u64) -> Result<()> {
        match self.next_offset()? >= offset {
            true => Ok(()),
            false => {
                Err(Error::Unavailable("a batch that failed took earlier ones with it".into()))
            }
        }
    }

    fn run_of(&mut self, event: &Event) -> WorkspaceRun<'_> {
        let cache = self.buffer.cache.of(event.header().workspace);
        WorkspaceRun::new(cache, &self.view, self.engine.partition, self.is_careful)
    }

    /// A workspace's projections, as the batch has left them so far.
    pub fn state<'a>(&'a mut self, workspace: &'a str) -> Projections<'a> {
        Projections::new(&mut self.buffer.cache, &self.view, workspace)
    }

    /// Processes an entry of another journal, whose directives the caller has read.
    pub fn observe(&mut self, entry: &JournalEntry, precedent: &Precedent) -> Result<Effect> {
        self.run_of(&entry.event).observe(entry, precedent)
    }

    /// Gives `work` each workspace's share of some entries, by their indices, side by side. Its results
    /// come with the index of their entry, and are put in that order.
    fn by_workspace<'w, T: Send>(
        &mut self,
        workspaces: impl ExactSizeIterator<Item = &'w str>,
        work: impl Fn(&mut WorkspaceRun, &[usize]) -> Result<Vec<(usize, T)>> + Sync,
    ) -> Result<Vec<(usize, T)>> {
        let (source, partition, is_careful) = (&self.view, self.engine.partition, self.is_careful);
        let entries = workspaces.len();
        self.buffer.unsaved += entries as u64;
        let mut parts = self.buffer.cache.split(workspaces);
        // The longest goes first, so that the threads end together.
        parts.sort_by_key(|it| Reverse(it.1.len()));
        let run = |(cache, indices): (_, Vec<usize>)| {
            let mut run =
                WorkspaceRun::new(cache, source, partition, is_careful).in_a_batch_of(entries);
            let mut results = Vec::new();
            for chunk in indices.chunks(ENTRIES_AT_HAND) {
                results.extend(work(&mut run, chunk)?);
            }
            Ok((indices[0], results, run.set_aside))
        };
        let mut runs: Vec<_> = match parts.len() {
            1 => parts.into_iter().map(run).collect::<Result<_>>()?,
            _ => parts.into_iter().par_bridge().map(run).collect::<Result<_>>()?,
        };
        runs.sort_by_key(|it| it.0);
        let mut results = Vec::new();
        for (_, own, set_aside) in runs {
            results.extend(own);
            self.set_aside.extend(set_aside);
        }
        results.sort_by_key(|it| it.0);
        Ok(results)
    }

    /// Processes entries that are yet to be journaled, and gives what each did.
    /// [`skip_to`](Self::skip_to) must follow, past those that change anything.
    pub fn process(&mut self, entries: &[&JournalEntry]) -> Result<Vec<Recorded>> {
        let workspaces = entries.iter().map(|it| it.event.header().workspace);
        let said = self.by_workspace(workspaces, |run, indices| {
            let own = Vec::from_iter(indices.iter().map(|&it| entries[it]));
            let effects = run.process(&own, Origin::Submission)?;
            Ok(indices.iter().copied().zip(effects.iter().map(Recorded::of)).collect())
        })?;
        Ok(said.into_iter().map(|it| it.1).collect())
    }

    /// Processes records of the journal, each with its offset, and moves past them. It passes over those
    /// that are applied already. It gives what `keep` makes of the rest, each with its index.
    pub fn apply<T: Send>(
        &mut self,
        records: &[(u64, &[u8])],
        keep: impl Fn(usize, &JournalEntry, Effect) -> Option<T> + Sync,
    ) -> Result<Vec<(usize, T)>> {
        let (mut next, partition) = (self.next_offset()?, self.engine.partition);
        // A consumer that is moved back in the middle of a batch gives some records twice.
        let is_new = |&index: &usize| {
            let is_new = records[index].0 >= next;
            next = next.max(records[index].0 + 1);
            is_new
        };
        let new = Vec::from_iter((0..records.len()).filter(is_new));
        // A record that cannot even be peeked at fails when it is decoded.
        let workspaces =
            new.iter().map(|&it| JournalEntry::peek(records[it].1).unwrap_or_default().1);
        let kept = self.by_workspace(workspaces, |run, indices| {
            let indices = || indices.iter().map(|&it| new[it]);
            let decode = |(offset, bytes)| decode_entry(Position { partition, offset }, bytes);
            let entries = indices().map(|it| decode(records[it])).collect::<Result<Vec<_>>>()?;
            let effects = run.process(&Vec::from_iter(&entries), Origin::Journal)?;
            let all = indices().zip(&entries).zip(effects);
            Ok(all
                .filter_map(|((index, entry), effect)| Some((index, keep(index, entry, effect)?)))
                .collect())
        })?;
        self.skip_to(next);
        Ok(kept)
    }

    /// Notes that everything before `offset` is applied.
    pub fn skip_to(&mut self, offset: u64) {
        self.buffer.unwritten.next_offset = Some(offset);
    }

    /// Keeps what an event did beside the projections, for a receipt to be made from.
    pub fn keep_effect(&mut self, offset: u64, recorded: &Recorded) {
        if let Some(bytes) = recorded.encode() {
            self.buffer.unwritten.effect_bytes += bytes.len();
            self.buffer.unwritten.effects.push((offset, bytes));
        }
    }

    /// Writes the projections together with the position that they reflect.
    pub fn commit(self) -> Result<()> {
        self.write(UNSAVED_WHILE_BUSY)
    }

    fn write(mut self, most_unsaved: u64) -> Result<()> {
        let Engine { store, partition, .. } = self.engine;
        let WriteBuffer { cache, share, unwritten, unsaved } = &mut *self.buffer;
        let Unwritten { effects, next_offset, .. } = std::mem::take(unwritten);
        let (mut batch, _timer) =
            (store.batch(), next_offset.map(|_| timings::commit("projections")));
        cache.write_changes(|key, value| match value {
            Some(value) => batch.put(Family::of_row(key), key, value),
            None => batch.delete(Family::of_row(key), key),
        });
        // The rest of the room is for the changes to come, and spreads the cost of shrinking.
        let allowed = share.update(cache.bytes());
        if cache.bytes() > allowed / 4 * 3 {
            cache.shrink_to(allowed / 8 * 5);
            share.update(cache.bytes());
        }
        for (offset, bytes) in effects {
            batch.put(Family::Effects, &Position { partition: *partition, offset }.key(), &bytes);
        }
        next_offset.into_iter().for_each(|it| batch.set_next_offset(*partition, it));
        batch.write()?;
        if *unsaved >= most_unsaved {
            *unsaved = 0;
            store.start_a_flush()?;
        }
        self.is_kept = true;
        Ok(())
    }

    /// As [`commit`](Self::commit), though it may leave the writing to a later batch, so that a hot
    /// row is written once for many changes. No query sees it until then.
    pub fn defer_flush(mut self) -> Result<()> {
        let WriteBuffer { cache, share, unwritten, .. } = &mut *self.buffer;
        let Deferral { since, length } = *unwritten.deferral.get_or_insert_with(Deferral::start);
        let (held, bytes) = (since.elapsed(), cache.bytes());
        if bytes > share.update(bytes)
            || unwritten.effect_bytes > DEFERRED_EFFECT_BYTES
            || held > length
            || (held > LONGEST_WITH_A_DEADLINE && cache.holds_a_deadline())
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
            (self.buffer.cache, self.buffer.unwritten) = Default::default();
            self.buffer.share.update(0);
        }
    }
}
