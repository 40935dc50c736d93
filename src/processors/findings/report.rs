use std::cmp::Reverse;

use serde::Serialize;

use super::{Index, StoredFinding, listed};
use crate::events::{Finding, FindingSeverity, FindingStatus, Timestamp};
use crate::processors::contract::{Projections, Result, allows, queries};
use crate::processors::systems;

queries! {
    /// Findings: unfixed first, then the most severe, then the newest.
    ListFindings(FindingFilter) -> FindingReport = |repo, Self(filter)| report(&mut repo.state, filter);
    /// Findings, the newest first. Unless an issue or a file is named, only the page is read.
    ListNewestFindings(FindingFilter) -> FindingReport =
        |repo, Self(filter), window| super::pages::page(&mut repo.state, filter, window), paged;
}

/// What a list of findings is narrowed by.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct FindingFilter {
    pub repo: Option<String>,
    pub id: Option<String>,
    pub issue: Option<String>,
    pub file: Option<String>,
    pub status: Option<FindingStatus>,
    pub severity: Option<FindingSeverity>,
    pub category: Option<String>,
}

/// A finding, with where it is in its lifecycle. Its `id` is its `findingId`.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FindingReport {
    #[serde(flatten)]
    finding: Finding,
    pub status: FindingStatus,
    /// Whether a scan resolved or suppressed it, in which case a later scan can reopen it.
    set_by_scan: bool,
    resolved_by_issue_id: Option<String>,
    dismissed_reason: Option<String>,
    superseded_by: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

pub fn report(state: &mut Projections, filter: &FindingFilter) -> Result<Vec<FindingReport>> {
    let mut records = wanted(state, filter)?;
    records.sort_by_key(|it| Reverse((it.is_live(), it.finding.severity, it.created_at)));
    Ok(records.into_iter().map(FindingReport::from).collect())
}

pub(super) fn wanted(
    state: &mut Projections,
    filter: &FindingFilter,
) -> Result<Vec<StoredFinding>> {
    let file = filter.file.as_deref().map(systems::clean_path);
    let mut records = match (&filter.repo, &filter.issue, &file) {
        _ if let Some(id) = &filter.id => {
            let repos = state.one_or_all::<StoredFinding>(&filter.repo)?;
            repos
                .iter()
                .filter_map(|repo| state.get((repo, id)).transpose())
                .collect::<Result<_>>()?
        }
        (repo, Some(issue), _) => under(state, repo, Index::Issue, issue)?,
        (repo, _, Some(file)) => under(state, repo, Index::File, file)?,
        (repo, ..) => state.scan::<StoredFinding>(repo)?.into_iter().map(|it| it.row).collect(),
    };
    records.retain(|StoredFinding { finding, status, .. }| {
        (filter.issue.is_none() || filter.issue == finding.issue_id)
            && (file.is_none() || file == finding.file_path)
            && allows(&filter.status, status)
            && allows(&filter.severity, &finding.severity)
            && (filter.category.is_none() || filter.category == finding.category)
    });
    Ok(records)
}

fn under(
    state: &mut Projections,
    repo: &Option<String>,
    index: Index,
    key: &str,
) -> Result<Vec<StoredFinding>> {
    let mut records = Vec::new();
    for repo in state.one_or_all::<StoredFinding>(repo)? {
        records.extend(listed(state, &repo, index, key, usize::MAX)?);
    }
    Ok(records)
}

impl From<StoredFinding> for FindingReport {
    fn from(
        StoredFinding { finding, status, detail, is_by_scan, created_at, updated_at, .. }: StoredFinding,
    ) -> Self {
        let detail_if = |wanted| detail.clone().filter(|_| status == wanted);
        Self {
            finding: Finding { id: finding.finding_id.clone(), ..finding },
            status,
            set_by_scan: is_by_scan,
            resolved_by_issue_id: detail_if(FindingStatus::Resolved),
            dismissed_reason: detail_if(FindingStatus::Dismissed),
            superseded_by: detail_if(FindingStatus::Superseded),
            created_at,
            updated_at,
        }
    }
}
