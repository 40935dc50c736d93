//! Tests on real data that is not part of the project. `PORTENT_SHARED_DIR` says where it is.

mod answers;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::command::{Shell, pipe};
use crate::support::{column, parse_lines};

fn shared() -> String {
    std::env::var("PORTENT_SHARED_DIR").expect("PORTENT_SHARED_DIR")
}

/// Real issues from SWE-bench Verified, each followed by the outcomes of real agents.
fn swe_bench() -> Vec<Value> {
    let shared = shared();
    let mut events = Command::new("python3");
    events.args([
        format!("{shared}/tools/acceptance.py"),
        "events".into(),
        format!("{shared}/data/swe-bench"),
    ]);
    parse_lines(&pipe(&mut events, Vec::new()).succeeded())
}

#[test]
#[ignore = "needs the shared data"]
fn real_issues_are_all_taken_and_only_some_go_to_a_person() {
    let (shell, events) = (Shell::new(), swe_bench());
    shell.ingest(&events).succeeded();
    assert_eq!(shell.rows("status")[0]["events"], events.len());
    let issues = shell.rows("issues");
    assert_eq!(issues.len(), events.iter().filter(|event| event["type"] == "work_item").count());
    let escalated = issues.iter().filter(|issue| issue["action"] == "needs-human").count();
    assert!((1..issues.len() / 2).contains(&escalated), "{escalated} of {}", issues.len());
}

#[test]
#[ignore = "needs the shared data and a broker"]
fn real_events_through_the_broker_give_the_outputs_of_embedded_mode() {
    crate::kafka::assert_same_as_embedded(&swe_bench());
}

