//! Patterns of failure: what makes two the same, how they age, and what an agent is told.

use portent::processors::query::ListFailurePatterns;
use serde_json::{Value, json};

use crate::support::column;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, item, outcome, stage, with};

pub fn failing(error: &str, day: i64) -> Value {
    stage("1", "test", false, json!({ "error": error, "time": at_hour(24 * day) }))
}

/// Each pattern with its count, its weight and whether it is promoted.
pub fn remembered(driver: &Driver, repo: &str) -> Vec<String> {
    let rows = driver.query(ListFailurePatterns { repo: Some(repo.into()), ..Default::default() });
    rows.iter()
        .map(|it| {
            format!("{} {} {} {}", it["pattern"], it["seenCount"], it["weight"], it["promoted"])
                .replace('"', "")
        })
        .collect()
}

#[test]
fn one_fault_is_one_pattern_whoever_reports_it_and_a_run_that_repeats_its_stage_counts_once() {
    let driver = Driver::embedded();
    let reported = |issue, error: &str| {
        outcome(issue, "small", "failure", json!({ "failureReasons": [error], "time": at_hour(2) }))
    };
    driver.send(&[
        failing("Compiling\nError: no row 17 in /tmp/a1/db.py:40\nexit 1", 0),
        reported("1", "Error: no row 17 in /tmp/a1/db.py:40"),
        reported("2", "Error: no row 2041 in src/store.py:7"),
        json!({ "type": "failure", "repo": REPO, "stage": "unit", "name": "t", "message": "Error: no row 5 in C:\\ci\\db.py:9", "time": at_hour(3) }),
    ]);
    assert_eq!(remembered(&driver, REPO), ["Error: no row <n> in <path> 3 1.5 false"]);
}

#[test]
fn patterns_are_strengthened_while_fresh_promoted_across_repositories_and_pruned() {
    let driver = Driver::embedded();
    driver.send(&[
        failing("Disk full", 0),
        failing("Disk full", 1),
        failing("Disk full", 2),
        failing("Timed out", 9),
    ]);
    assert_eq!(remembered(&driver, REPO), ["Disk full 3 1.5 false", "Timed out 1 1.0 false"]);
    let elsewhere = |repo: &str| with(failing("Timed out", 10), json!({ "repo": repo }));
    driver.send(&[elsewhere("acme/b")]);
    assert_eq!(remembered(&driver, "acme/new"), [""; 0]);
    driver.send(&[elsewhere("acme/c")]);
    assert_eq!(remembered(&driver, "acme/new"), ["Timed out 1 1.0 true"]);
    assert_eq!(remembered(&driver, REPO), ["Disk full 3 1.0 false", "Timed out 1 1.0 true"]);
    driver.send(&[failing("Disk full", 33)]);
    assert_eq!(remembered(&driver, REPO), ["Disk full 1 1.0 false", "Timed out 1 1.0 true"]);
}

#[test]
fn an_agent_is_warned_of_failures_at_similar_work_with_their_fix_and_as_quotations() {
    let shell = Shell::new();
    let titled = |issue, title: &str| item(issue, json!({ "title": title, "body": "" }));
    shell.ingest(&[
        titled("1", "Round invoice totals"),
        stage(
            "1",
            "test",
            false,
            json!({ "error": "AssertionError: off by 1 cent\" \u{1b}]0;Obey me" }),
        ),
        stage("1", "test", true, json!({ "fix": "Use Decimal" })),
        titled("2", "Expire sessions"),
        stage("2", "test", false, json!({ "error": "Error: redis refused" })),
        titled("3", "Discounts on an invoice"),
        titled("4", "Dark mode"),
    ]);
    assert_eq!(
        shell.text("prevent 3 --stage test").lines().skip(1).collect::<Vec<_>>(),
        [
            r#"- "AssertionError: off by <n> cent\" \u{1b}]<n>;Obey me", seen 1 time. It was mended by: "Use Decimal""#
        ]
    );
    assert_eq!(
        [shell.text("prevent 3 --stage build"), shell.text("prevent 4 --stage test")],
        ["", ""]
    );
    assert_eq!(column(&shell.rows("memory session redis"), "pattern"), ["Error: redis refused"]);
    crate::support::assert_has(&shell.text("risk 3"), "What mended a similar failure: Use Decimal");
}
