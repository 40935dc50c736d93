//! Open findings, in the order in which they deserve attention.

use schemars::JsonSchema;
use serde::Serialize;

use crate::events::{Decision, Family, FindingSeverity, FindingStatus};
use crate::processors::contract::{Repository, Result, allows, queries};
use crate::processors::findings::pages::List;
use crate::processors::findings::{self, FindingFilter, FindingReport};

/// Only this many of the newest findings are ranked, per severity and repository.
const RANKED: usize = 500;
const URGENCY: [(&str, f64); 3] =
    [("immediate", 1.0), ("review", 2.0 / 3.0), ("normal", 1.0 / 3.0)];

queries! {
    ListFindingQueue(FindingFilter) -> QueuedFinding = |repo, Self(filter)| queue(repo, filter);
}

/// An open finding, with what the `finding_attention` decision says of it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueuedFinding {
    #[serde(flatten)]
    finding: FindingReport,
    /// immediate, review, normal or defer. Null if the decision abstains.
    attention: Option<String>,
    /// From 0, surely deferred, to 1, surely immediate.
    urgency: f64,
    reason_codes: Vec<String>,
}

fn urgency(decision: &Decision) -> f64 {
    let weight = |id: &str| URGENCY.iter().find(|it| it.0 == id).map_or(0.0, |it| it.1);
    decision.probabilities.iter().map(|it| it.probability * weight(&it.id)).sum()
}

/// Sorts open findings by urgency, or by severity if the active pack always abstains.
pub fn queue(workspace: &mut Repository, filter: &FindingFilter) -> Result<Vec<QueuedFinding>> {
    let Repository { state, settings, now, .. } = workspace;
    let pack = super::pack(state, Family::FindingAttention)?;
    let mut queue = Vec::new();
    for name in
        filter.repo.clone().map_or_else(|| findings::repositories(state), |it| Ok(vec![it]))?
    {
        let repo = &mut Repository::new(state.reborrow(), &name, settings, *now);
        for &severity in FindingSeverity::ALL.iter().filter(|it| allows(&filter.severity, it)) {
            let list = List {
                repo: &name,
                status: Some(FindingStatus::Open),
                severity: Some(severity),
                category: filter.category.as_deref(),
            };
            for record in list.records(&mut repo.state, None, RANKED)? {
                let decision = super::attention(repo, &pack, &record.finding)?;
                let queued = QueuedFinding {
                    finding: record.into(),
                    urgency: urgency(&decision),
                    attention: (!decision.abstain).then_some(decision.selected),
                    reason_codes: decision.reason_codes,
                };
                queue.push((if pack.abstains { 0.0 } else { queued.urgency }, severity, queued));
            }
        }
    }
    queue.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    Ok(queue.into_iter().map(|(.., queued)| queued).collect())
}
