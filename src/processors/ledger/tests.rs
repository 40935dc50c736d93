use serde_json::{Value, json};

use crate::events::AttemptResult::{Failure, Submitted, Success};
use crate::events::*;
use crate::processors::SpendBy;
use crate::processors::driver::{Driver, events, item, outcome, settings};
use crate::processors::query::{ListBudgets, ListIssues, ListPersonas, ListSpend, ListSpendTotals};

const NOTHING: [&str; 0] = [];

/// The log of a run at the issue 1, with its dollars if it gives any.
fn log(run: &str, tokens: u32, cost_usd: impl Into<Option<f64>>) -> Usage {
    Usage {
        issue_id: "1".into(),
        persona: "small".into(),
        run_id: Some(run.into()),
        model: Some("model-2-20250514".into()),
        input_tokens: Some(tokens.into()),
        cost_usd: cost_usd.into(),
        ..Usage::default()
    }
}

fn start(issue_id: &str, attempt_id: &str) -> AttemptStarted {
    AttemptStarted {
        issue_id: issue_id.into(),
        persona: "small".into(),
        attempt_id: Some(attempt_id.into()),
        expected_cost_usd: Some(2.0),
        ..AttemptStarted::default()
    }
}

fn ended(id: &str, result: AttemptResult, cost_usd: impl Into<Option<f64>>) -> Outcome {
    Outcome {
        outcome_id: Some(id.into()),
        cost_usd: cost_usd.into(),
        ..outcome("1", "small", result)
    }
}

fn spend(driver: &Driver, by: SpendBy) -> Value {
    json!(driver.query(ListSpend { by, ..ListSpend::default() }))
}

#[test]
fn no_dollar_counts_twice_and_none_is_lost() {
    let elsewhere = |usage| Usage { issue_id: "2".into(), ..usage };
    let of = |attempt: &str, usage| Usage { attempt_id: Some(attempt.into()), ..usage };
    let brief = |it| AttemptStarted { lease_seconds: Some(1), time: Some(Timestamp(0)), ..it };
    for (case, events, attempts, cost) in [
        ("sent again", events![log("r", 9, 1.0), log("r", 9, 1.0)], 1, 1.0),
        ("grown", events![log("r", 5, None), log("r", 9, 1.0), log("r", 12, 1.5)], 1, 1.5),
        ("a shorter copy", events![log("r", 9, 1.0), log("r", 5, 0.5)], 1, 1.0),
        ("a transcript after a stream", events![log("r", 9, 1.0), log("r", 9, None)], 1, 1.0),
        (
            "two runs",
            events![log("r", 9, 1.0), log("s", 9, 2.0), ended("a", Failure, None)],
            1,
            3.0,
        ),
        ("its outcome", events![log("r", 9, 1.0), ended("a", Failure, 1.25)], 1, 1.25),
        ("an outcome that says less", events![log("r", 9, 1.0), ended("a", Failure, 0.0)], 1, 1.0),
        (
            "its last line",
            events![log("s/m", 9, 1.0), log("s", 9, 1.0), log("s/m", 9, 1.0)],
            1,
            1.0,
        ),
        ("after its outcome", events![ended("a", Failure, 1.0), log("r", 9, 1.0)], 1, 1.0),
        (
            "grown after it",
            events![log("r", 5, 1.0), ended("a", Failure, None), log("r", 9, 2.0)],
            1,
            2.0,
        ),
        (
            "of the next attempt",
            events![ended("a", Failure, 1.0), log("r", 9, 2.0), ended("b", Success, 2.0)],
            2,
            3.0,
        ),
        (
            "reviewed",
            events![log("r", 9, 1.0), ended("a", Submitted, None), ended("a", Success, None)],
            1,
            1.0,
        ),
        ("misfiled", events![elsewhere(log("r", 9, 1.0)), log("r", 9, 1.0)], 1, 1.0),
        (
            "a worker that died",
            events![
                brief(start("1", "a")),
                log("r", 9, 1.0),
                start("1", "b"),
                ended("b", Success, 0.5)
            ],
            2,
            1.5,
        ),
        (
            "a late report",
            events![
                brief(start("1", "a")),
                start("1", "b"),
                log("s", 9, 2.0),
                of("a", log("r", 9, 1.0)),
                ended("a", Failure, 1.0)
            ],
            2,
            3.0,
        ),
    ] {
        let driver = Driver::after(events![item("1")].into_iter().chain(events));
        let (rows, totals) = (spend(&driver, SpendBy::Issue), driver.query(ListSpendTotals {}));
        assert_eq!(
            json!([rows[0]["attempts"], rows[0]["costUsd"], rows[1]]),
            json!([attempts, cost, null]),
            "{case}"
        );
        assert_eq!(totals[0].totals.cost as f64, cost * 1e6, "{case}");
        assert_eq!(json!(driver.query(ListIssues::default()))[0]["spentUsd"], cost, "{case}");
    }
}

#[test]
fn an_attempt_that_reports_late_does_not_free_the_next_ones_lease() {
    let mut driver = Driver::after(events![item("1"), start("1", "a")]);
    driver.wait(121);
    driver.send(start("1", "b"));
    for (id, status) in [("a", IssueStatus::Working), ("b", IssueStatus::Ready)] {
        driver.send(ended(id, AttemptResult::Inconclusive, None));
        assert_eq!(driver.query(ListIssues::default())[0].status, Some(status));
    }
}

