//! Each issue: its text, whether it is open, its attempts, its lease, and what was last said of it.

mod concerns;
mod facts;
mod issue;
mod leases;
mod ruling;

pub use concerns::Concern;
pub use facts::*;
pub use issue::{AssessmentSummary, Attempts, Constraints, Issue, IssueTotals, LatestAttempt};
pub use leases::{Lease, holder, lease_concern};
pub use ruling::Ruled;

use super::attempt::{AttemptAdded, AttemptRemoved};
use super::contract::{Processor, Projections, Result, Verdict, processor, refuse};
use super::deadlines::{DeadlineCancelled, DeadlineSet};
use crate::events::{Choice, ConcernSignal, IssueClosed, ItemField, Reassess, Ruling, WorkItem};
use crate::statistics::Change;
use issue::LatestItem;

processor!(Issues "issues" {
    Issue: (RepoName, IssueId) "issues" Aggregates 4,
    IssueTotals: () "issue-totals" Aggregates 5,
    LatestItem: (RepoName, IssueId) "work-items" History 9,
    Lease: (RepoName, IssueId) "leases" History 10,
});

pub fn declare() -> Processor {
    (declaration().on(on_work_item).on(on_closed).on(on_reassess).on(on_ruling))
        .on(leases::on_started)
        .on(leases::on_tick)
        .on(leases::on_outcome)
        .on(on_assessed)
        .on(on_advised)
        .on(on_attempt_removed)
        .on(on_attempt_added)
        .forwards::<AssessmentDue>()
        .forwards::<IssueEnded>()
        .forwards::<IssueDeleted>()
        .forwards::<DeadlineSet>()
        .forwards::<DeadlineCancelled>()
        .emits::<ConcernSignal>()
        .build()
}

fn on_work_item(cx: &mut Context, sent: &WorkItem) -> Result<()> {
    let was_open = is_open(cx, &sent.issue_id)?;
    edit(cx, sent)?;
    forward_ending(cx, &sent.issue_id, was_open)
}

fn edit(cx: &mut Context, sent: &WorkItem) -> Result<()> {
    let (key, version) = ((cx.repo, &sent.issue_id), cx.version());
    let standing = |it: &Issue| (it.closed_at.filter(|_| it.is_deleted), it.edited_at);
    let (deleted_at, edited_at) = cx.state.read(key, standing)?.unwrap_or_default();
    if deleted_at.is_some_and(|it| !it.is_older_than(version)) {
        return Ok(());
    }
    let newer = edited_at.filter(|it| it.outranks(version));
    let (item, edited_at) = match (cx.state.get::<LatestItem>(key)?, newer) {
        (Some(LatestItem(stored)), _) if issue::is_echo(sent, &stored) => return Ok(()),
        // An edit that arrives late must not bring back old text, so the newest version is assessed.
        (Some(LatestItem(stored)), Some(newer)) => (issue::completed(stored, sent), newer),
        (Some(LatestItem(stored)), None) => (issue::completed(sent.clone(), &stored), version),
        (None, _) => (sent.clone(), version),
    };
    issue::change(cx, &sent.issue_id, |issue| {
        (issue.is_deleted, issue.edited_at) = (false, Some(edited_at));
        let says_if_closed = !sent.omitted.contains(&ItemField::Closed);
        issue.closed_at.take_if(|it| says_if_closed && !it.outranks(version));
        if item.closed {
            issue.closed_at = Some(issue.closed_at.unwrap_or(edited_at).or_newer(edited_at));
        }
    })?;
    cx.forward(AssessmentDue { issue_id: sent.issue_id.clone(), trigger: Trigger::Edit });
    cx.state.put(key, LatestItem(item))
}

fn on_closed(cx: &mut Context, closed: &IssueClosed) -> Result<()> {
    let (version, issue_id) = (cx.version(), &closed.issue_id);
    let was_open = is_open(cx, issue_id)?;
    let takes_effect = issue::change(cx, issue_id, |issue| {
        // A tracker may report a deletion with the time of an earlier edit.
        if issue.edited_at.is_some_and(|it| it.outranks(version)) && !closed.deleted {
            return false;
        }
        let earlier = [issue.edited_at, issue.closed_at].into_iter().flatten();
        issue.closed_at = Some(earlier.fold(version, |newest, it| it.or_newer(newest)));
        issue.is_deleted |= closed.deleted;
        issue.summary.iter_mut().filter(|_| closed.deleted).for_each(|it| it.title.clear());
        true
    })?;
    if takes_effect {
        end_concerns_and_lease(cx, issue_id)?;
    }
    forward_ending(cx, issue_id, was_open)?;
    if closed.deleted {
        cx.state.delete::<LatestItem>((cx.repo, issue_id))?;
        cx.forward(IssueDeleted { issue_id: issue_id.clone() });
    }
    Ok(())
}

