//! The processors' view of their state: typed rows in ordered tables, one workspace at a time.
//!
//! Reads see earlier writes whether or not those are committed, so no result can depend on where a
//! batch ends.

mod cache;
mod key;

use std::any::Any;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use cache::Cache;
use cache::{AnyRow, Slot};
pub use key::{Key, KeyParts};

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
    /// The entries in `range`.
    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_>;
}

/// The value type of one table.
pub trait Row: Serialize + DeserializeOwned + Clone + Send + 'static {
    /// The table's name, as `topology/processors.toml` declares it.
    const TABLE: &'static str;
    /// Whether rows stay decoded in memory. Turn it off for rows that are written once and seldom
    /// read, and for tables that processors scan.
    const CACHED: bool = true;
    /// Turn it off for a table that is neither cached nor ever scanned. Its changes are then held
    /// by hash, which is quicker.
    const ORDERED: bool = true;
}

/// A row found by a scan.
pub struct Found<R> {
    key: Vec<u8>,
    pub row: R,
}

impl<R> Found<R> {
    /// The row's whole key within its table.
    pub fn key(&self) -> KeyParts<'_> {
        KeyParts(&self.key)
    }
}

/// One workspace's tables.
pub struct Projections<'a> {
    cache: &'a mut Cache,
    source: &'a dyn Source,
    workspace: &'a str,
    /// The key in use. Reusing the buffer keeps a cache hit free of allocation.
    key: Vec<u8>,
}

impl<'a> Projections<'a> {
    /// The rows of `source` as changed by `cache`.
    pub fn new(cache: &'a mut Cache, source: &'a dyn Source, workspace: &'a str) -> Self {
        Self { cache, source, workspace, key: Vec::with_capacity(256) }
    }

