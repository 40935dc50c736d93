//! The sums that grade a workspace's advice. Each part can be taken back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::statistics::{Change, Counts};

/// Chances are counted to the nearest two hundredth.
const STEPS: f64 = 200.0;

/// One row for each repository, and one for the whole workspace.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Grades {
    /// For first attempts and for later ones: Portent's chances, and each persona's own rate.
    pub chances: [[Reliability; 2]; 2],
    /// The first attempts at issues that were dispatched, and at those that were held.
    pub by_hold: [Counts; 2],
    /// Following the plans, against starting with the cheapest persona and with the likeliest.
    pub comparisons: [Comparison; 2],
}

/// The results of the attempts that were given each chance.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reliability(BTreeMap<u8, Counts>);

impl Reliability {
    pub fn by_chance(&self) -> impl Iterator<Item = (f64, Counts)> {
        self.0.iter().map(|(&step, &counts)| ((f64::from(step) + 0.5) / STEPS, counts))
    }
}

/// Sums over the issues whose plan was followed. An issue earned r. Its weight w is one over the
/// probability with which its first persona was chosen if the rule would have chosen the same, and else 0.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Comparison {
    pub issues: u64,
    /// `sums[i][j]` is Σ wⁱ rʲ.
    pub sums: [[f64; 3]; 3],
}

/// What an assessment decided, and what the simple rules would have.
#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    pub was_held: bool,
    /// The plan's first persona, with the probability of that choice.
    pub first: Option<(String, f64)>,
    pub by_rules: [Option<String>; 2],
    pub value_usd: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GradedAttempt {
    pub tie_break: u64,
    pub persona: String,
    /// Portent's, and the persona's own rate.
    pub chances: [f64; 2],
    pub is_first: bool,
    /// `None` once its verdict has been taken back.
    pub succeeded: Option<bool>,
}

/// What has come of an issue so far.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reward {
    pub is_solved: bool,
    pub spent_usd: f64,
}

impl Grades {
    pub(super) fn count_attempt(&mut self, change: Change, attempt: &GradedAttempt) {
        let Some(succeeded) = attempt.succeeded else { return };
        for (Reliability(steps), chance) in
            self.chances[usize::from(!attempt.is_first)].iter_mut().zip(attempt.chances)
        {
            steps
                .entry((chance * STEPS).min(STEPS - 1.0) as u8)
                .or_default()
                .change(change, succeeded);
        }
    }

    pub(super) fn count_issue(
        &mut self,
        change: Change,
        decision: &Decision,
        first: &GradedAttempt,
        reward: Reward,
    ) {
        self.by_hold[usize::from(decision.was_held)].change(change, first.succeeded == Some(true));
        let followed =
            decision.first.as_ref().filter(|it| it.0 == first.persona && !decision.was_held);
        let Some((persona, probability)) = followed else { return };
        let earned = decision.value_usd * f64::from(reward.is_solved) - reward.spent_usd;
        for (comparison, by_rule) in self.comparisons.iter_mut().zip(&decision.by_rules) {
            let Some(by_rule) = by_rule else { continue };
            let weight = if by_rule == persona { 1.0 / probability } else { 0.0 };
            change.apply(&mut comparison.issues, 1);
            for (sums, w) in comparison.sums.iter_mut().zip([1.0, weight, weight * weight]) {
                sums.iter_mut()
                    .zip([1.0, earned, earned * earned])
                    .for_each(|(sum, r)| change.apply(sum, w * r));
            }
        }
    }
}
