//! The track record, for reading.

use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::packed::{self, Subject};
use super::profile::ImportedScores;
use super::specialization::Specialization;
use super::standardized::Standardized;
use super::{Persona, first_arrival, ranks_by_chance, task_type};
use crate::events::Timestamp;
use crate::events::settings::Settings;
use crate::processors::contract::{Projections, Repository, Result, allows, queries};
use crate::processors::forecast::Forecast;
use crate::processors::ledger::report::Totals;
use crate::processors::systems;
use crate::statistics::Counts;

queries! {
    /// Each persona's record in one repository or in all, the likeliest to succeed first.
    ListPersonas { repo: Option<String> } -> PersonaReport = |repo, query| personas(repo, query.repo.is_some());
    ListEffectiveness(RecordFilter) -> EffectivenessReport =
        |repo, Self(filter)| effectiveness(&mut repo.state, filter, repo.settings);
    /// The systems in which a persona keeps failing.
    ListBlindSpots(RecordFilter) -> EffectivenessReport =
        |repo, Self(filter)| blind_spots(&mut repo.state, filter, repo.settings);
    ListSpecialization(RecordFilter) -> SpecializationReport =
        |repo, Self(filter)| specialization(&mut repo.state, filter, repo.now, repo.settings);
}

/// Which of the personas' records on systems are wanted. An empty list means all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordFilter {
    pub repo: Option<String>,
    /// System ids. A bare path stands for that file and for that module.
    pub system: Vec<String>,
    pub persona: Vec<String>,
    /// This and the next are for the queries whose records are kept by task type.
    pub task_type: Option<String>,
    /// Only records of at least this many outcomes.
    pub min_samples: u64,
}

impl RecordFilter {
    pub(super) fn wants_persona(&self, persona: &String) -> bool {
        self.persona.is_empty() || self.persona.contains(persona)
    }

    fn subjects(&self) -> impl Fn(&Subject) -> bool {
        let is_wanted = systems::any_of(&self.system);
        move |it| is_wanted(&it.system) && self.wants_persona(&it.persona)
    }
}

/// One row of `portent personas`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PersonaReport {
    persona: String,
    #[serde(flatten)]
    counts: Counts,
    success_rate: f64,
    /// Its chance on a usual issue, however hard its own were, with the 90% interval. It is of the whole workspace.
    success_probability: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    mean_cost_usd: Option<f64>,
    /// The mean cost over that chance.
    cost_per_success_usd: Option<f64>,
    state: &'static str,
}

fn personas(repo: &mut Repository, is_of_one: bool) -> Result<Vec<PersonaReport>> {
    let usual = ranks_by_chance(repo.settings).then(|| Forecast::usual(repo)).transpose()?;
    let mut reports = Vec::new();
    for found in repo.state.scan::<Persona>(())? {
        let (counts, mean_cost_usd) = match is_of_one {
            false => (found.row.counts, found.row.mean_cost_usd()),
            true => match repo.state.get::<Totals>((repo.name, &found.key.0))? {
                Some(there) if there.attempts > 0 => (there.counts(), there.mean_cost_usd()),
                _ => continue,
            },
        };
        let odds = usual.as_ref().map(|it| it.odds(repo, &found.key.0, 0.0)).transpose()?;
        reports.push(PersonaReport {
            persona: found.key.0,
            counts,
            success_rate: counts.success_rate(),
            success_probability: odds.map(|it| it.chance),
            low: odds.map(|it| it.interval.0),
            high: odds.map(|it| it.interval.1),
            mean_cost_usd,
            cost_per_success_usd: mean_cost_usd
                .map(|usd| usd / odds.map_or(counts.success_rate(), |it| it.chance)),
            state: if found.row.is_retired { "retired" } else { "active" },
        });
    }
    let rank = |it: &PersonaReport| it.success_probability.unwrap_or(it.success_rate);
    reports.sort_by(|a, b| a.state.cmp(b.state).then(rank(b).total_cmp(&rank(a))));
    Ok(reports)
}

