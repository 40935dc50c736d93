//! The pure core: `(projections, event) -> (changes, outputs)`.
//!
//! Nothing here reads a clock, a random source or a hash map's order, and nothing does I/O except
//! through [`projections::Source`]. Live, embedded and replay modes all call [`process`].

mod anomalies;
mod architecture;
mod calibration;
mod context;
mod dead_letters;
pub mod decisions;
mod failure_rates;
mod failures;
mod findings;
mod forecast;
mod graph;
mod knowledge;
mod leases;
pub(crate) mod observation;
mod outcomes;
mod page;
mod pipelines;
pub mod projections;
pub mod query;
mod repository;
mod retrospectives;
mod sandbox;
mod signals;
pub mod systems;
mod timeline;
mod track_record;
mod triage;
pub(crate) mod upgrades;
mod words;
mod workspace;

use serde::{Deserialize, Serialize};

use crate::events::{Event, Layer, Outcome, Output, Refusal, Timestamp};
use crate::statistics::Change;
pub use architecture::ArchitectureVersion;
use context::Context;
pub(crate) use dead_letters::ResolvedLetter;
pub use graph::report::Hotspot;
pub use graph::{Cascade, CascadeLayer, CascadeOptions, CascadeSummary, Categories, Reached};
pub use knowledge::Vector;
pub(crate) use knowledge::item_title;
pub use knowledge::search::Unembedded;
pub use leases::{Deadline, deadlines};
use outcomes::Attempt;
pub use outcomes::KeptOutcome;
pub use pipelines::Estimate;
use projections::{Cache, Projections, Result, Source, StoreError};
pub use repository::Repository;
pub use sandbox::Sandbox;
pub use signals::{NewSignals, NumberedSignal};
pub use track_record::{
    Profile, Recommendation, Request, Specialization, SpecializationReport, level, task_type,
    temporal_success_rate,
};
pub use triage::{Waiting, routing, simulation_tier, waiting};
pub use upgrades::PROJECTION_VERSION;
use upgrades::Precedent;
use workspace::Admission;
pub use workspace::stored_settings;

/// What became of an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// It took effect.
    #[default]
    Applied,
    /// An outcome that took effect, for an issue that has no work item yet.
    Unmatched,
    /// Its id was seen before, so it changed nothing.
    Duplicate,
    /// Settings meant to seed a workspace that already has events, so they changed nothing.
    SeedIgnored {
        /// Whether the workspace's own settings are different.
        differs: bool,
    },
    /// It conflicts with the state, so it changed nothing.
    Refused(Refusal),
}

/// What an event did, besides its changes to the projections.
#[derive(Debug, Default)]
pub struct Effect {
    pub verdict: Verdict,
    pub outputs: Vec<Output>,
    pub(crate) observations: Vec<observation::Observation>,
    /// Whether an earlier version processed the event, so that its outputs are not to be repeated.
    pub(crate) is_past: bool,
}

/// Applies one sequenced event. Its changes stay in `cache` until the caller commits them.
pub fn process(
    cache: &mut Cache,
    source: &dyn Source,
    event: &Event,
    arrived_at: Timestamp,
) -> Result<Effect> {
    let state = Projections::new(cache, source, event.header().workspace);
    decide(state, event, arrived_at, &Precedent::None, false)
}

