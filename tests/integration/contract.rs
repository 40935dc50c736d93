//! What both logs must do. Each scenario runs once embedded and once on the real broker.

use portent::events::settings::Settings;
use portent::processors::query::{
    ListBaselines, ListFailureRates, ListFindings, ListIssues, ListSpecialization,
};
use portent::runtime::{Cursor, Sender, Stream, Submission};
use serde_json::{Value, json};

use crate::support::driver::{Driver, submission};
use crate::support::events::{
    at_hour, finding, finding_status, item, metric, mixed_history, outcome, settings, with,
};
use crate::support::{assert_has, column};

macro_rules! contract {
    ($($scenario:ident,)*) => {
        mod embedded {
            $(#[test]
            fn $scenario() {
                super::$scenario(super::Driver::embedded());
            })*
        }
        mod kafka {
            $(#[test]
            #[ignore = "needs a broker"]
            fn $scenario() {
                super::$scenario(super::Driver::kafka());
            })*
        }
    };
}

contract! {
    outputs_do_not_depend_on_the_log_the_batches_or_a_restart,
    an_event_is_known_by_its_id_or_its_content_or_is_always_new,
    a_bad_record_is_refused_alone_and_kept,
    a_move_that_came_too_early_can_be_sent_again,
    settings_hold_from_their_place_in_the_journal,
    a_seed_applies_to_new_workspaces_only,
    a_cursor_resumes_where_it_stopped,
    a_very_long_body_is_ordinary,
}

fn outputs_do_not_depend_on_the_log_the_batches_or_a_restart(driver: Driver) {
    let events = mixed_history(1, 600, &["default"]);
    let reference = Driver::embedded();
    reference.receipt(&events);

    events[..300].chunks(70).for_each(|batch| drop(driver.receipt(batch)));
    let driver = driver.reopen();
    driver.receipt(&events[300..]);
    for stream in [Stream::Outputs, Stream::Signals, Stream::Journal] {
        let expected = reference.read_text(stream, &mut Cursor::default());
        assert!(expected.lines().count() > 50);
        assert_eq!(driver.read_text(stream, &mut Cursor::default()), expected);
    }
    let views = |it: &Driver| {
        [
            it.view::<ListIssues>(),
            it.view::<ListSpecialization>(),
            it.view::<ListBaselines>(),
            it.view::<ListFindings>(),
        ]
    };
    assert_eq!(views(&driver), views(&reference));
    let verified = driver.log.verify(&mut |_, _| ()).unwrap();
    assert_eq!((verified.events, verified.differences), (600, 0));
    assert_eq!(verified.outputs as usize, reference.read(Stream::Outputs).len());

    let copy = Driver::embedded();
    copy.receipt(&driver.read(Stream::Journal));
    assert_eq!(copy.read(Stream::Outputs), reference.read(Stream::Outputs));
}

fn an_event_is_known_by_its_id_or_its_content_or_is_always_new(driver: Driver) {
    let counts = |events: &[Value]| {
        let receipt = driver.receipt(events);
        (receipt.accepted, receipt.duplicates)
    };
    let failure = |more| outcome("1", "small", "failure", more);
    let (named, timed) = (json!({ "id": "e1" }), json!({ "time": at_hour(0) }));
    assert_eq!(
        counts(&[failure(named.clone()), outcome("2", "large", "success", named.clone())]),
        (1, 1)
    );
    assert_eq!(counts(&[failure(with(named, json!({ "workspace": "other" })))]), (1, 0));
    assert_eq!(counts(&[failure(timed.clone()), failure(timed)]), (1, 1));
    assert_eq!(counts(&[failure(json!({})), failure(json!({}))]), (2, 0));
    assert_eq!(driver.view::<ListFailureRates>()[0]["failures"], 4);
    assert!(
        driver
            .read(Stream::Journal)
            .iter()
            .all(|it| it["id"].is_string() && it["time"].is_string())
    );
}

