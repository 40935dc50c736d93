//! The six decisions: the seed packs, the safety rules, the evidence that Portent adds, and labels.

use std::collections::BTreeSet;

use portent::events::Family;
use portent::processors::decisions::seed_pack;
use portent::processors::query::ListDecisions;
use serde_json::{Value, json};

use crate::support::checkout::shop;
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, finding, finding_status, item, outcome, with};
use crate::support::{assert_has, column, json_lines, parse_lines};

/// The evidence gets the ids e1, e2 and so on.
pub fn request(decision: &str, context: Value, evidence: &[(&str, f64)]) -> Value {
    let entry = |(number, &(feature, value))| json!({ "id": format!("e{number}"), "kind": "test", "feature": feature, "value": value });
    json!({ "schema": "vg.decision.request.v1", "decision": decision, "context": context, "evidence": Vec::from_iter((1..).zip(evidence).map(entry)) })
}

fn ask(driver: &Driver, decision: &str, context: Value, evidence: &[(&str, f64)]) -> Value {
    let event = with(
        request(decision, context, evidence),
        json!({ "type": "decision_request", "repo": REPO }),
    );
    driver.send(&[event]).remove(0)["result"].take()
}

fn reasons(result: &Value) -> String {
    Vec::from_iter(result["reasonCodes"].as_array().unwrap().iter().filter_map(Value::as_str))
        .join(" ")
}

fn decide(requests: &[Value]) -> String {
    let shell = Shell::new();
    shell.write("requests.jsonl", json_lines(requests));
    let text = shell.text("decide requests.jsonl");
    assert!(!shell.path(".portent").exists());
    text
}

/// The figures are those published for Vibgrate's Decision Engine.
#[test]
fn the_seed_packs_give_the_six_worked_examples() {
    let examples: [(_, &[_], &[f64], _); 6] = [
        (
            "task_complexity",
            &["migration_indicator", "architecture_boundaries_crossed"],
            &[0.0119, 0.1078, 0.8803],
            "forge high e2 e1",
        ),
        (
            "failure_related",
            &["stack_symbol_in_impact", "failing_test_covers_changed_symbol"],
            &[0.9837, 0.0163],
            "related high e1 e2",
        ),
        (
            "repair_action",
            &["capsule_stale"],
            &[0.2123, 0.577, 0.0707, 0.0639, 0.0474, 0.0287],
            "refresh_capsule low e1",
        ),
        (
            "completion_confidence",
            &["tests_passed_ratio", "protected_findings_present"],
            &[0.0037, 0.9963],
            "incomplete high e1 e2",
        ),
        (
            "finding_attention",
            &["severity_score", "exploit_maturity_score"],
            &[0.7516, 0.1518, 0.092, 0.0046],
            "immediate medium e1 e2",
        ),
        (
            "architecture_fallback",
            &["role_hint_authenticate", "haile_abstained"],
            &[0.8007, 0.0399, 0.0399, 0.0399, 0.0399, 0.0399],
            "authenticate high e2 e1",
        ),
    ];
    let text = decide(&examples.map(|(decision, features, ..)| {
        request(decision, json!({}), &Vec::from_iter(features.iter().map(|&it| (it, 1.0))))
    }));
    for (result, (.., probabilities, summary)) in parse_lines(&text).iter().zip(examples) {
        assert_eq!(
            Vec::from_iter(
                result["probabilities"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["probability"].clone())
            ),
            probabilities
        );
        let words = [&result["selected"], &result["band"]]
            .into_iter()
            .chain(result["evidenceRefs"].as_array().unwrap());
        assert_eq!(Vec::from_iter(words.filter_map(Value::as_str)).join(" "), summary);
    }
    assert_has(
        &text,
        r#""reasonCodes":["haile_abstained_fallback_engaged","role_hint_authenticate"]"#,
    );
    assert_eq!(
        text.lines().nth(3).unwrap(),
        concat!(
            r#"{"schema":"vg.decision.result.v1","decision":"completion_confidence","primitive":"binary","selected":"incomplete","#,
            r#""probabilities":[{"id":"complete","probability":0.0037},{"id":"incomplete","probability":0.9963}],"confidence":0.9963,"#,
            r#""band":"high","abstain":false,"reasonCodes":["tests_passed_ratio","protected_findings_present"],"evidenceRefs":["e1","e2"],"#,
            r#""calibrationId":"completion-confidence-seed-1","source":"decision"}"#
        )
    );
}

