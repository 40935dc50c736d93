//! Backups, moves, dead letters, the doctor, and secrets.

use serde_json::{Value, json};

use crate::support::broker::Namespace;
use crate::support::client::Client;
use crate::support::command::{Shell, pipe};
use crate::support::events::{
    REPO, finding, finding_status, item, metric, mixed_history, outcome, settings, with,
};
use crate::support::{assert_has, column, eventually};

fn filled() -> Shell {
    let shell = Shell::new();
    shell.ingest(
        &[
            mixed_history(1, 300, &["a", "b", "c"]),
            vec![json!({ "type": "nonsense" }), item("1", json!({}))],
        ]
        .concat(),
    );
    shell
}

/// The journal, the outputs and the dead letters. Only the order within a workspace is kept on Kafka.
fn contents(shell: &Shell) -> [Vec<Value>; 3] {
    ["log", "outputs", "dead-letters"].map(|stream| {
        let mut rows = shell.rows(stream);
        rows.sort_by_key(|it| it.get("workspace").unwrap_or(&it["id"]).to_string());
        rows
    })
}

#[test]
fn a_backup_restores_the_same_log_and_an_interrupted_restore_goes_on() {
    let (shell, copy) = (filled(), Shell::new());
    copy.write("early", shell.text("backup -"));
    shell.ingest(&[item("2", json!({}))]);
    copy.write("whole", shell.text("backup -").replace('\n', "\r\n"));
    let added = ["early", "whole", "whole"]
        .map(|file| copy.rows(&format!("restore {file}"))[0]["events"].clone());
    assert_eq!(added, [301, 1, 0]);
    assert_eq!(contents(&copy), contents(&shell));
    copy.text("replay --verify");
    assert_has(
        &copy.run("restore early").stderr,
        "that the backup does not, so nothing was restored",
    );
}

#[test]
fn a_damaged_backup_restores_nothing() {
    let (backup, copy) = (filled().text("backup -"), Shell::new());
    let lines = Vec::from_iter(backup.lines());
    for (content, said) in [
        (lines[..100].join("\n"), "cut short"),
        ([&lines[..5], &lines[6..]].concat().join("\n"), "the digest does not match"),
        (backup.replacen("backup 2", "backup 3", 1), "a newer Portent"),
        (backup.repeat(2), "more after the backup's end"),
        ("{}".into(), "line 1: it is not a backup"),
    ] {
        copy.write("backup", content);
        let ran = copy.run("restore backup");
        assert_eq!(ran.status, 2);
        assert_has(&ran.stderr, said);
    }
    assert!(!copy.path(".portent").exists());
}

#[test]
#[ignore = "needs a broker"]
fn a_log_moves_to_kafka_and_back_unchanged() {
    let (embedded, kafka, back) = (filled(), Namespace::new("").shell(), Shell::new());
    for (from, to) in [(&embedded, &kafka), (&kafka, &back)] {
        pipe(&mut to.command("restore -"), from.text("backup -").into()).succeeded();
        assert_eq!(contents(to), contents(&embedded));
        to.text("replay --verify");
    }
}

#[test]
fn dead_letters_are_sent_again_once_and_gain_no_rights() {
    let shell = Shell::new();
    let early =
        json!({ "type": "retrospective", "repo": "acme/shop", "issueId": "1", "summary": "Done" });
    shell.ingest(&[
        with(metric(1.0), json!({ "repo": null })),
        early,
        json!({ "type": "nonsense" }),
    ]);
    let (server, url) = shell.serve();
    crate::server::post(
        &format!("{url}/api/events"),
        &[],
        &settings("plan.max_attempts = 9").to_string(),
    );
    drop(server);
    shell.ingest(&[outcome("1", "small", "success", json!({}))]);
    for _ in 0..2 {
        let ran = shell.run("dead-letters resubmit --all --repo acme/shop");
        assert_eq!(ran.status, 1);
        assert_has(&ran.stderr, "add --as-operator");
        assert_eq!(
            shell.rows("status")[0]["eventsByType"],
            json!({ "outcome": 1, "metric": 1, "retrospective": 1 })
        );
    }
    let letters = shell.rows("dead-letters");
    assert_eq!(letters.len(), 2);
    shell.text(&format!("dead-letters resubmit --as-operator {}", &column(&letters, "id")[1][..8]));
    assert_eq!(shell.rows("config show")[0]["plan"]["max_attempts"], 9);
    assert_eq!(shell.run("dead-letters resubmit zz").status, 2);
}

