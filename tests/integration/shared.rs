//! Tests on real data that is not part of the project. `PORTENT_SHARED_DIR` says where it is.

use std::process::Command;

use serde_json::Value;

use crate::support::command::{Shell, pipe};
use crate::support::parse_lines;

/// Real issues from SWE-bench Verified, each followed by the outcomes of real agents.
fn swe_bench() -> Vec<Value> {
    let shared = std::env::var("PORTENT_SHARED_DIR").expect("PORTENT_SHARED_DIR");
    let mut events = Command::new("python3");
    events.args([
        format!("{shared}/tools/acceptance.py"),
        "events".into(),
        format!("{shared}/data/swe-bench"),
    ]);
    parse_lines(&pipe(&mut events, Vec::new()).succeeded())
}

#[test]
#[ignore = "needs the shared data"]
fn real_issues_are_all_taken_and_only_some_go_to_a_person() {
    let (shell, events) = (Shell::new(), swe_bench());
    shell.ingest(&events).succeeded();
    assert_eq!(shell.rows("status")[0]["events"], events.len());
    let issues = shell.rows("issues");
    assert_eq!(issues.len(), events.iter().filter(|event| event["type"] == "work_item").count());
    let escalated = issues.iter().filter(|issue| issue["action"] == "needs-human").count();
    assert!((1..issues.len() / 2).contains(&escalated), "{escalated} of {}", issues.len());
}

#[test]
#[ignore = "needs the shared data and a broker"]
fn real_events_through_the_broker_give_the_outputs_of_embedded_mode() {
    crate::kafka::assert_same_as_embedded(&swe_bench());
}
