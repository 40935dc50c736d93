//! `ingest`: files in, outputs out.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::ProgressBar;

use super::args::{Ingest, IssueName, Repo};
use super::event_format::text;
use super::files::{open, size};
use super::intake::Intake;
use super::target::Context;
use super::{explain, inspect, terminal};
use crate::adapters::{self, Format, Options, Piece, Record, Warning};
use crate::runtime::batch_is_full;
use crate::text::count;

/// A pause in the input this long ends a batch, so that a live pipe gets prompt answers.
const BATCH_PAUSE: Duration = Duration::from_millis(10);
/// A pause this long lets go of the data directory, so that other commands can run.
const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub fn run(context: &Context, arguments: Ingest) -> Result<ExitCode> {
    let Ingest {
        files,
        repo,
        format,
        issue,
        persona,
        attempt,
        stage,
        metric,
        root,
        time_zone,
        date_order,
    } = arguments;
    // A log does not say which repository it is about, so its issue must.
    let (repo, issue) = match issue.clone().filter(|_| persona.is_some()) {
        Some(typed) => match explain::with_issue_split(repo, Some(typed.clone())) {
            (None, id) => {
                let row =
                    inspect::find(context, &IssueName { issue: typed, repo: Repo { repo: None } })?;
                (Some(text(&row["repo"])), id)
            }
            named => named,
        },
        None => (repo, issue),
    };
    let root = root
        .filter(|it| it != ".")
        .or_else(|| Some(std::env::current_dir().ok()?.display().to_string()));
    let mut config = context.config.adapters.clone();
    (config.time_zone, config.date_order) =
        (time_zone.or(config.time_zone), date_order.or(config.date_order));
    read(
        context,
        files,
        repo.clone(),
        Options {
            repo,
            format,
            config,
            issue,
            persona,
            attempt,
            stage,
            root,
            metric,
            invents_repos: false,
        },
    )
}

pub fn read(
    context: &Context,
    files: Vec<PathBuf>,
    repo: Option<String>,
    options: Options,
) -> Result<ExitCode> {
    let sizes = files.iter().map(|path| size(path)).collect::<Result<Vec<_>, _>>()?;
    let bar = terminal::progress_bar("Ingesting", sizes.into_iter().sum());
    let mut input =
        Input { pieces: read_in_background(files, options, bar.clone()), failure: None };
    let mut intake = Intake::new(context, repo, bar);
    let mut scanners = HashSet::new();
    while let Some(pieces) = input.next_batch() {
        if pieces.is_empty() {
            intake.rest()?;
        }
        let mut records = Vec::with_capacity(pieces.len());
        for piece in pieces {
            match piece {
                Piece::Record(record) => {
                    if let Some(warning) = second_scan(&record, &mut scanners) {
                        intake.warn(warning);
                    }
                    records.push(record);
                }
                Piece::Warning(warning) => intake.warn(warning),
            }
        }
        intake.submit_all(records)?;
        intake.bar.set_message(count(intake.report.accepted + intake.report.duplicates, "event"));
    }
    let status = intake.finish(|report| format!("Took {}.", count(report.accepted, "event")))?;
    input.failure.map_or(Ok(status), Err)
}

/// Two logs of one tool may be two scans in a row, or two parts of one.
fn second_scan(record: &Record, scanners: &mut HashSet<String>) -> Option<Warning> {
    let payload =
        Some(&record.payload).filter(|it| it.starts_with(br#"{"type":"scan_completed""#))?;
    let scan: serde_json::Value = serde_json::from_slice(payload).ok()?;
    let scanner = scan["scanner"].as_str()?;
    (!scanners.insert(format!("{} {scanner}", scan["repo"]))).then(|| Warning {
        source: record.source.clone(),
        message: format!(
            "this is a second scan by {scanner}, so whatever only the first reports is resolved; if they cover different parts, ingest each with its own --stage"
        ),
    })
}

/// Takes the names of file types too.
pub fn format(word: &str) -> Result<Format, String> {
    match word.to_lowercase().as_str() {
        "json" | "jsonl" => Ok(Format::Events),
        "text" | "markdown" => Ok(Format::Manual),
        _ => word.parse(),
    }
}

fn read_in_background(
    files: Vec<PathBuf>,
    options: Options,
    bar: ProgressBar,
) -> Receiver<Result<Piece>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    std::thread::spawn(move || {
        let read = files.iter().try_for_each(|path| {
            let (name, file) = open(path)?;
            let unreadable = || format!("cannot read {name}");
            let mut send =
                |piece| sender.send(Ok(piece)).map_err(|_| io::ErrorKind::BrokenPipe.into());
            adapters::read(bar.wrap_read(file), &name, &options, &mut send).with_context(unreadable)
        });
        // This fails only if the command is ending anyway.
        let _ = read.or_else(|failure| sender.send(Err(failure)));
    });
    receiver
}

struct Input {
    pieces: Receiver<Result<Piece>>,
    /// Reported once the records before it are safe.
    failure: Option<anyhow::Error>,
}

impl Input {
    /// Empty when the input is idle, and `None` at its end.
    fn next_batch(&mut self) -> Option<Vec<Piece>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while !batch_is_full(batch.len(), bytes) {
            match self.pieces.recv_timeout(if batch.is_empty() { IDLE_PAUSE } else { BATCH_PAUSE })
            {
                Ok(Ok(piece)) => {
                    bytes +=
                        if let Piece::Record(record) = &piece { record.payload.len() } else { 0 };
                    batch.push(piece);
                }
                Ok(Err(failure)) => self.failure = Some(failure),
                Err(RecvTimeoutError::Disconnected) if batch.is_empty() => return None,
                Err(_) => break,
            }
        }
        Some(batch)
    }
}
