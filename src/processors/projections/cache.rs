//! The write-back cache between the processors and the store.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::WorkspaceCache;

/// Holds hot rows decoded, and every change since the last commit. Each workspace has a part of its
/// own, so that several can be processed at once.
#[derive(Default)]
pub struct Cache {
    workspaces: IndexMap<Box<str>, WorkspaceCache, foldhash::fast::RandomState>,
    /// Counts how often the parts were lent out, which is the clock by which rows age.
    turn: u32,
}

impl Cache {
    pub fn of(&mut self, workspace: &str) -> &mut WorkspaceCache {
        let index = self.index_of(workspace);
        self.turn = self.turn.wrapping_add(1);
        self.workspaces[index].turn = self.turn;
        &mut self.workspaces[index]
    }

    /// The part of each of these workspaces, with the positions at which that workspace is listed.
    pub fn split<'a>(
        &mut self,
        workspaces: impl Iterator<Item = &'a str>,
    ) -> Vec<(&mut WorkspaceCache, Vec<usize>)> {
        let mut positions = foldhash::HashMap::<_, Vec<_>>::default();
        for (position, workspace) in workspaces.enumerate() {
            positions.entry(self.index_of(workspace)).or_default().push(position);
        }
        self.turn = self.turn.wrapping_add(1);
        let mut parts = Vec::from_iter(
            (self.workspaces.values_mut().enumerate())
                .filter_map(|(index, part)| Some((part, positions.remove(&index)?))),
        );
        parts.iter_mut().for_each(|it| it.0.turn = self.turn);
        parts
    }

    fn index_of(&mut self, workspace: &str) -> usize {
        (self.workspaces.get_index_of(workspace))
            .unwrap_or_else(|| self.workspaces.insert_full(workspace.into(), Default::default()).0)
    }

    /// Hands over the changes to be written. If a key comes twice, the later value counts. If the
    /// writing fails, drop the cache.
    pub fn write_changes(&mut self, mut write: impl FnMut(&[u8], Option<&[u8]>)) {
        self.workspaces.values_mut().for_each(|it| it.write_changes(&mut write));
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.workspaces.values().map(WorkspaceCache::bytes).sum()
    }

    /// Whether a deadline is among the changes that are yet to be written.
    pub fn holds_a_deadline(&self) -> bool {
        self.workspaces.values().any(|it| it.holds_a_deadline)
    }

    /// Drops the least recently used rows. The changes must have been written.
    pub fn shrink_to(&mut self, budget_bytes: usize) {
        let (turn, mut by_age) = (self.turn, BTreeMap::<u32, usize>::new());
        for (last_use, bytes) in self.workspaces.values().flat_map(WorkspaceCache::uses) {
            *by_age.entry(turn.wrapping_sub(last_use)).or_default() += bytes;
        }
        let mut kept_bytes = 0;
        let first_too_old = by_age.into_iter().find(|&(_, bytes)| {
            kept_bytes += bytes;
            kept_bytes > budget_bytes
        });
        let Some((too_old, _)) = first_too_old else { return };
        let is_recent = |last_use: u32| turn.wrapping_sub(last_use) < too_old;
        self.workspaces.retain(|_, it| is_recent(it.turn));
        self.workspaces.values_mut().for_each(|it| it.retain(is_recent));
    }
}
