//! Issues from GitHub, JIRA, Linear, a roadmap and plain text, and the ways they break importers.

use portent::adapters::{Format, Options};
use portent::processors::query::{ExplainIssue, IssueKey, ListIssues};
use serde_json::{Value, json};

use crate::support::adapted::*;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{CLEAR_BODY, REPO, with};
use crate::support::{assert_has, column};

fn standing(driver: &Driver) -> [Value; 2] {
    let row = &driver.view::<ListIssues>()[0];
    [row["state"].clone(), row["title"].clone()]
}

#[test]
fn each_tracker_opens_edits_closes_reopens_and_deletes_an_issue() {
    let github = |action, on, title, is_closed| {
        let fields = json!({ "title": title, "updated_at": day(on), "state": if is_closed { "closed" } else { "open" } });
        github_webhook(
            if action == "remove" { "deleted" } else { "edited" },
            "issue",
            github_issue(1, fields),
        )
    };
    let jira = |action, on, title, is_closed| {
        let status = json!({ "name": "Erledigt", "statusCategory": { "key": if is_closed { "done" } else { "new" } } });
        let issue =
            jira_issue("CORE-1", json!({ "summary": title, "updated": day(on), "status": status }));
        let kind = if action == "remove" { "jira:issue_deleted" } else { "jira:issue_updated" };
        json!({ "webhookEvent": kind, "timestamp": 1_741_165_200_000u64, "issue": issue })
    };
    let linear = |action, on, title, is_closed| {
        let state =
            json!({ "name": "Shipped", "type": if is_closed { "completed" } else { "started" } });
        let fields = json!({ "identifier": null, "team": { "key": "WEB" }, "number": 1, "title": title, "updatedAt": day(on), "state": state });
        json!({ "action": action, "type": "Issue", "createdAt": day(on), "data": linear_issue(1, fields) })
    };
    type Webhook = fn(&'static str, u32, &'static str, bool) -> Value;
    for webhook in [github as Webhook, jira, linear] {
        let driver = Driver::embedded();
        let send = |action, on, title, is_closed| {
            driver.send(&events_of(&webhook(action, on, title, is_closed)))
        };
        assert_eq!(send("create", 1, "First", false)[0]["action"], "dispatch-local");
        assert_eq!(send("update", 2, "Second", false)[0]["title"], "Second");
        assert!(
            send("update", 3, "Second", true).is_empty(),
            "a closed issue must not be dispatched"
        );
        assert_eq!(standing(&driver), ["closed", "Second"]);
        assert_eq!(send("update", 4, "Again", false)[0]["title"], "Again");
        send("remove", 5, "Again", false);
        assert!(send("update", 2, "A late edit", false).is_empty());
        assert_eq!(standing(&driver), [json!("deleted"), Value::Null]);
    }
}

#[test]
fn an_issue_is_the_same_event_from_a_webhook_a_rest_page_gh_and_graphql() {
    let rest = github_issue(7, json!({}));
    let gh = json!({
        "number": 7, "title": rest["title"], "body": CLEAR_BODY, "state": "OPEN", "labels": [{ "name": "bug" }],
        "author": { "login": "reporter" }, "createdAt": day(1),
        "url": rest["html_url"], "updatedAt": day(1), "closedAt": "0001-01-01T00:00:00Z",
    });
    let node = with(gh.clone(), json!({ "labels": { "edges": [{ "node": { "name": "bug" } }] } }));
    let expected = [json!({
        "type": "work_item", "workspace": "", "repo": REPO, "time": day(1), "issueId": "7", "title": rest["title"],
        "body": CLEAR_BODY, "labels": ["bug"], "source": "github", "url": rest["html_url"], "omitted": ["assignees", "comments", "blockedBy"],
        "author": "reporter", "createdAt": day(1),
    })];
    for form in [
        github_webhook("opened", "issue", rest.clone()),
        json!([rest]),
        json!([[rest]]),
        json!({ "total_count": 1, "items": [rest] }),
        json!([gh]),
        json!({ "data": { "repository": { "issues": { "nodes": [node] } } } }),
    ] {
        let mut events = events_of(&form);
        events[0].as_object_mut().unwrap().remove("change");
        assert_eq!(events, expected, "{form}");
    }
}

