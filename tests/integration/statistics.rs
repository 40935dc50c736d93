//! Every statistic against a naive recomputation over the whole history, on seeded histories.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use portent::processors::query::*;
use portent::runtime::config::Storage;
use serde_json::{Value, json};

use crate::support::driver::Driver;
use crate::support::events::{REPO, at_hour, outcome, settings};
use crate::support::{assert_close, column};

const SEEDS: u64 = 24;
const FILES: [&str; 4] =
    ["src/auth/login.rs", "src/auth/oauth/flow.rs", "src/cart.rs", "README.md"];

#[derive(Clone)]
struct Attempt {
    id: String,
    outcome_id: Option<String>,
    repo: &'static str,
    issue: u8,
    persona: Option<&'static str>,
    task_type: Option<&'static str>,
    files: Vec<&'static str>,
    succeeded: bool,
    cents: u8,
    hour: i64,
}

impl Attempt {
    fn event(&self) -> Value {
        let result = if self.succeeded { "success" } else { "failure" };
        let more = json!({
            "id": self.id, "outcomeId": self.outcome_id, "repo": self.repo, "persona": self.persona,
            "taskType": self.task_type, "files": self.files, "time": at_hour(self.hour),
            "costUsd": f64::from(self.cents) / 100.0,
        });
        outcome(&self.issue.to_string(), "", result, more)
    }

    fn systems(&self) -> BTreeSet<String> {
        let mut systems = BTreeSet::new();
        for file in &self.files {
            systems.insert(format!("file:{file}"));
            let steps: Vec<_> = file.split('/').collect();
            systems.extend(
                (1..steps.len()).map(|depth| format!("module:{}", steps[..depth].join("/"))),
            );
            systems.extend((steps.len() == 1).then(|| "module:.".to_owned()));
        }
        systems
    }
}

/// Attempts at distinct times over about four years, a third of them versions of one another.
fn history(random: &mut Rng) -> Vec<Attempt> {
    let mut hour = -30_000;
    let attempt = |number| {
        hour += if random.u8(..40) == 0 { 4000 } else { random.i64(1..100) };
        Attempt {
            id: format!("e{number}"),
            outcome_id: (random.u8(..3) == 0).then(|| format!("o{}", random.u8(..12))),
            repo: [REPO, REPO, "acme/api"][random.usize(..3)],
            issue: random.u8(..15),
            persona: [Some("small"), Some("small"), Some("large"), None][random.usize(..4)],
            task_type: [None, None, Some("bugfix")][random.usize(..3)],
            files: (0..random.u8(..3)).map(|_| FILES[random.usize(..4)]).collect(),
            succeeded: random.u8(..10) < 7,
            cents: random.u8(..),
            hour,
        }
    };
    let mut history: Vec<_> = (0..200).map(attempt).collect();
    // Half the histories crowd one bucket, so that its timeline runs to many pages.
    if random.bool() {
        for it in &mut history[40..] {
            (it.repo, it.persona, it.task_type, it.files) =
                (REPO, Some("small"), None, vec![FILES[0]]);
            it.outcome_id = random.bool().then(|| format!("o{}", random.u8(..30)));
        }
    }
    history
}

/// The attempts that no later version replaces, in time order.
fn counted(history: &[Attempt]) -> Vec<&Attempt> {
    let replaces = |new: &Attempt, old: &Attempt| {
        old.outcome_id.is_some()
            && (new.repo, &new.outcome_id) == (old.repo, &old.outcome_id)
            && new.hour > old.hour
    };
    history.iter().filter(|old| !history.iter().any(|new| replaces(new, old))).collect()
}

fn group<'a, K: Ord>(
    attempts: &[&'a Attempt],
    keys: impl Fn(&Attempt) -> Vec<K>,
) -> BTreeMap<K, Vec<&'a Attempt>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for &attempt in attempts {
        keys(attempt).into_iter().for_each(|key| groups.entry(key).or_default().push(attempt));
    }
    groups
}

/// Groups by persona, repository and system, and then by `extra`.
fn by_pair<'a>(
    attempts: &[&'a Attempt],
    extra: fn(&Attempt) -> Option<&str>,
) -> BTreeMap<Vec<String>, Vec<&'a Attempt>> {
    group(attempts, |it| {
        let key = |system: String| {
            Some(
                [it.persona?, it.repo, &system]
                    .into_iter()
                    .chain(extra(it))
                    .map(String::from)
                    .collect(),
            )
        };
        it.systems().into_iter().filter_map(key).collect()
    })
}

