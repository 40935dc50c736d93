//! `recalibrate` and `rollback`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::args::Recalibrate;
use super::tables::{self, Column, Shown};
use super::target::Context;
use super::{Usage, operate, terminal};
use crate::events::{Event, Rollback};
use crate::hindsight::{self, History, Part, Recalibration, Status};
use crate::processors::query::ListCalibrations;

const COLUMNS: &[Column] = &[
    ("PART", "part", Shown::Text),
    ("RESULT", "status", Shown::Text),
    ("HELD OUT", "heldOut", Shown::CountOr("-")),
    ("BEFORE", "before", Shown::Loss),
    ("AFTER", "after", Shown::Loss),
    ("LOSS", "loss", Shown::Text),
];

fn history(context: &Context) -> Result<History> {
    let log = context.open_existing()?;
    Ok(terminal::while_busy("Replaying", || {
        History::of(&*log, context.workspace(), &context.config.storage)
    })?)
}

pub fn run(context: &Context, Recalibrate { activate, held_out }: Recalibrate) -> Result<ExitCode> {
    let history = history(context)?;
    let Recalibration { parts, calibration } =
        terminal::while_busy("Fitting", || hindsight::recalibrate(&history, held_out.split));
    let mut rows: Vec<_> = parts.iter().map(|part| json!(part)).collect();
    if context.global.json {
        rows.extend(calibration.clone().map(|it| json!(Event::from(it))));
    }
    tables::print_rows(context, COLUMNS, &rows)?;
    parts
        .iter()
        .filter(|_| !context.global.json)
        .for_each(|part| terminal::note(&explanation(part)));

    let Some(calibration) = calibration else {
        terminal::note("Nothing is better than what is active, so there is nothing to activate.");
        return Ok(ExitCode::SUCCESS);
    };
    let better: Vec<_> =
        parts.iter().filter(|it| it.status == Status::Better).map(|it| it.part.as_str()).collect();
    let (id, better) = (calibration.calibration_id.clone(), better.join(", "));
    if !activate {
        terminal::note(&format!(
            "{id} improves {better}. Nothing was changed; add --activate to use it."
        ));
        return Ok(ExitCode::SUCCESS);
    }
    operate::send(
        context,
        calibration,
        &format!("{id} is active, and improves {better}. `portent rollback` undoes it."),
    )
}

fn explanation(Part { part, note, changes, .. }: &Part) -> String {
    let changes: String =
        changes.iter().map(|it| format!("{} {} → {}. ", it.key, it.from, it.to)).collect();
    format!("{part}: {changes}{note}")
}

pub fn roll_back(context: &Context, calibration_id: Option<String>) -> Result<ExitCode> {
    let ids = |state: &str| -> Result<Vec<String>> {
        let rows = context.rows::<Value>(&ListCalibrations {})?;
        Ok(rows
            .iter()
            .filter(|row| row["state"] == state)
            .map(|row| super::event_format::text(&row["calibrationId"]))
            .collect())
    };
    if ids("inactive")?.is_empty() {
        bail!(Usage("no calibration has been activated, so there is none to roll back".into()));
    }
    let status =
        operate::send(context, Rollback { calibration_id, ..Rollback::default() }, "Rolled back.")?;
    terminal::note(&format!("The calibration in force is {}.", ids("active")?.concat()));
    Ok(status)
}
