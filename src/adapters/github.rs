//! GitHub's issues and pull requests, from webhooks, the REST and GraphQL APIs and `gh --json`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::collector::Collector;
use super::fields::Fields;
use super::item::{self, RawWorkItem};
use super::{Config, agents, pulls, runs};
use crate::events::{ItemChange, ItemField, Refusal, Rename, WorkItem};

/// The owner and name in the address of a repository's issue, pull request or run, on any host.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/([^/]+/[^/]+)/(?:issues|pulls?|actions/runs|actions/jobs|runs)/\d")
        .expect("a valid pattern")
});

/// Reads one issue or pull request.
pub fn item(issue: &Value) -> Result<RawWorkItem, Refusal> {
    let mut metadata = item::copied(
        issue,
        &["number", "state", "html_url", "created_at", "updated_at", "milestone"],
    );
    metadata.insert("isPullRequest".into(), is_pull_request(issue).into());
    metadata.insert("assignees".into(), json!(issue.names("assignees", "login")));
    let mut comments = issue.names("comments_data", "body");
    comments.extend(issue.names("comments", "body"));
    Ok(RawWorkItem {
        id: issue.text("id").unwrap_or_default(),
        title: issue.prose("title")?.unwrap_or_default(),
        description: issue.prose("body")?,
        labels: issue.names("labels", "name"),
        metadata: metadata.into(),
        linked_items: issue.names("linked_issues", "number"),
        comments,
        source: "github",
    })
}

fn is_pull_request(issue: &Value) -> bool {
    let marks = [
        "head",
        "merged_at",
        "headRefName",
        "baseRefName",
        "isDraft",
        "closingIssuesReferences",
        "changedFiles",
    ];
    !issue.at("pull_request").is_null()
        || issue.at("isPullRequest") == true
        || marks.iter().any(|key| issue.has(key))
        || issue.is("state", &["merged"])
        || issue.first(&["url"]).is_some_and(|url| url.rsplit('/').nth(1) == Some("pull"))
}

/// The repository that an object names, or else that of its webhook, or else nothing.
pub(super) fn repo(object: &Value, webhook: &Value) -> String {
    let named = ["repository.full_name", "repository.nameWithOwner"];
    let addressed = || Some(ADDRESS.captures(&object.first(&["html_url", "url"])?)?[1].to_owned());
    webhook.first(&named).or(object.first(&named)).or_else(addressed).unwrap_or_default()
}

fn assignees(issue: &Value, config: &Config) -> Vec<String> {
    let named = |user: &Value| {
        let login = user.first(&["login", ""])?;
        let is_a_bot = user.is("type", &["bot"]) || agents::of_account(&login, config).is_some();
        Some(item::assignee(login, is_a_bot))
    };
    let all =
        if issue.has("assignees") { issue.list("assignees") } else { vec![issue.at("assignee")] };
    all.into_iter().filter_map(named).collect()
}

/// The open ones, or `None` if the payload does not list them. REST and webhooks only count them.
fn blockers(issue: &Value, own_repo: &str) -> Option<Vec<String>> {
    let open =
        issue.list("blocked_by").into_iter().filter(|it| !it.is("state", &["closed", "merged"]));
    let named =
        |it: &Value| Some(item::blocker(it.text("number")?, &repo(it, &Value::Null), own_repo));
    (issue.has("blocked_by") || issue.at("issue_dependencies_summary.blocked_by") == 0)
        .then(|| open.filter_map(named).collect())
}

fn event(issue: &Value, webhook: &Value, config: &Config) -> Result<WorkItem, Refusal> {
    let closed = match issue.first(&["state"]) {
        Some(state) => !state.eq_ignore_ascii_case("open"),
        None => issue.at("closed") == true || issue.time(&["closed_at", "merged_at"])?.is_some(),
    };
    let time = issue.time(&["updated_at", "closed_at", "created_at"])?;
    let kinds =
        [("bugfix", "bug"), ("feature", "feature"), ("epic", "epic"), ("question", "question")];
    let task_type = kinds
        .iter()
        .find(|(_, name)| issue.is("type.name", &[name]) || issue.is("issueType.name", &[name]));
    let keys = [
        (ItemField::Body, &["body"][..]),
        (ItemField::Labels, &["labels"]),
        (ItemField::Closed, &["state", "closed", "closed_at"]),
        (ItemField::Assignees, &["assignees", "assignee"]),
    ];
    let mut omitted = item::omitted(issue, &keys);
    // REST and webhooks give only their number.
    omitted.extend(
        (issue.at("comments") != 0
            && issue.list("comments").is_empty()
            && !issue.has("comments_data"))
        .then_some(ItemField::Comments),
    );
    omitted.extend((is_pull_request(issue) && !issue.has("files")).then_some(ItemField::Files));
    let repo = repo(issue, webhook);
    let blockers = blockers(issue, &repo);
    omitted.extend(blockers.is_none().then_some(ItemField::BlockedBy));
    Ok(WorkItem {
        repo,
        assignees: assignees(issue, config),
        blocked_by: blockers.unwrap_or_default(),
        url: issue.first(&["html_url", "url"]),
        files: pulls::files(issue),
        task_type: task_type.map(|(word, _)| (*word).to_owned()),
        is_pull_request: is_pull_request(issue),
        omitted,
        author: issue.first(&["user.login", "author.login"]),
        created_at: issue.time(&["created_at"])?,
        removed_labels: Vec::from_iter(
            webhook.first(&["label.name"]).filter(|_| webhook.is("action", &["unlabeled"])),
        ),
        moved_from: webhook.first(&["movedFrom"]),
        change: webhook.text("action").map(|action| action.parse().unwrap_or(ItemChange::Edited)),
        ..item(issue)?.into_event(issue.required("number")?, time, closed)
    })
}

