//! The checkout that a command is run in, its repository, and its diff.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use super::args::{Checkout, DiffSource};
use super::event_format::text;
use super::target::Context;
use super::{Usage, files};
use crate::edges::{diff, scan};
use crate::processors::query::{ListArchitectures, ListGraphs, ListRepositories};
use crate::runtime::server;

impl Checkout {
    pub fn root(&self) -> PathBuf {
        let top = || {
            Some(
                scan::git(Path::new("."), &["rev-parse", "--show-toplevel"])
                    .ok()?
                    .trim_end_matches('\n')
                    .into(),
            )
        };
        self.checkout.clone().or_else(top).unwrap_or(".".into())
    }

    pub fn find_repo(&self, context: &Context) -> Result<String> {
        if let Some(repo) = self.repo.clone().or_else(|| scan::origin(&self.root())) {
            return Ok(repo);
        }
        let rows = [
            context.rows::<Value>(&ListRepositories {})?,
            context.rows(&ListGraphs::default())?,
            context.rows(&ListArchitectures::default())?,
        ];
        let known = Vec::from_iter(rows.iter().flatten().map(|it| text(&it["repo"])));
        match known.first() {
            Some(only) if known.iter().all(|it| it == only) => Ok(only.clone()),
            _ => bail!(Usage(
                "the checkout has no remote called origin; name its repository with --repo".into()
            )),
        }
    }

    /// A context in which operations read this checkout for `repo`.
    pub fn lend(&self, context: &Context, repo: &str) -> Context {
        let own = server::Checkout {
            repo: repo.into(),
            path: self.root(),
            workspace: context.workspace().into(),
        };
        let mut context = context.clone();
        context.config.server.checkouts = vec![own];
        context
    }
}

impl DiffSource {
    pub fn read(&self) -> Result<String> {
        let fault = |cause| {
            Usage(format!(
                "cannot take the diff against {:?}: {cause}; give another --base, or --diff FILE",
                self.base
            ))
        };
        match &self.diff {
            Some(file) => files::text(file),
            None => Ok(diff::of_checkout(&self.checkout.root(), &self.base).map_err(fault)?),
        }
    }
}
