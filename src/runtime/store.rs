//! RocksDB: the projections, and the ordered records kept beside them.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    BlockBasedOptions, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompressionType, IteratorMode,
    Options, ReadOptions, WriteBatch, WriteOptions,
};
use tempfile::TempDir;

use super::config::Storage;
use super::{Error, Result};
use crate::processors::projections::{Direction, Entries, Source, StoreError};

/// Large enough that a hot row is rewritten many times before it reaches the disk once.
const PROJECTIONS_BUFFER_BYTES: usize = 32 << 20;
/// The other families only append.
const APPEND_BUFFER_BYTES: usize = 8 << 20;

/// A column family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// By partition: the next journal offset to apply.
    Positions,
    /// The processors' rows.
    Projections,
    /// By [`Position`]: what each event emitted, and its verdict unless it was simply applied.
    Effects,
    /// By [`Position`]. Embedded mode only.
    Journal,
    /// By [`Position`], numbered from 0. Embedded mode only.
    DeadLetters,
}

impl Family {
    const ALL: [Self; 5] =
        [Self::Positions, Self::Projections, Self::Effects, Self::Journal, Self::DeadLetters];

    fn name(self) -> &'static str {
        match self {
            Self::Positions => rocksdb::DEFAULT_COLUMN_FAMILY_NAME,
            Self::Projections => "projections",
            Self::Effects => "effects",
            Self::Journal => "journal",
            Self::DeadLetters => "dead-letters",
        }
    }
}

/// A place in the journal. The embedded journal is partition 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub partition: u32,
    pub offset: u64,
}

impl Position {
    pub fn embedded(offset: u64) -> Self {
        Self { partition: 0, offset }
    }

    pub fn key(self) -> Vec<u8> {
        [&self.partition.to_be_bytes()[..], &self.offset.to_be_bytes()].concat()
    }

    /// The position with which a key starts.
    pub fn from_key(key: &[u8]) -> Self {
        Self {
            partition: big_endian(key.iter().take(4)) as u32,
            offset: big_endian(key.iter().skip(4).take(8)),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "journal[{}]@{}", self.partition, self.offset)
    }
}

fn big_endian<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    bytes.into_iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn torn_key(partition: u32) -> Vec<u8> {
    [b"torn", &partition.to_be_bytes()[..]].concat()
}

/// What a write must survive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Durability {
    /// For the embedded journal, which is the only copy.
    PowerCut,
    /// For a store that can catch up from Kafka.
    Crash,
    /// For a scratch store.
    None,
}

pub struct Store {
    db: DB,
    /// `None` if it is open for reading only.
    durability: Option<Durability>,
    /// After `db`, so that the files go only once it is closed.
    _scratch: Option<TempDir>,
}

impl Store {
    /// Opens or creates a store. With no `durability` it is a read-only view of this moment, which
    /// holds every file open and so stays whole whatever a later writer deletes.
    pub fn open(path: &Path, storage: &Storage, durability: Option<Durability>) -> Result<Self> {
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        options.set_keep_log_file_num(3);
        options.set_max_total_wal_size(4 * PROJECTIONS_BUFFER_BYTES as u64);
        options.set_max_open_files(if durability.is_some() { 512 } else { -1 });

        let cache = rocksdb::Cache::new_lru_cache((storage.block_cache_mib as usize) << 20);
        let families = Family::ALL
            .map(|it| ColumnFamilyDescriptor::new(it.name(), family_options(it, &cache)));
        let opened = match durability {
            Some(_) => DB::open_cf_descriptors(&options, path, families),
            None => DB::open_cf_descriptors_read_only(&options, path, families, false),
        };
        Ok(Self { db: opened.map_err(StoreError::from)?, durability, _scratch: None })
    }

    /// An empty store that is deleted when it is dropped.
    pub fn scratch(storage: &Storage) -> Result<Self> {
        let directory =
            TempDir::with_prefix("portent-").map_err(Error::file(&std::env::temp_dir()))?;
        let mut store = Self::open(directory.path(), storage, Some(Durability::None))?;
        store._scratch = Some(directory);
        Ok(store)
    }

    /// A view of the latest writes, whenever they are made.
    pub fn latest(&self) -> View<'_> {
        View { store: self, snapshot: None, options: ReadOptions::default() }
    }

    /// A view that later writes do not change.
    pub fn snapshot(&self) -> View<'_> {
        let snapshot = self.db.snapshot();
        let mut options = ReadOptions::default();
        options.set_snapshot(&snapshot);
        View { store: self, snapshot: Some(snapshot), options }
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { store: self, writes: WriteBatch::default() }
    }

    /// Makes a consistent copy in a directory that does not exist yet, of links where it can.
    pub fn checkpoint(&self, path: &Path) -> Result<()> {
        let made = Checkpoint::new(&self.db).and_then(|it| it.create_checkpoint(path));
        Ok(made.map_err(StoreError::from)?)
    }

    fn family(&self, family: Family) -> &ColumnFamily {
        self.db.cf_handle(family.name()).expect("every family is opened")
    }
}

