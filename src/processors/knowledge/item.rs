//! One intelligence item, and how sure it is.
//!
//! Confidence is the product of three parts. Age runs to the workspace's latest work item or
//! outcome.
//!
//! - Corroboration: 1 − ∏(1 − c) over the issues, where c is each one's own confidence, or 0.5. So
//!   0.6 twice is 0.84.
//! - Freshness: 1 for `fresh_days` after the last sighting or the approval, and then halving every
//!   `half_life_days`.
//! - Presence: 1 − 0.75 × the share of its scopes that were in the code graph and have left it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Witness;
use crate::events::{
    Citation, Draft, EvidenceType, ItemKind, ItemSource, ItemStatus, Scope, ScopeKind, Timestamp,
    limits,
};
use crate::processors::contract::{Repository, Result};
use crate::processors::systems;

/// The share of its confidence that an item loses once all its scopes have left the graph.
const LOSS_ON_DEPARTURE: f64 = 0.75;

/// One piece of knowledge about a repository, keyed by its id.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub repo: String,
    pub kind: ItemKind,
    /// A later sighting never rewrites this or the body, so what was approved stays as it was read.
    pub title: String,
    pub body: Option<String>,
    pub status: ItemStatus,
    pub source: ItemSource,
    pub source_id: Option<String>,
    /// How many issues have seen it, and the chance that all of them are wrong.
    pub witnesses: usize,
    pub doubt: f64,
    pub scopes: BTreeSet<Scope>,
    pub tags: BTreeSet<String>,
    pub evidence: Vec<Cited>,
    pub approval: Option<(String, Timestamp)>,
    pub dismissed_reason: Option<String>,
    pub superseded_by: Option<String>,
    pub is_merged: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub last_observed_at: Timestamp,
}

/// Something that supports an item.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cited {
    evidence_type: EvidenceType,
    evidence_ref: String,
    note: Option<String>,
    created_at: Timestamp,
}

impl Item {
    pub fn new(id: String, repo: &str, draft: &Draft, witness: &Witness, time: Timestamp) -> Self {
        Self {
            id,
            repo: repo.to_owned(),
            kind: draft.kind,
            title: draft.title.clone(),
            body: draft.body.clone(),
            source: witness.source,
            source_id: witness.source_id.clone(),
            doubt: 1.0,
            created_at: time,
            ..Self::default()
        }
    }

    pub fn is_from_finding(&self, id: &str) -> bool {
        let is_it = |it: &Cited| it.evidence_type == EvidenceType::Finding && it.evidence_ref == id;
        self.source == ItemSource::Finding && self.evidence.iter().any(is_it)
    }

    pub fn cite(
        &mut self,
        Citation { evidence_type, evidence_ref, note }: Citation,
        created_at: Timestamp,
    ) {
        self.keep(Cited { evidence_type, evidence_ref, note, created_at });
    }

    fn keep(&mut self, cited: Cited) {
        let is_it = |it: &Cited| {
            (it.evidence_type, &it.evidence_ref) == (cited.evidence_type, &cited.evidence_ref)
        };
        if !self.evidence.iter().any(is_it) {
            self.evidence.push(cited);
            self.evidence.drain(..self.evidence.len().saturating_sub(limits::ITEM_LINKS));
        }
    }

    pub fn corroborate(&mut self, draft: &Draft, time: Timestamp) {
        self.last_observed_at = self.last_observed_at.max(time);
        if self.status == ItemStatus::Approved {
            return;
        }
        self.body = self.body.take().or(draft.body.clone());
        let whole = (draft.scopes.is_empty() && self.scopes.is_empty()).then(Scope::default);
        let scopes =
            Vec::from_iter(draft.scopes.iter().chain(&whole).map(|it| spelled(it, &self.repo)));
        add(&mut self.scopes, scopes);
        add(&mut self.tags, draft.tags.clone());
    }

    /// Merges in `other`'s scopes, tags and evidence.
    pub fn absorbing(mut self, other: &Self) -> Self {
        self.last_observed_at = self.last_observed_at.max(other.last_observed_at);
        add(&mut self.scopes, other.scopes.clone());
        add(&mut self.tags, other.tags.clone());
        other.evidence.iter().for_each(|cited| self.keep(cited.clone()));
        self
    }

    pub fn approve(&mut self, approver: &str, time: Timestamp) {
        (self.status, self.approval) = (ItemStatus::Approved, Some((approver.to_owned(), time)));
    }

    /// The chance that at least one witness is right.
    pub fn corroboration(&self) -> f64 {
        rounded(1.0 - self.doubt)
    }

    /// The corroboration, faded by the time since it was confirmed and by the scopes that are gone.
    pub fn confidence(&self, repo: &mut Repository) -> Result<f64> {
        let rules = &repo.settings.knowledge;
        let confirmed =
            self.last_observed_at.max(self.approval.as_ref().map(|it| it.1).unwrap_or_default());
        let days = (repo.now.0 - confirmed.0) as f64 / Timestamp::DAY as f64;
        let freshness = libm::exp2(-(days - rules.fresh_days).max(0.0) / rules.half_life_days);
        let gone = self.departed(repo)?.len() as f64 / self.scopes.len().max(1) as f64;
        Ok(rounded(self.corroboration() * freshness * (1.0 - LOSS_ON_DEPARTURE * gone)))
    }

    /// The paths among its scopes that were in the code graph and no longer are.
    pub fn departed(&self, repo: &mut Repository) -> Result<Vec<String>> {
        let mut departed = Vec::new();
        for scope in &self.scopes {
            for system in paths_of(scope) {
                if crate::processors::graph::has_departed(&mut repo.state, &self.repo, &system)? {
                    departed.push(scope.scope_ref.clone());
                    break;
                }
            }
        }
        Ok(departed)
    }
}

/// The systems that a scope stands for, if it is a path.
pub fn paths_of(Scope { scope_kind, scope_ref }: &Scope) -> Vec<String> {
    match scope_kind {
        ScopeKind::File | ScopeKind::Path | ScopeKind::Package | ScopeKind::Test => {
            vec![systems::file(scope_ref), systems::module(scope_ref)]
        }
        _ => Vec::new(),
    }
}

/// The canonical form of a scope.
pub fn spelled(scope: &Scope, repo: &str) -> Scope {
    // `src/**` and `src/*` mean the directory.
    let path = || {
        let whole = systems::clean_path(&scope.scope_ref);
        whole.trim_end_matches("/*").trim_end_matches("/**").to_owned()
    };
    let scope_ref = match scope.scope_kind {
        ScopeKind::Repo => repo.to_owned(),
        ScopeKind::Path => path() + "/",
        ScopeKind::File | ScopeKind::Package | ScopeKind::Test => path(),
        _ => scope.scope_ref.clone(),
    };
    Scope { scope_ref, ..*scope }
}

fn add<T: Ord>(set: &mut BTreeSet<T>, more: impl IntoIterator<Item = T>) {
    for entry in more {
        if set.len() < limits::ITEM_LINKS {
            set.insert(entry);
        }
    }
}

/// Rounds off floating-point error, so that a confidence exactly at a threshold meets it.
fn rounded(share: f64) -> f64 {
    (share * 1e9).round() / 1e9
}
