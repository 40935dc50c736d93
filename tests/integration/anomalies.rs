//! Baselines, and the signals for abnormal values.

use portent::processors::query::{ListBaselines, ListEpisodes};
use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, metric, outcome, settings, with};
use crate::support::{assert_close, assert_has, column};

/// What each value that caused a signal was, and the signal in a word.
fn signals(values: impl IntoIterator<Item = f64>) -> Vec<(f64, String)> {
    feed(&Driver::embedded(), values)
}

fn under(rule: &str) -> Driver {
    let driver = Driver::embedded();
    driver.send(&[settings(&format!("anomalies.rule = '{rule}'"))]);
    driver
}

fn feed(driver: &Driver, values: impl IntoIterator<Item = f64>) -> Vec<(f64, String)> {
    let outputs = driver.send(&values.into_iter().map(metric).collect::<Vec<_>>());
    let word = |it: &Value| {
        if it["cleared"] == true { "cleared".into() } else { column([it], "severity").concat() }
    };
    outputs.iter().map(|it| (it["value"].as_f64().unwrap(), word(it))).collect()
}

fn steady(count: usize) -> impl Iterator<Item = f64> {
    [100.0, 104.0, 96.0].into_iter().cycle().take(count)
}

#[test]
fn the_sigma_rule_uses_the_weighted_moments_of_the_values_in_the_journals_order() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let values: Vec<_> =
            (0..random.usize(20..300)).map(|_| 50.0 + 30.0 * random.f64()).collect();
        let driver = Driver::embedded();
        driver.send(&[settings("[anomalies]\nrule = 'sigma'\nadaptation = 0.02")]);
        let mut at_any_time =
            |&value| with(metric(value), json!({ "time": at_hour(random.i64(0..100)) }));
        values.chunks(64).for_each(|batch| {
            drop(driver.send(&batch.iter().map(&mut at_any_time).collect::<Vec<_>>()))
        });

        let alpha = |index: usize| 0.02f64.max(1.0 / (index + 1) as f64);
        let weight = |index| {
            alpha(index)
                * (index + 1..values.len()).map(|later| 1.0 - alpha(later)).product::<f64>()
        };
        let weighted = |of: &dyn Fn(f64) -> f64| {
            (0..).zip(&values).map(|(index, &it)| weight(index) * of(it)).sum::<f64>()
        };
        let (n, mean) = (values.len() as f64, weighted(&|it| it));
        let deviation = (weighted(&|it| (it - mean).powi(2)) * (n + 1.0) / (n - 3.0)).sqrt();

        let row = driver.view::<ListBaselines>().remove(0);
        assert_eq!(row["count"], values.len());
        assert_close(&row["usual"], mean);
        assert_close(&row["high"], mean + 2.0 * deviation);
    }
}

#[test]
fn an_episode_is_raised_once_may_worsen_and_is_cleared_once() {
    let signals =
        signals(steady(30).chain([125.0, 126.0, 300.0, 310.0, 100.0, 300.0]).chain([100.0; 30]));
    assert_eq!(
        signals,
        [(125.0, "warning".into()), (300.0, "critical".into()), (100.0, "cleared".into())]
    );
}

#[test]
fn a_drop_is_abnormal_too_and_one_spike_does_not_hide_the_next() {
    let signals = signals(
        steady(30).chain([1e6]).chain(steady(30)).chain([10.0]).chain(steady(30)).chain([500.0]),
    );
    assert_eq!(
        Vec::from_iter(signals.iter().filter(|it| it.1 == "critical").map(|it| it.0)),
        [1e6, 10.0, 500.0]
    );
}

#[test]
fn nothing_is_abnormal_while_warming_up_or_in_a_wobble_of_a_constant() {
    assert_eq!(signals(steady(9).chain([1e6])), []);
    assert_eq!(signals([50.0; 30].into_iter().chain([51.0])), []);
}

#[test]
fn after_only_zeros_a_larger_value_is_never_less_grave() {
    for rule in ["range", "sigma"] {
        let grade = |value| feed(&under(rule), [0.0; 30].into_iter().chain([value])).remove(0).1;
        assert_eq!([0.5, 1.0, 1.5, 2.0].map(grade), ["warning", "warning", "critical", "critical"]);
    }
}

#[test]
fn a_spike_while_warming_up_does_not_colour_what_is_usual() {
    let driver = Driver::embedded();
    feed(&driver, steady(3).chain([1e6]).chain(steady(30)));
    assert!((driver.view::<ListBaselines>()[0]["usual"].as_f64().unwrap() - 100.0).abs() < 2.0);
}

#[test]
fn a_false_alarm_on_a_high_value_leaves_the_low_limit_alone() {
    let driver = Driver::embedded();
    feed(&driver, steady(90).chain([900.0]));
    let before = driver.view::<ListBaselines>().remove(0);
    driver.send(&[
        json!({ "type": "false_alarm", "repo": REPO, "stage": "build", "metric": "seconds" }),
    ]);
    let after = driver.view::<ListBaselines>().remove(0);
    assert_eq!(after["low"], before["low"]);
    assert!(after["high"].as_f64().unwrap() > 900.0);
}

#[test]
fn a_lasting_shift_becomes_the_new_normal_and_says_so() {
    let driver = Driver::embedded();
    let values = steady(100).chain(steady(300).map(|it| it * 10.0));
    let outputs = driver.send(&values.map(metric).collect::<Vec<_>>());
    assert_eq!(outputs.len(), 2);
    assert_has(
        column(&outputs, "reason")[0],
        "seconds in build is 1000. It is usually 99.9, and above 109 is abnormal",
    );
    assert_has(column(&outputs, "reason")[1], "has not returned to its earlier 99.9");
    assert!(driver.view::<ListBaselines>()[0]["usual"].as_f64().unwrap() > 990.0);
}

