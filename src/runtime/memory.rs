//! The memory that the stores of one log share, so that it goes to whichever is busy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rocksdb::WriteBufferManager;

use super::config::Storage;

/// For the rows that RocksDB has taken and has yet to put in a table.
const MEMTABLE_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Memory {
    pub blocks: rocksdb::Cache,
    pub memtables: WriteBufferManager,
    rows: Arc<RowBudget>,
}

struct RowBudget {
    limit: usize,
    used: AtomicUsize,
    /// How many caches have anything in them.
    users: AtomicUsize,
}

impl From<&Storage> for Memory {
    fn from(storage: &Storage) -> Self {
        let limit = (storage.row_cache_mib as usize) << 20;
        Self {
            blocks: rocksdb::Cache::new_lru_cache((storage.block_cache_mib as usize) << 20),
            memtables: WriteBufferManager::new_write_buffer_manager(MEMTABLE_BYTES, false),
            rows: Arc::new(RowBudget { limit, used: 0.into(), users: 0.into() }),
        }
    }
}

impl Memory {
    pub fn share_of_rows(&self) -> RowShare {
        RowShare { budget: self.rows.clone(), bytes: 0 }
    }
}

/// What one cache of rows takes of the budget.
pub struct RowShare {
    budget: Arc<RowBudget>,
    bytes: usize,
}

impl RowShare {
    /// Notes the cache's size, and gives how large it may be: all that the others leave, and an
    /// equal part at least.
    pub fn update(&mut self, bytes: usize) -> usize {
        let RowBudget { limit, used, users } = &*self.budget;
        let before = std::mem::replace(&mut self.bytes, bytes);
        // Both additions wrap, and so can subtract.
        let others = used.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed) - before;
        users.fetch_add(bytes.min(1).wrapping_sub(before.min(1)), Ordering::Relaxed);
        limit.saturating_sub(others).max(limit / users.load(Ordering::Relaxed).max(1))
    }
}

impl Drop for RowShare {
    fn drop(&mut self) {
        self.update(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_may_have_what_the_others_leave_and_never_less_than_an_equal_part() {
        const MIB: usize = 1 << 20;
        let memory = Memory::from(&Storage { row_cache_mib: 10, ..Storage::default() });
        let (mut busy, mut late) = (memory.share_of_rows(), memory.share_of_rows());
        assert_eq!(busy.update(9 * MIB), 10 * MIB);
        assert_eq!(late.update(3 * MIB), 5 * MIB);
        assert_eq!(busy.update(9 * MIB), 7 * MIB);
        drop(late);
        assert_eq!(busy.update(MIB), 10 * MIB);
    }
}
