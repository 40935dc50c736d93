//! The list of issues.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::events::{Action, Choice, IssueStatus, Timestamp, vocabulary};
use crate::processors::contract::{Page, Projections, Result, Window, queries};
use crate::processors::findings;
use crate::processors::issues::lists::{self, Group};
use crate::processors::issues::{Issue, Lease, Standing};
use crate::statistics::Counts;

vocabulary! {
    /// Which issues come first.
    IssueOrder {
        Newest = "newest",
        Oldest = "oldest",
        Costliest = "costliest",
        MostFailed = "most-failed",
    }
}

queries! {
    /// Issues, open or not. By repository and status, the newest first, only the page is read.
    ListIssues {
        repo: Option<String>,
        issue: Option<String>,
        action: Option<Action>,
        status: Option<IssueStatus>,
        /// Only issues that have outcomes but no work item.
        unmatched: bool,
        /// Only issues that it has worked on.
        persona: Option<String>,
        /// Only issues whose title or name has each of these words, in any letter case.
        q: Option<String>,
        sort: IssueOrder,
    } -> IssueReport = |repo, query, window| page(&mut repo.state, query, |_| true, window), paged;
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
    ruling: Option<Choice>,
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

/// A page of the issues that pass the filter and whose group `is_wanted`.
pub fn page(
    state: &mut Projections,
    filter: &ListIssues,
    is_wanted: impl Fn(Group) -> bool,
    window: &Window,
) -> Result<Page<IssueReport>> {
    let ListIssues { repo, issue, action, status, unmatched, persona, q, sort } = filter;
    let is_wanted = |it: Group| is_wanted(it) && (status.is_none() || *status == it.status);
    let is_indexed = [issue, persona, q].iter().all(|it| it.is_none())
        && (*action, *unmatched, *sort) == (None, false, IssueOrder::Newest);
    let keys = match is_indexed {
        true => lists::page(state, repo, is_wanted, window)?,
        false => Page::of(matching(state, filter, is_wanted)?, window),
    };
    keys.try_map(|(repo, issue_id)| report(state, repo, issue_id))
}

fn matching(
    state: &mut Projections,
    filter: &ListIssues,
    is_wanted: impl Fn(Group) -> bool,
) -> Result<Vec<(String, String)>> {
    let asked = filter.q.as_deref().unwrap_or_default().to_lowercase();
    let mut all = Vec::new();
    for repo in
        filter.repo.clone().map_or_else(|| state.first_parts::<Issue>(), |it| Ok(vec![it]))?
    {
        for found in state.scan::<Issue>((&repo, &filter.issue))? {
            let ((repo, issue_id), issue) = (found.key, found.row);
            let Some((_, time)) = issue.listing().filter(|it| is_wanted(it.0)) else { continue };
            let title = issue.summary.as_ref().map_or("", |it| &it.title);
            let text = format!("{repo}#{issue_id} {title}").to_lowercase();
            if asked.split_whitespace().all(|word| text.contains(word))
                && (filter.action.is_none() || filter.action == action(&issue))
                && (!filter.unmatched || issue.summary.is_none() && issue.attempts.total() > 0)
                && filter.persona.as_ref().is_none_or(|name| issue.workers().any(|it| it == name))
            {
                let rank = match filter.sort {
                    IssueOrder::Newest => 0,
                    IssueOrder::Oldest => -time.0,
                    IssueOrder::Costliest => (issue.attempts.spent_usd() * 1e6) as i64,
                    IssueOrder::MostFailed => issue.attempts.counts.failures as i64,
                };
                all.push((Reverse((rank, time)), repo, issue_id));
            }
        }
    }
    all.sort();
    Ok(all.into_iter().map(|(_, repo, issue_id)| (repo, issue_id)).collect())
}

fn is_over(issue: &Issue) -> bool {
    matches!(issue.standing(), Standing::Solved | Standing::Closed)
}

fn action(issue: &Issue) -> Option<Action> {
    issue.summary.as_ref().filter(|_| !is_over(issue)).map(|it| issue.standing().action(it.action))
}

fn report(state: &mut Projections, repo: String, issue_id: String) -> Result<IssueReport> {
    let issue: &Issue = &state.get((&repo, &issue_id))?.unwrap_or_default();
    let (summary, standing) = (issue.summary.as_ref(), issue.standing());
    let lease = issue.lease.clone().map(|it| {
        let Lease { persona, attempt_id, started, ends, is_overdue, .. } = *it;
        LeaseReport { persona, attempt_id, started, ends, is_overdue }
    });
    let of_findings = findings::signals(state, &repo, &issue_id, usize::MAX)?;
    let mut concerns: Vec<_> = issue.raised.iter().map(|(name, _)| name.clone()).collect();
    concerns.extend(of_findings.into_iter().map(|it| it.name).collect::<BTreeSet<_>>());
    concerns
        .extend(issue.escalation.as_ref().filter(|_| !is_over(issue)).map(|_| "escalated".into()));
    concerns.extend(issue.lease_concern().map(Into::into));
    Ok(IssueReport {
        repo,
        issue_id,
        status: standing.status(),
        status_reason: standing.reason(),
        revision: issue.revision(),
        state: match issue.closed_at {
            _ if issue.totals().unmatched_outcomes > 0 => "unmatched",
            Some(_) if issue.is_deleted => "deleted",
            Some(_) => "closed",
            None => "open",
        },
        is_pull_request: summary.is_some_and(|it| it.is_pull_request),
        title: summary.map(|it| it.title.clone()).filter(|title| !title.is_empty()),
        action: action(issue),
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
        needs_attention: standing.status() == Some(IssueStatus::Waiting)
            && !matches!(standing, Standing::Kept),
    })
}
