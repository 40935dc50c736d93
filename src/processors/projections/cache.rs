//! The write-back cache between the processors and the store.

use std::any::Any;
use std::collections::BTreeMap;

use super::Row;

/// Rows to write together, in key order. `None` deletes.
pub type Changes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

/// Decoded rows take more room than encoded ones. This and `SLOT_BYTES` estimate how much.
const EXPANSION: usize = 3;
const SLOT_BYTES: usize = 160;

pub(super) trait AnyRow: Any + Send {
    fn encode(&self) -> Vec<u8>;
}

impl<R: Row> AnyRow for R {
    fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("rows are plain data")
    }
}

pub(super) struct Slot {
    /// `None` remembers that there is no such row.
    pub row: Option<Box<dyn AnyRow>>,
    is_dirty: bool,
    last_use: u64,
    bytes: usize,
}

/// Holds hot rows decoded, and every change since the last commit.
pub struct Cache {
    slots: foldhash::HashMap<Vec<u8>, Slot>,
    dirty_keys: Vec<Vec<u8>>,
    /// Changes to rows that are not cached, and to cached rows once they are spilled.
    pub(super) changes: Changes,
    uses: u64,
    bytes: usize,
    budget_bytes: usize,
}

impl Cache {
    /// A cache that shrinks to within about `budget_bytes` at each commit.
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            slots: foldhash::HashMap::default(),
            dirty_keys: Vec::new(),
            changes: Changes::new(),
            uses: 0,
            bytes: 0,
            budget_bytes,
        }
    }

    /// Hands over the changes to be written. If that fails, call [`clear`](Self::clear).
    pub fn take_changes(&mut self) -> Changes {
        self.spill();
        if self.bytes > self.budget_bytes {
            self.evict();
        }
        std::mem::take(&mut self.changes)
    }

    /// Forgets everything, changes included.
    pub fn clear(&mut self) {
        *self = Self::new(self.budget_bytes);
    }

    /// Runs `action` on the slot for `key`, or hands it back if there is none.
    pub(super) fn with_slot<T, F: FnOnce(&mut Slot) -> T>(
        &mut self,
        key: &[u8],
        will_change: bool,
        action: F,
    ) -> Result<T, F> {
        let Some(slot) = self.slots.get_mut(key) else {
            return Err(action);
        };
        self.uses += 1;
        slot.last_use = self.uses;
        if will_change && !std::mem::replace(&mut slot.is_dirty, true) {
            self.dirty_keys.push(key.to_vec());
        }
        Ok(action(slot))
    }

    /// Adds a row as it is in the store, where it takes `stored_bytes`.
    pub(super) fn load(&mut self, key: &[u8], row: Option<Box<dyn AnyRow>>, stored_bytes: usize) {
        let bytes = slot_bytes(key, stored_bytes);
        self.bytes += bytes;
        self.slots.insert(key.to_vec(), Slot { row, is_dirty: false, last_use: 0, bytes });
    }

    /// Encodes the dirty rows into `changes`.
    pub(super) fn spill(&mut self) {
        for key in self.dirty_keys.drain(..) {
            let slot = self.slots.get_mut(&key).expect("dirty slots are never evicted");
            let encoded = slot.row.as_ref().map(|row| row.encode());
            let bytes = slot_bytes(&key, encoded.as_ref().map_or(0, Vec::len));
            self.bytes = self.bytes + bytes - slot.bytes;
            (slot.bytes, slot.is_dirty) = (bytes, false);
            self.changes.insert(key, encoded);
        }
    }

    /// Drops the least recently used rows. Going well under the budget spreads the cost of sorting.
    fn evict(&mut self) {
        let mut ages: Vec<_> = self.slots.values().map(|it| (it.last_use, it.bytes)).collect();
        ages.sort_unstable();
        let mut newest_evicted = 0;
        for (last_use, bytes) in ages {
            if self.bytes <= self.budget_bytes / 4 * 3 {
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