/// As [`process`], bound by what was decided of the event before. It also gives the event's
/// observations if it `observes`.
pub(crate) fn decide(
    mut state: Projections,
    event: &Event,
    arrived_at: Timestamp,
    precedent: &Precedent,
    observes: bool,
) -> Result<Effect> {
    let header = event.header();
    let (Some(id), Some(time)) = (header.id, header.time) else {
        return Err(StoreError("the journal holds an event without an id or a time".to_owned()));
    };
    let only = |verdict| Ok(Effect { verdict, ..Effect::default() });
    match (event, precedent) {
        (_, Precedent::SetAside(reason)) => return only(Verdict::Refused(Refusal::record(reason))),
        (Event::DeadLetterResolved(resolved), _) => {
            dead_letters::on_resolved(&mut state, resolved)?
        }
        _ => {}
    }
    if event.is_bookkeeping() {
        return only(Verdict::Applied);
    }
    let admitted = match workspace::admit(&mut state, event, id)? {
        Admission::Admitted(workspace) => workspace,
        Admission::Ignored(verdict) => return only(verdict),
    };
    let repo = header.repo.to_lowercase();
    let mut cx = Context::new(state, &admitted, header, &repo, id, time, arrived_at);
    cx.observations = observes.then(Vec::new);
    cx.was_taken = *precedent == Precedent::Taken;
    let verdict = match precedent {
        Precedent::Refused => Verdict::Refused(Refusal::record("an earlier version refused it")),
        _ => match dispatch(&mut cx, event)? {
            // What it is about is not there by today's rules, so it counts and changes nothing.
            Verdict::Refused(_) if cx.was_taken => Verdict::Applied,
            verdict => verdict,
        },
    };
    // The signals of the past are numbered as they were emitted, from the upgrade's own copy.
    if *precedent == Precedent::None {
        upgrades::drop_repeated_signals(&mut cx)?;
        signals::number(&mut cx.state, &cx.outputs)?;
    }
    if !matches!(verdict, Verdict::Refused(_)) {
        timeline::on_event(&mut cx, event)?;
    }
    // A refused event keeps its id unused, so that it can be sent again once it fits. A lost claim
    // on an issue does not, or its redelivery could take a lease that nobody holds.
    if !matches!(verdict, Verdict::Refused(_)) || matches!(event, Event::AttemptStarted(_)) {
        workspace::record(&mut cx, event)?;
    }
    Ok(cx.into_effect(verdict))
}

/// The one place that knows which processors want which events, and in what order.
fn dispatch(cx: &mut Context, event: &Event) -> Result<Verdict> {
    match event {
        Event::WorkItem(item) => {
            may_close(cx, &item.issue_id, |cx| triage::on_work_item(cx, item))?
        }
        Event::IssueClosed(closed) => {
            may_close(cx, &closed.issue_id, |cx| triage::on_closed(cx, closed))?
        }
        Event::Ruling(ruling) => return triage::on_ruling(cx, ruling),
        Event::AttemptStarted(start) => return leases::on_started(cx, start),
        Event::Tick(tick) => leases::on_tick(cx, tick)?,
        Event::Roster(entry) => track_record::on_roster(cx, entry)?,
        Event::FalseAlarm(alarm) => return anomalies::on_false_alarm(cx, alarm),
        Event::Reassess(again) => return triage::on_reassess(cx, again),
        Event::Analysis(reply) if reply.layer == Layer::Retrospective => {
            retrospectives::on_analysis(cx, reply)?
        }
        Event::Analysis(analysis) => triage::on_analysis(cx, analysis)?,
        Event::Outcome(outcome) => return on_outcome(cx, outcome),
        Event::Revert(revert) => {
            for revision in outcomes::revert(cx, revert)? {
                count(cx, &revision, None)?;
                if !cx.settings.outcomes.statistics_only {
                    triage::advise(cx, &revision)?;
                }
            }
        }
        Event::Profile(profile) => track_record::on_profile(cx, profile)?,
        Event::GraphChange(change) => graph::on_change(cx, change)?,
        Event::Failure(failure) => {
            failures::on_failure(cx, failure)?;
            decisions::on_failure(cx, failure)?;
        }
        Event::DecisionRequest(request) => decisions::on_request(cx, request)?,
        Event::DecisionLabel(label) => return decisions::on_label(cx, label),
        Event::Calibration(sent) => return calibration::on_calibration(cx, sent),
        Event::Rollback(rollback) => return calibration::on_rollback(cx, rollback),
        Event::Finding(finding) => findings::on_finding(cx, finding)?,
        Event::FindingStatus(change) => return findings::on_status_change(cx, change),
        Event::ScanCompleted(scan) => findings::on_scan_completed(cx, scan)?,
        Event::IntelligenceItem(item) => return knowledge::on_item(cx, item),
        Event::ItemStatus(change) => return knowledge::on_status_change(cx, change),
        Event::Embedding(embedding) => return knowledge::on_embedding(cx, embedding),
        Event::Retrospective(sent) => return retrospectives::on_retrospective(cx, sent),
        Event::Metric(metric) => anomalies::on_metric(cx, metric)?,
        Event::StageResult(ended) => {
            anomalies::on_stage(cx, ended)?;
            failures::patterns::on_stage(cx, ended)?;
            pipelines::stages::on_stage(cx, ended)?;
        }
        Event::Template(change) => return pipelines::templates::on_change(cx, change),
        Event::Architecture(change) => architecture::on_change(cx, change)?,
        Event::Settings(change) => return workspace::on_settings(cx, change),
        Event::Upgrade(_) | Event::SetAside(_) | Event::DeadLetterResolved(_) => {}
    }
    Ok(Verdict::Applied)
}

