//! A journal as either log keeps it, with what was said of each entry.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::batches::{Push, read_ahead};
use super::store::{Family, Position, View};
use super::{Error, Result};
use crate::events::{DeadLetter, JournalEntry, OutputKind, Refusal, json};
use crate::processors::projections::StoreError;
use crate::processors::{Effect, Verdict};

/// What an event did, as it is kept. Outputs stay as the JSON that was emitted, whatever becomes of
/// their types later. It is stored by position, so neither it nor `Verdict` may be reordered.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub verdict: Verdict,
    pub outputs: Vec<(OutputKind, String)>,
}

impl Recorded {
    pub(super) fn of(effect: &Effect) -> Self {
        let outputs = effect.outputs.iter().map(|it| (it.kind(), json::line(it))).collect();
        Self { verdict: effect.verdict.clone(), outputs }
    }

    /// `None` for an event that was simply applied.
    pub(super) fn if_noteworthy(effect: &Effect) -> Option<Self> {
        (effect.verdict != Verdict::Applied || !effect.outputs.is_empty()).then(|| Self::of(effect))
    }

    pub(super) fn refusal(&self) -> Option<&Refusal> {
        match &self.verdict {
            Verdict::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// `None` for an event that was simply applied, of which nothing is stored.
    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        (*self != Self::default()).then(|| postcard::to_stdvec(self).expect("it is plain data"))
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        postcard::from_bytes(bytes)
            .map_err(|error| StoreError(format!("an output cannot be read: {error}")))
    }

    /// What the event at `position` did, once it has been applied.
    pub(super) fn at(view: &View, position: Position) -> Result<Self> {
        let stored = view.value(Family::Effects, &position.key())?;
        Ok(stored.as_deref().map(Self::decode).transpose()?.unwrap_or_default())
    }
}

/// Reads a journal record. Skipping one that cannot be read would falsify everything after it.
pub fn decode_entry(position: Position, bytes: &[u8]) -> Result<JournalEntry> {
    JournalEntry::decode(bytes).map_err(|cause| {
        Error::Halted(format!(
            "{position} cannot be read: {cause}. A newer Portent or another program wrote it; \
             only Portent may write to the journal"
        ))
    })
}

/// Takes a journal's records, one at a time.
pub type Take<'a> = &'a mut dyn FnMut(Position, &[u8]) -> Result<()>;
pub type TakeBatch<'a> = &'a mut dyn FnMut(&[(u64, &[u8])]) -> Result<()>;
/// Takes each record with what it did when it was processed.
pub type TakeSaid<'a> = &'a mut dyn FnMut(Position, &[u8], Recorded) -> Result<()>;

/// One partition of a journal.
pub trait Journal: Sync {
    fn partition(&self) -> u32;

    /// The offset after its last record.
    fn end(&self) -> Result<u64>;

    fn scan(&self, offsets: Range<u64>, take: Take) -> Result<()>;

    /// The records before `end`, which must all have been processed.
    fn scan_said(&self, end: u64, take: TakeSaid) -> Result<()>;

    /// Journals the directive that sets an entry aside, and keeps the entry's dead letter.
    fn set_aside(&self, directive: &JournalEntry, letter: &DeadLetter) -> Result<()>;

    /// The records in a range, each with its offset, in batches that are read ahead.
    fn scan_batches(&self, offsets: Range<u64>, take: TakeBatch) -> Result<()> {
        let read = |push: Push<_>| self.scan(offsets, &mut |it, bytes| push(it.offset, bytes, ()));
        read_ahead(read, |batch| take(&batch.records()))
    }

    /// The directives from an offset on. A record that cannot be read is left to whoever must apply it.
    fn scan_directives(
        &self,
        start: u64,
        take: &mut dyn FnMut(Position, JournalEntry) -> Result<()>,
    ) -> Result<()> {
        self.scan(start..self.end()?, &mut |position, bytes| match JournalEntry::directive(bytes) {
            Some(directive) => take(position, directive),
            None => Ok(()),
        })
    }
}
