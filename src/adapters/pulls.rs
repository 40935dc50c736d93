//! What a pull request says of an agent: open is submitted, merged is a success, closed unmerged is a
//! failure, and a revert turns a success into a failure.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::agents::{self, Work};
use super::collector::Collector;
use super::fields::Fields;
use super::links::Links;
use super::reverts::{self, Undoing};
use super::{Config, github};
use crate::events::{AttemptResult, Event, Outcome, Refusal, Timestamp, WorkItem};
use crate::processors::task_type;
use crate::text::pattern;

/// What a bot that pushes the commits itself writes into the title or a comment, before it closes the pull request.
static LANDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)^\[merged\b|^(?:landed (?:in|as)|merged (?:via|in|as)|this pull request has been merged in|pull request successfully merged|pushed as commit) ",
    )
});
/// The words must be said of the pull request itself, and not be denied.
static SUPERSEDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?im)^\[(?:superseded|duplicate)\b|(?:^\W*|[.!:,;—-] +|\b(?:clos(?:e|ed|ing)|is|was|been|now|it|it's|this|pr|one|as) +)(?:a )?(?:super[sc]eded by|replaced by|duplicate of|dup of|in favou?r of):? (?:pr |pull request )?(?:[\w./-]*#|https?://\S+/pull/)\d",
    )
});

pub fn files(pull: &Value) -> Vec<String> {
    pull.list("files").iter().filter_map(|file| file.first(&["path", "filename", ""])).collect()
}

fn branch(pull: &Value) -> String {
    pull.first(&["head.ref", "headRefName"]).unwrap_or_default()
}

/// The agent whose work it is.
pub fn persona(pull: &Value, config: &Config) -> Option<String> {
    let login = pull.first(&["user.login", "author.login"]).unwrap_or_default();
    // GraphQL leaves the ending off a bot's login.
    let is_unmarked = pull.is("author.__typename", &["bot"])
        && !login.ends_with("[bot]")
        && !login.eq_ignore_ascii_case("copilot");
    let author = &if is_unmarked { login + "[bot]" } else { login };
    let of_commit = |entry: &Value| {
        let it = if entry.has("commit") { entry.at("commit") } else { entry };
        let who = it.list("authors").first().copied().unwrap_or(it.at("author"));
        let [name, address] = ["name", "email"].map(|key| who.text(key).unwrap_or_default());
        let message = ["message", "messageHeadline", "messageBody"]
            .map(|key| it.text(key).unwrap_or_default());
        agents::of_commit(&format!("{name} <{address}>"), message.join("\n").trim_start(), config)
    };
    // As in git history, the merges that keep a branch up to date are nobody's work.
    let commits = &Vec::from_iter(
        pull.list("commits").into_iter().filter(|it| it.list("parents").len() < 2).map(of_commit),
    );
    let text = &pull.text("body").unwrap_or_default();
    Work { author, branch: &branch(pull), labels: &pull.labels("labels"), text, commits }
        .persona(config)
}

pub fn undoing(pull: &Value, repo: &str) -> Undoing {
    let [title, body] = ["title", "body"].map(|it| pull.text(it).unwrap_or_default());
    Undoing::of(repo, &title, &body, &branch(pull))
}

/// Whether the code host itself says that it was merged.
pub fn is_merged(pull: &Value) -> bool {
    pull.first(&["merged_at", "pull_request.merged_at"]).is_some_and(|it| !it.starts_with("0001-"))
        || pull.at("merged") == true
        || pull.is("state", &["merged"])
}

/// `None` if it is closed and the payload does not say how.
fn result(pull: &Value, item: &WorkItem) -> Option<AttemptResult> {
    let has_label = |words: &[&str]| {
        item.labels.iter().any(|it| {
            words.contains(&it.to_lowercase().rsplit([':', '/']).next().unwrap_or_default().trim())
        })
    };
    let says = |what: &Regex| item.comments.iter().chain([&item.title]).any(|it| what.is_match(it));
    // GraphQL and `gh` write their states in capitals, and have one for merged.
    let is_known = pull.at("state") == "CLOSED"
        || ["merged_at", "merged"]
            .iter()
            .any(|key| pull.has(key) || pull.at("pull_request").has(key));
    if !item.closed {
        Some(AttemptResult::Submitted)
    } else if is_merged(pull) || has_label(&["merged", "landed", "integrated"]) || says(&LANDED) {
        Some(AttemptResult::Success)
    } else if has_label(&["duplicate", "superseded"])
        || pull.is("state_reason", &["duplicate"])
        || says(&SUPERSEDED)
        || item.body.as_ref().is_some_and(|it| SUPERSEDED.is_match(it))
    {
        Some(AttemptResult::Inconclusive)
    } else {
        is_known.then_some(AttemptResult::Failure)
    }
}

