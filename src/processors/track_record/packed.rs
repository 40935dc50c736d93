//! The records of several personas on one system, kept as one row.
//!
//! A ranking reads every persona on a system, and the personas that try one issue change the same
//! systems. So one read or write of the store serves many.

use serde::{Deserialize, Serialize};

use super::bucket::Bucket;
use super::pending::{self, PendingResult};
use super::specialization::Specialization;
use super::standardized::Standardized;
use super::{Persona, StatisticsKey, SystemKey, Tables, TrackRecords};
use crate::events::Timestamp;
use crate::events::settings::TrackRecord;
use crate::processors::contract::{Projections, Result};
use crate::statistics::Counts;

/// A full row is about one storage block, which is unpacked whole even to read one persona.
const PERSONAS_A_ROW: u64 = 16;

/// A system's buckets for one group of personas, sorted by persona and task type. None is empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PackedBuckets(Vec<Bucket>);

fn key((repo, system): SystemKey<'_>, persona: u64) -> (&str, &str, u64) {
    (repo, system, persona / PERSONAS_A_ROW)
}

impl PackedBuckets {
    fn of(&self, persona: u64) -> std::ops::Range<usize> {
        let start = self.0.partition_point(|it| it.persona < persona);
        start..start + self.0[start..].iter().take_while(|it| it.persona == persona).count()
    }
}

pub fn counts(buckets: &[Bucket]) -> Counts {
    buckets.iter().map(|bucket| bucket.counts).sum()
}

pub fn standardized(buckets: &[Bucket]) -> Standardized {
    buckets.iter().map(|bucket| bucket.standardized).sum()
}

/// One persona's record on one system.
#[derive(Default)]
pub struct SystemRecord {
    pub counts: Counts,
    pub standardized: Standardized,
    /// That of the buckets that were wanted, unless all were. The scores are of those too.
    pub wanted: Option<Standardized>,
    pub scores: Vec<Specialization>,
}

impl SystemRecord {
    fn of(
        buckets: &[Bucket],
        wanted: impl Fn(&Bucket) -> bool,
        scores: Vec<Specialization>,
    ) -> Self {
        let own = || buckets.iter().filter(|it| wanted(it)).map(|it| it.standardized).sum();
        let wanted = (!buckets.iter().all(&wanted)).then(own);
        Self { counts: counts(buckets), standardized: standardized(buckets), wanted, scores }
    }
}

/// Counts some results on a system, or takes them back, with one change to each row.
pub fn change(
    state: &mut Tables,
    system: SystemKey,
    mut results: Vec<PendingResult>,
    half_life_days: f64,
) -> Result<()> {
    // The sort is stable, so each bucket gets its results in the order of their arrival.
    results.sort_by_key(|it| it.persona);
    for of_a_row in results.chunk_by(|a, b| key(system, a.persona).2 == key(system, b.persona).2) {
        state.revise(key(system, of_a_row[0].persona), |state, PackedBuckets(buckets)| {
            for &PendingResult { persona, task_type, change, result, handicap } in of_a_row {
                let found = buckets.binary_search_by(|it| {
                    (it.persona, it.task_type.as_deref()).cmp(&(persona, task_type))
                });
                let index = found.unwrap_or_else(|index| {
                    buckets.insert(
                        index,
                        Bucket::new(persona, task_type.map(Into::into), half_life_days),
                    );
                    index
                });
                let bucket = &mut buckets[index];
                bucket.refresh(state, system, half_life_days)?;
                bucket.change(state, system, change, result)?;
                bucket
                    .standardized
                    .change(change, Standardized::of_one(result.time, result.succeeded, handicap));
                if bucket.counts.total() == 0 {
                    buckets.remove(index);
                }
            }
            Ok(!buckets.is_empty())
        })?;
        // Whoever goes on to read it makes it recent again.
        state.let_go::<PackedBuckets>(key(system, of_a_row[0].persona))?;
    }
    Ok(())
}

/// The system's [pending](pending::fold) results must have been folded.
pub fn record(
    state: &mut Projections,
    (system, persona): (SystemKey, &Persona),
    now: Timestamp,
    rules: &TrackRecord,
    wanted: impl Fn(&Bucket) -> bool,
) -> Result<SystemRecord> {
    let Some(persona) = persona.number else {
        return Ok(Default::default());
    };
    let at_hand = |packed: &PackedBuckets| {
        let buckets = &packed.0[packed.of(persona)];
        let scores = (buckets.iter().filter(|it| wanted(it)))
            .map(|bucket| Some(Specialization::of(bucket, bucket.weights(now, rules)?, rules)));
        Some(SystemRecord::of(buckets, &wanted, scores.collect::<Option<_>>()?))
    };
    if let Some(found) =
        state.read(key(system, persona), at_hand)?.unwrap_or(Some(Default::default()))
    {
        return Ok(found);
    }
    // Sums that had to be made anew are written back, so that the next reader is spared the work.
    let mut found = SystemRecord::default();
    state.owned_by(TrackRecords(())).revise(
        key(system, persona),
        |state, packed: &mut PackedBuckets| {
            let own = packed.of(persona);
            found = SystemRecord::of(&packed.0[own.clone()], &wanted, Vec::new());
            for bucket in packed.0[own].iter_mut().filter(|it| wanted(it)) {
                let weights = bucket.read_weights(state, system, now, rules)?;
                found.scores.push(Specialization::of(bucket, weights, rules));
            }
            Ok(true)
        },
    )?;
    Ok(found)
}

/// Whether a persona has any result on a system.
pub fn has_results(state: &mut Projections, (repo, system, name): StatisticsKey) -> Result<bool> {
    pending::fold(state, (repo, system))?;
    let Some(persona) = super::persona(state, name)?.number else {
        return Ok(false);
    };
    Ok(state.read(key((repo, system), persona), |it: &PackedBuckets| !it.of(persona).is_empty())?
        == Some(true))
}

/// Whose record it is, and on what.
#[derive(Clone, Serialize, schemars::JsonSchema)]
pub struct Subject {
    pub persona: String,
    pub repo: String,
    pub system: String,
}

impl Subject {
    pub fn statistics_key(&self) -> StatisticsKey<'_> {
        (&self.repo, &self.system, &self.persona)
    }
}

/// Every record under a repository and system, or fewer parts of that key, in order of their names.
pub fn scan(
    state: &mut Projections,
    prefix: (Option<&String>, Option<&String>),
) -> Result<Vec<(Subject, Vec<Bucket>)>> {
    pending::fold_all(state, prefix)?;
    let personas = state.scan::<Persona>(())?;
    let numbered = personas.iter().filter_map(|it| Some((it.row.number?, it.key.0.clone())));
    let (names, mut all) = (std::collections::BTreeMap::from_iter(numbered), Vec::new());
    for found in state.scan::<PackedBuckets>(prefix)? {
        let (repo, system, _) = found.key;
        for buckets in found.row.0.chunk_by(|a, b| a.persona == b.persona) {
            let persona = names.get(&buckets[0].persona).cloned().unwrap_or_default();
            let subject = Subject { persona, repo: repo.clone(), system: system.clone() };
            all.push((subject, buckets.to_vec()));
        }
    }
    all.sort_by(|(a, _), (b, _)| a.statistics_key().cmp(&b.statistics_key()));
    Ok(all)
}
