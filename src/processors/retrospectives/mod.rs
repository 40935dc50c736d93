//! The review of an issue that is done. An agent's review overrides an analyst's, which overrides
//! the one that is written from the issue's history.

mod story;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::analysis_requests::{AnalysisReceived, AnalysisWanted};
use super::attempt::AttemptAdded;
use super::contract::{IssueKey, Processor, Result, Verdict, processor, queries, refuse};
use super::issues::{self, Issue, IssueEnded};
use super::knowledge::{self, ItemObserved, Witness};
use super::{systems, timeline};
use crate::events::{
    AnalysisRequest, Draft, FileAction, ItemSource, Layer, Retrospective, RetrospectiveAnswer,
    Setback, Timestamp, derived_id, vocabulary,
};
use crate::text::shorten;

processor!(Retrospectives "retrospectives" {
    Review: (RepoName, IssueId) "retrospectives" History 36,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_retrospective)
        .on(on_ended)
        .on(on_attempt)
        .on(on_reply)
        .forwards::<ItemObserved>()
        .forwards::<AnalysisWanted>()
        .build()
}

const ENTRIES_READ: usize = 1000;
/// What an analyst is shown, in characters and in entries.
const BODY_SHOWN: usize = 8000;
const ENTRIES_SHOWN: usize = 40;

vocabulary! {
    /// Who wrote a retrospective.
    Author {
        History = "history",
        Analyst = "analyst",
        Agent = "agent",
    }
}

type Files = BTreeMap<String, FileAction>;

/// The review of an issue that is done.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    id: String,
    repo: String,
    issue_id: String,
    author: Author,
    /// Free text.
    outcome_classification: String,
    summary: String,
    planned_files: Files,
    actual_files: Files,
    planned_actual_delta: Delta,
    failures: Vec<Setback>,
    lessons: Vec<String>,
    candidate_intelligence: Vec<Draft>,
    /// Why the analyst that was asked did not write it.
    analysis_failure: Option<String>,
    created_at: Timestamp,
}

/// How the files that were changed differ from those that were planned.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Delta {
    matched: Vec<String>,
    unplanned: Vec<String>,
    untouched: Vec<String>,
    action_changed: Vec<ChangedAction>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct ChangedAction {
    path: String,
    planned: FileAction,
    actual: FileAction,
}

impl Delta {
    fn between(planned: &Files, actual: &Files) -> Self {
        let untouched =
            planned.keys().filter(|path| !actual.contains_key(*path)).cloned().collect();
        let mut delta = Self { untouched, ..Self::default() };
        for (path, actual) in actual.clone() {
            match planned.get(&path) {
                None => delta.unplanned.push(path),
                Some(&planned) if planned == actual => delta.matched.push(path),
                Some(&planned) => {
                    delta.action_changed.push(ChangedAction { path, planned, actual })
                }
            }
        }
        delta
    }
}

queries! {
    /// An issue's retrospective, if it has one.
    GetRetrospective(IssueKey) -> Review =
        |repo, Self(key)| Ok(Vec::from_iter(repo.state.get((repo.name, &key.issue))?));
}

fn from_history(cx: &mut Context, issue_id: &str) -> Result<Review> {
    let entries = timeline::entries(&mut cx.state, (cx.repo, issue_id), ENTRIES_READ)?;
    Ok(Review { issue_id: issue_id.to_owned(), ..story::review(&entries) })
}

fn on_ended(cx: &mut Context, ended: &IssueEnded) -> Result<()> {
    refresh(cx, &ended.issue_id, ended.was_open)
}

fn on_attempt(cx: &mut Context, added: &AttemptAdded) -> Result<()> {
    if let Some(moved) = added.moved_from()
        && cx
            .state
            .get((cx.repo, &moved.issue_id))?
            .is_some_and(|it: Review| it.author == Author::History)
    {
        from_history(cx, &moved.issue_id).and_then(|review| write(cx, review))?;
    }
    refresh(cx, &added.attempt.issue_id, false)
}

/// Writes a closed issue's review from its history, unless a better author has written one.
fn refresh(cx: &mut Context, issue_id: &str, has_just_closed: bool) -> Result<()> {
    let key = (cx.repo, issue_id);
    let standing =
        |it: &Issue| it.closed_at.map(|_| (it.is_deleted, it.attempts.counts.total() > 0));
    let was_attempted = match cx.state.read(key, standing)?.flatten() {
        None => return Ok(()),
        Some((true, _)) => return cx.state.delete::<Review>(key),
        Some((false, was_attempted)) => was_attempted,
    };
    let author = cx.state.get::<Review>(key)?.map(|it| it.author);
    let may_replace =
        author < Some(Author::Analyst) || (has_just_closed && author == Some(Author::Analyst));
    if !may_replace || !(was_attempted || has_just_closed) {
        return Ok(());
    }
    let review = from_history(cx, issue_id)?;
    // Skip issues that arrived closed, or importing a tracker would cost a model call for each.
    if has_just_closed
        && was_attempted
        && cx.settings.analysis.enabled
        && cx.settings.knowledge.analyst_retrospectives
    {
        let input = question(cx, &review)?;
        let revision = derived_id(&[input.as_bytes()]);
        let (issue_id, layer) = (issue_id.to_owned(), Layer::Retrospective);
        cx.forward(AnalysisWanted(AnalysisRequest {
            issue_id,
            layer,
            revision,
            input,
            ..Default::default()
        }));
    }
    write(cx, review)
}

