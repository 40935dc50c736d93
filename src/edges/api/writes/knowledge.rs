//! Writes that answer with a finding, or with an item of knowledge.

use serde_json::{Value, json};

use super::{event, reused_id, submit, write};
use crate::edges::api::parameters::{ID, REPO};
use crate::edges::api::reads::{self, Title, row};
use crate::edges::api::{Answer, Body, Call, Failure, Operation};
use crate::events::{Event, EventKind, FindingStatus, ItemStatus, item_id};
use crate::processors::item_title;
use crate::processors::query::{FindingFilter, GetItem, ListFindings};
use crate::runtime::server::Role;

pub fn record_finding(call: &Call) -> Answer {
    let Event::Finding(finding) = event(call, EventKind::Finding, json!({}))? else {
        unreachable!()
    };
    let filter = FindingFilter {
        repo: Some(finding.repo.clone()),
        id: finding.finding_id.clone().or(finding.id.clone()),
        ..FindingFilter::default()
    };
    // Two agents may well both call their first finding F1.
    if let Some(taken) = call.query(&ListFindings(filter.clone()))?.pop() {
        let taken: Value = serde_json::from_str(&taken)?;
        let is_live = taken["status"] == "open" || taken["status"] == "accepted";
        let is_the_same = taken["title"] == finding.title;
        if taken["issueId"] != json!(finding.issue_id) || !(is_live || is_the_same) {
            return Err(Failure::conflict(
                "a finding that is closed, or is of another issue, has this findingId; choose another, or leave it out",
            ));
        }
    }
    submit(call, finding.into())?;
    call.query(&ListFindings(filter))?.pop().ok_or_else(reused_id)
}

/// The fields that name the route's finding in an event.
pub fn the_finding(call: &Call) -> Result<Value, Failure> {
    let finding: Value = serde_json::from_str(&reads::finding(call)?)?;
    Ok(json!({ "repo": finding["repo"], "findingId": finding["findingId"] }))
}

pub fn move_finding(title: Title, status: FindingStatus, needs: &[&str]) -> Operation {
    let role = if matches!(status, FindingStatus::Accepted | FindingStatus::Dismissed) {
        Role::Write
    } else {
        Role::Produce
    };
    write(
        title,
        (role, &[ID, REPO], Body::of(EventKind::FindingStatus, needs, &[])),
        row::<ListFindings>(),
        move |call| {
            let mut supplied = the_finding(call)?;
            supplied["status"] = json!(status);
            submit(call, event(call, EventKind::FindingStatus, supplied)?)?;
            reads::finding(call)
        },
    )
}

/// Answers with the item that the sighting counted for.
pub fn observe(call: &Call, supplied: Value) -> Answer {
    let Event::IntelligenceItem(mut item) = event(call, EventKind::IntelligenceItem, supplied)?
    else {
        unreachable!()
    };
    // Only an operator's word counts as a person's.
    if call.caller.role < Role::Write {
        item.agent.get_or_insert_with(|| call.caller.name.clone().unwrap_or("agent".into()));
    }
    let of_the_finding = || -> Result<String, Failure> {
        let filter = FindingFilter {
            repo: Some(item.repo.clone()),
            id: item.finding_id.clone(),
            ..FindingFilter::default()
        };
        let finding: Value = serde_json::from_str(&call.first(&ListFindings(filter), "finding")?)?;
        Ok(item_title(finding["title"].as_str().unwrap_or_default()))
    };
    let id = item_id(&item.repo, item.kind, &item.title.clone().map_or_else(of_the_finding, Ok)?);
    submit(call, item.into())?;
    call.query(&GetItem { id })?.pop().ok_or_else(reused_id)
}

pub fn move_item(title: Title, status: ItemStatus, needs: &[&str], merge: bool) -> Operation {
    let optional = if status == ItemStatus::Approved { &["approvedBy"][..] } else { &[] };
    write(
        title,
        (Role::Write, &[ID], Body::of(EventKind::ItemStatus, needs, optional)),
        row::<GetItem>(),
        move |call| {
            let item = || call.first(&call.arguments.query::<GetItem>()?, "item");
            item()?;
            let approver = call.caller.name.as_ref().filter(|_| status == ItemStatus::Approved);
            let supplied = json!({ "itemId": call.arguments.get::<String>(ID), "status": status, "merge": merge, "approvedBy": approver });
            submit(call, event(call, EventKind::ItemStatus, supplied)?)?;
            item()
        },
    )
}
