//! What a coding agent may not report.

use super::{Context, StoredOutcome};
use crate::events::AttemptResult::{Submitted, Success};
use crate::events::Outcome;
use crate::processors::attempt::micros;
use crate::processors::contract::Result;
use crate::processors::issues::Issue;
use crate::processors::ledger;

/// Why the sender may not give this outcome, if it may not.
pub fn objection(cx: &mut Context, sent: &Outcome) -> Result<Option<String>> {
    if !cx.is_from_an_agent() || cx.was_taken {
        return Ok(None);
    }
    let stored = sent.outcome_id.as_ref().map(|id| cx.state.get::<StoredOutcome>((cx.repo, id)));
    let (own, earlier) = (cx.tied_persona(), stored.transpose()?.flatten().map(|it| it.counted));
    let issue = (cx.repo, earlier.as_ref().map_or(&*sent.issue_id, |it| &it.issue_id));
    let is_held = cx.state.read(issue, Issue::waits_for_a_person)? == Some(true);
    let reason = match (&earlier, own) {
        (Some(earlier), Some(own)) if earlier.persona.as_deref() != Some(own) => {
            format!("these credentials are tied to {own}, and that outcome is another's")
        }
        _ if !is_held => return Ok(None),
        (Some(earlier), _) => {
            let is_open = earlier.result == Submitted;
            let costs_less = (sent.cost_usd.is_some() || !is_open)
                && sent.cost_usd.map(micros) < earlier.cost_micros;
            if earlier.issue_id == sent.issue_id
                && (is_open || earlier.result == sent.result)
                && !costs_less
            {
                return Ok(None);
            }
            "its issue waits for a person, so an agent cannot take back what it reported".into()
        }
        (None, Some(own))
            if matches!(sent.result, Success | Submitted)
                && !ledger::awaits(&mut cx.state, issue, own)? =>
        {
            format!("its issue waits for a person, and {own} had no lease on it")
        }
        (None, _) => return Ok(None),
    };
    Ok(Some(reason))
}
