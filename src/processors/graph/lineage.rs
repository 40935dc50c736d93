//! The ids that a file or a module had before it was renamed.

use super::{GraphTotals, Side, StoredNode, links};
use crate::events::GraphEdge;
use crate::processors::contract::{Projections, Result};

/// How many former ids of one system count.
const FORMER_IDS: usize = 8;

fn linked(state: &mut Projections, repo: &str, id: &str, side: Side) -> Result<Vec<String>> {
    if state.read(repo, |it: &GraphTotals| it.has_renames)? != Some(true) {
        return Ok(Vec::new());
    }
    let found = links(state, (repo, id, side), Some(GraphEdge::RENAMED_FROM), FORMER_IDS)?;
    Ok(found.into_iter().map(|it| it.other).collect())
}

/// If another file has taken one of them since, both have that id's record, which cannot be split.
pub fn former_ids(state: &mut Projections, repo: &str, id: &str) -> Result<Vec<String>> {
    linked(state, repo, id, Side::Outgoing)
}

/// The system that has inherited this id's record, if any has.
pub fn heir(state: &mut Projections, repo: &str, id: &str) -> Result<Option<String>> {
    Ok(linked(state, repo, id, Side::Incoming)?.pop())
}

/// What a system is called now, if it has been renamed.
pub fn present_id(state: &mut Projections, repo: &str, id: &str) -> Result<Option<String>> {
    match heir(state, repo, id)? {
        Some(present) if state.get::<StoredNode>((repo, id))?.is_none() => Ok(Some(present)),
        _ => Ok(None),
    }
}
