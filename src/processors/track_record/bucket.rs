//! One persona's results on one system and task type, kept right as attempts come and go.

use serde::{Deserialize, Serialize};

use super::Pair;
use crate::events::Timestamp;
use crate::processors::outcomes::Attempt;
use crate::processors::projections::{Direction, Found, Projections, Result, Row};
use crate::statistics::{Change, Counts, DecayedCounts, Runs};

/// An attempt's place in time: its time and its tie-break.
type Place = (Timestamp, u64);

/// Rows read at a time when a bucket is summed anew.
const PAGE: usize = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub struct Bucket {
    pub task_type: Option<String>,
    pub counts: Counts,
    pub decayed: DecayedCounts,
    pub runs: Runs,
    pub latest: Place,
    /// The last few results, oldest first, so that an attempt that is in order needs no scan.
    tail: Vec<bool>,
}

/// By repository, system, persona, task type and [`Place`]: whether the attempt succeeded.
#[derive(Clone, Serialize, Deserialize)]
struct Observation(bool);

impl Row for Observation {
    const TABLE: &str = "timeline";
    const CACHED: bool = false;
}

impl Found<Observation> {
    fn place(&self) -> Place {
        let mut key = self.key();
        let _bucket = [(); 4].map(|()| key.text());
        (key.time(), key.number())
    }
}

impl Bucket {
    pub fn new(task_type: Option<String>, half_life_days: f64) -> Self {
        Self {
            task_type,
            counts: Counts::default(),
            decayed: DecayedCounts::new(half_life_days),
            runs: Runs::default(),
            latest: Place::default(),
            tail: Vec::new(),
        }
    }

    /// Counts an attempt or takes it back, with at most three short scans.
    pub fn change(
        &mut self,
        state: &mut Projections,
        pair: Pair,
        change: Change,
        attempt: &Attempt,
    ) -> Result<()> {
        let (place, succeeded) = ((attempt.time, attempt.tie_break), attempt.succeeded);
        let timeline = (pair, attempt.task_type.as_deref().unwrap_or_default());
        self.counts.change(change, succeeded);
        self.decayed.change(change, attempt.time, succeeded);
        state.set((timeline, place), (change == Change::Add).then_some(Observation(succeeded)))?;

        if change == Change::Add && place > self.latest {
            self.runs.change(change, &self.tail, succeeded, &[]);
            self.latest = place;
            self.tail.push(succeeded);
            self.tail.drain(..self.tail.len().saturating_sub(Runs::REACH));
            return Ok(());
        }

        let mut nearest = |place: Option<Place>, direction| -> Result<Vec<Found<Observation>>> {
            let mut found = state.scan_from(timeline, place, direction, Runs::REACH)?;
            if direction == Direction::Backward {
                found.reverse();
            }
            Ok(found)
        };
        let results =
            |found: &[Found<Observation>]| found.iter().map(|it| it.row.0).collect::<Vec<_>>();
        let before = results(&nearest(Some(place), Direction::Backward)?);
        let after = results(&nearest(Some(place), Direction::Forward)?);
        self.runs.change(change, &before, succeeded, &after);
        if after.len() < Runs::REACH {
            let tail = nearest(None, Direction::Backward)?;
            self.latest = tail.last().map(Found::place).unwrap_or_default();
            self.tail = results(&tail);
        }
        Ok(())
    }

    /// Sums the bucket's whole timeline with another half-life.
    pub fn decay_anew(
        &mut self,
        state: &mut Projections,
        pair: Pair,
        half_life_days: f64,
    ) -> Result<()> {
        self.decayed = DecayedCounts::new(half_life_days);
        let timeline = (pair, self.task_type.as_deref().unwrap_or_default());
        let mut place = None;
        loop {
            let page = state.scan_from::<Observation>(timeline, place, Direction::Forward, PAGE)?;
            for found in &page {
                self.decayed.change(Change::Add, found.place().0, found.row.0);
            }
            if page.len() < PAGE {
                return Ok(());
            }
            place = page.last().map(Found::place);
        }
    }
}
