//! How much goes into one batch.

use std::ops::Range;
use std::sync::mpsc;

use super::{Error, Result};
use crate::events::{EventKind, JournalEntry};

pub(super) const BATCH_RECORDS: usize = 4096;
const BATCH_BYTES: usize = 8 << 20;
/// Changes are held in memory until their batch ends.
const BATCH_ROWS: usize = 150_000;
/// Nobody waits for any one entry of a replay, and a workspace's rows serve more entries once they
/// are in the processor's cache.
const REPLAYED_RECORDS: usize = 4 * BATCH_RECORDS;

/// Whether a batch has enough in it to spread the cost of a commit, or as much as memory should hold.
pub fn batch_is_full(records: usize, bytes: usize) -> bool {
    records >= BATCH_RECORDS || bytes >= BATCH_BYTES
}

/// Roughly how many rows a journal record changes, without decoding it. An outcome counts for each of
/// its files and each directory above them, which show as separators and as the lengths of short texts.
fn rows(record: &[u8]) -> usize {
    let is_an_outcome =
        JournalEntry::peek(record).is_some_and(|it| it.0 == EventKind::Outcome.as_str());
    let marks = || record.iter().filter(|it| matches!(it, b'/' | b'\\' | 4..32)).count();
    record.len().div_ceil(128) + if is_an_outcome { marks() } else { 0 }
}

/// How many of the first journal records can be processed as one batch. The very first always can.
pub(super) fn fitting<'a>(records: impl Iterator<Item = &'a [u8]>) -> usize {
    let mut total = 0;
    let fits = |(index, record): &(usize, &[u8])| {
        total += rows(record);
        total <= BATCH_ROWS || *index == 0
    };
    records.enumerate().take_while(fits).count()
}

/// Journal records in one buffer, each with its offset and with a note from whoever read it.
pub(super) struct Batch<T> {
    bytes: Vec<u8>,
    places: Vec<(u64, Range<usize>)>,
    pub notes: Vec<T>,
}

impl<T> Batch<T> {
    fn like(other: Option<&Self>) -> Self {
        let (bytes, records) = other.map_or((0, 0), |it| (it.bytes.len(), it.places.len()));
        let (places, notes) = (Vec::with_capacity(records), Vec::with_capacity(records));
        Self { bytes: Vec::with_capacity(bytes + bytes / 8), places, notes }
    }

    pub fn records(&self) -> Vec<(u64, &[u8])> {
        self.places.iter().map(|(offset, place)| (*offset, &self.bytes[place.clone()])).collect()
    }
}

/// Takes a record's offset, its bytes and a note.
pub(super) type Push<'a, T> = &'a mut dyn FnMut(u64, &[u8], T) -> Result<()>;

/// Runs `read` on another thread, a batch ahead of `take`, which gets what it pushes.
pub(super) fn read_ahead<T: Send>(
    read: impl FnOnce(Push<T>) -> Result<()> + Send,
    take: impl FnMut(Batch<T>) -> Result<()>,
) -> Result<()> {
    let (sender, batches) = mpsc::sync_channel(1);
    let send = move |batch| {
        sender.send(batch).map_err(|_| Error::Unavailable("the reading was given up".into()))
    };
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            let (mut batch, mut total) = (Batch::like(None), 0);
            read(&mut |offset, record, note| {
                let (own, records) = (rows(record), batch.places.len());
                let is_full = total + own > BATCH_ROWS || batch.bytes.len() > BATCH_BYTES;
                if records == REPLAYED_RECORDS || (is_full && records > 0) {
                    let next = Batch::like(Some(&batch));
                    send(std::mem::replace(&mut batch, next))?;
                    total = 0;
                }
                total += own;
                batch.places.push((offset, batch.bytes.len()..batch.bytes.len() + record.len()));
                batch.bytes.extend_from_slice(record);
                batch.notes.push(note);
                Ok(())
            })?;
            send(batch)
        });
        batches.into_iter().try_for_each(take)?;
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{Outcome, Timestamp};

    #[test]
    fn a_batch_holds_thousands_of_usual_outcomes_and_one_that_is_as_wide_as_allowed() {
        let encoded = |files| {
            JournalEntry::new(Outcome { files, ..Outcome::default() }.into(), "", Timestamp(0))
                .encode()
        };
        let wide = (0..5000).map(|it| format!("{it}/{}f.rs", "d/".repeat(30))).collect();
        for (files, expected) in [(vec!["src/shop/cart.py".into()], BATCH_RECORDS), (wide, 1)] {
            assert_eq!(fitting(std::iter::repeat_n(&encoded(files)[..], BATCH_RECORDS)), expected);
        }
    }
}
