//! Each repository's intended architecture, in all its versions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::{Processor, Projections, Result, processor, queries};
use crate::events::{Architecture, ArchitectureChange, Timestamp};

processor!(Architectures "architecture" {
    StoredArchitecture: (RepoName, Number) "architectures" History 7,
});

pub fn declare() -> Processor {
    declaration().on(on_change).build()
}

/// One version of a repository's architecture, keyed by its version number.
#[derive(Clone, Serialize, Deserialize)]
struct StoredArchitecture {
    time: Timestamp,
    summary: String,
    architecture: Architecture,
}

fn on_change(cx: &mut Context, change: &ArchitectureChange) -> Result<()> {
    let latest = cx.state.last::<StoredArchitecture>(cx.repo, 1)?.pop();
    let version = latest.map_or(0, |it| it.key.1) + 1;
    let ArchitectureChange { summary, layers, patterns, conventions, .. } = change.clone();
    let architecture = Architecture { layers, patterns, conventions };
    cx.state.put((cx.repo, version), StoredArchitecture { time: cx.time, summary, architecture })
}

queries! {
    /// Each version of an architecture, the newest first.
    ListArchitectures { repo: Option<String> } -> ArchitectureVersion =
        |repo, query| history(&mut repo.state, query);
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

fn history(
    state: &mut Projections,
    filter: &ListArchitectures,
) -> Result<Vec<ArchitectureVersion>> {
    let all = state.scan::<StoredArchitecture>(&filter.repo)?.into_iter().rev().map(|found| {
        let (repo, version) = found.key;
        let StoredArchitecture { time, summary, architecture } = found.row;
        ArchitectureVersion { repo, version, time, summary, architecture }
    });
    Ok(all.collect())
}
