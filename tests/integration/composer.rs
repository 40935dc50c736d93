//! Before a run: the analysis, the template, the model, and the pipeline that is made of them.

use portent::events::{ModelTier, Pipeline, Stage};
use portent::processors::query::*;
use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{
    REPO, at_hour, finding, item, metric, outcome, run, settings, stage, with,
};
use crate::support::{assert_has, column};

/// Each stage as `id:model`, with `*` for a gate.
pub fn outline(pipeline: &Value) -> String {
    let pipeline = Pipeline::parse(&pipeline.to_string()).unwrap();
    let shown = |it: &Stage| {
        let gate = if it.gate.as_str() == "approve" { "*" } else { "" };
        format!("{}{gate}:{}", it.id, pipeline.model_of(it).unwrap_or("-"))
    };
    Vec::from_iter(pipeline.enabled().map(shown)).join(" ")
}

pub fn composed(driver: &Driver, issue: &str, pipeline: ComposePipeline) -> Value {
    driver
        .query(ComposePipeline { repo: Some(REPO.into()), issue: issue.into(), ..pipeline })
        .remove(0)
}

pub fn from(template: &str) -> ComposePipeline {
    ComposePipeline { template: Some(template.into()), ..ComposePipeline::default() }
}

pub fn model(driver: &Driver, stage: &str, complexity: u32, budget_usd: f64) -> String {
    let query = RecommendModel {
        stage: stage.into(),
        complexity: Some(complexity),
        budget_usd: Some(budget_usd),
    };
    column(&driver.query(query), "model").concat()
}

/// The complexity, risk level and template of a new issue.
pub fn sized(driver: &Driver, more: Value) -> String {
    driver.send(&[item("sized", more)]);
    let it = driver.of_issue::<AnalyzeIssue>("sized");
    format!("{} {} {}", it["complexity"], it["riskLevel"], it["recommendedTemplate"])
        .replace('"', "")
}

#[test]
fn an_issue_is_sized_by_its_assessment_and_its_forecast_and_a_finding_gets_it_a_review() {
    let driver = Driver::embedded();
    for (more, expected) in [
        (json!({ "labels": ["type: Bug"] }), "1 low hotfix"),
        (json!({ "labels": ["debugging", "prefix"] }), "1 low fast"),
        (json!({ "labels": ["scope:full-exploration"] }), "8 low full"),
        (json!({ "labels": ["incident"] }), "1 low hotfix"),
        (json!({ "labels": ["hotfix", "breaking"] }), "1 low standard"),
        (
            json!({ "body": "It is flaky. Maybe a race condition? Not sure why." }),
            "6 medium standard",
        ),
    ] {
        assert_eq!(sized(&driver, more.clone()), expected, "{more}");
    }
    driver.send(&[finding("f", "critical", json!({ "issueId": "sized" }))]);
    assert_eq!(sized(&driver, json!({ "labels": ["bug"] })), "1 low standard");
    assert_has(
        &driver.of_issue::<AnalyzeIssue>("sized")["keyRisks"].to_string(),
        "Token is logged",
    );

    let history = (0..60).map(|n| {
        let (repo, result) = [("acme/hard", "failure"), ("other/easy", "success")][n % 2];
        outcome(&n.to_string(), "a", result, json!({ "repo": repo }))
    });
    driver.send(&Vec::from_iter(history.chain([item("1", json!({ "repo": "acme/hard" }))])));
    let hard =
        driver.query(AnalyzeIssue(IssueKey { repo: Some("acme/hard".into()), issue: "1".into() }));
    assert!(hard[0]["complexity"].as_u64() >= Some(7), "{hard:?}");
}

#[test]
fn the_chance_is_the_forecasts_and_falls_with_each_failure() {
    let driver = Driver::embedded();
    driver.send(&[run("0", "fast", true, json!({}))]);
    let forecast = driver.assess(item("1", json!({})))["plan"][0]["successProbability"].as_f64();
    let chance = || driver.of_issue::<AnalyzeIssue>("1")["successProbability"].as_f64();
    assert_eq!(chance(), forecast);
    driver.send(&[run("1", "fast", false, json!({}))]);
    assert!(chance() < forecast);
    assert_eq!(
        driver.of_issue::<AssessRisk>("1")["overallRisk"].as_f64(),
        chance().map(|it| (100.0 * (1.0 - it)).round())
    );
}

