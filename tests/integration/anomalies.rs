//! Baselines, and the signals for abnormal values.

use portent::processors::query::View;
use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::events::{at_hour, metric, outcome, with};
use crate::support::{assert_close, assert_has, column};

/// What each value that caused a signal was, and the signal in a word.
fn signals(values: impl IntoIterator<Item = f64>) -> Vec<(f64, String)> {
    let outputs = Driver::embedded().send(&values.into_iter().map(metric).collect::<Vec<_>>());
    let word = |it: &Value| {
        if it["cleared"] == true { "cleared".into() } else { column([it], "severity").concat() }
    };
    outputs.iter().map(|it| (it["value"].as_f64().unwrap(), word(it))).collect()
}

fn steady(count: usize) -> impl Iterator<Item = f64> {
    [100.0, 104.0, 96.0].into_iter().cycle().take(count)
}

#[test]
fn a_baseline_equals_the_weighted_moments_of_its_values_in_the_journals_order() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let values: Vec<_> =
            (0..random.usize(20..300)).map(|_| 50.0 + 30.0 * random.f64()).collect();
        let driver = Driver::embedded();
        let mut at_any_time =
            |&value| with(metric(value), json!({ "time": at_hour(random.i64(0..1000)) }));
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

        let row = driver.view(View::Baselines).remove(0);
        assert_eq!(row["count"], values.len());
        assert_close(&row["usual"], mean);
        assert_close(&row["high"], mean + 4.0 * deviation);
    }
}

#[test]
fn an_episode_is_raised_once_may_worsen_and_is_cleared_once() {
    let signals = signals(steady(30).chain([125.0, 126.0, 300.0, 310.0, 100.0, 100.0]));
    assert_eq!(
        signals,
        [(125.0, "warning".into()), (300.0, "critical".into()), (100.0, "cleared".into())]
    );
}

#[test]
fn a_drop_is_abnormal_too_and_one_spike_does_not_hide_the_next() {
    let signals = signals(steady(30).chain([1e6]).chain(steady(3)).chain([10.0]));
    assert_eq!(signals.last(), Some(&(10.0, "critical".into())));
}

#[test]
fn nothing_is_abnormal_while_warming_up_or_in_a_wobble_of_a_constant() {
    assert_eq!(signals(steady(9).chain([1e6])), []);
    assert_eq!(signals([50.0; 30].into_iter().chain([51.0])), []);
    assert_eq!(signals([0.0; 30].into_iter().chain([0.0, 7.0])), [(7.0, "critical".into())]);
    assert_eq!(signals([0.0; 30].into_iter().chain([1.0])), []);
}

#[test]
fn a_lasting_shift_becomes_the_new_normal_and_says_so() {
    let driver = Driver::embedded();
    let values = steady(100).chain(steady(300).map(|it| it * 10.0));
    let outputs = driver.send(&values.map(metric).collect::<Vec<_>>());
    assert_eq!(outputs.len(), 2);
    assert_has(
        column(&outputs, "reason")[0],
        "seconds in build is 1000. It is usually 100, and above 120 is abnormal",
    );
    assert_has(column(&outputs, "reason")[1], "has not returned to its earlier 100");
    assert!(driver.view(View::Baselines)[0]["usual"].as_f64().unwrap() > 990.0);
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
                attempt("small", 21, 1.0, 1),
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
    let rows = driver.view(View::Baselines);
    let duration = rows
        .iter()
        .find(|it| it["stage"] == "attempt/small" && it["metric"] == "duration_ms")
        .unwrap();
    assert_eq!(duration["count"], 22);
}