/// Pairs each row with its group, and fails if either has one that the other lacks.
fn matched<'a>(
    rows: Vec<Value>,
    fields: &[&str],
    mut groups: BTreeMap<Vec<String>, Vec<&'a Attempt>>,
) -> Vec<(Value, Vec<&'a Attempt>)> {
    assert_eq!(rows.len(), groups.len());
    let pair = |row: Value| {
        let key: Vec<_> =
            fields.iter().filter_map(|field| row[field].as_str().map(String::from)).collect();
        let attempts = groups.remove(&key).unwrap_or_else(|| panic!("no attempt makes {row}"));
        (row, attempts)
    };
    rows.into_iter().map(pair).collect()
}

fn tally(attempts: &[&Attempt]) -> (f64, f64) {
    let successes = attempts.iter().filter(|it| it.succeeded).count();
    (successes as f64, (attempts.len() - successes) as f64)
}

fn assert_tally(row: &Value, attempts: &[&Attempt]) -> (f64, f64) {
    let (successes, failures) = tally(attempts);
    assert_close(&row["successes"], successes);
    assert_close(&row["failures"], failures);
    (successes, failures)
}

#[derive(Clone, Copy)]
struct Rules {
    half_life_days: f64,
    as_the_reference: bool,
}

impl Rules {
    fn event(self) -> Value {
        let (smoothing, levels) =
            if self.as_the_reference { ("relative", "volume") } else { ("absolute", "earned") };
        let days = self.half_life_days;
        settings(&format!(
            "[track_record]\nhalf_life_days = {days}\nsmoothing = '{smoothing}'\nlevel_rules = '{levels}'\n[harness]\nraw_ranks = {}",
            self.as_the_reference
        ))
    }

    /// The temporal rate, consistency, volume bonus and composite.
    fn scores(self, attempts: &[&Attempt], now_hour: i64) -> [f64; 4] {
        let weight = |it: &&Attempt| {
            (-std::f64::consts::LN_2 / self.half_life_days * (now_hour - it.hour) as f64 / 24.0)
                .exp()
        };
        let total: f64 = attempts.iter().map(weight).sum();
        let won: f64 = attempts.iter().filter(|it| it.succeeded).map(weight).sum();
        let (n, successes) = (attempts.len() as f64, tally(attempts).0);
        let prior = if self.as_the_reference { total / n } else { 1.0 };
        let temporal = (won + prior) / (total + 2.0 * prior);

        let shares: Vec<_> = attempts.windows(5).map(|run| tally(run).0 / 5.0).collect();
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        let sigma =
            (shares.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / shares.len() as f64).sqrt();
        let consistency = match (attempts.len(), self.as_the_reference) {
            (..=5, _) => successes / n,
            (_, true) => 1.0 - sigma / 0.5,
            (_, false) => (1.0 - sigma / 0.5) * successes / n,
        };
        let volume = (((if self.as_the_reference { n } else { successes }) + 1.0).log2()
            / 31f64.log2())
        .min(1.0);
        [temporal, consistency, volume, 0.6 * temporal + 0.25 * consistency + 0.15 * volume]
    }

    fn level(self, attempts: &[&Attempt]) -> &'static str {
        let (n, share) = (attempts.len(), tally(attempts).0 / attempts.len() as f64);
        match self.as_the_reference {
            _ if n >= 30 && share >= 0.75 => "expert",
            _ if n >= 15 && share >= 0.7 => "proficient",
            true if n >= 30 => "proficient",
            _ if n >= 5 && share >= 0.6 => "competent",
            true if n >= 15 => "competent",
            _ => "novice",
        }
    }
}

fn check_failure_rates(driver: &Driver, attempts: &[&Attempt]) {
    let groups = group(attempts, |it| {
        let systems = it.systems().into_iter().map(|system| vec![it.repo.to_owned(), system]);
        systems.chain([vec![it.repo.to_owned()]]).collect()
    });
    for (row, attempts) in matched(driver.view::<ListFailureRates>(), &["repo", "system"], groups) {
        let (successes, failures) = assert_tally(&row, &attempts);
        assert_close(&row["failureRate"], failures / (successes + failures));
        assert_eq!(
            row["issues"],
            attempts.iter().map(|it| it.issue).collect::<BTreeSet<_>>().len()
        );
    }
}

