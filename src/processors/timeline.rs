//! What happened to each issue, in order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outcomes::{Attempt, usd};
use super::projections::{Direction, Projections, Result, Row};
use super::step::Step;
use super::{systems, triage};
use crate::events::{
    AttemptResult, ConcernSignal, Event, Finding, Outcome, Output, Timestamp, vocabulary,
};
use crate::text::shorten;

const FILES_KEPT: usize = 200;
const REASONS_KEPT: usize = 10;

vocabulary! {
    /// What a moment in an issue's life is.
    MomentKind {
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
pub struct Moment {
    pub time: Timestamp,
    pub kind: MomentKind,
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
impl Row for Moment {
    const TABLE: &str = "moments";
    const CACHED: bool = false;
}

fn short(text: &str) -> String {
    shorten(text.trim(), 500).into_owned()
}

fn note(step: &mut Step, issue_id: &str, moment: Moment) -> Result<()> {
    step.moments += 1;
    step.state
        .put((step.repo, issue_id, step.place, step.moments), Moment { time: step.time, ..moment })
}

/// With no `outcome`, the attempt was reverted.
pub fn on_attempt(
    step: &mut Step,
    attempt: &Attempt,
    outcome_id: Option<&str>,
    outcome: Option<&Outcome>,
) -> Result<()> {
    let mut moment = Moment {
        kind: MomentKind::Reverted,
        actor: attempt.persona.clone(),
        outcome_id: outcome_id.map(Into::into),
        cost_usd: attempt.cost_micros.map(usd),
        ..Moment::default()
    };
    if let Some(outcome) = outcome {
        let named = systems::named(&outcome.affected_system_node_ids, &outcome.files);
        moment.kind = if attempt.succeeded { MomentKind::Succeeded } else { MomentKind::Failed };
        moment.name.clone_from(&outcome.stage);
        moment.reasons =
            outcome.failure_reasons.iter().take(REASONS_KEPT).map(|it| short(it)).collect();
        moment.files = named
            .filter_map(|it| systems::file_path(&it).map(Into::into))
            .take(FILES_KEPT)
            .collect();
        moment.has_error = attempt.error.is_some();
    }
    note(step, &attempt.issue_id, moment)
}

/// Runs once the other processors have taken the event.
pub fn on_event(step: &mut Step, event: &Event) -> Result<()> {
    let moment =
        |kind, name: Option<&str>, actor: Option<&String>, reason: Option<&String>| Moment {
            kind,
            name: name.map(Into::into),
            actor: actor.cloned(),
            reasons: Vec::from_iter(reason.map(|it| short(it))),
            ..Moment::default()
        };
    match event {
        Event::IssueClosed(closed) if closed.deleted => return forget(step, &closed.issue_id),
        Event::AttemptStarted(it) => {
            note(step, &it.issue_id, moment(MomentKind::Started, None, Some(&it.persona), None))?
        }
        Event::StageResult(it) => {
            let (kind, said) = match it.result {
                AttemptResult::Success => (MomentKind::StagePassed, &it.fix),
                AttemptResult::Failure => (MomentKind::StageFailed, &it.error),
            };
            note(
                step,
                &it.issue_id,
                moment(kind, Some(&it.stage), it.model.as_ref(), said.as_ref()),
            )?
        }
        Event::Ruling(it) => note(
            step,
            &it.issue_id,
            moment(MomentKind::Ruled, Some(it.choice.as_str()), it.by.as_ref(), it.reason.as_ref()),
        )?,
        _ => {}
    }
    let mut moments = Vec::new();
    for output in &step.outputs {
        let (issue_id, moment) = match output {
            Output::Assessment(it) => {
                let likely = triage::likely_files(&mut step.state, (step.repo, &it.issue_id))?;
                (
                    &it.issue_id,
                    Moment {
                        files: likely,
                        ..moment(
                            MomentKind::Assessed,
                            Some(it.action.as_str()),
                            it.suggested_persona.as_ref(),
                            Some(&it.reason),
                        )
                    },
                )
            }
            Output::RetryAdvice(it) => (
                &it.issue_id,
                moment(
                    MomentKind::Advised,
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
                moment(
                    if *cleared { MomentKind::Cleared } else { MomentKind::Raised },
                    Some(name),
                    None,
                    Some(reason),
                ),
            ),
            _ => continue,
        };
        moments.push((issue_id.clone(), moment));
    }
    moments.into_iter().try_for_each(|(issue_id, moment)| note(step, &issue_id, moment))
}

pub fn on_new_finding(step: &mut Step, finding: &Finding) -> Result<()> {
    let moment = Moment {
        kind: MomentKind::Found,
        name: Some(finding.severity.to_string()),
        actor: finding.agent.clone(),
        reasons: vec![short(&finding.title)],
        files: Vec::from_iter(finding.file_path.clone()),
        ..Moment::default()
    };
    finding.issue_id.as_ref().map_or(Ok(()), |issue_id| note(step, issue_id, moment))
}

pub fn on_closed(step: &mut Step, issue_id: &str) -> Result<()> {
    note(step, issue_id, Moment { kind: MomentKind::Closed, ..Moment::default() })
}

fn forget(step: &mut Step, issue_id: &str) -> Result<()> {
    for found in step.state.scan::<Moment>((step.repo, issue_id), usize::MAX)? {
        let mut key = found.key().skip(2);
        step.state.delete::<Moment>((step.repo, issue_id, key.number(), key.number()))?;
    }
    Ok(())
}

/// The latest `limit` moments of an issue, in the order of their arrival.
pub fn moments(state: &mut Projections, issue: (&str, &str), limit: usize) -> Result<Vec<Moment>> {
    let found = state.scan_from::<Moment>(issue, None::<()>, Direction::Backward, limit)?;
    Ok(found.into_iter().rev().map(|it| it.row).collect())
}
