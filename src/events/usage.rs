//! What an agent's run has used.

use serde::{Deserialize, Serialize};

use super::checks::*;
use super::{Timestamp, limits};

/// What one run of an agent has used so far, with no verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub persona: String,
    pub run_id: Option<String>,
    pub attempt_id: Option<String>,
    pub cost_usd: Option<f64>,
    pub model: Option<String>,
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub cached_input_tokens: Option<f64>,
    pub cache_write_tokens: Option<f64>,
    pub long_cache_write_tokens: Option<f64>,
    pub other_models: Vec<ModelUsage>,
}

/// The tokens of one model. Those of a cache are among the input tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelUsage {
    pub model: Option<String>,
    pub input_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub cached_input_tokens: Option<f64>,
    pub cache_write_tokens: Option<f64>,
    pub long_cache_write_tokens: Option<f64>,
}

impl ModelUsage {
    /// In and out together.
    pub fn tokens(&self) -> f64 {
        self.input_tokens.unwrap_or(0.0) + self.output_tokens.unwrap_or(0.0)
    }

    fn check(&mut self) -> Checked {
        let input = self.input_tokens.unwrap_or(0.0);
        optional_name("model", &mut self.model)?;
        amount("inputTokens", self.input_tokens, limits::TOKENS)?;
        amount("outputTokens", self.output_tokens, limits::TOKENS)?;
        amount("cachedInputTokens", self.cached_input_tokens, input)?;
        amount(
            "cacheWriteTokens",
            self.cache_write_tokens,
            input - self.cached_input_tokens.unwrap_or(0.0),
        )?;
        amount(
            "longCacheWriteTokens",
            self.long_cache_write_tokens,
            self.cache_write_tokens.unwrap_or(0.0),
        )
    }
}

impl Usage {
    /// One with the tokens of these models, the most used first.
    pub fn of_models(mut models: Vec<ModelUsage>) -> Self {
        models.sort_by(|a, b| b.tokens().total_cmp(&a.tokens()));
        let mut models = models.into_iter();
        let main = models.next().unwrap_or_default();
        Self {
            model: main.model,
            input_tokens: main.input_tokens,
            output_tokens: main.output_tokens,
            cached_input_tokens: main.cached_input_tokens,
            cache_write_tokens: main.cache_write_tokens,
            long_cache_write_tokens: main.long_cache_write_tokens,
            other_models: models.collect(),
            ..Self::default()
        }
    }

    /// The tokens of each model, its main one first.
    pub fn models(&self) -> Vec<ModelUsage> {
        let main = ModelUsage {
            model: self.model.clone(),
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            cached_input_tokens: self.cached_input_tokens,
            cache_write_tokens: self.cache_write_tokens,
            long_cache_write_tokens: self.long_cache_write_tokens,
        };
        [main].into_iter().chain(self.other_models.iter().cloned()).collect()
    }

    pub(super) fn check(&mut self) -> Checked {
        name("issueId", &mut self.issue_id)?;
        name("persona", &mut self.persona)?;
        optional_name("runId", &mut self.run_id)?;
        optional_name("attemptId", &mut self.attempt_id)?;
        optional_name("model", &mut self.model)?;
        amount("costUsd", self.cost_usd, limits::USD)?;
        each("otherModels", &mut self.other_models, limits::RUNS, ModelUsage::check)?;
        self.models()[0].check()
    }
}