#[test]
#[ignore = "needs a broker"]
fn a_letter_from_a_topic_keeps_its_topics_type_and_the_doctor_sees_the_servers() {
    let kafka = Namespace::json();
    let shell = kafka.shell();
    let check = |name: &str| {
        crate::support::parse_lines(&shell.run("doctor --json").stdout)
            .into_iter()
            .find(|it| it["check"] == name)
            .unwrap()
    };
    assert_eq!(check("topics")["status"], "failed");
    let _server = shell.serve();
    kafka.produce("metrics", &[with(metric(1.0), json!({ "type": null, "repo": null }))]);
    eventually("the letter", || kafka.consume("dead-letters").pop());
    shell.text("dead-letters resubmit --all --repo acme/shop");
    assert_eq!(shell.rows("baselines").len(), 1);
    assert_has(&check("servers")["detail"].to_string(), "sequencer has 1 member and a lag of 0");
    let topics = check("topics");
    assert_eq!(topics["status"], "warning");
    assert_has(&topics["detail"].to_string(), "has 1 replica");
}

#[test]
fn a_letter_goes_again_to_the_workspace_and_the_repository_that_it_was_sent_to() {
    let shell = Shell::new();
    shell.write("bare.jsonl", with(metric(1.0), json!({ "repo": null })).to_string());
    shell.write(
        "wrong.jsonl",
        json!({ "type": "outcome", "issueId": "1", "result": "maybe" }).to_string(),
    );
    for workspace in ["one", "two"] {
        shell.run(&format!("ingest bare.jsonl --workspace {workspace}"));
    }
    shell.text("dead-letters resubmit --all --repo acme/shop");
    assert_eq!(column(&shell.rows("status"), "workspace"), ["one", "two"]);
    shell.run("ingest wrong.jsonl --repo acme/cart");
    assert_eq!(column(&shell.rows("dead-letters"), "repo"), ["acme/cart"]);
}

