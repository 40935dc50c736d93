//! Each system's latest results, in the order of their arrival, until they are folded into its buckets.
//!
//! Real traffic is spread over far more buckets than memory holds, and one result would cost a read
//! and a write of a large row. So a result is only appended here. The buckets get many at once: when
//! the results outgrow them, and before anything reads them.

use serde::{Deserialize, Serialize};

use super::timeline::TimedResult;
use super::{SystemKey, Tables, TrackRecords, packed};
use crate::processors::contract::{Projections, Result};
use crate::processors::projections::StoreError;
use crate::statistics::Change;

/// The newest results are moved to a page of their own at this size.
const PAGE_BYTES: usize = 512;
/// At this many results for each persona, they take about as much room as the buckets, so that
/// neither folding nor a read that must fold first costs much more than reading those.
const RESULTS_A_PERSONA: u64 = 16;
/// It bounds the work of one fold, however many personas there are.
const MOST_RESULTS: u64 = 4096;

/// An attempt that is to be counted on one system, or taken back.
#[derive(Serialize, Deserialize)]
pub struct PendingResult<'a> {
    pub persona: u64,
    pub task_type: Option<&'a str>,
    pub change: Change,
    pub result: TimedResult,
    /// In thousandths. An inferred attempt has none, and stays out of the standardized record.
    pub handicap: Option<i16>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Pending {
    results: u64,
    /// How many pages are in use. Any after them are left from before the last fold, to be overwritten.
    pages: u64,
    /// The results after the last page, encoded one after another.
    #[serde(with = "serde_bytes")]
    newest: Vec<u8>,
    /// As the settings had it at the last result.
    half_life_days: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingPage(#[serde(with = "serde_bytes")] Vec<u8>);

/// `personas` is how many the workspace has had.
pub fn append(
    state: &mut Tables,
    key: SystemKey,
    result: &PendingResult,
    (personas, half_life_days): (u64, f64),
) -> Result<()> {
    let (page, results) = state.update(key, |it: &mut Pending| {
        it.newest =
            postcard::to_extend(result, std::mem::take(&mut it.newest)).expect("plain data");
        (it.results, it.half_life_days) = (it.results + 1, half_life_days);
        let is_full = it.newest.len() + size_of::<TimedResult>() > PAGE_BYTES;
        let page = is_full.then(|| (it.pages, PendingPage(std::mem::take(&mut it.newest))));
        it.pages += u64::from(is_full);
        (page, it.results)
    })?;
    if let Some((number, page)) = page {
        state.put((key.0, key.1, number), page)?;
    }
    if results >= MOST_RESULTS.min(personas * RESULTS_A_PERSONA) {
        fold(state, key)
    } else {
        Ok(())
    }
}

/// Brings a system's buckets up to date. Whatever reads them calls this first.
pub fn fold(state: &mut Projections, key: SystemKey) -> Result<()> {
    if state.read(key, |it: &Pending| it.results)?.is_none() {
        return Ok(());
    }
    let state = &mut state.owned_by(TrackRecords(()));
    let Pending { pages, newest, half_life_days, .. } = state.take(key)?.unwrap_or_default();
    let pages = if pages > 0 { state.first::<PendingPage>(key, pages as usize)? } else { vec![] };
    let mut results = Vec::new();
    for mut rest in pages.iter().map(|it| &it.row.0[..]).chain([&newest[..]]) {
        while !rest.is_empty() {
            let result;
            (result, rest) = postcard::take_from_bytes(rest)
                .map_err(|error| StoreError(format!("a pending result cannot be read: {error}")))?;
            results.push(result);
        }
    }
    packed::change(state, key, results, half_life_days)
}

/// As [`fold`], for every system under a repository and system, or fewer parts of that key.
pub fn fold_all(state: &mut Projections, prefix: (Option<&String>, Option<&String>)) -> Result<()> {
    state.scan::<Pending>(prefix)?.iter().try_for_each(|it| fold(state, (&it.key.0, &it.key.1)))
}
