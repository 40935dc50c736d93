//! From a list of findings to a strategy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::ask;
use crate::edges::analysts::Analyst;
use crate::events::{Basis, Effort, Finding, FindingSeverity, Layer, SynthesisAnswer};
use crate::text::{count, shorten};

const LISTED: usize = 10;
const SHOWN_TO_A_MODEL: usize = 200;

/// A strategy for the findings that are unfixed.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Synthesis {
    findings: usize,
    #[serde(flatten)]
    strategy: SynthesisAnswer,
    basis: Basis,
    /// Why the analyst did not write it.
    analysis_failure: Option<String>,
}

/// `findings` come the gravest first. Rules answer if there is no analyst, or if it fails.
pub fn synthesize(findings: &[Finding], analyst: Option<&Analyst>) -> Synthesis {
    let told = findings.iter().take(SHOWN_TO_A_MODEL).map(|it| {
        json!({ "severity": it.severity, "category": it.category, "title": shorten(&it.title, 200), "file": it.file_path })
    });
    let input = json!({ "findingsInAll": findings.len(), "gravestFindings": Vec::from_iter(told) });
    let answer =
        analyst.filter(|_| !findings.is_empty()).map(|it| ask(it, Layer::Synthesis, &input).0);
    let (strategy, basis, analysis_failure) = match answer {
        Some(Ok(strategy)) => (strategy, Basis::Model, None),
        Some(Err(failure)) => (by_rules(findings), Basis::Failed, Some(failure)),
        None => (by_rules(findings), Basis::Static, None),
    };
    Synthesis { findings: findings.len(), strategy, basis, analysis_failure }
}

fn by_rules(findings: &[Finding]) -> SynthesisAnswer {
    let mut groups = BTreeMap::<_, usize>::new();
    for finding in findings {
        let shared = [("of the kind", &finding.category), ("in", &finding.file_path)];
        shared
            .into_iter()
            .filter_map(|(how, what)| Some((how, what.as_ref()?)))
            .for_each(|it| *groups.entry(it).or_default() += 1);
    }
    let mut groups = Vec::from_iter(groups.into_iter().filter(|it| it.1 > 1));
    groups.sort_by_key(|it| std::cmp::Reverse(it.1));
    let cause = |&((how, what), size): &((&str, &String), usize)| {
        format!("{} are {how} {what}.", count(size, "finding"))
    };
    let fix = |it: &Finding| {
        let place = it.file_path.as_ref().map(|path| format!(" ({path})")).unwrap_or_default();
        format!("{}: {}{place}", it.severity, shorten(&it.title, 200))
    };
    let grave = findings.iter().filter(|it| it.severity >= FindingSeverity::High).count();
    let first = (grave > 0)
        .then(|| format!("Mend the {} first.", count(grave, "high or critical finding")));
    let then = match groups.first() {
        _ if findings.is_empty() => "There is nothing to mend.".to_owned(),
        Some(((how, what), _)) => {
            format!("Take those {how} {what} together, since they may share a cause.")
        }
        None => "The findings share no kind or file, so take them one by one.".to_owned(),
    };
    SynthesisAnswer {
        priority_fixes: findings.iter().take(LISTED).map(fix).collect(),
        root_causes: groups.iter().take(LISTED).map(cause).collect(),
        recommended_approach: Vec::from_iter(first.into_iter().chain([then])).join(" "),
        estimated_effort: match findings.iter().map(|it| it.severity as usize).sum() {
            0..=5 => Effort::Low,
            6..=15 => Effort::Medium,
            _ => Effort::High,
        },
    }
}