#[test]
fn every_option_can_win_and_each_family_has_an_example_that_runs() {
    let driver = Driver::embedded();
    for &family in Family::ALL {
        let names: Vec<_> = seed_pack(family).features.iter().map(|it| it.name.as_str()).collect();
        let answer = |&name: &&str| {
            ask(&driver, family.as_str(), json!({}), &[(name, 1.0), ("haile_abstained", 1.0)])
        };
        let mut results: Vec<_> = names.iter().map(answer).collect();
        results.push(ask(&driver, family.as_str(), json!({}), &[("severity_score", 0.1)]));
        let winners = BTreeSet::from_iter(column(
            results.iter().filter(|it| it["abstain"] == false),
            "selected",
        ));
        assert_eq!(winners, family.options().iter().copied().collect());
    }
    let results = Shell::new()
        .rows(&format!("decide {}/examples/decisions.jsonl", env!("CARGO_MANIFEST_DIR")));
    assert_eq!(
        column(&results, "selected"),
        ["spark", "unrelated", "escalate_reasoning", "complete", "defer", "persist"]
    );
}

#[test]
fn order_repeats_unknown_features_and_values_out_of_range_change_no_byte() {
    let plain =
        request("finding_attention", json!({}), &[("severity_score", 1.0), ("in_test_code", 0.3)]);
    let evidence = [
        ("severity_score", 7.0),
        ("in_test_code", 0.3),
        ("severity_score", 1.0),
        ("in_test_code", 0.1),
        ("unheard_of", 1.0),
        ("blocks_progress", -2.0),
    ];
    let mut noisy = request("finding_attention", json!({ "callersOwn": [1] }), &evidence);
    noisy["evidence"][2]["value"] = json!(true);
    noisy["evidence"].as_array_mut().unwrap().reverse();
    assert_eq!(decide(&[plain]), decide(&[noisy]));
}

#[test]
fn it_abstains_with_no_evidence_or_too_little_and_still_ranks() {
    let driver = Driver::embedded();
    let empty = ask(&driver, "repair_action", json!({}), &[("unheard_of", 1.0)]);
    assert_eq!(
        (column([&empty], "band"), column([&empty], "selected"), reasons(&empty)),
        (vec!["abstain"], vec!["retry_local_repair"], "no_evidence".into())
    );
    assert_eq!(ask(&driver, "failure_related", json!({}), &[("code_error", 0.1)])["abstain"], true);
}

#[test]
fn a_rejected_request_gets_null_and_a_reason_and_spoils_no_other() {
    let (shell, good) =
        (Shell::new(), request("repair_action", json!({}), &[("capsule_stale", 1.0)]));
    let faults = [
        (json!({ "schema": "v2" }), "schema: must be"),
        (json!({ "decision": "lunch" }), "decision: \"lunch\" is not one of"),
        (json!({ "evidence": null }), "evidence: must be a list"),
        (json!({ "context": { "files": 3 } }), "context: files: must be a list"),
        (
            json!({ "evidence": [{ "id": "a", "kind": "test", "feature": "f", "value": "1" }] }),
            "evidence: entry 1 value: must be true, false or a number",
        ),
        (
            json!({ "evidence": [{ "kind": "test", "feature": "f", "value": 1 }] }),
            "evidence: entry 1 id: is required",
        ),
    ];
    shell.write(
        "in.jsonl",
        json_lines(&Vec::from_iter(
            faults.iter().map(|it| with(good.clone(), it.0.clone())).chain([good.clone()]),
        )),
    );
    let ran = shell.run("decide in.jsonl");
    assert_eq!((ran.status, ran.stdout), (1, "null\n".repeat(faults.len()) + &decide(&[good])));
    (1..).zip(faults).for_each(|(line, (_, reason))| {
        assert_has(&ran.stderr, &format!("in.jsonl:{line}: {reason}"))
    });
}

