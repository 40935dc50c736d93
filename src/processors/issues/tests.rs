use crate::events::AttemptResult::{Failure, Success};
use crate::events::*;
use crate::processors::driver::{Driver, closed, events, finding, item, outcome};
use crate::processors::query::{ListAttention, ListIssues};

const NOTHING: [&str; 0] = [];

/// A lease of an hour on the issue 1.
fn start(persona: &str, attempt_id: Option<&str>) -> AttemptStarted {
    AttemptStarted {
        issue_id: "1".into(),
        persona: persona.into(),
        attempt_id: attempt_id.map(Into::into),
        lease_seconds: Some(3600),
        ..AttemptStarted::default()
    }
}

#[test]
fn a_lease_is_renewed_only_by_its_own_persona_and_attempt() {
    for (minutes_later, claim, is_taken) in [
        (10, start("large", None), false),
        (10, start("large", Some("a")), false),
        (10, start("small", None), false),
        (10, start("small", Some("b")), false),
        (10, start("small", Some("a")), true),
        (61, start("large", None), true),
    ] {
        let mut driver = Driver::after([start("small", Some("a")).into()]);
        driver.wait(minutes_later);
        assert_eq!(driver.try_send(claim.clone()).is_ok(), is_taken, "{claim:?}");
    }
}

#[test]
fn an_issue_is_pending_until_its_lease_is_reported_on_or_runs_out() {
    let held = || {
        let mut driver = Driver::after([start("small", None).into()]);
        assert_eq!(driver.said(item("1")), ["pending"]);
        driver
    };
    let (mut reported, mut abandoned, mut renewed) = (held(), held(), held());
    assert_eq!(reported.said(outcome("1", "small", Success)), NOTHING);
    assert_eq!(reported.query(ListIssues::default())[0].status, Some(IssueStatus::Solved));
    assert_eq!(reported.wait(61), NOTHING);

    assert_eq!(abandoned.wait(59), NOTHING);
    assert_eq!(abandoned.wait(2), ["warning attemptOverdue", "dispatch-local"]);
    assert_eq!(abandoned.wait(600), NOTHING);
    assert_eq!(abandoned.said(outcome("1", "small", Success)), ["cleared attemptOverdue"]);

    renewed.send(outcome("1", "small", Success));
    for _ in 0..3 {
        renewed.send(start("small", Some("a")));
        assert_eq!(renewed.wait(50), NOTHING);
    }
}

#[test]
fn no_fast_clock_ends_or_stretches_a_lease() {
    let mut driver = Driver::new();
    let ahead = driver.in_minutes(180);
    driver.send(AttemptStarted { time: ahead, ..start("small", None) });
    driver.send(Outcome { time: ahead, ..outcome("9", "large", Success) });
    assert_eq!(driver.said(item("1")), ["pending"]);
    let later = driver.in_minutes(400);
    assert!(driver.try_send(AttemptStarted { time: later, ..start("large", None) }).is_err());
    assert_eq!(driver.wait(61), ["warning attemptOverdue", "dispatch-local"]);
    assert_eq!(driver.said(outcome("1", "small", Success)), ["cleared attemptOverdue"]);
}

#[test]
fn the_newest_word_on_an_issue_stands_whichever_clock_dated_it() {
    let edit = |time| Event::from(WorkItem { time, ..item("1") });
    let close = |time| Event::from(IssueClosed { time, ..closed("1") });
    let delete = |time| Event::from(IssueClosed { time, deleted: true, ..closed("1") });
    type Make = fn(Option<Timestamp>) -> Event;
    // Each event comes with how many minutes ahead of the true time it is dated.
    let cases: [([(Make, i64); 2], &str); 8] = [
        ([(edit, 0), (close, 0)], "closed"),
        ([(edit, 0), (close, -60)], "open"),
        ([(edit, 180), (close, 0)], "closed"),
        ([(close, 0), (edit, -60)], "closed"),
        ([(close, 180), (edit, 0)], "open"),
        ([(edit, 0), (delete, -60)], "deleted"),
        ([(delete, 0), (edit, -60)], "deleted"),
        ([(delete, 180), (edit, 0)], "open"),
    ];
    for (index, (events, state)) in cases.into_iter().enumerate() {
        let mut driver = Driver::new();
        events.iter().for_each(|(make, ahead)| drop(driver.send(make(driver.in_minutes(*ahead)))));
        assert_eq!(driver.query(ListIssues::default())[0].state, state, "case {index}");
    }
}

