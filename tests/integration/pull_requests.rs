//! Agents' pull requests as outcomes.

use portent::adapters::Options;
use portent::processors::query::{ListEffectiveness, ListPersonas};
use portent::runtime::config::Config;
use serde_json::{Value, json};

use crate::support::adapted::*;
use crate::support::column;
use crate::support::driver::Driver;
use crate::support::events::{REPO, item, with};

const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

fn pull(number: u32, more: Value) -> Value {
    let fields = json!({
        "state": "closed", "body": "Fixes #1", "user": { "login": "Copilot" }, "head": { "ref": "work" },
        "closed_at": day(2), "merged_at": day(2), "updated_at": day(2), "merge_commit_sha": SHA,
    });
    github_webhook("closed", "pull_request", github_issue(number, with(fields, more)))
}

fn record(driver: &Driver) -> [Value; 2] {
    let copilot = &driver.view::<ListPersonas>()[0];
    [copilot["successes"].clone(), copilot["failures"].clone()]
}

#[test]
fn closed_unmerged_is_a_failure_until_the_same_pull_request_is_merged() {
    let driver = Driver::embedded();
    driver.send(&[item("1", json!({ "files": ["src/cart.rs"], "time": day(1) }))]);
    let outputs = driver.send(&events_of(&pull(2, json!({ "merged_at": null }))));
    assert_eq!(
        (column(&outputs, "type"), record(&driver)),
        (vec!["retry_advice"], [json!(0), json!(1)])
    );

    driver.send(&events_of(&pull(
        2,
        json!({ "state": "open", "merged_at": null, "updated_at": day(3) }),
    )));
    driver.send(&events_of(&pull(2, json!({ "merged_at": day(4), "updated_at": day(4) }))));
    assert_eq!(record(&driver), [1, 0]);
    // A webhook lists no files, so the outcome counts for its issue's.
    assert_eq!(
        column(&driver.view::<ListEffectiveness>(), "system"),
        ["file:src/cart.rs", "module:src"]
    );
}

#[test]
fn a_later_webhook_keeps_the_files_that_a_listing_gave() {
    let driver = Driver::embedded();
    driver.send(&events_of(&pull(2, json!({ "files": [{ "path": "db.rs" }] }))));
    driver.send(&events_of(&pull(2, json!({ "updated_at": day(3) }))));
    assert_eq!(column(&driver.view::<ListEffectiveness>(), "system"), ["file:db.rs", "module:."]);
}

#[test]
fn a_revert_turns_the_success_into_a_failure_whichever_arrives_first() {
    let by_a_person = |more| {
        pull(
            3,
            with(
                json!({ "user": { "login": "maintainer" }, "merged_at": day(5), "body": null }),
                more,
            ),
        )
    };
    let push = |branch: &str| {
        let commit = json!({ "message": format!("Revert \"Fix\"\n\nThis reverts commit {SHA}."), "timestamp": day(5) });
        json!({ "ref": format!("refs/heads/{branch}"), "commits": [commit], "sender": {}, "repository": { "full_name": REPO, "default_branch": "main" } })
    };
    let cases = [
        (by_a_person(json!({ "body": "Reverts acme/shop#2" })), [0, 1]),
        (by_a_person(json!({ "head": { "ref": "revert-2-work" } })), [0, 1]),
        (by_a_person(json!({ "body": "This reverts commit 01234567." })), [0, 1]),
        (
            by_a_person(
                json!({ "body": "Reverts #2", "base": { "ref": "release", "repo": { "default_branch": "main" } } }),
            ),
            [1, 0],
        ),
        (push("main"), [0, 1]),
        (push("experiment"), [1, 0]),
        (by_a_person(json!({ "body": "Reverts acme/shop#2", "merged_at": null })), [1, 0]),
        (by_a_person(json!({ "body": "Reverts other/repo#2" })), [1, 0]),
    ];
    for (revert, expected) in cases {
        // The merged pull request comes again last, as in a later listing.
        let (merged, relisted) =
            (pull(2, json!({})), pull(2, json!({ "labels": [], "updated_at": day(6) })));
        for order in [[&merged, &revert, &relisted], [&revert, &merged, &merged]] {
            let driver = Driver::embedded();
            driver.send(&order.map(events_of).concat());
            assert_eq!(record(&driver), expected, "{revert}");
        }
    }
}

#[test]
fn the_persona_comes_from_labels_branches_and_authors() {
    let config = "[adapters]\nauthors = { 'our-bot' = 'ours' }\nlabels = { 'agent:opus' = 'opus', 'by-hand' = '' }\n\
        branches = { 'ai/' = 'any', 'ai/big/' = 'big' }";
    let options =
        Options { config: Config::from_toml(config).unwrap().adapters, ..Options::default() };
    for (author, branch, label, persona) in [
        ("app/copilot-swe-agent", "work", "", "copilot"),
        ("devin-ai-integration[bot]", "work", "", "devin"),
        ("maintainer", "codex/fix-total", "", "codex"),
        ("claude", "work", "", "-"),
        ("our-bot[bot]", "work", "", "ours"),
        ("our-bot[bot]", "ai/big/total", "", "big"),
        ("Copilot", "ai/total", "Agent:Opus", "opus"),
        ("maintainer", "claude/total", "by-hand", "-"),
    ] {
        let pull = pull(
            2,
            json!({ "user": { "login": author }, "head": { "ref": branch }, "labels": [label] }),
        );
        let events = adapt_with("hook", pull.to_string(), &options).events;
        assert_eq!(column(&events, "persona").pop(), Some(persona), "{author} {branch}");
    }
}

#[test]
fn the_outcome_is_for_each_issue_that_the_pull_request_closes() {
    let reference = json!([{ "number": 8, "url": format!("https://github.com/{REPO}/issues/8") }]);
    for (fields, issues) in [
        (json!({ "body": "CLOSES: #4, and resolves acme/shop#5. See #6." }), "4 5"),
        (json!({ "body": "Fixed https://github.com/acme/shop/issues/7" }), "7"),
        (json!({ "body": "Fixes CORE-42 and fixes UTF-8 input" }), "CORE-42"),
        (json!({ "body": "", "closingIssuesReferences": reference }), "8"),
        (json!({ "body": "", "title": "[WEB-3] Mend the total" }), "WEB-3"),
        (json!({ "body": "", "head": { "ref": "claude/issue-12-20250301" } }), "12"),
        (json!({ "body": "<!-- Fixes #123 --> prefixes #3, fixes other/repo#9" }), "2"),
    ] {
        assert_eq!(column(&events_of(&pull(2, fields))[1..], "issueId").join(" "), issues);
    }
}

#[test]
fn a_listing_that_does_not_say_whether_it_was_merged_is_no_failure() {
    let listed = |link| {
        github_issue(
            2,
            json!({ "state": "closed", "user": { "login": "Copilot" }, "pull_request": link }),
        )
    };
    let silent = adapt_json(&listed(json!({ "url": "u" })));
    assert_eq!((column(&silent.events, "type"), silent.warnings.len()), (vec!["work_item"], 1));
    assert_eq!(events_of(&listed(json!({ "merged_at": null })))[1]["result"], "failure");
}