#[test]
fn outcomes_feed_each_personas_own_baselines_and_a_replacement_does_not_feed_twice() {
    let driver = Driver::embedded();
    let attempt = |persona, id: usize, cost: f64, retries: u32| {
        let measured = json!({ "outcomeId": id, "costUsd": cost, "durationMs": 60_000, "retryCount": retries });
        outcome("7", persona, "success", measured)
    };
    let usual: Vec<_> =
        (0..20).map(|id| attempt("small", id, [0.1, 0.2, 0.4][id % 3], 0)).collect();
    assert_eq!(driver.send(&usual).len(), 0);
    assert_eq!(
        driver
            .send(&[
                attempt("large", 20, 30.0, 9),
                attempt("small", 21, 0.45, 1),
                attempt("small", 0, 30.0, 9)
            ])
            .len(),
        0
    );

    let abnormal = driver.send(&[attempt("small", 22, 30.0, 9)]);
    assert_eq!(column(&abnormal, "metric"), ["cost_usd", "retry_count"]);
    assert_eq!(
        (&abnormal[0]["stage"], &abnormal[0]["issueId"]),
        (&json!("attempt/small"), &json!("7"))
    );
    let rows = driver.view::<ListBaselines>();
    let duration = rows
        .iter()
        .find(|it| it["stage"] == "attempt/small" && it["metric"] == "duration_ms")
        .unwrap();
    assert_eq!(duration["count"], 22);
}

#[test]
fn a_skewed_series_is_quiet_where_the_sigma_rule_is_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..5000).map(|_| 60.0 - 40.0 * random.f64().ln()).collect();
    let alarms =
        |rule| feed(&under(rule), values.clone()).iter().filter(|it| it.1 != "cleared").count();
    assert!(
        alarms("range") <= 5 && alarms("sigma") > 50,
        "{} and {}",
        alarms("range"),
        alarms("sigma")
    );
}

#[test]
fn a_shift_that_stays_inside_the_old_extremes_is_seen_in_the_moving_mean() {
    let swinging = [50.0, 150.0].into_iter().cycle().take(400);
    assert_eq!(signals(swinging.chain([145.0; 12])), [(145.0, "warning".into())]);
}

#[test]
fn the_multiplier_rule_has_the_limits_of_its_source() {
    let driver = under("multiplier");
    feed(&driver, [100.0]);
    let verdict = |value| {
        driver.query(ListBaselines { value: Some(value), ..Default::default() })[0]["verdict"]
            .clone()
    };
    assert_eq!(
        [0.0, 200.0, 200.01, 300.0, 300.01].map(verdict),
        ["normal", "normal", "warning", "warning", "critical"]
    );
    assert_eq!(feed(&driver, [400.0]), [(400.0, "critical".into())]);
    assert_eq!(driver.view::<ListBaselines>()[0]["usual"], 130.0);
}

#[test]
fn a_false_alarm_is_cleared_and_not_raised_again() {
    let called_false =
        [json!({ "type": "false_alarm", "repo": REPO, "stage": "build", "metric": "seconds" })];
    for (rule, spike) in [("range", 160.0), ("sigma", 111.0), ("multiplier", 205.0)] {
        let [told, untold] = [under(rule), under(rule)];
        for driver in [&told, &untold] {
            assert_eq!(feed(driver, steady(90).chain([spike])).len(), 1, "{rule}");
        }
        assert_eq!(told.send(&called_false)[0]["cleared"], true);
        assert_has(&told.receipt(&called_false).refused[0].reason, "no alarm left");
        assert_eq!(feed(&told, steady(90).chain([spike])), [], "{rule}");
        assert_eq!(feed(&untold, steady(90).chain([spike])).last().unwrap().0, spike);
    }
}

#[test]
fn a_check_answers_in_a_word_and_records_nothing() {
    let shell = Shell::new();
    shell.ingest(&Vec::from_iter(steady(60).map(metric))).succeeded();
    for (value, verdict, status) in [(101, "normal", 0), (120, "warning", 1), (-900, "critical", 1)]
    {
        let ran = shell.run(&format!("anomaly check build seconds {value}"));
        assert_eq!((ran.stdout.trim(), ran.status), (verdict, status));
    }
    assert_eq!(shell.rows("status")[0]["events"], 60);
}

#[test]
fn every_episode_is_kept_and_an_old_one_is_called_false_without_ending_the_open_one() {
    let driver = Driver::embedded();
    feed(&driver, steady(90).chain([150.0, 160.0, 155.0]).chain(steady(900)).chain([900.0]));
    let episodes = || {
        let brief = |it: &Value| json!([it["episode"], it["state"], it["value"], it["values"]]);
        Value::from_iter(driver.view::<ListEpisodes>().iter().map(brief))
    };
    assert_eq!(episodes(), json!([[2, "open", 900.0, 1], [1, "ended", 160.0, 3]]));
    let first = [
        json!({ "type": "false_alarm", "repo": REPO, "stage": "build", "metric": "seconds", "episode": 1 }),
    ];
    assert!(driver.send(&first).is_empty());
    assert_eq!(episodes(), json!([[2, "open", 900.0, 1], [1, "false-alarm", 160.0, 3]]));
    assert_has(&driver.receipt(&first).refused[0].reason, "no episode 1 left");
    assert_eq!(feed(&driver, steady(90).chain([160.0])), [(104.0, "cleared".into())]);
}
