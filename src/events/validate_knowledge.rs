//! The rules for intelligence items and retrospectives.

use super::checks::*;
use super::*;

pub fn item(item: &mut IntelligenceItem) -> Checked {
    optional_name("title", &mut item.title)?;
    optional_name("issueId", &mut item.issue_id)?;
    optional_name("findingId", &mut item.finding_id)?;
    optional_name("agent", &mut item.agent)?;
    if item.title.is_none() && item.finding_id.is_none() {
        return Err(Refusal::field("title", "is required, unless a findingId is promoted"));
    }
    each("evidence", &mut item.evidence, limits::ITEM_LINKS, |citation| {
        name("evidenceRef", &mut citation.evidence_ref)?;
        optional_name("note", &mut citation.note)
    })?;
    content(&mut item.body, item.confidence, &mut item.scopes, &mut item.tags)
}

fn content(
    body: &mut Option<String>,
    confidence: Option<f64>,
    scopes: &mut [Scope],
    tags: &mut Vec<String>,
) -> Checked {
    body.take_if(|text| text.trim().is_empty());
    body.as_deref().map_or(Ok(()), |text| prose("body", text))?;
    amount("confidence", confidence, 1.0)?;
    names("tags", tags, limits::ITEM_LINKS)?;
    each("scopes", scopes, limits::ITEM_LINKS, |scope| match scope.scope_kind {
        ScopeKind::Repo => Ok(()),
        _ => name("scopeRef", &mut scope.scope_ref),
    })
}

fn prose(field: &str, text: &str) -> Checked {
    if text.len() > limits::PROSE_BYTES {
        return Err(Refusal::field(
            field,
            format!("is over the limit of {} KiB", limits::PROSE_BYTES >> 10),
        ));
    }
    Ok(())
}

pub fn item_status(change: &mut ItemStatusChange) -> Checked {
    name("itemId", &mut change.item_id)?;
    optional_name("approvedBy", &mut change.approved_by)?;
    optional_name("dismissedReason", &mut change.dismissed_reason)?;
    optional_name("supersededBy", &mut change.superseded_by)?;
    let required =
        |field| Err(Refusal::field(field, format!("is required when status is {}", change.status)));
    match change.status {
        ItemStatus::Candidate => {
            Err(Refusal::field("status", "an item starts as a candidate and cannot return to it"))
        }
        ItemStatus::Dismissed if change.dismissed_reason.is_none() => required("dismissedReason"),
        ItemStatus::Superseded if change.superseded_by.is_none() => required("supersededBy"),
        ItemStatus::Superseded => Ok(()),
        _ if change.merge => Err(Refusal::field("merge", "needs the status superseded")),
        _ => Ok(()),
    }
}

pub fn embedding(embedding: &mut Embedding) -> Checked {
    name("itemId", &mut embedding.item_id)?;
    name("model", &mut embedding.model)?;
    let numbers = embedding
        .numbers()
        .ok_or_else(|| Refusal::field("vector", "must be finite 32-bit numbers, in Base64"))?;
    list_length("vector", &numbers, limits::DIMENSIONS)
}

pub fn retrospective(it: &mut Retrospective) -> Checked {
    name("issueId", &mut it.issue_id)?;
    not_blank("summary", &it.summary)?;
    prose("summary", &it.summary)?;
    optional_name("outcomeClassification", &mut it.outcome_classification)?;
    each("plannedFiles", &mut it.planned_files, limits::LIST_ENTRIES, |file| {
        name("path", &mut file.path)
    })?;
    each("actualFiles", &mut it.actual_files, limits::LIST_ENTRIES, |file| {
        name("path", &mut file.path)
    })?;
    each("failures", &mut it.failures, limits::ITEM_LINKS, |failure| {
        optional_name("stage", &mut failure.stage)?;
        not_blank("message", &failure.message).and(prose("message", &failure.message))
    })?;
    it.lessons.retain(|lesson| !lesson.trim().is_empty());
    each("lessons", &mut it.lessons, limits::ITEM_LINKS, |lesson| prose("lesson", lesson))?;
    each("candidateIntelligence", &mut it.candidate_intelligence, limits::ITEM_LINKS, draft)
}

pub fn draft(draft: &mut Draft) -> Checked {
    name("title", &mut draft.title)?;
    content(&mut draft.body, draft.confidence, &mut draft.scopes, &mut draft.tags)
}
