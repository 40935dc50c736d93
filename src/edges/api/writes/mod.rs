//! The operations that journal one event. Each answers once that is durable.

mod issues;
mod knowledge;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::parameters::{ID, ISSUE, REPO, WAIT};
use super::reads::{Title, row};
use super::{Answer, Body, Call, Failure, Operation, Parameter, Shape, Signature, shape};
use crate::events::json::{self, Defaults};
use crate::events::{Choice, Event, EventKind, FindingStatus, ItemStatus, Timestamp};
use crate::processors::query::{GetItem, GetRetrospective, IssueKey, ListFindings};
use crate::runtime::server::Role;
use crate::runtime::{Receipt, random_id};
use crate::text::shorten;
use issues::{assess, rule};
use knowledge::{move_finding, move_item, observe, record_finding, the_finding};

pub fn all() -> Vec<Operation> {
    use EventKind::{
        FalseAlarm, Finding, IntelligenceItem, Outcome, Retrospective, StageResult, WorkItem,
    };
    let of_an_issue = [REPO.required(), ISSUE.required()];
    let receipt = |call: &Call, event| Ok(json::line(&submit(call, event)?));
    vec![
        write(
            [
                "assess_issue",
                "POST /api/issues",
                "Submit an issue, or a new version of one, and get its assessment: whether an agent should take it, which one, the concerns, and what is known about its code. A field that is left out keeps its value. An agent cannot change an issue that waits for a person.",
            ],
            (Role::Produce, &[WAIT], Body::without(WorkItem, &[]).optional("title")),
            shape::<issues::IssueAssessment>(),
            assess,
        ).tool(),
        write(
            [
                "record_outcome",
                "POST /api/outcomes",
                "Report how an attempt at an issue ended. After a failure, the outputs hold advice to retry, switch or escalate.",
            ],
            (Role::Produce, &[], Body::without(Outcome, &[])),
            shape::<Receipt>(),
            move |call| receipt(call, event(call, Outcome, json!({}))?),
        ).tool(),
        write(
            ["record_stage", "POST /api/stages", "Report how one stage of a pipeline ended."],
            (Role::Produce, &[], Body::without(StageResult, &[])),
            shape::<Receipt>(),
            move |call| receipt(call, event(call, StageResult, json!({}))?),
        ),
        write(
            [
                "record_finding",
                "POST /api/findings",
                "Record something that was noticed: a fault, a risk or a gap. One that is high, critical or blocks progress raises a concern.",
            ],
            (Role::Produce, &[], Body::without(Finding, &["scanner", "scanId", "suppression"])),
            row::<ListFindings>(),
            record_finding,
        ).tool(),
        write(
            [
                "record_knowledge",
                "POST /api/intelligence",
                "Put forward a lasting fact about the repository. It becomes a candidate, or corroborates the item with the same kind and title.",
            ],
            (Role::Produce, &[], Body::without(IntelligenceItem, &[])),
            row::<GetItem>(),
            |call| observe(call, json!({})),
        ).tool(),
        write(
            [
                "record_retrospective",
                "POST /api/issues/{owner}/{repo}/{issue}/retrospective",
                "Review an issue that is closed or solved. Its lessons and drafts become candidate knowledge.",
            ],
            (Role::Produce, &of_an_issue, Body::without(Retrospective, &["repo", "issueId"])),
            row::<GetRetrospective>(),
            |call| {
                let filter: IssueKey = call.arguments.query()?;
                submit(
                    call,
                    event(
                        call,
                        Retrospective,
                        json!({ "repo": filter.repo, "issueId": filter.issue }),
                    )?,
                )?;
                call.first(&GetRetrospective(filter), "retrospective")
            },
        ).tool(),
        rule(
            [
                "dispatch_issue",
                "POST /api/issues/{owner}/{repo}/{issue}/dispatch",
                "Hand an issue to an agent, whatever its present concerns.",
            ],
            Choice::Dispatch,
        ),
        rule(
            [
                "keep_issue",
                "POST /api/issues/{owner}/{repo}/{issue}/keep",
                "Keep an issue for a person.",
            ],
            Choice::Keep,
        ),
        rule(
            [
                "undo_ruling",
                "POST /api/issues/{owner}/{repo}/{issue}/undo",
                "Take back the latest dispatch or keep of an issue.",
            ],
            Choice::Undo,
        ),
        move_finding(
            [
                "accept_finding",
                "POST /api/findings/{id}/accept",
                "Agree that a finding is valid, to be fixed later.",
            ],
            FindingStatus::Accepted,
            &[],
        ),
        move_finding(
            [
                "resolve_finding",
                "POST /api/findings/{id}/resolve",
                "Say which issue fixed a finding.",
            ],
            FindingStatus::Resolved,
            &["resolvedByIssueId"],
        ).tool(),
        move_finding(
            ["dismiss_finding", "POST /api/findings/{id}/dismiss", "Close a finding unfixed."],
            FindingStatus::Dismissed,
            &["dismissedReason"],
        ),
        move_finding(
            [
                "supersede_finding",
                "POST /api/findings/{id}/supersede",
                "Say that another finding says the same.",
            ],
            FindingStatus::Superseded,
            &["supersededBy"],
        ),
        write(
            [
                "promote_finding",
                "POST /api/findings/{id}/promote",
                "Make a candidate item of a finding, which supplies whatever is left out.",
            ],
            (
                Role::Produce,
                &[ID, REPO],
                Body::of(
                    IntelligenceItem,
                    &["kind"],
                    &["title", "body", "confidence", "scopes", "tags"],
                ),
            ),
            row::<GetItem>(),
            |call| observe(call, the_finding(call)?),
        ),
        move_item(
            [
                "observe_knowledge",
                "POST /api/intelligence/{id}/observe",
                "Mark an item as seen repeatedly.",
            ],
            ItemStatus::Observed,
            &[],
            false,
        ),
        move_item(
            [
                "propose_knowledge",
                "POST /api/intelligence/{id}/propose",
                "Recommend an item for approval.",
            ],
            ItemStatus::Proposed,
            &[],
            false,
        ),
        move_item(
            [
                "approve_knowledge",
                "POST /api/intelligence/{id}/approve",
                "Make an item authoritative. With credentials, their name is the approver.",
            ],
            ItemStatus::Approved,
            &[],
            false,
        ),
        move_item(
            [
                "dismiss_knowledge",
                "POST /api/intelligence/{id}/dismiss",
                "Say that an item is wrong or irrelevant.",
            ],
            ItemStatus::Dismissed,
            &["dismissedReason"],
            false,
        ),
        move_item(
            [
                "supersede_knowledge",
                "POST /api/intelligence/{id}/supersede",
                "Replace an item with another.",
            ],
            ItemStatus::Superseded,
            &["supersededBy"],
            false,
        ),
        move_item(
            [
                "merge_knowledge",
                "POST /api/intelligence/{id}/merge",
                "Fold an item into another that says the same.",
            ],
            ItemStatus::Superseded,
            &["supersededBy"],
            true,
        ),
        write(
            [
                "call_alarm_false",
                "POST /api/baselines/false-alarm",
                "Say that an episode of a series, by default its latest, was no anomaly.",
            ],
            (Role::Write, &[], Body::of(FalseAlarm, &["repo", "stage", "metric"], &["episode"])),
            shape::<Receipt>(),
            move |call| receipt(call, event(call, FalseAlarm, json!({}))?),
        ),
    ]
}

