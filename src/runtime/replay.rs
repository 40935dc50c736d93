//! Rebuilds a store from the journal, aside, and compares it with the live one.

use std::cmp::Ordering;

use super::config::Storage;
use super::engine::{Engine, Follower, Recorded};
use super::store::{Family, Position, Store, View};
use super::{Result, Verification};
use crate::processors::projections::{Entries, KeyParts};
use crate::text::shorten;

const EXAMPLES_KEPT: usize = 10;

pub struct Replay {
    engine: Engine,
    events: u64,
}

impl Replay {
    /// `feed` passes each journal record, in order, to the function that it is given.
    pub fn run(
        storage: &Storage,
        feed: impl FnOnce(&mut dyn FnMut(Position, Vec<u8>) -> Result<()>) -> Result<()>,
    ) -> Result<Self> {
        let engine = Engine::new(Store::scratch(storage)?, storage);
        let mut follower = Follower::new(&engine);
        let mut events = 0;
        feed(&mut |position, bytes| {
            events += 1;
            follower.push(position, bytes)
        })?;
        follower.finish(None)?;
        Ok(Self { engine, events })
    }

    pub fn view(&self) -> View<'_> {
        self.engine.store.latest()
    }

    pub fn compare(&self, live: &View) -> Result<Verification> {
        let replayed = self.view();
        let mut result = Verification { events: self.events, ..Verification::default() };
        let both = |family| (live.entries(family, &[]), replayed.entries(family, &[]));
        result.rows = result.compare(both(Family::Projections), describe_row)?;
        result.compare(both(Family::Effects), |key| {
            format!("the output of {}", Position::from_key(key))
        })?;
        for entry in replayed.entries(Family::Effects, &[]) {
            result.outputs += Recorded::decode(&entry?.1)?.outputs.len() as u64;
        }
        Ok(result)
    }
}

fn describe_row(key: &[u8]) -> String {
    let mut parts = KeyParts(key);
    let (workspace, table) = (parts.text(), parts.text());
    let rest = String::from_utf8_lossy(parts.0).replace('\0', " ");
    format!("the row {:?} of {table} in the workspace {workspace:?}", shorten(rest.trim(), 100))
}

impl Verification {
    /// Notes each difference between the live and the replayed entries, and counts the replayed.
    pub(super) fn compare(
        &mut self,
        (mut live, mut replayed): (Entries, Entries),
        describe: impl Fn(&[u8]) -> String,
    ) -> Result<u64> {
        let (mut left, mut right) = (live.next().transpose()?, replayed.next().transpose()?);
        let mut count = 0;
        loop {
            let order = match (&left, &right) {
                (None, None) => return Ok(count),
                (Some(a), Some(b)) => a.0.cmp(&b.0),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let fault = match order {
                Ordering::Less => left.as_ref().zip(Some("is not produced by the replay")),
                Ordering::Greater => right.as_ref().zip(Some("is produced only by the replay")),
                Ordering::Equal => {
                    left.as_ref().filter(|_| left != right).zip(Some("differs from the replay's"))
                }
            };
            if let Some(((key, _), fault)) = fault {
                self.differences += 1;
                if self.examples.len() < EXAMPLES_KEPT {
                    self.examples.push(format!("{} {fault}", describe(key)));
                }
            }
            if order.is_le() {
                left = live.next().transpose()?;
            }
            if order.is_ge() {
                count += 1;
                right = replayed.next().transpose()?;
            }
        }
    }
}
