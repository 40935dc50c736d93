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

/// It leaves out an id that something else has taken since.
pub fn former_ids(state: &mut Projections, repo: &str, id: &str) -> Result<Vec<String>> {
    let mut former = Vec::new();
    for id in linked(state, repo, id, Side::Outgoing)? {
        former.extend(state.get::<StoredNode>((repo, &id))?.is_none().then_some(id));
    }
    Ok(former)
}

/// What a system is called now, if it has been renamed.
pub fn present_id(state: &mut Projections, repo: &str, id: &str) -> Result<Option<String>> {
    match linked(state, repo, id, Side::Incoming)?.pop() {
        Some(present) if state.get::<StoredNode>((repo, id))?.is_none() => Ok(Some(present)),
        _ => Ok(None),
    }
}
