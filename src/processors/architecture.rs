//! Each repository's intended architecture, in all its versions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::projections::{Direction, Projections, Result, Row};
use super::query::Filter;
use super::step::Step;
use crate::events::{Architecture, ArchitectureChange, Timestamp};

/// By repository and version.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    time: Timestamp,
    summary: String,
    architecture: Architecture,
}

impl Row for Stored {
    const TABLE: &str = "architectures";
    const CACHED: bool = false;
}

pub fn on_change(step: &mut Step, change: &ArchitectureChange) -> Result<()> {
    let latest =
        step.state.scan_from::<Stored>(step.repo, None::<()>, Direction::Backward, 1)?.pop();
    let version = latest.map_or(0, |it| it.key().skip(1).number()) + 1;
    let ArchitectureChange { summary, layers, patterns, conventions, .. } = change.clone();
    let architecture = Architecture { layers, patterns, conventions };
    step.state.put((step.repo, version), Stored { time: step.time, summary, architecture })
}

/// One version of a repository's architecture.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ArchitectureVersion {
    pub repo: String,
    pub version: u64,
    pub time: Timestamp,
    /// What it changed, and why.
    pub summary: String,
    #[serde(flatten)]
    pub architecture: Architecture,
}

/// The newest first.
pub fn history(state: &mut Projections, filter: &Filter) -> Result<Vec<ArchitectureVersion>> {
    let all = state.scan::<Stored>(&filter.repo, usize::MAX)?.into_iter().rev().map(|found| {
        let (repo, version) = (found.key().text(), found.key().skip(1).number());
        let Stored { time, summary, architecture } = found.row;
        ArchitectureVersion { repo, version, time, summary, architecture }
    });
    Ok(all.collect())
}
