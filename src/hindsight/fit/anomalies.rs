//! The anomaly settings, by the alarms that operators called false and those that they let stand.

use std::collections::BTreeMap;

use super::{Grid, Tunable, earlier_and_later, require};
use crate::events::Timestamp;
use crate::events::settings::{AnomalyRule, Settings};
use crate::hindsight::History;
use crate::hindsight::comparison::Comparison;
use crate::hindsight::history::Measurements;
use crate::processors::observations::{Series, Turn};

/// Alarms within this many values of each other are about the same thing.
const NEAR: usize = 20;
/// What missing an alarm that stood costs, when a false or a new one costs 1.
const MISS: f64 = 2.0;

struct Judged<'a> {
    measurements: &'a Measurements,
    /// By the index of each alarm that was raised, whether it was called false.
    alarms: BTreeMap<usize, bool>,
}

struct Alarms<'a> {
    series: Vec<Judged<'a>>,
    rule: AnomalyRule,
    /// The place of the first value that is held out.
    later: usize,
}

pub(super) fn prepare<'a>(
    history: &'a History,
    settings: &Settings,
) -> Result<Box<dyn Tunable + 'a>, String> {
    let judge = |measurements: &'a Measurements| {
        let mut alarms = BTreeMap::new();
        for (index, point) in measurements.points.iter().enumerate() {
            if point.raised && alarms.range(index.saturating_sub(NEAR)..).next().is_none() {
                alarms.insert(index, false);
            }
            alarms
                .values_mut()
                .next_back()
                .into_iter()
                .for_each(|is_false| *is_false |= point.excused);
        }
        Judged { measurements, alarms }
    };
    let series: Vec<_> = history.series.values().map(judge).collect();
    require(
        10,
        series.iter().flat_map(|it| it.alarms.values()).filter(|&&is_false| is_false).count(),
        "alarms that were called false",
    )?;
    let mut places: Vec<_> = series
        .iter()
        .flat_map(|it| it.alarms.keys().map(|&index| it.measurements.points[index].place))
        .collect();
    places.sort_unstable();
    Ok(Box::new(Alarms {
        later: earlier_and_later(&places).1[0],
        series,
        rule: settings.anomalies.rule,
    }))
}

impl Alarms<'_> {
    /// The cost of each alarm, recorded or new, by its place. `then` takes over at the held-out values.
    fn costs(&self, first: &Settings, then: &Settings) -> BTreeMap<usize, f64> {
        let mut costs = BTreeMap::new();
        for Judged { measurements: Measurements { scale, points }, alarms } in &self.series {
            costs.extend(alarms.iter().map(|(&index, &is_false)| {
                (points[index].place, if is_false { 0.0 } else { MISS })
            }));
            let (mut series, mut is_excusable) = (Series::new(*scale), false);
            for (index, point) in points.iter().enumerate() {
                let rules = &if point.place < self.later { first } else { then }.anomalies;
                if let Some(Turn::Raised(..)) = series.observe(point.value, Timestamp(0), rules) {
                    let recorded = alarms
                        .range(index.saturating_sub(NEAR)..=index + NEAR)
                        .min_by_key(|(other, _)| other.abs_diff(index));
                    let (&about, &is_false) = recorded.unwrap_or((&index, &true));
                    costs.insert(points[about].place, f64::from(is_false));
                    is_excusable = recorded.is_some() && is_false;
                }
                // An operator can only call false what was raised.
                if point.excused && std::mem::take(&mut is_excusable) {
                    series.excuse();
                }
            }
        }
        costs
    }
}

impl Tunable for Alarms<'_> {
    fn grid(&self) -> Grid {
        const WARM_UP: (&str, &[f64]) = ("anomalies.warm_up", &[5.0, 10.0, 20.0, 50.0, 100.0]);
        match self.rule {
            AnomalyRule::Range => &[
                ("anomalies.tolerance", &[0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 2.0]),
                WARM_UP,
            ],
            AnomalyRule::Sigma | AnomalyRule::Multiplier => &[
                ("anomalies.anomaly_threshold", &[2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0]),
                ("anomalies.adaptation", &[0.01, 0.02, 0.05, 0.1, 0.2]),
                WARM_UP,
            ],
        }
    }

    fn fitting_loss(&self, candidate: &Settings) -> f64 {
        self.costs(candidate, candidate).range(..self.later).map(|(_, cost)| cost).sum()
    }

    fn compare(&self, current: &Settings, candidate: &Settings) -> Comparison {
        let mut both = BTreeMap::<usize, [f64; 2]>::new();
        for (side, then) in [current, candidate].into_iter().enumerate() {
            self.costs(current, then)
                .range(self.later..)
                .for_each(|(&place, &cost)| both.entry(place).or_default()[side] = cost);
        }
        Comparison::of(both.into_iter().map(|(place, costs)| (place, 1.0, costs)))
    }
}
