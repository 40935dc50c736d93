//! Finds a label that means stop, however a project spells it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Words that only say what kind of label follows, as in `Resolution-Duplicate`. So does any one letter.
const KINDS: [&str; 16] = [
    "agent",
    "ai",
    "category",
    "close",
    "closed",
    "issue",
    "kind",
    "lifecycle",
    "reason",
    "res",
    "resolution",
    "stage",
    "state",
    "status",
    "triage",
    "type",
];

static EMOJI_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s):[\w+-]+:"));

/// The first of `labels` that is one of `stops`. A stop that ends in `*` may be followed by more words.
pub fn find<'a>(labels: &'a [String], stops: &[String]) -> Option<&'a String> {
    let words = |text: &str| {
        let all = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Vec::from_iter(all.map(str::to_lowercase))
    };
    if labels.is_empty() {
        return None;
    }
    let stops = Vec::from_iter(stops.iter().map(|it| (words(it).concat(), it.ends_with('*'))));
    labels.iter().find(|label| {
        let all = words(&EMOJI_NAME.replace_all(label, " "));
        let kinds =
            all.iter().take_while(|it| it.len() == 1 || KINDS.contains(&it.as_str())).count();
        let ranges = (0..=kinds)
            .flat_map(|start| (start + 1..=all.len().min(start + 8)).map(move |end| start..end));
        ranges.into_iter().any(|range| {
            let (is_whole, joined) = (range.end == all.len(), all[range].concat());
            stops.iter().any(|(stop, is_open)| *stop == joined && (is_whole || *is_open))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::settings::Signals;

    #[test]
    fn a_stop_is_found_in_any_spelling_and_not_inside_another_label() {
        let stops = Signals::default().stop_labels;
        let is_a_stop = |label: &&str| find(&[(*label).to_owned()], &stops).is_some();
        let stop = [
            "Duplicate",
            "won't fix",
            "Won’t Fix",
            "wont-fix",
            "Resolution-Duplicate",
            "r: invalid",
            "type/question",
            ":grey_question: question",
            "❓ Question",
            "Kind: Epic",
            "S-blocked",
            "status: blocked-by-upstream",
            "needs_design",
            "needs-design-decision",
            "NeedsDecision",
            "Needs: Author Feedback",
            "do-not-automate",
            "ai: no-agent",
            "status:waiting-for-author",
        ];
        let other = [
            "bug",
            "unblocked",
            "not blocked",
            "release-blocker",
            "area-meta",
            "area: duplicate-detection",
            "epic: checkout",
            "design",
            "questionnaire",
            "portent:needs-human",
            "invalid-input",
            "bug tracking",
            "",
        ];
        assert_eq!(Vec::from_iter(stop.into_iter().filter(|it| !is_a_stop(it))), [""; 0]);
        assert_eq!(Vec::from_iter(other.into_iter().filter(is_a_stop)), [""; 0]);
    }
}