/// The outcomes and reverts that follow from a pull request as it stands.
pub fn consequences(
    pull: &Value,
    item: &WorkItem,
    collector: &mut Collector,
) -> Result<Vec<Event>, Refusal> {
    let (config, result) = (&collector.options.config, result(pull, item));
    let ended_at = pull.time(&["merged_at", "pull_request.merged_at", "closed_at"])?;
    let time = ended_at.filter(|_| item.closed).or(item.time);
    let commit = pull.first(&["merge_commit_sha", "mergeCommit.oid"]).filter(|_| is_merged(pull));
    let change_ids = Vec::from_iter(
        [reverts::pull_id(&item.issue_id)]
            .into_iter()
            .chain(commit.as_deref().map(reverts::commit_id)),
    );
    let default = pull.first(&["base.repo.default_branch", "baseRepository.defaultBranchRef.name"]);
    let is_for_default = default.is_none() || default == pull.first(&["base.ref", "baseRefName"]);

    let (undoing, mut events) = (undoing(pull, &item.repo), Vec::new());
    // A revert on a release branch leaves the change where it matters most.
    if result == Some(AttemptResult::Success) && is_for_default {
        events.extend(
            undoing.ids.iter().map(|id| reverts::event(&item.repo, id.clone(), &change_ids, time)),
        );
        let (repo, title, ids) =
            (item.repo.clone(), reverts::bare(&item.title), change_ids.clone());
        collector.merged.push(Merged { repo, title, time, ids, undoes: undoing.title });
    }
    if !(pull.has("user") || pull.has("author") && pull.has("headRefName")) {
        collector.warn("these pull requests lack an author or a branch, so an agent's may go unnoticed; with gh, add author and headRefName to --json");
    }
    let Some(persona) = persona(pull, config).filter(|_| !undoing.is_a_revert) else {
        return Ok(events);
    };
    let Some(result) = result else {
        collector.warn("an agent's closed pull request does not say whether it was merged, so it is no outcome; list it from /pulls");
        return Ok(events);
    };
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
        result,
        persona: Some(persona.clone()),
        task_type: task_type::from_labels(&item.labels),
        failure_reasons: Vec::from_iter(
            (result == AttemptResult::Failure).then(|| Outcome::CLOSED_UNMERGED.to_owned()),
        ),
        // Once, or one pull request would weigh on its files as several attempts.
        files: if nth == 0 { item.files.clone() } else { Vec::new() },
        change_ids: change_ids.clone(),
        ..Outcome::default()
    };
    events.extend(
        issues(pull, item, is_for_default, config)
            .into_iter()
            .enumerate()
            .map(|it| outcome(it).into()),
    );
    Ok(events)
}

/// With no link, the pull request is its own issue.
fn issues(pull: &Value, item: &WorkItem, closes_numbers: bool, config: &Config) -> Vec<String> {
    let is_here = |it: &&Value| {
        let repo = github::repo(it, &Value::Null);
        repo.is_empty() || item.repo.is_empty() || repo.eq_ignore_ascii_case(&item.repo)
    };
    let listed = pull
        .list("closingIssuesReferences")
        .into_iter()
        .filter(is_here)
        .filter_map(|it| it.text("number"));
    let (body, branch) = (item.body.as_deref().unwrap_or_default(), &branch(pull));
    let links = Links {
        repo: &item.repo,
        title: &item.title,
        body,
        branch,
        closes_numbers,
        is_githubs: true,
    };
    let linked = links.issues(listed.collect(), config);
    if linked.is_empty() { vec![item.issue_id.clone()] } else { linked }
}

/// A pull request that reached the default branch.
pub struct Merged {
    repo: String,
    title: String,
    time: Option<Timestamp>,
    ids: Vec<String>,
    /// The title of the one that it reverts, if it names that in no other way.
    undoes: Option<String>,
}

/// The reverts that are only a title, each of the latest earlier one in the list that had that title.
pub fn reverts_by_title(merged: &[Merged]) -> impl Iterator<Item = Event> {
    merged.iter().filter_map(|revert| {
        let title = revert.undoes.as_ref()?;
        let namesakes = merged
            .iter()
            .filter(|it| (&it.repo, &it.title) == (&revert.repo, title) && it.time <= revert.time);
        Some(reverts::event(
            &revert.repo,
            namesakes.max_by_key(|it| it.time)?.ids[0].clone(),
            &revert.ids,
            revert.time,
        ))
    })
}

/// Only a revert that reaches the default branch has undone anything.
pub fn read_push(push: &Value, collector: &mut Collector) -> Result<(), Refusal> {
    let default =
        push.first(&["repository.default_branch"]).map(|branch| format!("refs/heads/{branch}"));
    let repo = github::repo(push, push);
    for commit in push.list("commits").into_iter().filter(|_| push.text("ref") == default) {
        let message = commit.text("message").unwrap_or_default();
        let (merge, body) =
            (super::merges::Merge::of(&message), message.split_once('\n').unwrap_or_default().1);
        let by = Vec::from_iter(
            merge
                .pull_request
                .map(reverts::pull_id)
                .into_iter()
                .chain(commit.text("id").map(|it| reverts::commit_id(&it))),
        );
        for change_id in Undoing::of(&repo, merge.title, body, merge.branch).ids {
            collector.add(reverts::event(&repo, change_id, &by, commit.time(&["timestamp"])?));
        }
    }
    Ok(())
}