#[test]
fn a_null_body_and_a_huge_one_are_taken_among_ordinary_issues() {
    let bodies = [Value::Null, "é".repeat(200_000).into(), CLEAR_BODY.into()];
    let page: Value = (1..)
        .zip(&bodies)
        .map(|(number, body)| github_issue(number, json!({ "body": body })))
        .collect();
    let (driver, events) = (Driver::embedded(), events_of(&page));
    assert_eq!(Vec::from_iter(events.iter().map(|it| it["body"].clone())), bodies);
    assert_eq!(driver.receipt(&events).accepted, 3);
}

#[test]
fn a_redelivered_webhook_changes_nothing() {
    let (driver, events) = (
        Driver::embedded(),
        events_of(&github_webhook("opened", "issue", github_issue(1, json!({})))),
    );
    driver.send(&events);
    let again = driver.receipt(&events);
    assert_eq!((again.accepted, again.duplicates, again.outputs.len()), (0, 1, 0));
}

#[test]
fn webhooks_of_one_second_give_the_same_result_in_either_order() {
    let hook =
        |action, fields| events_of(&github_webhook(action, "issue", github_issue(1, fields)));
    let labelled = || hook("labeled", json!({ "labels": ["security"] }));
    for (other, state, concerns) in [
        (hook("opened", json!({})), "open", 1),
        (hook("closed", json!({ "state": "closed" })), "closed", 0),
    ] {
        for events in [[other.clone(), labelled()], [labelled(), other]] {
            let driver = Driver::embedded();
            driver.send(&events.concat());
            let issue = driver.view::<ListIssues>().remove(0);
            assert_eq!(
                (issue["state"].as_str(), issue["concerns"].as_array().unwrap().len()),
                (Some(state), concerns)
            );
        }
    }
    let outputs =
        Driver::embedded().send(&[hook("opened", json!({})), hook("labeled", json!({}))].concat());
    assert_eq!(outputs.len(), 1, "one act is dispatched once");
}

#[test]
fn deleting_a_comment_does_not_delete_its_issue_and_a_transfer_moves_it() {
    let deleted = with(
        github_webhook("deleted", "issue", github_issue(1, json!({}))),
        json!({ "comment": { "body": "+1" } }),
    );
    assert_eq!(events_of(&deleted), [Value::Null; 0]);
    let changes = json!({ "changes": { "new_issue": github_issue(9, json!({})), "new_repository": { "full_name": "acme/till" } } });
    let events = events_of(&with(
        github_webhook("transferred", "issue", github_issue(1, json!({}))),
        changes,
    ));
    assert_eq!(
        ["type", "repo", "movedFrom"].map(|it| column(&events, it)),
        [["work_item"], ["acme/till"], ["acme/shop#1"]]
    );
}

#[test]
fn a_listing_that_leaves_fields_out_says_so_and_erases_nothing() {
    let driver = Driver::embedded();
    driver.send(&events_of(&github_issue(1, json!({ "labels": [{ "name": "scope:quick-fix" }] }))));
    let listing = json!([{ "number": 1, "title": "Renamed" }]);
    assert_has(&adapt_json(&listing).warnings[0], "add body to --json");
    let assessment = &driver.send(&events_of(&listing))[0];
    assert_eq!([&assessment["title"], &assessment["tier"]], ["Renamed", "quick-fix"]);
    assert_eq!(assessment["spec"]["summary"], CLEAR_BODY);
    driver.send(&[json!({ "type": "issue_closed", "repo": REPO, "issueId": "1" })]);
    assert!(driver.send(&events_of(&listing)).is_empty(), "it does not say that the issue is open");
}

