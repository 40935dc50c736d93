//! One bucket's results in time order, cut into short pages.
//!
//! The newest page lives in the bucket itself. So a result that is in order, or a little late,
//! needs no read, and the store gets one new row for every eight results instead of each.

use serde::{Deserialize, Serialize};

use super::{SystemKey, Tables};
use crate::events::Timestamp;
use crate::processors::contract::{Direction, Projections, Result};
use crate::statistics::{Change, Runs};

/// A page holds from this many results to twice as many, unless it is the only one. It is more than
/// [`Runs::REACH`], so a result's neighbours are on its own page or the ones beside it.
const PAGE: usize = 8;
const PAGES_A_SCAN: usize = 1024;

/// A system, a persona's number and a task type.
pub type TimelineKey<'a> = (SystemKey<'a>, u64, &'a str);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimedResult {
    pub time: Timestamp,
    /// A digest, for which fixed-width encoding is shorter and faster than a varint.
    #[serde(with = "postcard::fixint::le")]
    pub tie_break: u64,
    pub succeeded: bool,
}

/// Consecutive results of one timeline, keyed by the first one's time and tie-break.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ResultPage(Vec<TimedResult>);

impl TimedResult {
    /// The key of the page that starts with this result.
    fn page_key(self, ((repo, system), persona, task_type): TimelineKey<'_>) -> PageKey<'_> {
        (repo, system, persona, task_type, self.time, self.tie_break)
    }
}

type PageKey<'a> = (&'a str, &'a str, u64, &'a str, Timestamp, u64);

/// Up to `limit` pages of a timeline, to one side of the page that would start at `start`.
fn pages(
    state: &mut Projections,
    ((repo, system), persona, task_type): TimelineKey,
    start: Option<PageKey>,
    (direction, limit): (Direction, usize),
) -> Result<Vec<ResultPage>> {
    let found = state.scan_from::<ResultPage>(
        (repo, system, persona, task_type),
        start,
        direction,
        limit,
    )?;
    Ok(found.into_iter().map(|it| it.row).collect())
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Timeline {
    newest: Vec<TimedResult>,
    has_pages: bool,
}

impl Timeline {
    pub fn last_time(&self) -> Option<Timestamp> {
        self.newest.last().map(|it| it.time)
    }

    /// Every observation, if there are too few for any to have been paged out.
    pub fn whole(&self) -> Option<&[TimedResult]> {
        (!self.has_pages).then_some(&self.newest)
    }

    /// Inserts or removes a result, and updates `runs` from the result's neighbours.
    pub fn change(
        &mut self,
        state: &mut Tables,
        key: TimelineKey,
        (change, result): (Change, TimedResult),
        runs: &mut Runs,
    ) -> Result<()> {
        let (mut stretch, reaches_the_end) = self.take_stretch(state, key, change, result)?;
        let index = stretch.partition_point(|&it| it < result);
        if change == Change::Remove {
            stretch.remove(index);
        }
        let (before, after) = stretch.split_at(index);
        let before = before[index.saturating_sub(Runs::REACH)..].iter().map(|it| it.succeeded);
        let after = after.iter().take(Runs::REACH).map(|it| it.succeeded);
        runs.change(change, before, result.succeeded, after);
        if change == Change::Add {
            stretch.insert(index, result);
        }

        let put = |state: &mut Tables, page: Vec<TimedResult>| {
            state.put(page[0].page_key(key), ResultPage(page))
        };
        while stretch.len() >= 2 * PAGE {
            put(state, stretch.drain(..PAGE).collect())?;
            self.has_pages = true;
        }
        if !reaches_the_end {
            return put(state, stretch);
        }
        self.newest = stretch;
        Ok(())
    }

    /// Removes and joins the pages around an observation. True if the newest is among them.
    fn take_stretch(
        &mut self,
        state: &mut Tables,
        key: TimelineKey,
        change: Change,
        result: TimedResult,
    ) -> Result<(Vec<TimedResult>, bool)> {
        let has_neighbours = self.newest.get(Runs::REACH - 1).is_some_and(|&it| it < result);
        let stays_full = change == Change::Add || self.newest.len() > PAGE;
        if !self.has_pages || (has_neighbours && stays_full) {
            return Ok((std::mem::take(&mut self.newest), true));
        }
        // A page that starts with this very result counts as an earlier one.
        let next = TimedResult { tie_break: result.tie_break.saturating_add(1), ..result };
        let earlier = pages(state, key, Some(next.page_key(key)), (Direction::Backward, 2))?;
        let later = pages(state, key, Some(result.page_key(key)), (Direction::Forward, 1))?;
        let reaches_the_end = later.is_empty();
        let mut stretch = Vec::new();
        for ResultPage(page) in earlier.into_iter().rev().chain(later) {
            state.delete::<ResultPage>(page[0].page_key(key))?;
            stretch.extend(page);
        }
        if reaches_the_end {
            stretch.append(&mut self.newest);
        }
        Ok((stretch, reaches_the_end))
    }

    /// Visits the whole timeline, in bounded memory.
    pub fn for_each(
        &self,
        state: &mut Projections,
        key: TimelineKey,
        mut visit: impl FnMut(&TimedResult),
    ) -> Result<()> {
        let mut last: Option<TimedResult> = None;
        loop {
            let start = last.map(|it| it.page_key(key));
            let pages = pages(state, key, start, (Direction::Forward, PAGES_A_SCAN))?;
            pages.iter().flat_map(|page| &page.0).for_each(&mut visit);
            if pages.len() < PAGES_A_SCAN {
                self.newest.iter().for_each(visit);
                return Ok(());
            }
            last = pages.last().map(|page| page.0[0]);
        }
    }
}
