//! The operations that only read.

use std::collections::VecDeque;

use schemars::json_schema;
use serde_json::{Map, Value};

use super::parameters::*;
use super::{Answer, Call, Caller, Failure, Operation, Shape, Signature, shape};
use crate::adapters::sarif;
use crate::events::json;
use crate::processors::query::{Filter, Page, View};
use crate::runtime::server::Role;
use crate::runtime::{self, Cursor};

/// A name, a route and a summary.
pub type Title = [&'static str; 3];

pub fn all() -> Vec<Operation> {
    let (repo, issue) = (REPO.required(), ISSUE.required());
    let of_findings = [FINDING_STATUS, FINDING_SEVERITY, CATEGORY, FILE];
    let of_items = [KIND, ITEM_STATUS, SCOPE_KIND, SCOPE_REF, TAG, SOURCE, MIN_CONFIDENCE];
    let and = |first: &[Parameter], second: &[Parameter]| [first, second].concat();
    vec![
        read(
            ["get_caller", "GET /api/me", "Who the credentials are, and what they may do."],
            &[],
            shape::<Caller>(),
            |call| Ok(json::line(call.caller)),
        ),
        paged(
            [
                "list_workspaces",
                "GET /api/workspaces",
                "The workspaces that the credentials may read.",
            ],
            &[],
            View::Workspaces,
            workspaces,
        ),
        list(
            [
                "list_repositories",
                "GET /api/repositories",
                "The repositories that have any issue, finding, item or metric.",
            ],
            &[],
            View::Repositories,
        ),
        list(
            ["list_issues", "GET /api/issues", "Issues, open or not, the newest first."],
            &[REPO, ACTION],
            View::Issues,
        ),
        list(
            [
                "list_assessments",
                "GET /api/assessments",
                "Each open issue with its latest assessment, the newest first.",
            ],
            &[REPO, ISSUE, ACTION],
            View::Assessments,
        ),
        list(
            [
                "list_attention",
                "GET /api/attention",
                "The issues that wait for a person, the newest first.",
            ],
            &[REPO, KEPT],
            View::Attention,
        ),
        one(
            [
                "get_issue",
                "GET /api/issues/{owner}/{repo}/{issue}",
                "An issue with its latest assessment, the evidence for that, and its timeline.",
            ],
            &[repo, issue],
            View::IssueDetails,
            "issue",
        ),
        list(
            [
                "list_issue_findings",
                "GET /api/issues/{owner}/{repo}/{issue}/findings",
                "An issue's findings, the newest first.",
            ],
            &and(&[repo, issue, CURSOR], &of_findings),
            View::NewestFindings,
        ),
        read(
            [
                "get_retrospective",
                "GET /api/issues/{owner}/{repo}/{issue}/retrospective",
                "An issue's retrospective, or null if none is written yet.",
            ],
            &[repo, issue],
            Box::new(
                |generator| json_schema!({ "anyOf": [View::Retrospective.schema(false, generator), { "type": "null" }] }),
            ),
            |call| {
                Ok(call
                    .query(View::Retrospective, call.arguments.filter())?
                    .pop()
                    .unwrap_or("null".into()))
            },
        ),
        list(
            ["list_findings", "GET /api/findings", "A repository's findings, the newest first."],
            &and(&[repo, CURSOR], &of_findings),
            View::NewestFindings,
        ),
        read(
            [
                "get_finding",
                "GET /api/findings/{id}",
                "One finding. The repository is needed only if several have the id.",
            ],
            &[ID, REPO],
            row(View::Findings),
            finding,
        ),
        list(
            [
                "list_finding_queue",
                "GET /api/finding-queue",
                "Open findings, the most urgent first.",
            ],
            &[REPO, FINDING_SEVERITY, CATEGORY],
            View::FindingQueue,
        ),
        read(
            ["export_findings", "GET /api/sarif", "A repository's findings as SARIF 2.1.0."],
            &and(&[repo, ISSUE], &of_findings),
            shape::<Map<String, Value>>(),
            |call| {
                Ok(sarif::export(&parsed(call.query(View::Findings, call.arguments.filter())?)?)
                    .to_string())
            },
        ),
        list(
            [
                "list_knowledge",
                "GET /api/intelligence",
                "A repository's intelligence items, the newest first, without their evidence.",
            ],
            &and(&[repo], &of_items),
            View::Items,
        ),
        list(
            [
                "list_all_knowledge",
                "GET /api/knowledge",
                "The same list, over every repository unless one is named.",
            ],
            &and(&[REPO], &of_items),
            View::Items,
        ),
        paged(
            [
                "list_approval_queue",
                "GET /api/approval-queue",
                "The items that wait for approval: the proposed first, then the surest.",
            ],
            &[REPO, KIND],
            View::Items,
            |call, mut filter| {
                filter.items.awaiting = true;
                Ok(call.query(View::Items, filter)?.concat())
            },
        ),
        paged(
            [
                "search_knowledge",
                "GET /api/intelligence/search",
                "Search what has been learned, the best match first. Only approved items are authoritative; dismissed and superseded ones are never found.",
            ],
            &and(&[SEARCH, REPO], &of_items),
            View::ItemSearch,
            search,
        ),
        one(
            [
                "get_knowledge",
                "GET /api/intelligence/{id}",
                "One intelligence item, with its scopes and evidence.",
            ],
            &[ID],
            View::Item,
            "item",
        ),
        one(
            [
                "get_briefing",
                "GET /api/briefing",
                "What is known about some files before work on them: approved knowledge, failure patterns, unfixed findings, past attempts, tests and owners.",
            ],
            &[repo, FILES, ABOUT],
            View::Briefing,
            "file",
        ),
        list(
            [
                "list_signals",
                "GET /api/signals",
                "Concern signals and their clearings, the newest first.",
            ],
            &[REPO, ISSUE, NAME, SEVERITY, CURSOR],
            View::Signals,
        ),
        list(
            [
                "list_personas",
                "GET /api/personas",
                "Each persona's record and mean cost, the most successful first.",
            ],
            &[],
            View::Personas,
        ),
        list(
            [
                "list_effectiveness",
                "GET /api/effectiveness",
                "Success rates by persona and system.",
            ],
            &[REPO, PERSONA, SYSTEM],
            View::Effectiveness,
        ),
        list(
            [
                "list_recommendations",
                "GET /api/recommendations",
                "Personas for work in some systems, the best first.",
            ],
            &[repo, SYSTEM.required(), PERSONA],
            View::Recommendations,
        ),
        list(
            [
                "list_blind_spots",
                "GET /api/blind-spots",
                "The systems in which a persona keeps failing.",
            ],
            &[REPO, PERSONA, SYSTEM],
            View::BlindSpots,
        ),
        list(
            [
                "list_failure_rates",
                "GET /api/failure-rates",
                "How often attempts fail, by repository and system.",
            ],
            &[REPO, SYSTEM],
            View::FailureRates,
        ),
        one(
            [
                "get_heat_map",
                "GET /api/heat-map",
                "Each persona's record on the twelve modules with the most attempts.",
            ],
            &[REPO],
            View::HeatMap,
            "map",
        ),
        list(
            [
                "list_baselines",
                "GET /api/baselines",
                "What is normal for each metric. Those that are abnormal now come first.",
            ],
            &[REPO, STAGE, METRIC],
            View::Baselines,
        ),
        list(
            [
                "list_points",
                "GET /api/baselines/points",
                "The latest 200 values of one series, each with the band that it was judged by, the oldest first.",
            ],
            &[repo, STAGE.required(), METRIC.required()],
            View::Points,
        ),
        read(
            [
                "list_dead_letters",
                "GET /api/dead-letters",
                "The records that were refused, the newest first. It needs credentials for every workspace.",
            ],
            &[LIMIT, OFFSET],
            shape::<Page<Map<String, Value>>>(),
            dead_letters,
        ),
    ]
}

pub fn read(
    [name, route, summary]: Title,
    parameters: &[Parameter],
    answer: Shape,
    run: impl Fn(&Call) -> Answer + Send + Sync + 'static,
) -> Operation {
    let signature = Signature {
        name,
        route,
        summary,
        role: Some(Role::Read),
        parameters: parameters.to_vec(),
        answer,
    };
    Operation { signature, body: None, run: Box::new(run) }
}

pub fn row(view: View) -> Shape {
    Box::new(move |generator| view.schema(false, generator))
}

fn one(title: Title, parameters: &[Parameter], view: View, what: &'static str) -> Operation {
    read(title, parameters, row(view), move |call| call.first(view, call.arguments.filter(), what))
}

fn paged(
    title: Title,
    parameters: &[Parameter],
    view: View,
    run: impl Fn(&Call, Filter) -> Answer + Send + Sync + 'static,
) -> Operation {
    let answer = Box::new(move |generator: &mut _| view.schema(true, generator));
    read(title, &[parameters, &[LIMIT, OFFSET]].concat(), answer, move |call| {
        run(call, Filter { window: Some(call.arguments.window()), ..call.arguments.filter() })
    })
}

pub fn list(title: Title, parameters: &[Parameter], view: View) -> Operation {
    paged(title, parameters, view, move |call, filter| Ok(call.query(view, filter)?.concat()))
}

fn parsed(lines: Vec<String>) -> serde_json::Result<Vec<Value>> {
    lines.iter().map(|line| serde_json::from_str(line)).collect()
}

fn workspaces(call: &Call, _: Filter) -> Answer {
    let mut all = parsed(call.query(View::Workspaces, Filter::default())?)?;
    all.retain(|row| row["workspace"].as_str().is_some_and(|it| call.caller.may_see(it)));
    Ok(json::line(&Page::of(all, &call.arguments.window())))
}

pub fn finding(call: &Call) -> Answer {
    let mut found = call.query(View::Findings, call.arguments.filter())?;
    if found.len() > 1 {
        return Err(Failure::parameter(
            "several repositories have a finding with that id; say which with the parameter repo, as in ?repo=acme/shop",
        ));
    }
    found.pop().ok_or_else(|| {
        Failure::not_found(format!("the workspace {:?} has no such finding", call.workspace))
    })
}

fn search(call: &Call, mut filter: Filter) -> Answer {
    if let (Some(embedder), Some(text)) = (&call.api.embedder, &filter.text) {
        filter.items.vector = embedder
            .meaning(text)
            .inspect_err(|_| {
                tracing::warn!("the embedding server failed, so a search went by words alone")
            })
            .ok();
    }
    Ok(call.query(View::ItemSearch, filter)?.concat())
}

fn dead_letters(call: &Call) -> Answer {
    if call.caller.workspaces.is_some() {
        return Err(Failure::forbidden(
            "a dead letter may be of any workspace, so they need credentials for all",
        ));
    }
    let window = call.arguments.window();
    let (mut newest, mut total) = (VecDeque::new(), 0);
    runtime::dead_letters::read_unresolved(&*call.api.log, &mut Cursor::default(), &mut |line| {
        total += 1;
        newest.push_front(line.to_owned());
        newest.truncate(window.offset + window.limit);
        Ok(())
    })?;
    Ok(json::line(&Page { total, ..Page::of(parsed(newest.into())?, &window) }))
}
