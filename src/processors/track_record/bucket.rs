//! One persona's results on one system and task type, kept right as attempts come and go.

use serde::{Deserialize, Serialize};

use super::standardized::Standardized;
use super::timeline::{TimedResult, Timeline};
use super::{SystemKey, Tables};
use crate::events::Timestamp;
use crate::events::settings::{Smoothing, TrackRecord};
use crate::processors::contract::{Projections, Result};
use crate::statistics::{Change, Counts, DecayedCounts, Runs, weights_at};

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    /// The persona's number, which stands for its name.
    pub persona: u64,
    pub task_type: Option<String>,
    pub counts: Counts,
    pub standardized: Standardized,
    pub decayed: DecayedCounts,
    pub runs: Runs,
    pub timeline: Timeline,
}

impl Bucket {
    pub fn new(persona: u64, task_type: Option<String>, half_life_days: f64) -> Self {
        Self {
            persona,
            task_type,
            counts: Counts::default(),
            standardized: Standardized::default(),
            decayed: DecayedCounts::new(half_life_days),
            runs: Runs::default(),
            timeline: Timeline::default(),
        }
    }

    /// Counts an attempt or takes it back, with at most two short scans.
    pub fn change(
        &mut self,
        state: &mut Tables,
        system: SystemKey,
        change: Change,
        result: TimedResult,
    ) -> Result<()> {
        let TimedResult { time, succeeded, .. } = result;
        self.counts.change(change, succeeded);
        self.decayed.change(change, time, succeeded);
        let key = (system, self.persona, self.task_type.as_deref().unwrap_or_default());
        self.timeline.change(state, key, (change, result), &mut self.runs)
    }

    /// The decayed successes and failures at `now`, or `None` if that needs a read of the store.
    pub fn weights(&self, now: Timestamp, rules: &TrackRecord) -> Option<(f64, f64)> {
        if !self.decayed.has_half_life(rules.half_life_days) {
            return None;
        }
        let is_past = self.timeline.last_time() <= Some(now);
        match self.timeline.whole() {
            // Relative rates often tie, and then the order of summing decides between them.
            Some(all) if !is_past || rules.smoothing == Smoothing::Relative => Some(weights_at(
                all.iter().map(|it| (it.time, it.succeeded)),
                now,
                rules.half_life_days,
            )),
            _ => is_past.then(|| self.decayed.at(now)),
        }
    }

    /// Every result, in order of time.
    pub fn results(&self, state: &mut Projections, system: SystemKey) -> Result<Vec<TimedResult>> {
        let (key, mut all) =
            ((system, self.persona, self.task_type.as_deref().unwrap_or_default()), Vec::new());
        self.timeline.for_each(state, key, |it| all.push(*it)).map(|()| all)
    }

    /// As [`weights`](Self::weights). It reads the whole timeline if that runs on past `now`.
    pub fn read_weights(
        &mut self,
        state: &mut Projections,
        system: SystemKey,
        now: Timestamp,
        rules: &TrackRecord,
    ) -> Result<(f64, f64)> {
        self.refresh(state, system, rules.half_life_days)?;
        if let Some(weights) = self.weights(now, rules) {
            return Ok(weights);
        }
        let all = self.results(state, system)?;
        Ok(weights_at(all.iter().map(|it| (it.time, it.succeeded)), now, rules.half_life_days))
    }

    /// After the half-life changes, each bucket is summed anew when it is first needed, so that no
    /// single event has to rework the whole history.
    pub fn refresh(
        &mut self,
        state: &mut Projections,
        system: SystemKey,
        half_life_days: f64,
    ) -> Result<()> {
        if self.decayed.has_half_life(half_life_days) {
            return Ok(());
        }
        self.decayed = DecayedCounts::new(half_life_days);
        let key = (system, self.persona, self.task_type.as_deref().unwrap_or_default());
        self.timeline
            .for_each(state, key, |it| self.decayed.change(Change::Add, it.time, it.succeeded))
    }
}
