//! `sync jira`, against mocks of Cloud and of Data Center.

use axum::response::Response;
use serde_json::{Value, json};

use crate::support::adapted::jira_issue;
use crate::support::command::Shell;
use crate::support::events::CLEAR_BODY;
use crate::support::mock::{Call, Mock, ok, reply};
use crate::support::{assert_has, column, eventually};

fn issues(numbers: std::ops::Range<u32>) -> Value {
    let description = json!({ "type": "doc", "version": 1, "content": [{ "type": "paragraph", "content": [{ "type": "text", "text": CLEAR_BODY }] }] });
    numbers
        .map(|it| jira_issue(&format!("CORE-{it}"), json!({ "description": description })))
        .collect()
}

fn cloud(call: &Call) -> Response {
    match (&*call.path, call.parameter("nextPageToken")) {
        ("/rest/api/2/serverInfo", _) => ok(json!({ "deploymentType": "Cloud" })),
        ("/rest/api/3/myself", _) => ok(json!({ "timeZone": "America/New_York" })),
        ("/rest/api/3/project/search", _) => {
            ok(json!({ "values": [{ "key": "CORE" }], "isLast": true }))
        }
        ("/rest/api/3/search/jql", _) if call.parameter("fields").is_none() => {
            ok(json!({ "issues": [{ "id": "10001" }] }))
        }
        ("/rest/api/3/search/jql", None) => {
            ok(json!({ "issues": issues(1..3), "nextPageToken": "a+b=" }))
        }
        // The last page has neither a token nor `isLast`.
        ("/rest/api/3/search/jql", Some("a+b=")) => ok(json!({ "issues": issues(3..4) })),
        _ if call.method == "PUT" => reply(204, &[], Value::Null),
        _ => reply(410, &[], json!({ "errorMessages": ["The requested API has been removed."] })),
    }
}

fn shell_for(mock: &Mock) -> Shell {
    Shell::new().with_variable("JIRA_URL", &mock.url).with_variable("JIRA_API_TOKEN", "key")
}

#[test]
fn cloud_is_paged_by_token_from_a_time_that_has_no_zone() {
    let mock = Mock::start(cloud);
    let shell = shell_for(&mock).with_variable("JIRA_EMAIL", "me@example.com");
    shell.text("sync jira --repo acme/shop --label");
    let rows = shell.rows("issues");
    assert_eq!(
        (column(&rows, "repo"), column(&rows, "action")),
        (vec!["acme/shop"; 3], vec!["dispatch-local"; 3])
    );
    assert_eq!(shell.rows("log")[0]["body"], CLEAR_BODY);
    assert_eq!(mock.calls()[0].headers["authorization"], "Basic bWVAZXhhbXBsZS5jb206a2V5");
    let edits = mock.calls_to("/issue/10001");
    assert_eq!(
        (edits.len(), &edits[0].body["update"]["labels"]),
        (3, &json!([{ "add": "portent:dispatch-local" }]))
    );

    shell.text("sync jira core --repo acme/shop");
    // Five minutes before 18:00 at +0900.
    let expected = "project = \"CORE\" AND updated >= 1740819300000 ORDER BY updated DESC";
    assert_eq!(mock.calls_to("/jql").pop().unwrap().parameter("jql"), Some(expected));
    assert_eq!(shell.rows("log").len(), 3);
}

#[test]
fn data_center_is_paged_by_offset_in_pages_of_its_own_size() {
    let mock = Mock::start(|call| match &*call.path {
        "/rest/api/2/search" => {
            let start = call.parameter("startAt").map_or(0, |it| it.parse().unwrap());
            ok(
                json!({ "startAt": start, "maxResults": 2, "total": 5, "issues": issues(start..5.min(start + 2)) }),
            )
        }
        _ => ok(json!({ "deploymentType": "Server" })),
    });
    let shell = shell_for(&mock);
    shell.text("sync jira CORE");
    assert_eq!(column(&shell.rows("issues"), "repo"), ["jira/core"; 5]);
    assert_eq!(mock.calls()[0].headers["authorization"], "Bearer key");
}

#[test]
fn wrong_credentials_are_not_taken_for_an_empty_project() {
    let denials: [fn() -> Response; 2] = [
        || reply(401, &[], Value::Null),
        || reply(200, &[("x-seraph-loginreason", "AUTHENTICATED_FAILED")], json!({})),
    ];
    for denial in denials {
        let mock = Mock::start(move |call| {
            if call.path.ends_with("/myself") { denial() } else { ok(json!({ "issues": [] })) }
        });
        let ran = shell_for(&mock).run("sync jira CORE");
        assert_eq!(ran.status, 2);
        assert_has(&ran.stderr, "JIRA_EMAIL");
    }
}

#[test]
fn a_token_that_leads_to_its_own_page_ends_the_pass() {
    let mock = Mock::start(|call| match call.path.ends_with("/jql") {
        true => ok(json!({ "issues": issues(1..2), "nextPageToken": "same" })),
        false => cloud(call),
    });
    assert_has(&shell_for(&mock).run("sync jira CORE").stderr, "the same page again");
}

#[test]
fn issues_that_are_given_a_repository_later_leave_the_invented_one() {
    let shell = shell_for(&Mock::start(cloud));
    shell.text("sync jira");
    shell.text("sync jira --repo acme/shop");
    let rows = shell.rows("issues");
    assert_eq!(column(rows.iter().filter(|it| it["state"] == "open"), "repo"), ["acme/shop"; 3]);
    assert_eq!(shell.rows("issues --issue acme/shop#CORE-1").len(), 1);
}

#[test]
fn a_watch_outlasts_an_outage_at_its_start_but_not_a_wrong_url() {
    let mock = Mock::start(|call| match call.number {
        0..4 => reply(503, &[("retry-after", "0")], Value::Null),
        _ if call.path.starts_with("/browse") => reply(404, &[], Value::Null),
        _ => cloud(call),
    });
    let shell = shell_for(&mock);
    let _watch = shell.spawn("sync jira --watch --interval 1", "watch.log");
    eventually("the issues", || shell.read("watch.log").contains("Read 3").then_some(()));
    let ran = shell.run(&format!("sync jira --watch --url {}/browse/CORE-1", mock.url));
    assert_eq!(ran.status, 2);
    assert_has(&ran.stderr, "the root of the site");
}

#[test]
fn jiras_reason_for_a_refusal_is_shown() {
    let refusal =
        json!({ "errorMessages": [], "errors": { "project": "There is none so called" } });
    let mock = Mock::start(move |call| {
        if call.path.contains("/search") { reply(400, &[], refusal.clone()) } else { cloud(call) }
    });
    assert_has(&shell_for(&mock).run("sync jira CORE").stderr, "project: There is none so called");
}
