//! Finds an earlier open issue that a new one repeats.
//!
//! Each issue is filed under a few digests of its title and its crash, and compared only with those
//! filed under the same ones. So the work does not grow with the backlog.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::prose::Prose;
use super::{Context, clues};
use crate::events::{WorkItem, digest};
use crate::processors::contract::Result;
use crate::processors::failures::signature;
use crate::processors::issues::Issue;
use crate::processors::words::stems;
use crate::text::pattern;

/// An issue is filed under this many words of its title: those with the lowest digests, so that
/// titles with most words in common are likely to share one.
const WORDS_FILED: usize = 4;
const ISSUES_A_KEY: usize = 16;
const FRAMES_COMPARED: usize = 3;
const WORDS_KEPT: usize = 200;
/// The share of their words that two titles must have in common, and two descriptions.
const ALIKE_TITLES: f64 = 0.4;
const ALIKE_TEXTS: f64 = 0.4;

/// A number, a quotation or a name from the code. Titles that differ in one are of different things.
static SPECIFIC: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"[^`"\s]*(?:[0-9]|\w[_./]\w|[a-z][A-Z])[^`"\s]*|`[^`]+`|"[^"]+""#));

/// What is compared of an issue. It holds digests, and no text.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sketch {
    /// The sequence number of its first assessment.
    first_seen: u64,
    title: BTreeSet<u32>,
    specifics: u32,
    text: BTreeSet<u32>,
    crash: Option<u32>,
}

/// The latest issues that were filed under one digest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Filed(Vec<String>);

/// The issue that another repeats.
pub struct Original {
    pub issue_id: String,
    pub is_the_same_crash: bool,
}

fn hash<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> u32 {
    let parts = Vec::from_iter(parts);
    digest(&Vec::from_iter(parts.iter().map(AsRef::as_ref))) as u32
}

fn overlap(a: &BTreeSet<u32>, b: &BTreeSet<u32>) -> f64 {
    a.intersection(b).count() as f64 / a.union(b).count().max(1) as f64
}

impl Sketch {
    fn of(item: &WorkItem, first_seen: u64) -> Self {
        let body = item.body.as_deref().unwrap_or_default();
        let words = |text: &str| stems(text).take(WORDS_KEPT).map(|it| hash([it])).collect();
        let specifics = SPECIFIC
            .find_iter(&item.title)
            .map(|it| it.as_str().trim_matches(|it: char| !it.is_alphanumeric()));
        let frames = clues::frames(body);
        let places = frames.iter().take(FRAMES_COMPARED).map(|it| {
            format!("{} {:?}", it.path.rsplit(['/', '\\']).next().unwrap_or_default(), it.function)
        });
        let error = (!frames.is_empty()).then(|| signature(body)).flatten();
        Self {
            first_seen,
            title: words(&item.title),
            specifics: hash(BTreeSet::from_iter(specifics)),
            text: words(&Prose::of(body).sentences.join(" ")),
            crash: error.map(|it| hash(places.chain([it]))),
        }
    }

    fn keys(&self) -> BTreeSet<u64> {
        let whole = hash(self.title.iter().map(|it| it.to_le_bytes()));
        let words = self.title.iter().take(WORDS_FILED).map(|it| it ^ self.specifics);
        words.chain([whole]).chain(self.crash).map(u64::from).collect()
    }

    /// Issues from one template each have a word in their title that the other lacks altogether.
    fn says_the_same_as(&self, other: &Self) -> bool {
        let is_within = |a: &Self, b: &Self| {
            a.title.iter().all(|it| b.title.contains(it) || b.text.contains(it))
        };
        let has_no_text = self.text.is_empty() || other.text.is_empty();
        self.specifics == other.specifics
            && self.crash.zip(other.crash).is_none_or(|(own, others)| own == others)
            && overlap(&self.title, &other.title) >= ALIKE_TITLES
            && (is_within(self, other) || is_within(other, self))
            && (overlap(&self.text, &other.text) >= ALIKE_TEXTS
                || (has_no_text && self.title == other.title))
    }
}

