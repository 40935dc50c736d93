//! What the sequencer and the processors have in common, and the loop that keeps each one running.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::message::BorrowedMessage;

use super::health::Partition;
use super::reader::Committed;
use super::replica::Replica;
use super::session::{IDLE_POLL, Session};
use super::transaction::Transaction;
use super::unreadable::UnreadableBatch;
use crate::runtime::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// A request that was held up can fence its own sender, as when the group's coordinator dies, and
/// brokers can die one after another. Only a twin does it so many times, each so soon after the last.
const FENCINGS_BY_A_TWIN: u32 = 4;
const FENCED_AGAIN: Duration = Duration::from_secs(30);

pub trait Stage: Send + 'static {
    /// Ends the name of its consumer group.
    const NAME: &str;
    /// Properties of its consumer that differ from the usual.
    const TUNING: &[(&str, &str)] = &[];

    fn topics(&self) -> Vec<String>;

    /// Where to start in each of some partitions, given what the group has committed there.
    fn start(&mut self, partitions: &[(Partition, Option<Committed>)]) -> Result<Vec<Start>>;

    /// Whether a partition that had to wait may be read now. It may use `transaction` to make it so.
    fn get_ready(&mut self, _partition: u32, _transaction: Transaction) -> Result<bool> {
        Ok(true)
    }

    /// Handles the start of `batch`, commits `transaction`, and gives how many records that was.
    /// After an error it must be as if it never had.
    fn handle(&mut self, batch: &[BorrowedMessage], transaction: Transaction) -> Result<usize>;

    /// Commits `transaction` with a position after a batch that cannot be unpacked, if it may be skipped.
    fn pass_over(&mut self, batch: &UnreadableBatch, _transaction: Transaction) -> Result<()> {
        Err(Error::Halted(format!(
            "{} cannot be read: {}. Another program wrote it",
            batch.place(),
            batch.cause
        )))
    }

    /// Called when there is nothing to read, and before it stops.
    fn rest(&mut self) -> Result<()> {
        Ok(())
    }
}

pub struct Start {
    pub offset: Offset,
    /// If so, the partition is paused, and the consumer goes on polling, until [`Stage::get_ready`].
    pub must_wait: bool,
}

/// Who a worker is to the broker.
#[derive(Clone)]
pub struct Identity {
    /// The same across restarts, so that a new process settles the old one's transaction at once.
    pub instance: String,
    /// Whether it also takes the old process's place in the group, with no rebalance.
    pub is_static: bool,
    pub client_id: Option<String>,
}

/// The latest run of times that the broker gave this member's name to another.
#[derive(Default)]
struct Fencings {
    count: u32,
    last: Option<Instant>,
}

impl Fencings {
    /// Counts one more.
    fn show_a_twin(&mut self, now: Instant) -> bool {
        let is_soon = self.last.replace(now).is_some_and(|it| now - it < FENCED_AGAIN);
        self.count = if is_soon { self.count + 1 } else { 1 };
        self.count >= FENCINGS_BY_A_TWIN
    }
}

/// Runs `stage` until the replica is stopped or it meets an error that waiting cannot mend.
pub fn run<S: Stage>(stage: S, replica: &Arc<Replica>, identity: &Identity) -> Result<()> {
    let (stage, mut pause) = (Arc::new(Mutex::new(stage)), IDLE_POLL);
    let is_stopping = || replica.stop.load(Ordering::Relaxed);
    let mut fencings = Fencings::default();
    while !is_stopping() {
        let began = Instant::now();
        // New clients start from the committed offsets, which say what became of a doubtful commit.
        let ended = Session::open(&stage, replica, identity).and_then(|session| {
            let ended = session.run(&stage);
            let has_a_twin = session.is_fenced() && fencings.show_a_twin(Instant::now());
            // Leaving the group is librdkafka's only way to ask for a rebalance.
            let leaves = ended.is_ok() || session.has_found_orphans();
            session.close(leaves);
            if has_a_twin {
                let remedy = "See \"When it stops\" in docs/operating/kafka.md";
                return Err(Error::Halted(format!(
                    "another server has taken this one's name. {remedy}"
                )));
            }
            ended
        });
        match replica.watch(ended) {
            Err(error) if error.is_transient() => {
                tracing::warn!("the {} will try again: {error}", S::NAME)
            }
            ended => return ended,
        }
        pause = if began.elapsed() > 2 * LONGEST_PAUSE {
            IDLE_POLL
        } else {
            LONGEST_PAUSE.min(2 * pause)
        };
        let resume = Instant::now() + pause;
        while Instant::now() < resume && !is_stopping() {
            std::thread::sleep(IDLE_POLL);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_death_of_each_of_three_brokers_is_not_taken_for_a_twin() {
        let (mut fencings, start) = (Fencings::default(), Instant::now());
        let twins = [0, 21, 42, 100, 105, 110, 115]
            .map(|second| fencings.show_a_twin(start + Duration::from_secs(second)));
        assert_eq!(twins, [false, false, false, false, false, false, true]);
    }
}
