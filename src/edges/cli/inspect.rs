//! `inspect`: an issue's timeline, findings or retrospective.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{Inspect, IssueName, Limit};
use super::columns;
use super::event_format::text;
use super::sections::{Sections, entries};
use super::target::Context;
use super::{Usage, explain, tables, terminal};
use crate::processors::query::Query;
use crate::processors::query::{FindingFilter, GetIssue, GetRetrospective, IssueKey, ListFindings};
use crate::runtime::Rows;

fn key(IssueName { issue, repo }: &IssueName) -> IssueKey {
    let (own, id) = explain::split(issue);
    IssueKey { repo: own.map(str::to_owned).or(repo.repo.clone()), issue: id.to_owned() }
}

/// The one issue that a person named.
pub fn find(context: &Context, name: &IssueName) -> Result<Value> {
    let found: Vec<Value> =
        context.open_existing()?.rows(&GetIssue(key(name)).of(context.workspace()))?;
    match &found[..] {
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
        let IssueKey { repo, issue } = key(&name);
        let query = ListFindings(FindingFilter { repo, issue: Some(issue), ..Default::default() });
        return tables::show(context, query, columns::FINDINGS, Limit { limit: Some(0) });
    }
    let issue = find(context, &name)?;
    let own = IssueKey { repo: Some(text(&issue["repo"])), ..key(&name) };
    let (review, mut page) =
        (context.rows::<Value>(&GetRetrospective(own))?.pop(), Sections::default());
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
        [
            explain::status(&issue),
            "`portent explain` gives the evidence behind its assessment.".into(),
        ],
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
    let sender = it["sentBy"].as_str().map(|name| format!("(sent by {name})"));
    let reasons = entries(&it["reasons"]).iter().filter_map(Value::as_str);
    Vec::from_iter(parts.chain(reasons).map(str::to_owned).chain(sender)).join("  ")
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
