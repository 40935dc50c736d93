//! The code graph, for reading.

use serde::Serialize;

use super::{GraphTotals, Reach, Side, StoredEdge, StoredNode};
use crate::events::{GraphEdge, GraphNode, Timestamp};
use crate::processors::contract::{Projections, Repository, Result, queries};

queries! {
    /// A summary of each repository's code graph.
    ListGraphs { repo: Option<String> } -> GraphReport = |repo, query| graphs(&mut repo.state, query);
    ListGraphNodes { repo: Option<String> } -> GraphNode = |repo, _| nodes(repo);
    ListGraphEdges { repo: Option<String> } -> GraphEdge = |repo, _| edges(repo);
}

/// One row of `portent graph stats`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GraphReport {
    repo: String,
    nodes: u64,
    edges: u64,
    files: u64,
    test_files: u64,
    changed_at: Timestamp,
}

pub fn graphs(state: &mut Projections, filter: &ListGraphs) -> Result<Vec<GraphReport>> {
    let all = state.scan::<GraphTotals>(&filter.repo)?.into_iter().map(|found| {
        let GraphTotals { nodes, edges, files, test_files, changed_at, .. } = found.row;
        GraphReport { repo: found.key.0, nodes, edges, files, test_files, changed_at }
    });
    Ok(all.collect())
}

/// All of a repository's nodes, in the order in which they were added.
pub fn nodes(repo: &mut Repository) -> Result<Vec<GraphNode>> {
    let mut all = repo.state.scan::<StoredNode>(repo.name)?;
    all.sort_by_key(|found| found.row.sequence);
    Ok(all.into_iter().map(|found| found.row.node).collect())
}

/// All of a repository's edges, in the order in which they were added.
pub fn edges(repo: &mut Repository) -> Result<Vec<GraphEdge>> {
    let mut edges = Vec::new();
    for found in repo.state.scan::<StoredEdge>(repo.name)? {
        let ((_, from, side, kind, to), StoredEdge { strength, sequence }) = (found.key, found.row);
        if side == Side::Outgoing.key() {
            edges.push((sequence, GraphEdge { from, kind, to, strength, removed: false }));
        }
    }
    edges.sort_by_key(|&(sequence, _)| sequence);
    Ok(edges.into_iter().map(|(_, edge)| edge).collect())
}

/// One row of `portent graph blast-radius`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReachReport {
    node: String,
    probability: f64,
    depth: u32,
    edge: String,
    via: String,
    is_test: bool,
    owner: Option<String>,
    /// Whether the walk as a whole was cut short.
    truncated: bool,
}

pub fn rows(reach: &Reach) -> impl Iterator<Item = ReachReport> {
    reach.nodes.iter().map(|it| ReachReport {
        node: it.node.id.clone(),
        probability: it.probability,
        depth: it.depth,
        edge: it.edge.clone(),
        via: it.parent.id.clone(),
        is_test: it.node.is_test,
        owner: it.node.owner.clone(),
        truncated: reach.radius.truncated,
    })
}
