//! The latest values of each series with the bands that they were judged by, for drawing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Context;
use super::series::Bands;
use crate::events::{Severity, Timestamp};
use crate::processors::contract::{Projections, Result, queries};

const KEPT: u64 = 200;

/// One value of a series.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    /// How many values came before it.
    number: u64,
    time: Timestamp,
    pub value: f64,
    /// The normal band when it came. A limit is null if there was none yet.
    low: Option<f64>,
    high: Option<f64>,
    /// Null if it was normal.
    severity: Option<Severity>,
}

pub(super) fn keep(
    cx: &mut Context,
    (stage, metric): (&str, &str),
    number: u64,
    value: f64,
    bands: Option<Bands>,
) -> Result<()> {
    let (low, high) = (bands.and_then(|it| it.low()), bands.map(|it| it.normal.1));
    let point = Point {
        number,
        time: cx.time,
        value,
        low,
        high,
        severity: bands.and_then(|it| it.severity(value)),
    };
    cx.state.put((cx.repo, stage, metric, number % KEPT), point)
}

queries! {
    /// The latest values of one series, in the journal's order.
    ListPoints { repo: String, stage: String, metric: String } -> Point =
        |repo, it| points(&mut repo.state, (&it.repo, &it.stage, &it.metric));
}

pub fn points(
    state: &mut Projections,
    (repo, stage, metric): (&str, &str, &str),
) -> Result<Vec<Point>> {
    let mut points =
        Vec::from_iter(state.scan::<Point>((repo, stage, metric))?.into_iter().map(|it| it.row));
    points.sort_by_key(|it| it.number);
    Ok(points)
}
