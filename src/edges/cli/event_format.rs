//! Outputs, events and dead letters as lines for a person.

use console::{Style, style};
use serde_json::Value;

use super::terminal::{self, plain};
use crate::events::DeadLetter;
use crate::events::{Action, Assessment, ConcernSignal, DecisionResult, Output, Severity};
use crate::text::{percent, shorten};

const LABEL_WIDTH: usize = 17;

/// Lays out an entry: a label, a headline, and details hanging under the headline.
pub struct Feed {
    width: Option<usize>,
}

impl Feed {
    pub fn new() -> Self {
        Self { width: terminal::width().filter(|&width| width > 2 * LABEL_WIDTH) }
    }

    pub fn output(&self, output: &Output) -> String {
        let subject = output.subject();
        match output {
            Output::Assessment(assessment) => {
                let colour = match assessment.action {
                    Action::NeedsHuman => Style::new().yellow(),
                    Action::Pending => Style::new().dim(),
                    Action::DispatchLocal | Action::DispatchPrimary => Style::new().green(),
                };
                self.entry(
                    assessment.action.as_str(),
                    colour,
                    (&subject, &assessment.title),
                    &verdict(assessment),
                )
            }
            Output::ConcernSignal(ConcernSignal { name, severity, reason, cleared, .. }) => {
                let (label, colour) = match severity {
                    _ if *cleared => ("  cleared", Style::new().dim()),
                    Severity::Warning => ("  warning", Style::new().yellow()),
                    Severity::Critical => ("  critical", Style::new().red()),
                };
                self.entry(label, colour, (&subject, name), reason)
            }
            Output::AnalysisRequest(request) => {
                let asked =
                    format!("An analyst is asked for {}.", request.layer.as_str().to_uppercase());
                self.entry("  request", Style::new().dim(), (&subject, ""), &asked)
            }
            Output::DecisionResult(DecisionResult { result, .. }) => {
                let label = if result.abstain { "abstain" } else { "decision" };
                let details = format!(
                    "{} ({}, {}), because of {}.",
                    result.selected,
                    percent(result.confidence),
                    result.band,
                    result.reason_codes.join(", ")
                );
                self.entry(
                    label,
                    Style::new().cyan(),
                    (&subject, result.decision.as_str()),
                    &details.replace(", because of .", "."),
                )
            }
            Output::RetryAdvice(advice) => self.entry(
                advice.action.as_str(),
                Style::new().cyan(),
                (&subject, ""),
                &advice.reason,
            ),
        }
    }

    pub fn dead_letter(&self, letter: &Value) -> String {
        let field = letter["field"].as_str().map(|field| format!("{field}: ")).unwrap_or_default();
        let fault = format!("{field}{}", text(&letter["reason"]));
        self.entry(
            "refused",
            Style::new().red(),
            (&text(&letter["source"]), &fault),
            &format!(
                "{}  {}",
                DeadLetter::short_id(&text(&letter["id"])),
                shorten(&text(&letter["payload"]), 200)
            ),
        )
    }

    pub fn event(&self, event: &Value) -> String {
        let telling = [
            "issueId",
            "findingId",
            "itemId",
            "scanner",
            "choice",
            "changeId",
            "layer",
            "stage",
            "name",
            "metric",
            "value",
            "persona",
            "result",
            "costUsd",
            "severity",
            "status",
            "title",
            "decision",
            "requestId",
            "label",
            "calibrationId",
            "fromVersion",
            "toVersion",
            "eventId",
            "letterId",
        ];
        let details: Vec<_> =
            telling.iter().filter_map(|field| event.get(field)).map(text).collect();
        let [time, kind, repo] = ["time", "type", "repo"].map(|field| text(&event[field]));
        plain(&format!("{time}  {kind:<14} {repo}  {}", shorten(&details.join("  "), 100)))
            .trim_end()
            .to_owned()
    }

    fn entry(
        &self,
        label: &str,
        colour: Style,
        (subject, headline): (&str, &str),
        details: &str,
    ) -> String {
        let label = colour.bold().apply_to(format!("{label:<LABEL_WIDTH$}"));
        let subject = plain(subject);
        let room = self
            .width
            .map_or(usize::MAX, |it| it.saturating_sub(LABEL_WIDTH + subject.len() + 2).max(40));
        let head = format!("{label}{}  {}", style(subject).bold(), shorten(&plain(headline), room));
        let indent = " ".repeat(LABEL_WIDTH);
        let options = textwrap::Options::new(self.width.unwrap_or(usize::MAX / 2))
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .initial_indent(&indent)
            .subsequent_indent(&indent);
        format!("{}\n{}", head.trim_end(), textwrap::fill(&plain(details), options))
    }
}

pub fn verdict(assessment: &Assessment) -> String {
    let Assessment { score, plan, reason, action, .. } = assessment;
    if *action == Action::Pending {
        return reason.clone();
    }
    let steps: Vec<_> = plan
        .iter()
        .map(|step| format!("{} ({})", step.persona, percent(step.success_probability)))
        .collect();
    let plan = if steps.is_empty() {
        "No persona is known yet.".to_owned()
    } else {
        let chance = assessment
            .plan_success_probability
            .filter(|_| steps.len() > 1)
            .map(|it| format!("; {} in all", percent(it)));
        let cost = assessment.plan_cost_usd.map(|cost| format!(", for about ${cost:.2}"));
        format!(
            "Plan: {}{}{}.",
            steps.join(", then "),
            chance.unwrap_or_default(),
            cost.unwrap_or_default()
        )
    };
    let why = if *action == Action::NeedsHuman {
        format!("{}. ", reason.trim_end_matches('.').replace('\n', "; "))
    } else {
        String::new()
    };
    let kind = if assessment.is_pull_request { "A pull request. " } else { "" };
    format!("{kind}{why}Risk is {} ({:.2}). {plan}", score.risk_level, score.overall)
}

/// A JSON scalar without its quotation marks.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
