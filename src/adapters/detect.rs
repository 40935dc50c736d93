//! Tells from its keys what a JSON document is.

use serde_json::Value;

use super::collector::Collector;
use super::fields::Fields;
use super::{
    Format, agent_logs, github, harness, jira, linear, manual, roadmap, runs, sarif, shipwright,
};
use crate::events::{DecisionRequest, EventKind, Refusal};
use crate::text::count;

type Reader = fn(&Value, &mut Collector) -> Result<(), Refusal>;

/// Whether a record opens as Portent's own events usually do, which spares parsing it twice.
pub fn opens_as_an_event(payload: &[u8]) -> bool {
    let kind = payload
        .strip_prefix(b"{\"type\":")
        .and_then(|rest| rest.trim_ascii_start().strip_prefix(b"\""));
    kind.is_some_and(|rest| {
        EventKind::ALL.iter().any(|kind| rest.starts_with(kind.as_str().as_bytes()))
    })
}

/// Reads a document of another system's. False if it is none that an adapter knows.
pub fn read(document: &Value, collector: &mut Collector) -> Result<bool, Refusal> {
    let wanted = collector.options.format;
    match (recognize(document), wanted) {
        (Some((Format::Auto, reader)), _) => reader(document, collector),
        (Some((found, reader)), _) if wanted == Format::Auto || wanted == found => {
            reader(document, collector)
        }
        (_, Format::Github) => github::read(document, collector),
        (_, Format::Jira) => jira::read(document, collector),
        (_, Format::Linear) => linear::read(document, collector),
        (_, Format::Roadmap) => roadmap::read(document, collector),
        (_, Format::Manual) => manual::read(document, collector),
        (_, Format::Sarif) => sarif::read(document, collector),
        _ => return Ok(false),
    }
    .map(|()| true)
}

/// [`Format::Auto`] marks a wrapper, whose entries may be of any format.
fn recognize(it: &Value) -> Option<(Format, Reader)> {
    let has = |keys: &[&str]| keys.iter().all(|key| it.has(key));
    let any = |keys: &[&str]| keys.iter().any(|key| it.has(key));
    let is_list = |key| it.at(key).is_array();
    let is_foreign = |entry: &Value| recognize(entry).is_some();
    Some(match it {
        Value::Array(entries) if entries.iter().any(is_foreign) => {
            (Format::Auto, |it, collector| read_entries(it.list(""), collector))
        }
        _ if it.text("type").is_some_and(|word| word.parse::<EventKind>().is_ok()) => return None,
        _ if agent_logs::is_a_line(it) => (Format::Auto, |_, collector| {
            agent_logs::refuse_unasked(collector);
            Ok(())
        }),
        _ if shipwright::is_a_line(it) && !has(&["issueId"]) => {
            (Format::Auto, shipwright::read_line)
        }
        _ if it.at("intelligence").is_object() => (Format::Auto, |_, _| {
            Err(Refusal::record(
                "it is a daemon-config.json; convert it with `portent config import`",
            ))
        }),
        _ if has(&["decision"]) => (Format::Auto, read_decision_request),
        _ if has(&["webhookEvent"]) => (Format::Jira, jira::read_webhook),
        _ if has(&["action", "data", "type"]) => (Format::Linear, linear::read_webhook),
        _ if has(&["zen"])
            || (has(&["sender"])
                && any(&[
                    "repository",
                    "organization",
                    "installation",
                    "enterprise",
                    "action",
                ])) =>
        {
            (Format::Github, github::read_webhook)
        }
        _ if has(&["action"])
            && any(&["issue", "pull_request", "workflow_run", "workflow_job"]) =>
        {
            (Format::Github, github::read_webhook)
        }
        _ if has(&["result", "identifier", "timestamp"]) => {
            (Format::Roadmap, harness::read_outcome)
        }
        _ if has(&["profiles", "version"]) => (Format::Roadmap, harness::read_profiles),
        _ if has(&["issueId"]) => return None,
        _ if has(&["key", "fields"]) => (Format::Jira, jira::read),
        _ if has(&["runs", "version"]) => (Format::Sarif, sarif::read),
        _ if has(&["conclusion"]) => (Format::Github, runs::read),
        _ if has(&["total_count"]) && any(&["items", "workflow_runs", "jobs"]) => {
            (Format::Github, read_github_page)
        }
        _ if has(&["identifier", "title"]) && any(&["blockedBy", "spec", "plans"]) => {
            (Format::Roadmap, roadmap::read)
        }
        _ if has(&["title"]) && (has(&["identifier"]) || has(&["team", "number"])) => {
            (Format::Linear, linear::read)
        }
        _ if has(&["number", "title"]) => (Format::Github, read_listed_issue),
        _ if is_list("issues") && !it.list("issues").iter().any(|issue| issue.has("title")) => {
            (Format::Jira, jira::read_page)
        }
        _ if it.is("type", &["doc"]) => (Format::Jira, |_, _| {
            Err(Refusal::record(
                "it is a bare ADF document, with no key or summary; give the issue that holds it",
            ))
        }),
        _ if any(&["errorMessages", "documentation_url"])
            || (is_list("errors") && it.at("data").is_null()) =>
        {
            (Format::Auto, refuse_error)
        }
        _ if it.at("data").is_object()
            || any(&["nodes", "edges", "issues", "pageInfo"]) && !has(&["type"]) =>
        {
            (Format::Auto, read_graphql)
        }
        Value::Object(keys) if has(&["title"]) && keys.keys().all(|key| is_manual_key(key)) => {
            (Format::Manual, manual::read)
        }
        _ => return None,
    })
}