fn end_concerns_and_lease(cx: &mut Context, issue_id: &str) -> Result<()> {
    concerns::announce(cx, issue_id, &[], "ended when the issue was closed", false)?;
    leases::release(cx, issue_id, None, "the issue was closed")
}

fn forward_ending(cx: &mut Context, issue_id: &str, was_open: bool) -> Result<()> {
    if is_closed(cx, issue_id)? {
        cx.forward(IssueEnded { issue_id: issue_id.to_owned(), was_open });
    }
    Ok(())
}

fn on_reassess(cx: &mut Context, Reassess { issue_id, .. }: &Reassess) -> Result<Verdict> {
    if !is_open(cx, issue_id)? {
        return not_open(cx, issue_id);
    }
    cx.forward(AssessmentDue { issue_id: issue_id.clone(), trigger: Trigger::Request });
    Ok(Verdict::Applied)
}

fn on_ruling(cx: &mut Context, ruling @ Ruling { issue_id, .. }: &Ruling) -> Result<Verdict> {
    let item = latest_item(&mut cx.state, (cx.repo, issue_id))?;
    let (Some(item), true) = (item, is_open(cx, issue_id)?) else {
        return not_open(cx, issue_id);
    };
    cx.forward(AssessmentDue { issue_id: issue_id.clone(), trigger: Trigger::Change });
    issue::change(cx, issue_id, |issue| {
        (issue.ruling, issue.escalation) = (Some(Ruled::of(ruling, &item)), None);
        issue.attempts.latest.iter_mut().for_each(|it| it.is_ruled_on = true);
        Verdict::Applied
    })
}

fn not_open(cx: &Context, issue_id: &str) -> Result<Verdict> {
    refuse("issueId", format!("{} has no open issue {issue_id:?}", cx.repo))
}

fn on_assessed(cx: &mut Context, assessed @ Assessed { issue_id, .. }: &Assessed) -> Result<()> {
    if is_closed(cx, issue_id)? {
        end_concerns_and_lease(cx, issue_id)?;
    } else {
        let why = "no longer holds on the latest assessment";
        concerns::announce(cx, issue_id, &assessed.concerns, why, assessed.is_awaiting)?;
    }
    issue::change(cx, issue_id, |issue| {
        (issue.summary, issue.ruling) = (Some(assessed.summary.clone()), assessed.ruling.clone());
    })
}

fn on_advised(cx: &mut Context, advised: &RetryAdvised) -> Result<()> {
    issue::change(cx, &advised.issue_id, |issue| {
        issue.escalation.clone_from(&advised.escalation);
        issue.ruling.take_if(|it| it.choice == Choice::Dispatch && issue.escalation.is_some());
    })
}

fn on_attempt_removed(
    cx: &mut Context,
    AttemptRemoved { attempt, .. }: &AttemptRemoved,
) -> Result<()> {
    issue::change(cx, &attempt.issue_id, |issue| issue.attempts.change(Change::Remove, attempt))
}

fn on_attempt_added(
    cx: &mut Context,
    added @ AttemptAdded { attempt, replaces, .. }: &AttemptAdded,
) -> Result<()> {
    if let Some(moved) = added.moved_from() {
        issue::change(cx, &moved.issue_id, |issue| issue.attempts.unlist(moved))?;
    }
    let key = (cx.repo, &*attempt.issue_id);
    let may_resume = cx.state.read(key, Issue::is_held_back)? == Some(true)
        && cx.state.get::<Lease>(key)?.is_none();
    issue::change(cx, &attempt.issue_id, |issue| {
        issue.attempts.change(Change::Add, attempt);
        if may_resume {
            issue.resume();
        }
        // Only an issue with a work item gets advice.
        if issue.summary.is_some() {
            issue.attempts.list(attempt, replaces.as_deref());
        }
        issue.escalation.take_if(|_| attempt.succeeded() && replaces.is_none());
    })
}

fn is_open(cx: &mut Context, issue_id: &str) -> Result<bool> {
    Ok(cx.state.read((cx.repo, issue_id), Issue::is_open)? == Some(true))
}

fn is_closed(cx: &mut Context, issue_id: &str) -> Result<bool> {
    Ok(cx.state.read((cx.repo, issue_id), |it: &Issue| it.closed_at.is_some())? == Some(true))
}

/// The newest version of an issue's work item.
pub fn latest_item(state: &mut Projections, issue: (&str, &str)) -> Result<Option<WorkItem>> {
    Ok(state.get::<LatestItem>(issue)?.map(|it| it.0))
}

/// The systems that the latest assessment expects the work to touch.
pub fn likely_systems(state: &mut Projections, issue: (&str, &str)) -> Result<Vec<String>> {
    let systems = |issue: &Issue| issue.summary.as_ref().map(|it| it.likely_systems.clone());
    Ok(state.read(issue, systems)?.flatten().unwrap_or_default())
}

#[cfg(test)]
mod tests;
