//! Portent or the peer, as a process with topics and a load of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::load::Load;
use crate::topics::{Progress, Topics};

/// What Linux counts CPU time in, on every architecture that Portent runs on.
const TICKS_A_SECOND: f64 = 100.0;
const LOOK_EVERY: Duration = Duration::from_millis(40);
const LONGEST_STANDSTILL: Duration = Duration::from_secs(900);
/// A process has settled once it uses less than this share of a core for this long.
const QUIET_SHARE: f64 = 0.1;
const QUIET_SPELL: Duration = Duration::from_millis(500);
const SNAPSHOT_SECONDS: u32 = 30;

/// The projections that are compared, each with the fields of its key and then its numbers.
const TABLES: [(&str, &[&str], &[&str]); 3] = [
    ("failure-rates", &["repo", "system"], &["successes", "failures", "issues"]),
    ("specialization", &["repo", "system", "persona"], &["sampleSize", "composite"]),
    ("baselines", &["repo", "stage"], &["count", "usual"]),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Peer,
    ThreeProjections,
    AllProcessors,
}

impl Kind {
    pub fn settings(self) -> &'static str {
        match self {
            Self::AllProcessors => "",
            _ => "outcomes.statistics_only = true\nanomalies.rule = 'sigma'\n",
        }
    }
}

/// A process's use of the machine up to a moment.
#[derive(Clone, Copy)]
pub struct Usage {
    pub at: Instant,
    pub events: u64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Usage {
    pub fn cpu_micros_an_event(&self, since: &Self) -> f64 {
        (self.cpu_seconds - since.cpu_seconds) * 1e6 / (self.events - since.events) as f64
    }

    pub fn events_a_second(&self, since: &Self) -> f64 {
        (self.events - since.events) as f64 / (self.at - since.at).as_secs_f64()
    }
}

/// From the text of /proc/PID/stat: the process's own time, or that of its children that have ended.
pub fn cpu_seconds(stat: &str, of_children: bool) -> Result<f64> {
    let ticks = stat.split(' ').skip(if of_children { 15 } else { 13 }).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}

pub struct Contender {
    kind: Kind,
    brokers: String,
    prefix: String,
    directory: TempDir,
    address: SocketAddr,
    process: Option<Child>,
    pub topics: Topics,
    pub load: Load,
    pub sent: u64,
    input: Progress,
    journal: Option<Progress>,
}

impl Contender {
    pub fn new(kind: Kind, brokers: &str, load: Load) -> Result<Self> {
        let prefix = format!("bench{:08x}", fastrand::u32(..));
        let (topics, directory) = (Topics::new(brokers, &prefix)?, tempfile::tempdir()?);
        let snapshots = directory.path().join("snapshots");
        let kafka = format!(
            "[kafka]\ntopic_prefix = '{prefix}'\nsnapshot_dir = {snapshots:?}\nsnapshot_seconds = {SNAPSHOT_SECONDS}\n"
        );
        let more = std::env::var("PORTENT_BENCH_CONFIG").unwrap_or_default();
        fs::write(
            directory.path().join("portent.toml"),
            format!("{}{kafka}{more}", kind.settings()),
        )?;
        let is_peer = kind == Kind::Peer;
        let contender = Self {
            input: topics.progress(if is_peer { "streams" } else { "sequencer" }, "outcomes")?,
            journal: (!is_peer).then(|| topics.progress("processor", "journal")).transpose()?,
            address: TcpListener::bind("127.0.0.1:0")?.local_addr()?,
            brokers: brokers.into(),
            process: None,
            sent: 0,
            kind,
            prefix,
            directory,
            topics,
            load,
        };
        contender.ask(&["topology", "apply"]).map(|_| contender)
    }

