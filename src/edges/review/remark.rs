//! A reviewer's objection, tied to the code that it was shown.

use schemars::JsonSchema;
use serde::Serialize;

use super::parts::Part;
use crate::events::{Finding, FindingSeverity, FindingStatus, Layer, Objection, Remedy};
use crate::text::shorten;

/// One finding of a review.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Remark {
    pub finding_id: String,
    pub reviewer: Layer,
    pub severity: FindingSeverity,
    /// One that a person has dismissed before does not block.
    pub status: FindingStatus,
    category: String,
    pub title: String,
    /// Null if the model named no file that it was shown.
    pub file_path: Option<String>,
    pub line: Option<u32>,
    /// How it would go wrong.
    pub scenario: String,
    recommendation: String,
    /// This and the next two are a model's answer to it, which changes no status.
    pub action: Option<Remedy>,
    pub response: Option<String>,
    pub code_change: Option<String>,
    /// The place of the part that it is about.
    #[serde(skip)]
    pub part: usize,
}

impl Remark {
    pub fn of(objection: Objection, reviewer: Layer, (place, part): (usize, &Part)) -> Self {
        let Objection { title, file, line, scenario, recommendation, category, severity } =
            objection;
        let shown = || part.iter().map(|it| &it.file);
        let is_meant = |path: &&String| {
            path.ends_with(&format!("/{file}")) || file.ends_with(&format!("/{path}"))
        };
        let only = shown().next().filter(|_| part.len() == 1);
        let file_path =
            shown().find(|path| **path == file).or(shown().find(is_meant)).or(only).cloned();
        let said = [&title, &scenario, &recommendation]
            .into_iter()
            .map(|it| it.trim())
            .find(|it| !it.is_empty());
        Self {
            reviewer,
            severity,
            category: shorten(category.trim(), 60).into_owned(),
            title: shorten(said.unwrap_or("An objection with no text"), 200).into_owned(),
            line: Some(line).filter(|&it| it > 0 && file_path.is_some()),
            file_path,
            scenario,
            recommendation,
            part: place,
            ..Self::default()
        }
    }

    pub fn blocks(&self) -> bool {
        self.severity >= FindingSeverity::High && self.status <= FindingStatus::Accepted
    }

    pub fn to_finding(&self) -> Finding {
        let advice = [Some(&self.recommendation), self.code_change.as_ref()].into_iter().flatten();
        Finding {
            finding_id: Some(self.finding_id.clone()),
            agent: Some(format!("review:{}", self.reviewer)),
            severity: self.severity,
            category: Some(self.category.clone()),
            title: self.title.clone(),
            description: Some(self.scenario.clone()),
            recommendation: Some(Vec::from_iter(advice.map(String::as_str)).join("\n\n")),
            file_path: self.file_path.clone(),
            line: self.line,
            ..Finding::default()
        }
    }
}
