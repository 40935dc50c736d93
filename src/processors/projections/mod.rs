//! The processors' view of their state: typed rows in ordered tables, one workspace at a time.
//!
//! Reads see earlier writes whether or not those are committed, so no result can depend on where a
//! batch ends.

mod appended;
mod cache;
mod key;
mod memory;
mod names;
mod table;
#[cfg(test)]
mod tests;
mod workspace_cache;
mod writes;

use std::any::Any;
use std::cmp::Ordering;
use std::ops::{Bound, Range};

use serde::de::DeserializeOwned;

pub use cache::Cache;
pub use key::{Columns, Decoded, Key, Prefix, columns};
pub use memory::MemorySource;
use names::NewName;
pub use names::{NAME_TABLES, NameId};
pub use table::{Table, TableInfo, Usage, workspace_of};
pub use workspace_cache::WorkspaceCache;
use workspace_cache::{AnyRow, StoredKey};
pub use writes::Tables;

use crate::events::Timestamp;

/// The store failed, or holds something that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the store failed: {0}")]
pub struct StoreError(pub String);

/// The result of anything that reads the store.
pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Which end of a range to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// Stored keys and values, in the order asked for.
pub type Entries<'a> = Box<dyn Iterator<Item = Result<(Vec<u8>, Vec<u8>)>> + 'a>;

/// The committed rows.
pub trait Source: Sync {
    /// The value at `key`.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// The entries in `range`, which lies within one table.
    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_>;

    /// Whether there is a row at each key. The keys are of one table, and in order.
    fn contains_each(&self, keys: &[&[u8]]) -> Result<Vec<bool>> {
        keys.iter().map(|key| Ok(self.get(key)?.is_some())).collect()
    }
}

/// A row found by a scan.
pub struct Found<T: Table> {
    pub key: <T::Key as Columns>::Values,
    pub row: T,
}

/// One workspace's tables, for reading.
pub struct Projections<'a> {
    cache: &'a mut WorkspaceCache,
    source: &'a dyn Source,
    workspace: &'a str,
}

impl<'a> Projections<'a> {
    /// The rows of `source` as changed by `cache`.
    pub fn new(cache: &'a mut Cache, source: &'a dyn Source, workspace: &'a str) -> Self {
        Self::with_part(cache.of(workspace), source, workspace)
    }

    /// As [`new`](Self::new), with the workspace's own part of a cache.
    pub fn with_part(
        cache: &'a mut WorkspaceCache,
        source: &'a dyn Source,
        workspace: &'a str,
    ) -> Self {
        Self { cache, source, workspace }
    }

