//! `evaluate`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;

use super::args::Evaluate;
use super::tables::{self, Column, Shown};
use super::target::Context;
use super::{Usage, files, terminal};
use crate::edges::report;
use crate::events::Pack;
use crate::hindsight::{self, Evaluation, Example};
use crate::processors::query::{ListPacks, Query};
use crate::runtime::Rows;
use crate::text::{count, percent};

const FAULTS_SHOWN: usize = 20;
const COLUMNS: &[Column] = &[
    ("SUBJECT", "subject", Shown::Text),
    ("MODEL", "model", Shown::Text),
    ("CASES", "cases", Shown::Count),
    ("BRIER", "brier", Shown::Loss),
    ("LOG LOSS", "logLoss", Shown::Loss),
    ("ECE", "ece", Shown::Loss),
    ("ACCURACY", "accuracy", Shown::Percent),
    ("PRECISION", "precision", Shown::Percent),
    ("RECALL", "recall", Shown::Percent),
    ("F1", "f1", Shown::Percent),
    ("COVERAGE", "coverage", Shown::Percent),
];

pub fn run(
    context: &Context,
    Evaluate { corpus, repo, html, held_out }: Evaluate,
) -> Result<ExitCode> {
    if let Some(path) = html.as_deref().filter(|path| holds_something_else(path)) {
        bail!(Usage(format!(
            "{} exists and is not a web page; give --html another name",
            path.display()
        )));
    }
    let (summary, evaluations, source) = if corpus.is_empty() {
        let log = context.open_existing()?;
        let (verdict, evaluations) = terminal::while_busy("Grading", || {
            hindsight::evaluate(&*log, (context.workspace(), repo), held_out.split)
        })?;
        (verdict.summary, evaluations, format!("the workspace {}", context.workspace()))
    } else {
        let examples = examples(&corpus)?;
        let packs: Vec<Pack> =
            context.open_or_empty()?.rows(&ListPacks {}.of(context.workspace()))?;
        let names: Vec<_> =
            corpus.iter().map(|it| it.file_name().unwrap_or_default().to_string_lossy()).collect();
        (
            Vec::new(),
            terminal::while_busy("Grading", || {
                hindsight::evaluate_corpus(&examples, &packs, held_out.split)
            }),
            names.join(", "),
        )
    };
    // With `--json`, standard output has rows of one shape and nothing else.
    match context.global.json {
        _ if summary.is_empty() => {}
        true => summary.iter().for_each(|it| terminal::note(it)),
        false => writeln!(std::io::stdout(), "{}\n", summary.join("\n"))?,
    }
    tables::print_rows(context, COLUMNS, &Vec::from_iter(evaluations.iter().map(|it| json!(it))))?;
    if evaluations.is_empty() {
        terminal::note(&format!(
            "There is nothing to grade: {source} has no outcome that followed advice, and no labelled decisions."
        ));
    }
    evaluations
        .iter()
        .filter(|it| it.model == "portent" && !context.global.json)
        .for_each(|it| terminal::note(&explanation(it)));
    if let Some(path) = html {
        std::fs::write(&path, report::page(&source, &summary, &evaluations))
            .map_err(|cause| Usage(format!("cannot write {}: {cause}", path.display())))?;
        terminal::note(&format!("Wrote {}.", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// `--html corpus.jsonl` is an easy slip.
fn holds_something_else(path: &Path) -> bool {
    let content = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    !content.is_empty() && !content.to_ascii_lowercase().starts_with(b"<!doctype html")
}

/// Grading only the rows that can be read would give figures for another corpus.
fn examples(files: &[PathBuf]) -> Result<Vec<Example>> {
    let (mut examples, mut faults) = (Vec::new(), 0);
    files::each_document(files, |source, row| {
        match row.and_then(|it| Example::from_json(&it)) {
            Ok(example) => examples.push(example),
            Err(fault) => {
                faults += 1;
                if faults <= FAULTS_SHOWN {
                    terminal::error(&format!("{source}: {fault}"));
                }
            }
        }
        Ok(())
    })?;
    if faults > 0 {
        bail!(Usage(format!(
            "{} cannot be read, so nothing was graded; each is {{\"repo_id\": …, \"request\": …, \"label\": …}}",
            count(faults, "row")
        )));
    }
    Ok(examples)
}

fn explanation(Evaluation { subject, note, scores, .. }: &Evaluation) -> String {
    let bands: Vec<_> = scores
        .bands
        .iter()
        .filter_map(|it| Some(format!("{} {} of {}", it.band, percent(it.accuracy?), it.cases)))
        .collect();
    format!("{subject}: {note} Accuracy by band: {}.", bands.join(", "))
}
