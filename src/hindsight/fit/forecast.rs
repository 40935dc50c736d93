//! The forecast's priors, by how well each attempt is foreseen from those before it.

use std::collections::HashSet;

use super::{Grid, Tunable, earlier_and_later, require};
use crate::events::settings::Settings;
use crate::hindsight::History;
use crate::hindsight::comparison::{Comparison, log_loss};
use crate::processors::observations::{Attempted, forecasts};

struct Priors<'a>(&'a [Attempted]);

pub(super) fn prepare<'a>(
    history: &'a History,
    _: &Settings,
) -> Result<Box<dyn Tunable + 'a>, String> {
    let issues: HashSet<_> =
        history.attempts.iter().map(|it| (&it.repo, &it.attempt.issue_id)).collect();
    require(60, issues.len(), "attempted issues")?;
    Ok(Box::new(Priors(&history.attempts)))
}

/// First attempts are what plans rest on, so an issue with many does not drown them.
fn weight(it: &Attempted) -> f64 {
    1.0 / (it.earlier + 1) as f64
}

impl Tunable for Priors<'_> {
    fn grid(&self) -> Grid {
        &[
            (
                "forecast.issue_share",
                &[0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95],
            ),
            ("forecast.persona_variance", &[0.03, 0.1, 0.3, 1.0]),
            ("forecast.repository_variance", &[0.003, 0.03, 0.1, 0.3, 1.0]),
            ("forecast.trait_variance", &[0.001, 0.005, 0.015, 0.05, 0.2]),
            ("forecast.memory_attempts", &[20.0, 50.0, 150.0, 500.0, 5000.0]),
        ]
    }

    fn fitting_loss(&self, candidate: &Settings) -> f64 {
        let (earlier, _) = earlier_and_later(self.0);
        earlier
            .iter()
            .zip(forecasts(&[(earlier, candidate)]))
            .map(|(it, chance)| weight(it) * log_loss(chance, it.attempt.succeeded()))
            .sum()
    }

    /// The candidate takes over what was learned under the current settings, as it would if activated.
    fn compare(&self, current: &Settings, candidate: &Settings) -> Comparison {
        let (earlier, later) = earlier_and_later(self.0);
        let both = [current, candidate]
            .map(|then| forecasts(&[(earlier, current), (later, then)]).split_off(earlier.len()));
        Comparison::of(later.iter().enumerate().map(|(place, it)| {
            (
                (&it.repo, &it.attempt.issue_id),
                weight(it),
                both.each_ref().map(|chances| log_loss(chances[place], it.attempt.succeeded())),
            )
        }))
    }
}
