//! Findings, by issue and by file, and their lifecycle.

mod concern;
pub(super) mod pages;
mod report;

use serde::{Deserialize, Serialize};

pub use report::{FindingFilter, FindingReport, ListFindings, ListNewestFindings, report};

use super::contract::{
    Processor, Projections, Repository, Result, Verdict, Version, processor, refuse,
};
use super::issues::{FindingsChanged, Issue};
use super::renames::IssueMoved;
use super::systems;
use crate::events::{
    ConcernSignal, Finding, FindingStatus, FindingStatusChange, NO_REPO, ScanCompleted, Signal,
    Timestamp,
};

processor!(Findings "findings" {
    StoredFinding: (RepoName, Text) "findings" History 18,
    FindingIndexEntry: (RepoName, Number, Text, Text) "finding-index" History 19,
    FlaggedIssue: (RepoName, IssueId) "flagged-issues" History 20,
    pages::PageEntry: (RepoName, Text, Text, Text, Number, Text) "finding-pages" History 21,
    pages::ListLength: (RepoName, Text, Text, Text) "finding-counts" Aggregates 7,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_finding)
        .on(on_status_change)
        .on(on_scan_completed)
        .on(on_issue_moved)
        .forwards::<FindingReported>()
        .forwards::<FindingStatusSet>()
        .forwards::<FindingsChanged>()
        .emits::<ConcernSignal>()
        .build()
}

/// How many of an issue's findings its assessment and its status take in.
pub const FINDINGS_LISTED: usize = 10;

/// A finding came for the first time. Its `findingId` is filled in.
pub struct FindingReported(pub Finding);

