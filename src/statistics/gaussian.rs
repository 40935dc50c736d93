//! Normal beliefs, and what one success or failure says about a sum of them.

use std::f64::consts::{PI, SQRT_2};
use std::ops::{Add, Mul, Sub};

use serde::{Deserialize, Serialize};

/// The logistic curve that is nearest to Φ has this slope.
pub const LOG_ODDS_A_PROBIT: f64 = 1.7;

/// Φ. It is libm's and not statrs's, whose last bit depends on the platform's `exp`.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

/// A normal distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

/// A normal likelihood in natural parameters, so that it is counted by adding and taken back by
/// subtracting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    pub precision: f64,
    pub weighted_mean: f64,
}

impl Belief {
    /// A distribution with mean zero.
    pub fn centred(variance: f64) -> Self {
        Self { mean: 0.0, variance }
    }

    /// The posterior.
    pub fn given(self, seen: Likelihood) -> Self {
        // Rounding can leave a trace below zero once everything is taken back.
        let shrinkage = 1.0 + self.variance * seen.precision.max(0.0);
        Self {
            mean: (self.mean + self.variance * seen.weighted_mean) / shrinkage,
            variance: self.variance / shrinkage,
        }
    }

    /// The probability of a value above zero, after adding normal noise of this variance.
    pub fn chance(self, noise_variance: f64) -> f64 {
        normal_cdf(self.mean / (noise_variance + self.variance).sqrt())
    }

    /// The logarithm of the probability of a result, where [`chance`](Self::chance) is that of a success.
    pub fn log_likelihood(self, noise_variance: f64, succeeded: bool) -> f64 {
        let signed = self * if succeeded { 1.0 } else { -1.0 };
        libm::log(signed.chance(noise_variance).max(1e-9))
    }

    /// Points across the distribution with their weights, for taking expectations.
    pub fn grid(self) -> [(f64, f64); 13] {
        let points: [f64; 13] = std::array::from_fn(|step| (step as f64 - 6.0) * 0.6);
        let total: f64 = points.iter().map(|&z| density(z)).sum();
        points.map(|z| (self.mean + z * self.variance.sqrt(), density(z) / total))
    }

    /// What a result of [`chance`](Self::chance) on the sum of some beliefs says about each, by
    /// matching the posterior's mean and variance (expectation propagation).
    pub fn observe_sum<const N: usize>(
        parts: [Self; N],
        noise_variance: f64,
        succeeded: bool,
    ) -> [Likelihood; N] {
        let sum = parts.into_iter().fold(Self::default(), Add::add);
        let sign = if succeeded { 1.0 } else { -1.0 };
        let scale = (noise_variance + sum.variance).sqrt();
        // Further out, both the density and the tail underflow.
        let z = (sign * sum.mean / scale).clamp(-8.0, 8.0);
        let hazard = density(z) / normal_cdf(z);
        let (slope, curvature) = (sign * hazard / scale, hazard * (hazard + z) / (scale * scale));
        parts.map(|part| {
            let kept = 1.0 - part.variance * curvature;
            Likelihood {
                precision: curvature / kept,
                weighted_mean: (slope + part.mean * curvature) / kept,
            }
        })
    }
}

impl Likelihood {
    /// The likelihood of one measurement with this error variance.
    pub fn of(value: f64, variance: f64) -> Self {
        Self { precision: 1.0 / variance, weighted_mean: value / variance }
    }

    /// What it says of a quantity, if it is the likelihood of `factor` times that quantity.
    pub fn per(self, factor: f64) -> Self {
        Self {
            precision: self.precision * factor * factor,
            weighted_mean: self.weighted_mean * factor,
        }
    }

    /// What it says of one part of a sum, if it is the likelihood of the sum and `rest` is the other part.
    pub fn less(self, rest: Belief) -> Self {
        let kept = 1.0 / (1.0 + rest.variance * self.precision.max(0.0));
        Self { weighted_mean: self.weighted_mean - self.precision * rest.mean, ..self } * kept
    }

    /// The log of the marginal likelihood under a centred prior of this variance, less a constant.
    pub fn log_evidence(self, variance: f64) -> f64 {
        let shrinkage = 1.0 + variance * self.precision.max(0.0);
        (variance * self.weighted_mean * self.weighted_mean / shrinkage - libm::log(shrinkage))
            / 2.0
    }
}

fn density(z: f64) -> f64 {
    libm::exp(-z * z / 2.0) / (2.0 * PI).sqrt()
}

/// The distribution of the sum of two independent quantities.
impl Add for Belief {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance }
    }
}

/// The distribution of a multiple of the quantity.
impl Mul<f64> for Belief {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, variance: self.variance * factor * factor }
    }
}

impl Add for Likelihood {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            precision: self.precision + other.precision,
            weighted_mean: self.weighted_mean + other.weighted_mean,
        }
    }
}

impl Sub for Likelihood {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * -1.0
    }
}

impl Mul<f64> for Likelihood {
    type Output = Self;

    fn mul(self, weight: f64) -> Self {
        Self { precision: self.precision * weight, weighted_mean: self.weighted_mean * weight }
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn an_observation_matches_the_moments_of_the_exact_posterior() {
        let (one, other) =
            (Belief { mean: 0.4, variance: 2.5 }, Belief { mean: -1.0, variance: 0.3 });
        let (prior, rest) =
            (Normal::new(0.4, 2.5f64.sqrt()).unwrap(), Normal::new(-1.0, 1.3f64.sqrt()).unwrap());
        let moment = |power| {
            (-3000..3000)
                .map(|step| f64::from(step) / 200.0)
                .map(|x| x.powi(power) * prior.pdf(x) * rest.cdf(-x))
                .sum::<f64>()
        };
        let mean = moment(1) / moment(0);
        let posterior = one.given(Belief::observe_sum([one, other], 1.0, false)[0]);
        assert!(
            (posterior.mean - mean).abs() < 1e-8
                && (posterior.variance - (moment(2) / moment(0) - mean * mean)).abs() < 1e-8
        );
    }
}
