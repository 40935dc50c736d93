//! The brokers of the suite, the links from the servers to them, and the builds that the servers run.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;
use tempfile::TempDir;

use crate::support::cluster::{OwnCluster, free_ports};
use crate::support::command::pipe;
use crate::support::eventually;
use crate::support::relay::Relay;

pub const SERVERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    /// The first release, built from the repository's history.
    Released,
    Current,
    /// The current one, with a higher version of the projections.
    Later,
}

pub struct Site {
    pub cluster: OwnCluster,
    pub brokers: u16,
    /// For each server, one to each broker.
    pub relays: [Vec<Relay>; SERVERS],
    /// Holds a copy of the binary, since a build during a long run would replace it.
    programs: TempDir,
}

impl Site {
    pub fn of(brokers: u16) -> Self {
        let (mut cluster, mut relays) = (OwnCluster::of(brokers), <[Vec<_>; SERVERS]>::default());
        if brokers > 1 {
            // The first release makes its topics with the cluster's defaults.
            let defaults = "default.replication.factor=3\nmin.insync.replicas=2";
            cluster = cluster.with("KAFKA_CONTROLLER_PROPERTIES", defaults);
        }
        let mut ports = free_ports(brokers * SERVERS as u16)..;
        for broker in 1..=brokers {
            let listeners = relays.each_mut().map(|links| {
                let port = ports.next().unwrap();
                let relay = Relay::to(port);
                let listener = ("PLAINTEXT", port, relay.port);
                links.push(relay);
                listener
            });
            cluster = cluster.listening(broker, &listeners, "");
        }
        let programs = TempDir::new().unwrap();
        std::fs::copy(env!("CARGO_BIN_EXE_portent"), programs.path().join("portent")).unwrap();
        Self { cluster: cluster.started(), brokers, relays, programs }
    }

    pub fn program(&self, build: Build) -> PathBuf {
        if build != Build::Released {
            return self.programs.path().join("portent");
        }
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/released.sh"));
        pipe(&mut script, Vec::new()).succeeded().trim().into()
    }

    /// Every broker, with no relay between.
    pub fn address(&self) -> String {
        addresses((1..=self.brokers).map(|it| self.cluster.port_of(it)))
    }

    pub fn address_for(&self, server: usize) -> String {
        addresses(self.relays[server].iter().map(|it| it.port))
    }

    fn metadata(&self) -> Option<Metadata> {
        let client: BaseConsumer =
            ClientConfig::new().set("bootstrap.servers", self.address()).create().unwrap();
        client.fetch_metadata(None, Duration::from_secs(10)).ok()
    }

    /// The leader of the topic's partition `nth`, modulo the number of its partitions.
    pub fn leader(&self, topic: &str, nth: usize) -> i32 {
        eventually("a leader", || {
            let metadata = self.metadata()?;
            let partitions = metadata.topics().iter().find(|it| it.name() == topic)?.partitions();
            let partition = partitions.iter().find(|it| it.id() as usize == nth % partitions.len());
            Some(partition?.leader()).filter(|&it| it > 0)
        })
    }

    /// A coordinator leads the partition of one of Kafka's own topics that Java's hash of the group's
    /// or the producer's id picks.
    pub fn coordinator(&self, topic: &str, id: &str) -> i32 {
        let hash = id.bytes().fold(0_i32, |hash, it| hash.wrapping_mul(31).wrapping_add(it.into()));
        self.leader(topic, hash.checked_abs().unwrap_or(0) as usize)
    }

    /// Ends a broker with the script's `stop` or `kill`, starts it again, and waits until it has
    /// caught up, since the cluster is not meant to lose two.
    pub fn bounce(&self, how: &str, broker: i32) {
        self.cluster.script(&format!("{how} {broker}"));
        self.cluster.script("start");
        eventually("every replica to be in sync", || {
            let metadata = self.metadata()?;
            let mut partitions = metadata.topics().iter().flat_map(|it| it.partitions());
            partitions.all(|it| it.isr().len() == usize::from(self.brokers)).then_some(())
        });
    }
}

fn addresses(ports: impl Iterator<Item = u16>) -> String {
    Vec::from_iter(ports.map(|port| format!("127.0.0.1:{port}"))).join(",")
}
