//! What the other processors learn of an issue, and what they tell it.

use super::{AssessmentSummary, Concern, Ruled};

/// The issue is to be assessed as it is stored now.
pub struct AssessmentDue {
    pub issue_id: String,
    pub trigger: Trigger,
}

/// Why an assessment is due, which decides what becomes of the analysts' earlier answers.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// A work item arrived. Analyses that failed are tried again.
    Edit,
    /// Someone asked for it. Every analysis is requested again.
    Request,
    /// Something else about the issue changed, and the analyses stand.
    Change,
}

/// An assessment was made.
pub struct Assessed {
    pub issue_id: String,
    pub summary: AssessmentSummary,
    /// The concerns that triage finds to hold.
    pub concerns: Vec<Concern>,
    /// The issue's ruling, if it still stands.
    pub ruling: Option<Ruled>,
    /// Whether an analyst has yet to answer.
    pub is_awaiting: bool,
    /// The dimensions of its score.
    pub dimensions: crate::events::Dimensions,
}

/// Retry advice was worked out.
pub struct RetryAdvised {
    pub issue_id: String,
    /// Why to hand the issue to a person, if that is the advice.
    pub escalation: Option<String>,
    /// That of the attempt which is advised, if one is.
    pub expected_value_usd: Option<f64>,
}

/// An event was about an issue that is closed, whether or not that event closed it.
pub struct IssueEnded {
    pub issue_id: String,
    pub was_open: bool,
}

/// The tracker deleted the issue, so its text is to be forgotten.
pub struct IssueDeleted {
    pub issue_id: String,
}

/// The concerns that an issue's findings raise have changed.
pub struct FindingsChanged {
    pub issue_id: String,
    /// Those of the first few.
    pub reasons: Vec<String>,
}
