//! Invented events.

use portent::events::{ItemKind, Timestamp, item_id};
use serde_json::{Value, json};

pub const REPO: &str = "acme/shop";
/// 2025-01-01T00:00:00Z.
const START: i64 = 1_735_689_600_000_000;

/// A description that leaves nothing unknown.
pub const CLEAR_BODY: &str = "Calling `total()` on an empty cart returns -1. It should return 0, as it does after the last item is removed.";

pub fn at_hour(hour: i64) -> Timestamp {
    Timestamp(START + hour * 3_600_000_000)
}

/// `base` with the fields of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// That of any but the issue 1 has a number of its own, so that it repeats no other.
pub fn title(issue: &str) -> String {
    let number = issue.bytes().fold(0u32, |sum, it| sum.wrapping_mul(131).wrapping_add(it.into()));
    if issue == "1" { "Fix the total".to_owned() } else { format!("Fix the total {number}") }
}

pub fn item(issue: &str, more: Value) -> Value {
    let base = json!({ "type": "work_item", "repo": REPO, "issueId": issue, "title": title(issue), "body": CLEAR_BODY });
    with(base, more)
}

pub fn outcome(issue: &str, persona: &str, result: &str, more: Value) -> Value {
    with(
        json!({ "type": "outcome", "repo": REPO, "issueId": issue, "persona": persona, "result": result }),
        more,
    )
}

pub fn finding(id: &str, severity: &str, more: Value) -> Value {
    with(
        json!({ "type": "finding", "repo": REPO, "findingId": id, "severity": severity, "title": "Token is logged" }),
        more,
    )
}

pub fn finding_status(id: &str, status: &str, more: Value) -> Value {
    with(json!({ "type": "finding_status", "repo": REPO, "findingId": id, "status": status }), more)
}

pub fn metric(value: f64) -> Value {
    json!({ "type": "metric", "repo": REPO, "stage": "build", "metric": "seconds", "value": value })
}

pub fn settings(toml: &str) -> Value {
    json!({ "type": "settings", "toml": toml })
}

/// Every kind of event that a producer sends, each with an id and a time, some late or replaced.
pub fn mixed_history(seed: u64, length: usize, workspaces: &[&str]) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let files = ["src/auth/login.rs", "src/auth/token.rs", "src/cart/total.rs", "README.md"];
    let event = |number: usize| {
        let issue = (number / 12 + random.usize(..3)).to_string();
        let file = files[random.usize(..files.len())];
        let finding_id = format!("f{}", random.usize(..length / 8 + 1));
        let event = match random.u8(..20) {
            0..3 => item(
                &issue,
                json!({ "body": if random.bool() { format!("See {file}.") } else { String::new() } }),
            ),
            3..12 => outcome(
                &issue,
                ["small", "medium", "large"][random.usize(..3)],
                ["success", "failure"][random.usize(..2)],
                json!({
                    "files": [file],
                    "costUsd": random.f64(),
                    "outcomeId": random.bool().then(|| format!("o{}", random.usize(..length / 4 + 1))),
                }),
            ),
            12..14 => finding(
                &finding_id,
                ["low", "high"][random.usize(..2)],
                json!({ "issueId": issue, "filePath": file }),
            ),
            14 => finding_status(&finding_id, "resolved", json!({ "resolvedByIssueId": "1" })),
            15 => json!({ "type": "issue_closed", "repo": REPO, "issueId": issue }),
            16 if random.bool() => {
                json!({ "type": "attempt_started", "repo": REPO, "issueId": issue, "persona": "small", "attemptId": "a" })
            }
            16 => {
                json!({ "type": "decision_request", "repo": REPO, "decision": "completion_confidence", "context": { "issueId": issue, "files": [file] } })
            }
            _ => metric(if random.u8(..40) == 0 { 900.0 } else { 40.0 + random.f64() }),
        };
        let time = at_hour(number as i64 / 10 - random.i64(0..3));
        let workspace = workspaces[random.usize(..workspaces.len())];
        with(event, json!({ "id": format!("e{number}"), "time": time, "workspace": workspace }))
    };
    (0..length).map(event).collect()
}

pub fn closed(issue: &str) -> Value {
    json!({ "type": "issue_closed", "repo": REPO, "issueId": issue })
}

/// A sighting of an invariant.
pub fn sighting(title: &str, more: Value) -> Value {
    with(
        json!({ "type": "intelligence_item", "repo": REPO, "kind": "invariant", "title": title }),
        more,
    )
}

pub fn invariant_id(title: &str) -> String {
    item_id(REPO, ItemKind::Invariant, title)
}

pub fn item_status(title: &str, status: &str, more: Value) -> Value {
    with(json!({ "type": "item_status", "itemId": invariant_id(title), "status": status }), more)
}

pub fn retrospective(issue: &str, more: Value) -> Value {
    with(
        json!({ "type": "retrospective", "repo": REPO, "issueId": issue, "summary": "It was mended." }),
        more,
    )
}

/// An outcome of a pipeline.
pub fn run(issue: impl ToString, template: &str, has_won: bool, more: Value) -> Value {
    let result = super::generated::result(has_won);
    with(outcome(&issue.to_string(), "small", result, json!({ "template": template })), more)
}

pub fn stage(issue: &str, stage: &str, has_passed: bool, more: Value) -> Value {
    let result = super::generated::result(has_passed);
    with(
        json!({ "type": "stage_result", "repo": REPO, "issueId": issue, "stage": stage, "result": result }),
        more,
    )
}
