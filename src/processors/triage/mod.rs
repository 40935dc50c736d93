//! Assesses work items, follows each issue's attempts, and advises after a failure.

mod analyses;
mod assess;
pub(super) mod attention;
mod clues;
mod concerns;
mod enrich;
mod explanation;
mod harness_wording;
mod history;
mod issue;
mod issue_context;
mod locate;
mod mentions;
mod phrases;
mod plan;
mod prose;
mod reading;
mod retry;
pub mod routing;
mod rules;
mod ruling;
mod score;
mod semantics;
mod sequence;
mod simulate;
mod traits;

pub use analyses::{Waiting, ask, read_reply, stop_waiting, waiting};
pub use concerns::score_signals;
pub use enrich::{enrich, system_called};
pub use explanation::explanations;
pub use issue::{Issue, IssueReport, IssueTotals, likely_files, report};
pub use issue_context::IssueContext;
pub use mentions::written_paths;
pub use prose::pattern;
pub use reading::Reading;
pub use retry::advise;
pub use score::{FULL_REACH, overall};
pub use simulate::{simulate, simulation_tier};

use super::context::Context;
use super::observation::Observation;
use super::outcomes::Attempt;
use super::projections::Result;
use super::{Verdict, forecast, leases};
use crate::events::{
    Analysis, Assessment, IssueClosed, ItemField, Outcome, Output, Reassess, Refusal, Ruling,
    WorkItem,
};
use crate::statistics::Change;
use analyses::Analyses;
use assess::Judgement;
use explanation::Explanation;
use issue::LatestItem;
use ruling::Ruled;

pub fn on_work_item(cx: &mut Context, sent: &WorkItem) -> Result<()> {
    let key = (cx.repo, &sent.issue_id);
    let mut issue: Issue = cx.state.get(key)?.unwrap_or_default();
    if issue.is_deleted && issue.closed_at >= Some(cx.time) {
        return Ok(());
    }
    let item = &match cx.state.get::<LatestItem>(key)? {
        Some(LatestItem(stored)) if issue::is_echo(sent, &stored) => return Ok(()),
        // An edit that arrives late must not bring back old text, so the newest version is assessed.
        Some(LatestItem(newer)) if newer.time > sent.time => issue::completed(newer, sent),
        Some(LatestItem(older)) => issue::completed(sent.clone(), &older),
        None => sent.clone(),
    };
    cx.state.put(key, LatestItem(item.clone()))?;
    issue.is_deleted = false;
    issue
        .closed_at
        .take_if(|closed_at| *closed_at <= cx.time && !sent.omitted.contains(&ItemField::Closed));
    if item.closed {
        issue.closed_at = issue.closed_at.max(item.time);
    }
    let analyses = Analyses::for_item(cx, item)?;
    judge(cx, item, issue, analyses, false)
}

pub fn on_reassess(cx: &mut Context, again: &Reassess) -> Result<Verdict> {
    let Some((item, issue)) = open_issue(cx, &again.issue_id)? else {
        return Ok(not_open(cx, &again.issue_id));
    };
    let analyses = Analyses::anew(cx, &item);
    judge(cx, &item, issue, analyses, false).map(|()| Verdict::Applied)
}

pub fn on_ruling(cx: &mut Context, ruling: &Ruling) -> Result<Verdict> {
    let Some((item, issue)) = open_issue(cx, &ruling.issue_id)? else {
        return Ok(not_open(cx, &ruling.issue_id));
    };
    let issue = Issue { ruling: Some(Ruled::of(ruling, &item)), escalation: None, ..issue };
    let analyses = Analyses::stored(cx, &item)?;
    judge(cx, &item, issue, analyses, false).map(|()| Verdict::Applied)
}

fn not_open(cx: &Context, issue_id: &str) -> Verdict {
    Verdict::Refused(Refusal::field(
        "issueId",
        format!("{} has no open issue {issue_id:?}", cx.repo),
    ))
}

pub fn is_open(cx: &mut Context, issue_id: &str) -> Result<bool> {
    Ok(cx.state.read((cx.repo, issue_id), Issue::is_open)? == Some(true))
}

pub fn latest_item(cx: &mut Context, issue_id: &str) -> Result<Option<WorkItem>> {
    Ok(cx.state.get::<LatestItem>((cx.repo, issue_id))?.map(|it| it.0))
}

pub fn on_analysis(cx: &mut Context, reply: &Analysis) -> Result<()> {
    match (Analyses::with_reply(cx, reply)?, open_issue(cx, &reply.issue_id)?) {
        (Some(analyses), Some((item, issue))) => judge(cx, &item, issue, analyses, true),
        _ => Ok(()),
    }
}

/// An attempt never reported, so an issue that was waiting for it is assessed again.
pub fn on_abandoned(cx: &mut Context, issue_id: &str) -> Result<()> {
    match open_issue(cx, issue_id)? {
        Some((item, issue)) if issue.is_held_back() => {
            let analyses = Analyses::stored(cx, &item)?;
            judge(cx, &item, issue, analyses, false)
        }
        _ => Ok(()),
    }
}