    fn portent(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
        command.current_dir(&self.directory);
        command.args(["--config=portent.toml", "--data-dir=state", "--brokers", &self.brokers]);
        command
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = self.portent().args(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn peer(&self) -> Result<Command> {
        let classes =
            std::env::var("PORTENT_PEER_CLASSES").context("run it with `make streams`")?;
        let mut command = Command::new("java");
        command.args([
            "-Xmx1g",
            "-XX:+UseParallelGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
        ]);
        command.args(["-cp", &classes, "Peer", &self.brokers, &self.prefix]);
        command.arg(self.directory.path().join("state"));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas"));
        Ok(command)
    }

    pub fn start(&mut self) -> Result<Usage> {
        let mut command = if self.kind == Kind::Peer { self.peer()? } else { self.portent() };
        if self.kind != Kind::Peer {
            command.args(["serve", "--instance=one", "--listen", &self.address.to_string()]);
            command.stderr(fs::File::create(self.directory.path().join("log"))?);
        }
        let began = Usage { at: Instant::now(), events: 0, cpu_seconds: 0.0, peak_mib: 0.0 };
        self.process = Some(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        Ok(began)
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    pub fn lose_the_disk(&self) -> Result<()> {
        Ok(fs::remove_dir_all(self.directory.path().join("state"))?)
    }

    pub fn send(&mut self, events: u64) -> Result<()> {
        self.sent += events;
        self.topics.send(self.load.by_ref().take(events as usize))
    }

    fn usage(&mut self, events: u64) -> Result<Usage> {
        let process = self.process.as_mut().context("it is not running")?;
        let log = || fs::read_to_string(self.directory.path().join("log")).unwrap_or_default();
        ensure!(process.try_wait()?.is_none(), "it has stopped: {}", log());
        let read = |file| fs::read_to_string(format!("/proc/{}/{file}", process.id()));
        let (stat, status) = (read("stat")?, read("status")?);
        let peak = status.split_whitespace().skip_while(|&it| it != "VmHWM:").nth(1);
        Ok(Usage {
            at: Instant::now(),
            events,
            cpu_seconds: cpu_seconds(&stat, false)?,
            peak_mib: peak.context("no peak memory")?.parse::<f64>()? / 1024.0,
        })
    }

    /// Waits until the outputs of so many events, or of all that were sent, are committed.
    pub fn reach(&mut self, events: u64) -> Result<Usage> {
        let mut moved = (0, Instant::now());
        loop {
            let done = self.journal.as_ref().unwrap_or(&self.input).committed()?;
            // The journal's offsets also count the marks of transactions, so they run a little ahead.
            if events < self.sent && done >= events {
                return self.usage(done);
            }
            if done >= self.sent
                && self.input.committed()? >= self.sent
                && self.journal.as_ref().map_or(Ok(true), Progress::is_at_the_end)?
            {
                return self.usage(self.sent);
            }
            moved = if done > moved.0 { (done, self.usage(done)?.at) } else { moved };
            ensure!(self.usage(done)?.at - moved.1 < LONGEST_STANDSTILL, "it is stuck at {done}");
            std::thread::sleep(LOOK_EVERY);
        }
    }

    pub fn catch_up(&mut self) -> Result<Usage> {
        self.reach(self.sent)
    }

    /// As [`catch_up`](Self::catch_up), but it also counts the writing and compacting that were put off.
    pub fn settle(&mut self) -> Result<Usage> {
        let caught_up = self.catch_up()?;
        let mut last = caught_up;
        loop {
            std::thread::sleep(QUIET_SPELL);
            let before = std::mem::replace(&mut last, self.usage(self.sent)?);
            if last.cpu_seconds - before.cpu_seconds < QUIET_SHARE * QUIET_SPELL.as_secs_f64() {
                return Ok(Usage { at: caught_up.at, ..before });
            }
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A workspace's numbers, by table and key.
    pub fn rows(&mut self, workspace: &str) -> Result<BTreeMap<String, Vec<f64>>> {
        let mut rows = BTreeMap::new();
        if let Some(Child { stdin: Some(input), stdout: Some(output), .. }) =
            self.process.as_mut().filter(|_| self.kind == Kind::Peer)
        {
            writeln!(input, "{workspace}")?;
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                let Some((key, numbers)) = line.rsplit_once('=') else { break };
                rows.insert(key.to_owned(), serde_json::from_str(numbers)?);
            }
            return Ok(rows);
        }
        for (table, key, numbers) in TABLES {
            for line in self.ask(&[table, "--json", "--workspace", workspace])?.lines() {
                let row: Value = serde_json::from_str(line)?;
                let key = Vec::from_iter(key.iter().map(|it| row[it].as_str().unwrap_or_default()));
                let numbers = numbers.iter().map(|it| row[it].as_f64().unwrap_or(f64::NAN));
                rows.insert(format!("{table}\t{}", key.join("\t")), numbers.collect());
            }
        }
        Ok(rows)
    }
}

impl Drop for Contender {
    fn drop(&mut self) {
        self.kill();
    }
}
