//! The events that are about the journal itself, and not about a team's work.

use serde::{Deserialize, Serialize};

use super::{Event, Timestamp};

/// Marks where a workspace passed to a new version of the projections.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub from_version: u32,
    pub to_version: u32,
    pub entries: u64,
    pub refused: Vec<u64>,
    pub first_signal: u64,
    pub signals: Vec<String>,
}

/// An entry made a processor panic, and is passed over for good.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetAside {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub entry: u64,
    pub event_id: String,
    pub reason: String,
}

/// Takes a dead letter off the list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterResolved {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub letter_id: String,
    pub refused_at: Timestamp,
}

impl Event {
    /// Whether it tells a replay how to treat earlier entries of its journal. It means nothing in
    /// another journal, so only Portent writes one.
    pub(crate) fn is_a_directive(&self) -> bool {
        matches!(self, Self::Upgrade(_) | Self::SetAside(_))
    }

    /// Whether it is about the journal itself. It is then not counted among a workspace's events.
    pub(crate) fn is_bookkeeping(&self) -> bool {
        self.is_a_directive() || matches!(self, Self::DeadLetterResolved(_))
    }
}
