//! The pure core: `(projections, event) -> (changes, outputs)`.
//!
//! Nothing here reads a clock, a random source or a hash map's order, and nothing does I/O except
//! through [`projections::Source`]. Live, embedded and replay modes all call [`process`].

mod anomalies;
mod architecture;
mod calibration;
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
mod step;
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
pub use signals::{News, NumberedSignal};
use step::Step;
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
    let mut step = Step::new(state, &admitted, header, &repo, id, time, arrived_at);
    step.observations = observes.then(Vec::new);
    step.was_taken = *precedent == Precedent::Taken;
    let verdict = match precedent {
        Precedent::Refused => Verdict::Refused(Refusal::record("an earlier version refused it")),
        _ => match dispatch(&mut step, event)? {
            // What it is about is not there by today's rules, so it counts and changes nothing.
            Verdict::Refused(_) if step.was_taken => Verdict::Applied,
            verdict => verdict,
        },
    };
    // The signals of the past are numbered as they were emitted, from the upgrade's own copy.
    if *precedent == Precedent::None {
        upgrades::drop_repeated_signals(&mut step)?;
        signals::number(&mut step.state, &step.outputs)?;
    }
    if !matches!(verdict, Verdict::Refused(_)) {
        timeline::on_event(&mut step, event)?;
    }
    // A refused event keeps its id unused, so that it can be sent again once it fits. A lost claim
    // on an issue does not, or its redelivery could take a lease that nobody holds.
    if !matches!(verdict, Verdict::Refused(_)) || matches!(event, Event::AttemptStarted(_)) {
        workspace::record(&mut step, event)?;
    }
    Ok(step.into_effect(verdict))
}

/// The one place that knows which processors want which events, and in what order.
fn dispatch(step: &mut Step, event: &Event) -> Result<Verdict> {
    match event {
        Event::WorkItem(item) => {
            may_close(step, &item.issue_id, |step| triage::on_work_item(step, item))?
        }
        Event::IssueClosed(closed) => {
            may_close(step, &closed.issue_id, |step| triage::on_closed(step, closed))?
        }
        Event::Ruling(ruling) => return triage::on_ruling(step, ruling),
        Event::AttemptStarted(start) => return leases::on_started(step, start),
        Event::Tick(tick) => leases::on_tick(step, tick)?,
        Event::Roster(entry) => track_record::on_roster(step, entry)?,
        Event::FalseAlarm(alarm) => return anomalies::on_false_alarm(step, alarm),
        Event::Reassess(again) => return triage::on_reassess(step, again),
        Event::Analysis(reply) if reply.layer == Layer::Retrospective => {
            retrospectives::on_analysis(step, reply)?
        }
        Event::Analysis(analysis) => triage::on_analysis(step, analysis)?,
        Event::Outcome(outcome) => return on_outcome(step, outcome),
        Event::Revert(revert) => {
            for revision in outcomes::revert(step, revert)? {
                count(step, &revision, None)?;
                if !step.settings.outcomes.statistics_only {
                    triage::advise(step, &revision)?;
                }
            }
        }
        Event::Profile(profile) => track_record::on_profile(step, profile)?,
        Event::GraphChange(change) => graph::on_change(step, change)?,
        Event::Failure(failure) => {
            failures::on_failure(step, failure)?;
            decisions::on_failure(step, failure)?;
        }
        Event::DecisionRequest(request) => decisions::on_request(step, request)?,
        Event::DecisionLabel(label) => return decisions::on_label(step, label),
        Event::Calibration(sent) => return calibration::on_calibration(step, sent),
        Event::Rollback(rollback) => return calibration::on_rollback(step, rollback),
        Event::Finding(finding) => findings::on_finding(step, finding)?,
        Event::FindingStatus(change) => return findings::on_status_change(step, change),
        Event::ScanCompleted(scan) => findings::on_scan_completed(step, scan)?,
        Event::IntelligenceItem(item) => return knowledge::on_item(step, item),
        Event::ItemStatus(change) => return knowledge::on_status_change(step, change),
        Event::Embedding(embedding) => return knowledge::on_embedding(step, embedding),
        Event::Retrospective(sent) => return retrospectives::on_retrospective(step, sent),
        Event::Metric(metric) => anomalies::on_metric(step, metric)?,
        Event::StageResult(ended) => {
            anomalies::on_stage(step, ended)?;
            failures::patterns::on_stage(step, ended)?;
            pipelines::stages::on_stage(step, ended)?;
        }
        Event::Template(change) => return pipelines::templates::on_change(step, change),
        Event::Architecture(change) => architecture::on_change(step, change)?,
        Event::Settings(change) => return workspace::on_settings(step, change),
        Event::Upgrade(_) | Event::SetAside(_) | Event::DeadLetterResolved(_) => {}
    }
    Ok(Verdict::Applied)
}

