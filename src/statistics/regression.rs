use serde::{Deserialize, Serialize};

use super::{Belief, Likelihood};

/// Bayesian linear regression, as the sums XᵀWX and XᵀWy. The prior is supplied when predicting.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Regression {
    /// The lower triangle, by rows.
    gram: Vec<Vec<f64>>,
    moments: Vec<f64>,
}

impl Regression {
    /// Adds an observation at `features`. Adding the negated likelihood removes it.
    pub fn add(&mut self, features: &[f64], seen: Likelihood) {
        while self.gram.len() < features.len() {
            self.gram.push(vec![0.0; self.gram.len() + 1]);
            self.moments.push(0.0);
        }
        for ((row, moment), feature) in self.gram.iter_mut().zip(&mut self.moments).zip(features) {
            row.iter_mut()
                .zip(features)
                .for_each(|(sum, other)| *sum += seen.precision * feature * other);
            *moment += seen.weighted_mean * feature;
        }
    }

    /// Multiplies the weight of every observation so far.
    pub fn scale(&mut self, factor: f64) {
        self.gram.iter_mut().flatten().chain(&mut self.moments).for_each(|it| *it *= factor);
    }

    /// The value at `features` and each feature's part in its mean, when each weight starts at zero
    /// with its `prior_variance`. Features that are left off the end are zero.
    pub fn predict(
        &self,
        features: &[f64],
        prior_variance: impl Fn(usize) -> f64,
    ) -> (Belief, Vec<f64>) {
        // With the precision factored as LLᵀ, the answer is (L⁻¹x)·(L⁻¹b), of variance |L⁻¹x|².
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b);
        let (mut factor, mut at, mut seen) = (Vec::<Vec<f64>>::new(), Vec::new(), Vec::new());
        for index in 0..features.len().max(self.gram.len()) {
            let gram = |column: usize| self.gram.get(index).map_or(0.0, |row| row[column]);
            let mut row = Vec::with_capacity(index + 1);
            for (column, earlier) in factor.iter().enumerate() {
                row.push((gram(column) - dot(&row, earlier)) / earlier[column]);
            }
            let diagonal = ((gram(index) - dot(&row, &row)).max(-0.5 / prior_variance(index))
                + 1.0 / prior_variance(index))
            .sqrt();
            at.push((features.get(index).unwrap_or(&0.0) - dot(&row, &at)) / diagonal);
            seen.push((self.moments.get(index).unwrap_or(&0.0) - dot(&row, &seen)) / diagonal);
            row.push(diagonal);
            factor.push(row);
        }
        let value = Belief { mean: dot(&at, &seen), variance: dot(&at, &at) };

        let mut weights = seen;
        for (index, row) in factor.iter().enumerate().rev() {
            let weight = weights[index] / row[index];
            weights.iter_mut().zip(row).for_each(|(rest, entry)| *rest -= entry * weight);
            weights[index] = weight;
        }
        (value, weights.iter().zip(features).map(|(weight, feature)| weight * feature).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_at_its_prior_and_finds_a_plane() {
        let mut regression = Regression::default();
        assert_eq!(regression.predict(&[1.0, 2.0, 0.0], |_| 4.0).0, Belief::centred(20.0));
        for (a, b) in [(0.0, 1.0), (1.0, 1.0), (2.0, 5.0), (3.0, -1.0)] {
            regression.add(&[1.0, a, b], Likelihood::of(0.5 + 2.0 * a - b, 1e-8));
        }
        for (features, parts) in [(&[1.0, 10.0, 4.0][..], &[0.5, 20.0, -4.0][..]), (&[1.0], &[0.5])]
        {
            let (value, found) = regression.predict(features, |_| 4.0);
            assert!((value.mean - parts.iter().sum::<f64>()).abs() < 1e-5);
            assert!(found.iter().zip(parts).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
        }
    }
}
