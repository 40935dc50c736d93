use crate::events::AttemptResult::{Failure, Success};
use crate::events::*;
use crate::processors::driver::{Driver, closed, item, outcome};

/// Over 40 issues, `small` wins half for $0.10 and `large` wins nine in ten for $2.
fn two_personas(settings: &str) -> Driver {
    let attempt = |issue: u32, persona, has_won, cost| {
        let result = if has_won { Success } else { Failure };
        Event::from(Outcome {
            cost_usd: Some(cost),
            ..outcome(&format!("old{issue}"), persona, result)
        })
    };
    let history = (0..40).flat_map(|n| {
        [attempt(n, "small", n % 2 == 0, 0.1), attempt(n, "large", n % 10 != 1, 2.0)]
    });
    Driver::after(
        history.chain([SettingsChange { toml: settings.into(), ..Default::default() }.into()]),
    )
}

fn failed(persona: &str, reason: &str) -> Outcome {
    let failure_reasons = Vec::from_iter((!reason.is_empty()).then(|| reason.to_owned()));
    Outcome { failure_reasons, ..outcome("1", persona, Failure) }
}

#[test]
fn the_advice_after_a_failure_follows_the_attempts_the_errors_and_the_budget() {
    use RetryAction::*;
    let for_large = || WorkItem {
        candidate_personas: vec!["large".into()],
        value_usd: Some(1000.0),
        ..item("1")
    };
    let (patient, large) = ("plan.max_attempts = 9", |reason| failed("large", reason));
    for (settings, issue, failures, action, reason) in [
        ("", for_large(), vec![failed("small", "")], Switch, "Switch to large"),
        ("", for_large(), vec![failed("small", ""), large("")], Retry, "Retry with large"),
        ("", for_large(), vec![failed("small", ""), large(""), large("")], Escalate, "(limit 3)"),
        (
            patient,
            for_large(),
            vec![large("No module at line 4"), large("A timeout")],
            Retry,
            "large",
        ),
        (
            patient,
            for_large(),
            vec![large("No module at line 4"), large("no module at line 19")],
            Escalate,
            "same error came twice",
        ),
        (
            patient,
            for_large(),
            vec![failed("small", "Disk full"), large("Disk full")],
            Escalate,
            "Two personas met the same error",
        ),
        (
            "",
            WorkItem { budget_usd: Some(2.0), ..item("1") },
            vec![Outcome { cost_usd: Some(2.0), ..large("") }],
            Escalate,
            "$2.00 of $2.00 spent",
        ),
        (
            "plan.max_attempts = 2",
            WorkItem { value_usd: Some(3.5), ..item("1") },
            vec![failed("small", "")],
            Switch,
            "Switch to large",
        ),
    ] {
        let mut driver = two_personas(settings);
        driver.send(issue);
        let last = failures.into_iter().flat_map(|it| driver.send(it)).last();
        let Some(Output::RetryAdvice(advice)) = last else { panic!("no advice for {reason}") };
        assert!(advice.action == action && advice.reason.contains(reason), "{advice:?}");
    }
}

#[test]
fn only_a_new_failure_on_an_open_issue_gets_advice() {
    let mut driver =
        Driver::after([item("open").into(), item("closed").into(), closed("closed").into()]);
    for (issue_id, result, pieces_of_advice) in [
        ("closed", Failure, 0),
        ("unseen", Failure, 0),
        ("open", Success, 0),
        ("open", Failure, 1),
        ("open", Failure, 0),
    ] {
        let sent =
            Outcome { outcome_id: Some(issue_id.into()), ..outcome(issue_id, "small", result) };
        assert_eq!(driver.send(sent).len(), pieces_of_advice, "{issue_id} {result}");
    }
}
