//! What is remembered of each test, error and rule: where it has appeared, and how it was judged.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::events::digest;
use crate::processors::contract::{Projections, Result};
use crate::processors::projections::Tables;
use crate::statistics::Change;
use crate::text::pattern;

const CHANGES_KEPT: usize = 8;
const ERROR_LINES: usize = 12;

static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern("(?i-u)error|fail|fatal|panic|exception|timed? ?out|killed|denied|refused")
});

/// A digest that identifies a test, an error line or a rule.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Subject(u64);

impl Subject {
    fn of(parts: &[&str]) -> Self {
        Self(digest(&Vec::from_iter(parts.iter().map(|it| it.as_bytes()))) as u64)
    }

    pub fn test(repo: &str, name: &str) -> Self {
        Self::of(&["test", repo, name])
    }

    /// The subject for a rule in one repository, or in the whole workspace if `repo` is `None`.
    pub fn rule(repo: Option<&str>, rule: &str) -> Self {
        Self::of(&["rule", repo.unwrap_or_default(), rule])
    }

    /// A subject for each of the last error lines, ignoring words with digits, which vary by run.
    pub fn errors(repo: &str, message: &str) -> Vec<Self> {
        let has_marked_lines = ERROR_LINE.is_match(message);
        let mut subjects = Vec::new();
        for line in
            message.lines().rev().filter(|line| !has_marked_lines || ERROR_LINE.is_match(line))
        {
            let words = line
                .split(|it: char| !it.is_alphanumeric())
                .filter(|word| !word.is_empty() && !word.contains(char::is_numeric));
            let text = Vec::from_iter(words).join(" ").to_lowercase();
            let subject = Self::of(&["error", repo, &text]);
            if !text.is_empty() && !subjects.contains(&subject) {
                subjects.push(subject);
            }
            if subjects.len() == ERROR_LINES {
                break;
            }
        }
        subjects
    }

    pub fn precedent(self, state: &mut Projections) -> Result<Precedent> {
        Ok(state.get(self.0)?.unwrap_or_default())
    }

    pub fn sight(self, state: &mut Tables<super::Decisions>, on: Sighting) -> Result<()> {
        state.update(self.0, |Precedent { changes, .. }| {
            changes.retain(|earlier| !earlier.is_the_change_of(on));
            changes.insert(0, on);
            changes.truncate(CHANGES_KEPT);
        })
    }

    /// Counts a label that called it noise or real, or takes that back.
    pub fn judge(
        self,
        state: &mut Tables<super::Decisions>,
        change: Change,
        is_noise: bool,
    ) -> Result<()> {
        state.update(self.0, |it: &mut Precedent| {
            change.apply(if is_noise { &mut it.noise } else { &mut it.real }, 1)
        })
    }
}

/// Digests of the commit and the branch on which something failed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sighting([Option<u64>; 2]);

impl Sighting {
    pub fn on(commit: Option<&str>, branch: Option<&str>) -> Self {
        Self([commit, branch].map(|name| name.map(|it| Subject::of(&[it]).0)))
    }

    /// Whether the two share a commit or a branch: commits to one branch count as one change.
    fn is_the_change_of(self, other: Self) -> bool {
        self.0.into_iter().zip(other.0).any(|(own, theirs)| own.is_some() && own == theirs)
    }
}

/// The changes on which a [`Subject`] failed, and how often it was labelled real or noise.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Precedent {
    changes: Vec<Sighting>,
    real: u32,
    noise: u32,
}

impl Precedent {
    /// n / (n + 1), where n is the number of other changes on which the subject has failed.
    pub fn elsewhere(&self, here: Sighting) -> f64 {
        let others = self.changes.iter().filter(|it| !it.is_the_change_of(here)).count();
        // With no commit or branch to compare, one recorded change may be this very failure.
        let others = others.saturating_sub(usize::from(here.0 == [None; 2])) as f64;
        others / (others + 1.0)
    }

    /// From −1, always real, to 1, always noise. Few labels keep it near 0.
    pub fn lean(&self) -> f64 {
        let (real, noise) = (f64::from(self.real), f64::from(self.noise));
        (noise - real) / (noise + real + 2.0)
    }
}