/// An operation whose body is a `T`, and no event.
pub fn request<T: JsonSchema + DeserializeOwned, A: JsonSchema + Serialize>(
    title: Title,
    role: Role,
    run: impl Fn(&Call, T) -> Result<A, Failure> + Send + Sync + 'static,
) -> Operation {
    write(title, (role, &[], Body::of_type::<T>()), shape::<A>(), move |call| {
        let body = serde_path_to_error::deserialize(Value::Object(call.body.clone()));
        let body = body.map_err(|fault| {
            Failure::body(shorten(fault.to_string().trim_start_matches(".: "), 300))
        })?;
        Ok(json::line(&run(call, body)?))
    })
}

pub fn write(
    [name, route, summary]: Title,
    (role, parameters, body): (Role, &[Parameter], Body),
    answer: Shape,
    run: impl Fn(&Call) -> Answer + Send + Sync + 'static,
) -> Operation {
    let signature = Signature {
        name,
        route,
        summary,
        role: Some(role),
        parameters: parameters.to_vec(),
        answer,
    };
    let checked = body.clone();
    Operation {
        signature,
        body: Some(body),
        is_a_tool: false,
        run: Box::new(move |call| checked.check(&call.body).and_then(|()| run(call))),
    }
}

/// The checked event of the body and the `supplied` fields, with its id. A body that makes none is
/// the caller's to mend, and leaves no dead letter.
pub fn event(call: &Call, kind: EventKind, supplied: Value) -> Result<Event, Failure> {
    let mut fields = call.body.clone();
    for (name, value) in
        supplied.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        fields.retain(|given, _| !crate::text::same_word(given, name));
        fields.insert(name.clone(), value.clone());
    }
    let defaults = Defaults { kind: Some(kind), workspace: Some(call.workspace), repo: None };
    let refuse = |fault: crate::events::Refusal| {
        Failure::body(fault.to_string().replace("; give it in the event or with --repo", ""))
    };
    let mut event = json::parse(json::line(&fields).as_bytes(), defaults).map_err(refuse)?.event;
    event.validate(Timestamp::now()).map_err(refuse)?;
    call.caller
        .credential()
        .map_or(Ok(()), |it| it.bind(&mut event))
        .map_err(Failure::forbidden)?;
    if event.header().id.is_none() {
        *event.header_mut().id =
            Some(if event.header().time.is_some() { event.content_id() } else { random_id() });
    }
    Ok(event)
}

fn submit(call: &Call, event: Event) -> Result<Receipt, Failure> {
    call.submit([event])
}

fn reused_id() -> Failure {
    Failure::conflict("another event had this id, so nothing was changed")
}
