//! `evaluate`.

use serde_json::json;

use crate::planning::chance;
use crate::support::command::Shell;
use crate::support::events::{item, outcome};
use crate::support::generated::{corpus, result};
use crate::support::released::{answer, shell_with};
use crate::support::{assert_has, column, json_lines, parse_lines};

#[test]
fn the_journals_grade_is_that_of_the_chances_that_were_given() {
    let shell = Shell::new();
    let has_won = |n: usize| !n.is_multiple_of(4);
    let issue = |n: usize| {
        let (id, place) = (
            n.to_string(),
            json!({ "candidatePersonas": ["a"], "files": [format!("m{}/a.py", n % 2)] }),
        );
        [item(&id, place), outcome(&id, "a", result(has_won(n)), json!({}))]
    };
    let outputs = parse_lines(&shell.ingest(&Vec::from_iter((0..40).flat_map(issue))).succeeded());
    let said = outputs.iter().filter(|it| it["type"] == "assessment").map(|it| chance(it, "a"));
    let brier =
        said.enumerate().map(|(n, chance)| (chance - f64::from(has_won(n))).powi(2)).sum::<f64>()
            / 40.0;

    let rows = shell.rows("evaluate");
    assert_eq!(column(&rows, "model"), ["portent", "persona_rate"]);
    assert!((rows[0]["brier"].as_f64().unwrap() - brier).abs() < 0.001);
    assert!(
        shell.text("evaluate").starts_with("The chances cannot be judged yet: too little data")
    );
}

#[test]
fn what_an_earlier_release_said_is_what_is_graded() {
    let (shell, answers) = (shell_with("every-type/data"), "every-type/answers.jsonl");
    let assessments = Vec::from_iter(
        answer(answers, "outputs")
            .into_iter()
            .filter(|it| it["workspace"] == "default" && it["type"] == "assessment"),
    );
    let first_attempts = || {
        let row = shell.rows("evaluate").remove(0);
        let cases = row["cases"].as_f64().unwrap();
        (cases, cases * row["brier"].as_f64().unwrap())
    };
    let issues = shell.rows("issues");
    let untried = issues
        .iter()
        .find(|it| it["state"] == "open" && it["successes"] == 0 && it["failures"] == 0)
        .unwrap();
    let said =
        &assessments.iter().rfind(|it| it["issueId"] == untried["issueId"]).unwrap()["personas"][0];
    let before = first_attempts();
    shell
        .ingest(&[outcome(
            untried["issueId"].as_str().unwrap(),
            said["persona"].as_str().unwrap(),
            "failure",
            json!({}),
        )])
        .succeeded();
    std::fs::remove_dir_all(shell.path(".portent/projections")).unwrap();
    let after = first_attempts();
    assert_eq!(after.0, before.0 + 1.0);
    assert!(
        ((after.1 - before.1).sqrt() - said["successProbability"].as_f64().unwrap()).abs() < 0.003
    );
}

#[test]
fn a_corpus_is_split_so_that_what_holds_in_one_repository_alone_earns_nothing() {
    let shell = Shell::new();
    let mut rows =
        corpus(1, "failure_related", &[("ours", "related"), ("theirs", "unrelated")], 1.0);
    let verdict = |rows: &[_], split: &str| {
        shell.write("corpus.jsonl", json_lines(rows));
        let graded = shell.rows(&format!("evaluate corpus.jsonl --split {split}"));
        assert_eq!(column(&graded, "model"), ["portent", "refitted", "base_rate"]);
        graded[1]["accuracy"].as_f64().unwrap()
    };
    assert_eq!(verdict(&rows, "auto"), 1.0);
    for row in &mut rows {
        row["request"]["evidence"][0]["feature"] =
            json!(format!("{}{}", row["repo_id"], row["label"]));
    }
    assert!(verdict(&rows, "auto") < 0.65 && verdict(&rows, "time") > 0.8);
}

#[test]
fn a_bad_row_is_named_and_nothing_is_graded() {
    let (shell, mut rows) =
        (Shell::new(), corpus(2, "failure_related", &[("code_error", "related")], 1.0));
    rows[4]["label"] = json!("maybe");
    shell.write("corpus.jsonl", json_lines(&rows));
    let ran = shell.run("evaluate corpus.jsonl");
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
    assert_has(&ran.stderr, "corpus.jsonl:5: label: \"maybe\" is not one of: related, unrelated");
}

#[test]
fn the_report_stands_alone_and_keeps_names_as_text() {
    let shell = Shell::new();
    shell.write(
        "<i>.jsonl",
        json_lines(&corpus(
            3,
            "failure_related",
            &[("code_error", "related"), ("passed_on_rerun", "unrelated")],
            0.7,
        )),
    );
    shell.text("evaluate <i>.jsonl --html report.html");
    let page = shell.read("report.html");
    assert_eq!((page.matches("<svg").count(), page.matches("<polyline").count()), (1, 3));
    assert_has(&page, "&lt;i&gt;.jsonl");
    assert_has(&page, "failure-related-seed-1, is unfitted");
    assert!(["<i>", "<script", "src=", "href=", "url("].iter().all(|it| !page.contains(it)));
}
