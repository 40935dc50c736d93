//! The rules that no pack can break, because they never look at a weight.

use super::{Evidence, Family, Question};

pub const CLASSIFIER_ABSTAINED: &str = "haile_abstained";
pub const ROUNDS_EXHAUSTED: &str = "repair_rounds_exhausted";
pub const PROTECTED_FINDINGS: &str = "protected_findings_present";

pub struct Ruling {
    /// The option that the rule forces, or `None` to abstain.
    pub option: Option<&'static str>,
    pub code: &'static str,
    pub evidence_ref: Option<String>,
}

impl Ruling {
    pub fn abstain(code: &'static str) -> Self {
        Self { option: None, code, evidence_ref: None }
    }

    fn force(option: &'static str, code: &'static str, evidence_ref: &str) -> Self {
        Self { option: Some(option), code, evidence_ref: Some(evidence_ref.to_owned()) }
    }
}

/// What overrides the option that the weights `favour`, if anything does.
pub fn rule(question: Question, favour: &str) -> Option<Ruling> {
    let context = question.context;
    // Every entry is looked at, so that a good report cannot mask a bad one.
    let find = |holds: &dyn Fn(&str, f64) -> bool| {
        let found = question
            .evidence
            .iter()
            .filter(|Evidence { feature, value, .. }| holds(feature, *value));
        found.map(|it| it.id.as_str()).min()
    };
    match question.decision {
        Family::TaskComplexity => context?.mode.as_ref().map(|_| Ruling::abstain("mode_is_pinned")),
        Family::RepairAction => {
            let rounds =
                context.and_then(|it| Some((it.repair_rounds.unwrap_or(0), it.max_repair_rounds?)));
            let by_count =
                rounds.filter(|(used, most)| used >= most).map(|_| "context:maxRepairRounds");
            let stated = find(&|feature, value| {
                (feature == ROUNDS_EXHAUSTED && value > 0.0)
                    || (feature == "repair_rounds_used" && value >= 1.0)
            });
            by_count.or(stated).map(|id| Ruling::force("ask_human", ROUNDS_EXHAUSTED, id))
        }
        Family::CompletionConfidence if favour == "complete" => {
            let blocks = |feature: &str, value| match feature {
                "tests_passed_ratio" => value < 1.0,
                "failing_tests_present" | PROTECTED_FINDINGS => value > 0.0,
                _ => false,
            };
            find(&blocks).map(|id| Ruling::force("incomplete", "completion_is_blocked", id))
        }
        Family::ArchitectureFallback if !question.evidence.is_empty() => {
            let has_abstained =
                find(&|feature, value| feature == CLASSIFIER_ABSTAINED && value >= 1.0).is_some();
            (!has_abstained).then(|| Ruling::abstain("classifier_did_not_abstain"))
        }
        _ => None,
    }
}
