//! Keeps each issue's list of open blockers, as issues are edited, closed and reopened.

use serde::{Deserialize, Serialize};

use super::{Context, Issue, issue};
use crate::processors::contract::Result;
use crate::processors::renames;

/// By the blocker's repository and id, and then the blocked issue's. It holds the blocker's name as
/// the blocked issue gives it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Blocks(String);

/// The issue that a blocker's name stands for now.
fn named(cx: &mut Context, name: &str) -> Result<(String, String)> {
    let (repo, id) = renames::issue_named(name, cx.repo);
    Ok(renames::present_issue(&mut cx.state, (&repo, &id))?.unwrap_or((repo, id)))
}

/// Replaces an issue's blockers. One that has never been seen has not closed, so it blocks.
pub fn replace(cx: &mut Context, issue_id: &str, old: &[String], new: &[String]) -> Result<()> {
    if old == new {
        return Ok(());
    }
    for name in old {
        let (repo, id) = named(cx, name)?;
        cx.state.delete::<Blocks>((repo, id, cx.repo, issue_id))?;
    }
    let mut open = Vec::new();
    for name in new {
        let (repo, id) = named(cx, name)?;
        let key = (&repo, &id, cx.repo, issue_id);
        if (&*repo, &*id) == (cx.repo, issue_id) || cx.state.get::<Blocks>(key)?.is_some() {
            continue;
        }
        cx.state.put(key, Blocks(name.clone()))?;
        let is_closed = cx.state.read((&repo, &id), |it: &Issue| it.closed_at.is_some())?;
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

/// Those that an issue blocked go on waiting for it under its new name.
pub fn hand_over(cx: &mut Context, blocker_id: &str, to: (&str, &str)) -> Result<()> {
    for found in cx.state.scan::<Blocks>((cx.repo, blocker_id))? {
        cx.state.put((to.0, to.1, &found.key.2, &found.key.3), found.row)?;
        cx.state.delete::<Blocks>(found.key)?;
    }
    Ok(())
}