#[test]
#[ignore = "needs the shared data"]
fn every_real_tracker_file_gives_its_events() {
    let expected = [
        ("trackers/github/gh-issue-list.labels.json", "13 work_item"),
        ("trackers/github/gh-issue-list.utf16.json", "13 closed, 3 work_item"),
        ("trackers/github/rest.issues.page.json", "14 closed, 16 closed pull request"),
        ("trackers/github/webhook.issues.deleted.json", "1 issue_closed"),
        ("trackers/github/webhook.issues.labeled.json", "1 work_item"),
        ("trackers/github/webhook.issues.opened.json", "1 work_item"),
        ("trackers/github/webhook.issues.opened.with-empty-body.json", "1 work_item"),
        ("trackers/github/webhook.pull_request.closed.json", "1 closed pull request"),
        (
            "trackers/github/webhook.pull_request.opened.with-null-body.json",
            "1 work_item pull request",
        ),
        (
            "trackers/github/webhook.workflow_job.completed.failure.with-organization.json",
            "1 failure, 1 metric",
        ),
        ("trackers/github/webhook.workflow_run.completed.json", "1 metric"),
        // It has a resolution left from an earlier life, and its status is To Do.
        ("trackers/jira/agile.search.json", "1 work_item"),
        ("trackers/jira/export.csv", "10 closed, 12 work_item"),
        ("trackers/jira/v2.issue.json", "1 work_item"),
        ("trackers/jira/v3.search.json", "3 closed, 15 work_item"),
        ("trackers/jira/webhook.cloud-issue-created-many-fields.json", "1 work_item"),
        ("trackers/jira/webhook.issue-deleted.json", "1 issue_closed"),
        ("trackers/jira/webhook.server-issue-updated-closed.json", "1 closed"),
        ("trackers/linear/export.csv", "2 closed, 4 work_item"),
        ("trackers/linear/graphql.issue-nodes.json", "53 closed, 7 work_item"),
        ("trackers/linear/webhook.issue_create_complex.json", "1 work_item"),
        ("trackers/linear/webhook.issue_remove.json", "1 issue_closed"),
        ("trackers/linear/webhook.issue_update.json", "1 work_item"),
        ("sarif/junit/jest.xml", "2 failure, 4 metric"),
        ("sarif/junit/pytest-horovod.xml", "1 failure, 4 metric"),
        ("sarif/junit/scalatest.xml", "4 metric"),
    ];
    for (file, events) in expected {
        let (shell, mut counts) = (Shell::new(), BTreeMap::<_, u32>::new());
        shell.text(&format!("ingest --repo acme/shop {}/data/{file}", shared()));
        // Any payload that has GitHub's id for its repository gives a rename too.
        for event in shell.rows("log").into_iter().filter(|it| it["type"] != "rename") {
            let kind =
                if event["closed"] == true { "closed" } else { event["type"].as_str().unwrap() };
            *counts
                .entry(
                    kind.to_owned()
                        + if event["isPullRequest"] == true { " pull request" } else { "" },
                )
                .or_default() += 1;
        }
        assert_eq!(
            Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", "),
            events,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs the shared data"]
fn the_sample_graph_has_every_importer_in_a_blast_radius_and_gives_the_sample_profiles() {
    let (shell, sample) = (Shell::new(), format!("{}/reference/harness", shared()));
    shell.text(&format!("graph import {sample}/graph --repo acme/shop"));
    let edges =
        parse_lines(&std::fs::read_to_string(format!("{sample}/graph/graph.json")).unwrap());
    let importers = column(
        edges.iter().filter(|it| it["type"] == "imports" && it["to"] == "file:src/types.ts"),
        "from",
    );
    let reached = shell.rows("graph blast-radius src/types.ts");
    assert_eq!(importers.iter().filter(|file| column(&reached, "node").contains(file)).count(), 45);

    shell.write("harness.toml", "profile = 'harness'");
    shell.text(&format!(
        "graph import {sample}/graph --repo acme/shop --data-dir harness --config harness.toml"
    ));
    let file = std::fs::read(format!("{sample}/specialization-profiles.json")).unwrap();
    let exported = shell.rows("profiles export - --data-dir harness").remove(0);
    for (persona, theirs) in
        serde_json::from_slice::<Value>(&file).unwrap()["profiles"].as_object().unwrap()
    {
        for key in ["strengths", "weaknesses"] {
            let systems = |profile: &Value| {
                column(profile[key].as_array().unwrap(), "systemNodeId").join(" ")
            };
            assert_eq!(systems(&exported["profiles"][persona]), systems(theirs));
        }
    }
}

/// `PORTENT_DJANGO_DIR` holds the code of Django 3.1, from the middle of the issues' years.
#[test]
#[ignore = "needs the shared data and Django's source"]
fn most_django_issues_are_traced_to_a_file_that_their_fix_changed() {
    let (shell, django) =
        (Shell::new(), std::env::var("PORTENT_DJANGO_DIR").expect("PORTENT_DJANGO_DIR"));
    shell.text(&format!("graph scan {django} --repo django/django"));
    let mut issues = parse_lines(
        &std::fs::read_to_string(format!("{}/data/swe-bench/issues.jsonl", shared())).unwrap(),
    );
    issues.retain(|issue| issue["repo"] == "django/django");
    let item = |it: &Value| json!({ "type": "work_item", "repo": it["repo"], "issueId": it["id"], "title": it["title"], "body": it["body"] });
    let mut assessments =
        parse_lines(&shell.ingest(&Vec::from_iter(issues.iter().map(item))).succeeded());
    assessments.retain(|output| output["type"] == "assessment");

    let (mut first, mut any, mut all, mut predicted) = (0, 0, 0, 0);
    for (issue, assessment) in issues.iter().zip(&assessments) {
        let systems = assessment["systems"].as_array().unwrap();
        let changed = Vec::from_iter(
            issue["changedFiles"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!(format!("file:{}", it.as_str().unwrap()))),
        );
        first += usize::from(systems.first().is_some_and(|it| changed.contains(it)));
        any += usize::from(changed.iter().any(|it| systems.contains(it)));
        all += usize::from(changed.iter().all(|it| systems.contains(it)));
        predicted += systems.len();
    }
    let escalated = assessments.iter().filter(|it| it["action"] == "needs-human").count();
    println!(
        "{} issues, {predicted} systems: a changed file is first for {first}, among them for {any}, and all are for {all}; {escalated} go to a person",
        issues.len()
    );
    assert!(any * 2 > issues.len() && escalated * 2 < issues.len());
}

#[test]
#[ignore = "needs the shared data"]
fn each_real_sarif_result_is_one_finding_however_often_it_is_imported() {
    let moved = regex::Regex::new(r#"("startLine": *)(\d+)"#).unwrap();
    for (file, results, suppressed) in [
        ("clippy", 46, 0),
        ("codeql-python", 15, 0),
        ("eslint", 202, 161),
        ("multi-run-pmd-eslint-regex", 13, 0),
        ("roslyn", 6, 1),
        ("ruff", 3, 0),
        ("semgrep", 159, 0),
    ] {
        let (shell, path) = (Shell::new(), format!("{}/data/sarif/{file}.sarif", shared()));
        shell.write(
            "next.sarif",
            &*moved.replace_all(&std::fs::read_to_string(&path).unwrap(), "${1}${2}0"),
        );
        for source in [&path, &path, "next.sarif", "export.sarif"] {
            shell.text(&format!("ingest --repo acme/shop {source}"));
            let counts = ["", " --status dismissed", " --status resolved"]
                .map(|flag| shell.rows(&format!("findings{flag}")).len());
            assert_eq!(counts, [results, suppressed, 0], "{file}: {source}");
            shell.write("export.sarif", shell.text("findings --sarif"));
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn real_costs_are_predicted_far_better_than_by_the_last_twenty_and_lie_in_their_intervals() {
    let priced = Vec::from_iter(swe_bench().into_iter().filter(|it| it["costUsd"].is_number()));
    let (ratio, held) = crate::learning::grade_costs(&priced);
    println!("{} costs: {ratio:.3} times the error, {held:.3} in their intervals", priced.len());
    assert!(ratio <= 0.65 && (0.75..=0.85).contains(&held));
}
