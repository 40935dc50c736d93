//! Issues with their assessments: those that wait for a person, and any one in full.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::explanation::Explanation;
use super::issue_list::{IssueReport, ListIssues, report};
use crate::events::{Assessment, Choice, Signal};
use crate::processors::contract::{IssueKey, Page, Projections, Result, Window, queries};
use crate::processors::timeline::{self, TimelineEntry};
use crate::processors::{findings, issues};

const ENTRIES_SHOWN: usize = 500;

queries! {
    /// The open issues, the newest first.
    ListAssessments(ListIssues) -> AssessedIssue =
        |repo, Self(filter), window| page(&mut repo.state, filter, window, |_| true), paged;
    /// Those that wait for a person's word, or else those that a person has kept.
    ListAttention { repo: Option<String>, kept: bool } -> AssessedIssue = |repo, query, window| {
        let filter = ListIssues { repo: query.repo.clone(), ..ListIssues::default() };
        page(&mut repo.state, &filter, window, |it| {
            if query.kept { it.ruling == Some(Choice::Keep) && it.action.is_some() } else { it.needs_attention }
        })
    }, paged;
    /// All that is known of an issue, in each repository that has it.
    GetIssue(IssueKey) -> IssueDetail = |repo, Self(key)| details(&mut repo.state, key.clone());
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
    is_wanted: impl Fn(&IssueReport) -> bool,
) -> Result<Page<AssessedIssue>> {
    let mut issues = report(state, filter)?;
    issues.retain(|it| it.state == "open" && is_wanted(it));
    Page::of(issues, window).try_map(|issue| Ok(assessed(state, issue)?.0))
}

fn details(
    state: &mut Projections,
    IssueKey { repo, issue }: IssueKey,
) -> Result<Vec<IssueDetail>> {
    let issues = report(state, &ListIssues { repo, issue: Some(issue), ..ListIssues::default() })?;
    let detail = |issue: IssueReport| {
        let key = (&*issue.repo, &*issue.issue_id);
        let item = issues::latest_item(state, key)?.unwrap_or_default();
        let timeline = timeline::entries(state, key, ENTRIES_SHOWN)?;
        let (assessed, evidence) = assessed(state, issue)?;
        Ok(IssueDetail {
            assessed,
            body: item.body,
            url: item.url,
            labels: item.labels,
            evidence,
            timeline,
        })
    };
    issues.into_iter().map(detail).collect()
}
