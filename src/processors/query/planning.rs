//! The views that plan a run.

use super::{Filter, View};
use crate::events::{Pipeline, json};
use crate::processors::Repository;
use crate::processors::pipelines::models::{self, ModelChoice};
use crate::processors::pipelines::{analysis, compose, prediction, prevention, risk, templates};
use crate::processors::projections::Result;
use crate::processors::triage::IssueContext;

const ASSUMED_COMPLEXITY: u32 = 5;
const ASSUMED_BUDGET_USD: f64 = 100.0;

/// `None` if the issue has no work item, or the filter names a template that there is not.
pub fn of_an_issue(repo: &mut Repository, view: View, filter: &Filter) -> Result<Option<String>> {
    let Some(issue) = &IssueContext::of(repo, filter.issue.as_deref().unwrap_or_default())? else {
        return Ok(None);
    };
    let Some(analysis) = &analysis::analyse(repo, issue, &filter.pipeline)? else {
        return Ok(None);
    };
    Ok(Some(match view {
        View::Risk => json::line(&risk::assess(repo, issue, analysis)?),
        View::Prediction => {
            json::line(&prediction::predict(repo, issue, analysis, filter.personas.first())?)
        }
        View::Composition => {
            json::line(&compose::compose(repo, issue, analysis, &filter.pipeline)?)
        }
        View::Prevention => json::line(&prevention::prevent(
            repo,
            issue,
            filter.stage.as_deref().unwrap_or("build"),
        )?),
        _ => json::line(analysis),
    }))
}

pub fn model(
    repo: &mut Repository,
    Filter { stage, pipeline, .. }: &Filter,
) -> Result<ModelChoice> {
    let (complexity, budget_usd) = (
        pipeline.complexity.unwrap_or(ASSUMED_COMPLEXITY),
        pipeline.budget_usd.unwrap_or(ASSUMED_BUDGET_USD),
    );
    models::recommend(&mut repo.state, stage.as_deref().unwrap_or("build"), complexity, budget_usd)
}

pub fn templates(repo: &mut Repository, filter: &Filter) -> Result<Vec<Pipeline>> {
    let wanted = filter.pipeline.template.as_deref().map(str::to_lowercase);
    Ok(templates::all(&mut repo.state)?
        .into_values()
        .filter(|it| Filter::allows(&wanted, &it.name))
        .collect())
}
