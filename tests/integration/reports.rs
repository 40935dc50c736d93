//! Workflow runs and JUnit XML.

use portent::adapters::Options;
use portent::processors::query::{ListBaselines, ListFailures};
use serde_json::{Value, json};

use crate::support::adapted::{adapt, adapt_with, events_of, github_webhook};
use crate::support::driver::Driver;
use crate::support::{assert_has, column};

#[test]
fn a_job_counts_once_in_whatever_order_its_webhooks_come() {
    let job = |status: &str, conclusion: Value| {
        let steps = json!([{ "name": "Set up", "conclusion": "success" }, { "name": "Run tests", "conclusion": conclusion }]);
        let job = json!({
            "id": 5, "run_id": 4, "workflow_name": "CI", "name": "test", "status": status, "conclusion": conclusion, "steps": steps,
            "head_sha": "abc", "started_at": "2025-03-01T09:00:00Z", "completed_at": conclusion.as_str().map(|_| "2025-03-01T09:03:18Z"),
        });
        events_of(&github_webhook(status, "workflow_job", job))
    };
    let (driver, completed) = (Driver::embedded(), job("completed", json!("failure")));
    driver.send(
        &[
            completed.clone(),
            job("in_progress", Value::Null),
            job("queued", Value::Null),
            completed,
        ]
        .concat(),
    );
    let [baseline, failure] =
        [driver.view::<ListBaselines>(), driver.view::<ListFailures>()].map(|mut it| it.remove(0));
    assert_eq!(
        json!([baseline["stage"], baseline["count"], baseline["lastValue"]]),
        json!(["CI/test", 1, 198.0])
    );
    assert_eq!(
        json!([failure["name"], failure["failures"], failure["commit"]]),
        json!(["Run tests", 1, "abc"])
    );
}

#[test]
fn a_rerun_is_a_run_of_its_own_and_a_cancelled_one_is_none() {
    let run = |attempt: u32, conclusion: &str| json!({ "databaseId": 4, "attempt": attempt, "workflowName": "CI", "conclusion": conclusion, "startedAt": "2025-03-01T09:00:00Z", "updatedAt": "2025-03-01T09:01:00Z" });
    let events = events_of(&json!([
        run(1, "timed_out"),
        run(2, "cancelled"),
        run(3, "success"),
        run(4, "")
    ]));
    assert_eq!(
        column(&events, "id"),
        ["github-run:4:1:duration", "github-run:4:1:failure", "github-run:4:3:duration"]
    );
}

const JUNIT: &str = "<?xml version='1.0'?>\n<testsuites><testsuite name='a' time='1,001.5' timestamp='2025-03-01T09:00:00Z'>\n\
    <testsuite name='inner' time='1'><testcase classname='Cart' name='empty' file='cart.py'><failure message='-1 &lt; 0'/><error/></testcase></testsuite>\n\
    <testcase name='tax'><error><![CDATA[\u{1b}[31m<boom>]]></error></testcase><testcase name='later'><skipped/></testcase>\n\
    <testcase name='flaky'><flakyFailure message='once'/></testcase></testsuite><testsuite name='b' time='0.5'/></testsuites>";

#[test]
fn a_junit_report_gives_its_totals_and_each_failed_test_once() {
    let events = adapt("report.xml", JUNIT).events;
    let (metrics, failures) = events.split_at(4);
    let figures = metrics.iter().map(|it| json!([it["metric"], it["value"]]));
    assert_eq!(
        Value::from_iter(figures),
        json!([["duration_seconds", 1002.0], ["tests", 4.0], ["failed", 2.0], ["skipped", 1.0]])
    );
    assert_eq!(
        [column(failures, "name"), column(failures, "message")],
        [["Cart.empty", "tax"], ["-1 < 0", "\u{1b}[31m<boom>"]]
    );
    assert_eq!(
        adapt("copy.xml", format!("\u{feff}{}", JUNIT.replace('\n', "\r\n"))).events,
        events
    );
}

