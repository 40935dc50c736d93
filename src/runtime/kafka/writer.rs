//! A producer that knows Portent's topics.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::cluster::{Cluster, partition_of};
use crate::events::{DeadLetter, Event, Output, Timestamp};
use crate::runtime::sequencer::EncodedEntry;
use crate::runtime::store::Position;
use crate::runtime::topology::{Role, TOPOLOGY};
use crate::runtime::{Error, Result};

/// On each output: `PARTITION:OFFSET:INDEX` of its cause in the journal, which gives outputs on
/// different topics their one order.
pub const POSITION_HEADER: &str = "portent.position";

const POLL_STEP: Duration = Duration::from_millis(1);
/// The ticket of a record whose position nobody asked for.
const NO_TICKET: usize = usize::MAX;

/// What the broker said about the records sent since the last drain.
#[derive(Default)]
pub struct Deliveries {
    positions: Mutex<Vec<(usize, Position)>>,
    failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult, ticket: usize) {
        match result {
            Ok(_) if ticket == NO_TICKET => {}
            Ok(message) => {
                let position = Position {
                    partition: message.partition() as u32,
                    offset: message.offset() as u64,
                };
                self.positions.lock().push((ticket, position));
            }
            Err((error, _)) => *self.failure.lock() = Some(error.clone()),
        }
    }
}

pub struct Writer {
    pub producer: Arc<BaseProducer<Deliveries>>,
    journal: String,
    partitions: u32,
}

impl Writer {
    pub fn new(cluster: &Cluster, config: &ClientConfig) -> Result<Self> {
        let producer = config
            .create_with_context(Deliveries::default())
            .map_err(Error::kafka("create a producer"))?;
        Ok(Self {
            producer: Arc::new(producer),
            journal: cluster.journal(),
            partitions: cluster.partitions(),
        })
    }

    /// With a `ticket`, [`drain`](Self::drain) reports where the entry landed.
    pub fn append(&self, encoded: &EncodedEntry, ticket: Option<usize>) -> Result<()> {
        let record = BaseRecord::with_opaque_to(&self.journal, ticket.unwrap_or(NO_TICKET));
        let record = record.partition(partition_of(encoded.workspace(), self.partitions) as i32);
        self.send(record.key(encoded.workspace()).payload(encoded.bytes.as_slice()))
    }

    pub fn output(
        &self,
        cluster: &Cluster,
        (cause, index, arrived_at): (Position, usize, Timestamp),
        output: &Output,
        json: &str,
    ) -> Result<()> {
        let topic = cluster.name(TOPOLOGY.output_topic(output.kind()));
        let (key, payload) =
            (output.subject(), cluster.formats.encode_output(&topic, output, json)?);
        let position = format!("{}:{}:{index}", cause.partition, cause.offset);
        let headers =
            OwnedHeaders::new().insert(Header { key: POSITION_HEADER, value: Some(&position) });
        let mut record = BaseRecord::with_opaque_to(&topic, NO_TICKET).headers(headers);
        // Analysts pass over a request that is past its deadline, as those of a restored journal are.
        record.timestamp =
            matches!(output, Output::AnalysisRequest(_)).then_some(arrived_at.0 / 1000);
        self.send(record.key(key.as_str()).payload(payload.as_slice()))
    }

    /// A dead letter may have no repository to be keyed by, so its key is the file or partition that
    /// it came from, which keeps those of one source in order.
    pub fn dead_letter(&self, cluster: &Cluster, letter: &DeadLetter) -> Result<()> {
        let topic = cluster.name(TOPOLOGY.topic(Role::DeadLetters));
        let payload = cluster.formats.encode_dead_letter(&topic, letter)?;
        let key = letter
            .source
            .trim_end_matches(|it: char| it.is_ascii_digit())
            .trim_end_matches([':', '@']);
        self.send(
            BaseRecord::with_opaque_to(&topic, NO_TICKET).key(key).payload(payload.as_slice()),
        )
    }

    pub fn position(&self, cluster: &Cluster, key: &str, json: &str) -> Result<()> {
        let topic = cluster.name(TOPOLOGY.topic(Role::Positions));
        let record = BaseRecord::with_opaque_to(&topic, NO_TICKET).partition(0);
        self.send(record.key(key).payload(json.as_bytes()))
    }

    /// Sends an operator's event by way of the sequencer.
    pub fn control(&self, cluster: &Cluster, event: &Event) -> Result<()> {
        let (topic, payload) = (cluster.name(TOPOLOGY.topic(Role::Control)), event.to_json());
        self.send(
            BaseRecord::with_opaque_to(&topic, NO_TICKET)
                .key(event.header().workspace)
                .payload(payload.as_bytes()),
        )
    }

    fn send(&self, mut record: BaseRecord<str, [u8], usize>) -> Result<()> {
        loop {
            match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), unsent)) => {
                    record = unsent
                }
                Err((cause, unsent)) => {
                    return Err(Error::kafka(format!("write to {}", unsent.topic))(cause));
                }
            }
            self.producer.poll(POLL_STEP);
        }
    }

    /// Waits until every record is acknowledged or has timed out, and gives the positions asked
    /// for, by ticket. The crate's own flush would wait in steps of 100 ms.
    pub fn drain(&self) -> KafkaResult<Vec<Position>> {
        while self.producer.flush(Duration::ZERO).is_err() {
            self.producer.poll(POLL_STEP);
        }
        let deliveries = self.producer.context();
        let mut positions = std::mem::take(&mut *deliveries.positions.lock());
        positions.sort_unstable();
        match deliveries.failure.lock().take() {
            Some(failure) => Err(failure),
            None => Ok(positions.into_iter().map(|(_, position)| position).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

    use super::super::reader::Reader;
    use super::*;

    /// The broker is librdkafka's mock, since a real one cannot be made to refuse just one request.
    #[test]
    fn a_refused_first_write_is_not_lost_behind_the_second() {
        let mock = MockCluster::new(1).unwrap();
        let cluster = Cluster::connect(&mock.bootstrap_servers(), &Default::default()).unwrap();
        let topic = cluster.name(TOPOLOGY.topic(Role::Positions));
        mock.create_topic(&topic, 1, 1).unwrap();
        mock.create_topic("other", 1, 1).unwrap();
        let writer = Writer::new(&cluster, &cluster.producer_config()).unwrap();
        // A write elsewhere leaves it connected, and with an id that the partition has yet to see.
        writer.send(BaseRecord::with_opaque_to("other", NO_TICKET).payload(b"")).unwrap();
        writer.producer.client().fetch_metadata(Some(&topic), Duration::from_secs(30)).unwrap();
        writer.drain().unwrap();

        mock.broker_round_trip_time(1, Duration::from_millis(300)).unwrap();
        let not_the_leader = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION;
        mock.request_errors(RDKafkaApiKey::Produce, &[not_the_leader]);
        let keys = ["a", "b", "c", "d", "e"];
        for key in keys {
            writer.position(&cluster, key, "{}").unwrap();
            std::thread::sleep(Duration::from_millis(120));
        }
        writer.drain().unwrap();

        mock.broker_round_trip_time(1, Duration::ZERO).unwrap();
        let (reader, mut found) = (Reader::new(&cluster).unwrap(), Vec::new());
        let note = |it: &rdkafka::message::BorrowedMessage| {
            found.push(String::from_utf8_lossy(it.key().unwrap()).into_owned());
            Ok(())
        };
        reader.scan(&topic, 0, reader.offsets(&topic, 0).unwrap(), note).unwrap();
        assert_eq!(found, keys);
    }
}
