//! JIRA: issues of API versions 2 and 3, search pages, webhooks and the CSV export.

use serde_json::{Value, json};

use super::adf;
use super::collector::Collector;
use super::fields::Fields;
use super::item::{self, RawWorkItem};
use super::table::{Row, Table};
use crate::events::{ItemField, Refusal, Timestamp, WorkItem};
use crate::text::count;

/// JIRA's export stops here, and does not say so.
const EXPORT_ROWS: usize = 1000;

const BLOCKER_COLUMN: &str = "Inward issue link (Blocks)";

const KEYS: [(ItemField, &[&str]); 7] = [
    (ItemField::Title, &["summary"]),
    (ItemField::Body, &["description"]),
    (ItemField::Labels, &["labels"]),
    (ItemField::Comments, &["comment"]),
    (ItemField::Closed, &["status", "resolution"]),
    (ItemField::Assignees, &["assignee"]),
    (ItemField::BlockedBy, &["issuelinks"]),
];

/// Reads one issue. A description or a comment in ADF becomes Markdown.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let fields = issue.at("fields");
    if fields.as_object().is_none_or(|fields| fields.is_empty()) {
        let reason =
            "is absent; a search gives only ids unless it asks for more, so add fields=*all";
        return Err(Refusal::field("fields", reason));
    }
    let prose =
        |value: &Value| value.is_object().then(|| adf::to_markdown(value)).or(value.text(""));
    let mut metadata = item::copied(issue, &["key"]);
    metadata
        .extend(item::copied(fields, &["priority", "status", "issuetype", "created", "updated"]));
    let links = fields.list("issuelinks").into_iter();
    Ok(RawWorkItem {
        id: issue.text("id").unwrap_or_default(),
        title: fields.prose("summary")?.unwrap_or_default(),
        description: prose(fields.at("description")),
        labels: fields.names("labels", "name"),
        metadata: metadata.into(),
        linked_items: links
            .flat_map(|link| [link.text("inwardIssue.id"), link.text("outwardIssue.id")])
            .flatten()
            .collect(),
        comments: fields
            .list("comment.comments")
            .iter()
            .filter_map(|it| prose(it.at("body")))
            .collect(),
        source: "jira",
    })
}

/// A site names its statuses as it likes, but each is in one of three categories.
fn is_closed(fields: &Value) -> bool {
    match fields.first(&["status.statusCategory.key"]) {
        Some(category) => category.eq_ignore_ascii_case("done"),
        None => {
            !fields.at("resolution").is_null() || item::is_final_state(fields.text("status.name"))
        }
    }
}

/// The keys of those that are open. A link reads from this issue to the one that it holds.
fn blockers(fields: &Value) -> Vec<String> {
    let holds_up = |link: &Value, way: &str| {
        link.is(&format!("type.{way}"), &["is blocked by", "blocked by", "depends on"])
            || (way == "inward" && link.is("type.name", &["blocks", "blocker"]))
    };
    let ends = fields
        .list("issuelinks")
        .into_iter()
        .flat_map(|link| ["inward", "outward"].map(|way| (link, way)));
    let blocking = ends
        .filter(|(link, way)| holds_up(link, way))
        .map(|(link, way)| link.at(&format!("{way}Issue")));
    blocking.filter(|it| !is_closed(it.at("fields"))).filter_map(|it| it.first(&["key"])).collect()
}

fn event(issue: &Value, collector: &mut Collector) -> Result<WorkItem, Refusal> {
    let (mut item, key, fields) = (item(issue)?, issue.required("key")?, issue.at("fields"));
    let absent: Vec<_> =
        ["summary", "description"].into_iter().filter(|name| !fields.has(name)).collect();
    if !absent.is_empty() {
        collector.warn(format!(
            "these issues come with no {}; ask for more with fields=*all",
            absent.join(" or ")
        ));
    }
    if !fields.has("summary") {
        item.title.clone_from(&key);
    }
    let kinds = [
        ("bugfix", &["bug", "defect"][..]),
        ("feature", &["story", "feature", "new feature"]),
        ("epic", &["epic", "initiative"]),
        ("question", &["question"]),
    ];
    let task_type = kinds.iter().find(|(_, names)| fields.is("issuetype.name", names));
    let repo = item::repo_of_key(&key, "jira", collector);
    let named =
        |id: String| item::blocker(id.clone(), &item::repo_of_key(&id, "jira", collector), &repo);
    let assignee = fields.first(&["assignee.displayName", "assignee.name", "assignee.accountId"]);
    Ok(WorkItem {
        blocked_by: blockers(fields).into_iter().map(named).collect(),
        assignees: Vec::from_iter(
            assignee.map(|it| item::assignee(it, fields.is("assignee.accountType", &["app"]))),
        ),
        repo,
        omitted: item::omitted(fields, &KEYS),
        task_type: task_type.map(|(word, _)| (*word).to_owned()),
        // The display name comes first, since it is the one that the API and an export both give.
        author: fields.first(&["reporter.displayName", "reporter.name", "reporter.accountId"]),
        created_at: fields.time(&["created"])?,
        ..item.into_event(key, fields.time(&["updated", "created"])?, is_closed(fields))
    })
}

