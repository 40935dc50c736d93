//! The folder that holds the projections, in which everything can be dropped and rebuilt.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rocksdb::DBRecoveryMode;

use super::config::Storage;
use super::data_dir::DataDir;
use super::store::{Access, Layout, Store};
use super::{Error, Result, projection_version};

pub struct ProjectionDir(PathBuf);

/// The name of a folder whose projections this version made. No other version looks inside, so each
/// is free to lay them out as it likes.
pub fn version_name() -> String {
    format!("version-{}", projection_version())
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
        Self(directory.projections_path())
    }

    pub fn store_path(&self) -> PathBuf {
        self.0.join(version_name())
    }

    fn damage_mark(&self) -> PathBuf {
        self.0.join("damaged")
    }

    /// Has whoever opens them next start anew.
    pub fn mark_damaged(&self) {
        let _ = fs::write(self.damage_mark(), "");
    }

    pub fn is_marked_damaged(&self) -> bool {
        self.damage_mark().exists()
    }

    /// Opens or creates them. Those that are damaged, or of another version, are dropped first.
    pub fn open(&self, storage: &Storage) -> Result<Store> {
        let path = self.store_path();
        let open = || Store::open(&path, Layout::Projections, Access::Write, storage);
        for other in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if other.path() != path && other.path().is_dir() {
                remove(&other.path())?;
            }
        }
        if !self.is_marked_damaged() {
            match open() {
                Err(error) if error.is_corruption() => tracing::debug!("{error}"),
                opened => return opened,
            }
        }
        tracing::warn!("the projections are damaged, and will be rebuilt from the journal");
        self.discard().and_then(|()| open())
    }

    /// They are moved away first, so that a crash leaves no part of them in use.
    pub fn discard(&self) -> Result<()> {
        let (path, discarded) = (self.store_path(), self.0.join("discarded"));
        remove(&discarded)?;
        if path.exists() {
            fs::rename(&path, &discarded).map_err(Error::file(&path))?;
        }
        let _ = fs::remove_file(self.damage_mark());
        remove(&discarded)
    }
}
