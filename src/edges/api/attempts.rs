//! An attempt's life: claimed or started, reported on as it runs, finished, and its issue closed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parameters::{ISSUE, REPO};
use super::writes::{event, request, write};
use super::{Answer, Body, Call, Failure, NOTHING, Operation, shape};
use crate::adapters::fields::Fields;
use crate::edges::changed_files;
use crate::events::{
    AttemptResult, AttemptStarted, Event, EventKind, IssueStatus, Outcome, Output, RetryAdvice,
    Timestamp, derived_id, draw, json,
};
use crate::processors::query::{
    FindClaims, FindOutcomeIssue, GetIssue, IssueKey, ListIssues, PlanAttempt,
};
use crate::processors::{Claims, Deadline, QueuedIssue};
use crate::runtime::server::Role;
use crate::runtime::{Receipt, Record, Sender, Submission, random_id};
use crate::text::same_word;

/// How often a claim may lose to others before it gives up.
const CLAIM_ROUNDS: usize = 40;

pub fn all() -> Vec<Operation> {
    let claim = write(
        [
            "claim_issue",
            "POST /api/queue/claim",
            "Take the lease on the best issue that is ready and that the budgets have room for. No two callers get the same one.",
        ],
        (
            Role::Produce,
            &[],
            Body::of(EventKind::AttemptStarted, &[], &["repo", "persona", "leaseSeconds"]),
        ),
        shape::<Claimed>(),
        claim,
    );
    let start = write(
        [
            "start_attempt",
            "POST /api/attempts",
            "Take a lease on an issue before working on it, or renew one by its attemptId. It fails while another agent holds one, the issue waits for a person, or a budget has no room: then stop.",
        ],
        (
            Role::Produce,
            &[],
            Body::without(EventKind::AttemptStarted, &["isClaim"]).optional("persona"),
        ),
        shape::<Started>(),
        start,
    );
    let usage = write(
        [
            "record_usage",
            "POST /api/usage",
            "Report what a run has cost so far. If the outputs hold advice to escalate, the issue's budget is spent: then stop.",
        ],
        (Role::Produce, &[], Body::without(EventKind::Usage, &[])),
        shape::<Receipt>(),
        |call| Ok(json::line(&call.submit([event(call, EventKind::Usage, json!({}))?])?)),
    );
    let finish = request(
        [
            "finish_attempt",
            "POST /api/attempts/finish",
            "End the attempt that is under way, or give the verdict on work that awaits review. After a failure, the advice says to retry, switch or escalate.",
        ],
        Role::Produce,
        finish,
    );
    let close = write(
        [
            "close_issue",
            "POST /api/issues/{owner}/{repo}/{issue}/close",
            "Close an issue in Portent, which frees those that it blocks. The tracker is not changed.",
        ],
        (
            Role::Produce,
            &[REPO.required(), ISSUE.required()],
            Body::of(EventKind::IssueClosed, &[], &[]),
        ),
        shape::<Receipt>(),
        |call| {
            let key: IssueKey = call.arguments.query()?;
            call.first(&call.arguments.query::<ListIssues>()?, "issue")?;
            let supplied = json!({ "repo": key.repo, "issueId": key.issue });
            Ok(json::line(&call.submit([event(call, EventKind::IssueClosed, supplied)?])?))
        },
    );
    [claim, start, usage, finish, close].map(Operation::tool).into()
}

/// The issue that was leased.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Claimed {
    #[serde(flatten)]
    issue: QueuedIssue,
    /// What to renew the lease with, and to finish by.
    attempt_id: String,
}

/// A field of the body, however it is spelled.
fn given(call: &Call, field: &str) -> Option<String> {
    let value = call.body.iter().find(|(key, _)| same_word(key, field))?.1;
    value.first(&[""]).map(|it| it.trim().to_owned())
}

/// Journals the ticks that are due, so that leases which have run out reserve nothing.
fn end_overdue_leases(call: &Call) -> Result<(), Failure> {
    let mut due = call.api.log.deadlines()?;
    due.retain(|it| matches!(it, Deadline::Tick(_)) && it.workspace() == call.workspace);
    if !due.is_empty() {
        let records = due.into_iter().map(|it| Record::of("deadline", it)).collect();
        call.api.log.submit(&Submission {
            records,
            sender: Sender::Operator,
            ..Submission::default()
        })?;
    }
    Ok(())
}