fn check_personas_and_issues(driver: &Driver, attempts: &[&Attempt]) {
    let dollars =
        |attempts: &[&Attempt]| attempts.iter().map(|it| f64::from(it.cents) / 100.0).sum::<f64>();
    let groups =
        group(attempts, |it| it.persona.iter().map(|name| vec![name.to_string()]).collect());
    for (row, attempts) in matched(driver.view::<ListPersonas>(), &["persona"], groups) {
        assert_tally(&row, &attempts);
        assert_close(&row["meanCostUsd"], dollars(&attempts) / attempts.len() as f64);
    }
    let groups = group(attempts, |it| vec![vec![it.repo.to_owned(), it.issue.to_string()]]);
    for (row, attempts) in matched(driver.view::<ListIssues>(), &["repo", "issueId"], groups) {
        assert_tally(&row, &attempts);
        assert_close(&row["spentUsd"], dollars(&attempts));
    }
    assert_eq!(driver.view::<ListWorkspaces>()[0]["unmatchedOutcomes"], attempts.len());
}

fn check_effectiveness(driver: &Driver, attempts: &[&Attempt], rules: Rules) {
    let fields = ["persona", "repo", "system"];
    let mut groups = by_pair(attempts, |_| None);
    for (row, attempts) in matched(driver.view::<ListEffectiveness>(), &fields, groups.clone()) {
        let (successes, failures) = assert_tally(&row, &attempts);
        assert_close(&row["successRate"], (successes + 1.0) / (successes + failures + 2.0));
    }
    groups
        .retain(|_, attempts| matches!(tally(attempts), (won, lost) if lost >= 2.0 && lost >= won));
    let spots = driver.view::<ListBlindSpots>();
    // By default, failures that are old or were at hard issues make no blind spot.
    let is_listed =
        |key: &Vec<String>| spots.iter().any(|row| fields.iter().map(|it| &row[it]).eq(key));
    groups.retain(|key, _| rules.as_the_reference || is_listed(key));
    for (row, attempts) in matched(spots, &fields, groups) {
        assert_tally(&row, &attempts);
    }
}

fn check_specialization(driver: &Driver, attempts: &[&Attempt], rules: Rules, now_hour: i64) {
    let fields = ["persona", "repo", "system", "taskType"];
    for (row, attempts) in
        matched(driver.view::<ListSpecialization>(), &fields, by_pair(attempts, |it| it.task_type))
    {
        let names = ["temporalSuccessRate", "consistencyScore", "volumeBonus", "composite"];
        for (name, expected) in names.into_iter().zip(rules.scores(&attempts, now_hour)) {
            assert_close(&row[name], expected);
        }
        assert_eq!(row["expertiseLevel"], rules.level(&attempts));
        assert_eq!(row["lastOutcome"], json!(at_hour(attempts.last().unwrap().hour)));
    }
}

fn check_recommendations(driver: &Driver, attempts: &[&Attempt], rules: Rules, now_hour: i64) {
    let systems =
        ["module:src/auth", "file:src/cart.rs", "module:unseen"].map(String::from).to_vec();
    let filter =
        RecordFilter { repo: Some(REPO.into()), system: systems.clone(), ..Default::default() };
    let rows = driver.query(ListRecommendations(filter));
    assert_eq!(BTreeSet::from_iter(column(&rows, "persona")), ["large", "small"].into());
    let order = if rules.as_the_reference { "weightedScore" } else { "successProbability" };
    assert!(rows.is_sorted_by(|a, b| a[order].as_f64() >= b[order].as_f64()));
    for row in rows {
        let is_of = |key: &[String], system: &String| {
            key[0] == row["persona"] && key[1] == REPO && key[2] == *system
        };
        let rate = |system| {
            let found = by_pair(attempts, |_| None).into_iter().find(|(key, _)| is_of(key, system));
            let (successes, failures) = tally(&found.unwrap_or_default().1);
            (successes + 1.0) / (successes + failures + 2.0)
        };
        let base = systems.iter().map(rate).sum::<f64>() / 3.0;
        let composites: Vec<_> = (by_pair(attempts, |it| it.task_type).iter())
            .filter(|(key, _)| systems.iter().any(|system| is_of(key, system)))
            .map(|(_, bucket)| rules.scores(bucket, now_hour)[3])
            .collect();
        assert_close(&row["baseScore"], base);
        assert_close(
            &row["weightedScore"],
            base * (0.5 + composites.iter().sum::<f64>() / composites.len() as f64),
        );
    }
}

