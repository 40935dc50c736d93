//! What must still hold when there is much of something.

use portent::events::{AttemptResult, Event, Outcome};
use portent::processors::Sandbox;
use portent::processors::query::ListSpecialization;
use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::command::Shell;
use crate::support::events::{REPO, at_hour, item, outcome};

#[test]
fn outcomes_too_wide_for_one_batch_are_each_counted_once_and_answered() {
    let wide = |id: &str| {
        let files = Vec::from_iter((0..2000).map(|it| format!("{}f{it}.rs", "d/".repeat(30))));
        outcome("1", "small", "failure", json!({ "id": id, "files": files }))
    };
    let shell = Shell::new();
    let ran = shell.ingest(&[item("1", json!({})), wide("a"), wide("b"), wide("a"), wide("c")]);
    assert_has(&ran.stderr, "Took 4 events");
    assert_eq!(ran.succeeded().matches(r#""type":"retry_advice""#).count(), 3);
    assert_eq!(shell.rows("personas")[0]["failures"], 3);
    assert_eq!(shell.rows("log").len(), 4);
    shell.text("replay --verify");
}

#[test]
fn a_record_is_the_same_whether_or_not_anything_read_it_on_the_way() {
    let records = [false, true].map(|reads| {
        let (mut sandbox, mut random) = (Sandbox::default(), fastrand::Rng::with_seed(3));
        for nth in 0..400 {
            let attempt = Outcome {
                id: Some(nth.to_string()),
                repo: REPO.into(),
                time: Some(at_hour(random.i64(0..900))),
                outcome_id: Some(random.u32(..300).to_string()),
                issue_id: nth.to_string(),
                persona: Some(format!("p{}", random.u8(..3))),
                result: [AttemptResult::Success, AttemptResult::Failure][random.usize(..2)],
                files: vec![format!("src/f{}.rs", random.u8(..3))],
                ..Outcome::default()
            };
            sandbox.send(Event::from(attempt)).unwrap();
            if reads {
                let files = json!({ "repo": REPO, "time": at_hour(0), "id": format!("i{nth}"), "files": ["src/f0.rs"] });
                sandbox.send_json(&item("open", files).to_string()).unwrap();
            }
        }
        json!(sandbox.query(ListSpecialization::default()))
    });
    assert_eq!(records[0].as_array().unwrap().len(), 12);
    assert_eq!(records[0], records[1]);
}

#[test]
fn among_very_many_failure_patterns_in_one_file_the_approved_the_surest_and_the_latest_are_given() {
    let pattern = |title: &str, hour, confidence: f64| {
        json!({
            "type": "intelligence_item", "repo": REPO, "kind": "failure_pattern", "title": title, "time": at_hour(hour),
            "confidence": confidence, "scopes": [{ "scopeKind": "file", "scopeRef": "cart.py" }],
        })
    };
    let approved = portent::events::item_id(REPO, "failure_pattern".parse().unwrap(), "approved");
    let mut events = vec![pattern("approved", 0, 0.1), pattern("surest", 1, 0.9)];
    events.push(
        json!({ "type": "item_status", "repo": REPO, "itemId": approved, "status": "approved" }),
    );
    // These were sure once, and have faded since.
    events.extend((0..200).map(|it| pattern(&format!("old {it}"), 2 - 24 * 900, 0.6)));
    events.extend([
        pattern("latest", 3, 0.5),
        item("1", json!({ "files": ["cart.py"], "time": at_hour(4) })),
    ]);
    let said = Shell::new().ingest(&events).succeeded();
    let assessment: Value = serde_json::from_str(said.lines().next().unwrap()).unwrap();
    assert_eq!(
        [0, 1, 2].map(|it| assessment["knowledge"][it]["title"].clone()),
        ["approved", "surest", "latest"]
    );
}

#[test]
fn events_that_are_posted_at_once_are_all_kept_and_their_time_is_in_the_metrics() {
    let shell = Shell::new();
    let (_server, url) = shell.serve();
    let metric =
        &json!({ "type": "metric", "repo": REPO, "stage": "build", "metric": "ms", "value": 1 });
    std::thread::scope(|scope| {
        for sender in 0..8 {
            let client = Client::new(&url);
            scope.spawn(move || {
                for id in (0..10).map(|it| format!("{sender}-{it}")) {
                    let (status, answer) = client.text(
                        "POST",
                        "/api/events",
                        &json!([item(&id, json!({ "repo": REPO })), metric]).to_string(),
                    );
                    assert_eq!(
                        (status, answer.matches(r#""type":"assessment""#).count()),
                        (200, 1)
                    );
                    assert_has(&answer, &format!(r#""issueId":"{id}""#));
                }
            });
        }
    });
    assert_eq!(shell.rows("status")[0]["events"], 160);
    let metrics = Client::new(&url).text("GET", "/prometheus", "").1;
    for name in [
        r#"processor_seconds_total{processor="triage"}"#,
        r#"batch_seconds_sum{stage="embedded"}"#,
        r#"commit_seconds_sum{to="record"}"#,
        r#"commit_seconds_sum{to="projections"}"#,
    ] {
        let seconds = metrics.lines().find_map(|it| it.strip_prefix(&format!("portent_{name} ")));
        assert!(seconds.unwrap().parse::<f64>().unwrap() > 0.0, "{name}");
    }
}
