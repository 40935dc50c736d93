//! Decides what an outcome changes: which attempt starts to count, and which stops.

use serde::{Deserialize, Serialize};

use super::projections::{Result, Row};
use super::step::Step;
use super::systems;
use crate::events::{AttemptResult, Outcome, Timestamp, digest};
use crate::statistics::Change;

/// What the statistics need of an outcome, which is also enough to take it back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub issue_id: String,
    pub persona: Option<String>,
    pub task_type: Option<String>,
    pub succeeded: bool,
    /// Rolled up, each once.
    pub systems: Vec<String>,
    /// In millionths of a dollar, so that sums are exact.
    pub cost_micros: Option<u128>,
    pub time: Timestamp,
    /// Orders attempts of the same instant in a way that their arrival cannot affect.
    pub tie_break: u64,
}

/// Millionths of a dollar, in dollars.
pub fn usd(micros: u128) -> f64 {
    micros as f64 / 1e6
}

/// A number in an outcome that has a baseline.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    Duration,
    Cost,
    Retries,
}

/// By repository and `outcomeId`. Outcomes without one cannot be replaced, and are not kept.
#[derive(Clone, Serialize, Deserialize)]
struct Replaceable {
    counted: Attempt,
    /// The measures that any version has given, since a baseline cannot take one back.
    measured: Vec<Measure>,
}

impl Row for Replaceable {
    const TABLE: &str = "outcomes";
    const CACHED: bool = false;
}

/// What an outcome changes. One that is older than the version already counted changes no count.
pub struct Revision {
    removed: Option<Attempt>,
    added: Option<Attempt>,
    /// The measurements that no earlier version of this outcome had.
    pub new_measures: Vec<(Measure, f64)>,
}

impl Revision {
    pub fn changes(&self) -> impl Iterator<Item = (Change, &Attempt)> {
        let removed = self.removed.iter().map(|attempt| (Change::Remove, attempt));
        removed.chain(self.added.iter().map(|attempt| (Change::Add, attempt)))
    }

    pub fn is_new_failure(&self) -> bool {
        let failed = |attempt: &Option<Attempt>| attempt.as_ref().is_some_and(|it| !it.succeeded);
        failed(&self.added) && !failed(&self.removed)
    }
}

pub fn revise(step: &mut Step, outcome: &Outcome) -> Result<Revision> {
    let attempt = attempt(step, outcome);
    let mut new_measures = measures(outcome);
    let Some(outcome_id) = &outcome.outcome_id else {
        return Ok(Revision { removed: None, added: Some(attempt), new_measures });
    };

    let key = (step.repo, outcome_id);
    let (previous, mut measured) = match step.state.get::<Replaceable>(key)? {
        Some(kept) => (Some(kept.counted), kept.measured),
        None => (None, Vec::new()),
    };
    new_measures.retain(|(measure, _)| !measured.contains(measure));
    measured.extend(new_measures.iter().map(|&(measure, _)| measure));
    let (counted, removed, added) = match previous {
        Some(newer) if newer.time > attempt.time => (newer, None, None),
        replaced => (attempt.clone(), replaced, Some(attempt)),
    };
    step.state.put(key, Replaceable { counted, measured })?;
    Ok(Revision { removed, added, new_measures })
}

fn attempt(step: &Step, outcome: &Outcome) -> Attempt {
    Attempt {
        issue_id: outcome.issue_id.clone(),
        persona: outcome.persona.clone(),
        task_type: outcome.task_type.as_deref().map(super::track_record::task_type::from_word),
        succeeded: outcome.result == AttemptResult::Success,
        systems: systems::rolled_up(&outcome.affected_system_node_ids, &outcome.files),
        cost_micros: outcome.cost_usd.map(|cost| (cost * 1e6).round() as u128),
        time: step.time,
        tie_break: digest(&[step.event_id.as_bytes()]) as u64,
    }
}

fn measures(outcome: &Outcome) -> Vec<(Measure, f64)> {
    let all = [
        (Measure::Duration, outcome.duration_ms),
        (Measure::Cost, outcome.cost_usd),
        (Measure::Retries, outcome.retry_count.map(f64::from)),
    ];
    all.into_iter().filter_map(|(measure, value)| Some((measure, value?))).collect()
}
