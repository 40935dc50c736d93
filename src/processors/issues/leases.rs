//! Keeps two agents off one issue, and flags an attempt that never reports.

use serde::{Deserialize, Serialize};

use super::Context;
use super::{AssessmentDue, Issue, Trigger, issue};
use crate::events::{AttemptStarted, ConcernSignal, Tick, Timestamp};
use crate::processors::attempt::OutcomeReported;
use crate::processors::contract::{Projections, Result, Verdict, refuse};
use crate::processors::deadlines::{Deadline, DeadlineCancelled, DeadlineId, DeadlineSet};

const OVERDUE: &str = "attemptOverdue";

/// By repository and issue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub persona: String,
    attempt_id: Option<String>,
    started: Timestamp,
    pub ends: Timestamp,
    /// Whether it has been flagged. It then holds nothing, and waits to clear its concern.
    is_overdue: bool,
    deadline: DeadlineId,
}

pub fn on_started(cx: &mut Context, start: &AttemptStarted) -> Result<Verdict> {
    let (key, started) = ((cx.repo, &start.issue_id), cx.trusted(cx.time));
    let held = cx.state.get::<Lease>(key)?;
    let is_renewal = held.as_ref().is_some_and(|it| {
        it.attempt_id.is_some()
            && (&it.persona, &it.attempt_id) == (&start.persona, &start.attempt_id)
    });
    if !is_renewal && !cx.was_taken && cx.state.read(key, Issue::waits_for_a_person)? == Some(true)
    {
        let reason = format!(
            "it waits for a person, who can free it with `portent dispatch {}`",
            start.issue_id
        );
        return refuse("issueId", reason);
    }
    if let Some(held) = held {
        if held.holds_at(started) && !is_renewal && !cx.was_taken {
            let reason = format!(
                "{} is working on it until {}; renew a lease with its persona and attemptId",
                held.persona, held.ends
            );
            return refuse("issueId", reason);
        }
        cx.forward(DeadlineCancelled(held.deadline.clone()));
        if !held.is_overdue && !is_renewal {
            held.flag(cx, &start.issue_id, None);
        }
        if held.is_overdue || !is_renewal {
            held.flag(
                cx,
                &start.issue_id,
                Some(&format!("{} has taken the issue up", start.persona)),
            );
        }
    }
    let length =
        i64::from(start.lease_seconds.unwrap_or(cx.settings.plan.lease_seconds)) * 1_000_000;
    let ends = Timestamp(started.0 + length);
    let tick = Tick {
        id: Some(format!("{}:tick", crate::events::derived_id(&[cx.event_id.as_bytes()]))),
        workspace: start.workspace.clone(),
        repo: start.repo.clone(),
        time: Some(ends),
        issue_id: start.issue_id.clone(),
    };
    // It runs from the arrival, so that the starts in a backfill are not flagged as it loads.
    let due = Timestamp(cx.arrived_at.max(started).0 + length);
    let deadline = DeadlineId { due, name: cx.event_id.to_owned() };
    cx.forward(DeadlineSet(deadline.clone(), Deadline::Tick(tick)));
    let (persona, attempt_id) = (start.persona.clone(), start.attempt_id.clone());
    cx.state.put(key, Lease { persona, attempt_id, started, ends, is_overdue: false, deadline })?;
    Ok(Verdict::Applied)
}

pub fn on_tick(cx: &mut Context, tick: &Tick) -> Result<()> {
    let key = (cx.repo, &tick.issue_id);
    let Some(lease) = cx.state.get::<Lease>(key)?.filter(|it| !it.is_overdue && it.ends <= cx.time)
    else {
        return Ok(());
    };
    lease.flag(cx, &tick.issue_id, None);
    cx.forward(DeadlineCancelled(lease.deadline.clone()));
    // An issue that was only waiting for this attempt can now be dispatched.
    if cx.state.read(key, |it: &Issue| it.is_open() && it.is_held_back())? == Some(true) {
        cx.forward(AssessmentDue { issue_id: tick.issue_id.clone(), trigger: Trigger::Change });
    }
    cx.state.put(key, Lease { is_overdue: true, ..lease })
}

pub fn on_outcome(
    cx: &mut Context,
    OutcomeReported { outcome, .. }: &OutcomeReported,
) -> Result<()> {
    release(cx, &outcome.issue_id, outcome.persona.as_deref(), "it has reported")
}

/// Ends the lease of `persona`, or anyone's if there is none, unless that began after this event.
pub fn release(cx: &mut Context, issue_id: &str, persona: Option<&str>, why: &str) -> Result<()> {
    let is_it =
        |lease: &Lease| lease.started <= cx.time && persona.is_none_or(|it| it == lease.persona);
    let Some(lease) = cx.state.get::<Lease>((cx.repo, issue_id))?.filter(is_it) else {
        return Ok(());
    };
    if lease.is_overdue {
        lease.flag(cx, issue_id, Some(why));
    }
    cx.state.delete::<Lease>((cx.repo, issue_id))?;
    cx.forward(DeadlineCancelled(lease.deadline));
    if cx.state.read((cx.repo, issue_id), Issue::is_held_back)? != Some(true) {
        return Ok(());
    }
    issue::change(cx, issue_id, Issue::resume)
}

/// The name of the concern that the issue's lease raises now, if any.
pub fn lease_concern(state: &mut Projections, issue: (&str, &str)) -> Result<Option<String>> {
    Ok(state.get::<Lease>(issue)?.filter(|it| it.is_overdue).map(|_| OVERDUE.to_owned()))
}

/// The lease that holds the issue at `time`, if any.
pub fn holder(
    state: &mut Projections,
    issue: (&str, &str),
    time: Timestamp,
) -> Result<Option<Lease>> {
    Ok(state.get::<Lease>(issue)?.filter(|lease| lease.holds_at(time)))
}

impl Lease {
    fn holds_at(&self, time: Timestamp) -> bool {
        !self.is_overdue && time < self.ends
    }

    fn flag(&self, cx: &mut Context, issue_id: &str, why_cleared: Option<&str>) {
        let Self { persona, started, ends, .. } = self;
        let reason = match why_cleared {
            Some(why) => format!("The attempt of {persona} is no longer awaited: {why}."),
            None => format!(
                "{persona} started at {started} and had not reported by {ends}. See whether it is stuck; the issue is free again."
            ),
        };
        let (name, issue_id) = (OVERDUE.to_owned(), Some(issue_id.to_owned()));
        cx.emit(ConcernSignal {
            name,
            reason,
            issue_id,
            cleared: why_cleared.is_some(),
            ..ConcernSignal::default()
        });
    }
}
