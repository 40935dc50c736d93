//! Each decision that was journaled, kept until a label says whether it was right.

use serde::{Deserialize, Serialize};

use super::Context;
use super::precedents::Subject;
use crate::events::{Band, Decision, DecisionLabel, DecisionRequest, Family, Timestamp};
use crate::processors::contract::{
    Page, Projections, Result, Verdict, Window, allows, index, queries, refuse,
};
use crate::processors::projections::NameId;
use crate::statistics::Change;

/// A decision with what is needed to grade it and to learn from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Case {
    pub request_id: String,
    pub repo: String,
    pub time: Timestamp,
    /// With the evidence that Portent added, and without any message.
    pub request: DecisionRequest,
    pub result: Decision,
    pub label: Option<String>,
}

/// A case with its labelling state, keyed by request id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredCase {
    case: Case,
    /// Its repository, whatever that is called by now.
    repo: NameId,
    sequence: u64,
    subjects: Vec<Subject>,
    /// Whether an operator gave the label, in which case no later outcome or status overrides it.
    is_stated: bool,
}

pub fn keep(
    cx: &mut Context,
    id: &str,
    mut request: DecisionRequest,
    result: Decision,
    subjects: Vec<Subject>,
) -> Result<()> {
    request.context.iter_mut().for_each(|context| context.message = None);
    let case = Case {
        request_id: id.to_owned(),
        repo: cx.repo.to_owned(),
        time: cx.time,
        request,
        result,
        label: None,
    };
    if let Some(replaced) = cx.state.get::<StoredCase>(id)? {
        replaced.count_label(cx, Change::Remove)?;
        let repo = cx.state.name(replaced.repo)?;
        index::relist(&mut cx.state, (&repo, &[id]), [replaced.place(), None])?;
    }
    let repo = cx.state.intern(cx.repo)?;
    let stored = StoredCase { case, repo, sequence: cx.sequence, subjects, is_stated: false };
    index::relist(&mut cx.state, (cx.repo, &[id]), [None, stored.place()])?;
    cx.state.put(id, stored)
}

pub fn on_label(cx: &mut Context, label: &DecisionLabel) -> Result<Verdict> {
    let Some(kept) = cx.state.get::<StoredCase>(&label.request_id)? else {
        return refuse(
            "requestId",
            format!(
                "no request {:?} is in the journal; `portent decisions` lists them",
                label.request_id
            ),
        );
    };
    let family = kept.case.request.decision;
    match family.place_of(&label.label) {
        Ok(index) => StoredCase { is_stated: true, ..kept }
            .relabel(cx, Some(family.options()[index]))
            .map(|()| Verdict::Applied),
        Err(reason) => refuse("label", reason),
    }
}

/// Labels a case, if there is one, by what has happened since. `None` takes the label back.
pub fn imply(cx: &mut Context, id: &str, label: Option<&str>) -> Result<()> {
    cx.state
        .get::<StoredCase>(id)?
        .filter(|it| !it.is_stated)
        .map_or(Ok(()), |kept| kept.relabel(cx, label))
}

impl StoredCase {
    fn place(&self) -> Option<(Family, index::Rank)> {
        Some((self.case.request.decision, [index::age(self.case.time), !self.sequence]))
    }

    fn relabel(mut self, cx: &mut Context, label: Option<&str>) -> Result<()> {
        self.count_label(cx, Change::Remove)?;
        self.case.label = label.map(Into::into);
        self.count_label(cx, Change::Add)?;
        cx.state.put(self.case.request_id.clone(), self)
    }

    fn count_label(&self, cx: &mut Context, change: Change) -> Result<()> {
        let Some(is_noise) =
            self.case.label.as_deref().map(|it| matches!(it, "unrelated" | "defer"))
        else {
            return Ok(());
        };
        self.subjects.iter().try_for_each(|subject| subject.judge(&mut cx.state, change, is_noise))
    }
}

queries! {
    /// The journaled decisions with their labels, the newest first.
    ListDecisions { repo: Option<String>, decision: Option<Family> } -> DecisionReport =
        |repo, query, window| page(&mut repo.state, query, window), paged;
}

/// One row of `portent decisions`.
#[derive(Serialize, schemars::JsonSchema)]
pub struct DecisionReport {
    decision: Family,
    selected: String,
    confidence: f64,
    band: Band,
    #[serde(flatten)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    case: Case,
}

fn page(
    state: &mut Projections,
    filter: &ListDecisions,
    window: &Window,
) -> Result<Page<DecisionReport>> {
    let report = |StoredCase { case, .. }| {
        let Decision { decision, ref selected, confidence, band, .. } = case.result;
        DecisionReport { decision, selected: selected.clone(), confidence, band, case }
    };
    let page = index::page(state, &filter.repo, |_, it| Ok(allows(&filter.decision, it)), window)?;
    page.try_filter_map(|(_, id)| Ok(state.get(id.concat())?.map(report)))
}
