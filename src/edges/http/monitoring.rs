//! Health and readiness.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use super::Service;
use super::routes::{Incoming, Route, as_json};
use crate::edges::api::{Failure, Signature, shape};
use crate::events::json;
use crate::runtime::{self, PartitionStatus};

#[derive(Serialize, JsonSchema)]
struct Health {
    status: &'static str,
    /// In seconds.
    uptime: u64,
}

pub fn routes() -> Vec<Route> {
    let open = |[name, route, summary]: [_; 3], answer| Signature {
        name,
        route,
        summary,
        role: None,
        parameters: Vec::new(),
        answer,
    };
    vec![
        Route::new(
            open(["get_health", "GET /health", "Whether the process is up."], shape::<Health>()),
            |service, _| Ok(health(service, "healthy")),
        ),
        Route::new(
            open(
                [
                    "get_readiness",
                    "GET /ready",
                    "Whether the store takes writes, any broker answers, and no partition is stalled. If not, the status is 503.",
                ],
                shape::<Health>(),
            ),
            ready,
        ),
    ]
}

/// A probe that was rate limited would have a healthy server restarted.
pub fn is_a_probe(route: &Route) -> bool {
    matches!(route.signature.name, "get_health" | "get_readiness")
}

fn health(service: &Service, status: &'static str) -> Response {
    as_json(json::line(&Health { status, uptime: service.started.elapsed().as_secs() }))
}

/// Reading the deadlines shows that the store answers, and waits for no other server.
pub fn partitions(service: &Service) -> runtime::Result<Vec<PartitionStatus>> {
    let log = &service.api.log;
    log.check_writable().and_then(|()| log.deadlines()).and_then(|_| log.partitions())
}

fn ready(service: &Arc<Service>, _: &Incoming) -> Result<Response, Failure> {
    let not_ready = |why: &str| Failure::new(503, "UNAVAILABLE", why);
    if service.is_stopping.load(Ordering::Relaxed) {
        return Err(not_ready("the server is stopping"));
    }
    let partitions =
        partitions(service).inspect_err(|error| tracing::warn!("not ready: {error}")).map_err(
            |_| not_ready("the log cannot be read or written; the server's own log says why"),
        )?;
    if let Some(PartitionStatus { topic, partition, .. }) =
        partitions.iter().find(|it| it.is_stalled)
    {
        return Err(not_ready(&format!(
            "{topic}[{partition}] is stalled; the server's own log says why"
        )));
    }
    Ok(health(service, "ready"))
}
