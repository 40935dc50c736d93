//! `ingest`: files in, outputs out.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::{HumanCount, ProgressBar};

use super::args::{Format, Ingest};
use super::feed::Feed;
use super::target::Context;
use super::{Usage, exit_code, terminal};
use crate::edges::adapters::JsonRecords;
use crate::events::{Action, Output};
use crate::runtime::{Receipt, Record, Refused, Sender, Submission, batch_is_full};
use crate::text::count;

/// A pause in the input this long ends a batch, so that a live pipe gets prompt answers.
const BATCH_PAUSE: Duration = Duration::from_millis(10);
/// A pause this long lets go of the data directory, so that other commands can run.
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const REFUSALS_SHOWN: u64 = 1000;
/// A backfill gives advice for every old failure, which would bury the assessments.
const ADVICE_SHOWN: usize = 12;

pub fn run(context: &Context, Ingest { files, repo, format }: Ingest) -> Result<ExitCode> {
    let (Format::Auto | Format::Events) = format;
    let sizes = files.iter().map(|path| size(path)).collect::<Result<Vec<_>, _>>()?;
    let bar = terminal::progress_bar("Ingesting", sizes.into_iter().sum());
    let mut input = Input { records: read_in_background(files, bar.clone()), failure: None };
    let mut report = Report::new(context.global.json);

    let (workspace, seed) = (context.global.workspace.clone(), context.config.settings.clone());
    let mut submission =
        Submission { records: Vec::new(), sender: Sender::Operator, repo, workspace, seed };
    let mut log = None;
    while let Some(records) = input.next_batch() {
        if records.is_empty() {
            log = None;
            continue;
        }
        submission.records = records;
        let open = log.take().map_or_else(|| context.open_to_write(), Ok)?;
        let receipt = log.insert(open).submit(&submission)?;
        bar.suspend(|| report.add(receipt))?;
        bar.set_message(count(report.accepted + report.duplicates, "event"));
    }
    bar.finish_and_clear();
    report.summarize();
    input.failure.map_or(Ok(exit_code(report.refused == 0)), Err)
}

/// Looks at a file before anything is taken from any, and gives its size if it has one.
fn size(path: &Path) -> Result<Option<u64>, Usage> {
    let unreadable = |cause: io::Error| Usage(format!("cannot read {}: {cause}", path.display()));
    if path == "-" {
        return Ok(None);
    }
    let metadata = path.metadata().map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(unreadable(io::ErrorKind::IsADirectory.into()));
    }
    if !metadata.is_file() {
        return Ok(None);
    }
    let mut start = Vec::new();
    File::open(path).and_then(|file| file.take(4).read_to_end(&mut start)).map_err(unreadable)?;
    let kind = match start.as_slice() {
        [0x1F, 0x8B, ..] => "compressed with gzip; pipe it through zcat",
        b"PK\x03\x04" => "a zip archive or a spreadsheet; give the events as JSON",
        b"Obj\x01" => "an Avro file; give the events as JSON, or send Avro through Kafka",
        _ => return Ok(Some(metadata.len())),
    };
    Err(Usage(format!("{} is {kind}", path.display())))
}

fn read_in_background(
    files: Vec<std::path::PathBuf>,
    bar: ProgressBar,
) -> Receiver<Result<Record>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let read = files.iter().try_for_each(|path| {
            let name = if path == "-" { "stdin".to_owned() } else { path.display().to_string() };
            let unreadable = || format!("cannot read {name}");
            let file: Box<dyn Read> = if path == "-" {
                Box::new(io::stdin().lock())
            } else {
                Box::new(File::open(path).with_context(unreadable)?)
            };
            JsonRecords::new(bar.wrap_read(file), &name).try_for_each(|record| {
                anyhow::Ok(sender.send(Ok(record.with_context(unreadable)?))?)
            })
        });
        // This fails only if the command is ending anyway.
        let _ = read.or_else(|failure| sender.send(Err(failure)));
    });
    receiver
}

struct Input {
    records: Receiver<Result<Record>>,
    /// Reported once the records before it are safe.
    failure: Option<anyhow::Error>,
}

