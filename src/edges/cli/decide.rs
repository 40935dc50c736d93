//! `decide`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::args::Decide;
use super::target::Context;
use super::{exit_code, ingest, terminal};
use crate::edges::decide::Asking;
use crate::processors::decisions::seed_pack;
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
    ingest::each_document(&files, |source, document| {
        is_empty = false;
        let line = match document.and_then(|it| asking.read(&it)) {
            Ok((request, mut warnings)) => {
                let answer = asking.answer(&*log, request)?;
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
