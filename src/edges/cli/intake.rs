//! What every command that appends events does: submit them, have the analysts answer, and report.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;

use super::exit_code;
use super::ingest_summary::IngestSummary;
use super::target::{Context, Holder};
use crate::edges::analysts::timers::TimerService;
use crate::runtime::{Log, Receipt, Record, Sender, Submission, Warning, batch_is_full};
use crate::text::count;

/// The source of a record that a command made of its own arguments.
pub const COMMAND: &str = "command";

pub struct Intake<'a> {
    context: &'a Context,
    repo: Option<String>,
    /// Opened when it is first needed.
    log: Option<Box<dyn Log>>,
    /// Present while this process holds an embedded log. A server, and Kafka, have their own.
    timers: Option<TimerService>,
    pub bar: ProgressBar,
    pub report: IngestSummary,
}

impl<'a> Intake<'a> {
    /// `repo` is for records that name none.
    pub fn new(context: &'a Context, repo: Option<String>, bar: ProgressBar) -> Self {
        Self {
            context,
            repo,
            log: None,
            timers: None,
            bar,
            report: IngestSummary::new(context.global.json),
        }
    }

    pub fn of_the_past(mut self) -> Self {
        self.report.is_of_the_past = true;
        self
    }

    pub fn warn(&mut self, warning: Warning) {
        self.bar.suspend(|| self.report.warn(warning));
    }

    pub fn log(&mut self) -> Result<&dyn Log> {
        let log = match self.log.take() {
            Some(log) => log,
            None => {
                let holder = self.context.holder()?;
                if matches!(holder, Holder::ThisProcess(_)) && self.context.global.brokers.is_none()
                {
                    self.timers = Some(TimerService::new(self.context.analyst()?.map(Arc::new)));
                }
                self.context.open_held(holder)?
            }
        };
        Ok(&**self.log.insert(log))
    }

    pub fn submit(&mut self, records: Vec<Record>) -> Result<()> {
        let (workspace, seed) =
            (self.context.global.workspace.clone(), self.context.config.settings.clone());
        let submission = Submission {
            records,
            sender: Sender::Operator,
            repo: self.repo.clone(),
            workspace,
            seed,
            ..Submission::default()
        };
        let receipt = self.log()?.submit(&submission)?;
        self.bar.suspend(|| self.report.add(receipt))
    }

    /// Submits any number of records, in batches.
    pub fn submit_all(&mut self, records: impl IntoIterator<Item = Record>) -> Result<()> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for record in records {
            bytes += record.payload.len();
            batch.push(record);
            if batch_is_full(batch.len(), bytes) {
                self.submit(std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        if batch.is_empty() { Ok(()) } else { self.submit(batch) }
    }

    /// Has every waiting request answered, and lets go of the data directory.
    pub fn rest(&mut self) -> Result<()> {
        if let Some((log, mut timers)) = self.log.take().zip(self.timers.take()) {
            while let Some(receipt) = timers.poll(&*log)? {
                self.bar.set_message(format!("analysing {}", count(timers.waiting(), "issue")));
                self.bar.suspend(|| {
                    self.report.add(Receipt { accepted: 0, duplicates: 0, ..receipt })
                })?;
            }
        }
        Ok(())
    }

    /// Ends with `headline`, and then whatever else there is to say.
    pub fn finish(mut self, headline: impl FnOnce(&IngestSummary) -> String) -> Result<ExitCode> {
        self.rest()?;
        self.bar.finish_and_clear();
        self.report.summarize(headline(&self.report));
        Ok(exit_code(self.report.refused == 0))
    }
}
