//! `portent init`, in real git repositories.

use std::fs;

use serde_json::{Value, json};

use crate::support::adapted::{day, github_issue};
use crate::support::checkout::{Checkout, shop};
use crate::support::command::{Ran, Shell, pipe};
use crate::support::events::{outcome, with};
use crate::support::{assert_has, json_lines, parse_lines};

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
    run(&clone, "rename acme/shop acme/other").succeeded();
    ["init --repo acme/other", "init", "graph scan"]
        .into_iter()
        .for_each(|it| drop(run(&clone, it).succeeded()));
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

/// Each outcome that `init` infers, as its id, persona and issue.
fn inferred(checkout: &Checkout) -> Vec<String> {
    run(checkout, "init --repo acme/shop").succeeded();
    let outcomes = rows(checkout, "log").into_iter().filter(|it| it["type"] == "outcome");
    outcomes
        .map(|it| {
            format!("{} {} {}", it["outcomeId"], it["persona"], it["issueId"]).replace('"', "")
        })
        .collect()
}

fn merge(checkout: &Checkout, (branch, into): (&str, &str), message: &str) {
    checkout.git(&format!("switch -q {into}"));
    checkout.git_with(&["merge", "-q", "--no-ff", branch, "-m", message]);
}

#[test]
fn each_code_host_and_merge_bot_names_the_pull_request_in_its_own_way() {
    let checkout = shop().committed();
    let landings = [
        ("Merge pull request #1 from acme/codex/tax\n\nRound the tax", "pr:1 codex 1"),
        (
            "Merge branch 'codex/tax' into 'main'\n\nRound\n\nImplements #7, #8\n\nSee merge request acme/web/shop!2",
            "pr:2 codex 7",
        ),
        ("Merged in codex/SHOP-4 (pull request #3)", "pr:3 codex SHOP-4"),
        ("Merge pull request #4 in SHOP/shop from codex/tax to main", "pr:4 codex 4"),
        ("Pull request #5: Round\n\nMerge in SHOP/shop from codex/tax to main", "pr:5 codex 5"),
        ("Merged PR 6: Round\n\nRelated work items: #9", "pr:6 claude 9"),
        ("Merge pull request 7 from codex/tax into main", "pr:7 codex 7"),
        ("Auto merge of #8 - someone:codex/tax, r=reviewer", "pr:8 codex 8"),
        ("Merge #9\n\n9: Round r=reviewer a=someone", "pr:9 claude 9"),
        ("Round\n\nPull Request resolved: https://github.com/acme/shop/pull/10", "pr:10 claude 10"),
    ];
    for (nth, (message, _)) in landings.iter().enumerate() {
        checkout.git("switch -qC work");
        checkout.commit("shop/tax.py", &nth.to_string(), &format!("Try{BY_AN_AGENT}"));
        merge(&checkout, ("work", "main"), message);
    }
    let mut expected = Vec::from(landings.map(|it| it.1));
    expected.insert(2, "pr:2:1 codex 8");
    assert_eq!(inferred(&checkout), expected);
}

#[test]
fn the_pull_requests_inside_a_rollup_count_each_for_itself() {
    let checkout = shop().committed();
    checkout.git("branch rollup");
    for (number, branch) in [(1, "codex/tax"), (2, "typo"), (3, "jules/till")] {
        checkout.git(&format!("switch -qc {branch} main"));
        checkout.commit(&format!("{number}.py"), "", "Mend");
        merge(
            &checkout,
            (branch, "rollup"),
            &format!("Rollup merge of #{number} - someone:{branch}, r=reviewer"),
        );
    }
    merge(&checkout, ("rollup", "main"), "Auto merge of #4 - someone:rollup, r=reviewer");
    assert_eq!(inferred(&checkout), ["pr:1 codex 1", "pr:3 jules 3"]);
    assert_eq!(rows(&checkout, "effectiveness --persona jules")[0]["system"], "file:3.py");
}

