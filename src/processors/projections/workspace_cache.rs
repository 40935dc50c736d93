//! One workspace's part of the cache.

use std::any::Any;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use indexmap::IndexMap;
use smallvec::SmallVec;

use super::appended::Appended;
use super::{Table, Usage};

/// Nearly every key fits inline, which spares each lookup a read of memory elsewhere.
pub(super) type StoredKey = SmallVec<[u8; 40]>;

/// What a row keeps on the heap takes more room decoded. This and the three below estimate how much.
const EXPANSION: usize = 3;
const SLOT_BYTES: usize = 170;
const CHANGE_BYTES: usize = 130;
const NAME_BYTES: usize = 80;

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
    last_use: u32,
    bytes: usize,
}

/// The new state of an encoded row.
pub(super) struct Change {
    /// `None` deletes it.
    pub value: Option<Vec<u8>>,
    /// Whether the store is known to have no row at its key.
    is_new: bool,
}

impl Change {
    fn bytes(&self) -> usize {
        CHANGE_BYTES + self.value.as_ref().map_or(0, Vec::capacity)
    }
}

struct Undo {
    key: StoredKey,
    replaced: Option<Change>,
}

/// The names that have been looked up.
#[derive(Default)]
pub(super) struct Names {
    /// Each with its last use. `None` remembers that a name has no number.
    numbers: foldhash::HashMap<StoredKey, (Option<u64>, u32)>,
    /// Several names can have one number, and this is the present one.
    pub names: foldhash::HashMap<u64, Box<str>>,
    bytes: usize,
}

#[derive(Default)]
pub struct WorkspaceCache {
    /// A slot keeps its index until the next commit.
    slots: IndexMap<StoredKey, Slot, foldhash::fast::RandomState>,
    dirty: Vec<usize>,
    /// Changes to rows that are not cached, and to cached rows once they are spilled.
    pub(super) changes: BTreeMap<StoredKey, Change>,
    /// Rows of history that were put after all of their table's `changes`.
    appended: Vec<Appended>,
    /// Changes to the tables of digests. They are never scanned, so they can be held by hash.
    pub(super) digests: foldhash::HashMap<StoredKey, Change>,
    /// Keys of digests that the store is known not to have.
    pub(super) absent_digests: foldhash::HashSet<StoredKey>,
    pub(super) names: Names,
    /// The key in use. Reusing the buffer keeps a cache hit free of allocation.
    pub(super) key: Vec<u8>,
    /// Since the last savepoint, if there is one: what each change replaced.
    undo: Option<Vec<Undo>>,
    pub(super) holds_a_deadline: bool,
    /// The cache's clock, as of when this part was last lent out.
    pub(super) turn: u32,
    slot_bytes: usize,
    change_bytes: usize,
}

impl WorkspaceCache {
    pub(super) fn bytes(&self) -> usize {
        let appended: usize = self.appended.iter().map(Appended::bytes).sum();
        self.slot_bytes + self.change_bytes + appended + self.names.bytes
    }

    pub(super) fn write_changes(&mut self, mut write: impl FnMut(&[u8], Option<&[u8]>)) {
        (self.undo, self.holds_a_deadline, self.change_bytes) = (None, false, 0);
        self.absent_digests = Default::default();
        // The store takes keys faster in order.
        let mut digests = Vec::from_iter(std::mem::take(&mut self.digests));
        digests.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (key, change) in std::mem::take(&mut self.changes).into_iter().chain(digests) {
            write(&key, change.value.as_deref());
        }
        self.appended.drain(..).for_each(|it| it.for_each(|key, value| write(key, Some(value))));
        self.dirty.sort_by_cached_key(|&index| self.slots.get_index(index).map(|it| &it.0[..]));
        self.clean(write);
    }

    /// Sets the point that [`roll_back`](Self::roll_back) returns to. It encodes every changed row.
    pub(crate) fn set_savepoint(&mut self) {
        self.undo = None;
        self.spill();
        while let Some(rows) = self.appended.first() {
            self.sort_in(rows.table);
        }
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
        (self.slots, self.dirty, self.slot_bytes, self.names) = Default::default();
    }

    /// Notes the new value of an encoded row. `is_new` says that there is none at its key. Such a row
    /// leaves no trace if it is deleted before the commit, where a deletion would slow down later scans.
    fn change(&mut self, key: StoredKey, value: Option<Vec<u8>>, is_new: bool) {
        let (kept_key, usage) = (self.undo.is_some().then(|| key.clone()), Usage::of(&key));
        self.holds_a_deadline |= usage == Usage::Deadlines;
        let mut change = Change { value, is_new };
        self.change_bytes += change.bytes();
        let replaced = match usage {
            Usage::Digests => self.digests.insert(key, change),
            _ => match self.changes.entry(key) {
                Entry::Vacant(place) => {
                    place.insert(change);
                    None
                }
                Entry::Occupied(place) if place.get().is_new && change.value.is_none() => {
                    self.change_bytes -= change.bytes();
                    Some(place.remove())
                }
                Entry::Occupied(mut place) => {
                    change.is_new = place.get().is_new;
                    Some(place.insert(change))
                }
            },
        };
        self.change_bytes =
            self.change_bytes.saturating_sub(replaced.as_ref().map_or(0, Change::bytes));
        if let Some((undo, key)) = self.undo.as_mut().zip(kept_key) {
            undo.push(Undo { key, replaced });
        }
    }

