//! Tells whose a dead letter is. It may be cut short, malformed or in a tracker's own format, so its
//! text is searched and not parsed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::scope::Scope;
use crate::events::{DEFAULT_WORKSPACE, DeadLetter, avro};
use crate::runtime::Result;
use crate::text::pattern;

fn field(names: &str) -> Regex {
    pattern(&format!(r#"(?i-u)"(?:{names})"\s*:\s*(?u:"([^"]+)"|([0-9]+))"#))
}

static WORKSPACE: LazyLock<Regex> = LazyLock::new(|| field("workspace"));
/// Here and below, the first name is Portent's, and the others are GitHub's, JIRA's and Linear's.
static REPO: LazyLock<Regex> = LazyLock::new(|| field("repo|full_name"));
static ISSUE: LazyLock<Regex> = LazyLock::new(|| field("issue[-_ ]?id|number|key|identifier"));
static FINDING: LazyLock<Regex> = LazyLock::new(|| field("finding[-_ ]?id"));

/// GitHub puts an issue's own URL first, and its repository last, where it is cut off.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#""url"\s*:\s*"[^"]*/repos/([^"/]+/[^"/]+)/(?:issues|pulls)/([0-9]+)""#)
});
/// A tracker's `key` or `identifier` may also be a user's or a project's.
static NO_ISSUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i-u)^"(?:key|identifier)"\s*:\s*"(?u:[^"-]*)"$"#));
static STRING_OR_BRACKET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)"(?:[^"\\]|\\.)*"|[\[\]{}]"#));

/// In a row of a tracker's CSV: a number at its start, or else the first cell that is a key.
static CELL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^"?([0-9]+)"?[,;\t]|(?:^|[,;\t])"?([A-Za-z][A-Za-z0-9_]*-[0-9]+)"?(?:[,;\t]|$)"#)
});

/// What a letter says of itself.
pub struct Clues {
    pub repo: Option<String>,
    pub issue_ids: Vec<String>,
    finding_id: Option<String>,
    text: String,
}

impl Clues {
    /// `None` if it was sent to another workspace.
    pub fn of(letter: &DeadLetter, workspace: &str) -> Option<Self> {
        let bytes = letter.bytes();
        let text = avro::read_single_object(&bytes)
            .map_or_else(|_| String::from_utf8_lossy(&bytes).into_owned(), |it| it.to_json());
        let first = |field: &Regex| field.captures(&text).and_then(|it| value(&it));
        // The part that was cut off may have named any workspace.
        let unstated = if letter.truncated { workspace } else { DEFAULT_WORKSPACE };
        let stated = first(&WORKSPACE).or(letter.workspace.clone()).unwrap_or(unstated.into());
        let (url_repo, url_id) = URL.captures(&text).map(|it| (it[1].into(), it[2].into())).unzip();
        let (repo, finding_id) =
            (first(&REPO).or(url_repo).or(letter.repo.clone()), first(&FINDING));
        let is_json = text.trim_start().starts_with(['{', '[']);
        let mut issue_ids =
            if is_json { outermost_issues(&text) } else { Vec::from_iter(first(&CELL)) };
        issue_ids.extend(url_id.filter(|_| issue_ids.is_empty()));
        (stated == workspace).then_some(Self { repo, issue_ids, finding_id, text })
    }

    pub fn name_nothing(&self) -> bool {
        self.issue_ids.is_empty() && self.finding_id.is_none()
    }

    /// A letter with no repository is theirs if it would be in one of their repositories, and one
    /// with no issue if it has one of their titles.
    pub fn point_to(&self, scope: &Scope, index: u64) -> Result<bool> {
        let theirs = scope.issues.keys().map(|it| &it.0).filter(|_| self.repo.is_none());
        let issues = self.issue_ids.iter().map(|it| [Some(&**it), None]);
        let all_ids = issues.chain([[None, self.finding_id.as_deref()]]);
        for repo in BTreeSet::from_iter(self.repo.iter().chain(theirs)) {
            for ids in all_ids.clone() {
                if scope.owns(repo, ids, index)? {
                    return Ok(true);
                }
            }
        }
        Ok(self.issue_ids.is_empty() && scope.has_a_title(self.text.as_bytes()))
    }
}

fn value(field: &Captures) -> Option<String> {
    Some(field.get(1).or(field.get(2))?.as_str().trim().into())
}

/// The ids that are nested least. A deeper one is a milestone's, or that of an issue which is linked to.
fn outermost_issues(json: &str) -> Vec<String> {
    let (mut tokens, mut depth) = (STRING_OR_BRACKET.find_iter(json).peekable(), 0);
    let mut by_depth = BTreeMap::<i32, Vec<_>>::new();
    for field in ISSUE.captures_iter(json).filter(|it| !NO_ISSUE.is_match(&it[0])) {
        while let Some(token) = tokens.next_if(|it| it.start() < field.get_match().start()) {
            depth += match token.as_str() {
                "{" | "[" => 1,
                "}" | "]" => -1,
                _ => 0,
            };
        }
        by_depth.entry(depth).or_default().extend(value(&field));
    }
    by_depth.into_values().next().unwrap_or_default()
}