/// Nothing is emitted: a second dispatch beside the retry advice could start two agents.
pub fn on_released(cx: &mut Context, issue_id: &str) -> Result<()> {
    if cx.state.read((cx.repo, issue_id), Issue::is_held_back)? != Some(true) {
        return Ok(());
    }
    issue::change(cx, issue_id, |issue| {
        issue
            .summary
            .iter_mut()
            .for_each(|it| it.action = it.once_free.take().unwrap_or(it.action));
    })
}

fn open_issue(cx: &mut Context, issue_id: &str) -> Result<Option<(WorkItem, Issue)>> {
    let issue = cx.state.get::<Issue>((cx.repo, issue_id))?.filter(Issue::is_open);
    Ok(latest_item(cx, issue_id)?.zip(issue))
}

/// Assesses the item, says what there is to say, and remembers it.
fn judge(
    cx: &mut Context,
    item: &WorkItem,
    mut issue: Issue,
    analyses: Analyses,
    is_a_reply: bool,
) -> Result<()> {
    let now = item.time.filter(|_| cx.settings.harness.age_from_item).unwrap_or(cx.stream_time);
    let lease = leases::holder(&mut cx.state, (cx.repo, &item.issue_id), cx.stream_time)?;
    let Judgement { assessment, concerns, summary, evidence, question, ruling } =
        assess::assess(&mut cx.repository().as_of(now), item, &issue, &analyses, lease)?;
    forecast::on_assessed(cx, &item.issue_id, &summary.traits)?;
    cx.observe(|repo| Observation::Assessed {
        issue: [repo, &item.issue_id].map(str::to_owned),
        dimensions: assessment.score.dimensions,
    });
    let is_open = issue.closed_at.is_none();
    let is_unchanged = issue.summary.as_ref().is_some_and(|it| it.action == summary.action);
    let is_midway = is_a_reply && question.is_some() && is_unchanged;

    // A closed issue gets no assessment, lest someone dispatch it.
    let explanation = if is_open && !is_midway {
        cx.emit(assessment);
        let Some(Output::Assessment(emitted)) = cx.last_output() else { unreachable!() };
        evidence.explain(emitted)
    } else {
        evidence.explain(&Assessment { repo: item.repo.clone(), time: cx.time, ..assessment })
    };
    cx.state.put((cx.repo, &item.issue_id), explanation)?;

    let (holding, why) = if is_open {
        (concerns, "no longer holds on the latest assessment")
    } else {
        (Vec::new(), CLOSED)
    };
    concerns::announce(cx, &item.issue_id, &mut issue.raised, holding, why, question.is_some())?;
    if !is_open {
        leases::release(cx, &item.issue_id, None, "the issue was closed")?;
    }
    analyses.keep(cx, &item.issue_id, question)?;
    (issue.summary, issue.ruling) = (Some(summary), ruling);
    issue::change(cx, &item.issue_id, |stored| *stored = issue)
}

const CLOSED: &str = "ended when the issue was closed";

pub fn on_closed(cx: &mut Context, closed: &IssueClosed) -> Result<()> {
    let (time, key) = (cx.time, (cx.repo, &closed.issue_id));
    let raised = issue::change(cx, &closed.issue_id, |issue| {
        let edited_at = issue.summary.as_ref().map(|summary| summary.time);
        // A tracker may report a deletion with the time of an earlier edit.
        if edited_at > Some(time) && !closed.deleted {
            return None;
        }
        issue.closed_at = issue.closed_at.max(Some(time)).max(edited_at);
        issue.is_deleted |= closed.deleted;
        issue
            .summary
            .iter_mut()
            .filter(|_| closed.deleted)
            .for_each(|summary| summary.title.clear());
        Some(std::mem::take(&mut issue.raised))
    })?;
    let Some(mut raised) = raised else {
        return Ok(());
    };
    concerns::announce(cx, &closed.issue_id, &mut raised, Vec::new(), CLOSED, false)?;
    leases::release(cx, &closed.issue_id, None, "the issue was closed")?;
    analyses::withdraw(cx, &closed.issue_id)?;
    if closed.deleted {
        cx.state.delete::<Waiting>(key)?;
        cx.state.delete::<LatestItem>(key)?;
        cx.state.delete::<Analyses>(key)?;
        cx.state.delete::<Explanation>(key)?;
    }
    Ok(())
}

pub fn on_attempt(cx: &mut Context, change: Change, attempt: &Attempt) -> Result<()> {
    issue::change(cx, &attempt.issue_id, |issue| {
        issue.attempts.change(change, attempt);
        issue.escalation.take_if(|_| change == Change::Add && attempt.succeeded);
    })
}

/// The systems of the issue's latest assessment, if the outcome names none of its own.
pub fn likely_systems(cx: &mut Context, outcome: &Outcome) -> Result<Vec<String>> {
    if !outcome.files.is_empty() || !outcome.affected_system_node_ids.is_empty() {
        return Ok(Vec::new());
    }
    let systems =
        |issue: &Issue| issue.summary.as_ref().map(|summary| summary.likely_systems.clone());
    Ok(cx.state.read((cx.repo, &outcome.issue_id), systems)?.flatten().unwrap_or_default())
}

pub fn verdict(cx: &mut Context, outcome: &Outcome) -> Result<Verdict> {
    let is_matched =
        cx.state.read((cx.repo, &outcome.issue_id), |issue: &Issue| issue.summary.is_some())?;
    Ok(if is_matched == Some(true) { Verdict::Applied } else { Verdict::Unmatched })
}
