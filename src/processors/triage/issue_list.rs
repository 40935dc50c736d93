//! The list of issues.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::events::{Action, Choice, Timestamp};
use crate::processors::contract::{Projections, Result, allows, queries};
use crate::processors::findings;
use crate::processors::issues::{self, Issue};
use crate::statistics::Counts;

queries! {
    /// Issues, open or not, the newest first.
    ListIssues {
        repo: Option<String>,
        issue: Option<String>,
        action: Option<Action>,
        /// Only issues that have outcomes but no work item.
        unmatched: bool,
    } -> IssueReport = |repo, query| report(&mut repo.state, query);
}

/// An issue, with its latest action, concerns and attempts.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssueReport {
    pub repo: String,
    pub issue_id: String,
    /// open, closed, deleted, or unmatched if it has outcomes but no work item.
    pub state: &'static str,
    is_pull_request: bool,
    title: Option<String>,
    pub action: Option<Action>,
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

pub fn report(state: &mut Projections, filter: &ListIssues) -> Result<Vec<IssueReport>> {
    let mut reports = Vec::new();
    let prefix = (&filter.repo, filter.repo.as_ref().and(filter.issue.as_ref()));
    for found in state.scan::<Issue>(prefix)? {
        let ((repo, issue_id), issue) = (found.key, &found.row);
        let summary = issue.summary.as_ref();
        let is_unmatched = issue.totals().unmatched_outcomes > 0;
        let standing = match issue.closed_at {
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
        let (action, ruling) =
            (summary.filter(|_| issue.is_open()).map(|it| it.action), issue.ruling.as_ref());
        let has_new_finding = (of_findings.iter().take(super::assess::FINDINGS_LISTED))
            .any(|it| ruling.is_none_or(|ruling| !ruling.knew_of(&it.reason)));
        let needs_attention = issue.is_open()
            && ruling.is_none_or(|it| it.choice != Choice::Keep)
            && (action == Some(Action::NeedsHuman)
                || issue.escalation.is_some()
                || has_new_finding);
        let mut concerns: Vec<_> = issue.raised.iter().map(|(name, _)| name.clone()).collect();
        concerns.extend(of_findings.into_iter().map(|it| it.name).collect::<BTreeSet<_>>());
        concerns.extend(
            issue.escalation.as_ref().filter(|_| issue.is_open()).map(|_| "escalated".to_owned()),
        );
        concerns.extend(issues::lease_concern(state, (&repo, &issue_id))?);
        reports.push(IssueReport {
            repo,
            issue_id,
            state: standing,
            is_pull_request: summary.is_some_and(|it| it.is_pull_request),
            title: summary.map(|it| it.title.clone()).filter(|title| !title.is_empty()),
            action,
            overall: summary.map(|it| it.overall),
            concerns,
            counts: issue.attempts.counts,
            inconclusive: issue.attempts.inconclusive,
            submitted: issue.attempts.submitted,
            spent_usd: issue.attempts.spent_usd(),
            time: summary.map(|it| it.time),
            ruling: ruling.map(|it| it.choice),
            escalation: issue.escalation.clone(),
            needs_attention,
        });
    }
    reports.retain(|it| filter.action.is_none() || filter.action == it.action);
    reports.sort_by_key(|report| std::cmp::Reverse(report.time));
    Ok(reports)
}
