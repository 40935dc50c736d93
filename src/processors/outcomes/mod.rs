//! Decides what an outcome changes: which attempt starts to count, and which stops.

mod agents;
mod changes;
mod errors;
mod imports;
mod submissions;

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::attempt::*;
use super::contract::{
    Processor, Repository, Result, Verdict, Version, processor, queries, refuse,
};
use super::issues::{self, Issue};
use super::{ledger, systems};
use crate::events::settings::{ReusedId, UnknownSystems};
use crate::events::{AttemptResult, Outcome};

processor!(Outcomes "outcomes" {
    StoredOutcome: (RepoName, Text) "outcomes" History 15,
    changes::MadeChange: (RepoName, Text) "changes" History 16,
    changes::Reported: (RepoName, Text, Number, Text) "outcomes-of-changes" History 56,
    imports::ImportedRuns: (RepoName, IssueId) "imported-runs" History 17,
});

pub fn declare() -> Processor {
    declaration()
        .on(on_outcome)
        .on(changes::on_revert)
        .forwards::<AttemptRemoved>()
        .forwards::<AttemptAdded>()
        .forwards::<OutcomeReported>()
        .forwards::<AdviceDue>()
        .for_statistics()
        .build()
}

/// The counted version of an outcome, keyed by `outcomeId`. Outcomes without one are not stored.
#[derive(Clone, Serialize, Deserialize)]
struct StoredOutcome {
    counted: Attempt,
    /// The measures that any version has given, since a baseline cannot take one back.
    measured: Vec<Measure>,
    outcome: Outcome,
    /// The version that said that the work awaited review, if any did.
    submission: Option<Box<Outcome>>,
    version: Version,
    /// The sequence number of the event that brought its first version.
    sequence: u64,
    /// For each of its systems, the sequence number of the version that brought it in.
    linked_at: Vec<u64>,
}

impl StoredOutcome {
    /// A merge decides a submission even if the runner reported that afterwards, and anyone knows
    /// better than git history does.
    fn is_decided_by(&self, outcome: &Outcome) -> bool {
        (self.outcome.result == AttemptResult::Submitted
            && outcome.result == AttemptResult::Success)
            || (self.outcome.is_inferred() && !outcome.is_inferred())
    }
}

fn on_outcome(cx: &mut Context, sent: &Outcome) -> Result<Verdict> {
    if let Some(reason) = agents::objection(cx, sent)? {
        return refuse("outcomeId", reason);
    }
    let (issue, statistics_only) =
        ((cx.repo, &*sent.issue_id), cx.settings.outcomes.statistics_only);
    let reconciled = if statistics_only { None } else { imports::reconciled(cx, sent)? };
    let (outcome, submission) =
        submissions::joined(cx, reconciled.unwrap_or_else(|| sent.clone()))?;
    let Some(outcome) = changes::reconciled(cx, outcome)?.map(Rc::new) else {
        return Ok(Verdict::Applied);
    };
    let names_none = outcome.files.is_empty() && outcome.affected_system_node_ids.is_empty();
    let assumed = match names_none && !statistics_only {
        true => issues::likely_systems(&mut cx.state, issue)?,
        false => Vec::new(),
    };
    let (revision, new_measures) = revise(cx, &outcome, submission, assumed)?;
    let due = revision.map(|it| it.forward(cx, &outcome, false)).unwrap_or_default();
    cx.forward(OutcomeReported { outcome, new_measures });
    due.into_iter().for_each(|it| cx.forward(it));
    let is_matched =
        statistics_only || cx.state.read(issue, |it: &Issue| it.summary.is_some())? == Some(true);
    Ok(if is_matched { Verdict::Applied } else { Verdict::Unmatched })
}

/// `known`, with whatever it leaves out taken from another report of the same attempt.
fn completed(known: Outcome, more: Outcome) -> Outcome {
    let or = |own: Vec<String>, other| if own.is_empty() { other } else { own };
    Outcome {
        persona: known.persona.or(more.persona),
        task_type: known.task_type.or(more.task_type),
        model: known.model.or(more.model),
        stage: known.stage.or(more.stage),
        failure_reasons: or(known.failure_reasons, more.failure_reasons),
        duration_ms: known.duration_ms.or(more.duration_ms),
        affected_system_node_ids: or(known.affected_system_node_ids, more.affected_system_node_ids),
        files: or(known.files, more.files),
        cost_usd: known.cost_usd.or(more.cost_usd),
        change_ids: or(known.change_ids, more.change_ids),
        template: known.template.or(more.template),
        arm: known.arm.or(more.arm),
        labels: or(known.labels, more.labels),
        complexity: known.complexity.or(more.complexity),
        iterations: known.iterations.or(more.iterations),
        tokens: known.tokens.or(more.tokens),
        ..known
    }
}

