//! Assesses work items, follows each issue's attempts, and advises after a failure.

mod analyses;
mod assess;
pub(super) mod attention;
mod clues;
mod concerns;
mod dossier;
mod enrich;
mod explanation;
mod harness_wording;
mod history;
mod issue;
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
pub use dossier::Dossier;
pub use enrich::{enrich, system_called};
pub use explanation::explanations;
pub use issue::{Issue, IssueReport, Totals, likely_files, report};
pub use mentions::written_paths;
pub use prose::pattern;
pub use reading::Reading;
pub use retry::advise;
pub use score::{FULL_REACH, overall};
pub use simulate::{simulate, simulation_tier};

use super::observation::Observation;
use super::outcomes::Attempt;
use super::projections::Result;
use super::step::Step;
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

pub fn on_work_item(step: &mut Step, sent: &WorkItem) -> Result<()> {
    let key = (step.repo, &sent.issue_id);
    let mut issue: Issue = step.state.get(key)?.unwrap_or_default();
    if issue.is_deleted && issue.closed_at >= Some(step.time) {
        return Ok(());
    }
    let item = &match step.state.get::<LatestItem>(key)? {
        Some(LatestItem(stored)) if issue::is_echo(sent, &stored) => return Ok(()),
        // An edit that arrives late must not bring back old text, so the newest version is assessed.
        Some(LatestItem(newer)) if newer.time > sent.time => issue::completed(newer, sent),
        Some(LatestItem(older)) => issue::completed(sent.clone(), &older),
        None => sent.clone(),
    };
    step.state.put(key, LatestItem(item.clone()))?;
    issue.is_deleted = false;
    issue
        .closed_at
        .take_if(|closed_at| *closed_at <= step.time && !sent.omitted.contains(&ItemField::Closed));
    if item.closed {
        issue.closed_at = issue.closed_at.max(item.time);
    }
    let analyses = Analyses::for_item(step, item)?;
    judge(step, item, issue, analyses, false)
}

pub fn on_reassess(step: &mut Step, again: &Reassess) -> Result<Verdict> {
    let Some((item, issue)) = open_issue(step, &again.issue_id)? else {
        return Ok(not_open(step, &again.issue_id));
    };
    let analyses = Analyses::anew(step, &item);
    judge(step, &item, issue, analyses, false).map(|()| Verdict::Applied)
}

pub fn on_ruling(step: &mut Step, ruling: &Ruling) -> Result<Verdict> {
    let Some((item, issue)) = open_issue(step, &ruling.issue_id)? else {
        return Ok(not_open(step, &ruling.issue_id));
    };
    let issue = Issue { ruling: Some(Ruled::of(ruling, &item)), escalation: None, ..issue };
    let analyses = Analyses::stored(step, &item)?;
    judge(step, &item, issue, analyses, false).map(|()| Verdict::Applied)
}

fn not_open(step: &Step, issue_id: &str) -> Verdict {
    Verdict::Refused(Refusal::field(
        "issueId",
        format!("{} has no open issue {issue_id:?}", step.repo),
    ))
}

pub fn is_open(step: &mut Step, issue_id: &str) -> Result<bool> {
    Ok(step.state.read((step.repo, issue_id), Issue::is_open)? == Some(true))
}

pub fn latest_item(step: &mut Step, issue_id: &str) -> Result<Option<WorkItem>> {
    Ok(step.state.get::<LatestItem>((step.repo, issue_id))?.map(|it| it.0))
}

pub fn on_analysis(step: &mut Step, reply: &Analysis) -> Result<()> {
    match (Analyses::with_reply(step, reply)?, open_issue(step, &reply.issue_id)?) {
        (Some(analyses), Some((item, issue))) => judge(step, &item, issue, analyses, true),
        _ => Ok(()),
    }
}

/// An attempt never reported, so an issue that was waiting for it is assessed again.
pub fn on_abandoned(step: &mut Step, issue_id: &str) -> Result<()> {
    match open_issue(step, issue_id)? {
        Some((item, issue)) if issue.is_held_back() => {
            let analyses = Analyses::stored(step, &item)?;
            judge(step, &item, issue, analyses, false)
        }
        _ => Ok(()),
    }
}

/// Nothing is emitted: a second dispatch beside the retry advice could start two agents.
pub fn on_released(step: &mut Step, issue_id: &str) -> Result<()> {
    if step.state.read((step.repo, issue_id), Issue::is_held_back)? != Some(true) {
        return Ok(());
    }
    issue::change(step, issue_id, |issue| {
        issue.brief.iter_mut().for_each(|it| it.action = it.once_free.take().unwrap_or(it.action));
    })
}

