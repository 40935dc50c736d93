//! What a release left on Kafka is taken over whole by a later one.

use std::fs;

use serde_json::json;

use crate::support::broker::Namespace;
use crate::support::client::Client;
use crate::support::command::Shell;
use crate::support::events::{finding, finding_status, item};
use crate::support::released::{answer, assert_answers_but, assert_kept, fixture, load_topics};
use crate::support::{assert_has, column, eventually};
use crate::upgrades::{
    assert_other_rules_stand, assert_takes_more, backup_with_other_rules, marks, numbered_signals,
    restored,
};

const ANSWERS: &str = "every-type/kafka-answers.jsonl";

/// Runs a server until the three events that the recording left unprocessed have had their effect,
/// and no others have had theirs again.
#[track_caller]
fn assert_finishes_the_recording(shell: &Shell) {
    let (server, _) = shell.serve();
    eventually("the waiting input", || {
        column(&shell.rows("issues"), "issueId").contains(&"5").then_some(())
    });
    eventually("the marks", || (marks(shell).len() == 4).then_some(()));
    let said = answer(ANSWERS, "outputs");
    let (old, new): (Vec<_>, Vec<_>) =
        shell.rows("outputs").into_iter().partition(|it| said.contains(it));
    assert_eq!((old, column(&new, "type")), (said, vec!["concern_signal", "assessment"]));
    assert_eq!(shell.rows("dead-letters").len(), answer(ANSWERS, "dead-letters").len() + 1);
    assert_eq!(shell.rows("log").len(), answer(ANSWERS, "log").len() + 3 + 4);
    assert_eq!(server.terminate(), 0);
    shell.text("replay --verify");
}

#[test]
#[ignore = "needs a broker"]
fn topics_of_format_1_are_read_as_they_are_then_upgraded_and_restored_from_the_journal() {
    let kafka = Namespace::new("");
    load_topics(&kafka);
    let (reader, server) = (kafka.shell(), kafka.shell());
    for command in ["status", "outputs", "dead-letters"] {
        assert_eq!(reader.rows(command), answer(ANSWERS, command));
    }
    let (issues, expected) = (reader.rows("issues"), answer(ANSWERS, "issues"));
    assert_eq!(issues.len(), expected.len());
    issues
        .iter()
        .zip(&expected)
        .for_each(|(found, expected)| assert_kept(found, expected, "issues"));
    reader.text("replay --verify");
    assert_eq!(marks(&reader).len(), 0);
    let home = restored(&reader.text("backup -"), Shell::new());
    assert_eq!(home.rows("outputs").len(), answer(ANSWERS, "outputs").len() + 1);
    assert_takes_more(&home);

    assert_finishes_the_recording(&server);
    assert_eq!(
        marks(&server).iter().find(|it| it["workspace"] == "default").unwrap()["refused"]
            .as_array()
            .unwrap()
            .len(),
        7
    );
    let numbered = numbered_signals(&server);
    fs::remove_dir_all(server.path(".portent")).unwrap();
    assert_eq!(numbered_signals(&server), numbered);
    assert_takes_more(&server);
    reader.text("replay --verify");
}

#[test]
#[ignore = "needs a broker"]
fn topics_of_format_1_whose_offsets_have_expired_repeat_nothing() {
    // Each entry names its input topic, so this needs the prefix of the recording.
    let mut kafka = Namespace::new("");
    kafka.config = kafka.config.replace(&kafka.prefix, "released");
    kafka.prefix = "released".into();
    load_topics(&kafka);
    kafka.forget_groups();
    assert_finishes_the_recording(&kafka.shell());
}

#[test]
#[ignore = "needs a broker"]
fn a_backup_restores_what_was_said_to_the_topics() {
    let backup = fs::read_to_string(fixture("every-type/portent.backup")).unwrap();
    let shell = restored(&backup, Namespace::new("").shell());
    assert_answers_but(&shell, "every-type/answers.jsonl", "outputs");
    assert_takes_more(&shell);

    let kafka = Namespace::new("");
    restored(&backup_with_other_rules(), kafka.shell());
    assert_other_rules_stand(&kafka.shell());
}

#[test]
#[ignore = "needs a broker"]
fn servers_are_upgraded_one_at_a_time_and_an_older_one_stops_at_a_newer_partition() {
    const WORKSPACES: [&str; 4] = ["a", "b", "c", "d"];
    let kafka = Namespace::json();
    let [older, newer] =
        [(); 2].map(|()| kafka.shell().with_variable("PORTENT_PEER_TOKEN", "shared"));
    let newer = newer.with_variable("PORTENT_LATER_RELEASE", "1");
    let (old_server, _) = older.serve();
    older
        .ingest(&WORKSPACES.map(|it| finding("f", "high", json!({ "workspace": it }))))
        .succeeded();

    let (new_server, url) = newer.serve();
    eventually("a partition to be upgraded", || (!marks(&newer).is_empty()).then_some(()));
    assert!(marks(&newer).len() < 4);
    for workspace in WORKSPACES {
        let receipt =
            Client::new(&url).post("/api/events", item("1", json!({ "workspace": workspace })));
        assert_eq!(receipt["outputs"][0]["type"], "assessment");
    }
    assert!(!newer.read("serve.log").contains("answering from the local copy"));
    // A command has no peers, and finds what the older server said on the topics.
    let command = kafka.shell().with_variable("PORTENT_LATER_RELEASE", "1");
    let outputs = command.ingest(&WORKSPACES.map(|it| item("2", json!({ "workspace": it }))));
    assert_eq!((outputs.succeeded().lines().count(), command.rows("status").len()), (4, 4));
    assert_eq!(new_server.terminate(), 0);
    assert_eq!(old_server.status(), 3);
    assert_has(&older.read("serve.log"), "It has skipped nothing; use a newer Portent");

    let _server = newer.serve();
    let resolved =
        |it| finding_status("f", "resolved", json!({ "workspace": it, "resolvedByIssueId": "1" }));
    newer.ingest(&WORKSPACES.map(resolved)).succeeded();
    assert_eq!(["concern-signals", "assessments"].map(|it| kafka.consume(it).len()), [8, 8]);
    assert_eq!(marks(&newer).len(), 4);
    newer.text("replay --verify");
    command.text("replay --verify");
}