pub struct FindingStatusSet {
    pub finding_id: String,
    pub status: FindingStatus,
    pub reported_at: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFinding {
    /// The latest version that was sent, with `findingId` filled in and its path cleaned.
    pub finding: Finding,
    version: Version,
    status: FindingStatus,
    /// What the status needs: the fixing issue, the reason for dismissing, or the newer finding.
    detail: Option<String>,
    /// Whether a scan set the status, in which case a later scan may undo it.
    is_by_scan: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

/// An index entry, keyed by repository, [`Index`], the indexed value and finding id.
#[derive(Clone, Serialize, Deserialize)]
struct FindingIndexEntry;

/// Marks an issue whose findings have ever raised a concern. Most issues have no such row, and
/// a missing row is far cheaper to find than an empty range.
#[derive(Clone, Serialize, Deserialize)]
struct FlaggedIssue;

#[derive(Clone, Copy)]
enum Index {
    Issue,
    File,
    /// By issue, only the findings that are a concern now.
    Concern,
    /// By scanner, only the findings that are open or accepted.
    Scanner,
}

fn on_finding(cx: &mut Context, sent: &Finding) -> Result<Verdict> {
    let id = sent.finding_id.as_deref().unwrap_or(cx.event_id);
    let finding = Finding {
        finding_id: Some(id.to_owned()),
        file_path: sent.file_path.as_deref().map(systems::clean_path),
        ..sent.clone()
    };
    let old = cx.state.get::<StoredFinding>((cx.repo, id))?;
    if let Some(reason) = old.as_ref().map(|it| conflict_of_interest(cx, it)).transpose()?.flatten()
    {
        return refuse("findingId", reason);
    }
    // Only the scanner that made a finding may suppress or reopen it.
    let scanner = old.as_ref().map_or(&sent.scanner, |it| &it.finding.scanner).clone();
    let is_by_its_scanner = scanner.is_some() && scanner == sent.scanner;
    let finding = Finding { scanner, ..finding };
    let has_outlived_its_fix = old.as_ref().is_some_and(|it| {
        it.status == FindingStatus::Resolved
            && it.finding.scan_id != sent.scan_id
            && it.updated_at <= cx.time
    });
    let new = match old.clone() {
        Some(newer) if newer.version.outranks(cx.version()) => {
            let created_at = newer.created_at.min(cx.time);
            return replace(cx, old, StoredFinding { created_at, ..newer }).map(Into::into);
        }
        Some(edited) => {
            let bare = |it: &Finding| Finding { id: None, time: None, scan_id: None, ..it.clone() };
            let is_the_same = bare(&finding) == bare(&edited.finding);
            let updated_at =
                if is_the_same { edited.updated_at } else { edited.updated_at.max(cx.time) };
            StoredFinding { finding, version: cx.version(), updated_at, ..edited }
        }
        None => {
            cx.forward(FindingReported(finding.clone()));
            let (created_at, updated_at) = (cx.time, cx.time);
            StoredFinding {
                finding,
                version: cx.version(),
                status: FindingStatus::Open,
                detail: None,
                is_by_scan: false,
                created_at,
                updated_at,
            }
        }
    };
    let new = match &sent.suppression {
        _ if !is_by_its_scanner => new,
        Some(reason) if new.status == FindingStatus::Open || new.is_by_scan => {
            new.by_scan(cx, FindingStatus::Dismissed, Some(reason))
        }
        None if new.is_by_scan || has_outlived_its_fix => {
            new.by_scan(cx, FindingStatus::Open, None)
        }
        _ => new,
    };
    replace(cx, old, new).map(Into::into)
}

/// Why the sender may not change a finding, if it is tied to a persona whose work that blocks. Where
/// nobody has worked on the issue yet, it blocks the work of any persona but its own reporter.
fn conflict_of_interest(cx: &mut Context, stored: &StoredFinding) -> Result<Option<String>> {
    let blocked = stored.finding.issue_id.as_ref().filter(|_| stored.concern().is_some());
    let Some((persona, issue_id)) = cx.tied_persona().zip(blocked) else {
        return Ok(None);
    };
    let issue: Issue = cx.state.get((cx.repo, issue_id))?.unwrap_or_default();
    let is_its_own = match issue.has_any_worker() {
        true => issue.has_worker(persona, cx.state.name_id(persona)?),
        false => stored.finding.agent.as_deref() != Some(persona),
    };
    Ok(is_its_own.then(|| {
        format!(
            "these credentials are tied to {persona}, and the finding blocks its work on {issue_id}; a person or a reviewer must close it"
        )
    }))
}

fn on_scan_completed(cx: &mut Context, scan: &ScanCompleted) -> Result<()> {
    for old in listed(&mut cx.state, cx.repo, Index::Scanner, &scan.scanner, usize::MAX)? {
        if old.finding.scan_id.as_ref() != Some(&scan.scan_id)
            && !old.version.outranks(cx.version())
            && conflict_of_interest(cx, &old)?.is_none()
        {
            let new = old.clone().by_scan(cx, FindingStatus::Resolved, None);
            replace(cx, Some(old), new)?;
        }
    }
    Ok(())
}

/// A finding is about its repository's code, so it does not follow an issue to another.
fn on_issue_moved(cx: &mut Context, IssueMoved { issue_id, to, .. }: &IssueMoved) -> Result<()> {
    let limit = if to.0 == cx.repo { usize::MAX } else { 0 };
    for old in listed(&mut cx.state, cx.repo, Index::Issue, issue_id, limit)? {
        let finding = Finding { issue_id: Some(to.1.clone()), ..old.finding.clone() };
        replace(cx, Some(old.clone()), StoredFinding { finding, ..old })?;
    }
    Ok(())
}

fn on_status_change(cx: &mut Context, change: &FindingStatusChange) -> Result<Verdict> {
    use FindingStatus::*;
    let (id, repo, status) = (&change.finding_id, cx.repo, change.status);
    let Some(old) = cx.state.get::<StoredFinding>((repo, id))? else {
        return refuse("findingId", format!("{repo} has no finding {id:?}"));
    };
    let detail = match status {
        Open | Accepted => None,
        Resolved => change.resolved_by_issue_id.clone(),
        Dismissed => change.dismissed_reason.clone(),
        Superseded => change.superseded_by.clone(),
    };
    if (status, &detail) == (old.status, &old.detail) {
        return Ok(Verdict::Applied);
    }
    if let Some(reason) = conflict_of_interest(cx, &old)? {
        return refuse("findingId", reason);
    }
    if !old.is_live() && !cx.was_taken {
        return refuse(
            "status",
            format!("finding {id:?} is already {}, which is final", old.status),
        );
    }
    if let (Superseded, Some(other)) = (status, &detail) {
        let fault = match cx.state.get::<StoredFinding>((repo, other))? {
            _ if other == id => Some("a finding cannot supersede itself".to_owned()),
            None => Some(format!("{repo} has no finding {other:?}")),
            Some(it) if it.status == Superseded => Some(format!("{other:?} is itself superseded")),
            Some(_) => None,
        };
        if let Some(fault) = fault {
            return refuse("supersededBy", fault);
        }
    }
    cx.forward(FindingStatusSet { finding_id: id.clone(), status, reported_at: old.created_at });
    let new =
        StoredFinding { status, detail, updated_at: old.updated_at.max(cx.time), ..old.clone() };
    replace(cx, Some(old), new).map(|()| Verdict::Applied)
}

/// Stores `new`, moves its index entries, and raises or clears its concern.
fn replace(cx: &mut Context, old: Option<StoredFinding>, new: StoredFinding) -> Result<()> {
    let id = &new.id().to_owned();
    pages::relist(&mut cx.state, cx.repo, old.as_ref(), &new)?;
    for (index, value) in old.iter().flat_map(StoredFinding::listings) {
        cx.state.delete::<FindingIndexEntry>((cx.repo, index as u64, value, id))?;
    }
    for (index, value) in new.listings() {
        cx.state.put((cx.repo, index as u64, value, id), FindingIndexEntry)?;
        if matches!(index, Index::Concern) {
            cx.state.put((cx.repo, value), FlaggedIssue)?;
        }
    }

    let (before, after) = (old.as_ref().and_then(StoredFinding::concern), new.concern());
    let concerned = [&before, &after].into_iter().filter(|_| before != after);
    let mut issue_ids = Vec::from_iter(concerned.filter_map(|it| it.as_ref()?.issue_id.clone()));
    issue_ids.dedup();
    let same_concern =
        |a: &ConcernSignal, b: &ConcernSignal| (&a.name, &a.issue_id) == (&b.name, &b.issue_id);
    let lasts = before.as_ref().zip(after.as_ref()).is_some_and(|(a, b)| same_concern(a, b));
    let worsened = after.as_ref().map(|it| it.severity) > before.as_ref().map(|it| it.severity);
    if let Some(before) = before.filter(|_| !lasts) {
        cx.emit(ConcernSignal { cleared: true, reason: new.clearing(), ..before });
    }
    if let Some(after) = after.filter(|_| !lasts || worsened) {
        cx.emit(after);
    }
    cx.state.put((cx.repo, id), new)?;
    for issue_id in issue_ids {
        let listed = signals(&mut cx.state, cx.repo, &issue_id, FINDINGS_LISTED)?;
        let reasons = listed.into_iter().map(|it| it.reason).collect();
        cx.forward(FindingsChanged { issue_id, reasons });
    }
    Ok(())
}

impl StoredFinding {
    fn id(&self) -> &str {
        self.finding.finding_id.as_deref().unwrap_or_default()
    }

    fn by_scan(self, cx: &mut Context, status: FindingStatus, detail: Option<&String>) -> Self {
        if (status, detail) == (self.status, self.detail.as_ref()) {
            return self;
        }
        cx.forward(FindingStatusSet {
            finding_id: self.id().to_owned(),
            status,
            reported_at: self.created_at,
        });
        let (is_by_scan, updated_at) =
            (status != FindingStatus::Open, self.updated_at.max(cx.time));
        Self { status, detail: detail.cloned(), is_by_scan, updated_at, ..self }
    }

    fn is_live(&self) -> bool {
        matches!(self.status, FindingStatus::Open | FindingStatus::Accepted)
    }

    fn listings(&self) -> impl Iterator<Item = (Index, &str)> {
        let issue = self.finding.issue_id.as_deref();
        let all = [
            (Index::Issue, issue),
            (Index::File, self.finding.file_path.as_deref()),
            (Index::Concern, issue.filter(|_| self.concern().is_some())),
            (Index::Scanner, self.finding.scanner.as_deref().filter(|_| self.is_live())),
        ];
        all.into_iter().filter_map(|(index, value)| Some((index, value?)))
    }
}

fn listed(
    state: &mut Projections,
    repo: &str,
    index: Index,
    value: &str,
    limit: usize,
) -> Result<Vec<StoredFinding>> {
    let mut records = Vec::new();
    for found in state.first::<FindingIndexEntry>((repo, index as u64, value), limit)? {
        records.extend(state.get((repo, found.key.3))?);
    }
    Ok(records)
}

/// The latest version of a finding.
pub fn finding(repo: &mut Repository, id: &str) -> Result<Option<Finding>> {
    Ok(repo.state.get::<StoredFinding>((repo.name, id))?.map(|record| record.finding))
}

/// Whether any finding raises a concern for the issue, in any repository if none is named.
pub fn is_a_concern(repo: &mut Repository, issue_id: &str) -> Result<bool> {
    let only = (repo.name != NO_REPO).then(|| repo.name.to_owned());
    for name in repo.state.one_or_all::<FlaggedIssue>(&only)? {
        if !signals(&mut repo.state, &name, issue_id, 1)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first `limit` concerns that findings raise for an issue.
pub fn signals(
    state: &mut Projections,
    repo: &str,
    issue_id: &str,
    limit: usize,
) -> Result<Vec<Signal>> {
    if state.get::<FlaggedIssue>((repo, issue_id))?.is_none() {
        return Ok(Vec::new());
    }
    let records = listed(state, repo, Index::Concern, issue_id, limit)?;
    let concerns = records.iter().filter_map(StoredFinding::concern);
    Ok(concerns.map(|it| Signal { name: it.name, reason: it.reason }).collect())
}

/// The repositories that have any finding.
pub fn repositories(state: &mut Projections) -> Result<Vec<String>> {
    state.first_parts::<StoredFinding>()
}

#[cfg(test)]
mod tests;
