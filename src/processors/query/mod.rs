//! Questions put to the projections. Each answer is a list of JSON objects.

mod answer;
mod planning;
mod shape;

use serde::{Deserialize, Serialize};

pub use super::contract::{Page, Window};
pub use super::knowledge::report::ItemFilter;
pub use super::pipelines::PipelineFilter;
pub use super::signals::SignalFilter;
use crate::events::{Action, DecisionRequest, Family, FindingSeverity, FindingStatus, Timestamp};
pub use answer::answer;

/// Which projection to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    /// A summary of every workspace.
    Workspaces,
    /// The workspace's settings as configured, and then as its calibration leaves them.
    Settings,
    Issues,
    FailureRates,
    Personas,
    Effectiveness,
    BlindSpots,
    Specialization,
    /// Personas ranked for the filter's repository, systems and task type.
    Recommendations,
    Baselines,
    Findings,
    /// Failed tests, jobs and workflows.
    Failures,
    Profiles,
    /// The evidence behind the latest assessment of the filter's issue, in each repository.
    Explanations,
    /// A summary of each repository's code graph.
    Graphs,
    /// This and the next four are of the filter's repository.
    GraphNodes,
    GraphEdges,
    /// The outcomes that have an `outcomeId`.
    Outcomes,
    /// The node for each of the filter's systems.
    Systems,
    /// What a change to the filter's systems could reach.
    BlastRadius,
    /// The journaled decisions, with their labels.
    Decisions,
    /// The answer to each of the filter's requests.
    Answers,
    /// The active pack of each family.
    Packs,
    Calibrations,
    /// The requests that no analyst has answered yet, in every workspace.
    Waiting,
    /// The ends of the leases that are held, in every workspace.
    Deadlines,
    /// The open issues, each with its latest assessment.
    Assessments,
    /// Those of them that wait for a person.
    Attention,
    /// All that is known of the filter's issue, in each repository.
    IssueDetails,
    /// That of the filter's repository and issue, if it has one.
    Retrospective,
    /// Findings, the newest first. With a repository, only the window is read.
    NewestFindings,
    FindingQueue,
    /// Intelligence items.
    Items,
    /// The item with the filter's id, and then any that it was merged into.
    Item,
    /// The items that match the filter's text.
    ItemSearch,
    /// The items that lack a vector of the filter's model.
    Unembedded,
    /// What is known about the filter's files.
    Briefing,
    /// Concern signals, the newest first.
    Signals,
    /// One row: the signals after the filter's.
    NewSignals,
    /// The latest values of the filter's series.
    Points,
    HeatMap,
    /// The repositories that have any issue, finding, item or metric.
    Repositories,
    /// This and the next four are of the filter's repository and issue.
    Analysis,
    Risk,
    Prediction,
    Composition,
    /// For the filter's stage.
    Prevention,
    /// The model for the filter's stage.
    Model,
    /// Pipeline templates, or the one that the filter names.
    Templates,
    /// Patterns of failure, or those that match the filter's text.
    Memory,
    /// One row: the week up to the filter's `now`.
    Week,
    /// Each version of an architecture, the newest first.
    Architectures,
    /// The source files of the filter's repository, drawn with its text as the seed.
    Hotspots,
    /// One row, a text: the profile and the keys that a person has chosen, as a config file.
    ChosenSettings,
    /// The dead letters that were resubmitted or dismissed. The default workspace has them all.
    ResolvedLetters,
}

/// Narrows a view. A view ignores the parts that do not apply to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub repo: Option<String>,
    /// System ids. A bare path stands for that file and for that module.
    pub systems: Vec<String>,
    pub personas: Vec<String>,
    pub task_type: Option<String>,
    pub issue: Option<String>,
    pub file: Option<String>,
    pub stage: Option<String>,
    pub metric: Option<String>,
    pub status: Option<FindingStatus>,
    pub severity: Option<FindingSeverity>,
    /// Only issues that have outcomes but no work item.
    pub unmatched: bool,
    /// Only records of at least this many outcomes.
    pub min_samples: u64,
    /// The time from which ages are measured, in place of the latest work item or outcome.
    pub now: Option<Timestamp>,
    /// A value to judge against each baseline, without recording it.
    pub value: Option<f64>,
    pub decision: Option<Family>,
    /// Decisions to answer without recording them.
    pub requests: Vec<DecisionRequest>,
    /// Of a finding or an item.
    pub id: Option<String>,
    pub category: Option<String>,
    pub action: Option<Action>,
    /// The issues that a person has kept, in place of those that wait for one.
    pub kept: bool,
    pub files: Vec<String>,
    /// What to search for.
    pub text: Option<String>,
    pub items: ItemFilter,
    pub signals: SignalFilter,
    pub pipeline: PipelineFilter,
    /// With one, the answer is a single line: that [`Page`] of the rows.
    pub window: Option<Window>,
}

/// A question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub workspace: String,
    pub view: View,
    pub filter: Filter,
}

impl Filter {
    pub(super) fn window(&self) -> Window {
        self.window.clone().unwrap_or_default()
    }

    pub(super) fn allows<T: PartialEq>(wanted: &Option<T>, value: &T) -> bool {
        wanted.as_ref().is_none_or(|wanted| wanted == value)
    }

    pub(super) fn wants_persona(&self, persona: &str) -> bool {
        self.personas.is_empty() || self.personas.iter().any(|wanted| wanted == persona)
    }

    pub(super) fn wants_system(&self, system: &str) -> bool {
        self.systems.is_empty() || self.systems.iter().any(|wanted| wanted == system)
    }

    pub(super) fn single_system(&self) -> Option<&String> {
        self.systems.first().filter(|_| self.systems.len() == 1)
    }
}
