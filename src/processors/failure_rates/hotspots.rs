//! The source files that most deserve a review.

use serde::Serialize;

use crate::events::{GraphNode, draw};
use crate::processors::contract::{Repository, Result, queries};
use crate::processors::graph::report::nodes;

queries! {
    ListHotspots { repo: Option<String>, seed: String } -> Hotspot = |repo, query| hotspots(repo, &query.seed);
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
/// (1 + commits) × (1 + failures), by the Efraimidis–Spirakis method. `seed` fixes the order.
pub fn hotspots(repo: &mut Repository, seed: &str) -> Result<Vec<Hotspot>> {
    let mut drawn = Vec::new();
    for node in nodes(repo)? {
        let is_source = node.kind == GraphNode::FILE && node.language.is_some() && !node.is_test;
        let Some(path) = node.path.filter(|_| is_source) else {
            continue;
        };
        let failures =
            super::of(&mut repo.state, repo.name, &node.id)?.map_or(0, |it| it.counts.failures);
        let commits = node.commits.unwrap_or(0);
        let weight = (1.0 + f64::from(commits)) * (1.0 + failures as f64);
        drawn.push((libm::log(draw(&[seed, &path])) / weight, Hotspot { path, commits, failures }));
    }
    drawn.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(drawn.into_iter().map(|(_, file)| file).collect())
}
