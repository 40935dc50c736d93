//! Hands each view to the processor that keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Filter, Page, Query, View, planning};
use crate::events::{
    AffectedSystem, DecisionRequest, DecisionResult, EventKind, Family, Timestamp, UNFITTED, json,
};
use crate::processors::projections::{self, Cache, Projections, Result, Source};
use crate::processors::track_record::{self, Recommendation, Request, report};
use crate::processors::triage::{self, attention};
use crate::processors::workspace::Workspace;
use crate::processors::{
    Repository, analysis_requests, anomalies, architecture, dead_letters, deadlines, decisions,
    failure_rates, failures, findings, graph, issues, knowledge, outcomes, pipelines,
    retrospectives, signals, systems, task_type, workspace::calibration,
};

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
    let Workspace { settings, configured, chosen, stream_time: clock, calibration_id, events } =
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
        View::Workspaces => filter.lines(workspaces(source)),
        View::Settings => filter.lines(Ok(vec![&configured, &settings])),
        View::ChosenSettings => one(Ok(chosen)),
        View::ResolvedLetters => filter.lines(dead_letters::resolved(state)),
        View::Decisions => filter.lines(decisions::report(state, filter)),
        View::Answers => {
            let answer = |request: &DecisionRequest| {
                let answer =
                    Repository::new(state.reborrow(), &request.repo.to_lowercase(), &settings, now)
                        .decide(request)?;
                Ok(DecisionResult { calibration_id: calibration_id.to_owned(), ..answer })
            };
            filter.lines(filter.requests.iter().map(answer).collect())
        }
        View::Packs => {
            filter.lines(Family::ALL.iter().map(|&family| decisions::pack(state, family)).collect())
        }
        View::Calibrations => filter.lines(calibration::report(state, calibration_id)),
        View::Issues => filter.lines(triage::report(state, filter)),
        View::FailureRates => filter.lines(failure_rates::report(state, filter)),
        View::Personas => filter.lines(report::personas(state)),
        View::Effectiveness => filter.lines(report::effectiveness(state, filter, &settings)),
        View::BlindSpots => filter.lines(report::blind_spots(state, filter, &settings)),
        View::Specialization => filter.lines(report::specialization(state, filter, now, &settings)),
        View::Profiles => filter.lines(track_record::profiles(state, filter, now, &settings)),
        View::Recommendations => filter.lines(recommendations(repo, &query.filter)),
        View::Baselines => filter.lines(anomalies::report(state, filter, &settings.anomalies)),
        View::Findings => filter.lines(findings::report(state, filter)),
        View::Failures => filter.lines(failures::report(state, filter)),
        View::Explanations => triage::explanations(state, filter),
        View::Graphs => filter.lines(graph::report::graphs(state, filter)),
        View::GraphNodes => filter.lines(graph::report::nodes(repo)),
        View::GraphEdges => filter.lines(graph::report::edges(repo)),
        View::Outcomes => filter.lines(outcomes::kept(repo)),
        View::Systems => filter.lines(graph_systems(repo, &query.filter.systems)),
        View::BlastRadius => {
            let found = graph_systems(repo, &query.filter.systems)?;
            let certain: Vec<_> =
                found.into_iter().map(|it| AffectedSystem { confidence: 1.0, ..it }).collect();
            filter.lines(graph::report::blast_radius(repo, &certain))
        }
        View::Deadlines => filter.lines(deadlines::due(source, now)),
        View::Waiting => filter.lines(analysis_requests::waiting(source)),
        View::Assessments => filter.paged(attention::assessments(state, filter)),
        View::Attention => filter.paged(attention::attention(state, filter)),
        View::IssueDetails => filter.lines(attention::details(state, filter)),
        View::Retrospective => {
            let issue = (repo.name, filter.issue.as_deref().unwrap_or_default());
            filter.lines(retrospectives::of(state, issue).map(Vec::from_iter))
        }
        View::NewestFindings => filter.paged(findings::pages::page(state, filter)),
        View::FindingQueue => filter.lines(decisions::finding_queue::queue(repo, filter)),
        View::Items => filter.lines(knowledge::report::list(repo, filter)),
        View::Item => filter.lines(knowledge::report::detail(repo, filter)),
        View::ItemSearch => filter.lines(knowledge::search::search(repo, filter)),
        View::Unembedded => filter.lines(knowledge::search::unembedded(repo, filter)),
        View::Briefing => one(knowledge::briefing::briefing(
            repo,
            &filter.files,
            filter.text.as_deref().unwrap_or_default(),
        )),
        View::Signals => filter.paged(signals::signals(state, filter)),
        View::NewSignals => one(signals::news(state, filter, events.values().sum())),
        View::Points => filter.lines(anomalies::points::points(state, filter)),
        View::Repositories => filter.lines(repositories(state)),
        View::HeatMap => one(track_record::heat_map::heat_map(state, filter)),
        View::Analysis | View::Risk | View::Prediction | View::Composition | View::Prevention => {
            planning::of_an_issue(repo, query.view, filter).map(Vec::from_iter)
        }
        View::Model => one(planning::model(repo, filter)),
        View::Templates => filter.lines(planning::templates(repo, filter)),
        View::Memory => filter.lines(failures::patterns::report(repo, filter)),
        View::Week => one(pipelines::report::report(repo, filter)),
        View::Architectures => filter.lines(architecture::history(state, filter)),
        View::Hotspots => filter.lines(failure_rates::hotspots::hotspots(
            repo,
            filter.text.as_deref().unwrap_or_default(),
        )),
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

fn one(row: Result<impl Serialize>) -> Result<Vec<String>> {
    Ok(vec![json::line(&row?)])
}

impl Filter {
    fn lines(&self, rows: Result<Vec<impl Serialize>>) -> Result<Vec<String>> {
        self.paged(rows.map(|rows| Page::of(rows, &self.window())))
    }

    fn paged(&self, page: Result<Page<impl Serialize>>) -> Result<Vec<String>> {
        if self.window.is_some() {
            one(page)
        } else {
            Ok(page?.items.iter().map(json::line).collect())
        }
    }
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

/// A summary of a workspace.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct WorkspaceReport {
    workspace: String,
    events: u64,
    events_by_type: BTreeMap<EventKind, u64>,
    #[serde(flatten)]
    issues: issues::IssueTotals,
    clock: Option<Timestamp>,
}

fn workspaces(source: &dyn Source) -> Result<Vec<WorkspaceReport>> {
    let mut cache = Cache::new(0);
    let mut reports = Vec::new();
    for (name, Workspace { events, stream_time: clock, .. }) in
        projections::across_workspaces(source, None)?
    {
        let mut state = Projections::new(&mut cache, source, &name);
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

/// A repository that the workspace knows of.
#[derive(Serialize, schemars::JsonSchema)]
pub(super) struct RepositoryReport {
    repo: String,
}

fn repositories(state: &mut Projections) -> Result<Vec<RepositoryReport>> {
    let names = [
        state.first_parts::<issues::Issue>()?,
        state.first_parts::<anomalies::Series>()?,
        findings::repositories(state)?,
        knowledge::repositories(state)?,
    ];
    Ok(BTreeSet::from_iter(names.concat())
        .into_iter()
        .map(|repo| RepositoryReport { repo })
        .collect())
}
