//! `portent init`, in real git repositories.

use std::fs;

use serde_json::{Value, json};

use crate::support::checkout::{Checkout, shop};
use crate::support::command::{Ran, Shell, pipe};
use crate::support::{assert_has, parse_lines};

const BY_AN_AGENT: &str = "\n\nCo-authored-by: Claude <noreply@anthropic.com>";

fn run(checkout: &Checkout, arguments: &str) -> Ran {
    pipe(Shell::with_programs().command(arguments).current_dir(checkout.path()), Vec::new())
}

#[track_caller]
fn rows(checkout: &Checkout, arguments: &str) -> Vec<Value> {
    parse_lines(&run(checkout, &format!("{arguments} --json")).succeeded())
}

fn records(checkout: &Checkout) -> Value {
    rows(checkout, "personas")
        .iter()
        .map(|it| json!([it["persona"], it["successes"], it["failures"]]))
        .collect()
}

#[test]
fn it_scans_the_code_and_infers_outcomes_from_agents_commits_and_reverts() {
    let checkout = shop().committed();
    checkout.git("remote add origin git@example.com:acme/shop.git");
    checkout.commit("shop/rates.py", "one = 1\n", &format!("Mend a rate{BY_AN_AGENT}"));
    checkout.commit("shop/rates.py", "one = 2\n", &format!("Mend it again{BY_AN_AGENT}"));
    checkout.git("revert --no-edit HEAD");
    checkout.commit("shop/tax.py", "", "Add tax\n\nCo-authored-by: Claude <claude@example.com>");
    checkout.git("checkout -q -b codex/refunds");
    checkout.commit("shop/refunds.py", "", "Add refunds");
    checkout.git("checkout -q main");
    checkout.git("merge -q --no-ff --no-edit codex/refunds");

    for _ in 0..2 {
        let learned =
            rows(&checkout, "init").into_iter().find(|it| it["type"] == "history").unwrap();
        assert_eq!([&learned["byAgents"], &learned["reverts"]], [3, 1]);
        assert_eq!(records(&checkout), json!([["codex", 1, 0], ["claude", 1, 1]]));
    }
    let log = rows(&checkout, "log");
    assert!(log.iter().any(|it| it["type"] == "graph_change" && it["repo"] == "acme/shop"));
    let outcomes = Vec::from_iter(log.iter().filter(|it| it["type"] == "outcome"));
    assert!(
        outcomes.len() == 3
            && outcomes
                .iter()
                .all(|it| it["metadata"].as_str().unwrap().contains(r#""inferred":true"#))
    );
    run(&checkout, "replay --verify").succeeded();
}

#[test]
fn a_persons_reverted_change_counts_against_the_code_beside_those_that_stayed() {
    let checkout = shop().committed();
    (1..=6).for_each(|nth| {
        checkout.commit("shop/rates.py", &format!("rate = {nth}\n"), "Change the rate")
    });
    checkout.git("revert --no-edit HEAD");
    run(&checkout, "init --repo acme/shop").succeeded();
    let rates = rows(&checkout, "failure-rates --system file:shop/rates.py");
    assert_eq!([&rates[0]["successes"], &rates[0]["failures"]], [3, 1]);
    assert_eq!(records(&checkout), json!([]));
}

#[test]
fn its_config_is_valid_with_every_key_on_is_read_without_a_flag_and_is_kept() {
    let checkout = shop().committed();
    run(&checkout, "init").succeeded();
    let file = checkout.path().join("portent.toml");
    let starter = fs::read_to_string(&file).unwrap();
    let all_on = starter
        .replace("\n#", "\n")
        .replace("\n ", "\n# ")
        .replace("max_attempts = 3", "max_attempts = 2");
    fs::write(&file, &all_on).unwrap();
    let changes = run(&checkout, "config apply").succeeded();
    assert_has(&changes, "plan.max_attempts: 3 → 2\nbudgets.workspace.day_usd: null → 50.0\n");
    fs::write(&file, "[plan]\nmax_attempts = 2\n").unwrap();
    assert_has(&run(&checkout, "init").stderr, "Kept portent.toml");
    assert_eq!(fs::read_to_string(&file).unwrap(), "[plan]\nmax_attempts = 2\n");
}

#[test]
fn it_needs_the_top_of_a_checkout_but_no_commit_and_no_code() {
    let checkout = Checkout::of(&[("docs/notes.txt", "")]);
    assert_has(&run(&checkout, "init").stderr, "at the top of a git checkout");
    checkout.git("init -q");
    let below = pipe(
        Shell::with_programs().command("init").current_dir(checkout.path().join("docs")),
        Vec::new(),
    );
    assert_eq!(below.status, 2);
    assert!(!checkout.path().join("docs/portent.toml").exists());
    run(&checkout, "init").succeeded();
    assert!(rows(&checkout, "attention").is_empty());
}

#[test]
fn a_data_directory_that_came_with_a_clone_picks_no_config_file() {
    let (original, clone) = (shop().committed(), Checkout::of::<&str>(&[]));
    run(&original, "init").succeeded();
    original.write("portent.toml", "not TOML");
    assert_has(&run(&original, "issues").stderr, "portent.toml");
    original.git("add -f .portent portent.toml");
    original.git("commit -q -m all");
    clone.git(&format!("clone -q {} .", original.path().display()));
    let ran = run(&clone, "issues");
    assert_has(&ran.stderr, "is a copy");
    ran.succeeded();
}

#[test]
fn a_clone_learns_what_has_landed_at_its_origin_and_under_one_name() {
    let (origin, clone) = (shop().committed(), Checkout::of::<&str>(&[]));
    origin.commit("shop/tax.py", "", &format!("Add tax{BY_AN_AGENT}"));
    clone.git(&format!("clone -q --depth 1 file://{} .", origin.path().display()));
    clone.commit("shop/draft.py", "", &format!("Try something{BY_AN_AGENT}"));
    assert_has(&run(&clone, "init --repo acme/shop").stderr, "--unshallow");
    assert_eq!(
        (records(&clone), rows(&clone, "effectiveness")),
        (json!([["claude", 1, 0]]), Vec::new())
    );

    assert_has(&run(&clone, "init --repo acme/other").stderr, "would count twice");
    ["init", "graph scan"].into_iter().for_each(|it| drop(run(&clone, it).succeeded()));
    assert_eq!(
        (records(&clone), rows(&clone, "graph stats").len()),
        (json!([["claude", 1, 0]]), 1)
    );
}

#[test]
fn an_agents_branch_that_also_reverts_older_work_is_a_success() {
    let checkout = shop().committed();
    checkout.commit("shop/rates.py", "one = 1\n", &format!("Mend a rate{BY_AN_AGENT}"));
    checkout.git("checkout -q -b codex/rates");
    checkout.git("revert --no-edit HEAD");
    checkout.commit("shop/rates.py", "one = 2\n", "Mend it properly");
    checkout.git("checkout -q main");
    checkout.git("merge -q --no-ff --no-edit codex/rates");
    run(&checkout, "init").succeeded();
    assert_eq!(records(&checkout), json!([["codex", 1, 0], ["claude", 0, 1]]));
}
