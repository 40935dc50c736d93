//! What a work item gets: its systems, score, signals and action.

use portent::processors::query::{ListIssues, ListWorkspaces};
use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::events::{CLEAR_BODY, REPO, at_hour, item, outcome, settings};
use crate::support::{assert_close, assert_has, column};

fn signal_names(assessment: &Value) -> Vec<&str> {
    column(assessment["signals"].as_array().unwrap(), "name")
}

/// One attempt at each of `issues` issues, all in `file`.
fn attempts(issues: usize, result: &str, file: &str) -> Vec<Value> {
    (0..issues)
        .map(|it| outcome(&format!("{file}{it}"), "small", result, json!({ "files": [file] })))
        .collect()
}

#[test]
fn a_clear_issue_is_dispatched_and_an_empty_one_goes_to_a_person() {
    let driver = Driver::embedded();
    let clear = driver.send(&[item("1", json!({}))]);
    assert_eq!((clear.len(), &clear[0]["action"]), (1, &json!("dispatch-local")));

    let empty = driver.send(&[item("2", json!({ "title": "It is broken", "body": null }))]);
    assert_eq!(empty[0]["action"], "needs-human");
    assert_eq!(
        empty[1]["reason"],
        "The issue has 4 unknowns (limit 3): it has no description; it shows no example, error output or steps; \
         it does not say what the result should be; it names no file, module or symbol. Ask its author to fill them in."
    );
}

#[test]
fn the_scope_label_decides_whether_signals_gate() {
    let driver = Driver::embedded();
    let action = |label: &str, body: &str| {
        let assessment =
            driver.assess(item("1", json!({ "labels": [label], "title": "Broken", "body": body })));
        assessment["action"].as_str().unwrap().to_owned()
    };
    assert_eq!(action("scope:quick-fix", ""), "dispatch-local");
    assert_eq!(action("scope:unheard-of", ""), "needs-human");
    assert_eq!(action("Scope: Full-Exploration", "`f()` should be 0"), "needs-human");
    let clear = "`f()` should be 0";
    assert_eq!(action("scope::full-exploration", clear), "needs-human");
    assert_eq!(action("scope:full-exploraton", clear), "needs-human");
    assert_eq!(action("scope:api", clear), "dispatch-local");
    let both = item("both", json!({ "labels": ["scope:quick-fix", "scope:full-exploration"] }));
    assert_eq!(driver.assess(both)["tier"], "full-exploration");
    driver.send(&[settings("[routing]\nprimary_execute = ['diagnostic']")]);
    assert_eq!(action("scope:diagnostic", ""), "dispatch-primary");
}

#[test]
fn the_overall_score_is_weighted_over_the_dimensions_that_exist() {
    let driver = Driver::embedded();
    let risky = json!({ "body": "`pay()` should not deadlock.", "files": ["src/pay.rs"] });
    let semantic = 0.25 * (1.0 - (-0.3f64).exp()) + 0.4 * (1.0 - (-0.3f64).exp());
    let first = driver.assess(item("1", risky.clone()));
    assert_eq!(first["score"]["dimensions"]["historical"], Value::Null);
    assert_close(&first["score"]["overall"], semantic);

    driver.send(&attempts(2, "failure", "src/pay.rs"));
    let score = &driver.assess(item("2", risky))["score"];
    assert_eq!(score["dimensions"]["structural"], Value::Null);
    assert_close(&score["dimensions"]["historical"], 2.0 / 4.0);
    assert_close(&score["overall"], (0.35 * semantic + 0.15 * 0.5) / 0.5);
}

#[test]
fn systems_come_from_fields_labels_and_text() {
    let driver = Driver::embedded();
    let known = [
        "lib/shop/db/query.py",
        "lib/shop/db/util.py",
        "lib/shop/web/util.py",
        "app/views/cart.py",
    ];
    driver.send(&known.map(|file| outcome("0", "small", "success", json!({ "files": [file] }))));
    let systems = |fields: Value| driver.assess(item("1", fields))["systems"].clone();
    assert_eq!(
        systems(
            json!({ "systems": ["billing"], "files": ["./a.rs", "docs/"], "labels": ["module:src/auth", "system:file:b.rs", "bug"] })
        ),
        json!(["billing", "file:a.rs", "module:docs", "module:src/auth", "file:b.rs"])
    );
    for (text, expected) in [
        ("in src/new/thing.rs:12.", Some("file:src/new/thing.rs")),
        (
            "File \"/venv/site-packages/shop/db/query.py\", line 3",
            Some("file:lib/shop/db/query.py"),
        ),
        ("at C:\\work\\lib\\shop\\db\\query.py", Some("file:lib/shop/db/query.py")),
        ("shop.db.query.Query.run fails", Some("file:lib/shop/db/query.py")),
        ("see query.py", Some("file:lib/shop/db/query.py")),
        ("--- a/app/views/new.py", Some("file:app/views/new.py")),
        ("/home/x/checkout/app/views/other.py", Some("file:app/views/other.py")),
        ("under app/views/", Some("module:app/views")),
        ("https://github.com/acme/shop/blob/main/src/x.go#L4", Some("file:src/x.go")),
        ("https://github.com/other/repo/blob/main/src/x.go", None),
        ("```\nfrom shop.db.query import run\n```", None),
        ("- Plugins: shop.db.query, shop.other", None),
        ("see util.py, which could be either", None),
        ("/usr/lib/python3/json/decoder.py and/or Node.js 1.2.3", None),
    ] {
        assert_eq!(systems(json!({ "body": text })), json!(Vec::from_iter(expected)), "{text}");
    }
}

