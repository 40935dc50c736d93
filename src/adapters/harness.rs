//! The files of Harness Engineering's packages: `.harness/graph`, its outcomes, and
//! `.harness/specialization-profiles.json`.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::collector::Collector;
use super::fields::Fields;
use crate::events::{
    GraphEdge, GraphNode, ImportedEntry, ImportedProfile, Outcome, Refusal, Timestamp,
};
use crate::processors::{KeptOutcome, Profile, SpecializationReport, task_type};

/// The `schemaVersion` of the graphs that are read and written.
pub const GRAPH_VERSION: u64 = 2;
const OUTCOME: &str = "execution_outcome";
const OUTCOME_OF: &str = "outcome_of";
/// An outcome's own fields, and the names that its free metadata may not take.
const RESERVED: [&str; 15] = [
    "id",
    "issueId",
    "identifier",
    "result",
    "retryCount",
    "failureReasons",
    "durationMs",
    "linkedSpecId",
    "affectedSystemNodeIds",
    "timestamp",
    "agentPersona",
    "taskType",
    "type",
    "name",
    "edges",
];

/// What a `graph.json` holds, with no repository filled in.
#[derive(Debug, Default)]
pub struct Graph {
    pub nodes: Vec<GraphNode>,
    pub edges: Vec<GraphEdge>,
    pub outcomes: Vec<Outcome>,
}

/// Reads a node. Of its metadata, the owner and the language are kept.
pub fn node(node: &Value) -> Result<GraphNode, Refusal> {
    let (kind, path) = (node.required("type")?, node.first(&["path"]));
    Ok(GraphNode {
        id: node.required("id")?,
        name: node.text("name").unwrap_or_default(),
        line: node.at("location.startLine").as_u64().map(|line| line as u32),
        language: node.first(&["metadata.language"]),
        owner: node.at("metadata.owner").as_str().map(str::to_owned),
        is_test: node.at("metadata.isTest") == true,
        commits: node.at("metadata.commits").as_u64().map(|commits| commits as u32),
        kind,
        path,
    })
}

/// Reads an edge.
pub fn edge(edge: &Value) -> Result<GraphEdge, Refusal> {
    let strength = edge.at("metadata.strength").as_f64().filter(|it| (0.0..=1.0).contains(it));
    Ok(GraphEdge {
        strength,
        ..GraphEdge::new(edge.required("from")?, &edge.required("type")?, edge.required("to")?)
    })
}

/// Reads an `ExecutionOutcome`. Its `identifier` is what Portent calls the issue.
pub fn outcome(outcome: &Value) -> Result<Outcome, Refusal> {
    let mut metadata = outcome.at("metadata").as_object().cloned().unwrap_or_default();
    metadata.retain(|key, _| !RESERVED.contains(&key.as_str()));
    metadata.extend(super::item::copied(outcome, &["issueId", "linkedSpecId"]));
    // As they were spelled, for the export.
    metadata.extend(stated(super::item::copied(outcome, &["timestamp", "agentPersona"]).into()));
    Ok(Outcome {
        time: outcome.time(&["timestamp"])?,
        issue_id: outcome
            .required("identifier")
            .or_else(|fault| outcome.first(&["issueId"]).ok_or(fault))?,
        result: outcome
            .required("result")?
            .parse()
            .map_err(|fault| Refusal::field("result", fault))?,
        outcome_id: Some(outcome.required("id")?),
        persona: outcome.text("agentPersona"),
        task_type: outcome.text("taskType"),
        retry_count: outcome.at("retryCount").as_u64().map(|count| count as u32),
        failure_reasons: outcome.names("failureReasons", ""),
        duration_ms: outcome.at("durationMs").as_f64(),
        affected_system_node_ids: outcome.names("affectedSystemNodeIds", ""),
        metadata: Some(Value::from(metadata).to_string()),
        ..Outcome::default()
    })
}

pub(super) fn read_outcome(given: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    outcome(given).map(|outcome| collector.add(outcome))
}

