//! What a tracker's priority does to the worth of a success.

use crate::events::WorkItem;
use crate::text::same_word;

/// Major is among the middle ones, since it was JIRA's default.
const WEIGHTS: [(f64, &[&str]); 5] = [
    (4.0, &["p0", "urgent", "highest", "blocker", "critical"]),
    (2.0, &["p1", "high", "important"]),
    (1.0, &["p2", "medium", "normal", "major"]),
    (0.5, &["p3", "low", "minor"]),
    (0.25, &["p4", "p5", "lowest", "trivial"]),
];

/// The weight of the first word that has one, as in `P1 - High` or `priority: high`.
fn weight(text: &str) -> Option<f64> {
    let of = |word: &str| WEIGHTS.iter().find(|it| it.1.iter().any(|known| same_word(known, word)));
    text.split(|it: char| !it.is_alphanumeric()).find_map(of).map(|it| it.0)
}

/// The item's priority and its weight. GitHub has no such field, so a label may give it.
pub fn of(item: &WorkItem) -> (Option<String>, f64) {
    let is_a_priority = |label: &&String| {
        let label = label.to_lowercase();
        let is_a_level = matches!(
            label.as_bytes(),
            [b'p', b'0'..=b'5'] | [b'p', b'0'..=b'5', b' ' | b'-' | b':', ..]
        );
        is_a_level || label.contains("prio") || label.starts_with("p-") || label == "urgent"
    };
    let named = item.priority.iter().chain(item.labels.iter().filter(is_a_priority));
    match named.into_iter().find_map(|it| Some((it, weight(it)?))) {
        Some((name, weight)) => (Some(name.clone()), weight),
        None => (item.priority.clone(), 1.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_priority_is_read_from_its_field_or_else_from_a_label() {
        for (priority, label, expected) in [
            (Some("Highest"), "priority: low", 4.0),
            (Some("P1 - High"), "", 2.0),
            (Some("No priority"), "Priority/Low", 0.5),
            (Some("Major"), "", 1.0),
            (None, "P0", 4.0),
            (None, "high-priority", 2.0),
            (None, "P-low", 0.5),
            (None, "high memory", 1.0),
            (None, "p2p low", 1.0),
        ] {
            let item = WorkItem {
                priority: priority.map(Into::into),
                labels: vec![label.into()],
                ..Default::default()
            };
            assert_eq!(of(&item).1, expected, "{priority:?} {label}");
        }
    }
}