#[test]
fn no_pack_can_break_a_safety_rule() {
    let driver = Driver::embedded();
    let reckless = |&family: &Family| {
        let mut pack = seed_pack(family).clone();
        pack.bias[0] = 100.0;
        pack
    };
    driver.send(&[json!({ "type": "calibration", "calibrationId": "reckless", "packs": Vec::from_iter(Family::ALL.iter().map(reckless)) })]);
    driver.send(&[finding("f", "critical", json!({ "issueId": "7" }))]);
    let passed = ("tests_passed_ratio", 1.0);
    let cases: [(_, _, &[_], _); 10] = [
        ("completion_confidence", json!({}), &[passed], "complete high"),
        (
            "completion_confidence",
            json!({}),
            &[passed, ("tests_passed_ratio", 0.99)],
            "incomplete high",
        ),
        (
            "completion_confidence",
            json!({}),
            &[passed, ("failing_tests_present", 1.0)],
            "incomplete high",
        ),
        (
            "completion_confidence",
            json!({ "issueId": 7 }),
            &[passed, ("protected_findings_present", 0.0)],
            "incomplete high",
        ),
        (
            "repair_action",
            json!({ "repairRounds": 1, "maxRepairRounds": 2 }),
            &[],
            "retry_local_repair high",
        ),
        (
            "repair_action",
            json!({ "repairRounds": 2, "maxRepairRounds": 2 }),
            &[],
            "ask_human high",
        ),
        ("repair_action", json!({ "maxRepairRounds": 0 }), &[], "ask_human high"),
        ("repair_action", json!({}), &[("repair_rounds_exhausted", 1.0)], "ask_human high"),
        (
            "architecture_fallback",
            json!({}),
            &[("role_hint_authenticate", 1.0), ("haile_abstained", 0.0)],
            "authenticate abstain",
        ),
        ("task_complexity", json!({ "mode": "forge" }), &[("small_change", 1.0)], "spark abstain"),
    ];
    for (decision, context, evidence, expected) in cases {
        let result = ask(&driver, decision, context, evidence);
        assert_eq!(
            [column([&result], "selected"), column([&result], "band")].concat().join(" "),
            expected,
            "{result}"
        );
    }
}

#[test]
fn the_graph_says_whether_a_failure_is_within_a_changes_reach() {
    let driver = Driver::embedded();
    driver.send(&shop().events());
    let of = |changed| {
        ask(
            &driver,
            "failure_related",
            json!({ "files": [changed], "filePath": "tests/test_total.py", "message": "File \"/ci/shop/cart/total.py\", line 2" }),
            &[],
        )
    };
    assert_eq!(
        reasons(&of("shop/money.py")),
        "stack_symbol_in_impact failing_test_covers_changed_symbol"
    );
    assert_eq!(reasons(&of("shop/till/utils.py")), "failure_outside_impact");
    assert_eq!(
        reasons(&ask(&driver, "task_complexity", json!({ "files": ["shop/money.py"] }), &[])),
        "wide_impact"
    );
    assert_eq!(
        reasons(&ask(
            &driver,
            "completion_confidence",
            json!({ "files": ["shop/till/utils.py"] }),
            &[]
        )),
        "untested_change"
    );
}

#[test]
fn a_failure_seen_on_other_changes_points_away_from_this_one() {
    let driver = Driver::embedded();
    let failure = |branch: &str, port: u32| json!({ "type": "failure", "repo": REPO, "stage": "unit", "name": "pays", "branch": branch, "commit": port, "message": format!("Error: port {port} is taken") });
    let of = |message| {
        ask(
            &driver,
            "failure_related",
            json!({ "test": "pays", "branch": "mine", "message": message }),
            &[],
        )
    };
    driver.send(&[failure("mine", 1), failure("mine", 2)]);
    assert_eq!(reasons(&of("Error: port 3 is taken")), "no_evidence");
    driver.send(&[failure("theirs", 4), failure("main", 5)]);
    let again = of("Error: port 6 is taken");
    assert_eq!(
        (reasons(&again), &again["selected"]),
        ("error_seen_on_other_changes test_failed_on_other_changes".into(), &json!("unrelated"))
    );
    assert_eq!(
        reasons(&of("Error: port 6 is taken\nError: the total is wrong")),
        "test_failed_on_other_changes"
    );
}

