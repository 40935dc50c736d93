//! How much the attempts at one issue have in common.

use serde::{Deserialize, Serialize};

use crate::events::settings::Forecast;
use crate::statistics::{Belief, Grid, GridEvidence, Likelihood};

/// The log odds of the shares that an issue's own ease may have: from 5% to 97%.
const LOG_ODDS: Grid = Grid { first: -3.0, step: 0.8 };
/// How far the share is expected to be from its setting, in log odds.
const DEVIATION: f64 = 0.8;
/// What each of a persona's own failures at an issue is expected to add to its ability there.
const REPEAT_PRIOR: Belief = Belief { mean: -0.3, variance: 0.5 };

/// One row, with no key.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Dependence {
    pub on_share: GridEvidence,
    pub on_repeats: Likelihood,
}

fn share_of(log_odds: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-log_odds))
}

impl Dependence {
    /// The share of an attempt's variance that is the issue's own. The rest is luck.
    pub fn issue_share(&self, rules: &Forecast) -> f64 {
        let centre = libm::log(rules.issue_share / (1.0 - rules.issue_share));
        share_of(LOG_ODDS.estimate(&self.on_share, centre, DEVIATION))
    }

    /// What a persona's own `failures` at an issue add to its ability there.
    pub fn repeat_effect(&self, failures: u8) -> Belief {
        REPEAT_PRIOR.given(self.on_repeats) * f64::from(failures)
    }

    /// How well each share foresees some results at one issue, each from those before it. They are
    /// by different personas, and come with the abilities that those were believed to have.
    pub fn evidence(prior: Belief, results: &[(Belief, bool)]) -> GridEvidence {
        LOG_ODDS.evidence(|log_odds| {
            let share = share_of(log_odds);
            let (mut ease, mut sum) = (prior + Belief::centred(share), 0.0);
            for &(ability, succeeded) in results {
                sum += (ability + ease).log_likelihood(1.0 - share, succeeded);
                ease = ease.given(Belief::observe_sum([ease, ability], 1.0 - share, succeeded)[0]);
            }
            sum
        })
    }
}