/// One attempt that starts to count, in place of any earlier version of it.
struct Revision {
    removed: Option<(Attempt, Outcome)>,
    added: Attempt,
}

impl Revision {
    /// Forwards the removal and the addition, and returns the advice facts to be forwarded last.
    fn forward(self, cx: &mut Context, outcome: &Rc<Outcome>, is_revert: bool) -> Vec<AdviceDue> {
        let (attempt, outcome) = (Rc::new(self.added), outcome.clone());
        let replaces = self.removed.map(|(attempt, outcome)| {
            let attempt = Rc::new(attempt);
            cx.forward(AttemptRemoved { attempt: attempt.clone(), outcome: Rc::new(outcome) });
            attempt
        });
        let added = AttemptAdded { attempt: attempt.clone(), outcome, replaces, is_revert };
        let is_correction = added.replaces.is_some() && !is_revert;
        let was_failure =
            added.replaces.as_ref().is_some_and(|it| it.failed()) && added.moved_from().is_none();
        let new_failure = (attempt.failed() && !was_failure).then(|| attempt.clone());
        let due = |it: &Attempt, new_failure, has_eased| AdviceDue {
            issue_id: it.issue_id.clone(),
            new_failure,
            is_correction,
            has_eased,
        };
        let earlier = added.replaces.as_deref().filter(|_| added.moved_from().is_none());
        let has_eased = earlier.is_some_and(|it| {
            (was_failure && !attempt.failed()) || it.cost_micros > attempt.cost_micros
        });
        let own =
            (is_correction || new_failure.is_some()).then(|| due(&attempt, new_failure, has_eased));
        let all = added.moved_from().map(|it| due(it, None, true)).into_iter().chain(own).collect();
        cx.forward(added);
        all
    }
}

type NewMeasures = Vec<(Measure, f64)>;

/// An outcome that is older than the version already counted gives no revision.
/// `assumed` are the systems of an outcome that names none.
fn revise(
    cx: &mut Context,
    outcome: &Outcome,
    submission: Option<Box<Outcome>>,
    assumed: Vec<String>,
) -> Result<(Option<Revision>, NewMeasures)> {
    let mut attempt = attempt(cx, outcome, assumed)?;
    let mut new_measures = measures(outcome);
    let Some(outcome_id) = &outcome.outcome_id else {
        attempt.cost_micros = ledger::cost_of(&mut cx.state, cx.repo, &attempt, outcome, None)?;
        return Ok((Some(Revision { removed: None, added: attempt }), new_measures));
    };
    attempt.result = changes::result_of(cx, outcome)?;

    let key = (cx.repo, outcome_id);
    let previous = cx.state.get::<StoredOutcome>(key)?;
    let mut measured = previous.as_ref().map(|it| it.measured.clone()).unwrap_or_default();
    new_measures.retain(|(measure, _)| !measured.contains(measure));
    measured.extend(new_measures.iter().map(|&(measure, _)| measure));
    let merges = cx.settings.outcomes.reused_id == ReusedId::Merge;
    let (removed, sequence, mut linked_at) = match previous {
        Some(newer)
            if !merges
                && outcome.imported_from.is_none()
                && !newer.is_decided_by(outcome)
                && newer.version.outranks(cx.version()) =>
        {
            cx.state.put(key, StoredOutcome { measured, ..newer })?;
            return Ok((None, new_measures));
        }
        Some(replaced) => {
            (Some((replaced.counted, replaced.outcome)), replaced.sequence, replaced.linked_at)
        }
        None => (None, cx.sequence, Vec::new()),
    };
    // Not every report of a change lists its files.
    let is_silent = !outcome.change_ids.is_empty()
        && outcome.files.is_empty()
        && outcome.affected_system_node_ids.is_empty();
    if let Some((replaced, _)) = removed.as_ref().filter(|it| is_silent && !it.0.systems.is_empty())
    {
        attempt.systems.clone_from(&replaced.systems);
    }
    if let Some((replaced, _)) = removed.as_ref().filter(|_| merges) {
        let both: IndexSet<_> = replaced.systems.iter().cloned().chain(attempt.systems).collect();
        (attempt.systems, attempt.tie_break) = (both.into_iter().collect(), replaced.tie_break);
    }
    let replaced = removed.as_ref().map(|it| &it.0);
    attempt.cost_micros = ledger::cost_of(&mut cx.state, cx.repo, &attempt, outcome, replaced)?;
    let is_the_same_work = |it: &&Attempt| {
        it.result == AttemptResult::Submitted || it.cost_micros == attempt.cost_micros
    };
    if let Some(earlier) = replaced.filter(is_the_same_work) {
        attempt.spent_at = attempt.spent_at.min(earlier.spent_at);
    }
    linked_at.resize(attempt.systems.len(), cx.sequence);
    let counted = attempt.clone();
    cx.state.put(
        key,
        StoredOutcome {
            counted,
            measured,
            outcome: outcome.clone(),
            submission,
            version: cx.version(),
            sequence,
            linked_at,
        },
    )?;
    Ok((Some(Revision { removed, added: attempt }), new_measures))
}

