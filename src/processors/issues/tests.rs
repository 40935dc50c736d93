use crate::events::AttemptResult::{Failure, Success};
use crate::events::*;
use crate::processors::driver::{Driver, closed, finding, item, outcome};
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
    assert_eq!(reported.query(ListIssues::default())[0].action, Some(Action::DispatchLocal));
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
    let severe = |id| {
        Event::from(Finding { issue_id: Some("1".into()), ..finding(id, FindingSeverity::High) })
    };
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
        let mut driver = Driver::after([vague().into(), severe("known")]);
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

#[test]
fn no_lease_is_given_on_an_issue_that_waits_for_a_person() {
    let sensitive = || Event::from(WorkItem { labels: vec!["security".into()], ..item("1") });
    let ruling = |choice| Event::from(Ruling { issue_id: "1".into(), choice, ..Ruling::default() });
    let failure = || Event::from(crate::processors::driver::attempt(1, "small", false));
    let claim = || AttemptStarted {
        issue_id: "1".into(),
        persona: "small".into(),
        attempt_id: Some("a".into()),
        ..AttemptStarted::default()
    };
    for (case, events, is_given) in [
        ("dispatched", vec![], true),
        ("held", vec![sensitive()], false),
        ("held, and freed by a person", vec![sensitive(), ruling(Choice::Dispatch)], true),
        ("kept", vec![ruling(Choice::Keep)], false),
        ("escalated", vec![failure(), failure(), failure()], false),
        ("held while its agent works, which renews", vec![claim().into(), sensitive()], true),
    ] {
        let mut driver = Driver::after([item("1").into()].into_iter().chain(events));
        assert_eq!(driver.try_send(claim()).is_ok(), is_given, "{case}");
    }
}
