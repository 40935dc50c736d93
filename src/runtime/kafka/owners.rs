//! Which server owns each partition of the journal. A server's client id holds its address.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::groups::{GroupList, GroupMemberInfo};
use serde::Serialize;

use super::cluster::Cluster;
use super::health::{Partition, edges};
use super::reader::{committed, outlasting_a_move};
use crate::runtime::topology::TOPOLOGY;
use crate::runtime::{Error, PeerQuestion, Result};

const ADDRESS_PREFIX: &str = "portent@";
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// A way to the other servers.
pub trait Peers: Send + Sync {
    /// Has the server at `url` [answer](crate::runtime::Log::answer_peer).
    fn ask(&self, url: &str, question: &PeerQuestion) -> Result<Vec<String>>;
}

pub fn client_id(url: &str) -> String {
    format!("{ADDRESS_PREFIX}{url}")
}

/// A member of a group.
pub struct Owner {
    pub url: Option<String>,
    pub partitions: Vec<u32>,
}

pub fn describe(observer: &BaseConsumer, group: &str) -> Result<GroupList> {
    outlasting_a_move(|| observer.fetch_group_list(Some(group), LIST_TIMEOUT))
        .map_err(Error::kafka("look for running servers"))
}

pub fn members(observer: &BaseConsumer, group: &str) -> Result<Vec<Owner>> {
    let listed = describe(observer, group)?;
    let owners = listed.groups().iter().flat_map(|it| it.members()).map(|member| Owner {
        url: member.client_id().strip_prefix(ADDRESS_PREFIX).map(Into::into),
        partitions: assigned(member).into_iter().map(|(_, partition)| partition as u32).collect(),
    });
    Ok(owners.collect())
}

/// Fails, with what to do, if some server is running a stage.
pub fn check_none_runs(
    cluster: &Cluster,
    observer: &BaseConsumer,
    stage: &str,
    remedy: &str,
) -> Result<()> {
    if members(observer, &cluster.group(stage))?.is_empty() {
        return Ok(());
    }
    let prefix = &cluster.config.topic_prefix;
    Err(Error::Halted(format!("a server is running on the topics of {prefix:?}; {remedy}")))
}

pub fn assigned(member: &GroupMemberInfo) -> Vec<Partition> {
    member.assignment().and_then(decode_assignment).unwrap_or_default()
}

/// Kafka's `ConsumerProtocolAssignment`: a version, and a list of topics, each a name and a list of partitions.
fn decode_assignment(assignment: &[u8]) -> Option<Vec<Partition>> {
    let (mut rest, mut partitions) = (assignment.get(2..)?, Vec::new());
    for _ in 0..i32::from_be_bytes(take(&mut rest)?) {
        let length = usize::from(u16::from_be_bytes(take(&mut rest)?));
        let topic = str::from_utf8(rest.split_off(..length)?).ok()?;
        for _ in 0..i32::from_be_bytes(take(&mut rest)?) {
            partitions.push((topic.to_owned(), i32::from_be_bytes(take(&mut rest)?)));
        }
    }
    Some(partitions)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

/// One of Portent's consumer groups, seen from outside.
#[derive(Debug, Serialize)]
pub struct GroupStatus {
    pub group: String,
    pub members: usize,
    /// The offsets that it has yet to commit, less the one mark that ends a partition's last transaction.
    pub lag: u64,
}

impl Cluster {
    /// Asks about a group without joining it.
    pub(super) fn observer(&self, stage: &str) -> Result<BaseConsumer> {
        self.consumer_config(&self.group(stage)).create().map_err(Error::kafka("create a consumer"))
    }

    /// The sequencers and the processors.
    pub fn groups(&self) -> Result<Vec<GroupStatus>> {
        let inputs = TOPOLOGY.inputs().map(|it| self.name(it)).collect();
        let status = |(stage, topics): (_, Vec<String>)| {
            let (observer, group) = (self.observer(stage)?, self.group(stage));
            let partitions = Vec::from_iter(
                topics
                    .iter()
                    .flat_map(|topic| (0..self.partitions() as i32).map(|it| (topic.clone(), it))),
            );
            let mut list = rdkafka::TopicPartitionList::new();
            partitions
                .iter()
                .for_each(|(topic, partition)| _ = list.add_partition(topic, *partition));
            let done = BTreeMap::from_iter(partitions.iter().zip(committed(&observer, list)?));
            let [starts, ends] = [rdkafka::Offset::Beginning, rdkafka::Offset::End]
                .map(|edge| edges(&observer, &partitions, edge));
            let (starts, mark) = (starts?, u64::from(stage == "processor"));
            let lag = ends?
                .iter()
                .map(|(key, end)| {
                    end.saturating_sub(done[key].map_or(starts[key], |it| it.offset) + mark)
                })
                .sum();
            Ok(GroupStatus { members: members(&observer, &group)?.len(), group, lag })
        };
        [("sequencer", inputs), ("processor", vec![self.journal()])]
            .into_iter()
            .map(status)
            .collect()
    }
}
