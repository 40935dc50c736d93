//! GitHub's workflow runs and jobs, as durations and failures.

use serde_json::Value;

use super::collector::Collector;
use super::fields::Fields;
use super::github;
use crate::events::{Failure, Metric, Refusal};

const FAILED: [&str; 3] = ["failure", "timed_out", "startup_failure"];

pub fn read(run: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    read_within(run, &Value::Null, collector)
}

pub fn read_within(run: &Value, webhook: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    // Only the last word on a run is read, so it does not matter in which order the others arrive.
    if !run.is("conclusion", &FAILED) && !run.is("conclusion", &["success"]) {
        collector.warn("runs and jobs that are unfinished, cancelled or skipped are ignored");
        return Ok(());
    }
    let is_job = run.has("steps") || run.has("run_id");
    let workflow = run.first(&["workflow_name"]).or(webhook.first(&["workflow.name"]));
    let name = if is_job {
        run.first(&["name"])
    } else {
        workflow.clone().or(run.first(&["name", "path"]))
    };
    let name = name.ok_or_else(|| {
        Refusal::field("name", "is required; with gh, add workflowName to --json")
    })?;
    let stage = match workflow.filter(|_| is_job) {
        Some(workflow) => format!("{workflow}/{name}"),
        None => name.clone(),
    };
    let (repo, time) = (github::repo(run, webhook), run.time(&["completed_at", "updated_at"])?);
    let attempt = run.first(&["run_attempt", "attempt"]).unwrap_or("1".into());
    let kind = if is_job { "job" } else { "run" };
    let id = |part| {
        run.first(&["databaseId", "id"]).map(|id| format!("github-{kind}:{id}:{attempt}:{part}"))
    };

    match (run.time(&["run_started_at", "started_at", "created_at"])?, time) {
        (Some(start), Some(end)) => {
            let value = (end.0 - start.0).max(0) as f64 / 1e6;
            let (repo, stage, metric) = (repo.clone(), stage.clone(), "duration_seconds".to_owned());
            collector.add(Metric { id: id("duration"), repo, time, stage, metric, value, ..Metric::default() });
        }
        _ => collector.warn("these runs lack a start or an end, so they have no duration; with gh, add startedAt and updatedAt to --json"),
    }
    if run.is("conclusion", &FAILED) {
        let step = run.list("steps").into_iter().find(|step| step.is("conclusion", &FAILED));
        collector.add(Failure {
            id: id("failure"),
            repo: repo.clone(),
            time,
            stage,
            name: step.and_then(|step| step.first(&["name"])).unwrap_or(name.clone()),
            message: run
                .text("conclusion")
                .map(|it| format!("The {kind} ended in {}.", it.to_lowercase())),
            commit: run.first(&["head_sha"]),
            branch: run.first(&["head_branch"]),
            url: run.first(&["html_url", "url"]),
            ..Failure::default()
        });
    }
    // `gh run view` puts the jobs inside their run.
    let around =
        serde_json::json!({ "workflow": { "name": name }, "repository": { "full_name": repo } });
    collector.each(run.list("jobs"), |job, collector| read_within(job, &around, collector));
    Ok(())
}
