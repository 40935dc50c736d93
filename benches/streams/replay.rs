//! Replaying an embedded journal, against only reading it.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use portent::events::{Event, JournalEntry};
use portent::runtime::config::Config;
use portent::runtime::data_dir::DataDir;
use portent::runtime::{EmbeddedLog, Log, Record, Submission};
use rocksdb::{DB, IteratorMode, Options};

use crate::contender::Kind;
use crate::load::Load;

const BATCH: usize = 4096;

/// The seconds that a replay takes, and those of a scan that decodes each record.
pub fn measure(kind: Kind, mut load: Load, events: usize) -> Result<[f64; 2]> {
    let directory = tempfile::tempdir()?;
    let config = Config::from_toml(kind.settings()).map_err(|it| anyhow!(it))?;
    let lock = DataDir::new(directory.path()).try_lock()?.expect("a new directory");
    let store = directory.path().join("store");
    let log = EmbeddedLog::open(lock, &config.storage)?;
    for _ in 0..events.div_ceil(BATCH) {
        let records = load.by_ref().map(|it| Record::new("bench", Event::from(it).to_json()));
        let (records, seed) = (records.take(BATCH).collect(), config.settings.clone());
        log.submit(&Submission { records, seed, ..Submission::default() })?;
    }
    // The comparison that follows the last event is no part of the replay.
    let (began, replay) = (Instant::now(), Cell::new(0.0));
    let verification = log.verify(&mut |done, total| {
        if done + 1 == total {
            replay.set(began.elapsed().as_secs_f64());
        }
    })?;
    ensure!(verification.differences == 0, "the replay differs");
    drop(log);

    let store = DB::open_cf_for_read_only(&Options::default(), store, ["journal"], false)?;
    let began = Instant::now();
    // The family's first key is empty, and holds no record.
    for entry in
        store.iterator_cf(store.cf_handle("journal").expect("opened"), IteratorMode::Start).skip(1)
    {
        std::hint::black_box(JournalEntry::decode(&entry?.1).map_err(|it| anyhow!(it))?);
    }
    Ok([replay.get(), began.elapsed().as_secs_f64()])
}
