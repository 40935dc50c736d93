//! RocksDB, for the two things that are kept in it: the record, and the projections.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    BlockBasedOptions, ColumnFamily, ColumnFamilyDescriptor, DB, DBCompactionStyle,
    DBCompressionType, DBRecoveryMode, FlushOptions, IteratorMode, Options, ReadOptions,
    WriteBatch, WriteOptions,
};
use tempfile::TempDir;

use super::config::Storage;
use super::memory::Memory;
use super::{Error, Result, private};
use crate::processors::projections::{Direction, Entries, Source, StoreError, Usage};

/// For one family. The projections' families together are also held to a [`Memory`].
const MEMTABLE_BYTES: usize = 8 << 20;
/// Each family of each partition takes one at least, however little is in it.
const ARENA_BYTES: usize = 128 << 10;
/// A compaction reads so far ahead in each of its tables, and holds a table's filter until that ends.
const READAHEAD_BYTES: usize = 256 << 10;
const TABLE_BYTES: u64 = 16 << 20;
/// The record is read in order, or not at all.
const RECORD_CACHE_BYTES: usize = 8 << 20;
/// A family's tables are merged once they are in so many sorted runs, each of which a read may probe.
const SORTED_RUNS: i32 = 6;

/// A column family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// How far the other families reach.
    Positions,
    /// The processors' rows, in a family for each way of using a table.
    Rows(Usage),
    /// Where format 1 kept the processors' rows, in the record itself.
    FormerProjections,
    /// By [`Position`]: what each event emitted, and its verdict unless it was simply applied.
    Effects,
    /// By [`Position`].
    Journal,
    /// By [`Position`], numbered from 0.
    DeadLetters,
}

impl Family {
    /// That of a processor's row.
    pub fn of_row(key: &[u8]) -> Self {
        Self::Rows(Usage::of(key))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Positions => rocksdb::DEFAULT_COLUMN_FAMILY_NAME,
            Self::Rows(Usage::Aggregates) => "aggregates",
            Self::Rows(Usage::History) => "history",
            Self::Rows(Usage::Digests) => "digests",
            Self::Rows(Usage::Deadlines) => "deadlines",
            Self::FormerProjections => "projections",
            Self::Effects => "effects",
            Self::Journal => "journal",
            Self::DeadLetters => "dead-letters",
        }
    }
}

/// What a store holds, which decides what its writes must survive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// The embedded log's only copy. Each write is synced, so it survives a power cut.
    Record,
    /// They have no write-ahead log. A crash takes them back to their last flush, which is
    /// consistent across the families, and the journal gives them the rest again.
    Projections,
}

impl Layout {
    fn families(self) -> &'static [Family] {
        use Family::*;
        match self {
            Self::Record => &[Positions, Effects, Journal, DeadLetters],
            Self::Projections => &[
                Positions,
                Rows(Usage::Aggregates),
                Rows(Usage::History),
                Rows(Usage::Digests),
                Rows(Usage::Deadlines),
                Effects,
            ],
        }
    }
}

/// How a store is opened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// It is created if there is none. RocksDB replays the write-ahead log up to its first fault
    /// and deletes the rest without a word, so a record must be checked by reading it first.
    Write,
    /// A view of this moment, which changes no file. It holds every table open, and so stays whole
    /// whatever a later writer deletes. The mode says what to do at a fault in the write-ahead log.
    Read(DBRecoveryMode),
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

fn restore_marker(partition: u32) -> Vec<u8> {
    [b"torn", &partition.to_be_bytes()[..]].concat()
}

pub struct Store {
    db: DB,
    layout: Layout,
    access: Access,
    pub memory: Memory,
    /// After `db`, so that the files go only once it is closed.
    scratch: Option<TempDir>,
}

