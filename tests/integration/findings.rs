//! The findings' lifecycle, indexes and concerns.

use portent::processors::query::{FindingFilter, ListFindings, ListIssues};
use serde_json::{Value, json};

use crate::support::column;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, finding, finding_status, item};

fn moved(id: &str, status: &str) -> Value {
    let needs = json!({ "resolvedByIssueId": "9", "dismissedReason": "by design", "supersededBy": "other" });
    finding_status(id, status, needs)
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
