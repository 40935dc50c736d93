//! Repositories, files and workflows keep their history when their names change.

use portent::processors::query::{ListBaselines, ListFailureRates, ListIssues};
use serde_json::{Value, json};

use crate::support::adapted::{day, events_of, github_issue, github_webhook, jira_issue};
use crate::support::checkout::Checkout;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, item, mixed_history, outcome, with};
use crate::support::{assert_has, column};

#[test]
fn a_rename_changes_nothing_in_any_list_but_the_name() {
    let shell = Shell::new();
    shell.ingest(&mixed_history(3, 300, &["default"]));
    let lists = [
        "issues",
        "attention",
        "next",
        "findings",
        "failure-rates",
        "effectiveness",
        "baselines",
        "personas",
        "spend --by issue",
    ];
    let before = lists.map(|it| json!(shell.rows(it)).to_string().replace(REPO, "acme/shore"));
    assert_has(&shell.run("rename acme/shpo acme/shore").stderr, "has no repository");
    shell.text("rename acme/shop acme/shore");
    for (list, before) in lists.iter().zip(before) {
        assert_eq!(json!(shell.rows(list)).to_string(), before, "{list}");
    }
    for list in ["issues", "findings", "failure-rates"] {
        let [old, new] = [REPO, "acme/shore"].map(|it| shell.rows(&format!("{list} --repo {it}")));
        assert!(!old.is_empty() && old == new, "{list}");
    }
    assert_eq!(shell.rows("replay --verify")[0]["differences"], 0);
}

#[test]
fn githubs_id_and_its_webhook_each_tell_of_a_rename_and_jiras_changelog_of_a_move() {
    let under = |name: &str| json!({ "repository": { "id": 5, "full_name": name } });
    let opened = |name, number| {
        with(github_webhook("opened", "issue", github_issue(number, json!({}))), under(name))
    };
    let transferred = json!({ "action": "transferred", "sender": {}, "changes": { "owner": { "from": { "user": { "login": "acme" } } } } });
    let driver = Driver::embedded();
    driver.send(&[opened(REPO, 1), opened("acme/store", 2)].map(|it| events_of(&it)).concat());
    assert_eq!(column(&driver.view::<ListIssues>(), "repo"), ["acme/store"; 2]);
    driver.send(&events_of(&with(transferred, under("big/store"))));
    assert_eq!(column(&driver.view::<ListIssues>(), "repo"), ["big/store"; 2]);

    let changelog = json!({ "items": [{ "field": "Key", "fromString": "WEB-1" }] });
    let moved = json!({ "webhookEvent": "jira:issue_updated", "issue": jira_issue("CORE-1", json!({})), "changelog": changelog });
    let driver = Driver::embedded();
    driver.send(
        &[vec![outcome("WEB-1", "small", "failure", json!({ "costUsd": 2 }))], events_of(&moved)]
            .concat(),
    );
    let issue = driver.of_issue::<ListIssues>("CORE-1");
    assert_eq!(json!([issue["failures"], issue["spentUsd"]]), json!([1, 2.0]));
}

#[test]
fn a_renamed_file_and_its_directory_keep_their_commits_and_their_failures() {
    let checkout =
        Checkout::of(&[("src/old/tax.py", "rate = 1\n"), ("src/app.py", "")]).committed();
    let driver = Driver::embedded();
    let failed = |issue: u32, path: &str| {
        outcome(&issue.to_string(), "small", "failure", json!({ "files": [path] }))
    };
    driver.send(&Vec::from_iter((1..=4).map(|it| failed(it, "src/old/tax.py"))));
    for moved in ["src/old/tax.py src/old/vat.py", "src/old src/new"] {
        checkout.git(&format!("mv {moved}"));
        checkout.git("commit -qm Rename");
    }
    assert_eq!(Vec::from_iter(checkout.graph().nodes.iter().filter_map(|it| it.commits)), [1, 3]);
    driver.send(&[checkout.events(), vec![failed(5, "src/new/vat.py")]].concat());
    let rates = driver.view::<ListFailureRates>();
    assert_eq!(
        column(&rates, "system"),
        ["-", "file:src/new/vat.py", "module:src", "module:src/new"]
    );
    assert!(rates.iter().all(|it| it["failures"] == 5));
    assert_has(
        &driver.assess(item("9", json!({ "files": ["src/new/vat.py"] }))).to_string(),
        "5 of 5 attempts",
    );

    checkout.write("src/old/tax.py", "from new.vat import *\n");
    driver.send(&checkout.events());
    let rates = driver.view::<ListFailureRates>();
    assert_eq!(
        rates.iter().find(|it| it["system"] == "file:src/new/vat.py").unwrap()["failures"],
        5
    );
}

#[test]
fn a_workflow_is_one_series_in_order_of_time_whatever_its_runs_are_called() {
    let run = |number: u32, name: &str, updated: String| json!({ "id": number, "workflow_id": 8, "name": name, "conclusion": "success", "run_started_at": day(number), "updated_at": updated });
    let took = |number: u32, name| {
        run(number, name, day(number).replace("09:00", &format!("09:0{number}")))
    };
    let driver = Driver::embedded();
    for page in [
        json!([took(2, "Deploy 2"), took(1, "CI")]),
        json!([took(4, "Deploy 4"), took(3, "Tests"), run(5, "CI", "2026-01-01T00:00:00Z".into())]),
    ] {
        driver.send(&events_of(&page));
    }
    let series = driver.view::<ListBaselines>();
    assert_eq!(
        Value::from_iter(series.iter().map(|it| json!([
            it["stage"],
            it["count"],
            it["lastValue"]
        ]))),
        json!([["CI", 4, 240.0]])
    );
}

#[test]
fn a_file_of_values_that_is_read_again_under_the_new_name_counts_once() {
    let values = |repo: &str, days: u32| {
        Vec::from_iter((1..=days).map(|it| json!({ "type": "metric", "repo": repo, "time": day(it), "stage": "build", "metric": "seconds", "value": it })))
    };
    let driver = Driver::embedded();
    driver.send(&values(REPO, 3));
    driver.send(&[json!({ "type": "rename", "from": REPO, "repo": "acme/store" })]);
    driver.send(&[values("acme/store", 4), values(REPO, 4)].concat());
    assert_eq!(driver.view::<ListBaselines>()[0]["count"], 4);
}
