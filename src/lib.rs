//! Portent answers from evidence whether an issue is safe for a coding agent, which agent should
//! take it, when to stop retrying, and what has gone abnormal.
//!
//! Events go into a journal. Pure [`processors`] fold the journal into projections and emit
//! assessments, concern signals and retry advice. A [`runtime::Log`] drives them, embedded or on
//! Kafka. Imports run one way: [`events`] → [`statistics`] → [`processors`] → [`adapters`] →
//! [`runtime`] → [`hindsight`] → [`edges`].
//!
//! | To | Start at |
//! |---|---|
//! | Try events in memory | [`processors::Sandbox`] |
//! | Run one stage of triage, or rank personas | [`processors::Repository`], [`processors::routing`] |
//! | Read a tracker's payloads and exports | [`adapters`] |
//! | Make a code graph of a checkout | [`edges::scan`] |
//! | Have a model answer the core's requests | [`edges::analysts`] |
//! | Ask one of the six decisions | [`processors::decisions`] |
//! | Grade past answers, and fit better ones | [`hindsight`] |
//! | Keep a durable log | The example below |
//!
//! ```
//! use portent::runtime::data_dir::DataDir;
//! use portent::runtime::{EmbeddedLog, Log, Record, Submission};
//!
//! let directory = tempfile::tempdir()?;
//! let lock = DataDir::new(directory.path()).try_lock()?.expect("nobody else holds it");
//! let log = EmbeddedLog::open(lock, &Default::default())?;
//!
//! let event = r#"{"type":"work_item","repo":"acme/shop","issueId":"7","title":"It is broken"}"#;
//! let records = vec![Record::new("example", event)];
//! let receipt = log.submit(&Submission { records, ..Default::default() })?;
//!
//! assert!(receipt.outputs[0].get().contains(r#""action":"needs-human""#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod adapters;
mod decisions;
pub mod edges;
pub mod events;
pub mod hindsight;
pub mod processors;
pub mod runtime;
pub mod statistics;
mod text;
