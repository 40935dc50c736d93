//! Makes a code graph of a checkout, and the events that bring a stored graph up to it.
//!
//! ```
//! use portent::edges::scan::{CodeGraph, scan};
//!
//! let checkout = tempfile::tempdir()?;
//! std::fs::write(checkout.path().join("cart.py"), "def total(): ...")?;
//! std::fs::write(checkout.path().join("till.py"), "from cart import total")?;
//!
//! let graph = scan(checkout.path())?.graph;
//! assert!(graph.nodes.iter().any(|node| node.id == "function:cart.py:total"));
//! assert!(graph.edges.iter().any(|edge| edge.from == "file:till.py" && edge.to == "file:cart.py"));
//!
//! assert_eq!(graph.changes_since(&CodeGraph::default(), "acme/shop").len(), 1);
//! assert!(graph.changes_since(&graph, "acme/shop").is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
mod difference;
mod files;
mod git;
mod imports;
mod landings;
mod languages;
mod owners;
mod project;
mod syntax;

use std::io;
use std::path::Path;

use rayon::prelude::*;

pub use difference::CodeGraph;
pub use files::is_test;
pub(crate) use files::{directory, is_source, read_within};
pub(crate) use git::{git, git_with};
pub use git::{is_subdirectory, origin};
pub(crate) use imports::{Importer, imports};
pub(crate) use landings::landings;
pub(crate) use project::Overlay;

use project::Project;

/// A graph, and what a person should know about how complete it is.
#[derive(Debug)]
pub struct Scan {
    pub graph: CodeGraph,
    pub notes: Vec<String>,
}

/// Reads the files under `root` that git would not ignore, on every core. It runs none of them.
pub fn scan(root: &Path) -> io::Result<Scan> {
    let mut notes = Vec::new();
    let paths = files::list(root, &mut notes)?;
    let (history, project) =
        rayon::join(|| git::History::read(root), || Project::read(root, paths, &Overlay::new()));
    notes.extend(project.notes());
    let history = history.map_err(|note| notes.push(note)).unwrap_or_default();
    let owners = owners::Owners::read(root, &mut notes);
    Ok(Scan { graph: build::graph(&project, &history, &owners), notes })
}

/// Only parses the files, as [`scan`] does, and counts them. It is the benchmark's yardstick.
#[doc(hidden)]
pub fn parse_only(root: &Path) -> io::Result<usize> {
    let parse = |parser: &mut _, path: &String| {
        let language = languages::of(path)?;
        syntax::parse(parser, language, &files::read(root, path).ok()?).map(drop)
    };
    let paths = files::list(root, &mut Vec::new())?;
    Ok(paths.par_iter().map_init(tree_sitter::Parser::new, parse).flatten().count())
}

/// Whether a scan finds the imports of a file with this path.
pub(crate) fn reads(path: &str) -> bool {
    languages::of(path).is_some()
}
