//! Assesses work items, and advises after a failure.

mod analyses;
mod assess;
pub(super) mod attention;
mod clues;
mod concerns;
mod duplicates;
mod enrich;
mod explanation;
mod exploration;
mod genre;
mod harness_wording;
mod history;
mod issue_context;
mod issue_list;
mod knapsack;
mod locate;
mod mentions;
mod payoff;
mod phrases;
mod plan;
mod priority;
mod prose;
pub(super) mod queue;
mod reading;
mod retry;
pub mod routing;
mod rules;
mod score;
mod semantics;
mod sequence;
mod simulate;
mod stop_labels;
mod traits;

pub use enrich::{FindSystems, GetBlastRadius};
pub use explanation::ExplainIssue;
pub use issue_context::IssueContext;
pub use issue_list::{IssueOrder, ListIssues};
pub use score::{FULL_REACH, overall};
pub use simulate::simulation_tier;

use super::analysis_requests::{AnalysisReceived, AnalysisUnwanted, AnalysisWanted};
use super::contract::{Processor, Repository, Result, processor};
use super::forecast::TraitsFound;
use super::graph::Reach;
use super::issues::{self, Assessed, AssessmentDue, Issue, IssueDeleted, RetryAdvised, Trigger};
use crate::events::{
    Assessment, EnrichedSpec, PeslAnswer, RetryAdvice, Score, SelAnswer, Signal, Simulation,
    WorkItem,
};
use analyses::Analyses;
use assess::Judgement;
use concerns::score_signals;
use enrich::enrich;
use explanation::Explanation;
use reading::Reading;
use simulate::simulate;

processor!(Triage "triage" {
    Analyses: (RepoName, IssueId) "analyses" History 31,
    Explanation: (RepoName, IssueId) "explanations" History 32,
    duplicates::Sketch: (RepoName, IssueId) "issue-sketches" History 38,
    duplicates::Filed: (RepoName, Number) "alike-issues" History 39,
    payoff::LatestChances: () "latest-chances" Aggregates 35,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_due)
        .on(on_reply)
        .on(on_deleted)
        .on(retry::on_due)
        .on(retry::on_attempt)
        .on(retry::on_usage)
        .forwards::<AssessmentDue>()
        .forwards::<Assessed>()
        .forwards::<TraitsFound>()
        .forwards::<RetryAdvised>()
        .forwards::<AnalysisWanted>()
        .forwards::<AnalysisUnwanted>()
        .emits::<Assessment>()
        .emits::<RetryAdvice>()
        .build()
}

fn on_due(cx: &mut Context, AssessmentDue { issue_id, trigger }: &AssessmentDue) -> Result<()> {
    let item = &issues::latest_item(&mut cx.state, (cx.repo, issue_id))?.unwrap_or_default();
    let analyses = match trigger {
        Trigger::Edit => Analyses::for_item(cx, item)?,
        Trigger::Request => Analyses::anew(cx, item),
        Trigger::Change => Analyses::stored(cx, item)?,
    };
    judge(cx, item, analyses, false)
}

fn on_reply(cx: &mut Context, reply: &AnalysisReceived) -> Result<()> {
    let item = issues::latest_item(&mut cx.state, (cx.repo, &reply.0.issue_id))?;
    match item.zip(Analyses::with_reply(cx, reply)?) {
        Some((item, analyses)) => judge(cx, &item, analyses, true),
        None => Ok(()),
    }
}

/// Assesses the item, emits the assessment unless it is closed or interim, and stores the evidence.
fn judge(cx: &mut Context, item: &WorkItem, analyses: Analyses, is_a_reply: bool) -> Result<()> {
    let key = (cx.repo, &*item.issue_id);
    let issue: Issue = cx.state.get(key)?.unwrap_or_default();
    let now = item.time.filter(|_| cx.settings.harness.age_from_item).unwrap_or(cx.stream_time);
    let lease = issue.holder_at(cx.trusted(cx.stream_time));
    let is_new_work = issue.closed_at.is_none() && !item.is_pull_request;
    let original = if is_new_work { duplicates::file(cx, item)? } else { None };
    let Judgement { assessment, concerns, summary, traits, evidence, question, ruling } =
        assess::assess(
            &mut cx.repository().as_of(now),
            item,
            &issue,
            &analyses,
            (lease, original),
        )?;
    let is_unchanged = issue.summary.as_ref().is_some_and(|it| it.action == summary.action);
    let (is_awaiting, dimensions) = (question.is_some(), assessment.score.dimensions);
    let is_midway = is_a_reply && is_awaiting && is_unchanged;

    if let Some(chance) =
        assessment.plan_success_probability.filter(|_| is_new_work && issue.summary.is_none())
    {
        cx.state.update((), |latest: &mut payoff::LatestChances| latest.add(chance))?;
    }
    // A closed issue gets no assessment, lest someone dispatch it.
    let assessment = if issue.closed_at.is_none() && !is_midway {
        cx.emit(assessment).clone()
    } else {
        Assessment { repo: item.repo.clone(), time: cx.time, ..assessment }
    };
    cx.state.put(key, Explanation { assessment, evidence })?;
    let issue_id = item.issue_id.clone();
    cx.forward(TraitsFound { issue_id: issue_id.clone(), traits });
    cx.forward(Assessed { issue_id, summary, concerns, ruling, is_awaiting, dimensions });
    analyses.keep(cx, &item.issue_id, question)
}

fn on_deleted(cx: &mut Context, IssueDeleted { issue_id }: &IssueDeleted) -> Result<()> {
    cx.state.delete::<Analyses>((cx.repo, issue_id))?;
    cx.state.delete::<duplicates::Sketch>((cx.repo, issue_id))?;
    cx.state.delete::<Explanation>((cx.repo, issue_id))
}

impl Repository<'_> {
    /// SEL: a model's answer, with each system that it names checked against the graph.
    pub fn enrich(&mut self, id: &str, title: &str, answer: &SelAnswer) -> Result<EnrichedSpec> {
        enrich(self, id, title, answer)
    }

    /// CML: the complexity of a specification, and the concerns that it raises by itself.
    pub fn score(&mut self, spec: &EnrichedSpec) -> Result<(Score, Vec<Signal>)> {
        let reading = Reading::of_spec(self, spec.clone())?;
        let signals = score_signals(&reading, self.settings);
        Ok((reading.score, signals))
    }

    /// PESL: a dry run on the graph alone, or with a model's answer too.
    pub fn simulate(
        &mut self,
        spec: &EnrichedSpec,
        score: &Score,
        answer: Option<&PeslAnswer>,
    ) -> Result<Simulation> {
        let reach = Reach::of(self, &spec.affected_systems)?;
        simulate(self, spec, score, &reach, answer)
    }
}

#[cfg(test)]
mod tests;
