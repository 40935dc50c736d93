//! Agents' pull requests as outcomes.

use portent::adapters::Options;
use portent::processors::query::{ListEffectiveness, ListIssues, ListPersonas};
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
        (json!({ "body": "Fixes #4, #5. Implements #6." }), "4"),
        (
            json!({ "body": "Completes ENG-1, eng-2 and [ENG-3](https://linear.app/a/issue/ENG-3/total)" }),
            "ENG-1 ENG-2 ENG-3",
        ),
        (json!({ "body": "", "title": "Mend web-3 and WEB-4 for SHA-256" }), "WEB-3 WEB-4"),
        (json!({ "body": "", "head": { "ref": "claude/shop-42-round-tax" } }), "SHOP-42"),
        (json!({ "body": "", "head": { "ref": "claude/mend_SHOP-42" } }), "SHOP-42"),
        (
            json!({ "body": "", "title": "Move to node-22 and serde-1.2", "head": { "ref": "codex/move-to-vite-7" } }),
            "2",
        ),
        (
            json!({ "body": "Fixes #6", "base": { "ref": "feature", "repo": { "default_branch": "main" } } }),
            "2",
        ),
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

#[test]
fn an_agent_under_a_persons_login_is_known_by_its_mark_or_by_most_of_its_commits() {
    let commit = |trailer: &str| json!({ "commit": { "message": format!("Mend\n\nCo-authored-by: {trailer}") } });
    let [claude, reviewer] =
        ["Claude <noreply@anthropic.com>", "Copilot <175728472+Copilot@users.noreply.github.com>"]
            .map(commit);
    for (more, persona) in [
        (json!({ "body": "From https://jules.google.com/task/1" }), "jules"),
        (
            json!({ "body": "Generated with [Claude Code](https://claude.com/claude-code)" }),
            "claude",
        ),
        (json!({ "body": "[Codex Task](https://chatgpt.com/codex/tasks/task_1)" }), "codex"),
        (json!({ "body": "<a href=\"https://cursor.com/agents/bc-1\">Open</a>" }), "cursor"),
        (json!({ "body": "Link to Devin run: https://app.devin.ai/sessions/1" }), "devin"),
        (
            json!({ "body": "Drop `Generated with [Claude Code]`\n> https://jules.google.com/task/1" }),
            "-",
        ),
        (
            json!({ "user": null, "author": { "__typename": "Bot", "login": "google-labs-jules" } }),
            "jules",
        ),
        (json!({ "commits": [claude, claude, reviewer] }), "claude"),
        (json!({ "commits": [claude, reviewer, reviewer] }), "-"),
    ] {
        let events =
            events_of(&pull(2, with(json!({ "user": { "login": "maintainer" } }), more.clone())));
        assert_eq!(column(&events, "persona").pop(), Some(persona), "{more}");
    }
}

#[test]
fn one_that_was_not_merged_may_be_open_superseded_or_landed_by_a_bot() {
    for (more, result) in [
        (json!({ "state": "open" }), "submitted"),
        (json!({ "labels": ["Duplicate"] }), "inconclusive"),
        (json!({ "comments": [{ "body": "Closing in favor of #9" }] }), "inconclusive"),
        (
            json!({ "comments": [{ "body": "The loop is replaced by a sum, which is wrong" }] }),
            "failure",
        ),
        (json!({ "title": "[Merged by Bors] - Mend the total" }), "success"),
        (json!({ "labels": ["Merged"] }), "success"),
        (json!({ "comments": [{ "body": "Landed in 0123456" }] }), "success"),
    ] {
        assert_eq!(
            events_of(&pull(2, with(json!({ "merged_at": null }), more.clone())))[1]["result"],
            result,
            "{more}"
        );
    }
}

#[test]
fn an_issue_that_an_open_pull_request_no_longer_closes_leaves_review_with_it() {
    let driver = Driver::embedded();
    driver.send(&["1", "4"].map(|it| item(it, json!({ "time": day(1) }))));
    let statuses = || ["1", "4"].map(|it| driver.of_issue::<ListIssues>(it)["status"].clone());
    driver.send(&events_of(&pull(2, json!({ "state": "open", "merged_at": null, "updated_at": day(1), "body": "Fixes #1, fixes #4" }))));
    assert_eq!(statuses(), ["in-review"; 2]);
    driver.send(&events_of(&pull(2, json!({}))));
    assert_eq!(statuses(), ["solved", "ready"]);
}

#[test]
fn a_revert_that_is_reverted_restores_the_success_in_any_order_and_one_may_be_only_a_title() {
    let by_a_person = |number, title: &str, body: &str| {
        let own = json!({ "title": title, "body": body, "merged_at": day(number), "merge_commit_sha": number.to_string().repeat(40) });
        pull(number, with(own, json!({ "user": { "login": "maintainer" } })))
    };
    let all = [
        pull(2, json!({ "title": "Mend" })),
        by_a_person(3, "Undo", "Reverts #2"),
        by_a_person(4, "Redo", "Reverts #3"),
        by_a_person(5, "Undo again", "Reverts #4"),
    ];
    for (order, expected) in [
        (&[0, 1, 2][..], [1, 0]),
        (&[2, 1, 0], [1, 0]),
        (&[0, 2, 1], [1, 0]),
        (&[0, 1, 2, 3], [0, 1]),
        (&[3, 0, 2, 1], [0, 1]),
    ] {
        let driver = Driver::embedded();
        order.iter().for_each(|&it| drop(driver.send(&events_of(&all[it]))));
        assert_eq!(record(&driver), expected, "{order:?}");
    }
    for title in ["Revert \"Mend\"", "Revert \"Something else (#2)\""] {
        let driver = Driver::embedded();
        driver.send(&events_of(&json!([by_a_person(3, title, ""), all[0]])));
        assert_eq!(record(&driver), [0, 1], "{title}");
    }
}

#[test]
fn a_comment_decides_how_it_closed_and_a_payload_without_comments_changes_nothing() {
    for (comment, wins, losses) in [
        ("Pull request successfully merged into main.", 1, 0),
        ("Closing this in favor of #6", 0, 0),
        ("Thanks! Superseded by #6", 0, 0),
        ("This is not a duplicate of #3, it is wrong.", 0, 1),
        ("It drops the cache in favor of #3's API, which is wrong.", 0, 1),
    ] {
        let driver = Driver::embedded();
        for comments in [json!([{ "body": comment }]), Value::Null] {
            let closed = pull(2, json!({ "merged_at": null, "comments_data": comments }));
            driver.send(&events_of(&closed));
            let issue = driver.of_issue::<ListIssues>("1");
            assert_eq!([&issue["successes"], &issue["failures"]], [wins, losses], "{comment}");
        }
    }
}
