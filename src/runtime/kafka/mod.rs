//! The log on Kafka: input topics → sequencer → journal → processors → output topics.
//!
//! Each arrow out of a topic is a transaction that also commits the offsets it read. The local
//! store is written after that commit, so it can trail Kafka but never lead it.

mod admin;
mod adoption;
mod analysts;
mod cluster;
mod election;
mod formats;
mod forwarding;
mod health;
mod input_positions;
mod local_copy;
mod log;
mod membership;
mod orphans;
mod owners;
mod positions;
mod processor;
mod reader;
mod registry;
mod replica;
mod retirement;
mod sequencer;
mod session;
mod snapshots;
mod streams;
mod topics;
mod transaction;
mod unreadable;
mod worker;
mod writer;

pub use admin::TopicStatus;
pub use cluster::Cluster;
pub(super) use cluster::check_client_properties;
pub(crate) use election::Election;
pub use log::{KafkaLog, Serving};
pub use owners::{GroupStatus, Peers};