#[test]
fn a_price_that_is_unknown_is_never_zero_and_is_filled_in_once_it_is_set() {
    let cached = Usage {
        cached_input_tokens: Some(6e5),
        cache_write_tokens: Some(3e5),
        long_cache_write_tokens: Some(1e5),
        output_tokens: Some(1e4),
        ..log("r", 1_000_000, None)
    };
    let mut driver = Driver::after(events![cached.clone(), ended("a", Success, None)]);
    let figures = |driver: &Driver| {
        let row = &spend(driver, SpendBy::Persona)[0];
        json!(["costUsd", "costPerSolvedUsd", "unpricedAttempts", "inputTokens"].map(|it| &row[it]))
    };
    assert_eq!(figures(&driver), json!([null, null, 1, 1_000_000]));
    driver.send(settings("prices.model = { input = 1, output = 1 }"));
    assert_eq!(figures(&driver), json!([null, null, 1, 1_000_000]));
    let price = "prices.model-2 = { input = 3, output = 15, cached_input = 0.3, cache_write = 4, long_cache_write = 6 }";
    driver.send(settings(price));
    assert_eq!(figures(&driver), json!([2.03, 2.03, 0, 1_000_000]));

    let taught = Driver::after(events![settings(price), cached, ended("a", Success, None)]);
    assert_eq!(json!(taught.query(ListPersonas::default()))[0]["meanCostUsd"], 2.03);
}

#[test]
fn money_stays_in_the_period_in_which_it_was_spent() {
    let on = |day: &str, it| Outcome { time: format!("2024-{day}T12:00:00Z").parse().ok(), ..it };
    let driver = Driver::after(events![
        on("02-28", ended("a", Failure, 1.0)),
        on("02-29", ended("b", Submitted, 3.0)),
        on("03-04", ended("b", Success, None)),
        on("03-04", ended("c", Success, 5.0))
    ]);
    let rows = spend(&driver, SpendBy::Week);
    let fields = ["key", "attempts", "solved", "costUsd", "failedCostShare"];
    assert_eq!(
        json!([0, 1].map(|row| fields.map(|it| &rows[row][it]))),
        json!([["2024-02-26", 2, 1, 4.0, 0.25], ["2024-03-04", 1, 1, 5.0, 0.0]])
    );
}

#[test]
fn a_budget_warns_then_stops_leases_and_starts_afresh_with_its_period() {
    for whose in ["workspace", "repos.'Acme/Shop'", "personas.small"] {
        let mut driver = Driver::after(events![settings(&format!("budgets.{whose}.day_usd = 5"))]);
        let figures = |driver: &Driver| {
            let row = json!(driver.query(ListBudgets {})[0]);
            ["spentUsd", "reservedUsd", "leftUsd"].map(|it| row[it].as_f64().unwrap())
        };
        assert_eq!(driver.said(start("1", "a")), NOTHING);
        assert_eq!(driver.said(start("2", "b")), ["warning budgetLow"]);
        assert!(driver.try_send(start("3", "c")).unwrap_err().reason.contains("$4.00 is reserved"));
        driver.send(log("r", 9, 0.5));
        assert_eq!(figures(&driver), [0.5, 3.5, 1.0]);
        driver.send(start("2", "b"));
        assert_eq!(driver.said(ended("a", Success, 5.5)), ["critical budgetLow"]);
        driver.wait(121);
        assert_eq!(figures(&driver), [5.5, 0.0, 0.0]);
        let other =
            AttemptStarted { persona: "large".into(), repo: "acme/api".into(), ..start("4", "d") };
        assert_eq!(driver.try_send(other).is_ok(), whose != "workspace");
        assert!(driver.wait(24 * 60).contains(&"cleared budgetLow".to_owned()));
        assert_eq!(figures(&driver), [0.0, 0.0, 5.0]);
        driver.send(start("3", "c"));
    }
}

#[test]
fn a_new_budget_counts_what_its_period_has_had_and_an_unknown_cost_as_expected() {
    let mut driver = Driver::after(events![
        ended("old", Failure, 3.0),
        start("1", "a"),
        ended("a", Failure, None)
    ]);
    assert_eq!(driver.said(settings("budgets.workspace.month_usd = 5")), ["critical budgetLow"]);
    assert_eq!(
        driver.said(settings("budgets.workspace.month_usd = 6")),
        ["cleared budgetLow", "warning budgetLow"]
    );
    assert_eq!(driver.said(settings("")), ["cleared budgetLow"]);
}

#[test]
fn usage_past_the_issues_budget_stops_the_attempt_until_a_person_allows_more() {
    let budgeted = WorkItem { budget_usd: Some(3.0), ..item("1") };
    let mut driver = Driver::after(events![budgeted, start("1", "a")]);
    assert_eq!(driver.said(log("r", 5, 2.9)), NOTHING);
    assert_eq!(driver.said(log("r", 6, 3.1)), ["escalate", "needs-human", "warning overBudget"]);
    assert_eq!(driver.said(log("r", 7, 3.2)), NOTHING);
    assert!(driver.try_send(start("1", "a")).unwrap_err().reason.contains("Stop the attempt"));
    driver.send(Ruling { issue_id: "1".into(), choice: Choice::Dispatch, ..Ruling::default() });
    assert_eq!(driver.said(start("1", "a")), NOTHING);
    assert_eq!(driver.said(log("r", 8, 6.0)), NOTHING);
    assert_eq!(driver.said(log("r", 9, 6.3))[0], "escalate");
}
