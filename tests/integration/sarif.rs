//! SARIF: one scan, the next, and the way back out.

use portent::processors::query::{ListFindings, ListSignals};
use serde_json::{Value, json};

use crate::support::adapted::{adapt_json, events_of};
use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{finding, finding_status, with};
use crate::support::{assert_has, column};

fn result(rule: &str, uri: &str, line: u32, more: Value) -> Value {
    let place = json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line } });
    with(
        json!({ "ruleId": rule, "message": { "text": format!("Fault at line {line}") }, "locations": [{ "physicalLocation": place }] }),
        more,
    )
}

fn log(results: &[Value], more: Value) -> Value {
    json!({ "version": "2.1.0", "runs": [with(json!({ "tool": { "driver": { "name": "lint" } }, "results": results }), more)] })
}

/// Each finding's rule and status, after one more scan.
fn scan(driver: &Driver, results: &[Value], more: Value) -> String {
    driver.send(&events_of(&log(results, more)));
    let mut all = Vec::from_iter(
        driver
            .view::<ListFindings>()
            .iter()
            .map(|it| format!("{} {}", it["category"], it["status"]).replace('"', "")),
    );
    all.sort();
    all.join(", ")
}

#[test]
fn sarif_results_need_no_level_location_or_rule_and_keep_their_whole_paths_apart() {
    let at = |uri: &str| json!([{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": 3 } } }]);
    let message = json!({ "text": "Tainted" });
    let rules = json!([{ "id": "sql", "defaultConfiguration": { "level": "error" } }]);
    let runs = json!([
        { "tool": { "driver": { "name": "a", "rules": rules } }, "results": [
            { "ruleId": "sql", "message": message, "locations": at("a/x.py") },
            { "ruleIndex": 0, "message": message, "locations": at("b/x.py") },
            { "ruleId": "sql", "level": "note", "message": message },
        ] },
        { "tool": { "driver": { "name": "b" } }, "results": [
            { "message": { "text": "Parsing error" }, "locations": [{ "physicalLocation": { "artifactLocation": { "uri": "c.js" } } }] },
        ] },
    ]);
    let driver = Driver::embedded();
    driver.send(&events_of(&json!({ "version": "2.1.0", "runs": runs })));
    let mut found = Vec::from_iter(
        driver
            .view::<ListFindings>()
            .iter()
            .map(|it| format!("{} {}", it["filePath"], it["severity"]).replace('"', "")),
    );
    found.sort();
    assert_eq!(found, ["a/x.py high", "b/x.py high", "c.js medium", "null low"]);
    assert_has(
        &adapt_json(&json!({ "version": "1.0.0", "runs": [] })).faults[0],
        "only SARIF 2.1.0",
    );
}

#[test]
fn the_next_scan_neither_duplicates_nor_forgets() {
    let driver = Driver::embedded();
    let at = |line| ["a", "b", "c", "c"].map(|rule| result(rule, "x.py", line, json!({})));
    assert_eq!(scan(&driver, &at(3), json!({})), "a open, b open, c open, c open");
    let first = driver.view::<ListFindings>().into_iter().find(|it| it["category"] == "a").unwrap();
    driver.send(&[finding_status(
        first["id"].as_str().unwrap(),
        "dismissed",
        json!({ "dismissedReason": "Harmless" }),
    )]);

    assert_eq!(scan(&driver, &at(40), json!({})), "a dismissed, b open, c open, c open");
    assert_eq!(
        scan(&driver, &at(40)[2..3], json!({})),
        "a dismissed, b resolved, c open, c resolved"
    );
    assert_eq!(scan(&driver, &[], json!({})), "a dismissed, b resolved, c resolved, c resolved");
    assert_eq!(scan(&driver, &at(3), json!({})), "a dismissed, b open, c open, c open");
    assert!(
        driver
            .view::<ListFindings>()
            .iter()
            .any(|it| (&it["id"], &it["createdAt"]) == (&first["id"], &first["createdAt"]))
    );
}

#[test]
fn a_suppressed_result_is_dismissed_for_as_long_as_it_is_suppressed() {
    let driver = Driver::embedded();
    let marked = |suppressions| {
        [result("a", "x.py", 1, json!({ "level": "error", "suppressions": suppressions }))]
    };
    assert_eq!(
        scan(
            &driver,
            &marked(json!([{ "kind": "inSource", "justification": "Reviewed" }])),
            json!({})
        ),
        "a dismissed"
    );
    assert_eq!(
        (&driver.view::<ListFindings>()[0]["dismissedReason"], driver.view::<ListSignals>().len()),
        (&json!("Reviewed"), 0)
    );
    assert_eq!(
        scan(&driver, &marked(json!([{ "kind": "external", "status": "rejected" }])), json!({})),
        "a open"
    );
    assert_eq!(driver.view::<ListSignals>().len(), 1);
}

#[test]
fn a_scan_that_failed_or_covers_another_part_resolves_nothing() {
    let driver = Driver::embedded();
    scan(&driver, &[result("a", "x.py", 1, json!({}))], json!({}));
    for more in [
        json!({ "invocations": [{ "executionSuccessful": false }] }),
        json!({ "results": null }),
        json!({ "automationDetails": { "id": "frontend/2025-03-01" } }),
        json!({ "tool": { "driver": { "name": "other" } } }),
    ] {
        assert_eq!(scan(&driver, &[], more), "a open");
    }
    let with_a_fault = adapt_json(&log(&[json!({})], json!({})));
    assert_eq!(with_a_fault.events.len(), 0);
    assert_has(&with_a_fault.warnings[0], "no earlier finding is resolved");
}

#[test]
fn paths_are_taken_from_the_repositorys_root() {
    let path = |location: Value, more| {
        let found = json!({ "message": { "text": "Fault" }, "locations": [{ "physicalLocation": { "artifactLocation": location } }] });
        events_of(&log(&[found], more))[0]["filePath"].take()
    };
    let bases = json!({ "originalUriBaseIds": { "ROOT": { "uri": "file:///C:/work/" }, "SRC": { "uri": "src/", "uriBaseId": "ROOT" }, "LOOP": { "uriBaseId": "LOOP" } } });
    assert_eq!(
        path(json!({ "uri": "caf%C3%A9.py", "uriBaseId": "SRC" }), bases.clone()),
        "src/café.py"
    );
    assert_eq!(path(json!({ "uri": "file:///c:/work/src/a.py" }), bases.clone()), "src/a.py");
    assert_eq!(path(json!({ "uri": "a.py", "uriBaseId": "LOOP" }), bases), "a.py");
    assert_eq!(
        path(
            json!({ "uri": "/ci/shop/a.py" }),
            json!({ "invocations": [{ "workingDirectory": { "uri": "file:///ci/shop" } }] })
        ),
        "a.py"
    );

    let shell = Shell::new();
    shell.write(
        "scan.sarif",
        log(&[result("a", "file:///ci/shop/src/a.py", 1, json!({}))], json!({})).to_string(),
    );
    assert_has(&shell.run("ingest --repo a/b --data-dir other scan.sarif").stderr, "--root");
    shell.text("ingest --repo a/b --root /ci/shop scan.sarif");
    assert_eq!(column(&shell.rows("findings"), "filePath"), ["src/a.py"]);
}

#[test]
fn an_export_reads_back_as_the_same_findings() {
    let shell = Shell::new();
    let own = json!({ "agent": "reviewer", "issueId": "7", "filePath": "src/a b#é.rs", "line": 3, "blocksProgress": true });
    let events = [
        finding("f", "critical", own),
        finding("g", "info", json!({})),
        finding_status("g", "dismissed", json!({ "dismissedReason": "Fine" })),
    ];
    shell
        .ingest(
            &[&events[..], &events_of(&log(&[result("a", "x.py", 1, json!({}))], json!({})))]
                .concat(),
        )
        .succeeded();
    shell.write("out.sarif", shell.text("findings --sarif"));
    let essentials = |flags: &str| {
        let fields = [
            "id",
            "severity",
            "status",
            "title",
            "category",
            "filePath",
            "line",
            "issueId",
            "blocksProgress",
            "dismissedReason",
        ];
        Vec::from_iter(
            shell
                .rows(&format!("findings{flags}"))
                .iter()
                .map(|it| fields.map(|key| it[key].clone())),
        )
    };
    let before = essentials("");
    for flags in ["", " --data-dir copy"] {
        shell.text(&format!("ingest --repo acme/shop out.sarif{flags}"));
        assert_eq!(essentials(flags), before);
    }
}

#[test]
fn two_logs_of_one_tool_in_one_command_get_a_warning_and_a_new_root_leaves_no_twins() {
    let shell = Shell::new();
    shell.write(
        "a.sarif",
        log(&[result("r", "file:///ci/a.py", 1, json!({}))], json!({})).to_string(),
    );
    shell.write("b.sarif", log(&[result("r", "b.py", 1, json!({}))], json!({})).to_string());
    assert_has(&shell.run("ingest --repo a/b b.sarif a.sarif").stderr, "a second scan by lint");
    shell.text("ingest --repo a/b --root /ci --issue 7 a.sarif");
    let open = shell.rows("findings --status open");
    assert_eq!([column(&open, "filePath"), column(&open, "issueId")], [["a.py"], ["7"]]);
}

#[test]
fn messages_severities_and_places_are_read_as_tools_write_them() {
    let tool = json!({ "tool": { "driver": { "name": "lint", "globalMessageStrings": { "m": { "text": "{{{0}}} is unused" } } } } });
    let trivy = json!({ "originalUriBaseIds": { "ROOTPATH": { "uri": "file:///" } } });
    let at = |uri: &str| json!({ "physicalLocation": { "artifactLocation": { "uri": uri, "uriBaseId": "ROOTPATH" }, "region": { "startLine": "12" } } });
    for (more, field, expected) in [
        (
            json!({ "message": { "id": "m", "arguments": ["tax"] } }),
            "title",
            json!(["{tax} is unused"]),
        ),
        (
            json!({ "message": { "text": "{{ x }} takes [user input](1), as in a[i](2)" } }),
            "title",
            json!(["{{ x }} takes user input, as in a[i](2)"]),
        ),
        (
            json!({ "properties": { "security-severity": "CRITICAL" } }),
            "severity",
            json!(["critical"]),
        ),
        (json!({ "level": "High" }), "severity", json!(["high"])),
        (
            json!({ "locations": [{ "logicalLocations": [] }, at("go.mod"), at("go.sum"), at("go.mod")] }),
            "filePath",
            json!(["go.mod", "go.sum"]),
        ),
        (json!({ "locations": [at("go.mod")] }), "line", json!([12])),
    ] {
        let mut events =
            events_of(&log(&[result("R", "a.py", 1, more)], with(tool.clone(), trivy.clone())));
        events.pop();
        assert_eq!(Value::from_iter(events.iter().map(|it| it[field].clone())), expected);
    }
    let broken = json!({ "invocations": [{ "executionSuccessful": true, "toolConfigurationNotifications": [{ "level": "error" }] }] });
    assert_eq!(events_of(&log(&[], broken)), [Value::Null; 0]);
}

#[test]
fn an_export_has_what_github_and_the_standard_require() {
    let finding = |nth: u32| json!({ "findingId": nth.to_string(), "title": "Use {0}", "agent": format!("agent {}", nth / 2), "status": if nth == 0 { "dismissed" } else { "open" } });
    let exported = portent::adapters::sarif::export(&Vec::from_iter((0..60).map(finding)));
    let results = exported["runs"][1]["results"].as_array().unwrap();
    assert_eq!(exported["runs"].as_array().unwrap().len(), 20);
    assert_eq!(
        Vec::from_iter(results.iter().map(|it| it["suppressions"].as_array().unwrap().len())),
        [1, 0]
    );
    assert!(results.iter().all(|it| it["ruleId"].is_string()
        && it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].is_string()));
    assert_eq!(results[0]["message"]["text"], "Use {{0}}");
    let read = &events_of(&exported)[0];
    assert_eq!(
        json!([read["description"], read["agent"], read["filePath"], read["category"]]),
        json!(["Use {0}", "agent 19", null, null])
    );
}
