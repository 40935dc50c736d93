//! What has been asked of the analysts about an issue, and what they have said.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::events::{
    Analysis, AnalysisRequest, EnrichedSpec, Layer, Output, PeslAnswer, Score, SelAnswer,
    Timestamp, WorkItem, derived_id,
};
use crate::processors::context::Context;
use crate::processors::projections::{self, Cache, Projections, Result, Row, Source};
use crate::text::shorten;

/// What a model is shown of a long issue, in characters.
const BODY_SHOWN: usize = 16_000;
const COMMENT_SHOWN: usize = 1000;
const ENTRIES_SHOWN: usize = 20;

/// An answer, or why there is none.
type Reply<T> = Option<Result<T, String>>;

/// By repository and issue: the replies for one revision of its text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analyses {
    revision: String,
    pub sel: Reply<SelAnswer>,
    pub pesl: Reply<PeslAnswer>,
    pub model: Option<String>,
    is_retry: bool,
}

impl Row for Analyses {
    const TABLE: &str = "analyses";
    const CACHED: bool = false;
}

/// A request that has no reply yet. By repository and issue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub request: AnalysisRequest,
    /// When, by the wall clock, a person is to be asked instead.
    pub deadline: Timestamp,
}

impl Row for Waiting {
    const TABLE: &str = "waiting";
    const CACHED: bool = false;
}

impl Analyses {
    /// No answers, so that each is asked for again. The analyst's cache has those that would not change.
    pub fn anew(cx: &Context, item: &WorkItem) -> Self {
        let revision =
            cx.settings.analysis.enabled.then(|| derived_id(&[sel_input(item).as_bytes()]));
        Self { revision: revision.unwrap_or_default(), is_retry: true, ..Self::default() }
    }

    /// The answers and failures that still hold for the item.
    pub fn stored(cx: &mut Context, item: &WorkItem) -> Result<Self> {
        let fresh = Self::anew(cx, item);
        let stored = cx.state.get::<Self>((cx.repo, &item.issue_id))?;
        Ok(Self {
            is_retry: false,
            ..stored.filter(|it| it.revision == fresh.revision).unwrap_or(fresh)
        })
    }

    /// The same, with the failures forgotten, to be tried again.
    pub fn for_item(cx: &mut Context, item: &WorkItem) -> Result<Self> {
        let mut analyses = Self::stored(cx, item)?;
        analyses.sel.take_if(|reply| reply.is_err());
        analyses.pesl.take_if(|reply| reply.is_err());
        Ok(analyses)
    }

    /// The answers with this one among them, or `None` if the issue is not waiting for it.
    pub fn with_reply(cx: &mut Context, reply: &Analysis) -> Result<Option<Self>> {
        let key = (cx.repo, &reply.issue_id);
        if !is_awaited(cx, reply)? {
            return Ok(None);
        }
        let mut analyses: Self = cx.state.get(key)?.unwrap_or_default();
        match reply.layer {
            Layer::Sel => analyses.sel = Some(read_reply(reply, SelAnswer::parse)),
            Layer::Pesl => analyses.pesl = Some(read_reply(reply, PeslAnswer::parse)),
            _ => return Ok(None),
        }
        analyses.model = reply.model.clone().or(analyses.model);
        Ok(Some(analyses))
    }

    /// Why an analysis failed, if one did.
    pub fn failure(&self) -> Option<&str> {
        let sel = self.sel.as_ref().and_then(|reply| reply.as_ref().err());
        sel.or(self.pesl.as_ref().and_then(|reply| reply.as_ref().err())).map(String::as_str)
    }

    /// Keeps the answers, and asks the `question` unless it has been asked already.
    pub fn keep(
        self,
        cx: &mut Context,
        issue_id: &str,
        question: Option<(Layer, String)>,
    ) -> Result<()> {
        let key = (cx.repo, issue_id);
        match question {
            Some(question) => ask(cx, issue_id, question, self.revision.clone(), self.is_retry)?,
            None => withdraw(cx, issue_id)?,
        }
        if self.revision.is_empty() { Ok(()) } else { cx.state.put(key, self) }
    }
}

fn asked(cx: &mut Context, issue_id: &str) -> Result<Option<(Layer, String)>> {
    let waiting = cx.state.get::<Waiting>((cx.repo, issue_id))?;
    Ok(waiting.map(|it| (it.request.layer, it.request.revision)))
}

