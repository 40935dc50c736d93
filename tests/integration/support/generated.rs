//! Histories drawn from a known model, so that a test knows the right answer.

use fastrand::Rng;
use serde_json::{Value, json};
use statrs::distribution::{ContinuousCDF, Normal};

use super::events::{at_hour, outcome};

pub fn normal(random: &mut Rng) -> f64 {
    Normal::standard().inverse_cdf(random.f64().max(1e-12))
}

pub fn result(has_won: bool) -> &'static str {
    if has_won { "success" } else { "failure" }
}

/// Four personas each attempt each issue, of whose uncertainty `issue_share` is common to them.
pub fn attempts(seed: u64, issues: i64, issue_share: f64) -> Vec<Value> {
    let mut random = Rng::with_seed(seed);
    let of_the_issue = |issue: i64| {
        let ease = normal(&mut random) * issue_share.sqrt();
        let mut personas = [("a", -0.6), ("b", -0.1), ("c", 0.3), ("d", 0.8)];
        random.shuffle(&mut personas);
        personas.map(|(persona, ability)| {
            let has_won = ability + ease + normal(&mut random) * (1.0 - issue_share).sqrt() > 0.0;
            outcome(&issue.to_string(), persona, result(has_won), json!({ "time": at_hour(issue) }))
        })
    };
    (0..issues).flat_map(of_the_issue).collect()
}

/// Rows of a corpus, spread over six repositories. Each has one of `features`, and with the
/// probability `signal` the option beside that feature as its label; otherwise any of those options.
pub fn corpus(seed: u64, decision: &str, features: &[(&str, &str)], signal: f64) -> Vec<Value> {
    let mut random = Rng::with_seed(seed);
    let row = |number: usize| {
        let [(feature, own), (_, any)] = [(); 2].map(|()| features[random.usize(..features.len())]);
        let request = crate::decisions::request(
            decision,
            json!({}),
            &[(feature, 1.0), ("haile_abstained", f64::from(decision == "architecture_fallback"))],
        );
        json!({ "repo_id": format!("acme/r{}", number % 6), "request": request, "label": if random.f64() < signal { own } else { any } })
    };
    (0..360).map(row).collect()
}

/// The same rows as events: each request, and then its label.
pub fn labelled(corpus: &[Value]) -> Vec<Value> {
    let events = |(number, row): (usize, &Value)| {
        let (id, request) =
            (format!("{}-{number}", row["request"]["decision"].as_str().unwrap()), &row["request"]);
        [
            json!({ "type": "decision_request", "id": id, "repo": row["repo_id"], "decision": request["decision"], "evidence": request["evidence"] }),
            json!({ "type": "decision_label", "requestId": id, "label": row["label"] }),
        ]
    };
    corpus.iter().enumerate().flat_map(events).collect()
}
