//! Each persona's record: in the workspace as a whole, and per system and task type.

mod bucket;
pub(super) mod heat_map;
mod profile;
mod recommend;
pub mod report;
mod specialization;
pub mod task_type;
mod timeline;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use profile::{Profile, is_imported, on_profile, profiles};
pub use recommend::{Recommendation, Request, rank};
pub use report::SpecializationReport;
pub use specialization::{Specialization, level, temporal_success_rate};

use super::outcomes::{Attempt, usd};
use super::projections::{Projections, Result, Row};
use super::step::Step;
use crate::events::settings::{Settings, TrackRecord};
use crate::events::{RosterEntry, Timestamp, limits};
use crate::statistics::{Change, Counts};
use bucket::Bucket;
use timeline::Observation;

/// By persona, over all repositories.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Persona {
    pub counts: Counts,
    cost_micros: u128,
    costed_attempts: u64,
    /// Whether it has scores from another system.
    is_imported: bool,
    /// Whether the roster names it.
    is_listed: bool,
    is_retired: bool,
    stated_cost_usd: Option<f64>,
}

impl Row for Persona {
    const TABLE: &str = "personas";
}

impl Persona {
    /// The mean over the attempts that reported a cost, or else what the roster says.
    pub fn mean_cost_usd(&self) -> Option<f64> {
        (self.costed_attempts > 0)
            .then(|| usd(self.cost_micros) / self.costed_attempts as f64)
            .or(self.stated_cost_usd)
    }
}

/// One row, with no key: the personas that have a record, so that ranking them needs no scan.
#[derive(Clone, Default, Serialize, Deserialize)]
struct PersonaNames(BTreeSet<String>);

impl Row for PersonaNames {
    const TABLE: &str = "persona-names";
}

/// By persona and tie break: each attempt that has a system. Kept for `harness.arrival_ties` alone.
#[derive(Clone, Serialize, Deserialize)]
struct Arrival(u64);

impl Row for Arrival {
    const TABLE: &str = "arrivals";
    const CACHED: bool = false;
}

/// By repository, system and persona: a bucket per task type, in order and none empty.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Experience(Vec<Bucket>);

impl Row for Experience {
    const TABLE: &str = "experience";
}

/// The key of an [`Experience`].
type Pair<'a> = (&'a str, &'a str, &'a str);

impl Experience {
    fn counts(&self) -> Counts {
        self.0.iter().map(|bucket| bucket.counts).sum()
    }

    /// All the results at `pair`, and the scores of the buckets that are `wanted`.
    fn scores(
        state: &mut Projections,
        pair: Pair,
        now: Timestamp,
        rules: &TrackRecord,
        wanted: impl Fn(&&Bucket) -> bool,
    ) -> Result<(Counts, Vec<Specialization>)> {
        let at_hand = |it: &Self| {
            let buckets = it.0.iter().filter(&wanted);
            let scores = buckets
                .map(|bucket| Some(Specialization::of(bucket, bucket.weights(now, rules)?, rules)));
            (!it.is_stale(rules.half_life_days))
                .then(|| Some((it.counts(), scores.collect::<Option<_>>()?)))?
        };
        if let Some(found) = state.read(pair, at_hand)?.unwrap_or(Some(Default::default())) {
            return Ok(found);
        }
        let mut experience: Self = state.take(pair)?.unwrap_or_default();
        experience.refresh(state, pair, rules.half_life_days)?;
        let scores = (experience.0.iter().filter(wanted))
            .map(|bucket| {
                Ok(Specialization::of(bucket, bucket.read_weights(state, pair, now, rules)?, rules))
            })
            .collect::<Result<_>>()?;
        let counts = experience.counts();
        state.put(pair, experience).map(|()| (counts, scores))
    }

    /// After the half-life changes, each row is summed anew when it is first needed, so that no
    /// single event has to rework the whole history.
    fn refresh(&mut self, state: &mut Projections, pair: Pair, half_life_days: f64) -> Result<()> {
        if !self.is_stale(half_life_days) {
            return Ok(());
        }
        self.0.iter_mut().try_for_each(|it| it.decay_anew(state, pair, half_life_days))
    }

    fn is_stale(&self, half_life_days: f64) -> bool {
        self.0.iter().any(|bucket| !bucket.decayed.has_half_life(half_life_days))
    }
}

