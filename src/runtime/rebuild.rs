//! Brings projections up to a place in the journal, in silence: those entries' outputs were emitted before.

use std::time::{Duration, Instant};

use super::engine::{Engine, SetAside, WriteTransaction, surviving_panics};
use super::journal::{Journal, Recorded};
use super::sequencer::refused_entry;
use super::{Result, injected};
use crate::events::{Event, JournalEntry, Refusal};
use crate::text::percent;

/// The target of log messages that a command shows too, and not only a server.
pub const PROGRESS: &str = "portent::progress";
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

pub struct Rebuild<'a> {
    pub engine: &'a Engine,
    pub journal: &'a dyn Journal,
    /// The offset to stop before.
    pub target: u64,
    /// Marks that are not in the journal yet.
    pub provisional: &'a [JournalEntry],
    /// Whether what each event did is kept beside the projections.
    pub keeps_effects: bool,
    /// Is told the offset that has been reached, and may end the work.
    pub watch: &'a dyn Fn(u64) -> Result<()>,
}

impl Rebuild<'_> {
    /// It can be interrupted at any point, and goes on from what the engine has.
    pub fn run(&self) -> Result<()> {
        surviving_panics(|is_careful| {
            let start = self.engine.next_offset()?;
            self.learn_directives(start)?;
            self.follow(start, is_careful)
        })
    }

    fn learn_directives(&self, start: u64) -> Result<()> {
        self.journal.scan_directives(start, &mut |_, it| self.engine.learn(&it.event))?;
        self.provisional.iter().try_for_each(|mark| self.engine.learn(&mark.event))
    }

    fn follow(&self, start: u64, is_careful: bool) -> Result<()> {
        let (partition, mut reported_at, mut reached) =
            (self.engine.partition, Instant::now(), start);
        self.journal.scan_batches(start..self.target, &mut |batch| {
            let mut transaction = self.engine.begin().careful(is_careful);
            transaction.require(reached)?;
            self.apply(&mut transaction, batch)?;
            reached = transaction.next_offset()?;
            transaction.defer_flush()?;
            injected::reach("rebuild", "batch");
            if reported_at.elapsed() > REPORT_INTERVAL && reached < self.target {
                reported_at = Instant::now();
                let done = percent((reached - start) as f64 / (self.target - start) as f64);
                tracing::info!(target: PROGRESS, "rebuilding the projections of journal partition {partition}: {done}");
            }
            (self.watch)(reached)
        })?;
        let mut transaction = self.engine.begin();
        transaction.require(reached)?;
        // The last offsets of the range may hold no record.
        transaction.skip_to(self.target.max(transaction.next_offset()?));
        transaction.commit()
    }

    fn apply(&self, transaction: &mut WriteTransaction, batch: &[(u64, &[u8])]) -> Result<()> {
        let keeps_effects = self.keeps_effects;
        let keep = |_, _: &_, effect| keeps_effects.then(|| Recorded::if_noteworthy(&effect))?;
        for (index, recorded) in transaction.apply(batch, keep)? {
            transaction.keep_effect(batch[index].0, &recorded);
        }
        for SetAside { directive, entry } in std::mem::take(&mut transaction.set_aside) {
            let Event::SetAside(decision) = &directive.event else {
                unreachable!("an entry is set aside by that event");
            };
            let letter = refused_entry(&entry, &Refusal::record(&decision.reason));
            self.journal.set_aside(&directive, &letter)?;
        }
        Ok(())
    }
}
