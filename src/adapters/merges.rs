//! The messages with which code hosts and merge bots land a pull request.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Each is tried on the whole message, in this order. Those that are marked true are GitHub's.
const MESSAGES: [(bool, &str); 12] = [
    // Bitbucket Server, in both of its forms.
    (false, r"^Merge pull request #(?<number>\d+) in \S+ from (?:\S+:)?(?<branch>\S+)"),
    (
        false,
        r"^Pull request #(?<number>\d+): (?<title>.*)\s+Merge in \S+ from (?:\S+:)?(?<branch>\S+)",
    ),
    // GitHub, with or without its merge queue.
    (true, r"^Merge pull request #(?<number>\d+) from [^/\s]+/(?<branch>\S+)(?:\s+(?<title>.*))?"),
    // Bitbucket Cloud.
    (false, r"^Merged in (?<branch>\S+) \(pull request #(?<number>\d+)\)(?:\s+(?<title>.*))?"),
    // Azure Repos, in both of its forms.
    (false, r"^Merged PR (?<number>\d+): (?<title>.*)"),
    (false, r"^Merge pull request (?<number>\d+) from (?<branch>\S+)"),
    // GitLab.
    (
        false,
        r"^(?:Merge branch '(?<branch>[^']+)'.*(?:\s+(?<title>.*))?)?(?s:.*)\nSee merge request \S*!(?<number>\d+)",
    ),
    // Homu and bors.
    (
        true,
        r"^(?:Auto|Rollup) merge of #(?<number>\d+) - [^:\s]+:(?<branch>[^,\s]+).*(?:\s+(?<title>.*))?",
    ),
    (true, r"^Merge #(?<number>\d+)(?: #\d+)*\s+\d+: (?<title>.*) r="),
    // A squash.
    (true, r"^.*\(#(?<number>\d+)\)\r?(?:\n|$)"),
    // Bots that push the commits themselves, and leave the pull request closed.
    (true, r"\n(?:Pull Request resolved|PR-URL): \S+/pull/(?<number>\d+)"),
    // Git itself.
    (true, r"^Merge (?:branch '|remote-tracking branch '[^/']+/)(?<branch>[^']+)'"),
];

static PATTERNS: LazyLock<[(bool, Regex); 12]> =
    LazyLock::new(|| MESSAGES.map(|(is_githubs, it)| (is_githubs, pattern(it))));

/// What a commit's message says of the work that it lands.
pub struct Merge<'a> {
    pub pull_request: Option<&'a str>,
    pub branch: &'a str,
    /// That of the pull request, or else the message's first line.
    pub title: &'a str,
    pub is_githubs: bool,
}

impl<'a> Merge<'a> {
    pub fn of(message: &'a str) -> Self {
        let found =
            PATTERNS.iter().find_map(|(is_githubs, it)| Some((*is_githubs, it.captures(message)?)));
        let part = |name| Some(found.as_ref()?.1.name(name)?.as_str()).filter(|it| !it.is_empty());
        Self {
            pull_request: part("number"),
            branch: part("branch").unwrap_or_default(),
            title: part("title").or(message.lines().next()).unwrap_or_default(),
            is_githubs: found.as_ref().is_none_or(|it| it.0),
        }
    }
}
