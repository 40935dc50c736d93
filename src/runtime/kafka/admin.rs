//! Creates the declared topics and checks the real ones against them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication, TopicResult,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use serde::Serialize;

use super::cluster::{Cluster, TIMEOUT};
use crate::runtime::topology::{Role, TOPOLOGY, Topic};
use crate::runtime::{Error, Result};
use crate::text::count;

type Admin = AdminClient<DefaultClientContext>;
type Properties = BTreeMap<&'static str, String>;

const MISSING: &str = "does not exist; run `portent topology apply`";
const UNLIMITED: &str = "-1";
const IN_SYNC_KEY: &str = "min.insync.replicas";
/// With these, a cluster goes on when one broker is lost, and has every acknowledged record.
const REPLICAS: usize = 3;
const IN_SYNC: usize = 2;

/// How one declared topic stands on the broker.
#[derive(Debug, Serialize)]
pub struct TopicStatus {
    pub topic: String,
    pub role: Role,
    /// Absent if the topic is.
    pub partitions: Option<u32>,
    /// Whether this call created it.
    pub created: bool,
    /// Each way in which it differs from its declaration, with the remedy.
    pub problems: Vec<String>,
    /// Why the loss of one broker could lose its records, with the remedy.
    pub warnings: Vec<String>,
}

/// What the broker's metadata says of a topic.
#[derive(Clone, Copy)]
struct Shape {
    partitions: u32,
    /// Of the partition that has the fewest.
    replicas: usize,
}

struct Inventory {
    brokers: usize,
    topics: BTreeMap<String, Shape>,
}

impl Cluster {
    /// Compares every declared topic with the broker's.
    pub fn check_topics(&self) -> Result<Vec<TopicStatus>> {
        self.statuses(&self.admin()?)
    }

