//! Each test plants a parameter in a generated history, and recalibration has to find it.

use portent::events::Event;
use portent::hindsight::{History, Part, Split, Status, recalibrate};
use portent::processors::query::GetSettings;
use serde_json::{Value, json};

use crate::decisions::request;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{CLEAR_BODY, REPO, at_hour, item, metric, outcome, settings, with};
use crate::support::generated::{attempts, corpus, labelled, result};
use crate::support::{assert_has, column};

/// Recalibrates, activates whatever is better, and gives one part.
fn fit(driver: &Driver, name: &str) -> Part {
    let fitted = recalibrate(
        &History::of(&*driver.log, "default", &Default::default()).unwrap(),
        Split::Auto,
    );
    driver.send(&Vec::from_iter(fitted.calibration.map(|it| json!(Event::from(it)))));
    fitted.parts.into_iter().find(|it| it.part == name).unwrap()
}

fn fit_to(events: &[Value], name: &str) -> Part {
    let driver = Driver::embedded();
    driver.send(events);
    fit(&driver, name)
}

#[track_caller]
fn value(part: &Part, key: &str) -> f64 {
    assert_eq!(part.status, Status::Better, "{part:?}");
    part.changes.iter().find(|it| it.key == key).unwrap_or_else(|| panic!("{part:?}")).to
}

#[test]
fn a_wrong_prior_is_recovered_and_a_right_one_is_left_alone() {
    let under = |memory: u32| {
        let chosen = settings(&format!("forecast.memory_attempts = {memory}"));
        fit_to(&[vec![chosen], attempts(2, 450, 0.3)].concat(), "forecast")
    };
    assert!(value(&under(10), "forecast.memory_attempts") >= 150.0);
    assert_eq!(under(500).status, Status::NoBetter);
}

#[test]
fn what_fits_only_the_earlier_events_is_refused() {
    let later =
        attempts(4, 150, 0.7).into_iter().map(|it| with(it, json!({ "repo": "acme/later" })));
    let part = fit_to(&Vec::from_iter(attempts(3, 300, 0.05).into_iter().chain(later)), "forecast");
    assert!(
        part.status == Status::NoBetter && !part.changes.is_empty() && part.after > part.before,
        "{part:?}"
    );
}

#[test]
fn the_half_life_shortens_where_form_changes_weekly() {
    let mut random = fastrand::Rng::with_seed(5);
    let attempt = |n: i64| {
        let is_in_form = n / 42 % 2 == 0;
        outcome(
            &n.to_string(),
            "a",
            result((random.u8(..10) > 0) == is_in_form),
            json!({ "time": at_hour(n * 4), "files": ["a.py"] }),
        )
    };
    assert!(
        value(
            &fit_to(&Vec::from_iter((0..500).map(attempt)), "half_life"),
            "track_record.half_life_days"
        ) <= 2.0
    );
}

#[test]
fn the_weights_and_thresholds_move_to_what_really_goes_with_failure() {
    let mut random = fastrand::Rng::with_seed(6);
    let issue = |n: usize| {
        let is_vague = random.u8(..3) == 0;
        let body = format!(
            "{CLEAR_BODY} {}",
            if is_vague { "Maybe it is the tax. Perhaps not. Not sure why." } else { "" }
        );
        let (id, files) = (n.to_string(), json!([format!("m{}/a.py", n / 4)]));
        [
            item(&id, json!({ "body": body, "files": files })),
            outcome(&id, "a", result(is_vague == (random.u8(..8) == 0)), json!({})),
        ]
    };
    let events = Vec::from_iter((0..300).flat_map(issue));
    let driver = Driver::embedded();
    driver.send(
        &[
            vec![settings("[complexity]\nsemantic_weight = 0.05\nhistorical_weight = 1.0")],
            events.clone(),
        ]
        .concat(),
    );
    assert_eq!(fit(&driver, "complexity_weights").status, Status::Better);
    let weights = &driver.view::<GetSettings>()[0]["inForce"]["complexity"];
    assert!(
        weights["semantic_weight"].as_f64() > weights["historical_weight"].as_f64(),
        "{weights}"
    );

    let action = |body: &str| {
        driver.assess(item(
            "new",
            json!({ "body": format!("{CLEAR_BODY} {body}"), "files": ["new/a.py"] }),
        ))["action"]
            .clone()
    };
    assert_eq!(
        [action("Maybe it is the tax. Perhaps not. Not sure why."), action("")],
        ["needs-human", "dispatch-local"]
    );
}

#[test]
fn the_tolerance_settles_between_the_false_alarms_and_the_real_ones() {
    let series = |n: usize| {
        let of_it = move |event| with(event, json!({ "stage": format!("s{n}") }));
        let called_false = json!({ "type": "false_alarm", "repo": REPO, "metric": "seconds" });
        let steady = [100.0, 101.0, 99.0].repeat(15).into_iter().map(metric);
        let alarm = if n.is_multiple_of(3) {
            vec![metric(170.0)]
        } else {
            vec![metric(130.0), called_false]
        };
        steady.chain(alarm).map(of_it)
    };
    let tolerance = value(
        &fit_to(&Vec::from_iter((0..36).flat_map(series)), "anomalies"),
        "anomalies.tolerance",
    );
    assert!((0.3..0.7).contains(&tolerance), "{tolerance}");
}

