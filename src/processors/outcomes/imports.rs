//! A runner reports one run in several files, each with a part of the facts and a time of its own.

use serde::{Deserialize, Serialize};

use super::{Context, StoredOutcome, completed};
use crate::events::Outcome;
use crate::processors::contract::Result;

const SAME_RUN_MICROS: i64 = 300_000_000;
const RUNS_COMPARED: usize = 64;

/// An issue's latest imported runs, against which new reports are matched.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ImportedRuns(Vec<ImportedRun>);

#[derive(Clone, Serialize, Deserialize)]
struct ImportedRun {
    outcome_id: String,
    /// The kinds of file that have reported this run, and the `outcomeId`s that they gave it.
    tellers: Vec<String>,
    /// False if no report had a time, in which case the run is matched by its cost.
    is_dated: bool,
}

/// Merges an imported outcome with any earlier report of the same run. `None` if not imported.
pub fn reconciled(cx: &mut Context, sent: &Outcome) -> Result<Option<Outcome>> {
    let Some(kind) = &sent.imported_from else {
        return Ok(None);
    };
    let (key, is_dated) = ((cx.repo, &sent.issue_id), cx.time != cx.arrived_at);
    let ImportedRuns(mut runs) = cx.state.get(key)?.unwrap_or_default();
    let mut alike = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let Some(StoredOutcome { outcome: known, counted, .. }) =
            cx.state.get((cx.repo, &run.outcome_id))?
        else {
            continue;
        };
        let gap = (counted.time.0 - cx.time.0).abs();
        let is_named = sent.outcome_id.as_ref().is_some_and(|it| run.tellers.contains(it));
        let is_near = if is_dated && run.is_dated {
            gap <= SAME_RUN_MICROS
        } else {
            sent.cost_usd.is_some() && sent.cost_usd == known.cost_usd
        };
        if is_named || (is_near && known.result == sent.result && !run.tellers.contains(kind)) {
            alike.push(((!is_named, gap), index, counted.time, known));
        }
    }
    let tellers = Vec::from_iter([kind.clone()].into_iter().chain(sent.outcome_id.clone()));
    let outcome = if let Some((_, index, time, known)) = alike.into_iter().min_by_key(|it| it.0) {
        let run = &mut runs[index];
        cx.time = if run.is_dated { time } else { cx.time };
        run.tellers.retain(|it| !tellers.contains(it));
        run.tellers.extend(tellers);
        run.is_dated |= is_dated;
        completed(known, sent.clone())
    } else {
        let outcome_id = sent.outcome_id.clone().unwrap_or_else(|| format!("run:{}", cx.event_id));
        runs.push(ImportedRun { outcome_id: outcome_id.clone(), tellers, is_dated });
        runs.drain(..runs.len().saturating_sub(RUNS_COMPARED));
        Outcome { outcome_id: Some(outcome_id), ..sent.clone() }
    };
    cx.state.put(key, ImportedRuns(runs)).map(|()| Some(outcome))
}
