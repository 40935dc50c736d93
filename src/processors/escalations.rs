//! The issues that were handed to a person after failures, in order, so that they can be posted.

use serde::{Deserialize, Serialize};

use super::contract::{self, Direction, Processor, Projections, Result, processor, queries};
use crate::events::{RetryAction, RetryAdvice};

processor!(Escalations "escalations" {
    Escalation: (Number, Text) "escalations" History 64,
});

pub fn declare() -> Processor {
    declaration().on(on_advice).build()
}

const NEWS_AT_ONCE: usize = 100;

/// Keyed by the number of its event in the workspace, which no upgrade changes, and then by its issue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Escalation {
    pub sequence: u64,
    pub advice: RetryAdvice,
}

/// What an upgrade replays is left out, since today's rules may escalate what was never announced.
fn on_advice(cx: &mut Context, advice: &RetryAdvice) -> Result<()> {
    if cx.was_taken || advice.action != RetryAction::Escalate {
        return Ok(());
    }
    keep(cx, advice)
}

/// For an event that an earlier version processed: keeps an escalation as that version said it.
pub(super) fn recall(cx: &mut contract::Context<()>, said: &str) -> Result<()> {
    let Ok(advice) = serde_json::from_str(said) else { return Ok(()) };
    cx.lend_to(Escalations(()), |cx| keep(cx, &advice))
}

fn keep(cx: &mut Context, advice: &RetryAdvice) -> Result<()> {
    let escalation = Escalation { sequence: cx.sequence, advice: advice.clone() };
    cx.state.put((cx.sequence, &advice.issue_id), escalation)
}

queries! {
    /// The next escalations whose events came after the one numbered `after`; or with none, the latest.
    ListEscalations { after: Option<u64> } -> Escalation = |repo, query| news(&mut repo.state, query.after);
}

fn news(state: &mut Projections, after: Option<u64>) -> Result<Vec<Escalation>> {
    let mut found = match after {
        Some(_) => state.scan_from::<Escalation>((), after, Direction::Forward, NEWS_AT_ONCE)?,
        None => state.last::<Escalation>((), 1)?,
    };
    // A reader goes on from an event, so it must be given all of the last one's.
    if let Some(last) = found.last().map(|it| it.row.sequence) {
        found.retain(|it| it.row.sequence != last);
        found.extend(state.scan::<Escalation>(last)?);
    }
    Ok(found.into_iter().map(|it| it.row).collect())
}
