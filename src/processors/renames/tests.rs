use serde_json::json;

use crate::events::AttemptResult::{Failure, Success};
use crate::events::*;
use crate::processors::driver::{Driver, events, item, outcome, settings};
use crate::processors::query::{ListBudgets, ListIssues, ListPersonas, ListSpend};

fn called(repo: &str, stable_id: &str) -> Rename {
    Rename { repo: repo.into(), stable_id: Some(stable_id.into()), ..Rename::default() }
}

fn renamed(from: &str, repo: &str) -> Rename {
    Rename { repo: repo.into(), from: Some(from.into()), ..Rename::default() }
}

fn merged(repo: &str) -> Outcome {
    Outcome {
        repo: repo.into(),
        outcome_id: Some("pr:1".into()),
        cost_usd: Some(2.0),
        ..outcome("1", "small", Success)
    }
}

/// Each issue that is not deleted, with its failures and successes.
fn issues(driver: &Driver) -> String {
    let rows = driver.query(ListIssues::default()).into_iter().filter(|it| it.state != "deleted");
    let mut rows = Vec::from_iter(rows.map(|it| {
        format!("{}#{} {}/{}", it.repo, it.issue_id, json!(it)["failures"], json!(it)["successes"])
    }));
    rows.sort();
    rows.join(", ")
}

#[test]
fn a_repository_has_one_history_under_all_its_names_until_another_takes_one() {
    let start = || events![called("a/old", "1"), merged("a/old")];
    for (then, expected) in [
        (events![called("a/new", "1"), merged("a/new"), merged("A/Old")], "a/new#1 0/1"),
        (events![called("a/new", "1"), called("a/old", "1"), merged("a/old")], "a/new#1 0/1"),
        (
            events![
                renamed("a/old", "a/new"),
                called("a/old", "1"),
                called("b/new", "1"),
                merged("a/new")
            ],
            "b/new#1 0/1",
        ),
        (
            events![renamed("a/old", "a/new"), renamed("a/new", "a/old"), merged("a/new")],
            "a/old#1 0/1",
        ),
        (events![renamed("a/first", "a/old"), merged("a/first")], "a/old#1 0/1"),
        (
            events![called("a/new", "1"), called("a/old", "2"), merged("a/old")],
            "a/new#1 0/1, a/old#1 0/1",
        ),
        (events![called("a/other", "2"), merged("a/other")], "a/old#1 0/1, a/other#1 0/1"),
    ] {
        assert_eq!(
            issues(&Driver::after(start().into_iter().chain(then.clone()))),
            expected,
            "{then:?}"
        );
    }
    let mut both = Driver::after(start().into_iter().chain(events![merged("a/new")]));
    assert!(
        both.try_send(renamed("a/old", "a/new"))
            .unwrap_err()
            .reason
            .contains("both have a history")
    );
}

#[test]
fn a_budget_under_the_old_name_still_binds() {
    let driver = Driver::after(events![
        settings("budgets.repos.'a/old'.day_usd = 5"),
        merged("a/old"),
        renamed("a/old", "a/new"),
        merged("a/new")
    ]);
    let budget = json!(driver.query(ListBudgets {}));
    assert_eq!(
        json!([budget[0]["repo"], budget[0]["spentUsd"], budget[1]]),
        json!(["a/new", 2.0, null])
    );
    assert_eq!(
        json!(driver.query(ListSpend { repo: Some("a/new".into()), ..ListSpend::default() }))[0]["costUsd"],
        2.0
    );
}

#[test]
fn a_moved_issue_takes_its_attempts_its_hold_and_those_it_blocks_along() {
    for to in ["acme/shop", "acme/core"] {
        let tracked = |repo: &str, key: &str| WorkItem {
            repo: repo.into(),
            issue_id: key.into(),
            stable_id: Some("jira:1".into()),
            ..item("1")
        };
        let tried = |id: &str, result| Outcome {
            outcome_id: Some(id.into()),
            ..outcome("WEB-1", "small", result)
        };
        let blocked = WorkItem { blocked_by: vec!["WEB-1".into()], ..item("WEB-2") };
        let mut driver = Driver::after(events![
            tracked("acme/shop", "WEB-1"),
            blocked,
            tried("a", Failure),
            tried("b", Failure),
            tried("c", Failure)
        ]);
        let late = WorkItem { time: driver.in_minutes(0), ..tracked("acme/shop", "WEB-1") };
        assert!(driver.said(tracked(to, "CORE-9")).contains(&"needs-human".into()));
        driver.send(late);
        let status = |driver: &Driver, id: &str| {
            driver.query(ListIssues { issue: Some(id.into()), ..ListIssues::default() })[0].status
        };
        assert_eq!(
            [status(&driver, "CORE-9"), status(&driver, "WEB-2")],
            [Some(IssueStatus::Waiting), Some(IssueStatus::Blocked)]
        );

        driver.send(tried("c", Success));
        assert_eq!(issues(&driver), format!("{to}#CORE-9 2/1, acme/shop#WEB-2 0/0"));
        assert_eq!(json!(driver.query(ListPersonas::default()))[0]["failures"], 2);
        driver.send(WorkItem { closed: true, ..tracked(to, "CORE-9") });
        assert_eq!(status(&driver, "WEB-2"), Some(IssueStatus::Ready));
        driver.send(tracked("acme/shop", "WEB-1"));
        assert_eq!(issues(&driver), "acme/shop#WEB-1 2/1, acme/shop#WEB-2 0/0");
    }
}

#[test]
fn an_id_that_two_sites_share_or_that_an_agent_sends_moves_nothing() {
    let filed = |key: &str, day| WorkItem {
        stable_id: Some("jira:1".into()),
        created_at: Some(Timestamp(day * Timestamp::DAY)),
        ..item(key)
    };
    let mut driver = Driver::after(events![filed("WEB-1", 1), filed("CORE-1", 2)]);
    driver.sent_by = Some(Credential { is_agent: true, ..Credential::default() });
    driver.send(WorkItem { moved_from: Some("WEB-1".into()), ..filed("OPS-1", 2) });
    assert_eq!(
        driver.query(ListIssues::default()).iter().filter(|it| it.state == "open").count(),
        3
    );
}
