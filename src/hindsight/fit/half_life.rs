//! The half-life, by how well a persona's decayed rate on some systems foresees its next result there.

use std::collections::HashMap;

use super::{Grid, Tunable, earlier_and_later, require};
use crate::events::settings::Settings;
use crate::hindsight::History;
use crate::hindsight::comparison::{Comparison, log_loss};
use crate::processors::observations::Attempted;
use crate::processors::temporal_success_rate;
use crate::statistics::{Change, DecayedCounts};

struct HalfLife<'a> {
    /// By time, each with the places of its records.
    attempts: Vec<(&'a Attempted, Vec<usize>)>,
    records: usize,
}

pub(super) fn prepare<'a>(
    history: &'a History,
    _: &Settings,
) -> Result<Box<dyn Tunable + 'a>, String> {
    let (mut places, mut attempts) = (HashMap::new(), Vec::new());
    for it @ Attempted { repo, attempt, .. } in history
        .attempts
        .iter()
        .filter(|it| it.attempt.persona.is_some() && !it.attempt.systems.is_empty())
    {
        let place = |system| {
            let next = places.len();
            *places.entry((repo, system, &attempt.persona, &attempt.task_type)).or_insert(next)
        };
        attempts.push((it, attempt.systems.iter().map(place).collect()));
    }
    require(150, attempts.len(), "attempts with a persona and a system")?;
    attempts.sort_by_key(|(it, _)| it.attempt.time);
    Ok(Box::new(HalfLife { attempts, records: places.len() }))
}

impl HalfLife<'_> {
    fn losses(&self, Settings { track_record: rules, .. }: &Settings) -> Vec<f64> {
        let mut records = vec![(DecayedCounts::new(rules.half_life_days), 0); self.records];
        let loss = |(Attempted { attempt, .. }, places): &(&Attempted, Vec<usize>)| {
            let mut sum = 0.0;
            for &place in places {
                let (weights, count) = &mut records[place];
                sum += temporal_success_rate(weights.at(attempt.time), *count, rules.smoothing);
                weights.change(Change::Add, attempt.time, attempt.succeeded());
                *count += 1;
            }
            log_loss(sum / places.len() as f64, attempt.succeeded())
        };
        self.attempts.iter().map(loss).collect()
    }
}

impl Tunable for HalfLife<'_> {
    fn grid(&self) -> Grid {
        &[(
            "track_record.half_life_days",
            &[1.0, 2.0, 4.0, 7.0, 15.0, 30.0, 60.0, 120.0, 365.0, 1000.0],
        )]
    }

    fn fitting_loss(&self, candidate: &Settings) -> f64 {
        earlier_and_later(&self.losses(candidate)).0.iter().sum()
    }

    fn compare(&self, current: &Settings, candidate: &Settings) -> Comparison {
        let (both, start) = (
            [current, candidate].map(|it| self.losses(it)),
            earlier_and_later(&self.attempts).0.len(),
        );
        let later = self.attempts.iter().enumerate().skip(start);
        Comparison::of(later.map(|(place, (it, _))| {
            ((&it.repo, &it.attempt.issue_id), 1.0, both.each_ref().map(|losses| losses[place]))
        }))
    }
}
