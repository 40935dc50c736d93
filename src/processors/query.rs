//! Questions put to the projections. Each answer is a list of flat JSON objects.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::projections::{self, Cache, Projections, Result, Source};
use super::track_record::{self, Request, report, task_type};
use super::workspace::Workspace;
use super::{anomalies, failure_rates, findings, systems, triage};
use crate::events::{EventKind, FindingSeverity, FindingStatus, Timestamp, json};

/// Which projection to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum View {
    /// A summary of every workspace.
    Workspaces,
    /// The workspace's settings, as one row.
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
    let state = &mut Projections::new(&mut cache, source, &query.workspace);
    let Workspace { settings, clock, .. } = state.get(())?.unwrap_or_default();
    let rules = &settings.track_record;
    let systems = query.filter.systems.iter().flat_map(|typed| readings(typed)).collect();
    let repo = query.filter.repo.as_deref().map(str::to_lowercase);
    let filter = &Filter { repo, systems, ..query.filter.clone() };
    match query.view {
        View::Workspaces => lines(workspaces(source)),
        View::Settings => lines(Ok(vec![&settings])),
        View::Issues => lines(triage::report(state, filter)),
        View::FailureRates => lines(failure_rates::report(state, filter)),
        View::Personas => lines(report::personas(state)),
        View::Effectiveness => lines(report::effectiveness(state, filter)),
        View::BlindSpots => lines(report::blind_spots(state, filter, rules)),
        View::Specialization => lines(report::specialization(state, filter, clock, rules)),
        View::Recommendations => {
            let repo = filter.repo.as_deref().unwrap_or_default();
            let systems = &known_readings(state, repo, &query.filter.systems)?;
            let task_type = filter.task_type.as_deref().map(task_type::from_word);
            let (task_type, candidates) = (task_type.as_deref(), &filter.personas);
            let request = Request { repo, systems, task_type, candidates, now: clock };
            lines(track_record::recommend(state, &request, rules))
        }
        View::Baselines => lines(anomalies::report(state, filter, &settings.anomalies)),
        View::Findings => lines(findings::report(state, filter)),
    }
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
            if known.is_none() && failure_rates::of(state, repo, &reading)?.is_some() {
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
