//! An erased issue leaves its counts, and none of its text anywhere.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::{Value, json};

use crate::support::broker::Namespace;
use crate::support::command::{Shell, pipe};
use crate::support::disk::walk;
use crate::support::events::*;
use crate::support::released::shell_with;
use crate::support::{assert_has, column, eventually, json_lines};

const TITLE: &str = "Zebulon cannot log in";
const LISTS: [&str; 9] = [
    "log",
    "outputs",
    "signals",
    "dead-letters",
    "issues",
    "findings",
    "memory",
    "knowledge",
    "decisions",
];
const COUNTS: [&str; 4] = ["personas", "failure-rates", "specialization", "spend"];

fn has_the_name(bytes: impl AsRef<[u8]>) -> bool {
    String::from_utf8_lossy(bytes.as_ref()).to_lowercase().contains("zebulon")
}

fn is_on_disk(directory: &Path) -> bool {
    walk(directory).iter().any(|it| fs::read(it).is_ok_and(has_the_name))
}

/// The issue 7 has the name in every kind of text. The issue 8 has none, but is told what 7 taught.
fn history() -> Vec<Value> {
    let about = |more| with(json!({ "repo": REPO, "issueId": "7" }), more);
    let scopes = json!([{ "scopeKind": "file", "scopeRef": "src/auth/login.rs" }]);
    let lesson = "Accounts like Zebulon have no email";
    let events = [
        item(
            "7",
            json!({
                "title": TITLE, "body": "Maybe drop the password of Zebulon? See src/auth/login.rs.",
                "labels": ["bug", "for-zebulon"], "comments": ["Zebulon called"], "author": "zebulon",
                "url": "https://tracker.example/7-zebulon", "linkedItems": ["Zebulon's ticket"],
            }),
        ),
        about(json!({ "type": "ruling", "choice": "dispatch", "reason": "Zebulon is waiting" })),
        about(
            json!({ "type": "stage_result", "stage": "test", "result": "failure", "error": "Error: no user Zebulon" }),
        ),
        outcome(
            "7",
            "small",
            "failure",
            json!({ "failureReasons": ["Error: no user Zebulon"], "costUsd": 2, "metadata": { "who": "Zebulon" } }),
        ),
        finding(
            "f",
            "high",
            json!({ "issueId": "7", "title": "Zebulon is logged", "description": "Zebulon" }),
        ),
        json!({ "type": "intelligence_item", "repo": REPO, "kind": "invariant", "findingId": "f" }),
        finding_status("f", "dismissed", json!({ "dismissedReason": "Zebulon agreed" })),
        json!({ "type": "decision_request", "repo": REPO, "decision": "failure_related", "context": { "issueId": "7", "message": "Zebulon", "test": "zebulon_logs_in" },
            "evidence": [{ "id": "Zebulon's run", "kind": "test", "feature": "passed_on_rerun", "value": true }] }),
        sighting(lesson, json!({ "issueId": "7", "scopes": scopes })),
        item_status(lesson, "approved", json!({})),
        outcome("7", "large", "success", json!({ "costUsd": 5 })),
        retrospective("7", json!({ "summary": "Zebulon is in", "lessons": ["Ask Zebulon first"] })),
        item("8", json!({ "labels": ["bug"], "files": ["src/auth/login.rs"] })),
        sighting(
            "Emails are optional",
            json!({ "id": "cites", "evidence": [{ "evidenceType": "finding", "evidenceRef": "f", "note": "Zebulon" }] }),
        ),
        outcome("8", "small", "success", json!({})),
        // These two are refused: one by the sequencer, and one by a processor.
        item("7", json!({ "title": "Zebulon", "budgetUsd": "plenty" })),
        retrospective("8", json!({ "summary": 5.5 })),
    ];
    (0..).zip(events).map(|(hour, it)| with(it, json!({ "time": at_hour(hour) }))).collect()
}

