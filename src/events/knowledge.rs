//! What a repository has taught: intelligence items, and the retrospectives that most come from.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Timestamp, derived_id, vocabulary};

vocabulary! {
    /// What an intelligence item records.
    ItemKind {
        ImplementationNote = "implementation_note",
        Architecture = "architecture",
        Invariant = "invariant",
        WorkflowPlaybook = "workflow_playbook",
        TestStrategy = "test_strategy",
        FailurePattern = "failure_pattern",
        Coupling = "coupling",
        OperatorPreference = "operator_preference",
        DesignDecision = "design_decision",
        RiskArea = "risk_area",
    }
}

vocabulary! {
    /// Where an intelligence item is in its lifecycle.
    ItemStatus {
        Candidate = "candidate",
        Observed = "observed",
        Proposed = "proposed",
        Approved = "approved",
        Dismissed = "dismissed",
        Superseded = "superseded",
    }
}

impl ItemStatus {
    /// Whether it can still change, and be given to an agent.
    pub fn is_live(self) -> bool {
        self <= Self::Approved
    }
}

vocabulary! {
    /// Where an intelligence item first came from.
    ItemSource {
        Human = "human",
        Agent = "agent",
        Finding = "finding",
        Retrospective = "retrospective",
    }
}

vocabulary! {
    /// What a scope covers.
    ScopeKind {
        Repo = "repo",
        Package = "package",
        Path = "path",
        File = "file",
        Symbol = "symbol",
        Route = "route",
        Test = "test",
        Service = "service",
        Workflow = "workflow",
    }
}

/// A part of a repository that an item is about.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct Scope {
    pub scope_kind: ScopeKind,
    pub scope_ref: String,
}

impl Scope {
    /// The scope of one file.
    pub fn file(path: &str) -> Self {
        Self { scope_kind: ScopeKind::File, scope_ref: path.to_owned() }
    }
}

vocabulary! {
    /// What a piece of evidence is.
    EvidenceType {
        Issue = "issue",
        Pr = "pr",
        Finding = "finding",
        Retrospective = "retrospective",
        File = "file",
        Commit = "commit",
        Ci = "ci",
        Test = "test",
        Log = "log",
        Human = "human",
    }
}

/// Something that supports an item.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Citation {
    pub evidence_type: EvidenceType,
    pub evidence_ref: String,
    pub note: Option<String>,
}

/// One sighting of an intelligence item, which creates or corroborates it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IntelligenceItem {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub kind: ItemKind,
    pub title: Option<String>,
    pub body: Option<String>,
    pub confidence: Option<f64>,
    pub scopes: Vec<Scope>,
    pub tags: Vec<String>,
    pub evidence: Vec<Citation>,
    pub issue_id: Option<String>,
    pub finding_id: Option<String>,
    pub agent: Option<String>,
}

/// The id of the item with this kind and title. Case, spacing and punctuation do not matter, but
/// signs of comparison do: `a < b` is not `a > b`.
pub fn item_id(repo: &str, kind: ItemKind, title: &str) -> String {
    let mut letters = title.to_lowercase().replace("!=", "≠");
    letters.retain(|it| it.is_alphanumeric() || "<>=≠≤≥+".contains(it));
    let letters = if letters.is_empty() { title.trim() } else { &letters };
    let parts = [&repo.to_lowercase(), kind.as_str(), letters].map(str::as_bytes).map(Vec::from);
    derived_id(&parts.each_ref().map(Vec::as_slice))[..16].to_owned()
}

/// Moves an intelligence item through its lifecycle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemStatusChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub item_id: String,
    pub status: ItemStatus,
    pub approved_by: Option<String>,
    pub dismissed_reason: Option<String>,
    pub superseded_by: Option<String>,
    pub merge: bool,
}

/// An item's vector, kept in the journal so that a replay needs no provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Embedding {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub item_id: String,
    pub model: String,
    pub vector: String,
}

impl Embedding {
    /// Numbers as `vector` holds them.
    pub fn encode(numbers: &[f32]) -> String {
        BASE64_STANDARD.encode(Vec::from_iter(numbers.iter().flat_map(|it| it.to_le_bytes())))
    }

    /// The numbers in `vector`, if it holds some and all are finite.
    pub fn numbers(&self) -> Option<Vec<f32>> {
        let bytes = BASE64_STANDARD.decode(&self.vector).ok()?;
        let (words @ [_, ..], []) = bytes.as_chunks() else {
            return None;
        };
        words
            .iter()
            .map(|&word| Some(f32::from_le_bytes(word)).filter(|it| it.is_finite()))
            .collect()
    }
}

vocabulary! {
    /// What is done to a file.
    FileAction {
        Modify = "modify",
        Create = "create",
        Delete = "delete",
        Rename = "rename",
    }
}

/// A file that the work was expected to change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedFile {
    pub path: String,
    pub action: FileAction,
}

/// A file that the work did change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ActualFile {
    pub path: String,
    pub action: FileAction,
}

/// A failure that was met on the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setback {
    pub stage: Option<String>,
    pub message: String,
    pub count: u32,
}

/// An intelligence item that a retrospective puts forward.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    pub kind: ItemKind,
    pub title: String,
    pub body: Option<String>,
    pub confidence: Option<f64>,
    pub should_promote: bool,
    pub scopes: Vec<Scope>,
    pub tags: Vec<String>,
}

/// An agent's review of an issue that is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retrospective {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub summary: String,
    pub outcome_classification: Option<String>,
    pub planned_files: Vec<PlannedFile>,
    pub actual_files: Vec<ActualFile>,
    pub failures: Vec<Setback>,
    pub lessons: Vec<String>,
    pub candidate_intelligence: Vec<Draft>,
}

/// An intelligence item, as an agent is given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KnownItem {
    pub item_id: String,
    pub kind: ItemKind,
    /// Only an approved item is authoritative.
    pub status: ItemStatus,
    pub title: String,
    pub body: Option<String>,
    pub confidence: f64,
    /// The scope that makes it relevant.
    pub scope_ref: String,
}
