//! The limits on input. `docs/reference/events.md` lists them for users.

/// One record. A body of 200,000 characters fits even if each is escaped as a surrogate pair.
pub const RECORD_BYTES: usize = 4 << 20;
/// A record as it is kept, with its masks and what the sequencer adds to it.
pub const STORED_BYTES: usize = RECORD_BYTES + (64 << 10);
/// How much of an oversized record its dead letter keeps.
pub const OVERSIZED_SAMPLE_BYTES: usize = 64 << 10;
/// An id, name, label or path.
pub const NAME_BYTES: usize = 1024;
/// Entries in a list.
pub const LIST_ENTRIES: usize = 5000;
/// The personas that one assessment ranks.
pub const PERSONAS: usize = 1000;
/// The ratings of one work item.
pub const RATINGS: usize = 64;
/// Directories above a file.
pub const PATH_DEPTH: usize = 32;
/// Elements around an element of XML.
pub const XML_DEPTH: usize = 128;
/// The size of a number. Its square must stay finite.
pub const MAGNITUDE: f64 = 1e30;
/// An amount of money. It is summed exactly, in millionths.
pub const USD: f64 = 1e9;
/// How far an event's time may be ahead of its arrival, in microseconds: a day.
pub const FUTURE_MICROS: i64 = 86_400_000_000;
/// Nodes, and edges, in one change to a graph.
pub const GRAPH_ENTRIES: usize = 50_000;
/// A model's answer.
pub const ANSWER_BYTES: usize = 256 << 10;
/// Entries in one list of a model's answer.
pub const ANSWER_ENTRIES: usize = 200;
/// A page, a report or an export, which is read whole and may yield many records.
pub const DOCUMENT_BYTES: usize = 64 << 20;
/// How long one attempt may hold an issue: 30 days.
pub const LEASE_SECONDS: u32 = 2_592_000;
/// Features in a pack of decisions, and settings in a calibration.
pub const FEATURES: usize = 200;
/// Scopes, tags or pieces of evidence of one intelligence item, lessons in a retrospective, and an
/// issue's assignees or blockers.
pub const ITEM_LINKS: usize = 200;
/// An item's body, a lesson, or a retrospective's summary.
pub const PROSE_BYTES: usize = 64 << 10;
/// Numbers in an embedding.
pub const DIMENSIONS: usize = 16_384;
/// Loops of one run's build stage.
pub const ITERATIONS: u32 = 100_000;
/// Stages in a pipeline.
pub const STAGES: usize = 200;
/// Layers in an architecture.
pub const LAYERS: usize = 1000;
/// A diff that is reviewed or validated.
pub const DIFF_BYTES: usize = 16 << 20;
/// Tokens of one model in one run.
pub const TOKENS: f64 = 1e12;
/// Runs in one attempt, and models in one run.
pub const RUNS: usize = 200;
