use serde::{Deserialize, Serialize};

const POINTS: usize = 9;

/// The values at which the likelihood of a parameter is kept: `first`, and eight more `step` apart.
#[derive(Clone, Copy)]
pub struct Grid {
    pub first: f64,
    pub step: f64,
}

impl Grid {
    fn points(self) -> [f64; POINTS] {
        std::array::from_fn(|index| self.first + self.step * index as f64)
    }

    /// The evidence whose log-likelihood at each point is given by `at`.
    pub fn evidence(self, at: impl FnMut(f64) -> f64) -> GridEvidence {
        GridEvidence(self.points().map(at))
    }

    /// The posterior mean under a normal prior. With no evidence it is exactly `centre`, wherever that lies.
    pub fn estimate(self, evidence: &GridEvidence, centre: f64, deviation: f64) -> f64 {
        let points = self.points();
        let mean = |GridEvidence(seen): &GridEvidence| {
            let logs: [f64; POINTS] = std::array::from_fn(|index| {
                let distance = (points[index] - centre) / deviation;
                seen[index] - distance * distance / 2.0
            });
            let highest = logs.into_iter().fold(f64::MIN, f64::max);
            let weights = logs.map(|it| libm::exp(it - highest));
            let sum: f64 = weights.iter().zip(points).map(|(weight, point)| weight * point).sum();
            sum / weights.iter().sum::<f64>()
        };
        centre + (mean(evidence) - mean(&GridEvidence::default()))
    }
}

/// The log-likelihood of one parameter at each point of a [`Grid`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct GridEvidence([f64; POINTS]);

impl GridEvidence {
    /// Counts `new` in place of `old`.
    pub fn replace(&mut self, old: &Self, new: &Self) {
        self.0 = std::array::from_fn(|index| self.0[index] + (new.0[index] - old.0[index]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_moves_from_the_prior_to_the_evidence() {
        let grid = Grid { first: -4.0, step: 1.0 };
        // The precision of a measurement of 2, and the estimate that follows from a prior of N(0, 1).
        for (precision, expected) in [(0.0, 0.0), (1.0, 1.0), (1000.0, 2.0)] {
            let evidence = grid.evidence(|it| -precision * (it - 2.0) * (it - 2.0) / 2.0);
            assert!((grid.estimate(&evidence, 0.0, 1.0) - expected).abs() < 1e-3, "{precision}");
        }
        assert_eq!(grid.estimate(&GridEvidence::default(), 40.0, 1.0), 40.0);
    }
}
