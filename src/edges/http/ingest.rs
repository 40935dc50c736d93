//! The routes that take what the commands `ingest` and `decide` take.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Map, Value, json};

use super::Service;
use super::routes::{self, BATCH_BYTES, Incoming, Route, as_json};
use crate::adapters::{self, Options, Piece, Record, Warning};
use crate::edges::api::parameters::*;
use crate::edges::api::{Failure, Signature, schema_of, shape};
use crate::edges::decide::Asking;
use crate::events::{DECISION_REQUEST_SCHEMA, Decision, EventKind, Family, json};
use crate::runtime::server::Role;
use crate::runtime::{Receipt, Submission};
use crate::text::count;

const RECORDS_PER_REQUEST: usize = 100_000;

pub fn routes() -> Vec<Route> {
    let events = Signature {
        name: "post_events",
        route: "POST /api/events",
        summary: "Append events, or anything else that `portent ingest` reads, and get their outputs. The parameters are for records that do not say. If any is refused the status is 422, and the rest are kept.",
        role: Some(Role::Produce),
        parameters: vec![REPO, FORMAT, ISSUE, STAGE, METRIC, ROOT, LOG_PERSONA, ATTEMPT],
        answer: shape::<Receipt>(),
    };
    let decide = Signature {
        name: "decide",
        route: "POST /api/decide",
        summary: "Answer one vg.decision.request.v1 request.",
        role: Some(Role::Read),
        parameters: vec![REPO, EXPLAIN, RECORD],
        answer: shape::<Decision>(),
    };
    let usual = [EventKind::WorkItem, EventKind::Outcome, EventKind::Finding, EventKind::Metric]
        .map(schema_of);
    let any = [json!({ "type": "array" }), json!({ "type": "object" })];
    let evidence = json!({ "type": "object", "required": ["id", "kind", "feature", "value"], "properties": {
        "id": { "type": "string" }, "kind": { "type": "string" }, "feature": { "type": "string" }, "value": { "type": ["number", "boolean"] },
    } });
    let request = json!({ "type": "object", "required": ["schema", "decision", "evidence"], "properties": {
        "schema": { "const": DECISION_REQUEST_SCHEMA },
        "decision": { "enum": Family::ALL },
        "context": { "type": "object" },
        "evidence": { "type": "array", "items": evidence },
    } });
    vec![
        Route {
            body: Some((json!({ "anyOf": Value::from_iter(usual.into_iter().chain(any)) }), true)),
            body_bytes: BATCH_BYTES,
            ..Route::new(events, post_events)
        },
        Route { body: Some((request, true)), ..Route::new(decide, post_decide) },
    ]
}

/// What the adapters make of a body.
pub fn adapt(
    body: &[u8],
    name: &str,
    options: &Options,
) -> Result<(Vec<Record>, Vec<Warning>), Failure> {
    if body.trim_ascii().is_empty() || body.trim_ascii() == b"[]" {
        return Err(Failure::body("the body holds no events"));
    }
    let (mut records, mut warnings) = (Vec::new(), Vec::new());
    let mut take = |piece| {
        match piece {
            Piece::Record(record) => records.push(record),
            Piece::Warning(warning) => warnings.push(warning),
        }
        if records.len() > RECORDS_PER_REQUEST {
            Err(std::io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(())
        }
    };
    adapters::read(body, name, options, &mut take)
        .map_err(|_| Failure::too_large(&count(RECORDS_PER_REQUEST, "event")))?;
    Ok((records, warnings))
}

fn post_events(
    service: &Arc<Service>,
    incoming @ Incoming { arguments, .. }: &Incoming,
) -> Result<Response, Failure> {
    let options = Options {
        repo: arguments.get(REPO),
        format: arguments.get(FORMAT).unwrap_or_default(),
        config: service.api.config.adapters.clone(),
        issue: arguments.get(ISSUE),
        stage: arguments.get(STAGE),
        metric: arguments.get(METRIC),
        root: arguments.get(ROOT),
        persona: arguments.get(LOG_PERSONA),
        attempt: arguments.get(ATTEMPT),
        invents_repos: false,
    };
    let (records, warnings) = adapt(&incoming.body, "request", &options)?;
    let submission = Submission {
        records,
        repo: arguments.get(REPO),
        ..incoming.call(service, Map::new()).submission()
    };
    let mut receipt = service.api.log.submit(&submission)?;
    receipt.warnings.splice(..0, warnings);
    let status =
        if receipt.refused.is_empty() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    Ok((status, as_json(json::line(&receipt))).into_response())
}

fn post_decide(
    service: &Arc<Service>,
    Incoming { caller, workspace, arguments, body, .. }: &Incoming,
) -> Result<Response, Failure> {
    let asking = Asking {
        repo: arguments.get(REPO),
        workspace: Some(workspace.clone()),
        explain: arguments.get(EXPLAIN) == Some(true),
        record: arguments.get(RECORD) == Some(true),
        seed: service.api.config.settings.clone(),
    };
    if asking.record && caller.role < Role::Produce {
        return Err(routes::lacks(caller, Role::Produce));
    }
    let (request, _) = asking.read(&routes::object(body)?.into()).map_err(Failure::body)?;
    if !caller.may_see(&request.workspace) {
        return Err(Failure::forbidden("these credentials are not for the request's workspace"));
    }
    Ok(as_json(asking.present(&asking.answer(&*service.api.log, request)?).to_string()))
}
