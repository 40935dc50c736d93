//! Pulls issues and pull requests from a tracker, and writes labels back.
//!
//! Every listing is read from its latest change backwards. An item that changes meanwhile moves to
//! the part that was read, and so pushes no other out of sight. The next pass finds it.

mod client;
mod github;
mod github_token;
mod jira;
mod labels;
mod linear;
mod mirror;
mod progress;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use client::Fault;
pub use github::Github;
pub use jira::Jira;
pub use labels::Labelled;
pub use linear::Linear;
pub use progress::Progress;

use crate::events::Timestamp;

pub type Result<T> = std::result::Result<T, Fault>;

/// A repository, a project or a team.
pub struct Scope {
    pub name: String,
    /// What the tracker says of it.
    pub details: Value,
    /// The name that it was asked for by, if the tracker has another for it now.
    pub former_name: Option<String>,
}

impl Scope {
    fn named(name: String) -> Self {
        Self { name, details: Value::Null, former_name: None }
    }
}

/// By request, the pages of scopes that the last pass got.
pub type KnownPages = std::collections::BTreeMap<String, TrackerPage>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    PullRequests,
    Issues,
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct TrackerPage {
    pub items: Vec<Value>,
    /// How to ask for the page after it, if there is one.
    pub next: Option<String>,
    /// By this the tracker can say that the page has not changed, and then it is empty.
    pub etag: Option<String>,
}

pub trait Tracker {
    /// The root of its API.
    fn url(&self) -> &str;

    /// What `names` stand for. With none, all that the credentials can see.
    fn scopes(&self, names: &[String], known: &mut KnownPages) -> Result<Vec<Scope>>;

    /// In the order to read them.
    fn listings(&self) -> &'static [Listing] {
        &[Listing::Issues]
    }

    /// The latest changed first. It may go further back than `since`.
    fn page(
        &self,
        of: (&Scope, Listing),
        since: Option<Timestamp>,
        next: Option<&str>,
        etag: Option<&str>,
    ) -> Result<TrackerPage>;

    /// Fetches what a listing leaves out of an item. False if the item is not wanted.
    fn complete(&self, of: (&Scope, Listing), item: &mut Value) -> Result<bool>;

    /// `issue` is the tracker's own id for it.
    fn relabel(&self, scope: &Scope, issue: &str, add: Option<&str>, remove: &[&str])
    -> Result<()>;

    /// The name by which [`relabel`](Self::relabel) knows an item.
    fn handle_field(&self) -> &'static str {
        "id"
    }

    /// A copy of the scope's code under `directory`, brought up to date, with its commit.
    fn mirror(
        &self,
        _scope: &Scope,
        _directory: &Path,
    ) -> std::io::Result<Option<(PathBuf, String)>> {
        Ok(None)
    }
}
