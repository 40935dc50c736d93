//! Puts a new record in the place of a directory's own, and removes every copy of the old one.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use super::{EmbeddedLog, Home};
use crate::runtime::backup::Backup;
use crate::runtime::data_dir::DataDir;
use crate::runtime::{Error, Progress, Result, injected, projection_dir};

/// The new record is made in the first folder. Giving it the second name is what commits it.
const DRAFT: &str = "erase-draft";
const READY: &str = "erase-ready";

impl EmbeddedLog {
    /// Replaces all that it holds with a backup's contents. After a crash, the next holder of the
    /// directory finds either the old contents or the new.
    pub fn replace_with(
        self,
        backup: &mut Backup<impl Read + Seek>,
        progress: Progress,
    ) -> Result<()> {
        let Self { home: Home::Held(lock), storage, stores, .. } = self else {
            return Err(Error::Halted(
                "only a log that holds its directory can be replaced".into(),
            ));
        };
        drop(stores);
        let (path, draft) = (lock.directory().path(), lock.directory().path().join(DRAFT));
        let taken = || Error::Halted(format!("another process holds {}", draft.display()));
        let filled = (DataDir::new(&draft).try_lock()?.ok_or_else(taken))
            .and_then(|lock| Self::open(lock, &storage))
            .and_then(|log| backup.restore(&log, &|| Ok(()), progress));
        injected::reach("erase", "drafted");
        let committed = filled.and_then(|_| {
            (sync(&draft).and_then(|()| fs::rename(&draft, path.join(READY))))
                .and_then(|()| sync(path))
                .map_err(Error::file(&draft))
        });
        committed.and(settle(lock.directory()))
    }
}

/// Finishes a replacement that was committed, and drops one that was not. Each step can be repeated.
pub fn settle(directory: &DataDir) -> Result<()> {
    let (path, new) = (directory.path(), DataDir::new(directory.path().join(READY)));
    projection_dir::remove(&path.join(DRAFT))?;
    if !new.path().exists() {
        return Ok(());
    }
    for place in [DataDir::projections_path, DataDir::record_path, DataDir::acknowledged_path] {
        let (from, to) = (place(&new), place(directory));
        if from.is_dir() {
            projection_dir::remove(&to)?;
        }
        injected::reach("erase", "removed");
        if from.exists() {
            fs::rename(&from, &to).map_err(Error::file(&to))?;
        }
    }
    directory.kept_by_repairs().iter().try_for_each(|it| projection_dir::remove(it))?;
    sync(path).map_err(Error::file(path))?;
    projection_dir::remove(new.path())
}

fn sync(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}
