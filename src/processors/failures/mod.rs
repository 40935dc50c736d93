//! How often each test, job and workflow has failed, and how it last did.

pub(super) mod patterns;
mod signature;

pub use signature::signature;

use serde::{Deserialize, Serialize};

use super::contract::{
    Page, Processor, Projections, Result, Window, allows, index, processor, queries,
};
use crate::events::{Failure, Timestamp};
use crate::text::shorten;

processor!(Failures "failures" {
    FailureRecord: (RepoName, Text, Text) "failures" Aggregates 20,
    index::Entry<Stage>: (RepoName, Number, Number, Number, Segments) "listed-failures" History 60,
    index::List<Stage>: (RepoName, Number) "failure-lists" Aggregates 47,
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

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stage(String);

fn on_failure(cx: &mut Context, failure: &Failure) -> Result<()> {
    let (time, short) = (cx.time, |text: &String| shorten(text.trim(), 1000).into_owned());
    patterns::on_failure(cx, failure)?;
    let place = |it: &FailureRecord| {
        (it.failures > 0)
            .then(|| (Stage(failure.stage.clone()), [!it.failures, index::age(it.last_time)]))
    };
    let places = cx.state.update(
        (cx.repo, &failure.stage, &failure.name),
        |record: &mut FailureRecord| {
            let before = place(record);
            record.first_time =
                if record.failures == 0 { time } else { record.first_time.min(time) };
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
            [before, place(record)]
        },
    )?;
    index::relist(&mut cx.state, (cx.repo, &[&failure.stage, &failure.name]), places)
}

queries! {
    /// Failed tests, jobs and workflows: the most frequent first, and then the most recent.
    ListFailures { repo: Option<String>, stage: Option<String> } -> FailureReport =
        |repo, query, window| page(&mut repo.state, query, window), paged;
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

fn page(
    state: &mut Projections,
    filter: &ListFailures,
    window: &Window,
) -> Result<Page<FailureReport>> {
    let page =
        index::page(state, &filter.repo, |_, Stage(it)| Ok(allows(&filter.stage, it)), window)?;
    page.try_filter_map(|(repo, id)| {
        let Ok([stage, name]) = <[_; 2]>::try_from(id) else { return Ok(None) };
        let record = state.get((&repo, &stage, &name))?;
        Ok(record.map(|record| FailureReport { repo, stage, name, record }))
    })
}

#[cfg(test)]
mod tests;
