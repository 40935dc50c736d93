//! Anthropic's Messages API.

use serde_json::json;

use super::Prompt;
use super::provider::{CUT_OFF, Fault, Prices, Provider, Reply, tokens};
use super::web::Endpoint;

/// The version that takes the key as a bearer token.
const VERSION: &str = "2026-10-21";

pub struct Anthropic {
    pub endpoint: Endpoint,
    pub model: String,
    pub max_tokens: u32,
    pub json_mode: bool,
    pub prices: Prices,
}

impl Provider for Anthropic {
    fn identity(&self) -> String {
        format!("anthropic {} {} {}", self.endpoint.url, self.model, self.json_mode)
    }

    fn ask(&self, prompt: &Prompt) -> Result<Reply, Fault> {
        let mut request = json!({
            "model": self.model,
            "max_tokens": self.max_tokens,
            "system": prompt.system,
            "messages": [{ "role": "user", "content": prompt.user }],
        });
        // The newest models refuse a forced tool, which is the older way to get JSON.
        if self.json_mode {
            request["output_config"] =
                json!({ "format": { "type": "json_schema", "schema": prompt.schema } });
        }
        let message = self.endpoint.post(&[("anthropic-version", VERSION)], &request)?;
        // Blocks of thinking come first, and have no `text`.
        let written: String = message["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str())
            .collect();
        let usage = &message["usage"];
        let read = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        Ok(Reply {
            input_tokens: read
                .iter()
                .filter_map(|key| tokens(&usage[key]))
                .reduce(u32::saturating_add)
                .unwrap_or(prompt.most_tokens()),
            output_tokens: tokens(&usage["output_tokens"]).unwrap_or(written.len() as u32),
            text: match message["stop_reason"].as_str() {
                Some("max_tokens") => Err(CUT_OFF.into()),
                Some("end_turn" | "stop_sequence") | None => Ok(written),
                Some(reason) => Err(format!("the model stopped without an answer: {reason}")),
            },
            model: Some(message["model"].as_str().unwrap_or(&self.model).to_owned()),
            cost_usd: None,
        })
    }

    fn prices(&self) -> Prices {
        self.prices
    }

    fn secret(&self) -> Option<&str> {
        self.endpoint.key.as_deref()
    }
}
