//! Decides what an outcome changes: which attempt starts to count, and which stops.

mod imports;

pub use imports::reconciled;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::projections::{Result, Row};
use super::{Repository, systems};
use crate::events::settings::{ReusedId, UnknownSystems};
use crate::events::{AttemptResult, Outcome, Revert, Timestamp, digest};
use crate::statistics::Change;

/// What the statistics need of an outcome, which is also enough to take it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub issue_id: String,
    pub persona: Option<String>,
    pub task_type: Option<String>,
    pub succeeded: bool,
    /// Each once.
    pub systems: Vec<String>,
    /// In millionths of a dollar, so that sums are exact.
    pub cost_micros: Option<u128>,
    /// A digest of why it failed.
    pub error: Option<u64>,
    pub time: Timestamp,
    /// Orders attempts of the same instant: by a digest, which their arrival cannot affect, or
    /// else by their arrival, with room below for the place of each system.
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
    Tokens,
}

/// By repository and `outcomeId`. Outcomes without one cannot be replaced, and are not kept.
#[derive(Clone, Serialize, Deserialize)]
struct StoredOutcome {
    counted: Attempt,
    /// The measures that any version has given, since a baseline cannot take one back.
    measured: Vec<Measure>,
    outcome: Outcome,
    /// The place in the workspace of its first version.
    sequence: u64,
    /// For each of its systems, the place of the version that brought it in.
    linked_at: Vec<u64>,
}

impl Row for StoredOutcome {
    const TABLE: &str = "outcomes";
    const CACHED: bool = false;
}

/// By repository and change id.
#[derive(Clone, Default, Serialize, Deserialize)]
struct MadeChange {
    outcome_ids: Vec<String>,
    reverted_at: Option<Timestamp>,
}

impl Row for MadeChange {
    const TABLE: &str = "changes";
    const CACHED: bool = false;
}

/// What an outcome changes. One that is older than the version already counted changes no count.
pub struct Revision {
    pub outcome_id: Option<String>,
    pub removed: Option<Attempt>,
    pub added: Option<Attempt>,
    /// The measurements that no earlier version of this outcome had.
    pub new_measures: Vec<(Measure, f64)>,
}

impl Revision {
    pub fn changes(&self) -> impl Iterator<Item = (Change, &Attempt)> {
        let removed = self.removed.iter().map(|attempt| (Change::Remove, attempt));
        removed.chain(self.added.iter().map(|attempt| (Change::Add, attempt)))
    }

    /// The attempt, if it failed and did not count as failed before.
    pub fn new_failure(&self) -> Option<&Attempt> {
        let was_failure = self.removed.as_ref().is_some_and(|it| !it.succeeded);
        self.added.as_ref().filter(|it| !it.succeeded && !was_failure)
    }
}

/// `assumed` are the systems of an outcome that names none.
pub fn revise(cx: &mut Context, outcome: &Outcome, assumed: Vec<String>) -> Result<Revision> {
    let mut attempt = attempt(cx, outcome, assumed)?;
    let mut new_measures = measures(outcome);
    let Some(outcome_id) = &outcome.outcome_id else {
        return Ok(Revision {
            outcome_id: None,
            removed: None,
            added: Some(attempt),
            new_measures,
        });
    };
    for change_id in &outcome.change_ids {
        let mut made: MadeChange = cx.state.get((cx.repo, change_id))?.unwrap_or_default();
        // Whatever the times say: a pull request stays merged on GitHub after it is reverted.
        attempt.succeeded &= made.reverted_at.is_none();
        if !made.outcome_ids.contains(outcome_id) {
            made.outcome_ids.push(outcome_id.clone());
            cx.state.put((cx.repo, change_id), made)?;
        }
    }

    let key = (cx.repo, outcome_id);
    let previous = cx.state.get::<StoredOutcome>(key)?;
    let mut measured = previous.as_ref().map(|it| it.measured.clone()).unwrap_or_default();
    new_measures.retain(|(measure, _)| !measured.contains(measure));
    measured.extend(new_measures.iter().map(|&(measure, _)| measure));
    let merges = cx.settings.outcomes.reused_id == ReusedId::Merge;
    let (removed, sequence, mut linked_at) = match previous {
        Some(newer)
            if !merges && outcome.imported_from.is_none() && newer.counted.time > attempt.time =>
        {
            cx.state.put(key, StoredOutcome { measured, ..newer })?;
            return Ok(Revision { outcome_id: None, removed: None, added: None, new_measures });
        }
        Some(replaced) => (Some(replaced.counted), replaced.sequence, replaced.linked_at),
        None => (None, cx.sequence, Vec::new()),
    };
    // Not every report of a change lists its files.
    let is_silent = !outcome.change_ids.is_empty()
        && outcome.files.is_empty()
        && outcome.affected_system_node_ids.is_empty();
    if let Some(replaced) = removed.as_ref().filter(|it| is_silent && !it.systems.is_empty()) {
        attempt.systems.clone_from(&replaced.systems);
    }
    if let Some(replaced) = removed.as_ref().filter(|_| merges) {
        let both: IndexSet<_> = replaced.systems.iter().cloned().chain(attempt.systems).collect();
        (attempt.systems, attempt.tie_break) = (both.into_iter().collect(), replaced.tie_break);
    }
    linked_at.resize(attempt.systems.len(), cx.sequence);
    let counted = attempt.clone();
    cx.state.put(
        key,
        StoredOutcome { counted, measured, outcome: outcome.clone(), sequence, linked_at },
    )?;
    Ok(Revision {
        outcome_id: Some(outcome_id.clone()),
        removed,
        added: Some(attempt),
        new_measures,
    })
}

