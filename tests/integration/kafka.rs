//! Kafka mode from the outside: kcat writes and reads, and the binary serves.

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use serde_json::{Value, json};

use crate::support::broker::{Namespace, embedded_outputs};
use crate::support::events::{
    at_hour, finding, finding_status, item, metric, mixed_history, outcome, settings, with,
};
use crate::support::{assert_has, column, eventually, parse_lines};

/// Sends `events` through the mixed topic, and holds the outputs to embedded mode's.
pub fn assert_same_as_embedded(events: &[Value]) {
    let (kafka, expected) = (Namespace::json(), embedded_outputs(events));
    let shell = kafka.shell();
    shell.text("topology apply");
    kafka.produce("events", events);
    let (server, _) = shell.serve();
    assert!(kafka.await_outputs(expected.len()) == expected);
    shell.text("replay --verify");
    assert_eq!(server.terminate(), 0);
}

#[test]
#[ignore = "needs a broker"]
fn the_mixed_topic_gives_the_outputs_of_embedded_mode_byte_for_byte() {
    assert_same_as_embedded(&mixed_history(3, 2000, &["default", "b", "c"]));
}

#[test]
#[ignore = "needs a broker"]
fn decisions_go_through_their_topics_and_no_replay_writes_to_any() {
    let kafka = Namespace::json();
    let shell = kafka.shell();
    let (_server, _) = shell.serve();
    let request = crate::decisions::request("repair_action", json!({}), &[("capsule_stale", 1.0)]);
    kafka.produce(
        "decision-requests",
        &[
            with(request.clone(), json!({ "id": "r1" })),
            with(request.clone(), json!({ "schema": "v0" })),
        ],
    );
    let result = parse_lines(&eventually("the result", || kafka.consume("decision-results").pop()))
        .remove(0);
    shell.write("request.json", request.to_string());
    assert_eq!(
        (&result["cause"], format!("{}\n", result["result"])),
        (&json!("r1"), shell.text("decide request.json"))
    );
    assert_has(
        &eventually("the dead letter", || kafka.consume("dead-letters").pop()),
        "must be vg.decision.request.v1",
    );

    shell
        .ingest(&[
            item("1", json!({ "time": at_hour(0) })),
            item("2", json!({ "time": at_hour(2) })),
        ])
        .succeeded();
    let written = || {
        ["journal", "assessments", "concern-signals", "decision-results"]
            .map(|topic| kafka.consume_as(topic, "%o\n").len())
    };
    let before = written();
    shell.write("strict.toml", "routing.default_tier = 'full-exploration'");
    assert_eq!(shell.rows("replay --with strict.toml").len(), 2);
    assert_eq!(
        column(&shell.rows(&format!("replay --as-of {} outputs", at_hour(1))), "issueId"),
        ["1"]
    );
    shell.text("recalibrate");
    assert_eq!(written(), before);
}

#[test]
#[ignore = "needs a broker"]
fn each_input_topic_takes_its_own_events_and_refuses_the_rest() {
    let kafka = Namespace::json();
    let shell = kafka.shell();
    let (_server, url) = shell.serve();
    let untyped = |event| with(event, json!({ "type": null }));
    kafka.produce("work-items", &[untyped(item("1", json!({}))), metric(1.0)]);
    kafka.produce("outcomes", &[untyped(outcome("2", "small", "success", json!({})))]);
    kafka.produce(
        "findings",
        &[untyped(finding("f", "low", json!({}))), finding_status("f", "accepted", json!({}))],
    );
    kafka.produce("metrics", &[untyped(metric(1.0))]);
    kafka.produce("events", &[settings("[plan]\nmax_attempts = 9"), untyped(metric(1.0))]);
    kafka.produce_bytes("events", &vec![b'x'; 5 << 20]);
    kafka.produce("control", &[settings("[plan]\nmax_attempts = 2")]);
    assert_eq!(
        crate::server::post(&format!("{url}/api/events"), &[], &metric(2.0).to_string()).0,
        200
    );

    let status =
        eventually("the events", || shell.rows("status").pop().filter(|it| it["events"] == 6));
    assert_eq!(
        status["eventsByType"],
        json!({ "work_item": 1, "outcome": 1, "finding": 1, "metric": 2, "settings": 1 })
    );
    assert_eq!(shell.rows("config show")[0]["plan"]["max_attempts"], 2);
    assert_eq!(kafka.consume_as("assessments", "%k"), b"acme/shop#1");

    let letters = eventually("the dead letters", || {
        Some(kafka.consume("dead-letters")).filter(|it| it.len() == 5)
    });
    let mut letters = parse_lines(&letters.join("\n"));
    letters.sort_by_key(|letter| letter["source"].to_string());
    let expected = [
        ("events", 0, "not settings"),
        ("events", 1, "is required"),
        ("events", 2, "over the limit"),
        ("findings", 1, "operator"),
        ("work-items", 1, "not metric"),
    ];
    for (letter, (topic, offset, reason)) in letters.iter().zip(expected) {
        let source = letter["source"].as_str().unwrap();
        assert!(
            source.starts_with(&format!("{}.{topic}[", kafka.prefix))
                && source.ends_with(&format!("]@{offset}")),
            "{source}"
        );
        assert_has(letter["reason"].as_str().unwrap(), reason);
    }
}

