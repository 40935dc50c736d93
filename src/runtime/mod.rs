//! Drives the pure core from a journal: embedded in RocksDB, or on Kafka. Both are a [`Log`].

pub mod backup;
pub mod config;
pub mod data_dir;
mod embedded;
mod engine;
mod error;
pub mod intelligence;
pub mod kafka;
mod log;
mod replay;
mod rerun;
mod sequencer;
pub mod server;
mod store;
pub mod topology;

pub use embedded::EmbeddedLog;
pub use error::{Error, Result};
pub use log::*;
pub use rerun::{Clock, Rerun};
pub(crate) use sequencer::random_id;

/// Whether a batch has enough in it to spread the cost of a commit, or as much as memory should hold.
pub fn batch_is_full(records: usize, bytes: usize) -> bool {
    records >= 4096 || bytes >= 8 << 20
}
