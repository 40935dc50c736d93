//! `analyze`, `risk`, `predict`, `model`, `compose`, `prevent` and `memory`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::args::{IssueName, Planning};
use super::columns;
use super::event_format::text;
use super::sections::{Sections, entries, texts};
use super::tables::{Shown, cell};
use super::target::Context;
use super::{call, inspect, pipelines, report, tables, terminal};
use crate::text::count;

pub fn run(context: &Context, command: Planning) -> Result<ExitCode> {
    let of = |name: &IssueName, operation, mut given: Value| {
        let row = inspect::find(context, name)?;
        (given["repo"], given["issue"]) = (row["repo"].clone(), row["issueId"].clone());
        call::ask(context, operation, given)
    };
    match command {
        Planning::Analyze(issue) => {
            Sections::print(context, &of(&issue, "analyze_issue", json!({}))?, analysis)?
        }
        Planning::Risk(issue) => {
            Sections::print(context, &of(&issue, "assess_risk", json!({}))?, risk)?
        }
        Planning::Predict { issue, persona, template } => Sections::print(
            context,
            &of(&issue, "predict_run", json!({ "persona": persona, "template": template }))?,
            prediction,
        )?,
        Planning::Compose { issue, template, complexity, budget_usd } => {
            let given = json!({ "template": template, "complexity": complexity, "budget_usd": budget_usd.map(|it| it.to_string()) });
            Sections::print(context, &of(&issue, "compose_pipeline", given)?, |page, it| {
                pipelines::describe(page, it);
                page.section("Why", texts(&it["rationale"]));
            })?
        }
        Planning::Model { stage, complexity, budget_usd } => {
            let given = json!({ "stage": stage, "complexity": complexity, "budget_usd": budget_usd.to_string() });
            let choice = call::ask(context, "recommend_model", given)?;
            Sections::print(context, &choice, |page, it| page.0 = text(&it["model"]) + "\n")?;
            terminal::note(&text(&choice["reason"]));
        }
        Planning::Prevent { issue, stage } => {
            let prevention = of(&issue, "get_prevention", json!({ "stage": stage }))?;
            match text(&prevention["text"]) {
                _ if context.global.json => writeln!(io::stdout(), "{prevention}")?,
                told if told.is_empty() => {
                    terminal::note("No failure of similar work is remembered.")
                }
                told => told
                    .lines()
                    .try_for_each(|line| writeln!(io::stdout(), "{}", terminal::plain(line)))?,
            }
        }
        Planning::Memory { words, stage, rows } => {
            let patterns = call::list(
                context,
                "list_failure_patterns",
                json!({ "q": words.join(" "), "stage": stage, "repo": rows.repo }),
            )?;
            return tables::show_rows(context, columns::MEMORY, &patterns, rows.limit);
        }
        Planning::Report { until, repo } => report::run(context, until, repo.repo)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn analysis(page: &mut Sections, it: &Value) {
    let field = |key| text(&it[key]);
    let chance = cell(&it["successProbability"], Shown::Percent);
    let who = it["persona"].as_str().unwrap_or("an agent with no record");
    page.section(
        &format!("{}#{}  {}", field("repo"), field("issueId"), field("title")),
        [
            format!(
                "Complexity is {} of 10, and risk is {}. The chance is {chance} for {who}.",
                field("complexity"),
                field("riskLevel")
            ),
            format!(
                "The template is {}. {}",
                field("recommendedTemplate"),
                field("templateReason")
            ),
        ],
    );
    page.section("Key risks", texts(&it["keyRisks"]));
    page.section("Hints", texts(&it["implementationHints"]));
}

fn risk(page: &mut Sections, it: &Value) {
    page.section("Risk", [format!("{} of 100.", it["overallRisk"])]);
    let stage =
        |it: &Value| format!("{} ({}): {}", text(&it["stage"]), it["risk"], text(&it["reason"]));
    page.section("By stage", entries(&it["failureStages"]).iter().map(stage));
    page.section("To prevent it", texts(&it["preventativeActions"]));
}

fn prediction(page: &mut Sections, it: &Value) {
    let amounts = [
        ("Cost", "costUsd", Shown::Dollars),
        ("Tokens", "tokens", Shown::Count),
        ("Iterations", "iterations", Shown::Count),
    ];
    let lines = amounts.map(|(label, key, shown)| {
        let [value, low, high] = ["value", "low", "high"].map(|part| cell(&it[key][part], shown));
        match it[key]["samples"].as_u64() {
            None => format!("{label}: unknown, since no run has reported any."),
            Some(0) => format!("{label}: about {value}, from {low} to {high}. It is a guess, with no such run to go by."),
            Some(runs) => format!("{label}: about {value}, and 4 times in 5 from {low} to {high}, going by {}.", count(runs, "run")),
        }
    });
    let stage = it["likelyFailureStage"]
        .as_str()
        .map(|stage| format!("The stage likeliest to fail is {stage}."));
    let who = it["persona"].as_str().map(|persona| format!(" by {persona}")).unwrap_or_default();
    page.section(
        &format!("A run of {}{who}", text(&it["template"])),
        lines.into_iter().chain(stage),
    );
}
