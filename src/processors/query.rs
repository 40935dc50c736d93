//! Questions put to the projections. Each answer is a list of flat JSON objects.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::projections::{self, Cache, Projections, Result, Source};
use super::track_record::{self, Recommendation, Request, report, task_type};
use super::workspace::Workspace;
use super::{
    Repository, anomalies, calibration, decisions, failure_rates, failures, findings, graph,
    outcomes, systems, triage,
};
use crate::events::{
    AffectedSystem, DecisionRequest, DecisionResult, EventKind, Family, FindingSeverity,
    FindingStatus, Timestamp, UNFITTED, json,
};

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
}

/// A question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub workspace: String,
    pub view: View,
    pub filter: Filter,
}

impl Filter {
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

/// The systems that a person may mean by what they typed.
fn readings(typed: &str) -> Vec<String> {
    if typed.contains(':') {
        return vec![systems::from_id(typed)];
    }
    vec![typed.to_owned(), systems::module(typed), systems::file(typed)]
}

/// Answers from the committed rows, with one line of JSON for each row of the answer.
pub fn answer(source: &dyn Source, query: &Query) -> Result<Vec<String>> {
    // Whatever a read writes back goes to this cache and is dropped with it.
    let mut cache = Cache::new(0);
    let mut state = Projections::new(&mut cache, source, &query.workspace);
    let Workspace { settings, configured, clock, calibration_id, .. } =
        state.get(())?.unwrap_or_default();
    let calibration_id = calibration_id.as_deref().unwrap_or(UNFITTED);
    let now = query.filter.now.unwrap_or(clock);
    let systems = query.filter.systems.iter().flat_map(|typed| readings(typed)).collect();
    let repo = query.filter.repo.as_deref().map(str::to_lowercase);
    let filter = &Filter { repo, systems, ..query.filter.clone() };
    let repo =
        &mut Repository::new(state, filter.repo.as_deref().unwrap_or_default(), &settings, now);
    let state = &mut repo.state;
    match query.view {
        View::Workspaces => lines(workspaces(source)),
        View::Settings => lines(Ok(vec![&configured, &settings])),
        View::Decisions => lines(decisions::report(state, filter)),
        View::Answers => {
            let answer = |request: &DecisionRequest| {
                let answer =
                    Repository::new(state.reborrow(), &request.repo.to_lowercase(), &settings, now)
                        .decide(request)?;
                Ok(DecisionResult { calibration_id: calibration_id.to_owned(), ..answer })
            };
            lines(filter.requests.iter().map(answer).collect())
        }
        View::Packs => {
            lines(Family::ALL.iter().map(|&family| calibration::pack(state, family)).collect())
        }
        View::Calibrations => lines(calibration::report(state, calibration_id)),
        View::Issues => lines(triage::report(state, filter)),
        View::FailureRates => lines(failure_rates::report(state, filter)),
        View::Personas => lines(report::personas(state)),
        View::Effectiveness => lines(report::effectiveness(state, filter, &settings)),
        View::BlindSpots => lines(report::blind_spots(state, filter, &settings)),
        View::Specialization => lines(report::specialization(state, filter, now, &settings)),
        View::Profiles => lines(track_record::profiles(state, filter, now, &settings)),
        View::Recommendations => lines(recommendations(repo, &query.filter)),
        View::Baselines => lines(anomalies::report(state, filter, &settings.anomalies)),
        View::Findings => lines(findings::report(state, filter)),
        View::Failures => lines(failures::report(state, filter)),
        View::Explanations => triage::explanations(state, filter),
        View::Graphs => lines(graph::report::graphs(state, filter)),
        View::GraphNodes => lines(graph::report::nodes(repo)),
        View::GraphEdges => lines(graph::report::edges(repo)),
        View::Outcomes => lines(outcomes::kept(repo)),
        View::Systems => lines(graph_systems(repo, &query.filter.systems)),
        View::BlastRadius => {
            let found = graph_systems(repo, &query.filter.systems)?;
            let certain: Vec<_> =
                found.into_iter().map(|it| AffectedSystem { confidence: 1.0, ..it }).collect();
            lines(graph::report::blast_radius(repo, &certain))
        }
        View::Deadlines => lines(super::deadlines(source)),
        View::Waiting => lines(triage::waiting(source)),
    }
}

fn recommendations(repo: &mut Repository, filter: &Filter) -> Result<Vec<Recommendation>> {
    let systems = &known_readings(&mut repo.state, repo.name, &filter.systems)?;
    let task_type = filter.task_type.as_deref().map(task_type::from_word);
    let candidates: Vec<_> = BTreeSet::from_iter(filter.personas.clone()).into_iter().collect();
    let request = Request {
        systems,
        task_type: task_type.as_deref(),
        candidates: Some(&candidates[..]).filter(|it| !it.is_empty()),
        min_samples: filter.min_samples,
        unweighted: false,
    };
    track_record::rank(repo, &request)
}

fn graph_systems(repo: &mut Repository, typed: &[String]) -> Result<Vec<AffectedSystem>> {
    typed.iter().map(|name| triage::system_called(repo, name)).collect()
}

fn lines(rows: Result<Vec<impl Serialize>>) -> Result<Vec<String>> {
    Ok(rows?.iter().map(json::line).collect())
}

/// For each typed system, the first reading that has a history.
fn known_readings(state: &mut Projections, repo: &str, typed: &[String]) -> Result<Vec<String>> {
    let mut systems = Vec::new();
    for typed in typed {
        let mut known = None;
        for reading in readings(typed) {
            if known.is_none()
                && (failure_rates::of(state, repo, &reading)?.is_some()
                    || track_record::is_imported(state, repo, &reading)?)
            {
                known = Some(reading);
            }
        }
        systems.push(known.unwrap_or_else(|| typed.clone()));
    }
    Ok(systems)
}

/// One row of `portent status`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkspaceReport {
    workspace: String,
    events: u64,
    events_by_type: BTreeMap<EventKind, u64>,
    #[serde(flatten)]
    issues: triage::Totals,
    clock: Option<Timestamp>,
}

fn workspaces(source: &dyn Source) -> Result<Vec<WorkspaceReport>> {
    let mut cache = Cache::new(0);
    let mut reports = Vec::new();
    for name in projections::workspaces(source)? {
        let mut state = Projections::new(&mut cache, source, &name);
        let Workspace { events, clock, .. } = state.get(())?.unwrap_or_default();
        reports.push(WorkspaceReport {
            issues: state.get(())?.unwrap_or_default(),
            workspace: name,
            events: events.values().sum(),
            events_by_type: events,
            clock: Some(clock).filter(|&it| it != Timestamp::default()),
        });
    }
    Ok(reports)
}
