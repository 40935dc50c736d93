//! How much of the record has been acknowledged, in a file apart from it.
//!
//! RocksDB cannot tell a write-ahead log that was cut short from one that a crash interrupted. This
//! count can, because it is written after each batch is synced and before the batch is acknowledged.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::events::json;

/// The file is overwritten in place, which needs no room on the disk. It fits in one sector, so
/// that a power cut leaves the old content or the new.
const FILE_BYTES: usize = 256;

/// How much a record holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub entries: u64,
    /// How many of the entries have been processed. The rest have said nothing yet.
    pub processed: u64,
    /// How many entries have an effect stored.
    pub effects: u64,
    pub letters: u64,
    /// The version of the projections that processes the entries.
    pub version: u32,
}

impl Extent {
    pub fn max(self, other: Self) -> Self {
        Self {
            entries: self.entries.max(other.entries),
            processed: self.processed.max(other.processed),
            effects: self.effects.max(other.effects),
            letters: self.letters.max(other.letters),
            version: self.version.max(other.version),
        }
    }

    fn with_checksum(&self) -> String {
        let text = json::line(self);
        let line = format!("{text} {:.16}", blake3::hash(text.as_bytes()).to_hex().as_str());
        format!("{line:<0$}\n", FILE_BYTES - 1)
    }
}

pub struct Acknowledged(File);

impl Acknowledged {
    /// `None` if the file is missing or damaged.
    pub fn read(path: &Path) -> io::Result<Option<Extent>> {
        let bytes = match fs::read(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let extent = text.split(' ').next().and_then(|it| serde_json::from_str::<Extent>(it).ok());
        Ok(extent.filter(|it| text.starts_with(it.with_checksum().trim_end())))
    }

    /// Opens the file, or makes it whole or not at all.
    pub fn open(path: &Path, extent: &Extent) -> io::Result<Self> {
        if Self::read(path)?.is_some() {
            return File::options().write(true).open(path).map(Self);
        }
        let directory = path.parent().expect("it is in a data directory");
        let mut draft = tempfile::NamedTempFile::new_in(directory)?;
        draft.write_all(extent.with_checksum().as_bytes())?;
        draft.as_file().sync_all()?;
        let file = draft.persist(path)?;
        File::open(directory)?.sync_all().map(|()| Self(file))
    }

    pub fn write(&self, extent: &Extent) -> io::Result<()> {
        self.0.write_all_at(extent.with_checksum().as_bytes(), 0)?;
        self.0.sync_data()
    }
}