/// The journal decides between two claims on one issue, and the loser looks again.
fn claim(call: &Call) -> Answer {
    let persona = given(call, "persona").or(call.caller.persona.clone());
    let query = FindClaims { repo: given(call, "repo"), persona };
    // This checks the body even if nothing is ready.
    let supplied = json!({ "repo": "any", "issueId": "any", "persona": query.persona.as_deref().unwrap_or("any") });
    let Event::AttemptStarted(terms) = event(call, EventKind::AttemptStarted, supplied)? else {
        unreachable!()
    };
    let _turn = call.api.claiming.lock();
    end_overdue_leases(call)?;
    for losses in 0..CLAIM_ROUNDS {
        let Some(Claims { mut issues, objection }) = call.rows(&query)?.pop() else { break };
        if issues.is_empty() {
            return objection
                .map_or(Ok(NOTHING.into()), |it| Err(Failure::new(409, "BUDGET_SPENT", it)));
        }
        // Workers that keep losing spread out, or all would race for the same issue again.
        let attempt_id = random_id();
        let issue = issues.swap_remove(
            (draw(&[&attempt_id]) * (losses * losses).min(issues.len()) as f64) as usize,
        );
        let start = AttemptStarted {
            id: Some(attempt_id.clone()),
            repo: issue.repo.clone(),
            issue_id: issue.issue_id.clone(),
            persona: issue.persona.clone().ok_or_else(no_persona)?,
            attempt_id: Some(attempt_id.clone()),
            expected_cost_usd: issue.expected_cost_usd,
            is_claim: true,
            ..terms.clone()
        };
        if call.submit([start.into()])?.accepted > 0 {
            return Ok(json::line(&Claimed { issue, attempt_id }));
        }
    }
    Err(Failure::new(
        503,
        "UNAVAILABLE",
        "other workers kept claiming the same issues first; try again",
    ))
}

fn no_persona() -> Failure {
    Failure::body(
        "no persona is known for the issue; name one, or add it with `portent roster add`",
    )
}

/// The lease that was given.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Started {
    #[serde(flatten)]
    receipt: Receipt,
    persona: String,
    /// What to renew the lease with, and to finish by.
    attempt_id: Option<String>,
}

/// The issue at which an attempt of this id has reported, if one has.
fn reported_at(call: &Call, repo: &str, id: Option<String>) -> Result<Option<String>, Failure> {
    let query = id.map(|outcome_id| FindOutcomeIssue { repo: Some(repo.into()), outcome_id });
    Ok(query.map(|it| call.rows(&it)).transpose()?.unwrap_or_default().pop())
}

/// The id becomes the `outcomeId`, so a second attempt under it would replace the first.
fn id_is_taken(issue_id: &str) -> Failure {
    Failure::conflict(format!(
        "an attempt of that id has reported on the issue {issue_id}; give each attempt in a repository an id of its own"
    ))
}

