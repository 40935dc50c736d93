//! `review`, and the loop of finding, fixing and reviewing again.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};

use super::args::{ReviewCommand, Reviewing};
use super::event_format::text;
use super::sections::{Sections, entries, texts};
use super::target::Context;
use super::{Usage, call, exit_code, explain, terminal};
use crate::edges::diff;
use crate::events::derived_id;
use crate::text::{count, shorten};

pub fn run(context: &Context, command: ReviewCommand) -> Result<ExitCode> {
    let review = match command {
        ReviewCommand::Adversarial { change, fix, max_rounds } => {
            match fix.filter(|it| !it.trim().is_empty()) {
                Some(fix) => converge(context, &change, &fix, max_rounds)?,
                None => consult(context, "review_adversarially", request(context, &change)?)?,
            }
        }
        ReviewCommand::Personas { change, max_rounds } => {
            let mut request = request(context, &change)?;
            request["answerRounds"] = max_rounds.into();
            consult(context, "review_by_personas", request)?
        }
        ReviewCommand::Patrol { files, count, seed, checkout } => {
            let repo = checkout.find_repo(context)?;
            consult(
                &checkout.lend(context, &repo),
                "patrol",
                json!({ "repo": repo, "files": files, "count": count, "seed": seed }),
            )?
        }
        ReviewCommand::Synthesize { issue, repo } => {
            let (own, issue) = issue.as_deref().map(explain::split).unzip();
            let given = json!({ "repo": own.flatten().or(repo.repo.as_deref()), "issueId": issue });
            let synthesis = consult(context, "synthesize_findings", given)?;
            synthesis["analysisFailure"].as_str().iter().for_each(|it| {
                terminal::warning(&format!("rules wrote this, since the analyst failed: {it}"))
            });
            return Ok(Sections::print(context, &synthesis, strategy).map(|()| ExitCode::SUCCESS)?);
        }
    };
    // A closed pipe must not turn a grave finding into success.
    Sections::print(context, &review, findings).or_else(super::unless_closed_pipe)?;
    if let unreviewed @ [_, ..] = &Vec::from_iter(texts(&review["unreviewed"]))[..] {
        let (files, names) = (count(unreviewed.len(), "file"), unreviewed.join(", "));
        terminal::warning(&format!(
            "left out {files} as binary, unreadable, or untracked and not evidently code: {}",
            shorten(&names, 300)
        ));
    }
    terminal::note(&summary(&review));
    Ok(exit_code(review["passed"] == true))
}

fn consult(context: &Context, operation: &str, given: Value) -> Result<Value> {
    terminal::while_busy("Reviewing", || call::consult(context, operation, given))
}

fn request(
    context: &Context,
    Reviewing { source, issue, description }: &Reviewing,
) -> Result<Value> {
    let (own, issue) = issue.as_deref().map(explain::split).unzip();
    let repo =
        own.flatten().map_or_else(|| source.checkout.find_repo(context), |it| Ok(it.into()))?;
    let diff = source.read()?;
    if diff.trim().is_empty() && source.diff.is_none() {
        bail!(Usage(format!(
            "nothing differs from {}, so there is nothing to review; for a branch's commits, add --base main",
            source.base
        )));
    }
    Ok(
        json!({ "repo": repo, "issueId": issue, "description": description, "series": derived_id(&[diff.as_bytes()]), "diff": diff }),
    )
}

fn is_grave(finding: &&Value) -> bool {
    matches!(finding["severity"].as_str(), Some("high" | "critical"))
        && matches!(finding["status"].as_str(), Some("open" | "accepted"))
}