/// Files an open issue, and gives the earliest open one that it repeats.
pub fn file(cx: &mut Context, item: &WorkItem) -> Result<Option<Original>> {
    let key = (cx.repo, &item.issue_id);
    let first_seen = cx.state.get(key)?.map_or(cx.sequence, |it: Sketch| it.first_seen);
    let (sketch, mut others) = (Sketch::of(item, first_seen), BTreeSet::new());
    for digest in sketch.keys() {
        let Filed(mut ids) = cx.state.get((cx.repo, digest))?.unwrap_or_default();
        others.extend(ids.iter().cloned());
        if !ids.contains(&item.issue_id) {
            ids.push(item.issue_id.clone());
            ids.drain(..ids.len().saturating_sub(ISSUES_A_KEY));
            cx.state.put((cx.repo, digest), Filed(ids))?;
        }
    }
    let mut originals = Vec::new();
    for issue_id in others {
        let earlier =
            cx.state.get((cx.repo, &issue_id))?.filter(|it: &Sketch| it.first_seen < first_seen);
        let Some(other) = earlier else { continue };
        let is_the_same_crash = sketch.crash.is_some() && sketch.crash == other.crash;
        if (is_the_same_crash || sketch.says_the_same_as(&other))
            && cx.state.read((cx.repo, &issue_id), Issue::is_open)? == Some(true)
        {
            originals.push((other.first_seen, Original { issue_id, is_the_same_crash }));
        }
    }
    cx.state.put(key, sketch)?;
    Ok(originals.into_iter().min_by_key(|it| it.0).map(|it| it.1))
}

#[cfg(test)]
mod tests {
    use crate::events::WorkItem;
    use crate::processors::driver::{Driver, closed};

    fn issue(id: &str, [title, body]: [&str; 2]) -> WorkItem {
        WorkItem {
            issue_id: id.into(),
            title: title.into(),
            body: Some(body.into()),
            ..WorkItem::default()
        }
    }

    fn repeats(driver: &mut Driver, item: WorkItem) -> Option<String> {
        let said = driver.assess(item);
        said.signals.into_iter().find(|it| it.name == "duplicateIssue").map(|it| it.reason)
    }

    #[test]
    fn the_same_crash_or_the_same_words_are_a_repeat_and_a_series_is_not() {
        let crash = |line, key| {
            format!(
                "Traceback (most recent call last):\n  File \"shop/tax.py\", line {line}, in rate\nKeyError: '{key}'"
            )
        };
        let coupon = "A coupon is lost when the cart page is reloaded. It should stay.";
        for (first, second, is_a_repeat) in [
            (["Checkout fails", &*crash(7, "NO")], ["A crash in Norway", &*crash(9, "NO")], true),
            (["Checkout fails", &crash(7, "NO")], ["Checkout fails", &crash(7, "rate")], false),
            (
                ["Reloading loses the coupon", coupon],
                ["A page reload loses the coupon", coupon],
                true,
            ),
            (
                [
                    "Saving expenses as CSV loses the last row",
                    "I export 100 expenses to CSV, and the file has 99 rows. The final row is missing.",
                ],
                [
                    "Last row missing in CSV export of expenses",
                    "Exported 100 expenses as CSV and the file has only 99 rows.",
                ],
                true,
            ),
            (["Dark mode", ""], ["Dark Mode", "Please add it."], true),
            (
                ["Translate the cart page to French", "Use the glossary."],
                ["Translate the cart page to German", "Use the glossary."],
                false,
            ),
            (
                ["Bump serde to 1.0.4 in the server", "It is old."],
                ["Bump serde to 1.0.5 in the server", "It is old."],
                false,
            ),
            (["Bug", coupon], ["Bug", "Prices in yen have two decimals."], false),
        ] {
            let mut driver = Driver::after([issue("41", first).into()]);
            let reason = repeats(&mut driver, issue("52", second));
            assert_eq!(reason.is_some_and(|it| it.contains("issue 41")), is_a_repeat, "{second:?}");
        }
    }

    #[test]
    fn only_the_later_of_two_is_held_and_only_while_the_earlier_is_open() {
        let text = ["Reloading loses the coupon", "It should stay."];
        let mut driver = Driver::after([issue("1", text).into(), issue("2", text).into()]);
        assert_eq!(
            ["1", "2"].map(|id| repeats(&mut driver, issue(id, text)).is_some()),
            [false, true]
        );
        driver.send(closed("1"));
        assert_eq!(repeats(&mut driver, issue("2", text)), None);
    }
}
