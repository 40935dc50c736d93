//! `POST /api/decide`.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::Service;
use super::api::{self, Failure};
use crate::edges::decide::Asking;
use crate::events::json;

/// The flags of `portent decide`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parameters {
    repo: Option<String>,
    workspace: Option<String>,
    explain: bool,
    record: bool,
}

pub async fn post(
    State(service): State<Arc<Service>>,
    parameters: Result<Query<Parameters>, QueryRejection>,
    request: Request,
) -> Result<Json<Value>, Failure> {
    api::admit(&service, request.headers())?;
    let Query(Parameters { repo, workspace, explain, record }) =
        parameters.map_err(|it| Failure(it.status(), "INVALID_PARAMETER", it.body_text()))?;
    let asking = Asking { repo, workspace, explain, record, seed: service.seed.clone() };
    let read =
        json::document(&api::body(request).await?).and_then(|document| asking.read(&document));
    let (request, _) =
        read.map_err(|fault| Failure(StatusCode::BAD_REQUEST, "INVALID_BODY", fault.to_string()))?;
    let answer =
        move || asking.answer(&*service.log, request).map(|answer| Json(asking.present(&answer)));
    Ok(tokio::task::spawn_blocking(answer).await.map_err(|panic| api::internal(&panic))??)
}
