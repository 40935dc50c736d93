//! The operations that say how right the answers have been.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::reads::{list, read};
use super::{Answer, Call, Operation, shape};
use crate::events::json;
use crate::hindsight::{self, Evaluation, Split, Verdict};
use crate::processors::query::{GetNewSignals, ListCalibrations, ListPacks};

/// Grading the decisions refits their packs, so it may take at most a tenth of the time.
const REST: u32 = 9;

/// How right the answers have been.
#[derive(Serialize, JsonSchema)]
struct Graded {
    /// How many events the workspace had when it was graded.
    events: u64,
    verdict: Verdict,
    evaluations: Vec<Evaluation>,
}

struct Kept {
    json: String,
    events: u64,
    stale_at: Instant,
}

/// By workspace.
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
            &[],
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
    let mut all = call.api.grades.0.lock();
    if let Some(kept) =
        all.get(call.workspace).filter(|it| it.events == events || Instant::now() < it.stale_at)
    {
        return Ok(kept.json.clone());
    }
    let began = Instant::now();
    let (verdict, evaluations) =
        hindsight::evaluate(&*call.api.log, call.workspace, Split::default())?;
    let json = json::line(&Graded { events, verdict, evaluations });
    // Any name can be asked for, and only a workspace that exists may take up room.
    if events > 0 {
        let stale_at = Instant::now() + began.elapsed() * REST;
        all.insert(call.workspace.to_owned(), Kept { json: json.clone(), events, stale_at });
    }
    Ok(json)
}
