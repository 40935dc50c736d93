//! The evidence behind an issue's latest assessment, as it stood then.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::analyses::Analyses;
use super::enrich::SYSTEMS_LISTED;
use super::plan::{Plan, Planner};
use super::reading::Reading;
use super::traits;
use crate::events::Assessment;
use crate::processors::contract::{IssueKey, Projections, Result, queries};
use crate::processors::graph;
use crate::processors::issues::Issue;
use crate::statistics::Counts;

const ROWS_KEPT: usize = 20;
/// Evidence that moves a chance by less than half a point is not listed.
const LEAST_EFFECT: f64 = 0.005;

#[derive(Clone, Serialize, Deserialize)]
pub struct Explanation {
    pub assessment: Assessment,
    /// A JSON object, which is only ever shown.
    pub evidence: String,
}

/// What an assessment rests on, as JSON.
pub fn evidence(
    reading: &Reading,
    (planner, plan): (&Planner, &Plan),
    attempts: &BTreeMap<String, Counts>,
    analyses: &Analyses,
) -> String {
    let history = reading.history.systems.iter().take(ROWS_KEPT).map(|it| {
            let (counts, issues) = (it.rate.counts, it.rate.issues);
            json!({ "system": it.system, "successes": counts.successes, "failures": counts.failures, "issues": issues })
        });
    json!({
            "forecast": forecast(planner, plan),
            "mentions": reading.mentions[..reading.mentions.len().min(SYSTEMS_LISTED)],
            "blastRadius": graph::report::rows(&reading.reach).take(ROWS_KEPT).collect::<Vec<_>>(),
            "history": history.collect::<Vec<_>>(),
            "recommendations": planner.ranking[..planner.ranking.len().min(ROWS_KEPT)],
            "attempts": attempts,
            "model": analyses.model,
            "analysisFailure": analyses.failure(),
    })
    .to_string()
}

/// What moved the chance of the plan's first persona, the weightiest first.
fn forecast(planner: &Planner, plan: &Plan) -> Option<Value> {
    let persona = &plan.steps.first()?.persona;
    let odds = &planner.candidate(persona)?.odds;
    let mut effects = planner.forecast.effects(odds);
    effects.retain(|it| it.1.abs() >= LEAST_EFFECT);
    effects.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let row = |(evidence, change): &(_, f64)| json!({ "evidence": traits::describe(evidence), "change": change });
    Some(json!({
        "persona": persona,
        "successProbability": odds.chance,
        "effects": Vec::from_iter(effects.iter().take(ROWS_KEPT).map(row)),
        "issueShare": 1.0 - planner.forecast.noise_variance,
        "isExploring": plan.is_exploring,
    }))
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
    let mut rows = Vec::new();
    for repo in state.one_or_all::<Issue>(&key.repo)? {
        let issue: Issue = state.get((&repo, issue_id))?.unwrap_or_default();
        if let Some(stored) = state.get::<Explanation>((&repo, issue_id))? {
            let mut explanation = stored.evidence();
            explanation.insert("assessment".into(), json!(stored.assessment));
            explanation.insert("isOpen".into(), json!(issue.is_open()));
            explanation.insert("status".into(), json!(issue.standing().status()));
            explanation.insert("statusReason".into(), issue.standing().reason().into());
            explanation.insert("revision".into(), issue.revision().into());
            rows.push(explanation);
        }
    }
    Ok(rows)
}