    /// The same tables, for a shorter while.
    pub fn reborrow(&mut self) -> Projections<'_> {
        Projections::new(self.cache, self.source, self.workspace)
    }

    /// A copy of the row at `key`.
    pub fn get<R: Row>(&mut self, key: impl Key) -> Result<Option<R>> {
        if R::CACHED {
            return self.read(key, R::clone);
        }
        self.set_key::<R>(key);
        self.stored::<R>()?.map(|bytes| decode(&bytes)).transpose()
    }

    /// What `view` makes of the row at `key`, which must be of a cached table.
    pub fn read<R: Row, T>(
        &mut self,
        key: impl Key,
        view: impl FnOnce(&R) -> T,
    ) -> Result<Option<T>> {
        self.set_key::<R>(key);
        self.with_slot::<R, _>(false, |slot| slot.row.as_mut().map(|row| view(downcast(row))))
    }

    /// Changes the row at `key` in place, starting from the default if there is none. The table
    /// must be cached.
    pub fn update<R: Row + Default, T>(
        &mut self,
        key: impl Key,
        change: impl FnOnce(&mut R) -> T,
    ) -> Result<T> {
        self.set_key::<R>(key);
        self.with_slot::<R, _>(true, |slot| {
            change(downcast(slot.row.get_or_insert_with(|| Box::new(R::default()))))
        })
    }

    /// As [`update`](Self::update), for a change that needs other rows. The row is removed unless
    /// `change` gives true.
    pub fn revise<R: Row + Default>(
        &mut self,
        key: impl Key,
        change: impl FnOnce(&mut Self, &mut R) -> Result<bool>,
    ) -> Result<()> {
        self.set_key::<R>(key);
        let index = self.slot_index::<R>()?;
        let mut row =
            self.cache.slot(index, false).row.take().unwrap_or_else(|| Box::new(R::default()));
        let is_kept = change(self, downcast(&mut row))?;
        self.cache.slot(index, true).row = is_kept.then_some(row);
        Ok(())
    }

    /// Removes the row at `key` and hands it over, which spares a copy if it will be put back. The
    /// table must be cached.
    pub fn take<R: Row>(&mut self, key: impl Key) -> Result<Option<R>> {
        self.set_key::<R>(key);
        self.with_slot::<R, _>(true, |slot| {
            let row: Box<dyn Any> = slot.row.take()?;
            Some(*row.downcast().expect("each table has one row type"))
        })
    }

    /// Writes the row at `key`.
    pub fn put<R: Row>(&mut self, key: impl Key, row: R) -> Result<()> {
        self.set(key, Some(row))
    }

    /// Removes the row at `key`.
    pub fn delete<R: Row>(&mut self, key: impl Key) -> Result<()> {
        self.set::<R>(key, None)
    }

    /// Writes the row at `key`, or removes it.
    pub fn set<R: Row>(&mut self, key: impl Key, row: Option<R>) -> Result<()> {
        self.set_key::<R>(key);
        if R::CACHED {
            return self.with_slot::<R, _>(true, |slot| slot.row = row.map(|it| Box::new(it) as _));
        }
        self.cache.change(&self.key, row.map(|it| it.encode()), R::ORDERED);
        Ok(())
    }

    /// The first `limit` rows whose keys start with `prefix`.
    pub fn scan<R: Row>(&mut self, prefix: impl Key, limit: usize) -> Result<Vec<Found<R>>> {
        self.scan_from(prefix, None::<()>, Direction::Forward, limit)
    }

    /// Among the rows whose keys start with `prefix`, the `limit` nearest on one side of the key
    /// `(prefix, place)`, nearest first. With no place, it starts from the far end.
    pub fn scan_from<R: Row>(
        &mut self,
        prefix: impl Key,
        place: Option<impl Key>,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<Found<R>>> {
        const { assert!(R::ORDERED) };
        if R::CACHED {
            self.cache.spill();
        }
        self.set_key::<R>(());
        let table_length = self.key.len();
        prefix.write(&mut self.key);
        let mut range = self.key.clone()..key::after_prefix(&self.key);
        if let Some(place) = place {
            place.write(&mut self.key);
            match direction {
                Direction::Forward => range.start = key::after_prefix(&self.key),
                Direction::Backward => range.end = self.key.clone(),
            }
        }
        (self.merged(range, direction, limit)?.into_iter())
            .map(|(key, value)| {
                Ok(Found { key: key[table_length..].to_vec(), row: decode(&value)? })
            })
            .collect()
    }

    /// The distinct first parts of a table's keys, which must be text, found with one seek each.
    pub fn first_parts<R: Row>(&mut self) -> Result<Vec<String>> {
        let mut parts = Vec::new();
        while let Some(found) = self.scan_from::<R>((), parts.last(), Direction::Forward, 1)?.pop()
        {
            parts.push(found.key().text());
        }
        Ok(parts)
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

    fn set_key<R: Row>(&mut self, key: impl Key) {
        self.key.clear();
        (self.workspace, R::TABLE, key).write(&mut self.key);
    }

    fn stored<R: Row>(&self) -> Result<Option<Vec<u8>>> {
        let Cache { changes, unordered, .. } = &self.cache;
        match if R::ORDERED { changes.get(&self.key) } else { unordered.get(&self.key) } {
            Some(changed) => Ok(changed.clone()),
            None => self.source.get(&self.key),
        }
    }

    fn with_slot<R: Row, T>(
        &mut self,
        will_change: bool,
        action: impl FnOnce(&mut Slot) -> T,
    ) -> Result<T> {
        let index = self.slot_index::<R>()?;
        Ok(action(self.cache.slot(index, will_change)))
    }

    fn slot_index<R: Row>(&mut self) -> Result<usize> {
        debug_assert!(R::CACHED, "{} is not a cached table", R::TABLE);
        if let Some(index) = self.cache.index_of(&self.key) {
            return Ok(index);
        }
        let stored = self.stored::<R>()?;
        let row = stored.as_deref().map(decode::<R>).transpose()?;
        let size = stored.map_or(0, |bytes| bytes.len());
        Ok(self.cache.load(&self.key, row.map(|it| Box::new(it) as _), size))
    }
}

fn decode<R: Row>(bytes: &[u8]) -> Result<R> {
    postcard::from_bytes(bytes)
        .map_err(|error| StoreError(format!("a row of {} cannot be read: {error}", R::TABLE)))
}

fn downcast<R: Row>(row: &mut Box<dyn AnyRow>) -> &mut R {
    let row: &mut dyn Any = row.as_mut();
    row.downcast_mut().expect("each table has one row type")
}

/// The keys of all of a workspace's rows.
pub fn keys_of(workspace: &str) -> Range<Vec<u8>> {
    let mut prefix = Vec::new();
    workspace.write(&mut prefix);
    let end = key::after_prefix(&prefix);
    prefix..end
}

/// The names of the workspaces that have any rows, found with one seek each.
pub fn workspaces(source: &dyn Source) -> Result<Vec<String>> {
    let (mut names, mut start) = (Vec::new(), Vec::new());
    let past_every_key = || vec![u8::MAX; crate::events::limits::NAME_BYTES + 1];
    while let Some(entry) = source.scan(start..past_every_key(), Direction::Forward).next() {
        let name = KeyParts(&entry?.0).text();
        start = keys_of(&name).end;
        names.push(name);
    }
    Ok(names)
}
