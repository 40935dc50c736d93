//! `report`.

use anyhow::Result;
use serde_json::{Value, json};

use super::call;
use super::event_format::text;
use super::sections::{Sections, entries};
use super::tables::Shown::*;
use super::tables::cell;
use super::target::Context;
use crate::events::Timestamp;
use crate::processors::query::ListWorkspaces;
use crate::text::count;

const WEIGHTS_SHOWN: usize = 20;

pub fn run(context: &Context, until: Option<Timestamp>, repo: Option<String>) -> Result<()> {
    let workspaces = context.rows::<Value>(&ListWorkspaces {})?;
    let latest = workspaces
        .iter()
        .find(|it| it["workspace"] == context.workspace())
        .and_then(|it| it["clock"].as_str());
    // A replay's present is its latest event.
    let until =
        until.map(|it| it.to_string()).or(context.replayed.get().and(latest).map(Into::into));
    let report = call::ask(context, "get_report", json!({ "until": until, "repo": repo }))?;
    Ok(Sections::print(context, &report, |page, it| {
        week(page, it, latest);
        learned(page, it);
    })?)
}

fn week(page: &mut Sections, it: &Value, latest: Option<&str>) {
    let heading = format!("The seven days to {}", text(&it["until"]));
    let runs = it["runs"].as_u64().unwrap_or(0);
    if runs == 0 {
        let hint = latest.map(|time| {
            format!("The latest issue or outcome is of {time}; --until ends the week there.")
        });
        return page.section(&heading, ["There were no runs.".to_owned()].into_iter().chain(hint));
    }
    let figures = |of: &Value, figures: &[(&str, &str, _)]| {
        let known = figures.iter().filter(|(_, key, _)| !of[key].is_null());
        Vec::from_iter(
            known.map(|&(label, key, shown)| format!("{label}: {}", cell(&of[key], shown))),
        )
    };
    page.section(
        &heading,
        figures(
            it,
            &[
                ("Runs", "runs", Count),
                ("Succeeded", "successRate", Percent),
                ("Mean iterations", "meanIterations", Number),
                ("Mean cost", "meanCostUsd", Dollars),
                ("Total cost", "totalCostUsd", Dollars),
            ],
        ),
    );
    page.section(
        "Delivery",
        figures(
            &it["delivery"],
            &[
                ("Deployments a week", "deploymentsPerWeek", Number),
                ("Lead time, in minutes", "leadTimeMinutes", Number),
                ("Change failure rate", "changeFailureRate", Percent),
                ("Time to restore, in minutes", "timeToRestoreMinutes", Number),
            ],
        ),
    );
}

fn learned(page: &mut Sections, it: &Value) {
    let (won, failed) = (("WON", "successes", Count), ("FAILED", "failures", Count));
    let weights = entries(&it["templateWeights"]);
    let columns = [
        ("TEMPLATE", "template", Text),
        ("LABEL", "label", Text),
        won,
        failed,
        ("WEIGHT", "weight", Loss),
    ];
    page.columns(
        "Templates by label, the most tried first",
        &columns,
        &weights[..weights.len().min(WEIGHTS_SHOWN)],
    );
    page.columns(
        "Models",
        &[("STAGE", "stage", Text), ("MODEL", "model", Text), ("WHY", "reason", Title)],
        entries(&it["routing"]),
    );

    let buckets = entries(&it["iterationModel"]);
    if buckets.iter().any(|it| it["samples"] != 0) {
        let columns = [
            ("COMPLEXITY", "name", Text),
            ("UP TO", "upTo", Count),
            ("RUNS", "samples", Count),
            ("MEAN", "mean", Number),
            ("SPREAD", "stddev", Number),
            ("LIMIT", "maxIterations", Count),
        ];
        page.columns("Iterations", &columns, buckets);
    }
    let trial = &it["abTest"];
    if entries(&trial["arms"]).iter().any(|it| !it["successRate"].is_null()) {
        let verdict = match trial["winner"].as_str() {
            Some("undecided") | None => "no real difference yet".to_owned(),
            Some(winner) => format!("{winner} really does better"),
        };
        let heading = format!(
            "Composed against control: {verdict} (Bayes factor {}; 20 decides)",
            cell(&trial["bayesFactor"], Number)
        );
        page.columns(
            &heading,
            &[
                ("ARM", "arm", Text),
                won,
                failed,
                ("SUCCESS", "successRate", Percent),
                ("MEAN COST", "meanCostUsd", Dollars),
            ],
            entries(&trial["arms"]),
        );
    }
    let memory = &it["memory"];
    let patterns = memory["patterns"].as_u64().filter(|&it| it > 0).map(|it| count(it, "pattern"));
    page.section(
        "Failure memory",
        patterns.map(|it| {
            format!(
                "{it}: {} strengthened and {} promoted.",
                memory["strengthened"], memory["promoted"]
            )
        }),
    );
}
