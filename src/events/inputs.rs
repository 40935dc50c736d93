//! The events that producers and operators send.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::avro::{self, Codec};
use super::{
    Analysis, ArchitectureChange, Arm, AttemptStarted, Calibration, DeadLetterResolved,
    DecisionLabel, DecisionRequest, Embedding, FalseAlarm, FindingSeverity, GraphChange,
    IntelligenceItem, ItemStatusChange, Retrospective, Rollback, RosterEntry, Ruling, SetAside,
    StageResult, TemplateChange, Tick, Timestamp, Upgrade, Usage, vocabulary,
};

/// Lists the event types once, and derives everything that is the same for each.
macro_rules! events {
    ($($variant:ident($record:ident) = $word:literal,)*) => {
        vocabulary! {
            /// The `type` of an event.
            EventKind { $($variant = $word,)* }
        }

        /// Any input event.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "type")]
        pub enum Event {
            $(#[serde(rename = $word)] $variant($record),)*
        }

        $(impl From<$record> for Event {
            fn from(record: $record) -> Self {
                Self::$variant(record)
            }
        })*

        impl Event {
            /// Its `type`.
            pub fn kind(&self) -> EventKind {
                match self { $(Self::$variant(_) => EventKind::$variant,)* }
            }

            /// The struct inside it, by whose type it is routed to processors.
            pub(crate) fn record(&self) -> &dyn Any {
                match self { $(Self::$variant(record) => record,)* }
            }

            /// The fields that every event has.
            pub fn header(&self) -> Header<'_> {
                match self {
                    $(Self::$variant($record { id, workspace, repo, time, .. }))|* => {
                        Header { id: id.as_deref(), workspace, repo, time: *time }
                    }
                }
            }

            pub(crate) fn header_mut(&mut self) -> HeaderMut<'_> {
                match self {
                    $(Self::$variant($record { id, workspace, repo, time, .. }))|* => {
                        HeaderMut { id, workspace, repo, time }
                    }
                }
            }

            /// The event as an Avro single object.
            pub fn to_avro(&self) -> Vec<u8> {
                match self { $(Self::$variant(record) => self.kind().codec().single_object(record),)* }
            }
        }

        impl EventKind {
            pub(crate) fn record_type(self) -> TypeId {
                match self { $(Self::$variant => TypeId::of::<$record>(),)* }
            }

            /// The Avro schema of this type.
            pub fn codec(self) -> &'static Codec {
                match self { $(Self::$variant => avro::codec!($word),)* }
            }

            pub(super) fn read_datum(self, datum: &[u8]) -> Result<Event, String> {
                match self { $(Self::$variant => avro::read(datum).map(Event::$variant),)* }
            }

            pub(super) fn deserialize_fields<'de, D: Deserializer<'de>>(
                self,
                fields: D,
            ) -> Result<Event, D::Error> {
                match self { $(Self::$variant => $record::deserialize(fields).map(Event::$variant),)* }
            }
        }
    };
}

events! {
    WorkItem(WorkItem) = "work_item",
    IssueClosed(IssueClosed) = "issue_closed",
    Outcome(Outcome) = "outcome",
    Finding(Finding) = "finding",
    FindingStatus(FindingStatusChange) = "finding_status",
    Metric(Metric) = "metric",
    Settings(SettingsChange) = "settings",
    Revert(Revert) = "revert",
    Reassess(Reassess) = "reassess",
    Failure(Failure) = "failure",
    GraphChange(GraphChange) = "graph_change",
    Profile(ImportedProfile) = "profile",
    Analysis(Analysis) = "analysis",
    AttemptStarted(AttemptStarted) = "attempt_started",
    Tick(Tick) = "tick",
    FalseAlarm(FalseAlarm) = "false_alarm",
    Roster(RosterEntry) = "roster",
    DecisionRequest(DecisionRequest) = "decision_request",
    DecisionLabel(DecisionLabel) = "decision_label",
    Calibration(Calibration) = "calibration",
    Rollback(Rollback) = "rollback",
    ScanCompleted(ScanCompleted) = "scan_completed",
    IntelligenceItem(IntelligenceItem) = "intelligence_item",
    ItemStatus(ItemStatusChange) = "item_status",
    Embedding(Embedding) = "embedding",
    Retrospective(Retrospective) = "retrospective",
    Ruling(Ruling) = "ruling",
    StageResult(StageResult) = "stage_result",
    Template(TemplateChange) = "template",
    Architecture(ArchitectureChange) = "architecture",
    Usage(Usage) = "usage",
    Rename(Rename) = "rename",
    Upgrade(Upgrade) = "upgrade",
    SetAside(SetAside) = "set_aside",
    DeadLetterResolved(DeadLetterResolved) = "dead_letter_resolved",
}

