//! Learns what a checkout can tell: its graph, and the outcomes in its history.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::intake::Intake;
use super::target::Context;
use super::{Usage, graph, terminal, unless_closed_pipe};
use crate::adapters::{Record, commits};
use crate::edges::scan;
use crate::events::Event;
use crate::processors::KeptOutcome;
use crate::processors::query::{ListOutcomes, Query};
use crate::runtime::Rows;
use crate::text::count;

pub fn from_checkout(context: &Context, root: &Path, repo: &str) -> Result<ExitCode> {
    let scanned = match graph::scan(context, root, Some(repo.into())) {
        // Code in other languages still has a history.
        Err(error) if error.is::<Usage>() => {
            terminal::warning(&format!("{repo} gets no code graph: {error}"));
            ExitCode::SUCCESS
        }
        scanned => scanned?,
    };
    let landings = scan::landings(root).unwrap_or_else(|cause| {
        terminal::warning(&format!("the history of {repo} cannot be read: {cause}"));
        Vec::new()
    });
    let events = commits::events(repo, &landings, &context.config.adapters);
    let those = |fits: fn(&Event) -> bool| events.iter().filter(|it| fits(it)).count();
    let by_agents = those(|it| matches!(it, Event::Outcome(outcome) if outcome.persona.is_some()));
    let (reverts, outcomes) =
        (those(|it| matches!(it, Event::Revert(_))), those(|it| matches!(it, Event::Outcome(_))));

    let mut intake =
        Intake::new(context, None, terminal::progress_bar("Learning", None)).of_the_past();
    let stored: Vec<KeptOutcome> =
        intake.log()?.rows(&ListOutcomes { repo: Some(repo.into()) }.of(context.workspace()))?;
    let wrong =
        commits::withdrawals(stored.into_iter().map(|it| it.outcome).collect(), &landings, &events);
    if !wrong.is_empty() {
        terminal::note(&format!(
            "Withdrew {} that the history does not bear out.",
            count(wrong.len(), "earlier outcome")
        ));
    }
    intake.submit_all(
        wrong.into_iter().chain(events).map(|event| Record::of("git history", event)),
    )?;
    if context.global.json {
        let row = json!({ "type": "history", "repo": repo, "changes": landings.len(), "byAgents": by_agents, "reverts": reverts, "outcomes": outcomes });
        writeln!(io::stdout(), "{row}").or_else(unless_closed_pipe)?;
    }
    let learned = intake.finish(|_| {
        format!(
            "Among {} in git, found {by_agents} by agents and {}, and inferred {}.",
            count(landings.len(), "change"),
            count(reverts, "revert"),
            count(outcomes, "outcome")
        )
    })?;
    Ok(if scanned == ExitCode::SUCCESS { learned } else { scanned })
}
