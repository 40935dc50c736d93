//! A weight for each repository, owner, author, label and word, in a bounded number of slots.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Context;
use super::traits::{Group, Token};
use crate::events::Timestamp;
use crate::events::settings::Forecast;
use crate::processors::contract::{Repository, Result};
use crate::statistics::{Belief, Grid, GridEvidence, Likelihood, Recency};

const SLOTS_A_PAGE: u32 = 1024;
/// The logarithms of the variances that a group's weights may have: from 0.003 to 1.2.
const LOG_VARIANCES: Grid = Grid { first: -5.8, step: 0.75 };
/// How far a group's variance is expected to be from its setting: a factor of about three.
const LOG_DEVIATION: f64 = 1.1;

/// The weights that have any evidence, by slot. The key is a group and a page number.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct WeightPage(BTreeMap<u32, Weight>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Weight {
    seen: Likelihood,
    recency: Recency,
}

/// The evidence on how much each group's weights vary. Where names tell nothing, they come to count for nothing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct GroupVariances([GridEvidence; Group::COUNT]);

/// One token's part in an issue's ease.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Term {
    pub token: Token,
    /// What its weight is multiplied by, so that a long text counts for no more than a short one.
    value: f64,
    pub effect: Belief,
    /// What the issue counts for with this weight, once it has been admitted there.
    worth: Option<f64>,
}

fn page_key(token: Token) -> (u64, u64) {
    (token.group as u64, (token.slot / SLOTS_A_PAGE).into())
}

fn prior_variance(group: Group, rules: &Forecast) -> f64 {
    match group {
        Group::Repository | Group::Owner => rules.repository_variance,
        _ => rules.trait_variance,
    }
}

/// What is believed of each of the sorted `tokens` at the time of `now`.
pub fn terms(repo: &mut Repository, tokens: &[Token], now: Recency) -> Result<Vec<Term>> {
    let (rules, mut terms) = (&repo.settings.forecast, Vec::with_capacity(tokens.len()));
    let GroupVariances(variances) = repo.state.get(())?.unwrap_or_default();
    for of_a_group in tokens.chunk_by(|a, b| a.group == b.group) {
        let (group, value) = (of_a_group[0].group, 1.0 / (of_a_group.len() as f64).sqrt());
        let centre = libm::log(prior_variance(group, rules));
        let variance = LOG_VARIANCES.estimate(&variances[group as usize], centre, LOG_DEVIATION);
        let prior = Belief::centred(libm::exp(variance));
        for &token in of_a_group {
            let weight = |WeightPage(page): &WeightPage| page.get(&token.slot).copied();
            let weight = repo.state.read(page_key(token), weight)?.flatten().unwrap_or_default();
            let seen = weight.seen * now.weight(weight.recency.newest, rules.half_life_days);
            terms.push(Term { token, value, effect: prior.given(seen) * value, worth: None });
        }
    }
    Ok(terms)
}

impl Term {
    /// Adds evidence of `time` on this term's effect. Its negation takes it back.
    pub(super) fn learn(
        &mut self,
        cx: &mut Context,
        seen: Likelihood,
        time: Timestamp,
    ) -> Result<()> {
        let half_life_days = cx.settings.forecast.half_life_days;
        let versions = cx.state.update(page_key(self.token), |WeightPage(page)| {
            let weight = page.entry(self.token.slot).or_default();
            let (kept, worth) = self
                .worth
                .map_or_else(|| weight.recency.admit(time, half_life_days), |it| (1.0, it));
            let (before, share) =
                (weight.seen, worth * weight.recency.weight(time, half_life_days));
            (weight.seen, self.worth) = (before * kept + seen.per(self.value) * share, Some(worth));
            [before, weight.seen]
        })?;
        let [old, new] =
            versions.map(|it| LOG_VARIANCES.evidence(|log| it.log_evidence(libm::exp(log))));
        cx.state
            .update((), |GroupVariances(all)| all[self.token.group as usize].replace(&old, &new))
    }
}
