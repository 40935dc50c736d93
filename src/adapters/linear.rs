//! Linear: GraphQL issues, webhooks and the CSV export.

use serde_json::{Value, json};

use super::collector::Collector;
use super::fields::Fields;
use super::item::{self, RawWorkItem};
use super::table::Table;
use crate::events::{ItemField, Refusal, WorkItem};

const PRIORITIES: [&str; 5] = ["No priority", "Urgent", "High", "Medium", "Low"];

/// Reads one issue, from GraphQL or from a webhook's `data`.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let copied = ["identifier", "priority", "state", "url", "branchName", "createdAt", "updatedAt"];
    Ok(RawWorkItem {
        id: issue.text("id").unwrap_or_default(),
        title: issue.prose("title")?.unwrap_or_default(),
        description: issue.prose("description")?,
        labels: issue.names("labels", "name"),
        metadata: item::copied(issue, &copied).into(),
        linked_items: issue.names("relations", "relatedIssue.id"),
        comments: issue.names("comments", "body"),
        source: "linear",
    })
}

fn event(issue: &Value, collector: &mut Collector) -> Result<WorkItem, Refusal> {
    let joined = || Some(format!("{}-{}", issue.first(&["team.key"])?, issue.first(&["number"])?));
    let key = issue.required("identifier").or_else(|fault| joined().ok_or(fault))?;
    let has_ended = ["completedAt", "canceledAt", "archivedAt"]
        .iter()
        .any(|time| issue.first(&[time]).is_some());
    let closed =
        has_ended || item::is_final_state(issue.first(&["state.type", "state.name", "state"]));
    let repo = item::repo_of_key(&key, "linear", collector);
    let event = item(issue)?.into_event(key, issue.time(&["updatedAt", "createdAt"])?, closed);
    let named = issue.text("priority").and_then(|rank| PRIORITIES.get(rank.parse::<usize>().ok()?));
    Ok(WorkItem {
        repo,
        priority: named.map(|it| (*it).to_owned()).or(event.priority.clone()),
        author: issue.first(&["creatorId", "creator.id", "creator.name"]),
        created_at: issue.time(&["createdAt"])?,
        ..event
    })
}

pub(super) fn read(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let keys = [
        // A webhook leaves out a description that is empty, and GraphQL one that was not asked for.
        (ItemField::Body, &["description", "teamId"][..]),
        (ItemField::Labels, &["labels", "labelIds"]),
        (ItemField::Comments, &["comments"]),
        (ItemField::Closed, &["state", "completedAt"]),
    ];
    let event = WorkItem { omitted: item::omitted(issue, &keys), ..event(issue, collector)? };
    if event.omitted.contains(&ItemField::Body) {
        collector.warn("these issues come with no description; ask for it in the query");
    }
    if issue.at("trashed") == true {
        collector.add(item::deletion(event, issue.time(&["archivedAt"])?));
    } else {
        collector.add(event);
    }
    Ok(())
}

pub(super) fn read_webhook(webhook: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    if !webhook.is("type", &["issue"]) {
        collector.warn(format!(
            "Linear's {:?} webhook is ignored; only issues' are read",
            webhook.required("type")?
        ));
    } else if webhook.is("action", &["remove"]) {
        let event = event(webhook.at("data"), collector)?;
        collector.add(item::deletion(event, webhook.time(&["createdAt"])?));
    } else {
        read(webhook.at("data"), collector)?;
    }
    Ok(())
}

pub(super) fn read_export(table: &Table, collector: &mut Collector) {
    let dates = table.dates(&["Updated", "Created"], collector.options);
    let omitted = table.omitted();
    table.each_row(collector, |row, collector| {
        let issue = json!({
            "identifier": row.required("ID")?,
            "title": row.required("Title")?,
            "description": row.get("Description"),
            "labels": row.all("Labels").flat_map(|cell| cell.split(',')).map(str::trim).collect::<Vec<_>>(),
            "priority": row.get("Priority"),
            "state": row.get("Status"),
            "completedAt": row.get("Completed"),
            "canceledAt": row.get("Canceled"),
            "archivedAt": row.get("Archived"),
            "creator": { "name": row.get("Creator") },
            "createdAt": dates.under("Created", row, collector)?,
            "updatedAt": dates.of_row(row, collector)?,
        });
        event(&issue, collector).map(|event| collector.add(WorkItem { omitted: omitted.clone(), ..event }))
    });
}
