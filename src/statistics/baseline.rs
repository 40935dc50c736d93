use serde::{Deserialize, Serialize};

/// The least deviation, as a share of the mean: a series that has been constant so far should not
/// raise an alarm over its first wobble.
const RELATIVE_FLOOR: f64 = 0.05;

/// An exponentially weighted mean and variance.
///
/// With d = x − mean: mean ← mean + αd and variance ← (1 − α)(variance + αd²). α is 1/n until that
/// falls to the adaptation rate, so the first values give their plain mean and variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub count: u64,
    pub mean: f64,
    pub variance: f64,
}

impl Baseline {
    /// How far the next value is expected to fall from the mean, and at least `floor`.
    ///
    /// The factor (n + 1) / (n − 3) is the variance of the predictive t distribution, which allows
    /// for the mean and variance being estimates from n values.
    pub fn deviation(&self, floor: f64) -> f64 {
        let n = self.count as f64;
        let predictive = self.variance * (n + 1.0) / (n - 3.0).max(1.0);
        predictive.sqrt().max(RELATIVE_FLOOR * self.mean.abs()).max(floor)
    }

    /// Takes a value in, as if it were at most `reach` from the mean. One spike then moves the
    /// baseline little, while a lasting shift widens it step by step until the shift is normal.
    pub fn observe(&mut self, value: f64, adaptation: f64, reach: Option<f64>) {
        self.count += 1;
        let alpha = adaptation.max(1.0 / self.count as f64);
        let reach = reach.unwrap_or(f64::INFINITY);
        let distance = (value - self.mean).clamp(-reach, reach);
        self.mean += alpha * distance;
        self.variance = (1.0 - alpha) * (self.variance + alpha * distance * distance);
    }
}
