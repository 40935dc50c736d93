//! One persona's results on one system and task type, kept right as attempts come and go.

use serde::{Deserialize, Serialize};

use super::Pair;
use super::timeline::{Observation, Timeline};
use crate::processors::outcomes::Attempt;
use crate::processors::projections::{Projections, Result};
use crate::statistics::{Change, Counts, DecayedCounts, Runs};

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    pub task_type: Option<String>,
    pub counts: Counts,
    pub decayed: DecayedCounts,
    pub runs: Runs,
    pub timeline: Timeline,
}

impl Bucket {
    pub fn new(task_type: Option<String>, half_life_days: f64) -> Self {
        Self {
            task_type,
            counts: Counts::default(),
            decayed: DecayedCounts::new(half_life_days),
            runs: Runs::default(),
            timeline: Timeline::default(),
        }
    }

    /// Counts an attempt or takes it back, with at most two short scans.
    pub fn change(
        &mut self,
        state: &mut Projections,
        pair: Pair,
        change: Change,
        attempt: &Attempt,
    ) -> Result<()> {
        let Attempt { time, tie_break, succeeded, .. } = *attempt;
        self.counts.change(change, succeeded);
        self.decayed.change(change, time, succeeded);
        let key = (pair, self.task_type.as_deref().unwrap_or_default());
        self.timeline.change(
            state,
            key,
            (change, Observation { time, tie_break, succeeded }),
            &mut self.runs,
        )
    }

    /// Sums the bucket's whole timeline with another half-life.
    pub fn decay_anew(
        &mut self,
        state: &mut Projections,
        pair: Pair,
        half_life_days: f64,
    ) -> Result<()> {
        self.decayed = DecayedCounts::new(half_life_days);
        let key = (pair, self.task_type.as_deref().unwrap_or_default());
        self.timeline
            .for_each(state, key, |it| self.decayed.change(Change::Add, it.time, it.succeeded))
    }
}
