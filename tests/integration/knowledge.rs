//! Intelligence items: corroboration, the lifecycle, fading, what agents are given, and search.

use portent::processors::query::{GetItem, ItemFilter, ListItems, SearchItems};
use serde_json::{Value, json};

use crate::support::command::Shell;
use crate::support::driver::Driver;
use crate::support::events::{
    REPO, at_hour, closed, finding, invariant_id, item, item_status, outcome, retrospective,
    settings, sighting,
};
use crate::support::{assert_close, assert_has, column};

const CENTS: &str = "Totals are in cents";

fn stored(driver: &Driver, title: &str) -> Value {
    driver.query(GetItem { id: invariant_id(title) }).remove(0)
}

fn scoped(kind: &str, reference: &str) -> Value {
    json!({ "scopes": [{ "scopeKind": kind, "scopeRef": reference }] })
}

fn known(driver: &Driver, more: Value) -> Vec<String> {
    let assessment = driver.assess(item("asking", more));
    column(assessment["knowledge"].as_array().unwrap(), "title")
        .into_iter()
        .map(Into::into)
        .collect()
}

fn walk_from_a_finding_to_a_third_issue(driver: &Driver) {
    let file = json!({ "files": ["src/cart/total.rs"] });
    driver.send(&[
        item("1", file.clone()),
        finding("f", "medium", json!({ "issueId": "1", "title": CENTS, "filePath": "src/cart/total.rs" })),
        json!({ "type": "intelligence_item", "repo": REPO, "kind": "invariant", "findingId": "f", "confidence": 0.6 }),
    ]);
    let candidate = stored(driver, CENTS);
    assert_eq!([&candidate["status"], &candidate["sourceFindingId"]], ["candidate", "f"]);

    let draft = json!({ "kind": "invariant", "title": "totals are in CENTS!", "confidence": 0.6 });
    driver.send(&[
        item("2", file.clone()),
        closed("2"),
        retrospective("2", json!({ "candidateIntelligence": [draft] })),
    ]);
    let corroborated = stored(driver, CENTS);
    assert_eq!(
        (&corroborated["observationCount"], &corroborated["confidence"]),
        (&json!(2), &json!(0.84))
    );
    assert_eq!(
        column(corroborated["evidence"].as_array().unwrap(), "evidenceType"),
        ["issue", "finding", "issue", "retrospective"]
    );
    assert_eq!(known(driver, file.clone()), [""; 0]);

    driver.send(&[item_status(CENTS, "approved", json!({ "approvedBy": "lead" }))]);
    assert_eq!(driver.assess(item("3", file))["knowledge"][0]["itemId"], invariant_id(CENTS));
    assert_eq!(known(driver, json!({ "files": ["src/auth/login.rs"] })), [""; 0]);
    let replayed = driver.log.verify(&mut |_, _| {}).unwrap();
    assert_eq!((replayed.events, replayed.differences), (10, 0));
}

#[test]
fn a_finding_becomes_knowledge_that_a_third_issue_is_given_and_replay_agrees() {
    walk_from_a_finding_to_a_third_issue(&Driver::embedded());
}

#[test]
#[ignore = "needs a broker"]
fn so_it_does_on_kafka() {
    walk_from_a_finding_to_a_third_issue(&Driver::kafka());
}

#[test]
fn an_issue_cannot_corroborate_itself_and_opposites_stay_apart() {
    let driver = Driver::embedded();
    driver.send(
        &[json!("1"), json!("1"), json!(null), json!(null)]
            .map(|issue| sighting(CENTS, json!({ "issueId": issue }))),
    );
    assert_eq!(stored(&driver, CENTS)["observationCount"], 2);
    driver.send(&["Keep a < b", "Keep a > b"].map(|title| sighting(title, json!({}))));
    assert_eq!(driver.view::<ListItems>().len(), 3);
}

#[test]
fn automatic_approval_needs_all_four_conditions() {
    for (is_enabled, should_promote, confidences, expected) in [
        (true, true, &[0.6, 0.5][..], "approved"),
        (true, true, &[0.58, 0.5], "observed"),
        (true, true, &[0.99], "candidate"),
        (true, false, &[0.99, 0.99], "observed"),
        (false, true, &[0.99, 0.99], "candidate"),
    ] {
        let driver = Driver::embedded();
        driver.send(&[settings(&format!("knowledge.auto_promote = {is_enabled}"))]);
        for (issue, confidence) in ["1", "2"].into_iter().zip(confidences) {
            let draft = json!({ "kind": "invariant", "title": CENTS, "confidence": confidence, "should_promote": should_promote });
            driver.send(&[
                closed(issue),
                retrospective(issue, json!({ "candidateIntelligence": [draft] })),
            ]);
        }
        let item = stored(&driver, CENTS);
        assert_eq!(item["status"], expected, "{confidences:?}");
        assert_eq!(item["approvedBy"] == "auto:retrospector", expected == "approved");
    }
}

