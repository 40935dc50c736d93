use super::avro::Carries;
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

    /// The type and the workspace of an encoded entry, which are much quicker to read than all of it.
    /// Every version of every schema starts with the same fields.
    pub(crate) fn peek(bytes: &[u8]) -> Option<(&str, &str)> {
        let header = avro::journal_codec().single_object_header().len();
        let record = &mut bytes.get(header..)?;
        let _arrived_at = Timestamp::read(record).ok()?;
        let _source = avro::read_bytes(record).ok()?;
        let event = &mut avro::read_bytes(record).ok()?.get(header..)?;
        let kind = avro::read_str(event).ok()?;
        let _id: Option<&[u8]> = match event.split_off_first()? {
            0 => None,
            _ => avro::read_bytes(event).ok(),
        };
        Some((kind, avro::read_str(event).ok()?))
    }

    /// The entry, if it is a directive. Other events are not decoded, so a journal is quick to search.
    pub(crate) fn directive(bytes: &[u8]) -> Option<Self> {
        let (kind, _) = Self::peek(bytes)?;
        let is_one = [EventKind::Upgrade, EventKind::SetAside].iter().any(|it| it.as_str() == kind);
        is_one.then(|| Self::decode(bytes).ok())?
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let datum =
            avro::journal_codec().current_datum(bytes).ok_or("it is not a journal record")??;
        // The fields of a `JournalRecord`, with no copy made of the event's bytes.
        let input = &mut &datum[..];
        let (arrived_at, source) = (Timestamp::read(input)?, avro::read_str(input)?.to_owned());
        let (event, sent_by) =
            (avro::read_bytes(input)?, Carries::<Option<Credential>>::read(input)?);
        avro::expect_end(input)?;
        let event = avro::read_single_object(event).map_err(|it| it.to_string())?;
        Ok(Self { arrived_at, source, event, sent_by })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_released_schema_of_an_event_starts_with_the_fields_that_are_peeked_at() {
        let schemas = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
        let files =
            [schemas.join("history"), schemas].into_iter().flat_map(|it| it.read_dir().unwrap());
        let mut checked = 0;
        for path in files.map(|it| it.unwrap().path()) {
            let name = path.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
            if EventKind::ALL.iter().any(|it| it.as_str() == name) {
                let schema: serde_json::Value =
                    serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
                let first = [0, 1, 2].map(|it| {
                    format!("{} {}", schema["fields"][it]["name"], schema["fields"][it]["type"])
                });
                assert_eq!(
                    first,
                    [r#""type" "string""#, r#""id" ["null","string"]"#, r#""workspace" "string""#],
                    "{path:?}"
                );
                checked += 1;
            }
        }
        assert!(checked > EventKind::ALL.len());
    }
}
