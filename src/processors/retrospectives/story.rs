//! A retrospective from an issue's timeline alone, with no model.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Delta, Files, Review};
use crate::events::{Draft, FileAction, ItemKind, Scope, Setback};
use crate::processors::failures::signature;
use crate::processors::knowledge::item_title;
use crate::processors::timeline::{TimelineEntry, TimelineEntryKind};
use crate::text::count;

/// The confidence of a rule-made draft, below an agent's default because rules see less.
const CONFIDENCE: f64 = 0.4;
const PATTERNS: usize = 5;
const SCOPES: usize = 10;
/// No coupling is inferred if more files than this were planned and changed, or unplanned.
const COUPLED_FILES: usize = 2;

pub fn review(entries: &[TimelineEntry]) -> Review {
    let mut attempts = latest_versions(entries);
    let cost_usd = attempts.iter().filter_map(|it| it.cost_usd).reduce(|a, b| a + b);
    attempts.retain(has_a_verdict);
    let (won, lost): (Vec<_>, Vec<_>) =
        attempts.iter().partition(|it| it.kind == TimelineEntryKind::Succeeded);
    let modified = |paths: &mut dyn Iterator<Item = &String>| {
        Files::from_iter(paths.map(|path| (path.clone(), FileAction::Modify)))
    };
    let before_any_attempt = entries.iter().take_while(|it| !is_an_attempt(it));
    let plan = before_any_attempt.filter(|it| it.kind == TimelineEntryKind::Assessed).last();
    let planned_files = modified(&mut plan.into_iter().flat_map(|it| &it.files));
    let actual_files = modified(&mut won.iter().flat_map(|it| &it.files));

    let failures = failures(&lost);
    let patterns = failures.iter().filter(|(_, files)| files.is_some()).take(PATTERNS).map(
        |(failure, files)| {
            let own = files.iter().flatten().copied();
            let files = Vec::from_iter(
                own.clone().chain(planned_files.keys().filter(|_| own.clone().next().is_none())),
            );
            draft(
                ItemKind::FailurePattern,
                &format!("Attempts fail with: {}", signature(&failure.message).unwrap_or_default()),
                &files,
            )
        },
    );
    let drafts =
        patterns.chain(couplings(&Delta::between(&planned_files, &actual_files))).collect();
    Review {
        outcome_classification: match (won.is_empty(), lost.is_empty()) {
            (false, _) => "success",
            (true, false) => "failure",
            (true, true) => "unattempted",
        }
        .to_owned(),
        summary: summary(&attempts, won.last().copied())
            + &cost_usd.map(|usd| format!(" The attempts cost ${usd:.2}.")).unwrap_or_default(),
        planned_files,
        actual_files,
        failures: failures.into_iter().map(|(failure, _)| failure).collect(),
        candidate_intelligence: drafts,
        ..Review::default()
    }
}

fn is_an_attempt(entry: &TimelineEntry) -> bool {
    has_a_verdict(entry)
        || matches!(entry.kind, TimelineEntryKind::Inconclusive | TimelineEntryKind::Submitted)
}

fn has_a_verdict(entry: &TimelineEntry) -> bool {
    matches!(
        entry.kind,
        TimelineEntryKind::Succeeded | TimelineEntryKind::Failed | TimelineEntryKind::Reverted
    )
}

fn latest_versions(entries: &[TimelineEntry]) -> Vec<TimelineEntry> {
    let mut attempts = IndexMap::<_, TimelineEntry>::new();
    for (place, entry) in entries.iter().enumerate().filter(|(_, it)| is_an_attempt(it)) {
        let kept = attempts.entry(entry.outcome_id.as_ref().ok_or(place)).or_default();
        // Not every report of a change lists its files.
        let files = if entry.files.is_empty() {
            std::mem::take(&mut kept.files)
        } else {
            entry.files.clone()
        };
        *kept = TimelineEntry { files, ..entry.clone() };
    }
    attempts.into_values().collect()
}

/// The distinct failures, most frequent first, with their attempts' files if they name an error.
fn failures<'a>(lost: &[&'a TimelineEntry]) -> Vec<(Setback, Option<BTreeSet<&'a String>>)> {
    let mut failures = IndexMap::<_, (Setback, Option<BTreeSet<_>>)>::new();
    for attempt in lost {
        let silence = if attempt.kind == TimelineEntryKind::Reverted {
            "The change was reverted"
        } else {
            "No reason was given"
        };
        let reasons = attempt.reasons.iter().filter_map(|reason| reason.lines().next());
        for message in reasons.chain(attempt.reasons.is_empty().then_some(silence)) {
            let first = || {
                (
                    Setback { stage: attempt.name.clone(), message: message.to_owned(), count: 0 },
                    None,
                )
            };
            let (failure, files) =
                failures.entry((&attempt.name, signature(message))).or_insert_with(first);
            failure.count += 1;
            if attempt.has_error {
                files.get_or_insert_default().extend(&attempt.files);
            }
        }
    }
    let mut failures = Vec::from_iter(failures.into_values());
    failures.sort_by_key(|(failure, _)| std::cmp::Reverse(failure.count));
    failures
}

fn couplings(Delta { matched, unplanned, .. }: &Delta) -> Vec<Draft> {
    if matched.len().max(unplanned.len()) > COUPLED_FILES {
        return Vec::new();
    }
    let pairs =
        matched.iter().flat_map(|planned| unplanned.iter().map(move |other| (planned, other)));
    pairs
        .map(|(planned, other)| {
            draft(
                ItemKind::Coupling,
                &format!("A change to {planned} also needs one to {other}"),
                &[planned],
            )
        })
        .collect()
}

fn draft(kind: ItemKind, title: &str, files: &[&String]) -> Draft {
    let scopes = files.iter().take(SCOPES).map(|path| Scope::file(path)).collect();
    Draft {
        kind,
        title: item_title(title),
        confidence: Some(CONFIDENCE),
        scopes,
        ..Draft::default()
    }
}

fn summary(attempts: &[TimelineEntry], winner: Option<&TimelineEntry>) -> String {
    if attempts.is_empty() {
        return "It was closed with no success or failure reported.".to_owned();
    }
    let failed = attempts.iter().filter(|it| it.kind != TimelineEntryKind::Succeeded).count();
    match winner.map(|it| it.actor.as_deref().unwrap_or("an agent")) {
        Some(persona) if failed == 0 => {
            format!("It was solved by {persona}, with no failed attempt.")
        }
        Some(persona) => format!(
            "It was solved by {persona}; {failed} of {} failed.",
            count(attempts.len(), "attempt")
        ),
        None => format!("It was closed after {} and no success.", count(failed, "failed attempt")),
    }
}
