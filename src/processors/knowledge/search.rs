//! Ranks items by their words (BM25) and, where they have vectors, by their meaning. The two
//! rankings are joined by reciprocal rank, which needs no common scale.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::report::{ItemFilter, ItemReport, wanted};
use crate::processors::contract::{Repository, Result, queries};
use crate::processors::words::bm25;

/// The usual constant of reciprocal rank fusion.
const RANK_OFFSET: f64 = 60.0;
/// The least cosine that counts as a match, since even unrelated text has a nearest neighbour.
const LEAST_SIMILARITY: f64 = 0.15;
const NEIGHBOURS: usize = 20;

/// An item's embedding, keyed by the item's id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vector {
    /// Vectors of different models, or lengths, cannot be compared.
    pub model: String,
    pub numbers: Vec<f32>,
}

impl Vector {
    fn is_like(&self, other: &Self) -> bool {
        (&self.model, self.numbers.len()) == (&other.model, other.numbers.len())
    }

    fn cosine(&self, other: &Self) -> f64 {
        let dot = |a: &Self, b: &Self| {
            a.numbers
                .iter()
                .zip(&b.numbers)
                .map(|(&a, &b)| f64::from(a) * f64::from(b))
                .sum::<f64>()
        };
        dot(self, other) / (dot(self, self) * dot(other, other)).sqrt().max(f64::MIN_POSITIVE)
    }
}

queries! {
    /// The items that match the filter's text.
    SearchItems(ItemFilter) -> Hit = |repo, Self(filter)| search(repo, filter);
    /// The live items with no vector of a model, the oldest first.
    ListUnembedded { model: String } -> Unembedded = |repo, query| unembedded(repo, &query.model);
}

/// An item that a search found.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    #[serde(flatten)]
    item: ItemReport,
    /// `words`, `meaning` or both.
    matched_by: Vec<&'static str>,
}

/// The best first. Dismissed and superseded items are never found.
pub fn search(repo: &mut Repository, filter: &ItemFilter) -> Result<Vec<Hit>> {
    let mut items = wanted(repo, filter)?;
    items.retain(|item| item.status.is_live());
    let mut by_meaning = Vec::new();
    if let Some(asked) = &filter.vector {
        for (index, item) in items.iter().enumerate() {
            let similarity = repo
                .state
                .get::<Vector>(&item.id)?
                .filter(|it| it.is_like(asked))
                .map(|it| it.cosine(asked));
            by_meaning
                .extend(similarity.filter(|&it| it >= LEAST_SIMILARITY).map(|it| (index, it)));
        }
    }
    let by_words = bm25(items.iter().map(texts), filter.q.as_deref().unwrap_or_default());

    let mut fused = BTreeMap::<usize, (f64, Vec<_>)>::new();
    for (way, mut scores, most) in
        [("words", by_words, usize::MAX), ("meaning", by_meaning, NEIGHBOURS)]
    {
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (rank, (index, _)) in (1..).zip(scores.into_iter().take(most)) {
            let (score, ways) = fused.entry(index).or_default();
            *score += 1.0 / (RANK_OFFSET + f64::from(rank));
            ways.push(way);
        }
    }
    let mut ranked = Vec::from_iter(fused);
    ranked.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    let hit = |(index, (_, matched_by)): (usize, _)| {
        Ok(Hit { item: ItemReport::of(repo, items[index].clone())?, matched_by })
    };
    let mut hits = ranked.into_iter().map(hit).collect::<Result<Vec<_>>>()?;
    hits.retain(|hit| hit.item.confidence >= filter.min_confidence);
    Ok(hits)
}

/// An item's searchable texts, with the title twice to double its weight.
fn texts(item: &Item) -> impl Iterator<Item = &String> {
    let own = [&item.title, &item.title].into_iter().chain(&item.body).chain(&item.tags);
    own.chain(item.scopes.iter().map(|it| &it.scope_ref))
}

/// An item that needs a vector.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unembedded {
    pub id: String,
    pub text: String,
    /// Whether the item already has a vector from another model.
    pub is_stale: bool,
}

fn unembedded(repo: &mut Repository, wanted_model: &str) -> Result<Vec<Unembedded>> {
    let mut items = wanted(repo, &ItemFilter::default())?;
    items.sort_by_key(|item| item.created_at);
    let mut lacking = Vec::new();
    for Item { id, title, body, .. } in items.into_iter().filter(|item| item.status.is_live()) {
        let model = repo.state.get::<Vector>(&id)?.map(|it| it.model);
        if model.as_deref() != Some(wanted_model) {
            let text = body.map_or(title.clone(), |body| format!("{title}\n{body}"));
            lacking.push(Unembedded { id, text, is_stale: model.is_some() });
        }
    }
    Ok(lacking)
}
