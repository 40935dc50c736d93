//! What runs teach: costs, iterations, weights, the composer's trial, and the week's report.

use portent::processors::Sandbox;
use portent::processors::query::{
    AnalyzeIssue, AssessRisk, ComposePipeline, GetWeekReport, PredictRun,
};
use serde_json::{Value, json};

use crate::composer::{composed, from};
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, item, outcome, run, stage};
use crate::support::generated::normal;
use crate::support::{assert_has, column};

pub fn week(driver: &Driver) -> Value {
    driver.view::<GetWeekReport>().remove(0)
}

/// Predicts each priced outcome before sending it. Gives the mean absolute error against that of the
/// mean of the last 20 costs, and the share of costs that the interval held.
pub fn grade_costs(events: &[Value]) -> (f64, f64) {
    let (mut sandbox, mut costs) = (Sandbox::default(), Vec::<f64>::new());
    let (mut own, mut naive, mut held) = (0.0, 0.0, 0.0);
    for event in events {
        if let Some(cost) = event["costUsd"].as_f64() {
            let [repo, issue, persona] =
                ["repo", "issueId", "persona"].map(|key| event[key].as_str().unwrap());
            let estimate = sandbox.repository(repo).cost(issue, persona).unwrap();
            let latest = &costs[costs.len().saturating_sub(20)..];
            own += (estimate.map_or(0.0, |it| it.value) - cost).abs();
            naive += (latest.iter().sum::<f64>() / latest.len().max(1) as f64 - cost).abs();
            held += f64::from(estimate.is_some_and(|it| (it.low..=it.high).contains(&cost)));
            costs.push(cost);
        }
        sandbox.send_json(&event.to_string()).unwrap();
    }
    (own / naive, held / costs.len() as f64)
}

#[test]
fn costs_follow_the_persona_and_the_issue_and_the_interval_holds_four_in_five() {
    let mut random = fastrand::Rng::with_seed(3);
    let events = (0..400).flat_map(|issue| {
        let size = 0.6 * normal(&mut random);
        [("small", -2.0), ("medium", -0.5), ("large", 1.0)].map(|(persona, level)| {
            let cost = f64::exp(level + size + 0.3 * normal(&mut random));
            outcome(&issue.to_string(), persona, "failure", json!({ "costUsd": cost }))
        })
    });
    let (ratio, held) = grade_costs(&Vec::from_iter(events));
    assert!(ratio < 0.4 && (0.75..0.85).contains(&held), "{ratio} {held}");
}

#[test]
fn a_prediction_says_what_it_does_not_know_and_learns_each_templates_cost() {
    let driver = Driver::embedded();
    driver.send(&[item("new", json!({}))]);
    let cold = driver.of_issue::<PredictRun>("new");
    assert_eq!(
        json!([cold["costUsd"], cold["tokens"], cold["likelyFailureStage"]]),
        json!([null, null, null])
    );
    assert_eq!(cold["iterations"], json!({ "value": 5.0, "low": 2.0, "high": 9.0, "samples": 0 }));

    let runs = (0..200).map(|nth| {
        let (template, cost) = [("fast", 1.0), ("full", 9.0)][nth % 2];
        run(
            nth,
            template,
            nth % 10 != 0,
            json!({ "costUsd": cost, "tokens": cost * 1e5, "stage": "test" }),
        )
    });
    driver.send(&Vec::from_iter(runs));
    for (template, cost) in [("fast", 1.0), ("full", 9.0)] {
        let query = PredictRun {
            repo: Some(REPO.into()),
            issue: "new".into(),
            template: Some(template.into()),
            persona: None,
        };
        let it = driver.query(query).remove(0);
        let ratios = [
            it["costUsd"]["value"].as_f64().unwrap() / cost,
            it["tokens"]["value"].as_f64().unwrap() / cost / 1e5,
        ];
        assert!(ratios.iter().all(|it| (0.85..1.15).contains(it)), "{it}");
        assert_eq!(it["likelyFailureStage"], "test");
    }
}

#[test]
fn iterations_are_bucketed_by_complexity_and_set_the_builds_limit() {
    let driver = Driver::embedded();
    let looped = |complexity: u32, iterations: u32| {
        run("0", "fast", true, json!({ "complexity": complexity, "iterations": iterations }))
    };
    driver.send(&[
        looped(5, 10),
        looped(6, 20),
        looped(4, 0),
        looped(2, 2),
        looped(2, 30),
        item("1", json!({})),
    ]);
    let report = week(&driver);
    assert_eq!(
        report["iterationModel"][1],
        json!({ "name": "medium", "upTo": 6, "samples": 2, "mean": 15.0, "stddev": 5.0, "maxIterations": 20 })
    );
    assert_eq!(report["iterationModel"][2]["maxIterations"], 30);
    assert_eq!(report["complexityAccuracy"], json!({ "good": 2, "fair": 1, "poor": 1 }));
    let limit = || {
        composed(&driver, "1", ComposePipeline { complexity: Some(5), ..from("fast") })["stages"][1]
            ["config"]["max_iterations"]
            .clone()
    };
    assert_eq!(limit(), 10);
    driver.send(&[10, 20, 10, 20].map(|it| looped(5, it)));
    assert_eq!(limit(), 20);

    driver.send(&Vec::from_iter((0..60).map(|nth| looped(1 + nth % 3, 3))));
    let limits = [0, 1].map(|place| week(&driver)["iterationModel"][place]["upTo"].clone());
    assert_eq!(limits, [2, 3]);
}

