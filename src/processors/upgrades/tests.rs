use serde_json::{Value, json};

use super::*;
use crate::events::json::{self, Defaults};
use crate::events::{ConcernSignal, Output, SetAside, Severity, Timestamp, Upgrade};
use crate::processors::projections::{Cache, MemorySource};
use crate::processors::{Effect, Verdict, process_entry};

/// A workspace whose first `past` entries were processed by a version with other rules.
struct Upgraded(Cache, MemorySource);

impl Upgraded {
    fn new(past: u64, refused: &[u64], said: &[ConcernSignal]) -> Self {
        let mut upgraded = Self(Cache::default(), MemorySource::default());
        let mark = Upgrade {
            id: Some("mark".into()),
            entries: past,
            refused: refused.into(),
            first_signal: 1,
            signals: said.iter().map(|it| json::line(&Output::from(it.clone()))).collect(),
            ..Upgrade::default()
        };
        assert!(learn(&mut upgraded.state(), &mark.into()).unwrap());
        upgraded
    }

    fn state(&mut self) -> Projections<'_> {
        Projections::new(&mut self.0, &self.1, "default")
    }

    fn apply(&mut self, mut event: Value) -> Effect {
        event["id"] = next_index(&mut self.state()).unwrap().into();
        event["time"] = "2026-03-01T09:00:00Z".into();
        let defaults = Defaults { repo: Some("acme/shop"), ..Defaults::default() };
        let event = json::parse(event.to_string().as_bytes(), defaults).unwrap().event;
        let entry = JournalEntry::new(event, "test", Timestamp(0));
        let effect = process_entry(self.state(), &entry, &mut |_| {}).unwrap();
        count_entry(&mut self.state()).unwrap();
        effect
    }

    /// Such as `cleared severeFinding`.
    fn signals(&mut self, event: Value) -> Vec<String> {
        let describe = |output| match output {
            Output::ConcernSignal(it) if it.cleared => Some(format!("cleared {}", it.name)),
            Output::ConcernSignal(it) => Some(format!("{} {}", it.severity, it.name)),
            _ => None,
        };
        self.apply(event).outputs.into_iter().filter_map(describe).collect()
    }
}

const NONE: [&str; 0] = [];

fn finding(severity: &str) -> Value {
    json!({ "type": "finding", "findingId": "f", "severity": severity, "title": "A token is logged" })
}

fn raised(severity: Severity) -> ConcernSignal {
    let (name, repo, finding_id) = ("severeFinding".into(), "Acme/Shop".into(), Some("f".into()));
    ConcernSignal { name, repo, finding_id, severity, ..ConcernSignal::default() }
}

fn metric() -> Value {
    json!({ "type": "metric", "stage": "build", "metric": "seconds", "value": 1 })
}

fn claim(persona: &str) -> Value {
    json!({ "type": "attempt_started", "issueId": "1", "persona": persona })
}

#[test]
fn a_concern_that_no_longer_holds_is_cleared_once_and_takes_the_next_number() {
    let mut workspace = Upgraded::new(1, &[], &[raised(Severity::Warning)]);
    assert_eq!(workspace.signals(finding("low")), NONE);
    assert_eq!(workspace.signals(metric()), ["cleared severeFinding"]);
    assert_eq!(workspace.signals(metric()), NONE);
    let listed = signals::signals(&mut workspace.state(), &Default::default(), &Default::default())
        .unwrap()
        .items;
    assert_eq!(
        Vec::from_iter(listed.iter().map(|it| (it.number, it.signal.cleared))),
        [(2, true), (1, false)]
    );
}

#[test]
fn a_concern_that_still_holds_is_not_raised_again_and_is_cleared_when_it_ends() {
    let mut workspace = Upgraded::new(1, &[], &[raised(Severity::Critical)]);
    assert_eq!(workspace.signals(finding("high")), NONE);
    assert_eq!(workspace.signals(finding("critical")), NONE);
    assert_eq!(workspace.signals(finding("low")), ["cleared severeFinding"]);
    assert_eq!(workspace.signals(finding("high")), ["warning severeFinding"]);
}

#[test]
fn a_concern_that_was_never_raised_is_never_cleared() {
    let mut workspace = Upgraded::new(1, &[], &[]);
    assert_eq!(workspace.signals(finding("high")), NONE);
    assert_eq!(workspace.signals(finding("low")), NONE);
}

#[test]
fn after_a_loss_a_concern_is_cleared_though_the_signal_that_raised_it_is_gone() {
    let mut workspace = Upgraded::new(0, &[], &[]);
    let (from_version, to_version) = (PROJECTION_VERSION, PROJECTION_VERSION);
    let mark = Upgrade {
        id: Some("repair".into()),
        from_version,
        to_version,
        entries: 1,
        ..Upgrade::default()
    };
    assert!(learn(&mut workspace.state(), &mark.into()).unwrap());
    assert_eq!(workspace.signals(finding("high")), NONE);
    assert_eq!(workspace.signals(finding("low")), ["cleared severeFinding"]);
}

#[test]
fn an_issues_new_concern_is_raised_at_its_next_assessment() {
    let item =
        json!({ "type": "work_item", "issueId": "1", "title": "Fix it", "labels": ["security"] });
    let mut workspace = Upgraded::new(1, &[], &[]);
    assert_eq!(workspace.signals(item.clone()), NONE);
    assert!(workspace.signals(item.clone()).contains(&"warning sensitiveChange".to_owned()));
    assert_eq!(workspace.signals(item), NONE);
}

#[test]
fn what_was_refused_stays_refused_and_what_was_taken_stays_taken() {
    let mut workspace = Upgraded::new(4, &[0], &[]);
    assert!(matches!(workspace.apply(claim("first")).verdict, Verdict::Refused(_)));
    let unknown = json!({ "type": "reassess", "issueId": "none" });
    for taken in [claim("second"), claim("third"), unknown] {
        assert_eq!(workspace.apply(taken).verdict, Verdict::Applied);
    }
    let Verdict::Refused(refusal) = workspace.apply(claim("fourth")).verdict else { panic!() };
    assert!(refusal.reason.starts_with("third is working on it"), "{refusal}");
}

#[test]
fn a_directive_is_too_late_for_an_entry_that_has_been_applied() {
    let mut workspace = Upgraded::new(0, &[], &[]);
    workspace.apply(metric());
    let set_aside =
        |entry: u64| SetAside { id: Some(entry.to_string()), entry, ..SetAside::default() };
    assert!(!learn(&mut workspace.state(), &set_aside(0).into()).unwrap());
    assert!(learn(&mut workspace.state(), &set_aside(1).into()).unwrap());
    assert!(matches!(workspace.apply(metric()).verdict, Verdict::Refused(_)));
}
