//! The same load with no broker: ingesting it in two orders, and replaying it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use portent::events::{Event, JournalEntry, Outcome};
use rocksdb::{DB, IteratorMode, Options};
use tempfile::TempDir;

use crate::contender::{Kind, cpu_seconds};

/// A data directory that has taken some outcomes.
pub struct Ingested {
    directory: TempDir,
    pub cpu_micros_an_event: f64,
}

/// The same outcomes with each issue's attempts together, and their times still in order.
pub fn by_issue(mut outcomes: Vec<Outcome>) -> Vec<Outcome> {
    let (times, mut firsts) = (Vec::from_iter(outcomes.iter().map(|it| it.time)), HashMap::new());
    for it in &outcomes {
        firsts.entry((it.workspace.clone(), it.issue_id.clone())).or_insert(it.time);
    }
    outcomes.sort_by_cached_key(|it| firsts[&(it.workspace.clone(), it.issue_id.clone())]);
    outcomes.iter_mut().zip(times).for_each(|(it, time)| it.time = time);
    outcomes
}

impl Ingested {
    pub fn new(kind: Kind, outcomes: &[Outcome]) -> Result<Self> {
        let mut it = Self { directory: tempfile::tempdir()?, cpu_micros_an_event: 0.0 };
        fs::write(it.directory.path().join("portent.toml"), kind.settings())?;
        let mut file = BufWriter::new(File::create(it.directory.path().join("events.jsonl"))?);
        outcomes
            .iter()
            .try_for_each(|it| writeln!(file, "{}", Event::from(it.clone()).to_json()))?;
        file.flush()?;
        let of_children = || cpu_seconds(&fs::read_to_string("/proc/self/stat")?, true);
        let before = of_children()?;
        it.run(2, &["ingest", "events.jsonl"])?;
        it.cpu_micros_an_event = (of_children()? - before) * 1e6 / outcomes.len() as f64;
        Ok(it)
    }

    /// The seconds that a command takes on so many cores.
    fn run(&self, cores: usize, arguments: &[&str]) -> Result<f64> {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", &format!("0-{}", cores - 1), env!("CARGO_BIN_EXE_portent")]);
        command.args(["--config=portent.toml", "--data-dir=state"]).args(arguments);
        let began = Instant::now();
        let ran = command.current_dir(&self.directory).stdout(Stdio::null()).output()?;
        ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        Ok(began.elapsed().as_secs_f64())
    }

    /// The seconds until a command has replayed the journal into new projections on disk, and ended.
    pub fn replay(&self, cores: usize) -> Result<f64> {
        fs::remove_dir_all(self.directory.path().join("state/projections"))?;
        self.run(cores, &["status"])
    }

    pub fn verify(&self) -> Result<()> {
        self.run(2, &["replay", "--verify"]).map(drop)
    }

    /// The seconds that it takes only to read and decode each record.
    pub fn scan(&self) -> Result<f64> {
        let path = self.directory.path().join("state/store");
        let store = DB::open_cf_for_read_only(&Options::default(), path, ["journal"], false)?;
        let (journal, began) = (store.cf_handle("journal").expect("opened"), Instant::now());
        // The family's first key is empty, and holds no record.
        for entry in store.iterator_cf(journal, IteratorMode::Start).skip(1) {
            std::hint::black_box(JournalEntry::decode(&entry?.1).map_err(|it| anyhow!(it))?);
        }
        Ok(began.elapsed().as_secs_f64())
    }
}
