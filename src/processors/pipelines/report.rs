//! The last seven days, and all that has been learned about pipelines.

use schemars::JsonSchema;
use serde::Serialize;

use super::delivery::Delivery;
use super::iterations::{Accuracy, Bucket};
use super::models::{self, ModelChoice};
use super::rounded;
use super::runs::{self, Run, RunTotals};
use super::trial::TrialReport;
use super::weights::{self, TemplateWeight};
use crate::events::Timestamp;
use crate::processors::attempt::usd;
use crate::processors::contract::{Repository, Result};
use crate::processors::failures::patterns;

pub const WEEK: i64 = 7 * Timestamp::DAY;

/// A week's runs, and what the workspace has learned from all of its runs.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WeekReport {
    from: Timestamp,
    until: Timestamp,
    runs: usize,
    /// This and the two means are null with no run to measure them from.
    success_rate: Option<f64>,
    mean_iterations: Option<f64>,
    mean_cost_usd: Option<f64>,
    total_cost_usd: f64,
    delivery: Delivery,
    template_weights: Vec<TemplateWeight>,
    routing: Vec<ModelChoice>,
    iteration_model: [Bucket; 3],
    complexity_accuracy: Accuracy,
    ab_test: TrialReport,
    memory: MemoryTotals,
}

/// How many patterns of failure are remembered.
#[derive(Serialize, JsonSchema)]
struct MemoryTotals {
    patterns: usize,
    strengthened: usize,
    promoted: usize,
}

pub fn report(repo: &mut Repository, only: &Option<String>) -> Result<WeekReport> {
    let (from, until) = (Timestamp(repo.now.0 - WEEK), repo.now);
    let names = repo.state.one_or_all::<Run>(only)?;
    let runs = names
        .iter()
        .map(|name| runs::between(&mut repo.state, name, (from, until)))
        .collect::<Result<Vec<_>>>()?;
    let values = |of: fn(&Run) -> Option<f64>| Vec::from_iter(runs.iter().flatten().filter_map(of));
    let sum = |values: &[f64]| values.iter().fold(0.0, |sum, it| sum + it);
    let mean = |values: &[f64], decimals| {
        (!values.is_empty()).then(|| rounded(sum(values) / values.len() as f64, decimals))
    };
    let (results, costs) =
        (values(|it| Some(u8::from(it.succeeded).into())), values(|it| it.cost_micros.map(usd)));

    let RunTotals { iterations, trial } = repo.state.get(())?.unwrap_or_default();
    let patterns = patterns::report(
        repo,
        &patterns::ListFailurePatterns { repo: only.clone(), ..Default::default() },
    )?;
    Ok(WeekReport {
        from,
        until,
        runs: results.len(),
        success_rate: mean(&results, 4),
        mean_iterations: mean(&values(|it| it.iterations.map(Into::into)), 1),
        mean_cost_usd: mean(&costs, 2),
        total_cost_usd: rounded(
            sum(&costs) + runs::undecided_usd(&mut repo.state, only, (from, until))?,
            2,
        ),
        delivery: Delivery::of(&runs, 1.0),
        template_weights: weights::report(&mut repo.state)?,
        routing: models::report(&mut repo.state)?,
        iteration_model: iterations.buckets(),
        complexity_accuracy: iterations.accuracy,
        ab_test: trial.report(),
        memory: MemoryTotals {
            patterns: patterns.len(),
            strengthened: patterns.iter().filter(|it| it.weight > 1.0).count(),
            promoted: patterns.iter().filter(|it| it.promoted).count(),
        },
    })
}
