//! The faults, and how each is brought about.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::round::Round;
use super::site::Build;
use crate::support::command::signal;
use crate::support::{assert_has, eventually};
use Fault::*;

/// Longer than a session of the consumer group.
const LONG_ABSENCE: Duration = Duration::from_millis(7500);
pub const BROKERS_FAULT: &str = "the broker dropped a transaction's marks";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    CrashAt(&'static str),
    Freeze,
    CutTheNetwork,
    RemoveAndAdd,
    DeleteTheState,
    CorruptTheState,
    FillTheDisk,
    RestartTheBroker,
    KillTheLeaderOf(&'static str),
    KillTheTransactionCoordinator,
    KillTheGroupCoordinator,
    RestartEachBroker,
    Upgrade { from: Build, to: Build },
}

const OF_A_SERVER: [Fault; 16] = [
    Kill,
    CrashAt("sequencer:begun"),
    CrashAt("sequencer:written"),
    CrashAt("sequencer:offsets-sent"),
    CrashAt("sequencer:committed"),
    CrashAt("processor:begun"),
    CrashAt("processor:written"),
    CrashAt("processor:offsets-sent"),
    CrashAt("processor:committed"),
    CrashAt("processor:stored"),
    Freeze,
    CutTheNetwork,
    RemoveAndAdd,
    DeleteTheState,
    CorruptTheState,
    FillTheDisk,
];

const OF_A_CLUSTER: [Fault; 5] = [
    KillTheLeaderOf("journal"),
    KillTheLeaderOf("assessments"),
    KillTheTransactionCoordinator,
    KillTheGroupCoordinator,
    RestartEachBroker,
];

const UPGRADES: [Fault; 2] = [
    Upgrade { from: Build::Released, to: Build::Current },
    Upgrade { from: Build::Current, to: Build::Later },
];

/// Each fault once, in a random order. On a cluster a round opens with one of the upgrades.
pub fn of_a_round(nth: usize, brokers: u16, random: &mut Rng) -> Vec<Fault> {
    let of_brokers: &[_] = if brokers == 1 { &[RestartTheBroker] } else { &OF_A_CLUSTER };
    let mut faults = [&OF_A_SERVER, of_brokers].concat();
    random.shuffle(&mut faults);
    if brokers > 1 {
        faults.insert(0, UPGRADES[nth % UPGRADES.len()]);
    }
    faults
}

impl Round<'_> {
    pub fn inflict(&mut self, fault: Fault, victim: usize, random: &mut Rng) -> Result<(), String> {
        let (instance, site) = (&mut self.instances[victim], self.site);
        let stage = self.kafka.topic(["sequencer", "processor"][random.usize(..2)]);
        match fault {
            Kill => instance.start(),
            CrashAt(step) => {
                instance
                    .shell
                    .set_variable("PORTENT_CRASH_AT", &format!("{step}:{}", random.u8(1..4)));
                instance.start();
                if instance.process.take().unwrap().status() != -1 {
                    return Err(format!(
                        "it stopped by itself: {}",
                        instance.shell.read("serve.log")
                    ));
                }
                instance.shell.set_variable("PORTENT_CRASH_AT", "");
                instance.start();
            }
            Freeze => {
                signal("STOP", instance.id());
                sleep(LONG_ABSENCE);
                signal("CONT", instance.id());
            }
            RestartTheBroker if site.cluster.restart() => {}
            RestartTheBroker => return Err(BROKERS_FAULT.into()),
            CutTheNetwork => {
                site.relays[victim].iter().for_each(|it| it.cut(true));
                sleep(LONG_ABSENCE);
                site.relays[victim].iter().for_each(|it| it.cut(false));
            }
            KillTheLeaderOf(topic) => {
                site.bounce("kill", site.leader(&self.kafka.topic(topic), random.usize(..)))
            }
            KillTheTransactionCoordinator => {
                let producer = format!("{stage}.{}", instance.name);
                site.bounce("kill", site.coordinator("__transaction_state", &producer));
            }
            KillTheGroupCoordinator => {
                site.bounce("kill", site.coordinator("__consumer_offsets", &stage))
            }
            RestartEachBroker => (1..=site.brokers).for_each(|it| site.bounce("stop", it.into())),
            Upgrade { to, .. } => self.upgrade(to, random)?,
            RemoveAndAdd => {
                assert_eq!(instance.process.take().unwrap().terminate(), 0);
                sleep(Duration::from_millis(random.u64(500..2500)));
                instance.start();
            }
            DeleteTheState => {
                instance.process = None;
                fs::remove_dir_all(instance.copies()).unwrap();
                instance.start();
            }
            CorruptTheState => {
                instance.process = None;
                for file in
                    instance.files().into_iter().filter(|_| random.bool()).collect::<Vec<_>>()
                {
                    let mut bytes = fs::read(&file).unwrap();
                    let start = random.usize(..=bytes.len());
                    bytes.iter_mut().skip(start).take(64).for_each(|byte| *byte ^= 0xA5);
                    // Anew, since a table may be a link to a snapshot's.
                    fs::remove_file(&file).and_then(|()| fs::write(&file, bytes)).unwrap();
                }
                instance.start();
            }
            FillTheDisk if instance.disk.is_none() => {
                println!("  passed over: no right to mount a small disk")
            }
            FillTheDisk => {
                let ballast = instance.shell.path(".portent/ballast");
                let mut file = fs::File::create(&ballast).unwrap();
                let mut fill = || std::io::copy(&mut std::io::repeat(0), &mut file).unwrap_err();
                fill();
                // RocksDB sets room aside as it starts, so only a start is sure to need more.
                sleep(Duration::from_secs(1));
                instance.process = None;
                fill();
                instance.start();
                // It may give some back, by deleting files that it no longer needs.
                eventually("the full disk to stop it", || {
                    fill();
                    (!instance.is_running()).then_some(())
                });
                drop(file);
                assert_eq!(instance.process.take().unwrap().status(), 3);
                assert_has(&instance.shell.read("serve.log"), "No space left on device");
                fs::remove_file(ballast).unwrap();
                instance.start();
            }
        }
        Ok(())
    }
}
