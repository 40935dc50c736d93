//! `rename`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::intake::{COMMAND, Intake};
use super::target::Context;
use super::{Usage, terminal};
use crate::events::Rename;
use crate::processors::query::FindPresentName;
use crate::runtime::Record;

pub fn run(context: &Context, old: String, new: String) -> Result<ExitCode> {
    if present_name(context, &old)?.is_none() {
        bail!(Usage(format!("the workspace {:?} has no repository {old:?}", context.workspace())));
    }
    let done =
        format!("{old} is now {new}. Events and commands that use the old name still reach it.");
    let mut intake = Intake::new(context, None, terminal::progress_bar("Renaming", None));
    intake.submit(vec![Record::of(
        COMMAND,
        Rename { repo: new, from: Some(old), ..Rename::default() },
    )])?;
    intake.finish(|report| if report.refused == 0 { done } else { "Nothing was renamed.".into() })
}

/// What a repository is called now, if the workspace has it under this name or had it before.
pub fn present_name(context: &Context, repo: &str) -> Result<Option<String>> {
    Ok(context.rows(&FindPresentName { repo: Some(repo.trim().into()) })?.pop())
}
