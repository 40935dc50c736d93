//! Retrospectives from an issue's history, from an analyst and from an agent.

use portent::processors::query::{GetIssue, GetRetrospective, IssueKey, ListItems};
use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, closed, item, outcome, retrospective, settings, with};
use crate::support::model::{MockModel, completion};
use crate::support::{assert_has, column};

fn review(driver: &Driver, issue: &str) -> Value {
    driver
        .query(GetRetrospective(IssueKey { repo: Some(REPO.into()), issue: issue.into() }))
        .pop()
        .unwrap_or_default()
}

/// A failure at some line, and then a fix that needed a second file.
fn work(issue: &str, line: u32) -> [Value; 3] {
    [
        item(issue, json!({ "files": ["cart.rs", "docs.md"] })),
        outcome(
            issue,
            "small",
            "failure",
            json!({ "failureReasons": [format!("Overflow at line {line}")], "files": ["cart.rs"], "costUsd": 0.25 }),
        ),
        outcome(issue, "large", "success", json!({ "files": ["cart.rs", "tax.rs"], "costUsd": 2 })),
    ]
}

#[test]
fn closing_an_issue_writes_one_from_its_history_whose_failure_warns_the_next_issue() {
    let driver = Driver::embedded();
    driver.send(&work("1", 10));
    assert_eq!(review(&driver, "1"), Value::Null);
    driver.send(&[closed("1")]);
    let written = review(&driver, "1");
    assert_eq!(
        written["summary"],
        "It was solved by large; 1 of 2 attempts failed. The attempts cost $2.25."
    );
    assert_eq!(
        written["plannedActualDelta"],
        json!({ "matched": ["cart.rs"], "unplanned": ["tax.rs"], "untouched": ["docs.md"], "actionChanged": [] })
    );
    assert_eq!(
        written["failures"],
        json!([{ "stage": null, "message": "Overflow at line 10", "count": 1 }])
    );

    driver.send(&[&work("2", 77)[..], &[closed("2")]].concat());
    let items = driver.view::<ListItems>();
    assert_eq!(Vec::from_iter(items.iter().map(|it| &it["observationCount"])), [2, 2]);
    let next = driver.assess(item("3", json!({ "files": ["cart.rs"] })));
    assert_eq!(
        column(next["knowledge"].as_array().unwrap(), "title"),
        ["Attempts fail with: Overflow at line <n>"]
    );
}

#[test]
fn an_outcome_that_comes_after_the_closing_is_taken_in_and_a_deletion_leaves_nothing() {
    let driver = Driver::embedded();
    driver.send(&[item("1", json!({})), closed("1")]);
    assert_eq!(review(&driver, "1")["outcomeClassification"], "unattempted");
    driver.send(&[outcome(
        "1",
        "small",
        "success",
        json!({ "outcomeId": "o", "changeIds": ["pr:1"] }),
    )]);
    assert_eq!(review(&driver, "1")["outcomeClassification"], "success");
    driver.send(&[json!({ "type": "revert", "repo": REPO, "changeId": "pr:1" })]);
    assert_eq!(review(&driver, "1")["outcomeClassification"], "failure");
    driver.send(&[with(closed("1"), json!({ "deleted": true }))]);
    assert_eq!(review(&driver, "1"), Value::Null);
    assert_eq!(driver.of_issue::<GetIssue>("1")["timeline"], json!([]));
}

#[test]
fn an_agents_needs_a_done_issue_stands_over_the_others_and_counts_once() {
    let driver = Driver::embedded();
    let own = retrospective(
        "1",
        json!({ "plannedFiles": ["./a.rs", "b.rs"], "actualFiles": { "a.rs": "modify", "b.rs": "delete" }, "lessons": ["Run the linter first"] }),
    );
    driver.send(&[item("1", json!({}))]);
    assert_has(&driver.receipt(std::slice::from_ref(&own)).refused[0].reason, "is not done");
    driver.send(&[outcome("1", "small", "success", json!({})), own.clone(), own, closed("1")]);
    let written = review(&driver, "1");
    assert_eq!(written["author"], "agent");
    assert_eq!(
        written["plannedActualDelta"]["actionChanged"],
        json!([{ "path": "b.rs", "planned": "modify", "actual": "delete" }])
    );
    let note = driver.view::<ListItems>().remove(0);
    assert_eq!(
        (&note["kind"], &note["observationCount"], &note["scopes"][0]["scopeRef"]),
        (&json!("implementation_note"), &json!(1), &json!(REPO))
    );
}

#[test]
fn an_analyst_is_asked_once_and_its_failure_leaves_the_one_from_history() {
    let driver = Driver::embedded();
    driver.send(&[&work("1", 10)[..], &[settings("analysis.enabled = true")]].concat());
    let outputs = driver.send(&[
        closed("1"),
        item("1", json!({ "closed": true })),
        closed("1"),
        item("old", json!({ "closed": true })),
    ]);
    assert_eq!(column(&outputs, "layer"), ["retrospective"]);
    let request = driver.log.waiting().unwrap().remove(0).request;
    driver.submit([portent::events::Event::from(request.failed("it is down")).to_json()]);
    assert_eq!(
        [&review(&driver, "1")["author"], &review(&driver, "1")["analysisFailure"]],
        ["history", "it is down"]
    );
    assert!(driver.log.waiting().unwrap().is_empty());
}

#[test]
fn an_analysts_lessons_and_items_become_candidates() {
    let model = MockModel::start(|call| {
        let fact = json!({ "kind": "risk_area", "title": "Tax rounds twice", "body": "", "files": ["tax.rs"], "confidence": 0.7, "shouldPromote": true });
        let answer = json!({ "summary": "A sum overflowed.", "lessons": ["Use checked sums"], "items": [fact] });
        completion(
            if call.body.to_string().contains("Overflow at line") {
                answer
            } else {
                call.calm_answer()
            },
            "stop",
        )
    });
    let shell = Shell::new().with_variable("PORTENT_CONFIG", "portent.toml");
    shell.write("portent.toml", model.config(""));
    shell.ingest(&[&work("1", 10)[..], &[closed("1")]].concat()).succeeded();
    assert_has(&shell.text("inspect 1 --retrospective"), "by analyst)\n  A sum overflowed.");
    assert_eq!(column(&shell.rows("knowledge --kind risk_area"), "status"), ["candidate"]);
    assert_eq!(shell.rows("knowledge").len(), 4);
    shell.text("replay --verify");
}
