//! The findings' lifecycle, indexes and concerns.

use portent::processors::query::{FindingFilter, ListFindings, ListIssues};
use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, finding, finding_status, item};
use crate::support::{assert_has, column};

const STATUSES: [&str; 5] = ["open", "accepted", "resolved", "dismissed", "superseded"];

fn moved(id: &str, status: &str) -> Value {
    let needs = json!({ "resolvedByIssueId": "9", "dismissedReason": "by design", "supersededBy": "other" });
    finding_status(id, status, needs)
}

#[test]
fn only_the_moves_of_the_lifecycle_are_taken() {
    let driver = Driver::embedded();
    driver.send(&[finding("other", "low", json!({}))]);
    for from in STATUSES {
        for to in STATUSES {
            let id = format!("{from}-{to}");
            driver.send(&[finding(&id, "low", json!({}))]);
            driver.receipt(&[moved(&id, from)]);
            let is_allowed = to != "open" && (from == to || matches!(from, "open" | "accepted"));
            assert_eq!(driver.receipt(&[moved(&id, to)]).refused.is_empty(), is_allowed, "{id}");
            let row =
                driver.view::<ListFindings>().into_iter().find(|it| it["findingId"] == id).unwrap();
            assert_eq!(row["status"], if is_allowed { to } else { from });
        }
    }
}

#[test]
fn a_move_without_what_it_needs_names_the_field() {
    let driver = Driver::embedded();
    driver.send(&["a", "b", "other"].map(|id| finding(id, "low", json!({}))));
    driver.send(&[moved("b", "superseded"), finding("far", "low", json!({ "repo": "acme/api" }))]);
    for (change, field, reason) in [
        (finding_status("a", "resolved", json!({})), "resolvedByIssueId", "is required"),
        (
            finding_status("a", "dismissed", json!({ "dismissedReason": " " })),
            "dismissedReason",
            "is required",
        ),
        (
            finding_status("a", "superseded", json!({ "supersededBy": "a" })),
            "supersededBy",
            "itself",
        ),
        (
            finding_status("a", "superseded", json!({ "supersededBy": "b" })),
            "supersededBy",
            "is itself superseded",
        ),
        (
            finding_status("a", "superseded", json!({ "supersededBy": "far" })),
            "supersededBy",
            "has no finding",
        ),
        (finding_status("b", "superseded", json!({ "supersededBy": "a" })), "status", "final"),
        (finding_status("none", "accepted", json!({})), "findingId", "has no finding"),
    ] {
        let refused = driver.receipt(&[change]).refused.remove(0);
        assert_eq!(refused.field.as_deref(), Some(field));
        assert_has(&refused.reason, reason);
    }
}

#[test]
fn a_severe_finding_is_a_concern_and_gates_its_issue_until_it_is_dealt_with() {
    let driver = Driver::embedded();
    let place = json!({ "issueId": "1", "agent": "reviewer", "category": "security", "filePath": "src/login.rs", "line": 88 });
    let raised = driver
        .send(&[finding("f", "high", place.clone()), finding("mild", "medium", place.clone())]);
    assert_eq!(
        column(&raised, "reason"),
        [
            "reviewer reported a high-severity security finding at src/login.rs:88: \"Token is logged\". Resolve or dismiss it before merging."
        ]
    );
    assert_eq!(
        driver.send(&[finding("f", "high", place.clone()), moved("f", "accepted")]).len(),
        0
    );
    assert_eq!(column(&driver.send(&[finding("f", "critical", place)]), "severity"), ["critical"]);
    assert_eq!(column(&driver.send(&[item("1", json!({}))]), "action"), ["needs-human"]);
    assert_eq!(driver.view::<ListIssues>()[0]["concerns"], json!(["severeFinding"]));

    let cleared = driver.send(&[moved("f", "resolved")]);
    assert_eq!((&cleared[0]["cleared"], &cleared[0]["findingId"]), (&json!(true), &json!("f")));
    assert_eq!(driver.assess(item("1", json!({})))["action"], "dispatch-local");
}

#[test]
fn only_its_own_scanner_suppresses_a_finding_and_reopens_one_that_was_not_fixed() {
    let driver = Driver::embedded();
    let scanned = |scan: &str| json!({ "scanner": "lint", "scanId": scan });
    let suppressed = json!({ "scanner": "lint", "suppression": "It is fine" });
    driver
        .send(&[finding("agent's", "critical", json!({})), finding("lint's", "low", scanned("1"))]);
    driver.send(&[
        finding("agent's", "critical", scanned("1")),
        finding("agent's", "critical", suppressed),
    ]);
    driver.send(&[moved("lint's", "resolved"), finding("lint's", "low", scanned("1"))]);
    assert_eq!(column(&driver.view::<ListFindings>(), "status"), ["open", "resolved"]);
    driver.send(&[finding("lint's", "low", scanned("2"))]);
    assert_eq!(column(&driver.view::<ListFindings>(), "status"), ["open", "open"]);
}

#[test]
fn a_finding_that_blocks_progress_is_a_concern_at_any_severity() {
    let raised = Driver::embedded().send(&[finding("f", "low", json!({ "blocksProgress": true }))]);
    assert_eq!(column(&raised, "name"), ["blockingFinding"]);
}

#[test]
fn findings_are_listed_by_the_issue_and_file_of_their_newest_version() {
    let driver = Driver::embedded();
    let version = |id, issue: &str, file: &str, hour| {
        finding(id, "low", json!({ "issueId": issue, "filePath": file, "time": at_hour(hour) }))
    };
    driver.send(&[
        version("a", "1", "x.rs", 1),
        version("b", "1", "./y.rs", 2),
        version("a", "2", "y.rs", 3),
    ]);
    driver.send(&[version("a", "3", "stale.rs", 2)]);
    for repo in [Some(REPO.to_owned()), None] {
        let listed = |issue: Option<&str>, file: Option<&str>| {
            let filter = FindingFilter {
                repo: repo.clone(),
                issue: issue.map(Into::into),
                file: file.map(Into::into),
                ..Default::default()
            };
            column(&driver.query(ListFindings(filter)), "findingId").join(" ")
        };
        assert_eq!(
            [listed(Some("1"), None), listed(Some("2"), None), listed(Some("3"), None)],
            ["b", "a", ""]
        );
        assert_eq!([listed(None, Some("y.rs")), listed(None, Some("x.rs"))], ["b a", ""]);
    }
}
