//! `inspect`: an issue's timeline, findings or retrospective.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{Inspect, IssueName, Limit};
use super::event_format::text;
use super::sections::{Sections, entries};
use super::target::Context;
use super::{Usage, explain, tables, terminal};
use crate::processors::query::{Filter, View};

fn filter(IssueName { issue, repo }: &IssueName) -> Filter {
    let (own, id) = explain::split(issue);
    Filter {
        repo: own.map(str::to_owned).or(repo.repo.clone()),
        issue: Some(id.to_owned()),
        ..Filter::default()
    }
}

/// The one row of `view` for the issue that a person named.
pub fn find(context: &Context, name: &IssueName, view: View) -> Result<Value> {
    match &context.rows::<Value>(view, filter(name))?[..] {
        [only] => Ok(only.clone()),
        [] => bail!(Usage(format!(
            "the workspace {:?} has no issue {}; `portent issues` lists them",
            context.workspace(),
            name.issue
        ))),
        several => {
            let names =
                several.iter().map(|it| format!("{}#{}", text(&it["repo"]), text(&it["issueId"])));
            bail!(Usage(format!(
                "several repositories have that issue: {}",
                Vec::from_iter(names).join(", ")
            )))
        }
    }
}

pub fn run(
    context: &Context,
    Inspect { issue: name, findings, retrospective }: Inspect,
) -> Result<ExitCode> {
    if findings {
        return tables::show(context, (View::Findings, filter(&name), Limit { limit: Some(0) }));
    }
    let issue = find(context, &name, View::IssueDetails)?;
    let own = Filter { repo: Some(text(&issue["repo"])), ..filter(&name) };
    let (review, mut page) =
        (context.rows::<Value>(View::Retrospective, own)?.pop(), Sections::default());
    let shown = if retrospective { review.as_ref() } else { Some(&issue) };
    let Some(shown) = shown else {
        terminal::note("It has no retrospective yet. One is written when it is closed.");
        return Ok(ExitCode::SUCCESS);
    };
    let title = format!(
        "{}#{}  {}",
        text(&issue["repo"]),
        text(&issue["issueId"]),
        issue["title"].as_str().unwrap_or_default()
    );
    page.section(
        &title,
        [format!(
            "It is {}. `portent explain` gives the evidence behind its assessment.",
            text(&issue["state"])
        )],
    );
    page.section(
        "Timeline",
        entries(&issue["timeline"]).iter().filter(|_| !retrospective).map(moment),
    );
    review.iter().for_each(|review| describe(&mut page, review));
    let printed = if context.global.json { format!("{shown}\n") } else { page.0 };
    Ok(io::stdout().write_all(printed.as_bytes()).map(|()| ExitCode::SUCCESS)?)
}

fn moment(it: &Value) -> String {
    let parts = ["time", "kind", "name", "actor"].map(|key| it[key].as_str()).into_iter().flatten();
    Vec::from_iter(parts.chain(entries(&it["reasons"]).iter().filter_map(Value::as_str))).join("  ")
}

fn describe(page: &mut Sections, review: &Value) {
    let heading = format!(
        "Retrospective ({}, by {})",
        text(&review["outcomeClassification"]),
        text(&review["author"])
    );
    let failure = review["analysisFailure"].as_str().map(|it| format!("The analyst failed: {it}"));
    page.section(&heading, [text(&review["summary"])].into_iter().chain(failure));
    let delta = &review["plannedActualDelta"];
    let files = [
        ("As planned", "matched"),
        ("Unplanned", "unplanned"),
        ("Planned, not touched", "untouched"),
        ("Planned otherwise", "actionChanged"),
    ];
    page.section(
        "Files",
        files.iter().flat_map(|(label, key)| {
            entries(&delta[key])
                .iter()
                .map(move |it| format!("{label}: {}", text(it.get("path").unwrap_or(it))))
        }),
    );
    page.section(
        "Failures",
        entries(&review["failures"])
            .iter()
            .map(|it| format!("{} × {}", it["count"], text(&it["message"]))),
    );
    page.section("Lessons", entries(&review["lessons"]).iter().map(text));
    page.section(
        "Put forward",
        entries(&review["candidateIntelligence"])
            .iter()
            .map(|it| format!("{}: {}", text(&it["kind"]), text(&it["title"]))),
    );
}
