//! Claude Code's and Codex's logs, in their shapes and with invented content.

use portent::adapters::Options;
use serde_json::{Value, json};

use crate::support::adapted::{Adapted, adapt_with};
use crate::support::command::Shell;
use crate::support::events::item;
use crate::support::{assert_has, json_lines};

fn message(id: &str, model: &str, output: u32) -> Value {
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 10, "output_tokens": output });
    json!({ "type": "assistant", "session_id": "s", "message": { "id": id, "model": model, "usage": usage, "content": [{ "text": "PRIVATE" }] } })
}

fn result(usd: f64, input: u32, output: u32) -> Value {
    let by_model = json!({ "large": { "inputTokens": input, "outputTokens": output } });
    json!({ "type": "result", "subtype": "success", "session_id": "s", "result": "PRIVATE", "total_cost_usd": usd, "modelUsage": by_model })
}

fn totals(input: u32, output: u32) -> Value {
    json!({ "input_tokens": input, "cached_input_tokens": input / 2, "output_tokens": output })
}

fn rollout(kind: &str, payload: Value) -> Value {
    json!({ "timestamp": "2025-03-01T09:00:00Z", "type": kind, "payload": payload })
}

fn read(log: &str) -> Adapted {
    let options =
        Options { issue: Some("1".into()), persona: Some("small".into()), ..Options::default() };
    adapt_with("log.jsonl", log, &options)
}

#[test]
fn a_log_gives_each_token_and_each_dollar_once() {
    let [a, b] = ["a", "b"].map(|id| message(id, "large", 5));
    let thread = json!({ "type": "thread.started", "thread_id": "t" });
    let turn = |input, output| json!({ "type": "turn.completed", "usage": totals(input, output) });
    let count = |input, output| {
        rollout(
            "event_msg",
            json!({ "type": "token_count", "info": { "total_token_usage": totals(input, output) } }),
        )
    };
    let model = |name| rollout("turn_context", json!({ "model": name }));
    let opening = rollout("session_meta", json!({ "id": "t" }));
    // Each is the dollars, the main model with its input and output, and the other models' input.
    for (case, lines, expected) in [
        (
            "a message on several lines",
            vec![message("a", "large", 1), a.clone(), a.clone(), b.clone()],
            json!([null, "large", 200.0, 10.0, null]),
        ),
        ("a result", vec![a.clone(), result(0.5, 130, 9)], json!([0.5, "large", 130.0, 9.0, null])),
        (
            "running totals",
            vec![a.clone(), result(0.5, 100, 5), b.clone(), result(0.75, 200, 10)],
            json!([0.75, "large", 200.0, 10.0, null]),
        ),
        (
            "a resumed session",
            vec![a.clone(), result(0.5, 100, 5), b.clone(), result(0.75, 100, 5)],
            json!([1.25, "large", 200.0, 10.0, null]),
        ),
        ("a crash", vec![a.clone(), result(0.0, 0, 0)], json!([null, "large", 100.0, 5.0, null])),
        (
            "two models",
            vec![a, b, message("c", "quick", 1)],
            json!([null, "large", 200.0, 10.0, 100.0]),
        ),
        ("turns", vec![thread, turn(100, 5), turn(250, 9)], json!([null, null, 250.0, 9.0, null])),
        (
            "a rollout",
            vec![
                opening.clone(),
                model("quick"),
                count(50, 1),
                count(50, 1),
                model("large"),
                count(250, 9),
            ],
            json!([null, "large", 200.0, 8.0, 50.0]),
        ),
        ("no tokens", vec![opening, model("large")], json!([null, "large", null, null, null])),
    ] {
        let text = json_lines(&lines);
        let saved = [
            text.replace('\n', "\r\n"),
            text.repeat(2),
            format!("{:#}", json!(lines)),
            format!("Starting\n{text}{{\"type\":\"assi"),
        ];
        for text in [text].into_iter().chain(saved) {
            let Adapted { events, faults, .. } = read(&text);
            let [it] = &events[..] else { panic!("{case}: {events:?} {faults:?}") };
            let figures = json!([
                it["costUsd"],
                it["model"],
                it["inputTokens"],
                it["outputTokens"],
                it["otherModels"][0]["inputTokens"]
            ]);
            assert_eq!(figures, expected, "{case}: {text}");
        }
    }
}

#[test]
fn no_prompt_is_stored_however_a_log_is_sent() {
    let shell = Shell::new();
    shell.ingest(&[item("1", json!({}))]).succeeded();
    let log = json_lines(&[message("a", "large", 5), result(0.5, 100, 5)]);
    shell.write("log.jsonl", format!("{log}{{\"type\":\"user\",\"message\":\"PRIVATE"));
    shell.write("prose.txt", "PRIVATE");
    shell.write("cut.jsonl", format!("PRIVATE\"}}\n{log}"));
    shell.write("stamped.log", String::from_iter(log.lines().map(|it| format!("12:00:01 {it}\n"))));
    for name in ["log.jsonl", "cut.jsonl", "stamped.log"] {
        assert_has(
            &shell.run(&format!("ingest {name}")).stderr,
            "say whose with --issue and --persona",
        );
    }
    assert_has(&shell.run("ingest --issue 1 --persona small prose.txt").stderr, "no line of it is");
    shell.text("ingest --issue 1 --persona small log.jsonl");
    assert_eq!(shell.rows("spend")[0]["costUsd"], 0.5);
    for command in ["log", "dead-letters", "outputs"] {
        assert!(!json!(shell.rows(command)).to_string().contains("PRIVATE"), "{command}");
    }
}