fn attempt(cx: &mut Context, outcome: &Outcome, assumed: Vec<String>) -> Result<Attempt> {
    let named = systems::named(&outcome.affected_system_node_ids, &outcome.files).chain(assumed);
    let known = known_systems(&mut cx.repository(), named)?;
    let systems = if cx.settings.outcomes.roll_up {
        systems::rolled_up(known)
    } else {
        IndexSet::<_>::from_iter(known).into_iter().collect()
    };
    let tie_break =
        if cx.settings.harness.arrival_ties { cx.sequence << 20 } else { cx.id_digest as u64 };
    Ok(Attempt {
        issue_id: outcome.issue_id.clone(),
        persona: outcome.persona.clone(),
        task_type: outcome.task_type.as_deref().map(super::task_type::from_word),
        result: outcome.result,
        is_inferred: outcome.is_inferred(),
        systems,
        cost_micros: outcome.cost_usd.map(micros),
        error: errors::fingerprint(outcome),
        time: cx.time,
        spent_at: cx.time,
        tie_break,
    })
}

/// The systems that an outcome may count for.
pub fn known_systems(
    repo: &mut Repository,
    named: impl Iterator<Item = String>,
) -> Result<Vec<String>> {
    let mut known = Vec::new();
    for system in named {
        if repo.settings.outcomes.unknown_systems == UnknownSystems::Keep
            || repo.node(&system)?.is_some()
        {
            known.push(system);
        }
    }
    Ok(known)
}

queries! {
    /// The outcomes that have an `outcomeId`, in the order of their first arrival.
    ListOutcomes { repo: Option<String> } -> KeptOutcome = |repo, _| kept(repo);
    /// The issue that an outcome counts for.
    FindOutcomeIssue { repo: Option<String>, outcome_id: String } -> String = |repo, query| {
        let stored = repo.state.get::<StoredOutcome>((repo.name, &query.outcome_id))?;
        Ok(Vec::from_iter(stored.map(|it| it.counted.issue_id)))
    };
}

/// An outcome that has an `outcomeId`, as it counts now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptOutcome {
    /// Its latest version. A revert shows in its result.
    pub outcome: Outcome,
    /// The systems that it counts for, without the modules that it counts for only by rolling up.
    /// Each comes with the sequence number of the event that linked it.
    pub systems: Vec<(u64, String)>,
}

fn kept(repo: &mut Repository) -> Result<Vec<KeptOutcome>> {
    let mut all = repo.state.scan::<StoredOutcome>(repo.name)?;
    all.sort_by_key(|found| found.row.sequence);
    let rolls_up = repo.settings.outcomes.roll_up;
    let kept = |StoredOutcome { counted, outcome, linked_at, .. }| {
        let named: BTreeSet<_> =
            systems::named(&outcome.affected_system_node_ids, &outcome.files).collect();
        let above: BTreeSet<_> = counted
            .systems
            .iter()
            .flat_map(|it| systems::ancestors(it))
            .filter(|it| rolls_up && !named.contains(it))
            .collect();
        KeptOutcome {
            outcome: Outcome { result: counted.result, ..outcome },
            systems: linked_at
                .into_iter()
                .zip(counted.systems)
                .filter(|(_, it)| !above.contains(it))
                .collect(),
        }
    };
    Ok(all.into_iter().map(|found| kept(found.row)).collect())
}

fn measures(outcome: &Outcome) -> Vec<(Measure, f64)> {
    let all = [
        (Measure::Duration, outcome.duration_ms),
        (Measure::Cost, outcome.cost_usd),
        (Measure::Tokens, outcome.tokens),
        (Measure::Retries, outcome.retry_count.map(f64::from)),
    ];
    // A run that was cut short says nothing of what a run usually takes.
    let is_whole = outcome.result != AttemptResult::Inconclusive;
    (all.into_iter().filter(|_| is_whole))
        .filter_map(|(measure, value)| Some((measure, value?)))
        .collect()
}

impl Repository<'_> {
    /// Which of an outcome's system ids would count, as the settings and the graph are now.
    pub fn counted_systems(&mut self, ids: &[String]) -> Result<Vec<String>> {
        known_systems(self, ids.iter().map(|id| systems::from_id(id)))
    }
}

#[cfg(test)]
mod tests;
