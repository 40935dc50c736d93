//! An issue in the one shape that every tracker's is brought to.

use serde::Serialize;
use serde_json::{Map, Value};

use super::collector::Collector;
use super::fields::Fields;
use crate::events::{IssueClosed, ItemField, Timestamp, WorkItem};

/// A tracker's issue with its text as it was. It has the JSON form of Harness's `RawWorkItem`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RawWorkItem {
    /// The tracker's own id, which is seldom what people call the issue.
    pub id: String,
    pub title: String,
    pub description: Option<String>,
    pub labels: Vec<String>,
    /// Its key, state, times and the like, under the tracker's names.
    pub metadata: Value,
    pub linked_items: Vec<String>,
    pub comments: Vec<String>,
    pub source: &'static str,
}

/// The values of these keys.
pub(super) fn copied(object: &Value, keys: &[&str]) -> Map<String, Value> {
    keys.iter().map(|&key| (key.to_owned(), object.at(key).clone())).collect()
}

impl RawWorkItem {
    /// The work item, with no repository unless the caller gives it one.
    pub(super) fn into_event(
        self,
        issue_id: String,
        time: Option<Timestamp>,
        closed: bool,
    ) -> WorkItem {
        WorkItem {
            time,
            // GitHub gives an issue a new id when it is transferred.
            stable_id: (["jira", "linear"].contains(&self.source) && !self.id.is_empty())
                .then(|| format!("{}:{}", self.source, self.id)),
            issue_id,
            title: self.title,
            body: self.description.filter(|text| !text.trim().is_empty()),
            labels: self.labels,
            comments: self.comments,
            linked_items: self.linked_items,
            source: Some(self.source.to_owned()),
            url: self.metadata.first(&["html_url", "url"]),
            priority: self.metadata.first(&["priority.name", "priority"]),
            closed,
            ..WorkItem::default()
        }
    }
}

/// The fields whose `keys` are all missing from the object.
pub(super) fn omitted(object: &Value, keys: &[(ItemField, &[&str])]) -> Vec<ItemField> {
    keys.iter()
        .filter(|(_, keys)| !keys.iter().any(|key| object.has(key)))
        .map(|&(field, _)| field)
        .collect()
}

pub(super) fn deletion(item: WorkItem, time: Option<Timestamp>) -> IssueClosed {
    let WorkItem { repo, issue_id, .. } = item;
    IssueClosed {
        repo,
        issue_id,
        time: time.or(item.time),
        deleted: true,
        ..IssueClosed::default()
    }
}

/// Whether the name of a state means that the issue is over, for trackers that give only that.
pub(super) fn is_final_state(name: Option<String>) -> bool {
    const FINAL: [&str; 9] = [
        "canceled",
        "cancelled",
        "closed",
        "complete",
        "completed",
        "done",
        "duplicate",
        "resolved",
        "won't do",
    ];
    name.is_some_and(|name| FINAL.contains(&&*name.trim().to_lowercase()))
}

/// The repository for a key like CORE-42. Empty leaves it to `--repo`.
pub(super) fn repo_of_key(key: &str, tracker: &str, collector: &mut Collector) -> String {
    let project = key.rsplit_once('-').map_or(key, |(project, _)| project).trim();
    let mut mapped = collector.options.config.repos.iter();
    match mapped.find(|(known, _)| known.eq_ignore_ascii_case(project)) {
        Some((_, repo)) => repo.clone(),
        None if collector.options.invents_repos => {
            collector.warn(format!(
                "{project:?} has no repository, so its issues go under {tracker}/{project}; \
                 set one in adapters.repos, with --repo, or on Kafka in the record's repo header"
            ));
            format!("{tracker}/{project}")
        }
        None => String::new(),
    }
}

/// What an issue in `own_repo` calls one in `repo`.
pub(super) fn blocker(id: String, repo: &str, own_repo: &str) -> String {
    if repo.contains('/') && !repo.eq_ignore_ascii_case(own_repo) {
        format!("{repo}#{id}")
    } else {
        id
    }
}

/// An assignee's name, marked as a bot's if it is one.
pub(super) fn assignee(name: String, is_a_bot: bool) -> String {
    if is_a_bot && !name.ends_with("[bot]") { name + "[bot]" } else { name }
}
