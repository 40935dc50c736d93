//! Finds the records that are not the issues' own and may hold their text all the same.

use super::Erasure;
use super::scope::Scope;
use crate::adapters::links::mentions;
use crate::events::{ERASED, Event};
use crate::runtime::Result;

/// `bytes` are the event as it will be stored. It has an index if it is of the workspace.
pub fn note(
    erasure: &mut Erasure,
    scope: &Scope,
    (event, index): (&Event, Option<u64>),
    bytes: &[u8],
) -> Result<()> {
    let names_one =
        index.map_or(Ok(false), |index| is_a_pull_request_for_one(scope, event, index))?;
    if !names_one && !scope.has_a_title(bytes) {
        return Ok(());
    }
    let header = event.header();
    let place = if index.is_some() {
        String::new()
    } else {
        format!(" (--workspace {})", header.workspace)
    };
    match event.issue_id() {
        Some(id) => erasure.related_issues.insert(format!("{}#{id}{place}", header.repo)),
        None => erasure.related_records.insert(format!("{}{place}", header.id.unwrap_or_default())),
    };
    Ok(())
}

fn is_a_pull_request_for_one(scope: &Scope, event: &Event, index: u64) -> Result<bool> {
    let Event::WorkItem(item) = event else { return Ok(false) };
    if !item.is_pull_request || item.title == ERASED {
        return Ok(false);
    }
    let texts = [&item.title].into_iter().chain(&item.body).chain(&item.linked_items);
    for (repo, id) in texts.flat_map(|it| mentions(it, &item.repo)) {
        if scope.issue((repo, &id), index)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