#[test]
fn a_suite_that_failed_to_start_is_a_failure() {
    let events =
        adapt("report.xml", "<testsuite name='db'><error message='No server'/></testsuite>").events;
    assert_eq!([&events[3]["name"], &events[3]["message"]], ["db", "No server"]);
}

#[test]
fn xml_that_is_cut_short_or_is_no_report_is_refused_whole() {
    for (text, fault) in [
        (JUNIT.trim_end_matches("</testsuites>"), "ends inside <testsuites>"),
        ("<testsuite>\n<testcase></testsuite>", "line 2: not valid XML"),
        ("<html><body/></html>", "the root <html>"),
    ] {
        let adapted = adapt("report.xml", text);
        assert!(adapted.events.is_empty());
        assert_has(&adapted.faults[0], fault);
    }
}

#[test]
fn a_report_may_nest_128_deep_and_no_deeper() {
    let nested = |depth| {
        format!(
            "{}<testcase name='a'/>{}",
            "<testsuite>".repeat(depth),
            "</testsuite>".repeat(depth)
        )
    };
    assert_eq!(adapt("junit.xml", nested(127)).faults, [""; 0]);
    assert_has(&adapt("junit.xml", nested(128)).faults[0], "nested over 128 deep");
}

#[test]
fn each_writers_way_of_saying_a_result_gives_the_same_totals() {
    let [passed, failed] = ["<testcase name='a'/>", "<testcase name='a'><failure/></testcase>"];
    let suite = |name, inside: &[&str]| {
        format!("<testsuite name='{name}' tests='9'>{}</testsuite>", inside.concat())
    };
    // Each gives the tests, the failed and the skipped.
    for (suites, expected) in [
        (
            suite("s", &["<testcase name='a' status='notrun'/><testcase name='b' time='NaN'/>"]),
            [2, 0, 1],
        ),
        (
            suite("s", &["<testcase name='a' status='disabled'><skipped/><skipped/></testcase>"]),
            [1, 0, 1],
        ),
        (suite("s", &[failed, failed, passed]), [1, 0, 0]),
        (suite("s", &[passed, failed, failed]), [1, 1, 0]),
        (suite("chromium", &[failed]) + &suite("firefox", &[passed]), [2, 1, 0]),
        (
            suite("s", &[failed]) + "<testsuite tests='5' failures='1' errors='1' skipped='2'/>",
            [6, 3, 2],
        ),
    ] {
        let events =
            adapt("report.xml", format!("<testsuites tests='99'>{suites}</testsuites>")).events;
        assert_eq!(
            Vec::from_iter(events[..3].iter().map(|it| it["value"].as_f64().unwrap() as u32)),
            expected,
            "{suites}"
        );
    }
}

#[test]
fn a_zones_letters_are_read_by_the_zone_that_is_given_and_cost_no_report_without_one() {
    let report = |stamp| format!("<testsuite timestamp='{stamp}'><testcase name='a'/></testsuite>");
    let mut options = Options::default();
    options.config.time_zone = "Europe/Berlin".parse().ok();
    for (stamp, time) in [
        ("2025-10-26T02:30:00 CEST", "2025-10-26T00:30:00Z"),
        ("2025-10-26T02:30:00 CET", "2025-10-26T01:30:00Z"),
    ] {
        assert_eq!(adapt_with("r.xml", report(stamp), &options).events[0]["time"], time);
        let unsure = adapt("r.xml", report(stamp));
        assert_eq!(column(&unsure.events, "time"), ["-"; 3]);
        assert_has(&unsure.warnings[0], "--time-zone");
    }
}

#[test]
fn a_table_that_lists_the_newest_first_is_read_in_order_of_time() {
    let events =
        adapt("build.csv", "timestamp,value\n2025-03-02T09:00:00Z,2\n2025-03-01T09:00:00Z,1\n")
            .events;
    assert_eq!([&events[0]["value"], &events[1]["value"]], [1.0, 2.0]);
}
