//! What a pull request says of an agent: merged is a success, closed unmerged is a failure, and a
//! revert turns the one into the other.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use super::collector::Collector;
use super::fields::Fields;
use super::{Config, agents, github};
use crate::events::{AttemptResult, Event, Outcome, Refusal, Revert, Timestamp, WorkItem};
use crate::processors::task_type;

const ISSUES_LINKED: usize = 50;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// GitHub's closing keywords, before one of its references or a JIRA or Linear key.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \b(?i:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[:*\s]+\[?
          (?: (?:(?:https?://[^/\s]+/)?(?<repo>[\w.-]+/[\w.-]+)(?:\#|/issues/)|\#|GH-)(?<number>\d+)
            | (?:https?://\S+/(?:browse|issue)/)?(?<key>[A-Z][A-Z0-9]+-\d+) )\b",
    )
});
static KEY_IN_TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[?([A-Z][A-Z0-9]+-\d+)[\]:]|[(\[]([A-Z][A-Z0-9]+-\d+)[)\]]$"));
static NUMBER_IN_BRANCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:\bissue-(\d+)\b|/fix-(\d+)(?:-\d)?$)"));
/// Spelled like a key, but none.
static STANDARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:AES|CVE|CWE|ECMA|GHSA|GPT|HTTP|ISO|PEP|RFC|RSA|SHA|TLS|UTF|X86)-")
});
/// A keyword in a comment or in code links nothing.
static INERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->|```.*?```|`[^`\n]*`"));
static REVERTS_PULL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)^(?:this )?reverts?:? (?:pr |pull request )?(?:(?:https?://[^/\s]+/)?(?<repo>[\w.-]+/[\w.-]+)(?:#|/pull/)|#)(?<number>\d+)\b",
    )
});
static REVERTS_COMMIT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"This reverts commit ([0-9a-f]{7,64})\b"));
static REVERT_BRANCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^revert-(\d+)-"));

pub fn files(pull: &Value) -> Vec<String> {
    pull.list("files").iter().filter_map(|file| file.first(&["path", "filename", ""])).collect()
}

/// Whether a pull request of the REST API has ended, and is an agent's or undoes another.
pub fn is_telling(pull: &Value, config: &Config) -> bool {
    let [author, branch, body] =
        ["user.login", "head.ref", "body"].map(|it| pull.text(it).unwrap_or_default());
    let is_an_agents = agents::persona(&author, &branch, &pull.labels("labels"), config).is_some();
    !pull.is("state", &["open"]) && (is_an_agents || !undone("", &body, &branch).is_empty())
}

/// The outcomes and reverts that follow from a pull request as it stands.
pub fn consequences(
    pull: &Value,
    item: &WorkItem,
    collector: &mut Collector,
) -> Result<Vec<Event>, Refusal> {
    if !item.closed {
        return Ok(Vec::new());
    }
    let merged_at = pull.time(&["merged_at", "pull_request.merged_at"])?;
    let is_merged =
        merged_at.is_some() || pull.at("merged") == true || pull.is("state", &["merged"]);
    let time = merged_at.or(pull.time(&["closed_at"])?).or(item.time);
    let branch = pull.first(&["head.ref", "headRefName"]).unwrap_or_default();
    let undone = undone(&item.repo, item.body.as_deref().unwrap_or_default(), &branch);
    if !undone.is_empty() {
        // One on a release branch leaves the change where it matters most.
        let (base, default) =
            (pull.first(&["base.ref"]), pull.first(&["base.repo.default_branch"]));
        let is_merged = is_merged && (default.is_none() || base == default);
        return Ok(undone
            .into_iter()
            .filter(|_| is_merged)
            .map(|id| revert(&item.repo, id, time))
            .collect());
    }

    let author = pull.first(&["user.login", "author.login"]).unwrap_or_default();
    if !(pull.has("user") || pull.has("author") && pull.has("headRefName")) {
        collector.warn("these pull requests lack an author or a branch, so an agent's may go unnoticed; with gh, add author and headRefName to --json");
    }
    let Some(persona) = agents::persona(&author, &branch, &item.labels, &collector.options.config)
    else {
        return Ok(Vec::new());
    };
    // GraphQL and `gh` write their states in capitals, and have one for merged.
    let is_known = is_merged
        || ["merged_at", "merged"]
            .iter()
            .any(|key| pull.has(key) || pull.at("pull_request").has(key))
        || pull.at("state") == "CLOSED";
    if !is_known {
        collector.warn("an agent's closed pull request does not say whether it was merged, so it is no outcome; list it from /pulls");
        return Ok(Vec::new());
    }
    let commit = pull.first(&["merge_commit_sha", "mergeCommit.oid"]).filter(|_| is_merged);
    let change_ids: Vec<_> = [format!("pr:{}", item.issue_id)]
        .into_iter()
        .chain(commit.as_deref().map(commit_id))
        .collect();
    let outcome = |(nth, issue_id): (usize, String)| Outcome {
        repo: item.repo.clone(),
        time,
        // The first has a fixed id, so that mending a wrong link moves the outcome.
        outcome_id: Some(if nth == 0 {
            change_ids[0].clone()
        } else {
            format!("{}:{nth}", change_ids[0])
        }),
        issue_id,
        result: if is_merged { AttemptResult::Success } else { AttemptResult::Failure },
        persona: Some(persona.clone()),
        task_type: task_type::from_labels(&item.labels),
        failure_reasons: Vec::from_iter(
            (!is_merged).then(|| "The pull request was closed unmerged.".to_owned()),
        ),
        // Once, or one pull request would weigh on its files as several attempts.
        files: if nth == 0 { item.files.clone() } else { Vec::new() },
        change_ids: change_ids.clone(),
        ..Outcome::default()
    };
    Ok(linked_issues(pull, item, &branch)
        .into_iter()
        .enumerate()
        .map(outcome)
        .map(Event::from)
        .collect())
}

/// With no link, the pull request is its own issue.
pub(super) fn linked_issues(pull: &Value, item: &WorkItem, branch: &str) -> Vec<String> {
    let is_here = |repo: &str| {
        repo.is_empty() || item.repo.is_empty() || repo.eq_ignore_ascii_case(&item.repo)
    };
    let listed = pull
        .list("closingIssuesReferences")
        .into_iter()
        .filter(|it| is_here(&github::repo(it, &Value::Null)));
    let mut issues: IndexSet<_> = listed.filter_map(|it| it.text("number")).collect();
    let text = format!(
        "{}\n{}",
        INERT.replace_all(item.body.as_deref().unwrap_or_default(), " "),
        item.title
    );
    let closed = CLOSES
        .captures_iter(&text)
        .filter(|found| found.name("repo").is_none_or(|it| is_here(it.as_str())));
    issues.extend(
        closed.filter_map(|found| {
            Some(found.name("number").or(found.name("key"))?.as_str().to_owned())
        }),
    );
    issues.retain(|issue| !STANDARD.is_match(issue));

    let hinted = |hint: &Regex, text| {
        Some(hint.captures(text)?.iter().skip(1).flatten().next()?.as_str().to_owned())
    };
    if issues.is_empty() {
        let by_title = hinted(&KEY_IN_TITLE, &item.title).filter(|key| !STANDARD.is_match(key));
        return vec![
            by_title
                .or_else(|| hinted(&NUMBER_IN_BRANCH, branch))
                .unwrap_or_else(|| item.issue_id.clone()),
        ];
    }
    issues.into_iter().take(ISSUES_LINKED).collect()
}

/// The ids of the changes that a pull request undoes.
pub(super) fn undone(repo: &str, body: &str, branch: &str) -> IndexSet<String> {
    let is_here = |found: &regex::Captures| {
        found
            .name("repo")
            .is_none_or(|it| repo.is_empty() || it.as_str().eq_ignore_ascii_case(repo))
    };
    let pulls = REVERTS_PULL
        .captures_iter(body)
        .filter(is_here)
        .map(|found| format!("pr:{}", &found["number"]));
    let by_branch = REVERT_BRANCH.captures(branch).map(|found| format!("pr:{}", &found[1]));
    pulls.chain(by_branch).chain(undone_commits(body)).take(ISSUES_LINKED).collect()
}

fn undone_commits(message: &str) -> impl Iterator<Item = String> {
    REVERTS_COMMIT.captures_iter(message).map(|found| commit_id(&found[1]))
}

/// By as few digits as a message may give.
pub(super) fn commit_id(hash: &str) -> String {
    format!("commit:{hash:.7}")
}

pub(super) fn revert(repo: &str, change_id: String, time: Option<Timestamp>) -> Event {
    Revert { repo: repo.to_owned(), time, change_id, ..Revert::default() }.into()
}

/// Only a revert that reaches the default branch has undone anything.
pub fn read_push(push: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let default =
        push.first(&["repository.default_branch"]).map(|branch| format!("refs/heads/{branch}"));
    for commit in push.list("commits").into_iter().filter(|_| push.text("ref") == default) {
        for change_id in undone_commits(&commit.text("message").unwrap_or_default()) {
            collector.add(revert(
                &github::repo(push, push),
                change_id,
                commit.time(&["timestamp"])?,
            ));
        }
    }
    Ok(())
}
