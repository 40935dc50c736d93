//! What was spent, and what it bought.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::charge::Charge;
use super::{Context, each_between};
use crate::events::settings::Period;
use crate::events::{AttemptResult, Timestamp, vocabulary};
use crate::processors::attempt::usd;
use crate::processors::contract::{Repository, Result, allows, queries};
use crate::statistics::Counts;

vocabulary! {
    /// What spending is added up by.
    SpendBy {
        Persona = "persona",
        Repo = "repo",
        Issue = "issue",
        Day = "day",
        Week = "week",
        Month = "month",
    }
}

queries! {
    /// The dearest first, or else in order of time. It reads each charge of the period.
    ListSpend {
        by: SpendBy,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
        repo: Option<String>,
        persona: Option<String>,
    } -> Spend = spend;
    /// Running totals for all time, by repository and persona.
    ListSpendTotals {} -> SpendTotals = |repo, _| {
        let all = repo.state.scan::<Totals>(())?.into_iter().filter(|it| it.row.attempts > 0);
        Ok(all.map(|it| SpendTotals { repo: it.key.0, persona: it.key.1, totals: it.row }).collect())
    };
}

/// Sums over some charges. Money is in millionths of a dollar.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub attempts: i64,
    pub successes: i64,
    pub failures: i64,
    pub unpriced: i64,
    pub cost: i128,
    pub failed_cost: i128,
    pub input_tokens: i128,
    pub output_tokens: i128,
}

/// Those of one persona in one repository.
#[derive(Serialize, Deserialize)]
pub struct SpendTotals {
    pub repo: String,
    /// Empty for the outcomes that name none.
    pub persona: String,
    pub totals: Totals,
}

fn has_result(charge: &Charge, result: AttemptResult) -> bool {
    charge.outcome.as_ref().is_some_and(|it| it.result == result)
}

impl Totals {
    pub fn counts(&self) -> Counts {
        Counts { successes: self.successes as u64, failures: self.failures as u64 }
    }

    /// Over the attempts whose cost is known.
    pub fn mean_cost_usd(&self) -> Option<f64> {
        let priced = self.attempts - self.unpriced;
        (priced > 0).then(|| usd(self.cost as u128) / priced as f64)
    }

    fn count(&mut self, charge: &Charge, sign: i64) {
        let cost = i128::from(sign) * charge.cost() as i128;
        let [input, output] =
            charge.logged_tokens().map(|it| i128::from(sign) * it.unwrap_or(0.0) as i128);
        self.attempts += sign;
        self.successes += sign * i64::from(has_result(charge, AttemptResult::Success));
        self.failures += sign * i64::from(has_result(charge, AttemptResult::Failure));
        self.unpriced += sign * i64::from(!charge.is_priced());
        self.cost += cost;
        self.failed_cost += if has_result(charge, AttemptResult::Failure) { cost } else { 0 };
        self.input_tokens += input;
        self.output_tokens += output;
    }
}

pub(super) fn count(cx: &mut Context, charge: &Charge, sign: i64) -> Result<()> {
    if !charge.is_an_attempt() {
        return Ok(());
    }
    let key = (&charge.repo, charge.persona.as_deref().unwrap_or_default());
    cx.state.update(key, |totals: &mut Totals| totals.count(charge, sign))
}

/// What one persona, repository, issue or period cost. A figure that is unknown is null.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    /// A name, OWNER/NAME#ID, or the first day of a period in UTC. Null for outcomes with no persona.
    key: Option<String>,
    attempts: u64,
    /// The issues at which an attempt succeeded.
    solved: u64,
    /// That of the attempts whose cost is known.
    cost_usd: Option<f64>,
    /// Over the issues that were solved at a known cost.
    cost_per_solved_usd: Option<f64>,
    /// The share of the cost that went on attempts that failed.
    failed_cost_share: Option<f64>,
    /// The attempts whose cost is unknown, in whole or in part.
    unpriced_attempts: u64,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    /// In and out together, which is all that an outcome can say.
    tokens: Option<u64>,
}

#[derive(Default)]
struct Group {
    totals: Totals,
    /// By repository and issue, whether a success there had a known cost.
    solved: BTreeMap<(String, String), bool>,
    has_logged_tokens: bool,
    tokens: Option<f64>,
}

impl Group {
    fn add(&mut self, charge: Charge) {
        self.totals.count(&charge, 1);
        let logged = charge.logged_tokens().into_iter().flatten().reduce(|a, b| a + b);
        self.has_logged_tokens |= logged.is_some();
        if let Some(tokens) = logged.or(charge.outcome.as_ref().and_then(|it| it.tokens)) {
            *self.tokens.get_or_insert(0.0) += tokens;
        }
        if has_result(&charge, AttemptResult::Success) {
            let is_priced = charge.is_priced();
            *self.solved.entry((charge.repo, charge.issue_id)).or_default() |= is_priced;
        }
    }

    fn row(self, key: Option<String>) -> Spend {
        let Totals { attempts, unpriced, cost, failed_cost, input_tokens, output_tokens, .. } =
            self.totals;
        let cost_usd = (unpriced < attempts || cost > 0).then(|| usd(cost as u128));
        let solved_at_a_price = self.solved.values().filter(|&&it| it).count();
        Spend {
            key,
            attempts: attempts as u64,
            solved: self.solved.len() as u64,
            cost_usd,
            cost_per_solved_usd: cost_usd
                .filter(|_| solved_at_a_price > 0)
                .map(|it| it / solved_at_a_price as f64),
            failed_cost_share: (cost > 0).then(|| failed_cost as f64 / cost as f64),
            unpriced_attempts: unpriced as u64,
            input_tokens: self.has_logged_tokens.then_some(input_tokens as u64),
            output_tokens: self.has_logged_tokens.then_some(output_tokens as u64),
            tokens: self.tokens.map(|it| it as u64),
        }
    }
}

fn spend(repo: &mut Repository, query: &ListSpend) -> Result<Vec<Spend>> {
    let first_day =
        |period: Period, date| period.around(date, 0.0).start.to_string()[..10].to_owned();
    let key = |date, charge: &Charge| match query.by {
        SpendBy::Persona => charge.persona.clone(),
        SpendBy::Repo => Some(charge.repo.clone()),
        SpendBy::Issue => Some(format!("{}#{}", charge.repo, charge.issue_id)),
        SpendBy::Day => Some(first_day(Period::Day, date)),
        SpendBy::Week => Some(first_day(Period::Week, date)),
        SpendBy::Month => Some(first_day(Period::Month, date)),
    };
    let period = query.since.unwrap_or_default()..query.until.unwrap_or(Timestamp(i64::MAX));
    let mut groups = BTreeMap::<_, Group>::new();
    each_between(&mut repo.state, period, |date, charge| {
        let is_wanted = allows(&query.repo, &charge.repo)
            && (query.persona.is_none() || query.persona == charge.persona);
        if is_wanted && charge.is_an_attempt() {
            groups.entry(key(date, &charge)).or_default().add(charge);
        }
    })?;
    let mut groups = Vec::from_iter(groups);
    if matches!(query.by, SpendBy::Persona | SpendBy::Repo | SpendBy::Issue) {
        groups.sort_by_key(|(_, group)| -group.totals.cost);
    }
    Ok(groups.into_iter().map(|(key, group)| group.row(key)).collect())
}
