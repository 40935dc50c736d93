//! What is kept about each issue.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::ruling::Ruled;
use crate::events::{Action, Choice, ItemChange, ItemField, Severity, Tier, Timestamp, WorkItem};
use crate::processors::context::Context;
use crate::processors::forecast::Traits;
use crate::processors::outcomes::{Attempt, usd};
use crate::processors::projections::{Projections, Result, Row};
use crate::processors::query::Filter;
use crate::processors::{findings, leases, systems};
use crate::statistics::{Change, Counts};

/// By repository and issue.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Issue {
    /// Absent until a work item arrives.
    pub summary: Option<AssessmentSummary>,
    pub closed_at: Option<Timestamp>,
    pub is_deleted: bool,
    pub attempts: Attempts,
    /// The concerns that were raised and are not yet cleared.
    pub raised: Vec<(String, Severity)>,
    pub ruling: Option<Ruled>,
    /// Why the latest retry advice was to hand it to a person, if it was.
    pub escalation: Option<String>,
}

impl Row for Issue {
    const TABLE: &str = "issues";
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.summary.is_some() && self.closed_at.is_none()
    }

    pub fn is_held_back(&self) -> bool {
        self.summary.as_ref().is_some_and(|it| it.once_free.is_some())
    }

    fn totals(&self) -> IssueTotals {
        IssueTotals {
            open_issues: self.is_open().into(),
            unmatched_outcomes: if self.summary.is_none() {
                self.attempts.counts.total()
            } else {
                0
            },
        }
    }
}

/// What the latest assessment found, and what retry advice needs of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct AssessmentSummary {
    pub time: Timestamp,
    pub title: String,
    pub action: Action,
    /// What the action would be, were it not for a lease.
    pub once_free: Option<Action>,
    pub tier: Tier,
    pub overall: f64,
    pub is_pull_request: bool,
    pub likely_systems: Vec<String>,
    pub traits: Traits,
    pub constraints: Constraints,
}

/// What a plan for the issue is made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Constraints {
    /// The systems on which personas are compared.
    pub systems: Vec<String>,
    pub task_type: Option<String>,
    pub candidates: Vec<String>,
    pub value_usd: Option<f64>,
    pub budget_usd: Option<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attempts {
    pub counts: Counts,
    /// Attempts without a persona are under the empty name.
    pub by_persona: BTreeMap<String, Counts>,
    spent_micros: u128,
}

impl Attempts {
    pub fn change(&mut self, change: Change, attempt: &Attempt) {
        self.counts.change(change, attempt.succeeded);
        change.apply(&mut self.spent_micros, attempt.cost_micros.unwrap_or(0));
        let persona = attempt.persona.as_deref().unwrap_or_default();
        let counts = self.by_persona.entry(persona.to_owned()).or_default();
        counts.change(change, attempt.succeeded);
        if counts.total() == 0 {
            self.by_persona.remove(persona);
        }
    }

    pub fn spent_usd(&self) -> f64 {
        usd(self.spent_micros)
    }
}

/// By repository and issue. It is apart from [`Issue`] because a body can be large.
#[derive(Clone, Serialize, Deserialize)]
pub struct LatestItem(pub WorkItem);

impl Row for LatestItem {
    const TABLE: &str = "work-items";
    const CACHED: bool = false;
}

/// The files that the latest assessment expects the work to touch.
pub fn likely_files(state: &mut Projections, issue: (&str, &str)) -> Result<Vec<String>> {
    let files = |issue: &Issue| {
        let likely = issue.summary.iter().flat_map(|it| &it.likely_systems);
        likely.filter_map(|it| systems::file_path(it)).map(Into::into).collect()
    };
    Ok(state.read(issue, files)?.unwrap_or_default())
}

/// The `newer` version, with whatever its source left out taken from the `older`.
pub fn completed(mut newer: WorkItem, older: &WorkItem) -> WorkItem {
    for field in &newer.omitted {
        match field {
            ItemField::Title => newer.title.clone_from(&older.title),
            ItemField::Body => newer.body.clone_from(&older.body),
            ItemField::Labels => newer.labels.clone_from(&older.labels),
            ItemField::Comments => newer.comments.clone_from(&older.comments),
            ItemField::Files => newer.files.clone_from(&older.files),
            ItemField::Closed => newer.closed = older.closed,
        }
    }
    newer.omitted.retain(|field| older.omitted.contains(field));
    newer
}

/// Whether a webhook adds nothing to the stored version of the same second. GitHub sends several
/// for one act, in any order.
pub fn is_echo(sent: &WorkItem, stored: &WorkItem) -> bool {
    let bare = |item: WorkItem| WorkItem { id: None, change: None, omitted: Vec::new(), ..item };
    sent.time == stored.time
        && match sent.change {
            None => false,
            Some(ItemChange::Opened) => true,
            Some(ItemChange::Edited) if stored.closed && !sent.closed => true,
            Some(_) => bare(completed(sent.clone(), stored)) == bare(stored.clone()),
        }
}

/// One row, with no key: sums over the workspace's issues.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssueTotals {
    open_issues: u64,
    unmatched_outcomes: u64,
}

impl Row for IssueTotals {
    const TABLE: &str = "issue-totals";
}

/// Changes an issue and keeps the totals in step.
pub fn change<T>(
    cx: &mut Context,
    issue_id: &str,
    change: impl FnOnce(&mut Issue) -> T,
) -> Result<T> {
    let (before, result, after) = cx.state.update((cx.repo, issue_id), |issue: &mut Issue| {
        (issue.totals(), change(issue), issue.totals())
    })?;
    if before != after {
        cx.state.update((), |totals: &mut IssueTotals| {
            totals.open_issues = totals.open_issues + after.open_issues - before.open_issues;
            totals.unmatched_outcomes =
                totals.unmatched_outcomes + after.unmatched_outcomes - before.unmatched_outcomes;
        })?;
    }
    Ok(result)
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
    spent_usd: f64,
    time: Option<Timestamp>,
    /// A person's word on it, while that stands.
    pub ruling: Option<Choice>,
    /// Why the latest retry advice was to hand it to a person, if it was.
    escalation: Option<String>,
    pub needs_attention: bool,
}

/// Newest first.
pub fn report(state: &mut Projections, filter: &Filter) -> Result<Vec<IssueReport>> {
    let mut reports = Vec::new();
    let prefix = (&filter.repo, filter.repo.as_ref().and(filter.issue.as_ref()));
    for found in state.scan::<Issue>(prefix, usize::MAX)? {
        let (mut key, issue) = (found.key(), &found.row);
        let (repo, issue_id, summary) = (key.text(), key.text(), issue.summary.as_ref());
        let is_unmatched = issue.totals().unmatched_outcomes > 0;
        let standing = match issue.closed_at {
            _ if is_unmatched => "unmatched",
            Some(_) if issue.is_deleted => "deleted",
            Some(_) => "closed",
            None if issue.is_open() => "open",
            // Its only outcome was replaced by one for another issue.
            None => continue,
        };
        if !Filter::allows(&filter.issue, &issue_id) || (filter.unmatched && !is_unmatched) {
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
        concerns.extend(leases::concern(state, (&repo, &issue_id))?);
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
