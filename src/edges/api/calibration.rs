//! The operations that say how right the answers have been.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::parameters::REPO;
use super::reads::{list, read};
use super::{Answer, Call, Operation, shape};
use crate::events::json;
use crate::hindsight::{self, Evaluation, Split, Verdict};
use crate::processors::query::{GetNewSignals, ListCalibrations, ListPacks};

/// Grading the decisions refits their packs, so it may take at most a tenth of the time.
const REST: u32 = 9;

/// How right the answers have been.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Graded {
    /// How many events the workspace had when it was graded.
    events: u64,
    /// Whether more have come since. It is graded again after a rest.
    is_behind: bool,
    verdict: Verdict,
    evaluations: Vec<Evaluation>,
}

struct Kept {
    repo: Option<String>,
    graded: Graded,
    stale_at: Instant,
}

/// By workspace, the last that was asked for.
#[derive(Default)]
pub struct Grades(Mutex<HashMap<String, Kept>>);

pub fn all() -> Vec<Operation> {
    vec![
        read(
            [
                "get_calibration",
                "GET /api/calibration",
                "The verdict and the grades that `portent evaluate` gives. With many labelled decisions it may lag.",
            ],
            &[REPO],
            shape::<Graded>(),
            grades,
        ),
        list::<ListCalibrations>(
            [
                "list_calibrations",
                "GET /api/calibration/history",
                "The calibrations, the newest first, and which is active.",
            ],
            &[],
        ),
        list::<ListPacks>(
            [
                "list_packs",
                "GET /api/calibration/packs",
                "The active pack of each family of decisions.",
            ],
            &[],
        ),
    ]
}

fn grades(call: &Call) -> Answer {
    let news: Value = serde_json::from_str(&call.query(&GetNewSignals::default())?.concat())?;
    let events = news["events"].as_u64().unwrap_or(0);
    let (mut all, repo) = (call.api.grades.0.lock(), call.arguments.get::<String>(REPO));
    if let Some(Kept { graded, stale_at, .. }) =
        all.get(call.workspace).filter(|it| it.repo == repo)
        && (graded.events == events || Instant::now() < *stale_at)
    {
        return Ok(json::line(&Graded { is_behind: graded.events != events, ..graded.clone() }));
    }
    let began = Instant::now();
    let (verdict, evaluations) =
        hindsight::evaluate(&*call.api.log, (call.workspace, repo.clone()), Split::default())?;
    let graded = Graded { events, is_behind: false, verdict, evaluations };
    let json = json::line(&graded);
    // Any name can be asked for, and only a workspace that exists may take up room.
    if events > 0 {
        let stale_at = Instant::now() + began.elapsed() * REST;
        all.insert(call.workspace.to_owned(), Kept { repo, graded, stale_at });
    }
    Ok(json)
}
