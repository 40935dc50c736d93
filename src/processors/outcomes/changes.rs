//! What became of the changes that outcomes made: a pull request or a commit lands, is reverted, and
//! may be restored. Several sources report the same one, in any order.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Context, Revision, StoredOutcome};
use crate::events::AttemptResult::{self, Failure, Submitted, Success};
use crate::events::{Outcome, Revert};
use crate::processors::contract::{Direction, Result};

/// How many reverts of reverts are followed.
const DEPTH: usize = 8;
/// How many issues one pull request is taken to close at most.
const ISSUES_A_CHANGE: usize = 100;
const REVERTS_KEPT: usize = 4;
/// How many ids of one reverting change are kept. The first are its pull request and its own commit.
const IDS_KEPT: usize = 4;

/// Keyed by the change's id.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct MadeChange {
    /// Whether any outcome is [`Reported`] under it: from a tracker or a runner, and from git history.
    has_outcomes: [bool; 2],
    /// The ids of each change that reverted it. A revert may name none.
    reverts: Vec<Vec<String>>,
    /// The changes that it reverted itself.
    undoes: Vec<String>,
}

/// Keyed by a change's id, whether an outcome that names it was inferred, and that outcome's id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reported;

impl MadeChange {
    /// Whether git history has it.
    fn has_landed(&self) -> bool {
        self.has_outcomes[1]
    }
}

fn made(cx: &mut Context, change_id: &str) -> Result<MadeChange> {
    Ok(cx.state.get((cx.repo, change_id))?.unwrap_or_default())
}

