//! The queries that plan a run. Those about an issue have no row if it has no work item, or if they
//! name a template that does not exist.

use super::analysis::{self, IssueAnalysis};
use super::{Overrides, compose, models, prediction, prevention, report, risk, templates};
use crate::events::Pipeline;
use crate::processors::contract::{IssueKey, Repository, Result, allows, queries};
use crate::processors::triage::IssueContext;

const ASSUMED_COMPLEXITY: u32 = 5;
const ASSUMED_BUDGET_USD: f64 = 100.0;

queries! {
    /// An issue's complexity, risk level, chance of success, template, key risks and hints.
    AnalyzeIssue(IssueKey) -> IssueAnalysis = |repo, Self(key)| {
        of_an_issue(repo, &key.issue, &Overrides::default(), |_, _, analysis| Ok(analysis))
    };
    /// How likely an issue's next run is to fail, and at which stages.
    AssessRisk(IssueKey) -> risk::Risk = |repo, Self(key)| {
        let assess = |repo: &mut Repository, issue: &_, it| risk::assess(repo, issue, &it);
        of_an_issue(repo, &key.issue, &Overrides::default(), assess)
    };
    /// The cost, tokens and iterations of an issue's next run.
    PredictRun { repo: Option<String>, issue: String, persona: Option<String>, template: Option<String> }
        -> prediction::Prediction = predict;
    /// The pipeline for an issue. What is stated here stands in place of what Portent would assume.
    ComposePipeline {
        repo: Option<String>,
        issue: String,
        template: Option<String>,
        complexity: Option<u32>,
        budget_usd: Option<f64>,
    } -> compose::Composition = compose;
    /// Warnings for a stage's instructions, from failures of similar work.
    GetPrevention { repo: Option<String>, issue: String, stage: String }
        -> prevention::Prevention = prevent;
    /// The model for a stage.
    RecommendModel { stage: String, complexity: Option<u32>, budget_usd: Option<f64> }
        -> models::ModelChoice = model;
    /// The pipeline templates, or the one that is named.
    ListTemplates { template: Option<String> } -> Pipeline = templates;
    /// The week up to the query's `now`.
    GetWeekReport { repo: Option<String> } -> report::WeekReport =
        |repo, query| Ok(vec![report::report(repo, &query.repo)?]);
}

fn of_an_issue<T>(
    repo: &mut Repository,
    issue_id: &str,
    stated: &Overrides,
    answer: impl FnOnce(&mut Repository, &IssueContext, IssueAnalysis) -> Result<T>,
) -> Result<Vec<T>> {
    let Some(issue) = &IssueContext::of(repo, issue_id)? else {
        return Ok(Vec::new());
    };
    let analysis = analysis::analyse(repo, issue, stated)?;
    analysis.map(|it| answer(repo, issue, it)).transpose().map(Vec::from_iter)
}

fn predict(repo: &mut Repository, query: &PredictRun) -> Result<Vec<prediction::Prediction>> {
    let stated = Overrides { template: query.template.clone(), ..Overrides::default() };
    of_an_issue(repo, &query.issue, &stated, |repo, issue, analysis| {
        prediction::predict(repo, issue, &analysis, query.persona.as_ref())
    })
}

fn compose(repo: &mut Repository, query: &ComposePipeline) -> Result<Vec<compose::Composition>> {
    let ComposePipeline { issue, template, complexity, budget_usd, .. } = query.clone();
    let stated = &Overrides { template, complexity, budget_usd };
    of_an_issue(repo, &issue, stated, |repo, issue, it| compose::compose(repo, issue, &it, stated))
}

fn prevent(repo: &mut Repository, query: &GetPrevention) -> Result<Vec<prevention::Prevention>> {
    of_an_issue(repo, &query.issue, &Overrides::default(), |repo, issue, _| {
        prevention::prevent(repo, issue, &query.stage)
    })
}

fn model(repo: &mut Repository, query: &RecommendModel) -> Result<Vec<models::ModelChoice>> {
    let complexity = query.complexity.unwrap_or(ASSUMED_COMPLEXITY);
    let budget_usd = query.budget_usd.unwrap_or(ASSUMED_BUDGET_USD);
    Ok(vec![models::recommend(&mut repo.state, &query.stage, complexity, budget_usd)?])
}

fn templates(repo: &mut Repository, query: &ListTemplates) -> Result<Vec<Pipeline>> {
    let wanted = query.template.as_deref().map(str::to_lowercase);
    let all = templates::all(&mut repo.state)?.into_values();
    Ok(all.filter(|it| allows(&wanted, &it.name)).collect())
}