/// Emits a request and waits for its reply, unless that is being waited for already.
pub fn ask(
    cx: &mut Context,
    issue_id: &str,
    (layer, input): (Layer, String),
    revision: String,
    is_retry: bool,
) -> Result<()> {
    if asked(cx, issue_id)? == Some((layer, revision.clone())) {
        return Ok(());
    }
    let deadline_seconds = cx.settings.analysis.deadline_seconds;
    cx.emit(AnalysisRequest {
        issue_id: issue_id.to_owned(),
        layer,
        revision,
        input,
        deadline_seconds,
        is_retry,
        ..Default::default()
    });
    let Some(Output::AnalysisRequest(request)) = cx.last_output().cloned() else { unreachable!() };
    let deadline = Timestamp(cx.arrived_at.0 + i64::from(deadline_seconds) * 1_000_000);
    cx.state.put((cx.repo, issue_id), Waiting { request, deadline })
}

/// Stops waiting for any reading of the issue. A retrospective outlives a late edit.
pub fn withdraw(cx: &mut Context, issue_id: &str) -> Result<()> {
    match asked(cx, issue_id)? {
        None | Some((Layer::Retrospective, _)) => Ok(()),
        Some(_) => cx.state.delete::<Waiting>((cx.repo, issue_id)),
    }
}

fn is_awaited(cx: &mut Context, reply: &Analysis) -> Result<bool> {
    Ok(asked(cx, &reply.issue_id)? == Some((reply.layer, reply.revision.clone())))
}

/// Whether the reply was being waited for.
pub fn stop_waiting(cx: &mut Context, reply: &Analysis) -> Result<bool> {
    let is_awaited = is_awaited(cx, reply)?;
    if is_awaited {
        cx.state.delete::<Waiting>((cx.repo, &reply.issue_id))?;
    }
    Ok(is_awaited)
}

pub fn read_reply<T>(reply: &Analysis, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
    match (&reply.answer, &reply.failure) {
        (Some(answer), _) => {
            parse(answer).map_err(|fault| format!("the answer is not valid: {fault}"))
        }
        (None, failure) => Err(shorten(failure.as_deref().unwrap_or_default(), 300).into_owned()),
    }
}

/// It holds no time and no state, so that a mere change of those needs no new answer.
pub fn sel_input(item: &WorkItem) -> String {
    let first = |list: &[String]| list.iter().take(ENTRIES_SHOWN).cloned().collect::<Vec<_>>();
    let latest = &item.comments[item.comments.len().saturating_sub(ENTRIES_SHOWN / 2)..];
    let input = json!({
        "repository": item.repo.to_lowercase(),
        "issue": item.issue_id,
        "source": item.source,
        "title": shorten(&item.title, 500),
        "description": item.body.as_deref().map(|body| shorten(body, BODY_SHOWN)),
        "labels": first(&item.labels),
        "taskType": item.task_type,
        "priority": item.priority.as_deref().map(|it| shorten(it, 100)),
        "files": first(&item.files),
        "systems": first(&item.systems),
        "linkedItems": first(&item.linked_items),
        "comments": latest.iter().map(|it| shorten(it, COMMENT_SHOWN)).collect::<Vec<_>>(),
    });
    input.to_string()
}

pub fn pesl_input(spec: &EnrichedSpec, score: &Score) -> String {
    let shown =
        EnrichedSpec { assumptions: Vec::new(), initial_complexity_hints: None, ..spec.clone() };
    // Rounded, so that the slow ageing of a score does not defeat the analyst's cache.
    let overall = (score.overall * 10.0).round() / 10.0;
    let complexity = json!({ "overall": overall, "riskLevel": score.risk_level, "blastRadius": score.blast_radius });
    json!({ "specification": shown, "complexity": complexity }).to_string()
}

/// The requests with no reply in every workspace, the oldest first.
pub fn waiting(source: &dyn Source) -> Result<Vec<Waiting>> {
    let (mut cache, mut all) = (Cache::new(0), Vec::new());
    for workspace in projections::workspaces(source)? {
        let found =
            Projections::new(&mut cache, source, &workspace).scan::<Waiting>((), usize::MAX)?;
        all.extend(found.into_iter().map(|it| it.row));
    }
    all.sort_by_key(|it| it.deadline);
    Ok(all)
}
