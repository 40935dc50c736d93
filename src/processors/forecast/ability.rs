//! What is believed of one persona, and whether it has changed.

use serde::{Deserialize, Serialize};

use crate::events::settings::Forecast;
use crate::events::{ConcernSignal, PERSONA_DECLINE, Severity};
use crate::processors::attempt::{Attempt, usd};
use crate::statistics::{Belief, Change, LOG_ODDS_A_PROBIT, Likelihood};
use crate::text::percent;

/// The shift in ability to detect, and the log-likelihood ratio at which it counts as detected.
const SHIFT: f64 = 0.8;
const CONVINCING: f64 = 9.0;
/// The precision kept after a detected shift: about that of ten attempts.
const PRECISION_KEPT: f64 = 10.0;
/// After this many attempts, a decline counts as the persona's new normal.
const DECLINE_LASTS: u32 = 100;
/// The prior precision, in units of p(1 − p), that shrinks a persona's bias towards zero.
const BIAS_PRIOR: f64 = 20.0;
/// The weight, in attempts, of a persona's overall mean cost in its mean cost for each result.
const COST_PRIOR: f64 = 2.0;

/// The evidence on one persona's ability, and what its attempts have cost.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ability {
    seen: Likelihood,
    /// How its forecasts on fresh issues have erred: Σ p(1 − p) and Σ (result − p).
    errors: Likelihood,
    /// The log of the very first attempt's remaining weight, after all forgetting so far.
    retained: f64,
    /// Cumulative sums of the evidence for a fall and for a rise.
    watch: [f64; 2],
    /// The ability before a decline that has been announced, and the attempts since.
    decline: Option<(f64, u32)>,
    /// For failures and for successes: millionths of a dollar, and the attempts that reported any.
    costs: [(u128, u64); 2],
}

/// One attempt's contribution to an ability, kept so that it can be revised or removed.
#[derive(Clone, Serialize, Deserialize)]
pub struct SiteParameters {
    seen: Likelihood,
    errors: Likelihood,
    retained: f64,
}

pub enum AbilityChange {
    /// Holds the persona's chance on a typical issue before the decline.
    Declined(f64),
    Recovered,
    Settled,
}

impl Ability {
    pub fn belief(&self, rules: &Forecast) -> Belief {
        Belief::centred(rules.persona_variance).given(self.seen)
    }

    /// A correction, in probit units, for ease not being truly normal: some issues defeat everyone.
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
            let (micros, attempts) = &mut self.costs[usize::from(attempt.succeeded())];
            change.apply(micros, cost);
            change.apply(attempts, 1);
        }
    }

    /// Adds a result, given the ease before any attempt and now. Returns the result's
    /// contribution to the ability, its evidence on the ease, and any change of ability detected.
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

    /// Recomputes a counted result's contribution with a better estimate of the ease.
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

    /// Detects a shift in ability by Page's CUSUM, and then forgets most of the old evidence.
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
