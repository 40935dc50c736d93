//! What a workspace knows about itself: its settings, its clock, and the events that it has seen.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Verdict;
use super::context::Context;
use super::projections::{Cache, Projections, Result, Row, Source};
use crate::events::settings::Settings;
use crate::events::{Event, EventKind, Refusal, SettingsChange, Timestamp};

/// One row, with no key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Workspace {
    pub events: BTreeMap<EventKind, u64>,
    /// The latest time of any work item or outcome.
    pub stream_time: Timestamp,
    /// As a person gave them.
    pub configured: Arc<Settings>,
    /// The profile and the keys that they named, as a config file.
    pub chosen: Arc<str>,
    /// Those in force: the same, as the active calibration leaves them.
    pub settings: Arc<Settings>,
    pub calibration_id: Option<Arc<str>>,
}

impl Row for Workspace {
    const TABLE: &str = "workspace";
}

/// By event id.
#[derive(Clone, Serialize, Deserialize)]
struct Seen;

impl Row for Seen {
    const TABLE: &str = "seen";
    const CACHED: bool = false;
    const ORDERED: bool = false;
}

/// The workspace as an event finds it.
#[derive(Default)]
pub struct Admitted {
    pub sequence: u64,
    pub stream_time: Timestamp,
    pub settings: Arc<Settings>,
    pub calibration_id: Option<Arc<str>>,
}

pub enum Admission {
    Admitted(Admitted),
    Ignored(Verdict),
}

pub fn admit(state: &mut Projections, event: &Event, id: &str) -> Result<Admission> {
    let existing = state.read((), |workspace: &Workspace| Admitted {
        sequence: workspace.events.values().sum(),
        stream_time: workspace.stream_time,
        settings: workspace.settings.clone(),
        calibration_id: workspace.calibration_id.clone(),
    })?;
    Ok(match (existing, event) {
        (None, _) => Admission::Admitted(Admitted::default()),
        (Some(_), Event::Settings(change)) if change.seed => {
            let configured =
                state.read((), |it: &Workspace| it.configured.clone())?.unwrap_or_default();
            let differs = Settings::from_journal(&change.toml) != *configured;
            Admission::Ignored(Verdict::SeedIgnored { differs })
        }
        _ if state.get::<Seen>(id)?.is_some() => Admission::Ignored(Verdict::Duplicate),
        (Some(workspace), _) => Admission::Admitted(workspace),
    })
}

pub fn record(cx: &mut Context, event: &Event) -> Result<()> {
    cx.state.put(cx.event_id, Seen)?;
    cx.state.update((), |workspace: &mut Workspace| {
        *workspace.events.entry(event.kind()).or_default() += 1;
        // Other events are often stamped on arrival, and would age a backfill's whole history.
        if matches!(event, Event::WorkItem(_) | Event::Outcome(_)) {
            workspace.stream_time = cx.stream_time;
        }
    })
}

pub fn on_settings(cx: &mut Context, change: &SettingsChange) -> Result<Verdict> {
    let active = super::calibration::stored(&mut cx.state, cx.calibration_id)?;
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
            Ok(Verdict::Refused(Refusal::field("toml", reason)))
        }
        Ok(settings) => cx.state.update((), |workspace: &mut Workspace| {
            workspace.chosen = configured.chosen_toml().into();
            (workspace.settings, workspace.configured) = (Arc::new(settings), Arc::new(configured));
            Verdict::Applied
        }),
        Err(reason) => Ok(Verdict::Refused(Refusal::field("toml", reason))),
    }
}

/// The configured settings of a workspace, if it has any events.
pub fn stored_settings(source: &dyn Source, workspace: &str) -> Result<Option<Arc<Settings>>> {
    let mut cache = Cache::new(0);
    Projections::new(&mut cache, source, workspace).read((), |it: &Workspace| it.configured.clone())
}
