//! From evidence to a result: a softmax of additive scores, and then the safety rules.

use std::collections::BTreeSet;

use super::safety::{self, Ruling};
use super::{
    Band, Contribution, DECISION_RESULT_SCHEMA, Decision, Evidence, OptionProbability, Pack,
    Question,
};

/// Increase this whenever the same pack and evidence could give different output.
pub const ENGINE_VERSION: u32 = 1;

/// A decision, with how it came about.
pub struct Answer {
    pub result: Decision,
    pub contributions: Vec<Contribution>,
    /// Those that the pack has no weight for.
    pub ignored_features: Vec<String>,
}

/// The evidence that counts for a feature: that of the largest value, and then of the smallest id.
fn strongest<'a>(evidence: &'a [Evidence], feature: &str) -> Option<(&'a str, f64)> {
    // Adding zero turns −0 into 0, which would otherwise sort apart.
    let found = evidence
        .iter()
        .filter(|it| it.feature == feature)
        .map(|it| (it.id.as_str(), it.value.clamp(0.0, 1.0) + 0.0));
    found.max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(a.0)))
}

/// Each option's probability, unrounded and before any safety rule.
fn probabilities(pack: &Pack, evidence: &[Evidence]) -> Vec<f64> {
    let mut scores = pack.bias.clone();
    for feature in &pack.features {
        let value = strongest(evidence, &feature.name).map_or(0.0, |(_, value)| value);
        scores
            .iter_mut()
            .zip(&feature.weights)
            .for_each(|(score, weight)| *score += weight * value);
    }
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter_mut().for_each(|score| *score = libm::exp(*score - highest));
    let total: f64 = scores.iter().sum();
    scores.into_iter().map(|term| term / total).collect()
}

/// The value of each of the pack's features.
pub(crate) fn values(pack: &Pack, evidence: &[Evidence]) -> Vec<f64> {
    pack.features
        .iter()
        .map(|it| strongest(evidence, &it.name).map_or(0.0, |(_, value)| value))
        .collect()
}

/// The options' indices, the likeliest first. Ties go to the lower index.
fn ranked(probabilities: &[f64]) -> Vec<usize> {
    let mut places: Vec<_> = (0..probabilities.len()).collect();
    places.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
    places
}

/// `least` holds the least confidence for each band but the last.
pub(crate) fn band(least: &[f64], confidence: f64) -> Band {
    Band::ALL[least.iter().take(3).take_while(|&&least| confidence < least).count()]
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4 + 0.0
}

/// Answers from the question's evidence alone, with a pack of its family.
pub fn answer(pack: &Pack, question: Question) -> Answer {
    let (options, evidence) = (question.decision.options(), question.evidence);
    let mut chances = probabilities(pack, evidence);
    let found: Vec<_> =
        pack.features.iter().filter_map(|it| Some((it, strongest(evidence, &it.name)?))).collect();
    let ruling = match safety::rule(question, options[ranked(&chances)[0]]) {
        None if found.is_empty() => Some(Ruling::abstain("no_evidence")),
        None if pack.abstains => Some(Ruling::abstain("no_signal_in_history")),
        ruling => ruling,
    };
    if let Some(forced) = ruling.as_ref().and_then(|it| it.option) {
        chances = options.iter().map(|&option| f64::from(u8::from(option == forced))).collect();
    }
    let order = ranked(&chances);
    let (best, rival, confidence) = (order[0], order[1], rounded(chances[order[0]]));
    let band = match &ruling {
        Some(Ruling { option: None, .. }) => Band::Abstain,
        _ => band(&pack.bands, confidence),
    };

    let used = found.iter().filter(|(_, (_, value))| *value > 0.0);
    let contributions: Vec<_> = used
        .map(|&(feature, (id, value))| Contribution {
            feature: feature.name.clone(),
            evidence_ref: id.to_owned(),
            value,
            log_odds: rounded((feature.weights[best] - feature.weights[rival]) * value),
        })
        .collect();
    let code = |it: &Contribution| match it.feature.as_str() {
        safety::CLASSIFIER_ABSTAINED => "haile_abstained_fallback_engaged".to_owned(),
        name => name.to_owned(),
    };
    let result = Decision {
        schema: DECISION_RESULT_SCHEMA.to_owned(),
        decision: question.decision,
        primitive: if options.len() == 2 { "binary" } else { "choice" }.to_owned(),
        selected: options[best].to_owned(),
        probabilities: options
            .iter()
            .zip(&chances)
            .map(|(&id, &chance)| OptionProbability {
                id: id.to_owned(),
                probability: rounded(chance),
            })
            .collect(),
        confidence,
        band,
        abstain: band == Band::Abstain,
        reason_codes: contributions
            .iter()
            .map(code)
            .chain(ruling.as_ref().map(|it| it.code.to_owned()))
            .collect(),
        evidence_refs: contributions
            .iter()
            .map(|it| it.evidence_ref.clone())
            .chain(ruling.and_then(|it| it.evidence_ref))
            .collect(),
        calibration_id: pack.calibration_id.clone(),
        source: "decision".to_owned(),
    };
    let is_known = |name: &&String| {
        *name == safety::ROUNDS_EXHAUSTED || pack.features.iter().any(|it| it.name == **name)
    };
    let ignored: BTreeSet<_> =
        evidence.iter().map(|it| &it.feature).filter(|name| !is_known(name)).cloned().collect();
    Answer { result, contributions, ignored_features: ignored.into_iter().collect() }
}
