//! The write-back cache between the processors and the store.

use std::any::Any;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Row;

/// Rows to write together, in key order. `None` deletes.
type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Decoded rows take more room than encoded ones. This and `SLOT_BYTES` estimate how much.
const EXPANSION: usize = 3;
const SLOT_BYTES: usize = 280;
const CHANGES_HELD: usize = 50_000;

pub(super) trait AnyRow: Any + Send {
    fn append_to(&self, bytes: Vec<u8>) -> Vec<u8>;

    fn encode(&self) -> Vec<u8> {
        self.append_to(Vec::new())
    }
}

impl<R: Row> AnyRow for R {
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
    is_ordered: bool,
    replaced: Option<Option<Vec<u8>>>,
}

/// Holds hot rows decoded, and every change since the last commit.
pub struct Cache {
    /// A slot keeps its index until the next commit.
    slots: IndexMap<Box<[u8]>, Slot, foldhash::fast::RandomState>,
    dirty: Vec<usize>,
    /// Changes to rows that are not cached, and to cached rows once they are spilled.
    pub(super) changes: Changes,
    /// Changes to the tables that are not [`Row::ORDERED`].
    pub(super) unordered: foldhash::HashMap<Vec<u8>, Option<Vec<u8>>>,
    /// Since the last savepoint, if there is one: what each change replaced.
    undo: Option<Vec<Undo>>,
    uses: u64,
    bytes: usize,
    budget_bytes: usize,
}

impl Cache {
    /// A cache that shrinks to within about `budget_bytes` at each commit.
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            slots: IndexMap::default(),
            dirty: Vec::new(),
            changes: Changes::new(),
            unordered: Default::default(),
            undo: None,
            uses: 0,
            bytes: 0,
            budget_bytes,
        }
    }

    /// Hands over the changes to be written. If a key comes twice, the later value counts. If the
    /// writing fails, call [`clear`](Self::clear).
    pub fn write_changes(&mut self, mut write: impl FnMut(&[u8], Option<&[u8]>)) {
        self.undo = None;
        // The store takes keys faster in order.
        let mut unordered = Vec::from_iter(self.unordered.drain());
        unordered.sort_unstable();
        for (key, value) in std::mem::take(&mut self.changes).into_iter().chain(unordered) {
            write(&key, value.as_deref());
        }
        self.dirty.sort_by_cached_key(|&index| self.slots.get_index(index).map(|(key, _)| key));
        self.clean(write);
        self.evict();
    }

    /// Whether the changes should be written, so that it can shrink.
    pub fn is_full(&self) -> bool {
        self.bytes > self.budget_bytes || self.changes.len() + self.unordered.len() > CHANGES_HELD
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
        for Undo { key, is_ordered, replaced } in self.undo.take().into_iter().flatten().rev() {
            match (replaced, is_ordered) {
                (Some(value), true) => self.changes.insert(key, value),
                (Some(value), false) => self.unordered.insert(key, value),
                (None, true) => self.changes.remove(&key),
                (None, false) => self.unordered.remove(&key),
            };
        }
        // A decoded row may be half changed, and each can be read again from the changes or the store.
        self.slots.clear();
        self.dirty.clear();
        self.bytes = 0;
    }

    /// Notes the new value of an encoded row.
    pub(super) fn change(&mut self, key: &[u8], value: Option<Vec<u8>>, is_ordered: bool) {
        let replaced = if is_ordered {
            self.changes.insert(key.into(), value)
        } else {
            self.unordered.insert(key.into(), value)
        };
        if let Some(undo) = &mut self.undo {
            undo.push(Undo { key: key.into(), is_ordered, replaced });
        }
    }

    pub(super) fn index_of(&self, key: &[u8]) -> Option<usize> {
        self.slots.get_index_of(key)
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

    /// Adds a row as it is in the store, where it takes `stored_bytes`, and gives its index.
    pub(super) fn load(
        &mut self,
        key: &[u8],
        row: Option<Box<dyn AnyRow>>,
        stored_bytes: usize,
    ) -> usize {
        let bytes = slot_bytes(key, stored_bytes);
        self.bytes += bytes;
        self.slots.insert_full(key.into(), Slot { row, is_dirty: false, last_use: 0, bytes }).0
    }

    /// Encodes the dirty rows into `changes`.
    pub(super) fn spill(&mut self) {
        let mut encoded = Vec::new();
        self.clean(|key, value| encoded.push((key.to_vec(), value.map(Into::into))));
        encoded.into_iter().for_each(|(key, value)| self.change(&key, value, true));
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
