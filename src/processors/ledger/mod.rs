//! What each attempt cost, and the budgets that this counts against.

mod budgets;
mod charge;
pub(super) mod report;
mod usage;

use serde::{Deserialize, Serialize};

pub use budgets::{Balances, ListBudgets};

use super::attempt::{Attempt, AttemptAdded, micros};
use super::contract::{Direction, Processor, Projections, Result, processor};
use super::deadlines::{DeadlineCancelled, DeadlineSet};
use super::renames::{self, IssueMoved, RepoRenamed};
use crate::events::{AttemptStarted, ConcernSignal, Outcome, SettingsChange, Timestamp, digest};
use charge::{Charge, ChargeKey, Reported};

processor!(Ledger "ledger" {
    Charge: (Time, Number) "charges" History 41,
    OfIssue: (RepoName, IssueId, Time, Number) "charges-by-issue" History 42,
    usage::RunPlace: (Text) "agent-runs" History 43,
    usage::Unpriced: (Time, Number) "unpriced-charges" History 44,
    Metered: (RepoName, IssueId) "metered-issues" Aggregates 36,
    report::Totals: (RepoName, PersonaName) "spend-totals" Aggregates 37,
    budgets::Balance: (Text) "budgets" Aggregates 38,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_granted)
        .on(on_ended)
        .on(on_attempt)
        .on(on_repo_renamed)
        .on(on_issue_moved)
        .on(usage::on_usage)
        .on(usage::on_settings)
        .on(|cx: &mut Context, _: &SettingsChange| budgets::reconsider(cx))
        .on(budgets::on_tick)
        .forwards::<UsageCounted>()
        .forwards::<DeadlineSet>()
        .forwards::<DeadlineCancelled>()
        .emits::<ConcernSignal>()
        .build()
}

/// How many of an issue's latest charges a report is matched against.
const MATCHED: usize = 32;
const READ_AT_ONCE: usize = 4096;

/// An attempt has taken an issue's lease, or renewed it.
pub struct LeaseGranted {
    pub start: AttemptStarted,
    pub is_renewal: bool,
}

/// An issue's lease holds no longer.
pub struct LeaseEnded {
    pub issue_id: String,
}

/// What an issue has cost besides its outcomes may have changed.
pub struct UsageCounted {
    pub repo: String,
    pub issue_id: String,
    /// Whether it comes from an attempt that has no outcome yet.
    pub is_under_way: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct OfIssue;

/// Marks an issue that has had a lease or usage, since only then has an outcome anything to match.
/// It holds the millionths of a dollar that its outcomes have not reported.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Metered(i128);

type Entry = (ChargeKey, Charge);

/// Replaces a charge, and keeps every index, total and budget in step.
fn post(cx: &mut Context, old: Option<Entry>, new: Entry) -> Result<()> {
    budgets::count(cx, old.as_ref(), &new)?;
    if let Some((key, charge)) = &old {
        report::count(cx, charge, -1)?;
        if *key != new.0 || (&charge.repo, &charge.issue_id) != (&new.1.repo, &new.1.issue_id) {
            cx.state.delete::<Charge>(*key)?;
            cx.state.delete::<OfIssue>((&charge.repo, &charge.issue_id, key.0, key.1))?;
        }
    }
    report::count(cx, &new.1, 1)?;
    for (sign, (_, charge)) in old.iter().map(|it| (-1, it)).chain([(1, &new)]) {
        let Charge { repo, issue_id, runs, started, outcome, .. } = charge;
        if !runs.is_empty() || started.is_some() {
            cx.state
                .update((repo, issue_id), |it: &mut Metered| it.0 += sign * charge.unreported())?;
            let is_under_way = sign > 0 && outcome.is_none() && !runs.is_empty();
            cx.forward(UsageCounted {
                repo: repo.clone(),
                issue_id: issue_id.clone(),
                is_under_way,
            });
        }
    }
    usage::index(cx, old.as_ref(), &new)?;
    let (key, charge) = new;
    cx.state.put((&charge.repo, &charge.issue_id, key.0, key.1), OfIssue)?;
    cx.state.put(key, charge)
}

/// A charge with nothing in it yet, that no other has the key of.
fn opened(cx: &Context, issue_id: &str, persona: &str, attempt_id: &Option<String>) -> Entry {
    let key = (cx.trusted(cx.time), digest(&[b"open", cx.event_id.as_bytes()]) as u64);
    let charge = Charge {
        repo: cx.repo.to_owned(),
        issue_id: issue_id.to_owned(),
        persona: Some(persona.to_owned()),
        attempt_id: attempt_id.clone(),
        ..Charge::default()
    };
    (key, charge)
}

/// An issue's latest charges, the newest first.
fn latest(state: &mut Projections, issue: (&str, &str)) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for found in state.last::<OfIssue>(issue, MATCHED)? {
        let key = (found.key.2, found.key.3);
        entries.extend(state.get(key)?.map(|charge| (key, charge)));
    }
    Ok(entries)
}

