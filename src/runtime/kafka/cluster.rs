//! One Portent's share of a Kafka cluster: its names, and the settings of its clients.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

use super::formats::Formats;
use crate::runtime::data_dir::DataDir;
use crate::runtime::topology::{Role, TOPOLOGY, Topic};
use crate::runtime::{Error, Result, config};

/// For any one request to a broker.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// A transaction that a dead server left open holds up every reader for this long.
pub const TRANSACTION_LIFE: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The folder of a data directory that holds local copies of journals on Kafka.
const COPIES: &str = "kafka";

/// Client properties that the guarantees rest on, under each name that librdkafka has for them.
const RESERVED: &[&str] = &[
    "acks",
    "auto.commit.enable",
    "auto.offset.reset",
    "bootstrap.servers",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "message.max.bytes",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "request.required.acks",
    "transactional.id",
];

/// Names the first property that librdkafka does not know or that Portent must set itself.
pub fn check_client_properties(properties: &BTreeMap<String, String>) -> Result<(), String> {
    for (key, value) in properties {
        // librdkafka also takes the properties of a topic with this prefix.
        if RESERVED.contains(&key.strip_prefix("topic.").unwrap_or(key)) {
            return Err(format!("kafka.client.{key} is set by Portent and cannot be changed"));
        }
        // Only the description: the error's own text repeats the value, which may be a password.
        if let Err(KafkaError::ClientConfig(_, fault, ..)) =
            ClientConfig::new().set(key, value).create_native_config()
        {
            return Err(format!("kafka.client.{key}: {fault}"));
        }
    }
    Ok(())
}

