//! What a branch's history suggests: an agent's change that stayed is a success, and any change that
//! was reverted is a failure.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Config, agents, pulls};
use crate::events::{AttemptResult, Event, Outcome, Timestamp, WorkItem, limits};

/// For each reverted change by a person, so many earlier ones to its files that stayed count too.
/// Failures alone would make the code look hopeless, and all of them would drown out the agents.
const COUNTERWEIGHTS: usize = 3;
/// What the tracker says of a pull request must be the later version of its outcome.
const HEAD_START_MICROS: i64 = 60_000_000;

static PULL_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Merge pull request #(?<merged>\d+) from [^/\s]+/(?<branch>\S+)|^Merge branch '(?<local>[^']+)'|\(#(?<squashed>\d+)\)$")
        .expect("a valid pattern")
});

pub struct Commit {
    pub hash: String,
    pub time: Timestamp,
    /// Its author and co-authors, each as `Name <address>`.
    pub authors: Vec<String>,
    pub message: String,
}

/// A commit on the branch itself, with those that it merged.
pub struct Landing {
    pub commit: Commit,
    pub merged: Vec<Commit>,
    pub files: Vec<String>,
}

/// A landing, as it bears on outcomes.
struct Change<'a> {
    landing: &'a Landing,
    pull_request: Option<&'a str>,
    branch: &'a str,
    /// The first is its outcome's.
    ids: Vec<String>,
    persona: Option<String>,
    undoes: Vec<String>,
    /// Whether undoing is all that it does.
    is_a_revert: bool,
}

/// The outcomes and reverts of `landings`, which are the oldest first.
pub fn events(repo: &str, landings: &[Landing], config: &Config) -> Vec<Event> {
    let changes = Vec::from_iter(landings.iter().map(|it| Change::of(repo, it, config)));
    let undone: HashSet<_> = changes.iter().flat_map(|it| &it.undoes).collect();
    let is_undone = |change: &Change| change.ids.iter().any(|id| undone.contains(id));
    let (mut events, mut counted) = (Vec::new(), BTreeSet::new());
    // By file, the changes by people that stayed.
    let mut stayed = HashMap::<&str, Vec<usize>>::new();
    for (place, change) in changes.iter().enumerate() {
        let (files, time) = (&change.landing.files, Some(change.landing.commit.time));
        events.extend(change.undoes.iter().map(|id| pulls::revert(repo, id.clone(), time)));
        if change.is_a_revert {
            continue;
        }
        if change.persona.is_some() {
            counted.insert(place);
        } else if is_undone(change) {
            let earlier = files.iter().filter_map(|it| stayed.get(&**it));
            let latest: BTreeSet<_> =
                earlier.flat_map(|it| it.iter().rev().take(COUNTERWEIGHTS)).collect();
            counted.extend(latest.into_iter().rev().take(COUNTERWEIGHTS).chain([&place]));
        } else {
            files.iter().for_each(|file| stayed.entry(file).or_default().push(place));
        }
    }
    // The reverts come first, so that no outcome counts as a success on the way.
    events.extend(counted.into_iter().map(|place| changes[place].outcome(repo).into()));
    events
}

impl<'a> Change<'a> {
    fn of(repo: &str, landing: &'a Landing, config: &Config) -> Self {
        let Landing { commit, merged, .. } = landing;
        let found = PULL_REQUEST.captures(commit.message.lines().next().unwrap_or_default());
        let part =
            |names: [&str; 2]| names.iter().find_map(|it| Some(found.as_ref()?.name(it)?.as_str()));
        let (pull_request, branch) =
            (part(["merged", "squashed"]), part(["branch", "local"]).unwrap_or_default());
        let commits = || [commit].into_iter().chain(merged);
        let ids: Vec<_> = (pull_request.map(|it| format!("pr:{it}")).into_iter())
            .chain(commits().map(|it| pulls::commit_id(&it.hash)))
            .take(limits::LIST_ENTRIES)
            .collect();

        let agent_of =
            |it: &Commit| it.authors.iter().find_map(|it| agents::of_identity(it, config));
        let by_agents = Vec::from_iter(merged.iter().filter_map(agent_of));
        let of_most = by_agents.first().filter(|_| 2 * by_agents.len() > merged.len()).cloned();
        let persona =
            agents::persona("", branch, &[], config).or_else(|| agent_of(commit)).or(of_most);
        // A commit that was undone within its own branch never reached this one.
        let undoes = (commits().flat_map(|it| pulls::undone(repo, &it.message, branch)))
            .filter(|id| !ids.contains(id))
            .collect::<BTreeSet<_>>();
        let reverts =
            |it: &Commit| pulls::undone(repo, &it.message, branch).into_iter().next().is_some();
        let is_a_revert = !undoes.is_empty() && (reverts(commit) || merged.iter().all(reverts));
        Self {
            landing,
            pull_request,
            branch,
            ids,
            persona,
            undoes: undoes.into_iter().collect(),
            is_a_revert,
        }
    }

    fn outcome(&self, repo: &str) -> Outcome {
        let Landing { commit, merged, files } = self.landing;
        let messages = Vec::from_iter([commit].into_iter().chain(merged).map(|it| &*it.message));
        let item = WorkItem {
            repo: repo.into(),
            issue_id: self.pull_request.map_or_else(|| format!("{:.7}", commit.hash), Into::into),
            title: commit.message.lines().next().unwrap_or_default().into(),
            body: Some(messages.join("\n")),
            ..WorkItem::default()
        };
        let head_start = if self.pull_request.is_some() { HEAD_START_MICROS } else { 0 };
        Outcome {
            repo: repo.into(),
            time: Some(Timestamp((commit.time.0 - head_start).max(0))),
            issue_id: pulls::linked_issues(&Value::Null, &item, self.branch).swap_remove(0),
            outcome_id: Some(self.ids[0].clone()),
            result: AttemptResult::Success,
            persona: self.persona.clone(),
            files: files.clone(),
            change_ids: self.ids.clone(),
            metadata: Some(Outcome::FROM_GIT_HISTORY.into()),
            ..Outcome::default()
        }
    }
}
