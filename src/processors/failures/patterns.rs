//! Failure memory: each repository's recent faults, however they were reported.
//!
//! Only sightings are stored. Pruning, strengthening and promotion are worked out from them on
//! reading, so none of them can compound.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Context;
use super::signature;
use crate::events::{AttemptResult, Failure, StageResult, Timestamp};
use crate::processors::attempt::{AttemptAdded, AttemptRemoved};
use crate::processors::contract::{Repository, Result, queries};
use crate::processors::issues::{Issue, IssueDeleted};
use crate::processors::words::bm25;
use crate::text::shorten;

const PATTERNS_KEPT: usize = 100;
/// The most entries in each of a pattern's lists.
const LATEST_KEPT: usize = 8;
/// A percentage of the best match's score. Weaker matches share little but a word like "error".
const LEAST_RELEVANCE: u32 = 20;
const STRENGTHENED: f64 = 1.5;

/// A repository's failure patterns, the most recently seen last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Remembered(Vec<Pattern>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pattern {
    text: String,
    stages: Vec<String>,
    seen: u64,
    last_seen: Timestamp,
    /// For each piece of work that hit this failure: its issue id, if any, and its title and files.
    subjects: Vec<(Option<String>, String)>,
    /// The tie breaks of the attempts that only repeated what a stage had reported.
    repeats: Vec<u64>,
    /// "STAGE ISSUE" for each stage that failed this way and has not passed since.
    stuck: Vec<String>,
    /// The issues where a stage reported this failure, so that their outcome must not count it too.
    unreported: Vec<String>,
    recoveries: u64,
    fix: Option<String>,
}

fn keep_latest<T: PartialEq>(list: &mut Vec<T>, entry: T) {
    list.retain(|it| *it != entry);
    list.push(entry);
    list.drain(..list.len().saturating_sub(LATEST_KEPT));
}

fn take(list: &mut Vec<String>, entry: &str) -> bool {
    list.extract_if(.., |it| it == entry).count() > 0
}

/// Records a sighting of a failure. `counts` returns false if it was already counted.
fn sight(
    cx: &mut Context,
    output: &str,
    (stage, (issue_id, subject)): (Option<&str>, (Option<String>, String)),
    counts: impl FnOnce(&mut Pattern) -> bool,
) -> Result<()> {
    let Some(text) = signature(output) else {
        return Ok(());
    };
    let (time, lifetime) = (cx.time, days(cx.settings.memory.prune_days));
    cx.state.update(cx.repo, |Remembered(all): &mut Remembered| {
        all.retain(|it| time.0 - it.last_seen.0 <= lifetime);
        let known = all.iter().position(|it| it.text == text).map(|index| all.remove(index));
        let mut pattern = known.unwrap_or(Pattern { text, ..Pattern::default() });
        pattern.seen += u64::from(counts(&mut pattern));
        pattern.last_seen = pattern.last_seen.max(time);
        stage.iter().for_each(|it| keep_latest(&mut pattern.stages, it.to_lowercase()));
        keep_latest(&mut pattern.subjects, (issue_id, shorten(&subject, 300).into_owned()));
        all.insert(all.partition_point(|it| it.last_seen <= pattern.last_seen), pattern);
        all.drain(..all.len().saturating_sub(PATTERNS_KEPT));
    })
}

fn days(count: u32) -> i64 {
    i64::from(count) * Timestamp::DAY
}

fn subject(cx: &mut Context, issue_id: &str) -> Result<(Option<String>, String)> {
    let told = |issue: &Issue| {
        issue.summary.as_ref().map(|it| format!("{} {}", it.title, it.likely_systems.join(" ")))
    };
    Ok((
        Some(issue_id.to_owned()),
        cx.state.read((cx.repo, issue_id), told)?.flatten().unwrap_or_default(),
    ))
}

