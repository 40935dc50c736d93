//! Chooses start offsets on assignment, and tells the worker what each rebalance changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::reader::committed;
use crate::runtime::{Error, Result};

/// Where to start in a partition, given the offset that the group has committed there.
pub type Start = Arc<dyn Fn(u32, Option<u64>) -> Result<Offset> + Send + Sync>;

type Partition = (String, i32);

pub struct Membership {
    pub start: Start,
    pub state: Mutex<Assignment>,
}

#[derive(Default)]
pub struct Assignment {
    /// The group's offset when each partition was assigned.
    pub committed: BTreeMap<String, BTreeMap<i32, u64>>,
    pub revoked: Vec<Partition>,
    pub failure: Option<Error>,
}

impl ClientContext for Membership {}

impl ConsumerContext for Membership {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        event: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let mut state = self.state.lock();
        let result = if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            // The callback must assign even if it could not choose; the loop then ends at once.
            let chosen = self.choose_offsets(consumer, partitions, &mut state);
            chosen.and(
                consumer.incremental_assign(partitions).map_err(Error::kafka("take partitions")),
            )
        } else {
            state.revoked.extend(
                partitions.elements().iter().map(|it| (it.topic().to_owned(), it.partition())),
            );
            consumer.incremental_unassign(partitions).map_err(Error::kafka("give up partitions"))
        };
        state.failure = state.failure.take().or(result.err());
    }
}

impl Membership {
    fn choose_offsets(
        &self,
        consumer: &BaseConsumer<Self>,
        partitions: &TopicPartitionList,
        state: &mut Assignment,
    ) -> Result<()> {
        if partitions.count() == 0 {
            return Ok(());
        }
        for (mut element, offset) in
            partitions.elements().into_iter().zip(committed(consumer, partitions.clone())?)
        {
            let topic = state.committed.entry(element.topic().to_owned()).or_default();
            topic.insert(element.partition(), offset.unwrap_or(0));
            let start = (self.start)(element.partition() as u32, offset)?;
            element.set_offset(start).map_err(Error::kafka("choose a start offset"))?;
        }
        Ok(())
    }
}
