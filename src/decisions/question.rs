//! What is asked, and on what evidence.

use serde::{Deserialize, Serialize};

use crate::text::{same_word, shorten, vocabulary};

/// The `schema` of a request.
pub const DECISION_REQUEST_SCHEMA: &str = "vg.decision.request.v1";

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
        let unknown =
            || format!("{:?} is not one of: {}", shorten(option, 60), self.options().join(", "));
        self.options().iter().position(|it| same_word(it, option)).ok_or_else(unknown)
    }
}

/// As much of a request as its answer depends on.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub decision: Family,
    pub context: Option<&'a DecisionContext>,
    pub evidence: &'a [Evidence],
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

vocabulary! {
    /// How much a finding matters.
    FindingSeverity {
        /// Nothing to do.
        Info = "info",
        /// Fix some day.
        Low = "low",
        /// Fix before merging.
        Medium = "medium",
        /// Stops an unattended merge.
        High = "high",
        /// Needs a person now.
        Critical = "critical",
    }
}