    /// Creates the topics that are missing, and then checks all. It alters none that exists.
    pub fn apply_topics(&self) -> Result<Vec<TopicStatus>> {
        let admin = self.admin()?;
        let Inventory { brokers, topics: existing } = inventory(&admin)?;
        self.refuse_if_retired(existing.keys())?;
        let missing: Vec<_> = (TOPOLOGY.topics.iter())
            .map(|topic| (self.name(topic), topic))
            .filter(|(name, _)| !existing.contains_key(name))
            .collect();
        let replicas = self.replicas(brokers);
        if !missing.is_empty() {
            use RDKafkaErrorCode::{InvalidConfig, InvalidRequest, PolicyViolation};
            match self.create(&admin, &missing, replicas, |it| preferred_properties(it, replicas)) {
                // A managed service refuses larger messages, and settings that it keeps to itself.
                Err(Error::Kafka {
                    cause: KafkaError::AdminOp(InvalidConfig | InvalidRequest | PolicyViolation),
                    ..
                }) => self.create(&admin, &missing, replicas, required_properties)?,
                created => created?,
            }
        }
        // Brokers learn of a new topic a moment after the controller confirms it.
        let deadline = Instant::now() + TIMEOUT;
        let mut statuses = self.statuses(&admin)?;
        while statuses.iter().any(|it| it.partitions.is_none()) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(50));
            statuses = self.statuses(&admin)?;
        }
        for status in &mut statuses {
            status.created = missing.iter().any(|(name, _)| *name == status.topic);
        }
        Ok(statuses)
    }

    /// Fails on any problem that could lose events or wedge a transaction, and warns of the rest.
    pub(super) fn require(statuses: &[TopicStatus]) -> Result<()> {
        for TopicStatus { topic, role, problems, .. } in statuses {
            for problem in problems {
                if matches!(role, Role::Journal | Role::Positions)
                    || problem == MISSING
                    || problem.starts_with("has max.message")
                {
                    return Err(Error::Halted(format!("the topic {topic} {problem}")));
                }
                tracing::warn!("the topic {topic} {problem}");
            }
        }
        Ok(())
    }

    /// The name of every topic on the cluster.
    pub(super) fn all_topics(&self) -> Result<Vec<String>> {
        Ok(inventory(&self.admin()?)?.topics.into_keys().collect())
    }

    /// Creates a topic that is to hold no record.
    pub(super) fn create_empty_topic(&self, name: String) -> Result<()> {
        let admin = self.admin()?;
        let replicas = self.replicas(inventory(&admin)?.brokers);
        self.create(
            &admin,
            &[(name, TOPOLOGY.topic(Role::Positions))],
            replicas,
            required_properties,
        )
    }

    /// Deletes those of the declared topics that exist.
    pub(super) fn delete_topics(&self) -> Result<()> {
        let (admin, names) =
            (self.admin()?, Vec::from_iter(TOPOLOGY.topics.iter().map(|it| self.name(it))));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let results = block_on(admin.delete_topics(&names, &options()));
        check_each("delete", results, RDKafkaErrorCode::UnknownTopicOrPartition)
    }

    fn replicas(&self, brokers: usize) -> usize {
        self.config.replication_factor.map_or(brokers.min(REPLICAS), usize::from)
    }

    fn partitions_of(&self, topic: &Topic) -> u32 {
        if topic.role == Role::Positions { 1 } else { self.partitions() }
    }

    fn admin(&self) -> Result<Admin> {
        self.client_config().create().map_err(Error::kafka("create an admin client"))
    }

    fn create(
        &self,
        admin: &Admin,
        topics: &[(String, &Topic)],
        replicas: usize,
        properties: impl Fn(&Topic) -> Properties,
    ) -> Result<()> {
        let properties = Vec::from_iter(topics.iter().map(|it| properties(it.1)));
        let requests: Vec<_> = (topics.iter().zip(&properties))
            .map(|((name, declared), properties)| {
                let topic = NewTopic::new(
                    name,
                    self.partitions_of(declared) as i32,
                    TopicReplication::Fixed(replicas as i32),
                );
                properties.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
            })
            .collect();
        let results = block_on(admin.create_topics(&requests, &options()));
        check_each("create", results, RDKafkaErrorCode::TopicAlreadyExists)
    }

    fn statuses(&self, admin: &Admin) -> Result<Vec<TopicStatus>> {
        let Inventory { brokers, topics } = inventory(admin)?;
        self.refuse_if_retired(topics.keys())?;
        let mut statuses = Vec::new();
        for declared in &TOPOLOGY.topics {
            let topic = self.name(declared);
            let shape = topics.get(&topic).copied();
            let (problems, warning) = match shape {
                Some(Shape { partitions, replicas }) => {
                    let actual = describe(admin, &topic)?;
                    let in_sync = actual.get(IN_SYNC_KEY).and_then(|it| it.parse().ok());
                    let problems = self.problems(declared, partitions, &actual);
                    (problems, weak_replication(replicas, in_sync, brokers))
                }
                None => (vec![MISSING.to_owned()], None),
            };
            statuses.push(TopicStatus {
                topic,
                role: declared.role,
                partitions: shape.map(|it| it.partitions),
                created: false,
                problems,
                warnings: Vec::from_iter(warning),
            });
        }
        Ok(statuses)
    }

    fn problems(
        &self,
        declared: &Topic,
        partitions: u32,
        actual: &BTreeMap<String, String>,
    ) -> Vec<String> {
        let mut problems = Vec::new();
        // Only the first partition of the positions is used, however many there are.
        if partitions != self.partitions() && declared.role != Role::Positions {
            problems.push(format!(
                "has a partition count of {partitions}, not {}; set kafka.partitions to the count that \
                 the journal was created with, and never add partitions to it",
                self.partitions()
            ));
        }
        for (key, wanted) in required_properties(declared) {
            let value = actual.get(key).map_or("unknown", String::as_str);
            let is_enough = match key {
                "max.message.bytes" => {
                    value.parse().is_ok_and(|it: u32| it >= TOPOLOGY.least_message_bytes)
                }
                // How long producers' records wait is the operator's to choose.
                "retention.ms" if declared.retention_days.is_some() => true,
                _ => value == wanted,
            };
            if !is_enough {
                problems
                    .push(format!("has {key}={value}, which can lose records; set it to {wanted}"));
            }
        }
        problems
    }
}

