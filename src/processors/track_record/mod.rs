//! Each persona's record: in the workspace as a whole, and per system and task type.

mod bucket;
mod recommend;
pub mod report;
mod specialization;
pub mod task_type;
mod timeline;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use recommend::{Recommendation, Request, recommend};

use super::outcomes::{Attempt, usd};
use super::projections::{Projections, Result, Row};
use super::step::Step;
use crate::events::limits;
use crate::statistics::{Change, Counts};
use bucket::Bucket;

/// By persona, over all repositories.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Persona {
    pub counts: Counts,
    cost_micros: u128,
    costed_attempts: u64,
}

impl Row for Persona {
    const TABLE: &str = "personas";
}

impl Persona {
    /// The mean over the attempts that reported a cost.
    pub fn mean_cost_usd(&self) -> Option<f64> {
        (self.costed_attempts > 0).then(|| usd(self.cost_micros) / self.costed_attempts as f64)
    }
}

/// One row, with no key: the personas that have a record, so that ranking them needs no scan.
#[derive(Clone, Default, Serialize, Deserialize)]
struct PersonaNames(BTreeSet<String>);

impl Row for PersonaNames {
    const TABLE: &str = "persona-names";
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

    /// What `view` makes of the row at `pair`, summed with the given half-life.
    fn read<T>(
        state: &mut Projections,
        pair: Pair,
        half_life_days: f64,
        view: impl Fn(&Self) -> T,
    ) -> Result<T> {
        match state.read(pair, |it: &Self| (!it.is_stale(half_life_days)).then(|| view(it)))? {
            None => Ok(view(&Self::default())),
            Some(Some(viewed)) => Ok(viewed),
            Some(None) => {
                let experience = Self::take(state, pair, half_life_days)?;
                let viewed = view(&experience);
                state.put(pair, experience).map(|()| viewed)
            }
        }
    }

    /// After the half-life changes, each row is summed anew when it is first needed, so that no
    /// single event has to rework the whole history.
    fn take(state: &mut Projections, pair: Pair, half_life_days: f64) -> Result<Self> {
        let mut experience: Self = state.take(pair)?.unwrap_or_default();
        if experience.is_stale(half_life_days) {
            experience
                .0
                .iter_mut()
                .try_for_each(|it| it.decay_anew(state, pair, half_life_days))?;
        }
        Ok(experience)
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
    let half_life_days = step.settings.track_record.half_life_days;
    for system in &attempt.systems {
        let pair = (step.repo, system.as_str(), persona);
        let Experience(mut buckets) = Experience::take(&mut step.state, pair, half_life_days)?;
        let found = buckets.binary_search_by(|bucket| bucket.task_type.cmp(&attempt.task_type));
        let index = found.unwrap_or_else(|index| {
            buckets.insert(index, Bucket::new(attempt.task_type.clone(), half_life_days));
            index
        });
        buckets[index].change(&mut step.state, pair, change, attempt)?;
        buckets.retain(|bucket| bucket.counts.total() > 0);
        step.state.set(pair, (!buckets.is_empty()).then_some(Experience(buckets)))?;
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
        persona.counts.total()
    })?;
    match (change, attempts) {
        (Change::Add, 1) => state.update((), |PersonaNames(names)| {
            if names.len() < limits::PERSONAS {
                names.insert(name.to_owned());
            }
        }),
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

fn persona_names(state: &mut Projections) -> Result<BTreeSet<String>> {
    Ok(state.get::<PersonaNames>(())?.unwrap_or_default().0)
}
