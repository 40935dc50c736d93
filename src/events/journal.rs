use super::{Credential, Event, EventKind, Timestamp, avro, json};

/// An event as the journal holds it. Both logs store the same bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry {
    /// When the sequencer received it.
    pub arrived_at: Timestamp,
    /// Where it came from, for the dead letter if a processor refuses it.
    pub source: String,
    /// The event, with its id and time filled in.
    pub event: Event,
    /// A command and a Kafka record have none.
    pub sent_by: Option<Credential>,
}

/// The event is nested as bytes, so that each event type's schema can evolve alone.
pub(super) struct JournalRecord {
    pub arrived_at: Timestamp,
    pub source: String,
    pub event: Vec<u8>,
    pub sent_by: Option<Credential>,
}

impl JournalRecord {
    fn decode(bytes: &[u8]) -> Result<Self, String> {
        let datum = avro::journal_codec().current_datum(bytes);
        avro::read(&datum.ok_or("it is not a journal record")??)
    }
}

impl JournalEntry {
    /// One that came with no credential.
    pub fn new(event: Event, source: impl Into<String>, arrived_at: Timestamp) -> Self {
        Self { arrived_at, source: source.into(), event, sent_by: None }
    }

    /// The event as one line of JSON, with `sentBy` if it came with a credential.
    pub fn to_json(&self) -> String {
        let mut fields = self.event.stated_fields();
        fields.extend(self.sent_by.iter().map(|it| (json::SENT_BY.into(), serde_json::json!(it))));
        json::line(&fields)
    }

    /// The entry as an Avro single object.
    pub fn encode(&self) -> Vec<u8> {
        avro::journal_codec().single_object(&JournalRecord {
            arrived_at: self.arrived_at,
            source: self.source.clone(),
            event: self.event.to_avro(),
            sent_by: self.sent_by.clone(),
        })
    }

    /// The entry, if it is a directive. Other events are not decoded, so a journal is quick to search.
    pub(crate) fn directive(bytes: &[u8]) -> Option<Self> {
        let record = JournalRecord::decode(bytes).ok()?;
        let is_it = |kind: EventKind| kind.codec().current_datum(&record.event).is_some();
        (is_it(EventKind::Upgrade) || is_it(EventKind::SetAside))
            .then(|| Self::decode(bytes).ok())?
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let record = JournalRecord::decode(bytes)?;
        Ok(Self {
            arrived_at: record.arrived_at,
            source: record.source,
            sent_by: record.sent_by,
            event: avro::read_single_object(&record.event).map_err(|it| it.to_string())?,
        })
    }
}
