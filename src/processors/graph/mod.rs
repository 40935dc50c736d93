//! A repository's code graph: how it is stored, searched and walked.
//!
//! Each edge is a row at both of its ends, so a node's neighbours are one short scan away and no
//! walk needs the graph in memory.

mod cascade;
pub(super) mod lineage;
pub(super) mod names;
mod reach;
pub(super) mod report;

use std::collections::HashMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub(super) use cascade::cascade;
pub use cascade::{Cascade, CascadeLayer, CascadeOptions, CascadeSummary, Categories, Reached};
pub(super) use reach::{LIKELY, Reach, file_of};

use super::contract::{Processor, Projections, Repository, Result, processor};
use super::projections::{Found, Tables};
use crate::events::{GraphChange, GraphEdge, GraphNode, Timestamp};

processor!(Graph "graph" {
    GraphTotals: (RepoName) "graph-totals" Aggregates 6,
    StoredNode: (RepoName, Text) "graph-nodes" History 11,
    StoredEdge: (RepoName, Text, Text, Text, Text) "graph-edges" History 12,
    names::NameEntry: (RepoName, Segments) "graph-names" History 13,
    Departed: (RepoName, Text) "graph-departures" History 14,
});

pub fn declare() -> Processor {
    declaration().on(on_change).build()
}

/// A node of the code graph, keyed by its id.
#[derive(Clone, Serialize, Deserialize)]
struct StoredNode {
    node: GraphNode,
    /// Orders nodes by when they were first added.
    sequence: u64,
}

/// One end's copy of an edge, keyed by repository, that end, [`Side`], kind and the other end.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct StoredEdge {
    strength: Option<f64>,
    sequence: u64,
}

/// The size of a repository's graph, and when it last changed.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct GraphTotals {
    pub nodes: u64,
    pub edges: u64,
    pub files: u64,
    pub test_files: u64,
    changed_at: Timestamp,
    next_sequence: u64,
    has_renames: bool,
}

/// Marks the id of a file or module that has been removed from the graph.
#[derive(Clone, Serialize, Deserialize)]
struct Departed;

pub(super) fn has_departed(state: &mut Projections, repo: &str, id: &str) -> Result<bool> {
    Ok(state.get::<Departed>((repo, id))?.is_some()
        && lineage::present_id(state, repo, id)?.is_none())
}

/// Which of a node's edges.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Outgoing,
    Incoming,
}

impl Side {
    fn key(self) -> &'static str {
        match self {
            Self::Outgoing => "o",
            Self::Incoming => "i",
        }
    }
}

/// An edge as one of its ends sees it.
pub(super) struct Link {
    pub kind: String,
    pub other: String,
    strength: Option<f64>,
    sequence: u64,
}

fn on_change(cx: &mut Context, change: &GraphChange) -> Result<()> {
    let mut totals: GraphTotals = cx.state.get(cx.repo)?.unwrap_or_default();
    let mut editor = Editor { state: cx.state.lend(), repo: cx.repo, totals: &mut totals };
    change.removed_nodes.iter().try_for_each(|id| editor.remove_node(id))?;
    change.nodes.iter().try_for_each(|node| editor.set_node(&node.id, Some(node)))?;
    change.edges.iter().try_for_each(|edge| editor.set_edge(edge))?;
    totals.changed_at = cx.time;
    cx.state.put(cx.repo, totals)
}

struct Editor<'a> {
    state: Tables<'a, Graph>,
    repo: &'a str,
    totals: &'a mut GraphTotals,
}

