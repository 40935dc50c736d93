//! Workers on a backlog, through the server and through the commands.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::broker::Namespace;
use crate::support::checkout::Checkout;
use crate::support::client::Client;
use crate::support::command::{Shell, pipe};
use crate::support::events::{REPO, at_hour, item, outcome, settings};
use crate::support::{assert_has, column, eventually};

const ISSUES: u32 = 200;

fn is_held(issue: u32) -> bool {
    issue.is_multiple_of(10)
}

/// What the workers did, as they saw it.
#[derive(Default)]
struct Record {
    under_way: BTreeSet<u32>,
    attempts: u64,
    quarters: u32,
    /// By issue, what its last attempt came to.
    results: BTreeMap<u32, &'static str>,
}

/// Claims until that fails, and gives the status and the answer with which it did. One that
/// `dies` never reports on its first attempt, and gives nothing.
fn work(client: &Client, record: &Mutex<Record>, dies: bool) -> Option<(u16, String)> {
    loop {
        let terms = json!({ "leaseSeconds": if dies { 3 } else { 600 } });
        let (status, text) = client.text("POST", "/api/queue/claim", &terms.to_string());
        if status != 200 {
            return Some((status, text));
        }
        let claim: Value = serde_json::from_str(&text).unwrap();
        let issue: u32 = claim["issueId"].as_str().unwrap().parse().unwrap();
        let (quarters, result) = match claim["persona"] == "small" {
            true => (1, if issue.is_multiple_of(7) { "failure" } else { "success" }),
            false => (6, "success"),
        };
        let mut seen = record.lock();
        assert!(seen.under_way.insert(issue), "{issue} is worked twice at once");
        assert!(!is_held(issue) && seen.results.get(&issue) != Some(&"success"), "{issue}");
        (seen.attempts, seen.quarters) = (seen.attempts + 1, seen.quarters + quarters);
        drop(seen);

        let mut told = json!({ "repo": REPO, "issueId": claim["issueId"], "persona": claim["persona"], "costUsd": f64::from(quarters) / 4.0 });
        if dies || issue.is_multiple_of(5) {
            client.post("/api/usage", &told);
        }
        record.lock().under_way.remove(&issue);
        if dies {
            return None;
        }
        record.lock().results.insert(issue, result);
        (told["result"], told["attemptId"]) = (result.into(), claim["attemptId"].clone());
        client.post("/api/attempts/finish", told);
    }
}

fn run_a_backlog(clients: &[Client]) {
    let lead = &clients[0];
    let past = (0..60).flat_map(|old| {
        let of = |persona, result, usd| {
            outcome(
                &format!("old{old}"),
                persona,
                result,
                json!({ "costUsd": usd, "time": at_hour(old) }),
            )
        };
        [
            of("small", if old % 4 == 0 { "failure" } else { "success" }, 0.25),
            of("large", "success", 1.5),
        ]
    });
    let backlog = (1..=ISSUES).map(|it| {
        item(&it.to_string(), json!({ "labels": if is_held(it) { "security" } else { "bug" } }))
    });
    lead.post("/api/events", Value::from_iter(past.chain(backlog)));
    let allow = |usd: u32| {
        // Midnight here is twelve hours away, so that the day cannot end during the test.
        let hour = portent::events::Timestamp::now().0 / 3_600_000_000 % 24;
        let toml =
            format!("budgets = {{ utc_offset_hours = {}, workspace.day_usd = {usd} }}", 12 - hour);
        lead.post("/api/settings", json!({ "toml": toml }));
    };
    let record = &Mutex::default();
    let four_workers = |one_dies: bool| {
        thread::scope(|scope| {
            let workers = [0, 1, 2, 3].map(|it| {
                scope.spawn(move || work(&clients[it % clients.len()], record, one_dies && it == 0))
            });
            Vec::from_iter(workers.into_iter().filter_map(|it| it.join().unwrap()))
        })
    };

    allow(20);
    for (status, text) in four_workers(true) {
        assert_eq!(status, 409, "{text}");
        assert_has(&text, "Of the $20.00 a day for the workspace");
    }
    // A reservation is the usual cost, which one attempt may exceed by a little.
    assert!((76..=82).contains(&record.lock().quarters), "{}", record.lock().quarters);
    assert_eq!(lead.get("/api/signals?name=budgetLow")["items"][0]["cleared"], false);
    eventually("the dead worker's lease to end", || {
        lead.items("/api/issues?status=working").is_empty().then_some(())
    });

    allow(1000);
    assert_eq!(four_workers(false), vec![(204, String::new()); 4]);
    let record = record.lock();
    assert_eq!(record.results.len() as u32, ISSUES - ISSUES / 10);
    let solved = record.results.values().filter(|&&it| it == "success").count();
    assert!(solved > 170, "{solved}");
    let spend = lead.items(&format!("/api/spend?by=repo&since={}", at_hour(100))).remove(0);
    assert_eq!(
        json!([spend["attempts"], spend["solved"], spend["costUsd"]]),
        json!([record.attempts, solved, f64::from(record.quarters) / 4.0])
    );
    assert_eq!(lead.items("/api/budgets")[0]["spentUsd"], spend["costUsd"]);
    assert_eq!(lead.get("/api/issues?status=waiting")["total"], ISSUES as usize - solved);
    assert_eq!(lead.get("/api/dead-letters")["total"], 0);
}

