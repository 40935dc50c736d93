//! The HTTP API's lists, writes and stream.

use serde_json::{Value, json};

use crate::support::client::Client;
use crate::support::command::{Background, Shell};
use crate::support::events::{
    REPO, at_hour, finding, finding_status, invariant_id, item, sighting, with,
};
use crate::support::model::MockModel;
use crate::support::{assert_has, column};

fn serving(shell: &Shell) -> (Background, Client) {
    let (server, url) = shell.serve();
    (server, Client::new(&url))
}

fn untyped(mut event: Value) -> Value {
    event.as_object_mut().unwrap().remove("type");
    event
}

#[test]
fn pages_of_findings_equal_a_plain_filter_and_sort_by_offset_and_by_cursor() {
    let (shell, mut random) = (Shell::new(), fastrand::Rng::with_seed(5));
    let events = (0..400).map(|_| {
        let (id, time) = (format!("f{}", random.u8(..120)), at_hour(random.i64(0..30)));
        let more = json!({ "time": time, "category": random.choice(["style", "bug", ""]), "issueId": "1" });
        match random.u8(..5) {
            0 => finding_status(&id, "accepted", json!({})),
            _ => finding(&id, ["low", "medium"][random.usize(..2)], more),
        }
    });
    shell.ingest(&Vec::from_iter(events));
    let mut all = shell.rows("findings");
    all.sort_by_key(|it| {
        (std::cmp::Reverse(it["createdAt"].to_string()), column([it], "id").concat())
    });
    let (_server, client) = serving(&shell);
    let filters = [("status", "accepted"), ("severity", "low"), ("category", "bug")];
    for ways in 0..8 {
        let used =
            Vec::from_iter((0..3).filter(|bit| ways >> bit & 1 == 1).map(|bit| filters[bit]));
        let expected =
            column(all.iter().filter(|it| used.iter().all(|(key, value)| it[key] == *value)), "id");
        let query: String = used.iter().map(|(key, value)| format!("&{key}={value}")).collect();
        for route in [
            format!("/api/findings?repo=Acme/Shop&limit=7{query}"),
            format!("/api/issues/{REPO}/1/findings?limit=7{query}"),
        ] {
            let (mut page, mut walked) = (client.get(&route), Vec::new());
            assert_eq!(page["total"], expected.len(), "{route}");
            loop {
                walked.extend(page["items"].as_array().unwrap().clone());
                let Some(cursor) = page["nextCursor"].as_str() else { break };
                page = client.get(&format!("{route}&cursor={cursor}"));
            }
            assert_eq!(column(&walked, "id"), expected, "{route}");
            assert_eq!(
                column(&client.items(&format!("{route}&offset=2")), "id"),
                expected[2..expected.len().min(9)]
            );
            assert_eq!(client.items(&format!("{route}&offset=4000000000")).len(), 0);
        }
    }
}

#[test]
fn items_are_filtered_with_a_kind_and_a_ref_on_the_same_scope() {
    let shell = Shell::new();
    let scopes = json!([{ "scopeKind": "file", "scopeRef": "a.rs" }, { "scopeKind": "service", "scopeRef": "mailer" }]);
    shell
        .ingest(&[
            sighting("A", json!({ "scopes": scopes, "tags": ["money"], "confidence": 0.7 })),
            sighting("B", json!({ "agent": "small", "kind": "coupling" })),
        ])
        .succeeded();
    let (_server, client) = serving(&shell);
    for (query, expected) in [
        ("scope_kind=file&scope_ref=a.rs", "A"),
        ("scope_kind=file&scope_ref=mailer", ""),
        ("tag=money&status=candidate", "A"),
        ("min_confidence=0.7", "A"),
        ("source=agent", "B"),
        ("kind=coupling", "B"),
    ] {
        let items = client.items(&format!("/api/intelligence?repo={REPO}&{query}"));
        assert_eq!(column(&items, "title").concat(), expected, "{query}");
        assert!(items.iter().all(|it| it.get("evidence").is_none()));
    }
    assert_eq!(
        client.get(&format!("/api/intelligence/{}", invariant_id("A")))["evidence"],
        json!([])
    );
}