fn start(call: &Call) -> Answer {
    let (repo, issue) =
        (Some(given(call, "repo").unwrap_or_default()), given(call, "issueId").unwrap_or_default());
    let listed =
        ListIssues { repo: repo.clone(), issue: Some(issue.clone()), ..ListIssues::default() };
    let row = call.rows::<Value>(&listed)?.pop().unwrap_or_default();
    let is_renewal = given(call, "attemptId").is_some_and(|it| row["lease"]["attemptId"] == it);
    let holder = row.text("lease.persona").filter(|_| is_renewal);
    let persona = given(call, "persona").or(call.caller.persona.clone()).or(holder);
    let planned =
        call.rows::<QueuedIssue>(&PlanAttempt { repo, issue, persona: persona.clone() })?.pop();
    let persona =
        persona.or(planned.as_ref().and_then(|it| it.persona.clone())).ok_or_else(no_persona)?;
    let supplied = json!({ "persona": persona });
    let Event::AttemptStarted(mut start) = event(call, EventKind::AttemptStarted, supplied)? else {
        unreachable!()
    };
    if let Some(issue_id) = reported_at(call, &start.repo, given(call, "attemptId"))? {
        return Err(id_is_taken(&issue_id));
    }
    // It comes from the event's id, so that a request which is sent again gets the same one.
    let derived = derived_id(&[start.id.as_deref().unwrap_or_default().as_bytes()]);
    let attempt_id = Some(start.attempt_id.get_or_insert(derived).clone());
    start.expected_cost_usd =
        start.expected_cost_usd.or(planned.and_then(|it| it.expected_cost_usd));
    end_overdue_leases(call)?;
    Ok(json::line(&Started { receipt: call.submit([start.into()])?, persona, attempt_id }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Finish {
    /// The repository, as owner/name.
    repo: String,
    issue_id: String,
    /// submitted is for work that awaits review, and inconclusive for an outage or a cancelled run.
    result: AttemptResult,
    /// By default that of the attempt under way.
    attempt_id: Option<String>,
    /// By default that of the attempt under way.
    persona: Option<String>,
    /// By default what its usage came to.
    cost_usd: Option<f64>,
    /// The paths that it changed. Over MCP, by default what git shows.
    files: Option<Vec<String>>,
    #[serde(default)]
    failure_reasons: Vec<String>,
    /// Such as pr:12, by which a revert finds the work.
    #[serde(default)]
    change_ids: Vec<String>,
    model: Option<String>,
}

/// How an attempt was recorded, and what follows.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Finished {
    persona: String,
    attempt_id: Option<String>,
    files: Vec<String>,
    /// The issue's, now.
    status: Option<IssueStatus>,
    status_reason: String,
    advice: Option<RetryAdvice>,
}

/// The attempt that a report is about.
pub struct Unfinished {
    pub persona: String,
    pub attempt_id: Option<String>,
    /// When its lease began, unless it has reported already.
    pub started: Option<Timestamp>,
    /// Whether it has reported already, so that the checkout says nothing new of it.
    pub has_reported: bool,
}

impl Unfinished {
    /// Finds it in an `issue` as [`GetIssue`] gives it: the lease, or else work that awaits review.
    pub fn of(
        issue: &Value,
        persona: Option<String>,
        attempt_id: Option<String>,
    ) -> Result<Self, Failure> {
        let fits = |it: &&Value, [who, id]: [&str; 2]| {
            persona.iter().all(|own| it[who] == *own) && attempt_id.iter().all(|own| it[id] == *own)
        };
        let lease =
            Some(&issue["lease"]).filter(|it| !it.is_null() && fits(it, ["persona", "attemptId"]));
        let is_awaited = |it: &Value| {
            attempt_id.is_some() || (it["kind"] == "submitted" && issue["submitted"] != 0)
        };
        let mut reports = issue.list("timeline").into_iter().rev();
        let report = reports
            .find(|it| is_awaited(it) && fits(it, ["actor", "outcomeId"]))
            .filter(|_| lease.is_none());
        let found = |of_lease, of_report| {
            lease.and_then(|it| it.text(of_lease)).or(report.and_then(|it| it.text(of_report)))
        };
        let mut starts = issue.list("timeline").into_iter().rev();
        let starter = starts
            .find(|it| attempt_id.is_some() && fits(it, ["actor", "attemptId"]))
            .and_then(|it| it.text("actor"));
        let no_attempt = || {
            Failure::body(
                "no such attempt is under way; start one first, or name the persona that made it",
            )
        };
        Ok(Self {
            started: lease.and_then(|it| it.text("started")?.parse().ok()),
            has_reported: report.is_some(),
            attempt_id: found("attemptId", "outcomeId").or(attempt_id.clone()),
            persona: found("persona", "actor")
                .or(starter)
                .or(persona.clone())
                .ok_or_else(no_attempt)?,
        })
    }
}

fn finish(call: &Call, told: Finish) -> Result<Finished, Failure> {
    let key = GetIssue(IssueKey { repo: Some(told.repo.clone()), issue: told.issue_id.clone() });
    let issue = || Ok::<Value, Failure>(serde_json::from_str(&call.first(&key, "issue")?)?);
    let attempt =
        Unfinished::of(&issue()?, told.persona.or(call.caller.persona.clone()), told.attempt_id)?;
    let earlier = reported_at(call, &told.repo, attempt.attempt_id.clone())?;
    if let Some(other) = earlier.filter(|it| *it != told.issue_id) {
        return Err(id_is_taken(&other));
    }
    let from_git = || {
        let root = call.api.worktree.as_ref().filter(|_| !attempt.has_reported)?;
        changed_files::of_repository(root, &told.repo, attempt.started)
    };
    let files = told.files.or_else(from_git).unwrap_or_default();
    let outcome = Outcome {
        repo: told.repo,
        issue_id: told.issue_id,
        result: told.result,
        outcome_id: attempt.attempt_id.clone().or_else(|| Some(random_id())),
        persona: Some(attempt.persona.clone()),
        failure_reasons: told.failure_reasons,
        duration_ms: attempt.started.map(|it| ((Timestamp::now().0 - it.0).max(0) / 1000) as f64),
        files: files.clone(),
        model: told.model,
        cost_usd: told.cost_usd,
        change_ids: told.change_ids,
        ..Outcome::default()
    };
    let attempt_id = outcome.outcome_id.clone();
    let outputs = call.submit([call.checked(outcome.into())?])?.outputs;
    let advice = outputs.iter().find_map(|it| match serde_json::from_str(it.get()) {
        Ok(Output::RetryAdvice(advice)) => Some(advice),
        _ => None,
    });
    let mut now = issue()?;
    let (status, status_reason) = (
        serde_json::from_value(now["status"].take())?,
        now.text("statusReason").unwrap_or_default(),
    );
    Ok(Finished { persona: attempt.persona, attempt_id, files, status, status_reason, advice })
}
