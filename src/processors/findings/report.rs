use std::cmp::Reverse;

use serde::Serialize;

use super::{Index, Record, listed};
use crate::events::{Finding, FindingStatus, Timestamp};
use crate::processors::projections::{Projections, Result};
use crate::processors::query::Filter;
use crate::processors::systems;

/// One row of `portent findings`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(flatten)]
    finding: Finding,
    status: FindingStatus,
    resolved_by_issue_id: Option<String>,
    dismissed_reason: Option<String>,
    superseded_by: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

/// Unfixed first, then the most severe, then the newest.
pub fn report(state: &mut Projections, filter: &Filter) -> Result<Vec<Report>> {
    let file = filter.file.as_deref().map(systems::clean_path);
    let mut records = match (&filter.repo, &filter.issue, &file) {
        (Some(repo), Some(issue), _) => listed(state, repo, Index::Issue, issue, usize::MAX)?,
        (Some(repo), _, Some(file)) => listed(state, repo, Index::File, file, usize::MAX)?,
        (repo, ..) => {
            state.scan::<Record>(repo, usize::MAX)?.into_iter().map(|it| it.row).collect()
        }
    };
    records.retain(|Record { finding, status, .. }| {
        (filter.issue.is_none() || filter.issue == finding.issue_id)
            && (file.is_none() || file == finding.file_path)
            && Filter::allows(&filter.status, status)
            && Filter::allows(&filter.severity, &finding.severity)
    });
    records.sort_by_key(|it| Reverse((it.is_live(), it.finding.severity, it.created_at)));
    Ok(records.into_iter().map(Report::from).collect())
}

impl From<Record> for Report {
    fn from(Record { finding, status, detail, created_at, updated_at }: Record) -> Self {
        let detail_if = |wanted| detail.clone().filter(|_| status == wanted);
        Self {
            finding,
            status,
            resolved_by_issue_id: detail_if(FindingStatus::Resolved),
            dismissed_reason: detail_if(FindingStatus::Dismissed),
            superseded_by: detail_if(FindingStatus::Superseded),
            created_at,
            updated_at,
        }
    }
}
