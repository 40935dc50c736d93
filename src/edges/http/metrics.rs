//! What Prometheus scrapes. Requests are counted as they come, and the rest is read at each scrape.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder};
use serde_json::Value;

use super::routes::{Incoming, Route};
use super::{Service, monitoring};
use crate::edges::api::{Failure, Signature, shape};
use crate::processors::SpendTotals;
use crate::processors::query::{ListBudgets, ListSpendTotals, ListWorkspaces, Query};
use crate::runtime::{Log, PartitionStatus, Rows, timings};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const BUCKET_SECONDS: [f64; 6] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5];
const VALID: &str = "the names of metrics are valid and distinct";

pub fn routes() -> Vec<Route> {
    let signature = Signature {
        name: "get_metrics",
        route: "GET /prometheus",
        summary: "Metrics in Prometheus's text format. Those of a workspace are shown only to whoever may read it.",
        role: None,
        parameters: Vec::new(),
        answer: shape::<String>(),
    };
    vec![Route { content_type: "text/plain", ..Route::new(signature, scrape) }]
}

/// By operation.
pub struct Meters {
    requests: CounterVec,
    seconds: HistogramVec,
}

impl Default for Meters {
    fn default() -> Self {
        let counted = Opts::new("http_requests_total", "Requests that were answered.");
        let timed = HistogramOpts::new("http_request_seconds", "How long requests took.");
        Self {
            requests: CounterVec::new(counted, &["operation", "status"]).expect(VALID),
            seconds: HistogramVec::new(timed.buckets(BUCKET_SECONDS.into()), &["operation"])
                .expect(VALID),
        }
    }
}

impl Meters {
    pub fn count(&self, operation: &str, status: u16, took: Duration) {
        self.requests.with_label_values(&[operation, &status.to_string()]).inc();
        self.seconds.with_label_values(&[operation]).observe(took.as_secs_f64());
    }
}

/// The metrics of one scrape.
struct Scrape(Registry);

impl Scrape {
    fn gauge(&self, name: &str, labels: &[&str], help: &str) -> GaugeVec {
        let gauge = GaugeVec::new(Opts::new(name, help), labels).expect(VALID);
        self.0.register(Box::new(gauge.clone())).expect(VALID);
        gauge
    }

    fn single(&self, name: &str, help: &str, value: f64) {
        self.gauge(name, &[], help).with_label_values::<&str>(&[]).set(value);
    }

    fn partitions(&self, partitions: &[PartitionStatus]) {
        let gauges = [
            ("partition_lag", "Offsets yet to be read, in each partition that this server has."),
            ("partition_restoring", "Offsets yet to be restored."),
            ("partition_stalled", "Whether it has work and makes no progress."),
        ]
        .map(|(name, help)| self.gauge(name, &["topic", "partition"], help));
        for it in partitions {
            for (gauge, value) in
                gauges.iter().zip([it.lag, it.restoring.unwrap_or(0), it.is_stalled.into()])
            {
                gauge.with_label_values(&[&it.topic, &it.partition.to_string()]).set(value as f64);
            }
        }
    }

    fn workspaces(&self, rows: &[(&str, &Value)]) {
        let events = Opts::new("events_total", "Events that took effect.");
        let events = CounterVec::new(events, &["workspace", "type"]).expect(VALID);
        self.0.register(Box::new(events.clone())).expect(VALID);
        let gauges = [
            ("openIssues", "open_issues", "Issues that are open."),
            ("unmatchedOutcomes", "unmatched_outcomes", "Outcomes whose issue has no work item."),
        ]
        .map(|(field, name, help)| (field, self.gauge(name, &["workspace"], help)));
        for &(workspace, row) in rows {
            for (kind, count) in row["eventsByType"].as_object().into_iter().flatten() {
                events.with_label_values(&[workspace, kind]).inc_by(number(count));
            }
            gauges.iter().for_each(|(field, gauge)| {
                gauge.with_label_values(&[workspace]).set(number(&row[field]))
            });
        }
    }

