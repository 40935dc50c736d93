//! `anomaly`, `roster`, `label`, `dispatch`, `keep` and `undo`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;

use super::args::{AnomalyCommand, AnomalyQuery, RosterCommand, Rule, SeriesName};
use super::event_format::text;
use super::intake::{COMMAND, Intake};
use super::target::Context;
use super::{Usage, call, exit_code, inspect, terminal};
use crate::events::{Choice, DecisionLabel, Event, FalseAlarm, Ruling};
use crate::runtime::Record;

pub fn anomaly(context: &Context, command: AnomalyCommand) -> Result<ExitCode> {
    let check = |SeriesName { stage, metric, repo }, value: f64| {
        let given = json!({ "repo": repo.repo, "stage": stage, "metric": metric, "value": value.to_string() });
        call::ask(context, "check_anomaly", given)
    };
    match command {
        AnomalyCommand::Query(AnomalyQuery::Check { series, value }) => {
            let row = check(series, value)?;
            let line = if context.global.json { row.to_string() } else { text(&row["verdict"]) };
            writeln!(io::stdout(), "{line}").or_else(super::unless_closed_pipe)?;
            terminal::note(&text(&row["reason"]));
            Ok(exit_code(row["verdict"] == "normal"))
        }
        AnomalyCommand::FalseAlarm { series, episode } => {
            // Any value will do to find the series' repository.
            let row = check(series, 0.0)?;
            let [repo, stage, metric] = ["repo", "stage", "metric"].map(|key| text(&row[key]));
            let alarm = FalseAlarm { repo, stage, metric, episode, ..FalseAlarm::default() };
            send(context, alarm, "Such values count as normal from now on.")
        }
    }
}

pub fn roster(context: &Context, command: RosterCommand) -> Result<ExitCode> {
    let (said, change) = match command {
        RosterCommand::Add { cost_usd: Some(cost), .. } if !cost.is_finite() => {
            bail!(Usage(format!("--cost-usd: {cost} is not an amount")))
        }
        RosterCommand::Add { persona, cost_usd } => (
            format!("{persona} will be considered in plans."),
            json!({ "persona": persona, "costUsd": cost_usd }),
        ),
        RosterCommand::Retire { persona } => (
            format!("{persona} is in no more plans. Its record stays."),
            json!({ "persona": persona, "retired": true }),
        ),
    };
    call::tell(context, "set_roster", change)?;
    terminal::note(&said);
    Ok(ExitCode::SUCCESS)
}

pub fn label(context: &Context, request_id: String, label: String) -> Result<ExitCode> {
    let said = format!("The right answer to {request_id} is recorded as {label}.");
    send(context, DecisionLabel { request_id, label, ..DecisionLabel::default() }, &said)
}

pub fn rule(
    context: &Context,
    Rule { issue, reason, revision, by }: Rule,
    choice: Choice,
) -> Result<ExitCode> {
    let row = inspect::find(context, &issue)?;
    let [repo, issue_id] = ["repo", "issueId"].map(|key| text(&row[key]));
    let revision = revision.or_else(|| Some(text(&row["revision"])));
    send(
        context,
        Ruling { repo, issue_id, choice, by: by.by, reason, revision, ..Ruling::default() },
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