    /// The same tables, for a shorter while.
    pub fn reborrow(&mut self) -> Projections<'_> {
        Projections::with_part(self.cache, self.source, self.workspace)
    }

    /// The committed rows of every workspace.
    pub fn source(&self) -> &'a dyn Source {
        self.source
    }

    /// A copy of the row at `key`.
    pub fn get<T: Table>(&mut self, key: impl Key<T::Key>) -> Result<Option<T>> {
        if T::INFO.usage == Usage::Aggregates {
            return self.read(key, T::clone);
        }
        if !self.set_key(&T::INFO, key.parts(), NewName::Stop)? {
            return Ok(None);
        }
        self.stored(&T::INFO)?.map(|bytes| decode(&T::INFO, &bytes)).transpose()
    }

    /// What `view` makes of the row at `key`, in a table of aggregates. It spares a copy.
    pub fn read<T: Table, V>(
        &mut self,
        key: impl Key<T::Key>,
        view: impl FnOnce(&T) -> V,
    ) -> Result<Option<V>> {
        if !self.set_key(&T::INFO, key.parts(), NewName::Stop)? {
            return Ok(None);
        }
        let index = self.slot_index::<T>()?;
        Ok(self.cache.slot(index, false).row.as_mut().map(|row| view(downcast(row))))
    }

    /// Says that an aggregate is not likely to be needed again soon, so that it pushes no other out of memory.
    pub fn let_go<T: Table>(&mut self, key: impl Key<T::Key>) -> Result<()> {
        if self.set_key(&T::INFO, key.parts(), NewName::Stop)? {
            self.cache.age_key();
        }
        Ok(())
    }

    /// Every row whose key starts with `prefix`, in the order of their keys.
    pub fn scan<T: Table>(&mut self, prefix: impl Prefix<T::Key>) -> Result<Vec<Found<T>>> {
        let mut found = self.first::<T>(prefix, usize::MAX)?;
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    /// The first `limit` rows under `prefix`. Any interned name after it is in no useful order.
    pub fn first<T: Table>(
        &mut self,
        prefix: impl Prefix<T::Key>,
        limit: usize,
    ) -> Result<Vec<Found<T>>> {
        self.scan_from(prefix, None::<()>, Direction::Forward, limit)
    }

    /// The last `limit` rows under `prefix`, the very last first.
    pub fn last<T: Table>(
        &mut self,
        prefix: impl Prefix<T::Key>,
        limit: usize,
    ) -> Result<Vec<Found<T>>> {
        self.scan_from(prefix, None::<()>, Direction::Backward, limit)
    }

    /// Among the rows under `prefix`, the `limit` nearest to one side of those under `start`,
    /// nearest first. `start` must begin with `prefix`. Without it, the scan starts at the far end.
    pub fn scan_from<T: Table>(
        &mut self,
        prefix: impl Prefix<T::Key>,
        start: Option<impl Prefix<T::Key>>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<Found<T>>> {
        const { assert!(matches!(T::INFO.usage, Usage::Aggregates | Usage::History)) };
        if T::INFO.usage == Usage::Aggregates {
            self.cache.spill();
        }
        if !self.set_key(&T::INFO, prefix.parts(), NewName::Stop)? {
            return Ok(Vec::new());
        }
        let mut range = self.cache.key.clone()..key::after_prefix(&self.cache.key);
        if let Some(start) = start {
            self.set_key(&T::INFO, start.parts(), NewName::Stop)?;
            match direction {
                Direction::Forward => range.start = key::after_prefix(&self.cache.key),
                Direction::Backward => range.end = self.cache.key.clone(),
            }
        }
        let entries = self.merged(range, direction, limit)?;
        let found = |(key, value): (Vec<u8>, Vec<u8>)| {
            let key = T::Key::values(self.decode_key(&T::INFO, &key)?);
            Ok(Found { key: key.expect("a part for each column"), row: decode(&T::INFO, &value)? })
        };
        entries.into_iter().map(found).collect()
    }

    /// The distinct texts in the first column of a table, in order. Each takes one seek.
    pub fn first_parts<T: Table>(&mut self) -> Result<Vec<String>> {
        self.cache.spill();
        self.set_key(&T::INFO, std::iter::empty(), NewName::Stop)?;
        let (mut texts, mut range) =
            (Vec::new(), self.cache.key.clone()..key::after_prefix(&self.cache.key));
        while let Some((key, _)) = self.merged(range.clone(), Direction::Forward, 1)?.pop()
            && let Some(Decoded::Text(text)) = self.decode_key(&T::INFO, &key)?.into_iter().next()
        {
            self.set_key(&T::INFO, std::iter::once(key::Part::Text(&text)), NewName::Stop)?;
            range.start = key::after_prefix(&self.cache.key);
            texts.push(text);
        }
        texts.sort();
        Ok(texts)
    }

    /// The one text that is asked for, or else all of the [`first_parts`](Self::first_parts).
    pub fn one_or_all<T: Table>(&mut self, only: &Option<String>) -> Result<Vec<String>> {
        only.clone().map_or_else(|| self.first_parts::<T>(), |it| Ok(vec![it]))
    }

    /// The stored entries in `range`, with the uncommitted changes laid over them.
    fn merged(
        &mut self,
        range: Range<Vec<u8>>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.cache.sort_in(range.start[0]);
        let bounds = (Bound::Included(&range.start[..]), Bound::Excluded(&range.end[..]));
        let mut changes = self.cache.changes.range::<[u8], _>(bounds);
        let is_forward = direction == Direction::Forward;
        let next_change = || if is_forward { changes.next() } else { changes.next_back() };
        let mut changes = std::iter::from_fn(next_change).peekable();
        let (mut stored, mut entries) = (self.source.scan(range, direction).peekable(), Vec::new());
        while entries.len() < limit {
            let order = match (changes.peek(), stored.peek()) {
                (None, None) => break,
                (Some(_), None) => Ordering::Less,
                (Some((changed, _)), Some(Ok((key, _)))) if is_forward => changed[..].cmp(key),
                (Some((changed, _)), Some(Ok((key, _)))) => key[..].cmp(changed),
                _ => Ordering::Greater,
            };
            let unchanged = stored.next_if(|_| order.is_ge()).transpose()?;
            match changes.next_if(|_| order.is_le()) {
                Some((key, change)) => {
                    entries.extend(change.value.clone().map(|it| (key.to_vec(), it)))
                }
                None => entries.extend(unchanged),
            }
        }
        Ok(entries)
    }

    /// Looks up many keys of a table of digests with one call to the store, so that testing for one
    /// that is absent costs nothing later.
    pub fn prefetch<T: Table>(
        &mut self,
        keys: impl Iterator<Item = impl Key<T::Key>>,
    ) -> Result<()> {
        const { assert!(matches!(T::INFO.usage, Usage::Digests)) };
        let mut stored = Vec::new();
        for key in keys {
            self.set_key(&T::INFO, key.parts(), NewName::Stop)?;
            stored.push(StoredKey::from_slice(&self.cache.key));
        }
        stored.sort_unstable();
        let are_present =
            self.source.contains_each(&Vec::from_iter(stored.iter().map(|it| &it[..])))?;
        self.cache.absent_digests.clear();
        (self.cache.absent_digests)
            .extend(stored.into_iter().zip(are_present).filter(|it| !it.1).map(|it| it.0));
        Ok(())
    }

    /// The encoded row at `cache.key`.
    fn stored(&mut self, table: &TableInfo) -> Result<Option<Vec<u8>>> {
        self.cache.sort_in(table.id);
        let WorkspaceCache { changes, digests, absent_digests, .. } = &*self.cache;
        let key = &self.cache.key[..];
        match if table.usage == Usage::Digests { digests.get(key) } else { changes.get(key) } {
            Some(changed) => Ok(changed.value.clone()),
            None if table.usage == Usage::Digests && absent_digests.contains(key) => Ok(None),
            None => self.source.get(key),
        }
    }

    /// Where the cache holds the row at `cache.key`, which is loaded if need be.
    fn slot_index<T: Table>(&mut self) -> Result<usize> {
        debug_assert!(T::INFO.usage == Usage::Aggregates, "{} is not cached", T::INFO.name);
        if let Some(index) = self.cache.index_of_key() {
            return Ok(index);
        }
        let stored = self.stored(&T::INFO)?;
        let row = stored.as_deref().map(|bytes| decode::<T>(&T::INFO, bytes)).transpose()?;
        let size = stored.map_or(0, |bytes| bytes.len());
        Ok(self.cache.load(row.map(|it| Box::new(it) as _), size))
    }
}

fn decode<T: DeserializeOwned>(table: &TableInfo, bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|error| StoreError(format!("a row of {} cannot be read: {error}", table.name)))
}

fn downcast<T: Table>(row: &mut Box<dyn AnyRow>) -> &mut T {
    let row: &mut dyn Any = row.as_mut();
    row.downcast_mut().expect("each table has one row type")
}

/// A table's committed rows in every workspace, each with its workspace. A table of deadlines is
/// read only as far as `until`.
pub fn across_workspaces<T: Table>(
    source: &dyn Source,
    until: Option<Timestamp>,
) -> Result<Vec<(String, T)>> {
    let last = until.iter().flat_map(|it| (it.0 as u64).to_be_bytes());
    let end = key::after_prefix(&Vec::from_iter([T::INFO.id].into_iter().chain(last)));
    let read = |entry: Result<(Vec<u8>, Vec<u8>)>| {
        let (key, value) = entry?;
        Ok((workspace_of(&key).unwrap_or_default().0, decode(&T::INFO, &value)?))
    };
    source.scan(vec![T::INFO.id]..end, Direction::Forward).map(read).collect()
}