impl Drop for Store {
    /// Flushing spares the next command a replay of the write-ahead log, and nothing more.
    fn drop(&mut self) {
        if self.durability.is_some_and(|it| it != Durability::None) {
            for family in Family::ALL {
                let _ = self.db.flush_cf(self.family(family));
            }
        }
    }
}

fn family_options(family: Family, cache: &rocksdb::Cache) -> Options {
    let mut blocks = BlockBasedOptions::default();
    blocks.set_block_cache(cache);
    let mut options = Options::default();
    options.set_write_buffer_size(APPEND_BUFFER_BYTES);
    options.set_compression_type(DBCompressionType::Lz4);
    if family == Family::Projections {
        options.set_write_buffer_size(PROJECTIONS_BUFFER_BYTES);
        // Most reads that reach the store are for an event id that is not there.
        blocks.set_bloom_filter(10.0, false);
        options.set_memtable_whole_key_filtering(true);
        options.set_memtable_prefix_bloom_ratio(0.02);
    }
    options.set_block_based_table_factory(&blocks);
    options
}

/// Writes that land together or not at all.
pub struct Batch<'a> {
    store: &'a Store,
    writes: WriteBatch,
}

impl Batch<'_> {
    pub fn put(&mut self, family: Family, key: &[u8], value: &[u8]) {
        self.writes.put_cf(self.store.family(family), key, value);
    }

    pub fn delete(&mut self, family: Family, key: &[u8]) {
        self.writes.delete_cf(self.store.family(family), key);
    }

    /// Says that a partition's rows are being replaced, or that they are whole again.
    pub fn set_torn(&mut self, partition: u32, is_torn: bool) {
        if is_torn {
            self.put(Family::Positions, &torn_key(partition), &[])
        } else {
            self.delete(Family::Positions, &torn_key(partition))
        }
    }

    /// Writes, if there is enough to be worth it.
    pub fn write_if_large(&mut self) -> Result<()> {
        if self.writes.size_in_bytes() > APPEND_BUFFER_BYTES / 2 { self.write() } else { Ok(()) }
    }

    pub fn set_next_offset(&mut self, partition: u32, offset: u64) {
        self.put(Family::Positions, &partition.to_be_bytes(), &offset.to_be_bytes());
    }

    pub fn write(&mut self) -> Result<()> {
        if self.writes.is_empty() {
            return Ok(());
        }
        let mut options = WriteOptions::default();
        options.set_sync(self.store.durability == Some(Durability::PowerCut));
        options.disable_wal(self.store.durability == Some(Durability::None));
        let written = self.store.db.write_opt(std::mem::take(&mut self.writes), &options);
        Ok(written.map_err(StoreError::from)?)
    }
}

pub struct View<'a> {
    store: &'a Store,
    options: ReadOptions,
    snapshot: Option<rocksdb::Snapshot<'a>>,
}

impl View<'_> {
    pub fn value(&self, family: Family, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.store.db.get_cf_opt(self.store.family(family), key, &self.options)?)
    }

    /// The entries from `start` to the end of the family.
    pub fn entries(&self, family: Family, start: &[u8]) -> Entries<'_> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        self.iterate(family, options, IteratorMode::From(start, rocksdb::Direction::Forward))
    }

    /// The offset after the last one in a family that is keyed by [`Position`].
    pub fn end(&self, family: Family) -> Result<u64> {
        let last =
            self.iterate(family, ReadOptions::default(), IteratorMode::End).next().transpose()?;
        Ok(last.map_or(0, |(key, _)| Position::from_key(&key).offset + 1))
    }

    /// The first journal offset that the projections do not reflect.
    pub fn next_offset(&self, partition: u32) -> Result<u64> {
        Ok(self.value(Family::Positions, &partition.to_be_bytes())?.map_or(0, |it| big_endian(&it)))
    }

    pub fn is_torn(&self, partition: u32) -> Result<bool> {
        Ok(self.value(Family::Positions, &torn_key(partition))?.is_some())
    }

    fn iterate(&self, family: Family, mut options: ReadOptions, mode: IteratorMode) -> Entries<'_> {
        if let Some(snapshot) = &self.snapshot {
            options.set_snapshot(snapshot);
        }
        let entries = self.store.db.iterator_cf_opt(self.store.family(family), options, mode);
        Box::new(entries.map(|entry| Ok(entry.map(|(key, value)| (key.into(), value.into()))?)))
    }
}

impl Source for View<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.value(Family::Projections, key)
    }

    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(range);
        let mode =
            if direction == Direction::Forward { IteratorMode::Start } else { IteratorMode::End };
        self.iterate(Family::Projections, options, mode)
    }
}