/// Runs `apply`, and then what follows if the issue is closed.
fn may_close(
    cx: &mut Context,
    issue_id: &str,
    apply: impl FnOnce(&mut Context) -> Result<()>,
) -> Result<()> {
    let was_open = triage::is_open(cx, issue_id)?;
    apply(cx)?;
    let has_just_closed = was_open && !triage::is_open(cx, issue_id)?;
    if has_just_closed {
        timeline::on_closed(cx, issue_id)?;
    }
    retrospectives::on_progress(cx, issue_id, has_just_closed)
}

fn on_outcome(cx: &mut Context, outcome: &Outcome) -> Result<Verdict> {
    if cx.settings.outcomes.statistics_only {
        let revision = outcomes::revise(cx, outcome, Vec::new())?;
        count(cx, &revision, Some(outcome))?;
        anomalies::on_outcome(cx, outcome, &revision.new_measures)?;
        return Ok(Verdict::Applied);
    }
    let reconciled = outcomes::reconciled(cx, outcome)?;
    let outcome = reconciled.as_ref().unwrap_or(outcome);
    let assumed = triage::likely_systems(cx, outcome)?;
    let revision = outcomes::revise(cx, outcome, assumed)?;
    count(cx, &revision, Some(outcome))?;
    leases::release(cx, &outcome.issue_id, outcome.persona.as_deref(), "it has reported")?;
    anomalies::on_outcome(cx, outcome, &revision.new_measures)?;
    pipelines::spending::on_outcome(cx, outcome, &revision.new_measures)?;
    if revision.new_failure().is_some_and(|it| it.error.is_some()) {
        failures::patterns::on_outcome(cx, outcome)?;
    }
    triage::advise(cx, &revision)?;
    triage::verdict(cx, outcome)
}

fn count_in_statistics(cx: &mut Context, change: Change, attempt: &Attempt) -> Result<()> {
    failure_rates::on_attempt(cx, change, attempt)?;
    track_record::on_attempt(cx, change, attempt)
}

/// With no `outcome`, the revision is a revert.
fn count(cx: &mut Context, revision: &outcomes::Revision, outcome: Option<&Outcome>) -> Result<()> {
    let Some(added) = &revision.added else {
        return Ok(());
    };
    if cx.settings.outcomes.statistics_only {
        return revision.changes().try_for_each(|(change, it)| count_in_statistics(cx, change, it));
    }
    pipelines::runs::on_attempt(cx, added, revision.removed.as_ref(), outcome)?;
    decisions::on_attempt(cx, added, revision.removed.as_ref())?;
    revision.changes().try_for_each(|(change, attempt)| {
        observation::on_attempt(cx, change, attempt)?;
        count_in_statistics(cx, change, attempt)?;
        forecast::on_attempt(cx, change, attempt)?;
        triage::on_attempt(cx, change, attempt)
    })?;
    timeline::on_attempt(cx, added, revision.outcome_id.as_deref(), outcome)?;
    retrospectives::on_progress(cx, &added.issue_id, false)
}