#[test]
fn a_mistake_gets_its_code_and_cause_and_what_is_unknown_is_empty() {
    let shell = Shell::new();
    shell
        .ingest(&[
            finding("f", "low", json!({})),
            finding("twice", "low", json!({})),
            finding("twice", "low", json!({ "repo": "a/b" })),
        ])
        .succeeded();
    let (_server, client) = serving(&shell);
    for (route, body, expected) in [
        ("GET /api/findings", "", "400 INVALID_PARAMETER: repo is required"),
        ("GET /api/findings?repo=a&limit=201", "", "limit must be a whole number from 1 to 200"),
        ("GET /api/findings?repo=a&severity=grave", "", "one of info, low"),
        ("GET /api/findings?repo=a&stauts=open", "", "did you mean status?"),
        ("GET /api/intelligence?repo=a&min_confidence=NaN", "", "a number from 0 to 1"),
        ("GET /api/intelligence/00", "", "404 NOT_FOUND"),
        ("GET /api/findings/twice", "", "say which with the parameter repo"),
        ("POST /api/findings/g/accept", "", "404 NOT_FOUND"),
        ("POST /api/findings/f/dismiss", "{}", "400 INVALID_BODY: dismissedReason"),
        (
            "POST /api/findings/f/accept",
            r#"{"status":"dismissed"}"#,
            "there is no field \"status\"",
        ),
        ("POST /api/issues", "[", "400 INVALID_BODY"),
        ("POST /health", "", "405 METHOD_NOT_ALLOWED"),
    ] {
        assert_has(&client.failure(route, body), expected);
    }
    assert_has(&client.failure("POST /api/issues", " ".repeat((4 << 20) + 1)), "413 TOO_LARGE");
    assert_eq!(client.get("/api/dead-letters")["total"], 0);
    assert_eq!(
        client.get("/api/findings?repo=no/such"),
        json!({ "items": [], "total": 0, "limit": 50, "offset": 0, "nextCursor": null })
    );
    assert_eq!(client.get("/api/issues/no/such/1/retrospective"), Value::Null);
}

#[test]
fn each_write_answers_with_its_record_and_outlives_a_kill() {
    let shell = Shell::new();
    let (server, client) = serving(&shell);
    let issue = untyped(item("a/b 1", json!({ "repo": "shop", "id": "once" })));
    assert_eq!(client.post("/api/issues", &issue), client.post("/api/issues", &issue));
    assert_eq!(client.post("/api/issues/-/shop/a%2Fb%201/keep", "")["action"], "needs-human");

    client.post("/api/findings", untyped(finding("f", "high", json!({}))));
    let id = client.post("/api/findings/f/promote", json!({ "kind": "risk_area" }))["id"].take();
    let resolve = json!({ "resolvedByIssueId": 9 });
    assert_eq!(
        client.post("/api/findings/f/resolve", &resolve),
        client.post("/api/findings/f/resolve", &resolve)
    );
    assert_has(&client.failure("POST /api/findings/f/accept", ""), "409 INVALID_TRANSITION");

    let twin = client.post("/api/intelligence", untyped(sighting("Twin", json!({}))))["id"].take();
    assert_eq!(
        client.post(
            &format!("/api/intelligence/{}/merge", twin.as_str().unwrap()),
            json!({ "supersededBy": id })
        )["merged"],
        true
    );
    assert_eq!(
        client.post("/api/intelligence", untyped(sighting("Twin", json!({ "issueId": "2" }))))["id"],
        id
    );
    for (verb, status) in
        [("observe", "observed"), ("propose", "proposed"), ("approve", "approved")]
    {
        assert_eq!(
            client.post(&format!("/api/intelligence/{}/{verb}", id.as_str().unwrap()), "")["status"],
            status
        );
    }
    drop(server);
    assert_eq!(column(&shell.rows("knowledge --status approved"), "title"), ["Token is logged"]);
}

#[test]
fn one_call_gives_the_assessment_that_follows_an_analysts_reading() {
    let (shell, model) =
        (Shell::new().with_variable("PORTENT_CONFIG", "portent.toml"), MockModel::calm());
    shell.write("portent.toml", model.config(""));
    let (_server, client) = serving(&shell);
    let assessment = client.post("/api/issues?wait=200", untyped(item("1", json!({}))));
    assert_eq!([&assessment["action"], &assessment["basis"]], ["dispatch-local", "model"]);
}

#[test]
fn the_queue_puts_a_rule_that_keeps_being_dismissed_after_one_that_gets_fixed() {
    let shell = Shell::new();
    let of =
        |rule: &str, n: u32| finding(&format!("{rule}{n}"), "medium", json!({ "category": rule }));
    let judged = (1..9).flat_map(|n| {
        let closing = json!({ "dismissedReason": "Noise", "resolvedByIssueId": "1" });
        [
            of("noisy", n),
            finding_status(&format!("noisy{n}"), "dismissed", closing.clone()),
            of("real", n),
            finding_status(&format!("real{n}"), "resolved", closing),
        ]
    });
    shell
        .ingest(&Vec::from_iter(judged.chain([of("noisy", 0), of("real", 0), of("new", 0)])))
        .succeeded();
    assert_eq!(
        column(&serving(&shell).1.items("/api/finding-queue"), "id"),
        ["real0", "new0", "noisy0"]
    );
}

