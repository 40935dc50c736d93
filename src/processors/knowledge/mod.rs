//! Repository intelligence: items, the issues that corroborate them, and their lifecycle.

pub(super) mod briefing;
mod item;
mod relevance;
pub(super) mod report;
pub(super) mod search;

use serde::{Deserialize, Serialize};

pub use relevance::{Topic, relevant};
pub use search::Vector;

use super::contract::{Processor, Projections, Result, Verdict, processor, refuse};
use super::findings;
use super::renames::RepoRenamed;
use crate::events::{
    Citation, Draft, Embedding, EvidenceType, IntelligenceItem, ItemSource, ItemStatus,
    ItemStatusChange, Scope, item_id, limits,
};
use crate::text::shorten;
use item::Item;

processor!(Knowledge "knowledge" {
    Item: (Text) "items" History 27,
    ItemIndexEntry: (RepoName, Text) "item-index" History 28,
    relevance::Served: (RepoName, Text, Text, Text) "served-items" History 29,
    relevance::Serving: (RepoName) "serving" Aggregates 22,
    Vector: (Text) "embeddings" History 30,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_item)
        .on(on_observed)
        .on(on_status_change)
        .on(on_embedding)
        .on(on_repo_renamed)
        .build()
}

const AUTOMATIC: &str = "auto:retrospector";

/// Lists an item's id under its repository.
#[derive(Clone, Serialize, Deserialize)]
struct ItemIndexEntry;

/// Who reported an item, and the evidence that they cite.
#[derive(Clone)]
pub struct Witness {
    pub issue_id: Option<String>,
    pub source: ItemSource,
    /// The id of the finding or the retrospective.
    pub source_id: Option<String>,
    pub citations: Vec<Citation>,
}

/// A retrospective proposed a knowledge item.
pub struct ItemObserved(pub Draft, pub Witness);

fn on_observed(cx: &mut Context, ItemObserved(draft, witness): &ItemObserved) -> Result<()> {
    observe(cx, draft, witness.clone())
}

fn on_item(cx: &mut Context, sent: &IntelligenceItem) -> Result<Verdict> {
    let IntelligenceItem {
        kind,
        title,
        body,
        confidence,
        scopes,
        tags,
        evidence,
        issue_id,
        finding_id,
        agent,
        ..
    } = sent.clone();
    let mut draft = Draft {
        kind,
        title: title.unwrap_or_default(),
        body,
        confidence,
        scopes,
        tags,
        should_promote: false,
    };
    let source = if agent.is_some() { ItemSource::Agent } else { ItemSource::Human };
    let mut witness = Witness { issue_id, source, source_id: finding_id, citations: evidence };
    if let Some(id) = &witness.source_id {
        let Some(finding) = findings::finding(&mut cx.repository(), id)? else {
            return refuse("findingId", format!("{} has no finding {id:?}", cx.repo));
        };
        if draft.title.is_empty() {
            draft.title = item_title(&finding.title);
        }
        let told =
            Vec::from_iter([finding.description, finding.recommendation].into_iter().flatten())
                .join("\n\n");
        draft.body = draft
            .body
            .or((!told.is_empty()).then(|| shorten(&told, limits::PROSE_BYTES / 4).into_owned()));
        if draft.scopes.is_empty() {
            draft.scopes.extend(finding.file_path.as_deref().map(Scope::file));
        }
        (witness.source, witness.issue_id) =
            (ItemSource::Finding, finding.issue_id.or(witness.issue_id));
    }
    observe(cx, &draft, witness).map(|()| Verdict::Applied)
}

/// The title of an item that is made from other text.
pub fn item_title(text: &str) -> String {
    shorten(text.trim(), 200).into_owned()
}

/// Creates or corroborates the item, and approves it if it qualifies for automatic promotion.
fn observe(cx: &mut Context, draft: &Draft, mut witness: Witness) -> Result<()> {
    let id = item_id(cx.repo, draft.kind, &draft.title);
    let old = surviving(&mut cx.state, &id)?;
    let mut item = old.clone().unwrap_or_else(|| Item::new(id, cx.repo, draft, &witness, cx.time));

    let source_type = if witness.source == ItemSource::Finding {
        EvidenceType::Finding
    } else {
        EvidenceType::Retrospective
    };
    for (evidence_type, reference) in
        [(EvidenceType::Issue, &witness.issue_id), (source_type, &witness.source_id)]
    {
        witness.citations.extend(reference.clone().map(|evidence_ref| Citation {
            evidence_type,
            evidence_ref,
            note: None,
        }));
    }
    witness.citations.into_iter().for_each(|citation| item.cite(citation, cx.time));
    if item.status.is_live() {
        item.corroborate(draft, witness.issue_id.unwrap_or_default(), cx.time);
        let rules = &cx.settings.knowledge;
        if rules.auto_promote && item.status == ItemStatus::Candidate && item.witnesses.len() > 1 {
            item.status = ItemStatus::Observed;
        }
        if rules.auto_promote
            && draft.should_promote
            && item.status != ItemStatus::Approved
            && item.witnesses.len() >= rules.min_observation_count as usize
            && item.confidence(&mut cx.repository().as_of(item.last_observed_at))?
                >= rules.confidence_threshold
        {
            item.approve(AUTOMATIC, cx.time);
        }
    }
    replace(cx, old.as_ref(), item)
}