    /// As [`change`](Self::change), for the row at the key in use.
    pub(super) fn change_at_key(&mut self, value: Option<Vec<u8>>) {
        self.sort_in(self.key[0]);
        self.change(StoredKey::from_slice(&self.key), value, false);
    }

    /// As [`change_at_key`](Self::change_at_key), for a row that is put.
    pub(super) fn put_at_key(&mut self, row: &impl AnyRow) {
        if self.undo.is_some() || Usage::of(&self.key) != Usage::History {
            return self.change_at_key(Some(row.append_to(Vec::new())));
        }
        let index =
            self.appended.iter().position(|it| it.table == self.key[0]).unwrap_or_else(|| {
                self.appended.push(Appended::new(self.key[0]));
                self.appended.len() - 1
            });
        self.appended[index].push(&self.key, row);
    }

    /// Moves the rows that were appended to a table among the `changes`, where they can be found.
    pub(super) fn sort_in(&mut self, table: u8) {
        if let Some(index) = self.appended.iter().position(|it| it.table == table) {
            let rows = self.appended.swap_remove(index);
            rows.for_each(|key, value| {
                self.change(StoredKey::from_slice(key), Some(value.into()), false)
            });
        }
    }

    /// As [`change_at_key`](Self::change_at_key), where there is no row.
    pub(super) fn insert_at_key(&mut self, value: Vec<u8>) {
        self.sort_in(self.key[0]);
        self.change(StoredKey::from_slice(&self.key), Some(value), true);
    }

    /// `None` if the name has not been looked up.
    pub(super) fn number_of(&mut self, name: &str) -> Option<Option<u64>> {
        let (number, last_use) = self.names.numbers.get_mut(name.as_bytes())?;
        *last_use = self.turn;
        Some(*number)
    }

    pub(super) fn remember_name(&mut self, name: &str, number: Option<u64>) {
        let key = StoredKey::from_slice(name.as_bytes());
        if self.names.numbers.insert(key, (number, self.turn)).is_none() {
            self.names.bytes += NAME_BYTES + name.len();
        }
    }

    pub(super) fn forget_names(&mut self) {
        self.names = Names::default();
    }

    pub(super) fn index_of_key(&self) -> Option<usize> {
        self.slots.get_index_of(&self.key[..])
    }

    pub(super) fn slot(&mut self, index: usize, will_change: bool) -> &mut Slot {
        let slot = &mut self.slots[index];
        slot.last_use = self.turn;
        if will_change && !std::mem::replace(&mut slot.is_dirty, true) {
            self.dirty.push(index);
        }
        slot
    }

    /// Makes the row at the key in use one of the first to be dropped.
    pub(super) fn age_key(&mut self) {
        if let Some(slot) = self.slots.get_mut(&self.key[..]) {
            slot.last_use = self.turn.wrapping_sub(u32::MAX / 2);
        }
    }

    /// Adds the row at `key` as it is in the store, where it takes `stored_bytes`, and gives its index.
    pub(super) fn load(&mut self, row: Option<Box<dyn AnyRow>>, stored_bytes: usize) -> usize {
        let bytes = slot_bytes(&row, &self.key, stored_bytes);
        self.slot_bytes += bytes;
        let slot = Slot { row, is_dirty: false, last_use: self.turn, bytes };
        self.slots.insert_full(StoredKey::from_slice(&self.key), slot).0
    }

    /// Encodes the dirty rows into `changes`.
    pub(super) fn spill(&mut self) {
        let mut encoded = Vec::new();
        self.clean(|key, value| encoded.push((StoredKey::from_slice(key), value.map(Into::into))));
        encoded.into_iter().for_each(|(key, value)| self.change(key, value, false));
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
            let bytes = slot_bytes(&slot.row, key, encoded.len());
            self.slot_bytes = self.slot_bytes + bytes - slot.bytes;
            (slot.bytes, slot.is_dirty) = (bytes, false);
            write(key, slot.row.as_ref().map(|_| encoded.as_slice()));
        }
    }

    /// The last use and the size of each row and name.
    pub(super) fn uses(&self) -> impl Iterator<Item = (u32, usize)> {
        let names = self.names.numbers.iter().map(|(name, it)| (it.1, NAME_BYTES + name.len()));
        self.slots.values().map(|it| (it.last_use, it.bytes)).chain(names)
    }

    pub(super) fn retain(&mut self, is_recent: impl Fn(u32) -> bool) {
        self.slots.retain(|_, it| is_recent(it.last_use));
        self.slots.shrink_to(2 * self.slots.len());
        self.slot_bytes = self.slots.values().map(|it| it.bytes).sum();
        let Names { numbers, names, bytes } = &mut self.names;
        numbers.retain(|_, it| is_recent(it.1));
        numbers.shrink_to(2 * numbers.len());
        *bytes = numbers.keys().map(|it| NAME_BYTES + it.len()).sum();
        *names = Default::default();
    }
}

fn slot_bytes(row: &Option<Box<dyn AnyRow>>, key: &[u8], stored_bytes: usize) -> usize {
    let inline = row.as_deref().map_or(0, size_of_val);
    SLOT_BYTES + key.len() + inline + EXPANSION * stored_bytes.saturating_sub(inline)
}
