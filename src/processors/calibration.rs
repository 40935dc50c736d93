//! Which fitted settings and packs are active, and the way back to earlier ones.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Verdict;
use super::decisions::seed_pack;
use super::projections::{Projections, Result, Row};
use super::step::Step;
use super::workspace::Workspace;
use crate::events::{Calibration, Family, Pack, Refusal, Rollback, Timestamp, UNFITTED};

/// By calibration id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub calibration: Arc<Calibration>,
    /// What was active when it first was.
    follows: String,
    place: u64,
}

impl Row for Stored {
    const TABLE: &str = "calibrations";
}

/// Nothing fitted, if `id` is not stored.
pub(super) fn stored(state: &mut Projections, id: &str) -> Result<Arc<Calibration>> {
    Ok(state.read(id, |it: &Stored| it.calibration.clone())?.unwrap_or_default())
}

/// The pack that answers a family now.
pub fn pack(state: &mut Projections, family: Family) -> Result<Pack> {
    let id = state.read((), |it: &Workspace| it.calibration_id.clone())?.flatten();
    let active = id.map(|id| stored(state, &id)).transpose()?.unwrap_or_default();
    Ok(active.packs.iter().find(|it| it.decision == family).unwrap_or(seed_pack(family)).clone())
}

pub fn on_calibration(step: &mut Step, sent: &Calibration) -> Result<Verdict> {
    let id = &sent.calibration_id;
    let earlier = step.state.get::<Stored>(id)?;
    if earlier.as_ref().is_some_and(|it| {
        (&it.calibration.settings, &it.calibration.packs) != (&sent.settings, &sent.packs)
    }) {
        return Ok(Verdict::Refused(Refusal::field(
            "calibrationId",
            format!("{id:?} is taken by another calibration"),
        )));
    }
    let verdict = activate(step, sent)?;
    if verdict == Verdict::Applied && earlier.is_none() {
        step.state.put(
            id,
            Stored {
                calibration: Arc::new(sent.clone()),
                follows: step.calibration_id.to_owned(),
                place: step.place,
            },
        )?;
    }
    Ok(verdict)
}

pub fn on_rollback(step: &mut Step, rollback: &Rollback) -> Result<Verdict> {
    let refuse = |reason: String| Ok(Verdict::Refused(Refusal::field("calibrationId", reason)));
    let before = step.state.read(step.calibration_id, |it: &Stored| it.follows.clone())?;
    match rollback.calibration_id.clone().or(before) {
        None => refuse("no calibration is active, so there is none to roll back".to_owned()),
        Some(id) if id == UNFITTED => activate(step, &Calibration::default()),
        Some(id) => match step.state.get::<Stored>(&id)? {
            Some(stored) => activate(step, &stored.calibration),
            None => {
                refuse(format!("there is no calibration {id:?}; `portent calibrations` lists them"))
            }
        },
    }
}

fn activate(step: &mut Step, calibration: &Calibration) -> Result<Verdict> {
    let configured =
        step.state.read((), |it: &Workspace| it.configured.clone())?.unwrap_or_default();
    match configured.calibrated(&calibration.settings) {
        Ok(settings) => step.state.update((), |workspace: &mut Workspace| {
            workspace.settings = Arc::new(settings);
            workspace.calibration_id = Some(calibration.calibration_id.as_str())
                .filter(|it| !it.is_empty())
                .map(Arc::from);
            Verdict::Applied
        }),
        Err(reason) => Ok(Verdict::Refused(Refusal::field("settings", reason))),
    }
}

/// One row of `portent calibrations`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CalibrationReport")]
pub struct Report {
    calibration_id: String,
    state: &'static str,
    time: Option<Timestamp>,
    fitted: Vec<String>,
    settings: Vec<crate::events::FittedSetting>,
    packs: Vec<Pack>,
}

/// The newest first, and last the unfitted one.
pub fn report(state: &mut Projections, active: &str) -> Result<Vec<Report>> {
    let mut all = state.scan::<Stored>((), usize::MAX)?;
    all.sort_by_key(|found| std::cmp::Reverse(found.row.place));
    let unfitted = Calibration { calibration_id: UNFITTED.to_owned(), ..Calibration::default() };
    let report = |Calibration { calibration_id, time, settings, packs, .. }| Report {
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
