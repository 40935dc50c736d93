//! Rebuilds the projections from the journal, aside, and compares them with the live ones, and each
//! output since the last upgrade with the one that was emitted.

use std::cmp::Ordering;

use super::batches::{Push, read_ahead};
use super::config::Storage;
use super::engine::Engine;
use super::journal::{Journal, Recorded};
use super::store::{Position, View};
use super::{Progress, Result, Verification};
use crate::events::JournalEntry;
use crate::processors::projections::{Cache, Projections, workspace_of};
use crate::processors::{topology, upgrades};
use crate::text::shorten;

const EXAMPLES_KEPT: usize = 10;

impl Verification {
    /// Replays one partition as far as its `live` projections reach, and adds what it finds.
    /// `provisional` are the marks that those were built with, if they have yet to be upgraded.
    pub(super) fn replay(
        &mut self,
        (journal, provisional): (&dyn Journal, &[JournalEntry]),
        live: &View,
        storage: &Storage,
        progress: Progress,
    ) -> Result<()> {
        let (partition, end) = (journal.partition(), live.next_offset(journal.partition())?);
        let engine = Engine::scratch(storage, partition)?;
        journal.scan_directives(0, &mut |position, JournalEntry { event, .. }| {
            // One that was journaled while this runs is no part of the live projections.
            let cache = &mut Cache::default();
            let state = &mut Projections::new(cache, live, event.header().workspace);
            let counts = position.offset < end || upgrades::has_learned(state, &event)?;
            if counts { engine.learn(&event) } else { Ok(()) }
        })?;
        provisional.iter().try_for_each(|mark| engine.learn(&mark.event))?;

        let read = |push: Push<_>| {
            journal.scan_said(end, &mut |it, bytes, said| push(it.offset, bytes, said))
        };
        read_ahead(read, |batch| {
            let records = batch.records();
            records.first().into_iter().for_each(|it| progress(it.0, end));
            self.compare_effects(&engine, &records, &batch.notes)
        })?;
        engine.flush()?;
        progress(end, end);
        self.compare_rows([live, &engine.store.latest()])
    }

    /// `said` is what each record did when it was first processed.
    fn compare_effects(
        &mut self,
        engine: &Engine,
        records: &[(u64, &[u8])],
        said: &[Recorded],
    ) -> Result<()> {
        self.events += records.len() as u64;
        self.outputs += said.iter().map(|it| it.outputs.len() as u64).sum::<u64>();
        let mut transaction = engine.begin();
        let differences = transaction.apply(records, |index, _, effect| {
            let (replayed, said) =
                ((!effect.is_past).then(|| Recorded::of(&effect))?, &said[index]);
            let is_refused_once = replayed.refusal().is_some() != said.refusal().is_some();
            (replayed.outputs != said.outputs)
                .then_some("output of")
                .or(is_refused_once.then_some("verdict on"))
        })?;
        for (index, what) in differences {
            let position = Position { partition: engine.partition, offset: records[index].0 };
            self.note(format!("the {what} {position} differs from the replay's"));
        }
        transaction.defer_flush()
    }
}

fn describe_row(view: &View, key: &[u8]) -> String {
    let (workspace, _) = workspace_of(key).unwrap_or_default();
    let table = topology::tables().find(|it| key.first() == Some(&it.id));
    let cache = &mut Cache::default();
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
