//! What has been asked of the analysts about an issue, and what they have said.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Context;
use crate::events::{
    AnalysisRequest, EnrichedSpec, Layer, PeslAnswer, Score, SelAnswer, WorkItem, derived_id,
};
use crate::processors::analysis_requests::{AnalysisReceived, AnalysisUnwanted, AnalysisWanted};
use crate::processors::contract::Result;
use crate::text::shorten;

/// What a model is shown of a long issue, in characters.
const BODY_SHOWN: usize = 16_000;
const COMMENT_SHOWN: usize = 1000;
const ENTRIES_SHOWN: usize = 20;

/// An answer, or why there is none.
type Reply<T> = Option<Result<T, String>>;

/// The analyst's replies for one revision of an issue's text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analyses {
    revision: String,
    pub sel: Reply<SelAnswer>,
    pub pesl: Reply<PeslAnswer>,
    pub model: Option<String>,
    is_retry: bool,
}

impl Analyses {
    /// Starts with no answers, so that all are asked again. The analyst may answer from its cache.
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

    /// As [`stored`](Self::stored), but drops failed replies so that they are asked for again.
    pub fn for_item(cx: &mut Context, item: &WorkItem) -> Result<Self> {
        let mut analyses = Self::stored(cx, item)?;
        analyses.sel.take_if(|reply| reply.is_err());
        analyses.pesl.take_if(|reply| reply.is_err());
        Ok(analyses)
    }

    /// The stored answers with this reply added, or `None` if the reply is neither SEL nor PESL.
    pub fn with_reply(cx: &mut Context, received: &AnalysisReceived) -> Result<Option<Self>> {
        let AnalysisReceived(reply) = received;
        let mut analyses: Self = cx.state.get((cx.repo, &reply.issue_id))?.unwrap_or_default();
        match reply.layer {
            Layer::Sel => analyses.sel = Some(received.read(SelAnswer::parse)),
            Layer::Pesl => analyses.pesl = Some(received.read(PeslAnswer::parse)),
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
        let (issue_id, revision, is_retry) =
            (issue_id.to_owned(), self.revision.clone(), self.is_retry);
        match question {
            Some((layer, input)) => cx.forward(AnalysisWanted(AnalysisRequest {
                issue_id,
                layer,
                revision,
                input,
                is_retry,
                ..Default::default()
            })),
            None => cx.forward(AnalysisUnwanted { issue_id }),
        }
        if self.revision.is_empty() { Ok(()) } else { cx.state.put(key, self) }
    }
}

/// The analyst's SEL input. It omits times and state, so that changing them needs no new answer.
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
