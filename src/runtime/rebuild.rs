//! Brings projections up to a place in the journal, in silence: those entries' outputs were emitted before.

use std::time::{Duration, Instant};

use super::engine::{Engine, WriteTransaction};
use super::journal::{Journal, Recorded};
use super::sequencer::refused_entry;
use super::store::Position;
use super::{Error, Result, batch_is_full, injected};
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
    /// It can be interrupted at any point, and goes on from what the store has.
    pub fn run(&self) -> Result<()> {
        self.engine.surviving_panics(|| {
            let start = self.engine.store.latest().next_offset(self.journal.partition())?;
            self.learn_directives(start)?;
            self.follow(start)
        })
    }

    fn learn_directives(&self, start: u64) -> Result<()> {
        let learn = |directive: &Event| {
            let mut transaction = self.engine.begin();
            transaction.learn(self.journal.partition(), directive)?;
            transaction.commit()
        };
        self.journal.scan_directives(start, &mut |_, directive| learn(&directive.event))?;
        self.provisional.iter().try_for_each(|mark| learn(&mark.event))
    }

    fn follow(&self, start: u64) -> Result<()> {
        let (partition, mut reported_at) = (self.journal.partition(), Instant::now());
        let (mut batch, mut bytes, mut generation) = (Vec::new(), 0, None);
        self.journal.scan(start..self.target, &mut |position, record| {
            bytes += record.len();
            batch.push((position, record.to_vec()));
            if !batch_is_full(batch.len(), bytes) {
                return Ok(());
            }
            bytes = 0;
            self.apply(&mut batch, &mut generation)?.defer_flush()?;
            injected::reach("rebuild", "batch");
            if reported_at.elapsed() > REPORT_INTERVAL {
                reported_at = Instant::now();
                let done = percent((position.offset - start) as f64 / (self.target - start) as f64);
                tracing::info!(target: PROGRESS, "rebuilding the projections of journal partition {partition}: {done}");
            }
            (self.watch)(position.offset)
        })?;
        let mut transaction = self.apply(&mut batch, &mut generation)?;
        // The last offsets of the range may hold no record.
        let offset = self.target.max(transaction.next_offset(partition)?);
        transaction.skip_to(Position { partition, offset });
        transaction.commit()
    }

    fn apply(
        &self,
        batch: &mut Vec<(Position, Vec<u8>)>,
        generation: &mut Option<u64>,
    ) -> Result<WriteTransaction<'_>> {
        let mut transaction = self.engine.begin();
        if *generation.get_or_insert(transaction.generation()) != transaction.generation() {
            transaction.commit()?;
            return Err(Error::Unavailable(
                "a batch that failed took the catching up with it".into(),
            ));
        }
        for (position, entry) in transaction.prepare(batch.iter().map(|it| (it.0, &*it.1)))? {
            let effect = transaction.apply(position, &entry)?;
            if self.keeps_effects {
                transaction.keep_effect(position, &Recorded::of(&effect));
            }
        }
        batch.clear();
        for (directive, entry) in std::mem::take(&mut transaction.set_aside) {
            let Event::SetAside(decision) = &directive.event else {
                unreachable!("an entry is set aside by that event");
            };
            let letter = refused_entry(&entry, &Refusal::record(&decision.reason));
            self.journal.set_aside(&directive, &letter)?;
        }
        Ok(transaction)
    }
}
