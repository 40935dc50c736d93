//! Each persona's chance on an issue, and the attempts worth making.

use super::issue::{Attempts, Terms};
use crate::events::PlanStep;
use crate::processors::Repository;
use crate::processors::projections::Result;
use crate::processors::track_record::{self, Recommendation, Request};
use crate::statistics::Counts;

/// The prior variance of an issue's difficulty, in log-odds.
const DIFFICULTY_VARIANCE: f64 = 2.0;
/// What a persona's own failure on the issue costs it besides, in log-odds: half its odds.
const REPEAT_PENALTY: f64 = std::f64::consts::LN_2;

const RANKED: usize = 20;

pub struct Prospect {
    pub record: Recommendation,
    /// Given the attempts at this issue.
    pub chance: f64,
    /// Its own mean cost, or else the mean of the others'.
    pub cost_usd: f64,
}

#[derive(Default)]
pub struct Outlook {
    /// By weighted score. It is empty when there is no system to compare personas on.
    pub ranking: Vec<Recommendation>,
    /// Best chance first.
    pub prospects: Vec<Prospect>,
    pub value_usd: f64,
    pub budget_usd: f64,
    pub spent_usd: f64,
}

impl Outlook {
    pub fn of(repo: &mut Repository, terms: &Terms, attempts: &Attempts) -> Result<Self> {
        let request = Request {
            systems: &terms.systems,
            task_type: terms.task_type.as_deref(),
            candidates: Some(&terms.candidates[..]).filter(|it| !it.is_empty()),
            ..Request::default()
        };
        let records = track_record::rank(repo, &request)?;
        let ranking = records
            .iter()
            .take(if terms.systems.is_empty() { 0 } else { RANKED })
            .cloned()
            .collect();

        let mut tried = Vec::new();
        for (persona, &counts) in &attempts.by_persona {
            tried.push((
                track_record::persona(&mut repo.state, persona)?.counts.success_rate(),
                counts,
            ));
        }
        let ease = ease(&tried);

        let costs: Vec<_> = records.iter().filter_map(|record| record.mean_cost_usd).collect();
        let usual_cost = costs.iter().sum::<f64>() / costs.len().max(1) as f64;
        let mut prospects: Vec<_> = (records.into_iter())
            .map(|record| {
                let own_failures =
                    attempts.by_persona.get(&record.persona).map_or(0, |it| it.failures);
                let chance = shifted(
                    record.success_probability,
                    ease - REPEAT_PENALTY * own_failures as f64,
                );
                Prospect { chance, cost_usd: record.mean_cost_usd.unwrap_or(usual_cost), record }
            })
            .collect();
        prospects.sort_by(|a, b| b.chance.total_cmp(&a.chance));
        Ok(Self {
            ranking,
            prospects,
            value_usd: terms.value_usd.unwrap_or(repo.settings.plan.value_usd),
            budget_usd: terms.budget_usd.unwrap_or(repo.settings.plan.budget_usd),
            spent_usd: attempts.spent_usd(),
        })
    }

    /// Up to `attempts` personas that are worth their cost and together fit the budget, in the
    /// order that costs least in expectation: by cost for each unit of chance.
    pub fn worthwhile(&self, attempts: usize) -> Vec<&Prospect> {
        let gain = |it: &Prospect| it.chance * self.value_usd - it.cost_usd;
        let mut by_gain: Vec<_> = self.prospects.iter().filter(|it| gain(it) > 0.0).collect();
        by_gain.sort_by(|a, b| gain(b).total_cmp(&gain(a)));

        let mut left_usd = self.budget_usd - self.spent_usd;
        let fits = |it: &&Prospect| {
            let fits = it.cost_usd <= left_usd;
            left_usd -= if fits { it.cost_usd } else { 0.0 };
            fits
        };
        let mut chosen: Vec<_> = by_gain.into_iter().filter(fits).take(attempts).collect();
        chosen.sort_by(|a, b| (a.cost_usd / a.chance).total_cmp(&(b.cost_usd / b.chance)));
        chosen
    }

    pub fn cheapest(&self) -> Option<&Prospect> {
        self.prospects.iter().min_by(|a, b| a.cost_usd.total_cmp(&b.cost_usd))
    }

    /// The worthwhile attempts or, if there are none, the cheapest one.
    pub fn plan(&self, attempts: usize) -> Vec<PlanStep> {
        let mut chosen = self.worthwhile(attempts);
        if chosen.is_empty() {
            chosen.extend(self.cheapest());
        }
        let step = |it: &Prospect| PlanStep {
            persona: it.record.persona.clone(),
            expected_cost_usd: it.record.mean_cost_usd,
        };
        chosen.into_iter().map(step).collect()
    }
}

/// How much easier than usual the issue has proved, in log-odds: the posterior mode, given each
/// persona's usual success rate and its results here.
fn ease(tried: &[(f64, Counts)]) -> f64 {
    if tried.is_empty() {
        return 0.0;
    }
    let slope = |ease: f64| {
        let surprise = tried
            .iter()
            .map(|&(usual, it)| it.successes as f64 - it.total() as f64 * shifted(usual, ease));
        surprise.sum::<f64>() - ease / DIFFICULTY_VARIANCE
    };
    // The slope only falls, so halving finds its zero.
    let (mut low, mut high) = (-16.0, 16.0);
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        *(if slope(middle) > 0.0 { &mut low } else { &mut high }) = middle;
    }
    (low + high) / 2.0
}

/// `chance` with `log_odds` added to its log-odds.
fn shifted(chance: f64, log_odds: f64) -> f64 {
    let odds = chance * libm::exp(log_odds);
    odds / (odds + (1.0 - chance))
}
