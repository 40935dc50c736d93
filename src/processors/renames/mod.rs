//! Lets a repository, an issue or a stage keep its history when its name changes.

mod issues;
mod repositories;

use serde::{Deserialize, Serialize};

pub use issues::{IssueMoved, issue_named, move_before, present_id, present_issue};
pub use repositories::{RepoRenamed, first_name, ids_under_other_names, with_present_names};

use super::contract::{Processor, Projections, Result, processor, queries};
use crate::events::{Event, Failure, Metric};

processor!(Renames "renames" {
    Renamed: () "renamed" Aggregates 40,
    repositories::Identity: (RepoName) "repositories" Aggregates 41,
    repositories::RepoOfId: (Text) "repository-ids" History 46,
    issues::IssueOfId: (Text) "issue-ids" History 47,
    issues::MovedTo: (RepoName, IssueId) "moved-issues" History 48,
    StageOfId: (RepoName, Text) "stage-ids" History 49,
});

pub fn declare() -> Processor {
    declaration()
        .on(repositories::on_rename)
        .on(issues::on_work_item)
        .on(issues::on_moved)
        .on(|cx: &mut Context, it: &Metric| note_stage(cx, &it.stage_id, &it.stage))
        .on(|cx: &mut Context, it: &Failure| note_stage(cx, &it.stage_id, &it.stage))
        .forwards::<RepoRenamed>()
        .forwards::<IssueMoved>()
        .build()
}

/// What the workspace has ever renamed. Most have nothing, and their events need no more lookups.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Renamed {
    repos: bool,
    issues: bool,
}

fn renamed(state: &mut Projections) -> Result<Renamed> {
    Ok(state.get(())?.unwrap_or_default())
}

/// By a `stageId`, the first name that it came with.
#[derive(Clone, Serialize, Deserialize)]
struct StageOfId(String);

fn note_stage(cx: &mut Context, id: &Option<String>, stage: &str) -> Result<()> {
    match id {
        Some(id) if cx.state.get::<StageOfId>((cx.repo, id))?.is_none() => {
            cx.state.put((cx.repo, id), StageOfId(stage.into()))
        }
        _ => Ok(()),
    }
}

/// The event under the present names of what it is about, if it uses any other.
pub fn redirected(state: &mut Projections, event: &Event) -> Result<Option<Event>> {
    let Renamed { repos, issues } = renamed(state)?;
    let stage_id = match event {
        Event::Metric(Metric { stage_id, .. }) | Event::Failure(Failure { stage_id, .. }) => {
            stage_id.as_ref()
        }
        Event::Rename(_) => return Ok(None),
        _ => None,
    };
    if !repos && !issues && stage_id.is_none() {
        return Ok(None);
    }
    let (mut event, repo) = (event.clone(), event.header().repo.to_lowercase());
    if let Some(present) = state.present_name(&repo)?.filter(|it| *it != repo) {
        *event.header_mut().repo = present;
    }
    let first_stage = stage_id.map(|id| state.get((&repo, id))).transpose()?.flatten();
    if let (
        Some(StageOfId(first)),
        Event::Metric(Metric { stage, .. }) | Event::Failure(Failure { stage, .. }),
    ) = (first_stage, &mut event)
    {
        *stage = first;
    }
    if let Some(issue_id) = issues::id_in(&mut event) {
        *issue_id = present_id(state, &repo, issue_id)?.into_owned();
    }
    Ok(Some(event))
}

queries! {
    /// What a repository is called now, if any row is of it.
    FindPresentName { repo: Option<String> } -> String = |repo, _| Ok(Vec::from_iter(repo.state.present_name(repo.name)?));
}

#[cfg(test)]
mod tests;
