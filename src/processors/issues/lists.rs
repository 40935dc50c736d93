//! The index of all issues, the newest first. Each is in one list, which is its repository's for its
//! [`Group`], so a change of status moves one row. A page merges the heads of the lists that it wants.

use serde::{Deserialize, Serialize};

use super::{Context, Issue, Standing};
use crate::events::{IssueStatus, Timestamp};
use crate::processors::contract::{Direction, Page, Projections, Result, Window};

/// What the issues of one list have in common.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub status: Option<IssueStatus>,
    pub is_open: bool,
    pub is_kept: bool,
}

impl Group {
    fn key(self) -> u64 {
        let status = self.status.map_or(0, |it| it as u64 + 1);
        status * 4 + u64::from(self.is_open) * 2 + u64::from(self.is_kept)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListedIssue;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct List {
    group: Group,
    length: u64,
}

/// An issue's list, and the time by which it is sorted.
pub type Listing = (Group, Timestamp);

impl Issue {
    /// `None` if nothing is left of it, as when its only outcome was moved to another issue.
    pub fn listing(&self) -> Option<Listing> {
        let exists =
            self.summary.is_some() || self.closed_at.is_some() || self.attempts.total() > 0;
        let standing = exists.then(|| self.standing())?;
        let (status, is_kept) = (standing.status(), matches!(standing, Standing::Kept));
        let time = self.summary.as_ref().map(|it| it.time).unwrap_or_default();
        Some((Group { status, is_open: self.is_open(), is_kept }, time))
    }
}

/// Sorts the newest first.
fn age(time: Timestamp) -> u64 {
    i64::MAX.abs_diff(time.0)
}

pub fn relist(
    cx: &mut Context,
    (repo, issue_id): (&str, &str),
    [old, new]: [Option<Listing>; 2],
) -> Result<()> {
    for (listing, row) in [(old, None), (new, Some(ListedIssue))] {
        let Some((group, time)) = listing else { continue };
        cx.state.update((repo, group.key()), |list: &mut List| {
            let length = if row.is_some() { list.length + 1 } else { list.length - 1 };
            *list = List { group, length };
        })?;
        cx.state.set((repo, group.key(), age(time), issue_id), row)?;
    }
    Ok(())
}

/// The repository and id of each issue in a page of the groups that are wanted.
pub fn page(
    state: &mut Projections,
    repo: &Option<String>,
    is_wanted: impl Fn(Group) -> bool,
    window: &Window,
) -> Result<Page<(String, String)>> {
    let last = window.cursor.as_deref().and_then(|cursor| {
        let (time, issue) = cursor.split_once(':')?;
        let (repo, issue_id): (String, String) = serde_json::from_str(issue).ok()?;
        Some((age(Timestamp(time.parse().ok()?)), repo, issue_id))
    });
    let (mut heads, mut total, end) = (Vec::new(), 0, window.offset + window.limit);
    for found in state.scan::<List>(repo)? {
        if found.row.length == 0 || !is_wanted(found.row.group) {
            continue;
        }
        let (repo, group) = (&found.key.0, found.key.1);
        // Issues of one time are in the order of their repositories.
        let start = last.as_ref().map(|(age, of, issue_id)| match repo.cmp(of) {
            std::cmp::Ordering::Less => (repo, group, *age, None),
            std::cmp::Ordering::Equal => (repo, group, *age, Some(issue_id)),
            std::cmp::Ordering::Greater => (repo, group, age - 1, None),
        });
        let head =
            state.scan_from::<ListedIssue>((repo, group), start, Direction::Forward, end + 1)?;
        heads.extend(head.into_iter().map(|it| (it.key.2, it.key.0, it.key.3)));
        total += found.row.length;
    }
    heads.sort();
    let last = heads.get(end).and(heads.get(end.wrapping_sub(1)));
    let next_cursor = last.map(|(age, repo, issue_id)| {
        format!("{}:{}", i64::MAX as u64 - age, serde_json::json!([repo, issue_id]))
    });
    let items = heads.into_iter().take(end).skip(window.offset).map(|it| (it.1, it.2)).collect();
    Ok(Page { items, total, next_cursor, ..Page::empty(window) })
}