/// Turns each success that made the change into a failure.
pub fn revert(cx: &mut Context, revert: &Revert) -> Result<Vec<Revision>> {
    let key = (cx.repo, &revert.change_id);
    let mut made: MadeChange = cx.state.get(key)?.unwrap_or_default();
    made.reverted_at.get_or_insert(cx.time);
    let mut revisions = Vec::new();
    for outcome_id in &made.outcome_ids {
        let kept = cx.state.get::<StoredOutcome>((cx.repo, outcome_id))?;
        let is_undone = |it: &StoredOutcome| {
            it.counted.succeeded && it.outcome.change_ids.contains(&revert.change_id)
        };
        if let Some(mut kept) = kept.filter(is_undone) {
            let removed = Some(kept.counted.clone());
            kept.counted.succeeded = false;
            revisions.push(Revision {
                outcome_id: Some(outcome_id.clone()),
                removed,
                added: Some(kept.counted.clone()),
                new_measures: Vec::new(),
            });
            cx.state.put((cx.repo, outcome_id), kept)?;
        }
    }
    cx.state.put(key, made).map(|()| revisions)
}

fn attempt(cx: &mut Context, outcome: &Outcome, assumed: Vec<String>) -> Result<Attempt> {
    let named = systems::named(&outcome.affected_system_node_ids, &outcome.files).chain(assumed);
    let known = known_systems(&mut cx.repository(), named)?;
    let systems = if cx.settings.outcomes.roll_up {
        systems::rolled_up(known)
    } else {
        IndexSet::<_>::from_iter(known).into_iter().collect()
    };
    let tie_break = if cx.settings.harness.arrival_ties {
        cx.sequence << 20
    } else {
        digest(&[cx.event_id.as_bytes()]) as u64
    };
    Ok(Attempt {
        issue_id: outcome.issue_id.clone(),
        persona: outcome.persona.clone(),
        task_type: outcome.task_type.as_deref().map(super::track_record::task_type::from_word),
        succeeded: outcome.result == AttemptResult::Success,
        systems,
        cost_micros: outcome.cost_usd.map(|cost| (cost * 1e6).round() as u128),
        error: error(outcome),
        time: cx.time,
        tie_break,
    })
}

/// Numbers aside, since lines, times and addresses differ between runs of one fault. A pull request's
/// reason is always the same, and says nothing.
fn error(outcome: &Outcome) -> Option<u64> {
    let letters: String = outcome
        .failure_reasons
        .concat()
        .to_lowercase()
        .chars()
        .filter(|it| it.is_alphabetic())
        .collect();
    (!letters.is_empty() && outcome.change_ids.is_empty())
        .then(|| digest(&[letters.as_bytes()]) as u64)
}

/// The systems that an outcome may count for.
pub fn known_systems(
    repo: &mut Repository,
    named: impl Iterator<Item = String>,
) -> Result<Vec<String>> {
    let mut known = Vec::new();
    for system in named {
        if repo.settings.outcomes.unknown_systems == UnknownSystems::Keep
            || repo.node(&system)?.is_some()
        {
            known.push(system);
        }
    }
    Ok(known)
}

/// An outcome that has an `outcomeId`, as it counts now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptOutcome {
    /// Its latest version. A revert shows in its result.
    pub outcome: Outcome,
    /// Those that it counts for, less the modules that only follow from them, each after the place in the workspace at which it began to.
    pub systems: Vec<(u64, String)>,
}

/// In the order of their first arrival.
pub fn kept(repo: &mut Repository) -> Result<Vec<KeptOutcome>> {
    let mut all = repo.state.scan::<StoredOutcome>(repo.name, usize::MAX)?;
    all.sort_by_key(|found| found.row.sequence);
    let rolls_up = repo.settings.outcomes.roll_up;
    let kept = |StoredOutcome { counted, outcome, linked_at, .. }| {
        let result =
            if counted.succeeded { AttemptResult::Success } else { AttemptResult::Failure };
        let named: Vec<_> =
            systems::named(&outcome.affected_system_node_ids, &outcome.files).collect();
        let above: Vec<_> = counted
            .systems
            .iter()
            .flat_map(|it| systems::ancestors(it))
            .filter(|it| rolls_up && !named.contains(it))
            .collect();
        KeptOutcome {
            outcome: Outcome { result, ..outcome },
            systems: linked_at
                .into_iter()
                .zip(counted.systems)
                .filter(|(_, it)| !above.contains(it))
                .collect(),
        }
    };
    Ok(all.into_iter().map(|found| kept(found.row)).collect())
}

fn measures(outcome: &Outcome) -> Vec<(Measure, f64)> {
    let all = [
        (Measure::Duration, outcome.duration_ms),
        (Measure::Cost, outcome.cost_usd),
        (Measure::Tokens, outcome.tokens),
        (Measure::Retries, outcome.retry_count.map(f64::from)),
    ];
    all.into_iter().filter_map(|(measure, value)| Some((measure, value?))).collect()
}
