//! The one contract that the embedded log and Kafka both keep.

use std::collections::BTreeMap;
use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::journal::Recorded;
use super::{Error, Result};
pub use crate::adapters::{Record, Warning};
use crate::events::Timestamp;
use crate::events::settings::Settings;
use crate::events::{Credential, DeadLetter, Event, JournalEntry, OutputKind};
use crate::processors::query::{EncodedQuery, ListDueDeadlines, ListWaiting, Query};
use crate::processors::{Deadline, Verdict, Waiting};

/// Takes lines of JSON, one at a time.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> io::Result<()>;
/// Is told how much of the journal is done, and of how much.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// A journal with its processors.
pub trait Log: Send + Sync {
    /// Appends and processes records. When it returns they are durable, and so are their outputs.
    fn submit(&self, submission: &Submission) -> Result<Receipt>;

    /// Sends `sink` what `stream` holds after `cursor`, and moves the cursor to the end. The order
    /// within a workspace is the journal's.
    fn read(&self, stream: Stream, cursor: &mut Cursor, sink: Sink) -> Result<()>;

    /// Answers from projections that reflect every submission that has returned.
    fn query(&self, query: &EncodedQuery) -> Result<Vec<String>>;

    /// Rebuilds everything from the journal, aside, and compares it with what is live.
    fn verify(&self, progress: Progress) -> Result<Verification>;

    /// Journals entries of another log exactly as they are, and processes them; then keeps dead letters.
    fn append(&self, entries: &[JournalEntry], letters: &[DeadLetter]) -> Result<()>;

    /// Journals entries that another log has processed, each with what it did there. They are not
    /// decided again. An [`append`](Self::append) must follow the last of them.
    fn adopt(&self, entries: &[(JournalEntry, Recorded)]) -> Result<()> {
        let _ = entries;
        Err(Error::Halted("this log cannot be restored into".into()))
    }

    /// Fails if a submission would, for as long as that lasts.
    fn check_writable(&self) -> Result<()> {
        Ok(())
    }

    /// Reads all that is stored on this machine. It fails on damage that cannot be repaired.
    fn scrub(&self) -> Result<()> {
        Ok(())
    }

    /// How the partitions that this process works on are doing. It fails if that cannot be told.
    fn partitions(&self) -> Result<Vec<PartitionStatus>> {
        Ok(Vec::new())
    }

    /// Answers another server of the same log.
    fn answer_peer(&self, _question: &PeerQuestion) -> Result<Vec<String>> {
        Err(Error::Halted("this log has no peers".into()))
    }

    /// The deadlines that have passed, the earliest first. On Kafka, those that this process knows of.
    fn deadlines(&self) -> Result<Vec<Deadline>> {
        self.rows(&EncodedQuery { now: Some(Timestamp::now()), ..ListDueDeadlines {}.of("") })
    }

    /// The analysis requests with no reply, the oldest first. On Kafka, those that this process knows of.
    fn waiting(&self) -> Result<Vec<Waiting>> {
        self.rows(&ListWaiting {}.of(""))
    }
}

/// Typed answers, for any [`Log`].
pub trait Rows: Log {
    /// As [`Log::query`], with each line read as a `T`.
    fn rows<T: DeserializeOwned>(&self, query: &EncodedQuery) -> Result<Vec<T>> {
        let read = |line: &String| {
            serde_json::from_str(line)
                .map_err(|error| Error::Halted(format!("a row cannot be read: {error}")))
        };
        self.query(query)?.iter().map(read).collect()
    }
}

impl<L: Log + ?Sized> Rows for L {}

/// One partition of a topic that this process reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: u32,
    /// How many offsets are yet to be read.
    pub lag: u64,
    /// How many offsets of the local copy are yet to be restored, if it is being restored.
    pub restoring: Option<u64>,
    /// Whether it has had work and made no progress for `kafka.stall_seconds`.
    pub is_stalled: bool,
}

/// What a server asks of the one that owns some partitions of the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PeerQuestion {
    Query {
        query: Box<EncodedQuery>,
        partitions: Vec<u32>,
    },
    /// What the events at some offsets did.
    Effects {
        partition: u32,
        offsets: Vec<u64>,
    },
}

/// Who is sending.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Sender {
    #[default]
    Producer,
    /// May also change settings, rule on issues, and judge findings and intelligence items.
    Operator,
}

