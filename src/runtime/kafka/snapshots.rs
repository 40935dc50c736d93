//! RocksDB checkpoints in a directory that the servers share, so that a restore need not read the
//! whole journal. A snapshot is a local copy as it once was, so it too trails Kafka.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::cluster::Cluster;
use crate::events::Timestamp;
use crate::processors::projections::{self, Direction, Source, StoreError, Usage};
use crate::runtime::config::Storage;
use crate::runtime::store::{Family, Position, Store, View};
use crate::runtime::{Error, Result, private, projection_dir, projection_version, random_id};

/// In a snapshot: the next offset of each partition, as JSON. It was read just before the
/// checkpoint was made, and serves only to choose.
const POSITIONS: &str = "positions.json";
/// How long a snapshot that others have overtaken is left for whoever is reading it.
const GRACE_MICROS: i64 = 600_000_000;
/// So many of the overtaken are left at most.
const OVERTAKEN_KEPT: usize = 2;

pub struct Snapshots(PathBuf);

pub struct Snapshot {
    pub path: PathBuf,
    pub positions: Vec<u64>,
}

impl Snapshots {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let of_the_journal = cluster.config.snapshot_dir.as_ref()?.join(cluster.journal_name());
        private::restrict(&of_the_journal);
        Some(Self(of_the_journal.join(projection_dir::version_name())))
    }

    /// The oldest first. One that is half made or half removed has no positions, and is left out.
    pub fn list(&self) -> Vec<Snapshot> {
        let read = |path: PathBuf| {
            Some(Snapshot {
                positions: serde_json::from_slice(&fs::read(path.join(POSITIONS)).ok()?).ok()?,
                path,
            })
        };
        self.entries().into_iter().filter_map(read).collect()
    }

    fn entries(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(
            fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path()),
        );
        paths.sort();
        paths
    }

    /// No server of this version can use them, and they hold all that the projections held.
    fn remove_earlier_versions(&self) {
        let earlier = (1..projection_version()).map(|version| format!("version-{version}"));
        for name in earlier.chain(["format-1".to_owned()]) {
            let _ = fs::remove_dir_all(self.0.with_file_name(name));
        }
    }

    /// Makes one, unless another has all that it would have.
    pub fn take(&self, store: &Store, positions: Vec<u64>) -> Result<()> {
        let is_covered = |own: &[u64], others: &[Snapshot]| {
            others
                .iter()
                .any(|other| other.positions.iter().zip(own).all(|(theirs, own)| theirs >= own))
        };
        if positions.iter().all(|&it| it == 0) || is_covered(&positions, &self.list()) {
            return Ok(());
        }
        let (now, failed) = (Timestamp::now().0, || Error::file(&self.0));
        let path = self.0.join(format!("{now:020}-{}", &random_id()[..8]));
        private::create_dir(&self.0).map_err(failed())?;
        store.checkpoint(&path)?;
        private::restrict(&path);
        fs::write(path.join(POSITIONS), crate::events::json::line(&positions)).map_err(failed())?;

        self.remove_earlier_versions();

        let all = self.list();
        let overtaken = Vec::from_iter(
            (0..all.len())
                .filter(|&it| is_covered(&all[it].positions, &all[it + 1..]))
                .map(|it| &all[it].path),
        );
        let is_old = |path: &Path| {
            path.file_name()
                .is_some_and(|it| *it.to_string_lossy() < *format!("{:020}", now - GRACE_MICROS))
        };
        for path in self.entries() {
            let is_surplus =
                overtaken[..overtaken.len().saturating_sub(OVERTAKEN_KEPT)].contains(&&path);
            if is_surplus
                || (is_old(&path) && (overtaken.contains(&&path) || !path.join(POSITIONS).exists()))
            {
                // Another server may be removing it too.
                let _ = fs::remove_file(path.join(POSITIONS));
                let _ = fs::remove_dir_all(path);
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// Keeps it from being chosen again, once it has proved to be damaged.
    pub fn withdraw(&self) {
        let _ = fs::remove_file(self.path.join(POSITIONS));
    }

    /// Becomes the store at `path`, where there is none. Tables never change, so they can be linked.
    pub fn adopt(&self, path: &Path) -> Result<()> {
        let draft = path.with_extension("draft");
        let copy = || -> io::Result<()> {
            let _ = fs::remove_dir_all(&draft);
            private::create_dir(&draft)?;
            for entry in fs::read_dir(&self.path)? {
                let (from, to) = entry.map(|it| (it.path(), draft.join(it.file_name())))?;
                if from.extension().is_none_or(|it| it != "sst")
                    || fs::hard_link(&from, &to).is_err()
                {
                    fs::copy(from, to)?;
                }
            }
            fs::remove_file(draft.join(POSITIONS))?;
            fs::rename(&draft, path)
        };
        copy().map_err(Error::file(&self.path))
    }

    /// Opens it for reading.
    pub fn open(&self) -> Result<Store> {
        projection_dir::read(&self.path, &Storage { block_cache_mib: 8, ..Storage::default() })
    }
}

/// Replaces one partition's share of a store with that in `source`, or with nothing. Until the
/// last write the partition is marked as torn, so that a crash leaves no half of it in use.
pub fn replace(
    store: &Store,
    cluster: &Cluster,
    partition: u32,
    source: Option<&View>,
) -> Result<()> {
    let mut batch = store.batch();
    batch.set_restoring(partition, true);
    batch.set_next_offset(partition, 0);
    for (view, is_new) in [(Some(&store.snapshot()), false), (source, true)] {
        let Some(view) = view else {
            continue;
        };
        let mut copy = |family, entry: projections::Result<(Vec<u8>, Vec<u8>)>| {
            let (key, value) = entry?;
            if is_new {
                batch.put(family, &key, &value)
            } else {
                batch.delete(family, &key)
            }
            batch.write_if_large()
        };
        for family in Usage::ALL.map(Family::Rows) {
            // Each workspace's rows of a table lie together, so those of other partitions are skipped whole.
            let mut start = Vec::new();
            while let Some((key, _)) = view.entries(family, &start).next().transpose()? {
                let unreadable = || StoreError("a row's key names no workspace".to_owned());
                let (workspace, rows) = projections::workspace_of(&key).ok_or_else(unreadable)?;
                start.clone_from(&rows.end);
                if cluster.partition_of(&workspace) == partition {
                    view.scan(rows, Direction::Forward).try_for_each(|it| copy(family, it))?;
                }
            }
        }
        let is_own = |key: &[u8]| Position::from_key(key).partition == partition;
        (view.entries(Family::Effects, &Position { partition, offset: 0 }.key()))
            .take_while(|it| it.as_ref().map_or(true, |(key, _)| is_own(key)))
            .try_for_each(|it| copy(Family::Effects, it))?;
    }
    batch.set_next_offset(partition, source.map_or(Ok(0), |it| it.next_offset(partition))?);
    batch.set_restoring(partition, false);
    batch.write()
}
