use fastrand::Rng;
use serde_json::{Value, json};

use crate::events::*;
use crate::processors::driver::{Driver, attempt, item, results};
use crate::processors::query::*;

fn chance(driver: &mut Driver, item: WorkItem) -> f64 {
    driver.assess(item).personas[0].success_probability
}

fn explained(driver: &Driver, issue: &str) -> Value {
    driver.query(ExplainIssue(IssueKey { repo: None, issue: issue.into() }))[0]["forecast"].clone()
}

/// The true chances are 62% for `cheap` and 76% for `strong`.
const ABILITIES: [f64; 2] = [0.3, 0.7];

#[test]
fn a_persona_that_is_sent_only_what_another_failed_keeps_its_rank() {
    for seed in 0..4 {
        let (mut driver, random, mut said) = (Driver::new(), &mut Rng::with_seed(seed), Vec::new());
        for issue in 0..400 {
            let [cheap, strong] = results(random, ABILITIES, 0.7);
            // At first the strong one goes alone on some issues, and later it only rescues.
            let tried = match () {
                () if issue < 100 && issue % 2 == 0 => vec![("strong", strong)],
                () if cheap => vec![("cheap", cheap)],
                () => vec![("cheap", cheap), ("strong", strong)],
            };
            for (persona, has_won) in tried {
                said.extend(driver.said(Outcome {
                    files: vec!["a.rs".into()],
                    ..attempt(issue, persona, has_won)
                }));
            }
        }
        assert_eq!(said, [""; 0], "no decline, with the seed {seed}");
        let personas = json!(driver.query(ListPersonas::default()));
        assert_eq!(personas[0]["persona"], "strong", "{personas}");
        let filter = RecordFilter {
            repo: Some("acme/shop".into()),
            system: vec!["a.rs".into()],
            ..Default::default()
        };
        assert_eq!(driver.query(ListRecommendations(filter.clone()))[0].persona, "strong");
        assert!(driver.query(ListBlindSpots(filter)).is_empty());
        let first = driver
            .assess(WorkItem { files: vec!["a.rs".into()], ..item("new") })
            .personas
            .remove(0);
        assert!(
            first.persona == "strong" && (first.success_probability - 0.76).abs() < 0.12,
            "{first:?}"
        );
    }
}

#[test]
fn it_learns_how_much_attempts_at_one_issue_have_in_common() {
    for share in [0.1, 0.5, 0.9] {
        let random = &mut Rng::with_seed(1);
        let mut driver = Driver::after((0..500).flat_map(|issue| {
            let all = ["a", "b", "c"].into_iter().zip(results(random, [0.0, 0.3, 0.7], share));
            all.map(move |(persona, has_won)| attempt(issue, persona, has_won).into())
        }));
        driver.assess(item("new"));
        let learned = explained(&driver, "new")["issueShare"].as_f64().unwrap();
        assert!((learned - share).abs() < 0.1, "{learned} is not {share}");
    }
}

#[test]
fn it_learns_whether_a_second_try_by_the_same_persona_is_worth_anything() {
    for (second_try_wins, expected) in [(false, 0.0..0.1), (true, 0.7..1.0)] {
        let mut driver = Driver::after((0..100).flat_map(|issue| {
            let tries = if issue % 2 == 0 { vec![true] } else { vec![false, second_try_wins] };
            tries.into_iter().map(move |has_won| attempt(issue, "a", has_won).into())
        }));
        driver.send(attempt("new", "a", false));
        let found = chance(&mut driver, item("new"));
        assert!(expected.contains(&found), "{found}");
    }
}

#[test]
fn old_history_stays_old_whenever_it_comes() {
    for days in [730, 180, 60] {
        let chances = [[(days, 1), (0, 9)], [(0, 9), (days, 1)]].map(|periods| {
            let (mut driver, mut said) = (Driver::new(), Vec::new());
            for ((days, tenths_won), n) in
                periods.into_iter().flat_map(|it| (0..300).map(move |n| (it, n)))
            {
                let time = driver.in_minutes((n - 300 - 24 * days) * 60);
                let cost_usd = Some(if days == 0 { 0.5 } else { 5.0 });
                let sent = Outcome {
                    time,
                    cost_usd,
                    ..attempt(format!("{days}-{n}"), "a", n % 10 < tenths_won)
                };
                said.extend(driver.said(sent).into_iter().filter(|_| days > 0));
            }
            assert_eq!(said, [""; 0], "the old ones raise nothing");
            chance(&mut driver, item("new"))
        });
        assert!(chances[0] > 0.8 && (chances[0] - chances[1]).abs() < 0.06, "{days}: {chances:?}");
    }
}

