//! The operations that plan a run, edit a pipeline, and tell what runs have taught.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::features::behind;
use super::parameters::*;
use super::reads::{Title, fields_of, list, read, row};
use super::writes::request;
use super::{Call, Failure, Operation};
use crate::events::{
    Event, ModelTier, Pipeline, Stage, TemplateChange, Timestamp, json, misspelled_stage,
};
use crate::processors::query::*;
use crate::runtime::Receipt;
use crate::runtime::server::Role;

pub fn all() -> Vec<Operation> {
    let week = |call: &Call| {
        let now = call.arguments.get(UNTIL).or(Some(Timestamp::now()));
        let query = call.arguments.query::<GetWeekReport>()?.of(call.workspace);
        Ok(call.api.log.query(&EncodedQuery { now, ..query })?.concat())
    };
    let groups = [
        behind(
            "prediction_enabled",
            [
                of_an_issue::<AnalyzeIssue>(
                    [
                        "analyze_issue",
                        "GET /api/issues/{owner}/{repo}/{issue}/analysis",
                        "An issue's complexity, risk level, chance of success, template, key risks and hints.",
                    ],
                    &[],
                ),
                of_an_issue::<AssessRisk>(
                    [
                        "assess_risk",
                        "GET /api/issues/{owner}/{repo}/{issue}/risk",
                        "How likely the next run is to fail, at which stages, and what would prevent that.",
                    ],
                    &[],
                ),
                of_an_issue::<PredictRun>(
                    [
                        "predict_run",
                        "GET /api/issues/{owner}/{repo}/{issue}/prediction",
                        "The cost, tokens and iterations of the next run, each with an 80% interval.",
                    ],
                    &[ONE_PERSONA, TEMPLATE],
                ),
                read(
                    ["recommend_model", "GET /api/model", "The model for a stage."],
                    &[STAGE.required(), COMPLEXITY, BUDGET],
                    row::<RecommendModel>(),
                    |call| call.first(&checked::<RecommendModel>(call)?, "model"),
                ),
            ],
        ),
        behind(
            "composer_enabled",
            [
                of_an_issue::<ComposePipeline>(
                    [
                        "compose_pipeline",
                        "GET /api/issues/{owner}/{repo}/{issue}/pipeline",
                        "The pipeline for an issue, and the reasons for it.",
                    ],
                    &[TEMPLATE, COMPLEXITY, BUDGET],
                ),
                list::<ListTemplates>(
                    [
                        "list_templates",
                        "GET /api/templates",
                        "The pipeline templates, built in and added.",
                    ],
                    &[TEMPLATE],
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
                list::<ListFailurePatterns>(
                    [
                        "list_failure_patterns",
                        "GET /api/memory",
                        "The patterns of recent failures, the weightiest first.",
                    ],
                    &[REPO, STAGE, MATCHING],
                ),
                of_an_issue::<GetPrevention>(
                    [
                        "get_prevention",
                        "GET /api/issues/{owner}/{repo}/{issue}/prevention",
                        "Warnings to add to a stage's instructions, from failures of similar work.",
                    ],
                    &[STAGE.required()],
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
                row::<GetWeekReport>(),
                week,
            )],
        ),
    ];
    groups.into_iter().flatten().collect()
}

fn checked<Q: Query>(call: &Call) -> Result<Q, Failure> {
    match call
        .arguments
        .get(STAGE)
        .map(|it: String| it.to_lowercase())
        .as_deref()
        .and_then(misspelled_stage)
    {
        Some(meant) => {
            Err(Failure::parameter(format!("there is no such stage; did you mean {meant}?")))
        }
        None => call.arguments.query(),
    }
}

fn of_an_issue<Q: Query<Row: JsonSchema>>(title: Title, more: &[Parameter]) -> Operation {
    read(
        title,
        fields_of::<Q>(&[&[REPO.required(), ISSUE.required()], more].concat()),
        row::<Q>(),
        move |call| {
            let query = checked::<Q>(call)?;
            if call.query(&call.arguments.query::<ListTemplates>()?)?.is_empty() {
                let all = call.rows::<Pipeline>(&ListTemplates::default())?;
                let names = Vec::from_iter(all.into_iter().map(|it| it.name)).join(", ");
                return Err(Failure::parameter(format!(
                    "there is no such template; they are {names}"
                )));
            }
            call.first(&query, "issue with a work item")
        },
    )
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