impl Event {
    /// Whether only an operator may send it.
    pub fn is_operator_action(&self) -> bool {
        match self {
            Self::Settings(_)
            | Self::Profile(_)
            | Self::Analysis(_)
            | Self::Tick(_)
            | Self::FalseAlarm(_)
            | Self::Roster(_)
            | Self::DecisionLabel(_)
            | Self::Calibration(_)
            | Self::Rollback(_)
            | Self::ItemStatus(_)
            | Self::Embedding(_)
            | Self::Template(_)
            | Self::Architecture(_)
            | Self::Upgrade(_)
            | Self::SetAside(_)
            | Self::DeadLetterResolved(_)
            | Self::Ruling(_) => true,
            Self::FindingStatus(change) => {
                matches!(change.status, FindingStatus::Accepted | FindingStatus::Dismissed)
            }
            _ => false,
        }
    }
}

/// The fields that every event has. The sequencer fills in `id` and `time`.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub id: Option<&'a str>,
    pub workspace: &'a str,
    pub repo: &'a str,
    pub time: Option<Timestamp>,
}

pub(crate) struct HeaderMut<'a> {
    pub id: &'a mut Option<String>,
    pub workspace: &'a mut String,
    pub repo: &'a mut String,
    pub time: &'a mut Option<Timestamp>,
}

/// An issue to assess.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkItem {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub title: String,
    pub body: Option<String>,
    pub labels: Vec<String>,
    pub files: Vec<String>,
    pub systems: Vec<String>,
    pub candidate_personas: Vec<String>,
    pub task_type: Option<String>,
    pub value_usd: Option<f64>,
    pub budget_usd: Option<f64>,
    pub comments: Vec<String>,
    pub linked_items: Vec<String>,
    pub source: Option<String>,
    pub url: Option<String>,
    pub priority: Option<String>,
    pub has_spec: bool,
    pub is_pull_request: bool,
    pub closed: bool,
    pub omitted: Vec<ItemField>,
    pub change: Option<ItemChange>,
    pub author: Option<String>,
    pub created_at: Option<Timestamp>,
    pub ratings: BTreeMap<String, f64>,
    pub assignees: Vec<String>,
    pub blocked_by: Vec<String>,
    pub stable_id: Option<String>,
    pub moved_from: Option<String>,
    pub removed_labels: Vec<String>,
}

vocabulary! {
    /// A field that the source of a work item can leave out.
    ItemField {
        Title = "title",
        Body = "body",
        Labels = "labels",
        Comments = "comments",
        Files = "files",
        Closed = "closed",
        Assignees = "assignees",
        BlockedBy = "blockedBy",
        Systems = "systems",
        CandidatePersonas = "candidatePersonas",
        TaskType = "taskType",
        ValueUsd = "valueUsd",
        BudgetUsd = "budgetUsd",
        LinkedItems = "linkedItems",
        Source = "source",
        Url = "url",
        Priority = "priority",
        HasSpec = "hasSpec",
        IsPullRequest = "isPullRequest",
    }
}

vocabulary! {
    /// What a webhook reports of a work item.
    ItemChange {
        Edited = "edited",
        Opened = "opened",
        Reopened = "reopened",
    }
}

/// Closes an issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssueClosed {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub deleted: bool,
}

/// Asks for an open issue to be assessed again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reassess {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
}

vocabulary! {
    /// How an attempt ended.
    AttemptResult {
        Success = "success",
        Failure = "failure",
        /// An outage, a cancelled run or the like. Its cost counts, and nobody failed.
        Inconclusive = "inconclusive",
        /// The work awaits review. A later outcome with its `outcomeId` decides it.
        Submitted = "submitted",
    }
}

impl AttemptResult {
    /// Whether the attempt succeeded, or `None` if this result does not say.
    pub fn verdict(self) -> Option<bool> {
        match self {
            Self::Success => Some(true),
            Self::Failure => Some(false),
            Self::Inconclusive | Self::Submitted => None,
        }
    }
}

