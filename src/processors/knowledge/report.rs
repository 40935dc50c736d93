//! Intelligence items, for reading.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::{Cited, Item, spelled};
use super::{Group, Vector, items, surviving};
use crate::events::{ItemKind, ItemSource, ItemStatus, Scope, ScopeKind, Timestamp};
use crate::processors::contract::{Page, Repository, Result, Window, allows, queries};

queries! {
    /// Intelligence items.
    ListItems(ItemFilter) -> ItemReport = |repo, Self(filter), window| page(repo, filter, window), paged;
    /// One item, and then any that it was merged into.
    GetItem { id: String } -> ItemReport = |repo, query| detail(repo, &query.id);
}

/// What a list of intelligence items is narrowed by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemFilter {
    pub repo: Option<String>,
    pub kind: Option<ItemKind>,
    pub status: Option<ItemStatus>,
    pub source: Option<ItemSource>,
    /// Only those that wait for approval.
    pub awaiting: bool,
    pub tag: Option<String>,
    /// This and `scope_ref` must hold for one and the same scope.
    pub scope_kind: Option<ScopeKind>,
    pub scope_ref: Option<String>,
    pub min_confidence: f64,
    /// The text to search for.
    pub q: Option<String>,
    /// The meaning of the text that is searched for.
    pub vector: Option<Vector>,
}

impl ItemFilter {
    fn allows(&self, Group { kind, status, source }: &Group) -> bool {
        allows(&self.kind, kind)
            && allows(&self.status, status)
            && allows(&self.source, source)
            && (!self.awaiting || *status < ItemStatus::Approved)
    }
}

/// Something that a repository has taught.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemReport {
    id: String,
    repo: String,
    kind: ItemKind,
    status: ItemStatus,
    title: String,
    body: Option<String>,
    /// The corroboration, faded by age and by the scopes that have left the code graph.
    pub(super) confidence: f64,
    corroboration: f64,
    departed_scopes: Vec<String>,
    /// How many issues have seen it.
    observation_count: usize,
    tags: Vec<String>,
    source: ItemSource,
    source_finding_id: Option<String>,
    source_retrospective_id: Option<String>,
    approved_by: Option<String>,
    approved_at: Option<Timestamp>,
    dismissed_reason: Option<String>,
    superseded_by: Option<String>,
    merged: bool,
    last_observed_at: Timestamp,
    created_at: Timestamp,
    updated_at: Timestamp,
    scopes: Vec<Scope>,
    /// Only when one item is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Vec<Cited>>,
    /// The model of its vector. Only when one item is asked for, and it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding_model: Option<String>,
}

impl ItemReport {
    pub(super) fn of(repo: &mut Repository, item: Item) -> Result<Self> {
        let source_if = |source| item.source_id.clone().filter(|_| item.source == source);
        Ok(Self {
            confidence: item.confidence(repo)?,
            corroboration: item.corroboration(),
            departed_scopes: item.departed(repo)?,
            observation_count: item.witnesses,
            source_finding_id: source_if(ItemSource::Finding),
            source_retrospective_id: source_if(ItemSource::Retrospective),
            approved_at: item.approval.as_ref().map(|it| it.1),
            approved_by: item.approval.map(|it| it.0),
            id: item.id,
            repo: item.repo,
            kind: item.kind,
            status: item.status,
            title: item.title,
            body: item.body,
            tags: item.tags.into_iter().collect(),
            source: item.source,
            dismissed_reason: item.dismissed_reason,
            superseded_by: item.superseded_by,
            merged: item.is_merged,
            last_observed_at: item.last_observed_at,
            created_at: item.created_at,
            updated_at: item.updated_at,
            scopes: item.scopes.into_iter().collect(),
            evidence: None,
            embedding_model: None,
        })
    }
}

/// The items that pass the filter, apart from its confidence.
pub(super) fn wanted(repo: &mut Repository, filter: &ItemFilter) -> Result<Vec<Item>> {
    let all = items(&mut repo.state, &filter.repo, |it| filter.allows(it), &Window::default())?;
    let (mut all, wanted) = (all.items, filter);
    all.retain(|item| {
        let is_wanted = |scope: &Scope| {
            let typed = |text: &String| {
                spelled(&Scope { scope_ref: text.clone(), ..*scope }, &text.to_lowercase())
            };
            allows(&wanted.scope_kind, &scope.scope_kind)
                && allows(&wanted.scope_ref.as_ref().map(typed), scope)
        };
        wanted
            .tag
            .as_ref()
            .is_none_or(|tag| item.tags.iter().any(|it| it.to_lowercase() == tag.to_lowercase()))
            && item.scopes.iter().any(is_wanted)
    });
    Ok(all)
}

/// Lists items newest first or, with `awaiting`, proposed ones first and then by confidence.
fn page(repo: &mut Repository, filter: &ItemFilter, window: &Window) -> Result<Page<ItemReport>> {
    let ItemFilter { tag, scope_kind, scope_ref, min_confidence, awaiting, .. } = filter;
    if (tag, scope_kind, scope_ref) == (&None, &None, &None) && *min_confidence <= 0.0 && !awaiting
    {
        let page = items(&mut repo.state, &filter.repo, |it| filter.allows(it), window)?;
        return page.try_map(|item| ItemReport::of(repo, item));
    }
    let mut reports = wanted(repo, filter)?
        .into_iter()
        .map(|item| ItemReport::of(repo, item))
        .collect::<Result<Vec<_>>>()?;
    reports.retain(|it| it.confidence >= filter.min_confidence);
    if filter.awaiting {
        reports.sort_by(|a, b| b.status.cmp(&a.status).then(b.confidence.total_cmp(&a.confidence)));
    }
    Ok(Page::of(reports, window))
}

fn detail(repo: &mut Repository, id: &str) -> Result<Vec<ItemReport>> {
    let (own, target) =
        (repo.state.get::<Item>(id)?, surviving(&mut repo.state, id)?.filter(|it| it.id != id));
    let report = |mut item: Item| {
        let embedding_model = repo.state.get::<Vector>(&item.id)?.map(|it| it.model);
        let evidence = Some(std::mem::take(&mut item.evidence));
        Ok(ItemReport { evidence, embedding_model, ..ItemReport::of(repo, item)? })
    };
    own.into_iter().chain(target).map(report).collect()
}