impl Editor<'_> {
    fn remove_node(&mut self, id: &str) -> Result<()> {
        for side in [Side::Outgoing, Side::Incoming] {
            for Link { kind, other, .. } in
                links(&mut self.state, (self.repo, id, side), None, usize::MAX)?
            {
                let (from, to) = if side == Side::Outgoing { (id, &*other) } else { (&*other, id) };
                self.set_edge(&GraphEdge { removed: true, ..GraphEdge::new(from, &kind, to) })?;
            }
        }
        self.set_node(id, None)
    }

    fn set_node(&mut self, id: &str, node: Option<&GraphNode>) -> Result<()> {
        let old = self.state.get::<StoredNode>((self.repo, id))?;
        let old_path = || old.as_ref()?.node.path.clone();
        let node =
            node.map(|it| GraphNode { path: it.path.clone().or_else(old_path), ..it.clone() });
        let versions = [(old.as_ref().map(|it| &it.node), -1), (node.as_ref(), 1)];
        for (node, sign) in versions.into_iter().filter_map(|(node, sign)| Some((node?, sign))) {
            let is_file = node.kind == GraphNode::FILE;
            let GraphTotals { nodes, files, test_files, .. } = self.totals;
            for (total, counts) in
                [(nodes, true), (files, is_file), (test_files, is_file && node.is_test)]
            {
                *total = total.saturating_add_signed(if counts { sign } else { 0 });
            }
            names::index(&mut self.state, self.repo, node, sign > 0)?;
        }
        if super::systems::is_path(id)
            && old.is_some() != node.is_some()
            && (node.is_none() || self.state.get::<Departed>((self.repo, id))?.is_some())
        {
            self.state.set((self.repo, id), node.is_none().then_some(Departed))?;
        }
        let sequence = old.map_or_else(|| self.next_sequence(), |it| it.sequence);
        self.state.set((self.repo, id), node.map(|node| StoredNode { node, sequence }))
    }

    fn set_edge(&mut self, edge: &GraphEdge) -> Result<()> {
        let key = |end, side: Side, other| (self.repo, end, side.key(), &edge.kind, other);
        let keys =
            [key(&edge.from, Side::Outgoing, &edge.to), key(&edge.to, Side::Incoming, &edge.from)];
        let old = self.state.get::<StoredEdge>(keys[0])?;
        self.totals.edges = self.totals.edges + u64::from(!edge.removed) - u64::from(old.is_some());
        self.totals.has_renames |= edge.kind == GraphEdge::RENAMED_FROM;
        let sequence = old.map_or_else(|| self.next_sequence(), |it| it.sequence);
        let row = (!edge.removed).then_some(StoredEdge { strength: edge.strength, sequence });
        keys.into_iter().try_for_each(|key| self.state.set(key, row))
    }

    fn next_sequence(&mut self) -> u64 {
        self.totals.next_sequence += 1;
        self.totals.next_sequence
    }
}

/// The first `limit` edges on one side of a node, of one kind or of all, by kind and then by id.
pub(super) fn links(
    state: &mut Projections,
    (repo, id, side): (&str, &str, Side),
    kind: Option<&str>,
    limit: usize,
) -> Result<Vec<Link>> {
    let found = state.first::<StoredEdge>((repo, id, side.key(), kind), limit)?;
    let link = |found: Found<StoredEdge>| {
        let ((.., kind, other), StoredEdge { strength, sequence }) = (found.key, found.row);
        Link { kind, other, strength, sequence }
    };
    Ok(found.into_iter().map(link).collect())
}

/// What one assessment has read of a graph, so that its several walks read nothing twice.
#[derive(Default)]
pub(super) struct Memo {
    nodes: HashMap<String, Option<Rc<GraphNode>>, foldhash::fast::RandomState>,
    links: HashMap<(String, Side, usize), Rc<[Link]>, foldhash::fast::RandomState>,
}

impl Repository<'_> {
    /// The node with this id in the code graph.
    pub fn node(&mut self, id: &str) -> Result<Option<Rc<GraphNode>>> {
        if let Some(known) = self.memo::<Memo>().nodes.get(id) {
            return Ok(known.clone());
        }
        // The Harness package counts a test file as it does any other.
        let knows_tests = !self.settings.harness.count_repeats;
        let stored = self.state.get::<StoredNode>((self.name, id))?.map(|it| it.node);
        let node = stored.map(|it| Rc::new(GraphNode { is_test: it.is_test && knows_tests, ..it }));
        self.memo::<Memo>().nodes.insert(id.to_owned(), node.clone());
        Ok(node)
    }

    /// Up to `limit` edges on one side of a node, in the order in which they were added.
    fn neighbours(&mut self, id: &str, side: Side, limit: usize) -> Result<Rc<[Link]>> {
        let key = (id.to_owned(), side, limit);
        if let Some(known) = self.memo::<Memo>().links.get(&key) {
            return Ok(known.clone());
        }
        let mut found = links(&mut self.state, (self.name, id, side), None, limit)?;
        found.sort_by_key(|link| link.sequence);
        Ok(self.memo::<Memo>().links.entry(key).or_insert(found.into()).clone())
    }

    pub(super) fn graph_totals(&mut self) -> Result<GraphTotals> {
        Ok(self.state.get(self.name)?.unwrap_or_default())
    }

    /// How many tests cover a node, counted up to a thousand.
    pub(super) fn test_coverage(&mut self, id: &str) -> Result<u32> {
        // Scanners disagree on which way these edges point.
        let sides = [Side::Outgoing, Side::Incoming];
        let is_outgoing_only = self.settings.harness.outgoing_coverage;
        let mut tests = Vec::new();
        for &side in &sides[..if is_outgoing_only { 1 } else { 2 }] {
            for kind in GraphEdge::COVERAGE {
                let found = links(&mut self.state, (self.name, id, side), Some(kind), 1000)?;
                tests.extend(found.into_iter().map(|link| link.other));
            }
        }
        if !is_outgoing_only {
            tests.sort();
            tests.dedup();
        }
        Ok(tests.len() as u32)
    }
}
