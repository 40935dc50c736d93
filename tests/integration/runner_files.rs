//! The files of the Shipwright runner.

use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::{assert_has, column};

const DOCUMENTED: &str = "---\nstatus: success\nissue: #88\ntemplate: standard\nmodel: sonnet\nlabels: feature, search\ncomplexity: 4\niterations: 3\ncost: $1.25\nstages:\n  build: complete\n---\n{\"log\": 1}\ncost: 9\n";
pub const REAL: &str = "---\npipeline: standard\ngoal: \"Search: rank by date\"\nstatus: complete\nissue: \"#88\"\ntemplate: \"feature-dev\"\ncurrent_stage: pr\nstarted_at: 2025-01-01T09:00:00Z\nupdated_at: 2025-01-01T09:30:00Z\nstages:\n  build: complete\n---\n\n## Log\n";
const OUTCOMES: &str = r#"{"ts":"2025-01-01T09:30:04Z","issue":"88","template":"standard","result":"success","model":"sonnet","labels":"feature,search","iterations":3,"cost":1.25,"complexity":4,"stages":[{"name":"build","status":"complete"}]}
{"ts":"2025-01-01T09:31:00Z","type":"ci_metrics","runs":4}
{"ts":"2025-01-01T10:00:00Z","issue":"89","template":"unknown","result":"failed","model":"opus","labels":"","iterations":0,"cost":0,"complexity":0,"stages":[{"name":"test","status":"failed"}]}
{"ts":"2025-01-01T10:01:00Z","issue":"89","template":"fast","result":"failed"}
"#;
const EVENTS: &str = r#"{"ts":"2025-01-01T09:00:00Z","type":"pipeline.started","issue":88,"model":"sonnet"}
{"ts":"2025-01-01T09:10:00Z","type":"stage.failed","issue":88,"stage":"test","duration_s":12,"error":"Error: port 5432 is busy"}
{"ts":"2025-01-01T09:20:00Z","ts_epoch":1735723200,"type":"stage.completed","issue":88,"stage":"test","duration_s":"40"}
{"ts":"2025-01-01T09:29:58Z","type":"pipeline.completed","issue":88,"result":"success","duration_s":1798,"input_tokens":9000,"output_tokens":1000,"total_cost":1.25}
"#;

/// The events of one file.
pub fn imported(name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    let shell = Shell::new();
    shell.write(name, content);
    shell.text(&format!("ingest --repo acme/shop {name}"));
    shell.rows("log")
}

pub fn facts(run: &Value, keys: &str) -> Value {
    keys.split(' ').map(|key| run[key].clone()).collect()
}

#[test]
fn the_documented_state_file_is_read_however_it_was_saved() {
    let utf16 =
        Vec::from_iter(format!("\u{feff}{DOCUMENTED}").encode_utf16().flat_map(u16::to_le_bytes));
    let loud = format!(
        "\n{}",
        DOCUMENTED.replace("status: success", "Status:  SUCCESS").replace('\n', "\r\n")
    );
    for (name, content) in
        [("pipeline-state.md", DOCUMENTED.into()), ("state", utf16), ("a.md", loud.into())]
    {
        let events = imported(name, content);
        assert_eq!(
            Vec::from_iter(events.iter().map(|it| facts(
                it,
                "issueId result template persona labels complexity iterations costUsd"
            ))),
            [json!(["88", "success", "standard", "sonnet", ["feature", "search"], 4, 3, 1.25])]
        );
    }
}

#[test]
fn what_a_log_does_not_know_stays_unknown_and_its_stages_are_recorded() {
    let runs = imported("outcomes.jsonl", OUTCOMES);
    assert_eq!(
        facts(&runs[1], "result stage template costUsd iterations complexity"),
        json!(["failure", "test", null, null, null, null])
    );
    let events = imported("events.jsonl", EVENTS);
    assert_eq!(events[2]["persona"], "sonnet");
    assert_eq!(column(&events, "type"), ["stage_result", "stage_result", "outcome"]);
    assert_eq!(
        json!([events[0]["error"], events[1]["durationMs"], events[2]["tokens"]]),
        json!(["Error: port 5432 is busy", 40000.0, 10000.0])
    );
}