#[test]
fn four_workers_finish_a_backlog_through_a_death_and_the_end_of_a_budget() {
    let shell = Shell::new();
    let (_server, url) = shell.serve();
    run_a_backlog(&[Client::new(&url)]);
    assert_eq!(shell.rows("replay --verify")[0]["differences"], 0);
}

#[test]
#[ignore = "needs a broker"]
fn four_workers_do_the_same_across_two_servers_on_kafka() {
    let kafka = Namespace::json();
    let shells = [(); 2].map(|()| kafka.shell().with_variable("PORTENT_PEER_TOKEN", "shared"));
    let servers = shells.each_ref().map(Shell::serve);
    run_a_backlog(&servers.each_ref().map(|(_, url)| Client::new(url)));
    assert_eq!(shells[1].rows("replay --verify")[0]["differences"], 0);
}

#[test]
fn commands_that_claim_at_once_through_a_server_get_different_issues() {
    let shell = &Shell::new();
    shell.ingest(&Vec::from_iter((1..=8).map(|it| item(&it.to_string(), json!({}))))).succeeded();
    let _server = shell.serve();
    let claims = thread::scope(|scope| {
        [(); 12]
            .map(|()| scope.spawn(|| shell.run("next --claim --persona small --json")))
            .map(|it| it.join().unwrap())
    });
    let won =
        claims.iter().filter(|it| it.status == 0).map(|it| it.stdout.parse::<Value>().unwrap());
    let mut won = Vec::from_iter(won.map(|it| it["issueId"].as_str().unwrap().to_owned()));
    won.sort();
    assert_eq!(won.concat(), "12345678");
    assert_eq!(claims.iter().filter(|it| it.stderr == "No issue is ready.\n").count(), 4);
    assert_eq!(shell.rows("dead-letters"), [] as [Value; 0]);
}

#[test]
fn a_lease_that_runs_out_puts_its_issue_back_with_no_server() {
    let shell = Shell::new();
    shell.ingest(&[settings("budgets.workspace.month_usd = 3"), item("1", json!({}))]).succeeded();
    shell.text("roster add small --cost-usd 2");
    shell.text("next --claim --lease-seconds 1");
    eventually("the lease to end", || shell.rows("next").pop());
    assert_eq!(shell.rows("issues")[0]["status"], "ready");
    assert_eq!(shell.rows("next --claim")[0]["issueId"], "1");
    assert_eq!(shell.rows("budgets")[0]["reservedUsd"], 2.0);
    assert_eq!(shell.rows("replay --verify")[0]["differences"], 0);
}

#[test]
fn an_attempts_id_finds_it_after_its_lease_and_cannot_be_used_twice() {
    let shell = Shell::new();
    assert_has(&shell.run("next --claim").stderr, "There is no data");
    shell.ingest(&[item("1", json!({})), item("2", json!({}))]).succeeded();
    shell.text("start 1 --persona small --attempt first --lease-seconds 1");
    shell.text("start 2 --persona large --attempt first");
    eventually("the lease to end", || shell.rows("next").pop());
    shell.text("start 1 --persona large --attempt second");
    assert_eq!(shell.rows("finish 1 inconclusive --attempt first")[0]["persona"], "small");
    for command in ["finish 2 success", "start 2 --persona large --attempt first"] {
        assert_has(&shell.run(command).stderr, "an id of its own");
    }
}

