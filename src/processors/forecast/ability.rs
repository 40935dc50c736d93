//! What is believed of one persona, and whether it has changed.

use serde::{Deserialize, Serialize};

use crate::events::settings::Forecast;
use crate::events::{ConcernSignal, PERSONA_DECLINE, Severity};
use crate::processors::attempt::{Attempt, usd};
use crate::statistics::{Belief, Change, LOG_ODDS_A_PROBIT, Likelihood};
use crate::text::percent;

/// The change of ability that is watched for, and the log-likelihood ratio that establishes it.
const SHIFT: f64 = 0.8;
const CONVINCING: f64 = 9.0;
/// What is left of the record after such a change: about as much as ten attempts say.
const PRECISION_KEPT: f64 = 10.0;
/// The attempts after which a decline is simply how things are.
const DECLINE_LASTS: u32 = 100;
/// The information, in p(1 − p), against which a persona's own errors are shrunk.
const BIAS_PRIOR: f64 = 20.0;
/// The attempts' worth of its overall mean in a persona's cost for each result.
const COST_PRIOR: f64 = 2.0;

/// By persona.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ability {
    seen: Likelihood,
    /// How its forecasts on fresh issues have erred: Σ p(1 − p) and Σ (result − p).
    errors: Likelihood,
    /// The logarithm of what is left of the very first attempt's weight.
    retained: f64,
    /// Cumulative sums of the evidence for a fall and for a rise.
    watch: [f64; 2],
    /// The ability before a decline that has been announced, and the attempts since.
    decline: Option<(f64, u32)>,
    /// For failures and for successes: millionths of a dollar, and the attempts that reported any.
    costs: [(u128, u64); 2],
}

/// What one attempt added, and when.
#[derive(Clone, Serialize, Deserialize)]
pub struct SiteParameters {
    seen: Likelihood,
    errors: Likelihood,
    retained: f64,
}

pub enum AbilityChange {
    /// From this chance on a typical issue.
    Declined(f64),
    Recovered,
    Settled,
}

impl Ability {
    pub fn belief(&self, rules: &Forecast) -> Belief {
        Belief::centred(rules.persona_variance).given(self.seen)
    }

    /// Corrects for ease not being normal in truth: some issues defeat even the best. In probit units.
    pub(super) fn bias(&self) -> f64 {
        Belief::centred(1.0 / BIAS_PRIOR).given(self.errors).mean / LOG_ODDS_A_PROBIT
    }

    /// The mean cost of a failure and of a success, each drawn towards `overall`.
    pub fn costs_usd(&self, overall: f64) -> [f64; 2] {
        self.costs.map(|(micros, attempts)| {
            (usd(micros) + COST_PRIOR * overall) / (attempts as f64 + COST_PRIOR)
        })
    }

    pub(super) fn count_cost(&mut self, change: Change, attempt: &Attempt) {
        if let Some(cost) = attempt.cost_micros {
            let (micros, attempts) = &mut self.costs[usize::from(attempt.succeeded)];
            change.apply(micros, cost);
            change.apply(attempts, 1);
        }
    }

    /// Takes in a result, given the ease before any attempt and now. It also gives what the
    /// result says of that ease.
    pub(super) fn update(
        &mut self,
        [fresh, ease]: [Belief; 2],
        succeeded: bool,
        rules: &Forecast,
    ) -> (SiteParameters, Likelihood, Option<AbilityChange>) {
        self.forget(1.0 - 1.0 / f64::from(rules.memory_attempts));
        let change_point = self.watch([fresh, ease], succeeded, rules);
        let expected = (self.belief(rules) + fresh).chance(rules.noise_variance());
        let errors = Likelihood {
            precision: expected * (1.0 - expected),
            weighted_mean: f64::from(u8::from(succeeded)) - expected,
        };
        let [seen, on_ease] =
            Belief::observe_sum([self.belief(rules), ease], rules.noise_variance(), succeeded);
        (self.seen, self.errors) = (self.seen + seen, self.errors + errors);
        (SiteParameters { seen, errors, retained: self.retained }, on_ease, change_point)
    }

