//! The list of issues.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::events::{Action, Choice, IssueStatus, Timestamp};
use crate::processors::contract::{Projections, Result, allows, queries};
use crate::processors::findings;
use crate::processors::issues::{Issue, Lease, Standing};
use crate::statistics::Counts;

queries! {
    /// Issues, open or not, the newest first.
    ListIssues {
        repo: Option<String>,
        issue: Option<String>,
        action: Option<Action>,
        status: Option<IssueStatus>,
        /// Only issues that have outcomes but no work item.
        unmatched: bool,
    } -> IssueReport = |repo, query| report(&mut repo.state, query);
}

/// An issue, with its status, concerns and attempts.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssueReport {
    pub repo: String,
    pub issue_id: String,
    /// Null for an issue that has no work item, unless it is being worked on or is done.
    pub status: Option<IssueStatus>,
    status_reason: String,
    /// For a ruling to name, so that it is refused if the issue has changed.
    pub revision: String,
    /// open, closed, deleted, or unmatched if it has outcomes but no work item.
    pub state: &'static str,
    is_pull_request: bool,
    title: Option<String>,
    /// What to do with it now. Null once it is solved or closed.
    pub action: Option<Action>,
    /// The attempt that has started and not reported, even if its lease has run out.
    lease: Option<LeaseReport>,
    /// Its blockers that have yet to close.
    blocked_by: Vec<String>,
    overall: Option<f64>,
    concerns: Vec<String>,
    #[serde(flatten)]
    counts: Counts,
    inconclusive: u64,
    /// The attempts that await review.
    submitted: u64,
    spent_usd: f64,
    time: Option<Timestamp>,
    /// A person's word on it, while that stands.
    pub ruling: Option<Choice>,
    /// Why the latest retry advice was to hand it to a person, if it was.
    escalation: Option<String>,
    pub needs_attention: bool,
}

/// Who has an issue, and for how long.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LeaseReport {
    persona: String,
    attempt_id: Option<String>,
    started: Timestamp,
    ends: Timestamp,
    is_overdue: bool,
}

pub fn report(state: &mut Projections, filter: &ListIssues) -> Result<Vec<IssueReport>> {
    let mut reports = Vec::new();
    let prefix = (&filter.repo, filter.repo.as_ref().and(filter.issue.as_ref()));
    for found in state.scan::<Issue>(prefix)? {
        let ((repo, issue_id), issue) = (found.key, &found.row);
        let summary = issue.summary.as_ref();
        let is_unmatched = issue.totals().unmatched_outcomes > 0;
        let openness = match issue.closed_at {
            _ if is_unmatched => "unmatched",
            Some(_) if issue.is_deleted => "deleted",
            Some(_) => "closed",
            None if issue.is_open() => "open",
            // Its only outcome was replaced by one for another issue.
            None => continue,
        };
        if !allows(&filter.issue, &issue_id) || (filter.unmatched && !is_unmatched) {
            continue;
        }
        let of_findings = findings::signals(state, &repo, &issue_id, usize::MAX)?;
        let standing = issue.standing();
        let status = standing.status();
        let is_over = matches!(standing, Standing::Solved | Standing::Closed);
        let lease = issue.lease.clone().map(|it| {
            let Lease { persona, attempt_id, started, ends, is_overdue, .. } = *it;
            LeaseReport { persona, attempt_id, started, ends, is_overdue }
        });
        let mut concerns: Vec<_> = issue.raised.iter().map(|(name, _)| name.clone()).collect();
        concerns.extend(of_findings.into_iter().map(|it| it.name).collect::<BTreeSet<_>>());
        concerns.extend(issue.escalation.as_ref().filter(|_| !is_over).map(|_| "escalated".into()));
        concerns.extend(issue.lease_concern().map(Into::into));
        reports.push(IssueReport {
            repo,
            issue_id,
            status,
            status_reason: standing.reason(),
            revision: issue.revision(),
            state: openness,
            is_pull_request: summary.is_some_and(|it| it.is_pull_request),
            title: summary.map(|it| it.title.clone()).filter(|title| !title.is_empty()),
            action: summary.filter(|_| !is_over).map(|it| standing.action(it.action)),
            lease,
            blocked_by: issue.open_blockers.clone(),
            overall: summary.map(|it| it.overall),
            concerns,
            counts: issue.attempts.counts,
            inconclusive: issue.attempts.inconclusive,
            submitted: issue.attempts.submitted,
            spent_usd: issue.attempts.spent_usd(),
            time: summary.map(|it| it.time),
            ruling: issue.ruling.as_ref().map(|it| it.choice),
            escalation: issue.escalation.clone(),
            needs_attention: status == Some(IssueStatus::Waiting)
                && !matches!(standing, Standing::Kept),
        });
    }
    reports.retain(|it| filter.action.is_none() || filter.action == it.action);
    reports.retain(|it| filter.status.is_none() || filter.status == it.status);
    reports.sort_by_key(|report| std::cmp::Reverse(report.time));
    Ok(reports)
}