/// The item, or the one that it was merged into.
fn surviving(state: &mut Projections, id: &str) -> Result<Option<Item>> {
    let mut item = state.get::<Item>(id)?;
    // A merge needs a live target and ends its source, so there can be no loop.
    while let Some(target) =
        item.as_ref().filter(|it| it.is_merged).and_then(|it| it.superseded_by.clone())
    {
        item = state.get(target)?;
    }
    Ok(item)
}

fn on_status_change(cx: &mut Context, change: &ItemStatusChange) -> Result<Verdict> {
    use ItemStatus::*;
    let (id, status) = (&change.item_id, change.status);
    let Some(old) = cx.state.get::<Item>(id)? else {
        return refuse(
            "itemId",
            format!("there is no item {id:?}; `portent knowledge` lists them"),
        );
    };
    let mut new = Item { status, ..old.clone() };
    match status {
        Approved => new.approve(change.approved_by.as_deref().unwrap_or("operator"), cx.time),
        Dismissed => new.dismissed_reason.clone_from(&change.dismissed_reason),
        Superseded => {
            (new.superseded_by, new.is_merged) = (change.superseded_by.clone(), change.merge)
        }
        Candidate | Observed | Proposed => {}
    }
    if (status, &new.dismissed_reason, &new.superseded_by, new.is_merged)
        == (old.status, &old.dismissed_reason, &old.superseded_by, old.is_merged)
    {
        return Ok(Verdict::Applied);
    }
    if !old.status.is_live() && !cx.was_taken {
        return refuse("status", format!("item {id} is already {}, which is final", old.status));
    }
    if status < old.status && !cx.was_taken {
        return refuse(
            "status",
            format!("item {id} is {}, and cannot go back to {status}", old.status),
        );
    }
    if let Some(other) = &new.superseded_by {
        let target = match cx.state.get::<Item>(other)?.filter(|it| it.repo == old.repo) {
            _ if other == id => {
                return refuse("supersededBy", "an item cannot replace itself");
            }
            None => return refuse("supersededBy", format!("{} has no item {other:?}", old.repo)),
            Some(it) if !it.status.is_live() => {
                return refuse("supersededBy", format!("item {other} is itself {}", it.status));
            }
            Some(it) => it,
        };
        if new.is_merged {
            replace(cx, Some(&target), target.clone().absorbing(&old))?;
        }
    }
    replace(cx, Some(&old), new).map(|()| Verdict::Applied)
}

fn on_embedding(cx: &mut Context, embedding: &Embedding) -> Result<Verdict> {
    let id = &embedding.item_id;
    if cx.state.get::<Item>(id)?.is_none() {
        return refuse("itemId", format!("there is no item {id:?}"));
    }
    let vector =
        Vector { model: embedding.model.clone(), numbers: embedding.numbers().unwrap_or_default() };
    cx.state.put(id, vector).map(|()| Verdict::Applied)
}

fn on_repo_renamed(cx: &mut Context, _: &RepoRenamed) -> Result<()> {
    let mut own = items(&mut cx.state, Some(&cx.repo.to_owned()))?.into_iter();
    own.try_for_each(|it| cx.state.put(it.id.clone(), Item { repo: cx.repo.into(), ..it }))
}

fn replace(cx: &mut Context, old: Option<&Item>, mut new: Item) -> Result<()> {
    new.updated_at = new.updated_at.max(cx.time);
    match old {
        Some(old) => relevance::index(&mut cx.state, old, false)?,
        None => cx.state.put((&new.repo, &new.id), ItemIndexEntry)?,
    }
    relevance::index(&mut cx.state, &new, true)?;
    cx.state.put(new.id.clone(), new)
}

/// Every item of one repository, or of all.
fn items(state: &mut Projections, repo: Option<&String>) -> Result<Vec<Item>> {
    let mut items = Vec::new();
    for found in state.scan::<ItemIndexEntry>(repo)? {
        items.extend(state.get::<Item>(found.key.1)?);
    }
    Ok(items)
}

/// The repositories that have any item.
pub fn repositories(state: &mut Projections) -> Result<Vec<String>> {
    state.first_parts::<ItemIndexEntry>()
}
