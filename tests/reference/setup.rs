//! From a vector's input to a workspace.

use portent::adapters::harness;
use portent::events::settings::Settings;
use portent::events::{GraphChange, Outcome, Timestamp};
use portent::processors::Sandbox;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const REPO: &str = "reference/vectors";
/// The time at which the reference's clock was fixed.
const NOW: &str = "2026-06-01T00:00:00Z";

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn read<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

/// Replaces `target` if the input gives a value for it.
pub fn set<T: DeserializeOwned>(target: &mut T, given: &Value) {
    if !given.is_null() {
        *target = read(given);
    }
}

pub fn time(given: &Value) -> Timestamp {
    given.as_str().unwrap_or(NOW).parse().unwrap()
}

/// Only these fields of an object, each under the reference's name where that follows a colon.
pub fn pick(object: &Value, fields: &[&str]) -> Value {
    let names = fields.iter().map(|field| field.split_once(':').unwrap_or((field, field)));
    names.map(|(own, theirs)| (theirs.to_owned(), object[own].clone())).collect()
}

pub fn settings(input: &Value) -> Settings {
    let mut settings =
        Settings::from_toml("profile = \"harness\"\nanalysis.enabled = true").unwrap();
    let (escalation, options) = (&input["escalation"], &input["options"]);
    set(&mut settings.routing.always_human, &escalation["alwaysHuman"]);
    set(&mut settings.routing.primary_execute, &escalation["primaryExecute"]);
    set(&mut settings.routing.auto_execute, &escalation["autoExecute"]);
    set(&mut settings.routing.signal_gated, &escalation["signalGated"]);
    set(&mut settings.routing.diagnostic_retry_budget, &escalation["diagnosticRetryBudget"]);
    set(&mut settings.track_record.half_life_days, &options["temporal"]["halfLifeDays"]);
    set(&mut settings.track_record.half_life_days, &input["temporal"]["halfLifeDays"]);
    set(&mut settings.track_record.blind_spot_failures, &options["minFailures"]);
    set(&mut settings.track_record.blind_spot_failure_rate, &options["minFailureRate"]);
    settings
}

/// With the input's graph, and none of its outcomes yet.
pub fn with_graph(input: &Value) -> Sandbox {
    let mut sandbox = Sandbox::new(&settings(input)).unwrap();
    let nodes =
        list(&input["graph"]["nodes"]).iter().map(|it| harness::node(it).unwrap()).collect();
    let edges =
        list(&input["graph"]["edges"]).iter().map(|it| harness::edge(it).unwrap()).collect();
    sandbox
        .send(GraphChange { repo: REPO.into(), nodes, edges, ..GraphChange::default() })
        .unwrap();
    sandbox
}

pub fn outcome(given: &Value) -> Outcome {
    let mut whole = json!({ "issueId": given["id"], "identifier": given["id"], "retryCount": 0, "durationMs": 0 });
    whole.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
    Outcome { repo: REPO.into(), ..harness::outcome(&whole).unwrap() }
}

pub fn workspace(input: &Value) -> Sandbox {
    let mut sandbox = with_graph(input);
    for given in list(&input["outcomes"]) {
        sandbox.send(outcome(given)).unwrap();
    }
    sandbox
}
