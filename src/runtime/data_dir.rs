//! A data directory: its format version, who holds it, and how to reach a server that does.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Error, Result, private, random_id};

/// Raise it with any change to the record or to the directory's layout, and migrate the directories
/// of earlier versions. Projections have a version of their own.
const FORMAT_VERSION: u32 = 2;

const MANIFEST: &str = "manifest.json";
const SERVER: &str = "server.json";
/// The embedded log's journal, outputs and dead letters.
const RECORD: &str = "store";
const ACKNOWLEDGED: &str = "acknowledged";
const PROJECTIONS: &str = "projections";
const RESTORING: &str = "restoring";

/// How the names of Portent's own files and folders in a data directory start.
const OWN_NAMES: &[&str] = &[
    MANIFEST,
    SERVER,
    RECORD,
    ACKNOWLEDGED,
    PROJECTIONS,
    RESTORING,
    "analyst",
    "checkouts",
    "config",
    "damaged",
    "erase",
    "kafka",
    "lock",
    "notifications",
    "repair",
    "sync",
    ".gitignore",
    ".tmp",
];

/// Written once the store exists, so that a directory with one and no store has lost it.
#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Names this directory's holder to Kafka, the same across restarts.
    instance: String,
}

/// How other commands reach the server that holds the directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerAddress {
    pub url: String,
    pub token: String,
}

/// A directory that may or may not exist yet.
#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    /// Touches nothing.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether a log has been created here, whatever has become of it.
    pub fn has_data(&self) -> Result<bool> {
        self.manifest()?;
        let has_records =
            || ["sst", "log"].iter().flat_map(|it| self.sizes_in_record(it)).any(|it| it > 0);
        Ok(self.has_a_manifest()
            || self.acknowledged_path().exists()
            || self.projections_path().exists()
            || has_records())
    }

    /// Whether a restore began here and did not finish, so that the log holds only part of a backup.
    pub(crate) fn is_restoring(&self) -> bool {
        self.0.join(RESTORING).exists()
    }

    pub(crate) fn set_restoring(&self, is_restoring: bool) -> Result<()> {
        let path = self.0.join(RESTORING);
        if is_restoring {
            self.write(RESTORING, &true)
        } else {
            fs::remove_file(&path).map_err(Error::file(&path))
        }
    }

    /// The sizes of the record's files with some extension.
    pub(super) fn sizes_in_record(&self, extension: &str) -> Vec<u64> {
        let files = fs::read_dir(self.record_path()).into_iter().flatten().flatten();
        let wanted = files.filter(|it| it.path().extension().is_some_and(|it| it == extension));
        wanted.map(|it| it.metadata().map_or(0, |it| it.len())).collect()
    }

    /// Closes what Portent keeps here to other users. The directory itself is closed too, unless it
    /// also holds files that are not Portent's, as a home directory or `/tmp` does.
    pub fn make_private(&self) {
        let Ok(entries) = fs::read_dir(&self.0) else {
            return;
        };
        let is_own = |name: &str| {
            let is_of = |own| {
                name.strip_prefix(own).is_some_and(|rest: &str| {
                    rest.is_empty()
                        || own == ".tmp"
                        || (["damaged", "erase", "repair"].contains(&own) && rest.starts_with('-'))
                })
            };
            OWN_NAMES.iter().copied().any(is_of)
        };
        let (own, others): (Vec<_>, Vec<_>) =
            entries.flatten().partition(|it| is_own(&it.file_name().to_string_lossy()));
        if others.iter().all(|it| it.file_name() == "lost+found") {
            private::restrict(&self.0);
        }
        own.iter().for_each(|it| private::restrict(&it.path()));
    }

    /// The folders in which repairs have left copies of the record.
    pub(crate) fn kept_by_repairs(&self) -> Vec<PathBuf> {
        let is_one = |name: &str| match name.split_once('-') {
            Some(("damaged", time)) => time.parse::<i64>().is_ok(),
            Some(("repair", stage)) => ["draft", "ready"].contains(&stage),
            _ => false,
        };
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.filter(|it| is_one(&it.file_name().to_string_lossy())).map(|it| it.path()).collect()
    }

    pub(super) fn record_path(&self) -> PathBuf {
        self.0.join(RECORD)
    }

    pub(super) fn acknowledged_path(&self) -> PathBuf {
        self.0.join(ACKNOWLEDGED)
    }

    pub(super) fn projections_path(&self) -> PathBuf {
        self.0.join(PROJECTIONS)
    }

    /// Whether a store was made here, whatever has become of it.
    pub(super) fn has_a_manifest(&self) -> bool {
        self.0.join(MANIFEST).exists()
    }

    /// Creates the directory and takes it, unless another process holds it.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let manifest = self.manifest()?;
        private::create_dir(&self.0).map_err(Error::file(&self.0))?;
        let path = self.0.join("lock");
        let file =
            File::options().create(true).append(true).open(&path).map_err(Error::file(&path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(cause)) => return Err(Error::file(&path)(cause)),
        }
        // Another process may have created the log since the first look.
        let manifest = if manifest.is_some() { manifest } else { self.manifest()? };
        let instance = manifest.map_or_else(random_id, |it| it.instance);
        let lock = Lock { directory: self.clone(), instance, _file: file };
        lock.withdraw_server();
        super::embedded::replacement::settle(self)?;
        self.make_private();
        Ok(Some(lock))
    }

    /// The address that the holder left, if it is a server.
    pub fn server(&self) -> Result<Option<ServerAddress>> {
        self.read(SERVER)
    }

    /// Tells other commands where to find the server that holds the directory.
    pub fn announce_server(&self, address: &ServerAddress) -> Result<()> {
        self.write(SERVER, address)
    }

    /// A small record that is kept beside the log, such as how far a tracker has been read.
    pub(crate) fn note<T: DeserializeOwned>(&self, kind: &str, key: &[&str]) -> Result<Option<T>> {
        self.read(&note_name(kind, key))
    }

    pub(crate) fn keep_note(&self, kind: &str, key: &[&str], value: &impl Serialize) -> Result<()> {
        self.manifest()?;
        private::create_dir(&self.0.join(kind)).map_err(Error::file(&self.0))?;
        self.write(&note_name(kind, key), value)
    }

    /// One that is damaged counts as missing. It holds nothing that cannot be made again.
    fn manifest(&self) -> Result<Option<Manifest>> {
        let manifest = match self.read::<Manifest>(MANIFEST) {
            Err(Error::File { cause, .. })
                if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
            {
                None
            }
            read => read?,
        };
        match manifest {
            Some(Manifest { format, .. }) if format > FORMAT_VERSION => {
                Err(Error::Halted(format!(
                    "{} says format {format}, and this Portent reads up to {FORMAT_VERSION}; use a newer Portent",
                    self.0.join(MANIFEST).display()
                )))
            }
            manifest => Ok(manifest),
        }
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            read => read
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .map_err(Error::file(&path)),
        }
    }

    /// Whole or not at all, and readable by the owner alone.
    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.0.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(&serde_json::to_vec(value)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            File::open(path.parent().unwrap_or(&self.0))?.sync_all()
        };
        write().map_err(Error::file(&path))
    }
}

