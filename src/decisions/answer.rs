//! What is answered.

use serde::{Deserialize, Serialize};

use super::Family;
use crate::text::vocabulary;

/// The `schema` of a result.
pub const DECISION_RESULT_SCHEMA: &str = "vg.decision.result.v1";

vocabulary! {
    /// How sure a decision is.
    Band {
        High = "high",
        Medium = "medium",
        Low = "low",
        /// Too unsure to act on. Do what you would do without it.
        Abstain = "abstain",
    }
}

/// A `vg.decision.result.v1`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub schema: String,
    pub decision: Family,
    pub primitive: String,
    pub selected: String,
    pub probabilities: Vec<OptionProbability>,
    pub confidence: f64,
    pub band: Band,
    pub abstain: bool,
    pub reason_codes: Vec<String>,
    pub evidence_refs: Vec<String>,
    pub calibration_id: String,
    pub source: String,
}

/// One option's probability, to four decimals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct OptionProbability {
    pub id: String,
    pub probability: f64,
}

/// Which way one feature pushed, and how hard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contribution {
    pub feature: String,
    pub evidence_ref: String,
    pub value: f64,
    pub log_odds: f64,
}
