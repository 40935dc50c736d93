//! The daily cap on what the analysts spend.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use parking_lot::{Condvar, Mutex};

use super::cache::absent_is_empty;
use crate::events::Timestamp;
use crate::runtime::private;

const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(600);

/// What the analysts of one data directory have spent: a file of amounts for each day in UTC.
pub struct Spending {
    directory: PathBuf,
    /// This process's calls under way.
    calls: Mutex<usize>,
    settled: Condvar,
}

/// The most that a call under way could cost. If the process dies, that is what stays counted.
pub(super) struct Reservation {
    ledger: PathBuf,
    usd: f64,
}

impl Spending {
    /// Touches nothing.
    pub fn new(data_directory: &Path) -> Self {
        Self {
            directory: data_directory.join("analyst").join("spending"),
            calls: Mutex::new(0),
            settled: Condvar::new(),
        }
    }

    /// In dollars, calls under way included.
    pub fn today(&self) -> io::Result<f64> {
        absent_is_empty(fs::read_to_string(self.ledger())).map(|text| total(&text))
    }

    fn ledger(&self) -> PathBuf {
        self.directory.join(&Timestamp::now().to_string()[..10])
    }

    /// Waits for calls under way before it refuses, since they mostly cost far less than they could.
    pub(super) fn reserve(&self, usd: f64, budget_usd: f64) -> Result<Reservation, String> {
        let mut calls = self.calls.lock();
        loop {
            match self.try_reserve(usd, budget_usd) {
                // The limit is for a call that panicked, and so never settles.
                Err(_)
                    if *calls > 0
                        && !self.settled.wait_for(&mut calls, LONGEST_WAIT).timed_out() => {}
                reserved => return reserved.inspect(|_| *calls += 1),
            }
        }
    }

    fn try_reserve(&self, usd: f64, budget_usd: f64) -> Result<Reservation, String> {
        let ledger = self.ledger();
        let reserve = || {
            private::create_dir(&self.directory)?;
            let mut file = File::options().create(true).read(true).append(true).open(&ledger)?;
            let mut text = String::new();
            file.lock().and_then(|()| file.read_to_string(&mut text))?;
            match total(&text) {
                spent if spent + usd > budget_usd => Ok(Some(spent)),
                _ => append(&mut file, usd).map(|()| None),
            }
        };
        match if usd > 0.0 { reserve() } else { Ok(None) } {
            Ok(None) => Ok(Reservation { ledger, usd }),
            Ok(Some(spent)) => Err(format!(
                "${spent:.2} of today's ${budget_usd:.2} is spent, and this call could cost ${usd:.2}; raise intelligence.daily_budget_usd"
            )),
            Err(error) => Err(format!("the spending cannot be recorded: {error}")),
        }
    }

    pub(super) fn settle(&self, Reservation { ledger, usd }: Reservation, cost_usd: f64) {
        let settle = || append(&mut File::options().append(true).open(&ledger)?, cost_usd - usd);
        if let Some(Err(error)) = (usd > 0.0).then(settle) {
            tracing::warn!("could not write to {}: {error}", ledger.display());
        }
        *self.calls.lock() -= 1;
        self.settled.notify_all();
    }
}

/// In one write, so that lines of several processes cannot mingle.
fn append(ledger: &mut File, usd: f64) -> io::Result<()> {
    ledger.write_all(format!("{usd}\n").as_bytes())
}

fn total(ledger: &str) -> f64 {
    ledger
        .lines()
        .filter_map(|line| line.parse::<f64>().ok())
        .fold(0.0, |sum, usd| sum + usd)
        .max(0.0)
}
