//! The write-back cache between the processors and the store.

use std::any::Any;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::{Table, Usage};

/// Rows to write together, in key order. `None` deletes.
type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Nearly every key fits inline, which spares each lookup a read of memory elsewhere.
type SlotKey = SmallVec<[u8; 40]>;

/// Decoded rows take more room than encoded ones. This and `SLOT_BYTES` estimate how much.
const EXPANSION: usize = 3;
const SLOT_BYTES: usize = 280;
const NAME_BYTES: usize = 100;
const CHANGES_HELD: usize = 50_000;

pub(super) trait AnyRow: Any + Send {
    fn append_to(&self, bytes: Vec<u8>) -> Vec<u8>;
}

impl<T: Table> AnyRow for T {
    fn append_to(&self, bytes: Vec<u8>) -> Vec<u8> {
        postcard::to_extend(self, bytes).expect("rows are plain data")
    }
}

pub(super) struct Slot {
    /// `None` remembers that there is no such row.
    pub row: Option<Box<dyn AnyRow>>,
    is_dirty: bool,
    last_use: u64,
    bytes: usize,
}

struct Undo {
    key: Vec<u8>,
    replaced: Option<Option<Vec<u8>>>,
}

/// The names of one workspace that have been looked up.
#[derive(Default)]
pub(super) struct Names {
    /// `None` remembers that a name has no number.
    pub numbers: foldhash::HashMap<Box<str>, Option<u64>>,
    /// Several names can have one number, and this is the present one.
    pub names: foldhash::HashMap<u64, Box<str>>,
}

/// Holds hot rows decoded, and every change since the last commit.
#[derive(Default)]
pub struct Cache {
    /// A slot keeps its index until the next commit.
    slots: IndexMap<SlotKey, Slot, foldhash::fast::RandomState>,
    dirty: Vec<usize>,
    /// Changes to rows that are not cached, and to cached rows once they are spilled.
    pub(super) changes: Changes,
    /// Changes to the tables of digests. They are never scanned, so they can be held by hash.
    pub(super) digests: foldhash::HashMap<Vec<u8>, Option<Vec<u8>>>,
    /// Keys of digests that the store is known not to have.
    pub(super) absent_digests: foldhash::HashSet<Vec<u8>>,
    /// By workspace.
    names: IndexMap<Box<str>, Names, foldhash::fast::RandomState>,
    /// The index of the workspace whose names were used last.
    last_workspace: usize,
    name_bytes: usize,
    /// The key in use. Reusing the buffer keeps a cache hit free of allocation.
    pub(super) key: Vec<u8>,
    /// Since the last savepoint, if there is one: what each change replaced.
    undo: Option<Vec<Undo>>,
    uses: u64,
    bytes: usize,
    budget_bytes: usize,
}

