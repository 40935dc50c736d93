//! Long lists: each page agrees with the whole, however it is filtered and reached.

use portent::processors::query::{
    EncodedQuery, FindingFilter, IssueOrder, ListFindingQueue, ListIssues, ListNewestFindings,
    Query, Window,
};
use portent::runtime::Rows;
use serde_json::{Value, json};

use crate::support::column;
use crate::support::driver::Driver;
use crate::support::events::{item, mixed_history, outcome};

/// Every row, by following the cursors of pages of `limit`.
fn paged(driver: &Driver, query: &impl Query, limit: usize) -> Vec<Value> {
    let (mut rows, mut cursor) = (Vec::new(), None);
    loop {
        let window = Some(Window { limit, offset: 0, cursor });
        let page: Value =
            driver.log.rows(&EncodedQuery { window, ..query.of("default") }).unwrap().remove(0);
        rows.extend(page["items"].as_array().unwrap().clone());
        cursor = page["nextCursor"].as_str().map(Into::into);
        if cursor.is_none() {
            assert_eq!(page["total"], rows.len());
            return rows;
        }
    }
}

#[test]
fn the_index_of_issues_gives_what_reading_them_all_does() {
    let driver = Driver::embedded();
    driver.receipt(&mixed_history(5, 400, &["default"]));
    let tied = ["z/z", "a/a"].map(|repo| {
        ["1", "2", "3"].map(|id| item(id, json!({ "repo": repo, "time": "2026-01-01T00:00:00Z" })))
    });
    driver.send(&tied.concat());
    for status in [None, "ready".parse().ok(), "waiting".parse().ok(), "solved".parse().ok()] {
        let indexed = ListIssues { status, ..ListIssues::default() };
        let read = ListIssues { q: Some("#".into()), ..indexed.clone() };
        assert_eq!(paged(&driver, &indexed, 2), paged(&driver, &read, 200), "{status:?}");
    }
}

#[test]
fn issues_are_searched_filtered_and_sorted() {
    let driver = Driver::embedded();
    let titled = |id, title| item(id, json!({ "title": title }));
    driver.send(&[
        titled("1", "Crème brûlée totals"),
        titled("2", "Tax totals"),
        titled("3", "Login 登录页面空白"),
    ]);
    driver.send(&[
        outcome("1", "small", "failure", json!({ "costUsd": 1 })),
        outcome("2", "large", "success", json!({ "costUsd": 5 })),
    ]);
    let any = ListIssues::default;
    for (query, expected) in [
        (ListIssues { q: Some("TOTALS crÈme".into()), ..any() }, vec!["1"]),
        (ListIssues { q: Some("#3".into()), ..any() }, vec!["3"]),
        (ListIssues { q: Some("acme/shop#2".into()), ..any() }, vec!["2"]),
        (ListIssues { q: Some("brû".into()), ..any() }, vec!["1"]),
        (ListIssues { q: Some("页面".into()), ..any() }, vec!["3"]),
        (ListIssues { q: Some("tax otals".into()), ..any() }, vec![]),
        (ListIssues { q: Some("tax login".into()), ..any() }, vec![]),
        (ListIssues { persona: Some("large".into()), ..any() }, vec!["2"]),
        (ListIssues { sort: IssueOrder::Costliest, ..any() }, vec!["2", "1", "3"]),
        (
            ListIssues { sort: IssueOrder::MostFailed, q: Some("totals".into()), ..any() },
            vec!["1", "2"],
        ),
    ] {
        assert_eq!(column(&paged(&driver, &query, 2), "issueId"), expected, "{query:?}");
    }
}

#[test]
fn every_open_finding_is_in_the_queue_and_in_the_list_of_all_repositories() {
    let finding = |nth: usize| {
        let (repo, severity) =
            (["a/a", "b/b"][usize::from(nth > 650)], ["low", "high"][usize::from(nth < 9)]);
        json!({ "type": "finding", "repo": repo, "findingId": format!("f{nth}"), "title": "Unused", "severity": severity })
    };
    let driver = Driver::embedded();
    driver.send(&Vec::from_iter((0..700).map(finding)));
    let all = FindingFilter::default;
    for rows in [
        paged(&driver, &ListFindingQueue(all()), 200),
        paged(&driver, &ListNewestFindings(all()), 200),
    ] {
        assert_eq!(std::collections::BTreeSet::from_iter(column(&rows, "id")).len(), 700);
    }
}
