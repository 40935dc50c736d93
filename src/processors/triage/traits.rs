//! An issue's features for the forecast, which learns the sign and weight of each.

use std::sync::LazyLock;

use regex::Regex;

use super::mentions::Way;
use super::reading::Reading;
use crate::events::WorkItem;
use crate::processors::issues::Traits;
use crate::text::pattern;

/// The length of a usual description, in bytes.
const USUAL_LENGTH: f64 = 700.0;

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"_\w|[a-z][A-Z]|\w\.\w|\(\)"));
static PLACE_IN_THE_CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"/blob/|#L[0-9]"));
static PROPOSED_FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)(?-u:\\b)(?:fix (?:is|would|should|could)|(?:simple|easy|one.line|trivial) (?:fix|change)|can be fixed|\
         should be (?:changed|replaced)|patch|PR|pull request)(?-u:\\b)",
    )
});

/// An issue's feature vector. Stored weights are matched by index, so only append to this list.
pub fn of(item: &WorkItem, reading: &Reading, task_type: Option<&str>) -> Traits {
    let Reading { semantics, mentions, spec, .. } = reading;
    let body = item.body.as_deref().unwrap_or_default();
    let flag = |holds: bool| f64::from(u8::from(holds));
    let few = |count: usize| count.min(3) as f64 / 3.0;
    let hints = spec.initial_complexity_hints;
    Traits(vec![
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
    ])
}
