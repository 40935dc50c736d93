//! The topics, processors and stores that `topology/` declares.

mod draw;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

pub use draw::{DrawingFormat, draw};

use crate::events::{EventKind, OutputKind, vocabulary};

/// The declarations, as built into the program.
pub static TOPOLOGY: LazyLock<Topology> = LazyLock::new(|| {
    let text = concat!(
        include_str!("../../../topology/topics.toml"),
        include_str!("../../../topology/processors.toml")
    );
    toml::from_str(text).expect("the files in topology/ are valid")
});

/// Everything that is declared.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all(serialize = "camelCase"))]
pub struct Topology {
    pub partitions: u16,
    pub max_message_bytes: u32,
    #[serde(rename(deserialize = "topic"))]
    pub topics: Vec<Topic>,
    #[serde(rename(deserialize = "processor"))]
    pub processors: Vec<Processor>,
}

vocabulary! {
    /// What a topic is for.
    Role {
        Input = "input",
        /// An input that only operators may write to.
        Control = "control",
        Journal = "journal",
        Output = "output",
        DeadLetters = "dead-letters",
        /// Compacted, with one partition.
        Positions = "positions",
    }
}

/// A topic, named without its prefix.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all(serialize = "camelCase"))]
pub struct Topic {
    pub name: String,
    pub role: Role,
    pub carries: Vec<String>,
    #[serde(default)]
    pub mixed: bool,
    pub retention_days: Option<u32>,
}

/// A processor and the tables that it writes.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Processor {
    pub name: String,
    pub consumes: Vec<EventKind>,
    #[serde(default)]
    pub emits: Vec<OutputKind>,
    pub stores: Vec<String>,
}

impl Topology {
    /// The topics that the sequencer reads.
    pub fn inputs(&self) -> impl Iterator<Item = &Topic> {
        self.topics.iter().filter(|topic| matches!(topic.role, Role::Input | Role::Control))
    }

    /// The first topic with `role`.
    pub fn topic(&self, role: Role) -> &Topic {
        self.topics.iter().find(|topic| topic.role == role).expect("each role has a topic")
    }

    /// The topic that outputs of `kind` go to.
    pub fn output_topic(&self, kind: OutputKind) -> &Topic {
        self.topics
            .iter()
            .find(|topic| topic.carries(kind.as_str()))
            .expect("each output has a topic")
    }
}

impl Topic {
    /// Its name on the broker.
    pub fn prefixed(&self, prefix: &str) -> String {
        format!("{prefix}.{}", self.name)
    }

    /// Whether records of this schema belong on it.
    pub fn carries(&self, schema: &str) -> bool {
        self.carries.iter().any(|carried| carried == schema)
    }

    /// The type of a record on it that states none.
    pub fn default_kind(&self) -> Option<EventKind> {
        self.carries.first().filter(|_| !self.mixed)?.parse().ok()
    }
}