impl Subject {
    /// The tie-break of the bucket's earliest arrival, if `harness.arrival_ties` is on.
    fn arrival(
        &self,
        state: &mut Projections,
        bucket: &Bucket,
        settings: &Settings,
    ) -> Result<Option<u64>> {
        if !settings.harness.arrival_ties {
            return Ok(None);
        }
        let all = bucket.results(state, (&self.repo, &self.system))?;
        Ok(all.iter().map(|it| it.tie_break).min())
    }
}

fn experience(
    state: &mut Projections,
    filter: &RecordFilter,
) -> Result<Vec<(Subject, Vec<Bucket>)>> {
    let readings = Vec::from_iter(filter.system.iter().flat_map(|it| systems::readings(it)));
    let prefix = (filter.repo.as_ref(), readings.first().filter(|_| readings.len() == 1));
    let (all, is_wanted) = (packed::scan(state, prefix)?.into_iter(), filter.subjects());
    Ok(all.filter(|(subject, _)| is_wanted(subject)).collect())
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
    #[serde(skip)]
    standardized: Standardized,
}

/// A report for each persona and system, in the order that breaks ties in later sorts.
fn pairs(
    state: &mut Projections,
    filter: &RecordFilter,
    settings: &Settings,
) -> Result<Vec<EffectivenessReport>> {
    let mut by_arrival = Vec::new();
    for (subject, buckets) in experience(state, filter)? {
        let arrivals = buckets.iter().map(|bucket| subject.arrival(state, bucket, settings));
        let own = arrivals.collect::<Result<Vec<_>>>()?.into_iter().min().flatten();
        let personas = if own.is_some() { first_arrival(state, &subject.persona)? } else { None };
        let counts = packed::counts(&buckets);
        let overall = super::persona(state, &subject.persona)?.standardized;
        let (success_rate, failure_rate) = (counts.success_rate(), counts.failure_share());
        let report = EffectivenessReport {
            subject,
            counts,
            sample_size: counts.total(),
            success_rate,
            failure_rate,
            standardized: packed::standardized(&buckets).beside(overall),
        };
        by_arrival.push(((personas, own), report));
    }
    by_arrival.sort_by_key(|&(arrival, _)| arrival);
    Ok(by_arrival.into_iter().map(|(_, report)| report).collect())
}

pub fn effectiveness(
    state: &mut Projections,
    filter: &RecordFilter,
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
    filter: &RecordFilter,
    settings: &Settings,
) -> Result<Vec<EffectivenessReport>> {
    let (mut reports, rules) = (pairs(state, filter, settings)?, &settings.track_record);
    reports.retain(|it| {
        it.counts.failures >= rules.blind_spot_failures.into()
            && it.failure_rate >= rules.blind_spot_failure_rate
            && (settings.harness.raw_ranks
                || it.standardized.fails_at_least(rules.blind_spot_failure_rate))
    });
    reports.sort_by(|a, b| {
        b.failure_rate.total_cmp(&a.failure_rate).then(b.counts.failures.cmp(&a.counts.failures))
    });
    Ok(reports)
}

/// A persona's record on one system and task type: one row of `portent specialization`.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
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
    filter: &RecordFilter,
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
            let weights =
                bucket.read_weights(state, (&subject.repo, &subject.system), now, rules)?;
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
        for (index, entry) in found.row.0.iter().filter(|_| !has_own && filter.subjects()(&subject))
        {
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
        it.sample_size >= filter.min_samples && allows(&wanted_type.as_deref(), &own_type)
    });
    reports.sort_by(|(a_arrival, a), (b_arrival, b)| {
        b.score.composite.total_cmp(&a.score.composite).then(a_arrival.cmp(b_arrival))
    });
    Ok(reports.into_iter().map(|(_, report)| report).collect())
}