#[test]
fn one_page_of_several_says_so_and_the_last_or_only_one_does_not() {
    let [jira, github, linear] =
        [jira_issue("CORE-1", json!({})), github_issue(1, json!({})), linear_issue(1, json!({}))];
    let connection =
        |more: bool, node: &Value| json!({ "nodes": [node], "pageInfo": { "hasNextPage": more } });
    let with_more_labels =
        linear_issue(1, json!({ "labels": connection(true, &json!({ "name": "a" })) }));
    let link = |relation| {
        format!(
            "HTTP/2.0 200 OK\r\nLink: <https://api.github.com/issues?after=Y3Vy>; rel=\"{relation}\"\r\n\r\n[{github}]"
        )
    };
    let pages = [
        (json!({ "issues": [jira], "nextPageToken": "abc" }).to_string(), "nextPageToken"),
        (json!({ "issues": [jira], "startAt": 50, "total": 51 }).to_string(), "1 issue of 51"),
        (json!({ "issues": [jira] }).to_string(), ""),
        (json!({ "issues": [jira], "isLast": true, "total": 1 }).to_string(), ""),
        (
            json!({ "data": { "issues": connection(true, &linear) } }).to_string(),
            "true for issues,",
        ),
        (
            json!({ "data": { "issues": connection(false, &with_more_labels) } }).to_string(),
            "labels of an issue",
        ),
        (json!({ "data": { "issues": connection(false, &linear) } }).to_string(), ""),
        (json!({ "total_count": 1200, "items": [github] }).to_string(), "1 entry of 1200"),
        (json!(vec![&github; 100]).to_string(), "exactly 100 issues"),
        (json!(vec![&github; 99]).to_string(), ""),
        (link("next"), "Link header"),
        (link("prev"), ""),
    ];
    for (page, said) in pages {
        let Adapted { events, faults, warnings } = adapt("page", &page);
        assert_eq!(
            (events[0]["type"].as_str(), faults.len(), warnings.len()),
            (Some("work_item"), 0, usize::from(!said.is_empty())),
            "{page}"
        );
        warnings.iter().for_each(|warning| {
            [said, "one page of several"].iter().for_each(|part| assert_has(warning, part))
        });
    }
}

#[test]
fn a_jira_page_of_bare_ids_or_of_nothing_or_an_error_is_not_taken_for_issues() {
    let page =
        adapt_json(&json!({ "issues": [{ "id": "10001" }, jira_issue("CORE-2", json!({}))] }));
    assert_eq!(column(&page.events, "issueId"), ["CORE-2"]);
    assert_has(&page.faults[0], "page.json:1, entry 1: fields: is absent");
    assert_has(&adapt_json(&json!({ "issues": [], "total": 0 })).warnings[0], "credentials");
    assert_has(
        &adapt_json(&json!({ "errorMessages": ["Gone"] })).faults[0],
        "error message, not an issue: Gone",
    );
    assert_has(
        &adapt_json(&json!({ "errors": [{ "message": "Rate limited" }] })).faults[0],
        "Rate limited",
    );
}

#[test]
fn adf_becomes_markdown_and_an_offset_needs_no_colon() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let holding = |kind: &str, content: Value| json!({ "type": kind, "content": content });
    let paragraph = |words| holding("paragraph", json!([text(words)]));
    let document = holding(
        "doc",
        json!([
            with(holding("heading", json!([text("Steps")])), json!({ "attrs": { "level": 2 } })),
            holding(
                "orderedList",
                json!([holding(
                    "listItem",
                    json!([
                        paragraph("Open"),
                        holding(
                            "bulletList",
                            json!([holding("listItem", json!([paragraph("twice")]))])
                        )
                    ])
                )])
            ),
            holding(
                "paragraph",
                json!([{ "type": "mention", "attrs": { "text": "@ops" } }, text(" see "), with(text("total()"), json!({ "marks": [{ "type": "code" }] }))])
            ),
            with(
                holding("codeBlock", json!([text("a = 1")])),
                json!({ "attrs": { "language": "python" } })
            ),
            holding(
                "table",
                json!([holding(
                    "tableRow",
                    json!([
                        holding("tableCell", json!([paragraph("x")])),
                        holding("tableCell", json!([paragraph("y")]))
                    ])
                )])
            ),
            holding("notInventedYet", json!([paragraph("Kept")])),
        ]),
    );
    let fields = json!({ "description": document, "comment": { "comments": [{ "body": holding("doc", json!([paragraph("Me too")])) }] } });
    let event = &events_of(&json!({ "issues": [jira_issue("CORE-1", fields)] }))[0];
    assert_eq!(
        event["body"],
        "## Steps\n\n1. Open\n  - twice\n\n@ops see `total()`\n\n```python\na = 1\n```\n\n| x | y |\n\nKept"
    );
    assert_eq!(
        [&event["comments"][0], &event["time"], &event["taskType"]],
        ["Me too", &day(1), "bugfix"]
    );
}

