//! Drives the pure core from a journal: embedded in RocksDB, or on Kafka. Both are a [`Log`].

pub mod backup;
pub mod config;
pub mod data_dir;
pub mod dead_letters;
mod embedded;
mod engine;
mod error;
mod injected;
pub mod intelligence;
mod journal;
pub mod kafka;
mod log;
pub(crate) mod outbound;
pub(crate) mod private;
mod projection_dir;
mod rebuild;
mod refusals;
mod replay;
mod rerun;
mod sequencer;
pub mod server;
mod store;
pub mod topology;
mod upgrade;

pub use embedded::{EmbeddedLog, Repair};
pub use error::{Error, Result};
pub(crate) use injected::projection_version;
pub use journal::Recorded;
pub use log::*;
pub(crate) use rebuild::PROGRESS;
pub use rerun::{Clock, Rerun};
pub(crate) use sequencer::random_id;

const BATCH_RECORDS: usize = 4096;

/// Whether a batch has enough in it to spread the cost of a commit, or as much as memory should hold.
pub fn batch_is_full(records: usize, bytes: usize) -> bool {
    records >= BATCH_RECORDS || bytes >= 8 << 20
}