#[test]
#[ignore = "needs a broker"]
fn commands_work_with_no_server_and_beside_one_on_another_machine() {
    let kafka = Namespace::new("");
    let (here, there) = (kafka.shell(), kafka.shell());
    let first = here.ingest(&[item("1", json!({}))]).succeeded();
    let (_server, _) = there.serve();
    let second = here.ingest(&[outcome("1", "small", "failure", json!({}))]).succeeded();
    assert_eq!(column(&parse_lines(&second), "type"), ["retry_advice"]);
    for shell in [&here, &there, &kafka.shell()] {
        assert_eq!(shell.text("outputs --json"), format!("{first}{second}"));
        assert_eq!(shell.rows("issues")[0]["failures"], 1);
    }
}

#[test]
#[ignore = "needs a broker"]
fn topology_check_names_missing_topics_and_a_journal_that_forgets() {
    let kafka = Namespace::new("");
    let shell = kafka.shell();
    let missing = shell.run("topology check");
    assert_eq!((missing.status, missing.stdout.matches("does not exist").count()), (1, 15));

    let admin: AdminClient<_> =
        rdkafka::ClientConfig::new().set("bootstrap.servers", &kafka.brokers).create().unwrap();
    let journal = format!("{}.journal", kafka.prefix);
    let topics = [NewTopic::new(&journal, 1, TopicReplication::Fixed(1))];
    let created = admin.create_topics(&topics, &AdminOptions::new());
    tokio::runtime::Runtime::new().unwrap().block_on(created).unwrap();

    let applied = shell.run("topology apply");
    assert_eq!(
        (applied.status, applied.stdout.lines().filter(|it| it.starts_with("created")).count()),
        (1, 14)
    );
    assert_has(&applied.stdout, "journal has a partition count of 1, not 2");
    assert_has(
        &applied.stdout,
        "journal has retention.ms=604800000, which can lose records; set it to -1",
    );
    assert_has(&shell.run("serve --listen 127.0.0.1:0").stderr, "journal has a partition count");

    let sound = Namespace::new("").shell();
    sound.text("topology apply");
    assert!(sound.rows("topology check").iter().all(|it| it["problems"] == json!([])));
}

#[test]
#[ignore = "needs a broker"]
fn the_input_topics_take_trackers_payloads_as_they_are() {
    use crate::support::adapted::{day, github_issue, github_webhook, jira_issue};
    let kafka = Namespace::json();
    let shell = kafka.shell();
    let _server = shell.serve();
    let merged = json!({ "state": "closed", "merged_at": day(2), "body": "Fixes #1", "head": { "ref": "codex/total" } });
    let page = json!({ "issues": [jira_issue("CORE-1", json!({})), { "id": "2" }] });
    kafka.produce(
        "work-items",
        &[github_webhook("opened", "issue", github_issue(1, json!({}))), page],
    );
    kafka.produce("outcomes", &[github_webhook("closed", "pull_request", github_issue(2, merged))]);
    kafka.produce_with_headers(
        "metrics",
        &["repo=acme/shop", "stage=unit"],
        "<testsuite time='2'><testcase name='a'><failure/></testcase></testsuite>",
    );

    eventually("the events", || shell.rows("status").pop().filter(|it| it["events"] == 9));
    let mut issues = Vec::from_iter(
        shell
            .rows("issues")
            .iter()
            .map(|it| json!([it["repo"], it["issueId"], it["successes"]]).to_string()),
    );
    issues.sort();
    assert_eq!(
        issues,
        [r#"["acme/shop","1",1]"#, r#"["acme/shop","2",0]"#, r#"["jira/core","CORE-1",0]"#]
    );
    assert_eq!(shell.rows("failures")[0]["stage"], "unit");
    assert_has(&shell.text("dead-letters"), "entry 2");
}
