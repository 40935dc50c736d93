//! Prints what follows from submitted events, and sums it up.

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::{Context as _, Result};
use indicatif::HumanCount;

use super::event_format::Feed;
use super::intake::COMMAND;
use super::terminal;
use crate::events::{Action, Output};
use crate::runtime::{Receipt, Refused, Warning};
use crate::text::count;

const REFUSALS_SHOWN: u64 = 1000;
/// A backfill gives advice for every old failure, which would bury the assessments.
const ADVICE_SHOWN: usize = 12;

#[derive(Default)]
pub struct IngestSummary {
    /// `None` with `--json`.
    feed: Option<Feed>,
    pub accepted: u64,
    pub duplicates: u64,
    /// Work items that came closed.
    closed: u64,
    pub unmatched: u64,
    pub refused: u64,
    assessments: u64,
    escalated: u64,
    /// By workspace and issue.
    pending: HashSet<(String, String)>,
    raised: u64,
    /// By issue and the persona advised.
    advice_shown: HashSet<(String, Option<String>)>,
    advice_hidden: u64,
    warned: HashSet<String>,
    /// Whether the events are long past, so that advice on them and their missing issues are no news.
    pub is_of_the_past: bool,
}

impl IngestSummary {
    pub fn new(json: bool) -> Self {
        Self { feed: (!json).then(Feed::new), ..Self::default() }
    }

    pub fn add(&mut self, receipt: Receipt) -> Result<()> {
        self.accepted += receipt.accepted;
        if !self.is_of_the_past {
            self.duplicates += receipt.duplicates;
            self.unmatched += receipt.unmatched;
        }
        self.closed += receipt.closed;
        let mut text = String::new();
        for raw in &receipt.outputs {
            let output = serde_json::from_str(raw.get())?;
            let is_shown = self.count(&output);
            match &self.feed {
                None => text.extend([raw.get(), "\n"]),
                Some(feed) if is_shown => text.extend([&feed.output(&output), "\n"]),
                Some(_) => {}
            }
        }
        // A reader that has seen enough must not cost the rest of the input.
        if let Err(error) = io::stdout().write_all(text.as_bytes())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(error).context("could not write the outputs");
        }

        receipt.warnings.into_iter().for_each(|warning| self.warn(warning));
        for Refused { source, field, reason } in receipt.refused {
            self.refused += 1;
            if self.refused <= REFUSALS_SHOWN {
                let field = field.map(|field| format!("{field}: ")).unwrap_or_default();
                let place = if source == COMMAND { String::new() } else { format!("{source}: ") };
                terminal::error(&format!("{place}{field}{reason}"));
            }
        }
        Ok(())
    }

    pub fn warn(&mut self, Warning { source, message }: Warning) {
        if self.warned.insert(message.clone()) {
            terminal::warning(&format!("{source}: {message}"));
        }
    }

    /// Counts an output, and says whether a person should see it.
    fn count(&mut self, output: &Output) -> bool {
        match output {
            Output::Assessment(assessment) => {
                let issue = (assessment.workspace.clone(), output.subject());
                match assessment.action {
                    Action::Pending => self.pending.extend([issue]),
                    action => {
                        self.pending.remove(&issue);
                        self.assessments += 1;
                        self.escalated += u64::from(action == Action::NeedsHuman);
                    }
                }
            }
            Output::AnalysisRequest(_) => return false,
            Output::DecisionResult(_) => {}
            Output::ConcernSignal(signal) => self.raised += u64::from(!signal.cleared),
            Output::RetryAdvice(_) if self.is_of_the_past => return false,
            Output::RetryAdvice(advice) => {
                let is_shown = self.advice_shown.len() < ADVICE_SHOWN
                    && self.advice_shown.insert((output.subject(), advice.persona.clone()));
                self.advice_hidden += u64::from(!is_shown);
                return is_shown;
            }
        }
        true
    }

    pub fn summarize(&self, headline: String) {
        let mut sentences = vec![headline];
        let mut say_if =
            |number: u64, sentence: String| sentences.extend((number > 0).then_some(sentence));
        let assessments = count(self.assessments, "assessment");
        say_if(
            self.assessments,
            format!("Made {assessments}, {} for a person.", HumanCount(self.escalated)),
        );
        say_if(
            self.closed,
            format!("Recorded {} as closed, with no assessment.", count(self.closed, "item")),
        );
        let pending = self.pending.len() as u64;
        say_if(
            pending,
            format!(
                "Left {} pending: what follows will be in `portent outputs`.",
                count(pending, "issue")
            ),
        );
        say_if(self.raised, format!("Raised {}.", count(self.raised, "concern")));
        let hidden = if self.feed.is_some() { self.advice_hidden } else { 0 };
        say_if(
            hidden,
            format!("Advice on {} is in `portent outputs`.", count(hidden, "more failure")),
        );
        say_if(self.duplicates, format!("Skipped {}.", count(self.duplicates, "duplicate")));
        let unmatched = count(self.unmatched, "unmatched outcome");
        say_if(
            self.unmatched,
            format!(
                "Counted {unmatched}, with no work item so far: see `portent issues --unmatched`."
            ),
        );
        say_if(
            self.refused,
            format!("Refused {}: see `portent dead-letters`.", count(self.refused, "record")),
        );
        terminal::note(&sentences.join(" "));
    }
}
