//! The processors' view of their state: typed rows in ordered tables, one workspace at a time.
//!
//! Reads see earlier writes whether or not those are committed, so no result can depend on where a
//! batch ends.

mod cache;
mod key;
mod memory;
mod names;
mod table;
#[cfg(test)]
mod tests;
mod writes;

use std::any::Any;
use std::ops::Range;

use serde::de::DeserializeOwned;

use cache::AnyRow;
pub use cache::Cache;
pub use key::{Columns, Decoded, Key, Prefix, columns};
pub use memory::MemorySource;
pub use names::NAME_TABLES;
use names::NewName;
pub use table::{Table, TableInfo, Usage, workspace_of};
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
pub trait Source {
    /// The value at `key`.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;
    /// The entries in `range`, which lies within one table.
    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_>;

    /// Whether there is a row at each key. The keys are of one table, and in order.
    fn contains_each(&self, keys: &[Vec<u8>]) -> Result<Vec<bool>> {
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
    cache: &'a mut Cache,
    source: &'a dyn Source,
    workspace: &'a str,
}

impl<'a> Projections<'a> {
    /// The rows of `source` as changed by `cache`.
    pub fn new(cache: &'a mut Cache, source: &'a dyn Source, workspace: &'a str) -> Self {
        Self { cache, source, workspace }
    }

    /// The same tables, for a shorter while.
    pub fn reborrow(&mut self) -> Projections<'_> {
        Projections::new(self.cache, self.source, self.workspace)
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

    /// The stored entries in `range`, with the uncommitted changes laid over them.
    fn merged(
        &self,
        range: Range<Vec<u8>>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let changes = &self.cache.changes;
        let written = (changes.range(range.clone()))
            .filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
        let mut entries: Vec<_> = match direction {
            Direction::Forward => written.take(limit).collect(),
            Direction::Backward => written.rev().take(limit).collect(),
        };
        let is_changed = changes.range(range.clone()).next().is_some();
        let unchanged = (self.source.scan(range, direction)).filter(|entry| {
            !is_changed || !entry.as_ref().is_ok_and(|(key, _)| changes.contains_key(key))
        });
        for entry in unchanged.take(limit) {
            entries.push(entry?);
        }
        entries.sort();
        if direction == Direction::Backward {
            entries.reverse();
        }
        entries.truncate(limit);
        Ok(entries)
    }

    /// The encoded row at `cache.key`.
    fn stored(&self, table: &TableInfo) -> Result<Option<Vec<u8>>> {
        let Cache { key, changes, digests, absent_digests, .. } = &self.cache;
        match if table.usage == Usage::Digests { digests.get(key) } else { changes.get(key) } {
            Some(changed) => Ok(changed.clone()),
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

/// Looks up many keys of a table of digests with one call to the store, so that testing for one that
/// is absent costs nothing later. Each key comes with its workspace.
pub fn prefetch<'a, T: Table>(
    cache: &mut Cache,
    source: &dyn Source,
    keys: impl Iterator<Item = (&'a str, impl Key<T::Key>)>,
) -> Result<()> {
    const { assert!(matches!(T::INFO.usage, Usage::Digests)) };
    let mut stored = Vec::new();
    for (workspace, key) in keys {
        Projections::new(cache, source, workspace).set_key(&T::INFO, key.parts(), NewName::Stop)?;
        stored.push(cache.key.clone());
    }
    stored.sort_unstable();
    let are_present = source.contains_each(&stored)?;
    cache.absent_digests.clear();
    cache
        .absent_digests
        .extend(stored.into_iter().zip(are_present).filter(|it| !it.1).map(|it| it.0));
    Ok(())
}
