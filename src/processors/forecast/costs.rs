//! What a persona's attempts cost, in a way that one wrong figure cannot spoil.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::processors::attempt::usd;
use crate::statistics::Change;

/// A cost counts as at most this many times the power of two above the persona's ninth decile.
const CAP: u128 = 8;
/// The weight, in attempts, of the mean of all attempts in the mean for each result.
const PRIOR_ATTEMPTS: f64 = 2.0;

/// A histogram by the bit length of a cost in millionths of a dollar. Each bin has the sum and the
/// count of its failures, and of its successes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Costs(BTreeMap<u32, [(u128, u64); 2]>);

/// What an attempt is expected to cost.
#[derive(Clone, Copy)]
pub struct ExpectedCost {
    pub usd: f64,
    /// If it fails, and if it succeeds.
    pub by_result_usd: [f64; 2],
}

impl ExpectedCost {
    pub fn flat(usd: f64) -> Self {
        Self { usd, by_result_usd: [usd; 2] }
    }
}

impl Costs {
    pub(super) fn change(&mut self, change: Change, micros: u128, succeeded: bool) {
        let bits = u128::BITS - micros.leading_zeros();
        let bin = self.0.entry(bits).or_default();
        let (sum, count) = &mut bin[usize::from(succeeded)];
        change.apply(sum, micros);
        change.apply(count, 1);
        if bin.iter().all(|it| it.1 == 0) {
            self.0.remove(&bits);
        }
    }

    /// `None` until two attempts have cost something, since one alone cannot be told from the usual.
    fn cap(&self) -> Option<u128> {
        let paid = || self.0.range(1..).map(|(&bits, bin)| (bits, bin[0].1 + bin[1].1));
        let (left_out, mut above) = ((paid().map(|it| it.1).sum::<u64>() / 10).max(1), 0);
        let (bits, _) = paid().rev().find(|(_, count)| {
            above += count;
            above > left_out
        })?;
        Some(CAP << bits)
    }

    /// `None` if no attempt has reported a cost.
    pub fn expected(&self) -> Option<ExpectedCost> {
        let cap = self.cap();
        let totals = [0, 1].map(|result| {
            self.0.values().map(|bin| bin[result]).fold((0.0, 0.0), |total, (sum, count)| {
                let capped = cap.map_or(sum, |cap| sum.min(cap * u128::from(count)));
                (total.0 + usd(capped), total.1 + count as f64)
            })
        });
        (!self.0.is_empty()).then(|| {
            let usd = (totals[0].0 + totals[1].0) / (totals[0].1 + totals[1].1);
            let drawn =
                |(sum, count): (f64, f64)| (sum + PRIOR_ATTEMPTS * usd) / (count + PRIOR_ATTEMPTS);
            ExpectedCost { usd, by_result_usd: totals.map(drawn) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_cost_is_capped_and_a_long_tail_is_not() {
        // Each history is how many attempts had each cost in dollars.
        for (history, expected) in [
            (&[(199, 0.5), (1, 50_000.0)][..], 0.518),
            (&[(3, 0.5), (1, 50_000.0)], 1.424),
            (&[(80, 0.01), (20, 2.0)], 0.408),
            (&[(95, 0.0), (5, 2.0)], 0.1),
            (&[(1, 30.0)], 30.0),
        ] {
            let mut costs = Costs::default();
            for &(count, usd) in history {
                (0..count).for_each(|_| costs.change(Change::Add, (usd * 1e6) as u128, true));
            }
            let found = costs.expected().unwrap().usd;
            assert!((found - expected).abs() < 0.001, "{history:?}: {found}");
        }
    }
}
