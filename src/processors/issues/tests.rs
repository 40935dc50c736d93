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
