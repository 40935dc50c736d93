//! What is kept about each issue.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Context;
use super::ruling::Ruled;
use crate::events::{
    Action, AttemptResult, ItemChange, ItemField, Severity, Tier, Timestamp, WorkItem,
};
use crate::processors::attempt::{Attempt, usd};
use crate::processors::contract::{Result, Version};
use crate::statistics::{Change, Counts};

const LATEST_KEPT: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Issue {
    /// Absent until a work item arrives.
    pub summary: Option<AssessmentSummary>,
    pub closed_at: Option<Version>,
    /// That of the newest work item.
    pub edited_at: Option<Version>,
    pub is_deleted: bool,
    pub attempts: Attempts,
    /// The concerns that were raised and are not yet cleared.
    pub raised: Vec<(String, Severity)>,
    pub ruling: Option<Ruled>,
    /// Why the latest retry advice was to hand it to a person, if it was.
    pub escalation: Option<String>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.summary.is_some() && self.closed_at.is_none()
    }

    /// Whether its assessment, a person's ruling or retry advice has handed it to a person.
    pub fn waits_for_a_person(&self) -> bool {
        let is_held = self.summary.as_ref().is_some_and(|it| it.action == Action::NeedsHuman);
        self.is_open() && (is_held || self.escalation.is_some())
    }

    pub fn is_held_back(&self) -> bool {
        self.summary.as_ref().is_some_and(|it| it.once_free.is_some())
    }

    /// Puts back the action that a lease or a review suspended, unless work still awaits review.
    /// No assessment is emitted: a second dispatch beside the retry advice could start two agents.
    pub(super) fn resume(&mut self) {
        if let Some(summary) = self.summary.as_mut().filter(|_| self.attempts.in_review.is_empty())
        {
            summary.action = summary.once_free.take().unwrap_or(summary.action);
        }
    }

    pub fn totals(&self) -> IssueTotals {
        IssueTotals {
            open_issues: self.is_open().into(),
            unmatched_outcomes: if self.summary.is_none() { self.attempts.total() } else { 0 },
        }
    }
}

/// What the latest assessment found, and what retry advice needs of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct AssessmentSummary {
    pub time: Timestamp,
    pub title: String,
    pub action: Action,
    /// What the action would be, were it not for a lease or a review.
    pub once_free: Option<Action>,
    pub tier: Tier,
    pub overall: f64,
    pub is_pull_request: bool,
    pub likely_systems: Vec<String>,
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
    pub inconclusive: u64,
    pub submitted: u64,
    /// The persona and the tie-break of each submission that no verdict has followed.
    pub in_review: Vec<(Option<String>, u64)>,
    spent_micros: u128,
    /// The last few that have a verdict, in order of time. After a correction, advice rests on the last that is left.
    pub latest: Vec<LatestAttempt>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LatestAttempt {
    time: Timestamp,
    pub tie_break: u64,
    pub persona: Option<String>,
    pub succeeded: bool,
    pub error: Option<u64>,
    /// Whether a person has ruled on the issue since, knowing of this attempt.
    pub is_ruled_on: bool,
}

impl From<&Attempt> for LatestAttempt {
    fn from(attempt @ &Attempt { time, tie_break, error, .. }: &Attempt) -> Self {
        let (persona, succeeded) = (attempt.persona.clone(), attempt.succeeded());
        Self { time, tie_break, persona, succeeded, error, is_ruled_on: false }
    }
}

impl Attempts {
    pub fn change(&mut self, change: Change, attempt: &Attempt) {
        change.apply(&mut self.spent_micros, attempt.cost_micros.unwrap_or(0));
        self.track_reviews(change, attempt);
        let succeeded = match attempt.result {
            AttemptResult::Inconclusive => return change.apply(&mut self.inconclusive, 1),
            AttemptResult::Submitted => return change.apply(&mut self.submitted, 1),
            AttemptResult::Success | AttemptResult::Failure => attempt.succeeded(),
        };
        self.counts.change(change, succeeded);
        let persona = attempt.persona.as_deref().unwrap_or_default();
        let counts = self.by_persona.entry(persona.to_owned()).or_default();
        counts.change(change, succeeded);
        if counts.total() == 0 {
            self.by_persona.remove(persona);
        }
    }

    /// A submission that has no `outcomeId` is decided by its persona's next verdict.
    fn track_reviews(
        &mut self,
        change: Change,
        attempt @ Attempt { persona, tie_break, .. }: &Attempt,
    ) {
        match (change, attempt.result) {
            (Change::Remove, _) => self.in_review.retain(|it| it.1 != *tie_break),
            (_, AttemptResult::Submitted) => {
                self.in_review.push((persona.clone(), *tie_break));
                self.in_review.drain(..self.in_review.len().saturating_sub(LATEST_KEPT));
            }
            (_, AttemptResult::Inconclusive) => {}
            _ => self.in_review.retain(|it| persona.is_some() && it.0 != *persona),
        }
    }

    /// How many there are, with a verdict or without.
    pub fn total(&self) -> u64 {
        self.counts.total() + self.inconclusive + self.submitted
    }

    /// Puts an attempt among the latest, in place of any version that it `replaces`.
    pub(super) fn list(&mut self, attempt: &Attempt, replaces: Option<&Attempt>) {
        let earlier = replaces.and_then(|it| self.unlist(it));
        let Some(succeeded) = attempt.verdict() else { return };
        let is_ruled_on = earlier.is_some_and(|it| it.is_ruled_on && it.succeeded == succeeded);
        let index = self.latest.partition_point(|it| it.time <= attempt.time);
        self.latest.insert(index, LatestAttempt { is_ruled_on, ..attempt.into() });
        self.latest.drain(..self.latest.len().saturating_sub(LATEST_KEPT));
    }

    pub(super) fn unlist(&mut self, attempt: &Attempt) -> Option<LatestAttempt> {
        let index = self.latest.iter().position(|it| it.tie_break == attempt.tie_break)?;
        Some(self.latest.remove(index))
    }

    pub fn spent_usd(&self) -> f64 {
        usd(self.spent_micros)
    }
}

/// By repository and issue. It is apart from [`Issue`] because a body can be large.
#[derive(Clone, Serialize, Deserialize)]
pub struct LatestItem(pub WorkItem);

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
    newer.author = newer.author.or_else(|| older.author.clone());
    newer.created_at = newer.created_at.or(older.created_at);
    // Ratings are of a text, and a tracker's update of the labels has none of its own.
    if newer.ratings.is_empty() && (&newer.title, &newer.body) == (&older.title, &older.body) {
        newer.ratings.clone_from(&older.ratings);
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
    pub unmatched_outcomes: u64,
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
