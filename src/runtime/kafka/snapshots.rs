//! RocksDB checkpoints in a directory that the servers share, so that a restore need not read the
//! whole journal. A snapshot is one partition's local copy as it once was, so it too trails Kafka.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::cluster::Cluster;
use crate::events::Timestamp;
use crate::processors::projections::StoreError;
use crate::runtime::config::Storage;
use crate::runtime::store::Store;
use crate::runtime::{Error, Result, private, projection_dir, projection_version, random_id};

/// In a snapshot: the next offset of its partition. It was read just before the checkpoint was
/// made, and serves only to choose.
const OFFSET: &str = "offset";
/// How long a snapshot that another has overtaken is left for whoever is reading it.
const GRACE_MICROS: i64 = 600_000_000;
/// So many of the overtaken are left at most.
const OVERTAKEN_KEPT: usize = 2;

/// Those of one journal and one version of the projections.
pub struct Snapshots(PathBuf);

pub struct Snapshot {
    pub path: PathBuf,
    pub offset: u64,
}

impl Snapshots {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let of_the_journal = cluster.config.snapshot_dir.as_ref()?.join(cluster.journal_name());
        private::restrict(&of_the_journal);
        Some(Self(of_the_journal.join(projection_dir::version_name())))
    }

    fn folder(&self, partition: u32) -> PathBuf {
        self.0.join(projection_dir::partition_name(partition))
    }

    fn entries(&self, partition: u32) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.folder(partition)).into_iter().flatten().flatten().map(|it| it.path())
    }

    /// The one that reaches furthest is last. One that is half made or half removed has no offset,
    /// and is left out.
    pub fn list(&self, partition: u32) -> Vec<Snapshot> {
        let read = |path: PathBuf| {
            Some(Snapshot {
                offset: fs::read_to_string(path.join(OFFSET)).ok()?.parse().ok()?,
                path,
            })
        };
        let mut all = Vec::from_iter(self.entries(partition).filter_map(read));
        all.sort_by_key(|it| it.offset);
        all
    }

    pub fn remove_every_version(self) -> Result<()> {
        self.0.parent().map_or(Ok(()), projection_dir::remove)
    }

    /// No server of this version can use them, and they hold all that the projections held.
    fn remove_earlier_versions(&self) {
        let earlier = (1..projection_version()).map(|version| format!("version-{version}"));
        for name in earlier.chain(["format-1".to_owned()]) {
            let _ = fs::remove_dir_all(self.0.with_file_name(name));
        }
    }

    /// Makes one of a store that has reached `offset`, unless another reaches as far.
    pub fn take(&self, store: &Store, partition: u32, offset: u64) -> Result<()> {
        let (folder, overtaken) = (self.folder(partition), self.list(partition));
        if offset <= overtaken.last().map_or(0, |it| it.offset) {
            return Ok(());
        }
        let now = Timestamp::now().0;
        let made = folder.join(format!("{now:020}-{}", &random_id()[..8]));
        private::create_dir(&folder).map_err(Error::file(&folder))?;
        store.checkpoint(&made)?;
        private::restrict(&made);
        fs::write(made.join(OFFSET), offset.to_string()).map_err(Error::file(&folder))?;

        self.remove_earlier_versions();
        let oldest_kept = folder.join(format!("{:020}", now - GRACE_MICROS));
        let surplus = &overtaken[..overtaken.len().saturating_sub(OVERTAKEN_KEPT)];
        for path in self.entries(partition) {
            if path < oldest_kept || surplus.iter().any(|it| it.path == path) {
                // Another server may be removing it too.
                let _ = fs::remove_file(path.join(OFFSET));
                let _ = fs::remove_dir_all(path);
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// Makes a store of it at `draft`. Tables never change, so they can be linked. One that proves
    /// to be damaged is withdrawn, so that it is not chosen again.
    pub fn copy_to(&self, draft: &Path, partition: u32) -> Result<()> {
        let copy = || -> io::Result<()> {
            let _ = fs::remove_dir_all(draft);
            private::create_dir(draft)?;
            for entry in fs::read_dir(&self.path)? {
                let (from, to) = entry.map(|it| (it.path(), draft.join(it.file_name())))?;
                if from.extension().is_none_or(|it| it != "sst")
                    || fs::hard_link(&from, &to).is_err()
                {
                    fs::copy(from, to)?;
                }
            }
            fs::remove_file(draft.join(OFFSET))
        };
        copy().map_err(Error::file(&self.path))?;
        check(draft, partition).inspect_err(|error| {
            if error.is_corruption() {
                let _ = fs::remove_file(self.path.join(OFFSET));
            }
        })
    }
}

/// It reads every block, since a table may be the very file that a local copy found damaged.
fn check(path: &Path, partition: u32) -> Result<()> {
    let store = projection_dir::read(path, &Storage::default())?;
    if store.latest().is_restoring(partition)? {
        return Err(StoreError("it was taken in the middle of a rebuild".into()).into());
    }
    store.latest().read_all()
}
