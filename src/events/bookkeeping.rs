//! The events that are about the journal itself, and not about a team's work.

use serde::{Deserialize, Serialize};

use super::{Action, Assessment, Event, Output, RetryAction, RetryAdvice, Timestamp, json};

/// Marks where a workspace passed to a new version of the projections, or had issues erased.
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
    pub advice: Vec<Advice>,
    pub erased: Vec<String>,
}

/// As much of an assessment or a retry advice as is needed to grade it, and to post it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    pub cause: String,
    pub issue_id: String,
    pub action: Option<Action>,
    pub has_concerns: bool,
    pub personas: Vec<String>,
    pub chances: Vec<f64>,
    pub first_persona: Option<String>,
    pub choice_probability: Option<f64>,
    pub escalation: Option<String>,
}

impl Advice {
    /// The likeliest personas whose chances are kept, besides that of the plan's first.
    const PERSONAS: usize = 20;

    pub(crate) fn of_assessment(said: &Assessment) -> Self {
        let first_persona = said.plan.first().map(|it| it.persona.clone());
        let kept = (said.personas.iter().enumerate()).filter(|(rank, it)| {
            *rank < Self::PERSONAS || Some(&it.persona) == first_persona.as_ref()
        });
        let (personas, chances) =
            kept.map(|(_, it)| (it.persona.clone(), it.success_probability)).unzip();
        Self {
            cause: said.cause.clone(),
            issue_id: said.issue_id.clone(),
            action: Some(said.action),
            has_concerns: !said.signals.is_empty(),
            personas,
            chances,
            first_persona,
            choice_probability: said.choice_probability,
            escalation: None,
        }
    }

    pub(crate) fn of_retry(said: &RetryAdvice) -> Self {
        let (personas, chances) =
            said.persona.iter().cloned().zip(said.success_probability).unzip();
        let (cause, issue_id) = (said.cause.clone(), said.issue_id.clone());
        let escalation =
            (said.action == RetryAction::Escalate).then(|| json::line(&Output::from(said.clone())));
        Self { cause, issue_id, personas, chances, escalation, ..Self::default() }
    }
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
