//! Answers and failures kept for a while, one file each, so that processes can share them.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use crate::events::{Analysis, Timestamp, json};
use crate::runtime::private;

const WRITES_BETWEEN_SWEEPS: u32 = 1000;

/// The analysts' cache in a data directory.
pub struct AnswerCache {
    directory: PathBuf,
    writes: AtomicU32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    expires: Timestamp,
    pub answer: Option<String>,
    pub failure: Option<String>,
    pub model: Option<String>,
}

/// What a cache holds.
#[derive(Debug, Default, Serialize)]
pub struct CacheStats {
    pub answers: u64,
    pub failures: u64,
    pub expired: u64,
    pub bytes: u64,
}

impl AnswerCache {
    /// Touches nothing.
    pub fn new(data_directory: &Path) -> Self {
        Self { directory: data_directory.join("analyst").join("cache"), writes: AtomicU32::new(0) }
    }

    pub(super) fn get(&self, key: &str) -> Option<Entry> {
        live(&self.directory.join(key))
    }

    /// A cache that cannot be written costs money and spoils no result, so that is only a warning.
    pub(super) fn put(&self, key: &str, analysis: &Analysis, ttl_ms: u64) {
        let Analysis { answer, failure, model, .. } = analysis.clone();
        let entry = Entry {
            expires: Timestamp(Timestamp::now().0 + ttl_ms as i64 * 1000),
            answer,
            failure,
            model,
        };
        let write = || {
            private::create_dir(&self.directory)?;
            if self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WRITES_BETWEEN_SWEEPS) {
                self.remove(|path| live(path).is_none())?;
            }
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(json::line(&entry).as_bytes())?;
            file.persist(self.directory.join(key)).map(drop).map_err(io::Error::from)
        };
        if let Some(Err(error)) = (ttl_ms > 0).then(write) {
            tracing::warn!("could not write to {}: {error}", self.directory.display());
        }
    }

    /// Reads every entry.
    pub fn stats(&self) -> io::Result<CacheStats> {
        let mut stats = CacheStats::default();
        for path in self.files()? {
            stats.bytes += path.metadata().map_or(0, |it| it.len());
            *match live(&path) {
                Some(Entry { answer: Some(_), .. }) => &mut stats.answers,
                Some(_) => &mut stats.failures,
                None => &mut stats.expired,
            } += 1;
        }
        Ok(stats)
    }

    /// Removes every entry, and says how many there were.
    pub fn clear(&self) -> io::Result<usize> {
        let count = self.files()?.len();
        // The whole folder, since a crash may have left an entry half written.
        absent_is_empty(fs::remove_dir_all(&self.directory)).map(|()| count)
    }

    fn remove(&self, is_unwanted: impl Fn(&Path) -> bool) -> io::Result<usize> {
        let unwanted: Vec<_> = self.files()?.into_iter().filter(|path| is_unwanted(path)).collect();
        unwanted
            .iter()
            .try_for_each(|path| absent_is_empty(fs::remove_file(path)))
            .map(|()| unwanted.len())
    }

    /// Not those that are still being written, whose names start with a dot.
    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let entries =
            fs::read_dir(&self.directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let whole = absent_is_empty(entries)?
            .into_iter()
            .filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
        Ok(whole.map(|it| it.path()).collect())
    }
}

fn live(path: &Path) -> Option<Entry> {
    serde_json::from_slice(&fs::read(path).ok()?)
        .ok()
        .filter(|entry: &Entry| entry.expires > Timestamp::now())
}

pub(super) fn absent_is_empty<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(
        |error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) },
    )
}
