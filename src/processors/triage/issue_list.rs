//! The list of issues.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::events::{Action, Choice, IssueStatus, Timestamp};
use crate::processors::contract::{Page, Projections, Result, Window, index, queries};
use crate::processors::findings;
pub use crate::processors::issues::lists::IssueOrder;
use crate::processors::issues::lists::{self, Group};
use crate::processors::issues::{Issue, Lease, Standing};
use crate::statistics::Counts;

queries! {
    /// Issues, open or not.
    ListIssues {
        repo: Option<String>,
        issue: Option<String>,
        action: Option<Action>,
        status: Option<IssueStatus>,
        /// Only issues that have outcomes but no work item.
        unmatched: bool,
        /// Only issues that it has worked on.
        persona: Option<String>,
        /// Only issues whose title or name has each of these words, or a longer one that starts so, in any letter case.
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
    let is_wanted = |it: Group| {
        is_wanted(it)
            && it.order == *sort
            && (status.is_none() || *status == it.status)
            && (action.is_none() || *action == it.action)
            && (!unmatched || it.is_unmatched)
    };
    if [issue, persona, q].iter().all(|it| it.is_none()) {
        let keys = index::page(state, repo, |_, &group| Ok(is_wanted(group)), window)?;
        return keys.try_map(|(repo, id)| report(state, repo, id.concat()));
    }
    let keys = Page::of(matching(state, filter, is_wanted)?, window);
    keys.try_map(|(repo, issue_id)| report(state, repo, issue_id))
}

/// It reads each issue that has the name, or one of the words, or the persona.
fn matching(
    state: &mut Projections,
    filter: &ListIssues,
    is_wanted: impl Fn(Group) -> bool,
) -> Result<Vec<(String, String)>> {
    let asked = filter.q.as_deref().unwrap_or_default().to_lowercase();
    let starts = lists::words(&asked);
    let persona =
        filter.persona.as_ref().map(|it| state.name_id(it).map(|id| (it, id))).transpose()?;
    let mut all = Vec::new();
    for repo in state.one_or_all::<Issue>(&filter.repo)? {
        for issue_id in candidates(state, &repo, filter)? {
            let Some(issue) = state.get::<Issue>((&repo, &issue_id))? else { continue };
            let text = format!("{repo}#{issue_id} {}", issue.title()).to_lowercase();
            if let Some((group, rank)) = issue.listing().map(|it| it.place(filter.sort))
                && is_wanted(group)
                && lists::has_starts(&lists::words(&text), &starts)
                && asked.split_whitespace().all(|word| text.contains(word))
                && persona.is_none_or(|(name, id)| issue.has_worker(name, id))
            {
                all.push((rank, repo.clone(), issue_id));
            }
        }
    }
    all.sort();
    Ok(all.into_iter().map(|(_, repo, issue_id)| (repo, issue_id)).collect())
}

fn candidates(
    state: &mut Projections,
    repo: &str,
    filter: &ListIssues,
) -> Result<BTreeSet<String>> {
    let (asked, own) = (lists::words(filter.q.as_deref().unwrap_or_default()), lists::words(repo));
    // Every issue has the words of its repository.
    let telling = Vec::from_iter(asked.iter().filter(|&word| !lists::has_starts(&own, [word])));
    match (&filter.issue, &filter.persona) {
        (Some(issue_id), _) => Ok([issue_id.clone()].into()),
        _ if !telling.is_empty() => lists::mentioning(state, repo, &telling),
        (_, Some(persona)) => lists::worked_on(state, repo, persona),
        _ => lists::mentioning(state, repo, &[&String::new()]),
    }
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
        .extend(issue.escalation.as_ref().filter(|_| !issue.is_over()).map(|_| "escalated".into()));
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
        action: issue.action(),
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
