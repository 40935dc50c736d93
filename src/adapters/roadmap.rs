//! The issues of a Harness roadmap, as JSON.

use serde_json::Value;

use super::collector::Collector;
use super::fields::Fields;
use super::item::{self, RawWorkItem};
use crate::events::{Refusal, WorkItem};

/// Reads one issue.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let copied = ["identifier", "priority", "state", "branchName", "url", "createdAt", "updatedAt"];
    Ok(RawWorkItem {
        id: issue.text("id").unwrap_or_default(),
        title: issue.prose("title")?.unwrap_or_default(),
        description: issue.prose("description")?,
        labels: issue.names("labels", "name"),
        metadata: item::copied(issue, &copied).into(),
        linked_items: issue.names("blockedBy", "id"),
        comments: Vec::new(),
        source: "roadmap",
    })
}

pub(super) fn read(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let key = issue.required("identifier").or_else(|fault| issue.first(&["id"]).ok_or(fault))?;
    let (time, closed) =
        (issue.time(&["updatedAt", "createdAt"])?, item::is_final_state(issue.text("state")));
    let open =
        issue.list("blockedBy").into_iter().filter(|it| !item::is_final_state(it.text("state")));
    let event = WorkItem {
        blocked_by: open.filter_map(|it| it.first(&["identifier", "id", ""])).collect(),
        repo: item::repo_of_key(&key, "roadmap", collector),
        created_at: issue.time(&["createdAt"])?,
        has_spec: !issue.at("spec").is_null() || !issue.list("plans").is_empty(),
        ..item(issue)?.into_event(key, time, closed)
    };
    collector.add(event);
    Ok(())
}