impl Input {
    /// Empty when the input is idle, and `None` at its end.
    fn next_batch(&mut self) -> Option<Vec<Record>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while !batch_is_full(batch.len(), bytes) {
            match self.records.recv_timeout(if batch.is_empty() { IDLE_PAUSE } else { BATCH_PAUSE })
            {
                Ok(Ok(record)) => {
                    bytes += record.payload.len();
                    batch.push(record);
                }
                Ok(Err(failure)) => self.failure = Some(failure),
                Err(RecvTimeoutError::Disconnected) if batch.is_empty() => return None,
                Err(_) => break,
            }
        }
        Some(batch)
    }
}

#[derive(Default)]
struct Report {
    /// `None` with `--json`.
    feed: Option<Feed>,
    accepted: u64,
    duplicates: u64,
    unmatched: u64,
    refused: u64,
    assessments: u64,
    escalated: u64,
    raised: u64,
    /// By issue and the persona advised.
    advice_shown: HashSet<(String, Option<String>)>,
    advice_hidden: u64,
    warned: HashSet<String>,
}

impl Report {
    fn new(json: bool) -> Self {
        Self { feed: (!json).then(Feed::new), ..Self::default() }
    }

    fn add(&mut self, receipt: Receipt) -> Result<()> {
        self.accepted += receipt.accepted;
        self.duplicates += receipt.duplicates;
        self.unmatched += receipt.unmatched;
        let mut text = String::new();
        for raw in &receipt.outputs {
            let output = serde_json::from_str(raw.get())?;
            let is_shown = self.count(&output);
            match &self.feed {
                None => text.extend([raw.get(), "\n"]),
                Some(feed) if is_shown => text.extend([&feed.output(&output), "\n"]),
                Some(_) => {}
            }
        }
        // A reader that has seen enough must not cost the rest of the input.
        if let Err(error) = io::stdout().write_all(text.as_bytes())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(error).context("could not write the outputs");
        }

        for warning in receipt.warnings {
            if self.warned.insert(warning.message.clone()) {
                terminal::warning(&format!("{}: {}", warning.source, warning.message));
            }
        }
        for Refused { source, field, reason } in receipt.refused {
            self.refused += 1;
            if self.refused <= REFUSALS_SHOWN {
                let field = field.map(|field| format!("{field}: ")).unwrap_or_default();
                terminal::error(&format!("{source}: {field}{reason}"));
            }
        }
        Ok(())
    }

    /// Counts an output, and says whether a person should see it.
    fn count(&mut self, output: &Output) -> bool {
        match output {
            Output::Assessment(assessment) => {
                self.assessments += 1;
                self.escalated += u64::from(assessment.action == Action::NeedsHuman);
            }
            Output::ConcernSignal(signal) => self.raised += u64::from(!signal.cleared),
            Output::RetryAdvice(advice) => {
                let is_shown = self.advice_shown.len() < ADVICE_SHOWN
                    && self.advice_shown.insert((output.subject(), advice.persona.clone()));
                self.advice_hidden += u64::from(!is_shown);
                return is_shown;
            }
        }
        true
    }

    fn summarize(&self) {
        let mut sentences = vec![format!("Took {}.", count(self.accepted, "event"))];
        let mut say_if =
            |number: u64, sentence: String| sentences.extend((number > 0).then_some(sentence));
        let assessments = count(self.assessments, "assessment");
        say_if(
            self.assessments,
            format!("Made {assessments}, {} for a person.", HumanCount(self.escalated)),
        );
        say_if(self.raised, format!("Raised {}.", count(self.raised, "concern")));
        let hidden = if self.feed.is_some() { self.advice_hidden } else { 0 };
        say_if(
            hidden,
            format!("Advice on {} is in `portent outputs`.", count(hidden, "more failure")),
        );
        say_if(self.duplicates, format!("Skipped {}.", count(self.duplicates, "duplicate")));
        let unmatched = count(self.unmatched, "unmatched outcome");
        say_if(
            self.unmatched,
            format!(
                "Counted {unmatched}, with no work item so far: see `portent issues --unmatched`."
            ),
        );
        say_if(
            self.refused,
            format!("Refused {}: see `portent dead-letters`.", count(self.refused, "record")),
        );
        terminal::note(&sentences.join(" "));
    }
}
