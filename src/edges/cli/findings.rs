//! `findings`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{FindingCommand, FindingName, Findings};
use super::columns;
use super::event_format::text;
use super::target::Context;
use super::{Usage, knowledge, operate, tables};
use crate::adapters::sarif;
use crate::events::{FindingStatus, FindingStatusChange, IntelligenceItem};
use crate::processors::item_title;
use crate::processors::query::{FindingFilter, ListFindingQueue, ListFindings};

pub fn run(context: &Context, arguments: Findings) -> Result<ExitCode> {
    let Findings { rows, issue, file, status, severity, category, queue, sarif, command } =
        arguments;
    let (repo, issue) = super::explain::with_issue_split(rows.repo, issue);
    let filter = FindingFilter { repo, issue, file, status, severity, category, id: None };
    match command {
        Some(command) => change(context, command),
        None if sarif => export(context, filter),
        None if queue => {
            tables::show(context, ListFindingQueue(filter), columns::FINDING_QUEUE, rows.limit)
        }
        None => tables::show(context, ListFindings(filter), columns::FINDINGS, rows.limit),
    }
}

fn export(context: &Context, filter: FindingFilter) -> Result<ExitCode> {
    let findings = context.rows::<Value>(&ListFindings(filter))?;
    let repo = |it: &Value| text(&it["repo"]).to_lowercase();
    if findings.iter().any(|it| repo(it) != repo(&findings[0])) {
        bail!(Usage("a SARIF log is of one repository; say which with --repo".into()));
    }
    let log = sarif::export(&findings);
    if context.global.json {
        writeln!(io::stdout(), "{log}")
    } else {
        writeln!(io::stdout(), "{log:#}")
    }?;
    Ok(ExitCode::SUCCESS)
}

fn find(context: &Context, FindingName { id, repo }: &FindingName) -> Result<Value> {
    match &context.rows::<Value>(&ListFindings(FindingFilter {
        repo: repo.repo.clone(),
        id: Some(id.trim().to_owned()),
        ..Default::default()
    }))?[..]
    {
        [only] => Ok(only.clone()),
        [] => bail!(Usage(format!("there is no finding {id:?}; `portent findings` lists them"))),
        _ => bail!(Usage(format!(
            "several repositories have a finding {id:?}; say which with --repo"
        ))),
    }
}

fn change(context: &Context, command: FindingCommand) -> Result<ExitCode> {
    let to = |status| FindingStatusChange { status, ..FindingStatusChange::default() };
    let (name, change) = match command {
        FindingCommand::Accept(finding) => (finding, to(FindingStatus::Accepted)),
        FindingCommand::Resolve { finding, issue } => (
            finding,
            FindingStatusChange {
                resolved_by_issue_id: Some(issue),
                ..to(FindingStatus::Resolved)
            },
        ),
        FindingCommand::Dismiss { finding, reason } => (
            finding,
            FindingStatusChange { dismissed_reason: Some(reason), ..to(FindingStatus::Dismissed) },
        ),
        FindingCommand::Supersede { finding, with } => (
            finding,
            FindingStatusChange { superseded_by: Some(with), ..to(FindingStatus::Superseded) },
        ),
        FindingCommand::Promote { finding, kind, title } => {
            let row = find(context, &finding)?;
            let title =
                title.filter(|it| !it.trim().is_empty()).or(Some(item_title(&text(&row["title"]))));
            return knowledge::add(
                context,
                IntelligenceItem {
                    repo: text(&row["repo"]),
                    finding_id: Some(finding.id),
                    kind,
                    title,
                    ..IntelligenceItem::default()
                },
            );
        }
    };
    let (repo, said) =
        (text(&find(context, &name)?["repo"]), format!("{} is {}.", name.id, change.status));
    operate::send(context, FindingStatusChange { repo, finding_id: name.id, ..change }, &said)
}