#[test]
fn each_move_is_allowed_or_refused_as_the_manual_says() {
    let statuses = ["observed", "proposed", "approved", "dismissed", "superseded"];
    let driver = Driver::embedded();
    driver.send(&[sighting("Other", json!({}))]);
    let needs = json!({ "dismissedReason": "Wrong", "supersededBy": invariant_id("Other") });
    for (from, first) in statuses.iter().enumerate() {
        for (to, second) in statuses.iter().enumerate() {
            let title = format!("{first} then {second}");
            driver.send(&[sighting(&title, json!({})), item_status(&title, first, needs.clone())]);
            let is_taken =
                driver.receipt(&[item_status(&title, second, needs.clone())]).refused.is_empty();
            assert_eq!(is_taken, to == from || (to > from && from < 3), "{title}");
        }
    }
    let refusal = |status, more| {
        driver.receipt(&[item_status("Other", status, more)]).refused.remove(0).reason
    };
    assert_has(&refusal("dismissed", json!({})), "is required");
    assert_has(&refusal("superseded", needs), "cannot replace itself");
    assert_has(
        &refusal("superseded", json!({ "supersededBy": invariant_id("dismissed then dismissed") })),
        "is itself dismissed",
    );
}

#[test]
fn a_merged_item_hands_over_its_sightings_and_a_superseded_or_dismissed_one_does_not() {
    let driver = Driver::embedded();
    let seen = |title, issue| sighting(title, json!({ "issueId": issue, "tags": [title] }));
    let into = |merge| json!({ "supersededBy": invariant_id(CENTS), "merge": merge });
    driver.send(&[
        seen(CENTS, "1"),
        seen("Twin", "1"),
        seen("Twin", "2"),
        seen("Old", "3"),
        seen("Wrong", "3"),
    ]);
    driver.send(&[
        item_status("Twin", "superseded", into(true)),
        item_status("Old", "superseded", into(false)),
        item_status("Wrong", "dismissed", json!({ "dismissedReason": "No" })),
    ]);
    driver.send(&[seen("Twin", "4"), seen("Old", "5"), seen("Wrong", "6")]);
    let (kept, wrong) = (stored(&driver, CENTS), stored(&driver, "Wrong"));
    assert_eq!((&kept["observationCount"], &kept["tags"]), (&json!(3), &json!([CENTS, "Twin"])));
    assert_eq!(
        (&wrong["status"], &wrong["evidence"][1]["evidenceRef"]),
        (&json!("dismissed"), &json!("6"))
    );
}

#[test]
fn each_kind_of_scope_reaches_the_issues_that_it_covers_and_no_others() {
    let driver = Driver::embedded();
    for (kind, reference, inside, outside) in [
        (
            "file",
            "./src/a.rs",
            json!({ "files": ["src/a.rs"] }),
            json!({ "files": ["src/a.rs.bak"] }),
        ),
        (
            "path",
            "src/orders",
            json!({ "body": "Add src/orders/new/refund.rs." }),
            json!({ "files": ["src/orders2/a.rs"] }),
        ),
        (
            "package",
            "crates/billing",
            json!({ "files": ["crates/billing/lib.rs"] }),
            json!({ "files": ["crates/a.rs"] }),
        ),
        (
            "test",
            "tests/cart.rs",
            json!({ "files": ["tests/cart.rs"] }),
            json!({ "files": ["tests/pay.rs"] }),
        ),
        (
            "symbol",
            "Cart.total",
            json!({ "body": "Cart.total() is off." }),
            json!({ "body": "Cart.totals is off." }),
        ),
        (
            "route",
            "GET /orders",
            json!({ "body": "GET /orders is slow." }),
            json!({ "body": "POST /orders is slow." }),
        ),
        (
            "service",
            "mailer",
            json!({ "systems": ["mailer"] }),
            json!({ "body": "The emailer is down." }),
        ),
        ("workflow", "nightly-release", json!({ "title": "nightly-release fails" }), json!({})),
    ] {
        driver.send(&[
            sighting(kind, scoped(kind, reference)),
            item_status(kind, "approved", json!({})),
        ]);
        assert_eq!(
            (known(&driver, inside), known(&driver, outside)),
            (vec![kind.to_owned()], vec![])
        );
    }
    driver.send(&[sighting("repo", json!({})), item_status("repo", "approved", json!({}))]);
    assert_eq!(known(&driver, json!({ "files": ["src/a.rs"] })), ["file", "repo"]);
    assert_eq!(known(&driver, json!({ "repo": "acme/other", "files": ["src/a.rs"] })), [""; 0]);

    driver.send(&[
        item_status("file", "dismissed", json!({ "dismissedReason": "No" })),
        item_status("repo", "superseded", json!({ "supersededBy": invariant_id("path") })),
    ]);
    assert_eq!(known(&driver, json!({ "files": ["src/a.rs"] })), [""; 0]);
}

