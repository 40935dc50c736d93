//! Rebuilds the projections from the journal, aside, and compares them with the live ones, and each
//! output since the last upgrade with the one that was emitted.

use std::cmp::Ordering;

use super::config::Storage;
use super::engine::Engine;
use super::journal::{Journal, Recorded, decode_entry};
use super::store::View;
use super::{Progress, Result, Verification, batch_is_full};
use crate::events::{Event, JournalEntry};
use crate::processors::projections::{Cache, Projections, workspace_of};
use crate::processors::{topology, upgrades};
use crate::text::shorten;

const EXAMPLES_KEPT: usize = 10;

pub struct Replay<'a> {
    engine: Engine,
    live: &'a View<'a>,
    result: Verification,
}

impl<'a> Replay<'a> {
    pub fn new(live: &'a View<'a>, storage: &Storage) -> Result<Self> {
        Ok(Self { engine: Engine::scratch(storage)?, live, result: Verification::default() })
    }

    /// Replays one partition as far as the live projections reach. `provisional` are the marks that
    /// those were built with, if the partition has yet to be upgraded.
    pub fn run(
        &mut self,
        journal: &dyn Journal,
        provisional: &[JournalEntry],
        progress: Progress,
    ) -> Result<()> {
        let (partition, live) = (journal.partition(), self.live);
        let end = live.next_offset(partition)?;
        let learn = |directive: &Event| {
            let mut transaction = self.engine.begin();
            transaction.learn(partition, directive)?;
            transaction.commit()
        };
        journal.scan_directives(0, &mut |position, JournalEntry { event, .. }| {
            // One that was journaled while this runs is no part of the live projections.
            let cache = &mut Cache::new(0);
            let state = &mut Projections::new(cache, live, event.header().workspace);
            let counts = position.offset < end || upgrades::has_learned(state, &event)?;
            if counts { learn(&event) } else { Ok(()) }
        })?;
        provisional.iter().try_for_each(|mark| learn(&mark.event))?;

        let (mut batch, mut records, mut bytes) = (None, 0, 0);
        journal.scan_said(end, &mut |position, record, said| {
            progress(position.offset, end);
            let mut transaction = batch.take().unwrap_or_else(|| self.engine.begin());
            self.result.events += 1;
            self.result.outputs += said.outputs.len() as u64;
            let effect = transaction.apply(position, &decode_entry(position, record)?)?;
            if !effect.is_past {
                let replayed = Recorded::of(&effect);
                if replayed.outputs != said.outputs {
                    self.result.note(format!("the output of {position} differs from the replay's"));
                } else if replayed.refusal().is_some() != said.refusal().is_some() {
                    self.result
                        .note(format!("the verdict on {position} differs from the replay's"));
                }
            }
            (records, bytes) = (records + 1, bytes + record.len());
            if batch_is_full(records, bytes) {
                (records, bytes) = (0, 0);
                return transaction.defer_flush();
            }
            batch = Some(transaction);
            Ok(())
        })?;
        batch.unwrap_or_else(|| self.engine.begin()).commit()
    }

    pub fn finish(mut self) -> Result<Verification> {
        let replayed = self.engine.store.latest();
        self.result.compare_rows([self.live, &replayed])?;
        Ok(self.result)
    }
}

fn describe_row(view: &View, key: &[u8]) -> String {
    let (workspace, _) = workspace_of(key).unwrap_or_default();
    let table = topology::tables().find(|it| key.first() == Some(&it.id));
    let cache = &mut Cache::new(0);
    let parts =
        table.and_then(|it| Projections::new(cache, view, &workspace).decode_key(it, key).ok());
    let parts = Vec::from_iter(parts.iter().flatten().map(ToString::to_string)).join(" ");
    let table = table.map_or("no known table", |it| it.name);
    format!("the row {:?} of {table} in the workspace {workspace:?}", shorten(&parts, 100))
}

impl Verification {
    fn note(&mut self, difference: String) {
        self.differences += 1;
        if self.examples.len() < EXAMPLES_KEPT {
            self.examples.push(difference);
        }
    }

    /// Notes each difference between the live and the replayed rows, and counts the replayed.
    fn compare_rows(&mut self, views: [&View; 2]) -> Result<()> {
        let [mut live, mut replayed] = views.map(View::rows);
        let (mut left, mut right) = (live.next().transpose()?, replayed.next().transpose()?);
        loop {
            let order = match (&left, &right) {
                (None, None) => return Ok(()),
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
                self.note(format!(
                    "{} {fault}",
                    describe_row(views[usize::from(order.is_gt())], key)
                ));
            }
            if order.is_le() {
                left = live.next().transpose()?;
            }
            if order.is_ge() {
                self.rows += 1;
                right = replayed.next().transpose()?;
            }
        }
    }
}
