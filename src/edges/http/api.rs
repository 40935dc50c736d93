//! The public routes.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BODY_BYTES, Service};
use crate::adapters::{self, Format, Options, Piece};
use crate::runtime::{self, Receipt, Sender, Submission};
use crate::text::count;

const RECORDS_PER_REQUEST: usize = 100_000;

/// A request that failed as a whole.
pub struct Failure(pub StatusCode, pub &'static str, pub String);

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, code, error) = self;
        let body = Json(json!({ "error": error, "code": code, "status": status.as_u16() }));
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, body).into_response()
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        if error.is_transient() {
            return Self(StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE", error.to_string());
        }
        internal(&error)
    }
}

pub async fn health(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(json!({ "status": "healthy", "uptime": service.started.elapsed().as_secs() }))
}

pub async fn not_found() -> Failure {
    Failure(
        StatusCode::NOT_FOUND,
        "NOT_FOUND",
        "the routes are GET /health, POST /api/events and POST /api/decide".into(),
    )
}

pub async fn method_not_allowed() -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, "METHOD_NOT_ALLOWED", not_found().await.2)
}

/// For what a body does not say itself, as the flags of `ingest` are.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    repo: Option<String>,
    workspace: Option<String>,
    #[serde(default)]
    format: Format,
    issue: Option<String>,
    stage: Option<String>,
    metric: Option<String>,
}

pub async fn post_events(
    State(service): State<Arc<Service>>,
    defaults: Result<Query<Defaults>, QueryRejection>,
    request: Request,
) -> Result<(StatusCode, Json<Receipt>), Failure> {
    admit(&service, request.headers())?;
    let Query(defaults) =
        defaults.map_err(|it| Failure(it.status(), "INVALID_PARAMETER", it.body_text()))?;
    let body = body(request).await?;
    let submitted = tokio::task::spawn_blocking(move || submit(&service, defaults, &body)).await;
    let receipt = submitted.map_err(|panic| internal(&panic))??;
    let status =
        if receipt.refused.is_empty() { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
    Ok((status, Json(receipt)))
}

pub fn admit(service: &Service, headers: &HeaderMap) -> Result<(), Failure> {
    // Any web page can make a browser post to loopback, and a browser always says that it did.
    if headers.contains_key(header::ORIGIN) {
        return Err(Failure(
            StatusCode::FORBIDDEN,
            "CROSS_ORIGIN",
            "web pages may not post here".into(),
        ));
    }
    if let Some(token) = &service.api_token {
        authorize(headers, token)?;
    }
    Ok(())
}

fn submit(
    service: &Service,
    Defaults { repo, workspace, format, issue, stage, metric }: Defaults,
    body: &[u8],
) -> Result<Receipt, Failure> {
    let options = Options {
        format,
        config: service.adapters.clone(),
        issue,
        stage,
        metric,
        invents_repos: false,
    };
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
    adapters::read(body, "request", &options, &mut take)
        .map_err(|_| too_large(&count(RECORDS_PER_REQUEST, "event")))?;
    if body.trim_ascii().is_empty() || body.trim_ascii() == b"[]" {
        return Err(Failure(
            StatusCode::BAD_REQUEST,
            "INVALID_BODY",
            "the body holds no events".into(),
        ));
    }
    let submission = Submission {
        records,
        sender: Sender::Producer,
        repo,
        workspace,
        seed: service.seed.clone(),
    };
    let mut receipt = service.log.submit(&submission)?;
    receipt.warnings.splice(..0, warnings);
    Ok(receipt)
}

pub async fn body(request: Request) -> Result<Bytes, Failure> {
    Bytes::from_request(request, &()).await.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(&format!("{} MiB", BODY_BYTES >> 20)),
        status => Failure(status, "INVALID_BODY", rejection.body_text()),
    })
}

pub fn authorize(headers: &HeaderMap, token: &str) -> Result<(), Failure> {
    let refuse = |code, error: &str| Err(Failure(StatusCode::UNAUTHORIZED, code, error.to_owned()));
    let given =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        // Digests compare in constant time.
        Some((_, given))
            if blake3::hash(given.trim().as_bytes()) == blake3::hash(token.as_bytes()) =>
        {
            Ok(())
        }
        Some(_) => refuse("AUTH_FAILED", "the bearer token is wrong"),
        None => refuse("AUTH_REQUIRED", "send the header Authorization: Bearer TOKEN"),
    }
}

fn too_large(limit: &str) -> Failure {
    let error = format!(
        "a request may hold at most {limit}; nothing was taken, so split it and send it again"
    );
    Failure(StatusCode::PAYLOAD_TOO_LARGE, "TOO_LARGE", error)
}

pub fn internal(error: &dyn std::error::Error) -> Failure {
    tracing::error!("{error}");
    Failure(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", error.to_string())
}
