//! `start`, `finish` and `close`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{AttemptCommand, Checkout, Finish, Start};
use super::event_format::text;
use super::target::Context;
use super::{Usage, call, files, inspect, terminal};
use crate::adapters::{self, Options, Piece};
use crate::edges::api::attempts::Unfinished;
use crate::edges::changed_files;
use crate::text::count;

pub fn run(context: &Context, command: AttemptCommand) -> Result<ExitCode> {
    match command {
        AttemptCommand::Start(Start { issue, persona, attempt, lease_seconds }) => {
            let row = inspect::find(context, &issue)?;
            let terms = json!({ "repo": row["repo"], "issueId": row["issueId"], "persona": persona, "attemptId": attempt, "leaseSeconds": lease_seconds });
            report(context, call::try_to(context, "start_attempt", terms)?, |it| {
                format!(
                    "{} has {}, as the attempt {}.",
                    text(&it["persona"]),
                    name(&row),
                    text(&it["attemptId"])
                )
            })
        }
        AttemptCommand::Finish(arguments) => finish(context, arguments),
        AttemptCommand::Close(issue) => {
            let row = inspect::find(context, &issue)?;
            let closed = call::try_to(
                context,
                "close_issue",
                json!({ "repo": row["repo"], "issue": row["issueId"] }),
            )?;
            report(context, closed, |_| format!("{} is closed.", name(&row)))
        }
    }
}

fn name(issue: &Value) -> String {
    format!("{}#{}", text(&issue["repo"]), text(&issue["issueId"]))
}

/// Prints an operation's answer, unless it was refused.
fn report(
    context: &Context,
    answer: Option<Value>,
    describe: impl Fn(&Value) -> String,
) -> Result<ExitCode> {
    let Some(answer) = answer else { return Ok(ExitCode::FAILURE) };
    let line =
        if context.global.json { answer.to_string() } else { terminal::plain(&describe(&answer)) };
    writeln!(io::stdout(), "{line}").or_else(super::unless_closed_pipe)?;
    Ok(ExitCode::SUCCESS)
}

fn finish(context: &Context, arguments: Finish) -> Result<ExitCode> {
    let Finish { issue, result, attempt, persona, log, cost_usd, reason, change, checkout, base } =
        arguments;
    let row = inspect::find(context, &issue)?;
    let attempt = Unfinished::of(&row, persona, attempt).map_err(|it| Usage(it.error))?;
    let is_named = checkout.is_some() || base.is_some();
    let root = Checkout { checkout, repo: None }.root();
    let mut files = if is_named {
        let unreadable =
            |cause| Usage(format!("cannot tell what changed in {}: {cause}", root.display()));
        changed_files::since(&root, base.as_deref(), attempt.started).map_err(unreadable)?
    } else if attempt.has_reported {
        Vec::new()
    } else {
        changed_files::of_repository(&root, &text(&row["repo"]), attempt.started)
            .unwrap_or_default()
    };
    let logs = Vec::from_iter(log.iter().filter_map(|it| it.canonicalize().ok()));
    files.retain(|path| !root.join(path).canonicalize().is_ok_and(|it| logs.contains(&it)));

    let options = Options {
        issue: Some(text(&row["issueId"])),
        persona: Some(attempt.persona.clone()),
        attempt: attempt.attempt_id.clone(),
        ..Options::default()
    };
    for mut usage in usage_in(&log, &options)? {
        usage["repo"] = row["repo"].clone();
        call::tell(context, "record_usage", usage)?;
    }
    let told = json!({
        "repo": row["repo"], "issueId": row["issueId"], "result": result, "persona": attempt.persona,
        "attemptId": attempt.attempt_id, "costUsd": cost_usd, "files": files, "failureReasons": reason, "changeIds": change,
    });
    report(context, call::try_to(context, "finish_attempt", told)?, |it| {
        let next =
            it["advice"]["reason"].as_str().or(it["statusReason"].as_str()).unwrap_or_default();
        format!(
            "Recorded {result} for {}, with {}. {} is {}. {next}",
            attempt.persona,
            count(files.len(), "file"),
            name(&row),
            it["status"].as_str().unwrap_or("unmatched")
        )
    })
}

/// The bodies that report the usage in some logs. A log that gives none must not cost the outcome.
fn usage_in(logs: &[PathBuf], options: &Options) -> Result<Vec<Value>> {
    let mut bodies = Vec::new();
    for path in logs.iter().map(Path::new) {
        files::size(path)?;
        let (name, file) = files::open(path)?;
        adapters::read(file, &name, options, &mut |piece| {
            match piece {
                Piece::Warning(it) => terminal::warning(&format!("{}: {}", it.source, it.message)),
                Piece::Record(adapters::Record { source, fault: Some(fault), .. }) => {
                    terminal::warning(&format!("{source}: {fault}"))
                }
                Piece::Record(record) => {
                    let mut body: serde_json::Map<_, _> = serde_json::from_slice(&record.payload)?;
                    body.retain(|field, _| field != "type" && field != "workspace");
                    bodies.push(body.into());
                }
            }
            Ok(())
        })?;
    }
    Ok(bodies)
}
