//! Three servers on topics of their own, and the checks that follow each fault.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use portent::events::JournalEntry;
use portent::runtime::{Cursor, Stream};
use serde_json::json;
use tempfile::TempDir;

use super::faults::Fault;
use super::instance::Instance;
use super::site::{Build, SERVERS, Site};
use super::traffic::{Traffic, WORKSPACES};
use crate::support::broker::Namespace;
use crate::support::events::{item, with};

const PATIENCE: Duration = Duration::from_secs(150);

pub struct Round<'a> {
    pub site: &'a Site,
    pub kafka: Namespace,
    pub instances: [Instance; SERVERS],
    pub acknowledged: Vec<String>,
    _snapshots: TempDir,
}

impl<'a> Round<'a> {
    pub fn new(site: &'a Site, build: Build) -> Self {
        let snapshots = TempDir::new().unwrap();
        let mut kafka = Namespace::on(
            site.address(),
            &format!("snapshot_dir = {:?}\nsnapshot_seconds = 5", snapshots.path()),
        );
        kafka.config = kafka.config.replace("partitions = 2", "partitions = 3");
        let instances = std::array::from_fn(|nth| Instance::new(site, &kafka, nth, build));
        instances[0].shell.text("topology apply");
        Self { site, kafka, instances, acknowledged: Vec::new(), _snapshots: snapshots }
    }

    pub fn suffer(&mut self, fault: Fault, random: &mut Rng) -> Result<(), String> {
        let victim = random.usize(..SERVERS);
        let traffic = Traffic::start(&self.kafka, random.u64(..));
        sleep(Duration::from_millis(random.u64(100..600)));
        let inflicted = self.inflict(fault, victim, &mut random.fork());
        self.acknowledged.extend(traffic.stop());
        inflicted.and_then(|()| self.settle())?;
        if let Fault::Upgrade { from, .. } = fault {
            self.verify_before_the_marks(from)?;
        }
        self.verify(victim)
    }

    /// Repeats a step, as a supervisor restarts a server that finds its store damaged. Any other end is a failure.
    pub fn until(
        &mut self,
        what: &str,
        mut step: impl FnMut(&mut Self) -> Result<bool, String>,
    ) -> Result<(), String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            for instance in &mut self.instances {
                match instance.shell.read("serve.log") {
                    _ if instance.is_running() => {}
                    log if log.is_empty()
                        || log.contains("Corruption")
                        || log.contains("is damaged; start again") =>
                    {
                        instance.start()
                    }
                    _ => {
                        return Err(format!(
                            "a server stopped: {}",
                            instance.shell.read("serve.log")
                        ));
                    }
                }
            }
            match step(self)? {
                true => return Ok(()),
                false if Instant::now() > deadline => {
                    return Err(format!("gave up waiting for {what}"));
                }
                false => sleep(Duration::from_millis(100)),
            }
        }
    }

    /// Every acknowledged input is in the journal once, and every workspace is worked on to its end.
    pub fn settle(&mut self) -> Result<(), String> {
        let (cluster, mut cursor) = (self.kafka.cluster(), Cursor::default());
        let mut sources = BTreeMap::<String, Vec<String>>::new();
        self.until("the journal", |round| {
            let mut note = |line: &str| {
                let entry = JournalEntry::decode(&BASE64_STANDARD.decode(line).unwrap()).unwrap();
                let id = entry.event.header().id.unwrap().to_owned();
                sources.entry(id).or_default().push(entry.source);
                Ok(())
            };
            cluster.read(Stream::Entries, &mut cursor, &mut note).map_err(|it| it.to_string())?;
            Ok(round.acknowledged.iter().all(|id| sources.contains_key(id)))
        })?;
        sources.retain(|_, it| it.len() > 1);
        if !sources.is_empty() {
            return Err(format!("these are in the journal more than once: {sources:?}"));
        }
        self.until("every workspace", |round| {
            let last = WORKSPACES.map(|name| {
                with(
                    item("last", json!({ "id": format!("last-{}", fastrand::u64(..)) })),
                    json!({ "workspace": name }),
                )
            });
            let is_taken =
                round.instances[fastrand::usize(..SERVERS)].shell.ingest(&last).status == 0;
            round.acknowledged.extend(
                last.iter().filter(|_| is_taken).map(|it| it["id"].as_str().unwrap().to_owned()),
            );
            Ok(is_taken)
        })
    }

    /// The server's state, and the output topics, equal those of an undisturbed replay.
    pub fn verify(&mut self, instance: usize) -> Result<(), String> {
        self.until("a replay", |round| {
            match round.instances[instance].shell.run("replay --verify") {
                ran if ran.status == 1 => Err(format!("{}{}", ran.stdout, ran.stderr)),
                ran => Ok(ran.status == 0),
            }
        })
    }

    pub fn logs(&self) -> String {
        self.instances
            .iter()
            .map(|it| it.shell.read("earlier.log") + &it.shell.read("serve.log") + "\n")
            .collect()
    }
}
