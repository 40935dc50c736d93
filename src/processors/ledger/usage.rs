//! Files each run's usage under its attempt, and prices it.

use serde::{Deserialize, Serialize};

use super::charge::{Charge, ChargeKey, ROUNDING, Run};
use super::{Context, Entry, latest, opened, post};
use crate::events::{SettingsChange, Usage, limits};
use crate::processors::contract::{Result, Verdict, refuse};
use crate::processors::workspace::Workspace;

/// By `runId`, the charge that holds the run.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunPlace(ChargeKey);

/// Marks a charge with tokens that have no price yet.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unpriced;

pub fn on_usage(
    cx: &mut Context,
    usage @ Usage { issue_id, persona, .. }: &Usage,
) -> Result<Verdict> {
    let mut run = Run::of(usage, &cx.settings.prices);
    let place = usage.run_id.as_ref().map(|id| cx.state.get(id)).transpose()?.flatten();
    let mut home: Option<Entry> = match place {
        Some(RunPlace(key)) => cx.state.get(key)?.map(|charge| (key, charge)),
        None => None,
    };
    if let (Some(own), Some((_, charge))) = (cx.tied_persona(), &home)
        && charge.persona.as_deref() != Some(own)
    {
        return refuse(
            "runId",
            format!("these credentials are tied to {own}, and that run is another's"),
        );
    }
    // An agent could otherwise free an issue that has passed its budget, by taking its usage away.
    let is_limited = cx.is_from_an_agent() && !cx.was_taken;
    if let Some((_, it)) = home.as_ref().filter(|_| is_limited)
        && (&*it.repo, &it.issue_id) != (cx.repo, issue_id)
    {
        return refuse(
            "runId",
            format!("that run is of {}#{}, and an agent cannot move it", it.repo, it.issue_id),
        );
    }
    // A log that was sent for the wrong issue or persona is mended by sending it again.
    let misfiled = home.take_if(|(_, it)| {
        (&*it.repo, &it.issue_id, it.persona.as_ref()) != (cx.repo, issue_id, Some(persona))
    });
    let old = if home.is_some() { home } else { attempt_of(cx, usage, &run)? };
    let (mut key, mut charge) =
        old.clone().unwrap_or_else(|| opened(cx, issue_id, persona, &usage.attempt_id));
    match charge.runs.iter().position(|it| it.is_the_same_as(&run)) {
        Some(index) => {
            let Run { id, cost, .. } = charge.runs[index].clone();
            run = Run { id, ..charge.runs[index].clone().replaced_by(run) };
            run.cost = run.cost.max(cost.filter(|_| is_limited && charge.runs[index].is_stated));
            if std::mem::replace(&mut charge.runs[index], run.clone()) == run {
                return Ok(Verdict::Applied);
            }
        }
        None if charge.runs.len() >= limits::RUNS && !cx.was_taken => {
            return refuse("runId", format!("an attempt may have at most {} runs", limits::RUNS));
        }
        None => charge.runs.push(run),
    }
    if let Some((key, mut left)) = misfiled.clone() {
        left.runs.retain(|it| it.id != usage.run_id);
        post(cx, misfiled, (key, left))?;
    }
    // An outcome has fixed the date, by which it finds the charge again.
    if charge.outcome.is_none() {
        key.0 = key.0.max(cx.trusted(cx.time));
    }
    post(cx, old, (key, charge)).map(Into::into)
}

/// The attempt that a new run belongs to, unless it starts one.
fn attempt_of(cx: &mut Context, usage: &Usage, run: &Run) -> Result<Option<Entry>> {
    let mut own = latest(&mut cx.state, (cx.repo, &usage.issue_id))?;
    own.retain(|(_, it)| it.persona.as_ref() == Some(&usage.persona));
    if usage.attempt_id.is_some() {
        return Ok(own.into_iter().find(|(_, it)| it.attempt_id == usage.attempt_id));
    }
    // A log is often sent after the outcome. It is of a new attempt if the two do not fit.
    let fits = |(date, _): ChargeKey, charge: &Charge| {
        let Some(outcome) = &charge.outcome else { return true };
        let costs = outcome.cost.zip(run.cost.filter(|_| run.is_stated));
        match charge.runs.is_empty() {
            true => costs.is_none_or(|(reported, logged)| reported.abs_diff(logged) <= ROUNDING),
            false => {
                run.id.is_some()
                    && cx.time <= date
                    && charge.started.is_some_and(|it| it <= cx.time)
            }
        }
    };
    own.retain(|(key, it)| fits(*key, it));
    Ok(own.into_iter().min_by_key(|(_, it)| (!it.is_leased, !it.is_an_attempt())))
}

/// Keeps the places of a charge's runs, and the mark that it lacks a price.
pub fn index(cx: &mut Context, old: Option<&Entry>, (key, charge): &Entry) -> Result<()> {
    let awaits_a_price = |it: &Charge| it.runs.iter().any(Run::awaits_a_price);
    if let Some((key, _)) = old.filter(|it| awaits_a_price(&it.1)) {
        cx.state.delete::<Unpriced>(*key)?;
    }
    if awaits_a_price(charge) {
        cx.state.put(*key, Unpriced)?;
    }
    let mut ids = charge.runs.iter().filter_map(|it| it.id.as_ref());
    ids.try_for_each(|id| cx.state.put(id, RunPlace(*key)))
}

/// A new price reaches the runs that had none. Those that were priced keep the price of their day.
pub fn on_settings(cx: &mut Context, _: &SettingsChange) -> Result<()> {
    let settings = cx.state.get::<Workspace>(())?.unwrap_or_default().settings;
    if settings.prices == cx.settings.prices {
        return Ok(());
    }
    for key in cx.state.scan::<Unpriced>(())?.into_iter().map(|it| it.key) {
        let Some(old) = cx.state.get::<Charge>(key)? else { continue };
        let (mut new, persona) = (old.clone(), old.persona.clone().unwrap_or_default());
        new.runs.iter_mut().for_each(|run| run.price(&settings.prices, &persona));
        if new.runs != old.runs {
            post(cx, Some((key, old)), (key, new))?;
        }
    }
    Ok(())
}
