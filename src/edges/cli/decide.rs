//! `decide`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::args::Decide;
use super::target::Context;
use super::{exit_code, files, terminal};
use crate::edges::decide::Asking;
use crate::events::{DecisionRequest, NO_REPO};
use crate::processors::decisions::seed_pack;
use crate::processors::query::{ListIssues, Query};
use crate::runtime::Log;
use crate::text::{closest, shorten};

/// So that an input with endless oddities neither floods the terminal nor fills memory.
const WARNINGS_SHOWN: usize = 100;

pub fn run(context: &Context, Decide { files, repo, explain, record }: Decide) -> Result<ExitCode> {
    let asking = Asking {
        repo,
        workspace: context.global.workspace.clone(),
        explain,
        record,
        seed: context.config.settings.clone(),
    };
    let log = if record { context.open_to_write()?.into() } else { context.open_or_empty()? };
    let (mut warned, mut is_any_unfitted, mut all_were_answered, mut is_empty) =
        (HashSet::new(), false, true, true);
    files::each_document(&files, |source, document| {
        is_empty = false;
        let line = match document.and_then(|it| asking.read(&it)) {
            Ok((request, mut warnings)) => {
                warnings.extend(unknown_issue(&*log, &request)?);
                let answer = asking.answer(&*log, request)?;
                if record && answer.cause.is_empty() {
                    warnings.push(
                        "a request with its id is recorded already, so it is only answered".into(),
                    );
                }
                let family = answer.result.decision;
                warnings.extend(answer.ignored_features.iter().map(|name| {
                    let meant =
                        closest(name, seed_pack(family).features.iter().map(|it| it.name.as_str()));
                    let hint = meant
                        .map_or("`portent packs` lists its features".to_owned(), |it| {
                            format!("did you mean {it:?}?")
                        });
                    format!(
                        "{family} has no weight for {:?}, so it is ignored; {hint}",
                        shorten(name, 60)
                    )
                }));
                warnings.retain(|it| warned.len() < WARNINGS_SHOWN && warned.insert(it.clone()));
                warnings.iter().for_each(|it| terminal::warning(&format!("{source}: {it}")));
                is_any_unfitted |= !answer.is_fitted;
                asking.present(&answer)
            }
            Err(fault) => {
                terminal::error(&format!("{source}: {fault}"));
                all_were_answered = false;
                Value::Null
            }
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    })?;
    if is_empty {
        terminal::warning("the input holds no requests");
    }
    if is_any_unfitted {
        terminal::note(
            "A seed pack is unfitted: its weights are guesses. Use --record, `portent label` and `portent recalibrate` to fit one.",
        );
    }
    Ok(exit_code(all_were_answered))
}

/// A slip in a name would silently leave out an issue's findings and attempts.
fn unknown_issue(log: &dyn Log, request: &DecisionRequest) -> Result<Option<String>> {
    let (repo, issue) =
        (&request.repo, request.context.as_ref().and_then(|it| it.issue_id.clone()));
    let Some(issue) = issue else {
        return Ok(None);
    };
    if repo == NO_REPO {
        return Ok(Some("with no repo, an issue's history cannot be found; add --repo".into()));
    }
    let warning = format!("{repo} has no work item or outcome for the issue {issue:?}");
    let query = ListIssues { repo: Some(repo.clone()), issue: Some(issue), ..Default::default() }
        .of(&request.workspace);
    Ok(log.query(&query)?.is_empty().then_some(warning))
}
