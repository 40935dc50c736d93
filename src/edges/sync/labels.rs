//! The labels by which Portent tells a tracker what to do with each open issue.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Result, Scope, Tracker};
use crate::adapters::Record;
use crate::adapters::fields::Fields;
use crate::events::{Action, IssueClosed};

const PREFIX: &str = "portent:";

/// By their ids, the open issues that a scope has given.
#[derive(Default, Serialize, Deserialize)]
pub struct Labelled(BTreeMap<String, Issue>);

#[derive(Serialize, Deserialize)]
struct Issue {
    repo: String,
    /// What the tracker's API calls it.
    handle: String,
    /// Portent's labels on it.
    labels: Vec<String>,
}

impl Labelled {
    /// Notes a work item's own labels, and takes them off it, so that an answer never feeds itself.
    /// If the issue was in another repository, it gives the event that takes it out of that one.
    pub fn take_from(
        &mut self,
        record: &mut Record,
        handle: &str,
        default_repo: Option<&str>,
    ) -> Option<IssueClosed> {
        let mut event: Value = serde_json::from_slice(&record.payload).unwrap_or_default();
        let id = event.text("issueId").filter(|_| event["type"] == "work_item")?;
        let (labels, others): (Vec<_>, _) =
            event.labels("labels").into_iter().partition(|it| is_own(it));
        if !labels.is_empty() {
            event["labels"] = others.into();
            record.payload = event.to_string().into();
        }
        let repo = event.first(&["repo"]).or(default_repo.map(Into::into))?.to_lowercase();
        let before = match event["closed"] == true {
            true => self.0.remove(&id),
            false => self
                .0
                .insert(id.clone(), Issue { repo: repo.clone(), handle: handle.into(), labels }),
        };
        let left = before.filter(|it| it.repo != repo)?.repo;
        Some(IssueClosed { repo: left, issue_id: id, deleted: true, ..IssueClosed::default() })
    }

    pub fn repos(&self) -> std::collections::BTreeSet<String> {
        self.0.values().map(|it| it.repo.clone()).collect()
    }

    /// Gives the issue of a row of `portent issues` its label. True if that changed anything.
    pub fn update(&mut self, tracker: &dyn Tracker, scope: &Scope, row: &Value) -> Result<bool> {
        let id = row.text("issueId").unwrap_or_default();
        let Some(issue) = self.0.get_mut(&id).filter(|it| row["repo"] == it.repo) else {
            return Ok(false);
        };
        let label = label(row);
        let is_right = |own: &str| label.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(own));
        let stale =
            Vec::from_iter(issue.labels.iter().map(String::as_str).filter(|it| !is_right(it)));
        let missing = label.as_deref().filter(|_| stale.len() == issue.labels.len());
        if missing.is_none() && stale.is_empty() {
            return Ok(false);
        }
        match tracker.relabel(scope, &issue.handle, missing, &stale) {
            // No listing says that an issue was deleted.
            Err(fault) if fault.is(&[410]) => Ok(self.0.remove(&id).is_none()),
            written => written.map(|()| issue.labels = Vec::from_iter(label)).map(|()| true),
        }
    }
}

/// Any other label with the prefix is a person's.
fn is_own(label: &str) -> bool {
    label.to_lowercase().strip_prefix(PREFIX).is_some_and(|it| it.parse::<Action>().is_ok())
}

/// A ready or a waiting issue has a label, and no other has.
fn label(row: &Value) -> Option<String> {
    let action: Action = row.text("action")?.parse().ok().filter(|&it| it != Action::Pending)?;
    Some(format!("{PREFIX}{action}"))
}