#[test]
fn a_run_that_is_in_several_files_counts_once_in_any_order_and_again_changes_nothing() {
    for order in [
        "outcomes.jsonl events.jsonl real.md",
        "real.md events.jsonl outcomes.jsonl",
        "documented.md events.jsonl outcomes.jsonl",
    ] {
        let shell = Shell::new();
        for (name, content) in [
            ("outcomes.jsonl", OUTCOMES),
            ("events.jsonl", EVENTS),
            ("real.md", REAL),
            ("documented.md", DOCUMENTED),
        ] {
            shell.write(name, content);
        }
        for _ in 0..2 {
            shell.text(&format!("ingest --repo acme/shop {order}"));
            let report = shell.rows("report --until 2025-01-02T00:00:00Z").remove(0);
            assert_eq!(
                facts(&report, "runs totalCostUsd meanIterations"),
                json!([3, 1.25, 3.0]),
                "{order}"
            );
            assert_eq!(report["delivery"]["leadTimeMinutes"], 30.0);
        }
        shell.text("replay --verify");
    }
}

#[test]
fn an_unfinished_run_is_passed_over_and_a_bad_number_is_refused_by_name() {
    let shell = Shell::new();
    for (content, status, said) in [
        (
            REAL.replace("status: complete", "status: running"),
            0,
            "a run that is running has neither",
        ),
        (DOCUMENTED.replace("$1.25", "1,25"), 1, "state.md: cost: must be a number like 4.85"),
        (DOCUMENTED.replace("success", "fine"), 1, "neither success nor failure"),
        (json!({ "intelligence": {} }).to_string(), 1, "portent config import"),
    ] {
        shell.write("state.md", content);
        let ran = shell.run("ingest --repo acme/shop state.md");
        assert_eq!(ran.status, status);
        assert_has(&ran.stderr, said);
    }
    assert_eq!(shell.rows("log").len(), 0);
}

#[test]
fn the_daemons_config_becomes_one_that_applies() {
    let shell = Shell::new();
    let block = json!({ "enabled": "true", "cache_ttl_seconds": 3600, "composer_enabled": false, "ab_test_ratio": "0.1", "anomaly_threshold": 2.5, "colour": 1 });
    shell.write(
        "daemon-config.json",
        json!({ "max_parallel": 2, "intelligence": block }).to_string(),
    );
    let ran = shell.run("config import daemon-config.json");
    assert_has(&ran.stderr, "intelligence.colour has no counterpart");
    assert_has(&ran.stdout, "cache_ttl_ms = 3600000");
    shell.write("portent.toml", ran.succeeded());
    assert_eq!(
        column(&shell.rows("config apply portent.toml"), "key").join(" "),
        "analysis.enabled anomalies.rule anomalies.anomaly_threshold features.composer_enabled pipelines.ab_test_ratio"
    );
    shell.write("daemon-config.json", r#"{"intelligence": {"ab_test_ratio": 10}}"#);
    assert_has(
        &shell.run("config import daemon-config.json").stderr,
        "ab_test_ratio must be from 0 to 1",
    );
}

#[test]
fn only_reports_of_one_run_merge_and_a_preset_is_never_its_template() {
    let shell = Shell::new();
    let misread = r##"{"ts":"2025-01-01T09:30:01Z","issue":"\"#88\"","template":"\"feature-dev\"","result":"complete","model":"opus","cost":1.25}"##;
    shell.write("outcomes.jsonl", misread);
    shell.write("real.md", REAL);
    shell.write("rewritten.md", REAL.replace("09:30:00", "09:50:00"));
    shell.write("events.jsonl", EVENTS.replace("01-01", "01-04"));
    shell.text("ingest --repo acme/shop outcomes.jsonl real.md rewritten.md events.jsonl");
    let report = shell.rows("report --until 2025-01-05T00:00:00Z").remove(0);
    assert_eq!(
        json!([report["runs"], report["templateWeights"][0]["template"]]),
        json!([2, "standard"])
    );
}
