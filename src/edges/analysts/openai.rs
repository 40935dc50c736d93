//! Chat completions, on OpenAI's API or on any server that imitates it.

use serde_json::{Value, json};

use super::Prompt;
use super::provider::{CUT_OFF, Fault, Prices, Provider, Reply, tokens};
use super::web::Endpoint;

pub const HOST: &str = "api.openai.com";
/// Left unbounded, a small model repeats itself until it is cut off.
const LIST_ENTRIES: u32 = 8;
const TEXT_CHARACTERS: u32 = 300;

pub struct OpenAiCompatible {
    pub endpoint: Endpoint,
    pub model: String,
    pub max_tokens: u32,
    pub json_mode: bool,
    pub prices: Prices,
}

impl Provider for OpenAiCompatible {
    fn identity(&self) -> String {
        format!("openai-compatible {} {} {}", self.endpoint.url, self.model, self.json_mode)
    }

    fn ask(&self, prompt: &Prompt) -> Result<Reply, Fault> {
        let is_openai = self.endpoint.host() == HOST;
        let mut request = json!({
            "model": self.model,
            "messages": [{ "role": "system", "content": prompt.system }, { "role": "user", "content": prompt.user }],
        });
        // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        request[if is_openai { "max_completion_tokens" } else { "max_tokens" }] =
            self.max_tokens.into();
        if self.json_mode {
            let mut schema = prompt.schema.clone();
            if !is_openai {
                bound(&mut schema);
            }
            let named = json!({ "name": prompt.layer, "strict": true, "schema": schema });
            request["response_format"] = json!({ "type": "json_schema", "json_schema": named });
        }
        let completion = self.endpoint.post(&[], &request)?;
        let (choice, usage) = (&completion["choices"][0], &completion["usage"]);
        let written = choice["message"]["content"].as_str().unwrap_or_default();
        Ok(Reply {
            text: match (choice["finish_reason"].as_str(), choice["message"]["refusal"].as_str()) {
                (Some("length"), _) => Err(CUT_OFF.into()),
                (_, Some(refusal)) if !refusal.is_empty() => {
                    Err(format!("the model refused: {refusal}"))
                }
                (Some("content_filter"), _) => {
                    Err("the provider's content filter withheld the answer".into())
                }
                _ if written.trim().is_empty() => Err("the answer is empty".into()),
                _ => Ok(written.to_owned()),
            },
            model: Some(completion["model"].as_str().unwrap_or(&self.model).to_owned()),
            input_tokens: tokens(&usage["prompt_tokens"]).unwrap_or(prompt.most_tokens()),
            output_tokens: tokens(&usage["completion_tokens"]).unwrap_or(written.len() as u32),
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

fn bound(schema: &mut Value) {
    match schema["type"].as_str() {
        Some("string") => schema["maxLength"] = TEXT_CHARACTERS.into(),
        Some("array") => {
            schema["maxItems"] = LIST_ENTRIES.into();
            bound(&mut schema["items"]);
        }
        Some("object") => schema["properties"]
            .as_object_mut()
            .into_iter()
            .flat_map(|it| it.values_mut())
            .for_each(bound),
        _ => {}
    }
}
