//! What a table is, and how its rows' keys start: one byte for the table, and then the workspace.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::{self, Columns, Encoding};

/// How a table is used. That decides how it is cached, and which column family it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Rows that events change again and again. They stay decoded in memory.
    Aggregates = 0,
    /// Rows that are written once and seldom read, or that processors scan.
    History = 100,
    /// Rows that are only ever tested for, by a key that looks random.
    Digests = 230,
    /// The first column is a time, by which the rows of all workspaces are ordered together.
    Deadlines = 250,
}

impl Usage {
    pub const ALL: [Self; 4] = [Self::Aggregates, Self::History, Self::Digests, Self::Deadlines];

    /// That of the table which a stored key belongs to.
    pub fn of(key: &[u8]) -> Self {
        let id = key.first().copied().unwrap_or(0);
        Self::ALL.into_iter().rfind(|&it| it as u8 <= id).unwrap_or(Self::Aggregates)
    }

    /// How many bytes of a key come before the workspace.
    pub(super) fn lead(self) -> usize {
        if self == Self::Deadlines { 1 + size_of::<u64>() } else { 1 }
    }
}

/// A table, as the store and the topology know it.
#[derive(Clone, Copy, Debug)]
pub struct TableInfo {
    pub name: &'static str,
    pub usage: Usage,
    /// The first byte of its keys.
    pub id: u8,
    pub columns: &'static [Encoding],
}

impl TableInfo {
    /// `number` tells it from the other tables of the same usage.
    pub const fn new<K: Columns>(name: &'static str, usage: Usage, number: u8) -> Self {
        Self { name, usage, id: usage as u8 + number, columns: K::ENCODINGS }
    }
}

/// The type of a table's rows. A processor declares its tables with `processor!`.
pub trait Table: Serialize + DeserializeOwned + Clone + Send + 'static {
    /// The only processor that can write it.
    type Owner;
    type Key: Columns;
    const INFO: TableInfo;
}

/// The workspace of a stored key, and a range of keys around it that are all of that workspace.
pub fn workspace_of(stored: &[u8]) -> Option<(String, Range<Vec<u8>>)> {
    let mut rest = stored.get(Usage::of(stored).lead()..)?;
    let workspace = key::read_text(&mut rest)?;
    let prefix = &stored[..stored.len() - rest.len()];
    Some((workspace, prefix.to_vec()..key::after_prefix(prefix)))
}