fn open_issue(step: &mut Step, issue_id: &str) -> Result<Option<(WorkItem, Issue)>> {
    let issue = step.state.get::<Issue>((step.repo, issue_id))?.filter(Issue::is_open);
    Ok(latest_item(step, issue_id)?.zip(issue))
}

/// Assesses the item, says what there is to say, and remembers it.
fn judge(
    step: &mut Step,
    item: &WorkItem,
    mut issue: Issue,
    analyses: Analyses,
    is_a_reply: bool,
) -> Result<()> {
    let now = item.time.filter(|_| step.settings.harness.age_from_item).unwrap_or(step.now);
    let lease = leases::holder(&mut step.state, (step.repo, &item.issue_id), step.now)?;
    let Judgement { assessment, concerns, brief, evidence, question, ruling } =
        assess::assess(&mut step.repository().as_of(now), item, &issue, &analyses, lease)?;
    forecast::on_assessed(step, &item.issue_id, &brief.traits)?;
    step.observe(|repo| Observation::Assessed {
        issue: [repo, &item.issue_id].map(str::to_owned),
        dimensions: assessment.score.dimensions,
    });
    let is_open = issue.closed_at.is_none();
    let is_unchanged = issue.brief.as_ref().is_some_and(|it| it.action == brief.action);
    let is_midway = is_a_reply && question.is_some() && is_unchanged;

    // A closed issue gets no assessment, lest someone dispatch it.
    let explanation = if is_open && !is_midway {
        step.emit(assessment);
        let Some(Output::Assessment(emitted)) = step.last_output() else { unreachable!() };
        evidence.explain(emitted)
    } else {
        evidence.explain(&Assessment { repo: item.repo.clone(), time: step.time, ..assessment })
    };
    step.state.put((step.repo, &item.issue_id), explanation)?;

    let (holding, why) = if is_open {
        (concerns, "no longer holds on the latest assessment")
    } else {
        (Vec::new(), CLOSED)
    };
    concerns::announce(step, &item.issue_id, &mut issue.raised, holding, why, question.is_some())?;
    if !is_open {
        leases::release(step, &item.issue_id, None, "the issue was closed")?;
    }
    analyses.keep(step, &item.issue_id, question)?;
    (issue.brief, issue.ruling) = (Some(brief), ruling);
    issue::change(step, &item.issue_id, |stored| *stored = issue)
}

const CLOSED: &str = "ended when the issue was closed";

pub fn on_closed(step: &mut Step, closed: &IssueClosed) -> Result<()> {
    let (time, key) = (step.time, (step.repo, &closed.issue_id));
    let raised = issue::change(step, &closed.issue_id, |issue| {
        let edited_at = issue.brief.as_ref().map(|brief| brief.time);
        // A tracker may report a deletion with the time of an earlier edit.
        if edited_at > Some(time) && !closed.deleted {
            return None;
        }
        issue.closed_at = issue.closed_at.max(Some(time)).max(edited_at);
        issue.is_deleted |= closed.deleted;
        issue.brief.iter_mut().filter(|_| closed.deleted).for_each(|brief| brief.title.clear());
        Some(std::mem::take(&mut issue.raised))
    })?;
    let Some(mut raised) = raised else {
        return Ok(());
    };
    concerns::announce(step, &closed.issue_id, &mut raised, Vec::new(), CLOSED, false)?;
    leases::release(step, &closed.issue_id, None, "the issue was closed")?;
    analyses::withdraw(step, &closed.issue_id)?;
    if closed.deleted {
        step.state.delete::<Waiting>(key)?;
        step.state.delete::<LatestItem>(key)?;
        step.state.delete::<Analyses>(key)?;
        step.state.delete::<Explanation>(key)?;
    }
    Ok(())
}

pub fn on_attempt(step: &mut Step, change: Change, attempt: &Attempt) -> Result<()> {
    issue::change(step, &attempt.issue_id, |issue| {
        issue.attempts.change(change, attempt);
        issue.escalation.take_if(|_| change == Change::Add && attempt.succeeded);
    })
}

/// The systems of the issue's latest assessment, if the outcome names none of its own.
pub fn likely_systems(step: &mut Step, outcome: &Outcome) -> Result<Vec<String>> {
    if !outcome.files.is_empty() || !outcome.affected_system_node_ids.is_empty() {
        return Ok(Vec::new());
    }
    let systems = |issue: &Issue| issue.brief.as_ref().map(|brief| brief.likely_systems.clone());
    Ok(step.state.read((step.repo, &outcome.issue_id), systems)?.flatten().unwrap_or_default())
}

pub fn verdict(step: &mut Step, outcome: &Outcome) -> Result<Verdict> {
    let is_matched =
        step.state.read((step.repo, &outcome.issue_id), |issue: &Issue| issue.brief.is_some())?;
    Ok(if is_matched == Some(true) { Verdict::Applied } else { Verdict::Unmatched })
}
