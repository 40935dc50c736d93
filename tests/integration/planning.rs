//! Chances, plans and retry advice.

use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::events::{REPO, item, outcome, settings};
use crate::support::{assert_has, column};

/// Over 40 issues, `small` wins half for $0.10 and `large` wins nine in ten for $2.
fn two_personas() -> Driver {
    let driver = Driver::embedded();
    let result = |won: bool| if won { "success" } else { "failure" };
    let history = (0..40).flat_map(|n| {
        let issue = format!("old{n}");
        [
            outcome(&issue, "small", result(n % 2 == 0), json!({ "costUsd": 0.1 })),
            outcome(&issue, "large", result(n % 10 != 1), json!({ "costUsd": 2 })),
        ]
    });
    driver.send(&history.collect::<Vec<_>>());
    driver
}

fn names<'a>(assessment: &'a Value, list: &str) -> Vec<&'a str> {
    column(assessment[list].as_array().unwrap(), "persona")
}

fn chance(assessment: &Value, persona: &str) -> f64 {
    let personas = assessment["personas"].as_array().unwrap();
    personas.iter().find(|it| it["persona"] == persona).unwrap()["successProbability"]
        .as_f64()
        .unwrap()
}

#[test]
fn personas_are_best_first_and_the_plan_tries_the_cheap_one_first() {
    let assessment =
        two_personas().assess(item("1", json!({ "labels": ["scope:full-exploration"] })));
    assert_eq!(names(&assessment, "personas"), ["large", "small"]);
    assert_eq!(names(&assessment, "plan")[..2], ["small", "large"]);
}

#[test]
fn the_plan_keeps_to_the_budget_and_to_what_a_success_is_worth() {
    let driver = two_personas();
    for terms in [json!({ "budgetUsd": 1 }), json!({ "valueUsd": 1 }), json!({ "budgetUsd": 0 })] {
        assert_eq!(names(&driver.assess(item("1", terms)), "plan"), ["small"]);
    }
    assert_eq!(
        driver.assess(item("1", json!({ "budgetUsd": 0 })))["signals"][0]["name"],
        "overBudget"
    );
}

#[test]
fn every_candidate_is_listed_once_and_others_only_up_to_the_setting() {
    let driver = two_personas();
    driver.send(&[settings("[plan]\npersonas_shown = 1")]);
    assert_eq!(names(&driver.assess(item("1", json!({}))), "personas"), ["large"]);
    let named = driver.assess(item("1", json!({ "candidatePersonas": ["new", "large", "new"] })));
    assert_eq!(names(&named, "personas"), ["large", "new"]);
}

#[test]
fn what_is_learned_in_one_repository_helps_in_another_but_not_in_another_workspace() {
    let driver = two_personas();
    let chance_in = |place: Value| {
        let item = crate::support::events::with(
            item("1", place),
            json!({ "candidatePersonas": ["large"] }),
        );
        chance(&driver.assess(item), "large")
    };
    assert!(chance_in(json!({ "repo": "acme/new" })) > 0.7);
    assert!((chance_in(json!({ "workspace": "other" })) - 0.5).abs() < 1e-9);
}

#[test]
fn an_attempt_at_the_issue_moves_every_chance() {
    let driver = two_personas();
    let before = chance(&driver.assess(item("1", json!({}))), "large");
    driver.send(&[
        outcome("1", "small", "failure", json!({})),
        outcome("2", "small", "success", json!({})),
    ]);
    assert!(chance(&driver.assess(item("1", json!({}))), "large") < before - 0.03);
    assert!(chance(&driver.assess(item("2", json!({}))), "large") > before + 0.03);
}

#[test]
fn failures_lead_to_a_switch_or_a_retry_and_at_last_to_a_person() {
    let driver = two_personas();
    let fail = |persona| driver.send(&[outcome("1", persona, "failure", json!({}))]).remove(0);
    driver.send(&[item("1", json!({ "candidatePersonas": ["large"] }))]);
    let advice = [fail("small"), fail("large"), fail("large")];
    assert_eq!(column(&advice, "action"), ["switch", "retry", "escalate"]);
    assert_eq!(column(&advice, "persona"), ["large", "large", "-"]);
    assert_eq!(driver.assess(item("1", json!({})))["signals"][0]["name"], "repeatedFailure");
}

#[test]
fn a_spent_budget_escalates() {
    let driver = two_personas();
    driver.send(&[item("1", json!({ "budgetUsd": 2 }))]);
    let advice =
        driver.send(&[outcome("1", "large", "failure", json!({ "costUsd": 2 }))]).remove(0);
    assert_eq!(advice["action"], "escalate");
    assert_has(advice["reason"].as_str().unwrap(), "$2.00 of $2.00 spent");
}

#[test]
fn only_a_new_failure_on_an_open_issue_gets_advice() {
    let driver = Driver::embedded();
    let advised = |issue, result| {
        driver.send(&[outcome(issue, "small", result, json!({ "outcomeId": issue }))]).len()
    };
    driver.send(&[item("open", json!({})), item("closed", json!({}))]);
    driver.send(&[json!({ "type": "issue_closed", "repo": REPO, "issueId": "closed" })]);
    assert_eq!([advised("closed", "failure"), advised("unseen", "failure")], [0, 0]);
    // Merged, reverted, and the revert reported again.
    assert_eq!(
        [advised("open", "success"), advised("open", "failure"), advised("open", "failure")],
        [0, 1, 0]
    );
}
