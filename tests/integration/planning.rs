//! Plans, retry advice, the roster and leases.

use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, item, outcome, settings};
use crate::support::{assert_close, assert_has, column, eventually};

/// Over 40 issues, `small` wins half for $0.10 and `large` wins nine in ten for $2.
pub fn two_personas() -> Driver {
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

pub fn chance(assessment: &Value, persona: &str) -> f64 {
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
    assert_eq!(
        column(driver.assess(item("1", json!({})))["signals"].as_array().unwrap(), "name"),
        ["repeatedFailure"]
    );
}

#[test]
fn a_plans_chance_and_cost_follow_from_its_steps() {
    let assessment = two_personas().assess(item("1", json!({})));
    let [small, large] =
        [0, 1].map(|step| assessment["plan"][step]["successProbability"].as_f64().unwrap());
    assert!(
        large < chance(&assessment, "large") - 0.05,
        "a first failure is bad news for the second try"
    );
    assert_close(&assessment["planSuccessProbability"], small + (1.0 - small) * large);
    assert_close(&assessment["planCostUsd"], 0.1 + (1.0 - small) * 2.0);
}

#[test]
fn the_roster_brings_in_a_persona_with_no_record_and_keeps_a_retired_one_out() {
    let driver = two_personas();
    driver.send(&[
        json!({ "type": "roster", "persona": "new", "costUsd": 0.5 }),
        json!({ "type": "roster", "persona": "small", "retired": true }),
    ]);
    let assessment = driver.assess(item("1", json!({})));
    assert_eq!(names(&assessment, "personas"), ["large", "new"]);
    assert_eq!(
        (&assessment["plan"][0]["persona"], &assessment["plan"][0]["expectedCostUsd"]),
        (&json!("new"), &json!(0.5))
    );
    assert_eq!(
        names(
            &driver.assess(item("1", json!({ "candidatePersonas": ["small", "large"] }))),
            "plan"
        ),
        ["large"]
    );
}

fn start(persona: &str, hour: i64, more: Value) -> Value {
    crate::support::events::with(
        json!({ "type": "attempt_started", "repo": REPO, "issueId": "1", "persona": persona, "time": at_hour(hour) }),
        more,
    )
}

#[test]
fn a_lease_keeps_a_second_agent_off_until_it_reports_or_runs_out() {
    let driver = Driver::embedded();
    let at = |hour| json!({ "time": at_hour(hour) });
    driver.send(&[item("1", at(0)), start("small", 1, json!({ "attemptId": "a" }))]);
    assert_has(
        &driver.receipt(&[start("large", 2, json!({}))]).refused[0].reason,
        "small is working on it until",
    );
    assert_eq!(driver.assess(item("1", at(2)))["action"], "pending");

    driver.send(&[start("small", 2, json!({ "attemptId": "a" }))]);
    assert_eq!(driver.receipt(&[start("large", 3, json!({}))]).refused.len(), 1, "it was renewed");
    driver.send(&[outcome("1", "small", "failure", at(3))]);
    assert_eq!(
        driver.receipt(&[start("large", 2, json!({}))]).duplicates,
        1,
        "a lost claim stays lost"
    );
    assert_eq!(driver.send(&[start("large", 4, json!({}))]).len(), 0);
    let takeover = driver.send(&[start("small", 9, json!({}))]);
    assert_eq!(
        (&takeover[0]["name"], &takeover[0]["cleared"], &takeover[1]["cleared"]),
        (&json!("attemptOverdue"), &json!(false), &json!(true))
    );
}

#[test]
fn a_server_flags_an_attempt_that_never_reports_and_its_outcome_clears_that() {
    let shell = Shell::new();
    let (_server, _) = shell.serve();
    shell.ingest(&[start("small", 0, json!({ "time": null, "leaseSeconds": 1 }))]).succeeded();
    assert_eq!(eventually("the flag", || shell.rows("signals").pop())["name"], "attemptOverdue");
    shell.ingest(&[outcome("1", "small", "success", json!({}))]).succeeded();
    assert_eq!(
        Vec::from_iter(shell.rows("signals").iter().map(|it| it["cleared"] == true)),
        [false, true]
    );
    shell.text("replay --verify");
}

#[test]
fn two_cheap_tries_go_before_a_strong_one_however_many_strong_ones_there_are() {
    let driver = Driver::embedded();
    let of_the_issue = |n: u32| {
        (0..12).map(move |persona: u32| {
            let (name, cost, tenths) = if persona < 2 {
                ("cheap", 0.02, 6)
            } else {
                ("strong", 0.6 + f64::from(12 - persona) / 100.0, 7)
            };
            let result = crate::support::generated::result((n * 7 + persona / 2) % 10 < tenths);
            outcome(
                &format!("old{n}"),
                &format!("{name}{persona}"),
                result,
                json!({ "costUsd": cost }),
            )
        })
    };
    driver.send(&Vec::from_iter((0..60).flat_map(of_the_issue)));
    driver.send(&[settings("plan.exploration_share = 0.0")]);
    let assessment = driver.assess(item("1", json!({ "valueUsd": 10 })));
    assert_eq!(
        Vec::from_iter(names(&assessment, "plan").iter().map(|it| &it[..5])),
        ["cheap", "cheap", "stron"]
    );
}

#[test]
fn after_the_cheap_try_fails_the_advice_follows_the_plan() {
    let driver = two_personas();
    let outputs = driver.send(&[item("1", json!({})), outcome("1", "small", "failure", json!({}))]);
    assert_eq!(outputs[1]["persona"], outputs[0]["plan"][1]["persona"]);
}

#[test]
fn an_issue_whose_candidates_are_all_retired_needs_a_person() {
    let driver = two_personas();
    driver.send(&[json!({ "type": "roster", "persona": "small", "retired": true })]);
    let assessment = driver.assess(item("1", json!({ "candidatePersonas": ["small"] })));
    assert_eq!(assessment["action"], "needs-human");
    assert_has(&assessment["signals"].to_string(), "Every candidate is retired");
}