impl Store {
    /// A family that is missing is created, or with read access taken to be empty.
    pub fn open(
        path: &Path,
        layout: Layout,
        access: Access,
        memory: impl Into<Memory>,
    ) -> Result<Self> {
        let (mut options, memory) = (Options::default(), memory.into());
        options.set_keep_log_file_num(3);
        options.set_atomic_flush(true);
        options.set_compaction_readahead_size(READAHEAD_BYTES);
        let cache = match layout {
            Layout::Projections => {
                options.set_write_buffer_manager(&memory.memtables);
                memory.blocks.clone()
            }
            Layout::Record => rocksdb::Cache::new_lru_cache(RECORD_CACHE_BYTES),
        };
        let describe =
            |&it: &Family| ColumnFamilyDescriptor::new(it.name(), family_options(it, &cache));
        let present = DB::list_cf(&options, path);
        let is_present = |family: &Family| present.iter().flatten().any(|it| it == family.name());
        let opened = match access {
            Access::Write => {
                private::create_dir(path).map_err(Error::file(path))?;
                options.create_if_missing(true);
                options.create_missing_column_families(true);
                options.set_max_open_files(256);
                // RocksDB writes only with every family open, and format 1 kept its projections in the record.
                let former = Some(&Family::FormerProjections)
                    .filter(|it| layout == Layout::Record && is_present(it));
                DB::open_cf_descriptors(
                    &options,
                    path,
                    layout.families().iter().chain(former).map(describe),
                )
            }
            Access::Read(recovery) => {
                // RocksDB makes a missing directory even to read it, and would leave it open to all.
                let _ = private::create_dir(path);
                options.set_wal_recovery_mode(recovery);
                options.set_max_open_files(-1);
                let families = layout.families().iter().filter(|it| is_present(it));
                DB::open_cf_descriptors_read_only(&options, path, families.map(describe), false)
            }
        };
        Ok(Self { db: opened.map_err(StoreError::from)?, layout, access, memory, scratch: None })
    }

    /// An empty store that is deleted when it is dropped.
    pub fn scratch(layout: Layout, storage: &Storage) -> Result<Self> {
        let directory = private::temporary_dir().map_err(Error::file(&std::env::temp_dir()))?;
        let mut store = Self::open(directory.path(), layout, Access::Write, storage)?;
        store.scratch = Some(directory);
        Ok(store)
    }

    /// Has RocksDB make a new MANIFEST from the tables and logs at `path`. It sets aside a whole
    /// table for one bad block, so give it a copy.
    pub fn rebuild_manifest(path: &Path) -> Result<()> {
        Ok(DB::repair(&Options::default(), path).map_err(StoreError::from)?)
    }

    /// Makes a store with the families of format 1 and no table, so that its write-ahead log can be
    /// read without its MANIFEST. That log names a family by the order in which it was created.
    pub fn create_as_format_1(path: &Path) -> Result<()> {
        use Family::*;
        let mut options = Options::default();
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        let names = [Positions, FormerProjections, Effects, Journal, DeadLetters].map(Family::name);
        Ok(DB::open_cf(&options, path, names).map(drop).map_err(StoreError::from)?)
    }

    pub fn has(&self, family: Family) -> bool {
        self.db.cf_handle(family.name()).is_some()
    }

    pub fn drop_family(&mut self, family: Family) -> Result<()> {
        Ok(self.db.drop_cf(family.name()).map_err(StoreError::from)?)
    }

    /// RocksDB's count of a family's keys, from the tables' own totals. It reads no key.
    pub fn estimated_keys(&self, family: Family) -> Option<u64> {
        let family = self.db.cf_handle(family.name())?;
        self.db.property_int_value_cf(family, rocksdb::properties::ESTIMATE_NUM_KEYS).ok()?
    }

    pub fn is_scratch(&self) -> bool {
        self.scratch.is_some()
    }

    /// Moves what is in memory to tables, for all families at once.
    pub fn flush(&self) -> Result<()> {
        self.flush_all(true)
    }

    /// As [`flush`](Self::flush), in the background.
    pub fn start_a_flush(&self) -> Result<()> {
        self.flush_all(false)
    }

    fn flush_all(&self, waits: bool) -> Result<()> {
        let mut options = FlushOptions::default();
        options.set_wait(waits);
        let families = Vec::from_iter(self.layout.families().iter().map(|&it| self.family(it)));
        Ok(self.db.flush_cfs_opt(&families, &options).map_err(StoreError::from)?)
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
        self.db.cf_handle(family.name()).expect("a writer opens every family")
    }
}

impl Drop for Store {
    /// Flushing spares the next command a replay, and nothing more.
    fn drop(&mut self) {
        if self.access == Access::Write && !self.is_scratch() {
            let _ = self.flush();
        }
    }
}

