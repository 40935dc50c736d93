//! The one question that each issue may have put to an analyst, until it is answered or withdrawn.

use serde::{Deserialize, Serialize};

use super::contract::{Processor, Result, processor, queries};
use super::deadlines::{Deadline, DeadlineCancelled, DeadlineId, DeadlineSet};
use super::issues::{IssueDeleted, IssueEnded};
use super::projections::{self, Source};
use crate::events::{Analysis, AnalysisRequest, Layer, Timestamp};
use crate::text::shorten;

processor!(AnalysisRequests "analysis-requests" {
    Waiting: (RepoName, IssueId) "waiting" History 8,
});

pub fn declare() -> Processor {
    (declaration().on(on_wanted).on(on_unwanted).on(on_analysis).on(on_ended).on(on_deleted))
        .forwards::<AnalysisReceived>()
        .forwards::<DeadlineSet>()
        .forwards::<DeadlineCancelled>()
        .emits::<AnalysisRequest>()
        .build()
}

/// A request that has no reply yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub request: AnalysisRequest,
    /// When, by the wall clock, a person is to be asked instead.
    pub deadline: Timestamp,
}

/// A processor wants an answer. It is requested unless it is being waited for already.
pub struct AnalysisWanted(pub AnalysisRequest);

/// An issue's assessment needs no further answer.
pub struct AnalysisUnwanted {
    pub issue_id: String,
}

/// The reply that an issue was waiting for.
pub struct AnalysisReceived(pub Analysis);

impl Waiting {
    fn is_for(&self, layer: Layer, revision: &str) -> bool {
        self.request.layer == layer && self.request.revision == revision
    }

    fn deadline_id(&self) -> DeadlineId {
        DeadlineId { due: self.deadline, name: self.request.id.clone() }
    }
}

impl AnalysisReceived {
    /// The answer as `parse` reads it, or why there is none.
    pub fn read<T>(&self, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
        match (&self.0.answer, &self.0.failure) {
            (Some(answer), _) => {
                parse(answer).map_err(|fault| format!("the answer is not valid: {fault}"))
            }
            (None, failure) => Err(shorten(failure.as_deref().unwrap_or_default(), 300).into()),
        }
    }
}

fn on_wanted(cx: &mut Context, AnalysisWanted(wanted): &AnalysisWanted) -> Result<()> {
    let key = (cx.repo, &wanted.issue_id);
    if cx.state.get::<Waiting>(key)?.is_some_and(|it| it.is_for(wanted.layer, &wanted.revision)) {
        return Ok(());
    }
    stop_waiting(cx, &wanted.issue_id, |_| true)?;
    let deadline_seconds = cx.settings.analysis.deadline_seconds;
    let request = cx.emit(AnalysisRequest { deadline_seconds, ..wanted.clone() }).clone();
    let failure = request.failed(format!("no answer came within {deadline_seconds} s"));
    let deadline = Timestamp(cx.arrived_at.0 + i64::from(deadline_seconds) * 1_000_000);
    let waiting = Waiting { request, deadline };
    cx.forward(DeadlineSet(waiting.deadline_id(), Deadline::NoAnswer(failure)));
    cx.state.put(key, waiting)
}

/// A request for a retrospective stands, since a late edit of the issue does not outdate it.
fn on_unwanted(cx: &mut Context, AnalysisUnwanted { issue_id }: &AnalysisUnwanted) -> Result<()> {
    stop_waiting(cx, issue_id, |it| it.request.layer != Layer::Retrospective).map(drop)
}

fn on_ended(cx: &mut Context, IssueEnded { issue_id, .. }: &IssueEnded) -> Result<()> {
    on_unwanted(cx, &AnalysisUnwanted { issue_id: issue_id.clone() })
}

fn on_deleted(cx: &mut Context, IssueDeleted { issue_id }: &IssueDeleted) -> Result<()> {
    stop_waiting(cx, issue_id, |_| true).map(drop)
}

fn on_analysis(cx: &mut Context, reply: &Analysis) -> Result<()> {
    if stop_waiting(cx, &reply.issue_id, |it| it.is_for(reply.layer, &reply.revision))? {
        cx.forward(AnalysisReceived(reply.clone()));
    }
    Ok(())
}

/// Drops the issue's request if `is_it` says so, and gives whether it did.
fn stop_waiting(
    cx: &mut Context,
    issue_id: &str,
    is_it: impl Fn(&Waiting) -> bool,
) -> Result<bool> {
    let Some(waiting) = cx.state.get((cx.repo, issue_id))?.filter(is_it) else {
        return Ok(false);
    };
    cx.forward(DeadlineCancelled(waiting.deadline_id()));
    cx.state.delete::<Waiting>((cx.repo, issue_id)).map(|()| true)
}

queries! {
    /// The requests that no analyst has answered yet, in every workspace.
    ListWaiting {} -> Waiting = |repo, _| waiting(repo.state.source());
}

/// The requests with no reply in every workspace, the oldest first.
pub fn waiting(source: &dyn Source) -> Result<Vec<Waiting>> {
    let all = projections::across_workspaces::<Waiting>(source, None)?;
    let mut all = Vec::from_iter(all.into_iter().map(|(_, waiting)| waiting));
    all.sort_by_key(|it| it.deadline);
    Ok(all)
}
