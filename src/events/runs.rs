//! The events of a pipeline's runner, besides the outcome.

use serde::{Deserialize, Serialize};

use super::checks::*;
use super::{AttemptResult, Pipeline, Refusal, Timestamp, limits, vocabulary};

vocabulary! {
    /// Which side of the composer's trial a run is on.
    Arm {
        Composed = "composed",
        /// It ran a template as it stands.
        Control = "control",
    }
}

/// How one stage of a pipeline ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StageResult {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub issue_id: String,
    pub stage: String,
    pub result: AttemptResult,
    pub model: Option<String>,
    pub duration_ms: Option<f64>,
    pub error: Option<String>,
    pub fix: Option<String>,
}

impl StageResult {
    pub(super) fn check(&mut self) -> Checked {
        name("issueId", &mut self.issue_id)?;
        name("stage", &mut self.stage)?;
        optional_name("model", &mut self.model)?;
        optional_name("fix", &mut self.fix)?;
        amount("durationMs", self.duration_ms, limits::MAGNITUDE)
    }
}

/// Adds, replaces or removes a pipeline template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TemplateChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub name: String,
    pub pipeline: Option<String>,
}

impl TemplateChange {
    pub(super) fn check(&mut self) -> Checked {
        name("name", &mut self.name)?;
        self.name = self.name.to_lowercase();
        let checked = |text| Pipeline::parse(text)?.checked().map(drop);
        self.pipeline
            .as_deref()
            .map_or(Ok(()), checked)
            .map_err(|it| Refusal::field("pipeline", it))
    }
}
