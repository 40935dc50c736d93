//! The A/B test of composed pipelines against plain templates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rounded;
use super::runs::Run;
use crate::events::{Arm, draw, vocabulary};
use crate::processors::attempt::usd;
use crate::statistics::{Change, Counts};

/// The Bayes factor that decides the test. Unlike a p-value, it allows repeated checking.
const CONVINCING: f64 = 20.0;

/// Assigns an issue to an arm by hash. Raising `share` never moves one out of `Composed`.
pub fn arm(repo: &str, issue_id: &str, share: f64) -> Arm {
    if draw(&["arm", repo, issue_id]) < share { Arm::Composed } else { Arm::Control }
}

/// The totals of each arm, in the order of [`Arm::ALL`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trial([Side; 2]);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Side {
    counts: Counts,
    priced: u64,
    cost_micros: u128,
}

vocabulary! {
    /// Which arm succeeds more often.
    Winner {
        /// The difference could still be chance.
        Undecided = "undecided",
        Composed = "composed",
        Control = "control",
    }
}

/// The composer's trial so far.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialReport {
    arms: [ArmReport; 2],
    /// How much likelier the results are if the arms differ than if they do not. 20 decides.
    bayes_factor: f64,
    winner: Winner,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ArmReport {
    arm: Arm,
    #[serde(flatten)]
    counts: Counts,
    success_rate: Option<f64>,
    mean_cost_usd: Option<f64>,
}

impl Trial {
    /// Counts only an issue's first run, since its retries are not independent evidence.
    pub fn count(&mut self, change: Change, run: &Run) {
        if let Some(arm) = run.arm.filter(|_| run.is_first) {
            let side = &mut self.0[arm as usize];
            side.counts.change(change, run.succeeded);
            change.apply(&mut side.priced, run.cost_micros.is_some().into());
            change.apply(&mut side.cost_micros, run.cost_micros.unwrap_or(0));
        }
    }

    pub fn report(&self) -> TrialReport {
        // The log of the chance of some results, under a uniform prior on their rate.
        let evidence = |it: Counts| {
            let log_factorial = |count: u64| libm::lgamma(count as f64 + 1.0);
            log_factorial(it.successes) + log_factorial(it.failures) - log_factorial(it.total() + 1)
        };
        let [composed, control] = self.0.map(|it| it.counts);
        let log_factor = evidence(composed) + evidence(control)
            - evidence([composed, control].into_iter().sum());
        let bayes_factor = libm::exp(log_factor).min(1e9);
        let arms = [Arm::Composed, Arm::Control].map(|arm| {
            let Side { counts, priced, cost_micros } = self.0[arm as usize];
            let mean_cost_usd = (priced > 0).then(|| rounded(usd(cost_micros) / priced as f64, 2));
            ArmReport {
                arm,
                counts,
                success_rate: (counts.total() > 0).then(|| counts.success_share()),
                mean_cost_usd,
            }
        });
        let winner = match composed.success_share() > control.success_share() {
            _ if bayes_factor < CONVINCING => Winner::Undecided,
            true => Winner::Composed,
            false => Winner::Control,
        };
        TrialReport { arms, bayes_factor: rounded(bayes_factor, 2), winner }
    }
}