fn vague() -> WorkItem {
    WorkItem { title: "It is broken".into(), body: None, ..item("1") }
}

fn ruling(choice: Choice) -> Ruling {
    Ruling { issue_id: "1".into(), choice, ..Ruling::default() }
}

#[test]
fn a_dispatch_holds_until_the_text_changes_a_concern_arises_or_the_attempts_escalate() {
    let labelled = |label: &str| Event::from(WorkItem { labels: vec![label.into()], ..vague() });
    for (events, waits) in [
        (vec![labelled("ui")], false),
        (vec![WorkItem { title: "It is all broken".into(), ..vague() }.into()], true),
        (vec![labelled("security")], true),
        (
            vec![
                Finding {
                    blocks_progress: true,
                    issue_id: Some("1".into()),
                    ..finding("new", FindingSeverity::Low)
                }
                .into(),
            ],
            true,
        ),
        (vec![outcome("1", "small", Failure).into(); 3], true),
    ] {
        let mut driver = Driver::after([vague().into(), severe("known").into()]);
        assert_eq!(driver.query(ListAttention::default()).len(), 1);
        assert_eq!(driver.said(ruling(Choice::Dispatch)), ["dispatch-local"]);
        assert_eq!(driver.query(ListAttention::default()).len(), 0);
        events.iter().for_each(|event| drop(driver.send(event.clone())));
        assert_eq!(driver.query(ListAttention::default()).len(), usize::from(waits), "{events:?}");
    }
}

#[test]
fn a_kept_issue_stays_with_a_person_whatever_its_edits() {
    let mut driver = Driver::after([vague().into(), ruling(Choice::Keep).into()]);
    assert_eq!(
        driver.said(WorkItem { labels: vec!["scope:quick-fix".into()], ..item("1") })[0],
        "needs-human"
    );
    assert_eq!(driver.query(ListAttention::default()).len(), 0);
    driver.send(closed("1"));
    assert!(
        driver.try_send(ruling(Choice::Dispatch)).unwrap_err().reason.contains("no open issue")
    );
}

fn sensitive() -> WorkItem {
    WorkItem { labels: vec!["security".into()], ..item("1") }
}

fn severe(id: &str) -> Finding {
    Finding { issue_id: Some("1".into()), ..finding(id, FindingSeverity::High) }
}

fn resolved(id: &str) -> FindingStatusChange {
    let (status, resolved_by_issue_id) = (FindingStatus::Resolved, Some("1".into()));
    FindingStatusChange {
        finding_id: id.into(),
        status,
        resolved_by_issue_id,
        ..Default::default()
    }
}

fn status(driver: &Driver) -> &'static str {
    let query = ListIssues { issue: Some("1".into()), ..ListIssues::default() };
    driver.query(query)[0].status.map_or("none", IssueStatus::as_str)
}

#[test]
fn an_issue_has_one_status_which_its_next_assessment_and_its_lease_agree_with() {
    let failed = || Event::from(outcome("1", "small", Failure));
    let solved = || Event::from(outcome("1", "small", Success));
    let started = || Event::from(start("small", Some("a")));
    let assigned = |name: &str| Event::from(WorkItem { assignees: vec![name.into()], ..item("1") });
    let blocked = |name: &str| Event::from(WorkItem { blocked_by: vec![name.into()], ..item("1") });
    let synced =
        |closed| Event::from(WorkItem { source: Some("github".into()), closed, ..item("1") });
    let elsewhere = IssueClosed { repo: "Acme/API".into(), ..closed("2") };
    // The last of each row says whether the attempt "a" may start, or go on.
    for (events, expected, may_start) in [
        (events![], "ready", true),
        (events![sensitive()], "waiting", false),
        (events![sensitive(), ruling(Choice::Dispatch)], "ready", true),
        (events![ruling(Choice::Keep)], "waiting", false),
        (events![failed(), failed(), failed()], "waiting", false),
        (events![failed(), failed(), failed(), item("1"), solved()], "solved", true),
        (events![severe("f")], "waiting", false),
        (events![severe("f"), item("1"), resolved("f")], "ready", true),
        (events![started()], "working", true),
        (events![started(), sensitive()], "waiting", false),
        (events![started(), severe("f")], "waiting", true),
        (events![started(), outcome("1", "small", AttemptResult::Submitted)], "in-review", true),
        (events![assigned("reporter")], "working", true),
        (events![assigned("helper[bot]")], "ready", true),
        (events![failed(), assigned("small")], "ready", true),
        (events![blocked("2")], "blocked", true),
        (events![blocked("#2"), closed("2")], "ready", true),
        (events![closed("2"), blocked("2"), item("2")], "blocked", true),
        (events![blocked("2"), item("1")], "ready", true),
        (events![blocked("1")], "ready", true),
        (events![blocked("acme/api#2"), closed("2")], "blocked", true),
        (events![blocked("acme/api#2"), elsewhere], "ready", true),
        (events![solved()], "solved", true),
        (events![solved(), severe("f")], "waiting", false),
        (events![solved(), synced(true), synced(false)], "ready", true),
        (events![solved(), closed("1"), synced(false)], "solved", true),
    ] {
        let known = outcome("0", "large", Success);
        let mut driver = Driver::after(events![known, item("1")].into_iter().chain(events.clone()));
        assert_eq!(status(&driver), expected, "{events:?}");
        let action = match expected {
            "ready" => "dispatch-local",
            "waiting" => "needs-human",
            _ => "pending",
        };
        let again = Reassess { issue_id: "1".into(), ..Reassess::default() };
        assert_eq!((&*driver.said(again)[0], status(&driver)), (action, expected), "{events:?}");
        assert_eq!(driver.try_send(started()).is_ok(), may_start, "{events:?}");
    }
}

