//! Issues with their assessments: those that wait for a person, and any one in full.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::explanation::Explanation;
use super::issue_list::{self, IssueReport, ListIssues};
use super::queue::{self, QueuedIssue};
use crate::events::{Assessment, IssueStatus, Signal};
use crate::processors::contract::{
    IssueKey, Page, Projections, Repository, Result, Window, queries,
};
use crate::processors::issues::lists::Group;
use crate::processors::timeline::{self, TimelineEntry};
use crate::processors::{findings, issues};

const ENTRIES_SHOWN: usize = 500;

queries! {
    /// The open issues, the newest first.
    ListAssessments(ListIssues) -> AssessedIssue =
        |repo, Self(filter), window| page(&mut repo.state, filter, window, |_| true), paged;
    /// Those that wait for a person's word, or else those that a person has kept.
    ListAttention { repo: Option<String>, kept: bool } -> AssessedIssue = |repo, query, window| {
        let filter = ListIssues { repo: query.repo.clone(), status: Some(IssueStatus::Waiting), ..ListIssues::default() };
        page(&mut repo.state, &filter, window, |it| it.is_kept == query.kept)
    }, paged;
    /// All that is known of an issue, in each repository that has it.
    GetIssue(IssueKey) -> IssueDetail = |repo, Self(key)| details(repo, key.clone());
}

/// An issue with its latest assessment.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssessedIssue {
    #[serde(flatten)]
    issue: IssueReport,
    assessment: Option<Assessment>,
    /// The concerns that its findings raise now, which may be newer than the assessment.
    finding_signals: Vec<Signal>,
}

/// All that is known of an issue.
#[derive(Serialize, JsonSchema)]
pub struct IssueDetail {
    #[serde(flatten)]
    assessed: AssessedIssue,
    /// The attempt that the queue would offer now, if the issue is ready.
    next: Option<QueuedIssue>,
    body: Option<String>,
    url: Option<String>,
    labels: Vec<String>,
    /// What the assessment rested on, as `portent explain --json` gives it.
    evidence: Map<String, Value>,
    /// The latest 500 things that happened to it, in the order of their arrival.
    timeline: Vec<TimelineEntry>,
}

fn assessed(
    state: &mut Projections,
    issue: IssueReport,
) -> Result<(AssessedIssue, Map<String, Value>)> {
    let stored = state.get::<Explanation>((&issue.repo, &issue.issue_id))?;
    let (evidence, assessment) =
        stored.map(|it| (it.evidence(), Some(it.assessment))).unwrap_or_default();
    let finding_signals =
        findings::signals(state, &issue.repo, &issue.issue_id, findings::FINDINGS_LISTED)?;
    Ok((AssessedIssue { issue, assessment, finding_signals }, evidence))
}

fn page(
    state: &mut Projections,
    filter: &ListIssues,
    window: &Window,
    is_wanted: impl Fn(Group) -> bool,
) -> Result<Page<AssessedIssue>> {
    let issues = issue_list::page(state, filter, |it| it.is_open && is_wanted(it), window)?;
    issues.try_map(|issue| Ok(assessed(state, issue)?.0))
}

fn details(all: &mut Repository, IssueKey { repo, issue }: IssueKey) -> Result<Vec<IssueDetail>> {
    let (state, filter) =
        (&mut all.state, ListIssues { repo, issue: Some(issue), ..ListIssues::default() });
    let issues = issue_list::page(state, &filter, |_| true, &Window::default())?.items;
    let detail = |issue: IssueReport| {
        let next = (issue.status == Some(IssueStatus::Ready)).then(|| {
            let repo = &mut Repository::new(state.reborrow(), &issue.repo, all.settings, all.now);
            queue::next_attempt(repo, &issue.issue_id, None)
        });
        let next = next.transpose()?.flatten();
        let key = (&*issue.repo, &*issue.issue_id);
        let item = issues::latest_item(state, key)?.unwrap_or_default();
        let timeline = timeline::entries(state, key, ENTRIES_SHOWN)?;
        let (assessed, evidence) = assessed(state, issue)?;
        Ok(IssueDetail {
            assessed,
            next,
            body: item.body,
            url: item.url,
            labels: item.labels,
            evidence,
            timeline,
        })
    };
    issues.into_iter().map(detail).collect()
}