#[test]
fn a_roadmap_issue_and_one_written_by_hand_are_read() {
    let roadmap = json!({ "id": "i9", "identifier": "CORE-9", "title": "Add tax", "state": "planned", "spec": "tax.md", "blockedBy": [{ "id": "i2" }] });
    let event = &events_of(&roadmap)[0];
    assert_eq!(
        [&event["issueId"], &event["hasSpec"], &event["linkedItems"]],
        [&json!("CORE-9"), &json!(true), &json!(["i2"])]
    );

    let note = adapt(
        "bug.md",
        "\n# Totals are wrong\r\nLabels: bug, scope:quick-fix\r\n\r\n{\"total\": -1}\r\n",
    )
    .events;
    let same = events_of(
        &json!({ "title": "Totals are wrong", "description": "{\"total\": -1}", "labels": ["bug", "scope:quick-fix"] }),
    );
    assert_eq!([with(note[0].clone(), json!({ "repo": REPO }))], *same);
    let template = "---\ntitle: Totals are wrong\nlabels: bug, scope:quick-fix\n---\n<!-- Say what happened -->\n{\"total\": -1}  \n";
    assert_eq!(adapt("bug.md", template).events, note);
    assert_has(&adapt("stdin", "Totals are wrong").faults[0], "--format manual");
    let options =
        Options { format: Format::Manual, issue: Some("N-1".into()), ..Options::default() };
    assert_eq!(adapt_with("stdin", "Totals are wrong", &options).events[0]["issueId"], "N-1");
}

#[test]
fn a_project_gets_its_repository_from_the_config_or_the_flag_and_is_refused_with_neither() {
    let shell = Shell::new();
    shell.write("portent.toml", "[adapters.repos]\nCORE = 'acme/core'");
    shell.write(
        "issues.json",
        json!([jira_issue("CORE-1", json!({})), linear_issue(1, json!({}))]).to_string(),
    );
    let refused = shell.run("ingest issues.json --config portent.toml");
    assert_eq!(refused.status, 1);
    assert_has(
        &refused.stderr,
        "issues.json:1: repo: is required; give it in the event or with --repo",
    );
    assert_eq!(
        column(&shell.rows("ingest issues.json --config portent.toml --repo acme/web"), "repo"),
        ["acme/web"]
    );
    assert_eq!(column(&shell.rows("issues"), "repo"), ["acme/core", "acme/web"]);
}

#[test]
fn a_webhook_can_be_posted_as_it_is() {
    let shell = Shell::new();
    let (_server, url) = shell.serve();
    let post =
        |body: Value| crate::server::post(&format!("{url}/api/events"), &[], &body.to_string());
    assert_eq!(post(json!({ "zen": "Keep it logically awesome.", "hook_id": 1 })).0, 200);
    let (status, receipt) = post(github_webhook(
        "opened",
        "pull_request",
        github_issue(3, json!({ "head": { "ref": "fix" } })),
    ));
    assert_eq!((status, &receipt["outputs"][0]["isPullRequest"]), (200, &json!(true)));
}

#[test]
fn an_issue_that_arrives_closed_can_still_be_explained() {
    let driver = Driver::embedded();
    assert_eq!(
        driver.receipt(&events_of(&github_issue(1, json!({ "state": "closed" })))).closed,
        1
    );
    let explanation = &driver.query(ExplainIssue(IssueKey { repo: None, issue: "1".into() }))[0];
    assert_eq!(
        [&explanation["isOpen"], &explanation["assessment"]["title"]],
        [&json!(false), &json!("Fix the total")]
    );
}