pub(super) fn read(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    event(issue, collector).map(|event| collector.add(event))
}

pub(super) fn read_page(page: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let issues = page.list("issues");
    let (start, total) = (page.at("startAt").as_u64().unwrap_or(0), page.at("total").as_u64());
    if page.first(&["nextPageToken"]).is_some() || page.at("isLast") == false {
        collector.warn_of_pages("it is not the last, so fetch the next with its nextPageToken");
    } else if let Some(total) =
        total.filter(|&total| total > issues.len() as u64 && !issues.is_empty())
    {
        let held = count(issues.len(), "issue");
        collector.warn_of_pages(&format!("it holds {held} of {total}, from startAt={start}"));
    } else if issues.is_empty() {
        collector.warn(
            "the search found no issues; JIRA also answers so when the credentials are wrong",
        );
    }
    collector.each(issues, read);
    Ok(())
}

pub(super) fn read_webhook(webhook: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let (issue, kind) = (webhook.at("issue"), webhook.required("webhookEvent")?);
    match kind.to_lowercase().as_str() {
        "jira:issue_created" | "jira:issue_updated" => {
            let event = event(issue, collector)?;
            let moved =
                webhook.list("changelog.items").into_iter().find(|it| it.is("field", &["key"]));
            let named = |key: String| {
                item::blocker(key.clone(), &item::repo_of_key(&key, "jira", collector), &event.repo)
            };
            let moved_from = moved.and_then(|it| it.first(&["fromString"])).map(named);
            collector.add(WorkItem { moved_from, ..event });
        }
        "jira:issue_deleted" => {
            let key = issue.required("key")?;
            let named = WorkItem {
                repo: item::repo_of_key(&key, "jira", collector),
                issue_id: key,
                ..WorkItem::default()
            };
            collector.add(item::deletion(named, webhook.time(&["timestamp"])?));
        }
        // The issue in a comment's webhook lacks its description, and would erase it.
        _ => collector.warn(format!("JIRA's {kind:?} webhook is ignored; only issues' are read")),
    }
    Ok(())
}

pub(super) fn read_export(table: &Table, collector: &mut Collector) {
    let dates = table.dates(&["Updated", "Created"], collector.options);
    let omitted = table.omitted(BLOCKER_COLUMN);
    if omitted.contains(&ItemField::Body) {
        collector
            .warn("the export has no Description column; export all fields, not the current ones");
    }
    let rows = table.each_row(collector, |row, collector| {
        let time = dates.of_row(row, collector)?;
        let created = dates.under("Created", row, collector)?;
        let issue =
            json!({ "id": row.get("Issue id"), "key": row.required("Issue key")?, "fields": fields(row, created, time)? });
        event(&issue, collector)
            .map(|event| collector.add(WorkItem { omitted: omitted.clone(), ..event }))
    });
    if rows == EXPORT_ROWS {
        collector.warn("this may be one page of several: it has exactly the 1,000 rows at which JIRA's export stops");
    }
}

/// A row in the shape that the API gives.
fn fields(
    row: &Row,
    created: Option<Timestamp>,
    updated: Option<Timestamp>,
) -> Result<Value, Refusal> {
    // A cell is "date;author;text", and the text may hold semicolons of its own.
    let comments = row
        .all("Comment")
        .map(|cell| json!({ "body": cell.splitn(3, ';').nth(2).unwrap_or(cell) }));
    Ok(json!({
        "summary": row.required("Summary")?,
        "description": row.get("Description"),
        "labels": row.all("Labels").flat_map(str::split_whitespace).collect::<Vec<_>>(),
        "priority": { "name": row.get("Priority") },
        "issuetype": { "name": row.get("Issue Type") },
        "status": { "name": row.get("Status"), "statusCategory": { "key": row.get("Status Category") } },
        "resolution": row.get("Resolution").filter(|it| !it.eq_ignore_ascii_case("unresolved")),
        "reporter": { "displayName": row.get("Reporter") },
        "assignee": { "displayName": row.get("Assignee").filter(|it| !it.eq_ignore_ascii_case("unassigned")) },
        "issuelinks": Vec::from_iter(row.all(BLOCKER_COLUMN).map(|key| json!({ "type": { "name": "Blocks" }, "inwardIssue": { "key": key } }))),
        "created": created,
        "updated": updated,
        "comment": { "comments": comments.collect::<Vec<_>>() },
    }))
}