#[test]
fn the_week_has_its_own_runs_and_their_delivery_and_a_revert_is_a_failure() {
    let driver = Driver::embedded();
    let at = |hour, cost: f64, minutes: f64| json!({ "time": at_hour(hour), "costUsd": cost, "durationMs": minutes * 6e4, "iterations": 4 });
    driver.send(&[
        run("old", "fast", true, at(0, 100.0, 1.0)),
        run("1", "fast", false, at(1, 1.0, 5.0)),
        run("1", "fast", true, at(4, 2.0, 10.0)),
        outcome("2", "small", "success", at(168, 3.5, 30.0)),
        run(
            "3",
            "fast",
            true,
            json!({ "time": at_hour(9), "outcomeId": "o", "changeIds": ["pr:3"] }),
        ),
        json!({ "type": "revert", "repo": REPO, "changeId": "pr:3" }),
    ]);
    let report = week(&driver);
    let figures = ["runs", "successRate", "meanIterations", "meanCostUsd", "totalCostUsd"]
        .map(|key| report[key].as_f64().unwrap());
    assert_eq!(figures, [4.0, 0.5, 4.0, 2.17, 6.5]);
    assert_eq!(
        report["delivery"],
        json!({ "deploymentsPerWeek": 2.0, "leadTimeMinutes": 20.0, "changeFailureRate": 0.5, "timeToRestoreMinutes": 180.0 })
    );
    assert_eq!(
        [&report["templateWeights"][0]["successes"], &report["templateWeights"][0]["failures"]],
        [2, 2]
    );

    driver.send(&Vec::from_iter(
        (0..2500).map(|nth| run(nth, "fast", true, json!({ "time": at_hour(100) }))),
    ));
    assert_eq!(week(&driver)["runs"], 2504);
}

#[test]
fn the_trial_names_a_winner_only_for_a_real_difference_however_often_it_is_asked() {
    let winners = |seed, rates: [f64; 2]| {
        let (mut sandbox, mut random) = (Sandbox::default(), fastrand::Rng::with_seed(seed));
        let mut seen = Vec::from_iter((0..300).filter_map(|nth| {
            let more = json!({ "arm": (["composed", "control"][nth % 2]), "time": at_hour(200 * nth as i64) });
            sandbox.send_json(&run(nth, "fast", random.f64() < rates[nth % 2], more).to_string()).unwrap();
            (nth % 5 == 0).then(|| column([&sandbox.query(GetWeekReport::default())[0]["abTest"]], "winner").concat())
        }));
        seen.dedup();
        seen
    };
    assert_eq!(winners(0, [0.8, 0.5]).last().unwrap(), "composed");
    assert_eq!(winners(0, [0.3, 0.6]).last().unwrap(), "control");
    assert!((0..20).filter(|&seed| winners(seed, [0.6, 0.6]) != ["undecided"]).count() <= 1);

    let driver = Driver::embedded();
    driver.send(&vec![run("retried", "fast", false, json!({ "arm": "control" })); 40]);
    assert_eq!(week(&driver)["abTest"]["arms"][1]["failures"], 1);
}

#[test]
fn risk_goes_to_the_stages_that_fail_and_a_label_that_fails_is_a_key_risk() {
    let driver = Driver::embedded();
    let stages = (0..8).flat_map(|nth| {
        [
            stage("0", "Test", nth < 3, json!({})),
            stage("0", "build", nth > 0, json!({})),
            stage("0", "pr", true, json!({})),
        ]
    });
    let runs = (0..40).map(|nth| {
        run(nth, "fast", nth >= 8, json!({ "labels": if nth < 8 { "billing" } else { "docs" } }))
    });
    driver.send(&Vec::from_iter(
        stages.chain(runs).chain([item("new", json!({ "labels": ["Billing"] }))]),
    ));
    let risk = driver.of_issue::<AssessRisk>("new");
    assert_eq!(
        risk["failureStages"],
        json!([
            { "stage": "test", "risk": 50, "reason": "It has failed 5 of 8 times here." },
            { "stage": "build", "risk": 10, "reason": "It has failed 1 of 8 times here." },
        ])
    );
    assert_has(
        &driver.of_issue::<AnalyzeIssue>("new")["keyRisks"].to_string(),
        "8 of 8 runs labelled billing failed, against 20%",
    );
}
