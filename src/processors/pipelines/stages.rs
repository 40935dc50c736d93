//! How each stage fares: in a repository, and on each model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Context;
use super::runs::Run;
use crate::events::{ModelTier, StageResult};
use crate::processors::contract::{Projections, Result};
use crate::statistics::{Change, Counts};

/// In place of a stage: the runs as a whole.
pub const WHOLE_RUN: &str = "";

/// How often one stage has passed and failed in a repository.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StageRecord {
    pub counts: Counts,
    /// The failed runs that ended here.
    pub endings: u64,
}

/// One stage's results per model tier, or per model name for a model in no tier.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StageModels(pub BTreeMap<String, Counts>);

pub fn on_stage(cx: &mut Context, ended: &StageResult) -> Result<()> {
    let (stage, Some(passed)) = (ended.stage.to_lowercase(), ended.result.verdict()) else {
        return Ok(());
    };
    cx.state
        .update((cx.repo, &stage), |it: &mut StageRecord| it.counts.change(Change::Add, passed))?;
    // A run's model says nothing of which model each of its stages had.
    let Some(model) = &ended.model else {
        return Ok(());
    };
    let name = ModelTier::of(model).map_or(model.to_lowercase(), |tier| tier.to_string());
    cx.state.update(stage, |it: &mut StageModels| {
        it.0.entry(name).or_default().change(Change::Add, passed)
    })
}

pub fn on_run(cx: &mut Context, change: Change, run: &Run) -> Result<()> {
    cx.state.update((cx.repo, WHOLE_RUN), |it: &mut StageRecord| {
        it.counts.change(change, run.succeeded)
    })?;
    match run.last_stage.as_ref().filter(|_| !run.succeeded) {
        Some(stage) => cx
            .state
            .update((cx.repo, stage), |it: &mut StageRecord| change.apply(&mut it.endings, 1)),
        None => Ok(()),
    }
}

pub fn of(state: &mut Projections, repo: &str) -> Result<BTreeMap<String, StageRecord>> {
    let all = state.scan::<StageRecord>(repo)?;
    Ok(all.into_iter().map(|found| (found.key.1, found.row)).collect())
}
