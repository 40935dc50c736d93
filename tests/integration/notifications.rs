//! Concern signals, posted to a mock of a webhook.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ring::hmac;
use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::events::{finding, item};
use crate::support::mock::{Call, Mock, reply};
use crate::support::{assert_has, column, eventually};

fn posting_to(mock: &Mock, keys: &str) -> Shell {
    let shell = Shell::new();
    shell.write("portent.toml", format!("[[server.notifications]]\nurl_env = 'HOOK'\n{keys}"));
    shell
        .with_variable("PORTENT_CONFIG", "portent.toml")
        .with_variable("HOOK", &format!("{}/hidden-path", mock.url))
}

fn raise(shell: &Shell, issue: &str) {
    shell.ingest(&[item(issue, json!({ "body": null }))]).succeeded();
}

fn calls(mock: &Mock, count: usize) -> Vec<Call> {
    eventually("the posts", || Some(mock.calls()).filter(|it| it.len() >= count))
}

#[test]
fn signals_are_signed_and_arrive_in_order_through_an_outage_and_a_restart() {
    let is_down = Arc::new(AtomicBool::new(true));
    let outage = is_down.clone();
    let mock = Mock::start(move |call| match call.body["issueId"].as_str() {
        Some("unwelcome") => reply(422, &[], Value::Null),
        _ if outage.load(Ordering::Relaxed) => reply(503, &[("retry-after", "1")], Value::Null),
        _ => reply(200, &[], Value::Null),
    });
    let shell = posting_to(&mock, "secret_env = 'SECRET'").with_variable("SECRET", "s3cret");
    raise(&shell, "before");
    let server = shell.serve();
    ["unwelcome", "1", "2"].into_iter().for_each(|issue| raise(&shell, issue));
    calls(&mock, 3);
    drop(server);
    assert!(!shell.read("serve.log").contains("hidden-path"));

    is_down.store(false, Ordering::Relaxed);
    let failed = mock.calls().len();
    let _server = shell.serve();
    let calls = calls(&mock, failed + 2);
    let issues = column(calls.iter().map(|it| &it.body), "issueId");
    assert_eq!((&issues[..3], &issues[failed..]), (&["unwelcome", "1", "1"][..], &["1", "2"][..]));
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"s3cret"), calls[0].text.as_bytes());
    let digits = tag.as_ref().iter().map(|it| format!("{it:02x}")).collect::<Vec<_>>().concat();
    assert_eq!(calls[0].headers["x-portent-signature-256"], format!("sha256={digits}"));
}

#[test]
fn slack_gets_plain_text_of_the_chosen_repository() {
    let mock = Mock::start(|_| reply(200, &[], Value::Null));
    let shell = posting_to(&mock, "format = 'slack'\nrepo = 'Acme/Shop'");
    let _server = shell.serve();
    let hostile = json!({ "title": "<!channel> & <https://example.com|click>" });
    shell
        .ingest(&[
            finding("a", "critical", json!({ "repo": "acme/other" })),
            finding("b", "critical", hostile),
        ])
        .succeeded();
    let text = calls(&mock, 1)[0].body["text"].as_str().unwrap().to_owned();
    assert_has(&text, "severeFinding in acme/shop");
    assert_has(&text, "&lt;!channel&gt; &amp; &lt;https");
}

#[test]
fn a_webhook_with_no_address_stops_the_server_from_starting() {
    let shell = Shell::new();
    shell.write("portent.toml", "[[server.notifications]]\nurl_env = 'HOOK'");
    let ran = shell.run("serve --listen 127.0.0.1:0 --config portent.toml");
    assert_eq!(ran.status, 2);
    assert_has(&ran.stderr, "HOOK, which is not set");
}
