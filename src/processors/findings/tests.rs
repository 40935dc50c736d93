use crate::events::FindingSeverity::{Critical, High, Low, Medium};
use crate::events::FindingStatus::*;
use crate::events::{Finding, FindingStatus, FindingStatusChange};
use crate::processors::driver::{Driver, finding};
use crate::processors::query::{FindingFilter, ListFindings};

/// A move with all that any status needs.
fn moved(id: &str, status: FindingStatus) -> FindingStatusChange {
    FindingStatusChange {
        finding_id: id.into(),
        status,
        resolved_by_issue_id: Some("9".into()),
        dismissed_reason: Some("by design".into()),
        superseded_by: Some("other".into()),
        ..FindingStatusChange::default()
    }
}

fn status(driver: &Driver, id: &str) -> FindingStatus {
    driver.query(ListFindings(FindingFilter { id: Some(id.into()), ..Default::default() }))[0]
        .status
}

#[test]
fn only_the_moves_of_the_lifecycle_are_taken() {
    for &from in FindingStatus::ALL {
        for &to in FindingStatus::ALL {
            let mut driver = Driver::after(["f", "other"].map(|id| finding(id, Low).into()));
            let _ = driver.try_send(moved("f", from));
            let is_allowed = to != Open && (from == to || matches!(from, Open | Accepted));
            assert_eq!(driver.try_send(moved("f", to)).is_ok(), is_allowed, "{from} to {to}");
            assert_eq!(status(&driver, "f"), if is_allowed { to } else { from });
        }
    }
}

#[test]
fn a_move_without_what_it_needs_names_the_field() {
    let mut driver = Driver::after(["a", "b", "other"].map(|id| finding(id, Low).into()));
    driver.send(moved("b", Superseded));
    driver.send(Finding { repo: "acme/api".into(), ..finding("far", Low) });
    let by = |id, other: &str| FindingStatusChange {
        superseded_by: Some(other.into()),
        ..moved(id, Superseded)
    };
    for (change, field, reason) in [
        (
            FindingStatusChange { resolved_by_issue_id: None, ..moved("a", Resolved) },
            "resolvedByIssueId",
            "is required",
        ),
        (
            FindingStatusChange { dismissed_reason: Some(" ".into()), ..moved("a", Dismissed) },
            "dismissedReason",
            "is required",
        ),
        (by("a", "a"), "supersededBy", "itself"),
        (by("a", "b"), "supersededBy", "is itself superseded"),
        (by("a", "far"), "supersededBy", "has no finding"),
        (by("b", "a"), "status", "final"),
        (moved("none", Accepted), "findingId", "has no finding"),
    ] {
        let refusal = driver.try_send(change).unwrap_err();
        assert!(
            refusal.field.as_deref() == Some(field) && refusal.reason.contains(reason),
            "{refusal}"
        );
    }
}

#[test]
fn a_finding_is_a_concern_if_it_is_severe_or_blocks_progress() {
    for (severity, blocks_progress, said) in [
        (Medium, false, None),
        (Low, true, Some("warning blockingFinding")),
        (High, false, Some("warning severeFinding")),
        (Critical, true, Some("critical severeFinding")),
    ] {
        let sent = Finding { blocks_progress, ..finding("f", severity) };
        assert_eq!(Driver::new().said(sent), Vec::from_iter(said));
    }
}

#[test]
fn only_its_own_scanner_suppresses_a_finding_and_reopens_one_that_was_not_fixed() {
    let scanned = |id, scan: &str| Finding {
        scanner: Some("lint".into()),
        scan_id: Some(scan.into()),
        ..finding(id, Low)
    };
    let mut driver = Driver::after([finding("agent's", Low).into(), scanned("lint's", "1").into()]);
    driver.send(Finding { suppression: Some("It is fine".into()), ..scanned("agent's", "1") });
    assert_eq!(status(&driver, "agent's"), Open);
    driver.send(moved("lint's", Resolved));
    for (scan, expected) in [("1", Resolved), ("2", Open)] {
        driver.send(scanned("lint's", scan));
        assert_eq!(status(&driver, "lint's"), expected);
    }
}

#[test]
fn a_finding_that_is_dated_ahead_can_still_be_edited() {
    let mut driver = Driver::new();
    driver.send(Finding { time: driver.in_minutes(180), ..finding("f", High) });
    assert_eq!(driver.said(finding("f", Low)), ["cleared severeFinding"]);
}
