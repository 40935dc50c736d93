//! Ranks personas for a set of systems.

use std::collections::BTreeSet;

use serde::Serialize;

use super::specialization::{Level, Specialization};
use super::{Experience, persona, persona_names};
use crate::events::Timestamp;
use crate::events::settings::TrackRecord;
use crate::processors::projections::{Projections, Result};
use crate::statistics::Counts;

/// How many results on a system weigh as much as the persona's record in the whole workspace.
const WORKSPACE_PRIOR_RESULTS: f64 = 20.0;

pub struct Request<'a> {
    pub repo: &'a str,
    pub systems: &'a [String],
    pub task_type: Option<&'a str>,
    /// Empty means every persona in the workspace.
    pub candidates: &'a [String],
    pub now: Timestamp,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    pub persona: String,
    /// The mean over the systems of the persona's smoothed success rate.
    pub base_score: f64,
    pub specialization_multiplier: f64,
    pub weighted_score: f64,
    pub expertise_level: Level,
    pub covered_systems: usize,
    pub unknown_systems: usize,
    /// Summed over the systems, so an attempt that touched two of them counts twice.
    pub total_samples: u64,
    /// Before anything is known of the issue itself.
    pub success_probability: f64,
    pub mean_cost_usd: Option<f64>,
}

/// By weighted score, then by evidence, then by name.
pub fn recommend(
    state: &mut Projections,
    request: &Request,
    rules: &TrackRecord,
) -> Result<Vec<Recommendation>> {
    let personas: BTreeSet<String> = match request.candidates {
        [] => persona_names(state)?,
        named => named.iter().cloned().collect(),
    };
    let mut ranked = (personas.into_iter())
        .map(|name| weigh(state, name, request, rules))
        .collect::<Result<Vec<_>>>()?;
    ranked.sort_by(|a, b| {
        (b.weighted_score.total_cmp(&a.weighted_score)).then(b.total_samples.cmp(&a.total_samples))
    });
    Ok(ranked)
}

fn weigh(
    state: &mut Projections,
    name: String,
    request: &Request,
    rules: &TrackRecord,
) -> Result<Recommendation> {
    let (mut per_system, mut scores) = (Vec::new(), Vec::new());
    for system in request.systems {
        let pair = (request.repo, system.as_str(), name.as_str());
        let (counts, of_the_task) =
            Experience::read(state, pair, rules.half_life_days, |experience| {
                let buckets = (experience.0.iter()).filter(|it| {
                    request.task_type.is_none() || it.task_type.as_deref() == request.task_type
                });
                let scores: Vec<_> =
                    buckets.map(|it| Specialization::of(it, request.now, rules)).collect();
                (experience.counts(), scores)
            })?;
        per_system.push(counts);
        scores.extend(of_the_task);
    }

    let overall = persona(state, &name)?;
    let prior = overall.counts.success_rate();
    let shrunk = |counts: &Counts| {
        (counts.successes as f64 + WORKSPACE_PRIOR_RESULTS * prior)
            / (counts.total() as f64 + WORKSPACE_PRIOR_RESULTS)
    };
    let base_score = mean(per_system.iter().map(|counts| counts.success_rate())).unwrap_or(0.5);
    let specialization_multiplier = 0.5 + mean(scores.iter().map(|it| it.composite)).unwrap_or(0.5);
    let covered_systems = per_system.iter().filter(|counts| counts.total() > 0).count();
    Ok(Recommendation {
        persona: name,
        base_score,
        specialization_multiplier,
        weighted_score: base_score * specialization_multiplier,
        expertise_level: scores.iter().map(|it| it.expertise_level).max().unwrap_or_default(),
        covered_systems,
        unknown_systems: per_system.len() - covered_systems,
        total_samples: per_system.iter().map(|counts| counts.total()).sum(),
        success_probability: mean(per_system.iter().map(shrunk)).unwrap_or(prior),
        mean_cost_usd: overall.mean_cost_usd(),
    })
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.sum::<f64>() / count as f64)
}
