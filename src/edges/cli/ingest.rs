//! `ingest`: files in, outputs out.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use indicatif::ProgressBar;

use super::args::{Ingest, IssueName, Repo};
use super::event_format::text;
use super::files::{open, size};
use super::intake::Intake;
use super::read_ahead::ReadAhead;
use super::target::Context;
use super::{explain, inspect, terminal};
use crate::adapters::{self, Format, Options, Piece, Record, Warning};
use crate::text::count;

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
    let input = read_in_background(files, options, bar.clone());
    let mut intake = Intake::new(context, repo, bar);
    let mut scanners = HashSet::new();
    while let Some(pieces) = input.take() {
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
    // A failure to read is reported once the records before it are safe.
    input.result().map(|()| status)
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

fn read_in_background(files: Vec<PathBuf>, options: Options, bar: ProgressBar) -> Arc<ReadAhead> {
    let input = Arc::<ReadAhead>::default();
    let output = input.clone();
    let read = move |path: &PathBuf, output: &ReadAhead| {
        let (name, file) = open(path)?;
        let mut push = |piece| {
            output.push(piece);
            Ok(())
        };
        adapters::read(bar.wrap_read(file), &name, &options, &mut push)
            .with_context(|| format!("cannot read {name}"))
    };
    std::thread::spawn(move || {
        let read_all = AssertUnwindSafe(|| files.iter().try_for_each(|it| read(it, &output)));
        output.end(catch_unwind(read_all).unwrap_or_else(|_| Err(anyhow!("the reading panicked"))));
    });
    input
}
