//! An event that makes a processor panic is set aside, and everything else goes on.

use std::fs;

use serde_json::{Value, json};

use crate::support::broker::Namespace;
use crate::support::command::Shell;
use crate::support::events::{item, outcome};
use crate::support::{assert_has, column};
use crate::upgrades::restored;

fn events() -> Vec<Value> {
    let failure =
        |id: &str| outcome("1", "small", "failure", json!({ "id": id, "files": ["a.rs"] }));
    vec![
        item("1", json!({})),
        failure("poison-1"),
        failure("sound"),
        failure("poison-2"),
        item("2", json!({ "workspace": "other" })),
    ]
}

#[track_caller]
fn assert_set_aside(shell: &Shell) {
    assert_eq!(shell.rows("personas")[0]["failures"], 1);
    let (letters, log) = (shell.rows("dead-letters"), shell.rows("log"));
    assert_eq!(letters.len(), 2);
    assert_has(letters[0]["reason"].as_str().unwrap(), "a processor panicked on it");
    assert_eq!(
        column(log.iter().filter(|it| it["type"] == "set_aside"), "eventId"),
        ["poison-1", "poison-2"]
    );
    assert_eq!(shell.rows("issues --workspace other").len(), 1);
    shell.text("replay --verify");
}

/// The decision holds for a binary that no longer panics, until the letters are resubmitted.
fn set_aside_and_resubmit(mut shell: Shell, lose_the_projections: impl Fn(&Shell)) {
    shell.set_variable("PORTENT_PANIC_ON", "poison");
    let ran = shell.ingest(&events());
    assert_eq!((ran.status, ran.stdout.matches("retry_advice").count()), (1, 1));
    assert_set_aside(&shell);

    shell.set_variable("PORTENT_PANIC_ON", "nothing");
    lose_the_projections(&shell);
    assert_set_aside(&shell);
    assert_set_aside(&restored(&shell.text("backup -"), Shell::new()));
    shell.text("dead-letters resubmit --all");
    assert_eq!(
        (&shell.rows("personas")[0]["failures"], shell.rows("dead-letters").len()),
        (&json!(3), 0)
    );
    shell.text("replay --verify");
}

#[test]
fn an_event_that_panics_is_set_aside_in_embedded_mode() {
    set_aside_and_resubmit(Shell::new(), |it| {
        fs::remove_dir_all(it.path(".portent/projections")).unwrap()
    });
}

#[test]
#[ignore = "needs a broker"]
fn an_event_that_panics_is_set_aside_on_kafka() {
    set_aside_and_resubmit(Namespace::new("").shell(), |it| {
        fs::remove_dir_all(it.path(".portent")).unwrap()
    });
}

fn upgrade_into_a_panic(shell: Shell) {
    shell.ingest(&events()).succeeded();
    let later = shell
        .with_variable("PORTENT_LATER_RELEASE", "1")
        .with_variable("PORTENT_PANIC_ON", "poison");
    later.ingest(&[item("3", json!({}))]).succeeded();
    assert_set_aside(&later);
}

#[test]
fn an_old_event_on_which_a_later_release_panics_does_not_stop_the_upgrade() {
    upgrade_into_a_panic(Shell::new());
}

#[test]
#[ignore = "needs a broker"]
fn an_old_event_on_which_a_later_release_panics_does_not_stop_the_upgrade_on_kafka() {
    upgrade_into_a_panic(Namespace::new("").shell());
}