fn note_name(kind: &str, key: &[&str]) -> String {
    format!("{kind}/{:.24}.json", blake3::hash(key.join("\0").as_bytes()).to_hex().as_str())
}

/// Holds a data directory. The operating system lets go of it when the process ends, however it ends.
pub struct Lock {
    directory: DataDir,
    instance: String,
    _file: File,
}

impl Lock {
    pub(super) fn instance(&self) -> &str {
        &self.instance
    }

    pub(super) fn directory(&self) -> &DataDir {
        &self.directory
    }

    /// Says that the directory has a store of this format. Earlier releases refuse it from then on.
    pub(super) fn write_manifest(&self) -> Result<()> {
        if self.directory.manifest()?.is_some_and(|it| it.format == FORMAT_VERSION) {
            return Ok(());
        }
        // The default directory is usually inside a checkout. One with another name may be the user's own.
        if self.directory.0.ends_with(".portent") {
            let ignore = self.directory.0.join(".gitignore");
            fs::write(&ignore, "*\n").map_err(Error::file(&ignore))?;
        }
        let manifest = Manifest { format: FORMAT_VERSION, instance: self.instance.clone() };
        self.directory.write(MANIFEST, &manifest)
    }

    fn withdraw_server(&self) {
        // Usually there is no such file.
        let _ = fs::remove_file(self.directory.0.join(SERVER));
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.withdraw_server();
    }
}