#[test]
fn the_template_follows_the_settings_recent_failures_delivery_and_quality() {
    let runs = |results: &[bool], hours_apart: i64, more: Value| {
        let one = |(nth, &has_won)| {
            run(
                nth,
                "tdd",
                has_won,
                with(json!({ "time": at_hour(nth * hours_apart) }), more.clone()),
            )
        };
        Vec::from_iter((0..).zip(results).map(one))
    };
    let quality = |score| {
        vec![with(metric(score), json!({ "stage": "compound_quality", "metric": "quality_score" }))]
    };
    for (history, hour, expected) in [
        (vec![], 9, "hotfix"),
        (vec![settings("pipelines.strict_protection = true")], 9, "enterprise"),
        (vec![settings("pipelines.label_templates.BUG = 'tdd'")], 9, "tdd"),
        (runs(&[true, false, false], 1, json!({})), 9, "enterprise"),
        (runs(&[true, true, true, false, false], 1, json!({})), 9, "hotfix"),
        (runs(&[true], 1, json!({ "durationMs": 9e6 })), 9, "fast"),
        (runs(&[true, true], 500, json!({})), 900, "cost-aware"),
        (quality(50.0), 9, "full"),
        (quality(90.0), 9, "fast"),
        (
            [quality(50.0), vec![settings("features.optimization_enabled = false")]].concat(),
            9,
            "hotfix",
        ),
    ] {
        let driver = Driver::embedded();
        driver.send(&history);
        assert_eq!(
            sized(&driver, json!({ "labels": ["bug"], "time": at_hour(hour) })).rsplit(' ').next(),
            Some(expected),
            "{history:?}"
        );
    }
}

#[test]
fn a_model_is_chosen_by_stage_complexity_and_budget() {
    let driver = Driver::embedded();
    let asked = [
        ("design", 8, 50.0),
        ("review", 9, 9.0),
        ("review", 9, 50.0),
        ("plan", 2, 50.0),
        ("pr", 2, 50.0),
        ("build", 5, 4.99),
    ];
    assert_eq!(
        asked.map(|(stage, complexity, budget)| model(&driver, stage, complexity, budget)),
        ["opus", "sonnet", "opus", "opus", "haiku", "haiku"]
    );
}

#[test]
fn the_nine_templates_are_valid_and_have_their_stages_gates_and_models() {
    let all = Driver::embedded().view::<ListTemplates>();
    assert_eq!(
        column(&all, "name").join(" "),
        "autonomous cost-aware deployed enterprise fast full hotfix standard tdd"
    );
    assert!(all.iter().all(|it| Pipeline::parse(&it.to_string()).unwrap().faults().is_empty()));
    assert_eq!(
        outline(&all[1]),
        "intake:haiku plan*:sonnet build:sonnet test:haiku review*:opus compound_quality:sonnet pr*:haiku"
    );
    assert_eq!(
        Vec::from_iter(all.iter().map(|it| outline(it).matches('*').count())),
        [0, 3, 1, 12, 0, 6, 0, 5, 5]
    );
}

#[test]
fn each_of_the_four_rules_changes_the_pipeline() {
    let driver = Driver::embedded();
    let labelled = |label: &str| item(label, json!({ "labels": [label] }));
    driver.send(&[
        labelled("bug"),
        labelled("migration"),
        labelled("security"),
        run("0", "standard", true, json!({ "costUsd": 30 })),
    ]);
    let ample = |template| ComposePipeline { budget_usd: Some(50.0), ..from(template) };
    assert_eq!(
        outline(&composed(&driver, "bug", ample("standard"))),
        "intake:haiku build:sonnet test:sonnet review*:sonnet compound_quality:haiku pr*:haiku merge*:haiku"
    );
    assert_eq!(
        outline(&composed(&driver, "migration", ample("fast"))),
        "intake:haiku build:sonnet test:sonnet review:sonnet compound_quality:haiku pr:haiku validate:haiku"
    );
    assert_has(
        &outline(&composed(&driver, "security", ample("cost-aware"))),
        "test:haiku review*:opus security_audit:opus",
    );
    let tight = composed(&driver, "security", from("cost-aware"));
    assert_has(&outline(&tight), "test:haiku review*:sonnet security_audit:opus");
    assert_has(&tight["rationale"].to_string(), "may cost $30.00 and $20.00 is left");
}

#[test]
fn the_share_that_is_composed_is_kept_and_the_rest_get_the_template_untouched() {
    let driver = Driver::embedded();
    driver.send(&Vec::from_iter(
        (0..300).map(|it| item(&it.to_string(), json!({ "labels": ["bug"] }))),
    ));
    let arms = |share: f64| {
        driver.send(&[settings(&format!("pipelines.ab_test_ratio = {share:?}"))]);
        Vec::from_iter((0..300).map(|it| composed(&driver, &it.to_string(), from("standard"))))
    };
    let (few, more) = (arms(0.1), arms(0.5));
    let composed_in =
        |all: &[Value]| Vec::from_iter((0..300).filter(|&it| all[it]["arm"] == "composed"));
    assert!(
        (18..=42).contains(&composed_in(&few).len())
            && (125..=175).contains(&composed_in(&more).len())
    );
    assert!(composed_in(&few).iter().all(|it| composed_in(&more).contains(it)));
    let control = few.iter().find(|it| it["arm"] == "control").unwrap();
    assert_eq!(
        control["stages"],
        driver.query(ListTemplates { template: Some("standard".into()) })[0]["stages"]
    );
}

