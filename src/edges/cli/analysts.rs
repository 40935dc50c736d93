//! `analyst`, `cache stats` and `cache clear`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use anyhow::{Context as _, Result, bail};
use indicatif::HumanBytes;

use super::args::CacheCommand;
use super::target::Context;
use super::{Usage, terminal};
use crate::edges::analysts::{Analyst, AnswerCache, CacheStats, Spending};
use crate::runtime::kafka::Cluster;
use crate::text::count;

pub fn run(context: &Context) -> Result<ExitCode> {
    let Some(analyst) = context.analyst()? else {
        bail!(Usage("an analyst needs a --config file with an [intelligence.provider]".into()));
    };
    let Some(cluster) = context.cluster()? else {
        bail!(Usage(
            "an analyst of its own needs --brokers; with no Kafka, `ingest` and `serve` run one"
                .into()
        ));
    };
    cluster.apply_topics()?;
    answer_on_kafka(&cluster, &analyst).map(|()| ExitCode::SUCCESS)
}

/// Runs until the process ends, which is safe at any moment: an unsent reply is made again.
pub fn answer_on_kafka(cluster: &Cluster, analyst: &Analyst) -> Result<()> {
    tracing::info!("answering analysis requests, {} at a time", analyst.concurrency());
    let answer = |request: &_| {
        let reply = analyst.answer(request);
        if let Some(failure) = &reply.failure {
            tracing::warn!(
                "{}",
                terminal::plain(&format!("{}#{}: {failure}", reply.repo, reply.issue_id))
            );
        }
        reply
    };
    let ended = cluster.answer_requests(analyst.concurrency(), &answer, &AtomicBool::new(false));
    Ok(ended.inspect_err(|error| tracing::error!("{error}"))?)
}

pub fn cache(context: &Context, command: CacheCommand) -> Result<ExitCode> {
    let directory = &context.global.data_dir;
    let (cache, place) =
        (AnswerCache::new(directory), || format!("the cache in {}", directory.display()));
    if let CacheCommand::Clear = command {
        terminal::note(&format!("Removed {}.", count(cache.clear().with_context(place)?, "entry")));
        return Ok(ExitCode::SUCCESS);
    }
    let (stats, spent) =
        (cache.stats().with_context(place)?, Spending::new(directory).today().with_context(place)?);
    let line = if context.global.json {
        let mut row = serde_json::to_value(&stats)?;
        row["spentTodayUsd"] = spent.into();
        row.to_string()
    } else {
        let CacheStats { answers, failures, expired, bytes } = stats;
        let (answers, failures) = (count(answers, "answer"), count(failures, "failure"));
        format!(
            "{answers}, {failures} and {expired} expired, in {}. Spent today: ${spent:.2}.",
            HumanBytes(bytes)
        )
    };
    writeln!(io::stdout(), "{line}")?;
    Ok(ExitCode::SUCCESS)
}
