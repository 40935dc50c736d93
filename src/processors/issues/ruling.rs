//! A person's word on an issue, and how long it stands.

use serde::{Deserialize, Serialize};

use super::{AssessmentDue, Context, Issue, Trigger, issue, latest_item, not_open};
use crate::events::{Choice, ERASED, Ruling, WorkItem, digest, json};
use crate::processors::contract::{Result, Verdict, refuse};

const UNDOABLE: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ruled {
    pub choice: Choice,
    pub by: Option<String>,
    pub reason: Option<String>,
    /// What had been spent on the issue by then.
    pub spent_usd: f64,
    /// A digest of the title and body that were ruled on.
    text: u128,
    /// The concerns that held then: triage's by name, and findings' by reason. The assessment that
    /// the ruling itself causes fills them in.
    concerns: Option<Vec<String>>,
}

/// What a ruling took the place of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Replaced {
    ruling: Option<Ruled>,
    escalation: Option<String>,
    /// The tie-breaks of the attempts that no earlier ruling knew of.
    newly_ruled_on: Vec<u64>,
}

pub fn on_ruling(cx: &mut Context, ruling @ Ruling { issue_id, .. }: &Ruling) -> Result<Verdict> {
    let key = (cx.repo, &**issue_id);
    let open = cx.state.get::<Issue>(key)?.filter(Issue::is_open);
    let Some((issue, item)) = open.zip(latest_item(&mut cx.state, key)?) else {
        return not_open(cx, issue_id);
    };
    let revision = issue.revision();
    if ruling.revision.as_ref().is_some_and(|seen| *seen != revision) && !cx.was_taken {
        let reason =
            format!("the issue has changed since, and is now at {revision}; look at it again");
        return refuse("revision", reason);
    }
    if ruling.choice == Choice::Undo && issue.ruling.is_none() {
        return refuse("choice", "no ruling stands on the issue, so there is none to undo");
    }
    cx.forward(AssessmentDue { issue_id: issue_id.clone(), trigger: Trigger::Change });
    issue::change(cx, issue_id, |issue| match ruling.choice {
        Choice::Undo => issue.undo_ruling(),
        Choice::Keep | Choice::Dispatch => issue.rule(ruling, &item),
    })
    .map(Into::into)
}

impl Issue {
    /// A digest of all that a person rules on. An assessment that finds nothing new leaves it.
    pub fn revision(&self) -> String {
        let Self { content, raised, findings, escalation, .. } = self;
        let (choice, counts) = (self.ruling.as_ref().map(|it| it.choice), self.attempts.counts);
        let all = (content, raised, findings, escalation.is_some(), choice, counts);
        format!("{:012x}", digest(&[json::line(&all).as_bytes()]) >> 80)
    }

    fn rule(&mut self, Ruling { choice, by, reason, .. }: &Ruling, item: &WorkItem) {
        let ruled = Ruled {
            choice: *choice,
            by: by.clone(),
            reason: reason.clone(),
            spent_usd: self.attempts.spent_usd(),
            text: text(item),
            concerns: None,
        };
        let mut newly_ruled_on = Vec::new();
        for attempt in self.attempts.latest.iter_mut().filter(|it| !it.is_ruled_on) {
            attempt.is_ruled_on = true;
            newly_ruled_on.push(attempt.tie_break);
        }
        let (ruling, escalation) = (self.ruling.replace(ruled), self.escalation.take());
        self.replaced.push(Replaced { ruling, escalation, newly_ruled_on });
        self.replaced.drain(..self.replaced.len().saturating_sub(UNDOABLE));
    }

    fn undo_ruling(&mut self) {
        let Replaced { ruling, escalation, newly_ruled_on } =
            self.replaced.pop().unwrap_or_default();
        (self.ruling, self.escalation) = (ruling, self.escalation.take().or(escalation));
        for attempt in &mut self.attempts.latest {
            attempt.is_ruled_on &= !newly_ruled_on.contains(&attempt.tie_break);
        }
    }
}

fn text(item: &WorkItem) -> u128 {
    digest(&[item.title.as_bytes(), item.body.as_deref().unwrap_or_default().as_bytes()])
}

impl Ruled {
    pub fn knew_of(&self, concern: &String) -> bool {
        self.concerns.as_ref().is_none_or(|known| known.contains(concern))
    }

    /// Whether it let an agent start on text that has since been erased.
    pub fn is_void(&self) -> bool {
        self.choice == Choice::Dispatch && self.reason.as_deref() == Some(ERASED)
    }

    /// Itself, unless it is a dispatch of something other than what the issue now is.
    pub fn still_standing(mut self, item: &WorkItem, concerns: Vec<String>) -> Option<Self> {
        let is_the_same = self.text == text(item) && concerns.iter().all(|it| self.knew_of(it));
        self.concerns.get_or_insert(concerns);
        (self.choice == Choice::Keep || is_the_same).then_some(self)
    }
}