impl Graph {
    /// Reads a `graph.json`, which has one object on each line. An error names the line.
    pub fn read(text: &str) -> Result<Self, String> {
        let (mut graph, mut outcomes) = (Self::default(), IndexMap::new());
        let mut links = HashMap::<_, Vec<_>>::new();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let mut read = || {
                let record: Value = serde_json::from_str(line).map_err(|error| {
                    Refusal::record(format!("not valid JSON: {error}").replace("line 1 ", ""))
                })?;
                if record.is("kind", &["node"]) && record.is("type", &[OUTCOME]) {
                    let mut flat = record.at("metadata").as_object().cloned().unwrap_or_default();
                    flat.extend(super::item::copied(&record, &["id", "metadata"]));
                    outcomes.insert(record.required("id")?, outcome(&flat.into())?);
                } else if record.is("kind", &["node"]) {
                    graph.nodes.push(node(&record)?);
                } else if record.is("kind", &["edge"]) {
                    match edge(&record)? {
                        GraphEdge { from, to, kind, .. } if kind == OUTCOME_OF => {
                            links.entry(from).or_default().push(to)
                        }
                        edge => graph.edges.push(edge),
                    }
                }
                Ok(())
            };
            read().map_err(|fault: Refusal| format!("line {number}: {fault}"))?;
        }
        let linked = |(id, outcome)| Outcome {
            affected_system_node_ids: links.remove(&id).unwrap_or_default(),
            ..outcome
        };
        graph.outcomes = outcomes.into_iter().map(linked).collect();
        Ok(graph)
    }
}

/// The lines of a `graph.json`, and the `metadata.json` that goes with them.
pub fn write_graph(
    nodes: &[GraphNode],
    edges: &[GraphEdge],
    outcomes: &[KeptOutcome],
    now: Timestamp,
) -> (Vec<Value>, Value) {
    // Harness knows no result but success and failure.
    let outcomes =
        Vec::from_iter(outcomes.iter().filter(|it| it.outcome.result.verdict().is_some()));
    let node = |it: &GraphNode| {
        let location = it.line.zip(it.path.as_ref()).map(|(line, path)| json!({ "fileId": format!("file:{path}"), "startLine": line, "endLine": line }));
        let metadata = stated(
            json!({ "language": it.language, "owner": it.owner, "isTest": it.is_test.then_some(true), "commits": it.commits }),
        );
        stated(json!({ "kind": "node", "id": it.id, "type": it.kind, "name": it.name, "path": it.path, "location": location, "metadata": metadata })).into()
    };
    let edge = |it: &GraphEdge| {
        let metadata = it.strength.map(|strength| json!({ "strength": strength }));
        stated(json!({ "kind": "edge", "from": it.from, "to": it.to, "type": it.kind, "metadata": metadata })).into()
    };
    let mut lines: Vec<Value> =
        nodes.iter().map(node).chain(outcomes.iter().map(|it| outcome_node(&it.outcome))).collect();
    let (node_count, mut by_type) = (lines.len(), BTreeMap::<_, u64>::new());
    lines
        .iter()
        .for_each(|line| *by_type.entry(line.text("type").unwrap_or_default()).or_default() += 1);

    let mut links: Vec<_> = (outcomes.iter())
        .flat_map(|kept| {
            kept.systems.iter().map(|(place, system)| {
                (
                    place,
                    GraphEdge::new(
                        kept.outcome.outcome_id.as_deref().unwrap_or_default(),
                        OUTCOME_OF,
                        system,
                    ),
                )
            })
        })
        .collect();
    links.sort_by_key(|&(place, _)| place);
    lines.extend(edges.iter().chain(links.iter().map(|(_, link)| link)).map(edge));
    let metadata = json!({
        "schemaVersion": GRAPH_VERSION,
        "lastScanTimestamp": iso(now),
        "nodeCount": node_count,
        "edgeCount": lines.len() - node_count,
        "nodesByType": by_type,
    });
    (lines, metadata)
}

