//! Each persona's record on the systems that have seen the most work.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::packed;
use super::standardized::Standardized;
use crate::processors::contract::{Projections, Result, queries};
use crate::processors::failure_rates::FailureRate;
use crate::processors::systems;
use crate::statistics::{Change, Counts};

const SYSTEMS: usize = 12;

queries! {
    GetHeatMap { repo: Option<String> } -> HeatMap = |repo, query| Ok(vec![heat_map(&mut repo.state, query)?]);
}

/// Personas by systems.
#[derive(Serialize, JsonSchema)]
pub struct HeatMap {
    systems: Vec<HeatMapColumn>,
    /// The best over these systems first.
    personas: Vec<HeatMapRow>,
}

#[derive(Serialize, JsonSchema)]
struct HeatMapColumn {
    repo: String,
    system: String,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, JsonSchema)]
struct HeatMapRow {
    persona: String,
    /// One for each system.
    cells: Vec<HeatMapCell>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct HeatMapCell {
    #[serde(flatten)]
    counts: Counts,
    /// Smoothed, as `portent effectiveness` gives it.
    success_rate: f64,
}

pub fn heat_map(state: &mut Projections, filter: &GetHeatMap) -> Result<HeatMap> {
    let mut all = Vec::new();
    for found in state.scan::<FailureRate>(&filter.repo)? {
        let (repo, system) = found.key;
        all.push(HeatMapColumn { repo, system, counts: found.row.counts });
    }
    all.retain(|it| !it.system.is_empty() && systems::file_path(&it.system).is_none());
    // Deeper modules sort first, so that a parent with identical counts is dropped below.
    all.sort_by_key(|it| Reverse((it.counts.total(), it.system.len())));
    let mut columns = Vec::<HeatMapColumn>::new();
    for column in all {
        let repeats = |shown: &HeatMapColumn| {
            (&shown.repo, shown.counts) == (&column.repo, column.counts)
                && systems::ancestors(&shown.system).any(|it| it == column.system)
        };
        if columns.len() < SYSTEMS && !columns.iter().any(repeats) {
            columns.push(column);
        }
    }
    columns.sort_by(|a, b| (&a.repo, &a.system).cmp(&(&b.repo, &b.system)));

    let mut rows = BTreeMap::new();
    for (index, column) in columns.iter().enumerate() {
        for (subject, buckets) in packed::scan(state, (Some(&column.repo), Some(&column.system)))? {
            let empty = || (Standardized::default(), vec![Counts::default(); columns.len()]);
            let (total, cells) = rows.entry(subject.persona).or_insert_with(empty);
            total.change(Change::Add, packed::standardized(&buckets));
            cells[index] = packed::counts(&buckets);
        }
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|(_, (a, _)), (_, (b, _))| b.success_rate().total_cmp(&a.success_rate()));
    let cell = |counts: Counts| HeatMapCell { counts, success_rate: counts.success_rate() };
    let personas = rows.into_iter().map(|(persona, (_, cells))| HeatMapRow {
        persona,
        cells: cells.into_iter().map(cell).collect(),
    });
    Ok(HeatMap { systems: columns, personas: personas.collect() })
}
