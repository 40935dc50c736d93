//! Each persona's chance on an issue, and the attempts worth making.

use super::sequence::{Search, Sequence};
use crate::events::settings;
use crate::events::{PlanStep, draw};
use crate::processors::contract::{Repository, Result};
use crate::processors::forecast::{Ability, Forecast, Odds};
use crate::processors::issues::{Attempts, Constraints};
use crate::processors::track_record::{self, Recommendation, Request};
use crate::statistics::Belief;

const RANKED: usize = 20;
/// A persona with fewer attempts than this is new.
const NEWCOMER_ATTEMPTS: u64 = 10;

pub struct Candidate {
    pub record: Recommendation,
    /// The persona's forecast, given the earlier attempts at this issue.
    pub odds: Odds,
    /// The persona's mean cost, or the mean over the other personas if it has none.
    pub cost_usd: f64,
    /// The mean cost of a failure and of a success.
    pub costs_usd: [f64; 2],
    /// Whether it has failed here twice with one error.
    pub is_stuck: bool,
    has_failed: bool,
}

#[derive(Default)]
pub struct Planner {
    /// Personas sorted by weighted score. Empty when there is no system to compare them on.
    pub ranking: Vec<Recommendation>,
    /// Best chance first. No retired persona is among them.
    pub candidates: Vec<Candidate>,
    pub are_all_retired: bool,
    ease: Belief,
    noise_variance: f64,
    pub value_usd: f64,
    pub budget_usd: f64,
    pub spent_usd: f64,
}

/// The attempts to make, as an assessment gives them.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<PlanStep>,
    pub chance: Option<f64>,
    pub expected_cost_usd: Option<f64>,
    /// The probability with which its first persona was chosen.
    pub choice_probability: Option<f64>,
}

impl Planner {
    pub fn of(
        repo: &mut Repository,
        constraints: &Constraints,
        attempts: &Attempts,
        forecast: &Forecast,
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

        let costs: Vec<_> = records.iter().filter_map(|record| record.mean_cost_usd).collect();
        let usual_cost = costs.iter().fold(0.0, |sum, cost| sum + cost) / costs.len().max(1) as f64;
        let mut candidates = Vec::with_capacity(records.len());
        for record in records {
            let ability: Ability = repo.state.get(&record.persona)?.unwrap_or_default();
            let cost_usd = record.mean_cost_usd.unwrap_or(usual_cost);
            candidates.push(Candidate {
                odds: forecast.odds(&record.persona, &ability, record.familiarity, repo),
                cost_usd,
                costs_usd: ability.costs_usd(cost_usd),
                is_stuck: forecast.is_stuck(&record.persona),
                has_failed: attempts
                    .by_persona
                    .get(&record.persona)
                    .is_some_and(|it| it.failures > 0),
                record,
            });
        }
        candidates.sort_by(|a, b| b.odds.chance.total_cmp(&a.odds.chance));
        Ok(Self {
            ranking,
            candidates,
            are_all_retired,
            ease: forecast.ease,
            noise_variance: repo.settings.forecast.noise_variance(),
            value_usd: constraints.value_usd.unwrap_or(repo.settings.plan.value_usd),
            budget_usd: constraints.budget_usd.unwrap_or(repo.settings.plan.budget_usd),
            spent_usd: attempts.spent_usd(),
        })
    }

    fn search(&self) -> Search<'_> {
        Search::new(
            &self.candidates,
            self.ease,
            self.noise_variance,
            self.value_usd,
            self.budget_usd - self.spent_usd,
        )
    }

    /// Who should make the next of `attempts`, if anyone is affordable and worth the cost. A
    /// persona that has failed goes again only if no likelier one is worth a try: a cheap repeat
    /// would use up an attempt that a stronger persona's own retry may need.
    pub fn next(&self, attempts: usize) -> Option<&Candidate> {
        let search = self.search();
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
            .min_by(|(_, a), (_, b)| a.cost_usd.total_cmp(&b.cost_usd))
    }

    /// The best attempts or, if none is worth making, the cheapest one. For a share of issues,
    /// chosen by a digest of their names, a new persona goes first.
    pub fn plan(&self, issue: [&str; 2], rules: &settings::Plan) -> Plan {
        let (search, attempts) = (self.search(), rules.max_attempts as usize);
        let best = match (search.best_from(search.nothing(), attempts), self.cheapest()) {
            (_, None) => return Plan::default(),
            (best, Some((place, _))) if best.steps.is_empty() => search.extend(&best, place),
            (best, _) => best,
        };
        let is_new = |&place: &usize| {
            place != best.steps[0].0
                && self.candidates[place].record.attempts < NEWCOMER_ATTEMPTS
                && search.fits(&search.nothing(), place)
        };
        let share = rules.exploration_share;
        let newcomers: Vec<_> =
            (0..self.candidates.len()).filter(|place| share > 0.0 && is_new(place)).collect();
        let draw = draw(&issue);
        match newcomers.get((draw / share * newcomers.len() as f64) as usize) {
            Some(&place) => {
                let explored = search.best_from(search.extend(&search.nothing(), place), attempts);
                self.describe(&explored, share / newcomers.len() as f64)
            }
            None => self.describe(&best, if newcomers.is_empty() { 1.0 } else { 1.0 - share }),
        }
    }

    fn describe(&self, sequence: &Sequence, choice_probability: f64) -> Plan {
        let step = |&(place, success_probability): &(usize, f64)| {
            let record = &self.candidates[place].record;
            PlanStep {
                persona: record.persona.clone(),
                expected_cost_usd: record.mean_cost_usd,
                success_probability,
            }
        };
        let is_costed = self.candidates.iter().any(|it| it.record.mean_cost_usd.is_some());
        Plan {
            steps: sequence.steps.iter().map(step).collect(),
            chance: Some(sequence.chance()),
            expected_cost_usd: is_costed.then_some(sequence.expected_cost_usd),
            choice_probability: Some(choice_probability),
        }
    }
}
