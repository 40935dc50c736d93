//! `sync github`, against a mock that pages, limits and labels as GitHub's documentation says.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::response::Response;
use serde_json::{Value, json};

use crate::support::adapted::{day, github_issue};
use crate::support::checkout::shop;
use crate::support::command::Shell;
use crate::support::events::{REPO, with};
use crate::support::mock::{Call, Mock, ok, reply};
use crate::support::{assert_has, column, eventually};

const TOKEN: &str = "not-a-real-token";
const PAGE: usize = 3;

type Mishap = Box<dyn FnMut(&Call) -> Option<Response> + Send>;

struct Site {
    repository: Value,
    issues: Vec<Value>,
    pulls: Vec<Value>,
    mishap: Mishap,
}

impl Site {
    fn answer(&mut self, call: &Call) -> Response {
        if let Some(response) = (self.mishap)(call) {
            return response;
        }
        if call.headers.get("authorization").is_none_or(|it| *it != format!("Bearer {TOKEN}")) {
            return reply(401, &[], json!({ "message": "Bad credentials" }));
        }
        match *Vec::from_iter(call.path.split('/').skip(1)) {
            ["orgs", "acme", "repos"] => {
                let others = ["a", "b", "copy", "old", "z"].map(
                    |it| json!({ "full_name": format!("acme/{it}"), "archived": it == "old", "fork": it == "copy" }),
                );
                page(call, others.into_iter().chain([self.repository.clone()]).collect())
            }
            ["repos", "acme", "shop"] => tagged(call, &[], self.repository.clone()),
            ["repos", "acme", "shop" | "store", "issues"] => {
                page(call, [&self.issues[..], &self.pulls].concat())
            }
            ["repos", "acme", "shop" | "store", "pulls"] => page(call, self.pulls.clone()),
            ["repos", "acme", "shop", "pulls", _, "files"] => page(
                call,
                (1..=4).map(|it| json!({ "filename": format!("cart/{it}.py") })).collect(),
            ),
            ["repos", "acme", "shop", "issues", number, "labels", ref removed @ ..] => {
                let issue = self
                    .issues
                    .iter_mut()
                    .find(|it| it["number"] == number.parse::<u32>().unwrap())
                    .unwrap();
                let labels = issue["labels"].as_array_mut().unwrap();
                labels
                    .retain(|it| removed.iter().all(|name| it["name"] != name.replace("%3A", ":")));
                labels.extend(
                    call.body["labels"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(|it| json!({ "name": it })),
                );
                ok(json!(labels))
            }
            ["repos", "acme", "a" | "b" | "z", "issues"] => {
                reply(410, &[], json!({ "message": "Issues are disabled" }))
            }
            ["repos", "acme", "a" | "b" | "z", "pulls"] => ok(json!([])),
            _ => reply(404, &[], json!({ "message": "Not Found" })),
        }
    }
}

/// As on a large repository, only the cursor in the link leads on.
fn page(call: &Call, mut items: Vec<Value>) -> Response {
    if call.parameter("page").is_some() {
        return reply(422, &[], json!({ "message": "Use cursor based pagination" }));
    }
    items.retain(|it| it["updated_at"].as_str() >= call.parameter("since"));
    items.sort_by(|a, b| b["updated_at"].as_str().cmp(&a["updated_at"].as_str()));
    let start = call.parameter("after").map_or(0, |it| it.parse().unwrap());
    let since = call.parameter("since").map(|it| format!("&since={it}")).unwrap_or_default();
    let next = format!("{}{}?after={}{since}", call.origin(), call.path, start + PAGE);
    let links = format!("<{}/wrong>; rel=\"prev\", <{next}>; rel=\"next\"", call.origin());
    let headers = Vec::from_iter((start + PAGE < items.len()).then_some(("link", &*links)));
    tagged(call, &headers, items.into_iter().skip(start).take(PAGE).collect())
}

fn tagged(call: &Call, headers: &[(&'static str, &str)], body: Value) -> Response {
    let etag = format!("W/\"{}\"", blake3::hash(body.to_string().as_bytes()));
    let is_known = call.headers.get("if-none-match").is_some_and(|it| *it == etag);
    reply(if is_known { 304 } else { 200 }, &[headers, &[("etag", &etag)]].concat(), body)
}

struct Github {
    site: Arc<Mutex<Site>>,
    mock: Mock,
    shell: Shell,
}

impl Github {
    fn with_issues(count: u32) -> Self {
        let site = Arc::new(Mutex::new(Site {
            repository: json!({ "full_name": REPO }),
            issues: (1..=count)
                .map(|it| github_issue(it, json!({ "updated_at": day(it) })))
                .collect(),
            pulls: Vec::new(),
            mishap: Box::new(|_| None),
        }));
        let served = site.clone();
        let mock = Mock::start(move |call| served.lock().unwrap().answer(call));
        let shell = Shell::with_programs()
            .with_variable("GITHUB_API_URL", &mock.url)
            .with_variable("GH_TOKEN", TOKEN);
        Self { site, mock, shell }
    }

    fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }

    fn edit(&self, number: usize, more: Value) {
        let issue = &mut self.site().issues[number - 1];
        *issue = with(issue.take(), more);
    }

    /// How many items it read, and how many issues it labelled.
    #[track_caller]
    fn sync(&self, flags: &str) -> [u64; 2] {
        let rows = self.shell.rows(format!("sync github {REPO} {flags}").trim());
        let summary = rows.iter().find(|it| it["type"] == "sync").unwrap();
        ["items", "labels"].map(|it| summary[it].as_u64().unwrap())
    }

    fn labels(&self, number: usize) -> String {
        column(self.site().issues[number - 1]["labels"].as_array().unwrap(), "name").join(" ")
    }
}

#[test]
fn every_page_is_read_by_its_link_and_a_later_pass_reads_only_the_changes() {
    let github = Github::with_issues(10);
    github.edit(4, json!({ "body": null }));
    github.edit(5, json!({ "body": "é".repeat(200_000) }));
    assert_eq!(github.sync(""), [10, 0]);
    assert_eq!(github.shell.rows("issues").len(), 10);
    assert_eq!(column(&github.shell.rows("attention"), "issueId"), ["4"]);

    assert_eq!(github.sync(""), [0, 0]);
    assert_eq!(
        github.mock.calls_to("/issues").pop().unwrap().parameter("since"),
        Some("2025-03-10T08:55:00Z")
    );
    github.edit(4, json!({ "state": "closed", "updated_at": day(11) }));
    assert_eq!(github.sync(""), [1, 0]);
    assert!(github.shell.rows("attention").is_empty());

    let events = github.shell.rows("status")[0]["events"].clone();
    assert_eq!(github.sync("--full"), [10, 0]);
    assert_eq!(github.shell.rows("status")[0]["events"], events);
    assert_eq!(Github::with_issues(10).sync("--since 2025-03-07"), [4, 0]);
}

#[test]
fn an_agents_pull_request_is_an_outcome_with_all_its_files() {
    let github = Github::with_issues(1);
    let pull = |number, login: &str, merged_at: Option<String>| {
        github_issue(
            number,
            json!({
                "state": "closed", "body": "Fixes #1", "user": { "login": login }, "head": { "ref": "work" },
                "closed_at": day(2), "merged_at": merged_at, "updated_at": day(2), "pull_request": {},
            }),
        )
    };
    github.site().pulls = vec![
        pull(2, "Copilot", None),
        pull(3, "Copilot", Some(day(2))),
        pull(4, "maintainer", Some(day(2))),
    ];
    assert_eq!(github.sync(""), [3, 0]);
    let personas = github.shell.rows("personas");
    assert_eq!(
        (column(&personas, "persona"), &personas[0]["successes"], &personas[0]["failures"]),
        (vec!["copilot"], &json!(1), &json!(1))
    );
    assert_has(&github.shell.text("effectiveness"), "file:cart/4.py");
    assert!(github.mock.calls_to("/pulls/4/files").is_empty());
}

#[test]
fn a_pass_that_is_cut_off_goes_on_from_its_page_and_misses_no_edit() {
    let github = Github::with_issues(9);
    github.site().mishap = Box::new(|call| {
        (call.parameter("after") == Some("6"))
            .then(|| reply(502, &[("retry-after", "0")], Value::Null))
    });
    let ran = github.shell.run("sync github acme/shop");
    assert_eq!((ran.status, github.shell.rows("issues").len()), (3, 6));
    assert_has(&ran.stderr, "goes on from here");

    github.site().mishap = Box::new(|_| None);
    github.edit(1, json!({ "title": "Edited meanwhile", "updated_at": day(20) }));
    let before = github.mock.calls_to("/issues").len();
    github.sync("");
    assert_eq!(github.mock.calls_to("/issues")[before].parameter("after"), Some("6"));
    assert_eq!(github.sync(""), [1, 0]);
    assert_eq!(github.shell.rows("issues").len(), 9);
    assert_has(&github.shell.text("issues"), "Edited meanwhile");
}

#[test]
fn both_kinds_of_rate_limit_are_waited_out_by_the_trackers_clock() {
    let github = Github::with_issues(2);
    github.site().mishap = Box::new(|call| match call.number {
        1 => {
            let spent = [
                ("x-ratelimit-remaining", "0"),
                ("x-ratelimit-reset", "4102444802"),
                ("date", "Fri, 01 Jan 2100 00:00:00 GMT"),
            ];
            Some(reply(403, &spent, json!({ "message": "API rate limit exceeded" })))
        }
        2 => Some(reply(429, &[("retry-after", "1")], Value::Null)),
        _ => None,
    });
    assert_eq!(github.sync(""), [2, 0]);
    let calls = github.mock.calls();
    assert!(
        (calls[2].at - calls[1].at).as_secs() >= 2 && (calls[3].at - calls[2].at).as_secs() >= 1
    );
}

#[test]
fn an_organisation_is_each_of_its_repositories_that_is_no_fork_and_not_archived() {
    let github = Github::with_issues(2);
    let rows = github.shell.rows("sync github acme");
    assert_eq!(
        column(rows.iter().filter(|it| it["type"] == "sync"), "scope"),
        ["acme/a", "acme/b", "acme/z", REPO]
    );
    assert_eq!(column(&github.shell.rows("issues"), "repo"), [REPO; 2]);
}

#[test]
fn a_label_follows_the_action_and_is_never_taken_for_evidence() {
    let github = Github::with_issues(3);
    github.edit(2, json!({ "body": null }));
    github.edit(3, json!({ "state": "closed" }));
    assert_eq!(github.sync("--label"), [3, 2]);
    assert_eq!(
        [1, 2, 3].map(|it| github.labels(it)),
        ["bug portent:dispatch-local", "bug portent:needs-human", "bug"]
    );

    github.edit(2, json!({ "body": github_issue(2, json!({}))["body"], "updated_at": day(9) }));
    assert_eq!(github.sync("--label"), [1, 1]);
    assert_eq!(github.labels(2), "bug portent:dispatch-local");
    assert_eq!(github.sync("--label")[1], 0);
    assert!(!github.shell.text("log --json").contains("portent:"));
}

#[test]
fn a_watch_sees_a_new_issue_and_scans_again_after_a_push() {
    let (github, checkout) = (Github::with_issues(1), shop().committed());
    let push = |on| {
        let url = format!("file://{}", checkout.path().display());
        github.site().repository = json!({ "full_name": REPO, "clone_url": url, "default_branch": "main", "pushed_at": day(on) });
    };
    let logged = |text: &str| {
        eventually(text, || github.shell.run("log --json").stdout.contains(text).then_some(()))
    };
    push(1);
    let _watch = github.shell.spawn("sync github acme/shop --watch --interval 1", "watch.log");
    logged("shop/money.py");
    logged("Fix the total");

    checkout.commit("shop/refunds.py", "import shop.money\n", "Add refunds");
    push(2);
    github
        .site()
        .issues
        .push(github_issue(2, json!({ "title": "Refund twice", "updated_at": day(2) })));
    logged("shop/refunds.py");
    logged("Refund twice");
}

#[test]
fn a_wrong_name_or_token_says_what_to_do_and_the_token_stays_with_its_host() {
    let (mut github, other) = (Github::with_issues(1), Mock::start(|_| ok(json!([]))));
    let refusal = |github: &Github, arguments| {
        let ran = github.shell.run(arguments);
        assert!(ran.status == 2 && !ran.stderr.contains(TOKEN), "{}", ran.stderr);
        ran.stderr
    };
    assert_has(&refusal(&github, "sync github acme/shpo"), "has no \"acme/shpo\"");
    assert_has(&refusal(&github, "sync github"), "name a repository");
    let elsewhere = other.url.clone();
    github.site().mishap =
        Box::new(move |_| Some(reply(301, &[("location", &elsewhere)], Value::Null)));
    assert_has(&refusal(&github, "sync github acme/shop"), "not given the token");
    assert!(other.calls().is_empty());

    github.site().mishap = Box::new(|_| None);
    github.shell.set_variable("GH_TOKEN", "expired");
    assert_has(&refusal(&github, "sync github acme/shop"), "set GITHUB_TOKEN");
}

#[test]
fn each_label_that_is_refused_is_reported_and_the_rest_are_written() {
    let github = Github::with_issues(3);
    github.site().mishap = Box::new(|call| {
        let is_locked = call.method == "POST" && !call.path.contains("/2/");
        is_locked.then(|| reply(403, &[], json!({ "message": "Locked" })))
    });
    let ran = github.shell.run("sync github acme/shop --label");
    assert_eq!((ran.status, ran.stderr.matches("could not label").count()), (1, 2));
    assert_has(&ran.stderr, "Labelled 1 issue");
}

fn closed_pull(number: u32, login: &str) -> Value {
    let more = json!({ "state": "closed", "user": { "login": login }, "head": { "ref": "work" }, "merged_at": null, "pull_request": {} });
    github_issue(number, more)
}

#[test]
fn a_loss_is_found_by_its_commits_and_a_pull_request_whose_files_fail_holds_nothing_up() {
    let github = Github::with_issues(1);
    github.site().pulls = vec![
        closed_pull(2, "Copilot"),
        closed_pull(3, "maintainer"),
        closed_pull(4, "Copilot"),
        closed_pull(5, "maintainer"),
    ];
    github.site().mishap = Box::new(|call| {
        match call.path.trim_start_matches("/repos/acme/shop/") {
            "pulls/2/files" => Some(reply(503, &[("retry-after", "0")], Value::Null)),
            "pulls/3/commits" => Some(ok(
                json!([{ "commit": { "message": "Mend\n\nCo-authored-by: Claude <noreply@anthropic.com>" } }]),
            )),
            "issues/4/comments" => Some(ok(json!([{ "body": "Superseded by #5" }]))),
            _ => None,
        }
    });
    assert_eq!(github.sync(""), [4, 0]);
    let personas = github.shell.rows("personas");
    let failures = BTreeMap::from_iter(
        column(&personas, "persona").into_iter().zip(personas.iter().map(|it| &it["failures"])),
    );
    assert_eq!(json!(failures), json!({ "claude": 1, "copilot": 1 }));
}

#[test]
fn an_idle_pass_makes_only_conditional_requests() {
    let github = Github::with_issues(5);
    assert_eq!([github.sync(""), github.sync("")], [[5, 0], [0, 0]]);
    let before = github.mock.calls().len();
    github.site().mishap = Box::new(|call| {
        (!call.headers.contains_key("if-none-match")).then(|| reply(400, &[], Value::Null))
    });
    assert_eq!((github.sync(""), github.mock.calls().len() - before), ([0, 0], 3));
    github.edit(1, json!({ "updated_at": day(9) }));
    assert_eq!(github.sync(""), [1, 0]);
}

#[test]
fn a_renamed_repository_goes_on_with_its_history_even_if_its_id_was_never_seen() {
    for first in [json!({ "full_name": REPO, "id": 5 }), json!({ "full_name": REPO })] {
        let github = Github::with_issues(2);
        github.site().pulls = vec![closed_pull(3, "Copilot")];
        github.site().repository = first;
        github.sync("");
        github.site().repository = json!({ "full_name": "acme/store", "id": 5 });
        github.sync("");
        assert_eq!(column(&github.shell.rows("issues"), "repo"), ["acme/store"; 3]);
        assert_eq!(github.shell.rows("personas")[0]["failures"], 1);
    }
}

#[test]
fn a_revert_that_is_only_a_title_undoes_a_pull_request_on_another_page() {
    let github = Github::with_issues(1);
    let merged = |number, login, title: &str| {
        let time = day(number);
        let more = json!({ "title": title, "merged_at": time, "updated_at": time });
        with(closed_pull(number, login), more)
    };
    github.site().pulls =
        Vec::from_iter((2..=5).map(|it| merged(it, "Copilot", &format!("Add {it}"))));
    github.site().pulls.push(merged(6, "maintainer", "Revert \"Add 2\""));
    github.sync("");
    let copilot = &github.shell.rows("personas")[0];
    assert_eq!([&copilot["successes"], &copilot["failures"]], [3, 1]);
}
