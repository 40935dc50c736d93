//! Stores each outcome as a run, ordered by time, and adds it to the pipeline statistics.

use serde::{Deserialize, Serialize};

use super::Context;
use super::iterations::Iterations;
use super::trial::Trial;
use super::{analysis, stages, weights};
use crate::events::{Arm, Outcome, Timestamp};
use crate::processors::attempt::{Attempt, AttemptAdded, usd};
use crate::processors::contract::{Direction, Projections, Result};
use crate::processors::issues::{self, Issue};
use crate::processors::triage::IssueContext;
use crate::statistics::Change;

/// One pipeline run. The key's first number is 1 if it has a template; the last is its tie-break.
#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub issue_id: String,
    pub time: Timestamp,
    pub succeeded: bool,
    pub is_first: bool,
    pub template: Option<String>,
    pub arm: Option<Arm>,
    pub labels: Vec<String>,
    pub complexity: Option<u32>,
    pub iterations: Option<u32>,
    pub cost_micros: Option<u128>,
    pub duration_ms: Option<f64>,
    pub last_stage: Option<String>,
}

/// What an attempt with no verdict cost, in millionths of a dollar. It counts as spent and as no run.
#[derive(Clone, Serialize, Deserialize)]
pub struct UndecidedCost(u128);

/// The workspace's iteration statistics and A/B trial counts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunTotals {
    pub iterations: Iterations,
    pub trial: Trial,
}

/// Counts a run. Any version that it replaces is removed here, since some fields carry over.
pub fn on_attempt(
    cx: &mut Context,
    fact @ AttemptAdded { attempt: added, .. }: &AttemptAdded,
) -> Result<()> {
    let old = fact.replaces.as_ref().map(|it| take_back(cx, it)).transpose()?.flatten();
    if added.verdict().is_none() {
        let cost = added.cost_micros.map(UndecidedCost);
        return cx.state.set((cx.repo, added.time, added.tie_break), cost);
    }
    let run = match old {
        Some(old) if fact.is_revert => Run { succeeded: false, last_stage: None, ..old },
        old => described(cx, &fact.outcome, added, old.filter(|it| it.issue_id == added.issue_id))?,
    };
    count(cx, Change::Add, &run)?;
    cx.state.put((cx.repo, u64::from(run.template.is_some()), added.time, added.tie_break), run)
}

fn take_back(cx: &mut Context, attempt: &Attempt) -> Result<Option<Run>> {
    if attempt.verdict().is_none() {
        cx.state.delete::<UndecidedCost>((cx.repo, attempt.time, attempt.tie_break))?;
    }
    for has_template in [0, 1] {
        let key = (cx.repo, has_template, attempt.time, attempt.tie_break);
        if let Some(run) = cx.state.get::<Run>(key)? {
            count(cx, Change::Remove, &run)?;
            return cx.state.delete::<Run>(key).map(|()| Some(run));
        }
    }
    Ok(None)
}

fn described(
    cx: &mut Context,
    outcome: &Outcome,
    attempt: &Attempt,
    old: Option<Run>,
) -> Result<Run> {
    let issue_id = &outcome.issue_id;
    let mut labels = outcome.labels.clone();
    if labels.is_empty() && outcome.template.is_some() {
        labels =
            issues::latest_item(&mut cx.state, (cx.repo, issue_id))?.unwrap_or_default().labels;
    }
    // No runner loops zero times, so a zero stands for a count that is missing.
    let iterations = outcome.iterations.filter(|&it| it > 0);
    let mut complexity = outcome.complexity;
    if complexity.is_none() && iterations.is_some() {
        complexity =
            IssueContext::of(&mut cx.repository(), issue_id)?.as_ref().map(analysis::complexity);
    }
    let was_attempted =
        cx.state.read((cx.repo, issue_id), |it: &Issue| it.attempts.counts.total() > 1)?;
    Ok(Run {
        issue_id: issue_id.clone(),
        time: attempt.time,
        succeeded: attempt.succeeded(),
        is_first: old.map_or(was_attempted != Some(true), |it| it.is_first),
        template: outcome.template.as_deref().map(str::to_lowercase),
        arm: outcome.arm,
        labels: weights::keys(&labels),
        complexity,
        iterations,
        cost_micros: attempt.cost_micros,
        duration_ms: outcome.duration_ms,
        last_stage: outcome.stage.as_deref().map(str::to_lowercase),
    })
}

fn count(cx: &mut Context, change: Change, run: &Run) -> Result<()> {
    stages::on_run(cx, change, run)?;
    weights::on_run(cx, change, run)?;
    if run.iterations.is_none() && run.arm.is_none() {
        return Ok(());
    }
    cx.state.update((), |totals: &mut RunTotals| {
        totals.iterations.count(change, run);
        totals.trial.count(change, run);
    })
}

/// The latest `limit` runs of a repository that had a template, the newest first.
pub fn latest(state: &mut Projections, repo: &str, limit: usize) -> Result<Vec<Run>> {
    let found = state.last::<Run>((repo, 1), limit)?;
    Ok(found.into_iter().map(|it| it.row).collect())
}

/// A repository's runs after one time and up to another, the oldest first.
pub fn between(
    state: &mut Projections,
    repo: &str,
    (after, until): (Timestamp, Timestamp),
) -> Result<Vec<Run>> {
    const BATCH: usize = 1000;
    let mut runs = Vec::new();
    for has_template in [0, 1] {
        let mut before = Some((repo, has_template, Timestamp(until.0.max(0) + 1), 0));
        while before.is_some() {
            let found =
                state.scan_from::<Run>((repo, has_template), before, Direction::Backward, BATCH)?;
            let last = found.last().filter(|it| it.row.time > after);
            before = last.map(|it| (repo, has_template, it.key.2, it.key.3));
            runs.extend(found.into_iter().map(|it| it.row).filter(|it| it.time > after));
        }
    }
    runs.sort_by_key(|it| it.time);
    Ok(runs)
}

/// What the attempts with no verdict cost after one time and up to another, in one repository or in all.
pub fn undecided_usd(
    state: &mut Projections,
    repo: &Option<String>,
    (after, until): (Timestamp, Timestamp),
) -> Result<f64> {
    let mut micros = 0;
    for repo in state.one_or_all::<UndecidedCost>(repo)? {
        let start = Some((&repo, Timestamp(after.0.max(0))));
        let later =
            state.scan_from::<UndecidedCost>(&repo, start, Direction::Forward, usize::MAX)?;
        micros += later.iter().filter(|it| it.key.1 <= until).map(|it| it.row.0).sum::<u128>();
    }
    Ok(usd(micros))
}
