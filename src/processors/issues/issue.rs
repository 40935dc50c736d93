//! What is kept about each issue.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ruling::{Replaced, Ruled};
use super::{Context, Lease, lists, ready};
use crate::events::{Action, AttemptResult, Severity, Tier, Timestamp};
use crate::processors::attempt::{Attempt, usd};
use crate::processors::contract::{Projections, Result, Version};
use crate::processors::projections::NameId;
use crate::statistics::{Change, Counts};

const LATEST_KEPT: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Issue {
    /// Absent until a work item arrives.
    pub summary: Option<AssessmentSummary>,
    pub closed_at: Option<Version>,
    /// That of the newest work item.
    pub edited_at: Option<Version>,
    /// A digest of what its work item says.
    pub(super) content: u64,
    pub reopened_at: Option<Timestamp>,
    pub is_deleted: bool,
    pub attempts: Attempts,
    /// The concerns that were raised and are not yet cleared.
    pub raised: Vec<(String, Severity)>,
    pub ruling: Option<Ruled>,
    /// What each of the latest rulings replaced, so that it can be undone.
    pub(super) replaced: Vec<Replaced>,
    /// Why the latest retry advice was to hand it to a person, if it was.
    pub escalation: Option<String>,
    /// The reasons of the first few concerns that its findings raise now.
    pub findings: Vec<String>,
    pub open_blockers: Vec<String>,
    pub lease: Option<Box<Lease>>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.summary.is_some() && self.closed_at.is_none()
    }

    /// Whether a persona has taken its lease or reported on it. `id` is that of its name, if it has one.
    pub fn has_worker(&self, persona: &str, id: Option<NameId>) -> bool {
        self.named_workers().any(|it| it == persona) || self.attempts.of(id).total() > 0
    }

    pub fn has_any_worker(&self) -> bool {
        self.named_workers().next().is_some() || !self.attempts.by_persona.is_empty()
    }

    pub(super) fn named_workers(&self) -> impl Iterator<Item = &String> {
        let in_review = self.attempts.in_review.iter().filter_map(|it| it.0.as_ref());
        self.lease.iter().map(|it| &it.persona).chain(in_review)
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
    /// What its text and history call for, whoever has it and whatever blocks it.
    pub action: Action,
    /// Whether the assessment held a dispatch back for something that can end with no edit.
    pub is_suspended: bool,
    pub has_findings: bool,
    /// A person whom the tracker has given it to.
    pub assignee: Option<String>,
    pub created_at: Timestamp,
    pub priority: Option<String>,
    /// What its priority multiplies the worth of a success by.
    pub weight: f64,
    /// That of the next attempt, as it was last worked out. It orders the queue's index.
    pub expected_value_usd: f64,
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
    /// In order of id. Attempts without a persona are under the empty name.
    by_persona: Vec<(NameId, Counts)>,
    pub inconclusive: u64,
    pub submitted: u64,
    /// The persona and the tie-break of each submission that no verdict has followed.
    pub in_review: Vec<(Option<String>, u64)>,
    pub last_success: Option<Timestamp>,
    spent_micros: u128,
    /// What their usage adds to that.
    pub(super) unreported_micros: i128,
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
    /// Those of the persona whose name has this id.
    pub fn of(&self, persona: Option<NameId>) -> Counts {
        let found = self.by_persona.binary_search_by_key(&persona, |it| Some(it.0));
        found.map(|index| self.by_persona[index].1).unwrap_or_default()
    }

    pub fn by_persona(&self, state: &mut Projections) -> Result<BTreeMap<String, Counts>> {
        self.by_persona.iter().map(|&(id, counts)| Ok((state.name(id)?, counts))).collect()
    }

    fn change_own(&mut self, persona: NameId, change: impl FnOnce(&mut Counts)) {
        let index =
            self.by_persona.binary_search_by_key(&persona, |it| it.0).unwrap_or_else(|index| {
                self.by_persona.insert(index, (persona, Counts::default()));
                index
            });
        change(&mut self.by_persona[index].1);
        if self.by_persona[index].1.total() == 0 {
            self.by_persona.remove(index);
        }
    }

    pub fn change(&mut self, change: Change, attempt: &Attempt, persona: NameId) {
        change.apply(&mut self.spent_micros, attempt.cost_micros.unwrap_or(0));
        self.track_reviews(change, attempt);
        let succeeded = match attempt.result {
            AttemptResult::Inconclusive => return change.apply(&mut self.inconclusive, 1),
            AttemptResult::Submitted => return change.apply(&mut self.submitted, 1),
            AttemptResult::Success | AttemptResult::Failure => attempt.succeeded(),
        };
        self.counts.change(change, succeeded);
        match change {
            Change::Add if succeeded => {
                self.last_success = self.last_success.max(Some(attempt.time))
            }
            _ if self.counts.successes == 0 => self.last_success = None,
            _ => {}
        }
        self.change_own(persona, |counts| counts.change(change, succeeded));
    }

    /// Adds those that were made under another of the issue's names.
    pub(super) fn absorb(&mut self, earlier: Self) {
        self.counts = [self.counts, earlier.counts].into_iter().sum();
        for (persona, counts) in earlier.by_persona {
            self.change_own(persona, |own| *own = [*own, counts].into_iter().sum());
        }
        self.inconclusive += earlier.inconclusive;
        self.submitted += earlier.submitted;
        self.spent_micros += earlier.spent_micros;
        self.last_success = self.last_success.max(earlier.last_success);
        self.in_review.splice(..0, earlier.in_review);
        self.latest.splice(..0, earlier.latest);
        self.latest.sort_by_key(|it| it.time);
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
        usd(self.spent_micros.saturating_add_signed(self.unreported_micros))
    }
}

/// One row, with no key: sums over the workspace's issues.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssueTotals {
    open_issues: u64,
    pub unmatched_outcomes: u64,
}

/// Changes an issue and keeps the totals and the indexes in step.
pub fn change<T>(
    cx: &mut Context,
    issue_id: &str,
    change: impl FnOnce(&mut Issue) -> T,
) -> Result<T> {
    change_in(cx, (cx.repo, issue_id), change)
}

/// As [`change`], for an issue of any repository.
pub fn change_in<T>(
    cx: &mut Context,
    key: (&str, &str),
    change: impl FnOnce(&mut Issue) -> T,
) -> Result<T> {
    let summed_up = |issue: &Issue| (issue.totals(), issue.rank(), issue.listing());
    let (old_title, (before, old_rank, old_listing), result, (after, rank, listing), title) =
        cx.state.update(key, |issue: &mut Issue| {
            let title = |issue: &Issue| issue.title().to_owned();
            (title(issue), summed_up(issue), change(issue), summed_up(issue), title(issue))
        })?;
    let titles = [old_listing.map(|_| &*old_title), listing.map(|_| &*title)];
    if titles[0] != titles[1] {
        lists::reword(cx, key, titles)?;
    }
    if old_rank != rank {
        ready::relist(cx, key, [old_rank, rank])?;
    }
    if old_listing != listing {
        lists::relist(cx, key, [old_listing, listing])?;
    }
    if before != after {
        cx.state.update((), |totals: &mut IssueTotals| {
            totals.open_issues = totals.open_issues + after.open_issues - before.open_issues;
            totals.unmatched_outcomes =
                totals.unmatched_outcomes + after.unmatched_outcomes - before.unmatched_outcomes;
        })?;
    }
    Ok(result)
}
