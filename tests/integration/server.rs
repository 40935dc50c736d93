//! `portent serve`, in embedded mode.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::command::Shell;
use crate::support::events::{item, outcome, settings};
use crate::support::{assert_has, eventually, json_lines};

pub fn post(url: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
    let client =
        headers.iter().fold(Client::new(url), |client, (name, value)| client.with(name, value));
    let (status, text) = client.text("POST", "", body);
    (status, serde_json::from_str(&text).unwrap())
}

#[test]
fn posted_events_get_their_outputs_and_survive_a_kill() {
    let shell = Shell::new();
    let (server, url) = shell.serve();
    let client = Client::new(&url);
    assert_eq!(
        [&client.get("/health")["status"], &client.get("/ready")["status"]],
        ["healthy", "ready"]
    );

    let events = format!("{url}/api/events");
    let pretty = serde_json::to_string_pretty(&item("1", json!({ "repo": null }))).unwrap();
    let (status, receipt) = post(&format!("{events}?repo=acme/api"), &[], &pretty);
    assert_eq!((status, &receipt["outputs"][0]["repo"]), (200, &json!("acme/api")));

    let (status, receipt) = post(
        &events,
        &[],
        &json!([item("2", json!({})), { "type": "metric" }, settings("[plan]")]).to_string(),
    );
    assert_eq!(
        (status, &receipt["accepted"], &receipt["refused"][0]["field"]),
        (422, &json!(1), &json!("repo"))
    );
    assert_has(receipt["refused"][1]["reason"].as_str().unwrap(), "operator");

    drop(server);
    assert_eq!(shell.rows("issues").len(), 2);
    assert_eq!(shell.rows("dead-letters").len(), 2);
}

#[test]
fn the_other_commands_work_through_a_running_server() {
    let shell = Shell::new();
    let (server, _) = shell.serve();
    let _follower = shell.spawn("outputs --follow --json", "outputs.log");
    let printed = shell
        .ingest(&[item("1", json!({})), outcome("1", "small", "failure", json!({}))])
        .succeeded();
    assert_eq!(printed.lines().count(), 2);
    assert_eq!(shell.text("outputs --json"), printed);
    assert_eq!(shell.rows("personas")[0]["failures"], 1);
    shell.write("portent.toml", "[plan]\nmax_attempts = 1");
    assert_has(&shell.text("config apply portent.toml"), "3 → 1");
    assert_has(&shell.text("replay --verify"), "Replayed 3 events");
    eventually("the follower", || (shell.read("outputs.log") == printed).then_some(()));

    let second = shell.run("serve --listen 127.0.0.1:0");
    assert_eq!(second.status, 2);
    assert_has(&second.stderr, "already");
    assert_eq!(server.terminate(), 0);
    assert_eq!(shell.text("outputs --json"), printed);
}

#[test]
fn a_request_that_is_not_allowed_or_too_large_changes_nothing() {
    let shell = Shell::new().with_variable("PORTENT_TOKEN", "s3cret");
    let (_server, url) = shell.serve();
    let (events, event) = (format!("{url}/api/events"), json_lines(&[item("1", json!({}))]));
    let token = ("Authorization", "Bearer s3cret");
    let code = |url: &str, headers: &[_], body: &str| {
        let (status, failure) = post(url, headers, body);
        format!("{status} {}", failure["code"].as_str().unwrap())
    };
    assert_eq!(code(&events, &[], &event), "401 AUTH_REQUIRED");
    assert_eq!(code(&events, &[("Authorization", "Bearer guess")], &event), "401 AUTH_FAILED");
    assert_eq!(code(&events, &[token, ("Origin", "http://page.test")], &event), "403 CROSS_ORIGIN");
    assert_eq!(code(&format!("{events}?rep=x"), &[token], &event), "400 INVALID_PARAMETER");
    assert_eq!(code(&events, &[token], ""), "400 INVALID_BODY");
    assert_eq!(code(&events, &[token], &"{}\n".repeat(100_001)), "413 TOO_LARGE");
    assert_eq!(code(&format!("{url}/internal/log"), &[token], ""), "401 AUTH_FAILED");
    assert_eq!(shell.rows("log").len() + shell.rows("dead-letters").len(), 0);
    assert_eq!(post(&events, &[token], &event).0, 200);
}
