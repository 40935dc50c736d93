//! Whether one set of answers is better than another, or only luckier.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// How sure it must be that a gain is real.
const CERTAINTY: f64 = 0.95;
const LEAST_GROUPS: usize = 3;

/// Two sets of losses on the same cases.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub cases: usize,
    pub before: f64,
    pub after: f64,
    pub is_better: bool,
}

impl Comparison {
    /// Takes each case's group, weight and two losses. Cases of one group rise and fall together, as
    /// the attempts at one issue do, so the t-test is of the groups' mean gains.
    pub fn of<G: Ord>(cases: impl IntoIterator<Item = (G, f64, [f64; 2])>) -> Self {
        let (mut groups, mut count, mut totals) = (BTreeMap::<G, [f64; 3]>::new(), 0, [0.0; 3]);
        for (group, weight, [before, after]) in cases {
            count += 1;
            for sums in [groups.entry(group).or_default(), &mut totals] {
                sums.iter_mut().zip([1.0, before, after]).for_each(|(sum, it)| *sum += weight * it);
            }
        }
        let gains: Vec<_> =
            groups.values().map(|[weight, before, after]| (before - after) / weight).collect();
        let is_real = gains.len() >= LEAST_GROUPS && {
            let (size, t) = (gains.len() as f64, |size| {
                StudentsT::new(0.0, 1.0, size - 1.0).expect("there are several groups")
            });
            (&gains).mean() > t(size).inverse_cdf(CERTAINTY) * (&gains).std_dev() / size.sqrt()
        };
        let [before, after] =
            [totals[1], totals[2]].map(|total| total / totals[0].max(f64::MIN_POSITIVE));
        Self { cases: count, before, after, is_better: is_real && after < before }
    }
}

/// −ln of the probability that was given to what happened. Results have four decimals, so a zero
/// counts as half of the last.
pub fn surprise(probability: f64) -> f64 {
    -libm::log(probability.max(0.00005))
}

/// The log loss of a chance of success, when `share` of the results were successes.
pub fn log_loss(chance: f64, share: impl Into<f64>) -> f64 {
    let share = share.into();
    share * surprise(chance) + (1.0 - share) * surprise(1.0 - chance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gain_counts_only_if_it_is_steady_across_groups() {
        let of = |group: fn(i32) -> i32, gain: fn(i32) -> f64| {
            Comparison::of((0..40).map(|n| (group(n), 1.0, [2.0, 2.0 - gain(n)])))
        };
        assert!(of(|n| n, |n| 0.1 + f64::from(n % 2) / 10.0).is_better);
        assert!(!of(|n| n, |n| if n % 2 == 0 { 1.0 } else { -0.9 }).is_better);
        assert!(!of(|n| n, |_| 0.0).is_better);
        assert!(of(|n| n, |n| if n < 10 { 1.0 } else { 0.0 }).is_better);
        assert!(!of(|n| n / 10, |n| if n < 10 { 1.0 } else { 0.0 }).is_better);
    }
}
