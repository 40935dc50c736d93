//! How often each test, job and workflow has failed, and how it last did.

pub(super) mod patterns;
mod signature;

pub use signature::signature;

use serde::{Deserialize, Serialize};

use super::contract::{Processor, Projections, Result, allows, processor, queries};
use crate::events::{Failure, Timestamp};
use crate::text::shorten;

processor!(Failures "failures" {
    FailureRecord: (RepoName, Text, Text) "failures" Aggregates 20,
    patterns::Remembered: (RepoName) "failure-patterns" Aggregates 21,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_failure)
        .on(patterns::on_stage)
        .on(patterns::on_added)
        .on(patterns::on_removed)
        .on(patterns::on_deleted)
        .build()
}

/// By repository, stage and name.
#[derive(Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
struct FailureRecord {
    failures: u64,
    first_time: Timestamp,
    last_time: Timestamp,
    message: Option<String>,
    file_path: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
    url: Option<String>,
}

fn on_failure(cx: &mut Context, failure: &Failure) -> Result<()> {
    let (time, short) = (cx.time, |text: &String| shorten(text.trim(), 1000).into_owned());
    patterns::on_failure(cx, failure)?;
    cx.state.update((cx.repo, &failure.stage, &failure.name), |record: &mut FailureRecord| {
        record.first_time = if record.failures == 0 { time } else { record.first_time.min(time) };
        record.failures += 1;
        if time >= record.last_time {
            *record = FailureRecord {
                last_time: time,
                message: failure.message.as_ref().map(short),
                file_path: failure.file_path.clone(),
                commit: failure.commit.clone(),
                branch: failure.branch.clone(),
                url: failure.url.as_ref().map(short),
                ..*record
            };
        }
    })
}

queries! {
    /// Failed tests, jobs and workflows: the most frequent first, and then the most recent.
    ListFailures { repo: Option<String>, stage: Option<String> } -> FailureReport =
        |repo, query| report(&mut repo.state, query);
}

/// One row of `portent failures`.
#[derive(Serialize, schemars::JsonSchema)]
pub struct FailureReport {
    repo: String,
    stage: String,
    name: String,
    #[serde(flatten)]
    record: FailureRecord,
}

fn report(state: &mut Projections, filter: &ListFailures) -> Result<Vec<FailureReport>> {
    let mut reports: Vec<_> = (state.scan::<FailureRecord>(&filter.repo)?.into_iter())
        .map(|found| {
            let (repo, stage, name) = found.key;
            FailureReport { repo, stage, name, record: found.row }
        })
        .filter(|report| allows(&filter.stage, &report.stage))
        .collect();
    reports.sort_by_key(|it| std::cmp::Reverse((it.record.failures, it.record.last_time)));
    Ok(reports)
}

#[cfg(test)]
mod tests;