/// The journal's partition for a workspace: the one that a Java producer would choose.
pub fn partition_of(workspace: &str, partitions: u32) -> u32 {
    (murmur2::murmur2(workspace.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) % partitions
}

/// Keeps the first reason why a client could not connect, such as a wrong password.
#[derive(Default)]
struct Complaint(Mutex<Option<String>>);

impl ClientContext for Complaint {
    fn error(&self, _: KafkaError, reason: &str) {
        self.0.lock().get_or_insert_with(|| reason.to_owned());
    }
}

impl ConsumerContext for Complaint {}

/// A reachable cluster.
pub struct Cluster {
    brokers: String,
    id: String,
    password: Option<String>,
    pub(super) config: config::Kafka,
    pub(super) formats: Formats,
}

impl Cluster {
    /// Fails if no broker answers.
    pub fn connect(brokers: &str, config: &config::Kafka) -> Result<Self> {
        let secret = |key: &str, variable: &Option<String>| {
            let Some(name) = variable else { return Ok(None) };
            let unset = |_| Error::Halted(format!("kafka.{key} names {name}, which is not set"));
            std::env::var(name).map(Some).map_err(unset)
        };
        let credentials =
            secret("schema_registry_credentials_env", &config.schema_registry_credentials_env)?;
        let formats = Formats::new(config, credentials);
        let (brokers, password) =
            (brokers.to_owned(), secret("password_env", &config.password_env)?);
        let mut cluster =
            Self { brokers, id: String::new(), password, config: config.clone(), formats };
        let probe: BaseConsumer<Complaint> = cluster
            .client_config()
            .create_with_context(Complaint::default())
            .map_err(Error::kafka("create a client"))?;
        cluster.id = probe.client().fetch_cluster_id(CONNECT_TIMEOUT).ok_or_else(|| {
            while probe.poll(Duration::from_millis(10)).is_some() {}
            let cause = probe.context().0.lock().take().map(|it| format!(" ({it})")).unwrap_or_default();
            let (brokers, seconds) = (&cluster.brokers, CONNECT_TIMEOUT.as_secs());
            Error::Unavailable(format!("no Kafka broker answered at {brokers} within {seconds} seconds{cause}; check --brokers and [kafka.client]"))
        })?;
        Ok(cluster)
    }

    /// Where under `root` this journal's projections are kept, apart from those of any other.
    pub fn data_dir(&self, root: &Path) -> DataDir {
        DataDir::new(root.join(COPIES).join(self.journal_name()))
    }

    /// A directory's name that no other journal has.
    pub(super) fn journal_name(&self) -> String {
        let cluster = self.id.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        format!("{}-{cluster}", self.config.topic_prefix)
    }

    /// Whether `root` has been used with any cluster.
    pub fn has_used(root: &Path) -> bool {
        root.join(COPIES).is_dir()
    }

    pub(super) fn name(&self, topic: &Topic) -> String {
        topic.prefixed(&self.config.topic_prefix)
    }

    pub(super) fn journal(&self) -> String {
        self.name(TOPOLOGY.topic(Role::Journal))
    }

    pub(super) fn group(&self, stage: &str) -> String {
        format!("{}.{stage}", self.config.topic_prefix)
    }

    pub(super) fn partitions(&self) -> u32 {
        self.config.partitions.unwrap_or(TOPOLOGY.partitions).into()
    }

    pub(super) fn partition_of(&self, workspace: &str) -> u32 {
        partition_of(workspace, self.partitions())
    }

    pub(super) fn client_config(&self) -> ClientConfig {
        self.with_user_properties(&[])
    }

    pub(super) fn consumer_config(&self, group: &str) -> ClientConfig {
        self.tuned_consumer_config(group, &[])
    }

    pub(super) fn tuned_consumer_config(
        &self,
        group: &str,
        tuning: &[(&str, &str)],
    ) -> ClientConfig {
        let usual = [
            ("group.id", group),
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            // Portent chooses every start offset, so one out of range means lost records.
            ("auto.offset.reset", "error"),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.wait.max.ms", "100"),
            // A whole answer is unpacked at once. A broker sends a larger record all the same.
            ("fetch.max.bytes", "1048576"),
            ("queued.min.messages", "5000"),
            ("queued.max.messages.kbytes", "16384"),
        ];
        self.with_user_properties(&[&usual, tuning].concat())
    }

    pub(super) fn producer_config(&self) -> ClientConfig {
        self.with_user_properties(&[
            ("enable.idempotence", "true"),
            // With more, a change of leader can lose a write or repeat it. If a producer's first write
            // is refused and its second taken, librdkafka reports both as delivered.
            ("max.in.flight.requests.per.connection", "1"),
            // The hash that Java clients use.
            ("partitioner", "murmur2_random"),
            ("compression.type", "lz4"),
            // A broker turns a transaction away while it ends the last, which takes a few ms.
            ("retry.backoff.ms", "5"),
            ("message.max.bytes", &TOPOLOGY.max_message_bytes.to_string()),
            ("message.timeout.ms", &TRANSACTION_LIFE.as_millis().to_string()),
            ("transaction.timeout.ms", &TRANSACTION_LIFE.as_millis().to_string()),
        ])
    }

    fn with_user_properties(&self, own: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("client.id", "portent");
        config.set("allow.auto.create.topics", "false").set_log_level(RDKafkaLogLevel::Warning);
        // Bootstrapping anew after an outage reconnects without a pause, and leaves a producer
        // waiting for a coordinator that it has discarded (librdkafka 2.16).
        config.set("metadata.recovery.strategy", "none");
        config.set("reconnect.backoff.max.ms", "1000");
        let method = self.config.client.get("sasl.oauthbearer.method");
        let password_key = match method.is_some_and(|it| it.eq_ignore_ascii_case("oidc")) {
            true => "sasl.oauthbearer.client.secret",
            false => "sasl.password",
        };
        self.password.iter().for_each(|password| _ = config.set(password_key, password));
        let users = self.config.client.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in own.iter().copied().chain(users) {
            config.set(key, value);
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reserved_property_is_refused_under_each_of_its_names() {
        let check = |key: &str| check_client_properties(&[(key.into(), "1".into())].into());
        for key in ["acks", "request.required.acks", "topic.acks", "metadata.broker.list"] {
            assert!(check(key).is_err_and(|it| it.contains("is set by Portent")), "{key}");
        }
        assert_eq!(check("topic.metadata.refresh.interval.ms"), Ok(()));
    }
}