fn read_within(issue: &Value, webhook: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let event = event(issue, webhook, &collector.options.config)?;
    if issue.at("issue_dependencies_summary.blocked_by").as_u64() > Some(0)
        && !issue.has("blocked_by")
    {
        collector.warn("some of these issues are blocked, and the payload does not say by what; `portent sync github` asks");
    }
    if event.title.trim().is_empty() {
        return Err(Refusal::field("title", "is required"));
    }
    identify(issue.at("base.repo"), collector);
    let consequences = if event.is_pull_request {
        pulls::consequences(issue, &event, collector)?
    } else {
        Vec::new()
    };
    collector.add(event);
    consequences.into_iter().for_each(|event| collector.add(event));
    Ok(())
}

pub(super) fn read(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    if !issue.has("body") {
        collector.warn("these issues have no body field, so a new one is judged by its title alone; with gh, add body to --json");
    }
    read_within(issue, &Value::Null, collector)
}

/// The event that ties a repository's id to its name. Its own id makes all but the first a duplicate.
pub fn identity(repository: &Value) -> Option<Rename> {
    let (number, repo) = (repository.at("id").as_u64()?, repository.first(&["full_name"])?);
    let page = repository.first(&["html_url"]);
    let stable_id = format!(
        "{}:{number}",
        page.as_deref().and_then(|it| it.split('/').nth(2)).unwrap_or("github.com")
    );
    Some(Rename {
        id: Some(format!("{stable_id}:{}", repo.to_lowercase())),
        repo,
        stable_id: Some(stable_id),
        ..Rename::default()
    })
}

/// It must come before any other event under a new name, or that name would start a history of its own.
pub(super) fn identify(repository: &Value, collector: &mut Collector) {
    if let Some(rename) = identity(repository)
        .filter(|it| collector.identified.insert(it.id.clone().unwrap_or_default()))
    {
        collector.add(rename);
    }
}

/// The webhook of a repository that was renamed or transferred.
fn renaming(webhook: &Value) -> Option<Rename> {
    let repo = webhook.first(&["repository.full_name"])?;
    let (owner, name) = repo.split_once('/')?;
    let from = match webhook
        .first(&["changes.owner.from.organization.login", "changes.owner.from.user.login"])
    {
        Some(owner) => format!("{owner}/{name}"),
        None => format!("{owner}/{}", webhook.first(&["changes.repository.name.from"])?),
    };
    let stable_id = identity(webhook.at("repository")).and_then(|it| it.stable_id);
    Some(Rename { repo, from: Some(from), stable_id, ..Rename::default() })
}

pub(super) fn read_webhook(webhook: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let present = |key| Some(webhook.at(key)).filter(|it| it.is_object());
    if let Some(rename) = renaming(webhook) {
        collector.add(rename);
        return Ok(());
    }
    if let Some(run) = present("workflow_job").or(present("workflow_run")) {
        identify(webhook.at("repository"), collector);
        // A pipe of webhooks may never end.
        return runs::read_within(run, webhook, collector).map(|()| collector.sort_measurements());
    }
    let Some(issue) = present("issue").or(present("pull_request")) else {
        if webhook.has("commits") {
            identify(webhook.at("repository"), collector);
            return pulls::read_push(webhook, collector);
        }
        collector.warn("this GitHub webhook is ignored; only those of issues, pull requests, pushes, workflows and renames are read");
        return Ok(());
    };
    // There "deleted" is said of the comment, and nothing in the issue has changed.
    if ["comment", "review", "thread"].iter().any(|key| webhook.has(key)) {
        collector.warn("GitHub's webhooks of comments and reviews are ignored");
        return Ok(());
    }
    identify(webhook.at("repository"), collector);
    if !webhook.is("action", &["deleted", "transferred"]) {
        return read_within(issue, webhook, collector);
    }
    let gone = event(issue, webhook, &collector.options.config)?;
    match present("changes.new_issue") {
        Some(moved) => {
            let from = format!("{}#{}", gone.repo, gone.issue_id);
            read_within(
                moved,
                &json!({ "repository": webhook.at("changes.new_repository"), "movedFrom": from }),
                collector,
            )
        }
        None => {
            collector.add(item::deletion(gone, None));
            Ok(())
        }
    }
}
