//! How a new version of a work item combines with the stored one.

use serde::{Deserialize, Serialize};

use super::{AssessmentDue, Context, Issue, Trigger, blockers, issue, latest_item};
use crate::events::{ItemChange, ItemField, WorkItem, digest, json};
use crate::processors::contract::Result;

/// By repository and issue. It is apart from [`Issue`] because a body can be large.
#[derive(Clone, Serialize, Deserialize)]
pub struct LatestItem(pub WorkItem);

pub fn apply(cx: &mut Context, sent: &WorkItem) -> Result<()> {
    let (key, version) = ((cx.repo, &*sent.issue_id), cx.version());
    let read =
        |it: &Issue| (it.closed_at.filter(|_| it.is_deleted), it.edited_at, it.hold().is_some());
    let (deleted_at, last_edit, is_held) = cx.state.read(key, read)?.unwrap_or_default();
    if deleted_at.is_some_and(|it| !it.is_older_than(version)) {
        return Ok(());
    }
    let (stored, is_an_agents) = (latest_item(&mut cx.state, key)?, cx.is_from_an_agent());
    let sent =
        &stored.as_ref().map_or_else(|| sent.clone(), |it| with_labels_of_its_second(sent, it));
    let (item, edited_at) = match (&stored, last_edit.filter(|it| it.outranks(version))) {
        (Some(_), _) if is_an_agents && is_held => {
            cx.forward(AssessmentDue { issue_id: sent.issue_id.clone(), trigger: Trigger::Change });
            return Ok(());
        }
        (Some(stored), _) if is_an_agents => (as_an_agent_may_change(stored, sent), version),
        (Some(stored), _) if is_echo(sent, stored) => return Ok(()),
        // An edit that arrives late must not bring back old text, so the newest version is assessed.
        (Some(stored), Some(newer)) => (completed(stored.clone(), sent), newer),
        (Some(stored), None) => (completed(sent.clone(), stored), version),
        (None, _) => (sent.clone(), version),
    };
    let (time, stored) = (cx.trusted(cx.time), stored.unwrap_or_default());
    // A tracker that never had it closed is not saying that the fix has failed.
    let is_work_again = stored.closed || !is_from_a_tracker(sent);
    let usual = &cx.settings.plan;
    let [[budget, value], [old_budget, old_value]] = [&item, &stored].map(|it| {
        [it.budget_usd.unwrap_or(usual.budget_usd), it.value_usd.unwrap_or(usual.value_usd)]
    });
    let has_more_money = budget > old_budget || value > old_value;
    let content = json::line(&(&item.title, &item.body, &item.labels, &item.files, &item.systems));
    let is_a_workers = cx.sent_by.is_some_and(|it| it.persona.is_some());
    issue::change(cx, &sent.issue_id, |issue| {
        (issue.is_deleted, issue.content) = (false, digest(&[content.as_bytes()]) as u64);
        // An agent's version must not outrank one that the tracker has yet to deliver.
        issue.edited_at = if is_an_agents { last_edit } else { Some(edited_at) };
        let says_if_closed = !sent.omitted.contains(&ItemField::Closed) && !is_a_workers;
        let reopened = issue.closed_at.take_if(|it| says_if_closed && !it.outranks(version));
        if item.closed {
            issue.closed_at = Some(issue.closed_at.unwrap_or(edited_at).or_newer(edited_at));
        } else if reopened.is_some() && is_work_again {
            issue.reopened_at = Some(time);
        }
        issue.escalation.take_if(|_| has_more_money);
    })?;
    blockers::replace(cx, &sent.issue_id, &stored.blocked_by, &item.blocked_by)?;
    cx.forward(AssessmentDue { issue_id: sent.issue_id.clone(), trigger: Trigger::Edit });
    cx.state.put(key, LatestItem(item))
}

/// An agent may describe an issue better, and add to what it touches. Its tier, money, priority,
/// assignees and blockers stay as they are.
fn as_an_agent_may_change(stored: &WorkItem, sent: &WorkItem) -> WorkItem {
    let WorkItem { title, body, comments, ratings, task_type, mut labels, files, systems, .. } =
        completed(sent.clone(), stored);
    labels.retain(|it| !it.trim().to_lowercase().starts_with("scope"));
    WorkItem {
        title,
        body,
        comments,
        ratings,
        task_type: stored.task_type.clone().or(task_type),
        labels: with(&stored.labels, labels),
        files: with(&stored.files, files),
        systems: with(&stored.systems, systems),
        ..stored.clone()
    }
}

fn is_from_a_tracker(item: &WorkItem) -> bool {
    matches!(item.source.as_deref(), Some("github" | "jira" | "linear"))
}

/// The `newer` version, with whatever its source left out taken from the `older`.
fn completed(mut newer: WorkItem, older: &WorkItem) -> WorkItem {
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

/// A webhook lists the labels as they were when it was made, and those of one second arrive in any
/// order. So a label goes only if one of them says that it was removed.
fn with_labels_of_its_second(sent: &WorkItem, stored: &WorkItem) -> WorkItem {
    let mut item = sent.clone();
    if sent.change.is_some()
        && sent.time == stored.time
        && !sent.omitted.contains(&ItemField::Labels)
    {
        item.removed_labels = with(&stored.removed_labels, item.removed_labels);
        item.labels = with(&stored.labels, item.labels);
        item.labels.retain(|it| !item.removed_labels.contains(it));
    }
    item
}

fn with(own: &[String], more: Vec<String>) -> Vec<String> {
    indexmap::IndexSet::<_>::from_iter(own.iter().cloned().chain(more)).into_iter().collect()
}

/// Whether a webhook adds nothing to the stored version of the same second. GitHub sends several
/// for one act, in any order.
fn is_echo(sent: &WorkItem, stored: &WorkItem) -> bool {
    let bare = |item: WorkItem| WorkItem { id: None, change: None, omitted: Vec::new(), ..item };
    sent.time == stored.time
        && match sent.change {
            None => false,
            Some(ItemChange::Opened) => true,
            Some(ItemChange::Edited) if stored.closed && !sent.closed => true,
            Some(_) => bare(completed(sent.clone(), stored)) == bare(stored.clone()),
        }
}
