//! What the code graph adds to an assessment, and how it and the profiles are exchanged.

use portent::processors::query::{FindSystems, GetBlastRadius};
use serde_json::{Value, json};

use crate::support::checkout::{Checkout, shop};
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, item, outcome, settings};
use crate::support::{assert_close, assert_has, column};

fn scanned(checkout: &Checkout) -> Driver {
    let driver = Driver::embedded();
    driver.send(&checkout.events());
    driver
}

#[test]
fn the_blast_radius_is_each_dependent_file_once_by_its_likeliest_path() {
    let filter = GetBlastRadius(FindSystems {
        repo: Some(REPO.into()),
        system: vec!["Money".into(), "shop/money.py".into()],
    });
    let rows = scanned(&shop()).query(filter);
    let direct = ["file:shop/cart/total.py", "file:shop/cart/utils.py", "file:shop/till/utils.py"];
    assert_eq!(
        column(&rows, "node"),
        [&direct[..], &["file:shop/till/receipt.py", "file:tests/test_total.py"]].concat()
    );
    assert_close(&rows[0]["probability"], 0.525);
    assert_close(&rows[3]["probability"], 0.525 * 0.525);
}

#[test]
fn an_assessment_has_a_structural_score_an_owner_and_a_simulation() {
    let assessment = scanned(&shop())
        .assess(item("1", json!({ "files": ["shop/money.py", "shop/cart/total.py"], "body": "" })));
    let radius = json!({ "services": 0, "modules": 2, "filesEstimated": 4, "filesLikely": 4, "testFilesAffected": 1, "truncated": false });
    assert_eq!(assessment["score"]["blastRadius"], radius);
    assert_close(&assessment["score"]["dimensions"]["structural"], 4.0 * 0.525 / 100.0);
    let total = &assessment["spec"]["affectedSystems"][1];
    assert_eq!([&total["owner"], &total["testCoverage"]], [&json!("@acme/carts"), &json!(1)]);
    assert_eq!([&assessment["basis"], &assessment["simulation"]["tier"]], ["static", "graph-only"]);
    assert_eq!(assessment["simulation"]["testGaps"], json!(["No test imports shop/money.py."]));
}

#[test]
fn a_hub_raises_a_concern_and_a_walk_that_is_cut_short_says_so() {
    let users = (0..40).map(|number| (format!("user{number}.py"), "import hub".to_owned()));
    let driver =
        scanned(&Checkout::of(&Vec::from_iter(users.chain([("hub.py".into(), String::new())]))));
    let assess = || driver.assess(item("1", json!({ "files": ["hub.py"] })));
    assert_has(
        assess()["signals"][0]["reason"].as_str().unwrap(),
        "40 files depend directly on file:hub.py",
    );
    driver.send(&[settings("cascade.max_steps = 30")]);
    let assessment = assess();
    assert_eq!(assessment["score"]["blastRadius"]["truncated"], true);
    assert_has(assessment["score"]["reasoning"][0].as_str().unwrap(), "at least 29 files");
}

#[test]
fn paths_symbols_and_stack_traces_lead_to_their_files() {
    let checkout = shop();
    checkout.write("web/src/pay.ts", "export function pay() {}");
    checkout.write("java/com/acme/Tax.java", "package com.acme; class Tax { void apply() {} }");
    checkout.write("core/src/ledger.rs", "fn post() {}");
    let driver = scanned(&checkout);
    let python = "Traceback (most recent call last):\n  File \"/srv/app/shop/till/receipt.py\", line 3, in render\n    fetch_rate()\n  \
        File \"/srv/app/shop/money.py\", line 2, in round_cents\n  File \"/usr/lib/site-packages/other/shop/rates.py\", line 1, in x";
    for (text, expected) in [
        ("See cart/utils.py for it.", "file:shop/cart/utils.py"),
        ("See C:\\work\\shop\\shop\\rates.py for it.", "file:shop/rates.py"),
        (
            "See https://github.com/acme/shop/blob/main/shop/rates.py#L1 for it.",
            "file:shop/rates.py",
        ),
        ("See https://github.com/other/repo/blob/main/shop/rates.py for it.", ""),
        ("It fails in `Money.round_cents` somehow.", "file:shop/money.py"),
        ("It fails in shop.till.utils somehow.", "file:shop/till/utils.py"),
        ("It fails in myproject/models.py and `unknown_thing`.", ""),
        (python, "file:shop/money.py file:shop/till/receipt.py"),
        (
            "Error: no\n    at pay (/home/ci/web/src/pay.ts:1:9)\n    at run (node:internal/main.js:3:1)",
            "file:web/src/pay.ts",
        ),
        (
            "\tat java.base/java.util.List.of(List.java:1)\n\tat com.acme.Tax.apply(Tax.java:12)",
            "file:java/com/acme/Tax.java",
        ),
        ("thread 'main' panicked at core/src/ledger.rs:1:4:", "file:core/src/ledger.rs"),
    ] {
        let assessment = driver.assess(item("1", json!({ "title": "It is wrong", "body": text })));
        let systems: Vec<String> = serde_json::from_value(assessment["systems"].clone()).unwrap();
        assert_eq!(systems.join(" "), expected, "{text}");
    }
    let traced = driver.assess(item("1", json!({ "title": "It is wrong", "body": python })));
    assert_eq!(
        traced["spec"]["affectedSystems"][0]["symbols"],
        json!(["method:shop/money.py:Money.round_cents"])
    );
}

