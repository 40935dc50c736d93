//! One partition's projections on this machine: an engine and a store of its own.

use std::ops::Range;

use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};

use super::snapshots::Snapshot;
use crate::processors::projections::{self, Direction, Entries, Source};
use crate::runtime::Result;
use crate::runtime::data_dir::DataDir;
use crate::runtime::engine::Engine;
use crate::runtime::memory::Memory;
use crate::runtime::projection_dir::ProjectionDir;
use crate::runtime::store::View;

/// The store cannot be replaced while this is held.
pub type OpenEngine<'a> = MappedRwLockReadGuard<'a, Engine>;

pub struct LocalCopy {
    pub partition: u32,
    pub directory: ProjectionDir,
    /// Held while it is brought up to date.
    pub turn: Mutex<()>,
    /// Opened when it is first needed, since a server may never have this partition.
    engine: RwLock<Option<Engine>>,
    memory: Memory,
}

impl LocalCopy {
    pub fn new(directory: &DataDir, partition: u32, memory: &Memory) -> Self {
        let (directory, (turn, engine)) =
            (ProjectionDir::of_partition(directory, partition), Default::default());
        Self { partition, directory, turn, engine, memory: memory.clone() }
    }

    /// The store is created if there is none.
    pub fn engine(&self) -> Result<OpenEngine<'_>> {
        loop {
            if let Some(engine) = self.if_open() {
                return Ok(engine);
            }
            // Another thread may open it first, and then keep it for long.
            if let Some(mut engine) = self.engine.try_write().filter(|it| it.is_none()) {
                *engine = Some(Engine::new(self.directory.open(&self.memory)?, self.partition));
            }
        }
    }

    pub fn if_open(&self) -> Option<OpenEngine<'_>> {
        RwLockReadGuard::try_map(self.engine.read_recursive(), Option::as_ref).ok()
    }

    pub fn if_any(&self) -> Result<Option<OpenEngine<'_>>> {
        match self.if_open() {
            None if self.directory.store_path().exists() => self.engine().map(Some),
            open => Ok(open),
        }
    }

    /// How far the store reaches, unless it is not whole.
    pub fn stored(&self) -> Result<Option<u64>> {
        let Some(engine) = self.if_any()? else { return Ok(Some(0)) };
        let view = engine.store.snapshot();
        (!view.is_restoring(self.partition)?).then(|| view.next_offset(self.partition)).transpose()
    }

    pub fn set_restoring(&self, is_restoring: bool) -> Result<()> {
        let engine = self.engine()?;
        let mut batch = engine.store.batch();
        batch.set_restoring(self.partition, is_restoring);
        batch.write()
    }

    /// Replaces the store with a copy of a snapshot, or with nothing. It waits for every reader.
    pub fn replace(&self, snapshot: Option<&Snapshot>) -> Result<()> {
        snapshot.map_or(Ok(()), |it| it.copy_to(&self.directory.draft_path(), self.partition))?;
        let mut engine = self.engine.write();
        *engine = None;
        self.directory.discard()?;
        snapshot.map_or(Ok(()), |_| self.directory.adopt_draft())
    }
}

/// The stores of several partitions, read as one.
pub struct Together<'a>(Vec<View<'a>>);

impl<'a> Together<'a> {
    pub fn of(engines: impl IntoIterator<Item = &'a OpenEngine<'a>>) -> Self {
        Self(engines.into_iter().map(|it| it.store.snapshot()).collect())
    }
}

impl Source for Together<'_> {
    fn get(&self, key: &[u8]) -> projections::Result<Option<Vec<u8>>> {
        self.0.iter().find_map(|it| it.get(key).transpose()).transpose()
    }

    /// Only the lists of workspaces and of deadlines span partitions, and both are read whole.
    fn scan(&self, range: Range<Vec<u8>>, direction: Direction) -> Entries<'_> {
        if let [only] = &self.0[..] {
            return only.scan(range, direction);
        }
        let mut all =
            Vec::from_iter(self.0.iter().flat_map(|it| it.scan(range.clone(), direction)));
        all.sort_by(|a, b| a.as_ref().ok().cmp(&b.as_ref().ok()));
        match direction {
            Direction::Forward => Box::new(all.into_iter()),
            Direction::Backward => Box::new(all.into_iter().rev()),
        }
    }
}
