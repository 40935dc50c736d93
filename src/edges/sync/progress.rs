//! How far a listing has been read, so that a pass that was cut off goes on where it stopped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fault, Listing, Result, Scope, Tracker};
use crate::adapters::fields::Fields;
use crate::events::{Timestamp, digest};

/// A tracker's search can show a change some while after its time, so each pass looks back this far.
const OVERLAP_MICROS: i64 = 300_000_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The latest change that a whole pass has seen.
    reached: Option<Timestamp>,
    /// The latest that the pass under way has seen, and its next page.
    newest: Option<Timestamp>,
    next: Option<String>,
    /// By a digest, the items that the next pass will meet again.
    recent: BTreeMap<u64, Timestamp>,
    /// That of the first page in the last pass.
    etag: Option<String>,
}

impl Progress {
    pub fn is_under_way(&self) -> bool {
        self.next.is_some()
    }

    /// The next page's items that are new or changed. Store the progress only once they are safe.
    pub fn advance(
        &mut self,
        tracker: &dyn Tracker,
        of: (&Scope, Listing),
        earliest: Option<Timestamp>,
    ) -> Result<Vec<Value>> {
        let since = self.reached.map(|it| Timestamp(it.0 - OVERLAP_MICROS)).max(earliest);
        let page = tracker.page(
            of,
            since,
            self.next.as_deref(),
            self.etag.as_deref().filter(|_| !self.is_under_way()),
        )?;
        if !self.is_under_way() {
            self.etag = page.etag;
        }
        if page.next.is_some() && page.next == self.next {
            return Err(Fault::Down("the tracker gives the same page again and again".into()));
        }
        let (mut items, mut is_past) = (Vec::new(), !page.items.is_empty());
        for mut item in page.items {
            let time = item.time(&["updated_at", "fields.updated"]).ok().flatten();
            if time.is_some() && time < since {
                continue;
            }
            is_past = false;
            // One wrong date must not hide all that follows.
            self.newest = self.newest.max(time.map(|it| it.min(Timestamp::now())));
            let mark = digest(&[item.to_string().as_bytes()]) as u64;
            let is_new = time.is_none_or(|time| self.recent.insert(mark, time).is_none());
            if is_new && tracker.complete(of, &mut item)? {
                items.push(item);
            }
        }
        let horizon = self.newest.max(self.reached).map_or(0, |it| it.0 - OVERLAP_MICROS);
        self.recent.retain(|_, time| time.0 >= horizon);
        self.next = page.next.filter(|_| !is_past);
        if self.next.is_none() {
            self.reached = self.reached.max(self.newest.take());
        }
        Ok(items)
    }

    /// Drops the pass under way, whose place the tracker may have forgotten.
    pub fn start_over(&mut self) {
        (self.next, self.newest, self.etag) = (None, None, None);
    }
}