#[test]
fn a_letter_leaves_the_list_once_it_is_taken_or_dismissed_and_returns_if_it_is_refused_again() {
    let shell = Shell::new();
    let resolved =
        finding_status("f", "resolved", json!({ "resolvedByIssueId": "1", "workspace": "a" }));
    let (listed, warns) = (
        || shell.rows("dead-letters").len(),
        || shell.text("doctor").contains("see `portent dead-letters`"),
    );
    shell.ingest(&[json!({ "type": "nonsense" }), resolved]);
    assert_eq!(shell.run("dead-letters resubmit --all").status, 1);
    assert_eq!((listed(), warns()), (2, true));

    shell.ingest(&[finding("f", "low", json!({ "workspace": "a" }))]);
    shell.run("dead-letters resubmit --all");
    assert_eq!(column(&shell.rows("dead-letters"), "field"), ["type"]);
    shell.text("dead-letters dismiss --all");
    assert_eq!((listed(), warns()), (0, false));
    assert_eq!(column(&shell.rows("status"), "workspace"), ["a"]);

    let copy = Shell::new();
    pipe(&mut copy.command("restore -"), shell.text("backup -").into()).succeeded();
    assert_eq!(copy.rows("dead-letters").len(), 0);
    shell.ingest(&[json!({ "type": "nonsense" })]);
    assert_eq!(listed(), 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_restore_on_kafka_is_refused_while_a_server_runs() {
    let (kafka, backup) = (Namespace::new(""), filled().text("backup -"));
    let (running, restoring) = (kafka.shell(), kafka.shell());
    let (server, url) = running.serve();
    eventually("it to join", || {
        Client::new(&url).text("GET", "/prometheus", "").1.contains(".journal").then_some(())
    });
    assert_has(
        &pipe(&mut restoring.command("restore -"), backup.clone().into()).stderr,
        "a server is running",
    );
    assert_eq!(server.terminate(), 0);
    eventually("it to leave", || {
        (pipe(&mut restoring.command("restore -"), backup.clone().into()).status == 0).then_some(())
    });
    running.text("replay --verify");
}

#[test]
fn the_doctor_tells_a_warning_from_a_failure() {
    let shell = Shell::with_programs();
    let unwell = |flags: &str| {
        let ran = shell.run(&format!("doctor --json{flags}"));
        let rows =
            crate::support::parse_lines(&ran.stdout).into_iter().filter(|it| it["status"] != "ok");
        format!("{} {}", ran.status, Value::from_iter(rows.map(|it| it["check"].clone())))
    };
    assert_eq!(unwell(""), r#"0 ["data"]"#);
    shell.ingest(&[item("1", json!({})), json!({})]);
    assert_eq!(unwell(""), r#"0 ["dead letters"]"#);
    shell.write("portent.toml", "intelligence.provider.kind = 'anthropic'");
    shell.write(".portent/manifest.json", r#"{"format": 99, "instance": "x"}"#);
    assert_eq!(unwell(" --config portent.toml"), r#"1 ["data","analyst"]"#);
}

#[test]
fn identifiers_that_look_like_keys_stay_apart_in_the_journal_and_in_dead_letters() {
    let shell = Shell::new();
    let key = |nth: u8| format!("ghp_{}{nth}", "q7Zx".repeat(10));
    let failure = |nth, repo: Option<&str>| {
        outcome("1", "small", "failure", json!({ "outcomeId": key(nth), "repo": repo }))
    };
    shell.ingest(&[failure(1, Some(REPO)), failure(1, None), failure(2, None), failure(3, None)]);
    shell.text("dead-letters resubmit --all --repo acme/shop");
    assert_eq!(shell.rows("personas")[0]["failures"], 3);

    let [first, second] = [1, 2].map(|nth| finding(&key(nth), "high", json!({})));
    let resolved = finding_status(&key(1), "resolved", json!({ "resolvedByIssueId": "1" }));
    shell.ingest(&[first, second, resolved]).succeeded();
    assert_eq!(shell.rows("findings --repo acme/shop --status open").len(), 1);
    assert!(!shell.text("log --json").contains("q7Zx"));
}

#[test]
fn keys_and_passwords_reach_neither_the_journal_nor_a_dead_letter_and_plain_code_is_left_alone() {
    let random = "q7Zx".repeat(10);
    let secrets = [
        (format!("use ghp_{random} here"), "use [masked] here"),
        (format!("Authorization: Bearer {random}"), "Authorization: Bearer [masked]"),
        (format!("password=q7Zx${random}$tail"), "password=[masked]"),
        (format!("DB_PASSWORD = \"{random}\""), "DB_PASSWORD = \"[masked]\""),
        (format!("**Password:**\n`{random}`"), "**Password:**\n`[masked]`"),
        (
            format!(
                "> -----BEGIN RSA PRIVATE KEY-----\n> {random}\n> ab==\n> -----END RSA PRIVATE KEY-----\nThanks"
            ),
            "> [masked]\nThanks",
        ),
    ];
    let plain =
        ["token = hash_sha256_digest(x)", "commit 9fceb02d0ae598e95dc970b74767f19372d61af8"];
    let shell = Shell::new();
    for (text, masked) in
        secrets.iter().map(|(text, masked)| (&**text, *masked)).chain(plain.map(|it| (it, it)))
    {
        let nested = outcome(
            "1",
            "small",
            "failure",
            json!({ "failureReasons": [text], "metadata": { "log": text } }),
        );
        let ran =
            shell.ingest(&[item("1", json!({ "body": text })), nested, json!({ "type": text })]);
        assert_eq!(ran.stderr.contains("was masked"), text != masked, "{text}");
        assert_eq!(shell.rows("log").iter().rev().nth(1).unwrap()["body"], masked);
    }
    let kept = ["log", "outputs", "dead-letters", "memory"]
        .map(|it| shell.text(&format!("{it} --json")))
        .concat();
    assert!(!kept.to_lowercase().contains("q7zxq7zx"), "{kept}");
    shell.text("replay --verify");
}