impl TopicStatus {
    /// Each distinct warning, with the names of the topics that it is about.
    pub fn warnings_of(statuses: &[Self]) -> Vec<String> {
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for status in statuses {
            status
                .warnings
                .iter()
                .for_each(|it| topics.entry(it).or_default().push(&*status.topic));
        }
        let said = topics.into_iter().map(|(warning, names)| match names.len() {
            all if all == statuses.len() => format!("every topic {warning}"),
            1 => format!("{} {warning}", names[0]),
            _ => format!("each of {} {warning}", names.join(", ")),
        });
        said.collect()
    }
}

/// `in_sync` is absent if the service does not show it.
fn weak_replication(replicas: usize, in_sync: Option<usize>, brokers: usize) -> Option<String> {
    if replicas < REPLICAS {
        let remedy = match brokers < REPLICAS {
            true => format!("take backups, or use a cluster of {REPLICAS} brokers"),
            false => format!("give it {REPLICAS} with kafka-reassign-partitions.sh"),
        };
        let replicas = count(replicas, "replica");
        return Some(format!("has {replicas}, so a broker's lost disk can lose records; {remedy}"));
    }
    in_sync.filter(|&it| it < IN_SYNC).map(|in_sync| {
        format!(
            "has {IN_SYNC_KEY}={in_sync}, so a record may be on one broker alone; set it to {IN_SYNC}"
        )
    })
}

fn required_properties(topic: &Topic) -> Properties {
    if topic.role == Role::Positions {
        return [("cleanup.policy", "compact".into())].into();
    }
    let millis = topic.retention_days.map(|days| (u64::from(days) * 86_400_000).to_string());
    let mut properties = Properties::from([
        ("cleanup.policy", "delete".to_owned()),
        ("max.message.bytes", TOPOLOGY.least_message_bytes.to_string()),
        ("retention.ms", millis.unwrap_or(UNLIMITED.to_owned())),
    ]);
    if topic.retention_days.is_none() {
        properties.insert("retention.bytes", UNLIMITED.to_owned());
    }
    properties
}

fn preferred_properties(topic: &Topic, replicas: usize) -> Properties {
    let mut properties = required_properties(topic);
    properties.extend((replicas >= REPLICAS).then(|| (IN_SYNC_KEY, IN_SYNC.to_string())));
    match topic.role {
        // Only closed segments are compacted, and all the rest is read when a position is needed.
        Role::Positions => properties.insert("segment.bytes", (4 << 20).to_string()),
        _ => properties.insert("max.message.bytes", TOPOLOGY.max_message_bytes.to_string()),
    };
    properties
}

fn inventory(admin: &Admin) -> Result<Inventory> {
    let metadata =
        admin.inner().fetch_metadata(None, TIMEOUT).map_err(Error::kafka("list the topics"))?;
    let topics = metadata.topics().iter().map(|topic| {
        let replicas = topic.partitions().iter().map(|it| it.replicas().len()).min().unwrap_or(0);
        (topic.name().to_owned(), Shape { partitions: topic.partitions().len() as u32, replicas })
    });
    Ok(Inventory { brokers: metadata.brokers().len(), topics: topics.collect() })
}

fn describe(admin: &Admin, topic: &str) -> Result<BTreeMap<String, String>> {
    let described =
        block_on(admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &options()))
            .and_then(|results| {
                results.into_iter().collect::<Result<Vec<_>, _>>().map_err(KafkaError::AdminOp)
            })
            .map_err(Error::kafka(format!("describe {topic}")))?;
    let entries = described.into_iter().flat_map(|resource| resource.entries);
    Ok(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect())
}

/// The first failure to do something to some topics, other than the code for its being done already.
fn check_each(
    verb: &str,
    results: KafkaResult<Vec<TopicResult>>,
    done: RDKafkaErrorCode,
) -> Result<()> {
    let results = results.map_err(Error::kafka(format!("{verb} the topics")))?;
    match results.into_iter().filter_map(Result::err).find(|it| it.1 != done) {
        Some((name, code)) => {
            Err(Error::kafka(format!("{verb} {name}"))(KafkaError::AdminOp(code)))
        }
        None => Ok(()),
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.expect("a runtime without drivers needs no resources").block_on(future)
}
