//! What the core asks of an analyst, what comes back, and what is made of it.

use serde::{Deserialize, Serialize};

use super::{Timestamp, vocabulary};

vocabulary! {
    /// A step of the analysis that calls a model.
    Layer {
        /// Enrichment: what the issue asks for and leaves open.
        Sel = "sel",
        /// Simulation: what would go wrong in doing it.
        Pesl = "pesl",
        /// What a closed issue has taught.
        Retrospective = "retrospective",
        /// How a diff could be broken.
        Adversarial = "adversarial",
        /// This and the next two are the reviewer personas.
        Security = "security",
        Performance = "performance",
        Maintainability = "maintainability",
        /// The author's answers to objections.
        Address = "address",
        /// Faults in whole files.
        Patrol = "patrol",
        /// A strategy for some findings.
        Synthesis = "synthesis",
        /// A repository's patterns and conventions.
        Architecture = "architecture",
    }
}

/// Asks an analyst for one model call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AnalysisRequest {
    pub id: String,
    pub cause: String,
    pub workspace: String,
    pub repo: String,
    pub time: Timestamp,
    pub calibration_id: String,
    pub issue_id: String,
    pub layer: Layer,
    pub revision: String,
    pub input: String,
    pub deadline_seconds: u32,
    pub is_retry: bool,
}

impl AnalysisRequest {
    /// A reply with nothing in it yet. Its id comes from the request's, so only the first counts.
    pub fn reply(&self) -> Analysis {
        Analysis {
            id: Some(format!("{}:reply", self.id)),
            workspace: self.workspace.clone(),
            repo: self.repo.clone(),
            issue_id: self.issue_id.clone(),
            layer: self.layer,
            revision: self.revision.clone(),
            ..Analysis::default()
        }
    }

    /// The reply that says why there is no answer.
    pub fn failed(&self, reason: impl Into<String>) -> Analysis {
        Analysis { failure: Some(reason.into()), ..self.reply() }
    }
}

/// An analyst's answer, or its failure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Analysis {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub layer: Layer,
    pub revision: String,
    pub answer: Option<String>,
    pub failure: Option<String>,
    pub model: Option<String>,
    pub input_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    pub cost_usd: Option<f64>,
    pub latency_ms: Option<f64>,
    pub cached: bool,
}

vocabulary! {
    /// What read an issue's text.
    Basis {
        /// Rules alone.
        Static = "static",
        /// Rules and a model.
        Model = "model",
        /// Rules, after an analyst failed.
        Failed = "failed",
    }
}

/// What an issue asks for and what it leaves open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnrichedSpec {
    pub id: String,
    pub title: String,
    pub intent: String,
    pub summary: String,
    pub affected_systems: Vec<AffectedSystem>,
    pub functional_requirements: Vec<String>,
    pub non_functional_requirements: Vec<String>,
    pub api_changes: Vec<String>,
    pub db_changes: Vec<String>,
    pub integration_points: Vec<String>,
    pub assumptions: Vec<String>,
    pub unknowns: Vec<String>,
    pub ambiguities: Vec<String>,
    pub risk_signals: Vec<String>,
    pub initial_complexity_hints: Option<ComplexityHints>,
}

/// A system that the work may touch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AffectedSystem {
    pub name: String,
    pub graph_node_id: Option<String>,
    pub confidence: f64,
    pub transitive_deps: Vec<String>,
    pub test_coverage: u32,
    pub owner: Option<String>,
    pub symbols: Vec<String>,
}

/// A model's own ratings, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComplexityHints {
    pub textual_complexity: f64,
    pub structural_complexity: f64,
}

vocabulary! {
    /// What a simulation drew on.
    SimulationTier {
        GraphOnly = "graph-only",
        Full = "full-simulation",
    }
}

/// A dry run of the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Simulation {
    pub simulated_plan: Vec<String>,
    pub predicted_failures: Vec<String>,
    pub risk_hotspots: Vec<String>,
    pub missing_steps: Vec<String>,
    pub test_gaps: Vec<String>,
    pub recommended_changes: Vec<String>,
    pub execution_confidence: f64,
    pub abort: bool,
    pub tier: SimulationTier,
}
