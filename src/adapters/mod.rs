//! Turns what trackers and test runners write into events. Each adapter is a pure function of its
//! input, and [`read`] tells which one an input needs.
//!
//! The sequencer uses them too, so a file, a request and a Kafka record are read alike.
//!
//! ```
//! use portent::adapters::{Options, Piece, read};
//!
//! let export = "Summary;Issue key;Labels;Labels\nLogin fails;CORE-42;auth;bug\n";
//! let mut events = Vec::new();
//! read(export.as_bytes(), "export.csv", &Options::default(), &mut |piece| {
//!     if let Piece::Record(record) = piece {
//!         events.push(serde_json::from_slice::<serde_json::Value>(&record.payload)?);
//!     }
//!     Ok(())
//! })?;
//!
//! assert_eq!(events[0]["issueId"], "CORE-42");
//! assert_eq!(events[0]["labels"], serde_json::json!(["auth", "bug"]));
//! # Ok::<(), std::io::Error>(())
//! ```

mod adf;
mod agent_logs;
mod agents;
mod collector;
pub(crate) mod commits;
mod dates;
mod detect;
pub(crate) mod fields;
pub mod github;
pub mod harness;
mod item;
pub mod jira;
mod json_records;
mod junit;
pub mod linear;
pub(crate) mod links;
pub mod manual;
mod merges;
pub(crate) mod pulls;
mod reverts;
pub mod roadmap;
mod runs;
pub mod sarif;
mod series;
mod shipwright;
mod stream;
mod table;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use dates::{DateOrder, Zone};
pub use item::RawWorkItem;
pub use stream::{json_records, read, read_message};

use crate::events::settings::section;
use crate::events::{Event, Refusal, vocabulary};

/// One event as JSON, not yet checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Where it came from, such as `events.jsonl:12`.
    pub source: String,
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
    /// Why no adapter could make an event of it. The payload is then the input as it was.
    pub fault: Option<Refusal>,
}

impl Record {
    /// A record of JSON.
    pub fn new(source: impl Into<String>, payload: impl Into<Vec<u8>>) -> Self {
        Self { source: source.into(), payload: payload.into(), fault: None }
    }

    /// The record of an event.
    pub fn of(source: impl Into<String>, event: impl Into<Event>) -> Self {
        Self::new(source, event.into().to_json())
    }
}

/// Something that looks like a mistake, at the first place where it was seen.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Warning {
    pub source: String,
    pub message: String,
}

/// A part of what an input yields.
#[derive(Debug)]
pub enum Piece {
    Record(Record),
    Warning(Warning),
}

vocabulary! {
    /// Which adapter to use.
    Format {
        /// Tell it from the content.
        Auto = "auto",
        /// Portent's own events.
        Events = "events",
        Github = "github",
        Jira = "jira",
        Linear = "linear",
        Roadmap = "roadmap",
        Manual = "manual",
        Junit = "junit",
        Sarif = "sarif",
        /// A table of `timestamp,value`, or a tracker's export.
        Csv = "csv",
    }
}

section! {
    /// The `[adapters]` section of a config file.
    Config {
        time_zone: Option<Zone> = None,
        date_order: Option<DateOrder> = None,
        repos: BTreeMap<String, String> = BTreeMap::new(),
        known_agents: bool = true,
        authors: BTreeMap<String, String> = BTreeMap::new(),
        branches: BTreeMap<String, String> = BTreeMap::new(),
        labels: BTreeMap<String, String> = BTreeMap::new(),
    }
}

/// What an input does not say itself.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub format: Format,
    pub config: Config,
    /// The repository of events that name none, for an adapter that must make their ids.
    pub repo: Option<String>,
    /// The id of an issue written by hand, or the one that a scan or an agent's log is about.
    pub issue: Option<String>,
    /// With one, the input is that persona's own log.
    pub persona: Option<String>,
    /// The `attemptId` that such a log is of.
    pub attempt: Option<String>,
    /// For a test report or a table of values. For a scan, the part that it covers.
    pub stage: Option<String>,
    /// The directory that a scanner ran in, which is cut from absolute paths.
    pub root: Option<String>,
    /// For a table of values.
    pub metric: Option<String>,
    /// Whether a JIRA or Linear issue with no repository gets one named after its project.
    pub invents_repos: bool,
}
