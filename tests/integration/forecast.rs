//! The forecast, on generated histories.

use portent::processors::query::ListPersonas;
use serde_json::{Value, json};

use crate::planning::{chance, two_personas};
use crate::support::column;
use crate::support::driver::Driver;
use crate::support::events::{CLEAR_BODY, item, outcome};
use crate::support::generated::{attempts, result};

fn interval(assessment: &Value, persona: &str) -> std::ops::Range<f64> {
    let own = assessment["personas"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["persona"] == persona)
        .unwrap();
    own["low"].as_f64().unwrap()..own["high"].as_f64().unwrap()
}

/// One attempt at each of `count` issues, of which `wins` picks the successes.
fn run(
    name: &str,
    count: usize,
    persona: &str,
    wins: impl Fn(usize) -> bool,
    more: Value,
) -> Vec<Value> {
    (0..count)
        .map(|n| outcome(&format!("{name}{n}"), persona, result(wins(n)), more.clone()))
        .collect()
}

#[test]
fn it_finds_each_true_chance_and_is_less_sure_of_a_stranger() {
    let driver = Driver::embedded();
    assert_eq!(
        driver.send(&attempts(1, 500, 0.7)),
        [] as [Value; 0],
        "steady personas raise nothing"
    );
    let assessment = driver.assess(item(
        "new",
        json!({ "body": "x".repeat(650), "candidatePersonas": ["a", "d", "stranger"] }),
    ));
    for (persona, truth) in [("a", 0.274), ("d", 0.788)] {
        assert!(
            (chance(&assessment, persona) - truth).abs() < 0.05
                && interval(&assessment, persona).contains(&truth),
            "{assessment}"
        );
    }
    let [known, stranger] = ["d", "stranger"].map(|it| interval(&assessment, it));
    assert!(
        stranger.contains(&0.3)
            && stranger.contains(&0.7)
            && known.end - known.start < stranger.end - stranger.start
    );
    let on_a_usual_issue = driver.view::<ListPersonas>().remove(0);
    assert!(
        on_a_usual_issue["high"].as_f64().unwrap() - on_a_usual_issue["low"].as_f64().unwrap()
            < 0.1
    );
}

#[test]
fn it_learns_what_a_repository_and_a_trait_say_of_an_issue_never_seen() {
    let driver = Driver::embedded();
    let body = |has_a_fix| json!({ "body": format!("{CLEAR_BODY} {}", if has_a_fix { "The fix is to clamp it." } else { "We saw it on Tuesday." }) });
    let issue = |n: usize| {
        [
            item(&n.to_string(), body(n.is_multiple_of(2))),
            outcome(
                &n.to_string(),
                "a",
                result(n.is_multiple_of(2) != n.is_multiple_of(7)),
                json!({}),
            ),
        ]
    };
    driver.send(&Vec::from_iter((0..300).flat_map(issue)));
    let of = |more| chance(&driver.assess(item("new", more)), "a");
    assert!(of(body(true)) > of(body(false)) + 0.25);

    let usual = of(body(true));
    driver.send(&run("hard", 12, "a", |_| false, json!({ "repo": "acme/hard" })));
    let elsewhere = |repo| of(crate::support::events::with(body(true), json!({ "repo": repo })));
    assert!(
        elsewhere("acme/hard") < elsewhere("acme/unseen") - 0.05
            && (elsewhere("acme/unseen") - usual).abs() < 0.15
    );
}

#[test]
fn a_persona_that_gets_worse_is_flagged_once_followed_and_cleared_when_it_recovers() {
    let driver = Driver::embedded();
    let now = || chance(&driver.assess(item("new", json!({}))), "a");
    assert_eq!(driver.send(&run("good", 400, "a", |n| n % 5 != 0, json!({}))).len(), 0);
    let signals = driver.send(&run("bad", 50, "a", |n| n % 5 == 0, json!({})));
    assert_eq!(
        (column(&signals, "name"), column(&signals, "stage")),
        (vec!["personaDecline"], vec!["attempt/a"])
    );
    assert!(now() < 0.45, "{}", now());
    let signals = driver.send(&run("again", 80, "a", |n| n % 5 != 0, json!({})));
    assert_eq!((signals.len(), &signals[0]["cleared"]), (1, &json!(true)));
    assert!(now() > 0.6);
}

#[test]
fn a_replaced_outcome_counts_as_if_it_had_always_been_its_replacement() {
    let after = |results: &[&str]| {
        let driver = two_personas();
        driver.send(&Vec::from_iter(
            results.iter().map(|it| outcome("1", "small", it, json!({ "outcomeId": "o" }))),
        ));
        ["1", "2"].map(|issue| chance(&driver.assess(item(issue, json!({}))), "large"))
    };
    let (corrected, direct, uncorrected) =
        (after(&["success", "failure"]), after(&["failure"]), after(&["success"]));
    assert!(
        (corrected[0] - direct[0]).abs() < 0.002
            && (corrected[1] - direct[1]).abs() < 0.002
            && uncorrected[0] > direct[0] + 0.1
    );
}

#[test]
fn a_blind_spot_is_a_concern_only_if_the_plan_has_no_way_round_it() {
    let driver = two_personas();
    driver.send(&run("own", 6, "large", |_| false, json!({ "files": ["src/auth/login.rs"] })));
    let concerns = |candidates: Value| {
        let assessment = driver.assess(item(
            "1",
            json!({ "files": ["src/auth/login.rs"], "candidatePersonas": candidates }),
        ));
        column(assessment["signals"].as_array().unwrap(), "name").contains(&"blindSpot")
    };
    assert_eq!([concerns(json!(["large"])), concerns(json!(["large", "small"]))], [true, false]);
}