#[test]
fn each_tracker_gives_its_assignees_and_open_blockers_or_says_that_it_has_left_them_out() {
    let elsewhere =
        json!({ "number": 4, "state": "open", "html_url": "https://github.com/acme/api/issues/4" });
    let github = github_issue(
        1,
        json!({
            "assignees": [{ "login": "maintainer" }, { "login": "Copilot", "type": "Bot" }],
            "blocked_by": [github_issue(2, json!({})), github_issue(3, json!({ "state": "closed" })), elsewhere],
        }),
    );
    let link = |way: &str, key: &str, category: &str| {
        let other = json!({ "key": key, "fields": { "status": { "statusCategory": { "key": category } } } });
        json!({ "type": { "name": "Blocks", "inward": "is blocked by", "outward": "blocks" }, way: other })
    };
    let links = [
        link("inwardIssue", "CORE-2", "new"),
        link("inwardIssue", "CORE-3", "done"),
        link("outwardIssue", "CORE-4", "new"),
    ];
    let jira = jira_issue(
        "CORE-1",
        json!({ "assignee": { "displayName": "maintainer" }, "issuelinks": links }),
    );
    let relation = |kind, id, state| json!({ "type": kind, "issue": { "identifier": id, "state": { "type": state } } });
    let relations = [
        relation("blocks", "WEB-2", "started"),
        relation("blocks", "WEB-3", "completed"),
        relation("related", "WEB-4", "started"),
    ];
    let linear = linear_issue(
        1,
        json!({ "assignee": { "name": "maintainer" }, "inverseRelations": { "nodes": relations } }),
    );
    let export = "Issue key,Summary,Assignee,Inward issue link (Blocks)\nCORE-1,Add a cart,maintainer,CORE-2\n";
    for (event, expected) in [
        (events_of(&github), json!([["maintainer", "Copilot[bot]"], ["2", "acme/api#4"]])),
        (events_of(&jira), json!([["maintainer"], ["CORE-2"]])),
        (events_of(&linear), json!([["maintainer"], ["WEB-2"]])),
        (adapt("export.csv", export).events, json!([["maintainer"], ["CORE-2"]])),
    ] {
        assert_eq!(json!([event[0]["assignees"], event[0]["blockedBy"]]), expected);
    }
    for silent in
        [github_issue(1, json!({})), jira_issue("CORE-1", json!({})), linear_issue(1, json!({}))]
    {
        let omitted = events_of(&silent)[0]["omitted"].to_string();
        assert!(omitted.contains("assignees") && omitted.contains("blockedBy"), "{omitted}");
    }
}

#[test]
fn a_label_goes_only_if_a_webhook_of_its_second_says_that_it_was_removed() {
    let hook = |action, label: &str, labels: &[&str]| {
        let issue = github_issue(1, json!({ "labels": labels }));
        events_of(&with(
            github_webhook(action, "issue", issue),
            json!({ "label": { "name": label } }),
        ))
    };
    for (one, other, action) in [
        (
            hook("labeled", "bug", &["bug"]),
            hook("labeled", "security", &["bug", "security"]),
            "needs-human",
        ),
        (
            hook("unlabeled", "triage", &[]),
            hook("labeled", "security", &["security"]),
            "needs-human",
        ),
        (
            hook("labeled", "bug", &["bug", "security"]),
            hook("unlabeled", "security", &["bug"]),
            "dispatch-local",
        ),
    ] {
        for events in [[one.clone(), other.clone()], [other, one]] {
            let driver = Driver::embedded();
            driver.send(&events.concat());
            assert_eq!(driver.view::<ListIssues>()[0]["action"], action, "{events:?}");
        }
    }
}

#[test]
fn linears_comments_are_put_in_order_and_an_organisations_webhook_is_passed_over() {
    let comments = [2, 1].map(|it| json!({ "body": it.to_string(), "createdAt": day(it) }));
    assert_eq!(
        events_of(&linear_issue(1, json!({ "comments": { "nodes": comments } })))[0]["comments"],
        json!(["1", "2"])
    );
    assert_eq!(
        events_of(&json!({ "action": "added", "organization": {}, "sender": {} })),
        [Value::Null; 0]
    );
}
