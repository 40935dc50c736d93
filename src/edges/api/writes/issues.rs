//! Writes that answer with an issue's assessment.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{event, reused_id, submit, write};
use crate::edges::api::parameters::{ISSUE, REPO, WAIT};
use crate::edges::api::reads::Title;
use crate::edges::api::{Answer, Body, Call, Failure, Operation, shape};
use crate::events::{Assessment, Choice, Event, EventKind, ItemField};
use crate::processors::Waiting;
use crate::processors::query::{ExplainIssue, IssueKey, ListIssues, ListWaiting};
use crate::runtime::server::Role;
use crate::text::same_word;

const WAIT_SECONDS: u64 = 30;
const WAIT_STEP: Duration = Duration::from_millis(50);

pub fn assess(call: &Call) -> Answer {
    let supplied = json!({ "omitted": omitted(call) });
    let Event::WorkItem(item) = event(call, EventKind::WorkItem, supplied)? else { unreachable!() };
    let key = IssueKey { repo: Some(item.repo.clone()), issue: item.issue_id.clone() };
    let is_its = |Waiting { request, .. }: &Waiting| {
        (&request.workspace, &request.issue_id) == (&item.workspace, &item.issue_id)
            && request.repo.eq_ignore_ascii_case(&item.repo)
    };
    if item.closed {
        return Err(Failure::body(
            "a closed issue gets no assessment; send it to POST /api/events",
        ));
    }
    let is_a_duplicate = submit(call, item.clone().into())?.duplicates > 0;
    if is_a_duplicate && call.query(&ExplainIssue(key.clone()))?.is_empty() {
        return Err(reused_id());
    }
    let deadline =
        Instant::now() + Duration::from_secs(call.arguments.get(WAIT).unwrap_or(WAIT_SECONDS));
    loop {
        let is_over =
            Instant::now() >= deadline || !call.rows(&ListWaiting::default())?.iter().any(is_its);
        let assessment = assessment(call, key.clone())?;
        if is_over || assessment["action"] != "pending" {
            return Ok(assessment.to_string());
        }
        call.api.timers.as_ref().map(|timers| timers.lock().poll(&*call.api.log)).transpose()?;
        std::thread::sleep(WAIT_STEP);
    }
}

/// The fields that the body leaves out, which keep their stored values. Otherwise an update with no
/// labels would clear a hold. A body with an `omitted` of its own is taken at its word.
fn omitted(call: &Call) -> Option<Vec<ItemField>> {
    let is_given =
        |name: &str| call.body.iter().any(|(key, value)| same_word(key, name) && !value.is_null());
    let kept = [ItemField::Body, ItemField::Labels, ItemField::Comments, ItemField::Files];
    (!is_given("omitted")).then(|| kept.into_iter().filter(|it| !is_given(it.as_str())).collect())
}

fn assessment(call: &Call, key: IssueKey) -> Result<Value, Failure> {
    Ok(serde_json::from_str::<Value>(
        &call.first(&ExplainIssue(key), "assessment; the issue may be deleted")?,
    )?["assessment"]
        .take())
}

pub fn rule(title: Title, choice: Choice) -> Operation {
    let body = Body::of(EventKind::Ruling, &[], &["by", "reason"]);
    write(
        title,
        (Role::Write, &[REPO.required(), ISSUE.required()], body),
        shape::<Assessment>(),
        move |call| {
            let key: IssueKey = call.arguments.query()?;
            call.first(&call.arguments.query::<ListIssues>()?, "issue")?;
            let supplied = json!({ "repo": key.repo, "issueId": key.issue, "choice": choice, "by": call.caller.name });
            submit(call, event(call, EventKind::Ruling, supplied)?)?;
            Ok(assessment(call, key)?.to_string())
        },
    )
}