/// The last review, with `fixRounds` and why it `stopped`. The log is free while the command runs.
fn converge(context: &Context, change: &Reviewing, fix: &str, max_rounds: u32) -> Result<Value> {
    if change.source.diff.is_some() {
        bail!(Usage("--fix mends the checkout, so it cannot go with --diff; use --base".into()));
    }
    let (mut request, root) = (request(context, change)?, change.source.checkout.root());
    // The command may commit, which would move HEAD.
    let start = diff::start(&root, &change.source.base)?;
    let mut rounds = 0;
    loop {
        let mut review = consult(context, "review_adversarially", request.clone())?;
        let grave = Vec::from_iter(entries(&review["findings"]).iter().filter(is_grave));
        let stopped = if grave.is_empty() {
            "converged"
        } else if rounds == max_rounds {
            "round_limit"
        } else {
            rounds += 1;
            terminal::note(&format!(
                "Round {rounds} of {max_rounds}: mending {}.",
                count(grave.len(), "grave finding")
            ));
            mend(fix, &root, &json!({ "round": rounds, "findings": grave }))?;
            let diff = diff::of_checkout(&root, &start)?;
            if diff.trim().is_empty() {
                bail!("the fix command undid the whole change, so nothing is left to review");
            }
            if request["diff"] != diff {
                request["diff"] = diff.into();
                continue;
            }
            "unchanged"
        };
        (review["fixRounds"], review["stopped"]) = (rounds.into(), stopped.into());
        return Ok(review);
    }
}

/// What a model wrote reaches the command as input alone, and never as a part of it.
fn mend(command: &str, root: &Path, findings: &Value) -> Result<()> {
    let mut input = tempfile::tempfile()?;
    writeln!(input, "{findings}").and_then(|()| input.rewind())?;
    let mut shell = Command::new("/bin/sh");
    let status =
        shell.args(["-c", command]).current_dir(root).stdin(input).stdout(io::stderr()).status();
    match status.context("cannot run the fix command")? {
        status if status.success() => Ok(()),
        status => bail!(
            "the fix command failed ({status}), so the findings stand; `portent findings` lists them"
        ),
    }
}

fn findings(page: &mut Sections, review: &Value) {
    for it in entries(&review["findings"]) {
        let place = Vec::from_iter(
            ["filePath", "line"]
                .map(|key| &it[key])
                .into_iter()
                .filter(|it| !it.is_null())
                .map(text),
        );
        let heading =
            format!("{}  {}  {}", text(&it["severity"]), place.join(":"), text(&it["title"]));
        let said = [("", "scenario"), ("To mend it: ", "recommendation"), ("Answer: ", "response")];
        let said = said.into_iter().filter_map(|(label, key)| {
            Some(format!("{label}{}", it[key].as_str().filter(|it| !it.is_empty())?))
        });
        let code =
            it["codeChange"].as_str().unwrap_or_default().lines().map(|line| format!("| {line}"));
        let action = it["action"].as_str().map(|action| format!(", {action}")).unwrap_or_default();
        let label = format!(
            "Finding {} ({}, {}{action})",
            text(&it["findingId"]),
            text(&it["reviewer"]),
            text(&it["status"])
        );
        page.section(&heading, said.chain(code).chain([label]));
    }
}

fn summary(review: &Value) -> String {
    let (files, findings) = (Vec::from_iter(texts(&review["files"])), entries(&review["findings"]));
    let read = if files.len() <= 5 { files.join(", ") } else { count(files.len(), "file") };
    let fixes = count(review["fixRounds"].as_u64().unwrap_or(0), "round");
    let ending = match review["stopped"].as_str() {
        Some("converged") => format!(" It converged after {fixes} of fixes."),
        Some("round_limit") => format!(" It stopped at the limit of {fixes} of fixes."),
        Some(_) => " It stopped because the fix command changed nothing.".to_owned(),
        None => String::new(),
    };
    let (parts, grave) = (
        count(review["parts"].as_u64().unwrap_or(0), "part"),
        findings.iter().filter(is_grave).count(),
    );
    format!(
        "Reviewed {read} in {parts}: {}, {grave} of them blocking.{ending}",
        count(findings.len(), "finding")
    )
}

fn strategy(page: &mut Sections, it: &Value) {
    let heading = format!(
        "{}, of {} effort",
        count(it["findings"].as_u64().unwrap_or(0), "unfixed finding"),
        text(&it["estimatedEffort"])
    );
    page.section(&heading, [text(&it["recommendedApproach"])]);
    page.section("Mend first", texts(&it["priorityFixes"]));
    page.section("Root causes", texts(&it["rootCauses"]));
}
