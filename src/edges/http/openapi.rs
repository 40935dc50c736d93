//! The OpenAPI document, made from the same declarations that the routes run on.

use std::sync::LazyLock;

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::routes::{JSON, ROUTES, Route, as_json};
use crate::edges::api::{Failure, Parameter, Signature, shape};
use crate::runtime::server::Role;

static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());

const FAILURES: [(u16, &str); 10] = [
    (400, "INVALID_PARAMETER or INVALID_BODY. Nothing was changed."),
    (401, "AUTH_REQUIRED or AUTH_FAILED."),
    (403, "FORBIDDEN, for the role or the workspace; CROSS_ORIGIN; or FEATURE_OFF."),
    (404, "NOT_FOUND."),
    (409, "INVALID_TRANSITION: it conflicts with the present state. Or BUDGET_SPENT, for a claim."),
    (413, "TOO_LARGE. Nothing was changed."),
    (429, "RATE_LIMITED. Retry-After says how long to wait."),
    (500, "INTERNAL: the store failed."),
    (502, "REVIEW_FAILED: the model did not review all of it. What it found is recorded."),
    (503, "UNAVAILABLE: try again. A write may have been taken, so give it an id."),
];

pub fn routes() -> Vec<Route> {
    let signature = Signature {
        name: "get_openapi",
        route: "GET /api/openapi.json",
        summary: "This document.",
        role: Some(Role::Read),
        parameters: Vec::new(),
        answer: shape::<Map<String, Value>>(),
    };
    vec![Route::new(signature, |_, _| Ok(as_json(DOCUMENT.clone())))]
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let (generator, mut paths) = (&mut settings.into_generator(), json!({}));
    for route in ROUTES.iter().filter(|it| !it.is_a_page) {
        let (method, path) = route.method_and_path();
        paths[path][method.to_lowercase()] = operation(route, generator);
    }
    let failure = generator.subschema_for::<Failure>();
    let response = |(status, description)| {
        (
            format!("Failure{status}"),
            json!({ "description": description, "content": { JSON: { "schema": failure } } }),
        )
    };
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Portent", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "paths": paths,
        "components": {
            "responses": Map::from_iter(FAILURES.map(response)),
            "schemas": generator.take_definitions(true),
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" }, "basic": { "type": "http", "scheme": "basic" } },
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let (Signature { name, summary, role, answer, .. }, (method, path)) =
        (route.signature, route.method_and_path());
    let answer = json!({ "description": "The answer.", "content": { route.content_type: { "schema": answer(generator) } } });
    let failures = FAILURES
        .iter()
        .filter(|(status, _)| method == "POST" || !matches!(status, 409 | 413 | 502));
    let failures = failures.map(|(status, _)| {
        (status.to_string(), json!({ "$ref": format!("#/components/responses/Failure{status}") }))
    });
    let mut operation = json!({
        "operationId": name,
        "summary": summary,
        "parameters": Value::from_iter(route.parameters().iter().flat_map(|it| parameters(it, path))),
        "responses": Map::from_iter([("200".to_owned(), answer.clone())].into_iter().chain(failures)),
    });
    operation["responses"]["414"] = json!({ "description": "The URL is over 64 KiB." });
    if let Some(role) = role {
        operation["description"] =
            format!("Where the server has credentials, this needs the role `{role}`.").into();
        operation["security"] = json!([{ "bearer": [] }, { "basic": [] }]);
    }
    if let Some((schema, is_required)) = &route.body {
        operation["requestBody"] =
            json!({ "required": is_required, "content": { JSON: { "schema": schema } } });
    }
    if *name == "post_events" {
        operation["responses"]["422"] = json!({ "description": "Some records were refused, and the rest kept.", "content": answer["content"] });
    }
    if *name == "claim_issue" {
        operation["responses"]["204"] = json!({ "description": "No issue is ready." });
    }
    operation
}

fn parameters(
    parameter @ Parameter { name, about, is_required, .. }: &Parameter,
    path: &str,
) -> Vec<Value> {
    let place = if path.contains(&format!("{{{name}}}")) { "path" } else { "query" };
    let entry = |name, about| json!({ "name": name, "in": place, "required": is_required, "description": about, "schema": parameter.schema() });
    match (*name, place) {
        ("repo", "path") => vec![
            entry("owner", "The repository's owner, or - if it has none."),
            entry("repo", "The rest of the repository's name."),
        ],
        _ => vec![entry(name, about)],
    }
}
