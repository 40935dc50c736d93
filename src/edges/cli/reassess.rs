//! `reassess`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::event_format::text;
use super::intake::Intake;
use super::target::Context;
use super::{Usage, explain, terminal};
use crate::events::Reassess;
use crate::processors::query::ListIssues;
use crate::runtime::Record;
use crate::text::count;

/// With no `issues`, every open one.
pub fn run(context: &Context, issues: &[String], repo: Option<String>) -> Result<ExitCode> {
    let mut open = context.rows::<Value>(&ListIssues { repo, ..Default::default() })?;
    open.retain(|row| row["state"] == "open");
    open.reverse();
    let mut chosen: Vec<_> = open.iter().filter(|_| issues.is_empty()).collect();
    for typed in issues {
        let (repo, id) = explain::split(typed);
        let is_meant = |row: &&Value| {
            row["issueId"] == id && repo.is_none_or(|repo| row["repo"] == repo.to_lowercase())
        };
        match open.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => chosen.push(only),
            [] => {
                bail!(Usage(format!("there is no open issue {typed}; `portent issues` lists them")))
            }
            _ => bail!(Usage(format!(
                "several repositories have an issue {id}; write OWNER/NAME#{id}"
            ))),
        }
    }
    let record = |row: &&Value| {
        Record::of(
            "reassess",
            Reassess {
                repo: text(&row["repo"]),
                issue_id: text(&row["issueId"]),
                ..Reassess::default()
            },
        )
    };
    let mut intake = Intake::new(context, None, terminal::progress_bar("Assessing", None));
    intake.submit_all(chosen.iter().map(record))?;
    intake.finish(|report| format!("Went over {}.", count(report.accepted, "open issue")))
}
