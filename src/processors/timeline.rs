//! What happened to each issue, in order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::outcomes::{Attempt, usd};
use super::projections::{Direction, Projections, Result, Row};
use super::{systems, triage};
use crate::events::{
    AttemptResult, ConcernSignal, Event, Finding, Outcome, Output, Timestamp, vocabulary,
};
use crate::text::shorten;

const FILES_KEPT: usize = 200;
const REASONS_KEPT: usize = 10;

vocabulary! {
    /// What a moment in an issue's life is.
    TimelineEntryKind {
        Assessed = "assessed",
        Started = "started",
        Succeeded = "succeeded",
        Failed = "failed",
        Reverted = "reverted",
        Advised = "advised",
        Raised = "raised",
        Cleared = "cleared",
        Found = "found",
        Ruled = "ruled",
        Closed = "closed",
        StagePassed = "stage_passed",
        StageFailed = "stage_failed",
    }
}

/// One thing that happened to an issue.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TimelineEntry {
    pub time: Timestamp,
    pub kind: TimelineEntryKind,
    /// The action, the signal's name, the finding's severity, or an attempt's stage.
    pub name: Option<String>,
    /// A persona, an agent or a person.
    pub actor: Option<String>,
    pub reasons: Vec<String>,
    pub files: Vec<String>,
    pub cost_usd: Option<f64>,
    /// Moments with the same one are versions of one attempt.
    pub outcome_id: Option<String>,
    /// Whether the reasons name an error, which those of a pull request do not.
    pub has_error: bool,
}

/// By repository, issue, the event's place and the place within the event.
impl Row for TimelineEntry {
    const TABLE: &str = "moments";
    const CACHED: bool = false;
}

fn short(text: &str) -> String {
    shorten(text.trim(), 500).into_owned()
}

fn note(cx: &mut Context, issue_id: &str, entry: TimelineEntry) -> Result<()> {
    cx.timeline_entries += 1;
    cx.state.put(
        (cx.repo, issue_id, cx.sequence, cx.timeline_entries),
        TimelineEntry { time: cx.time, ..entry },
    )
}

/// With no `outcome`, the attempt was reverted.
pub fn on_attempt(
    cx: &mut Context,
    attempt: &Attempt,
    outcome_id: Option<&str>,
    outcome: Option<&Outcome>,
) -> Result<()> {
    let mut entry = TimelineEntry {
        kind: TimelineEntryKind::Reverted,
        actor: attempt.persona.clone(),
        outcome_id: outcome_id.map(Into::into),
        cost_usd: attempt.cost_micros.map(usd),
        ..TimelineEntry::default()
    };
    if let Some(outcome) = outcome {
        let named = systems::named(&outcome.affected_system_node_ids, &outcome.files);
        entry.kind = if attempt.succeeded {
            TimelineEntryKind::Succeeded
        } else {
            TimelineEntryKind::Failed
        };
        entry.name.clone_from(&outcome.stage);
        entry.reasons =
            outcome.failure_reasons.iter().take(REASONS_KEPT).map(|it| short(it)).collect();
        entry.files = named
            .filter_map(|it| systems::file_path(&it).map(Into::into))
            .take(FILES_KEPT)
            .collect();
        entry.has_error = attempt.error.is_some();
    }
    note(cx, &attempt.issue_id, entry)
}

/// Runs once the other processors have taken the event.
pub fn on_event(cx: &mut Context, event: &Event) -> Result<()> {
    let entry =
        |kind, name: Option<&str>, actor: Option<&String>, reason: Option<&String>| TimelineEntry {
            kind,
            name: name.map(Into::into),
            actor: actor.cloned(),
            reasons: Vec::from_iter(reason.map(|it| short(it))),
            ..TimelineEntry::default()
        };
    match event {
        Event::IssueClosed(closed) if closed.deleted => return forget(cx, &closed.issue_id),
        Event::AttemptStarted(it) => note(
            cx,
            &it.issue_id,
            entry(TimelineEntryKind::Started, None, Some(&it.persona), None),
        )?,
        Event::StageResult(it) => {
            let (kind, said) = match it.result {
                AttemptResult::Success => (TimelineEntryKind::StagePassed, &it.fix),
                AttemptResult::Failure => (TimelineEntryKind::StageFailed, &it.error),
            };
            note(cx, &it.issue_id, entry(kind, Some(&it.stage), it.model.as_ref(), said.as_ref()))?
        }
        Event::Ruling(it) => note(
            cx,
            &it.issue_id,
            entry(
                TimelineEntryKind::Ruled,
                Some(it.choice.as_str()),
                it.by.as_ref(),
                it.reason.as_ref(),
            ),
        )?,
        _ => {}
    }
    let mut entries = Vec::new();
    for output in &cx.outputs {
        let (issue_id, entry) = match output {
            Output::Assessment(it) => {
                let likely = triage::likely_files(&mut cx.state, (cx.repo, &it.issue_id))?;
                (
                    &it.issue_id,
                    TimelineEntry {
                        files: likely,
                        ..entry(
                            TimelineEntryKind::Assessed,
                            Some(it.action.as_str()),
                            it.suggested_persona.as_ref(),
                            Some(&it.reason),
                        )
                    },
                )
            }
            Output::RetryAdvice(it) => (
                &it.issue_id,
                entry(
                    TimelineEntryKind::Advised,
                    Some(it.action.as_str()),
                    it.persona.as_ref(),
                    Some(&it.reason),
                ),
            ),
            Output::ConcernSignal(ConcernSignal {
                issue_id: Some(issue_id),
                name,
                reason,
                cleared,
                ..
            }) => (
                issue_id,
                entry(
                    if *cleared { TimelineEntryKind::Cleared } else { TimelineEntryKind::Raised },
                    Some(name),
                    None,
                    Some(reason),
                ),
            ),
            _ => continue,
        };
        entries.push((issue_id.clone(), entry));
    }
    entries.into_iter().try_for_each(|(issue_id, entry)| note(cx, &issue_id, entry))
}

pub fn on_new_finding(cx: &mut Context, finding: &Finding) -> Result<()> {
    let entry = TimelineEntry {
        kind: TimelineEntryKind::Found,
        name: Some(finding.severity.to_string()),
        actor: finding.agent.clone(),
        reasons: vec![short(&finding.title)],
        files: Vec::from_iter(finding.file_path.clone()),
        ..TimelineEntry::default()
    };
    finding.issue_id.as_ref().map_or(Ok(()), |issue_id| note(cx, issue_id, entry))
}

pub fn on_closed(cx: &mut Context, issue_id: &str) -> Result<()> {
    note(
        cx,
        issue_id,
        TimelineEntry { kind: TimelineEntryKind::Closed, ..TimelineEntry::default() },
    )
}

fn forget(cx: &mut Context, issue_id: &str) -> Result<()> {
    for found in cx.state.scan::<TimelineEntry>((cx.repo, issue_id), usize::MAX)? {
        let mut key = found.key().skip(2);
        cx.state.delete::<TimelineEntry>((cx.repo, issue_id, key.number(), key.number()))?;
    }
    Ok(())
}

/// The latest `limit` moments of an issue, in the order of their arrival.
pub fn entries(
    state: &mut Projections,
    issue: (&str, &str),
    limit: usize,
) -> Result<Vec<TimelineEntry>> {
    let found = state.scan_from::<TimelineEntry>(issue, None::<()>, Direction::Backward, limit)?;
    Ok(found.into_iter().rev().map(|it| it.row).collect())
}
