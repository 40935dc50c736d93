//! `ingest`: files in, outputs out.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use indicatif::ProgressBar;

use super::args::Ingest;
use super::intake::Intake;
use super::target::Context;
use super::{Usage, terminal};
use crate::adapters::{self, Format, Options, Piece, Record, Warning};
use crate::events::{Refusal, json, limits};
use crate::runtime::batch_is_full;
use crate::text::count;

/// A pause in the input this long ends a batch, so that a live pipe gets prompt answers.
const BATCH_PAUSE: Duration = Duration::from_millis(10);
/// A pause this long lets go of the data directory, so that other commands can run.
const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub fn run(context: &Context, arguments: Ingest) -> Result<ExitCode> {
    let Ingest { files, repo, format, issue, stage, metric, root, time_zone, date_order } =
        arguments;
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
        Options { repo, format, config, issue, stage, root, metric, invents_repos: false },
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
                        intake.bar.suspend(|| intake.report.warn(warning));
                    }
                    records.push(record);
                }
                Piece::Warning(warning) => intake.bar.suspend(|| intake.report.warn(warning)),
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

/// Looks at a file before anything is taken from any, and gives its size if it has one.
fn size(path: &Path) -> Result<Option<u64>, Usage> {
    let unreadable = |cause: io::Error| Usage(format!("cannot read {}: {cause}", path.display()));
    if path == "-" {
        return Ok(None);
    }
    let metadata = path.metadata().map_err(unreadable)?;
    if path.join("graph.json").exists()
        || (path.ends_with("graph.json") && path.with_file_name("metadata.json").exists())
    {
        return Err(Usage(format!(
            "{} is a Harness graph; use `portent graph import`",
            path.display()
        )));
    }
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
        b"PK\x03\x04" => "a zip archive or a spreadsheet; save it as CSV or JSON",
        b"Obj\x01" => "an Avro file; give the events as JSON, or send Avro through Kafka",
        _ => return Ok(Some(metadata.len())),
    };
    Err(Usage(format!("{} is {kind}", path.display())))
}

/// A file or standard input, with what to call it.
fn open(path: &Path) -> Result<(String, Box<dyn Read>)> {
    if path == "-" {
        return Ok(("stdin".to_owned(), Box::new(io::stdin().lock())));
    }
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    Ok((name, Box::new(file)))
}

/// The whole of a file that is read as one, in whatever encoding its byte order mark says.
pub fn text(path: &Path) -> Result<String> {
    size(path)?;
    let ((name, file), mut bytes) = (open(path)?, Vec::new());
    file.take(limits::DIFF_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    if bytes.len() > limits::DIFF_BYTES {
        bail!(Usage(format!("{name} is over the limit of {} MiB", limits::DIFF_BYTES >> 20)));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// A file that is one JSON object.
pub fn document(path: &Path) -> Result<serde_json::Value> {
    Ok(json::document(text(path)?.as_bytes())
        .map_err(|fault| Usage(format!("{}: {fault}", path.display())))?)
}

/// Gives `take` each JSON record of some files, or why it is none, with its place.
pub fn each_document(
    files: &[PathBuf],
    mut take: impl FnMut(&str, Result<serde_json::Value, Refusal>) -> Result<()>,
) -> Result<()> {
    files.iter().try_for_each(|path| size(path).map(drop))?;
    for path in files {
        let (name, file) = open(path)?;
        for record in adapters::json_records(file, &name) {
            let record = record.with_context(|| format!("cannot read {name}"))?;
            take(&record.source, json::document(&record.payload))?;
        }
    }
    Ok(())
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
