//! Holds the code to what `topology/` and `schemas/` declare.

use std::collections::BTreeSet;

use portent::events::json::{Defaults, parse};
use portent::events::{Event, EventKind, ImportedEntry, ItemKind, OutputKind, item_id};
use portent::processors::process;
use portent::processors::projections::{Cache, MemorySource, NAME_TABLES};
use portent::runtime::topology::TOPOLOGY;
use serde_json::{Value, json};

use crate::support::assert_has;
use crate::support::checkout::shop;
use crate::support::command::Shell;
use crate::support::events::{REPO, at_hour, item, mixed_history, outcome, settings, with};

/// With a scan's events added, it writes every table that an event can.
pub fn history(more: Vec<Value>) -> Vec<Event> {
    let mut events = mixed_history(2, 800, &["default"]);
    let item_id = item_id(REPO, ItemKind::Invariant, "Totals add up");
    let others = [
        settings(
            "harness.arrival_ties = true\nanalysis.enabled = true\nbudgets.workspace.day_usd = 5",
        ),
        item("asked", json!({ "blockedBy": ["other"] })),
        outcome(
            "asked",
            "small",
            "success",
            json!({ "outcomeId": "o", "changeIds": ["pr:1"], "files": ["a.py"] }),
        ),
        outcome("asked", "small", "inconclusive", json!({ "costUsd": 0.1 })),
        json!({ "type": "usage", "issueId": "asked", "persona": "small", "runId": "r", "inputTokens": 9 }),
        json!({ "type": "attempt_started", "issueId": "asked", "persona": "small" }),
        json!({ "type": "decision_request", "decision": "completion_confidence", "context": { "issueId": "asked" } }),
        json!({ "type": "calibration", "calibrationId": "tried" }),
        json!({ "type": "revert", "changeId": "pr:1" }),
        json!({ "type": "reassess", "issueId": "asked" }),
        json!({ "type": "ruling", "issueId": "asked", "choice": "dispatch" }),
        json!({ "type": "intelligence_item", "kind": "invariant", "title": "Totals add up" }),
        json!({ "type": "item_status", "itemId": item_id, "status": "approved" }),
        json!({ "type": "embedding", "itemId": item_id, "model": "m", "vector": "AACAPw==" }),
        json!({ "type": "graph_change", "nodes": [{ "id": "file:gone.py", "kind": "file", "name": "gone.py" }] }),
        json!({ "type": "graph_change", "removedNodes": ["file:gone.py"] }),
        json!({ "type": "stage_result", "issueId": "asked", "stage": "test", "result": "failure", "model": "opus", "error": "No" }),
        outcome(
            "asked",
            "small",
            "failure",
            json!({ "template": "fast", "iterations": 2, "importedFrom": "a" }),
        ),
        json!({ "type": "template", "name": "ours", "pipeline": { "stages": [{ "id": "build" }] } }),
        json!({ "type": "architecture", "summary": "First", "layers": [{ "name": "all", "paths": ["src"] }] }),
        json!({ "type": "dead_letter_resolved", "letterId": "a", "refusedAt": at_hour(0) }),
        json!({ "type": "failure", "stage": "unit", "name": "test_total", "stageId": "1" }),
        json!({ "type": "rename", "from": "acme/old", "stableId": "1" }),
        item("WEB-1", json!({ "stableId": "jira:1" })),
        item("CORE-1", json!({ "stableId": "jira:1" })),
        json!({ "type": "profile", "persona": "old", "entries": [ImportedEntry { system_node_id: "a".into(), ..Default::default() }] }),
    ];
    let many = (0..60).map(|it| {
        outcome("busy", &format!("p{}", it % 4), "failure", json!({ "files": ["busy.py"] }))
    });
    let more = many.chain(more);
    let stamp = |(id, event)| {
        with(event, json!({ "id": id, "time": at_hour(99), "repo": REPO, "workspace": "default" }))
    };
    events.extend(others.into_iter().chain(more).enumerate().map(stamp));
    let parsed = events.iter().map(|it| parse(it.to_string().as_bytes(), Defaults::default()));
    parsed.map(|it| it.unwrap().event).collect()
}

#[test]
fn the_history_writes_every_table_and_each_of_its_outputs_survives_avro() {
    let (mut cache, mut memory) = (Cache::default(), MemorySource::default());
    let mut written = BTreeSet::new();
    for event in history(shop().events()) {
        for output in process(&mut cache, &memory, &event, at_hour(999)).unwrap().outputs {
            let mut datum = Vec::new();
            output.write_datum(&mut datum);
            assert_eq!(output.kind().read_datum(&datum), Ok(output));
        }
        memory.commit(&mut cache);
        written.extend(memory.0.keys().map(|key| key[0]));
    }
    // The tables of upgrades are written from a journal's directives, and not by single events.
    let declared = TOPOLOGY.processors.iter().filter(|it| it.name != "upgrades");
    assert_eq!(written.len(), NAME_TABLES.len() + declared.flat_map(|it| &it.stores).count());
}

#[test]
fn the_file_of_processors_is_what_the_code_declares() {
    let file = include_str!("../../topology/processors.toml");
    assert_eq!(Shell::new().text("topology draw --format toml"), file, "make the file anew");
}

#[test]
fn each_schema_is_on_a_topic() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas")).unwrap();
    let names = files.filter_map(|file| {
        Some(file.unwrap().file_name().to_str()?.strip_suffix(".avsc")?.to_owned())
    });
    let carried: BTreeSet<_> =
        TOPOLOGY.topics.iter().flat_map(|topic| topic.carries.clone()).collect();
    assert_eq!(carried, names.collect());
    assert_eq!(
        carried.len(),
        EventKind::ALL.len() + OutputKind::ALL.len() + ["dead_letter", "journal_record"].len()
    );
}

#[test]
fn each_drawing_has_every_topic_and_store() {
    for format in ["text", "mermaid", "dot"] {
        let drawing = Shell::new().text(&format!("topology draw --format {format}"));
        TOPOLOGY.topics.iter().for_each(|topic| assert_has(&drawing, &topic.prefixed("portent")));
        TOPOLOGY
            .processors
            .iter()
            .flat_map(|it| &it.stores)
            .for_each(|store| assert_has(&drawing, store));
    }
}
