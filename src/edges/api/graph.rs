//! The operations that read a code graph. It is changed by `graph_change` events.

use super::Operation;
use super::parameters::{REPO, SYSTEM};
use super::reads::list;
use crate::processors::query::{GetBlastRadius, ListGraphEdges, ListGraphNodes, ListGraphs};

pub fn all() -> Vec<Operation> {
    let repo = REPO.required();
    vec![
        list::<ListGraphs>(
            ["list_graphs", "GET /api/graph", "The size of each repository's code graph."],
            &[REPO],
        ),
        list::<ListGraphNodes>(
            ["list_nodes", "GET /api/graph/nodes", "A graph's nodes, the oldest first."],
            &[repo],
        ),
        list::<ListGraphEdges>(
            ["list_edges", "GET /api/graph/edges", "A graph's edges, the oldest first."],
            &[repo],
        ),
        list::<GetBlastRadius>(
            [
                "get_blast_radius",
                "GET /api/graph/blast-radius",
                "What a change to some paths, symbols or nodes could reach, the likeliest first.",
            ],
            &[repo, SYSTEM.required()],
        ),
    ]
}