#[test]
fn what_becomes_of_findings_labels_them_and_moves_their_rule() {
    let driver = Driver::embedded();
    let found = |id| finding(id, "medium", json!({ "category": "shadowing", "time": at_hour(0) }));
    let dismissed =
        |id| finding_status(id, "dismissed", json!({ "dismissedReason": "on purpose" }));
    let resolved = |id, hour| {
        finding_status(id, "resolved", json!({ "resolvedByIssueId": "1", "time": at_hour(hour) }))
    };
    driver.send(&["a", "b", "c", "d", "e", "f", "g", "h"].map(found));
    assert_eq!(
        reasons(&ask(&driver, "finding_attention", json!({ "findingId": "h" }), &[])),
        "severity_score"
    );
    driver.send(&[
        resolved("a", 2),
        resolved("b", 99),
        dismissed("c"),
        dismissed("d"),
        dismissed("e"),
        dismissed("f"),
        dismissed("g"),
    ]);
    assert_eq!(
        column(driver.view::<ListDecisions>().iter().rev().take(3), "label"),
        ["immediate", "review", "defer"]
    );
    assert_eq!(
        reasons(&ask(&driver, "finding_attention", json!({ "findingId": "h" }), &[])),
        "severity_score rule_often_dismissed rule_dismissed_here"
    );
}

#[test]
fn an_outcome_labels_a_claim_of_completion_and_an_operators_word_stands() {
    let driver = Driver::embedded();
    let label = || column(&driver.view::<ListDecisions>(), "label").concat();
    let claim = json!({ "type": "decision_request", "id": "claim", "repo": REPO, "decision": "completion_confidence", "context": { "issueId": "1" } });
    let merged = |hour| {
        outcome(
            "1",
            "small",
            "success",
            json!({ "outcomeId": "o", "changeIds": [format!("pr:{hour}")], "time": at_hour(hour) }),
        )
    };
    driver.send(&[
        item("1", json!({})),
        claim,
        merged(1),
        outcome("1", "large", "failure", json!({})),
    ]);
    assert_eq!(label(), "complete");
    driver.send(&[json!({ "type": "revert", "repo": REPO, "changeId": "pr:1" })]);
    assert_eq!(label(), "incomplete");
    let stated =
        |label| [json!({ "type": "decision_label", "requestId": "claim", "label": label })];
    assert_has(
        &driver.receipt(&stated("defer")).refused[0].reason,
        "is not one of: complete, incomplete",
    );
    driver.send(&stated("Incomplete"));
    driver.send(&[merged(2)]);
    assert_eq!(label(), "incomplete");
}

#[test]
fn the_route_gives_the_commands_answer_and_records_only_when_asked() {
    let (shell, request) = (
        Shell::new(),
        request("failure_related", json!({}), &[("code_error", 1.0), ("passed_on_rerun", 0.5)]),
    );
    let (_server, url) = shell.serve();
    let post = |query: &str, body: &Value| {
        crate::server::post(&format!("{url}/api/decide{query}"), &[], &body.to_string())
    };
    assert_eq!(format!("{}\n", post("", &request).1), decide(std::slice::from_ref(&request)));
    assert_eq!((post("", &json!({})).0, shell.rows("log").len()), (400, 0));

    let (_, explained) = post("?explain=true&record=true", &request);
    assert_eq!(
        [0, 1].map(|place| explained["contributions"][place]["logOdds"].clone()),
        [2.0, -1.2]
    );
    assert_eq!(explained["isFitted"], false);
    shell.text(&format!("label {} unrelated", explained["requestId"].as_str().unwrap()));
    assert_eq!(column(&shell.rows("decisions"), "label"), ["unrelated"]);
}

#[test]
fn a_request_with_no_repository_cannot_slip_past_a_finding_and_slips_get_warnings() {
    let shell = Shell::new();
    shell.ingest(&[finding("f", "critical", json!({ "issueId": "7" }))]).succeeded();
    let claim = request(
        "completion_confidence",
        json!({ "issueId": "7" }),
        &[("tests_passed_ratio", 85.0)],
    );
    shell.write("claim.json", with(claim, json!({ "id": "r", "repo": null })).to_string());
    let ran = shell.run("decide claim.json");
    assert_has(&ran.stdout, "protected_findings_present");
    assert_has(&ran.stderr, "add --repo");
    assert_has(&ran.stderr, "so it counts as 1");
    assert_has(
        &shell.run("decide --record --repo acme/shpo claim.json").stderr,
        "acme/shpo has no work item",
    );
    assert_has(&shell.run("decide --record claim.json").stderr, "recorded already");

    assert_eq!(shell.run("evaluate --html claim.json").status, 2);
    assert_has(&shell.read("claim.json"), "tests_passed_ratio");
}
