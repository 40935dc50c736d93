//! What a model must answer when it reviews code.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::answers::{list, list_of, object, parse, text};
use super::{FindingSeverity, Layer, vocabulary};

/// The faults that a reviewer sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewAnswer {
    pub findings: Vec<Objection>,
}

/// One fault, in a reviewer's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub title: String,
    pub file: String,
    pub line: u32,
    /// How it would go wrong.
    pub scenario: String,
    pub recommendation: String,
    pub category: String,
    pub severity: FindingSeverity,
}

/// The author's answers to some objections.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AddressAnswer {
    pub responses: Vec<Response>,
}

vocabulary! {
    /// What an author proposes to do about an objection.
    Remedy {
        WillFix = "will_fix",
        WontFix = "wont_fix",
        AlreadyAddressed = "already_addressed",
    }
}

/// The answer to one objection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    /// The objection's number.
    pub number: u32,
    pub response: String,
    pub action: Remedy,
    pub code_change: String,
}

vocabulary! {
    /// How much work some fixes are.
    Effort {
        Low = "low",
        Medium = "medium",
        High = "high",
    }
}

/// A way to deal with some findings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SynthesisAnswer {
    pub priority_fixes: Vec<String>,
    pub root_causes: Vec<String>,
    pub recommended_approach: String,
    pub estimated_effort: Effort,
}

/// What a model makes of a repository's layout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArchitectureAnswer {
    pub patterns: Vec<String>,
    pub conventions: Vec<String>,
}

impl Layer {
    /// Whether a command asks it of an analyst directly. The core asks the others.
    pub fn is_of_a_review(self) -> bool {
        self >= Self::Adversarial
    }

    pub(super) fn check_review(self, answer: &str) -> Result<(), String> {
        match self {
            Self::Address => parse::<AddressAnswer>(answer).map(drop),
            Self::Synthesis => parse::<SynthesisAnswer>(answer).map(drop),
            Self::Architecture => parse::<ArchitectureAnswer>(answer).map(drop),
            _ => parse::<ReviewAnswer>(answer).map(drop),
        }
    }

    pub(super) fn review_fields(self) -> Value {
        let one_of = |words: Value| json!({ "type": "string", "enum": words });
        let whole = |about: &str| json!({ "type": "integer", "description": about });
        let categories = match self {
            Self::Address => {
                let response = object(json!({
                    "number": whole("The objection's number."),
                    "response": text("The answer to it."),
                    "action": one_of(json!(Remedy::ALL)),
                    "codeChange": text("The mended code, or nothing."),
                }));
                return json!({ "responses": list_of(response, "One for each objection.") });
            }
            Self::Synthesis => {
                return json!({
                    "priorityFixes": list("What to mend, the most urgent first."),
                    "rootCauses": list("Causes that several findings share."),
                    "recommendedApproach": text("How to go about it, in two or three sentences."),
                    "estimatedEffort": one_of(json!(Effort::ALL)),
                });
            }
            Self::Architecture => {
                return json!({
                    "patterns": list("Designs that the code evidently follows."),
                    "conventions": list("Habits of naming and layout that new code should keep."),
                });
            }
            Self::Adversarial => json!(["security", "logic", "race_condition", "edge_case"]),
            Self::Patrol => json!(["security", "performance", "architecture", "testing"]),
            persona => json!([persona]),
        };
        let finding = object(json!({
            "title": text("The fault, in one line."),
            "file": text("The file's path, as given."),
            "line": whole("The number shown beside the line, or 0."),
            "scenario": text("How it would go wrong."),
            "recommendation": text("How to mend it."),
            "category": one_of(categories),
            "severity": one_of(json!(["low", "medium", "high", "critical"])),
        }));
        json!({ "findings": list_of(finding, "The faults that the code shows.") })
    }
}
