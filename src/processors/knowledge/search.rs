//! Ranks items by their words (BM25) and, where they have vectors, by their meaning. The two
//! rankings are joined by reciprocal rank, which needs no common scale.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::report::{ItemReport, wanted};
use crate::processors::Repository;
use crate::processors::projections::{Result, Row};
use crate::processors::query::Filter;
use crate::processors::triage::pattern;

/// BM25's usual constants, and that of reciprocal rank fusion.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
const RANK_OFFSET: f64 = 60.0;
/// Every vector has a nearest neighbour, however unrelated.
const LEAST_SIMILARITY: f64 = 0.25;
const NEIGHBOURS: usize = 20;
const EMPTY_WORDS: &[&str] = &[
    "a", "an", "and", "are", "be", "do", "for", "how", "i", "in", "is", "it", "of", "on", "or",
    "that", "the", "to", "we", "what", "when", "why", "with",
];

/// A word, a part of a camel-case name, or one character of a script that has no spaces.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"[\p{Han}\p{Hiragana}\p{Katakana}]|\p{Lu}*[\p{L}\p{M}--\p{Lu}\p{Han}\p{Hiragana}\p{Katakana}]+|\p{Lu}+|\p{N}+",
    )
});

/// By item id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vector {
    /// Vectors of different models, or lengths, cannot be compared.
    pub model: String,
    pub numbers: Vec<f32>,
}

impl Row for Vector {
    const TABLE: &str = "embeddings";
    const CACHED: bool = false;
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
pub fn search(repo: &mut Repository, filter: &Filter) -> Result<Vec<Hit>> {
    let mut items = wanted(repo, filter)?;
    items.retain(|item| item.status.is_live());
    let mut by_meaning = Vec::new();
    if let Some(asked) = &filter.items.vector {
        for (place, item) in items.iter().enumerate() {
            let similarity = repo
                .state
                .get::<Vector>(&item.id)?
                .filter(|it| it.is_like(asked))
                .map(|it| it.cosine(asked));
            by_meaning
                .extend(similarity.filter(|&it| it >= LEAST_SIMILARITY).map(|it| (place, it)));
        }
    }
    let by_words = bm25(&items, filter.text.as_deref().unwrap_or_default());

    let mut fused = BTreeMap::<usize, (f64, Vec<_>)>::new();
    for (way, mut scores, most) in
        [("words", by_words, usize::MAX), ("meaning", by_meaning, NEIGHBOURS)]
    {
        scores.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (rank, (place, _)) in (1..).zip(scores.into_iter().take(most)) {
            let (score, ways) = fused.entry(place).or_default();
            *score += 1.0 / (RANK_OFFSET + f64::from(rank));
            ways.push(way);
        }
    }
    let mut ranked = Vec::from_iter(fused);
    ranked.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    let hit = |(place, (_, matched_by)): (usize, _)| {
        Ok(Hit { item: ItemReport::of(repo, items[place].clone())?, matched_by })
    };
    let mut hits = ranked.into_iter().map(hit).collect::<Result<Vec<_>>>()?;
    hits.retain(|hit| hit.item.confidence >= filter.items.min_confidence);
    Ok(hits)
}

/// The place and score of each item that has any of the words.
fn bm25(items: &[Item], asked: &str) -> Vec<(usize, f64)> {
    let asked = BTreeSet::from_iter(stems(asked));
    let document = |item: &Item| {
        // A title counts twice.
        let texts = [&item.title, &item.title].into_iter().chain(&item.body).chain(&item.tags);
        Vec::from_iter(
            texts.chain(item.scopes.iter().map(|it| &it.scope_ref)).flat_map(|text| stems(text)),
        )
    };
    let documents = Vec::from_iter(items.iter().map(document));
    let total = documents.len() as f64;
    let mean_length = documents.iter().map(Vec::len).sum::<usize>() as f64 / total;
    let mut scores = vec![0.0; documents.len()];
    for stem in &asked {
        let counts = Vec::from_iter(
            documents.iter().map(|words| words.iter().filter(|it| *it == stem).count() as f64),
        );
        let having = counts.iter().filter(|&&count| count > 0.0).count() as f64;
        let rarity = libm::log(1.0 + (total - having + 0.5) / (having + 0.5));
        for ((score, count), words) in scores.iter_mut().zip(counts).zip(&documents) {
            let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * words.len() as f64 / mean_length;
            *score += rarity * count * (SATURATION + 1.0) / (count + SATURATION * length);
        }
    }
    scores.into_iter().enumerate().filter(|&(_, score)| score > 0.0).collect()
}

fn stems(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = WORD.find_iter(text).map(|word| word.as_str().to_lowercase());
    words
        .filter(|word| !EMPTY_WORDS.contains(&word.as_str()))
        .map(move |word| stemmer.stem(&word).into_owned())
}

/// An item that needs a vector.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unembedded {
    pub id: String,
    pub text: String,
    /// Whether it has one already, of another model.
    pub is_stale: bool,
}

/// The live items with no vector of the filter's model, the oldest first.
pub fn unembedded(repo: &mut Repository, filter: &Filter) -> Result<Vec<Unembedded>> {
    let mut items = wanted(repo, filter)?;
    items.sort_by_key(|item| item.created_at);
    let mut lacking = Vec::new();
    for Item { id, title, body, .. } in items.into_iter().filter(|item| item.status.is_live()) {
        let model = repo.state.get::<Vector>(&id)?.map(|it| it.model);
        if model != filter.items.model {
            let text = body.map_or(title.clone(), |body| format!("{title}\n{body}"));
            lacking.push(Unembedded { id, text, is_stale: model.is_some() });
        }
    }
    Ok(lacking)
}