impl Cache {
    /// A cache that shrinks to within about `budget_bytes` at each commit.
    pub fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, ..Self::default() }
    }

    /// Hands over the changes to be written. If a key comes twice, the later value counts. If the
    /// writing fails, call [`clear`](Self::clear).
    pub fn write_changes(&mut self, mut write: impl FnMut(&[u8], Option<&[u8]>)) {
        self.undo = None;
        // The store takes keys faster in order.
        let mut digests = Vec::from_iter(self.digests.drain());
        digests.sort_unstable();
        self.absent_digests.clear();
        for (key, value) in std::mem::take(&mut self.changes).into_iter().chain(digests) {
            write(&key, value.as_deref());
        }
        self.dirty.sort_by_cached_key(|&index| self.slots.get_index(index).map(|(key, _)| key));
        self.clean(write);
        self.evict();
    }

    /// Whether the changes should be written, so that it can shrink.
    pub fn is_full(&self) -> bool {
        self.bytes > self.budget_bytes || self.changes.len() + self.digests.len() > CHANGES_HELD
    }

    /// Forgets everything, changes included.
    pub fn clear(&mut self) {
        *self = Self::new(self.budget_bytes);
    }

    /// Sets the point that [`roll_back`](Self::roll_back) returns to. It encodes every changed row.
    pub(crate) fn set_savepoint(&mut self) {
        self.spill();
        self.undo = Some(Vec::new());
    }

    /// Drops the changes since the last savepoint.
    pub(crate) fn roll_back(&mut self) {
        for Undo { key, replaced } in self.undo.take().into_iter().flatten().rev() {
            match (replaced, Usage::of(&key)) {
                (Some(value), Usage::Digests) => self.digests.insert(key, value),
                (Some(value), _) => self.changes.insert(key, value),
                (None, Usage::Digests) => self.digests.remove(&key),
                (None, _) => self.changes.remove(&key),
            };
        }
        // A decoded row may be half changed, and each can be read again from the changes or the store.
        self.slots.clear();
        self.dirty.clear();
        self.bytes = 0;
        self.forget_names();
    }

    /// Notes the new value of an encoded row.
    pub(super) fn change(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) {
        let kept_key = self.undo.is_some().then(|| key.clone());
        let replaced = match Usage::of(&key) {
            Usage::Digests => self.digests.insert(key, value),
            _ => self.changes.insert(key, value),
        };
        if let Some((undo, key)) = self.undo.as_mut().zip(kept_key) {
            undo.push(Undo { key, replaced });
        }
    }

    pub(super) fn names_of(&mut self, workspace: &str) -> &mut Names {
        if self.names.get_index(self.last_workspace).is_none_or(|it| **it.0 != *workspace) {
            self.last_workspace = (self.names.get_index_of(workspace))
                .unwrap_or_else(|| self.names.insert_full(workspace.into(), Names::default()).0);
        }
        &mut self.names[self.last_workspace]
    }

    pub(super) fn remember_name(&mut self, workspace: &str, name: &str, number: Option<u64>) {
        self.name_bytes += NAME_BYTES + name.len();
        self.names_of(workspace).numbers.insert(name.into(), number);
    }

    pub(super) fn forget_names(&mut self) {
        (self.names, self.name_bytes) = Default::default();
    }

    pub(super) fn index_of_key(&self) -> Option<usize> {
        self.slots.get_index_of(&self.key[..])
    }

    pub(super) fn slot(&mut self, index: usize, will_change: bool) -> &mut Slot {
        let slot = &mut self.slots[index];
        self.uses += 1;
        slot.last_use = self.uses;
        if will_change && !std::mem::replace(&mut slot.is_dirty, true) {
            self.dirty.push(index);
        }
        slot
    }

    /// Adds the row at `key` as it is in the store, where it takes `stored_bytes`, and gives its index.
    pub(super) fn load(&mut self, row: Option<Box<dyn AnyRow>>, stored_bytes: usize) -> usize {
        let bytes = slot_bytes(&self.key, stored_bytes);
        self.bytes += bytes;
        self.slots
            .insert_full(self.key[..].into(), Slot { row, is_dirty: false, last_use: 0, bytes })
            .0
    }

    /// Encodes the dirty rows into `changes`.
    pub(super) fn spill(&mut self) {
        let mut encoded = Vec::new();
        self.clean(|key, value| encoded.push((key.to_vec(), value.map(Into::into))));
        encoded.into_iter().for_each(|(key, value)| self.change(key, value));
    }

    fn clean(&mut self, mut write: impl FnMut(&[u8], Option<&[u8]>)) {
        let mut encoded = Vec::new();
        for index in self.dirty.drain(..) {
            let (key, slot) =
                self.slots.get_index_mut(index).expect("dirty slots are never evicted");
            encoded.clear();
            if let Some(row) = &slot.row {
                encoded = row.append_to(encoded);
            }
            let bytes = slot_bytes(key, encoded.len());
            self.bytes = self.bytes + bytes - slot.bytes;
            (slot.bytes, slot.is_dirty) = (bytes, false);
            write(key, slot.row.as_ref().map(|_| encoded.as_slice()));
        }
    }

    /// Drops the least recently used rows. Going well under the budget spreads the cost of sorting.
    fn evict(&mut self) {
        if self.name_bytes > self.budget_bytes / 4 {
            self.forget_names();
        }
        if self.bytes <= self.budget_bytes {
            return;
        }
        let mut ages: Vec<_> = self.slots.values().map(|it| (it.last_use, it.bytes)).collect();
        ages.sort_unstable();
        let mut newest_evicted = 0;
        for (last_use, bytes) in ages {
            if self.bytes <= self.budget_bytes / 2 {
                break;
            }
            self.bytes -= bytes;
            newest_evicted = last_use;
        }
        self.slots.retain(|_, slot| slot.last_use > newest_evicted);
    }
}

fn slot_bytes(key: &[u8], stored_bytes: usize) -> usize {
    SLOT_BYTES + key.len() + EXPANSION * stored_bytes
}
