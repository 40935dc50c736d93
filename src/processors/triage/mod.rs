//! Assesses work items, follows each issue's attempts, and advises after a failure.

mod assess;
mod concerns;
mod history;
mod issue;
mod mentions;
mod phrases;
mod plan;
mod prose;
mod retry;
mod routing;
mod score;
mod semantics;

pub use issue::{Totals, report};

use super::Verdict;
use super::outcomes::Attempt;
use super::projections::Result;
use super::step::Step;
use crate::events::{IssueClosed, Outcome, WorkItem};
use crate::statistics::Change;
use issue::{Issue, LatestItem};

pub fn on_work_item(step: &mut Step, sent: &WorkItem) -> Result<()> {
    let key = (step.repo, &sent.issue_id);
    // An edit that arrives late must not bring back old text, so the newest version is assessed.
    let newer = step.state.get::<LatestItem>(key)?.filter(|stored| stored.0.time > sent.time);
    if newer.is_none() {
        step.state.put(key, LatestItem(sent.clone()))?;
    }
    let item = newer.as_ref().map_or(sent, |stored| &stored.0);

    let mut issue: Issue = step.state.get(key)?.unwrap_or_default();
    issue.closed_at.take_if(|closed_at| *closed_at <= step.time);
    let (assessment, concerns, brief) = assess::assess(step, item, &issue)?;
    step.emit(assessment);
    if issue.closed_at.is_none() {
        concerns::announce(
            step,
            &item.issue_id,
            &mut issue.raised,
            concerns,
            "no longer holds on the latest assessment",
        );
    }
    issue.brief = Some(brief);
    issue::change(step, &item.issue_id, |stored| *stored = issue)
}

pub fn on_closed(step: &mut Step, closed: &IssueClosed) -> Result<()> {
    let time = step.time;
    let mut raised = issue::change(step, &closed.issue_id, |issue| {
        if issue.brief.as_ref().is_some_and(|brief| brief.time > time) {
            return Vec::new();
        }
        issue.closed_at = issue.closed_at.max(Some(time));
        std::mem::take(&mut issue.raised)
    })?;
    concerns::announce(
        step,
        &closed.issue_id,
        &mut raised,
        Vec::new(),
        "ended when the issue was closed",
    );
    Ok(())
}

pub fn on_attempt(step: &mut Step, change: Change, attempt: &Attempt) -> Result<()> {
    issue::change(step, &attempt.issue_id, |issue| issue.attempts.change(change, attempt))
}

/// Runs once every projection has counted the outcome.
pub fn after_outcome(step: &mut Step, outcome: &Outcome, is_new_failure: bool) -> Result<Verdict> {
    let standing = |issue: &Issue| (issue.brief.is_some(), issue.is_open());
    let (is_matched, is_open) =
        step.state.read((step.repo, &outcome.issue_id), standing)?.unwrap_or_default();
    if is_new_failure && is_open {
        retry::advise(step, outcome)?;
    }
    Ok(if is_matched { Verdict::Applied } else { Verdict::Unmatched })
}
