//! Which items an agent is given for some work.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::item::{Item, paths_of};
use crate::events::{ItemKind, ItemStatus, KnownItem, ScopeKind};
use crate::processors::contract::{Repository, Result};
use crate::processors::projections::Tables;
use crate::processors::{paths, systems};
use crate::text::{has_word, shorten};

/// Index keys for repository-wide scopes and for named ones. Neither can be a system's id.
const WHOLE: &str = "";
const NAMED: &str = "\n";
const PATHS_READ: usize = 200;
const BODY_SHOWN: usize = 2000;

/// An index entry for an item that agents may be given, keyed by repository, system, scope and id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Served;

/// Marks a repository that has ever had a `Served` entry, so that others can skip the search.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Serving;

pub(super) fn index(
    state: &mut Tables<super::Knowledge>,
    item: &Item,
    is_listed: bool,
) -> Result<()> {
    let is_approved = item.status == ItemStatus::Approved;
    let is_a_warning = item.kind == ItemKind::FailurePattern && item.status.is_live();
    for scope in item.scopes.iter().filter(|_| is_approved || is_a_warning) {
        let places = match (scope.scope_kind, paths_of(scope)) {
            // An unapproved failure pattern is served only if its scope is narrower than the repo.
            (ScopeKind::Repo, _) if !is_approved => continue,
            (ScopeKind::Repo, _) => vec![WHOLE.to_owned()],
            (ScopeKind::Path, _) if scope.scope_ref == "./" => vec![WHOLE.to_owned()],
            (_, paths) if paths.is_empty() => vec![NAMED.to_owned()],
            (_, paths) => paths,
        };
        for place in places {
            state.set(
                (&item.repo, place, &scope.scope_ref, &item.id),
                is_listed.then_some(Served),
            )?;
        }
        state.put(&item.repo, Serving)?;
    }
    Ok(())
}

/// The work that items are wanted for.
pub struct Topic<'a> {
    pub systems: &'a [String],
    /// Searched for paths, and for the names of symbols, routes, services and workflows.
    pub texts: &'a [&'a str],
}

/// The approved items and failure patterns that apply to a topic: specific before repository-wide,
/// then approved before unapproved, then by confidence.
pub fn relevant(repo: &mut Repository, topic: &Topic, limit: usize) -> Result<Vec<KnownItem>> {
    if repo.state.get::<Serving>(repo.name)?.is_none() {
        return Ok(Vec::new());
    }
    // A file that the work is to create is in no graph yet.
    let written = topic
        .texts
        .iter()
        .flat_map(|text| paths::written(text))
        .take(PATHS_READ)
        .map(systems::from_path);
    let mut own: IndexSet<_> = topic.systems.iter().cloned().chain(written).collect();
    for system in topic.systems {
        own.extend(crate::processors::graph::lineage::former_ids(
            &mut repo.state,
            repo.name,
            system,
        )?);
    }
    let above: BTreeSet<_> = own.iter().flat_map(|it| systems::ancestors(it)).collect();
    let paths = own.iter().chain(above.iter().rev()).map(String::as_str);
    let is_named = |name: &str| {
        topic
            .texts
            .iter()
            .copied()
            .chain(topic.systems.iter().map(String::as_str))
            .any(|text| has_word(text, name))
    };

    let mut scopes = BTreeMap::new();
    for place in paths.chain([NAMED, WHOLE]) {
        for found in repo.state.scan::<Served>((repo.name, place))? {
            let (.., scope_ref, id) = found.key;
            if place != NAMED || is_named(&scope_ref) {
                scopes.entry(id).or_insert((place == WHOLE, scope_ref));
            }
        }
    }
    let mut known = Vec::new();
    for (item_id, (is_general, scope_ref)) in scopes {
        if let Some(item) = repo.state.get::<Item>(&item_id)? {
            let confidence = item.confidence(repo)?;
            let Item { kind, status, title, body, .. } = item;
            let body = body.map(|text| shorten(&text, BODY_SHOWN).into_owned());
            let rank = (is_general, status != ItemStatus::Approved);
            known.push((
                rank,
                KnownItem { item_id, kind, status, title, body, confidence, scope_ref },
            ));
        }
    }
    known.sort_by(|(a_rank, a), (b_rank, b)| {
        a_rank.cmp(b_rank).then(b.confidence.total_cmp(&a.confidence))
    });
    Ok(known.into_iter().take(limit).map(|(_, item)| item).collect())
}