#[test]
fn an_issue_is_dispatched_when_its_last_blocker_closes() {
    let mut driver = Driver::new();
    let blocked = WorkItem { blocked_by: vec!["2".into(), "3".into()], ..item("1") };
    assert_eq!(driver.assess(blocked).reason, "It is blocked by 2, 3.");
    assert_eq!(driver.said(closed("2")), NOTHING);
    assert_eq!(driver.said(closed("3")), ["dispatch-local"]);
}

#[test]
fn a_ruling_is_refused_if_the_issue_has_changed_since_the_revision_that_it_names() {
    let again = Reassess { issue_id: "1".into(), ..Reassess::default() };
    for (events, is_taken) in [
        (events![again, vague()], true),
        (events![WorkItem { body: Some("Drop the table.".into()), ..vague() }], false),
        (events![WorkItem { labels: vec!["ui".into()], ..vague() }], false),
        (events![severe("f")], false),
        (events![outcome("1", "small", Failure)], false),
        (events![ruling(Choice::Keep)], false),
        (events![ruling(Choice::Keep), ruling(Choice::Undo)], true),
    ] {
        let mut driver = Driver::after([vague().into()]);
        let revision = Some(driver.query(ListIssues::default()).remove(0).revision);
        events.iter().for_each(|event| drop(driver.send(event.clone())));
        let ruled = driver.try_send(Ruling { revision, ..ruling(Choice::Dispatch) });
        assert_eq!(ruled.is_ok(), is_taken, "{events:?}");
    }
}

#[test]
fn undoing_rulings_brings_back_what_each_replaced() {
    let mut driver =
        Driver::after([WorkItem { labels: vec!["scope:quick-fix".into()], ..item("1") }.into()]);
    (0..3).for_each(|_| drop(driver.send(outcome("1", "small", Failure))));
    for (choice, expected) in [
        (Choice::Dispatch, "ready"),
        (Choice::Keep, "waiting"),
        (Choice::Undo, "ready"),
        (Choice::Undo, "waiting"),
    ] {
        driver.send(ruling(choice));
        assert_eq!(status(&driver), expected, "{choice}");
    }
    assert_eq!(driver.query(ListAttention::default()).len(), 1);
    assert!(driver.try_send(ruling(Choice::Undo)).unwrap_err().reason.contains("none to undo"));
}

fn agent(persona: Option<&str>) -> Option<Credential> {
    Some(Credential { name: "agent".into(), is_agent: true, persona: persona.map(Into::into) })
}

#[test]
fn an_agent_cannot_lower_a_hold() {
    let quick = || WorkItem { labels: vec!["Scope: quick-fix".into()], ..item("1") };
    let blocked = WorkItem { blocked_by: vec!["2".into()], ..item("1") };
    let touching_auth = WorkItem { title: "Fix the password check".into(), ..sensitive() };
    // The team sends the first list, and the agent the second.
    for (before, own, expected) in [
        (events![sensitive()], events![item("1")], "waiting"),
        (events![vague()], events![item("1")], "waiting"),
        (events![vague()], events![quick()], "waiting"),
        (events![item("1")], events![quick(), touching_auth], "waiting"),
        (events![sensitive()], events![closed("1")], "waiting"),
        (
            events![sensitive()],
            events![IssueClosed { deleted: true, ..closed("1") }, item("1")],
            "waiting",
        ),
        (events![sensitive(), closed("1")], events![item("1")], "closed"),
        (events![blocked], events![item("1")], "blocked"),
        (events![], events![item("1")], "ready"),
    ] {
        let mut driver = Driver::after(before.clone());
        driver.sent_by = agent(None);
        own.iter().for_each(|event| drop(driver.try_send(event.clone())));
        assert_eq!(status(&driver), expected, "{before:?} {own:?}");
    }
}

