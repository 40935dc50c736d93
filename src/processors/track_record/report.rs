//! The track record, for reading.

use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::packed::{self, Subject};
use super::profile::ImportedScores;
use super::specialization::Specialization;
use super::{Persona, first_arrival, task_type};
use crate::events::Timestamp;
use crate::events::settings::Settings;
use crate::processors::contract::{Projections, Result};
use crate::processors::query::Filter;
use crate::statistics::Counts;

/// One row of `portent personas`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PersonaReport {
    persona: String,
    #[serde(flatten)]
    counts: Counts,
    success_rate: f64,
    mean_cost_usd: Option<f64>,
    state: &'static str,
}

pub fn personas(state: &mut Projections) -> Result<Vec<PersonaReport>> {
    let all = state.scan::<Persona>(())?;
    let mut reports: Vec<_> = (all.iter())
        .map(|found| PersonaReport {
            persona: found.key.0.clone(),
            counts: found.row.counts,
            success_rate: found.row.counts.success_rate(),
            mean_cost_usd: found.row.mean_cost_usd(),
            state: if found.row.is_retired { "retired" } else { "active" },
        })
        .collect();
    reports.sort_by(|a, b| b.success_rate.total_cmp(&a.success_rate));
    Ok(reports)
}

impl Subject {
    /// When a bucket of its got its first result, if that is what settles ties.
    fn arrival(
        &self,
        state: &mut Projections,
        bucket: &Bucket,
        settings: &Settings,
    ) -> Result<Option<u64>> {
        if !settings.harness.arrival_ties {
            return Ok(None);
        }
        let all = bucket.results(state, self.statistics_key())?;
        Ok(all.iter().map(|it| it.tie_break).min())
    }

    fn is_wanted(&self, filter: &Filter) -> bool {
        filter.wants_system(&self.system) && filter.wants_persona(&self.persona)
    }
}

fn experience(state: &mut Projections, filter: &Filter) -> Result<Vec<(Subject, Vec<Bucket>)>> {
    let prefix = (filter.repo.as_ref(), filter.single_system());
    let all = packed::scan(state, prefix)?.into_iter();
    Ok(all.filter(|(subject, _)| subject.is_wanted(filter)).collect())
}

/// One row of `portent effectiveness` or `portent blind-spots`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EffectivenessReport {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    counts: Counts,
    sample_size: u64,
    /// Smoothed.
    success_rate: f64,
    /// Not smoothed.
    failure_rate: f64,
}

/// In the order that settles ties.
fn pairs(
    state: &mut Projections,
    filter: &Filter,
    settings: &Settings,
) -> Result<Vec<EffectivenessReport>> {
    let mut by_arrival = Vec::new();
    for (subject, buckets) in experience(state, filter)? {
        let arrivals = buckets.iter().map(|bucket| subject.arrival(state, bucket, settings));
        let own = arrivals.collect::<Result<Vec<_>>>()?.into_iter().min().flatten();
        let personas = if own.is_some() { first_arrival(state, &subject.persona)? } else { None };
        let counts = packed::counts(&buckets);
        let (success_rate, failure_rate) = (counts.success_rate(), counts.failure_share());
        let report = EffectivenessReport {
            subject,
            counts,
            sample_size: counts.total(),
            success_rate,
            failure_rate,
        };
        by_arrival.push(((personas, own), report));
    }
    by_arrival.sort_by_key(|&(arrival, _)| arrival);
    Ok(by_arrival.into_iter().map(|(_, report)| report).collect())
}

pub fn effectiveness(
    state: &mut Projections,
    filter: &Filter,
    settings: &Settings,
) -> Result<Vec<EffectivenessReport>> {
    let mut reports = pairs(state, filter, settings)?;
    reports.sort_by(|a, b| {
        b.success_rate.total_cmp(&a.success_rate).then(b.sample_size.cmp(&a.sample_size))
    });
    Ok(reports)
}

pub fn blind_spots(
    state: &mut Projections,
    filter: &Filter,
    settings: &Settings,
) -> Result<Vec<EffectivenessReport>> {
    let (mut reports, rules) = (pairs(state, filter, settings)?, &settings.track_record);
    reports.retain(|it| {
        it.counts.failures >= rules.blind_spot_failures.into()
            && it.failure_rate >= rules.blind_spot_failure_rate
    });
    reports.sort_by(|a, b| {
        b.failure_rate.total_cmp(&a.failure_rate).then(b.counts.failures.cmp(&a.counts.failures))
    });
    Ok(reports)
}

/// A persona's record on one system and task type: one row of `portent specialization`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpecializationReport {
    pub persona: String,
    pub repo: String,
    pub system: String,
    pub task_type: Option<String>,
    #[serde(flatten)]
    pub score: Specialization,
    pub sample_size: u64,
    pub last_outcome: Timestamp,
    pub as_of: Timestamp,
    /// Whether the scores came from another system, and so do not age.
    pub imported: bool,
}

pub fn specialization(
    state: &mut Projections,
    filter: &Filter,
    now: Timestamp,
    settings: &Settings,
) -> Result<Vec<SpecializationReport>> {
    let report = |Subject { persona, repo, system },
                  task_type,
                  score,
                  (sample_size, last_outcome),
                  imported| {
        SpecializationReport {
            persona,
            repo,
            system,
            task_type,
            score,
            sample_size,
            last_outcome,
            as_of: now,
            imported,
        }
    };
    let (mut reports, rules) = (Vec::new(), &settings.track_record);
    for (subject, buckets) in experience(state, filter)? {
        for mut bucket in buckets {
            let weights = bucket.read_weights(state, subject.statistics_key(), now, rules)?;
            let score = Specialization::of(&bucket, weights, rules);
            let extent = (bucket.counts.total(), bucket.timeline.last_time().unwrap_or_default());
            let arrival = subject.arrival(state, &bucket, settings)?;
            reports
                .push((arrival, report(subject.clone(), bucket.task_type, score, extent, false)));
        }
    }
    for found in state.scan::<ImportedScores>(&filter.repo)? {
        let (repo, persona, system) = found.key;
        let subject = Subject { repo, persona, system };
        let has_own = packed::has_results(state, subject.statistics_key())?;
        for (index, entry) in found.row.0.iter().filter(|_| !has_own && subject.is_wanted(filter)) {
            let extent = (entry.sample_size.into(), entry.last_outcome);
            reports.push((
                Some(*index),
                report(subject.clone(), entry.task_type.clone(), entry.into(), extent, true),
            ));
        }
    }
    let wanted_type = filter.task_type.as_deref().map(task_type::from_word);
    reports.retain(|(_, it)| {
        let own_type = it.task_type.as_deref().unwrap_or(task_type::NONE);
        it.sample_size >= filter.min_samples && Filter::allows(&wanted_type.as_deref(), &own_type)
    });
    reports.sort_by(|(a_arrival, a), (b_arrival, b)| {
        b.score.composite.total_cmp(&a.score.composite).then(a_arrival.cmp(b_arrival))
    });
    Ok(reports.into_iter().map(|(_, report)| report).collect())
}
