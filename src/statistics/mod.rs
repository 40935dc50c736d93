//! Sufficient statistics: each takes one observation in constant time and knows nothing of storage.
//!
//! [`Counts`], [`DecayedCounts`] and [`Runs`] hold integers, so taking an observation back is exact
//! and the order of arrival cannot change a single bit. The others follow the journal's order.

mod baseline;
mod counts;
mod decay;
mod gaussian;
mod hyperparameter;
mod range;
mod regression;
mod runs;

pub use baseline::{Baseline, Scale};
pub use counts::Counts;
pub use decay::{DecayedCounts, Recency, decay, fade, is_outdated, weights_at};
pub use gaussian::{Belief, LOG_ODDS_A_PROBIT, Likelihood, normal_cdf};
pub use hyperparameter::{Grid, GridEvidence};
pub use range::Range;
pub use regression::Regression;
pub use runs::Runs;

/// Whether an observation is being counted or taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Change {
    Add,
    Remove,
}

impl Change {
    /// Adds `amount` to `total`, or subtracts it.
    pub fn apply<T: std::ops::AddAssign + std::ops::SubAssign>(self, total: &mut T, amount: T) {
        match self {
            Self::Add => *total += amount,
            Self::Remove => *total -= amount,
        }
    }

    /// The change that undoes this one.
    pub fn opposite(self) -> Self {
        match self {
            Self::Add => Self::Remove,
            Self::Remove => Self::Add,
        }
    }
}
