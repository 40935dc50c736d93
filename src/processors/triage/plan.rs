//! Each persona's chance on an issue, and the attempts worth making.

use super::exploration;
use super::payoff::{self, BENEFIT_OF_THE_DOUBT, LatestChances, Shortfall};
use super::sequence::{Search, Sequence};
use crate::events::settings::Settings;
use crate::events::{PlanStep, draw};
use crate::processors::contract::{Repository, Result};
use crate::processors::forecast::{self, ExpectedCost, Forecast, Odds};
use crate::processors::issues::{Attempts, Constraints};
use crate::processors::track_record::{self, Recommendation, Request};

const RANKED: usize = 20;
/// What is assumed of an attempt until any persona is known.
pub const EVEN_CHANCE: f64 = 0.5;

pub struct Candidate {
    pub record: Recommendation,
    /// The persona's forecast, given the earlier attempts at this issue.
    pub odds: Odds,
    /// Its own, or the mean over the other personas if it is not priced.
    pub cost: ExpectedCost,
    is_priced: bool,
    /// Whether it has failed here twice with one error.
    pub is_stuck: bool,
    pub has_failed: bool,
}

impl Candidate {
    pub fn known_cost_usd(&self) -> Option<f64> {
        self.is_priced.then_some(self.cost.usd)
    }
}

#[derive(Default)]
pub struct Planner {
    /// The best on the issue's systems first. Empty when there is no system to compare them on.
    pub ranking: Vec<Recommendation>,
    /// Best chance first. No retired persona is among them.
    pub candidates: Vec<Candidate>,
    pub are_all_retired: bool,
    pub forecast: Forecast,
    pub value_usd: f64,
    pub budget_usd: f64,
    pub spent_usd: f64,
    /// The chance under which a plan is among the worst of the latest.
    pub limit_of_the_worst: f64,
}

/// The attempts to make, as an assessment gives them.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<PlanStep>,
    pub chance: Option<f64>,
    pub expected_cost_usd: Option<f64>,
    /// The probability with which its first persona was chosen.
    pub choice_probability: Option<f64>,
    /// Whether that persona was chosen for what its result will teach.
    pub is_exploring: bool,
    /// Why it is unlikely to pay, if it is.
    pub shortfall: Option<Shortfall>,
}

impl Planner {
    pub fn of(
        repo: &mut Repository,
        constraints: &Constraints,
        attempts: &Attempts,
        forecast: Forecast,
    ) -> Result<Self> {
        let request = Request {
            systems: &constraints.systems,
            task_type: constraints.task_type.as_deref(),
            candidates: Some(&constraints.candidates[..]).filter(|it| !it.is_empty()),
            ..Request::default()
        };
        let mut records = track_record::rank(repo, &request)?;
        let are_all_retired = !records.is_empty() && records.iter().all(|it| it.is_retired);
        records.retain(|record| !record.is_retired);
        let ranking = records
            .iter()
            .take(if constraints.systems.is_empty() { 0 } else { RANKED })
            .cloned()
            .collect();

        let mut costs = Vec::with_capacity(records.len());
        for Recommendation { persona, mean_cost_usd, .. } in &records {
            let own = forecast::expected_cost(&mut repo.state, persona)?;
            costs.push(own.or(mean_cost_usd.map(ExpectedCost::flat)));
        }
        let known = || costs.iter().flatten().map(|it| it.usd);
        let usual_usd = known().fold(0.0, |sum, usd| sum + usd) / known().count().max(1) as f64;
        let mut candidates = Vec::with_capacity(records.len());
        for (record, cost) in records.into_iter().zip(&costs) {
            candidates.push(Candidate {
                odds: forecast.odds(repo, &record.persona, record.familiarity)?,
                cost: cost.unwrap_or(ExpectedCost::flat(usual_usd)),
                is_priced: cost.is_some(),
                is_stuck: forecast.is_stuck(&record.persona),
                has_failed: attempts.of(repo.state.name_id(&record.persona)?).failures > 0,
                record,
            });
        }
        candidates.sort_by(|a, b| b.odds.chance.total_cmp(&a.odds.chance));
        Ok(Self {
            ranking,
            candidates,
            are_all_retired,
            forecast,
            value_usd: constraints.value_usd.unwrap_or(repo.settings.plan.value_usd),
            budget_usd: constraints.budget_usd.unwrap_or(repo.settings.plan.budget_usd),
            limit_of_the_worst: repo.state.read((), LatestChances::limit)?.unwrap_or(0.0),
            spent_usd: attempts.spent_usd(),
        })
    }

