//! Requests for the six decisions, their results and their labels.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::{self, Defaults, Parsed};
use super::{
    Contribution, DECISION_REQUEST_SCHEMA, Decision, DecisionContext, EventKind, Evidence, Family,
    Refusal, Timestamp,
};
use crate::text::{closest, same_word};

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
