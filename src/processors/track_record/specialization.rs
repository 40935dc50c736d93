//! How specialized a persona is, from one bucket. `docs/formulas.md` has the formulas.

use serde::Serialize;

use super::bucket::Bucket;
use crate::events::settings::{LevelRules, Smoothing, TrackRecord};
use crate::events::{Timestamp, vocabulary};
use crate::statistics::Counts;

/// The number of results at which the volume bonus is full.
const FULL_VOLUME: f64 = 30.0;

vocabulary! {
    /// A record in a word.
    Level {
        Novice = "novice",
        Competent = "competent",
        Proficient = "proficient",
        Expert = "expert",
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Specialization {
    pub temporal_success_rate: f64,
    pub consistency_score: f64,
    pub volume_bonus: f64,
    pub composite: f64,
    pub expertise_level: Level,
}

impl Specialization {
    pub fn of(bucket: &Bucket, now: Timestamp, rules: &TrackRecord) -> Self {
        let counts = bucket.counts;
        let (successes, failures) = bucket.decayed.at(now);
        let weight = successes + failures;
        let prior = match rules.smoothing {
            Smoothing::Relative if weight > 0.0 => weight / counts.total() as f64,
            _ => 1.0,
        };
        let temporal_success_rate = (successes + prior) / (weight + 2.0 * prior);

        let share = counts.success_share();
        let steadiness = bucket.runs.steadiness();
        let (consistency_score, volume) = match rules.level_rules {
            LevelRules::Earned => (share * steadiness.unwrap_or(1.0), counts.successes),
            LevelRules::Volume => (steadiness.unwrap_or(share), counts.total()),
        };
        let volume_bonus =
            (libm::log2(volume as f64 + 1.0) / libm::log2(FULL_VOLUME + 1.0)).min(1.0);
        Self {
            temporal_success_rate,
            consistency_score,
            volume_bonus,
            composite: 0.6 * temporal_success_rate + 0.25 * consistency_score + 0.15 * volume_bonus,
            expertise_level: level(counts, rules.level_rules),
        }
    }
}

fn level(counts: Counts, rules: LevelRules) -> Level {
    // Each level with the results and the success share that earn it.
    const LADDER: [(Level, u64, f64); 3] =
        [(Level::Competent, 5, 0.6), (Level::Proficient, 15, 0.7), (Level::Expert, 30, 0.75)];
    let reached = || LADDER.iter().filter(|&&(_, results, _)| counts.total() >= results);
    let earned = reached().rfind(|&&(.., share)| counts.success_share() >= share);
    let granted = reached().nth_back(1).filter(|_| rules == LevelRules::Volume);
    earned.iter().chain(&granted).map(|&&(level, ..)| level).max().unwrap_or_default()
}
