//! Keeps two agents off one issue, and flags an attempt that never reports.

use serde::{Deserialize, Serialize};

use super::{Context, Issue, Standing, issue};
use crate::events::{AttemptStarted, ConcernSignal, Tick, Timestamp};
use crate::processors::attempt::OutcomeReported;
use crate::processors::contract::{Result, Verdict, refuse};
use crate::processors::deadlines::{Deadline, DeadlineCancelled, DeadlineId, DeadlineSet};
use crate::processors::ledger::{self, Balances, LeaseEnded, LeaseGranted};

const OVERDUE: &str = "attemptOverdue";

#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub persona: String,
    pub attempt_id: Option<String>,
    pub started: Timestamp,
    pub ends: Timestamp,
    /// Whether it has been flagged. It then holds nothing, and waits to clear its concern.
    pub is_overdue: bool,
    deadline: DeadlineId,
}

pub fn on_started(
    cx: &mut Context,
    start @ AttemptStarted { issue_id, .. }: &AttemptStarted,
) -> Result<Verdict> {
    let now = cx.trusted(cx.time);
    let issue: Issue = cx.state.get((cx.repo, issue_id))?.unwrap_or_default();
    let renewed = issue.lease.as_ref().filter(|it| it.is_renewed_by(start));
    let (is_renewal, started) = (renewed.is_some(), renewed.map_or(now, |it| it.started));
    let balances = Balances::at(&mut cx.state, &cx.settings.budgets, cx.arrived_at)?;
    let over_budget = (balances.objection(cx.repo, Some(&start.persona), start.expected_cost_usd))
        .filter(|_| !is_renewal);
    if start.is_claim {
        // No record says which claims were lost, so an upgrade judges them by facts that it cannot change.
        let is_free = match issue.standing_under(issue.holder_at(now)) {
            Standing::Ready => true,
            Standing::Held | Standing::Escalated(_) => {
                cx.was_taken && issue.holder_at(now).is_none()
            }
            _ => false,
        };
        if !is_free || over_budget.is_some() {
            return Ok(Verdict::Duplicate);
        }
    } else if let Some(reason) =
        objection(&issue, start, now).or(over_budget).filter(|_| !cx.was_taken)
    {
        return refuse("issueId", reason);
    } else if let (Some(_), Some(id)) =
        (issue.closed_at.filter(|_| !cx.was_taken), &start.attempt_id)
        && ledger::has_had(&mut cx.state, (cx.repo, issue_id), id)?
    {
        return refuse("issueId", "it was closed while this attempt was under way");
    }
    if let Some(held) = issue.lease {
        if !is_renewal {
            cx.forward(LeaseEnded { issue_id: issue_id.clone() });
        }
        cx.forward(DeadlineCancelled(held.deadline.clone()));
        if !held.is_overdue && !is_renewal {
            held.flag(cx, issue_id, None);
        }
        if held.is_overdue || !is_renewal {
            held.flag(cx, issue_id, Some(&format!("{} has taken the issue up", start.persona)));
        }
    }
    let length =
        i64::from(start.lease_seconds.unwrap_or(cx.settings.plan.lease_seconds)) * 1_000_000;
    let ends = Timestamp(now.0 + length);
    let tick = Tick {
        id: Some(format!("{}:tick", crate::events::derived_id(&[cx.event_id.as_bytes()]))),
        workspace: start.workspace.clone(),
        repo: start.repo.clone(),
        time: Some(ends),
        issue_id: start.issue_id.clone(),
    };
    // It runs from the arrival, so that the starts in a backfill are not flagged as it loads.
    let due = Timestamp(cx.arrived_at.max(now).0 + length);
    let deadline = DeadlineId { due, name: cx.event_id.to_owned() };
    cx.forward(DeadlineSet(deadline.clone(), Deadline::Tick(tick)));
    let (persona, attempt_id) = (start.persona.clone(), start.attempt_id.clone());
    cx.forward(LeaseGranted { start: start.clone(), is_renewal });
    let lease = Lease { persona, attempt_id, started, ends, is_overdue: false, deadline };
    issue::change(cx, issue_id, |issue| issue.lease = Some(lease.into())).map(Into::into)
}

