//! `replay --as-of` and `replay --with`.

use portent::events::Timestamp;
use serde_json::json;

use crate::support::checkout::shop;
use crate::support::command::Shell;
use crate::support::events::{at_hour, item, mixed_history, outcome, settings};
use crate::support::{assert_has, column};

const QUERIES: [&str; 11] = [
    "status",
    "issues",
    "failure-rates",
    "specialization",
    "profiles",
    "baselines",
    "findings",
    "decisions",
    "outputs",
    "config show",
    "explain 3",
];

#[test]
fn each_query_is_answered_as_it_was_then_whatever_came_late() {
    let (shell, events) = (Shell::new(), mixed_history(5, 600, &["default", "other"]));
    shell.ingest(&events[..300]);
    let (then, answers) = (Timestamp::now(), QUERIES.map(|query| shell.rows(query)));
    shell.ingest(&[&[settings("plan.max_attempts = 1")], &events[300..]].concat());
    let journal = shell.text("log --json");
    for (query, answer) in QUERIES.iter().zip(answers) {
        assert!(
            shell.rows(query) != answer || query.starts_with("explain"),
            "{query} should have moved on"
        );
        assert_eq!(shell.rows(&format!("replay --as-of {then} {query}")), answer, "{query}");
    }
    assert_eq!(shell.text("log --json"), journal);
}

#[test]
fn a_history_that_was_loaded_later_goes_by_its_own_times_under_its_settings_and_graph() {
    let shell = Shell::new();
    shell
        .ingest(&[vec![settings("routing.default_tier = 'quick-fix'")], shop().events()].concat())
        .succeeded();
    shell
        .ingest(&[1, 5, 2].map(|hour| {
            item(&hour.to_string(), json!({ "time": at_hour(hour), "files": ["shop/money.py"] }))
        }))
        .succeeded();
    let past = shell.run(&format!("replay --as-of {} outputs --json", at_hour(1)));
    assert_has(&past.stderr, "the events' own times");
    assert_eq!(
        past.stdout.lines().collect::<Vec<_>>(),
        [shell.text("outputs --json").lines().next().unwrap()]
    );
    assert_eq!(
        column(&shell.rows(&format!("replay --as-of {} issues", at_hour(2))), "issueId"),
        ["2", "1"]
    );
    assert_eq!(shell.rows(&format!("replay --as-of {} --by arrival issues", at_hour(2))).len(), 0);
}

#[test]
fn other_settings_show_what_would_have_changed_and_what_is_known_of_it() {
    let shell = Shell::new();
    let costs = [("small", 0.1), ("large", 2.0)]
        .map(|(persona, cost)| json!({ "type": "roster", "persona": persona, "costUsd": cost }));
    let only = |persona: &str, tier: &str| json!({ "candidatePersonas": [persona], "labels": [format!("scope:{tier}")] });
    shell.ingest(&costs).succeeded();
    let events = [
        item("same", only("small", "quick-fix")),
        item("held", only("small", "guided-change")),
        outcome("held", "small", "success", json!({})),
        item("tried", only("large", "full-exploration")),
        outcome("tried", "large", "failure", json!({})),
        item("untried", only("large", "full-exploration")),
        outcome("untried", "small", "success", json!({})),
    ];
    shell.ingest(&events).succeeded();
    let outputs = shell.text("outputs --json");
    shell.write("other.toml", "[routing]\nalways_human = ['guided-change']");

    let ran = shell.run("replay --with other.toml");
    assert_has(&ran.stderr, "3 of 4 issues would have been routed differently");
    assert_has(&ran.stderr, "solved 0 and failed at 1; it never tried 1");
    let rows = shell.rows("replay --with other.toml");
    assert_eq!(column(&rows, "issueId"), ["held", "tried", "untried"]);
    assert_eq!(
        column(rows.iter().map(|it| &it["before"]), "ending"),
        ["succeeded", "person", "person"]
    );
    assert_eq!(
        column(rows.iter().map(|it| &it["after"]), "ending"),
        ["person", "failed", "unknown"]
    );
    assert_eq!(
        shell.rows("replay --with other.toml explain held")[0]["assessment"]["action"],
        "needs-human"
    );

    shell.write("same.toml", "");
    assert_eq!(
        (shell.rows("replay --with same.toml").len(), shell.text("outputs --json")),
        (0, outputs)
    );
}
