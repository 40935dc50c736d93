//! The code graph, for reading.

use serde::Serialize;

use super::{GraphTotals, Reach, Side, StoredEdge, StoredNode};
use crate::events::{AffectedSystem, GraphEdge, GraphNode, Timestamp, draw};
use crate::processors::projections::{Projections, Result};
use crate::processors::query::Filter;
use crate::processors::{Repository, failure_rates};

/// One row of `portent graph stats`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GraphReport {
    repo: String,
    nodes: u64,
    edges: u64,
    files: u64,
    test_files: u64,
    changed_at: Timestamp,
}

pub fn graphs(state: &mut Projections, filter: &Filter) -> Result<Vec<GraphReport>> {
    let all = state.scan::<GraphTotals>(&filter.repo, usize::MAX)?.into_iter().map(|found| {
        let GraphTotals { nodes, edges, files, test_files, changed_at, .. } = found.row;
        GraphReport { repo: found.key().text(), nodes, edges, files, test_files, changed_at }
    });
    Ok(all.collect())
}

/// In the order of their arrival.
pub fn nodes(repo: &mut Repository) -> Result<Vec<GraphNode>> {
    let mut all = repo.state.scan::<StoredNode>(repo.name, usize::MAX)?;
    all.sort_by_key(|found| found.row.sequence);
    Ok(all.into_iter().map(|found| found.row.node).collect())
}

/// In the order of their arrival.
pub fn edges(repo: &mut Repository) -> Result<Vec<GraphEdge>> {
    let mut edges = Vec::new();
    for found in repo.state.scan::<StoredEdge>(repo.name, usize::MAX)? {
        let (mut key, StoredEdge { strength, sequence }) = (found.key().skip(1), found.row);
        let (from, side) = (key.text(), key.text());
        if side == Side::Outgoing.key() {
            edges.push((
                sequence,
                GraphEdge { from, kind: key.text(), to: key.text(), strength, removed: false },
            ));
        }
    }
    edges.sort_by_key(|&(sequence, _)| sequence);
    Ok(edges.into_iter().map(|(_, edge)| edge).collect())
}

/// One row of `portent graph blast-radius`.
#[derive(Serialize)]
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

pub fn blast_radius(repo: &mut Repository, systems: &[AffectedSystem]) -> Result<Vec<ReachReport>> {
    Ok(rows(&Reach::of(repo, systems)?).collect())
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

/// A source file that has changed or failed.
#[derive(Clone, Debug, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Hotspot {
    pub path: String,
    pub commits: u32,
    /// The attempts that touched it and failed.
    pub failures: u64,
}

/// Every source file that is not a test, drawn without replacement in proportion to
/// (1 + commits) × (1 + failures), by the method of Efraimidis and Spirakis. One seed gives one order.
pub fn hotspots(repo: &mut Repository, seed: &str) -> Result<Vec<Hotspot>> {
    let mut drawn = Vec::new();
    for node in nodes(repo)? {
        let is_source = node.kind == GraphNode::FILE && node.language.is_some() && !node.is_test;
        let Some(path) = node.path.filter(|_| is_source) else {
            continue;
        };
        let failures = failure_rates::of(&mut repo.state, repo.name, &node.id)?
            .map_or(0, |it| it.counts.failures);
        let commits = node.commits.unwrap_or(0);
        let weight = (1.0 + f64::from(commits)) * (1.0 + failures as f64);
        drawn.push((libm::log(draw(&[seed, &path])) / weight, Hotspot { path, commits, failures }));
    }
    drawn.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(drawn.into_iter().map(|(_, file)| file).collect())
}
