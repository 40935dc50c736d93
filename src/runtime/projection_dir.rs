//! The folder that holds the projections, in which everything can be dropped and rebuilt.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rocksdb::DBRecoveryMode;

use super::config::Storage;
use super::data_dir::DataDir;
use super::memory::Memory;
use super::store::{Access, Layout, Store};
use super::{Error, Result, private, projection_version};

pub struct ProjectionDir {
    root: PathBuf,
    /// On Kafka, each partition has a store of its own.
    partition: Option<u32>,
}

/// The name of a folder whose projections this version made. No other version looks inside, so each
/// is free to lay them out as it likes.
pub fn version_name() -> String {
    format!("version-{}", projection_version())
}

pub fn partition_name(partition: u32) -> String {
    format!("partition-{partition}")
}

/// Opens projections that this version made, for reading.
pub fn read(path: &Path, storage: &Storage) -> Result<Store> {
    Store::open(path, Layout::Projections, Access::Read(DBRecoveryMode::PointInTime), storage)
}

/// Removes a folder, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::file(path)(cause)),
        _ => Ok(()),
    }
}

impl ProjectionDir {
    pub fn of(directory: &DataDir) -> Self {
        Self { root: directory.projections_path(), partition: None }
    }

    pub fn of_partition(directory: &DataDir, partition: u32) -> Self {
        Self { partition: Some(partition), ..Self::of(directory) }
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.root.join(self.partition.map_or(name.to_owned(), |it| format!("{name}-{it}")))
    }

    pub fn store_path(&self) -> PathBuf {
        let path = self.root.join(version_name());
        self.partition.iter().fold(path, |path, it| path.join(partition_name(*it)))
    }

    /// Has whoever opens them next start anew.
    pub fn mark_damaged(&self) {
        let _ = fs::write(self.beside("damaged"), "");
    }

    pub fn is_marked_damaged(&self) -> bool {
        self.beside("damaged").exists()
    }

    /// Drops those of other versions, and whatever a crash left half made.
    pub fn remove_others(&self) -> Result<()> {
        let all = fs::read_dir(&self.root).into_iter().flatten().flatten().map(|it| it.path());
        all.filter(|it| it.is_dir() && !it.ends_with(version_name())).try_for_each(|it| remove(&it))
    }

    /// Opens or creates them. Those that are damaged are dropped first.
    pub fn open(&self, memory: &Memory) -> Result<Store> {
        let path = self.store_path();
        let open = || Store::open(&path, Layout::Projections, Access::Write, memory.clone());
        self.discard_if_marked()?;
        match open() {
            Err(error) if error.is_corruption() => {
                tracing::debug!("{error}");
                self.discard_as_damaged().and_then(|()| open())
            }
            opened => opened,
        }
    }

    pub fn discard_if_marked(&self) -> Result<()> {
        if self.is_marked_damaged() { self.discard_as_damaged() } else { Ok(()) }
    }

    fn discard_as_damaged(&self) -> Result<()> {
        tracing::warn!("the projections are damaged, and will be rebuilt from the journal");
        self.discard()
    }

    /// They are moved away first, so that a crash leaves no part of them in use.
    pub fn discard(&self) -> Result<()> {
        let (path, discarded) = (self.store_path(), self.beside("discarded"));
        remove(&discarded)?;
        if path.exists() {
            fs::rename(&path, &discarded).map_err(Error::file(&path))?;
        }
        let _ = fs::remove_file(self.beside("damaged"));
        remove(&discarded)
    }

    /// Where a store is put together before it [takes their place](Self::adopt_draft).
    pub fn draft_path(&self) -> PathBuf {
        self.beside("draft")
    }

    /// They must have been discarded.
    pub fn adopt_draft(&self) -> Result<()> {
        let path = self.store_path();
        (private::create_dir(&self.root.join(version_name())))
            .and_then(|()| fs::rename(self.draft_path(), &path))
            .map_err(Error::file(&path))
    }
}
