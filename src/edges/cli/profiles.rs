//! `profiles`, with its `export` and `import`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::args::{Pairs, ProfilesCommand};
use super::columns;
use super::target::Context;
use super::{graph, ingest, tables, terminal};
use crate::adapters::{Options, harness};
use crate::events::Timestamp;
use crate::processors::Profile;
use crate::processors::query::{ListProfiles, ListSpecialization, RecordFilter};
use crate::text::count;

pub fn run(context: &Context, pairs: Pairs, command: Option<ProfilesCommand>) -> Result<ExitCode> {
    match command {
        None => {
            let Pairs { rows, system, persona } = pairs;
            let filter = RecordFilter { repo: rows.repo, system, persona, ..Default::default() };
            tables::show(context, ListProfiles(filter), columns::PROFILES, rows.limit)
        }
        Some(ProfilesCommand::Import { file, repo }) => {
            ingest::read(context, vec![file], Some(repo), Options::default())
        }
        Some(ProfilesCommand::Export { file, repo }) => {
            let repo = context.repo::<ListSpecialization>(repo.repo, "outcomes on any system")?;
            let profiles: Vec<Profile> = context.rows(&ListProfiles(RecordFilter {
                repo: Some(repo.clone()),
                ..Default::default()
            }))?;
            if profiles.iter().all(|profile| profile.entries.is_empty()) {
                anyhow::bail!(super::Usage(format!(
                    "no persona has a record on any system of {repo}"
                )));
            }
            let as_of =
                profiles.first().map(|it| it.as_of).filter(|&it| it != Timestamp::default());
            let content = harness::write_profiles(&profiles, as_of.unwrap_or_else(Timestamp::now));
            let text = if context.global.json && file == *"-" {
                format!("{content}\n")
            } else {
                format!("{content:#}\n")
            };
            if file == *"-" {
                io::stdout().write_all(text.as_bytes())?;
            } else {
                graph::write_whole(&file, &text)?;
                terminal::note(&format!(
                    "Wrote {} to {}.",
                    count(profiles.len(), "profile"),
                    file.display()
                ));
            }
            Ok(ExitCode::SUCCESS)
        }
    }
}
