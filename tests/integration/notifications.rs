//! Concern signals, posted to a mock of a webhook.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ring::hmac;
use serde_json::{Value, json};

use crate::support::broker::Namespace;
use crate::support::command::Shell;
use crate::support::events::{finding, item, outcome, settings};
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

#[test]
fn a_dead_webhook_holds_back_nothing_and_the_doctor_names_it_until_it_works() {
    let mock = Mock::start(|call| reply([404, 410, 200][call.number.min(2)], &[], Value::Null));
    let shell = posting_to(&mock, "");
    let _server = shell.serve();
    ["1", "2"].into_iter().for_each(|issue| raise(&shell, issue));
    let doctor = || shell.run("doctor --json");
    eventually("the fault", || {
        doctor().stdout.contains("410 Gone, and has missed 2").then_some(())
    });
    assert_eq!((doctor().status, doctor().stdout.contains("hidden-path")), (1, false));
    raise(&shell, "3");
    eventually("the fault to end", || (doctor().status == 0).then_some(()));
    assert_eq!(column(mock.calls().iter().map(|it| &it.body), "issueId"), ["1", "2", "3"]);
}

#[test]
fn in_slack_a_critical_signal_follows_one_message_for_all_the_warnings_before_it() {
    let mock = Mock::start(|_| reply(200, &[], Value::Null));
    let shell = posting_to(&mock, "format = 'slack'");
    drop(shell.serve());
    let unclear = (0..1200).map(|it| item(&it.to_string(), json!({ "body": null })));
    shell.ingest(&Vec::from_iter(unclear.chain([finding("a", "critical", json!({}))]))).succeeded();
    let _server = shell.serve();
    let calls = calls(&mock, 2);
    let texts = column(calls.iter().map(|it| &it.body), "text");
    assert_has(texts[0], "1,200 signals");
    assert_has(texts[1], "[critical] severeFinding");
}

#[test]
fn an_escalation_and_a_budget_are_posted_with_their_pages() {
    let mock = Mock::start(|_| reply(200, &[], Value::Null));
    let shell = posting_to(&mock, "").with_variable("PORTENT_TOKEN", "secret");
    let _server =
        shell.serve_with("--listen 127.0.0.1:0 --public-url https://portent.example.test/");
    let limits = settings("plan.max_attempts = 1\nbudgets.workspace.day_usd = 1");
    let failure = outcome("A&B", "small", "failure", json!({ "costUsd": 2 }));
    shell.ingest(&[limits, item("A&B", json!({})), failure]).succeeded();
    let posted = |name: &str| {
        eventually(name, || mock.calls().into_iter().find(|it| it.body["name"] == name)).body
    };
    let pages = ["escalation", "budgetLow"].map(|it| posted(it)["url"].clone());
    assert_eq!(
        pages,
        [
            "https://portent.example.test/#/issue?workspace=default&repo=acme%2Fshop&issue=A%26B",
            "https://portent.example.test/#/spending?workspace=default"
        ]
    );
}

#[test]
fn an_escalation_that_was_waiting_at_an_upgrade_is_posted_and_an_earlier_one_is_not_again() {
    let mock = Mock::start(|_| reply(200, &[], Value::Null));
    let mut shell = posting_to(&mock, "");
    let escalate = |shell: &Shell, issue| {
        let events = [item(issue, json!({})), outcome(issue, "small", "failure", json!({}))];
        shell.ingest(&events).succeeded();
    };
    let await_posts = |count| {
        eventually("the escalations", || {
            let calls = mock.calls().into_iter().filter(|it| it.body["name"] == "escalation");
            Some(Vec::from_iter(calls.map(|it| it.body))).filter(|it| it.len() >= count)
        })
    };
    let (server, _) = shell.serve();
    shell.ingest(&[settings("plan.max_attempts = 1")]).succeeded();
    escalate(&shell, "1");
    await_posts(1);
    assert_eq!(server.terminate(), 0);
    escalate(&shell, "2");
    shell.set_variable("PORTENT_LATER_RELEASE", "1");
    let _server = shell.serve();
    assert_eq!(column(&await_posts(2), "issueId"), ["1", "2"]);
}

#[test]
fn the_place_that_format_1_kept_is_gone_on_from() {
    let mock = Mock::start(|_| reply(200, &[], Value::Null));
    let shell = posting_to(&mock, "");
    drop(shell.serve());
    ["1", "2"].into_iter().for_each(|issue| raise(&shell, issue));
    let note = shell.path(".portent/notifications").read_dir().unwrap().next().unwrap().unwrap();
    std::fs::write(note.path(), "1").unwrap();
    let _server = shell.serve();
    assert_eq!(calls(&mock, 1)[0].body["issueId"], "2");
}

#[test]
#[ignore = "needs a broker"]
fn of_two_servers_one_posts_and_the_other_goes_on_from_its_place() {
    let (mut kafka, mock) = (Namespace::json(), Mock::start(|_| reply(200, &[], Value::Null)));
    kafka.config += "[[server.notifications]]\nurl_env = 'HOOK'\n";
    let shells = [(); 2].map(|()| kafka.shell().with_variable("HOOK", &mock.url));
    let (first, _) = shells[0].serve();
    raise(&shells[0], "1");
    calls(&mock, 1);
    let _second = shells[1].serve();
    ["2", "3"].into_iter().for_each(|issue| raise(&shells[1], issue));
    eventually("the second server to know the shared place", || {
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rq", "--include=*.json", "\"signal\":3"]).arg(shells[1].path(".portent"));
        grep.status().unwrap().success().then_some(())
    });
    assert_eq!(first.terminate(), 0);
    raise(&shells[1], "4");
    let calls = eventually("the last post", || {
        Some(mock.calls()).filter(|all| all.iter().any(|it| it.body["issueId"] == "4"))
    });
    assert_eq!(column(calls.iter().map(|it| &it.body), "issueId"), ["1", "2", "3", "4"]);
}

#[test]
#[ignore = "needs a broker"]
fn what_was_not_yet_posted_is_posted_after_an_erasure_moves_the_log() {
    let (mut kafka, mock) = (Namespace::json(), Mock::start(|_| reply(200, &[], Value::Null)));
    kafka.config += "[[server.notifications]]\nurl_env = 'HOOK'\n";
    let shell = kafka.shell().with_variable("HOOK", &mock.url);
    let (server, _) = shell.serve();
    raise(&shell, "1");
    calls(&mock, 1);
    shell.ingest(&[item("erased", json!({}))]).succeeded();
    assert_eq!(server.terminate(), 0);
    raise(&shell, "2");
    let prefix = format!("{}-new", kafka.prefix);
    kafka.shell().text(&format!("erase erased --yes --to-prefix {prefix}"));
    shell.write("portent.toml", kafka.config.replace(&kafka.prefix, &prefix));
    let _server = shell.serve();
    eventually("the post", || {
        mock.calls().iter().any(|it| it.body["issueId"] == "2").then_some(())
    });
}
