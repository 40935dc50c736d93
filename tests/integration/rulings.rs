//! Which issues wait for a person, and what a person's word does.

use portent::processors::query::ListAttention;
use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, closed, finding, item, outcome};
use crate::support::{assert_has, column};

fn vague(more: Value) -> Value {
    crate::support::events::with(item("1", json!({ "title": "It is broken", "body": null })), more)
}

fn ruling(choice: &str) -> Value {
    json!({ "type": "ruling", "repo": REPO, "issueId": "1", "choice": choice, "by": "lead" })
}

#[test]
fn a_dispatch_holds_until_the_text_changes_a_concern_arises_or_the_attempts_escalate() {
    let failure = outcome("1", "small", "failure", json!({}));
    for (events, waits) in [
        (vec![vague(json!({ "labels": ["ui"] }))], false),
        (vec![vague(json!({ "title": "It is all broken" }))], true),
        (vec![vague(json!({ "labels": ["security"] }))], true),
        (vec![finding("f", "low", json!({ "issueId": "1", "blocksProgress": true }))], true),
        (vec![failure; 3], true),
    ] {
        let driver = Driver::embedded();
        driver.send(&[vague(json!({})), finding("known", "high", json!({ "issueId": "1" }))]);
        assert_eq!(driver.view::<ListAttention>().len(), 1);
        let assessment = driver.assess(ruling("dispatch"));
        assert_eq!(
            [&assessment["action"], &assessment["reason"]],
            ["dispatch-local", "lead dispatched it."]
        );
        assert_eq!(driver.view::<ListAttention>().len(), 0);
        driver.send(&events);
        assert_eq!(driver.view::<ListAttention>().len(), usize::from(waits), "{events:?}");
    }
}

#[test]
fn a_kept_issue_stays_with_a_person_whatever_its_edits() {
    let driver = Driver::embedded();
    driver.send(&[vague(json!({})), ruling("keep")]);
    assert_eq!(
        driver.assess(item("1", json!({ "labels": ["scope:quick-fix"] })))["action"],
        "needs-human"
    );
    assert_eq!(driver.view::<ListAttention>().len(), 0);
    driver.send(&[closed("1")]);
    assert_has(&driver.receipt(&[ruling("dispatch")]).refused[0].reason, "no open issue");
}

#[test]
fn the_commands_list_keep_and_dispatch() {
    let shell = Shell::new();
    shell.ingest(&[vague(json!({})), item("2", json!({}))]).succeeded();
    assert_eq!(column(&shell.rows("attention"), "issueId"), ["1"]);
    assert_has(
        &shell.text("keep 1 --reason Unclear"),
        "An operator kept it for a person: Unclear.",
    );
    assert_eq!([shell.rows("attention").len(), shell.rows("attention --kept").len()], [0, 1]);
    assert_eq!(shell.rows("dispatch acme/shop#1")[0]["action"], "dispatch-local");
}
