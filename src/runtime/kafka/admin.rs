//! Creates the declared topics and checks the real ones against them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use serde::Serialize;

use super::cluster::{Cluster, TIMEOUT};
use crate::runtime::topology::{Role, TOPOLOGY, Topic};
use crate::runtime::{Error, Result};

type Admin = AdminClient<DefaultClientContext>;

const MISSING: &str = "does not exist; run `portent topology apply`";
const UNLIMITED: &str = "-1";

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
}

impl Cluster {
    /// Compares every declared topic with the broker's.
    pub fn check_topics(&self) -> Result<Vec<TopicStatus>> {
        self.statuses(&self.admin()?)
    }

    /// Creates the topics that are missing, and then checks all. It alters none that exists.
    pub fn apply_topics(&self) -> Result<Vec<TopicStatus>> {
        let admin = self.admin()?;
        let existing = partition_counts(&admin)?;
        let missing: Vec<_> = (TOPOLOGY.topics.iter())
            .map(|topic| (self.name(topic), topic))
            .filter(|(name, _)| !existing.contains_key(name))
            .collect();
        if !missing.is_empty() {
            self.create(&admin, &missing)?;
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

    fn partitions_of(&self, topic: &Topic) -> u32 {
        if topic.role == Role::Positions { 1 } else { self.partitions() }
    }

    fn admin(&self) -> Result<Admin> {
        self.client_config().create().map_err(Error::kafka("create an admin client"))
    }

    fn create(&self, admin: &Admin, topics: &[(String, &Topic)]) -> Result<()> {
        // -1 asks for the broker's default.
        let replicas = self.config.replication_factor.map_or(-1, i32::from);
        let properties = Vec::from_iter(topics.iter().map(|it| properties(it.1)));
        let requests: Vec<_> = (topics.iter().zip(&properties))
            .map(|((name, declared), properties)| {
                let topic = NewTopic::new(
                    name,
                    self.partitions_of(declared) as i32,
                    TopicReplication::Fixed(replicas),
                );
                properties.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
            })
            .collect();
        let results = block_on(admin.create_topics(&requests, &options()))
            .map_err(Error::kafka("create the topics"))?;
        let mut failures = results.into_iter().filter_map(Result::err);
        match failures.find(|&(_, code)| code != RDKafkaErrorCode::TopicAlreadyExists) {
            Some((name, code)) => {
                Err(Error::kafka(format!("create {name}"))(KafkaError::AdminOp(code)))
            }
            None => Ok(()),
        }
    }

    fn statuses(&self, admin: &Admin) -> Result<Vec<TopicStatus>> {
        let existing = partition_counts(admin)?;
        let mut statuses = Vec::new();
        for declared in &TOPOLOGY.topics {
            let topic = self.name(declared);
            let partitions = existing.get(&topic).copied();
            let problems = match partitions {
                Some(partitions) => self.problems(declared, partitions, &describe(admin, &topic)?),
                None => vec![MISSING.to_owned()],
            };
            statuses.push(TopicStatus {
                topic,
                role: declared.role,
                partitions,
                created: false,
                problems,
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
        for (key, wanted) in properties(declared) {
            let value = actual.get(key).map_or("unknown", String::as_str);
            let is_enough = match key {
                "max.message.bytes" => {
                    value.parse().is_ok_and(|it: u32| it >= TOPOLOGY.max_message_bytes)
                }
                // How long producers' records wait is the operator's to choose.
                "retention.ms" if declared.retention_days.is_some() => true,
                "segment.bytes" => true,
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

fn properties(topic: &Topic) -> Vec<(&'static str, String)> {
    if topic.role == Role::Positions {
        // Only closed segments are compacted, and all the rest is read when a position is needed.
        return vec![
            ("cleanup.policy", "compact".into()),
            ("segment.bytes", (4 << 20).to_string()),
        ];
    }
    let millis = topic.retention_days.map(|days| (u64::from(days) * 86_400_000).to_string());
    let mut properties = vec![
        ("cleanup.policy", "delete".to_owned()),
        ("max.message.bytes", TOPOLOGY.max_message_bytes.to_string()),
        ("retention.ms", millis.unwrap_or(UNLIMITED.to_owned())),
    ];
    if topic.retention_days.is_none() {
        properties.push(("retention.bytes", UNLIMITED.to_owned()));
    }
    properties
}

fn partition_counts(admin: &Admin) -> Result<BTreeMap<String, u32>> {
    let metadata =
        admin.inner().fetch_metadata(None, TIMEOUT).map_err(Error::kafka("list the topics"))?;
    Ok(metadata
        .topics()
        .iter()
        .map(|it| (it.name().to_owned(), it.partitions().len() as u32))
        .collect())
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

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.expect("a runtime without drivers needs no resources").block_on(future)
}