    /// As [`update`](Self::update), for a result that it has counted, now that the ease is better known.
    pub(super) fn revise(
        &mut self,
        site: &mut SiteParameters,
        ease: Belief,
        succeeded: bool,
        rules: &Forecast,
    ) -> Likelihood {
        let weight = self.weight(site);
        self.seen = self.seen - site.seen * weight;
        let [seen, on_ease] =
            Belief::observe_sum([self.belief(rules), ease], rules.noise_variance(), succeeded);
        (site.seen, self.seen) = (seen, self.seen + seen * weight);
        on_ease
    }

    pub(super) fn retract(&mut self, site: &SiteParameters) {
        let weight = self.weight(site);
        (self.seen, self.errors) =
            (self.seen - site.seen * weight, self.errors - site.errors * weight);
    }

    fn weight(&self, site: &SiteParameters) -> f64 {
        libm::exp(self.retained - site.retained)
    }

    fn forget(&mut self, share_kept: f64) {
        (self.seen, self.errors) = (self.seen * share_kept, self.errors * share_kept);
        self.retained += libm::log(share_kept);
    }

    /// Page's cumulative sum. Once a change is established, the old record is mostly forgotten.
    fn watch(
        &mut self,
        [fresh, ease]: [Belief; 2],
        succeeded: bool,
        rules: &Forecast,
    ) -> Option<AbilityChange> {
        let ability = self.belief(rules);
        let likelihood = |shift: f64| {
            let sum = ability + ease;
            Belief { mean: if succeeded { sum.mean + shift } else { -sum.mean - shift }, ..sum }
                .chance(rules.noise_variance())
                .max(1e-9)
        };
        for (sum, shift) in self.watch.iter_mut().zip([-SHIFT, SHIFT]) {
            *sum = (*sum + libm::log(likelihood(shift) / likelihood(0.0))).max(0.0);
        }
        let [has_fallen, has_risen] = self.watch.map(|sum| sum > CONVINCING);
        if has_fallen || has_risen {
            self.watch = [0.0; 2];
            self.forget((PRECISION_KEPT / self.seen.precision.max(PRECISION_KEPT)).min(1.0));
        }
        match &mut self.decline {
            None => has_fallen.then(|| {
                self.decline = Some((ability.mean, 0));
                AbilityChange::Declined((ability + fresh).chance(rules.noise_variance()))
            }),
            Some((before, attempts)) => {
                *attempts += 1;
                let has_recovered = has_risen || (*attempts >= 20 && ability.mean >= *before);
                let change_point = if has_recovered {
                    Some(AbilityChange::Recovered)
                } else {
                    (*attempts >= DECLINE_LASTS).then_some(AbilityChange::Settled)
                };
                change_point.inspect(|_| self.decline = None)
            }
        }
    }
}

impl AbilityChange {
    pub fn signal(&self, persona: &str) -> ConcernSignal {
        let reason = match self {
            Self::Declined(chance) => format!(
                "{persona} has lately failed far more than its record, of about {} on such issues, explains. Its forecast \
                 now follows its recent results. Check what changed in its model, prompt or tools.",
                percent(*chance)
            ),
            Self::Recovered => format!("The results of {persona} are improving again."),
            Self::Settled => format!(
                "{persona} has made {DECLINE_LASTS} attempts since its decline, and its forecast has moved to its new level."
            ),
        };
        ConcernSignal {
            name: PERSONA_DECLINE.to_owned(),
            severity: Severity::Warning,
            reason,
            cleared: !matches!(self, Self::Declined(_)),
            stage: Some(format!("attempt/{persona}")),
            metric: Some("success".to_owned()),
            ..ConcernSignal::default()
        }
    }
}
