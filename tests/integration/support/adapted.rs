//! What the adapters make of an input, and invented payloads in the trackers' shapes.

use portent::adapters::{Options, Piece, read};
use serde_json::{Value, json};

use super::events::{CLEAR_BODY, REPO, title, with};

#[derive(Debug, Default, PartialEq)]
pub struct Adapted {
    pub events: Vec<Value>,
    /// Each with its source.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn adapt(name: &str, input: impl AsRef<[u8]>) -> Adapted {
    adapt_with(name, input, &Options::default())
}

pub fn adapt_with(name: &str, input: impl AsRef<[u8]>, options: &Options) -> Adapted {
    let mut adapted = Adapted::default();
    let mut take = |piece| {
        match piece {
            Piece::Warning(warning) => adapted.warnings.push(warning.message),
            Piece::Record(record) => match record.fault {
                Some(fault) => adapted.faults.push(format!("{}: {fault}", record.source)),
                None => {
                    adapted.events.push(serde_json::from_slice(&record.payload).unwrap_or_default())
                }
            },
        }
        Ok(())
    };
    read(input.as_ref(), name, options, &mut take).unwrap();
    adapted
}

pub fn adapt_json(document: &Value) -> Adapted {
    adapt("page.json", format!("{document:#}"))
}

/// The events of a document that must all be taken, in the test's repository if they name none.
#[track_caller]
pub fn events_of(document: &Value) -> Vec<Value> {
    let Adapted { events, faults, .. } = adapt_json(document);
    assert_eq!(faults, [""; 0]);
    events
        .into_iter()
        .map(|event| if event["repo"] == "" { with(event, json!({ "repo": REPO })) } else { event })
        .collect()
}

pub fn day(number: u32) -> String {
    format!("2025-03-{number:02}T09:00:00Z")
}

pub fn github_issue(number: u32, more: Value) -> Value {
    let issue = json!({
        "id": 9000 + number, "number": number, "title": title(&number.to_string()), "body": CLEAR_BODY, "state": "open",
        "labels": [{ "id": 1, "name": "bug" }], "user": { "login": "reporter" }, "comments": 2,
        "html_url": format!("https://github.com/{REPO}/issues/{number}"), "created_at": day(1), "updated_at": day(1),
    });
    with(issue, more)
}

pub fn github_webhook(action: &str, key: &str, object: Value) -> Value {
    json!({ "action": action, key: object, "repository": { "full_name": REPO }, "sender": { "login": "reporter" } })
}

pub fn jira_issue(key: &str, more: Value) -> Value {
    let fields = json!({
        "summary": title(key), "description": CLEAR_BODY, "labels": [], "issuetype": { "name": "Bug" },
        "status": { "name": "To Do", "statusCategory": { "key": "new" } }, "updated": "2025-03-01T18:00:00.000+0900",
    });
    json!({ "id": "10001", "key": key, "fields": with(fields, more) })
}

pub fn linear_issue(number: u32, more: Value) -> Value {
    let issue = json!({
        "id": format!("uuid-{number}"), "identifier": format!("WEB-{number}"), "title": "Fix the total", "description": CLEAR_BODY,
        "priority": 2, "state": { "name": "Todo", "type": "unstarted" }, "labels": { "nodes": [{ "name": "Bug" }] }, "updatedAt": day(1),
    });
    with(issue, more)
}
