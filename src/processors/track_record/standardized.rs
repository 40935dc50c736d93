//! A record as it would be, had every attempt been the first at a usual issue.
//!
//! Plain counts favour whoever gets the easy work. Here a result counts as 1 or 0 plus its
//! handicap, so a persona that fails as often as expected on hard issues keeps its usual rate.

use serde::{Deserialize, Serialize};

use crate::statistics::{Change, Counts};

/// Rates are kept this far from 0 and 1, which handicaps can carry a sum past.
const MARGIN: f64 = 0.02;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Standardized {
    pub attempts: u64,
    thousandths_won: i64,
}

impl Standardized {
    pub fn of_one(succeeded: bool, handicap: i16) -> Self {
        Self { attempts: 1, thousandths_won: 1000 * i64::from(succeeded) + i64::from(handicap) }
    }

    pub fn change(&mut self, change: Change, part: Self) {
        change.apply(&mut self.attempts, part.attempts);
        change.apply(&mut self.thousandths_won, part.thousandths_won);
    }

    /// The share of successes, after adding `weight` attempts at the rate `prior`.
    pub fn rate(self, prior: f64, weight: f64) -> f64 {
        let won = self.thousandths_won as f64 / 1000.0 + weight * prior;
        (won / (self.attempts as f64 + weight)).clamp(MARGIN, 1.0 - MARGIN)
    }

    /// By Laplace's rule.
    pub fn success_rate(self) -> f64 {
        self.rate(0.5, 2.0)
    }

    /// Whether at least this share failed. With no attempts, nothing says otherwise.
    pub fn fails_at_least(self, share: f64) -> bool {
        self.thousandths_won as f64 <= 1000.0 * (1.0 - share) * self.attempts as f64
    }
}

impl From<Counts> for Standardized {
    fn from(counts: Counts) -> Self {
        Self { attempts: counts.total(), thousandths_won: 1000 * counts.successes as i64 }
    }
}

impl std::iter::Sum for Standardized {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.change(Change::Add, part));
        sum
    }
}