/// Runs `apply`, and then what follows if the issue is closed.
fn may_close(
    step: &mut Step,
    issue_id: &str,
    apply: impl FnOnce(&mut Step) -> Result<()>,
) -> Result<()> {
    let was_open = triage::is_open(step, issue_id)?;
    apply(step)?;
    let has_just_closed = was_open && !triage::is_open(step, issue_id)?;
    if has_just_closed {
        timeline::on_closed(step, issue_id)?;
    }
    retrospectives::on_progress(step, issue_id, has_just_closed)
}

fn on_outcome(step: &mut Step, outcome: &Outcome) -> Result<Verdict> {
    if step.settings.outcomes.statistics_only {
        let revision = outcomes::revise(step, outcome, Vec::new())?;
        count(step, &revision, Some(outcome))?;
        anomalies::on_outcome(step, outcome, &revision.new_measures)?;
        return Ok(Verdict::Applied);
    }
    let reconciled = outcomes::reconciled(step, outcome)?;
    let outcome = reconciled.as_ref().unwrap_or(outcome);
    let assumed = triage::likely_systems(step, outcome)?;
    let revision = outcomes::revise(step, outcome, assumed)?;
    count(step, &revision, Some(outcome))?;
    leases::release(step, &outcome.issue_id, outcome.persona.as_deref(), "it has reported")?;
    anomalies::on_outcome(step, outcome, &revision.new_measures)?;
    pipelines::spending::on_outcome(step, outcome, &revision.new_measures)?;
    if revision.new_failure().is_some_and(|it| it.error.is_some()) {
        failures::patterns::on_outcome(step, outcome)?;
    }
    triage::advise(step, &revision)?;
    triage::verdict(step, outcome)
}

fn count_in_statistics(step: &mut Step, change: Change, attempt: &Attempt) -> Result<()> {
    failure_rates::on_attempt(step, change, attempt)?;
    track_record::on_attempt(step, change, attempt)
}

/// With no `outcome`, the revision is a revert.
fn count(step: &mut Step, revision: &outcomes::Revision, outcome: Option<&Outcome>) -> Result<()> {
    let Some(added) = &revision.added else {
        return Ok(());
    };
    if step.settings.outcomes.statistics_only {
        return revision
            .changes()
            .try_for_each(|(change, it)| count_in_statistics(step, change, it));
    }
    pipelines::runs::on_attempt(step, added, revision.removed.as_ref(), outcome)?;
    decisions::on_attempt(step, added, revision.removed.as_ref())?;
    revision.changes().try_for_each(|(change, attempt)| {
        observation::on_attempt(step, change, attempt)?;
        count_in_statistics(step, change, attempt)?;
        forecast::on_attempt(step, change, attempt)?;
        triage::on_attempt(step, change, attempt)
    })?;
    timeline::on_attempt(step, added, revision.outcome_id.as_deref(), outcome)?;
    retrospectives::on_progress(step, &added.issue_id, false)
}
