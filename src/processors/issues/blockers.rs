//! Keeps each issue's list of open blockers, as issues are edited, closed and reopened.

use serde::{Deserialize, Serialize};

use super::{Context, Issue, issue};
use crate::processors::contract::Result;

/// By the blocker's repository and id, and then the blocked issue's. It holds the blocker's name as
/// the blocked issue gives it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Blocks(String);

/// The repository and the id in `OWNER/NAME#ID`, `#ID` or `ID`.
fn named<'a>(name: &'a str, own_repo: &str) -> (String, &'a str) {
    match name.split_once('#') {
        Some(("", id)) => (own_repo.to_owned(), id),
        Some((repo, id)) if repo.contains('/') => (repo.to_lowercase(), id),
        _ => (own_repo.to_owned(), name),
    }
}

/// Replaces an issue's blockers. One that has never been seen has not closed, so it blocks.
pub fn replace(cx: &mut Context, issue_id: &str, old: &[String], new: &[String]) -> Result<()> {
    if old == new {
        return Ok(());
    }
    for (repo, id) in old.iter().map(|it| named(it, cx.repo)) {
        cx.state.delete::<Blocks>((repo, id, cx.repo, issue_id))?;
    }
    let mut open = Vec::new();
    for name in new {
        let (repo, id) = named(name, cx.repo);
        let key = (&repo, id, cx.repo, issue_id);
        if (&*repo, id) == (cx.repo, issue_id) || cx.state.get::<Blocks>(key)?.is_some() {
            continue;
        }
        cx.state.put(key, Blocks(name.clone()))?;
        let is_closed = cx.state.read((&repo, id), |it: &Issue| it.closed_at.is_some())?;
        open.extend((is_closed != Some(true)).then(|| name.clone()));
    }
    issue::change(cx, issue_id, |issue| issue.open_blockers = open)
}

/// Tells the issues that this one blocks that it has closed or reopened.
pub fn tell_the_blocked(cx: &mut Context, blocker_id: &str, is_closed: bool) -> Result<()> {
    for found in cx.state.scan::<Blocks>((cx.repo, blocker_id))? {
        let ((_, _, repo, issue_id), Blocks(name)) = (found.key, found.row);
        issue::change_in(cx, (&repo, &issue_id), |issue| match is_closed {
            true => issue.open_blockers.retain(|it| *it != name),
            false => issue.open_blockers.push(name),
        })?;
        // An event can emit only for its own repository.
        if is_closed && repo == cx.repo {
            super::assess_if_freed(cx, &issue_id)?;
        }
    }
    Ok(())
}
