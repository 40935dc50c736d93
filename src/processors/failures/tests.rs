use crate::events::AttemptResult::Failure as Failed;
use crate::events::*;
use crate::processors::driver::{Driver, REPO, closed, item, outcome};
use crate::processors::query::ListFailurePatterns;

fn failing(error: &str) -> StageResult {
    let (issue_id, stage, error) = ("1".into(), "test".into(), Some(error.into()));
    StageResult { issue_id, stage, error, result: Failed, ..StageResult::default() }
}

fn reported(issue_id: &str, error: &str) -> Outcome {
    let (outcome_id, failure_reasons) = (Some(issue_id.into()), vec![error.into()]);
    Outcome { outcome_id, failure_reasons, ..outcome(issue_id, "small", Failed) }
}

/// Each pattern with its count, its weight and whether it is promoted.
fn remembered(driver: &Driver, repo: &str) -> Vec<(String, u64, f64, bool)> {
    let rows = driver.query(ListFailurePatterns { repo: Some(repo.into()), ..Default::default() });
    rows.into_iter().map(|it| (it.pattern, it.seen_count, it.weight, it.promoted)).collect()
}

#[test]
fn one_fault_is_one_pattern_whoever_reports_it_and_each_run_counts_once() {
    let message = Some(r"Error: no row 5 in C:\ci\db.py:9".into());
    let mut driver = Driver::new();
    for (event, seen) in [
        (Event::from(failing("Compiling\nError: no row 17 in /tmp/a1/db.py:40\nexit 1")), 1),
        (reported("1", "Error: no row 17 in /tmp/a1/db.py:40").into(), 1),
        (
            Outcome {
                cost_usd: Some(1.0),
                ..reported("1", "Error: no row 17 in /tmp/a1/db.py:40")
            }
            .into(),
            1,
        ),
        (reported("2", "Error: no row 2041 in src/store.py:7").into(), 2),
        (
            Failure { stage: "unit".into(), name: "t".into(), message, ..Failure::default() }
                .into(),
            3,
        ),
        (Outcome { result: AttemptResult::Success, ..reported("2", "") }.into(), 2),
    ] {
        driver.send(event);
        let patterns = Vec::from_iter(remembered(&driver, REPO).into_iter().map(|it| (it.0, it.1)));
        assert_eq!(patterns, [("Error: no row <n> in <path>".into(), seen)]);
    }
}

#[test]
fn patterns_are_strengthened_while_fresh_promoted_across_repositories_and_pruned() {
    let (full, slow) = (|| "Disk full".to_owned(), || "Timed out".to_owned());
    let mut driver = Driver::new();
    for (days_later, repo, error, own, elsewhere) in [
        (0, REPO, full(), vec![(full(), 1, 1.0, false)], 0),
        (1, REPO, full(), vec![(full(), 2, 1.0, false)], 0),
        (1, REPO, full(), vec![(full(), 3, 1.5, false)], 0),
        (6, REPO, slow(), vec![(full(), 3, 1.5, false), (slow(), 1, 1.0, false)], 0),
        (2, "acme/b", slow(), vec![(full(), 3, 1.0, false), (slow(), 1, 1.0, false)], 0),
        (0, "acme/c", slow(), vec![(full(), 3, 1.0, false), (slow(), 1, 1.0, true)], 1),
        (23, REPO, full(), vec![(full(), 1, 1.0, false), (slow(), 1, 1.0, true)], 1),
    ] {
        driver.wait(days_later * 24 * 60);
        driver.send(StageResult { repo: repo.into(), ..failing(&error) });
        assert_eq!(
            (remembered(&driver, REPO), remembered(&driver, "acme/new").len()),
            (own, elsewhere)
        );
    }
}

#[test]
fn a_deleted_issues_title_is_forgotten_and_its_fault_still_counts() {
    let titled = WorkItem { title: "Zebulon cannot log in".into(), ..item("1") };
    let mut driver = Driver::after([titled.into(), reported("1", "Error: refused").into()]);
    let search = || ListFailurePatterns { q: Some("Zebulon".into()), ..Default::default() };
    assert_eq!(driver.query(search()).len(), 1);
    driver.send(IssueClosed { deleted: true, ..closed("1") });
    assert_eq!((driver.query(search()).len(), remembered(&driver, REPO)[0].1), (0, 1));
}