fn question(cx: &mut Context, review: &Review) -> Result<String> {
    let item = issues::latest_item(&mut cx.state, (cx.repo, &review.issue_id))?.unwrap_or_default();
    let entries = timeline::entries(&mut cx.state, (cx.repo, &review.issue_id), ENTRIES_SHOWN)?;
    let few = |list: &[String]| list[..list.len().min(ENTRIES_SHOWN)].to_vec();
    let history = entries.iter().map(
        |it| json!({ "what": it.kind, "name": it.name, "who": it.actor, "reasons": it.reasons }),
    );
    let Delta { matched, unplanned, untouched, .. } = &review.planned_actual_delta;
    let input = json!({
        "repository": cx.repo,
        "title": shorten(&item.title, 500),
        "description": item.body.as_deref().map(|body| shorten(body, BODY_SHOWN)),
        "outcome": review.summary,
        "files": { "asPlanned": few(matched), "unplanned": few(unplanned), "plannedButUntouched": few(untouched) },
        "history": Vec::from_iter(history),
    });
    Ok(input.to_string())
}

fn on_reply(cx: &mut Context, received @ AnalysisReceived(reply): &AnalysisReceived) -> Result<()> {
    let stored = cx.state.get::<Review>((cx.repo, &reply.issue_id))?;
    let Some(review) =
        stored.filter(|it| it.author == Author::History && reply.layer == Layer::Retrospective)
    else {
        return Ok(());
    };
    match received.read(RetrospectiveAnswer::parse) {
        Err(failure) => cx
            .state
            .put((cx.repo, &reply.issue_id), Review { analysis_failure: Some(failure), ..review }),
        Ok(answer) => {
            let drafts = [answer.drafts(), review.candidate_intelligence.clone()].concat();
            let RetrospectiveAnswer { summary, lessons, .. } = answer;
            write(
                cx,
                Review {
                    author: Author::Analyst,
                    summary,
                    lessons,
                    candidate_intelligence: drafts,
                    ..review
                },
            )
        }
    }
}

/// What the agent leaves out is taken from the issue's history.
fn on_retrospective(cx: &mut Context, sent: &Retrospective) -> Result<Verdict> {
    let is_done =
        |it: &Issue| !it.is_deleted && (it.closed_at.is_some() || it.attempts.counts.successes > 0);
    if cx.state.read((cx.repo, &sent.issue_id), is_done)? != Some(true) && !cx.was_taken {
        let reason = format!(
            "{}#{} is not done; close it or report a successful outcome first",
            cx.repo, sent.issue_id
        );
        return refuse("issueId", reason);
    }
    let (known, sent) = (from_history(cx, &sent.issue_id)?, sent.clone());
    let or_known = |given: Files, known| if given.is_empty() { known } else { given };
    let planned_files =
        sent.planned_files.iter().map(|it| (systems::clean_path(&it.path), it.action));
    let actual_files =
        sent.actual_files.iter().map(|it| (systems::clean_path(&it.path), it.action));
    let review = Review {
        author: Author::Agent,
        outcome_classification: sent.outcome_classification.unwrap_or(known.outcome_classification),
        summary: sent.summary,
        planned_files: or_known(planned_files.collect(), known.planned_files),
        actual_files: or_known(actual_files.collect(), known.actual_files),
        failures: if sent.failures.is_empty() { known.failures } else { sent.failures },
        lessons: sent.lessons,
        candidate_intelligence: sent.candidate_intelligence,
        ..known
    };
    write(cx, review).map(|()| Verdict::Applied)
}

fn write(cx: &mut Context, mut review: Review) -> Result<()> {
    review.id = derived_id(&[cx.repo.as_bytes(), review.issue_id.as_bytes()])[..16].to_owned();
    (review.repo, review.created_at) = (cx.repo.to_owned(), cx.time);
    review.planned_actual_delta = Delta::between(&review.planned_files, &review.actual_files);
    let witness = Witness {
        issue_id: Some(review.issue_id.clone()),
        source: ItemSource::Retrospective,
        source_id: Some(review.id.clone()),
        citations: Vec::new(),
    };
    let note = |lesson: &String| {
        let title = knowledge::item_title(lesson);
        Draft { body: (title != lesson.trim()).then(|| lesson.clone()), title, ..Draft::default() }
    };
    for draft in
        review.candidate_intelligence.iter().cloned().chain(review.lessons.iter().map(note))
    {
        cx.forward(ItemObserved(draft, witness.clone()));
    }
    cx.state.put((cx.repo, review.issue_id.clone()), review)
}
