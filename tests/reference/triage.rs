//! Adapters, routing, the cascade, SEL, CML, PESL, and all of them together.

use portent::adapters::{self, Options, Piece, github, jira, linear, manual, roadmap};
use portent::events::json::{Defaults, parse};
use portent::events::{
    Action, Analysis, Event, Layer, Output, PeslAnswer, SelAnswer, Signal, SimulationTier, WorkItem,
};
use portent::processors::query::{ExplainIssue, IssueKey};
use portent::processors::{CascadeOptions, Reached, routing as router, simulation_tier};
use serde_json::{Value, json};

use crate::history::weighted_row;
use crate::setup::{REPO, list, read, set, settings, time, workspace};

fn invalid_answer() -> Value {
    json!({ "error": "invalid-answer" })
}

pub fn adapters(input: &Value) -> Value {
    let adapter = match input["adapter"].as_str().unwrap() {
        "roadmap" => roadmap::item,
        "jira" => jira::item,
        "github" => github::item,
        "linear" => linear::item,
        _ => manual::item,
    };
    let mut item = adapter(&input["item"]).unwrap();
    let uuid = regex::Regex::new(
        "^manual-[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$",
    );
    item.id = uuid.unwrap().replace(&item.id, "manual-<uuid>").into();
    json!(item)
}

/// A roadmap issue, read as a file of it would be.
fn work_item(issue: &Value) -> WorkItem {
    let mut events = Vec::new();
    let mut take = |piece| {
        let Piece::Record(record) = piece else { panic!("{piece:?}") };
        events.push(
            parse(&record.payload, Defaults { repo: Some(REPO), ..Defaults::default() })
                .unwrap()
                .event,
        );
        Ok(())
    };
    adapters::read(issue.to_string().as_bytes(), "issue", &Options::default(), &mut take).unwrap();
    let [Event::WorkItem(item)] = &events[..] else { panic!("{events:?}") };
    item.clone()
}

pub fn routing(input: &Value) -> Value {
    let settings = settings(input);
    let tier = router::tier(&work_item(&input["issue"]), &settings);
    let decision = router::route(tier, &read::<Vec<Signal>>(&input["signals"]), None, &settings);
    let mut shown = json!({ "action": decision.action });
    if decision.action == Action::NeedsHuman {
        shown["reasons"] = json!(decision.reasons);
    }
    json!({ "scopeTier": tier, "decision": shown })
}

pub fn cascade(input: &Value) -> Value {
    let (mut options, given) = (CascadeOptions::from(settings(input).cascade), &input["options"]);
    set(&mut options.rules.probability_floor, &given["probabilityFloor"]);
    set(&mut options.rules.max_depth, &given["maxDepth"]);
    set(&mut options.edge_kinds, &given["edgeTypes"]);
    set(&mut options.change_frequency, &given["changeFrequency"]);
    set(&mut options.coupling, &given["coupling"]);
    let source = input["source"].as_str().unwrap();
    let Some(cascade) = workspace(input).repository(REPO).cascade(source, &options).unwrap() else {
        return json!({ "error": "node-not-found" });
    };
    let records = |reached: &[&Reached]| Vec::from_iter(reached.iter().copied().map(record));
    let layers = (cascade.layers().into_iter())
        .map(|it| json!({ "depth": it.depth, "nodes": records(&it.reached), "categoryBreakdown": it.categories }));
    json!({
        "sourceNodeId": cascade.source.id,
        "sourceName": cascade.source.name,
        "layers": layers.collect::<Vec<_>>(),
        "flatSummary": records(&cascade.by_probability()),
        "summary": cascade.summary(),
    })
}

fn record(Reached { node, probability, depth, parent, edge }: &Reached) -> Value {
    let mut record = json!({
        "nodeId": node.id,
        "name": node.name,
        "type": node.kind,
        "cumulativeProbability": probability,
        "depth": depth,
        "incomingEdge": edge,
        "parentId": parent.id,
    });
    node.path.iter().for_each(|path| record["path"] = json!(path));
    record
}

pub fn sel(input: &Value) -> Value {
    let Ok(answer) = SelAnswer::parse(&input["selAnswer"].to_string()) else {
        return invalid_answer();
    };
    let [id, title] = ["id", "title"].map(|key| input["workItem"][key].as_str().unwrap());
    json!(workspace(input).repository(REPO).enrich(id, title, &answer).unwrap())
}

pub fn cml(input: &Value) -> Value {
    let (score, signals) = workspace(input).repository(REPO).score(&read(&input["spec"])).unwrap();
    json!({ "score": score, "signals": signals })
}

fn simulate(input: &Value, answer: Option<&PeslAnswer>) -> Value {
    json!(
        workspace(input)
            .repository(REPO)
            .simulate(&read(&input["spec"]), &read(&input["score"]), answer)
            .unwrap()
    )
}

pub fn pesl_graph(input: &Value) -> Value {
    simulate(input, None)
}

pub fn pesl_merge(input: &Value) -> Value {
    if simulation_tier(read(&input["tier"]), &read(&input["score"])) == SimulationTier::GraphOnly {
        return json!({ "result": simulate(input, None), "providerCalls": [] });
    }
    match PeslAnswer::parse(&input["peslAnswer"].to_string()) {
        Ok(answer) => {
            json!({ "result": simulate(input, Some(&answer)), "providerCalls": [Layer::Pesl] })
        }
        Err(_) => invalid_answer(),
    }
}

/// Sends the work item, and plays the analyst until there is nothing more to answer.
pub fn pipeline(input: &Value) -> Value {
    let mut sandbox = workspace(input);
    let item = WorkItem { time: Some(time(&input["referenceTime"])), ..work_item(&input["issue"]) };
    let (mut unread, mut calls, mut last) = (sandbox.send(item.clone()).unwrap(), Vec::new(), None);
    while !unread.is_empty() {
        match unread.remove(0) {
            Output::Assessment(assessment) => last = Some(assessment),
            Output::AnalysisRequest(request) => {
                calls.push(request.layer);
                let reply = match &input[format!("{}Answer", request.layer)] {
                    Value::Null => request.failed("the call failed"),
                    answer => Analysis { answer: Some(answer.to_string()), ..request.reply() },
                };
                unread.extend(sandbox.send(reply).unwrap());
            }
            _ => {}
        }
    }
    let mut assessment = last.unwrap();
    let explanation = sandbox.query(ExplainIssue(IssueKey { repo: None, issue: item.issue_id }));
    let decision = match assessment.action {
        Action::NeedsHuman => {
            json!({ "action": assessment.action, "reasons": Vec::from_iter(assessment.reason.lines()) })
        }
        action => json!({ "action": action, "suggestedPersona": assessment.suggested_persona }),
    };
    // The reference adds this signal while routing, and shows it in the reasons alone.
    assessment.signals.retain(|signal| signal.name != "lowExpertise");
    // Portent calls an issue by its key, and the reference by the tracker's own id.
    if let Some(spec) =
        assessment.spec.as_mut().filter(|spec| spec.id == input["issue"]["identifier"])
    {
        spec.id = read(&input["issue"]["id"]);
    }
    json!({
        "scopeTier": assessment.tier,
        "providerCalls": calls,
        // An assessment always has a score. Without a specification, the route does not use it.
        "score": assessment.spec.as_ref().map(|_| &assessment.score),
        "spec": assessment.spec,
        "signals": assessment.signals,
        "simulation": assessment.simulation,
        "recommendations": Vec::from_iter(list(&explanation[0]["recommendations"]).iter().map(weighted_row)),
        "decision": decision,
    })
}
