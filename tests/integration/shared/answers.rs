//! Whether the answers are right, on real data that is not part of the project.

use std::process::Command;

use serde_json::{Value, json};

use super::shared;
use crate::support::command::{Shell, pipe};
use crate::support::events::at_hour;
use crate::support::parse_lines;

/// The figures that the acceptance tool measures with the release build, `PORTENT_BIN`.
fn measure(mode: &str, folder: &str) -> Value {
    let mut tool = Command::new("python3");
    tool.arg(format!("{}/tools/acceptance.py", shared()))
        .args(mode.split(' '))
        .arg(format!("{}/data/{folder}", shared()));
    let figures = parse_lines(&pipe(&mut tool, Vec::new()).succeeded()).pop().unwrap();
    println!("{mode}: {figures}");
    figures
}

#[test]
#[ignore = "needs the shared data"]
fn forecasts_plans_and_alarms_are_within_their_floors() {
    let (dense, sparse) =
        (measure("forecast", "swe-bench"), measure("forecast --sparse", "swe-bench"));
    let (plan, anomaly) = (measure("plan", "swe-bench"), measure("anomaly", "metrics"));
    let (rated, obeyed) =
        (measure("forecast --ratings", "swe-bench"), measure("loop", "swe-bench"));
    let field = measure("field", "agent-prs");
    let [held, rest] = ["heldFailed", "restFailed"].map(|it| field["gate"][it].as_f64().unwrap());
    let floors = [
        (&obeyed["portent"], 3.03..=5.0),
        (&obeyed["chanceError"], 0.0..=0.075),
        (&obeyed["heldForAPerson"], 0.0..=0.03),
        (&field["portent"]["brier"], 0.0..=0.195),
        (&field["portent"]["auc"], 0.77..=1.0),
        (&field["portent"]["ece"], 0.0..=0.04),
        (&field["gate"]["held"], 0.1..=0.25),
        (&json!(held / rest), 1.7..=100.0),
        (&rated["portent"]["brier"], 0.0..=0.195),
        (&dense["portent"]["brier"], 0.0..=0.2135),
        (&dense["portent"]["ece"], 0.0..=0.025),
        (&dense["portentAfterOneAttempt"]["brier"], 0.0..=0.175),
        (&sparse["portent"]["brier"], 0.0..=0.229),
        (&plan["portent"]["net"], 3.56..=5.0),
        (&anomaly["recall"], 0.67..=1.0),
        (&anomaly["falseAlertsPer1000"], 0.0..=0.6),
    ];
    for (figure, floor) in floors {
        assert!(floor.contains(&figure.as_f64().unwrap()), "{figure} is not in {floor:?}");
    }
}

/// Evaluates and recalibrates on a family's cases. The new pack must speak only if it beat the base rate.
fn check(name: &str, events: &[Value], split: &str) {
    let shell = Shell::new();
    shell.ingest(events).succeeded();
    let rows = shell.rows(&format!("evaluate --split {split}"));
    println!("{name}: {}\n{}", rows[0]["note"], shell.text(&format!("evaluate --split {split}")));
    let has_signal = rows[0]["note"].as_str().unwrap().contains("Refitting beats");
    assert!(!has_signal || rows[1]["logLoss"].as_f64() < rows[2]["logLoss"].as_f64());

    shell.text(&format!("recalibrate --activate --split {split}"));
    let pack =
        shell.rows("packs").into_iter().find(|it| it["decision"] == rows[0]["subject"]).unwrap();
    println!("{} abstains: {}", pack["calibrationId"], pack["abstains"]);
    assert_eq!(pack["abstains"], !has_signal);
}

/// Each job is asked about with its log, and labelled before the next.
#[test]
#[ignore = "needs the shared data"]
fn real_ci_failures_are_graded_on_later_ones() {
    let mut jobs = parse_lines(
        &std::fs::read_to_string(format!(
            "{}/data/decisions/job_failure_intermittent.jsonl",
            shared()
        ))
        .unwrap(),
    );
    jobs.sort_by_key(|job| job["created_at"].to_string());
    let events = |job: &Value| {
        let context =
            json!({ "stage": job["job"], "commit": job["commit"], "message": job["log_tail"] });
        [
            json!({ "type": "decision_request", "id": job["job_id"], "repo": job["project"], "decision": "failure_related", "context": context }),
            json!({ "type": "decision_label", "requestId": job["job_id"], "label": if job["intermittent"] == 1 { "unrelated" } else { "related" } }),
        ]
    };
    check("CI failures", &Vec::from_iter(jobs.iter().flat_map(events)), "time");
}

/// All of a project's warnings come before any of its labels, so it knows only of earlier projects'.
#[test]
#[ignore = "needs the shared data"]
fn real_warnings_are_graded_on_other_projects() {
    #[derive(serde::Deserialize)]
    struct Warning {
        project: String,
        file: String,
        rule: String,
        rank: u8,
        actionable: u8,
    }
    for name in ["warnings_closed_vs_suppressed", "warnings_closed_vs_open"] {
        let mut reader =
            csv::Reader::from_path(format!("{}/data/decisions/{name}.csv", shared())).unwrap();
        let mut events = Vec::new();
        for (id, warning) in reader.deserialize().enumerate() {
            let Warning { project, file, rule, rank, actionable } = warning.unwrap();
            // FindBugs' own four groups of ranks.
            let severity = ["critical", "high", "medium", "low"][usize::from(rank / 5).min(3)];
            let status = ["dismissed", "resolved"][usize::from(actionable)];
            events.push(json!({ "type": "finding", "repo": project, "findingId": id, "time": at_hour(0), "title": rule, "category": rule, "severity": severity, "filePath": file }));
            events.push(json!({ "type": "finding_status", "repo": project, "findingId": id, "time": at_hour(999), "status": status, "dismissedReason": "left", "resolvedByIssueId": "1" }));
        }
        events.sort_by_key(|it| (it["repo"].to_string(), it["type"] != "finding"));
        check(name, &events, "repository");
    }
}