fn a_bad_record_is_refused_alone_and_kept(driver: Driver) {
    let good = |issue| item(issue, json!({})).to_string().into_bytes();
    let oversized = "é".repeat(3 << 20).into_bytes();
    let receipt = driver.submit([
        good("1"),
        br#"{"type":"metric"}"#.into(),
        vec![0xFF, 0],
        oversized,
        good("2"),
    ]);
    assert_eq!((receipt.accepted, receipt.outputs.len(), receipt.refused.len()), (2, 2, 3));

    let letters = driver.read(Stream::DeadLetters);
    assert_eq!(column(&letters, "source"), ["test:2", "test:3", "test:4"]);
    assert_eq!(column(&letters, "field"), ["repo", "-", "-"]);
    assert_eq!(
        column(&letters, "payload"),
        [r#"{"type":"metric"}"#, "/wA=", &"é".repeat(32 << 10)]
    );
    assert_eq!(column(&letters, "encoding"), ["utf-8", "base64", "utf-8"]);
    assert_eq!(letters[2]["truncated"], true);
}

fn a_move_that_came_too_early_can_be_sent_again(driver: Driver) {
    let resolved = finding_status("f", "resolved", json!({ "id": "e2", "resolvedByIssueId": "9" }));
    let receipt = driver.receipt(&[resolved.clone(), finding("f", "high", json!({}))]);
    assert_eq!(receipt.refused[0].source, "test:1");
    let kept = driver.read(Stream::DeadLetters).remove(0);
    assert_eq!(driver.submit([kept["payload"].as_str().unwrap()]).accepted, 1);
    assert_eq!(driver.view::<ListFindings>()[0]["status"], "resolved");
    assert_eq!(driver.receipt(&[resolved]).duplicates, 1);
}

fn settings_hold_from_their_place_in_the_journal(driver: Driver) {
    let strict = settings("[routing]\ndefault_tier = 'full-exploration'");
    let from_a_producer =
        Submission { sender: Sender::Producer, ..submission([strict.to_string()]) };
    assert_has(&driver.log.submit(&from_a_producer).unwrap().refused[0].reason, "operator");

    let outputs = driver.send(&[
        item("1", json!({})),
        strict,
        item("2", json!({})),
        item("3", json!({ "workspace": "other" })),
    ]);
    assert_eq!(column(&outputs, "action"), ["dispatch-local", "needs-human", "dispatch-local"]);
    assert_eq!(driver.log.verify(&mut |_, _| ()).unwrap().differences, 0);
}

fn a_seed_applies_to_new_workspaces_only(driver: Driver) {
    let seed = Settings::from_toml("[routing]\ndefault_tier = 'full-exploration'").ok();
    driver.send(&[item("1", json!({ "workspace": "old" }))]);
    let items = ["old", "new"].map(|name| item("2", json!({ "workspace": name })).to_string());
    for _ in 0..2 {
        let receipt = driver
            .log
            .submit(&Submission { seed: seed.clone(), ..submission(items.clone()) })
            .unwrap();
        assert_eq!((receipt.accepted, receipt.duplicates, receipt.warnings.len()), (2, 0, 1));
        assert_has(&receipt.warnings[0].message, "\"old\" keeps its stored settings");
        assert_has(receipt.outputs[0].get(), "dispatch-local");
        assert_has(receipt.outputs[1].get(), "needs-human");
    }
}

fn a_cursor_resumes_where_it_stopped(driver: Driver) {
    let cursor = &mut Cursor::default();
    assert_eq!(driver.read_text(Stream::Outputs, cursor), "");
    for issue in ["1", "2"] {
        let outputs = driver.send(&[metric(1.0), item(issue, json!({}))]);
        assert_eq!(driver.read_text(Stream::Outputs, cursor), format!("{}\n", outputs[0]));
    }
    assert_eq!(driver.read_text(Stream::Outputs, cursor), "");
}

fn a_very_long_body_is_ordinary(driver: Driver) {
    let record = item("1", json!({ "body": "BODY" }))
        .to_string()
        .replace("BODY", &"\\ud83d\\ude00".repeat(200_000));
    assert_eq!(driver.submit([record]).accepted, 1);
    assert_eq!(driver.read(Stream::Journal)[0]["body"], "😀".repeat(200_000));
}