#[test]
fn confidence_fades_with_age_and_with_a_lost_file_and_comes_back() {
    let driver = Driver::embedded();
    let on_day = |day: i64| json!({ "time": at_hour(24 * day) });
    let graph = |change: Value| {
        crate::support::events::with(json!({ "type": "graph_change", "repo": REPO }), change)
    };
    let arrives =
        graph(json!({ "nodes": [{ "id": "file:a.rs", "kind": "file", "name": "a.rs" }] }));
    let seen =
        |day| sighting(CENTS, crate::support::events::with(on_day(day), scoped("file", "a.rs")));
    let confidence = |events: &[Value]| {
        driver.send(events);
        stored(&driver, CENTS)["confidence"].take()
    };
    assert_close(
        &confidence(&[arrives.clone(), seen(0), outcome("1", "small", "success", on_day(90))]),
        0.5,
    );
    assert_close(&confidence(&[outcome("2", "small", "success", on_day(270))]), 0.25);
    assert_close(&confidence(&[seen(270)]), 0.5);
    assert_close(&confidence(&[graph(json!({ "removedNodes": ["file:a.rs"] }))]), 0.125);
    assert_close(&confidence(&[arrives]), 0.5);
}

#[test]
fn a_search_ranks_by_rare_words_in_any_form_and_never_finds_what_was_dismissed() {
    let driver = Driver::embedded();
    let titles = [
        "Tests need a database",
        "Tests of retryPolicy are slow",
        "Tests retry twice",
        "金額は整数で持つ",
    ];
    driver.send(&titles.map(|title| sighting(title, json!({}))));
    driver.send(&[item_status(titles[2], "dismissed", json!({ "dismissedReason": "No" }))]);
    let found = |text: &str| {
        driver.query(SearchItems(ItemFilter { q: Some(text.into()), ..Default::default() }))
    };
    assert_eq!(column(&found("testing the RETRIES"), "title"), [titles[1], titles[0]]);
    assert_eq!(column(&found("整数"), "title"), [titles[3]]);
    assert_eq!(found("the ?").len(), 0);
}

#[test]
fn the_commands_take_a_finding_to_an_approved_item() {
    let shell = Shell::new();
    shell
        .ingest(&[item("7", json!({})), finding("f", "low", json!({ "issueId": "7" }))])
        .succeeded();
    let id = shell.rows("findings promote f --kind risk_area").remove(0)["id"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_has(&shell.text("knowledge --queue"), "Token is logged");
    shell.text(&format!("knowledge approve {id} --by lead"));
    assert_has(&shell.text(&format!("knowledge show {id}")), "Approved by lead");
    assert_has(&shell.text("knowledge search tokens"), &id);
    shell.text("findings dismiss f --reason Harmless");
    assert_has(&shell.text("inspect 7 --findings"), "dismissed");
    assert_has(&shell.text("inspect acme/shop#7"), "found  low  Token is logged");
    for mistake in [
        "knowledge approve 00",
        "findings accept g",
        "inspect 8",
        &format!("replay --as-of 2030-01-01T00:00:00Z knowledge propose {id}"),
    ] {
        assert_eq!(shell.run(mistake).status, 2, "{mistake}");
    }
    assert_eq!(shell.rows("dead-letters").len(), 0);
}

#[test]
fn a_directory_is_a_scope_however_it_is_written_and_an_approved_item_gains_no_more() {
    for (kind, written) in [("file", "src/cart"), ("path", "src/cart/**"), ("path", "src/*")] {
        let driver = Driver::embedded();
        driver.send(&[
            sighting(CENTS, scoped(kind, written)),
            sighting(
                CENTS,
                json!({ "body": "See money.rs", "scopes": scoped(kind, written)["scopes"] }),
            ),
            item_status(CENTS, "approved", json!({})),
            sighting(CENTS, scoped("repo", "")),
        ]);
        assert_eq!(known(&driver, json!({ "files": ["src/cart/total.rs"] })), [CENTS], "{written}");
        assert_eq!(known(&driver, json!({ "files": ["docs/a.md"] })), [""; 0]);
        assert_eq!(stored(&driver, CENTS)["body"], "See money.rs");
    }
}
