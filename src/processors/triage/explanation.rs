//! The evidence behind an issue's latest assessment, as it stood then.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::analyses::Analyses;
use super::enrich::SYSTEMS_LISTED;
use super::plan::Planner;
use super::reading::Reading;
use crate::events::Assessment;
use crate::processors::contract::{IssueKey, Projections, Result, queries};
use crate::processors::graph;
use crate::processors::issues::{Attempts, Issue};

const ROWS_KEPT: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Explanation {
    pub assessment: Assessment,
    /// A JSON object, which is only ever shown.
    pub evidence: String,
}

/// What an assessment rests on, as JSON.
pub fn evidence(
    reading: &Reading,
    planner: &Planner,
    attempts: &Attempts,
    analyses: &Analyses,
) -> String {
    let history = reading.history.systems.iter().take(ROWS_KEPT).map(|it| {
            let (counts, issues) = (it.rate.counts, it.rate.issues);
            json!({ "system": it.system, "successes": counts.successes, "failures": counts.failures, "issues": issues })
        });
    json!({
            "mentions": reading.mentions[..reading.mentions.len().min(SYSTEMS_LISTED)],
            "blastRadius": graph::report::rows(&reading.reach).take(ROWS_KEPT).collect::<Vec<_>>(),
            "history": history.collect::<Vec<_>>(),
            "recommendations": planner.ranking[..planner.ranking.len().min(ROWS_KEPT)],
            "attempts": attempts.by_persona,
            "model": analyses.model,
            "analysisFailure": analyses.failure(),
    })
    .to_string()
}

impl Explanation {
    pub fn evidence(&self) -> Map<String, Value> {
        serde_json::from_str(&self.evidence).unwrap_or_default()
    }
}

queries! {
    /// The evidence behind an issue's latest assessment, in each repository that has the issue.
    ExplainIssue(IssueKey) -> Map<String, Value> = |repo, Self(key)| explanations(&mut repo.state, key);
}

fn explanations(state: &mut Projections, key: &IssueKey) -> Result<Vec<Map<String, Value>>> {
    let issue_id = &key.issue;
    let repos = match &key.repo {
        Some(repo) => vec![repo.clone()],
        None => state.first_parts::<Issue>()?,
    };
    let mut rows = Vec::new();
    for repo in repos {
        let is_open = state.read((&repo, issue_id), Issue::is_open)?;
        if let Some(stored) = state.get::<Explanation>((&repo, issue_id))? {
            let mut explanation = stored.evidence();
            explanation.insert("assessment".into(), json!(stored.assessment));
            explanation.insert("isOpen".into(), json!(is_open));
            rows.push(explanation);
        }
    }
    Ok(rows)
}