#[test]
fn a_title_alone_reverts_a_reapply_restores_and_a_squash_may_hold_a_revert_of_its_own() {
    let checkout = shop().committed();
    let own_revert = format!(
        "Round once (#1)\n\n* Try\n\n* Revert \"Try\"\n\nThis reverts commit 1234567.{BY_AN_AGENT}"
    );
    for (nth, (message, expected)) in [
        (own_revert, [1, 0]),
        (format!("Add a limit (#2){BY_AN_AGENT}"), [2, 0]),
        ("Revert \"Add a limit\" (#3)".into(), [1, 1]),
        (format!("Reapply \"Add a limit\" (#4){BY_AN_AGENT}"), [2, 0]),
        ("Add coupons (#5)\n\nCo-authored-by: Copilot <175728472+Copilot@users.noreply.github.com>".into(), [2, 0]),
    ].into_iter().enumerate() {
        checkout.commit("shop/tax.py", &nth.to_string(), &message);
        run(&checkout, "init").succeeded();
        assert_eq!(records(&checkout), json!([["claude", expected[0], expected[1]]]), "{message}");
    }
}

#[test]
fn a_rebased_pull_request_counts_once_whichever_source_comes_first_and_one_that_landed_is_no_failure()
 {
    for commands in [
        ["init --repo acme/shop", "ingest pulls.json"],
        ["ingest pulls.json", "init --repo acme/shop"],
    ] {
        let checkout = shop().committed();
        checkout.commit(
            "shop/tax.py",
            "",
            &format!("Round{BY_AN_AGENT}\nPR-URL: https://github.com/acme/shop/pull/1"),
        );
        for step in ["First", "Second", "Third"] {
            checkout.git_with(&[
                "commit",
                "-q",
                "--allow-empty",
                "--date=2025-01-01T00:00:00Z",
                "-m",
                &format!("{step}{BY_AN_AGENT}"),
            ]);
        }
        let last = fs::read_to_string(checkout.path().join(".git/refs/heads/main")).unwrap();
        let pull = |number, more| {
            github_issue(
                number,
                with(json!({ "state": "closed", "head": { "ref": "claude/work" } }), more),
            )
        };
        let pulls = json!([
            pull(1, json!({ "merged_at": null })),
            pull(2, json!({ "merged_at": day(2), "merge_commit_sha": last.trim() }))
        ]);
        checkout.write("pulls.json", pulls.to_string());
        commands.iter().chain(&commands).for_each(|it| drop(run(&checkout, it).succeeded()));
        assert_eq!(records(&checkout), json!([["claude", 2, 0]]), "{commands:?}");
    }
}

#[test]
fn what_an_earlier_release_inferred_wrongly_is_withdrawn() {
    let checkout = shop().committed();
    checkout.commit(
        "shop/tax.py",
        "",
        "Add coupons (#4)\n\nCo-authored-by: Copilot <175728472+Copilot@users.noreply.github.com>",
    );
    let commit = format!(
        "commit:{:.7}",
        fs::read_to_string(checkout.path().join(".git/refs/heads/main")).unwrap()
    );
    let inferred = |id: &str, ids: Value| {
        let more = json!({ "outcomeId": id, "changeIds": ids, "files": ["shop/tax.py"], "metadata": { "inferred": true, "from": "git history" } });
        outcome("4", "copilot", "success", more)
    };
    checkout.write(
        "old.jsonl",
        json_lines(&[
            inferred("pr:4", json!(["pr:4", commit])),
            inferred("commit:0000000", json!(["commit:0000000"])),
        ]),
    );
    run(&checkout, "ingest old.jsonl").succeeded();
    assert_has(&run(&checkout, "init --repo acme/shop").stderr, "Withdrew 1 earlier outcome");
    assert!(!run(&checkout, "init").stderr.contains("Withdrew"));
    // The other's commit is beyond what was read, so nothing is known against it.
    assert_eq!(records(&checkout), json!([["copilot", 1, 0]]));
    run(&checkout, "replay --verify").succeeded();
}

#[test]
fn a_data_directory_inside_the_checkout_is_not_scanned() {
    let checkout = shop().committed();
    let files = [(); 2].map(|()| {
        run(&checkout, "init --data-dir data").succeeded();
        rows(&checkout, "graph stats --data-dir data")[0]["files"].as_u64().unwrap()
    });
    // The config file that the first run wrote.
    assert!(files[1] <= files[0] + 1, "{files:?}");
}
