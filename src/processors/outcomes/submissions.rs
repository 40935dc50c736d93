//! A runner knows who did the work and what it cost, and a reviewer knows how it ended.

use super::{Context, StoredOutcome, completed};
use crate::events::AttemptResult::*;
use crate::events::Outcome;
use crate::processors::contract::Result;

/// Joins a submission with the outcome that decides it, whichever of them arrives first. Gives the
/// outcome to count, and the submission to keep for later versions.
pub fn joined(cx: &mut Context, sent: Outcome) -> Result<(Outcome, Option<Box<Outcome>>)> {
    let Some(outcome_id) = &sent.outcome_id else {
        return Ok((sent, None));
    };
    let (key, version) = ((cx.repo, outcome_id), cx.version());
    if sent.result != Submitted {
        let submission = cx.state.get(key)?.and_then(|it: StoredOutcome| it.submission);
        return Ok(match &submission {
            Some(earlier) => (completed(sent, Outcome::clone(earlier)), submission),
            None => (sent, None),
        });
    }
    let (is_undated, bare) =
        (cx.time == cx.arrived_at, |it: &Outcome| Outcome { id: None, time: None, ..it.clone() });
    let is_redelivered =
        |it: &StoredOutcome| is_undated && it.submission.as_deref().map(bare) == Some(bare(&sent));
    let decides = |it: &StoredOutcome| match it.outcome.result {
        Submitted => false,
        Success => true,
        // Work that was turned down may be submitted again, which a redelivery is not.
        Failure | Inconclusive => !it.version.is_older_than(version) || is_redelivered(it),
    };
    let outcome = match cx.state.get::<StoredOutcome>(key)?.filter(decides) {
        Some(decision) => {
            cx.time = decision.outcome.time.unwrap_or(decision.counted.time);
            completed(decision.outcome, sent.clone())
        }
        None => sent.clone(),
    };
    Ok((outcome, Some(Box::new(sent))))
}
