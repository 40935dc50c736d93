//! A part of a long list.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Result;

/// Which part of a list is wanted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    pub limit: usize,
    pub offset: usize,
    /// The `next_cursor` of an earlier page, from which `offset` then counts.
    pub cursor: Option<String>,
}

impl Default for Window {
    /// The whole list.
    fn default() -> Self {
        Self { limit: u32::MAX as usize, offset: 0, cursor: None }
    }
}

/// A part of a list.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// How many the whole list has.
    pub total: u64,
    pub limit: usize,
    pub offset: usize,
    /// Where the next page starts, whatever is added meanwhile. Only findings and signals have one.
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn empty(window: &Window) -> Self {
        Self::of(Vec::new(), window)
    }

    /// The part of `all` that is in the window.
    pub fn of(all: Vec<T>, &Window { limit, offset, .. }: &Window) -> Self {
        let total = all.len() as u64;
        Self {
            items: all.into_iter().skip(offset).take(limit).collect(),
            total,
            limit,
            offset,
            next_cursor: None,
        }
    }

    pub(crate) fn try_map<U>(self, change: impl FnMut(T) -> Result<U>) -> Result<Page<U>> {
        let Self { items, total, limit, offset, next_cursor } = self;
        Ok(Page {
            items: items.into_iter().map(change).collect::<Result<_>>()?,
            total,
            limit,
            offset,
            next_cursor,
        })
    }
}
