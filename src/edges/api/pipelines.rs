//! The operations that plan a run, edit a pipeline, and tell what runs have taught.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::features::behind;
use super::parameters::*;
use super::reads::{Title, list, read, row};
use super::writes::request;
use super::{Call, Failure, Operation};
use crate::events::{
    Event, ModelTier, Pipeline, Stage, TemplateChange, Timestamp, json, misspelled_stage,
};
use crate::processors::query::{Filter, View};
use crate::runtime::Receipt;
use crate::runtime::server::Role;

pub fn all() -> Vec<Operation> {
    let week = |call: &Call| {
        let now = call.arguments.get(UNTIL).or(Some(Timestamp::now()));
        call.first(View::Week, Filter { now, ..call.arguments.filter() }, "report")
    };
    let groups = [
        behind(
            "prediction_enabled",
            [
                of_an_issue(
                    [
                        "analyze_issue",
                        "GET /api/issues/{owner}/{repo}/{issue}/analysis",
                        "An issue's complexity, risk level, chance of success, template, key risks and hints.",
                    ],
                    &[],
                    View::Analysis,
                ),
                of_an_issue(
                    [
                        "assess_risk",
                        "GET /api/issues/{owner}/{repo}/{issue}/risk",
                        "How likely the next run is to fail, at which stages, and what would prevent that.",
                    ],
                    &[],
                    View::Risk,
                ),
                of_an_issue(
                    [
                        "predict_run",
                        "GET /api/issues/{owner}/{repo}/{issue}/prediction",
                        "The cost, tokens and iterations of the next run, each with an 80% interval.",
                    ],
                    &[ONE_PERSONA, TEMPLATE],
                    View::Prediction,
                ),
                read(
                    ["recommend_model", "GET /api/model", "The model for a stage."],
                    &[STAGE.required(), COMPLEXITY, BUDGET],
                    row(View::Model),
                    |call| call.first(View::Model, filter(call)?, "model"),
                ),
            ],
        ),
        behind(
            "composer_enabled",
            [
                of_an_issue(
                    [
                        "compose_pipeline",
                        "GET /api/issues/{owner}/{repo}/{issue}/pipeline",
                        "The pipeline for an issue, and the reasons for it.",
                    ],
                    &[TEMPLATE, COMPLEXITY, BUDGET],
                    View::Composition,
                ),
                list(
                    [
                        "list_templates",
                        "GET /api/templates",
                        "The pipeline templates, built in and added.",
                    ],
                    &[TEMPLATE],
                    View::Templates,
                ),
                request(
                    ["set_template", "POST /api/templates", "Add, replace or remove a template."],
                    Role::Write,
                    set_template,
                ),
                request(
                    [
                        "validate_pipeline",
                        "POST /api/pipelines/validate",
                        "Everything that is wrong with a pipeline.",
                    ],
                    Role::Produce,
                    |_, Validating { pipeline }| {
                        let faults = pipeline.faults();
                        Ok(Validity { valid: faults.is_empty(), faults })
                    },
                ),
                request(
                    [
                        "insert_stage",
                        "POST /api/pipelines/insert",
                        "A pipeline with one more stage.",
                    ],
                    Role::Produce,
                    |_, Inserting { pipeline, after, stage }| {
                        pipeline.with_stage(&after, stage).map_err(Failure::body)
                    },
                ),
                request(
                    [
                        "downgrade_pipeline",
                        "POST /api/pipelines/downgrade",
                        "A pipeline with cheaper models from one stage on. No model is ever raised.",
                    ],
                    Role::Produce,
                    |_, Downgrading { pipeline, from, to }| {
                        pipeline
                            .downgraded(&from, to.unwrap_or(ModelTier::Sonnet))
                            .map_err(Failure::body)
                    },
                ),
            ],
        ),
        behind(
            "memory_enabled",
            [
                list(
                    [
                        "list_failure_patterns",
                        "GET /api/memory",
                        "The patterns of recent failures, the weightiest first.",
                    ],
                    &[REPO, STAGE, MATCHING],
                    View::Memory,
                ),
                of_an_issue(
                    [
                        "get_prevention",
                        "GET /api/issues/{owner}/{repo}/{issue}/prevention",
                        "Warnings to add to a stage's instructions, from failures of similar work.",
                    ],
                    &[STAGE.required()],
                    View::Prevention,
                ),
            ],
        ),
        behind(
            "optimization_enabled",
            [read(
                [
                    "get_report",
                    "GET /api/report",
                    "Seven days of runs with their delivery figures, and all that has been learned about pipelines.",
                ],
                &[REPO, UNTIL],
                row(View::Week),
                week,
            )],
        ),
    ];
    groups.into_iter().flatten().collect()
}

fn filter(call: &Call) -> Result<Filter, Failure> {
    let filter = call.arguments.filter();
    match filter.stage.as_deref().map(str::to_lowercase).as_deref().and_then(misspelled_stage) {
        Some(meant) => {
            Err(Failure::parameter(format!("there is no such stage; did you mean {meant}?")))
        }
        None => Ok(filter),
    }
}

fn of_an_issue(title: Title, more: &[Parameter], view: View) -> Operation {
    read(title, &[&[REPO.required(), ISSUE.required()], more].concat(), row(view), move |call| {
        let filter = filter(call)?;
        if call.query(View::Templates, filter.clone())?.is_empty() {
            let all = call.rows::<Pipeline>(View::Templates, Filter::default())?;
            let names = Vec::from_iter(all.into_iter().map(|it| it.name)).join(", ");
            return Err(Failure::parameter(format!("there is no such template; they are {names}")));
        }
        call.first(view, filter, "issue with a work item")
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Setting {
    name: String,
    /// Left out, the template is removed.
    pipeline: Option<Pipeline>,
}

fn set_template(call: &Call, Setting { name, pipeline }: Setting) -> Result<Receipt, Failure> {
    let change =
        TemplateChange { name, pipeline: pipeline.as_ref().map(json::line), ..Default::default() };
    call.submit([call.checked(Event::from(change))?])
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Validating {
    pipeline: Pipeline,
}

/// Whether a pipeline can run.
#[derive(Serialize, JsonSchema)]
struct Validity {
    valid: bool,
    faults: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Inserting {
    pipeline: Pipeline,
    /// The stage to put it behind.
    after: String,
    stage: Stage,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Downgrading {
    pipeline: Pipeline,
    /// The first stage to change.
    from: String,
    /// The dearest tier to leave; sonnet by default.
    to: Option<ModelTier>,
}