#[test]
fn git_history_gives_no_certainty_however_long_it_is() {
    for (successes, failures, expected) in
        [(1, 0, 0.5..0.65), (1000, 0, 0.6..0.8), (500, 500, 0.45..0.55)]
    {
        let metadata = Some(Outcome::FROM_GIT_HISTORY.to_owned());
        let commit = |n| Outcome {
            metadata: metadata.clone(),
            files: vec!["a.rs".into()],
            ..attempt(n, "a", n < successes)
        };
        let mut driver = Driver::after((0..successes + failures).map(|n| commit(n).into()));
        let said = driver
            .assess(WorkItem { files: vec!["a.rs".into()], ..item("new") })
            .personas
            .remove(0);
        assert!(
            expected.contains(&said.success_probability) && said.high - said.low > 0.3,
            "{said:?}"
        );
    }
}

#[test]
fn it_learns_what_an_issue_carries_and_says_which_evidence_moved_the_chance() {
    fn pick(is_easy: bool, easy: &str, hard: &str) -> String {
        (if is_easy { easy } else { hard }).to_owned()
    }
    type Mark = fn(&mut WorkItem, bool);
    let marks: [(&str, Mark); 7] = [
        ("its author", |it, is_easy| it.author = Some(pick(is_easy, "one", "other"))),
        ("its labels", |it, is_easy| it.labels = vec![pick(is_easy, "web", "kernel")]),
        ("the words of its title", |it, is_easy| it.title += &pick(is_easy, " label", " layout")),
        ("its rating clarity", |it, is_easy| {
            it.ratings = [("clarity".into(), if is_easy { 0.2 } else { 0.8 })].into()
        }),
        ("its age", |it, is_easy| {
            it.created_at = (!is_easy).then_some(Timestamp(19_900 * Timestamp::DAY))
        }),
        ("the modules that it names", |it, is_easy| {
            it.files = vec![pick(is_easy, "web/a.rs", "core/a.rs")]
        }),
        ("its repository's owner", |it, is_easy| {
            it.repo = format!("{}/r{}", pick(is_easy, "one", "other"), it.issue_id)
        }),
    ];
    for (evidence, mark) in marks {
        let issue = |id: &str, is_easy| {
            let mut item = item(id);
            mark(&mut item, is_easy);
            item
        };
        let mut driver = Driver::after((0..160).flat_map(|n| {
            let item = issue(&n.to_string(), n % 2 == 0);
            let outcome = Outcome {
                repo: item.repo.clone(),
                ..attempt(n, "a", (n % 2 == 0) != (n % 7 == 0))
            };
            [item.into(), outcome.into()]
        }));
        let [easy, hard] = [("easy", true), ("hard", false)]
            .map(|(id, is_easy)| chance(&mut driver, issue(id, is_easy)));
        assert!(easy > hard + 0.4, "{evidence}: {easy} and {hard}");
        let effects = explained(&driver, "hard")["effects"].clone();
        assert!(
            effects[0]["evidence"] == evidence && effects[0]["change"].as_f64() < Some(0.0),
            "{effects}"
        );
    }
}

#[test]
fn failures_and_costs_of_years_ago_change_nothing_about_a_file_today() {
    let files = vec!["cart/a.py".to_owned()];
    let run = |id: String, has_won, usd, time| {
        Event::from(Outcome {
            time,
            files: files.clone(),
            cost_usd: Some(usd),
            ..attempt(id, "a", has_won)
        })
    };
    let long_ago = Driver::new().in_minutes(-4 * 365 * 24 * 60);
    let old = Vec::from_iter((0..150).map(|n| run(format!("old{n}"), false, 5.0, long_ago)));
    let new = Vec::from_iter((0..60).map(|n| run(format!("new{n}"), n % 4 != 0, 0.2, None)));
    for history in [[&old[..], &new], [&new, &old]] {
        let mut driver = Driver::after(history.concat());
        let said = driver.assess(WorkItem { files: files.clone(), ..item("1") });
        assert!(
            said.signals.is_empty()
                && said.plan_cost_usd < Some(0.25)
                && said.plan_success_probability > Some(0.6),
            "{said:?}"
        );
        assert!(driver.query(ListBlindSpots::default()).is_empty());
    }
}
