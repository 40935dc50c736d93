//! `anomaly`, `roster`, `label`, `dispatch` and `keep`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{AnomalyCommand, AnomalyQuery, RosterCommand, Rule, SeriesName};
use super::event_format::text;
use super::intake::{COMMAND, Intake};
use super::target::Context;
use super::{Usage, exit_code, inspect, terminal};
use crate::events::{Choice, DecisionLabel, Event, FalseAlarm, RosterEntry, Ruling};
use crate::processors::query::{Filter, View};
use crate::runtime::Record;

pub fn anomaly(context: &Context, command: AnomalyCommand) -> Result<ExitCode> {
    match command {
        AnomalyCommand::Query(AnomalyQuery::Check { value, .. }) if !value.is_finite() => {
            bail!(Usage(format!("{value} is not a measurement")))
        }
        AnomalyCommand::Query(AnomalyQuery::Check { series, value }) => {
            let row = find(context, series, Some(value))?;
            let line = if context.global.json { row.to_string() } else { text(&row["verdict"]) };
            writeln!(io::stdout(), "{line}").or_else(super::unless_closed_pipe)?;
            terminal::note(&text(&row["reason"]));
            Ok(exit_code(row["verdict"] == "normal"))
        }
        AnomalyCommand::FalseAlarm(series) => {
            let [repo, stage, metric] = {
                let row = find(context, series, None)?;
                ["repo", "stage", "metric"].map(|key| text(&row[key]))
            };
            send(
                context,
                FalseAlarm { repo, stage, metric, ..FalseAlarm::default() },
                "Such values count as normal from now on.",
            )
        }
    }
}

fn find(
    context: &Context,
    SeriesName { stage, metric, repo }: SeriesName,
    value: Option<f64>,
) -> Result<Value> {
    let filter = Filter {
        repo: repo.repo,
        stage: Some(stage.clone()),
        metric: Some(metric.clone()),
        value,
        ..Filter::default()
    };
    match &context.rows::<Value>(View::Baselines, filter)?[..] {
        [only] => Ok(only.clone()),
        [] => bail!(Usage(format!(
            "no value of {metric} in {stage} has been seen; `portent baselines` lists the metrics"
        ))),
        _ => bail!(Usage(format!(
            "several repositories have {metric} in {stage}; say which with --repo"
        ))),
    }
}

pub fn roster(context: &Context, command: RosterCommand) -> Result<ExitCode> {
    match command {
        RosterCommand::Add { cost_usd: Some(cost), .. } if !cost.is_finite() => {
            bail!(Usage(format!("--cost-usd: {cost} is not an amount")))
        }
        RosterCommand::Add { persona, cost_usd } => {
            let said = format!("{persona} will be considered in plans.");
            send(context, RosterEntry { persona, cost_usd, ..RosterEntry::default() }, &said)
        }
        RosterCommand::Retire { persona } => {
            if context
                .rows::<Value>(View::Personas, Filter::default())?
                .iter()
                .all(|row| row["persona"] != persona)
            {
                bail!(Usage(format!(
                    "there is no persona {persona:?}; `portent personas` lists them"
                )));
            }
            let said = format!("{persona} is in no more plans. Its record stays.");
            send(context, RosterEntry { persona, retired: true, ..RosterEntry::default() }, &said)
        }
    }
}

pub fn label(context: &Context, request_id: String, label: String) -> Result<ExitCode> {
    let said = format!("The right answer to {request_id} is recorded as {label}.");
    send(context, DecisionLabel { request_id, label, ..DecisionLabel::default() }, &said)
}

pub fn rule(
    context: &Context,
    Rule { issue, reason, by }: Rule,
    choice: Choice,
) -> Result<ExitCode> {
    let row = inspect::find(context, &issue, View::Issues)?;
    let [repo, issue_id] = ["repo", "issueId"].map(|key| text(&row[key]));
    send(
        context,
        Ruling { repo, issue_id, choice, by: by.by, reason, ..Ruling::default() },
        "Recorded.",
    )
}

pub fn send(context: &Context, event: impl Into<Event>, on_success: &str) -> Result<ExitCode> {
    if context.replayed.get().is_some() {
        bail!(Usage("a replay records nothing".into()));
    }
    let mut intake = Intake::new(context, None, indicatif::ProgressBar::hidden());
    intake.submit(vec![Record::of(COMMAND, event)])?;
    intake.finish(|report| {
        if report.accepted > 0 { on_success } else { "Nothing changed." }.to_owned()
    })
}
