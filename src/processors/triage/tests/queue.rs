use crate::events::AttemptResult::{Failure, Success};
use crate::events::*;
use crate::processors::contract::Window;
use crate::processors::driver::{Driver, closed, events, item, outcome, settings};
use crate::processors::query::{FindClaims, ListQueue};

fn costing(usd: f64, outcome: Outcome) -> Outcome {
    Outcome { cost_usd: Some(usd), ..outcome }
}

/// Small costs $1 and solves half; large costs $4 and solves nearly all.
fn team() -> Driver {
    let small = (0..40)
        .map(|it| costing(1.0, outcome(&format!("s{it}"), "small", [Success, Failure][it % 2])));
    let large = (0..40).map(|it| costing(4.0, outcome(&format!("l{it}"), "large", Success)));
    Driver::after(small.chain(large).map(Into::into))
}

fn worth(usd: f64, issue_id: &str) -> WorkItem {
    WorkItem { value_usd: Some(usd), ..item(issue_id) }
}

fn ids(driver: &Driver, query: ListQueue) -> Vec<String> {
    driver.query(query).into_iter().map(|it| it.issue_id).collect()
}

#[test]
fn the_queue_goes_by_value_and_priority_and_follows_each_change_of_status() {
    let mut driver = team();
    let urgent = WorkItem { priority: Some("Urgent".into()), ..worth(20.0, "urgent") };
    let other = WorkItem { repo: "acme/api".into(), ..worth(30.0, "other") };
    events![worth(20.0, "plain"), worth(50.0, "dear"), urgent, other]
        .into_iter()
        .for_each(|it| drop(driver.send(it)));
    assert_eq!(ids(&driver, ListQueue::default()), ["urgent", "dear", "other", "plain"]);
    assert_eq!(
        ids(&driver, ListQueue { repo: Some("acme/api".into()), ..Default::default() }),
        ["other"]
    );

    driver.send(AttemptStarted {
        issue_id: "urgent".into(),
        persona: "small".into(),
        ..Default::default()
    });
    driver.send(closed("dear"));
    assert_eq!(ids(&driver, ListQueue::default()), ["other", "plain"]);
    driver.wait(121);
    assert_eq!(ids(&driver, ListQueue::default()), ["urgent", "other", "plain"]);
}

#[test]
fn a_row_agrees_with_the_assessment_then_with_the_retry_advice_and_has_todays_figures() {
    let mut driver = team();
    let first = driver.assess(item("1")).plan.remove(0);
    let row = driver.query(ListQueue::default()).remove(0);
    assert_eq!(
        (row.persona, row.expected_cost_usd),
        (Some(first.persona.clone()), first.expected_cost_usd)
    );
    assert!((row.success_probability - first.success_probability).abs() < 0.01);

    let Output::RetryAdvice(advice) = driver.send(outcome("1", "small", Failure)).remove(0) else {
        panic!()
    };
    let row = driver.query(ListQueue::default()).remove(0);
    assert_eq!(
        (&row.persona, Some(row.success_probability)),
        (&advice.persona, advice.success_probability)
    );
    let of = |persona: &str| ListQueue { persona: Some(persona.into()), ..Default::default() };
    assert_eq!([ids(&driver, of("small")).len(), ids(&driver, of("large")).len()], [0, 1]);

    driver.send(RosterEntry { persona: "large".into(), retired: true, ..Default::default() });
    assert_eq!(driver.query(ListQueue::default())[0].persona.as_deref(), Some("small"));
}

#[test]
fn pages_of_any_size_give_the_same_order() {
    let mut driver = Driver::after([outcome("0", "small", Success).into()]);
    (1..=120).for_each(|it| drop(driver.send(worth(f64::from(20 + it % 7), &it.to_string()))));
    for persona in [None, Some("small".to_owned())] {
        let (query, mut paged, mut cursor) =
            (ListQueue { persona, ..Default::default() }, Vec::new(), None);
        loop {
            let page = driver.page(&query, &Window { limit: 35, offset: 0, cursor });
            paged.extend(page.items.into_iter().map(|it| it.issue_id));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!((paged.len(), &paged), (120, &ids(&driver, query)));
    }
}

#[test]
fn a_claim_falls_back_on_a_persona_that_the_budgets_have_room_for() {
    let mut driver = team();
    driver.send(item("1"));
    for (budgets, persona) in [
        ("personas.small.day_usd = 40", Some("large")),
        ("personas.large.day_usd = 160", Some("small")),
        ("workspace.day_usd = 202", Some("small")),
        ("workspace.day_usd = 200.5", None),
        ("repos.'acme/shop'.day_usd = 200", None),
    ] {
        driver.send(settings(&format!("budgets.{budgets}")));
        let claims = driver.query(FindClaims::default()).remove(0);
        assert_eq!(
            claims.issues.first().and_then(|it| it.persona.as_deref()),
            persona,
            "{budgets}"
        );
        assert!(claims.objection.unwrap().contains("no room"), "{budgets}");
    }
}
