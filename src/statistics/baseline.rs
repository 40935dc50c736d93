use serde::{Deserialize, Serialize};

/// The least deviation, as a share of the usual value: a series that has been constant so far
/// should not raise an alarm over its first wobble.
const RELATIVE_FLOOR: f64 = 0.05;
/// The least deviation of a count.
const WHOLE_FLOOR: f64 = 0.5;

/// How the distance between two values is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// The difference.
    #[default]
    Linear,
    /// The difference, for a count: a change of one or two is never abnormal.
    Whole,
    /// The ratio, for an amount with a long tail, where twice the usual is as common as half.
    /// The baseline is of ln(value + `negligible`).
    Ratio { negligible: f64 },
}

impl Scale {
    /// Transforms a value to this scale.
    pub fn place(self, value: f64) -> f64 {
        match self {
            Self::Ratio { negligible } => libm::log(value.max(0.0) + negligible),
            Self::Linear | Self::Whole => value,
        }
    }

    /// The least margin beyond `edge`, given `tolerance` as a fraction of the edge's value.
    pub fn floor(self, edge: f64, tolerance: f64) -> f64 {
        match self {
            Self::Linear => tolerance * edge.abs(),
            Self::Whole => (tolerance * edge.abs()).max(5.0 * WHOLE_FLOOR),
            Self::Ratio { .. } => libm::log1p(tolerance).max(4.0 * RELATIVE_FLOOR),
        }
    }

    /// The inverse of [`place`](Self::place).
    pub fn value(self, place: f64) -> f64 {
        match self {
            Self::Linear => place,
            Self::Whole => place.max(0.0),
            Self::Ratio { negligible } => (libm::exp(place) - negligible).clamp(0.0, f64::MAX),
        }
    }
}

/// An exponentially weighted mean and variance.
///
/// With d = x − mean: mean ← mean + αd and variance ← (1 − α)(variance + αd²). α is 1/n until that
/// falls to the adaptation rate, so the first values give their plain mean and variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub scale: Scale,
    pub count: u64,
    mean: f64,
    variance: f64,
}

impl Baseline {
    /// The middle of the values so far.
    pub fn usual(&self) -> f64 {
        self.scale.value(self.mean)
    }

    /// The lowest and highest values within so many deviations.
    pub fn band(&self, deviations: f64) -> (f64, f64) {
        let reach = deviations * self.deviation();
        (self.scale.value(self.mean - reach), self.scale.value(self.mean + reach))
    }

    /// Takes a value in, as if it were at most `reach` deviations from the mean, so that one spike
    /// does not hide the next.
    pub fn observe(&mut self, value: f64, adaptation: f64, reach: Option<f64>) {
        let reach =
            reach.map(|it| it * self.deviation()).filter(|&it| it > 0.0).unwrap_or(f64::INFINITY);
        let difference = (self.scale.place(value) - self.mean).clamp(-reach, reach);
        self.count += 1;
        let alpha = adaptation.max(1.0 / self.count as f64);
        self.mean += alpha * difference;
        self.variance = (1.0 - alpha) * (self.variance + alpha * difference * difference);
    }

    /// The factor (n + 1) / (n − 3) is the variance of the predictive t distribution, which allows
    /// for the mean and variance being estimates from n values.
    fn deviation(&self) -> f64 {
        let n = self.count as f64;
        let floor = match self.scale {
            Scale::Linear => RELATIVE_FLOOR * self.mean.abs(),
            Scale::Whole => WHOLE_FLOOR,
            Scale::Ratio { .. } => RELATIVE_FLOOR,
        };
        (self.variance * (n + 1.0) / (n - 3.0).max(1.0)).sqrt().max(floor)
    }
}
