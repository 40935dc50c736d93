//! Plans each issue's pipeline, and learns from every run.
//!
//! What is stored is counts and sums, kept up as each event comes. Weights, routes and plans are
//! worked out from them on reading, so there is no tuning pass that could run twice.

pub(super) mod analysis;
pub(super) mod compose;
pub(super) mod delivery;
pub(super) mod iterations;
pub(super) mod models;
pub(super) mod prediction;
pub(super) mod prevention;
pub(super) mod queries;
pub(super) mod report;
pub(super) mod risk;
pub(super) mod runs;
mod selection;
pub(super) mod spending;
pub(super) mod stages;
pub(super) mod templates;
mod trial;
mod weights;

pub use spending::Estimate;

use super::contract::{Processor, processor};

processor!(Pipelines "pipelines" {
    runs::Run: (RepoName, Number, Time, Number) "runs" History 33,
    runs::UndecidedCost: (RepoName, Time, Number) "undecided-costs" History 37,
    runs::RunTotals: () "run-totals" Aggregates 23,
    weights::TemplateRecord: (Text, Text) "template-records" Aggregates 24,
    stages::StageRecord: (RepoName, Name) "stage-records" Aggregates 25,
    stages::StageModels: (Name) "stage-models" Aggregates 26,
    spending::Spender: (Number, Number, PersonaName) "spenders" Aggregates 27,
    spending::SpendingEffect: (Number, RepoName, Number, Text) "spending-effects" Aggregates 28,
    templates::OwnTemplate: (Text) "templates" History 34,
});

pub fn declare() -> Processor {
    declaration()
        .on(runs::on_attempt)
        .on(spending::on_outcome)
        .on(stages::on_stage)
        .on(templates::on_change)
        .build()
}

/// What a question about a pipeline may state, in place of what Portent would assume.
#[derive(Default)]
pub struct Overrides {
    pub template: Option<String>,
    pub complexity: Option<u32>,
    pub budget_usd: Option<f64>,
}

fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = libm::pow(10.0, decimals.into());
    (value * scale).round() / scale
}

/// The `share` quantile of sorted values, interpolating between neighbours.
fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    let last = sorted.len().checked_sub(1)?;
    let index = (share * (sorted.len() + 1) as f64 - 1.0).clamp(0.0, last as f64);
    let (below, above) = (sorted[index as usize], sorted[index.ceil() as usize]);
    Some(below + (above - below) * index.fract())
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}
