//! What happened to each issue, in order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attempt::{AttemptAdded, usd};
use super::contract::{Processor, Projections, Result, processor};
use super::findings::FindingReported;
use super::issues::{self, Issue, IssueDeleted, IssueEnded};
use super::ledger::LeaseGranted;
use super::renames::{self, IssueMoved};
use super::systems;
use crate::events::{
    Assessment, AttemptResult, ConcernSignal, RetryAdvice, Ruling, StageResult, Timestamp,
    vocabulary,
};
use crate::text::shorten;
use TimelineEntryKind::*;

processor!(Timelines "timeline" {
    TimelineEntry: (RepoName, IssueId, Number, Number) "timeline" History 26,
    OfOutcome: (RepoName, Text, Number, Number) "timeline-by-outcome" History 63,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_started)
        .on(on_stage)
        .on(on_ruling)
        .on(on_attempt)
        .on(on_finding)
        .on(on_ended)
        .on(on_deleted)
        .on(on_moved)
        .on(on_assessment)
        .on(on_advice)
        .on(on_signal)
        .build()
}

const FILES_KEPT: usize = 200;
const REASONS_KEPT: usize = 10;

vocabulary! {
    /// What kind of thing happened.
    TimelineEntryKind {
        Assessed = "assessed",
        Started = "started",
        Succeeded = "succeeded",
        Failed = "failed",
        Inconclusive = "inconclusive",
        Submitted = "submitted",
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
    /// The name of the credential that sent the event behind it.
    pub sent_by: Option<String>,
    pub reasons: Vec<String>,
    pub files: Vec<String>,
    pub cost_usd: Option<f64>,
    /// Entries with the same one are versions of one attempt.
    pub outcome_id: Option<String>,
    /// That of a start.
    pub attempt_id: Option<String>,
    /// Whether the reasons name an error, which those of a pull request do not.
    pub has_error: bool,
}

/// Keyed by an outcome's id, and by where one of its versions is in its issue's timeline.
#[derive(Clone, Serialize, Deserialize)]
struct OfOutcome;

fn short(text: &str) -> String {
    shorten(text.trim(), 500).into_owned()
}

fn note(cx: &mut Context, issue_id: &str, entry: TimelineEntry) -> Result<()> {
    let key = (cx.repo, issue_id, cx.sequence, cx.next_ordinal());
    if let Some(outcome_id) = &entry.outcome_id {
        cx.state.put((cx.repo, outcome_id, key.2, key.3), OfOutcome)?;
    }
    let sent_by = cx.sent_by.map(|it| it.name.clone());
    cx.state.put(key, TimelineEntry { time: cx.time, sent_by, ..entry })
}

fn entry(
    kind: TimelineEntryKind,
    name: Option<&str>,
    actor: Option<&String>,
    reason: Option<&String>,
) -> TimelineEntry {
    let (name, reasons) = (name.map(Into::into), Vec::from_iter(reason.map(|it| short(it))));
    TimelineEntry { kind, name, actor: actor.cloned(), reasons, ..TimelineEntry::default() }
}

fn file_paths(systems: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    systems.into_iter().filter_map(|it| systems::file_path(&it).map(Into::into))
}

fn on_attempt(
    cx: &mut Context,
    added @ AttemptAdded { attempt, outcome, .. }: &AttemptAdded,
) -> Result<()> {
    if let Some((moved, outcome_id)) = added.moved_from().zip(outcome.outcome_id.as_ref()) {
        let left = renames::present_id(&mut cx.state, cx.repo, &moved.issue_id)?;
        for version in cx.state.scan::<OfOutcome>((cx.repo, outcome_id))? {
            cx.state.delete::<TimelineEntry>((cx.repo, &*left, version.key.2, version.key.3))?;
            cx.state.delete::<OfOutcome>(version.key)?;
        }
    }
    let mut entry = TimelineEntry {
        outcome_id: outcome.outcome_id.clone(),
        cost_usd: attempt.cost_micros.map(usd),
        ..entry(Reverted, None, attempt.persona.as_ref(), None)
    };
    if !added.is_revert {
        let named = systems::named(&outcome.affected_system_node_ids, &outcome.files);
        entry.kind = match attempt.result {
            AttemptResult::Success => Succeeded,
            AttemptResult::Failure => Failed,
            AttemptResult::Inconclusive => Inconclusive,
            AttemptResult::Submitted => Submitted,
        };
        entry.name.clone_from(&outcome.stage);
        entry.reasons =
            outcome.failure_reasons.iter().take(REASONS_KEPT).map(|it| short(it)).collect();
        entry.files = file_paths(named).take(FILES_KEPT).collect();
        entry.has_error = attempt.error.is_some();
    }
    let issue_id = renames::present_id(&mut cx.state, cx.repo, &attempt.issue_id)?;
    note(cx, &issue_id, entry)
}

fn on_moved(cx: &mut Context, IssueMoved { issue_id, to, .. }: &IssueMoved) -> Result<()> {
    let mut found = cx.state.scan::<TimelineEntry>((cx.repo, issue_id))?.into_iter();
    found.try_for_each(|it| cx.state.put((&to.0, &to.1, it.key.2, it.key.3), it.row))
}

fn on_started(cx: &mut Context, it: &LeaseGranted) -> Result<()> {
    if it.is_renewal {
        return Ok(());
    }
    let started = entry(Started, None, Some(&it.start.persona), None);
    note(
        cx,
        &it.start.issue_id,
        TimelineEntry { attempt_id: it.start.attempt_id.clone(), ..started },
    )
}

fn on_stage(cx: &mut Context, it: &StageResult) -> Result<()> {
    let (kind, said) = match it.result {
        AttemptResult::Success => (StagePassed, &it.fix),
        AttemptResult::Failure => (StageFailed, &it.error),
        AttemptResult::Inconclusive | AttemptResult::Submitted => return Ok(()),
    };
    note(cx, &it.issue_id, entry(kind, Some(&it.stage), it.model.as_ref(), said.as_ref()))
}

fn on_ruling(cx: &mut Context, it: &Ruling) -> Result<()> {
    note(
        cx,
        &it.issue_id,
        entry(Ruled, Some(it.choice.as_str()), it.by.as_ref(), it.reason.as_ref()),
    )
}

fn on_finding(cx: &mut Context, FindingReported(it): &FindingReported) -> Result<()> {
    let found = entry(Found, Some(it.severity.as_str()), it.agent.as_ref(), Some(&it.title));
    let found = TimelineEntry { files: Vec::from_iter(it.file_path.clone()), ..found };
    it.issue_id.as_ref().map_or(Ok(()), |issue_id| note(cx, issue_id, found))
}

fn on_assessment(cx: &mut Context, it: &Assessment) -> Result<()> {
    let files =
        file_paths(issues::likely_systems(&mut cx.state, (cx.repo, &it.issue_id))?).collect();
    let assessed =
        entry(Assessed, Some(it.action.as_str()), it.suggested_persona.as_ref(), Some(&it.reason));
    note(cx, &it.issue_id, TimelineEntry { files, ..assessed })
}

fn on_advice(cx: &mut Context, it: &RetryAdvice) -> Result<()> {
    note(
        cx,
        &it.issue_id,
        entry(Advised, Some(it.action.as_str()), it.persona.as_ref(), Some(&it.reason)),
    )
}

/// The signals that a deletion clears come after it, and must not start a new timeline.
fn on_signal(cx: &mut Context, it: &ConcernSignal) -> Result<()> {
    let kind = if it.cleared { Cleared } else { Raised };
    match it.issue_id.as_ref().filter(|_| it.repo == cx.header.repo || it.repo == cx.repo) {
        Some(id) if cx.state.read((cx.repo, id), |it: &Issue| it.is_deleted)? != Some(true) => {
            note(cx, id, entry(kind, Some(&it.name), None, Some(&it.reason)))
        }
        _ => Ok(()),
    }
}

fn on_ended(cx: &mut Context, ended: &IssueEnded) -> Result<()> {
    if ended.was_open { note(cx, &ended.issue_id, entry(Closed, None, None, None)) } else { Ok(()) }
}

fn on_deleted(cx: &mut Context, IssueDeleted { issue_id }: &IssueDeleted) -> Result<()> {
    let found = cx.state.scan::<TimelineEntry>((cx.repo, issue_id))?;
    found.into_iter().try_for_each(|it| cx.state.delete::<TimelineEntry>(it.key))
}

/// The latest `limit` entries of an issue, in the order of their arrival.
pub fn entries(
    state: &mut Projections,
    issue: (&str, &str),
    limit: usize,
) -> Result<Vec<TimelineEntry>> {
    let found = state.last::<TimelineEntry>(issue, limit)?;
    Ok(found.into_iter().rev().map(|it| it.row).collect())
}
