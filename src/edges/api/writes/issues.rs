//! Writes that answer with an issue's assessment.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{event, reused_id, submit, write};
use crate::edges::api::parameters::{ISSUE, REPO, WAIT};
use crate::edges::api::reads::Title;
use crate::edges::api::{Answer, Body, Call, Failure, Operation, shape};
use crate::events::{Action, Assessment, Choice, Event, EventKind, IssueStatus, ItemField, json};
use crate::processors::Waiting;
use crate::processors::query::{ExplainIssue, IssueKey, ListIssues, ListWaiting};
use crate::runtime::server::Role;
use crate::text::same_word;

const WAIT_SECONDS: u64 = 30;
const WAIT_STEP: Duration = Duration::from_millis(50);

/// An issue's latest assessment, and where the issue stands now.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct IssueAssessment {
    #[serde(flatten)]
    assessment: Assessment,
    status: IssueStatus,
    revision: String,
}

pub fn assess(call: &Call) -> Answer {
    let is_given =
        |name: &str| call.body.iter().any(|(key, value)| same_word(key, name) && !value.is_null());
    // What is left out keeps its value, or an update with no labels would clear a hold. A body with
    // an `omitted` of its own is taken at its word.
    let left_out =
        ItemField::ALL.iter().filter(|&&it| it != ItemField::Closed && !is_given(it.as_str()));
    let omitted = (!is_given("omitted")).then(|| Vec::from_iter(left_out));
    let is_untitled = omitted.is_some() && !is_given("title");
    let supplied = json!({ "omitted": omitted, "title": is_untitled.then_some("(as before)") });
    let Event::WorkItem(item) = event(call, EventKind::WorkItem, supplied)? else { unreachable!() };
    let key = IssueKey { repo: Some(item.repo.clone()), issue: item.issue_id.clone() };
    if is_untitled && call.query(&ExplainIssue(key.clone()))?.is_empty() {
        return Err(Failure::body("title: is required for a new issue"));
    }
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
        if is_over || assessment.assessment.action != Action::Pending {
            return Ok(json::line(&assessment));
        }
        call.api.timers.as_ref().map(|timers| timers.lock().poll(&*call.api.log)).transpose()?;
        std::thread::sleep(WAIT_STEP);
    }
}

fn assessment(call: &Call, key: IssueKey) -> Result<IssueAssessment, Failure> {
    let row = call.first(&ExplainIssue(key), "assessment; the issue may be deleted")?;
    let mut row: Value = serde_json::from_str(&row)?;
    for field in ["status", "revision"] {
        row["assessment"][field] = row[field].take();
    }
    Ok(serde_json::from_value(row["assessment"].take())?)
}

pub fn rule(title: Title, choice: Choice) -> Operation {
    let body = Body::of(EventKind::Ruling, &[], &["by", "reason", "revision"]);
    write(
        title,
        (Role::Write, &[REPO.required(), ISSUE.required()], body),
        shape::<IssueAssessment>(),
        move |call| {
            let key: IssueKey = call.arguments.query()?;
            call.first(&call.arguments.query::<ListIssues>()?, "issue")?;
            let supplied = json!({ "repo": key.repo, "issueId": key.issue, "choice": choice, "by": call.caller.name });
            submit(call, event(call, EventKind::Ruling, supplied)?)?;
            Ok(json::line(&assessment(call, key)?))
        },
    )
}
