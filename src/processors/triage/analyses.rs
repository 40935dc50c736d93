//! What has been asked of the analysts about an issue, and what they have said.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::events::{
    Analysis, AnalysisRequest, EnrichedSpec, Layer, Output, PeslAnswer, Score, SelAnswer,
    Timestamp, WorkItem, derived_id,
};
use crate::processors::projections::{self, Cache, Projections, Result, Row, Source};
use crate::processors::step::Step;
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
    pub fn anew(step: &Step, item: &WorkItem) -> Self {
        let revision =
            step.settings.analysis.enabled.then(|| derived_id(&[sel_input(item).as_bytes()]));
        Self { revision: revision.unwrap_or_default(), is_retry: true, ..Self::default() }
    }

    /// The answers that still hold for the item. Failures are forgotten, to be tried again.
    pub fn for_item(step: &mut Step, item: &WorkItem) -> Result<Self> {
        let fresh = Self::anew(step, item);
        let stored = step.state.get::<Self>((step.repo, &item.issue_id))?;
        let mut analyses = stored.filter(|it| it.revision == fresh.revision).unwrap_or(fresh);
        analyses.is_retry = false;
        analyses.sel.take_if(|reply| reply.is_err());
        analyses.pesl.take_if(|reply| reply.is_err());
        Ok(analyses)
    }

    /// The answers with this one among them, or `None` if the issue is not waiting for it.
    pub fn with_reply(step: &mut Step, reply: &Analysis) -> Result<Option<Self>> {
        let key = (step.repo, &reply.issue_id);
        let asked =
            step.state.get::<Waiting>(key)?.map(|it| (it.request.layer, it.request.revision));
        if asked != Some((reply.layer, reply.revision.clone())) {
            return Ok(None);
        }
        let mut analyses: Self = step.state.get(key)?.unwrap_or_default();
        match reply.layer {
            Layer::Sel => analyses.sel = Some(read(reply, SelAnswer::parse)),
            Layer::Pesl => analyses.pesl = Some(read(reply, PeslAnswer::parse)),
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
        step: &mut Step,
        issue_id: &str,
        question: Option<(Layer, String)>,
    ) -> Result<()> {
        let key = (step.repo, issue_id);
        let asked =
            step.state.get::<Waiting>(key)?.map(|it| (it.request.layer, it.request.revision));
        match question {
            Some((layer, _)) if asked == Some((layer, self.revision.clone())) => {}
            Some((layer, input)) => {
                let deadline_seconds = step.settings.analysis.deadline_seconds;
                let (issue_id, revision) = (issue_id.to_owned(), self.revision.clone());
                step.emit(AnalysisRequest {
                    issue_id,
                    layer,
                    revision,
                    input,
                    deadline_seconds,
                    is_retry: self.is_retry,
                    ..Default::default()
                });
                if let Some(Output::AnalysisRequest(request)) = step.last_output().cloned() {
                    let deadline =
                        Timestamp(step.arrived_at.0 + i64::from(deadline_seconds) * 1_000_000);
                    step.state.put(key, Waiting { request, deadline })?;
                }
            }
            None if asked.is_some() => step.state.delete::<Waiting>(key)?,
            None => {}
        }
        if self.revision.is_empty() { Ok(()) } else { step.state.put(key, self) }
    }
}

fn read<T>(reply: &Analysis, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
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
