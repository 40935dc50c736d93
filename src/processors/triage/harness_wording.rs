//! The Harness package's messages, word for word, for programs that match on them.

use super::concerns::{self, RuleInput};
use super::semantics::Semantics;
use super::simulate::Finding;
use crate::events::settings::Settings;
use crate::events::{BlastRadius, Score, Signal, Simulation, Tier};

/// Two decimals as JavaScript gives them: an exact tie rounds up.
fn fixed(value: f64) -> String {
    let can_tie = (value * 8.0).fract() == 0.0;
    format!("{:.2}", if can_tie { value + 1e-9 } else { value })
}

pub fn reasoning(score: &Score, semantics: &Semantics) -> Vec<String> {
    let Score { overall, risk_level, recommended_route, dimensions, .. } = score;
    let BlastRadius { files_estimated: files, services, modules, .. } = score.blast_radius;
    let [structural, semantic, historical] =
        [dimensions.structural, dimensions.semantic, dimensions.historical]
            .map(|it| fixed(it.unwrap_or(0.0)));
    let [unknowns, ambiguities, risks] =
        [semantics.unknowns.len(), semantics.ambiguities.len(), semantics.risks.len()];
    vec![
        format!(
            "Structural complexity: {structural} ({files} files, {services} services, {modules} modules affected)"
        ),
        format!(
            "Semantic complexity: {semantic} ({unknowns} unknowns, {ambiguities} ambiguities, {risks} risk signals)"
        ),
        format!("Historical complexity: {historical} (from past execution outcomes)"),
        format!(
            "Overall: {} → risk level \"{risk_level}\", recommended route \"{recommended_route}\"",
            fixed(*overall)
        ),
    ]
}

/// `None` for a concern that the package has no words for.
pub fn concern(
    name: &str,
    evidence: &RuleInput,
    Settings { signals: limits, .. }: &Settings,
) -> Option<String> {
    let (score, semantics) = (&evidence.reading.score, &evidence.reading.semantics);
    let too_many = |found: &[String], what, limit| {
        format!("Enriched spec has {} {what} (threshold: {limit})", found.len())
    };
    Some(match name {
        concerns::HIGH_COMPLEXITY => score.reasoning.join("; "),
        concerns::LARGE_BLAST_RADIUS if score.blast_radius.files_likely > limits.max_files => {
            format!("{} files estimated to be affected", score.blast_radius.files_estimated)
        }
        concerns::HIGH_AMBIGUITY => "Significant unknowns or ambiguities in spec".to_owned(),
        concerns::HIGH_UNKNOWNS => too_many(&semantics.unknowns, "unknowns", limits.max_unknowns),
        concerns::HIGH_AMBIGUITIES => {
            too_many(&semantics.ambiguities, "ambiguities", limits.max_ambiguities)
        }
        concerns::LOW_EXPERTISE => {
            let best = evidence.planner.ranking.first()?;
            let (persona, score, limit) =
                (&best.persona, fixed(best.weighted_score), limits.low_expertise);
            format!("Top persona \"{persona}\" scored {score} (below {limit} threshold)")
        }
        _ => return None,
    })
}

pub fn finding(finding: &Finding) -> String {
    match finding {
        Finding::Hotspot(node, _) => format!("{} (high fan-out)", node.name),
        Finding::UntestedPath(name) => {
            format!("{name}: affected code has no test coverage in cascade path")
        }
        Finding::Uncovered(name) => format!("{name}: no test coverage detected"),
        Finding::UntestedRadius(files) => {
            format!("Blast radius covers {files} files but no test files are affected")
        }
        Finding::WideBreak(..) => finding.to_string(),
    }
}

pub fn always_human(tier: Tier) -> Vec<String> {
    vec![format!("{tier} tier always requires human")]
}

pub fn gated(signals: &[Signal]) -> Vec<String> {
    signals.iter().map(|Signal { name, reason }| format!("{name}: {reason}")).collect()
}

pub fn abort(simulation: &Simulation) -> Vec<String> {
    let confidence = fixed(simulation.execution_confidence);
    std::iter::once(format!("PESL simulation recommends abort (confidence: {confidence})"))
        .chain(
            simulation
                .predicted_failures
                .iter()
                .take(3)
                .map(|it| format!("Predicted failure: {it}")),
        )
        .chain(simulation.test_gaps.iter().take(2).map(|it| format!("Test gap: {it}")))
        .collect()
}
