//! After a failure: the same persona again, another, or a person.

use super::Context;
use super::plan::Planner;
use crate::events::{RetryAction, RetryAdvice, Tier};
use crate::processors::attempt::{Attempt, AttemptFailed};
use crate::processors::contract::Result;
use crate::processors::forecast::Forecast;
use crate::processors::issues::{Issue, RetryAdvised};
use crate::statistics::Counts;
use crate::text::{count, percent};

pub fn on_failed(
    cx: &mut Context,
    AttemptFailed { attempt: failed, .. }: &AttemptFailed,
) -> Result<()> {
    let standing = |issue: &Issue| {
        Some((issue.summary.as_ref().filter(|_| issue.is_open())?.tier, issue.attempts.counts))
    };
    if let Some(standing) = cx.state.read((cx.repo, &failed.issue_id), standing)?.flatten() {
        let advice =
            RetryAdvice { issue_id: failed.issue_id.clone(), ..decide(cx, failed, standing)? };
        let escalation = (advice.action == RetryAction::Escalate).then(|| advice.reason.clone());
        cx.forward(RetryAdvised { issue_id: failed.issue_id.clone(), escalation });
        cx.emit(advice);
    }
    Ok(())
}

fn decide(
    cx: &mut Context,
    failed: &Attempt,
    (tier, counts): (Tier, Counts),
) -> Result<RetryAdvice> {
    let escalate =
        |reason| Ok(RetryAdvice { action: RetryAction::Escalate, reason, ..Default::default() });
    let key = (cx.repo, &failed.issue_id);
    let limit = match cx.settings.routing.diagnostic_retry_budget {
        retries @ 1.. if tier == Tier::Diagnostic => u64::from(retries) + 1,
        _ => u64::from(cx.settings.plan.max_attempts),
    };
    let Counts { successes, failures } = counts;
    let besides =
        if successes > 0 { format!(", though {successes} succeeded") } else { String::new() };
    let so_far =
        format!("{} at this issue failed (limit {limit}){besides}.", count(failures, "attempt"));
    let open = if failures < limit { cx.state.get::<Issue>(key)? } else { None };
    let Some(Issue { summary: Some(summary), attempts, .. }) = open else {
        return escalate(format!("{so_far} Hand it to a person."));
    };

    let repo = &mut cx.repository();
    let (forecast, own) = (
        Forecast::of(repo, &failed.issue_id, &summary.traits)?,
        failed.persona.as_deref().unwrap_or_default(),
    );
    if failed.error.is_some_and(|error| forecast.is_shared(own, error)) {
        return escalate(format!(
            "{so_far} Two personas met the same error, so the fault is unlikely to be theirs. Hand it to a person."
        ));
    }
    let so_far = if forecast.is_stuck(own) {
        format!("{so_far} The same error came twice.")
    } else {
        so_far
    };
    let planner = Planner::of(repo, &summary.constraints, &attempts, &forecast)?;
    let Some(next) = planner.next((limit - failures) as usize) else {
        let Planner { value_usd, budget_usd, spent_usd, .. } = planner;
        return escalate(if planner.candidates.iter().all(|it| it.is_stuck) {
            format!("{so_far} No persona is known to try next; hand it to a person.")
        } else {
            format!(
                "{so_far} With ${spent_usd:.2} of ${budget_usd:.2} spent and a success worth ${value_usd:.2}, \
                 no further attempt is both affordable and worth its cost. Hand it to a person."
            )
        });
    };
    let persona = &next.record.persona;
    let (action, verb) = if failed.persona.as_ref() == Some(persona) {
        (RetryAction::Retry, "Retry with")
    } else {
        (RetryAction::Switch, "Switch to")
    };
    let cost =
        next.record.mean_cost_usd.map(|cost| format!(" for about ${cost:.2}")).unwrap_or_default();
    Ok(RetryAdvice {
        action,
        persona: Some(persona.clone()),
        success_probability: Some(next.odds.chance),
        reason: format!(
            "{so_far} {verb} {persona}: its chance is {}{cost}.",
            percent(next.odds.chance)
        ),
        ..RetryAdvice::default()
    })
}