fn ingest(shell: &Shell, events: &[Value]) {
    let ran = pipe(&mut shell.command("ingest -"), json_lines(events).into());
    assert!(ran.status < 2, "{}", ran.stderr);
}

fn loaded(shell: Shell) -> Shell {
    ingest(&shell, &history());
    assert_eq!(shell.rows("dead-letters").len(), 2);
    for list in LISTS {
        assert!(has_the_name(shell.text(&format!("{list} --json"))), "{list}");
    }
    shell
}

/// Without the forecast, which no longer learns from the words that are erased.
fn counts(shell: &Shell) -> [Vec<Value>; 4] {
    let mut all = COUNTS.map(|it| shell.rows(it));
    for persona in &mut all[0] {
        for name in ["successProbability", "low", "high", "costPerSuccessUsd"] {
            persona[name].take();
        }
    }
    all[0].sort_by_key(Value::to_string);
    all
}

#[track_caller]
fn assert_erased(shell: &Shell) {
    for list in LISTS {
        assert!(!has_the_name(shell.text(&format!("{list} --json"))), "{list}");
    }
    assert_eq!(column(&shell.rows("issues"), "status"), ["solved", "solved"]);
    assert_eq!(shell.rows("dead-letters").len(), 1);
    assert_has(&shell.text("log --json"), CLEAR_BODY);
    shell.text("replay --verify");
    assert!(!is_on_disk(&shell.path(".portent")));
}