fn read_decision_request(request: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let parsed = DecisionRequest::from_json(request)?;
    parsed.warnings.into_iter().for_each(|warning| collector.warn(warning));
    collector.add(parsed.event);
    Ok(())
}

fn is_manual_key(key: &str) -> bool {
    ["title", "description", "body", "labels"].iter().any(|known| known.eq_ignore_ascii_case(key))
}

fn read_entries(entries: Vec<&Value>, collector: &mut Collector) -> Result<(), Refusal> {
    collector.each(entries, |entry, collector| {
        if !read(entry, collector)? {
            collector.pass(entry.to_string().into());
        }
        Ok(())
    });
    Ok(())
}

fn read_listed_issue(issue: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    collector.listed_issues += 1;
    github::read(issue, collector)
}

fn read_github_page(page: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let entries = ["items", "workflow_runs", "jobs"].map(|key| page.list(key)).concat();
    let total = page.at("total_count").as_u64().unwrap_or(0);
    if total > entries.len() as u64 {
        collector.warn_of_pages(&format!(
            "it holds {} of {total}; `gh api --paginate` fetches all",
            count(entries.len(), "entry")
        ));
    }
    collector.each(entries, if page.has("items") { github::read } else { runs::read });
    Ok(())
}

fn refuse_error(answer: &Value, _: &mut Collector) -> Result<(), Refusal> {
    let said = [
        answer.names("errorMessages", ""),
        answer.names("errors", "message"),
        Vec::from_iter(answer.text("message")),
    ];
    Err(Refusal::record(format!(
        "it is the tracker's error message, not an issue: {}",
        said.concat().join("; ")
    )))
}

/// A query may nest its issues anywhere.
fn read_graphql(answer: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let (mut issues, mut lists) = (Vec::new(), 0);
    let mut unread = vec![("the list", answer, false)];
    while let Some((name, value, is_in_an_issue)) = unread.pop() {
        let is_issue = !is_in_an_issue
            && value.has("title")
            && ["identifier", "number", "id"].iter().any(|key| value.has(key));
        issues.extend(is_issue.then_some(value));
        lists += usize::from(value.is_array());
        if value.at("pageInfo.hasNextPage") == true {
            let whose = if is_in_an_issue { " of an issue" } else { "" };
            collector.warn_of_pages(&format!("pageInfo.hasNextPage is true for {name}{whose}, so fetch the rest with its endCursor"));
        }
        let is_inside = is_in_an_issue || is_issue;
        unread.extend(
            value.as_array().into_iter().flatten().rev().map(|entry| (name, entry, is_inside)),
        );
        unread.extend(
            value
                .as_object()
                .into_iter()
                .flatten()
                .rev()
                .map(|(key, entry)| (key.as_str(), entry, is_inside)),
        );
    }
    for message in answer.names("errors", "message") {
        collector
            .warn(format!("the tracker reported an error, so this may lack issues: {message}"));
    }
    if issues.is_empty() && (lists == 0 || !answer.list("nodes").is_empty()) {
        return Err(Refusal::record(
            "it holds no issue with a title and an identifier or a number",
        ));
    }
    collector.each(issues, |issue, collector| match recognize(issue) {
        Some((Format::Github, _)) => github::read(issue, collector),
        Some((Format::Roadmap, reader)) => reader(issue, collector),
        _ => linear::read(issue, collector),
    });
    Ok(())
}
