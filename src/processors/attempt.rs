//! An attempt, and the facts by which it starts and stops counting.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::events::{AttemptResult, Outcome, Timestamp};

/// What the statistics need of an outcome, which is also enough to take it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub issue_id: String,
    pub persona: Option<String>,
    pub task_type: Option<String>,
    pub result: AttemptResult,
    /// Whether it was read from git history, which shows no work that was turned down.
    pub is_inferred: bool,
    /// Each system is listed once.
    pub systems: Vec<String>,
    /// In millionths of a dollar, so that sums are exact.
    pub cost_micros: Option<u128>,
    /// A digest of why it failed.
    pub error: Option<u64>,
    pub time: Timestamp,
    /// When its money was spent, which a later verdict on the same work does not move.
    pub spent_at: Timestamp,
    /// Orders attempts of the same instant. It is a digest, so that the order of arrival does not
    /// matter, unless `harness.arrival_ties` asks for that order.
    pub tie_break: u64,
}

impl Attempt {
    /// Whether it succeeded, or `None` if it neither succeeded nor failed.
    pub fn verdict(&self) -> Option<bool> {
        self.result.verdict()
    }

    pub fn succeeded(&self) -> bool {
        self.result == AttemptResult::Success
    }

    pub fn failed(&self) -> bool {
        self.result == AttemptResult::Failure
    }
}

/// Millionths of a dollar, in dollars.
pub fn usd(micros: u128) -> f64 {
    micros as f64 / 1e6
}

/// Dollars, in millionths.
pub fn micros(usd: f64) -> u128 {
    (usd * 1e6).round() as u128
}

/// A number in an outcome that has a baseline.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    Duration,
    Cost,
    Retries,
    Tokens,
}

/// An attempt no longer counts, because its outcome was replaced or reverted. An [`AttemptAdded`]
/// with the new version follows.
pub struct AttemptRemoved {
    pub attempt: Rc<Attempt>,
    /// The version that reported it.
    pub outcome: Rc<Outcome>,
}

/// An attempt counts from now on.
pub struct AttemptAdded {
    pub attempt: Rc<Attempt>,
    pub outcome: Rc<Outcome>,
    /// The version that it takes the place of, which has been removed already.
    pub replaces: Option<Rc<Attempt>>,
    /// Whether it is a success that a revert has turned into a failure.
    pub is_revert: bool,
}

impl AttemptAdded {
    /// The earlier version, if that was an attempt at another issue.
    pub fn moved_from(&self) -> Option<&Attempt> {
        self.replaces.as_deref().filter(|it| it.issue_id != self.attempt.issue_id)
    }
}

/// An outcome arrived, whether or not it changed any count.
pub struct OutcomeReported {
    pub outcome: Rc<Outcome>,
    /// The measurements that no earlier version of the outcome had.
    pub new_measures: Vec<(Measure, f64)>,
}

/// What is to become of an issue must be worked out again. Every table has counted the change by now.
pub struct AdviceDue {
    pub issue_id: String,
    /// An attempt at it that counts as a failure and did not before.
    pub new_failure: Option<Rc<Attempt>>,
    /// Whether the change mends an earlier report, in place of telling of something new.
    pub is_correction: bool,
    /// Whether the correction leaves the issue with fewer failures, or with less spent.
    pub has_eased: bool,
}