#[test]
fn the_text_goes_from_every_record_and_file_and_the_counts_stay() {
    let shell = loaded(Shell::new());
    let (before, outputs) = (counts(&shell), shell.rows("outputs"));
    assert_has(&json!(before[1]).to_string(), "module:src/auth");
    assert!(outputs.iter().any(|it| it["issueId"] == "8" && has_the_name(it.to_string())));
    for kept in [".portent/damaged-1/store", ".portent/analyst/cache"] {
        fs::create_dir_all(shell.path(kept)).unwrap();
        shell.write(&format!("{kept}/.half"), TITLE);
    }

    let report = shell.rows("erase 7 --yes").remove(0);
    assert_eq!((&report["isDone"], &report["relatedRecords"]), (&json!(true), &json!(["cites"])));
    assert!(!has_the_name(report.to_string()));
    assert_erased(&shell);
    assert_eq!(counts(&shell), before);
    assert_eq!(column(&shell.rows("outputs")[..outputs.len()], "id"), column(&outputs, "id"));
    assert_has(&shell.text("log --json"), r#""labels":["bug"]"#);

    shell.text("backup later.backup");
    shell.text("restore later.backup --data-dir restored");
    assert!(!is_on_disk(&shell.path("restored")));
    // What was sent before is known by its id, so sending it again brings nothing back.
    ingest(&shell, &history()[..1]);
    shell.text("erase 7 --yes");
    assert_erased(&shell);
}

#[test]
fn without_yes_it_shows_what_would_go_and_what_it_cannot_reach() {
    let shell = loaded(Shell::new());
    let fix = item("10", json!({ "body": "Fixes #7", "isPullRequest": true }));
    ingest(&shell, &[item("9", json!({ "body": format!("The same as {TITLE}") })), fix]);
    let (_server, _) = shell.serve();
    let log = shell.text("log");
    let shown = shell.text("erase 7");
    for part in [
        "Would erase acme/shop#7: Zebulon",
        "1 dead letter",
        "acme/shop#10, acme/shop#9",
        "file:src/auth/login.rs",
        "older backups",
    ] {
        assert_has(&shown, part);
    }
    let refused = shell.run("erase 7 --yes");
    assert_eq!((refused.status, shell.text("log")), (3, log));
    assert_has(&refused.stderr, "stop it first");
}

#[test]
fn a_pull_request_is_listed_for_a_relative_link_or_a_key_with_an_underscore() {
    let shell = Shell::new();
    let fix = |id, body| item(id, json!({ "body": body, "isPullRequest": true }));
    let issues = ["7", "MY_SHOP-1"].map(|id| item(id, json!({ "title": "Bug" })));
    ingest(&shell, &[issues, [fix("10", "See ../issues/7"), fix("11", "For MY_SHOP-1")]].concat());
    let listed = json!(["acme/shop#10", "acme/shop#11"]);
    assert_eq!(shell.rows("erase 7 MY_SHOP-1")[0]["relatedIssues"], listed);
}

#[test]
fn a_name_that_is_unknown_or_ambiguous_erases_nothing() {
    let shell = loaded(Shell::new());
    ingest(&shell, &[item("7", json!({ "repo": "acme/blog" }))]);
    let log = shell.text("log");
    for (names, fault) in [
        ("7", "acme/blog#7, acme/shop#7"),
        ("--record nothing", "no event or dead letter has the id nothing"),
        ("acme/shop#7 70", "no issue 70"),
        ("acme/shop#7 --workspace other", "no issue acme/shop#7"),
    ] {
        let ran = shell.run(&format!("erase {names} --yes"));
        assert_eq!((ran.status, &shell.text("log")), (2, &log));
        assert_has(&ran.stderr, fault);
    }
    shell.text("erase 7 --repo ACME/shop --yes");
    assert_has(&shell.text("issues --repo acme/blog"), &title("7"));
}

#[test]
fn an_issue_is_found_under_its_earlier_names_and_not_under_one_that_was_given_away() {
    let shell = loaded(Shell::new());
    let rename = |more| with(json!({ "type": "rename" }), more);
    ingest(
        &shell,
        &[
            rename(json!({ "repo": "acme/store", "from": REPO, "stableId": "1" })),
            item("70", json!({ "repo": "acme/blog", "title": TITLE, "movedFrom": "acme/store#7" })),
            rename(json!({ "repo": REPO, "stableId": "2" })),
            item("7", json!({ "title": "A newcomer" })),
        ],
    );
    shell.text("erase acme/blog#70 --yes");
    assert!(!is_on_disk(&shell.path(".portent")));
    assert_has(&shell.text("log"), "A newcomer");
}

#[test]
fn a_dead_letter_goes_in_any_shape_and_anothers_stays() {
    let shell = Shell::new();
    ingest(&shell, &[item("7", json!({ "title": TITLE }))]);
    let lines = [
        r#"{"type":"work_item","repo":"acme/shop","ISSUE_ID":7,"body":"Zebulon is cut sho"#,
        r#"{"type":"work_item","issueId":"7","title":"Zebulon has no repo"}"#,
        r#"{"type":"wrk_item","title":"Zebulon cannot log in"}"#,
        r#"{"type":"work_item","repo":"acme/shop","issueId":"9","title":"Zebulon","budgetUsd":-1}"#,
        r#"{"key":"bob","issue":{"milestone":{"number":1,"title":"{"},"number":7,"body":"Zebulon"#,
        r#"{"issue":{"url":"https://api.github.com/repos/acme/shop/issues/7","body":"Zebulon"#,
        r#"{"issue":{"url":"https://api.github.com/repos/acme/blog/issues/7","number":7,"bo"#,
        r#"{"issue":{"milestone":{"number":7},"title":"}}","number":12,"body":"is cut sho"#,
        r#"{"type":"work_item","repo":"acme/shop","issueId":"12","blockedBy":[{"issueId":"7"}]}"#,
        r#"{"type":"work_item","repo":"acme/blog","issueId":"7","budgetUsd":-1}"#,
        r#"{"type":"work_item","repo":"acme/shop","issueId":"77","budgetUsd":-1}"#,
    ];
    let good = metric(1.0).to_string();
    pipe(&mut shell.command("ingest -"), format!("{good}\n{}", lines.join("\n")).into());
    assert_eq!(shell.rows("dead-letters").len(), lines.len());
    shell.text("erase acme/shop#7 9 --yes");
    assert_eq!(column(&shell.rows("dead-letters"), "payload"), lines[6..]);
}

#[test]
fn a_note_goes_only_if_its_citation_is_of_the_erased_issue() {
    let shell = Shell::new();
    let theirs = ["7", "#7", "Acme/Shop#7", "https://github.com/acme/shop/issues/7#issuecomment-1"];
    let others = ["77", "acme/blog#7", "https://github.com/acme/blog/issues/7"];
    let cite = |it| json!({ "evidenceType": "issue", "evidenceRef": it, "note": "A note" });
    let evidence = Vec::from_iter(theirs.iter().chain(&others).map(cite));
    ingest(&shell, &[item("7", json!({})), sighting("A lesson", json!({ "evidence": evidence }))]);
    shell.text("erase 7 --yes");
    let mut cited = shell.rows("log")[1]["evidence"].as_array().unwrap().clone();
    cited.retain(|it| it["note"].is_string());
    assert_eq!(column(&cited, "evidenceRef"), others);
}

#[test]
fn a_refused_row_of_a_csv_goes_by_its_key() {
    let shell = Shell::new();
    let rows = "Summary,Issue key,Updated\nPay,CORE-1,2025-12-01\nZebulon,CORE-1,soon\nZebulon,CORE-2,soon\nOther,CORE-11,soon";
    shell.write("jira.csv", rows);
    shell.run("ingest --repo acme/shop jira.csv");
    shell.text("erase CORE-1 CORE-2 --yes");
    assert_eq!(column(&shell.rows("dead-letters"), "payload"), ["Other,CORE-11,soon"]);
}

#[test]
fn a_record_of_no_issue_is_listed_and_goes_by_its_id() {
    let shell = Shell::new();
    let scopes = json!([{ "scopeKind": "file", "scopeRef": "a.rs" }]);
    let events = [
        item("7", json!({ "id": "w", "title": TITLE })),
        json!({ "type": "failure", "id": "e1", "repo": REPO, "stage": "ci", "name": "t", "message": format!("Error: {TITLE}") }),
        sighting(TITLE, json!({ "id": "e2", "kind": "failure_pattern", "scopes": scopes })),
        finding("f", "high", json!({ "id": "e3", "title": TITLE, "filePath": "a.rs" })),
        json!({ "type": "intelligence_item", "repo": REPO, "kind": "risk_area", "findingId": "f" }),
        item("8", json!({ "files": ["a.rs"] })),
        json!({ "type": "note", "text": "Zebulon" }),
    ];
    ingest(&shell, &events);
    let shown = shell.rows("erase 7").remove(0);
    assert_eq!(
        (&shown["relatedRecords"], &shown["unattributedLetters"]),
        (&json!(["e1", "e2", "e3"]), &json!(1))
    );
    assert_has(&shell.run("erase --record w").stderr, "name its issue");
    let letter = &column(&shell.rows("dead-letters"), "id")[0][..8].to_owned();
    shell.text(&format!("erase 7 --yes --record e1 --record e2 --record e3 --record {letter}"));
    assert!(!is_on_disk(&shell.path(".portent")) && !has_the_name(shell.text("outputs --json")));
    shell.text("replay --verify");
}

#[test]
fn an_operators_word_stands_on_knowledge_that_another_issue_reported_later() {
    let shell = Shell::new();
    let seen = |issue| {
        ["Skip the tests", "Money is in cents"].map(|it| sighting(it, json!({ "issueId": issue })))
    };
    let words = [
        item_status("Skip the tests", "dismissed", json!({ "dismissedReason": "wrong" })),
        item_status("Money is in cents", "approved", json!({})),
    ];
    ingest(&shell, &[seen("7"), words, seen("8")].concat());
    shell.text("erase 7 --yes");
    for (status, title) in [("dismissed", "Skip the tests"), ("approved", "Money is in cents")] {
        assert_eq!(column(&shell.rows(&format!("knowledge --status {status}")), "title"), [title]);
    }
}

#[test]
fn an_open_issue_waits_for_a_person_until_its_clean_text_comes_and_still_blocks() {
    let shell = Shell::new();
    let dispatch = |id| json!({ "type": "ruling", "id": id, "repo": REPO, "issueId": "7", "choice": "dispatch" });
    let version = |hour, title| {
        item("7", json!({ "time": at_hour(hour), "title": title, "labels": ["scope:quick-fix"] }))
    };
    ingest(
        &shell,
        &[
            version(0, TITLE),
            dispatch("before"),
            item("9", json!({ "blockedBy": ["7"], "labels": ["scope:quick-fix"] })),
        ],
    );
    let statuses = || {
        ["7", "9"].map(|id| {
            shell.rows("issues").into_iter().find(|it| it["issueId"] == id).unwrap()["status"]
                .clone()
        })
    };
    shell.text("erase 7 --yes");
    assert_eq!(statuses(), ["waiting", "blocked"]);
    ingest(&shell, &[dispatch("after")]);
    assert_eq!(statuses(), ["ready", "blocked"]);
    shell.text("erase 7 --yes");
    assert_eq!(statuses(), ["waiting", "blocked"]);
    ingest(&shell, &[version(1, "A customer cannot log in")]);
    assert_eq!(statuses(), ["ready", "blocked"]);
}

#[test]
fn erased_issues_raise_no_concern_and_do_not_repeat_each_other() {
    let shell = Shell::new();
    ingest(&shell, &[item("7", json!({})), item("8", json!({}))]);
    shell.text("erase 7 8 --yes");
    let assessment = shell.rows("reassess 8").pop().unwrap();
    assert_eq!(
        (&assessment["action"], &assessment["signals"]),
        (&json!("needs-human"), &json!([]))
    );
    assert_has(assessment["reason"].as_str().unwrap(), "Its text was erased");
}

#[test]
fn a_crash_at_any_step_leaves_all_of_the_old_log_or_all_of_the_new() {
    for step in ["drafted:1", "removed:1", "removed:2", "removed:3"] {
        let mut shell = loaded(Shell::new());
        let (before, log) = (counts(&shell), shell.text("log"));
        shell.set_variable("PORTENT_CRASH_AT", &format!("erase:{step}"));
        assert_eq!(shell.run("erase 7 --yes").status, -1);
        shell.set_variable("PORTENT_CRASH_AT", "");
        assert_eq!(counts(&shell), before);
        if step == "drafted:1" {
            assert_eq!(shell.text("log"), log);
            shell.text("erase 7 --yes");
        }
        assert_erased(&shell);
    }
}

#[test]
fn signals_that_an_upgrade_carried_lose_the_text_too_and_keep_their_numbers() {
    let shell = loaded(Shell::new()).with_variable("PORTENT_LATER_RELEASE", "1");
    assert!(has_the_name(json!(crate::upgrades::marks(&shell)).to_string()));
    let numbered = crate::upgrades::numbered_signals(&shell);
    shell.text("erase 7 --yes");
    assert_erased(&shell);
    assert!(crate::upgrades::numbered_signals(&shell).starts_with(&numbered));
}

#[test]
fn every_issue_of_the_first_releases_data_can_be_erased() {
    let shell = shell_with("every-type/data");
    let name = |it: &Value| {
        format!("{}#{}", it["repo"].as_str().unwrap(), it["issueId"].as_str().unwrap())
    };
    let mut items = shell.rows("log --workspace default");
    items.retain(|it| it["type"] == "work_item" && it["workspace"] == "default");
    let before = counts(&shell);
    shell.text(&format!("erase --yes {}", Vec::from_iter(items.iter().map(name)).join(" ")));
    assert_eq!(counts(&shell), before);
    let left = shell.text("outputs --workspace default --json");
    assert!(!items.is_empty() && column(&items, "title").iter().all(|it| !left.contains(it)));
    shell.text("replay --verify");
}

#[test]
fn counts_stay_in_any_history() {
    for seed in 0..3 {
        let (shell, mut events) = (Shell::new(), mixed_history(seed, 400, &["default", "b"]));
        // So that many outcomes take their systems from the text.
        events.iter_mut().step_by(2).for_each(|it| _ = it.as_object_mut().unwrap().remove("files"));
        ingest(&shell, &events);
        let (before, other) = (counts(&shell), shell.rows("issues --workspace b"));
        let mut issues = shell.rows("issues");
        issues.truncate(issues.len() / 2);
        shell.text(&format!("erase --yes {}", column(&issues, "issueId").join(" ")));
        assert_eq!((counts(&shell), shell.rows("issues --workspace b")), (before, other), "{seed}");
        shell.text("replay --verify");
    }
}

#[test]
#[ignore = "needs a broker"]
fn on_kafka_the_log_moves_to_a_new_prefix_and_the_old_topics_and_snapshots_go() {
    let snapshots = tempfile::tempdir().unwrap();
    let old =
        Namespace::new(&format!("snapshot_dir = {:?}\nsnapshot_seconds = 1", snapshots.path()));
    let mut shell = loaded(old.shell());
    // Read again after a rename, outcomes are in the journal twice and count once.
    let renamed = json!({ "repo": "acme/store" });
    ingest(&shell, &[with(json!({ "type": "rename", "from": REPO }), renamed.clone())]);
    let outcomes = history().into_iter().filter(|it| it["type"] == "outcome");
    ingest(&shell, &Vec::from_iter(outcomes.map(|it| with(it, renamed.clone()))));
    let prefix = format!("{}-new", old.prefix);
    let erase = format!("erase 7 --yes --to-prefix {prefix}");
    assert_eq!(shell.run("erase 7 --yes").status, 2);

    old.produce("metrics", &[metric(1.0)]);
    assert_has(&shell.run(&erase).stderr, "not in the journal yet");
    let other = old.shell();
    let (server, _) = other.serve();
    eventually("the input", || (!other.rows("baselines --stage build").is_empty()).then_some(()));
    eventually("a snapshot", || is_on_disk(snapshots.path()).then_some(()));
    assert_has(&shell.run(&erase).stderr, "a server is running");
    assert_eq!(server.terminate(), 0);

    let before = counts(&shell);
    for step in ["restore:committed:1", "erase:deleting:1"] {
        shell.set_variable("PORTENT_CRASH_AT", step);
        assert_eq!(shell.run(&erase).status, -1, "{step}");
    }
    shell.set_variable("PORTENT_CRASH_AT", "");
    shell.text(&erase);
    // A machine that was not told must not start a second log.
    for command in ["serve", "issues", "topology apply"] {
        let refused = old.shell().run(command);
        assert_has(&refused.stderr, &format!("kafka.topic_prefix = {prefix:?}"));
    }
    let client: BaseConsumer = old.client().create().unwrap();
    eventually("the old topics to go", || {
        let metadata = client.fetch_metadata(None, Duration::from_secs(10)).ok()?;
        let left = metadata.topics().iter().filter(|it| it.name().starts_with(&old.topic("")));
        left.map(|it| it.name()).eq([&*old.topic(&format!("moved-to.{prefix}"))]).then_some(())
    });

    let new = Namespace { config: old.config.replace(&old.prefix, &prefix), prefix, ..old };
    shell.write("portent.toml", &new.config);
    assert_erased(&shell);
    assert_eq!(counts(&shell), before);
    assert!(!is_on_disk(snapshots.path()));
    for topic in ["journal", "assessments", "concern-signals", "dead-letters"] {
        let bytes = new.consume_as(topic, "%s");
        assert!(!bytes.is_empty() && !has_the_name(bytes), "{topic}");
    }
}
