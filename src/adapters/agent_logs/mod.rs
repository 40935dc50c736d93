//! Coding agents' own logs, as usage. Only ids, models, counts and times are read, so no prompt or
//! code can reach the journal or a dead letter.

mod claude;
mod codex;

use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::collector::Collector;
use super::fields::Fields;
use super::json_records::JsonRecords;
use crate::events::{ModelUsage, Refusal, Usage};
use crate::text::pattern;

/// The types of the lines that name no session.
const LINE_TYPES: [&str; 12] = [
    "file-history-snapshot",
    "summary",
    "thread.started",
    "turn.started",
    "turn.completed",
    "item.started",
    "item.updated",
    "item.completed",
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
];

/// Whether a document is a line of such a log.
pub fn is_a_line(document: &Value) -> bool {
    document.is("type", &LINE_TYPES) || (document.has("type") && document.has("session_id"))
}

/// Whether some text that is not JSON, having been cut or given prefixes, holds lines of such a log.
pub fn shows_in(text: &[u8]) -> bool {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r#""(?:sessionId|session_id)": ?"|\{{"(?:timestamp":"[^"]*","|)type":"(?:{})""#,
            LINE_TYPES.join("|")
        ))
    });
    MARKS.is_match(&String::from_utf8_lossy(text))
}

/// Refuses a log that came with no persona, and keeps none of it.
pub fn refuse_unasked(collector: &mut Collector) {
    if !std::mem::replace(&mut collector.is_an_agents_log, true) {
        let reason = "it is a coding agent's own log; say whose with --issue and --persona, or the parameters issue and persona";
        collector.refuse([], Refusal::record(reason));
    }
}

/// Gives one usage for each run in the log.
pub fn read(input: impl BufRead, name: &str, collector: &mut Collector) -> io::Result<()> {
    let (mut claude, mut codex) = (claude::Log::default(), codex::Log::default());
    let (mut is_known, mut is_empty, mut unreadable) = (false, true, None);
    for record in JsonRecords::new(input, name) {
        let record = record?;
        if let Some(source) = unreadable.take() {
            collector.source = source;
            collector.warn("this line is not JSON, so it is passed over, as are any others");
        }
        // A log that is still being written may end in the middle of a line.
        if serde_json::from_slice::<serde::de::IgnoredAny>(&record.payload).is_err() {
            unreadable = Some(record.source);
        }
        is_known |= serde_json::from_slice(&record.payload).is_ok_and(|line| claude.take(line));
        is_known |= serde_json::from_slice(&record.payload).is_ok_and(|line| codex.take(line));
        is_empty = false;
    }
    collector.source = name.to_owned();
    let runs = Vec::from_iter(claude.runs().chain(codex.runs()));
    if !is_known && !is_empty {
        let reason = "no line of it is Claude Code's or Codex's; run claude with --output-format stream-json, or codex exec with --json";
        collector.refuse([], Refusal::record(reason));
    } else if runs.is_empty() {
        collector.warn("it has no usage yet");
    }
    let options = collector.options;
    for run in runs {
        if run.cost_usd.is_none() {
            let model = run.model.as_ref().or(options.persona.as_ref());
            collector.warn(match run.input_tokens {
                Some(_) => format!("it gives no dollars, so its cost is unknown unless the setting prices has {:?}", model.cloned().unwrap_or_default()),
                None => "it gives no tokens, so its cost is unknown".to_owned(),
            });
        }
        collector.add(Usage {
            issue_id: options.issue.clone().unwrap_or_default(),
            persona: options.persona.clone().unwrap_or_default(),
            attempt_id: options.attempt.clone(),
            ..run
        });
    }
    Ok(())
}

/// Input (cached or not), output, cached, written to a cache, and written for an hour.
type Tokens = [u64; 5];

fn add(sum: &mut Tokens, more: Tokens) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
}

/// The usage of some models, with each one's tokens added up.
fn usage_of<'a>(used: impl Iterator<Item = (Option<&'a String>, Tokens)>) -> Usage {
    let mut sums = std::collections::BTreeMap::new();
    used.filter(|it| it.1 != Tokens::default())
        .for_each(|(model, tokens)| add(sums.entry(model).or_default(), tokens));
    let of_model = |(model, [input, output, cached, written, long]): (Option<&String>, Tokens)| {
        let cached = cached.min(input);
        let written = written.min(input - cached);
        let some = |tokens: u64| (tokens > 0).then_some(tokens as f64);
        ModelUsage {
            model: model.cloned(),
            input_tokens: Some(input as f64),
            output_tokens: Some(output as f64),
            cached_input_tokens: some(cached),
            cache_write_tokens: some(written),
            long_cache_write_tokens: some(long.min(written)),
        }
    };
    Usage::of_models(sums.into_iter().map(of_model).collect())
}