/// Sends in random batches, with a cache of nothing or of everything.
fn deliver(events: &[Value], random: &mut Rng) -> Driver {
    let driver =
        Driver::with_storage(Storage { row_cache_mib: random.u32(..2) * 64, ..Storage::default() });
    events.chunks(random.usize(5..120)).for_each(|batch| drop(driver.send(batch)));
    driver
}

#[test]
fn each_statistic_equals_a_naive_recomputation_whatever_the_arrival_order() {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let history = history(random);
        let rules = Rules {
            half_life_days: [7.0, 30.0, 400.5][random.usize(..3)],
            as_the_reference: random.bool(),
        };
        let mut events: Vec<_> = history.iter().map(Attempt::event).collect();
        if seed % 4 != 0 {
            events.extend_from_within(..30);
            random.shuffle(&mut events);
        }
        // The half-life changes part of the way through, or after the last outcome.
        events.insert(random.usize(..300).min(events.len()), rules.event());
        let driver = deliver(&events, random);

        let (attempts, now_hour) = (counted(&history), history.last().unwrap().hour);
        check_failure_rates(&driver, &attempts);
        check_personas_and_issues(&driver, &attempts);
        check_effectiveness(&driver, &attempts, rules);
        check_specialization(&driver, &attempts, rules, now_hour);
        check_recommendations(&driver, &attempts, rules, now_hour);
    }
}

#[test]
fn attempts_of_the_same_instant_score_the_same_in_any_order() {
    let random = &mut Rng::with_seed(1);
    let history = history(random).into_iter().map(|it| Attempt {
        hour: it.hour / 5000,
        outcome_id: None,
        ..it
    });
    let mut events: Vec<_> = history.map(|it| it.event()).collect();
    let in_order = deliver(&events, random).view::<ListSpecialization>();
    for _ in 0..3 {
        random.shuffle(&mut events);
        assert_eq!(deliver(&events, random).view::<ListSpecialization>(), in_order);
    }
}

#[test]
fn failing_earns_nothing_and_old_success_fades() {
    let driver = Driver::embedded();
    let on =
        |system: &str, hour| json!({ "affectedSystemNodeIds": [system], "time": at_hour(hour) });
    driver.send(&[outcome("0", "small", "success", on("ancient", -87_600))]);
    let mut composites = Vec::new();
    for hour in 0..30 {
        driver.send(&[outcome("1", "small", "failure", on("hard", hour))]);
        composites.push(driver.view::<ListSpecialization>()[1]["composite"].as_f64().unwrap());
    }
    assert!(composites.is_sorted_by(|earlier, later| earlier > later));
    let rows = driver.view::<ListSpecialization>();
    assert_eq!(column(&rows, "expertiseLevel"), ["novice", "novice"]);
    assert_close(&rows[0]["temporalSuccessRate"], 0.5);
}

#[test]
fn of_two_versions_of_one_instant_the_later_to_arrive_counts() {
    let driver = Driver::embedded();
    let version =
        |result| outcome("1", "small", result, json!({ "outcomeId": "pr-1", "time": at_hour(0) }));
    driver.send(&[version("success"), version("failure")]);
    let rates = driver.view::<ListFailureRates>();
    assert_eq!((&rates[0]["successes"], &rates[0]["failures"]), (&json!(0), &json!(1)));
}

#[test]
fn statistics_alone_are_the_same_statistics_and_stay_on_once_there_are_outcomes() {
    let (full, lean) = (Driver::embedded(), Driver::embedded());
    lean.send(&[settings("outcomes.statistics_only = true")]);
    let events = Vec::from_iter((0..40).map(|nth| {
        let more = json!({ "files": [FILES[nth % 4]], "costUsd": nth, "time": at_hour(nth as i64), "outcomeId": (nth % 30).to_string() });
        outcome(&(nth / 3).to_string(), "small", ["success", "failure"][nth % 3 / 2], more)
    }));
    full.send(&events);
    lean.send(&events);
    let views = |it: &Driver| {
        [it.view::<ListFailureRates>(), it.view::<ListSpecialization>(), it.view::<ListBaselines>()]
    };
    assert!(views(&full).iter().all(|it| !it.is_empty()));
    assert_eq!(views(&lean), views(&full));
    assert_eq!(lean.receipt(&[settings("")]).refused.len(), 1);
    assert_eq!(
        lean.receipt(&[settings("outcomes.statistics_only = true\nanomalies.warm_up = 5")])
            .accepted,
        1
    );
}