/// How one attempt at an issue ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub result: AttemptResult,
    pub outcome_id: Option<String>,
    pub persona: Option<String>,
    pub task_type: Option<String>,
    pub stage: Option<String>,
    pub retry_count: Option<u32>,
    pub failure_reasons: Vec<String>,
    pub duration_ms: Option<f64>,
    pub affected_system_node_ids: Vec<String>,
    pub files: Vec<String>,
    pub model: Option<String>,
    pub cost_usd: Option<f64>,
    pub change_ids: Vec<String>,
    pub metadata: Option<String>,
    pub template: Option<String>,
    pub arm: Option<Arm>,
    pub labels: Vec<String>,
    pub complexity: Option<u32>,
    pub iterations: Option<u32>,
    pub tokens: Option<f64>,
    pub imported_from: Option<String>,
}

impl Outcome {
    /// The `metadata` of one that was read from a repository's commits.
    pub(crate) const FROM_GIT_HISTORY: &str = r#"{"inferred":true,"from":"git history"}"#;
    /// The failure reason of one that was read from a pull request.
    pub(crate) const CLOSED_UNMERGED: &str = "The pull request was closed unmerged.";

    pub(crate) fn is_inferred(&self) -> bool {
        self.metadata.as_deref() == Some(Self::FROM_GIT_HISTORY)
    }

    /// The version that takes it back. It has no verdict and no persona, so it counts for nobody.
    pub(crate) fn withdrawn(&self) -> Self {
        let Self { workspace, repo, time, issue_id, outcome_id, metadata, .. } = self.clone();
        let result = AttemptResult::Inconclusive;
        Self { workspace, repo, time, issue_id, outcome_id, metadata, result, ..Self::default() }
    }
}

/// A change was undone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revert {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub change_id: String,
    pub by: Vec<String>,
}

/// Says what a repository is called now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rename {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub from: Option<String>,
    pub stable_id: Option<String>,
}

vocabulary! {
    /// A persona's record in a word.
    Level {
        Novice = "novice",
        Competent = "competent",
        Proficient = "proficient",
        Expert = "expert",
    }
}

/// A persona's scores from another system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportedProfile {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub persona: String,
    pub entries: Vec<ImportedEntry>,
}

/// A persona's scores on one system and task type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportedEntry {
    pub system_node_id: String,
    pub task_type: Option<String>,
    pub temporal_success_rate: f64,
    pub consistency_score: f64,
    pub volume_bonus: f64,
    pub composite: f64,
    pub expertise_level: Level,
    pub sample_size: u32,
    pub last_outcome: Timestamp,
}

/// Something that an agent or a tool noticed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub severity: FindingSeverity,
    pub title: String,
    pub finding_id: Option<String>,
    pub issue_id: Option<String>,
    pub agent: Option<String>,
    pub category: Option<String>,
    pub description: Option<String>,
    pub recommendation: Option<String>,
    pub file_path: Option<String>,
    pub line: Option<u32>,
    pub blocks_progress: bool,
    pub scanner: Option<String>,
    pub scan_id: Option<String>,
    pub suppression: Option<String>,
}

/// A scanner has reported all that it sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScanCompleted {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub scanner: String,
    pub scan_id: String,
}

vocabulary! {
    /// Where a finding is in its lifecycle.
    FindingStatus {
        Open = "open",
        /// Agreed to be valid, to be fixed later.
        Accepted = "accepted",
        Resolved = "resolved",
        /// Closed unfixed, on purpose.
        Dismissed = "dismissed",
        /// Another finding says the same.
        Superseded = "superseded",
    }
}

/// Moves a finding through its lifecycle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FindingStatusChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub finding_id: String,
    pub status: FindingStatus,
    pub resolved_by_issue_id: Option<String>,
    pub dismissed_reason: Option<String>,
    pub superseded_by: Option<String>,
}

/// One measurement of a pipeline stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metric {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub stage: String,
    pub metric: String,
    pub value: f64,
    pub stage_id: Option<String>,
}

/// A test, job or workflow failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub stage: String,
    pub name: String,
    pub message: Option<String>,
    pub file_path: Option<String>,
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub url: Option<String>,
    pub stage_id: Option<String>,
}

/// Replaces a workspace's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SettingsChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub toml: String,
    pub seed: bool,
}
