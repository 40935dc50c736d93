use super::{Event, Timestamp, avro};

/// An event as the journal holds it. Both logs store the same bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct JournalEntry {
    /// When the sequencer received it.
    pub arrived_at: Timestamp,
    /// Where it came from, for the dead letter if a processor refuses it.
    pub source: String,
    /// The event, with its id and time filled in.
    pub event: Event,
}

/// The event is nested as bytes, so that each event type's schema can evolve alone.
pub(super) struct JournalRecord {
    pub arrived_at: Timestamp,
    pub source: String,
    pub event: Vec<u8>,
}

impl JournalEntry {
    /// The entry as an Avro single object.
    pub fn encode(&self) -> Vec<u8> {
        avro::journal_codec().single_object(&JournalRecord {
            arrived_at: self.arrived_at,
            source: self.source.clone(),
            event: self.event.to_avro(),
        })
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let datum = avro::journal_codec().current_datum(bytes);
        let record: JournalRecord = avro::read(&datum.ok_or("it is not a journal record")??)?;
        Ok(Self {
            arrived_at: record.arrived_at,
            source: record.source,
            event: avro::read_single_object(&record.event).map_err(|it| it.to_string())?,
        })
    }
}