/// Whether any of the changes has a revert that has not been reverted itself.
fn is_reverted(cx: &mut Context, change_ids: &[String], seen: &mut Vec<String>) -> Result<bool> {
    for change_id in change_ids {
        let reverts = made(cx, change_id)?.reverts;
        if reverts.is_empty() || seen.len() == DEPTH || seen.contains(change_id) {
            continue;
        }
        seen.push(change_id.clone());
        let mut stands = false;
        for by in reverts {
            stands = stands || !is_reverted(cx, &by, seen)?;
        }
        seen.pop();
        if stands {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What an outcome counts as. GitHub shows a reverted change as merged, and one that a bot landed as closed.
pub fn result_of(cx: &mut Context, outcome: &Outcome) -> Result<AttemptResult> {
    let has_landed = match (outcome.result, outcome.change_ids.first()) {
        (Success, _) => true,
        (Failure, Some(id)) => {
            outcome.failure_reasons == [Outcome::CLOSED_UNMERGED] && made(cx, id)?.has_landed()
        }
        _ => false,
    };
    Ok(match has_landed {
        true if is_reverted(cx, &outcome.change_ids, &mut Vec::new())? => Failure,
        true => Success,
        false => outcome.result,
    })
}

/// Lists an outcome under its changes, and withdraws the other reports that it overtakes. Gives the
/// version to count, unless a tracker has reported the same change, which git history cannot better.
pub fn reconciled(cx: &mut Context, mut outcome: Outcome) -> Result<Option<Outcome>> {
    let Some(own_id) = outcome.outcome_id.clone().filter(|_| !outcome.change_ids.is_empty()) else {
        return Ok(Some(outcome));
    };
    let mut others = Vec::new();
    for change_id in &outcome.change_ids {
        others.extend(rivals(cx, change_id, &own_id, outcome.is_inferred())?);
    }
    list(cx, (&own_id, outcome.is_inferred()), &outcome.change_ids)?;
    others.sort();
    others.dedup();
    let own_changes = BTreeSet::from_iter(outcome.change_ids.clone());
    let (mut is_overtaken, mut commits) = (false, Vec::new());
    for other_id in others {
        let Some(other) = cx.state.get::<StoredOutcome>((cx.repo, &other_id))? else { continue };
        let theirs = &other.outcome;
        let is_the_same_work = theirs.change_ids.iter().any(|it| own_changes.contains(it));
        // A pull request that no longer closes one of its issues has no verdict for that one.
        let is_left_over = theirs.result == Submitted
            && outcome.result != Submitted
            && other_id.starts_with(&format!("{own_id}:"));
        if other_id == own_id && knows_less_of_the_closing(&outcome, theirs) {
            (outcome.result, outcome.failure_reasons) = (theirs.result, Vec::new());
        }
        match (outcome.is_inferred(), theirs.is_inferred()) {
            _ if !is_the_same_work => {}
            (true, false) if theirs.result != Submitted => {
                is_overtaken = true;
                revise(cx, &other_id, with_changes(theirs.clone(), &outcome.change_ids), other)?;
            }
            (false, true) if outcome.result != Submitted => {
                commits.extend(theirs.change_ids.clone());
                if other_id != own_id {
                    revise(cx, &other_id, theirs.withdrawn(), other)?;
                }
            }
            _ if other_id == own_id
                && theirs.change_ids.first() == Some(&own_id)
                && !theirs.is_inferred() =>
            {
                commits.extend(theirs.change_ids.clone());
            }
            _ if is_left_over => revise(cx, &other_id, theirs.withdrawn(), other)?,
            _ => {}
        }
    }
    if is_overtaken {
        let own = cx
            .state
            .get::<StoredOutcome>((cx.repo, &own_id))?
            .filter(|it| it.outcome.is_inferred());
        return own
            .map_or(Ok(()), |it| revise(cx, &own_id, it.outcome.withdrawn(), it))
            .map(|()| None);
    }
    outcome = with_changes(outcome, &commits);
    list(cx, (&own_id, false), &commits).map(|()| Some(outcome))
}

/// The outcomes of a change that another report of it may bear on: those from the other kind of source,
/// its own earlier version, and those for the issues of the same pull request. Any others may be many.
fn rivals(
    cx: &mut Context,
    change_id: &str,
    own_id: &str,
    is_inferred: bool,
) -> Result<Vec<String>> {
    let (has_outcomes, mut ids) = (made(cx, change_id)?.has_outcomes, Vec::new());
    if has_outcomes[usize::from(!is_inferred)] {
        let found = cx.state.scan::<Reported>((cx.repo, change_id, u64::from(!is_inferred)))?;
        ids.extend(found.into_iter().map(|it| it.key.3));
    }
    if has_outcomes[usize::from(is_inferred)] {
        let (repo, kind, part) = (cx.repo, u64::from(is_inferred), format!("{own_id}:"));
        ids.extend(
            cx.state.get::<Reported>((repo, change_id, kind, own_id))?.map(|_| own_id.into()),
        );
        let (all, start) = ((repo, change_id, kind), Some((repo, change_id, kind, &part)));
        let found =
            cx.state.scan_from::<Reported>(all, start, Direction::Forward, ISSUES_A_CHANGE)?;
        ids.extend(found.into_iter().map(|it| it.key.3).filter(|it| it.starts_with(&part)));
    }
    Ok(ids)
}

/// Only a comment may say that a closed pull request had landed or was superseded, and many payloads have none.
fn knows_less_of_the_closing(outcome: &Outcome, stored: &Outcome) -> bool {
    outcome.failure_reasons == [Outcome::CLOSED_UNMERGED]
        && matches!(stored.result, Success | AttemptResult::Inconclusive)
        && !stored.is_inferred()
        && (&stored.time, &stored.persona) == (&outcome.time, &outcome.persona)
}

/// Git knows every commit of a pull request, and a revert of any of them must find the outcome.
fn with_changes(mut outcome: Outcome, more: &[String]) -> Outcome {
    let all = indexmap::IndexSet::<_>::from_iter(
        outcome.change_ids.into_iter().chain(more.iter().cloned()),
    );
    outcome.change_ids = all.into_iter().take(crate::events::limits::LIST_ENTRIES).collect();
    outcome
}

fn list(
    cx: &mut Context,
    (outcome_id, is_inferred): (&str, bool),
    change_ids: &[String],
) -> Result<()> {
    for change_id in change_ids {
        let mut made = made(cx, change_id)?;
        if !std::mem::replace(&mut made.has_outcomes[usize::from(is_inferred)], true) {
            cx.state.put((cx.repo, change_id), made)?;
        }
        cx.state.put((cx.repo, change_id, u64::from(is_inferred), outcome_id), Reported)?;
    }
    Ok(())
}

/// Stores another version of an outcome, and counts it anew if that changes its result.
fn revise(
    cx: &mut Context,
    outcome_id: &String,
    outcome: Outcome,
    mut kept: StoredOutcome,
) -> Result<()> {
    let known = BTreeSet::from_iter(&kept.outcome.change_ids);
    let more = Vec::from_iter(outcome.change_ids.iter().filter(|it| !known.contains(it)).cloned());
    list(cx, (outcome_id, outcome.is_inferred()), &more)?;
    let result = result_of(cx, &outcome)?;
    let earlier = std::mem::replace(&mut kept.outcome, outcome);
    if result != kept.counted.result {
        let is_revert = kept.counted.succeeded() && result == Failure;
        let removed = Some((kept.counted.clone(), earlier));
        (kept.counted.result, kept.counted.persona) = (result, kept.outcome.persona.clone());
        let revision = Revision { removed, added: kept.counted.clone() };
        let due = revision.forward(cx, &Rc::new(kept.outcome.clone()), is_revert);
        due.into_iter().for_each(|it| cx.forward(it));
    }
    cx.state.put((cx.repo, outcome_id), kept)
}

pub fn on_revert(cx: &mut Context, Revert { change_id, by, .. }: &Revert) -> Result<()> {
    let stands_reverted =
        |cx: &mut Context| is_reverted(cx, std::slice::from_ref(change_id), &mut Vec::new());
    let was_reverted = stands_reverted(cx)?;
    let (mut undone, mut by) =
        (made(cx, change_id)?, Vec::from_iter(by.iter().take(IDS_KEPT).cloned()));
    // Each source knows the same revert by some of its ids.
    let is_the_same =
        |other: &mut Vec<String>| other.is_empty() || other.iter().any(|it| by.contains(it));
    let known = Vec::from_iter(undone.reverts.extract_if(.., is_the_same).flatten());
    by.extend(Vec::from_iter(known.into_iter().filter(|it| !by.contains(it))));
    for own_id in &by {
        let mut own = made(cx, own_id)?;
        own.undoes.extend((!own.undoes.contains(change_id)).then(|| change_id.clone()));
        cx.state.put((cx.repo, own_id), own)?;
    }
    undone.reverts.push(by);
    undone.reverts.drain(..undone.reverts.len().saturating_sub(REVERTS_KEPT));
    cx.state.put((cx.repo, change_id), undone)?;
    if stands_reverted(cx)? == was_reverted { Ok(()) } else { count_anew(cx, change_id) }
}

/// Revises the outcomes of a change, and those of the changes that it undoes.
fn count_anew(cx: &mut Context, change_id: &str) -> Result<()> {
    let mut affected = indexmap::IndexSet::<_>::from([change_id.to_owned()]);
    let mut next = 0;
    while let Some(change_id) = affected.get_index(next) {
        let undoes = made(cx, change_id)?.undoes;
        for (.., outcome_id) in
            cx.state.scan::<Reported>((cx.repo, change_id))?.iter().map(|it| &it.key)
        {
            if let Some(kept) = cx.state.get::<StoredOutcome>((cx.repo, outcome_id))? {
                revise(cx, outcome_id, kept.outcome.clone(), kept)?;
            }
        }
        affected.extend(undoes);
        next += 1;
    }
    Ok(())
}
