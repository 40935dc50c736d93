//! Changes to a code graph.

use serde::{Deserialize, Serialize};

use super::Timestamp;

/// Changes a repository's code graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GraphChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub removed_nodes: Vec<String>,
    pub nodes: Vec<GraphNode>,
    pub edges: Vec<GraphEdge>,
}

/// A module, file, symbol or other thing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GraphNode {
    pub id: String,
    pub kind: String,
    pub name: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub language: Option<String>,
    pub owner: Option<String>,
    pub is_test: bool,
    pub commits: Option<u32>,
}

impl GraphNode {
    pub const FILE: &str = "file";
    pub const MODULE: &str = "module";
    /// The kinds of the things that a file defines.
    pub const SYMBOLS: [&str; 5] = ["class", "interface", "function", "method", "variable"];

    /// Whether a file defines it.
    pub fn is_symbol(&self) -> bool {
        Self::SYMBOLS.contains(&self.kind.as_str())
    }

    /// Whether it is a module, a file or a symbol.
    pub fn is_code(&self) -> bool {
        self.kind == Self::FILE || self.kind == Self::MODULE || self.is_symbol()
    }
}

/// A link between two nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct GraphEdge {
    pub from: String,
    pub to: String,
    pub kind: String,
    pub strength: Option<f64>,
    pub removed: bool,
}

impl GraphEdge {
    pub const CONTAINS: &str = "contains";
    pub const IMPORTS: &str = "imports";
    pub const CALLS: &str = "calls";
    pub const TESTED_BY: &str = "tested_by";
    pub const CO_CHANGES_WITH: &str = "co_changes_with";
    /// It leads from a file or a module to an id that it had before, which is no node.
    pub const RENAMED_FROM: &str = "renamed_from";
    /// The kinds that tie code to its tests.
    pub const COVERAGE: [&str; 2] = [Self::TESTED_BY, "verified_by"];

    /// An edge with no strength.
    pub fn new(from: impl Into<String>, kind: &str, to: impl Into<String>) -> Self {
        Self { from: from.into(), to: to.into(), kind: kind.to_owned(), ..Self::default() }
    }
}
