//! Health, readiness and Prometheus metrics.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Service;
use super::routes::{Incoming, Route, as_json};
use crate::edges::api::{Failure, Signature, shape};
use crate::events::json;
use crate::processors::query::{ListWorkspaces, Query};
use crate::runtime::{self, PartitionStatus, Rows};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const BUCKET_SECONDS: [f64; 7] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, f64::INFINITY];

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
    let metrics = [
        "get_metrics",
        "GET /prometheus",
        "Metrics in Prometheus's text format. Those of a workspace are shown only to whoever may read it.",
    ];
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
        Route {
            content_type: "text/plain",
            ..Route::new(open(metrics, shape::<String>()), prometheus)
        },
    ]
}

/// A probe that was rate limited would have a healthy server restarted.
pub fn is_a_probe(route: &Route) -> bool {
    matches!(route.signature.name, "get_health" | "get_readiness")
}

fn health(service: &Service, status: &'static str) -> Response {
    as_json(json::line(&Health { status, uptime: service.started.elapsed().as_secs() }))
}

fn workspaces(service: &Service) -> runtime::Result<Vec<Value>> {
    service.api.log.rows(&ListWorkspaces {}.of(""))
}

/// Reading the deadlines shows that the store answers, and waits for no other server.
fn partitions(service: &Service) -> runtime::Result<Vec<PartitionStatus>> {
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

#[derive(Default)]
struct Meter {
    by_status: BTreeMap<u16, u64>,
    /// How many took at most each of `BUCKET_SECONDS`.
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

/// By operation.
#[derive(Default)]
pub struct Meters(Mutex<BTreeMap<&'static str, Meter>>);

impl Meters {
    pub fn count(&self, operation: &'static str, status: u16, took: Duration) {
        let mut meters = self.0.lock();
        let meter = meters.entry(operation).or_default();
        *meter.by_status.entry(status).or_default() += 1;
        meter.seconds += took.as_secs_f64();
        for (count, most) in meter.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(took.as_secs_f64() <= most);
        }
    }
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Each sample is what follows the name: any suffix and labels, and the value.
    fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = String>,
    ) {
        self.0 += &format!("# HELP portent_{name} {help}\n# TYPE portent_{name} {kind}\n");
        self.0.extend(samples.into_iter().map(|sample| format!("portent_{name}{sample}\n")));
    }
}

fn prometheus(
    service: &Arc<Service>,
    Incoming { caller, .. }: &Incoming,
) -> Result<Response, Failure> {
    let (mut text, partitions) = (Exposition::default(), partitions(service));
    let is_ready = partitions.as_ref().is_ok_and(|all| all.iter().all(|it| !it.is_stalled));
    text.family(
        "ready",
        "gauge",
        "Whether the store takes writes, any broker answers, and nothing is stalled.",
        [format!(" {}", u8::from(is_ready))],
    );
    // A query would wait for whatever is stalled or being restored, just when the figures are needed.
    let is_restoring = partitions.iter().flatten().any(|it| it.restoring.is_some());
    let workspaces = if is_ready && !is_restoring { workspaces(service) } else { Ok(Vec::new()) };
    of_partitions(&mut text, &partitions.unwrap_or_default());
    text.family(
        "uptime_seconds",
        "gauge",
        "How long the server has run.",
        [format!(" {}", service.started.elapsed().as_secs())],
    );
    text.family(
        "streams",
        "gauge",
        "Signal streams that are open.",
        [format!(" {}", super::Limits::default().streams() - service.streams.available_permits())],
    );
    of_requests(&mut text, &service.meters);

    let label = |row: &Value| {
        let name = row["workspace"].as_str().filter(|it| caller.may_see(it))?;
        Some(format!(
            "workspace=\"{}\"",
            name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
        ))
    };
    let visible =
        Vec::from_iter(workspaces.iter().flatten().filter_map(|row| Some((label(row)?, row))));
    let by_type = visible.iter().flat_map(|(label, row)| {
        let counts = row["eventsByType"].as_object().into_iter().flatten();
        counts.map(move |(kind, count)| format!("{{{label},type=\"{kind}\"}} {count}"))
    });
    text.family("events_total", "counter", "Events that took effect.", by_type);
    let each = |field: &'static str| {
        visible.iter().map(move |(label, row): &(_, &Value)| format!("{{{label}}} {}", row[field]))
    };
    text.family("open_issues", "gauge", "Issues that are open.", each("openIssues"));
    text.family(
        "unmatched_outcomes",
        "gauge",
        "Outcomes whose issue has no work item.",
        each("unmatchedOutcomes"),
    );
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text.0).into_response())
}

fn of_partitions(text: &mut Exposition, partitions: &[PartitionStatus]) {
    let each = |value: fn(&PartitionStatus) -> u64| {
        partitions.iter().map(move |it| {
            format!("{{topic=\"{}\",partition=\"{}\"}} {}", it.topic, it.partition, value(it))
        })
    };
    text.family(
        "partition_lag",
        "gauge",
        "Offsets yet to be read, in each partition that this server has.",
        each(|it| it.lag),
    );
    text.family(
        "partition_restoring",
        "gauge",
        "Offsets yet to be restored.",
        each(|it| it.restoring.unwrap_or(0)),
    );
    text.family(
        "partition_stalled",
        "gauge",
        "Whether it has work and makes no progress.",
        each(|it| it.is_stalled.into()),
    );
}

fn of_requests(text: &mut Exposition, meters: &Meters) {
    let meters = meters.0.lock();
    let counts = meters.iter().flat_map(|(name, meter)| {
        meter.by_status.iter().map(move |(status, count)| {
            format!("{{operation=\"{name}\",status=\"{status}\"}} {count}")
        })
    });
    text.family("http_requests_total", "counter", "Requests that were answered.", counts);
    let times = meters.iter().flat_map(|(name, Meter { within, seconds, .. })| {
        let bucket = move |(most, count): (f64, _)| {
            let most = if most.is_finite() { most.to_string() } else { "+Inf".to_owned() };
            format!("_bucket{{operation=\"{name}\",le=\"{most}\"}} {count}")
        };
        let totals = [
            format!("_sum{{operation=\"{name}\"}} {seconds}"),
            format!("_count{{operation=\"{name}\"}} {}", within[within.len() - 1]),
        ];
        BUCKET_SECONDS.into_iter().zip(within).map(bucket).chain(totals)
    });
    text.family("http_request_seconds", "histogram", "How long requests took.", times);
}
