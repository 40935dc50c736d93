//! The prior on an issue's ease, learned from the issues that have been attempted.

use serde::{Deserialize, Serialize};

use super::Context;
use crate::events::settings::Forecast;
use crate::processors::contract::{Repository, Result};
use crate::processors::issues::Traits;
use crate::statistics::{Belief, Likelihood, Regression};

/// The prior variance of the intercept, which is the mean ease of a workspace's issues.
const WORKSPACE_VARIANCE: f64 = 0.07;

/// The workspace's regression of ease on an issue's traits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct TraitWeights(Regression);

/// The evidence on how much easier a repository's issues are than their traits suggest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RepositoryEase(Likelihood);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Prior {
    by_traits: Belief,
    by_repository: Belief,
    /// The sum of the two effects above and the issue's own random effect.
    pub ease: Belief,
}

impl Prior {
    pub fn of(repo: &mut Repository, traits: &Traits) -> Result<Self> {
        let rules = &repo.settings.forecast;
        let variance =
            |feature| if feature == 0 { WORKSPACE_VARIANCE } else { rules.trait_variance };
        let predict =
            |TraitWeights(weights): &TraitWeights| weights.predict(&traits.features(), variance);
        let by_traits =
            repo.state.read((), predict)?.unwrap_or_else(|| predict(&TraitWeights::default()));
        let RepositoryEase(seen) = repo.state.get(repo.name)?.unwrap_or_default();
        let by_repository = Belief::centred(rules.repository_variance).given(seen);
        Ok(Self {
            by_traits,
            by_repository,
            ease: by_traits + by_repository + Belief::centred(rules.issue_share),
        })
    }

    /// The variance that more history would remove.
    pub fn model_variance(&self) -> f64 {
        self.by_traits.variance + self.by_repository.variance
    }
}

/// What one issue's attempts say about its traits and its repository.
#[derive(Clone, Serialize, Deserialize)]
pub struct PooledUpdate {
    traits: Traits,
    on_traits: Likelihood,
    on_repository: Likelihood,
}

impl PooledUpdate {
    pub fn of(prior: &Prior, traits: &Traits, seen: Likelihood, rules: &Forecast) -> Option<Self> {
        let less = |other: Belief| {
            let error = 1.0 / seen.precision + rules.issue_share + other.variance;
            Likelihood::of(seen.weighted_mean / seen.precision - other.mean, error)
        };
        (seen.precision > 1e-9).then(|| Self {
            traits: traits.clone(),
            on_traits: less(prior.by_repository),
            on_repository: less(prior.by_traits),
        })
    }

    /// Adds the update to the pooled models, or removes it if `weight` is −1.
    pub fn apply(&self, cx: &mut Context, weight: f64) -> Result<()> {
        cx.state.update((), |TraitWeights(weights)| {
            weights.add(&self.traits.features(), self.on_traits * weight)
        })?;
        cx.state.update(cx.repo, |RepositoryEase(seen)| *seen = *seen + self.on_repository * weight)
    }
}
