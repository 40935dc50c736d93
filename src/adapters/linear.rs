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
    // Linear lists the newest first.
    let mut comments = issue.list("comments");
    comments.sort_by_key(|it| it.text("createdAt"));
    Ok(RawWorkItem {
        id: issue.text("id").unwrap_or_default(),
        title: issue.prose("title")?.unwrap_or_default(),
        description: issue.prose("description")?,
        labels: issue.names("labels", "name"),
        metadata: item::copied(issue, &copied).into(),
        linked_items: issue.names("relations", "relatedIssue.id"),
        comments: comments.iter().filter_map(|it| it.text("").or(it.text("body"))).collect(),
        source: "linear",
    })
}

fn is_closed(issue: &Value) -> bool {
    issue.first(&["completedAt", "canceledAt", "archivedAt"]).is_some()
        || item::is_final_state(issue.first(&["state.type", "state.name", "state"]))
}

/// The identifiers of those that are open. The relation is the blocker's, so here it is an inverse one.
fn blockers(issue: &Value) -> Vec<String> {
    let blocking =
        issue.list("inverseRelations").into_iter().filter(|it| it.is("type", &["blocks"]));
    blocking
        .map(|it| it.at("issue"))
        .filter(|it| !is_closed(it))
        .filter_map(|it| it.first(&["identifier"]))
        .collect()
}

fn event(issue: &Value, collector: &mut Collector) -> Result<WorkItem, Refusal> {
    let joined = || Some(format!("{}-{}", issue.first(&["team.key"])?, issue.first(&["number"])?));
    let key = issue.required("identifier").or_else(|fault| joined().ok_or(fault))?;
    let repo = item::repo_of_key(&key, "linear", collector);
    let event =
        item(issue)?.into_event(key, issue.time(&["updatedAt", "createdAt"])?, is_closed(issue));
    let named = issue.text("priority").and_then(|rank| PRIORITIES.get(rank.parse::<usize>().ok()?));
    let mut blocker =
        |id: String| item::blocker(id.clone(), &item::repo_of_key(&id, "linear", collector), &repo);
    let assignee =
        issue.first(&["assignee.name", "assignee.displayName", "assignee.id", "assigneeId"]);
    Ok(WorkItem {
        blocked_by: blockers(issue).into_iter().map(&mut blocker).collect(),
        moved_from: issue.names("previousIdentifiers", "").pop().map(blocker),
        assignees: Vec::from_iter(
            assignee.map(|it| item::assignee(it, issue.at("assignee.app") == true)),
        ),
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
        (ItemField::Assignees, &["assignee", "assigneeId", "teamId"]),
        (ItemField::BlockedBy, &["inverseRelations"]),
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
    let omitted = table.omitted("Blocked by");
    table.each_row(collector, |row, collector| {
        let blockers = row.all("Blocked by").flat_map(crate::text::comma_separated);
        let issue = json!({
            "assignee": { "name": row.get("Assignee") },
            "inverseRelations": Vec::from_iter(blockers.map(|id| json!({ "type": "blocks", "issue": { "identifier": id } }))),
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
