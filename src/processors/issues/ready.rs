//! The index of the ready issues, in the order of their last assessed value.

use serde::{Deserialize, Serialize};

use super::{Context, Issue};
use crate::events::{NO_REPO, Timestamp};
use crate::processors::contract::{Direction, Projections, Result};

/// Each is listed under its repository, and under [`NO_REPO`] for the whole workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadyIssue;

/// How many one of those lists has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReadyCount(u64);

/// Sorts the most valuable first, and then the oldest.
pub type Rank = (u64, Timestamp);

/// An issue's place in a list: its rank, its repository and its id.
pub type Place = (Rank, String, String);

impl Issue {
    pub(super) fn rank(&self) -> Option<Rank> {
        let summary = self.summary.as_ref().filter(|_| self.is_ready())?;
        let micros = (summary.expected_value_usd * 1e6) as i64;
        Some((i64::MAX.abs_diff(micros), summary.created_at))
    }
}

pub fn relist(
    cx: &mut Context,
    (repo, issue_id): (&str, &str),
    [old, new]: [Option<Rank>; 2],
) -> Result<()> {
    for list in [repo, NO_REPO] {
        for (rank, row) in [(old, None), (new, Some(ReadyIssue))] {
            if let Some((value, time)) = rank {
                cx.state.set((list, value, time, repo, issue_id), row)?;
            }
        }
        if old.is_some() != new.is_some() {
            cx.state.update(list, |ReadyCount(count)| {
                *count = if new.is_some() { *count + 1 } else { *count - 1 }
            })?;
        }
    }
    Ok(())
}

/// How many issues are ready, in one repository or in all.
pub fn ready_count(state: &mut Projections, repo: Option<&str>) -> Result<u64> {
    Ok(state.get::<ReadyCount>(repo.unwrap_or(NO_REPO))?.unwrap_or_default().0)
}

/// The `limit` ready issues that follow a place, or else the first.
pub fn ready_after(
    state: &mut Projections,
    repo: Option<&str>,
    after: Option<&Place>,
    limit: usize,
) -> Result<Vec<Place>> {
    let list = repo.unwrap_or(NO_REPO);
    let start = after.map(|((value, time), repo, issue_id)| (list, value, time, repo, issue_id));
    let found = state.scan_from::<ReadyIssue>(list, start, Direction::Forward, limit)?;
    Ok(found.into_iter().map(|it| ((it.key.1, it.key.2), it.key.3, it.key.4)).collect())
}