fn outcome_node(outcome: &Outcome) -> Value {
    let mut metadata = Map::from_iter([
        ("issueId".into(), json!(outcome.issue_id)),
        ("linkedSpecId".into(), Value::Null),
    ]);
    metadata.extend(outcome.time.map(|time| ("timestamp".to_owned(), iso(time).into())));
    metadata.extend(
        serde_json::from_str::<Map<_, _>>(outcome.metadata.as_deref().unwrap_or("{}"))
            .unwrap_or_default(),
    );
    metadata.extend(stated(json!({
        "identifier": outcome.issue_id,
        "result": outcome.result,
        "retryCount": outcome.retry_count.unwrap_or(0),
        "failureReasons": outcome.failure_reasons,
        "durationMs": outcome.duration_ms.unwrap_or(0.0),
        "agentPersona": outcome.persona,
        "taskType": outcome.task_type,
    })));
    let name = format!("{}: {}", outcome.result, outcome.issue_id);
    json!({ "kind": "node", "id": outcome.outcome_id, "type": OUTCOME, "name": name, "metadata": metadata })
}

/// An object without its nulls.
fn stated(mut object: Value) -> Map<String, Value> {
    let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
    fields.retain(|_, value| !value.is_null());
    fields
}

/// As JavaScript writes a time.
fn iso(time: Timestamp) -> String {
    jiff::Timestamp::from_microsecond(time.0)
        .map_or_else(|_| time.to_string(), |it| format!("{it:.3}"))
}

/// The content of a `specialization-profiles.json`.
pub fn write_profiles(profiles: &[Profile], computed_at: Timestamp) -> Value {
    let profile = |it: &Profile| {
        let [entries, strengths, weaknesses] = [&it.entries, &it.strengths, &it.weaknesses]
            .map(|list| Vec::from_iter(list.iter().map(write_entry)));
        let profile = json!({
            "persona": it.persona,
            "entries": entries,
            "strengths": strengths,
            "weaknesses": weaknesses,
            "overallLevel": it.overall_level,
            "computedAt": iso(computed_at),
        });
        (it.persona.clone(), profile)
    };
    json!({ "profiles": Map::from_iter(profiles.iter().map(profile)), "computedAt": iso(computed_at), "version": 1 })
}

/// One entry of a profile.
pub fn write_entry(entry: &SpecializationReport) -> Value {
    let score = entry.score;
    json!({
        "persona": entry.persona,
        "systemNodeId": entry.system,
        "taskType": entry.task_type.as_deref().unwrap_or(task_type::NONE),
        "score": {
            "temporalSuccessRate": score.temporal_success_rate,
            "consistencyScore": score.consistency_score,
            "volumeBonus": score.volume_bonus,
            "composite": score.composite,
        },
        "expertiseLevel": score.expertise_level,
        "sampleSize": entry.sample_size,
        "lastOutcome": iso(entry.last_outcome),
    })
}

pub(super) fn read_profiles(file: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    if file.at("version") != 1 {
        return Err(Refusal::field(
            "version",
            format!("is {}, and only 1 is read", file.at("version")),
        ));
    }
    let profiles = file
        .at("profiles")
        .as_object()
        .ok_or_else(|| Refusal::field("profiles", "must be an object"))?;
    collector.each(profiles.values(), |profile, collector| {
        let entries =
            profile.list("entries").into_iter().map(read_entry).collect::<Result<_, _>>()?;
        collector.add(ImportedProfile {
            persona: profile.required("persona")?,
            entries,
            ..ImportedProfile::default()
        });
        Ok(())
    });
    Ok(())
}

fn read_entry(entry: &Value) -> Result<ImportedEntry, Refusal> {
    let number = |path| {
        entry.at(path).as_f64().ok_or_else(|| Refusal::field(path, "is required, as a number"))
    };
    Ok(ImportedEntry {
        system_node_id: entry.required("systemNodeId")?,
        task_type: entry.first(&["taskType"]).filter(|it| it != task_type::NONE),
        temporal_success_rate: number("score.temporalSuccessRate")?,
        consistency_score: number("score.consistencyScore")?,
        volume_bonus: number("score.volumeBonus")?,
        composite: number("score.composite")?,
        expertise_level: entry
            .required("expertiseLevel")?
            .parse()
            .map_err(|fault| Refusal::field("expertiseLevel", fault))?,
        sample_size: number("sampleSize")? as u32,
        last_outcome: entry
            .time(&["lastOutcome"])?
            .ok_or_else(|| Refusal::field("lastOutcome", "is required"))?,
    })
}
