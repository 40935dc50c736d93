//! An issue sized for a pipeline, from its labels, its text and its latest assessment.

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::weights::{self, ANY};
use super::{Overrides, selection, templates};
use crate::events::{Basis, Pipeline, RiskLevel, Signal, Tier};
use crate::processors::contract::{Repository, Result};
use crate::processors::findings;
use crate::processors::triage::IssueContext;
use crate::text::percent;

pub const SECURITY: &[&str] = &["security", "vulnerability", "vulnerabilities", "cve"];
pub const BUG: &[&str] = &["bug", "bugs", "bugfix", "fix", "hotfix"];
const FEATURE: &[&str] = &["feature", "features", "enhancement"];
const TIDYING: &[&str] = &["refactor", "refactoring", "cleanup", "docs", "documentation"];
const DELICATE: &[&str] = &["migration", "breaking"];
const LISTED: usize = 10;

/// How hard and how risky an issue is, and which template suits it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssueAnalysis {
    repo: String,
    issue_id: String,
    title: String,
    /// From 1 to 10.
    pub complexity: u32,
    pub risk_level: RiskLevel,
    /// From 0 to 1: the forecast for the next attempt.
    success_probability: f64,
    /// Who should make that attempt. Null if no persona is known.
    persona: Option<String>,
    pub recommended_template: String,
    pub template_reason: String,
    key_risks: Vec<String>,
    implementation_hints: Vec<String>,
    basis: Basis,
    #[serde(skip)]
    pub template: Pipeline,
}

pub fn complexity(issue: &IssueContext) -> u32 {
    let words = issue
        .item
        .body
        .iter()
        .chain([&issue.item.title])
        .flat_map(|it| it.split_whitespace())
        .count();
    let by_labels = match issue.assessment.tier {
        Tier::QuickFix => 2,
        Tier::FullExploration => 8,
        _ if issue.label_with(BUG).is_some() => 3,
        _ if issue.label_with(FEATURE).is_some() => 6,
        _ => 5,
    };
    let by_length = match words {
        0..10 => by_labels - 1,
        10..=100 => by_labels,
        _ => by_labels + 2,
    };
    // The assessment's score is a lower bound, since it reflects the code and its history.
    by_length.max(1 + (9.0 * issue.assessment.score.overall).round() as u32).min(10)
}

pub fn is_about_security(issue: &IssueContext) -> bool {
    issue.label_with(SECURITY).is_some()
}

/// The highest risk that any evidence indicates, so that a mild label cannot lower it.
fn risk_level(issue: &IssueContext, of_findings: &[Signal]) -> RiskLevel {
    let is_sensitive = issue.assessment.signals.iter().any(|it| it.name == "sensitiveChange");
    let is_mild = issue.assessment.tier == Tier::QuickFix
        || issue.label_with(BUG).or(issue.label_with(TIDYING)).is_some();
    let by_kind = if is_about_security(issue)
        || issue.label_with(DELICATE).is_some()
        || is_sensitive
        || !of_findings.is_empty()
    {
        RiskLevel::High
    } else if is_mild {
        RiskLevel::Low
    } else {
        RiskLevel::Medium
    };
    by_kind.max(issue.assessment.score.risk_level)
}

/// `None` if a template is stated that does not exist.
pub fn analyse(
    repo: &mut Repository,
    issue: &IssueContext,
    stated: &Overrides,
) -> Result<Option<IssueAnalysis>> {
    let (assessment, issue_id) = (&issue.assessment, &issue.item.issue_id);
    let of_findings = findings::signals(&mut repo.state, repo.name, issue_id, LISTED)?;
    let (complexity, risk_level) =
        (stated.complexity.unwrap_or(complexity(issue)), risk_level(issue, &of_findings));
    let mut templates = templates::all(&mut repo.state)?;
    let (name, template_reason) = match &stated.template {
        Some(name) => (name.to_lowercase(), "It was asked for.".to_owned()),
        None => selection::select(repo, issue, (complexity, risk_level), &templates)?,
    };
    let Some(template) = templates.remove(&name) else {
        return Ok(None);
    };

    let (spec, simulation) = (
        assessment.spec.clone().unwrap_or_default(),
        assessment.simulation.clone().unwrap_or_default(),
    );
    let labelled = [SECURITY, DELICATE].into_iter().filter_map(|words| issue.label_with(words));
    let mut risks = Vec::from_iter(labelled.map(|label| format!("It is labelled {label}.")));
    let standing = assessment.signals.iter().filter(|it| !it.name.ends_with("Finding"));
    risks.extend(standing.chain(&of_findings).map(|it| it.reason.clone()));
    risks.extend(
        risky_labels(repo, issue)?
            .into_iter()
            .chain(spec.risk_signals)
            .chain(simulation.predicted_failures),
    );
    let likely = assessment.systems.iter().take(3).filter_map(|it| Some(it.split_once(':')?.1));
    let start = Some(Vec::from_iter(likely).join(", "))
        .filter(|it| !it.is_empty())
        .map(|it| format!("Start with {it}."));
    let hints = (start.into_iter().chain(assessment.knowledge.iter().map(|it| it.title.clone())))
        .chain(
            [simulation.recommended_changes, simulation.missing_steps, simulation.test_gaps]
                .concat(),
        );
    Ok(Some(IssueAnalysis {
        repo: repo.name.to_owned(),
        issue_id: issue_id.clone(),
        title: assessment.title.clone(),
        complexity,
        risk_level,
        success_probability: issue.chance,
        persona: issue.persona.clone(),
        recommended_template: name,
        template_reason,
        key_risks: first_few(risks),
        implementation_hints: first_few(hints),
        basis: assessment.basis,
        template,
    }))
}

pub fn first_few(sentences: impl IntoIterator<Item = String>) -> Vec<String> {
    IndexSet::<_>::from_iter(sentences).into_iter().take(LISTED).collect()
}

/// The labels whose runs reliably fail more often than runs in general.
fn risky_labels(repo: &mut Repository, issue: &IssueContext) -> Result<Vec<String>> {
    let (usual, mut risks) =
        (weights::record(&mut repo.state, ANY, ANY)?.failure_share(), Vec::new());
    for label in weights::keys(&issue.item.labels) {
        let own = weights::record(&mut repo.state, &label, ANY)?;
        if own.total() >= weights::LEAST_RUNS && own.failure_interval(own.total()).0 > usual {
            let (failed, total, usual) = (own.failures, own.total(), percent(usual));
            risks.push(format!(
                "{failed} of {total} runs labelled {label} failed, against {usual} of all runs."
            ));
        }
    }
    Ok(risks)
}
