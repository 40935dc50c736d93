//! The output of `codex exec --json`, and Codex's rollouts. Both give running totals for the thread.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Tokens, add, usage_of};
use crate::events::{Timestamp, Usage};

#[derive(Deserialize)]
pub struct Line {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<Timestamp>,
    thread_id: Option<String>,
    usage: Option<Used>,
    #[serde(default)]
    payload: Payload,
}

#[derive(Default, Deserialize)]
struct Payload {
    id: Option<String>,
    model: Option<String>,
    info: Option<Info>,
}

#[derive(Deserialize)]
struct Info {
    total_token_usage: Used,
}

/// The input tokens include the cached ones, and the output tokens those of reasoning.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Used {
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: u64,
}

#[derive(Default)]
struct Thread {
    model: Option<String>,
    /// The largest totals so far, and which model each rise went to.
    totals: Tokens,
    by_model: IndexMap<Option<String>, Tokens>,
    time: Option<Timestamp>,
}

#[derive(Default)]
pub struct Log {
    threads: IndexMap<String, Thread>,
    current: usize,
    /// Whether the last line opened a rollout. That of a fork goes on to repeat its parent's opening.
    has_just_opened: bool,
}

impl Log {
    /// False if the line is not Codex's.
    pub fn take(&mut self, Line { kind, timestamp, thread_id, usage, payload }: Line) -> bool {
        let was_opening = std::mem::replace(&mut self.has_just_opened, kind == "session_meta");
        let opened = match &*kind {
            "thread.started" => thread_id,
            "session_meta" if !was_opening => payload.id,
            _ => None,
        };
        if let Some(id) = opened {
            let entry = self.threads.entry(id);
            self.current = entry.index();
            entry.or_default();
        }
        let Some((_, thread)) = self.threads.get_index_mut(self.current) else { return false };
        thread.time = thread.time.max(timestamp);
        if kind == "turn_context" {
            thread.model = payload.model;
        }
        let totals = usage
            .filter(|_| kind == "turn.completed")
            .or(payload.info.map(|it| it.total_token_usage));
        if let Some(it) = totals {
            let totals = [
                it.input_tokens,
                it.output_tokens,
                it.cached_input_tokens,
                it.cache_write_input_tokens,
                0,
            ];
            let rise =
                std::array::from_fn(|index| totals[index].saturating_sub(thread.totals[index]));
            add(thread.by_model.entry(thread.model.clone()).or_default(), rise);
            add(&mut thread.totals, rise);
        }
        true
    }

    pub fn runs(&self) -> impl Iterator<Item = Usage> {
        self.threads.iter().map(|(id, thread)| {
            let used =
                usage_of(thread.by_model.iter().map(|(model, tokens)| (model.as_ref(), *tokens)));
            let model = used.model.clone().or(thread.model.clone());
            Usage { run_id: Some(format!("codex:{id}")), time: thread.time, model, ..used }
        })
    }
}
