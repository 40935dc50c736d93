//! The evidence behind an issue's latest assessment, as it stood then.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::analyses::Analyses;
use super::enrich::SYSTEMS_LISTED;
use super::issue::{Attempts, Issue};
use super::plan::Planner;
use super::reading::Reading;
use crate::events::Assessment;
use crate::processors::graph;
use crate::processors::projections::{Projections, Result, Row};
use crate::processors::query::Filter;

const ROWS_KEPT: usize = 20;

/// By repository and issue. It is JSON, so that it stays as it was whatever becomes of the types.
#[derive(Clone, Serialize, Deserialize)]
pub struct Explanation(String);

impl Row for Explanation {
    const TABLE: &str = "explanations";
    const CACHED: bool = false;
}

/// An explanation that lacks only its assessment, which gets its id when it is emitted.
pub struct ExplanationDraft(Value);

impl ExplanationDraft {
    pub fn of(
        reading: &Reading,
        planner: &Planner,
        attempts: &Attempts,
        analyses: &Analyses,
    ) -> Self {
        let history = reading.history.systems.iter().take(ROWS_KEPT).map(|it| {
            let (counts, issues) = (it.rate.counts, it.rate.issues);
            json!({ "system": it.system, "successes": counts.successes, "failures": counts.failures, "issues": issues })
        });
        Self(json!({
            "mentions": reading.mentions[..reading.mentions.len().min(SYSTEMS_LISTED)],
            "blastRadius": graph::report::rows(&reading.reach).take(ROWS_KEPT).collect::<Vec<_>>(),
            "history": history.collect::<Vec<_>>(),
            "recommendations": planner.ranking[..planner.ranking.len().min(ROWS_KEPT)],
            "attempts": attempts.by_persona,
            "model": analyses.model,
            "analysisFailure": analyses.failure(),
        }))
    }

    pub fn explain(mut self, assessment: &Assessment) -> Explanation {
        self.0["assessment"] = json!(assessment);
        Explanation(self.0.to_string())
    }
}

pub fn stored(state: &mut Projections, issue: (&str, &str)) -> Result<Option<Map<String, Value>>> {
    Ok(state.get(issue)?.and_then(|Explanation(text)| serde_json::from_str(&text).ok()))
}

/// One line for each repository that has the filter's issue.
pub fn explanations(state: &mut Projections, filter: &Filter) -> Result<Vec<String>> {
    let issue_id = filter.issue.as_deref().unwrap_or_default();
    let repos = match &filter.repo {
        Some(repo) => vec![repo.clone()],
        None => state.first_parts::<Issue>()?,
    };
    let mut lines = Vec::new();
    for repo in repos {
        let is_open = state.read((&repo, issue_id), Issue::is_open)?;
        if let Some(mut explanation) = stored(state, (&repo, issue_id))? {
            explanation.insert("isOpen".into(), json!(is_open));
            lines.push(crate::events::json::line(&explanation));
        }
    }
    Ok(lines)
}