pub(super) fn on_failure(cx: &mut Context, failure: &Failure) -> Result<()> {
    let subject = format!("{} {}", failure.name, failure.file_path.as_deref().unwrap_or_default());
    sight(
        cx,
        failure.message.as_deref().unwrap_or_default(),
        (Some(&failure.stage), (None, subject)),
        |_| true,
    )
}

pub fn on_added(
    cx: &mut Context,
    AttemptAdded { attempt, outcome, .. }: &AttemptAdded,
) -> Result<()> {
    if !attempt.failed() || attempt.error.is_none() {
        return Ok(());
    }
    let origin = (outcome.stage.as_deref(), subject(cx, &outcome.issue_id)?);
    sight(cx, &outcome.failure_reasons.join("\n"), origin, |pattern| {
        let is_a_repeat = take(&mut pattern.unreported, &outcome.issue_id);
        if is_a_repeat {
            keep_latest(&mut pattern.repeats, attempt.tie_break);
        }
        !is_a_repeat
    })
}

pub fn on_removed(
    cx: &mut Context,
    AttemptRemoved { attempt, outcome }: &AttemptRemoved,
) -> Result<()> {
    let was_sighted = attempt.failed() && attempt.error.is_some();
    let Some(text) = was_sighted.then(|| signature(&outcome.failure_reasons.join("\n"))).flatten()
    else {
        return Ok(());
    };
    let issue_id = &attempt.issue_id;
    let has_failed =
        cx.state.read((cx.repo, issue_id), |it: &Issue| it.attempts.counts.failures > 0)?;
    cx.state.update(cx.repo, |Remembered(all): &mut Remembered| {
        for pattern in all.iter_mut().filter(|it| it.text == text) {
            if pattern.repeats.extract_if(.., |it| *it == attempt.tie_break).count() > 0 {
                keep_latest(&mut pattern.unreported, issue_id.clone());
                continue;
            }
            pattern.seen = pattern.seen.saturating_sub(1);
            pattern
                .subjects
                .retain(|it| has_failed == Some(true) || it.0.as_ref() != Some(issue_id));
        }
        all.retain(|it| it.seen > 0);
    })
}

/// Forgets a deleted issue's title and files. The counts stay, since the failures did happen.
pub fn on_deleted(cx: &mut Context, IssueDeleted { issue_id }: &IssueDeleted) -> Result<()> {
    cx.state.update(cx.repo, |Remembered(all): &mut Remembered| {
        all.iter_mut().for_each(|it| it.subjects.retain(|it| it.0.as_ref() != Some(issue_id)));
    })
}

pub fn on_stage(cx: &mut Context, ended: &StageResult) -> Result<()> {
    let (issue_id, stage) = (&ended.issue_id, ended.stage.to_lowercase());
    let work = format!("{stage} {issue_id}");
    if ended.result == AttemptResult::Failure {
        let origin = (Some(&*stage), subject(cx, issue_id)?);
        return sight(cx, ended.error.as_deref().unwrap_or_default(), origin, |pattern| {
            keep_latest(&mut pattern.stuck, work);
            keep_latest(&mut pattern.unreported, issue_id.clone());
            true
        });
    }
    let was_stuck = |Remembered(all): &Remembered| all.iter().any(|it| it.stuck.contains(&work));
    if ended.result != AttemptResult::Success || cx.state.read(cx.repo, was_stuck)? != Some(true) {
        return Ok(());
    }
    cx.state.update(cx.repo, |Remembered(all): &mut Remembered| {
        // Credit the fix only to the most recent failure before the stage passed.
        let mut fix = ended.fix.clone();
        for pattern in all.iter_mut().rev() {
            if take(&mut pattern.stuck, &work) {
                pattern.recoveries += 1;
                pattern.fix = fix.take().or(pattern.fix.take());
            }
        }
    })
}

queries! {
    /// Patterns of failure, or those that match the text `q`.
    ListFailurePatterns { repo: Option<String>, stage: Option<String>, q: Option<String> } -> PatternReport = report;
}

