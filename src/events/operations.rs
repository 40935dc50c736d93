//! The events that steer attempts and alarms.

use serde::{Deserialize, Serialize};

use super::{Timestamp, vocabulary};

/// An agent has taken an issue up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptStarted {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub persona: String,
    pub attempt_id: Option<String>,
    pub lease_seconds: Option<u32>,
    pub expected_cost_usd: Option<f64>,
    pub is_claim: bool,
}

/// Time has passed for an issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tick {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
}

/// An anomaly of a metric was none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FalseAlarm {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub stage: String,
    pub metric: String,
    pub episode: Option<u32>,
}

/// Says that a persona exists, or that it is retired.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RosterEntry {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub persona: String,
    pub retired: bool,
    pub cost_usd: Option<f64>,
}

vocabulary! {
    /// What a person decides for an issue.
    Choice {
        Keep = "keep",
        Dispatch = "dispatch",
        /// Takes the latest ruling back.
        Undo = "undo",
    }
}

/// A person's word on an open issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ruling {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub choice: Choice,
    pub by: Option<String>,
    pub reason: Option<String>,
    pub revision: Option<String>,
}

vocabulary! {
    /// Where an issue stands.
    IssueStatus {
        /// An agent may take it.
        Ready = "ready",
        /// For a person.
        Waiting = "waiting",
        /// Another issue must close, or an analyst must answer.
        Blocked = "blocked",
        /// An agent holds its lease, or it is assigned to a person.
        Working = "working",
        InReview = "in-review",
        Solved = "solved",
        Closed = "closed",
    }
}