#[test]
fn an_agents_version_does_not_hide_a_trackers_that_arrives_later() {
    let mut driver = Driver::new();
    driver.sent_by = agent(None);
    driver.send(item("1"));
    driver.sent_by = None;
    driver.send(WorkItem { time: driver.in_minutes(-5), ..sensitive() });
    assert_eq!(status(&driver), "waiting");
}

#[test]
fn a_persona_cannot_clear_what_blocks_its_own_work_or_touch_anothers_outcome() {
    let run =
        |persona| Outcome { outcome_id: Some("run".into()), ..outcome("1", persona, Failure) };
    let lessened = || Finding { severity: FindingSeverity::Low, ..severe("f") };
    let undone = Revert { change_id: "pr:1".into(), ..Revert::default() };
    for (persona, event, is_taken) in [
        ("small", Event::from(resolved("f")), false),
        ("small", lessened().into(), false),
        ("small", run("small").into(), true),
        ("large", resolved("f").into(), true),
        ("large", run("large").into(), false),
        ("large", run("small").into(), false),
        ("large", undone.into(), false),
    ] {
        let mut driver = Driver::after(events![item("1"), run("small"), severe("f")]);
        driver.sent_by = agent(Some(persona));
        assert_eq!(driver.try_send(event.clone()).is_ok(), is_taken, "{persona} {event:?}");
    }
    let mut unworked = Driver::after(events![item("1"), severe("f")]);
    unworked.sent_by = agent(Some("small"));
    assert!(unworked.try_send(resolved("f")).is_err());
}

#[test]
fn a_persona_cannot_report_or_close_its_way_out() {
    let run = |id: &str, result, usd| Outcome {
        outcome_id: Some(id.into()),
        cost_usd: Some(usd),
        ..outcome("1", "small", result)
    };
    let start = |persona: &str| AttemptStarted {
        issue_id: "1".into(),
        persona: persona.into(),
        ..AttemptStarted::default()
    };
    let used = |issue: &str, usd| Usage {
        issue_id: issue.into(),
        persona: "small".into(),
        run_id: Some("r".into()),
        cost_usd: Some(usd),
        ..Usage::default()
    };
    let budgeted = || WorkItem { budget_usd: Some(2.0), ..item("1") };
    let failed_thrice = || {
        events![item("1"), run("a", Failure, 1.0), run("b", Failure, 1.0), run("c", Failure, 1.0)]
    };
    for (before, own, expected) in [
        (failed_thrice(), events![run("c", AttemptResult::Inconclusive, 1.0)], "waiting"),
        (
            failed_thrice(),
            events![Outcome { issue_id: "2".into(), ..run("c", Failure, 1.0) }],
            "waiting",
        ),
        (failed_thrice(), events![run("d", Success, 1.0)], "waiting"),
        (events![budgeted(), run("a", Failure, 5.0)], events![run("a", Failure, 0.0)], "waiting"),
        (
            events![budgeted(), used("1", 5.0)],
            events![used("1", 0.0), used("2", 5.0), run("a", Failure, 0.0)],
            "waiting",
        ),
        (
            events![item("1"), ruling(Choice::Keep)],
            events![run("a", AttemptResult::Submitted, 1.0)],
            "waiting",
        ),
        (
            events![item("1"), start("small"), ruling(Choice::Keep)],
            events![run("a", Success, 1.0)],
            "solved",
        ),
        (
            events![item("1"), run("a", Failure, 1.0), start("large")],
            events![closed("1")],
            "working",
        ),
        (events![item("1")], events![closed("1")], "ready"),
        (events![item("1")], events![run("a", Success, 1.0), closed("1")], "closed"),
        (events![item("1"), closed("1")], events![item("1")], "closed"),
    ] {
        let mut driver = Driver::after(before.clone());
        driver.sent_by = agent(Some("small"));
        own.iter().for_each(|event| drop(driver.try_send(event.clone())));
        assert_eq!(status(&driver), expected, "{before:?} {own:?}");
    }
}
