//! The one rule for where an issue stands. Every list, label, lease and assessment goes by it.

use super::{Issue, Lease};
use crate::events::{Action, Choice, IssueStatus};
use crate::text::shorten;

/// An issue's status, with its cause.
#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Closed,
    /// A finding raises a concern that no person has ruled on. It holds that concern's reason.
    Finding(&'a str),
    Leased(&'a Lease),
    Solved,
    InReview(Option<&'a str>),
    Kept,
    Escalated(&'a str),
    /// Its assessment asks for a person.
    Held,
    PullRequest,
    Assigned(&'a str),
    BlockedBy(&'a [String]),
    Analysing,
    Ready,
    /// It has no work item.
    Unmatched,
}

impl Issue {
    pub fn standing(&self) -> Standing<'_> {
        self.standing_under(self.lease.as_deref().filter(|it| !it.is_overdue))
    }

    /// As it would stand if `lease` were the one that holds it.
    pub fn standing_under<'a>(&'a self, lease: Option<&'a Lease>) -> Standing<'a> {
        match (self.hold(), lease, &self.summary) {
            _ if self.closed_at.is_some() => Standing::Closed,
            // A finding may be about the very work that was submitted or that solved it.
            (Some(hold @ Standing::Finding(_)), ..) => hold,
            (None, Some(lease), _) => Standing::Leased(lease),
            _ if self.is_solved() => Standing::Solved,
            _ if let Some((persona, _)) = self.attempts.in_review.last() => {
                Standing::InReview(persona.as_deref())
            }
            (Some(hold), ..) => hold,
            (.., None) => Standing::Unmatched,
            (.., Some(summary)) => match &summary.assignee {
                _ if summary.is_pull_request => Standing::PullRequest,
                Some(person) => Standing::Assigned(person),
                None if !self.open_blockers.is_empty() => Standing::BlockedBy(&self.open_blockers),
                None if summary.action == Action::Pending => Standing::Analysing,
                None => Standing::Ready,
            },
        }
    }

    /// Why only a person can let an agent start on it, if that is so. Solving or closing the issue
    /// does not end this, or an agent could free itself by reporting either.
    pub fn hold(&self) -> Option<Standing<'_>> {
        let (summary, ruling) = (self.summary.as_ref()?, self.ruling.as_ref());
        let is_new = |reason: &&String| ruling.is_none_or(|it| !it.knew_of(reason));
        if ruling.is_some_and(|it| it.choice == Choice::Keep) {
            Some(Standing::Kept)
        } else if let Some(reason) = self.findings.iter().find(is_new) {
            Some(Standing::Finding(reason))
        } else if let Some(reason) = &self.escalation {
            Some(Standing::Escalated(reason))
        } else {
            (summary.action == Action::NeedsHuman).then_some(Standing::Held)
        }
    }

    pub fn waits_for_a_person(&self) -> bool {
        self.is_open() && self.hold().is_some()
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.standing(), Standing::Ready)
    }

    pub fn is_over(&self) -> bool {
        self.standing().is_over()
    }

    /// What to do with it now, unless it is over or has no work item.
    pub fn action(&self) -> Option<Action> {
        self.action_at(self.standing())
    }

    pub(super) fn action_at(&self, standing: Standing) -> Option<Action> {
        self.summary.as_ref().filter(|_| !standing.is_over()).map(|it| standing.action(it.action))
    }

    /// A success from before the issue was reopened did not solve it after all.
    fn is_solved(&self) -> bool {
        self.attempts.counts.successes > 0 && self.attempts.last_success >= self.reopened_at
    }
}

impl Standing<'_> {
    fn is_over(self) -> bool {
        matches!(self, Self::Solved | Self::Closed)
    }

    pub fn status(self) -> Option<IssueStatus> {
        Some(match self {
            Self::Closed => IssueStatus::Closed,
            Self::Finding(_) | Self::Kept | Self::Escalated(_) | Self::Held => IssueStatus::Waiting,
            Self::Leased(_) | Self::Assigned(_) => IssueStatus::Working,
            Self::Solved => IssueStatus::Solved,
            Self::InReview(_) | Self::PullRequest => IssueStatus::InReview,
            Self::BlockedBy(_) | Self::Analysing => IssueStatus::Blocked,
            Self::Ready => IssueStatus::Ready,
            Self::Unmatched => return None,
        })
    }

    /// What to do now with an issue whose text and history alone call for the `assessed` action.
    pub fn action(self, assessed: Action) -> Action {
        match self {
            Self::Ready | Self::PullRequest | Self::Closed | Self::Unmatched => assessed,
            _ if self.status() == Some(IssueStatus::Waiting) => Action::NeedsHuman,
            _ => Action::Pending,
        }
    }

    pub fn reason(self) -> String {
        match self {
            Self::Closed => "It is closed.".into(),
            Self::Finding(reason) | Self::Escalated(reason) => reason.into(),
            Self::Leased(Lease { persona, ends, .. }) => {
                format!("{persona} is working on the issue until {ends}.")
            }
            Self::Solved => "An attempt has solved it, and it has yet to be closed.".into(),
            Self::InReview(persona) => {
                format!("The work of {} awaits review.", persona.unwrap_or("an agent"))
            }
            Self::Kept => "A person has kept it.".into(),
            Self::Held => "Its assessment asks for a person.".into(),
            Self::PullRequest => "It is an open pull request.".into(),
            Self::Assigned(person) => format!("It is assigned to {person}."),
            Self::BlockedBy(ids) => format!("It is blocked by {}.", shorten(&ids.join(", "), 200)),
            Self::Analysing => "An analyst is reading the issue.".into(),
            Self::Ready => "An agent may take it.".into(),
            Self::Unmatched => "It has no work item.".into(),
        }
    }
}
