//! Claude Code's `--output-format stream-json` and `json`, and its transcripts.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Tokens, usage_of};
use crate::events::{Timestamp, Usage};

#[derive(Deserialize)]
pub struct Line {
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "sessionId")]
    session_id: String,
    timestamp: Option<Timestamp>,
    message: Option<Message>,
    total_cost_usd: Option<f64>,
    usage: Option<Used>,
    /// Unlike `usage`, it includes subagents and the calls that no message shows.
    #[serde(rename = "modelUsage", default)]
    by_model: BTreeMap<String, Used>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    usage: Option<Used>,
}

/// Here the input tokens leave out those of the cache.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Used {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<BTreeMap<String, u64>>,
}

impl Used {
    fn tokens(&self) -> Tokens {
        let [input, output, cached, written] = [
            self.input_tokens,
            self.output_tokens,
            self.cache_read_input_tokens,
            self.cache_creation_input_tokens,
        ]
        .map(Option::unwrap_or_default);
        let long = self.cache_creation.as_ref().and_then(|it| it.get("ephemeral_1h_input_tokens"));
        [
            input.saturating_add(cached).saturating_add(written),
            output,
            cached,
            written,
            long.copied().unwrap_or(0),
        ]
    }
}

#[derive(Default)]
struct Session {
    /// By id. A message is written once for each of its parts, and its figures grow meanwhile.
    messages: IndexMap<String, (Option<String>, Tokens)>,
    /// How many of the messages a result has accounted for.
    settled: usize,
    /// The place of the message on the latest line, which is an early one where a log repeats itself.
    latest: usize,
    results: Vec<(Option<String>, Tokens)>,
    cost_usd: Option<f64>,
    time: Option<Timestamp>,
}

impl Session {
    fn take_result(&mut self, Line { total_cost_usd, usage, by_model, .. }: Line) {
        let mut used =
            Vec::from_iter(by_model.into_iter().map(|(model, it)| (Some(model), it.tokens())));
        if used.is_empty() {
            let model = self.messages.last().and_then(|(_, it)| it.0.clone());
            used.extend(usage.map(|it| (model, it.tokens())));
        }
        let input = |all: &mut dyn Iterator<Item = &(_, Tokens)>| {
            all.map(|it| u128::from(it.1[0])).sum::<u128>()
        };
        // A run that crashed reports zeros, and a model that Claude Code has no price for costs 0.
        let cost_usd = total_cost_usd.filter(|&it| it > 0.0);
        if cost_usd.is_none() && input(&mut used.iter()) == 0 {
            return;
        }
        // One process gives running totals. One that resumes the session may start again from zero.
        if self.settled == 0 || input(&mut used.iter()) >= input(&mut self.messages.values()) {
            (self.results, self.cost_usd) = (Vec::new(), None);
        }
        self.results.extend(used);
        self.cost_usd = self.cost_usd.into_iter().chain(cost_usd).reduce(|a, b| a + b);
        self.settled = self.messages.len();
    }
}

#[derive(Default)]
pub struct Log(IndexMap<String, Session>);

impl Log {
    pub fn take(&mut self, mut line: Line) -> bool {
        let session = self.0.entry(line.session_id.clone()).or_default();
        session.time = session.time.max(line.timestamp);
        if let Some(Message { id: Some(id), model, usage: Some(used) }) = line.message.take() {
            let entry = session.messages.entry(id);
            session.latest = entry.index();
            let (_, largest) = entry.or_insert((model, Tokens::default()));
            largest
                .iter_mut()
                .zip(used.tokens())
                .for_each(|(largest, it)| *largest = it.max(*largest));
        } else if line.kind == "result"
            && (session.settled == 0 || session.latest >= session.settled)
        {
            session.take_result(line);
        }
        true
    }

    pub fn runs(&self) -> impl Iterator<Item = Usage> {
        let has_usage = |(_, it): &(_, &Session)| {
            !it.messages.is_empty() || !it.results.is_empty() || it.cost_usd.is_some()
        };
        self.0.iter().filter(has_usage).map(|(session_id, session)| {
            let used =
                session.results.iter().chain(session.messages.values().skip(session.settled));
            // A resumed run and a subagent share their session's id, and write logs of their own.
            let first =
                session.messages.first().map(|(id, _)| format!("/{id}")).unwrap_or_default();
            Usage {
                run_id: Some(format!("claude:{session_id}{first}")),
                cost_usd: session.cost_usd,
                time: session.time,
                ..usage_of(used.map(|(model, tokens)| (model.as_ref(), *tokens)))
            }
        })
    }
}
