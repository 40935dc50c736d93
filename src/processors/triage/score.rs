//! The complexity score: a weighted mean of the dimensions that can be measured.

use super::history::History;
use super::semantics::Semantics;
use crate::events::settings::Complexity;
use crate::events::{Dimensions, RiskLevel, Route, Score};

pub fn score(semantics: &Semantics, history: &History, weights: &Complexity) -> Score {
    let semantic = semantics.complexity();
    let dimensions =
        Dimensions { structural: None, semantic: Some(semantic), historical: history.complexity() };
    let overall = weighted_mean(&[
        (dimensions.structural, weights.structural_weight),
        (dimensions.semantic, weights.semantic_weight),
        (dimensions.historical, weights.historical_weight),
    ]);
    let (risk_level, recommended_route) = match overall {
        0.8.. => (RiskLevel::Critical, Route::Human),
        0.6.. => (RiskLevel::High, Route::Human),
        0.3.. if semantic >= 0.5 => (RiskLevel::Medium, Route::SimulationRequired),
        0.3.. => (RiskLevel::Medium, Route::Local),
        _ => (RiskLevel::Low, Route::Local),
    };
    let caveat = if semantics.is_english { "" } else { " that rules for English can see" };
    let reasoning = vec![
        "Structural complexity is not measured: there is no code graph.".to_owned(),
        format!(
            "Semantic complexity is {semantic:.2}: the text has {}{caveat}.",
            semantics.tally()
        ),
        match dimensions.historical {
            Some(historical) => {
                format!("Historical complexity is {historical:.2}: {}.", history.summary())
            }
            None => "Historical complexity is not measured: the repository has no outcomes yet."
                .to_owned(),
        },
        format!("Overall complexity is {overall:.2}, which is {risk_level} risk."),
    ];
    Score { overall, risk_level, recommended_route, dimensions, reasoning }
}

fn weighted_mean(dimensions: &[(Option<f64>, f64)]) -> f64 {
    let available = dimensions.iter().filter_map(|&(value, weight)| Some((value?, weight)));
    let (sum, total_weight) = available
        .fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
    if total_weight > 0.0 { sum / total_weight } else { 0.0 }
}