fn assert_the_stream_resumes(shell: &Shell) {
    let raise = |id: &str| {
        shell.ingest(&[with(finding(id, "high", json!({})), json!({ "id": id }))]).succeeded()
    };
    let seen =
        |(id, signal): (String, Value)| format!("{id} {}", signal["findingId"].as_str().unwrap());
    let (server, client) = serving(shell);
    raise("before");
    let mut stream = client.signals("/api/signals/stream").map(seen);
    raise("during");
    assert_eq!(stream.next().unwrap(), "2 during");
    assert_eq!((server.terminate(), stream.next()), (0, None));

    raise("between");
    let (_server, client) = serving(shell);
    let resumed =
        client.with("Last-Event-ID", "2").signals("/api/signals/stream?after=0").map(seen);
    raise("after");
    assert_eq!(Vec::from_iter(resumed.take(2)), ["3 between", "4 after"]);
    assert_eq!(client.signals("/api/signals/stream?after=0").map(seen).next().unwrap(), "1 before");
    for route in ["/api/signals?limit=3", "/api/signals?limit=3&name=severeFinding"] {
        let page = client.get(route);
        assert_eq!(
            (column(page["items"].as_array().unwrap(), "findingId"), &page["total"]),
            (vec!["after", "between", "during"], &json!(4))
        );
        assert_eq!(
            column(
                &client.items(&format!("{route}&cursor={}", page["nextCursor"].as_str().unwrap())),
                "findingId"
            ),
            ["before"]
        );
    }
}

#[test]
fn a_cursor_is_taken_only_whole_and_by_its_own_list() {
    let shell = Shell::new();
    shell.ingest(&["1", "2", "3"].map(|id| item(id, json!({})))).succeeded();
    let (_server, client) = serving(&shell);
    let page = client.get("/api/issues?limit=1&sort=oldest&status=ready");
    let cursor = page["nextCursor"].as_str().unwrap();
    let rest = client.items(&format!("/api/issues?status=ready&cursor={cursor}&sort=oldest"));
    assert_eq!(column(&rest, "issueId"), ["2", "3"]);
    for route in [
        format!("issues?sort=oldest&status=ready&cursor={}", &cursor[..cursor.len() - 4]),
        format!("issues?status=ready&cursor={cursor}"),
        format!("issues?sort=oldest&cursor={cursor}"),
        format!("signals?cursor={cursor}"),
        "dead-letters?cursor=7".into(),
    ] {
        assert_has(&client.failure(&format!("GET /api/{route}"), ""), "cursor must be the whole");
    }
}

#[test]
fn the_stream_misses_and_repeats_nothing_across_a_restart() {
    assert_the_stream_resumes(&Shell::new());
}

#[test]
#[ignore = "needs a broker"]
fn nor_does_it_on_kafka() {
    assert_the_stream_resumes(&crate::support::broker::Namespace::json().shell());
}

#[test]
fn a_write_that_would_overwrite_or_answer_with_nothing_is_refused() {
    let shell = Shell::new();
    let (_server, client) = serving(&shell);
    let of = |issue: &str| untyped(finding("F1", "high", json!({ "issueId": issue })));
    client.post("/api/findings", of("1"));
    client.post("/api/issues", untyped(item("1", json!({ "id": "e" }))));
    for (route, body, expected) in [
        (
            "findings",
            of("2"),
            "409 INVALID_TRANSITION: a finding that is closed, or is of another issue",
        ),
        (
            "findings",
            with(of("1"), json!({ "scanner": "a", "suppression": "b" })),
            "400 INVALID_BODY",
        ),
        (
            "issues",
            untyped(item("2", json!({ "id": "e" }))),
            "409 INVALID_TRANSITION: another event",
        ),
        (
            "issues",
            untyped(item("2", json!({ "closed": true }))),
            "400 INVALID_BODY: a closed issue",
        ),
    ] {
        assert_has(&client.failure(&format!("POST /api/{route}"), body), expected);
    }
    assert_eq!(shell.rows("status")[0]["events"], 2);
}

#[test]
fn an_update_keeps_what_it_leaves_out() {
    let shell = Shell::new();
    shell.ingest(&[item("1", json!({ "labels": ["security"] }))]).succeeded();
    let (_server, client) = serving(&shell);
    let action = |more| {
        let update = with(json!({ "repo": REPO, "issueId": "1", "title": "Mend the total" }), more);
        client.post("/api/issues", update)["action"].take()
    };
    assert_eq!(action(json!({})), "needs-human");
    assert_eq!(action(json!({ "labels": null })), "needs-human");
    assert_eq!(action(json!({ "Labels": [] })), "dispatch-local");
}
