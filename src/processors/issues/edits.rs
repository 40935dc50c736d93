//! How a new version of a work item combines with the stored one.

use serde::{Deserialize, Serialize};

use crate::events::{ItemChange, ItemField, WorkItem};

/// By repository and issue. It is apart from [`Issue`](super::Issue) because a body can be large.
#[derive(Clone, Serialize, Deserialize)]
pub struct LatestItem(pub WorkItem);

pub fn is_from_a_tracker(item: &WorkItem) -> bool {
    matches!(item.source.as_deref(), Some("github" | "jira" | "linear"))
}

/// The `newer` version, with whatever its source left out taken from the `older`.
pub fn completed(mut newer: WorkItem, older: &WorkItem) -> WorkItem {
    macro_rules! keep {
        ($($word:ident $field:ident,)*) => {
            for omitted in &newer.omitted {
                match omitted { $(ItemField::$word => newer.$field.clone_from(&older.$field),)* }
            }
        };
    }
    keep! {
        Title title, Body body, Labels labels, Comments comments, Files files, Closed closed,
        Assignees assignees, BlockedBy blocked_by, Systems systems, TaskType task_type,
        CandidatePersonas candidate_personas, ValueUsd value_usd, BudgetUsd budget_usd,
        LinkedItems linked_items, Source source, Url url, Priority priority, HasSpec has_spec,
        IsPullRequest is_pull_request,
    }
    // A tracker has no field for money, so its update must not lift a budget that someone set.
    if is_from_a_tracker(&newer) {
        newer.value_usd = newer.value_usd.or(older.value_usd);
        newer.budget_usd = newer.budget_usd.or(older.budget_usd);
    }
    newer.author = newer.author.or_else(|| older.author.clone());
    newer.created_at = newer.created_at.or(older.created_at);
    // Ratings are of a text, and a tracker's update of the labels has none of its own.
    if newer.ratings.is_empty() && (&newer.title, &newer.body) == (&older.title, &older.body) {
        newer.ratings.clone_from(&older.ratings);
    }
    newer.omitted.retain(|field| older.omitted.contains(field));
    newer
}

/// Whether a webhook adds nothing to the stored version of the same second. GitHub sends several
/// for one act, in any order.
pub fn is_echo(sent: &WorkItem, stored: &WorkItem) -> bool {
    let bare = |item: WorkItem| WorkItem { id: None, change: None, omitted: Vec::new(), ..item };
    sent.time == stored.time
        && match sent.change {
            None => false,
            Some(ItemChange::Opened) => true,
            Some(ItemChange::Edited) if stored.closed && !sent.closed => true,
            Some(_) => bare(completed(sent.clone(), stored)) == bare(stored.clone()),
        }
}
