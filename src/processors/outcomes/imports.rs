//! A runner reports one run in several files, each with a part of the facts and a time of its own.

use serde::{Deserialize, Serialize};

use super::Replaceable;
use crate::events::Outcome;
use crate::processors::projections::{Result, Row};
use crate::processors::step::Step;

const SAME_RUN_MICROS: i64 = 300_000_000;
const RUNS_COMPARED: usize = 64;

/// By repository and issue: each run's `outcomeId`, and the kinds of file that have told of it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Imported(Vec<(String, Vec<String>)>);

impl Row for Imported {
    const TABLE: &str = "imported-runs";
    const CACHED: bool = false;
}

/// For an imported outcome, one that replaces any earlier report of the same run and adds to it.
pub fn reconciled(step: &mut Step, sent: &Outcome) -> Result<Option<Outcome>> {
    let Some(kind) = &sent.imported_from else {
        return Ok(None);
    };
    let key = (step.repo, &sent.issue_id);
    let Imported(mut runs) = step.state.get(key)?.unwrap_or_default();
    let mut best: Option<(i64, _, _, _)> = None;
    for (place, (id, _)) in runs.iter().enumerate().filter(|(_, (_, kinds))| !kinds.contains(kind))
    {
        let Some(Replaceable { outcome: known, counted, .. }) = step.state.get((step.repo, id))?
        else {
            continue;
        };
        let gap = (counted.time.0 - step.time.0).abs();
        // One layout has no time, and only its cost can tell which run it is.
        let has_the_cost =
            sent.cost_usd.is_some_and(|it| it > 0.0) && sent.cost_usd == known.cost_usd;
        let is_closer = best.as_ref().is_none_or(|&(least, ..)| gap < least);
        if known.result == sent.result && (gap <= SAME_RUN_MICROS || has_the_cost) && is_closer {
            best = Some((gap, place, counted.time, known));
        }
    }
    let outcome = if let Some((_, place, time, known)) = best {
        runs[place].1.push(kind.clone());
        step.time = time;
        completed(known, sent.clone())
    } else {
        let id = sent.outcome_id.clone().unwrap_or_else(|| format!("run:{}", step.event_id));
        runs.push((id.clone(), vec![kind.clone()]));
        runs.drain(..runs.len().saturating_sub(RUNS_COMPARED));
        Outcome { outcome_id: Some(id), ..sent.clone() }
    };
    step.state.put(key, Imported(runs)).map(|()| Some(outcome))
}

fn completed(known: Outcome, more: Outcome) -> Outcome {
    let or = |own: Vec<String>, other| if own.is_empty() { other } else { own };
    Outcome {
        persona: known.persona.or(more.persona),
        model: known.model.or(more.model),
        stage: known.stage.or(more.stage),
        failure_reasons: or(known.failure_reasons, more.failure_reasons),
        duration_ms: known.duration_ms.or(more.duration_ms),
        cost_usd: known.cost_usd.or(more.cost_usd),
        template: known.template.or(more.template),
        labels: or(known.labels, more.labels),
        complexity: known.complexity.or(more.complexity),
        iterations: known.iterations.or(more.iterations),
        tokens: known.tokens.or(more.tokens),
        ..known
    }
}