#[test]
fn a_pipeline_is_validated_and_edited_in_either_spelling() {
    let of = |ids: &str| Pipeline {
        stages: ids.split_terminator(',').map(Stage::new).collect(),
        ..Pipeline::default()
    };
    for (ids, expected) in [
        ("intake,lint,build,test2", ""),
        ("", "no stage is enabled"),
        ("build,,build", "stage 2 has no id; stage 3 repeats the id \"build\""),
        ("pr,test,build", "build must come before test; test must come before pr"),
        ("test,biuld", "stage 2 has the id \"biuld\"; did you mean \"build\"?"),
    ] {
        assert_eq!(of(ids).faults().join("; "), expected);
    }
    let audit = || Stage::new("security_audit");
    assert_eq!(
        of("review,pr").with_stage("after_review", audit()),
        Ok(of("review,security_audit,pr"))
    );
    assert_has(
        &of("review,pr").with_stage("plan", audit()).unwrap_err(),
        "the stages are review, pr",
    );
    assert_has(
        &of("review,pr").with_stage("pr", Stage::new("test")).unwrap_err(),
        "test must come before pr",
    );
    let mut dear = of("build,test");
    dear.defaults.insert("model".into(), "claude-opus-4".into());
    assert_eq!(
        outline(&json!(dear.downgraded("from_test_stage", ModelTier::Sonnet).unwrap())),
        "build:claude-opus-4 test:sonnet"
    );
}

#[test]
fn a_template_of_ones_own_is_used_and_keeps_its_other_keys() {
    let shell = Shell::new();
    shell.write("ours.json", json!({ "owner": "us", "defaults": { "model": "gpt-5" }, "stages": [{ "id": "build", "retries": 2 }] }).to_string());
    shell.write("bad.json", r#"{"stages": [{"id": "test"}, {"id": "build"}]}"#);
    shell.text("templates add Ours ours.json");
    shell.ingest(&[
        settings("pipelines.label_templates.docs = 'ours'"),
        item("1", json!({ "labels": ["docs"] })),
    ]);
    let pipeline = shell.rows("compose 1").remove(0);
    assert_eq!(
        json!([outline(&pipeline), pipeline["owner"], pipeline["stages"][0]["retries"]]),
        json!(["build:gpt-5", "us", 2])
    );
    shell.text("templates remove ours");
    assert_eq!(shell.rows("compose 1")[0]["template"], "fast");
    for (command, status, said) in [
        ("templates add bad bad.json", 2, "build must come before test"),
        ("pipeline validate bad.json", 1, "not valid"),
        ("templates remove fast", 2, "a built-in one cannot be removed"),
        ("compose 1 --template ours", 2, "they are autonomous"),
        ("compose 1 --budget-usd NaN", 2, "must be a number"),
        ("analyze 2", 2, "has no issue 2"),
    ] {
        let ran = shell.run(command);
        assert_eq!(ran.status, status, "{command}");
        assert_has(&ran.stderr, said);
    }
}

#[test]
fn each_command_answers_as_its_route_does_and_refuses_once_its_feature_is_off() {
    let shell = Shell::new();
    shell.ingest(&[
        item("1", json!({})),
        stage("1", "test", false, json!({ "error": "Error: the total is off" })),
        run("1", "fast", false, json!({ "costUsd": 2 })),
    ]);
    let (_server, url) = shell.serve();
    let client = Client::new(&url);
    for (command, route, feature) in [
        ("analyze 1", "issues/acme/shop/1/analysis", "prediction"),
        ("risk 1", "issues/acme/shop/1/risk", "prediction"),
        ("predict 1 --persona small", "issues/acme/shop/1/prediction?persona=small", "prediction"),
        ("model plan", "model?stage=plan", "prediction"),
        ("compose 1", "issues/acme/shop/1/pipeline", "composer"),
        ("prevent 1 --stage test", "issues/acme/shop/1/prevention?stage=test", "memory"),
        (
            "report --until 2025-01-01T00:00:00Z",
            "report?until=2025-01-01T00:00:00Z",
            "optimization",
        ),
    ] {
        shell.ingest(&[settings("profile = 'portent'")]);
        assert_eq!(shell.rows(command), [client.get(&format!("/api/{route}"))]);
        assert_ne!(shell.text(command), "");
        shell.ingest(&[settings(&format!("features.{feature}_enabled = false"))]);
        assert_eq!(shell.run(command).status, 2);
        assert_has(&client.failure(&format!("GET /api/{route}"), ""), "403 FEATURE_OFF");
    }
}
