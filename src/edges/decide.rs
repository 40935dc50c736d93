//! Asking for a decision, as the command and the route both do.

use serde_json::{Value, json};

use crate::events::settings::Settings;
use crate::events::{
    DEFAULT_WORKSPACE, DecisionRequest, DecisionResult, Event, Refusal, Timestamp, json,
};
use crate::processors::query::{self, Query};
use crate::runtime::{Error, Log, Record, Result, Rows, Submission, random_id};
use crate::text::shorten;

pub struct Asking {
    /// This and `workspace` are for requests that name none.
    pub repo: Option<String>,
    pub workspace: Option<String>,
    pub explain: bool,
    pub record: bool,
    /// The settings for a workspace that a recorded request creates.
    pub seed: Option<Settings>,
}

impl Asking {
    /// The checked request, with a warning for each key that looks like a slip.
    pub fn read(&self, document: &Value) -> Result<(DecisionRequest, Vec<String>), Refusal> {
        let json::Parsed { mut event, mut warnings, .. } = DecisionRequest::from_json(document)?;
        let header = event.header_mut();
        let assumed = [
            self.repo.as_deref().unwrap_or_default(),
            self.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE),
        ];
        for (own, assumed) in [header.repo, header.workspace]
            .into_iter()
            .zip(assumed)
            .filter(|(own, _)| own.is_empty())
        {
            assumed.clone_into(own);
        }
        event.validate(Timestamp::now())?;
        match event {
            Event::DecisionRequest(request) => {
                let clamped = request.evidence.iter().filter(|it| !(0.0..=1.0).contains(&it.value));
                warnings.extend(clamped.take(3).map(|it| {
                    let feature = shorten(&it.feature, 60);
                    format!(
                        "{feature:?} is outside 0 to 1, so it counts as {}",
                        it.value.clamp(0.0, 1.0)
                    )
                }));
                Ok((request, warnings))
            }
            _ => Err(Refusal::field("type", "must be decision_request, or absent")),
        }
    }

    pub fn answer(&self, log: &dyn Log, mut request: DecisionRequest) -> Result<DecisionResult> {
        if self.record {
            if request.time.is_none() {
                request.id.get_or_insert_with(random_id);
            }
            let records = vec![Record::of("decide", request.clone())];
            let receipt = log.submit(&Submission {
                records,
                seed: self.seed.clone(),
                ..Submission::default()
            })?;
            // One that was recorded before has no output, and is answered afresh below.
            if let Some(output) = receipt.outputs.first() {
                return serde_json::from_str(output.get())
                    .map_err(|error| Error::Halted(format!("a result cannot be read: {error}")));
            }
        }
        let query = query::Decide(request.clone()).of(&request.workspace);
        Ok(log.rows(&query)?.remove(0))
    }

    /// Anything beyond the fixed format comes after it, and only when it is asked for.
    pub fn present(&self, answer: &DecisionResult) -> Value {
        let mut shown = json!(answer.result);
        if self.explain {
            let whole = json!(answer);
            for key in ["isFitted", "engineVersion", "contributions", "ignoredFeatures"] {
                shown[key] = whole[key].clone();
            }
            shown["requestId"] = json!(Some(&answer.cause).filter(|it| !it.is_empty()));
        }
        shown
    }
}
