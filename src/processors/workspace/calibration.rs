//! Which fitted settings and packs are active, and the way back to earlier ones.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Context;
use super::Workspace;
use crate::events::{Calibration, Pack, Rollback, Timestamp, UNFITTED};
use crate::processors::contract::{Projections, Result, Verdict, queries, refuse};

/// A calibration that has been activated, keyed by its id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredCalibration {
    pub calibration: Arc<Calibration>,
    /// The id of the calibration that was active before this one, to which a rollback returns.
    follows: String,
    sequence: u64,
}

/// The calibration with this id, or an empty one if there is none.
pub(super) fn stored(state: &mut Projections, id: &str) -> Result<Arc<Calibration>> {
    Ok(state.read(id, |it: &StoredCalibration| it.calibration.clone())?.unwrap_or_default())
}

pub fn active_id(state: &mut Projections) -> Result<String> {
    let id = state.read((), |it: &Workspace| it.calibration_id.clone())?.flatten();
    Ok(id.as_deref().unwrap_or(UNFITTED).to_owned())
}

/// The calibration in force, which has nothing fitted if there is none.
pub fn active(state: &mut Projections) -> Result<Arc<Calibration>> {
    let id = state.read((), |it: &Workspace| it.calibration_id.clone())?.flatten();
    Ok(id.map(|id| stored(state, &id)).transpose()?.unwrap_or_default())
}

pub fn on_calibration(cx: &mut Context, sent: &Calibration) -> Result<Verdict> {
    let id = &sent.calibration_id;
    let earlier = cx.state.get::<StoredCalibration>(id)?;
    if earlier.as_ref().is_some_and(|it| {
        (&it.calibration.settings, &it.calibration.packs) != (&sent.settings, &sent.packs)
    }) {
        return refuse("calibrationId", format!("{id:?} is taken by another calibration"));
    }
    let verdict = activate(cx, sent)?;
    if verdict == Verdict::Applied && earlier.is_none() {
        cx.state.put(
            id,
            StoredCalibration {
                calibration: Arc::new(sent.clone()),
                follows: cx.calibration_id.to_owned(),
                sequence: cx.sequence,
            },
        )?;
    }
    Ok(verdict)
}

pub fn on_rollback(cx: &mut Context, rollback: &Rollback) -> Result<Verdict> {
    let before = cx.state.read(cx.calibration_id, |it: &StoredCalibration| it.follows.clone())?;
    match rollback.calibration_id.clone().or(before) {
        None => refuse("calibrationId", "no calibration is active, so there is none to roll back"),
        Some(id) if id == UNFITTED => activate(cx, &Calibration::default()),
        Some(id) => match cx.state.get::<StoredCalibration>(&id)? {
            Some(stored) => activate(cx, &stored.calibration),
            None => refuse(
                "calibrationId",
                format!("there is no calibration {id:?}; `portent calibrations` lists them"),
            ),
        },
    }
}

fn activate(cx: &mut Context, calibration: &Calibration) -> Result<Verdict> {
    let configured = cx.state.read((), |it: &Workspace| it.configured.clone())?.unwrap_or_default();
    match configured.calibrated(&calibration.settings) {
        Ok(settings) => cx.state.update((), |workspace: &mut Workspace| {
            workspace.settings = Arc::new(settings);
            workspace.calibration_id = Some(calibration.calibration_id.as_str())
                .filter(|it| !it.is_empty())
                .map(Arc::from);
            Verdict::Applied
        }),
        Err(reason) => refuse("settings", reason),
    }
}

queries! {
    /// The newest first, and last the unfitted one.
    ListCalibrations {} -> CalibrationReport = |repo, _| report(&mut repo.state);
}

/// One row of `portent calibrations`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CalibrationReport {
    calibration_id: String,
    state: &'static str,
    time: Option<Timestamp>,
    fitted: Vec<String>,
    settings: Vec<crate::events::FittedSetting>,
    packs: Vec<Pack>,
}

fn report(state: &mut Projections) -> Result<Vec<CalibrationReport>> {
    let active = active_id(state)?;
    let mut all = state.scan::<StoredCalibration>(())?;
    all.sort_by_key(|found| std::cmp::Reverse(found.row.sequence));
    let unfitted = Calibration { calibration_id: UNFITTED.to_owned(), ..Calibration::default() };
    let report = |Calibration { calibration_id, time, settings, packs, .. }| CalibrationReport {
        state: if calibration_id == active { "active" } else { "inactive" },
        calibration_id,
        time,
        fitted: settings
            .iter()
            .map(|it| format!("{} = {}", it.key, it.fitted))
            .chain(packs.iter().map(|it| it.decision.to_string()))
            .collect(),
        settings,
        packs,
    };
    Ok(all
        .into_iter()
        .map(|found| Calibration::clone(&found.row.calibration))
        .chain([unfitted])
        .map(report)
        .collect())
}