/// A fault that has been seen lately.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatternReport {
    pub repo: String,
    /// The error, with its numbers, paths and ids left out.
    pub pattern: String,
    pub stages: Vec<String>,
    pub seen_count: u64,
    last_seen: Timestamp,
    /// 1.5 if it is frequent and recent, and otherwise 1.
    pub weight: f64,
    /// Whether enough repositories have it for all to be warned.
    pub promoted: bool,
    /// How often a stage has passed after failing so.
    recoveries: u64,
    /// What mended it last.
    pub fix: Option<String>,
    /// From 0 to 100, against the best match. Null unless there was a search.
    pub relevance: Option<u32>,
    #[serde(skip)]
    subjects: Vec<String>,
}

/// A repository's patterns plus others' promoted ones, or all if no repository is given. They are
/// sorted by weighted count or, with a search text, filtered and sorted by relevance.
pub fn report(repo: &mut Repository, filter: &ListFailurePatterns) -> Result<Vec<PatternReport>> {
    let mut all = remembered(repo)?;
    let stage = filter.stage.as_deref().map(str::to_lowercase);
    all.retain(|it| {
        stage.as_ref().is_none_or(|stage| it.stages.is_empty() || it.stages.contains(stage))
    });
    if let Some(own) = &filter.repo {
        all.sort_by_key(|it| it.repo != *own);
        let mut listed = BTreeSet::new();
        all.retain(|it| (it.repo == *own || it.promoted) && listed.insert(it.pattern.clone()));
    }
    let strength = |it: &PatternReport| it.weight * it.seen_count as f64;
    all.sort_by(|a, b| strength(b).total_cmp(&strength(a)).then(b.last_seen.cmp(&a.last_seen)));
    Ok(filter.q.as_ref().map(|text| matching(&all, text)).unwrap_or(all))
}

fn remembered(repo: &mut Repository) -> Result<Vec<PatternReport>> {
    let (rules, rows) = (&repo.settings.memory, repo.state.scan::<Remembered>(())?);
    let sightings = || rows.iter().flat_map(|found| found.row.0.iter().map(move |it| (found, it)));
    // Failures alone do not move the workspace's clock.
    let now = sightings().map(|(_, it)| it.last_seen).fold(repo.now, Timestamp::max);
    let is_within = |it: &Pattern, limit| now.0 - it.last_seen.0 <= days(limit);
    let live = || sightings().filter(|(_, it)| is_within(it, rules.prune_days));
    let mut repositories = BTreeMap::<_, u32>::new();
    live().for_each(|(_, it)| *repositories.entry(&it.text).or_default() += 1);
    let reports = live().map(|(found, it)| {
        let is_strong =
            it.seen >= rules.strengthen_count.into() && is_within(it, rules.strengthen_days);
        PatternReport {
            repo: found.key.0.clone(),
            pattern: it.text.clone(),
            stages: it.stages.clone(),
            seen_count: it.seen,
            last_seen: it.last_seen,
            weight: if is_strong { STRENGTHENED } else { 1.0 },
            promoted: repositories[&it.text] >= rules.promote_repositories,
            recoveries: it.recoveries,
            fix: it.fix.clone(),
            relevance: None,
            subjects: it.subjects.iter().map(|(_, text)| text.clone()).collect(),
        }
    });
    Ok(reports.collect())
}

/// The patterns that share words with `text`, the best match first.
pub fn matching(patterns: &[PatternReport], text: &str) -> Vec<PatternReport> {
    let documents =
        patterns.iter().map(|it| [&it.pattern].into_iter().chain(&it.subjects).chain(&it.fix));
    let weighed = bm25(documents, text)
        .into_iter()
        .map(|(index, score)| (index, score * patterns[index].weight));
    let mut scores = Vec::from_iter(weighed);
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    let hit = |&(index, score): &(usize, f64)| PatternReport {
        relevance: Some((100.0 * score / scores[0].1).round() as u32),
        ..patterns[index].clone()
    };
    scores.iter().map(hit).filter(|it| it.relevance >= Some(LEAST_RELEVANCE)).collect()
}
