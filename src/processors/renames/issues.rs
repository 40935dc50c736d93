//! An issue that moves to another project, team or repository gets a new id there.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Context, Renamed, Renames, renamed};
use crate::events::*;
use crate::processors::contract::{Projections, Result, Version};

/// How many moves of one issue are followed.
const MOVES: usize = 32;

/// A repository and an issue's id.
type Name = (String, String);

/// An issue of the event's repository has another name now. It comes before the work item that told of it.
pub struct IssueMoved {
    pub issue_id: String,
    pub to: Name,
    pub version: Version,
}

/// By a tracker's id, the newest version of its issue.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct IssueOfId {
    name: Name,
    created_at: Option<Timestamp>,
    version: Version,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MovedTo(Name);

/// The repository and the id in `OWNER/NAME#ID`, `#ID` or `ID`.
pub fn issue_named(name: &str, own_repo: &str) -> Name {
    match name.split_once('#') {
        Some(("", id)) => (own_repo.into(), id.into()),
        Some((repo, id)) if repo.contains('/') => (repo.to_lowercase(), id.into()),
        _ => (own_repo.into(), name.into()),
    }
}

/// Where an issue is now, if it has moved.
pub fn present_issue(
    state: &mut Projections,
    (repo, issue_id): (&str, &str),
) -> Result<Option<Name>> {
    let mut present = None::<Name>;
    for _ in 0..if renamed(state)?.issues { MOVES } else { 0 } {
        let key = present.as_ref().map_or((repo, issue_id), |it| (&it.0, &it.1));
        let Some(MovedTo((repo, issue_id))) = state.get(key)? else { break };
        present = Some((state.present_name(&repo)?.unwrap_or(repo), issue_id));
    }
    Ok(present)
}

/// An issue's id now. One that has left the repository keeps its old id there.
pub fn present_id<'a>(
    state: &mut Projections,
    repo: &str,
    issue_id: &'a str,
) -> Result<Cow<'a, str>> {
    Ok(match present_issue(state, (repo, issue_id))? {
        Some((to, id)) if state.present_name(repo)?.as_ref() == Some(&to) => id.into(),
        _ => issue_id.into(),
    })
}

/// The issue that an event is about. Deleting an old id must not delete the issue that it became.
pub(super) fn id_in(event: &mut Event) -> Option<&mut String> {
    match event {
        Event::WorkItem(WorkItem { issue_id, .. })
        | Event::IssueClosed(IssueClosed { issue_id, deleted: false, .. })
        | Event::Outcome(Outcome { issue_id, .. })
        | Event::Reassess(Reassess { issue_id, .. })
        | Event::AttemptStarted(AttemptStarted { issue_id, .. })
        | Event::Tick(Tick { issue_id, .. })
        | Event::Ruling(Ruling { issue_id, .. })
        | Event::StageResult(StageResult { issue_id, .. })
        | Event::Usage(Usage { issue_id, .. })
        | Event::Retrospective(Retrospective { issue_id, .. }) => Some(issue_id),
        Event::Finding(finding) => finding.issue_id.as_mut(),
        _ => None,
    }
}

/// The move that a work item tells of, with the repository that the issue leaves.
pub fn move_before(
    state: &mut Projections,
    item: &WorkItem,
    version: Version,
) -> Result<Option<(String, IssueMoved)>> {
    if item.stable_id.is_none() && item.moved_from.is_none() {
        return Ok(None);
    }
    let own = (item.repo.to_lowercase(), item.issue_id.clone());
    let project = |id: &str| id.rsplit_once('-').map(|it| it.0.to_owned());
    let known = item.stable_id.as_ref().map(|id| state.get::<IssueOfId>(id)).transpose()?.flatten();
    // Two sites of one tracker give out the same ids, though not in the same second.
    let known = known.filter(|it| {
        project(&it.name.1) != project(&own.1)
            && it.created_at.zip(item.created_at).is_none_or(|(a, b)| (a.0 - b.0).abs() < 1_000_000)
    });
    let has_left = state.get::<MovedTo>((&own.0, &own.1))?.is_some();
    let (from, to, version) = match (known, &item.moved_from) {
        (Some(known), _) if known.version.outranks(version) => (own, known.name, known.version),
        (Some(known), _) if !has_left || known.version.is_older_than(version) => {
            // It may be back under a name that it once had.
            state.owned_by(Renames(())).set::<MovedTo>((&own.0, &own.1), None)?;
            (known.name, own, version)
        }
        (_, Some(name)) => (issue_named(name, &own.0), own, version),
        _ => return Ok(None),
    };
    let mut present =
        |(repo, id): Name| Result::<_>::Ok((state.present_name(&repo)?.unwrap_or(repo), id));
    let (from, to) = (present(from)?, present(to)?);
    let to = present_issue(state, (&to.0, &to.1))?.unwrap_or(to);
    let is_news = from != to && state.get::<MovedTo>((&from.0, &from.1))?.is_none();
    Ok(is_news.then_some((from.0, IssueMoved { issue_id: from.1, to, version })))
}

pub(super) fn on_moved(cx: &mut Context, moved: &IssueMoved) -> Result<()> {
    cx.state.update((), |it: &mut Renamed| it.issues = true)?;
    cx.state.put((cx.repo, &moved.issue_id), MovedTo(moved.to.clone()))
}

pub(super) fn on_work_item(cx: &mut Context, item: &WorkItem) -> Result<()> {
    let Some(id) = &item.stable_id else { return Ok(()) };
    if cx.state.get::<IssueOfId>(id)?.is_some_and(|it| it.version.outranks(cx.version())) {
        return Ok(());
    }
    let name = (cx.repo.to_owned(), item.issue_id.clone());
    cx.state.put(id, IssueOfId { name, created_at: item.created_at, version: cx.version() })
}
