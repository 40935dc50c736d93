//! The events that turn one graph into another.

use foldhash::{HashMap, HashSet};

use crate::events::{GraphChange, GraphEdge, GraphNode};

/// The text in one event. With its keys and escapes, it stays under the limit on a record.
const EVENT_BYTES: usize = 512 << 10;
const ENTRY_BYTES: usize = 80;

/// A whole graph, in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeGraph {
    pub nodes: Vec<GraphNode>,
    pub edges: Vec<GraphEdge>,
}

impl CodeGraph {
    /// The events that make the `stored` graph of `repo` this one. They remove only code and the
    /// edges within it, so documents and the like that came from elsewhere stay.
    pub fn changes_since(&self, stored: &Self, repo: &str) -> Vec<GraphChange> {
        fn key(edge: &GraphEdge) -> (&str, &str, &str) {
            (&edge.from, &edge.kind, &edge.to)
        }
        let old_nodes: HashMap<_, _> = stored.nodes.iter().map(|node| (&node.id, node)).collect();
        let old_edges: HashMap<_, _> = stored.edges.iter().map(|edge| (key(edge), edge)).collect();
        let new_nodes: HashSet<_> = self.nodes.iter().map(|node| &node.id).collect();
        let new_edges: HashSet<_> = self.edges.iter().map(key).collect();
        // An edge of a node that is removed goes with it.
        let stays_as_code = |id: &String| {
            old_nodes.get(id).is_some_and(|node| node.is_code()) && new_nodes.contains(id)
        };

        let mut events = Events { repo, changes: Vec::new(), bytes: 0 };
        for node in
            stored.nodes.iter().filter(|node| node.is_code() && !new_nodes.contains(&node.id))
        {
            events.with_room(node.id.len()).removed_nodes.push(node.id.clone());
        }
        for node in self.nodes.iter().filter(|&node| old_nodes.get(&node.id) != Some(&node)) {
            let bytes =
                3 * node.id.len() + node.name.len() + node.owner.as_ref().map_or(0, String::len);
            events.with_room(bytes).nodes.push(node.clone());
        }
        let gone = stored.edges.iter().filter(|it| {
            !new_edges.contains(&key(it)) && stays_as_code(&it.from) && stays_as_code(&it.to)
        });
        let fresh = self.edges.iter().filter(|&edge| old_edges.get(&key(edge)) != Some(&edge));
        for edge in
            gone.map(|edge| GraphEdge { removed: true, ..edge.clone() }).chain(fresh.cloned())
        {
            events.with_room(edge.from.len() + edge.kind.len() + edge.to.len()).edges.push(edge);
        }
        events.changes
    }
}

struct Events<'a> {
    repo: &'a str,
    changes: Vec<GraphChange>,
    /// In the last of them.
    bytes: usize,
}

impl Events<'_> {
    fn with_room(&mut self, bytes: usize) -> &mut GraphChange {
        if self.changes.is_empty() || self.bytes > EVENT_BYTES {
            self.changes.push(GraphChange { repo: self.repo.to_owned(), ..GraphChange::default() });
            self.bytes = 0;
        }
        self.bytes += bytes + ENTRY_BYTES;
        self.changes.last_mut().expect("one was just made")
    }
}