#[test]
fn an_attempt_is_started_finished_reviewed_and_closed_with_no_json() {
    let shell = Shell::with_programs();
    let checkout = Checkout::of(&[("cart.py", "a"), ("tax.py", "a"), ("till.py", "a")]).committed();
    shell.ingest(&[item("1", json!({})), item("2", json!({ "blockedBy": ["1"] }))]).succeeded();
    assert_has(&shell.run("finish 1 success").stderr, "no such attempt is under way");
    assert_has(&shell.run("start 1").stderr, "no persona is known");
    let attempt = shell.rows("start 1 --persona small").remove(0);
    assert_eq!(shell.run("start 1 --persona large").status, 1);
    shell.text(&format!("start 1 --attempt {}", attempt["attemptId"].as_str().unwrap()));

    checkout.git("switch -qc fix");
    checkout.commit("cart.py", "b", "Mend the total");
    checkout.write("tax.py", "b");
    checkout.write("new file.py", "b");
    let finish =
        format!("finish 1 submitted --cost-usd 1.5 --checkout {}", checkout.path().display());
    let finished = shell.rows(&finish).remove(0);
    assert_eq!(finished["files"], json!(["cart.py", "tax.py", "new file.py"]));
    assert_eq!(finished["status"], "in-review");

    assert_has(&shell.text("finish 1 success"), "is solved");
    let spend = shell.rows("spend").remove(0);
    assert_eq!(json!([spend["attempts"], spend["costPerSolvedUsd"]]), json!([1, 1.5]));
    assert_eq!(shell.rows("failure-rates --system tax.py")[0]["successes"], 1);
    assert_eq!(shell.rows("next"), [] as [Value; 0]);
    shell.text("close 1");
    assert_eq!(column(&shell.rows("next"), "issueId"), ["2"]);
}

#[test]
fn an_update_over_http_keeps_every_field_that_it_leaves_out() {
    let shell = Shell::new();
    let fields =
        json!({ "labels": ["security"], "valueUsd": 90, "priority": "High", "blockedBy": ["2"] });
    shell.ingest(&[item("1", fields)]).succeeded();
    let (_server, url) = shell.serve();
    let client = Client::new(&url);
    let update = |more| {
        client.post(
            "/api/issues",
            crate::support::events::with(json!({ "repo": REPO, "issueId": "1" }), more),
        )
    };
    assert_eq!(update(json!({ "comments": ["Any news?"] }))["status"], "waiting");
    assert_eq!(update(json!({ "labels": [] }))["status"], "blocked");
    assert_eq!(update(json!({ "blockedBy": [] }))["title"], "Fix the total");
    assert_eq!(client.items("/api/queue")[0]["expectedValueUsd"], 90.0);
    let untitled = client.failure("POST /api/issues", json!({ "repo": REPO, "issueId": "3" }));
    assert_eq!(untitled, "400 INVALID_BODY: title: is required for a new issue");
}

#[test]
fn the_journal_and_the_timeline_name_the_credential_and_a_copy_refuses_the_same() {
    let shell =
        Shell::new().with_variable("SMALL", "s").with_variable("PORTENT_CONFIG", "portent.toml");
    let access = "server.access = [{ name = 'worker', token_env = 'SMALL', role = 'produce', persona = 'small' }]";
    shell.write("portent.toml", access);
    shell.ingest(&[item("1", json!({ "labels": ["security"] })), item("2", json!({}))]).succeeded();
    let (_server, url) = shell.serve();
    let worker = Client::new(&url).bearing("s");
    worker.post("/api/events", item("1", json!({})));
    assert!(
        worker.failure("POST /api/queue/claim", json!({ "persona": "large" })).starts_with("403")
    );
    assert_eq!(worker.post("/api/queue/claim", "")["issueId"], "2");

    assert_eq!(shell.rows("log").pop().unwrap()["sentBy"]["name"], "worker");
    assert_has(&shell.text("inspect 2"), "started  small  (sent by worker)");
    let copy = Shell::new();
    pipe(&mut copy.command("ingest -"), shell.text("log --json").into()).succeeded();
    assert_eq!(
        ["1", "2"].map(|it| copy.rows(&format!("issues --issue {it}")).remove(0)["status"].take()),
        ["waiting", "working"]
    );
}

#[test]
fn spending_as_csv_holds_no_formula_and_no_zero_for_an_unknown_cost() {
    let shell = Shell::new();
    let costly = outcome("1", "=HYPERLINK(\"a\");x", "success", json!({ "costUsd": 2.5 }));
    shell.ingest(&[costly, outcome("2", "-small", "failure", json!({}))]).succeeded();
    let csv = shell.text("spend --csv");
    assert_eq!(
        Vec::from_iter(csv.lines().skip(1)),
        [
            r#""'=HYPERLINK(""a"");x",1,1,2.5,2.5,0,0,"","","""#,
            r#""'-small",1,0,"","","",1,"","","""#
        ]
    );
    let (_server, url) = shell.serve();
    assert_eq!(Client::new(&url).text("GET", "/api/spend.csv", ""), (200, csv));
}
