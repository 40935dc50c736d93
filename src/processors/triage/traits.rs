//! An issue's features for the forecast, which learns the sign and weight of each.

use std::sync::LazyLock;

use regex::Regex;

use super::mentions::Way;
use super::reading::Reading;
use crate::events::{Timestamp, WorkItem};
use crate::processors::forecast::{Evidence, Group, MEASURES, Token, Traits};
use crate::processors::{systems, words};
use crate::text::pattern;

/// The length of a usual description, in bytes.
const USUAL_LENGTH: f64 = 700.0;
/// Only the start of a description is read for its words. Logs and boilerplate come later.
const BYTES_READ: usize = 1500;
const LABELS_READ: usize = 20;
const MODULES_READ: usize = 5;

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"_\w|[a-z][A-Z]|\w\.\w|\(\)"));
static PLACE_IN_THE_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"/blob/|#L[0-9]"));
static PROPOSED_FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)(?-u:\\b)(?:fix (?:is|would|should|could)|(?:simple|easy|one.line|trivial) (?:fix|change)|can be fixed|\
         should be (?:changed|replaced)|patch|PR|pull request)(?-u:\\b)",
    )
});

/// What each measure is of, in the order of [`of`].
const MEASURED: [&str; MEASURES] = [
    "the length of its description",
    "whether it has a block of code",
    "whether its title names a symbol",
    "its link to a place in the code",
    "the fix that it proposes",
    "the file that it names",
    "its unknowns",
    "its ambiguities",
    "the risks that it mentions",
    "its being a bug fix",
    "its being about docs, tests or a chore",
    "the analyst's rating of its text",
    "the analyst's rating of its reach",
    "its age",
];

/// `repo` is the first name that the repository had.
pub fn of(repo: &str, item: &WorkItem, reading: &Reading, task_type: Option<&str>) -> Traits {
    let Reading { semantics, mentions, spec, .. } = reading;
    let body = item.body.as_deref().unwrap_or_default();
    let flag = |holds: bool| f64::from(u8::from(holds));
    let few = |count: usize| count.min(3) as f64 / 3.0;
    let hints = spec.initial_complexity_hints;
    let age = item.time.zip(item.created_at).map_or(0, |(now, filed)| (now.0 - filed.0).max(0));
    let measures = [
        libm::log((body.len() as f64 + 50.0) / USUAL_LENGTH).clamp(-2.0, 2.0),
        flag(body.contains("```")) - 0.5,
        flag(IDENTIFIER.is_match(&item.title)) - 0.5,
        flag(PLACE_IN_THE_CODE.is_match(body)),
        flag(PROPOSED_FIX.is_match(body)),
        flag(mentions.iter().any(|it| matches!(it.way, Way::Declared | Way::Path))),
        few(semantics.unknowns.len()),
        few(semantics.ambiguities.len()),
        few(semantics.risks.len()),
        flag(task_type == Some("bugfix")),
        flag(matches!(task_type, Some("docs" | "test" | "chore"))),
        hints.map_or(0.0, |it| 2.0 * it.textual_complexity - 1.0),
        hints.map_or(0.0, |it| 2.0 * it.structural_complexity - 1.0),
        libm::log1p(age as f64 / Timestamp::DAY as f64) / 3.0,
    ];
    let words = |group, text: &str| {
        let start = &text[..text.floor_char_boundary(BYTES_READ)];
        Vec::from_iter(words::stems(start).map(|it| Token::new(group, &it)))
    };
    let likely = mentions.iter().filter(|it| it.is_likely());
    let modules = likely.filter_map(|it| systems::ancestors(&it.system).next());
    let tokens = (item.author.iter().map(|it| Token::new(Group::Author, it)))
        .chain(item.labels.iter().take(LABELS_READ).map(|it| Token::new(Group::Label, it)))
        .chain(
            modules.take(MODULES_READ).map(|it| Token::new(Group::Module, &format!("{repo} {it}"))),
        )
        .chain(words(Group::TitleWord, &item.title))
        .chain(words(Group::BodyWord, body));
    let ratings = reading.ratings.iter().chain(&item.ratings).map(|(name, &it)| (name.clone(), it));
    Traits { measures, ratings: ratings.collect(), tokens: tokens.collect() }
}

/// A piece of evidence, in words.
pub fn describe(evidence: &Evidence) -> String {
    let words = match evidence {
        Evidence::Rating(name) => return format!("its rating {name}"),
        Evidence::Measure(index) => MEASURED[*index],
        Evidence::Names(Group::Repository) => "its repository",
        Evidence::Names(Group::Owner) => "its repository's owner",
        Evidence::Names(Group::Author) => "its author",
        Evidence::Names(Group::Label) => "its labels",
        Evidence::Names(Group::Module) => "the modules that it names",
        Evidence::Names(Group::TitleWord) => "the words of its title",
        Evidence::Names(Group::BodyWord) => "the words of its description",
        Evidence::Record => "the persona's record",
        Evidence::Familiarity => "the persona's record in these systems",
        Evidence::Attempts => "the attempts at it so far",
        Evidence::Repeats => "the persona's own failures at it",
    };
    words.to_owned()
}
