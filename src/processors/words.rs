//! Ranks texts by the words that they share with another, by BM25 with English stemming.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};

use crate::text::pattern;

/// BM25's usual constants.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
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

/// The index and score of each document that has any word of `asked`. A document is several texts.
pub fn bm25<'a>(
    documents: impl Iterator<Item = impl Iterator<Item = &'a String>>,
    asked: &str,
) -> Vec<(usize, f64)> {
    let asked = BTreeSet::from_iter(stems(asked));
    let documents =
        Vec::from_iter(documents.map(|texts| Vec::from_iter(texts.flat_map(|it| stems(it)))));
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

/// The stem of each word that means something, in lower case.
pub fn stems(text: &str) -> impl Iterator<Item = String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = WORD.find_iter(text).map(|word| word.as_str().to_lowercase());
    words
        .filter(|word| !EMPTY_WORDS.contains(&word.as_str()))
        .map(move |word| stemmer.stem(&word).into_owned())
}