    pub fn is_priced(&self) -> bool {
        self.candidates.iter().any(|it| it.is_priced)
    }

    pub fn candidate(&self, persona: &str) -> Option<&Candidate> {
        self.candidates.iter().find(|it| it.record.persona == persona)
    }

    /// What one attempt is expected to gain, where a priority multiplies a success's worth by `weight`.
    pub fn expected_value_usd(&self, by: Option<&Candidate>, weight: f64) -> f64 {
        let (chance, cost_usd) = by.map_or((EVEN_CHANCE, 0.0), |it| (it.odds.chance, it.cost.usd));
        chance * weight * self.value_usd - cost_usd
    }

    /// Who should make the next of `attempts`, if anyone is affordable and worth the cost. A
    /// persona that has failed goes again only if no likelier one is worth a try: a cheap repeat
    /// would use up an attempt that a stronger persona's own retry may need.
    ///
    /// Exploration gives each the benefit of the doubt. Otherwise a persona whose first rescues
    /// were unlucky would never get another.
    pub fn next(&self, attempts: usize, exploration_share: f64) -> Option<&Candidate> {
        let search =
            Search::new(self, |it| exploration_share * BENEFIT_OF_THE_DOUBT * it.record_deviation);
        let likeliest = (0..self.candidates.len()).find(|&place| search.is_worth_a_try(place));
        let planned = search.best_from(search.nothing(), attempts).steps;
        let untried = planned
            .iter()
            .map(|&(place, _)| place)
            .find(|&place| !self.candidates[place].has_failed || Some(place) == likeliest);
        untried.or(likeliest).map(|place| &self.candidates[place])
    }

    pub fn cheapest(&self) -> Option<(usize, &Candidate)> {
        self.candidates
            .iter()
            .enumerate()
            .min_by(|(_, a), (_, b)| a.cost.usd.total_cmp(&b.cost.usd))
    }

    /// The best attempts or, if none is worth making, the cheapest one.
    pub fn best(&self, search: &Search, attempts: usize) -> Option<Sequence> {
        let (best, (cheapest, _)) =
            (search.best_from(search.nothing(), attempts), self.cheapest()?);
        Some(if best.steps.is_empty() { search.extend(&best, cheapest) } else { best })
    }

    /// The best plan, unless a digest of the issue's name draws another persona to go first.
    pub fn plan(&self, issue: [&str; 2], settings: &Settings) -> Plan {
        let (search, attempts) = (Search::new(self, |_| 0.0), settings.plan.max_attempts as usize);
        let Some(best) = self.best(&search, attempts) else { return Plan::default() };
        let shortfall = payoff::shortfall(self, &best, settings);
        let may_explore = shortfall.is_none() && self.forecast.attempts() == 0;
        let share = if may_explore { settings.plan.exploration_share } else { 0.0 };
        let choices = exploration::choices(self, (&search, &best, attempts), share);
        let (first, probability) = exploration::pick(&choices, draw(&issue));
        let is_exploring = first != best.steps[0].0;
        let sequence = match is_exploring {
            true => search.best_from(search.extend(&search.nothing(), first), attempts),
            false => best,
        };
        let step = |&(place, success_probability): &(usize, f64)| PlanStep {
            persona: self.candidates[place].record.persona.clone(),
            expected_cost_usd: self.candidates[place].known_cost_usd(),
            success_probability,
        };
        Plan {
            steps: sequence.steps.iter().map(step).collect(),
            chance: Some(sequence.chance()),
            expected_cost_usd: self.is_priced().then_some(sequence.expected_cost_usd),
            choice_probability: Some(probability),
            is_exploring,
            shortfall,
        }
    }
}
