//! The track record, for reading.

use serde::Serialize;

use super::specialization::Specialization;
use super::{Experience, Persona, task_type};
use crate::events::Timestamp;
use crate::events::settings::TrackRecord;
use crate::processors::projections::{Projections, Result};
use crate::processors::query::Filter;
use crate::statistics::Counts;

/// One row of `portent personas`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PersonaReport {
    persona: String,
    #[serde(flatten)]
    counts: Counts,
    success_rate: f64,
    mean_cost_usd: Option<f64>,
}

pub fn personas(state: &mut Projections) -> Result<Vec<PersonaReport>> {
    let all = state.scan::<Persona>((), usize::MAX)?;
    let mut reports: Vec<_> = (all.iter())
        .map(|found| PersonaReport {
            persona: found.key().text(),
            counts: found.row.counts,
            success_rate: found.row.counts.success_rate(),
            mean_cost_usd: found.row.mean_cost_usd(),
        })
        .collect();
    reports.sort_by(|a, b| b.success_rate.total_cmp(&a.success_rate));
    Ok(reports)
}

#[derive(Clone, Serialize)]
struct Subject {
    persona: String,
    repo: String,
    system: String,
}

fn experience(state: &mut Projections, filter: &Filter) -> Result<Vec<(Subject, Experience)>> {
    let prefix = filter.repo.as_ref().map(|repo| (repo, filter.single_system()));
    let all = state.scan::<Experience>(prefix, usize::MAX)?.into_iter().map(|found| {
        let mut key = found.key();
        (Subject { repo: key.text(), system: key.text(), persona: key.text() }, found.row)
    });
    let wanted =
        |it: &Subject| filter.wants_system(&it.system) && filter.wants_persona(&it.persona);
    Ok(all.filter(|(subject, _)| wanted(subject)).collect())
}

/// One row of `portent effectiveness` or `portent blind-spots`.
#[derive(Serialize)]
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

pub fn effectiveness(state: &mut Projections, filter: &Filter) -> Result<Vec<EffectivenessReport>> {
    let mut reports: Vec<_> = (experience(state, filter)?.into_iter())
        .map(|(subject, experience)| {
            let counts = experience.counts();
            let (success_rate, failure_rate) = (counts.success_rate(), counts.failure_share());
            EffectivenessReport {
                subject,
                counts,
                sample_size: counts.total(),
                success_rate,
                failure_rate,
            }
        })
        .collect();
    reports.sort_by(|a, b| {
        b.success_rate.total_cmp(&a.success_rate).then(b.sample_size.cmp(&a.sample_size))
    });
    Ok(reports)
}

pub fn blind_spots(
    state: &mut Projections,
    filter: &Filter,
    rules: &TrackRecord,
) -> Result<Vec<EffectivenessReport>> {
    let mut reports = effectiveness(state, filter)?;
    reports.retain(|it| {
        it.counts.failures >= rules.blind_spot_failures.into()
            && it.failure_rate >= rules.blind_spot_failure_rate
    });
    reports.sort_by(|a, b| {
        b.failure_rate.total_cmp(&a.failure_rate).then(b.counts.failures.cmp(&a.counts.failures))
    });
    Ok(reports)
}

/// One row of `portent specialization`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpecializationReport {
    #[serde(flatten)]
    subject: Subject,
    task_type: Option<String>,
    #[serde(flatten)]
    score: Specialization,
    sample_size: u64,
    last_outcome: Timestamp,
    as_of: Timestamp,
}

pub fn specialization(
    state: &mut Projections,
    filter: &Filter,
    now: Timestamp,
    rules: &TrackRecord,
) -> Result<Vec<SpecializationReport>> {
    let wanted_type = filter.task_type.as_deref().map(task_type::from_word);
    let mut reports = Vec::new();
    for (subject, _) in experience(state, filter)? {
        let pair = (subject.repo.as_str(), subject.system.as_str(), subject.persona.as_str());
        let Experience(mut buckets) = Experience::take(state, pair, rules.half_life_days)?;
        buckets.retain(|bucket| wanted_type.is_none() || bucket.task_type == wanted_type);
        reports.extend(buckets.into_iter().map(|bucket| SpecializationReport {
            subject: subject.clone(),
            score: Specialization::of(&bucket, now, rules),
            task_type: bucket.task_type,
            sample_size: bucket.counts.total(),
            last_outcome: bucket.timeline.last_time().unwrap_or_default(),
            as_of: now,
        }));
    }
    reports.sort_by(|a, b| b.score.composite.total_cmp(&a.score.composite));
    Ok(reports)
}
