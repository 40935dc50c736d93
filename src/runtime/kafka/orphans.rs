//! Finds partitions that a rebalance has left with no owner.
//!
//! A partition changes hands in two rounds, and the member that gives it up asks for the second. If
//! that member comes back under its name in between, the broker hands it the first round's result
//! and nobody asks. So each member that joins watches the group until it has seen it whole.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::cluster::Cluster;
use super::owners::{assigned, describe};

const LOOK_INTERVAL: Duration = Duration::from_secs(2);
const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
/// Fewer might only have fallen between the two rounds.
const LOOKS_IN_A_ROW: u32 = 3;

/// Watches on a thread of its own, since a broker that is away would hold up the worker.
pub struct AssignmentWatchdog(Arc<AtomicBool>);

impl AssignmentWatchdog {
    pub fn start(cluster: Arc<Cluster>, stage: &'static str, topics: Vec<String>) -> Self {
        let alarm = Arc::default();
        let weak = Arc::downgrade(&alarm);
        thread::spawn(move || watch(&cluster, stage, &topics, &weak));
        Self(alarm)
    }

    pub fn has_found_orphans(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn watch(cluster: &Cluster, stage: &str, topics: &[String], alarm: &Weak<AtomicBool>) {
    let mut sightings = 0;
    while sightings < LOOKS_IN_A_ROW {
        thread::sleep(LOOK_INTERVAL);
        if alarm.strong_count() == 0 {
            return;
        }
        let observer = cluster.observer(stage).ok();
        match observer.and_then(|it| has_orphans(&it, &cluster.group(stage), topics)) {
            Some(false) => return,
            Some(true) => sightings += 1,
            None => sightings = 0,
        }
    }
    alarm.upgrade().inspect(|it| it.store(true, Ordering::Relaxed));
}

/// `None` during a round, or if the broker does not say.
fn has_orphans(observer: &BaseConsumer, group: &str, topics: &[String]) -> Option<bool> {
    let listed = describe(observer, group).ok()?;
    let group = listed.groups().iter().find(|it| it.state() == "Stable")?;
    let owned = BTreeSet::from_iter(group.members().iter().flat_map(assigned));
    for topic in topics {
        let metadata = observer.fetch_metadata(Some(topic), METADATA_TIMEOUT).ok()?;
        let mut partitions = metadata.topics().iter().flat_map(|it| it.partitions());
        if partitions.any(|it| !owned.contains(&(topic.clone(), it.id()))) {
            return Some(true);
        }
    }
    Some(false)
}