/// Why the attempt may not start or go on, if it may not.
fn objection(issue: &Issue, start: &AttemptStarted, now: Timestamp) -> Option<String> {
    let is_renewal = issue.lease.as_ref().is_some_and(|it| it.is_renewed_by(start));
    match (issue.hold().filter(|_| issue.is_open()), issue.holder_at(now)) {
        // The attempt that is under way may be the one that mends the finding.
        (Some(Standing::Finding(_)) | None, _) if is_renewal => None,
        (Some(hold), _) => Some(format!(
            "it waits for a person, who can free it with `portent dispatch {}`. {}",
            start.issue_id,
            hold.reason()
        )),
        (None, Some(Lease { persona, ends, .. })) => Some(format!(
            "{persona} is working on it until {ends}; renew a lease with its persona and attemptId"
        )),
        (None, None) => None,
    }
}

pub fn on_tick(cx: &mut Context, Tick { issue_id, .. }: &Tick) -> Result<()> {
    let has_run_out = |it: &Lease| !it.is_overdue && it.ends <= cx.time;
    let run_out = |it: &Issue| it.lease.clone().filter(|it| has_run_out(it));
    let Some(mut lease) = cx.state.read((cx.repo, issue_id), run_out)?.flatten() else {
        return Ok(());
    };
    lease.flag(cx, issue_id, None);
    lease.is_overdue = true;
    cx.forward(LeaseEnded { issue_id: issue_id.clone() });
    cx.forward(DeadlineCancelled(lease.deadline.clone()));
    issue::change(cx, issue_id, |issue| issue.lease = Some(lease))?;
    super::assess_if_freed(cx, issue_id)
}

pub fn on_outcome(
    cx: &mut Context,
    OutcomeReported { outcome, .. }: &OutcomeReported,
) -> Result<()> {
    // An attempt that reports after its lease ran out must not free the issue under the next one.
    let key = (cx.repo, &*outcome.issue_id);
    let is_anothers = |it: &Issue| it.lease.iter().any(|it| it.attempt_id != outcome.outcome_id);
    if let Some(outcome_id) = &outcome.outcome_id
        && cx.state.read(key, is_anothers)? == Some(true)
        && ledger::has_had(&mut cx.state, key, outcome_id)?
    {
        return Ok(());
    }
    let is_its = |lease: &Lease| outcome.persona.as_ref().is_none_or(|it| *it == lease.persona);
    release(cx, &outcome.issue_id, is_its, "it has reported")
}

/// Ends the lease if it `is_meant`, unless it began after this event.
pub fn release(
    cx: &mut Context,
    issue_id: &str,
    is_meant: impl Fn(&Lease) -> bool,
    why: &str,
) -> Result<()> {
    let meant = |it: &Issue| it.lease.clone().filter(|it| it.started <= cx.time && is_meant(it));
    let Some(lease) = cx.state.read((cx.repo, issue_id), meant)?.flatten() else {
        return Ok(());
    };
    if lease.is_overdue {
        lease.flag(cx, issue_id, Some(why));
    }
    cx.forward(DeadlineCancelled(lease.deadline));
    cx.forward(LeaseEnded { issue_id: issue_id.to_owned() });
    issue::change(cx, issue_id, |issue| issue.lease = None)
}

impl Issue {
    /// The lease that holds it at `time`, if any.
    pub fn holder_at(&self, time: Timestamp) -> Option<&Lease> {
        self.lease.as_deref().filter(|it| !it.is_overdue && time < it.ends)
    }

    /// The name of the concern that its lease raises now, if any.
    pub fn lease_concern(&self) -> Option<&'static str> {
        self.lease.as_ref().filter(|it| it.is_overdue).map(|_| OVERDUE)
    }
}

impl Lease {
    pub fn is_renewed_by(&self, start: &AttemptStarted) -> bool {
        self.attempt_id.is_some()
            && (&self.persona, &self.attempt_id) == (&start.persona, &start.attempt_id)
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