pub fn on_attempt(step: &mut Step, change: Change, attempt: &Attempt) -> Result<()> {
    let Some(persona) = attempt.persona.as_deref() else {
        return Ok(());
    };
    count_for_persona(&mut step.state, persona, change, attempt)?;
    if step.settings.harness.arrival_ties && !attempt.systems.is_empty() {
        let arrival = (change == Change::Add).then_some(Arrival(attempt.tie_break));
        step.state.set((persona, attempt.tie_break), arrival)?;
    }
    let half_life_days = step.settings.track_record.half_life_days;
    for (place, system) in (0..).zip(&attempt.systems) {
        let Attempt { time, tie_break, succeeded, .. } = *attempt;
        let observation = Observation { time, tie_break: tie_break.wrapping_add(place), succeeded };
        let pair = (step.repo, system.as_str(), persona);
        step.state.revise(pair, |state, experience: &mut Experience| {
            experience.refresh(state, pair, half_life_days)?;
            let buckets = &mut experience.0;
            let found = buckets.binary_search_by(|bucket| bucket.task_type.cmp(&attempt.task_type));
            let index = found.unwrap_or_else(|index| {
                // Most rows only ever have one.
                buckets.reserve_exact(1);
                buckets.insert(index, Bucket::new(attempt.task_type.clone(), half_life_days));
                index
            });
            buckets[index].change(state, pair, change, observation)?;
            buckets.retain(|bucket| bucket.counts.total() > 0);
            Ok(!buckets.is_empty())
        })?;
    }
    Ok(())
}

fn count_for_persona(
    state: &mut Projections,
    name: &str,
    change: Change,
    attempt: &Attempt,
) -> Result<()> {
    let attempts = state.update(name, |persona: &mut Persona| {
        persona.counts.change(change, attempt.succeeded);
        if let Some(cost) = attempt.cost_micros {
            change.apply(&mut persona.cost_micros, cost);
            change.apply(&mut persona.costed_attempts, 1);
        }
        persona.counts.total() + u64::from(persona.is_imported || persona.is_listed)
    })?;
    match (change, attempts) {
        (Change::Add, 1) => list_persona(state, name),
        (Change::Remove, 0) => {
            state.delete::<Persona>(name)?;
            state.update((), |PersonaNames(names)| names.retain(|it| it != name))
        }
        _ => Ok(()),
    }
}

/// A persona's record in the whole workspace, which is empty if it was never seen.
pub fn persona(state: &mut Projections, name: &str) -> Result<Persona> {
    Ok(state.get(name)?.unwrap_or_default())
}

pub fn on_roster(step: &mut Step, entry: &RosterEntry) -> Result<()> {
    step.state.update(&entry.persona, |persona: &mut Persona| {
        (persona.is_listed, persona.is_retired) = (true, entry.retired);
        persona.stated_cost_usd = entry.cost_usd.or(persona.stated_cost_usd);
    })?;
    list_persona(&mut step.state, &entry.persona)
}

fn list_persona(state: &mut Projections, name: &str) -> Result<()> {
    state.update((), |PersonaNames(names)| {
        if names.len() < limits::PERSONAS {
            names.insert(name.to_owned());
        }
    })
}

/// Whether the workspace knows any persona, and none of these.
pub fn are_strangers(state: &mut Projections, names: &[String]) -> Result<bool> {
    let unknown =
        |PersonaNames(known): &_| !known.is_empty() && !names.iter().any(|it| known.contains(it));
    Ok(state.read((), unknown)?.unwrap_or(false))
}

/// The personas to rank on some systems, in the order that settles their ties.
fn persona_names(
    state: &mut Projections,
    settings: &Settings,
    systems: &[String],
) -> Result<Vec<String>> {
    let names = state.get::<PersonaNames>(())?.unwrap_or_default().0;
    if !settings.harness.arrival_ties || systems.is_empty() {
        return Ok(names.into_iter().collect());
    }
    let mut arrivals = Vec::new();
    for name in names {
        let imported = persona(state, &name)?.is_imported.then_some(u64::MAX);
        arrivals.extend(first_arrival(state, &name)?.or(imported).map(|place| (place, name)));
    }
    arrivals.sort();
    Ok(arrivals.into_iter().map(|(_, name)| name).collect())
}

fn first_arrival(state: &mut Projections, persona: &str) -> Result<Option<u64>> {
    Ok(state.scan::<Arrival>(persona, 1)?.first().map(|found| found.row.0))
}
