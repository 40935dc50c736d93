//! Which issues wait for a person, and what a person's word does.

use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::events::item;
use crate::support::{assert_has, column};

fn vague(more: Value) -> Value {
    crate::support::events::with(item("1", json!({ "title": "It is broken", "body": null })), more)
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
