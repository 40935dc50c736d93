//! Hands what one thread reads to another, a batch at a time. A channel would wake a thread for each record.

use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex};

use crate::adapters::Piece;
use crate::runtime::batch_is_full;

/// A pause in the input this long ends a batch, so that a live pipe gets prompt answers.
const BATCH_PAUSE: Duration = Duration::from_millis(10);
/// A pause this long lets go of the data directory, so that other commands can run.
const IDLE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ReadAhead {
    next: Mutex<NextBatch>,
    changed: Condvar,
}

#[derive(Default)]
struct NextBatch {
    pieces: Vec<Piece>,
    bytes: usize,
    /// How the reading ended, once it has.
    end: Option<Result<()>>,
}

impl NextBatch {
    fn is_full(&self) -> bool {
        batch_is_full(self.pieces.len(), self.bytes)
    }
}

impl ReadAhead {
    /// It waits while a full batch is yet to be taken.
    pub fn push(&self, piece: Piece) {
        let mut next = self.next.lock();
        self.changed.wait_while(&mut next, |it| it.is_full());
        next.bytes += if let Piece::Record(record) = &piece { record.payload.len() } else { 0 };
        next.pieces.push(piece);
        if next.pieces.len() == 1 || next.is_full() {
            self.changed.notify_all();
        }
    }

    pub fn end(&self, result: Result<()>) {
        self.next.lock().end = Some(result);
        self.changed.notify_all();
    }

    /// Empty when the input is idle, and `None` at its end.
    pub fn take(&self) -> Option<Vec<Piece>> {
        let mut next = self.next.lock();
        self.changed.wait_while_for(
            &mut next,
            |it| it.pieces.is_empty() && it.end.is_none(),
            IDLE_PAUSE,
        );
        let mut seen = 0;
        while next.pieces.len() > seen && !next.is_full() && next.end.is_none() {
            seen = next.pieces.len();
            self.changed.wait_for(&mut next, BATCH_PAUSE);
        }
        next.bytes = 0;
        self.changed.notify_all();
        (next.end.is_none() || !next.pieces.is_empty()).then(|| std::mem::take(&mut next.pieces))
    }

    /// Why the reading stopped early, if it did.
    pub fn result(&self) -> Result<()> {
        self.next.lock().end.take().unwrap_or(Ok(()))
    }
}