/// Four weak records and one strong, of one persona.
fn history() -> Vec<Value> {
    let attempt = |(hour, (file, result)): (i64, (&str, &str))| {
        outcome(
            "1",
            "small",
            result,
            json!({ "outcomeId": format!("o{hour}"), "files": [file], "time": at_hour(hour), "taskType": "bugfix" }),
        )
    };
    let results = [("shop/money.py", "failure"), ("shop/cart/total.py", "failure")]
        .into_iter()
        .chain([("tests/test_total.py", "success"); 6]);
    (0..).zip(results).map(attempt).collect()
}

#[test]
fn explain_shows_the_evidence_and_reassess_takes_a_new_graph_into_account() {
    let shell = Shell::new();
    shell
        .ingest(
            &[
                history(),
                vec![item(
                    "7",
                    json!({ "title": "`round_cents` is \u{1b}[31mwrong", "time": at_hour(9) }),
                )],
            ]
            .concat(),
        )
        .succeeded();
    assert_has(&shell.text("explain 7"), "there is no code graph");
    shell.ingest(&shop().events()).succeeded();
    assert_eq!(shell.rows("reassess --all")[0]["systems"][0], "file:shop/money.py");
    let page = shell.text("explain Acme/Shop#7");
    for part in [
        "(57%; symbol: round_cents)",
        "file:shop/till/utils.py",
        "file:shop/money.py: 0 succeeded and 1 failed",
        "Personas on these systems",
    ] {
        assert_has(&page, part);
    }
    assert!(!page.contains('\u{1b}'));
    assert_eq!([shell.run("explain 8").status, shell.run("reassess 8").status], [2, 2]);
}

#[test]
fn an_exported_graph_imports_whole_with_its_outcomes_and_only_once() {
    let shell = Shell::new();
    shell.ingest(&[shop().events(), history()].concat()).succeeded();
    shell.text("graph export .harness/graph");
    assert_has(&shell.run("graph export .harness/graph").stderr, "--force");
    assert_eq!(
        shell.read(".harness/graph/graph.json").matches("outcome_of").count(),
        history().len()
    );
    for _ in 0..2 {
        shell.text("graph import --repo acme/shop --data-dir copy");
    }
    for view in ["specialization", "failure-rates", "graph blast-radius shop/money.py"] {
        assert_eq!(shell.rows(&format!("{view} --data-dir copy")), shell.rows(view), "{view}");
    }

    let lines = shell.read(".harness/graph/graph.json");
    shell.write(".harness/graph/graph.json", lines.replacen("\n", "\n{\"kind\":\n", 1));
    let broken = shell.run("graph import --repo acme/shop --data-dir copy");
    assert_eq!(broken.status, 2);
    assert_has(&broken.stderr, "graph.json: line 2: not valid JSON");
    assert_eq!(
        shell.rows("graph stats --data-dir copy")[0]["files"],
        11,
        "a graph that fails to load must not replace a good one"
    );
}

#[test]
fn imported_profiles_export_as_they_were_and_stand_in_until_there_are_outcomes() {
    let shell = Shell::new();
    shell.ingest(&history()).succeeded();
    let profile = shell.rows("profiles").remove(0);
    assert_eq!(
        column(profile["strengths"].as_array().unwrap(), "system"),
        ["file:tests/test_total.py", "module:tests"]
    );
    assert_eq!(column(profile["weaknesses"].as_array().unwrap(), "system")[0], "module:shop");
    shell.text("profiles export");
    shell.text("profiles import --repo acme/shop --data-dir copy");
    let entries = |data| {
        shell.rows(&format!("profiles export - --data-dir {data}"))[0]["profiles"]["small"]["entries"].clone()
    };
    assert_eq!(entries("copy"), entries(".portent"));

    let ranked = |data| {
        shell
            .rows(&format!("recommend --repo acme/shop --system module:tests --data-dir {data}"))
            .remove(0)
    };
    assert_eq!(ranked("copy")["weightedScore"], ranked(".portent")["weightedScore"]);
    shell.write("new.jsonl", item("3", json!({ "files": ["tests/new.py"] })).to_string());
    assert!(
        shell.rows("ingest new.jsonl --data-dir copy")[0]["personas"][0]["successProbability"]
            .as_f64()
            > Some(0.53)
    );
    shell.write(
        "one.jsonl",
        outcome("2", "small", "failure", json!({ "files": ["tests/new.py"] })).to_string(),
    );
    shell.text("ingest one.jsonl --data-dir copy");
    assert_eq!(ranked("copy")["totalSamples"], 1);
}