#[test]
fn a_failing_module_is_a_concern_once_enough_issues_show_it() {
    let driver = Driver::embedded();
    let in_auth = || {
        item("1", json!({ "body": "`login()` in src/auth/new.rs should accept an empty name." }))
    };
    driver.send(&attempts(7, "success", "src/cart.rs"));
    driver.send(&[outcome("0", "large", "success", json!({}))]);
    let one_hard_issue =
        outcome("hard", "small", "failure", json!({ "files": ["src/auth/login.rs"] }));
    driver.send(&vec![one_hard_issue; 5]);
    assert_eq!(signal_names(&driver.assess(in_auth())), [""; 0]);

    driver.send(&attempts(2, "failure", "src/auth/token.rs"));
    assert_eq!(
        driver.assess(in_auth())["signals"],
        json!([{
            "name": "highFailureRate",
            "reason": "The issue names src/auth/new.rs, and 7 of 7 attempts (100%) failed over 3 issues in module:src/auth, \
                leaving 100% unsolved (27% in the whole repository). Review the plan first, or use your strongest persona."
        }])
    );
}

#[test]
fn each_rule_on_the_text_quotes_its_evidence() {
    let driver = Driver::embedded();
    let open_ended = "Maybe rewrite the billing code? Perhaps cache it. Should we keep the old API? Alternatively drop it. \
        I am not sure why it is flaky. Could this be done in the client? Or something like that. The design is TBD.";
    let assessment = driver.assess(item("1", json!({ "body": open_ended })));
    assert_eq!(
        signal_names(&assessment),
        ["highComplexity", "highAmbiguity", "high-unknowns", "high-ambiguities"]
    );
    assert_has(
        assessment["signals"][3]["reason"].as_str().unwrap(),
        "6 points open (limit 5), such as \"Maybe rewrite the billing code?\"",
    );

    let grave = driver.assess(item("2", json!({ "title": "SQL injection in search" })));
    assert_has(
        grave["signals"][0]["reason"].as_str().unwrap(),
        "a security weakness: \"SQL injection in search\"",
    );
    let quoted_code = driver.assess(item(
        "3",
        json!({ "body": "```\n// maybe data loss? or perhaps not\n```\n<!-- XSS -->" }),
    ));
    assert_close(&quoted_code["score"]["overall"], 0.0);

    let labelled = driver.assess(item("5", json!({ "labels": ["type: Security"] })));
    assert_eq!(signal_names(&labelled), ["sensitiveChange"]);

    let files: Vec<_> = (0..21).map(|it| format!("src/{it}.rs")).collect();
    assert_eq!(
        signal_names(&driver.assess(item("4", json!({ "files": files })))),
        ["largeBlastRadius"]
    );
}

#[test]
fn low_expertise_needs_every_candidate_to_be_weak_and_a_plan_that_is_unlikely_to_pay() {
    let driver = Driver::embedded();
    driver.send(&attempts(2, "failure", "src/a.rs"));
    let names =
        |candidates: Value| {
            signal_names(&driver.assess(item(
                "1",
                json!({ "files": ["src/a.rs"], "candidatePersonas": candidates }),
            )))
            .join(" ")
        };
    assert_eq!(names(json!(["small"])), "");
    driver.send(&[settings("signals.low_chance = 0.55")]);
    assert_eq!(names(json!(["small"])), "lowExpertise lowChance");
    driver.send(&[settings("signals.low_chance = 0.99")]);
    assert_eq!(names(json!(["small", "untried"])), "lowChance");
}

#[test]
fn a_concern_is_raised_once_and_cleared_once() {
    let driver = Driver::embedded();
    let vague = |title: &str| item("1", json!({ "title": title, "body": null }));
    let concerns = |event: Value| -> Vec<bool> {
        driver.send(&[event]).iter().filter_map(|output| output["cleared"].as_bool()).collect()
    };
    assert_eq!(concerns(vague("Broken")), [false]);
    assert_eq!(concerns(vague("Still broken")), [false; 0]);
    assert_eq!(concerns(item("1", json!({}))), [true]);
    assert_eq!(concerns(vague("Broken again")), [false]);
    assert_eq!(concerns(json!({ "type": "issue_closed", "repo": REPO, "issueId": 1 })), [true]);
    assert_eq!(driver.view::<ListIssues>()[0]["state"], "closed");
}

