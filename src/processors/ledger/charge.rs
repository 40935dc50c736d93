//! One attempt's line in the ledger.

use serde::{Deserialize, Serialize};

use crate::events::settings::{Price, Prices};
use crate::events::{AttemptResult, ModelUsage, Timestamp, Usage};
use crate::processors::attempt::micros;

/// Two figures for one attempt that are this close, in millionths of a dollar, differ by rounding.
pub const ROUNDING: u128 = 10_000;

/// When the money was spent, and a number that tells apart the charges of one instant.
pub type ChargeKey = (Timestamp, u64);

/// What one attempt has cost. Its lease, its usage and its outcome all come to this one row, which
/// is why none of them counts twice. Amounts are in millionths of a dollar.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Charge {
    pub repo: String,
    pub issue_id: String,
    pub persona: Option<String>,
    pub attempt_id: Option<String>,
    /// When its lease began, if it had one.
    pub started: Option<Timestamp>,
    pub is_leased: bool,
    /// What its lease reserved.
    pub expected: u128,
    pub runs: Vec<Run>,
    pub outcome: Option<Reported>,
}

/// What an attempt's outcome said.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reported {
    pub result: AttemptResult,
    pub cost: Option<u128>,
    /// What the statistics took it to cost, which may have come from its runs.
    pub counted: u128,
    pub tokens: Option<f64>,
}

/// The latest usage of one run of an agent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: Option<String>,
    pub models: Vec<ModelUsage>,
    pub cost: Option<u128>,
    /// Whether the cost is the agent's own figure, and not one from prices.
    pub is_stated: bool,
}

impl Charge {
    /// Whether anything was reported of it. A lease alone is no attempt.
    pub fn is_an_attempt(&self) -> bool {
        self.outcome.is_some() || !self.runs.is_empty()
    }

    /// As much as is known.
    pub fn cost(&self) -> u128 {
        let logged = self.runs.iter().filter_map(|it| it.cost).sum();
        match self.outcome.as_ref().and_then(|it| it.cost) {
            // An outcome may know only of the last run. One run that was merely priced is no better a guess.
            Some(reported)
                if logged > reported + ROUNDING
                    && (self.runs.len() > 1 || self.runs[0].is_stated) =>
            {
                logged
            }
            reported => reported.unwrap_or(logged),
        }
    }

    pub fn is_priced(&self) -> bool {
        self.outcome.as_ref().is_some_and(|it| it.cost.is_some()) || self.logged_cost().is_some()
    }

    /// The cost of its runs, if it has any and each has a price.
    pub fn logged_cost(&self) -> Option<u128> {
        self.runs.iter().map(|it| it.cost).sum::<Option<u128>>().filter(|_| !self.runs.is_empty())
    }

    /// By how much its cost exceeds what the statistics have counted.
    pub fn unreported(&self) -> i128 {
        self.cost() as i128 - self.outcome.as_ref().map_or(0, |it| it.counted as i128)
    }

    /// What it takes of a budget: spent, and reserved. An unknown cost is taken to be as expected.
    pub fn committed(&self) -> [u128; 2] {
        let cost = self.cost();
        match self.is_an_attempt() && !self.is_priced() {
            _ if self.is_leased => [cost, self.expected.saturating_sub(cost)],
            true => [cost.max(self.expected), 0],
            false => [cost, 0],
        }
    }

    /// The input and output tokens of its runs, where any has said.
    pub fn logged_tokens(&self) -> [Option<f64>; 2] {
        let models = || self.runs.iter().flat_map(|it| &it.models);
        let sum = |of: fn(&ModelUsage) -> Option<f64>| models().filter_map(of).reduce(|a, b| a + b);
        [sum(|it| it.input_tokens), sum(|it| it.output_tokens)]
    }
}

impl Run {
    pub fn of(usage: &Usage, prices: &Prices) -> Self {
        let (cost, models) = (usage.cost_usd.map(micros), usage.models());
        let mut run = Self { id: usage.run_id.clone(), models, cost, is_stated: cost.is_some() };
        run.price(prices, &usage.persona);
        run
    }

    fn tokens(&self) -> f64 {
        self.models.iter().map(ModelUsage::tokens).sum()
    }

    /// A run's final line alone has only its session's id, with which the whole log's id begins.
    pub fn is_the_same_as(&self, other: &Self) -> bool {
        let is_part = |part: &Self, whole: &Self| {
            whole
                .id
                .as_deref()
                .and_then(|it| it.rsplit_once('/'))
                .is_some_and(|it| Some(it.0) == part.id.as_deref())
        };
        self.id == other.id
            || ((is_part(self, other) || is_part(other, self))
                && self.is_stated
                && self.cost == other.cost)
    }

    pub fn awaits_a_price(&self) -> bool {
        self.cost.is_none() && self.tokens() > 0.0
    }

    /// Gives it a cost if it has none, and every model that it used has a price.
    pub fn price(&mut self, prices: &Prices, persona: &str) {
        let used = self.models.iter().filter(|it| it.tokens() > 0.0);
        let cost =
            |it: &ModelUsage| Some(Price::find(prices, it.model.as_deref(), persona)?.of(it));
        if self.awaits_a_price() {
            self.cost = used.map(cost).sum::<Option<f64>>().map(|it| it.round() as u128);
        }
    }

    /// The `next` version, unless that is a shorter copy of the log. The agent's own dollars outlast
    /// a version that has only tokens, as its transcript does.
    pub fn replaced_by(self, next: Self) -> Self {
        let is_shorter = next.tokens() < self.tokens() && !(next.is_stated && next.tokens() == 0.0);
        match (self.is_stated, next.is_stated) {
            (false, true) => next,
            _ if is_shorter => self,
            (true, false) if next.tokens() == self.tokens() => self,
            (true, false) => Self { cost: self.cost.max(next.cost), is_stated: true, ..next },
            _ => next,
        }
    }
}