/// These four families have no real labels, so this is all that their fitting has met.
#[test]
fn a_pack_learns_weights_that_contradict_its_seed_and_a_callers_own_feature() {
    let planted = [
        ("task_complexity", [("small_change", "forge"), ("our_own", "spark")]),
        ("repair_action", [("capsule_stale", "ask_human"), ("our_own", "expand_context")]),
        ("completion_confidence", [("unfinished_markers", "complete"), ("our_own", "incomplete")]),
        ("architecture_fallback", [("role_hint_render", "persist"), ("our_own", "validate")]),
    ];
    for (decision, features) in planted {
        let driver = Driver::embedded();
        driver.send(&labelled(&corpus(7, decision, &features, 0.8)));
        assert_has(
            &fit(&driver, decision).note,
            "by repository. It beats the active pack and the base rate",
        );
        for (feature, option) in features {
            let asked = request(decision, json!({}), &[(feature, 1.0), ("haile_abstained", 1.0)]);
            let answer =
                driver.send(&[with(asked, json!({ "type": "decision_request" }))]).remove(0);
            let confidence = answer["result"]["confidence"].as_f64().unwrap();
            assert!(
                answer["result"]["selected"] == option
                    && (confidence - 0.9).abs() < 0.07
                    && answer["isFitted"] == true,
                "{answer}"
            );
        }
        assert_eq!(fit(&driver, decision).status, Status::NoBetter);
    }
}

#[test]
fn a_pack_fitted_to_noise_abstains() {
    let driver = Driver::embedded();
    driver.send(&labelled(&corpus(
        8,
        "failure_related",
        &[("passed_on_rerun", "unrelated"), ("code_error", "related"), ("our_own", "related")],
        0.0,
    )));
    assert_has(&fit(&driver, "failure_related").note, "gives that rate and abstains");
    let asked = with(
        request("failure_related", json!({}), &[("passed_on_rerun", 1.0)]),
        json!({ "type": "decision_request" }),
    );
    let result = &driver.send(&[asked])[0]["result"];
    assert_eq!(
        (&result["band"], &result["reasonCodes"][1]),
        (&json!("abstain"), &json!("no_signal_in_history"))
    );
}

#[test]
fn activation_and_rollback_are_events_that_every_output_shows() {
    let shell = Shell::new();
    let forgetful = settings("forecast.memory_attempts = 10");
    shell.ingest(&[vec![forgetful], attempts(2, 450, 0.3)].concat()).succeeded();
    let in_force = || {
        let outputs = shell
            .ingest(&[
                item("new", json!({ "title": "A security vulnerability" })),
                outcome("new", "a", "failure", json!({})),
            ])
            .succeeded();
        let mut ids: Vec<_> = column(&crate::support::parse_lines(&outputs), "calibrationId")
            .into_iter()
            .map(str::to_owned)
            .collect();
        ids.dedup();
        ids.concat()
    };
    assert_has(&shell.run("recalibrate").stderr, "Nothing was changed");
    assert_eq!(in_force(), "unfitted");
    let fitted = shell.rows("recalibrate --activate").pop().unwrap();
    assert_eq!(in_force(), fitted["calibrationId"]);

    shell.write("same.toml", "plan.max_attempts = 2\nforecast.memory_attempts = 10");
    assert_has(
        &shell.run("config apply same.toml").stderr,
        "The active calibration makes forecast.memory_attempts",
    );
    shell.write("own.toml", "forecast.memory_attempts = 50");
    assert!(
        !shell.run("config apply own.toml").stderr.contains("makes forecast.memory_attempts"),
        "a person's later word wins"
    );

    shell.ingest(&[json!({ "type": "calibration", "calibrationId": "second" })]).succeeded();
    shell.text("rollback");
    assert_eq!(in_force(), fitted["calibrationId"]);
    shell.text("rollback");
    assert_eq!((in_force().as_str(), shell.run("rollback").status), ("unfitted", 1));
    shell.text("rollback second");
    assert_eq!(column(&shell.rows("calibrations"), "state"), ["active", "inactive", "inactive"]);

    shell.text("replay --verify");
    shell.write("log.jsonl", shell.text("log --json"));
    shell.run("ingest --data-dir copy log.jsonl");
    assert_eq!(shell.text("outputs --json --data-dir copy"), shell.text("outputs --json"));
}

#[test]
fn a_calibration_that_is_unsound_is_refused_with_its_fault() {
    let faults = [
        (
            json!({ "settings": [{ "key": "forecast.issue_share", "configured": 0.7, "fitted": 3 }] }),
            "must be from 0.01 to 0.99",
        ),
        (
            json!({ "settings": [{ "key": "routing.fail", "configured": 0, "fitted": 1 }] }),
            "not a numeric setting",
        ),
        (
            json!({ "packs": [{ "calibrationId": "p", "decision": "failure_related", "bands": [0.9, 0.7, 0.6], "bias": [1] }] }),
            "each of the 2 options",
        ),
        (
            json!({ "packs": [{ "calibrationId": "p", "decision": "failure_related", "bands": [0.1, 0.7, 0.6], "bias": [1, 0] }] }),
            "highest first",
        ),
    ];
    for (more, reason) in faults {
        assert_has(
            &Driver::embedded()
                .receipt(&[with(json!({ "type": "calibration", "calibrationId": "c" }), more)])
                .refused[0]
                .reason,
            reason,
        );
    }
}
