use serde::{Deserialize, Serialize};
use statrs::distribution::{Beta, ContinuousCDF};

use super::Change;

/// Successes S and failures F.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
pub struct Counts {
    pub successes: u64,
    pub failures: u64,
}

impl Counts {
    /// Counts a result or takes it back.
    pub fn change(&mut self, change: Change, succeeded: bool) {
        let count = if succeeded { &mut self.successes } else { &mut self.failures };
        change.apply(count, 1);
    }

    /// S + F.
    pub fn total(self) -> u64 {
        self.successes + self.failures
    }

    /// S / (S + F), or 0 with no results.
    pub fn success_share(self) -> f64 {
        self.successes as f64 / self.total().max(1) as f64
    }

    /// F / (S + F), or 0 with no results.
    pub fn failure_share(self) -> f64 {
        self.failures as f64 / self.total().max(1) as f64
    }

    /// Laplace's rule, (S + 1) / (S + F + 2): one half with no results.
    pub fn success_rate(self) -> f64 {
        (self.successes + 1) as f64 / (self.total() + 2) as f64
    }

    /// F / (S + F + 2): near 0 until there is evidence of failure.
    pub fn failure_score(self) -> f64 {
        self.failures as f64 / (self.total() + 2) as f64
    }

    /// The central 90% of the failure rate's Beta posterior, from a uniform prior, when the results
    /// are worth only `independent` observations.
    pub fn failure_interval(self, independent: u64) -> (f64, f64) {
        let failures = self.failure_share() * independent as f64;
        let posterior = Beta::new(1.0 + failures, 1.0 + independent as f64 - failures);
        posterior.map_or((0.0, 1.0), |beta| (beta.inverse_cdf(0.05), beta.inverse_cdf(0.95)))
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            successes: sum.successes + part.successes,
            failures: sum.failures + part.failures,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_narrows_with_independent_observations_only() {
        let all_failed = Counts { successes: 0, failures: 100 };
        // Beta(2, 1) has the quantile function sqrt(q).
        let (low, high) = all_failed.failure_interval(1);
        assert!((low - 0.05f64.sqrt()).abs() < 1e-4 && (high - 0.95f64.sqrt()).abs() < 1e-4);
        assert!(all_failed.failure_interval(100).0 > 0.97);
    }
}