/// Gives `take` each charge of a period, in order of time.
fn each_between(
    state: &mut Projections,
    period: std::ops::Range<Timestamp>,
    mut take: impl FnMut(Timestamp, Charge),
) -> Result<()> {
    let mut after = (period.start.0 > 0).then(|| (Timestamp(period.start.0 - 1), u64::MAX));
    loop {
        let found = state.scan_from::<Charge>((), after, Direction::Forward, READ_AT_ONCE)?;
        after = found.last().map(|it| it.key).filter(|it| it.0 < period.end);
        found.into_iter().filter(|it| it.key.0 < period.end).for_each(|it| take(it.key.0, it.row));
        if after.is_none() {
            return Ok(());
        }
    }
}

fn on_granted(cx: &mut Context, LeaseGranted { start, is_renewal }: &LeaseGranted) -> Result<()> {
    let (key, new) = opened(cx, &start.issue_id, &start.persona, &start.attempt_id);
    let own =
        if *is_renewal { latest(&mut cx.state, (cx.repo, &start.issue_id))? } else { Vec::new() };
    let is_its = |(_, it): &Entry| {
        it.outcome.is_none() && (&it.persona, &it.attempt_id) == (&new.persona, &new.attempt_id)
    };
    match own.into_iter().find(is_its) {
        // The new date carries its reservation over midnight.
        Some(old) => post(cx, Some(old.clone()), (key, Charge { is_leased: true, ..old.1 })),
        None => {
            let expected = start.expected_cost_usd.map_or(0, micros);
            post(cx, None, (key, Charge { started: Some(key.0), is_leased: true, expected, ..new }))
        }
    }
}

fn on_ended(cx: &mut Context, LeaseEnded { issue_id }: &LeaseEnded) -> Result<()> {
    let mut leased =
        latest(&mut cx.state, (cx.repo, issue_id))?.into_iter().filter(|it| it.1.is_leased);
    leased.try_for_each(|old| {
        post(cx, Some(old.clone()), (old.0, Charge { is_leased: false, ..old.1 }))
    })
}

/// The charge that an outcome belongs to: that of the version it replaces, of the attempt that its
/// `outcomeId` names, or of its persona's attempt that has yet to report.
fn settled_by(
    state: &mut Projections,
    repo: &str,
    (attempt, outcome): (&Attempt, &Outcome),
    replaces: Option<&Attempt>,
) -> Result<Option<Entry>> {
    if let Some(key) = replaces.map(|it| (it.spent_at, it.tie_break)) {
        return Ok(state.get(key)?.map(|charge| (key, charge)));
    }
    if state.get::<Metered>((repo, &attempt.issue_id))?.is_none() {
        return Ok(None);
    }
    let mut open = latest(state, (repo, &attempt.issue_id))?;
    open.retain(|(_, it)| {
        it.outcome.is_none() && (attempt.persona.is_none() || it.persona == attempt.persona)
    });
    let is_named = |it: &Charge| it.attempt_id.is_some() && it.attempt_id == outcome.outcome_id;
    open.retain(|(_, it)| is_named(it) || it.started <= Some(attempt.time));
    Ok(open.into_iter().min_by_key(|(_, it)| (!is_named(it), !it.is_leased)))
}

