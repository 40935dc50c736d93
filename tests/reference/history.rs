//! Outcomes, and the track record that follows from them.

use portent::adapters::harness;
use portent::events::Timestamp;
use portent::processors::query::{
    ListBlindSpots, ListEffectiveness, ListOutcomes, ListSpecialization, Query, RecordFilter,
};
use portent::processors::{self, KeptOutcome, Request, Sandbox};
use portent::statistics;
use serde_json::{Value, json};

use crate::setup::{REPO, list, outcome, pick, read, settings, time, with_graph, workspace};

fn reference_time(input: &Value) -> Timestamp {
    time(&input["options"]["temporal"]["referenceTime"])
}

fn min_samples(input: &Value) -> u64 {
    input["options"]["minSamples"].as_u64().unwrap_or(0)
}

/// As `portent graph export` writes them.
fn exported(sandbox: &Sandbox, kind: &str) -> Vec<Value> {
    let kept: Vec<KeptOutcome> =
        read(&sandbox.query(ListOutcomes { repo: Some(REPO.into()) }).into());
    let (mut lines, _) = harness::write_graph(&[], &[], &kept, Timestamp(0));
    lines.retain_mut(|line| line.as_object_mut().unwrap().remove("kind") == Some(kind.into()));
    lines
}

pub fn outcomes(input: &Value) -> Value {
    let mut sandbox = with_graph(input);
    let ingest = |given| {
        let outcome = outcome(given);
        let linked =
            sandbox.repository(REPO).counted_systems(&outcome.affected_system_node_ids).unwrap();
        let errors = Vec::from_iter(sandbox.send(outcome).err().map(|it| it.to_string()));
        json!({ "nodesAdded": 1 - errors.len(), "edgesAdded": linked.len(), "errors": errors })
    };
    let results: Vec<_> = list(&input["outcomes"]).iter().map(ingest).collect();
    json!({ "results": results, "outcomeNodes": exported(&sandbox, "node"), "outcomeEdges": exported(&sandbox, "edge") })
}

pub fn task_type(input: &Value) -> Value {
    json!(processors::task_type::from_labels(&read::<Vec<String>>(&input["labels"])))
}

fn filter(input: &Value, keeps_empty_text: bool) -> RecordFilter {
    let text = |key| {
        input["options"][key]
            .as_str()
            .filter(|it| keeps_empty_text || !it.is_empty())
            .map(str::to_owned)
    };
    RecordFilter {
        persona: Vec::from_iter(text("persona")),
        system: Vec::from_iter(text("systemNodeId")),
        task_type: text("taskType"),
        min_samples: min_samples(input),
        repo: Some(REPO.into()),
    }
}

fn pairs<Q: Query>(input: &Value, query: fn(RecordFilter) -> Q, more: &[&str]) -> Value {
    let fields = [&["persona", "system:systemNodeId", "successes", "failures"], more].concat();
    workspace(input)
        .query(query(filter(input, true)))
        .iter()
        .map(|row| pick(row, &fields))
        .collect()
}

pub fn effectiveness(input: &Value) -> Value {
    pairs(input, ListEffectiveness, &["sampleSize", "successRate"])
}

pub fn blind_spots(input: &Value) -> Value {
    pairs(input, ListBlindSpots, &["failureRate"])
}

pub fn specialization(input: &Value) -> Value {
    let rows = workspace(input)
        .query_as_of(ListSpecialization(filter(input, false)), Some(reference_time(input)));
    rows.iter().map(|row| harness::write_entry(&read(row))).collect()
}

fn ranked(input: &Value, unweighted: bool) -> Vec<Value> {
    let options = &input["options"];
    let (systems, candidates): (Vec<String>, Option<Vec<String>>) =
        (read(&options["systemNodeIds"]), read(&options["candidatePersonas"]));
    let request = Request {
        systems: &systems,
        task_type: options["taskType"].as_str().filter(|it| !it.is_empty()),
        candidates: candidates.as_deref(),
        min_samples: min_samples(input),
        unweighted,
    };
    read(&json!(
        workspace(input).repository(REPO).as_of(reference_time(input)).recommend(&request).unwrap()
    ))
}

pub fn recommend(input: &Value) -> Value {
    let fields = ["persona", "baseScore:score", "coveredSystems", "unknownSystems", "totalSamples"];
    ranked(input, true).iter().map(|row| pick(row, &fields)).collect()
}

pub fn weighted_row(row: &Value) -> Value {
    pick(
        row,
        &[
            "persona",
            "baseScore",
            "specializationMultiplier",
            "weightedScore",
            "expertiseLevel",
            "specializations:specializedSystems",
        ],
    )
}

pub fn weighted_recommend(input: &Value) -> Value {
    ranked(input, false).iter().map(weighted_row).collect()
}

pub fn profiles(input: &Value) -> Value {
    let profiles =
        workspace(input).repository(REPO).as_of(reference_time(input)).profiles(min_samples(input));
    harness::write_profiles(&profiles.unwrap(), time(&Value::Null))
}

pub fn expertise_level(input: &Value) -> Value {
    let rules = settings(input).track_record.level_rules;
    json!(processors::level(read(&input["sampleSize"]), read(&input["successRate"]), rules))
}

pub fn decay(input: &Value) -> Value {
    json!(statistics::decay(read(&input["ageDays"]), read(&input["halfLifeDays"])))
}

pub fn temporal_rate(input: &Value) -> Value {
    let (outcomes, rules) = (list(&input["outcomes"]), settings(input).track_record);
    let results = outcomes.iter().map(|it| (time(&it["timestamp"]), it["result"] == "success"));
    let weights = statistics::weights_at(
        results,
        time(&input["temporal"]["referenceTime"]),
        rules.half_life_days,
    );
    json!(processors::temporal_success_rate(weights, outcomes.len() as u64, rules.smoothing))
}
