//! An issue as planning needs it: its text, its latest assessment, and its chances now.

use super::explanation::Explanation;
use super::plan::Planner;
use crate::events::{Assessment, WorkItem};
use crate::processors::contract::{Repository, Result};
use crate::processors::forecast::Forecast;
use crate::processors::issues::{self, Issue};

pub struct IssueContext {
    pub item: WorkItem,
    pub assessment: Assessment,
    /// Who should try next, if any persona is known.
    pub persona: Option<String>,
    /// That persona's chance given the attempts so far, or else that of a persona with no record.
    pub chance: f64,
    /// How much of a usual issue's chance it lacks, before any attempt: from 0 to 1.
    pub hardness: f64,
    /// What is left of the issue's budget.
    pub budget_usd: f64,
}

impl IssueContext {
    /// `None` if the issue has no work item.
    pub fn of(repo: &mut Repository, issue_id: &str) -> Result<Option<Self>> {
        let key = (repo.name, issue_id);
        let (
            Some(Explanation { assessment, .. }),
            Some(item),
            Some(Issue { summary: Some(summary), attempts, .. }),
        ) = (
            repo.state.get(key)?,
            issues::latest_item(&mut repo.state, key)?,
            repo.state.get(key)?,
        )
        else {
            return Ok(None);
        };
        let forecast = Forecast::of(repo, issue_id, None)?;
        let strangers = forecast.odds(repo, "", 0.0)?.chance;
        let planner = Planner::of(repo, &summary.constraints, &attempts, forecast)?;
        let plan = planner.plan([repo.name, issue_id], repo.settings);
        let next = plan.steps.into_iter().next();
        Ok(Some(Self {
            item,
            assessment,
            chance: next.as_ref().map_or(strangers, |it| it.success_probability),
            persona: next.map(|it| it.persona),
            hardness: planner.forecast.hardness,
            budget_usd: (planner.budget_usd - planner.spent_usd).max(0.0),
        }))
    }

    /// The issue's title, body and system ids as one text, for searching.
    pub fn text(&self) -> String {
        let body = self.item.body.as_deref().unwrap_or_default();
        [&self.item.title, body, &self.assessment.systems.join(" ")].join("\n")
    }

    /// The first label that has any of `words` as a word of its own, as `type: bug` has `bug`.
    pub fn label_with(&self, words: &[&str]) -> Option<&str> {
        let has_any = |label: &&String| {
            let mut parts = label.split(|it: char| !it.is_alphanumeric());
            parts.any(|part| words.iter().any(|word| word.eq_ignore_ascii_case(part)))
        };
        // Portent's own labels name a tier or some code.
        let is_plain = |label: &&String| {
            !["scope:", "system:", "module:", "file:"].iter().any(|it| label.starts_with(it))
        };
        self.item.labels.iter().filter(is_plain).find(has_any).map(String::as_str)
    }
}