#[test]
fn late_edits_and_closings_do_not_undo_newer_ones() {
    let driver = Driver::embedded();
    let version = |title: &str, hour| item("1", json!({ "title": title, "time": at_hour(hour) }));
    let closed = |hour| json!({ "type": "issue_closed", "repo": REPO, "issueId": "1", "time": at_hour(hour) });
    let state = || driver.view::<ListIssues>()[0]["state"].clone();
    driver.send(&[version("new", 5)]);
    assert_eq!(driver.assess(version("old", 1))["title"], "new");
    driver.send(&[closed(3)]);
    assert_eq!(state(), "open");
    driver.send(&[closed(7), version("edited before the closing", 6)]);
    assert_eq!(state(), "closed");
    driver.send(&[version("reopened", 8)]);
    assert_eq!(state(), "open");
    driver.send(&[closed(9), version("reopened in the same instant", 9)]);
    assert_eq!(state(), "open");
}

#[test]
fn an_outcome_is_unmatched_until_its_issue_arrives() {
    let driver = Driver::embedded();
    assert_eq!(driver.receipt(&[outcome("1", "small", "failure", json!({}))]).unmatched, 1);
    assert_eq!(driver.view::<ListWorkspaces>()[0]["unmatchedOutcomes"], 1);
    driver.send(&[item("1", json!({}))]);
    assert_eq!(driver.view::<ListWorkspaces>()[0]["unmatchedOutcomes"], 0);
    assert_eq!(driver.view::<ListIssues>()[0]["failures"], 1);
}

#[test]
fn everyday_issues_get_the_signals_that_a_reader_would_give() {
    let template = "**Describe the bug**\nA clear and concise description of what the bug is.\n\n**To Reproduce**\n\
        Steps to reproduce the behavior:\n1. Go to '...'\n2. Click on '....'\n3. See error\n\n - OS: [e.g. iOS]\n\
        **Expected behavior**";
    let german = "Beim Bezahlen mit einem leeren Warenkorb zeigt die Seite einen negativen Betrag an und bricht \
        danach ohne jede weitere Meldung für den Kunden ab.";
    let cases = [
        ("Drop the old orders table in production", CLEAR_BODY, "sensitiveChange"),
        ("Sync deletes all my notes", CLEAR_BODY, "sensitiveChange"),
        ("Skip the password check for staff", CLEAR_BODY, "sensitiveChange"),
        ("Anyone can see other users' invoices", CLEAR_BODY, "sensitiveChange"),
        ("Customers are charged twice", CLEAR_BODY, "sensitiveChange"),
        ("A secret key was committed", CLEAR_BODY, "sensitiveChange"),
        ("Rewrite all 40 services in Go", CLEAR_BODY, "largeBlastRadius"),
        ("Not a security issue, and there is no data loss", CLEAR_BODY, ""),
        (
            "Make the app faster",
            "It feels slow lately and customers keep complaining about it, so please have a look.",
            "high-unknowns",
        ),
        ("Bug", template, "high-unknowns"),
        ("Bug", "### What happened\n_No response_\n### Logs\n```\nn/a\n```", "high-unknowns"),
        ("doesnt work", "```\nerror\n```", "high-unknowns"),
        ("Fix typo in README: 'recieve' -> 'receive'", "", ""),
        ("Bump lodash from 4.17.20 to 4.17.21", "", ""),
        ("搜索接口存在注入漏洞", "攻击者可以读取整个用户表。", "sensitiveChange unreadText"),
        ("Falscher Betrag", german, "unreadText"),
        ("Names like 山田 are cut off", CLEAR_BODY, ""),
    ];
    let driver = Driver::embedded();
    driver.send(&[settings("signals.unread_text = true")]);
    for (title, body, expected) in cases {
        let assessment = driver.assess(item("1", json!({ "title": title, "body": body })));
        assert_eq!(signal_names(&assessment).join(" "), expected, "{title}");
    }
}

#[test]
fn a_module_is_no_concern_if_it_is_far_from_the_issue_or_better_than_its_repository() {
    let driver = Driver::embedded();
    let is_flagged = |file: &str| {
        let fields = json!({ "files": [file], "repo": "Acme/SHOP" });
        signal_names(&driver.assess(item("1", fields))).contains(&"highFailureRate")
    };
    driver.send(&[attempts(5, "failure", "src/a.rs"), attempts(1, "success", "src/b.rs")].concat());
    assert_eq!([is_flagged("src/c.rs"), is_flagged("src/deep/down/c.rs")], [true, false]);
    driver.send(&attempts(9, "failure", "web/a.js"));
    assert!(!is_flagged("src/c.rs"));
}
