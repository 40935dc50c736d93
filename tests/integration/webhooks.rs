//! Signed deliveries, in each tracker's way.

use portent::runtime::{Stream, Submission};
use ring::hmac;
use serde_json::json;

use crate::support::adapted::{github_issue, github_webhook, jira_issue, linear_issue};
use crate::support::client::Client;
use crate::support::command::{Background, Shell};
use crate::support::driver::{Driver, submission};
use crate::support::events::item;
use crate::support::{assert_has, column};

/// The secret of the example in GitHub's documentation.
const SECRET: &str = "It's a Secret to Everybody";

fn listening() -> (Shell, Background, Client) {
    let variables = [
        ("HOOK", SECRET),
        ("SECOND", "other"),
        ("PORTENT_TOKEN", "unused"),
        ("PORTENT_CONFIG", "portent.toml"),
    ];
    let shell = variables
        .iter()
        .fold(Shell::new(), |shell, (name, value)| shell.with_variable(name, value));
    let hooks = "server.webhooks = [
        { tracker = 'github', secret_env = 'HOOK' },
        { tracker = 'github', secret_env = 'SECOND', workspace = 'second' },
        { tracker = 'jira', secret_env = 'HOOK', repo = 'acme/core' },
        { tracker = 'linear', secret_env = 'HOOK' },
    ]";
    shell.write("portent.toml", hooks);
    let (server, url) = shell.serve();
    (shell, server, Client::new(&url))
}

fn signature(secret: &str, body: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
    tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn only_a_signed_delivery_is_taken_and_a_redelivery_changes_nothing() {
    let (shell, _server, client) = listening();
    let timeless = jira_issue("CORE-1", json!({ "updated": null }));
    for (tracker, header, prefix, body) in [
        (
            "github",
            "X-Hub-Signature-256",
            "sha256=",
            github_webhook("opened", "issue", github_issue(1, json!({}))),
        ),
        (
            "jira",
            "X-Hub-Signature",
            "sha256=",
            json!({ "webhookEvent": "jira:issue_created", "issue": timeless }),
        ),
        (
            "linear",
            "Linear-Signature",
            "",
            json!({ "action": "create", "type": "Issue", "data": linear_issue(1, json!({})) }),
        ),
    ] {
        let (path, body) = (format!("/api/webhooks/{tracker}"), body.to_string());
        let signed = |secret| client.with(header, &format!("{prefix}{}", signature(secret, &body)));
        let route = &format!("POST {path}");
        assert_has(&client.failure(route, &body), "401 AUTH_REQUIRED");
        for (sender, body) in [
            (signed("guess"), body.clone()),
            (signed(SECRET), format!("{body} ")),
            (client.with(header, prefix), body.clone()),
        ] {
            assert_has(&sender.failure(route, body), "401 AUTH_FAILED");
        }
        let [first, second] = [(); 2].map(|()| signed(SECRET).post(&path, &body));
        assert_eq!(
            (&first["accepted"], &first["outputs"], &second["accepted"], &second["duplicates"]),
            (&json!(1), &json!([]), &json!(0), &json!(1)),
            "{tracker}"
        );
    }
    assert_eq!(column(&shell.rows("outputs"), "repo"), ["acme/shop", "acme/core", "linear/WEB"]);
}

#[test]
fn the_secret_chooses_the_workspace_and_githubs_form_and_ping_are_understood() {
    let (shell, _server, client) = listening();
    let deliver = |secret, body: &str| {
        client
            .with("X-Hub-Signature-256", &format!("sha256={}", signature(secret, body)))
            .post("/api/webhooks/github", body)
    };
    let payload = github_webhook("opened", "issue", github_issue(1, json!({}))).to_string();
    deliver(
        "other",
        &form_urlencoded::Serializer::new(String::new()).append_pair("payload", &payload).finish(),
    );
    assert_eq!(column(&shell.rows("outputs"), "workspace"), ["second"]);
    assert_eq!(deliver(SECRET, r#"{"zen":"Keep it simple.","hook_id":1}"#)["refused"], json!([]));

    let documented = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let receipt = client
        .with("X-Hub-Signature-256", documented)
        .post("/api/webhooks/github", "Hello, World!");
    assert_eq!(receipt["refused"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_hurried_submission_returns_once_it_is_durable_though_nothing_has_processed_it() {
    let driver = Driver::kafka();
    let hurried = Submission { is_hurried: true, ..submission([item("1", json!({})).to_string()]) };
    assert_eq!(driver.log.submit(&hurried).unwrap().accepted, 1);
    assert_eq!([Stream::Journal, Stream::Outputs].map(|it| driver.read(it).len()), [1, 0]);
}