fn on_attempt(
    cx: &mut Context,
    added @ AttemptAdded { attempt, outcome, .. }: &AttemptAdded,
) -> Result<()> {
    let old = settled_by(&mut cx.state, cx.repo, (attempt, outcome), added.replaces.as_deref())?;
    let earlier = old.clone().unwrap_or_default().1;
    let is_metered = earlier.started.is_some() || !earlier.runs.is_empty();
    let reported = Reported {
        result: attempt.result,
        cost: outcome.cost_usd.map(micros),
        counted: attempt.cost_micros.unwrap_or(0),
        tokens: outcome.tokens,
    };
    let charge = Charge {
        repo: cx.repo.to_owned(),
        issue_id: renames::present_id(&mut cx.state, cx.repo, &attempt.issue_id)?.into(),
        persona: attempt.persona.clone().or(earlier.persona.filter(|_| is_metered)),
        is_leased: false,
        outcome: Some(reported),
        ..earlier
    };
    post(cx, old, ((attempt.spent_at, attempt.tie_break), charge))
}

fn on_repo_renamed(cx: &mut Context, _: &RepoRenamed) -> Result<()> {
    for found in cx.state.scan::<OfIssue>(cx.repo)? {
        let key = (found.key.2, found.key.3);
        let charge = cx.state.get(key)?.map(|it| Charge { repo: cx.repo.into(), ..it });
        cx.state.set(key, charge)?;
    }
    budgets::reconsider(cx)
}

/// Money that was spent in one repository stays there, even if its issue leaves.
fn on_issue_moved(cx: &mut Context, IssueMoved { issue_id, to, .. }: &IssueMoved) -> Result<()> {
    if to.0 != cx.repo {
        return Ok(());
    }
    for found in cx.state.scan::<OfIssue>((cx.repo, issue_id))? {
        let key = (found.key.2, found.key.3);
        if let Some(old) = cx.state.get::<Charge>(key)? {
            post(cx, Some((key, old.clone())), (key, Charge { issue_id: to.1.clone(), ..old }))?;
        }
    }
    Ok(())
}

/// What an outcome says that its attempt cost, or else what the attempt's usage came to.
pub fn cost_of(
    state: &mut Projections,
    repo: &str,
    attempt: &Attempt,
    outcome: &Outcome,
    replaces: Option<&Attempt>,
) -> Result<Option<u128>> {
    if outcome.cost_usd.is_some() {
        return Ok(attempt.cost_micros);
    }
    Ok(settled_by(state, repo, (attempt, outcome), replaces)?.and_then(|it| it.1.logged_cost()))
}

/// The millionths of a dollar that an issue has cost beyond what its outcomes say.
pub fn unreported(state: &mut Projections, issue: (&str, &str)) -> Result<i128> {
    Ok(state.get::<Metered>(issue)?.unwrap_or_default().0)
}

/// Whether one of an issue's latest attempts had this `attemptId`.
pub fn has_had(state: &mut Projections, issue: (&str, &str), attempt_id: &str) -> Result<bool> {
    Ok(latest(state, issue)?.iter().any(|it| it.1.attempt_id.as_deref() == Some(attempt_id)))
}

/// Whether a persona has had a lease on the issue that it has yet to report on.
pub fn awaits(state: &mut Projections, issue: (&str, &str), persona: &str) -> Result<bool> {
    let is_awaited = |it: &Charge| it.started.is_some() && it.outcome.is_none();
    Ok(latest(state, issue)?
        .iter()
        .any(|(_, it)| is_awaited(it) && it.persona.as_deref() == Some(persona)))
}

#[cfg(test)]
mod tests;
