//! The indexes of all issues: one in each order, one by the words of their titles, and one by persona.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Context, Issue, Standing};
use crate::events::{Action, IssueStatus, Timestamp, vocabulary};
use crate::processors::contract::index::{self, Rank, age};
use crate::processors::contract::{Direction, Projections, Result};

/// How much of a word is indexed, in characters.
const WORD_LENGTH: usize = 12;
/// A tracker's longest title has fewer, even if each of its characters is one.
const WORDS_INDEXED: usize = 300;
const READ_AT_ONCE: usize = 256;

vocabulary! {
    /// Which issues come first.
    IssueOrder {
        Newest = "newest",
        Oldest = "oldest",
        Costliest = "costliest",
        MostFailed = "most-failed",
    }
}

/// What the issues of one list have in common.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub order: IssueOrder,
    pub status: Option<IssueStatus>,
    pub action: Option<Action>,
    pub is_open: bool,
    pub is_kept: bool,
    /// Whether it has outcomes but no work item.
    pub is_unmatched: bool,
}

/// All that an issue's places in the lists depend on.
#[derive(Clone, Copy, PartialEq)]
pub struct Listing {
    group: Group,
    time: Timestamp,
    spent_micros: u64,
    failures: u64,
}

impl Listing {
    pub fn place(self, order: IssueOrder) -> (Group, Rank) {
        let first = match order {
            IssueOrder::Newest => 0,
            IssueOrder::Oldest => self.time.0 as u64,
            IssueOrder::Costliest => !self.spent_micros,
            IssueOrder::MostFailed => !self.failures,
        };
        (Group { order, ..self.group }, [first, age(self.time)])
    }
}

impl Issue {
    /// `None` if nothing is left of it, as when its only outcome was moved to another issue.
    pub fn listing(&self) -> Option<Listing> {
        let exists =
            self.summary.is_some() || self.closed_at.is_some() || self.attempts.total() > 0;
        let standing = exists.then(|| self.standing())?;
        let group = Group {
            order: IssueOrder::Newest,
            status: standing.status(),
            action: self.action_at(standing),
            is_open: self.is_open(),
            is_kept: matches!(standing, Standing::Kept),
            is_unmatched: self.totals().unmatched_outcomes > 0,
        };
        Some(Listing {
            group,
            time: self.summary.as_ref().map(|it| it.time).unwrap_or_default(),
            spent_micros: (self.attempts.spent_usd() * 1e6) as u64,
            failures: self.attempts.counts.failures,
        })
    }

    pub fn title(&self) -> &str {
        self.summary.as_ref().map_or("", |it| &it.title)
    }
}

pub fn relist(
    cx: &mut Context,
    (repo, issue_id): (&str, &str),
    listings: [Option<Listing>; 2],
) -> Result<()> {
    IssueOrder::ALL.iter().try_for_each(|&order| {
        let places = listings.map(|it| it.map(|it| it.place(order)));
        index::relist(&mut cx.state, (repo, &[issue_id]), places)
    })
}

/// Keyed by a repository, a word of an issue's id or title, and that issue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mention;

/// Whether a letter's script puts no space between words, so that any letter may start one: Thai to
/// Burmese, Khmer, and those of East Asia.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{0E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{2E80}'..)
}

/// Whether each of the `starts` is that of one of the `words`.
pub fn has_starts<'a>(
    words: &BTreeSet<String>,
    starts: impl IntoIterator<Item = &'a String>,
) -> bool {
    starts.into_iter().all(|start| words.iter().any(|it| it.starts_with(start)))
}

/// The start of each word in a text, in lower case.
pub fn words(text: &str) -> BTreeSet<String> {
    let (text, mut words) = (text.to_lowercase(), BTreeSet::new());
    for run in text.split(|it: char| !it.is_alphanumeric()) {
        let mut is_a_start = true;
        for (place, letter) in run.char_indices() {
            if (is_a_start || is_unspaced(letter)) && words.len() < WORDS_INDEXED {
                words.insert(run[place..].chars().take(WORD_LENGTH).collect());
            }
            is_a_start = is_unspaced(letter);
        }
    }
    words
}

/// An issue that is not listed has no title.
pub fn reword(
    cx: &mut Context,
    (repo, issue_id): (&str, &str),
    titles: [Option<&str>; 2],
) -> Result<()> {
    let [old, new] =
        titles.map(|it| it.map(|it| words(&format!("{issue_id} {it}"))).unwrap_or_default());
    (old.symmetric_difference(&new)).try_for_each(|word| {
        cx.state.set((repo, word, issue_id), new.contains(word).then_some(Mention))
    })
}

/// The issues of a repository that have a word which starts as one of these does, and as rare a one as is quickly found.
pub fn mentioning(
    state: &mut Projections,
    repo: &str,
    starts: &[&String],
) -> Result<BTreeSet<String>> {
    let mut limit = READ_AT_ONCE;
    loop {
        for &start in starts {
            let mut found = state.first::<Mention>((repo, start), limit)?;
            found.extend(state.scan_from(repo, Some((repo, start)), Direction::Forward, limit)?);
            found.retain(|it| it.key.1.starts_with(start));
            if found.len() < limit {
                return Ok(found.into_iter().map(|it| it.key.2).collect());
            }
        }
        limit *= 8;
    }
}

/// Keyed by a repository, a persona, and an issue that it has worked on. It stays if that is taken back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Worked;

pub fn note_work(cx: &mut Context, (repo, issue_id): (&str, &str), persona: &str) -> Result<()> {
    cx.state.put((repo, persona, issue_id), Worked)
}

pub fn worked_on(state: &mut Projections, repo: &str, persona: &str) -> Result<BTreeSet<String>> {
    Ok(state.scan::<Worked>((repo, persona))?.into_iter().map(|it| it.key.2).collect())
}
