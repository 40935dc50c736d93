//! The issues that a change is for, by each tracker's own rules.
//!
//! The first of these that finds any decides.
//!
//! 1. What it closes. A number needs one of GitHub's words before it (`Fixes #12`) and the default
//!    branch, or a place in `closingIssuesReferences`. Keys may also follow "completes" or
//!    "implements", in a list. In GitLab's and Azure's merges, so may numbers.
//! 2. The keys in its title, and else in its branch, in any letter case. `UTF-8` and `node-22` are
//!    no keys, and nor is one in lower case in the middle of a slug, unless its project is in
//!    `adapters.repos`.
//! 3. A number in its branch, as in `issue-12`.
//! 4. The pull request itself.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::Config;
use crate::text::pattern;

const ISSUES_LINKED: usize = 50;
const REFERENCE: &str = r"(?:(?:https?://[^/\s]+/)?(?<repo>[\w.-]+(?:/[\w.-]+)+?)(?:#|/(?:-/)?issues/)|(?:AB)?#|GH-)(?<number>\d+)|(?:https?://\S+/(?:browse|issue)/)?(?<key>[A-Za-z][A-Za-z0-9]+-\d+)";

/// A closing word of any tracker, and the rest of its line.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:(?<githubs>close[sd]?|fix(?:e[sd])?|resolve[sd]?)|closing|fixing|resolving|complet(?:e[sd]?|ing)|implement(?:s|ed|ing)?|related work items)[:*\s]+",
    )
});
/// The next entry in a list of issues.
static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^\[?(?:{REFERENCE})\b(?:\]\([^)\s]*\)|/[\w-]*)?(?: *, *| +and +| +)?(?:and +)?"
    ))
});
/// Beside what can close an issue, it takes a relative link and a key with an underscore.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?:{REFERENCE}|issues/(?<relative>\d+)|(?<wide>[A-Za-z][A-Za-z0-9_]*-\d+))\b"
    ))
});
static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b|_)([A-Za-z][A-Za-z0-9]{1,9}-\d{1,7})(\.\d|[A-Za-z0-9])?"));
static NUMBER_IN_BRANCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:\bissue-(\d+)\b|/fix-(\d+)(?:-\d)?$)"));
/// Spelled like a key, but a standard, a version or a plain word.
static NO_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?:AES|CVE|CWE|ECMA|GH|GHSA|GPT|HTTP|ISO|PEP|RFC|RSA|SHA|TLS|UTF|X86|ISSUE|PR|FIX)-
          | ^(?:angular|base|bug|bugfix|build|bump|chore|claude|day|debian|dotnet|error|eslint|feat|feature|go|hotfix|ios|java|jdk|level|llama|macos|net|next|node
              |page|part|patch|phase|php|postgres|pr|py|python|react|release|revert|round|ruby|stage|step|task|test|tier|top|ubuntu|update|version|vue|week|windows
              |aes|cve|cwe|ecma|gh|ghsa|gpt|http|iso|pep|rfc|rsa|sha|tls|utf|x86|issue|fix)-",
    )
});
/// A keyword in a comment or in code links nothing.
static INERT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->|```.*?```|`[^`\n]*`"));

/// What a pull request or a commit says of its issues.
pub struct Links<'a> {
    pub repo: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub branch: &'a str,
    /// False off the default branch, where a code host closes none of its own issues.
    pub closes_numbers: bool,
    /// GitHub wants one of its own words before each number. GitLab and Azure take a list.
    pub is_githubs: bool,
}

/// Whether a repository that some text names is this one. A longer path is a GitLab subgroup's.
pub fn is_here(named: Option<regex::Match>, repo: &str) -> bool {
    named.is_none_or(|it| {
        repo.is_empty()
            || format!("/{}", it.as_str())
                .to_lowercase()
                .ends_with(&format!("/{}", repo.to_lowercase()))
    })
}

/// The repository and the id of all that some text in `repo` may mean as an issue, closed by it or not.
pub fn mentions<'a>(text: &'a str, repo: &'a str) -> impl Iterator<Item = (&'a str, String)> {
    MENTION.captures_iter(text).filter_map(move |found| {
        let id = ["number", "key", "relative", "wide"].iter().find_map(|it| found.name(it))?;
        let other = found.name("repo").filter(|&it| !is_here(Some(it), repo));
        Some((other.map_or(repo, |it| it.as_str()), id.as_str().to_uppercase()))
    })
}

impl Links<'_> {
    /// The issues, after those that the code host has `listed`. It is empty if nothing links.
    pub fn issues(&self, listed: Vec<String>, config: &Config) -> Vec<String> {
        let closed = IndexSet::<_>::from_iter(listed.into_iter().chain(self.closed(config)));
        let by_number = NUMBER_IN_BRANCH.captures(self.branch).filter(|_| self.closes_numbers);
        let by_number = IndexSet::from_iter(
            by_number.and_then(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned())),
        );
        let hints = [keys(self.title, config), keys(self.branch, config), by_number];
        let found = [closed].into_iter().chain(hints).find(|it| !it.is_empty());
        found.into_iter().flatten().take(ISSUES_LINKED).collect()
    }

    fn closed(&self, config: &Config) -> Vec<String> {
        let (text, mut issues) =
            (format!("{}\n{}", INERT.replace_all(self.body, " "), self.title), Vec::new());
        for word in CLOSES.captures_iter(&text) {
            let (mut rest, mut takes_a_number) =
                (&text[word.get_match().end()..], word.name("githubs").is_some());
            while let Some(entry) = ENTRY.captures(rest) {
                let number = entry.name("number").filter(|_| {
                    self.closes_numbers
                        && (takes_a_number || !self.is_githubs)
                        && is_here(entry.name("repo"), self.repo)
                });
                issues.extend(number.map(|it| it.as_str().to_owned()));
                issues.extend(entry.name("key").and_then(|it| key(it.as_str(), true, config)));
                (rest, takes_a_number) = (&rest[entry.get_match().end()..], false);
            }
        }
        issues
    }
}

/// One in lower case is like many other things, so it must be of a known project or `stands_out`.
fn key(written: &str, stands_out: bool, config: &Config) -> Option<String> {
    let (key, project) = (written.to_uppercase(), written.split('-').next()?);
    let is_known = config.repos.keys().any(|it| it.eq_ignore_ascii_case(project));
    let is_likely = match key == written {
        true => !NO_KEY.is_match(written),
        false => stands_out && !NO_KEY.is_match(&written.to_lowercase()),
    };
    (is_known || is_likely).then_some(key)
}

/// The keys anywhere in a title or in a branch's name.
fn keys(text: &str, config: &Config) -> IndexSet<String> {
    let whole = KEY.captures_iter(text).filter(|it| it.get(2).is_none()).filter_map(|it| it.get(1));
    let read = |found: regex::Match| {
        let before = &text[..found.start()];
        let before = before.strip_suffix("fix-").or(before.strip_suffix("feat-")).unwrap_or(before);
        // In the middle of a slug, it is more likely two of its words.
        key(found.as_str(), !before.ends_with('-'), config)
    };
    whole.filter_map(read).collect()
}
