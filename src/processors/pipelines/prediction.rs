//! What the next run of an issue will take.

use schemars::JsonSchema;
use serde::Serialize;

use super::analysis::IssueAnalysis;
use super::runs::RunTotals;
use super::spending::{self, Work};
use super::{Estimate, risk};
use crate::processors::attempt::Measure;
use crate::processors::contract::{Repository, Result};
use crate::processors::triage::IssueContext;

/// What the next run will take.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prediction {
    persona: Option<String>,
    template: String,
    /// The median. Null until any run has reported a cost.
    pub cost_usd: Option<Estimate>,
    /// The same, for tokens.
    tokens: Option<Estimate>,
    /// With no samples, it is a rule of thumb.
    iterations: Estimate,
    /// Null if nothing speaks against any stage of the template.
    likely_failure_stage: Option<String>,
}

pub fn predict(
    repo: &mut Repository,
    issue: &IssueContext,
    analysis: &IssueAnalysis,
    persona: Option<&String>,
) -> Result<Prediction> {
    let (persona, template) = (persona.or(issue.persona.as_ref()), &analysis.recommended_template);
    let work = Work {
        issue_id: &issue.item.issue_id,
        persona: persona.map(String::as_str),
        template: Some(template),
    };
    let RunTotals { iterations, .. } = repo.state.get(())?.unwrap_or_default();
    let stages = risk::assess(repo, issue, analysis)?.failure_stages.into_iter();
    Ok(Prediction {
        persona: persona.cloned(),
        template: template.clone(),
        cost_usd: spending::estimate(repo, Measure::Cost, work)?,
        tokens: spending::estimate(repo, Measure::Tokens, work)?,
        iterations: iterations.estimate(analysis.complexity),
        likely_failure_stage: stages.map(|it| it.stage).find(|it| analysis.template.has(it)),
    })
}