/// Records to append, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Submission {
    pub records: Vec<Record>,
    pub sender: Sender,
    /// For records that name no repository.
    pub repo: Option<String>,
    /// For records that name no workspace.
    pub workspace: Option<String>,
    /// The settings for any workspace that these records create.
    #[serde(with = "as_chosen")]
    pub seed: Option<Settings>,
    /// The only workspaces that the records may be for, if there is a limit.
    pub allowed: Option<Vec<String>>,
    /// It is journaled with each record.
    pub credential: Option<Credential>,
    /// Whether to return as soon as the records are durable. Where they are processed apart, as on
    /// Kafka, the receipt then counts them all as accepted, and has no outputs.
    pub is_hurried: bool,
}

/// A seed travels to a server as TOML, since its values alone do not say which were chosen.
mod as_chosen {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Settings;

    pub fn serialize<S: Serializer>(seed: &Option<Settings>, to: S) -> Result<S::Ok, S::Error> {
        seed.as_ref().map(Settings::chosen_toml).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Settings>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.map(|it| Settings::from_toml(&it).map_err(D::Error::custom)).transpose()
    }
}

/// What became of a submission. Each record is accepted, a duplicate, or refused.
#[derive(Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Receipt {
    pub accepted: u64,
    pub duplicates: u64,
    /// How many of the accepted are outcomes for issues that have no work item yet.
    pub unmatched: u64,
    /// How many of the accepted are work items that came closed, and so got no assessment.
    pub closed: u64,
    pub refused: Vec<Refused>,
    pub warnings: Vec<Warning>,
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub outputs: Vec<Box<RawValue>>,
}

/// A record that became a dead letter.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Refused {
    pub source: String,
    pub field: Option<String>,
    pub reason: String,
}

impl Receipt {
    const WARNINGS_KEPT: usize = 100;

    pub(super) fn refuse(&mut self, letter: &DeadLetter) {
        let DeadLetter { source, field, reason, .. } = letter;
        self.refused.push(Refused {
            source: source.clone(),
            field: field.clone(),
            reason: reason.clone(),
        });
    }

    pub(super) fn warn(&mut self, source: &str, message: String) {
        if self.warnings.len() < Self::WARNINGS_KEPT
            && self.warnings.iter().all(|it| it.message != message)
        {
            self.warnings.push(Warning { source: source.to_owned(), message });
        }
    }

    /// Counts what the core made of one journal entry.
    pub(super) fn count(&mut self, entry: &super::sequencer::EncodedEntry, recorded: Recorded) {
        let source = &entry.entry.source;
        match recorded.verdict {
            Verdict::SeedIgnored { differs: true } => {
                self.warn(source, super::sequencer::seed_warning(entry.workspace()));
            }
            _ if entry.is_seed => {}
            Verdict::Applied => {
                self.accepted += 1;
                self.closed +=
                    u64::from(matches!(&entry.entry.event, Event::WorkItem(item) if item.closed));
            }
            Verdict::Unmatched => {
                (self.accepted, self.unmatched) = (self.accepted + 1, self.unmatched + 1)
            }
            Verdict::Duplicate | Verdict::SeedIgnored { .. } => self.duplicates += 1,
            Verdict::Refused(it) => {
                self.refused.push(Refused {
                    source: source.clone(),
                    field: it.field,
                    reason: it.reason,
                });
            }
        }
        let as_json = |(_, line)| RawValue::from_string(line).expect("outputs are stored as JSON");
        self.outputs.extend(recorded.outputs.into_iter().map(as_json));
    }
}

/// Something that a log keeps in order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stream {
    /// The events, as `submit` accepts them.
    Journal,
    /// The journal's own records in Base64, which also say when each event arrived.
    Entries,
    Outputs,
    /// The outputs that are concern signals.
    Signals,
    /// All of them, resolved or not.
    DeadLetters,
    /// The journal's records with what each did, as the lines of a backup.
    Backup,
}

impl Stream {
    pub(super) fn includes(self, kind: OutputKind) -> bool {
        self == Self::Outputs || (self, kind) == (Self::Signals, OutputKind::ConcernSignal)
    }
}

/// How far one stream has been read. The default is its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor(BTreeMap<String, u64>);

impl Cursor {
    /// The next offset to read in one part of the stream.
    pub(super) fn next_offset(&mut self, part: impl Into<String>) -> &mut u64 {
        self.0.entry(part.into()).or_default()
    }
}

/// The result of a replay.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub events: u64,
    pub outputs: u64,
    /// Rows of the projections.
    pub rows: u64,
    /// How many rows, and how many events' outputs, are not as replayed.
    pub differences: u64,
    /// The first few of those.
    pub examples: Vec<String>,
}
