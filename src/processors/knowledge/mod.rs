//! Repository intelligence: items, the issues that corroborate them, and their lifecycle.

pub(super) mod briefing;
mod item;
mod relevance;
pub(super) mod report;
pub(super) mod search;

use serde::{Deserialize, Serialize};

pub use relevance::{Topic, relevant};
pub use search::Vector;

use super::contract::{
    Page, Processor, Projections, Result, Verdict, Window, index, processor, refuse,
};
use super::findings;
use super::renames::RepoRenamed;
use crate::events::{
    Citation, Draft, Embedding, EvidenceType, IntelligenceItem, ItemKind, ItemSource, ItemStatus,
    ItemStatusChange, Scope, item_id, limits,
};
use crate::text::shorten;
use item::Item;

processor!(Knowledge "knowledge" {
    Item: (Text) "items" History 27,
    Testimony: (Text, Text) "item-witnesses" History 62,
    index::Entry<Group>: (RepoName, Number, Number, Number, Segments) "listed-items" History 28,
    index::List<Group>: (RepoName, Number) "item-lists" Aggregates 49,
    relevance::Served: (RepoName, Text, Number, Number, Text, Text) "served-items" History 29,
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

const ASSUMED_CONFIDENCE: f64 = 0.5;

/// What the items of one list have in common.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Group {
    kind: ItemKind,
    status: ItemStatus,
    source: ItemSource,
}

/// The confidence that one issue has in an item. Reports with no issue share the empty id.
#[derive(Clone, Serialize, Deserialize)]
struct Testimony(f64);

/// Counts an issue as a witness, unless it is one already.
fn testify(cx: &mut Context, item: &mut Item, issue_id: &str, confidence: f64) -> Result<()> {
    if cx.state.get::<Testimony>((&item.id, issue_id))?.is_some() {
        return Ok(());
    }
    (item.witnesses, item.doubt) = (item.witnesses + 1, item.doubt * (1.0 - confidence));
    cx.state.put((&item.id, issue_id), Testimony(confidence))
}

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
        let confidence = draft.confidence.unwrap_or(ASSUMED_CONFIDENCE);
        testify(cx, &mut item, &witness.issue_id.unwrap_or_default(), confidence)?;
        item.corroborate(draft, cx.time);
        let rules = &cx.settings.knowledge;
        if rules.auto_promote && item.status == ItemStatus::Candidate && item.witnesses > 1 {
            item.status = ItemStatus::Observed;
        }
        if rules.auto_promote
            && draft.should_promote
            && item.status != ItemStatus::Approved
            && item.witnesses >= rules.min_observation_count as usize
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
            let mut merged = target.clone().absorbing(&old);
            for found in cx.state.scan::<Testimony>(&old.id)? {
                testify(cx, &mut merged, &found.key.1, found.row.0)?;
            }
            replace(cx, Some(&target), merged)?;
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
    let mut own = items(&mut cx.state, &Some(cx.repo.into()), |_| true, &Window::default())?
        .items
        .into_iter();
    own.try_for_each(|it| cx.state.put(it.id.clone(), Item { repo: cx.repo.into(), ..it }))
}

fn replace(cx: &mut Context, old: Option<&Item>, mut new: Item) -> Result<()> {
    new.updated_at = new.updated_at.max(cx.time);
    let place = |&Item { kind, status, source, created_at, .. }: &Item| {
        (Group { kind, status, source }, [index::age(created_at), 0])
    };
    index::relist(&mut cx.state, (&new.repo, &[&new.id]), [old.map(place), Some(place(&new))])?;
    relevance::reindex(&mut cx.state, old, &new)?;
    cx.state.put(new.id.clone(), new)
}

/// The newest first, of one repository or of all.
fn items(
    state: &mut Projections,
    repo: &Option<String>,
    is_wanted: impl Fn(&Group) -> bool,
    window: &Window,
) -> Result<Page<Item>> {
    let page = index::page(state, repo, |_, group| Ok(is_wanted(group)), window)?;
    page.try_filter_map(|(_, id)| state.get(id.concat()))
}

/// Each item's id, with the repository and the id of each issue that has reported it.
pub fn witnesses(state: &mut Projections) -> Result<Vec<[String; 3]>> {
    let mut all = Vec::new();
    for (item_id, issue_id) in state.scan::<Testimony>(())?.into_iter().map(|it| it.key) {
        let repo = state.get::<Item>(&item_id)?.map(|it| it.repo);
        all.extend(repo.map(|repo| [item_id, repo, issue_id]));
    }
    Ok(all)
}

/// The ids of the items that were made from a finding.
pub fn items_citing(state: &mut Projections, finding_id: &str) -> Result<Vec<String>> {
    let all = state.scan::<Item>(())?.into_iter().map(|it| it.row);
    Ok(all.filter(|it| it.is_from_finding(finding_id)).map(|it| it.id).collect())
}

/// The repositories that have any item.
pub fn repositories(state: &mut Projections) -> Result<Vec<String>> {
    state.first_parts::<index::List<Group>>()
}