fn family_options(family: Family, cache: &rocksdb::Cache) -> Options {
    let mut blocks = BlockBasedOptions::default();
    blocks.set_block_cache(cache);
    let mut options = Options::default();
    options.set_write_buffer_size(MEMTABLE_BYTES);
    options.set_compression_type(DBCompressionType::Lz4);
    if let Family::Rows(usage) = family {
        options.set_arena_block_size(ARENA_BYTES);
        options.set_target_file_size_base(TABLE_BYTES);
        // Keys are spread all over, so levels would rewrite the whole family for every few tables.
        options.set_compaction_style(DBCompactionStyle::Universal);
        options.set_level_zero_file_num_compaction_trigger(SORTED_RUNS);
        match usage {
            // Digests look random, and aggregates are mostly fractions that are soon written again.
            Usage::Digests | Usage::Aggregates => {
                options.set_compression_type(DBCompressionType::None)
            }
            // A scan steps over every deleted row until a compaction has dropped it.
            Usage::Deadlines => options.add_compact_on_deletion_collector_factory(1024, 512, 0.0),
            Usage::History => {}
        }
        // Most reads that reach the store are for a row that is not there.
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
    pub fn set_restoring(&mut self, partition: u32, is_restoring: bool) {
        if is_restoring {
            self.put(Family::Positions, &restore_marker(partition), &[])
        } else {
            self.delete(Family::Positions, &restore_marker(partition))
        }
    }

    pub fn set_next_offset(&mut self, partition: u32, offset: u64) {
        self.put(Family::Positions, &partition.to_be_bytes(), &offset.to_be_bytes());
    }

    pub fn write(&mut self) -> Result<()> {
        if self.writes.is_empty() {
            return Ok(());
        }
        let mut options = WriteOptions::default();
        let is_durable = self.store.layout == Layout::Record && !self.store.is_scratch();
        options.set_sync(is_durable);
        options.disable_wal(!is_durable);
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
        let Some(family) = self.store.db.cf_handle(family.name()) else {
            return Ok(None);
        };
        Ok(self.store.db.get_cf_opt(family, key, &self.options)?)
    }

    /// The entries from `start` to the end of the family.
    pub fn entries(&self, family: Family, start: &[u8]) -> Entries<'_> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        self.iterate(family, options, IteratorMode::From(start, rocksdb::Direction::Forward))
    }

    /// All of the processors' rows, in the order of their keys.
    pub fn rows(&self) -> Entries<'_> {
        Box::new(Usage::ALL.into_iter().flat_map(|it| self.entries(Family::Rows(it), &[])))
    }

    /// The offset after the last one in a family that is keyed by [`Position`].
    pub fn end(&self, family: Family) -> Result<u64> {
        let last =
            self.iterate(family, ReadOptions::default(), IteratorMode::End).next().transpose()?;
        Ok(last
            .filter(|it| !it.0.is_empty())
            .map_or(0, |(key, _)| Position::from_key(&key).offset + 1))
    }

    /// The first journal offset that the projections do not reflect.
    pub fn next_offset(&self, partition: u32) -> Result<u64> {
        Ok(self.value(Family::Positions, &partition.to_be_bytes())?.map_or(0, |it| big_endian(&it)))
    }

    pub fn is_restoring(&self, partition: u32) -> Result<bool> {
        Ok(self.value(Family::Positions, &restore_marker(partition))?.is_some())
    }

    /// Reads every block, which checks its checksum.
    pub fn read_all(&self) -> Result<()> {
        let mut all = self.store.layout.families().iter().flat_map(|&it| self.entries(it, &[]));
        Ok(all.try_for_each(|entry| entry.map(drop))?)
    }

    fn iterate(&self, family: Family, mut options: ReadOptions, mode: IteratorMode) -> Entries<'_> {
        if let Some(snapshot) = &self.snapshot {
            options.set_snapshot(snapshot);
        }
        let Some(family) = self.store.db.cf_handle(family.name()) else {
            return Box::new(std::iter::empty());
        };
        let entries = self.store.db.iterator_cf_opt(family, options, mode);
        Box::new(entries.map(|entry| Ok(entry.map(|(key, value)| (key.into(), value.into()))?)))
    }
}

impl Source for View<'_> {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        self.value(Family::of_row(key), key)
    }

    fn contains_each(&self, keys: &[&[u8]]) -> Result<Vec<bool>, StoreError> {
        let family = self.store.family(Family::of_row(keys.first().map_or(&[], |it| it)));
        let found = self.store.db.batched_multi_get_cf_opt(family, keys, true, &self.options);
        found.into_iter().map(|it| Ok(it?.is_some())).collect()
    }

    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_> {
        let (mut options, family) = (ReadOptions::default(), Family::of_row(&range.start));
        options.set_iterate_range(range);
        let mode =
            if direction == Direction::Forward { IteratorMode::Start } else { IteratorMode::End };
        self.iterate(family, options, mode)
    }
}
