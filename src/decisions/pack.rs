//! The weights that a decision is made with.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Family;
use crate::text::number;

const LARGEST_WEIGHT: f64 = 100.0;

/// The weights and bands of one family of decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Pack {
    pub calibration_id: String,
    pub decision: Family,
    pub cases: u32,
    pub abstains: bool,
    pub bands: Vec<f64>,
    pub bias: Vec<f64>,
    pub features: Vec<FeatureWeights>,
}

/// What a feature adds to each option's score, at its full value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FeatureWeights {
    pub name: String,
    pub weights: Vec<f64>,
}

impl Pack {
    /// Fails with a field and its fault, unless the engine can use it.
    pub(crate) fn check(&self) -> Result<(), (&str, String)> {
        if !matches!(self.bands[..], [high, medium, low] if [0.0, low, medium, high, 1.0].is_sorted())
        {
            return Err((
                "bands",
                "must be three confidences from 0 to 1, the highest first".into(),
            ));
        }
        let options = self.decision.options().len();
        let lists = self.features.iter().map(|it| (it.name.as_str(), &it.weights));
        for (field, weights) in lists.chain([("bias", &self.bias)]) {
            if weights.len() != options {
                return Err((field, format!("needs a weight for each of the {options} options")));
            }
            let allowed = -LARGEST_WEIGHT..=LARGEST_WEIGHT;
            if let Some(&weight) = weights.iter().find(|it| !allowed.contains(it)) {
                let (most, weight) = (LARGEST_WEIGHT, number(weight));
                return Err((field, format!("must be from -{most} to {most}, not {weight}")));
            }
        }
        Ok(())
    }
}

static SEEDS: LazyLock<Vec<Pack>> = LazyLock::new(|| {
    #[derive(serde::Deserialize)]
    struct File {
        pack: Vec<Pack>,
    }
    toml::from_str::<File>(include_str!("seed.toml")).expect("the seed packs are valid").pack
});

/// The unfitted pack of a family.
pub fn seed_pack(family: Family) -> &'static Pack {
    SEEDS.iter().find(|pack| pack.decision == family).expect("each family has a seed")
}
