//! What an agent should know before it touches some files.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Topic, relevant};
use crate::events::{FindingStatus, KnownItem};
use crate::processors::contract::{Repository, Result, queries};
use crate::processors::findings::{self, FindingFilter, FindingReport};
use crate::processors::{failure_rates, systems};
use crate::statistics::Counts;

const ITEMS: usize = 50;
const FINDINGS_A_FILE: usize = 20;

queries! {
    /// What is known about some files, and about what the task `about` names.
    GetBriefing { repo: Option<String>, files: Vec<String>, about: String } -> Briefing =
        |repo, query| Ok(vec![briefing(repo, &query.files, &query.about)?]);
}

/// What is known about some files.
#[derive(Serialize, JsonSchema)]
pub struct Briefing {
    /// The approved items, which are authoritative, and the failure patterns.
    knowledge: Vec<KnownItem>,
    files: Vec<FileBriefing>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FileBriefing {
    path: String,
    /// The attempts that have touched it.
    attempts: Counts,
    /// How many tests cover it. Null if it is not in the code graph.
    test_coverage: Option<u32>,
    owner: Option<String>,
    /// Those that are open or accepted, the gravest first; at most 20.
    findings: Vec<FindingReport>,
}

pub fn briefing(repo: &mut Repository, paths: &[String], about: &str) -> Result<Briefing> {
    let (mut files, mut ids) = (Vec::new(), Vec::new());
    for path in paths.iter().map(|it| systems::clean_path(it)) {
        let [file, module] = [systems::file(&path), systems::module(&path)];
        let filter = FindingFilter {
            repo: Some(repo.name.to_owned()),
            file: Some(path.clone()),
            ..FindingFilter::default()
        };
        let found = findings::report(&mut repo.state, &filter)?.into_iter();
        let rate = failure_rates::of(&mut repo.state, repo.name, &file)?.or(failure_rates::of(
            &mut repo.state,
            repo.name,
            &module,
        )?);
        let node = repo.node(&file)?;
        files.push(FileBriefing {
            path,
            attempts: rate.map(|it| it.counts).unwrap_or_default(),
            test_coverage: node.as_ref().map(|_| repo.test_coverage(&file)).transpose()?,
            owner: node.and_then(|it| it.owner.clone()),
            findings: found
                .filter(|it| it.status <= FindingStatus::Accepted)
                .take(FINDINGS_A_FILE)
                .collect(),
        });
        ids.extend([file, module]);
    }
    Ok(Briefing {
        knowledge: relevant(repo, &Topic { systems: &ids, texts: &[about] }, ITEMS)?,
        files,
    })
}