    /// They are gauges, since a correction can lower any of them.
    fn money(&self, log: &dyn Log, workspaces: &[(&str, &Value)]) {
        let spend = [
            ("spend_usd", "What attempts are known to have cost."),
            ("spend_failed_usd", "The part of that which went on attempts that failed."),
            ("spend_attempts", "Attempts."),
            ("spend_solved", "Attempts that succeeded."),
            ("spend_unpriced_attempts", "Attempts whose cost is unknown."),
            ("spend_input_tokens", "Tokens that went in."),
            ("spend_output_tokens", "Tokens that came out."),
        ]
        .map(|(name, help)| self.gauge(name, &["workspace", "repo", "persona"], help));
        let budgets = [
            ("limitUsd", "budget_limit_usd", "What a budget allows in a period."),
            ("spentUsd", "budget_spent_usd", "What is spent of it in the present period."),
            (
                "reservedUsd",
                "budget_reserved_usd",
                "What the attempts under way have reserved of it.",
            ),
        ]
        .map(|(field, name, help)| (field, self.gauge(name, &["workspace", "budget"], help)));
        for &(workspace, _) in workspaces {
            for SpendTotals { repo, persona, totals: it } in
                log.rows(&ListSpendTotals {}.of(workspace)).into_iter().flatten()
            {
                let dollars = [it.cost, it.failed_cost].map(|micros| micros as f64 / 1e6);
                let counts = [
                    it.attempts.into(),
                    it.successes.into(),
                    it.unpriced.into(),
                    it.input_tokens,
                    it.output_tokens,
                ];
                for (gauge, value) in
                    spend.iter().zip(dollars.into_iter().chain(counts.map(|it| it as f64)))
                {
                    gauge.with_label_values(&[workspace, &repo, &persona]).set(value);
                }
            }
            for row in log.rows::<Value>(&ListBudgets {}.of(workspace)).into_iter().flatten() {
                let labels = [workspace, row["name"].as_str().unwrap_or_default()];
                budgets.iter().for_each(|(field, gauge)| {
                    gauge.with_label_values(&labels).set(number(&row[field]))
                });
            }
        }
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn scrape(service: &Arc<Service>, Incoming { caller, .. }: &Incoming) -> Result<Response, Failure> {
    let scrape = Scrape(Registry::new_custom(Some("portent".into()), None).expect(VALID));
    let partitions = monitoring::partitions(service);
    let is_ready = partitions.as_ref().is_ok_and(|all| all.iter().all(|it| !it.is_stalled));
    let help = "Whether the store takes writes, any broker answers, and nothing is stalled.";
    scrape.single("ready", help, u8::from(is_ready).into());
    scrape.single(
        "uptime_seconds",
        "How long the server has run.",
        service.started.elapsed().as_secs() as f64,
    );
    let streams = super::Limits::default().streams() - service.streams.available_permits();
    scrape.single("streams", "Signal streams that are open.", streams as f64);
    scrape.0.register(Box::new(service.meters.requests.clone())).expect(VALID);
    scrape.0.register(Box::new(service.meters.seconds.clone())).expect(VALID);
    timings::collectors().into_iter().for_each(|it| scrape.0.register(it).expect(VALID));
    let partitions = partitions.unwrap_or_default();
    scrape.partitions(&partitions);

    // A query would wait for whatever is stalled or being restored, just when the figures are needed.
    if is_ready && partitions.iter().all(|it| it.restoring.is_none()) {
        let rows = service.api.log.rows::<Value>(&ListWorkspaces {}.of("")).unwrap_or_default();
        let named = rows.iter().filter_map(|row| Some((row["workspace"].as_str()?, row)));
        let visible = Vec::from_iter(named.filter(|it| caller.may_see(it.0)));
        scrape.workspaces(&visible);
        scrape.money(&*service.api.log, &visible);
    }
    let text =
        TextEncoder::new().encode_to_string(&scrape.0.gather()).map_err(Failure::internal)?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text).into_response())
}
