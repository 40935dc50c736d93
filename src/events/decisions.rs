//! Requests for the six decisions, their results and their labels.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::{self, Defaults, Parsed};
use super::{EventKind, FindingSeverity, Refusal, Timestamp, vocabulary};
use crate::text::{closest, same_word};

/// The `schema` of a request.
pub const DECISION_REQUEST_SCHEMA: &str = "vg.decision.request.v1";
/// The `schema` of a result.
pub const DECISION_RESULT_SCHEMA: &str = "vg.decision.result.v1";

vocabulary! {
    /// A question with a fixed list of answers.
    Family {
        /// Which working mode should a task start in?
        TaskComplexity = "task_complexity",
        /// Did this edit cause the new failure?
        FailureRelated = "failure_related",
        /// What comes next after a failed verification?
        RepairAction = "repair_action",
        /// Does the work look finished?
        CompletionConfidence = "completion_confidence",
        /// Where does a finding go in the queue?
        FindingAttention = "finding_attention",
        /// What role has this code, when a deterministic classifier gave none?
        ArchitectureFallback = "architecture_fallback",
    }
}

impl Family {
    /// Its answers, in the order of every list of weights and probabilities.
    pub fn options(self) -> &'static [&'static str] {
        match self {
            Self::TaskComplexity => &["spark", "flow", "forge"],
            Self::FailureRelated => &["related", "unrelated"],
            Self::RepairAction => &[
                "retry_local_repair",
                "refresh_capsule",
                "expand_context",
                "run_additional_verification",
                "escalate_reasoning",
                "ask_human",
            ],
            Self::CompletionConfidence => &["complete", "incomplete"],
            Self::FindingAttention => &["immediate", "review", "normal", "defer"],
            Self::ArchitectureFallback => {
                &["authenticate", "persist", "respond", "validate", "orchestrate", "render"]
            }
        }
    }

    /// The place of an answer among its options.
    pub fn place_of(self, option: &str) -> Result<usize, String> {
        let unknown = || {
            format!(
                "{:?} is not one of: {}",
                crate::text::shorten(option, 60),
                self.options().join(", ")
            )
        };
        self.options().iter().position(|it| same_word(it, option)).ok_or_else(unknown)
    }
}

/// Asks for a decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecisionRequest {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub decision: Family,
    pub context: Option<DecisionContext>,
    pub evidence: Vec<Evidence>,
}

/// What a decision is about, so that Portent can add the evidence that it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionContext {
    pub issue_id: Option<String>,
    pub files: Vec<String>,
    pub file_path: Option<String>,
    pub stage: Option<String>,
    pub test: Option<String>,
    pub message: Option<String>,
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub finding_id: Option<String>,
    pub rule: Option<String>,
    pub severity: Option<FindingSeverity>,
    pub mode: Option<String>,
    pub repair_rounds: Option<u32>,
    pub max_repair_rounds: Option<u32>,
}

/// One observed feature. True is 1 and false is 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: String,
    pub kind: String,
    pub feature: String,
    pub value: f64,
}

impl DecisionRequest {
    /// Reads a `vg.decision.request.v1` object as an event. It may also have an event's `id`, `time`,
    /// `workspace` and `repo`; the last two are left empty if it does not.
    pub fn from_json(request: &Value) -> Result<Parsed, Refusal> {
        let mut fields = request
            .as_object()
            .cloned()
            .ok_or_else(|| Refusal::record("a request is a JSON object"))?;
        if fields.shift_remove("schema").is_none_or(|it| it != DECISION_REQUEST_SCHEMA) {
            return Err(Refusal::field("schema", format!("must be {DECISION_REQUEST_SCHEMA}")));
        }
        if !request["evidence"].is_array() {
            return Err(Refusal::field("evidence", "must be a list, though it may be empty"));
        }
        let Some(context) = fields.get_mut("context").and_then(Value::as_object_mut) else {
            return Err(Refusal::field("context", "must be an object, though it may be empty"));
        };
        let repo = context.shift_remove("repo");
        // Callers keep keys of their own there, so only a likely slip is worth a word.
        let Ok(Value::Object(known)) = serde_json::to_value(DecisionContext::default()) else {
            unreachable!("a context is an object")
        };
        let mut slips = Vec::new();
        context.retain(|key, _| {
            let is_known = known.keys().any(|it| same_word(it, key));
            let meant = closest(key, known.keys().map(String::as_str)).filter(|_| !is_known);
            slips.extend(meant.map(|meant| {
                format!("the context's key {key:?} is ignored; did you mean {meant:?}?")
            }));
            is_known
        });
        fields.entry("repo").or_insert(repo.unwrap_or_default());
        let defaults = Defaults {
            kind: Some(EventKind::DecisionRequest),
            workspace: Some(""),
            repo: Some(""),
        };
        let mut parsed = json::from_fields(fields.into_iter().collect(), defaults)?;
        parsed.warnings.extend(slips);
        Ok(parsed)
    }
}

/// Says what the right answer to a journaled request was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionLabel {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub request_id: String,
    pub label: String,
}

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

/// The answer to a request, with what its fixed format has no room for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionResult {
    pub id: String,
    pub cause: String,
    pub workspace: String,
    pub repo: String,
    pub time: Timestamp,
    pub calibration_id: String,
    pub result: Decision,
    pub is_fitted: bool,
    pub engine_version: u32,
    pub contributions: Vec<Contribution>,
    pub ignored_features: Vec<String>,
}
