//! What a workspace knows about itself: its settings, its clock, and the events that it has seen.

pub mod calibration;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::contract;
use super::contract::{
    Processor, Projections, Result, Verdict, WorkspaceState, processor, queries, refuse,
};
use super::projections::{Cache, Source};
use crate::events::settings::Settings;
use crate::events::{Event, EventKind, SettingsChange, Timestamp, digest};

processor!(Workspaces "workspace" {
    Workspace: () "workspace" Aggregates 0,
    calibration::StoredCalibration: (Text) "calibrations" Aggregates 1,
    Seen: (Number, Number) "seen" Digests 0,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_settings)
        .on(calibration::on_calibration)
        .on(calibration::on_rollback)
        .build()
}

/// A workspace's event counts, clock and settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    pub events: BTreeMap<EventKind, u64>,
    /// The latest time of any work item or outcome.
    pub stream_time: Timestamp,
    /// The settings as configured, before any calibration.
    pub configured: Arc<Settings>,
    /// The profile and the keys that were set explicitly, as TOML.
    pub chosen: Arc<str>,
    /// The settings in force: `configured` with the active calibration applied.
    pub settings: Arc<Settings>,
    pub calibration_id: Option<Arc<str>>,
}

/// An event id that the workspace has had, keyed by a digest of it.
#[derive(Clone, Serialize, Deserialize)]
struct Seen;

/// The digest of an event's id.
pub fn id_digest(event_id: &str) -> u128 {
    digest(&[event_id.as_bytes()])
}

fn seen_key(id_digest: u128) -> (u64, u64) {
    ((id_digest >> 64) as u64, id_digest as u64)
}

/// Looks up a batch of event ids in the store together, which is quicker than one by one.
pub fn prefetch_ids<'a>(
    state: &mut Projections,
    events: impl Iterator<Item = &'a Event>,
) -> Result<()> {
    state.prefetch::<Seen>(events.filter_map(|it| it.header().id.map(id_digest).map(seen_key)))
}

pub enum Admission {
    Admitted(WorkspaceState),
    Ignored(Verdict),
}

/// The event is a duplicate if any of the `ids`, given as digests, is used up.
pub fn admit(
    state: &mut Projections,
    event: &Event,
    ids: impl Iterator<Item = u128>,
) -> Result<Admission> {
    let mut is_seen = false;
    for id in ids {
        is_seen |= state.get::<Seen>(seen_key(id))?.is_some();
    }
    let existing = state.read((), |workspace: &Workspace| WorkspaceState {
        sequence: workspace.events.values().sum(),
        stream_time: workspace.stream_time,
        settings: workspace.settings.clone(),
        calibration_id: workspace.calibration_id.clone(),
    })?;
    Ok(match (existing, event) {
        (None, _) => Admission::Admitted(WorkspaceState::default()),
        (Some(_), Event::Settings(change)) if change.seed => {
            let configured =
                state.read((), |it: &Workspace| it.configured.clone())?.unwrap_or_default();
            let differs = Settings::from_journal(&change.toml) != *configured;
            Admission::Ignored(Verdict::SeedIgnored { differs })
        }
        _ if is_seen => Admission::Ignored(Verdict::Duplicate),
        (Some(workspace), _) => Admission::Admitted(workspace),
    })
}

/// Counts an event, and uses up its id.
pub fn record(cx: &mut contract::Context<()>, event: &Event) -> Result<()> {
    let mut tables = cx.state.owned_by(Workspaces(()));
    tables.put(seen_key(cx.id_digest), Seen)?;
    tables.update((), |workspace: &mut Workspace| {
        *workspace.events.entry(event.kind()).or_default() += 1;
        // Other events are often stamped on arrival, and would age a backfill's whole history.
        if matches!(event, Event::WorkItem(_) | Event::Outcome(_)) {
            workspace.stream_time = cx.stream_time;
        }
    })
}

fn on_settings(cx: &mut Context, change: &SettingsChange) -> Result<Verdict> {
    let active = calibration::stored(&mut cx.state, cx.calibration_id)?;
    let has_outcomes =
        cx.state.read((), |it: &Workspace| it.events.contains_key(&EventKind::Outcome))?
            == Some(true);
    let configured = Settings::from_journal(&change.toml);
    match configured.calibrated(&active.settings) {
        // An outcome can be taken back only from the projections that counted it.
        Ok(settings)
            if has_outcomes
                && settings.outcomes.statistics_only != cx.settings.outcomes.statistics_only =>
        {
            let reason = "outcomes.statistics_only cannot change once a workspace has outcomes";
            refuse("toml", reason)
        }
        Ok(settings) => cx.state.update((), |workspace: &mut Workspace| {
            workspace.chosen = configured.chosen_toml().into();
            (workspace.settings, workspace.configured) = (Arc::new(settings), Arc::new(configured));
            Verdict::Applied
        }),
        Err(reason) => refuse("toml", reason),
    }
}

queries! {
    /// The workspace's settings.
    GetSettings {} -> SettingsReport = |repo, _| {
        let Workspace { chosen, configured, settings, .. } = repo.state.get(())?.unwrap_or_default();
        Ok(vec![SettingsReport { chosen, configured, in_force: settings }])
    };
}

/// The configured settings of a workspace, if it has any events.
pub fn stored_settings(source: &dyn Source, workspace: &str) -> Result<Option<Arc<Settings>>> {
    let mut cache = Cache::default();
    Projections::new(&mut cache, source, workspace).read((), |it: &Workspace| it.configured.clone())
}

/// A workspace's settings.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingsReport {
    /// The profile and the keys that a person has chosen, as a config file.
    pub chosen: Arc<str>,
    /// Every key, with its default where none was chosen.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub configured: Arc<Settings>,
    /// The same, as the active calibration leaves them.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub in_force: Arc<Settings>,
}

/// How many events the workspace has had.
pub fn event_count(state: &mut Projections) -> Result<u64> {
    Ok(state.read((), |it: &Workspace| it.events.values().sum())?.unwrap_or(0))
}
