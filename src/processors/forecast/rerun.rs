//! Reruns the forecast on the attempts recorded in a replay, far faster than replaying again.

use std::sync::Arc;

use super::{Ability, Forecast, Forecasts, count, set_traits};
use crate::events::settings::Settings;
use crate::events::{Header, Timestamp};
use crate::processors::attempt::Attempt;
use crate::processors::contract;
use crate::processors::contract::{Outbox, Projections, Repository, Result, WorkspaceState};
use crate::processors::issues::Traits;
use crate::processors::projections::{Cache, MemorySource};
use crate::statistics::Change;

/// An attempt, with what was believed just before its result was known.
#[derive(Debug)]
pub struct Attempted {
    pub repo: String,
    pub attempt: Attempt,
    pub chance: f64,
    /// How many attempts its issue had before this one.
    pub earlier: usize,
    pub(crate) traits: Traits,
    pub(crate) familiarity: f64,
}

/// An attempt's chance before it is counted, and how many attempts its issue has had.
pub fn foresee(
    repo: &mut Repository,
    attempt: &Attempt,
    traits: &Traits,
    familiarity: f64,
) -> Result<(f64, usize)> {
    let persona = attempt.persona.as_deref().unwrap_or_default();
    let forecast = Forecast::of(repo, &attempt.issue_id, traits)?;
    let ability: Ability = repo.state.get(persona)?.unwrap_or_default();
    Ok((forecast.odds(persona, &ability, familiarity, repo).chance, forecast.attempts()))
}

/// The chance that the forecast would have given each attempt, under each stage's settings in turn.
pub fn rerun(stages: &[(&[Attempted], &Settings)]) -> Vec<f64> {
    let (mut cache, source, mut chances) = (Cache::new(0), MemorySource::default(), Vec::new());
    let state = &mut Projections::new(&mut cache, &source, "");
    for &(attempts, settings) in stages {
        let workspace =
            WorkspaceState { settings: Arc::new(settings.clone()), ..Default::default() };
        for Attempted { repo, attempt, traits, familiarity, .. } in attempts {
            let header = Header { id: None, workspace: "", repo, time: Some(attempt.time) };
            let outbox = &mut Outbox::default();
            let mut cx =
                contract::Context::new(state, outbox, &workspace, (header, repo), Timestamp(0));
            let chance = cx.lend_to(Forecasts(()), |cx| {
                set_traits(cx, &attempt.issue_id, traits)?;
                let (chance, _) = foresee(&mut cx.repository(), attempt, traits, *familiarity)?;
                count(cx, Change::Add, attempt).map(|()| chance)
            });
            chances.push(chance.expect("rows in memory cannot fail to be read"));
        }
    }
    chances
}
