//! Keeps newer rules from deciding anew what older ones decided.
//!
//! A directive (an `upgrade` or a `set_aside` event) comes after the entries that it is about, and
//! names them by their index in the workspace. So a replay must [`learn`] every directive first.
//! Entries before the latest upgrade are the past: they are folded into the projections by today's
//! rules, but each keeps the verdict that it had, and what it emitted is not emitted again.

mod concerns;

use serde::{Deserialize, Serialize};

use super::contract::{Processor, Projections, Result, processor};
use super::signals;
use crate::events::{Advice, ConcernSignal, Event, JournalEntry, Output, json};
pub use concerns::{drop_repeated_signals, is_unannounced, note_holding};

processor!(Upgrades "upgrades" {
    EntryCounts: () "entry-counts" Aggregates 3,
    Precedent: (Number) "precedents-of-entries" History 4,
    Learned: (Text) "learned-directives" History 5,
    concerns::Inherited: (Text) "inherited-concerns" History 6,
    PastAdvice: (Text) "past-advice" History 40,
});

pub fn declare() -> Processor {
    declaration().emits::<ConcernSignal>().build()
}

/// Raise it with any change to the rows or the outputs that a journal gives. Stored projections of
/// another version are rebuilt.
pub const PROJECTION_VERSION: u32 = 3;

/// What was decided of an entry before this version met it. By the entry's index, for those that
/// were refused or set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precedent {
    None,
    Taken,
    Refused,
    SetAside(String),
}

/// One row, with no key.
#[derive(Clone, Default, Serialize, Deserialize)]
struct EntryCounts {
    /// All of the workspace's entries so far, repeats and directives included.
    applied: u64,
    /// How many were processed by earlier versions.
    past: u64,
    /// No entry from this index on has a stored precedent, which spares it the lookup.
    with_precedents: u64,
    /// Whether a repair may have lost signals that consumers had already received.
    has_lost_signals: bool,
    /// The id of the latest upgrade.
    upgrade_id: Option<std::sync::Arc<str>>,
}

/// By the directive's id.
#[derive(Clone, Serialize, Deserialize)]
struct Learned;

/// What an earlier version advised, by the id of the event that caused it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PastAdvice(pub Vec<Advice>);

pub fn has_learned(state: &mut Projections, directive: &Event) -> Result<bool> {
    Ok(state.get::<Learned>(directive.header().id.unwrap_or_default())?.is_some())
}

/// Takes note of a directive. False if entries that it is about were applied without it, in which
/// case the projections must be rebuilt.
pub fn learn(state: &mut Projections, directive: &Event) -> Result<bool> {
    if has_learned(state, directive)? {
        return Ok(true);
    }
    let (id, state) =
        (directive.header().id.unwrap_or_default(), &mut state.owned_by(Upgrades(())));
    let mut counts: EntryCounts = state.get(())?.unwrap_or_default();
    match directive {
        Event::SetAside(it) if it.entry >= counts.applied => {
            state.put(it.entry, Precedent::SetAside(it.reason.clone()))?;
            counts.with_precedents = counts.with_precedents.max(it.entry + 1);
        }
        Event::Upgrade(upgrade) if counts.applied == 0 => {
            for &index in &upgrade.refused {
                if state.get::<Precedent>(index)?.is_none() {
                    state.put(index, Precedent::Refused)?;
                }
                counts.with_precedents = counts.with_precedents.max(index + 1);
            }
            for (number, line) in (upgrade.first_signal..).zip(&upgrade.signals) {
                concerns::note_said(state, line)?;
                signals::keep(state, Some(number), line.clone())?;
            }
            for advice in &upgrade.advice {
                let PastAdvice(mut all) = state.get(&advice.cause)?.unwrap_or_default();
                all.push(advice.clone());
                state.put(&advice.cause, PastAdvice(all))?;
            }
            // An erasure marks an upgrade to the same version, and so does a repair that accepted a loss.
            counts.has_lost_signals |= upgrade.to_version > 0
                && upgrade.from_version == upgrade.to_version
                && upgrade.erased.is_empty();
            if upgrade.entries > counts.past {
                (counts.past, counts.upgrade_id) = (upgrade.entries, Some(id.into()));
            }
        }
        _ => return Ok(false),
    }
    state.put((), counts)?;
    state.put(id, Learned).map(|()| true)
}

/// The index that the workspace's next entry will have.
pub fn next_index(state: &mut Projections) -> Result<u64> {
    Ok(state.read((), |it: &EntryCounts| it.applied)?.unwrap_or(0))
}

/// Call it after each entry of the journal has been processed.
pub fn count_entry(state: &mut Projections) -> Result<()> {
    state.owned_by(Upgrades(())).update((), |it: &mut EntryCounts| it.applied += 1)
}

/// What binds the workspace's next entry.
pub struct NextEntry {
    pub precedent: Precedent,
    /// Whether an earlier version processed it.
    pub is_past: bool,
    /// For the first entry after an upgrade, the signals that clear concerns which no longer hold.
    pub cleared: Vec<Output>,
}

pub fn begin(state: &mut Projections, entry: &JournalEntry) -> Result<NextEntry> {
    let EntryCounts { applied: index, past, with_precedents, upgrade_id, .. } =
        state.get(())?.unwrap_or_default();
    let stored = if index < with_precedents { state.get(index)? } else { None };
    let precedent = stored.unwrap_or(if index < past { Precedent::Taken } else { Precedent::None });
    // On Kafka other events can be journaled before the mark is, so the first of any type does this.
    let mut cleared = Vec::new();
    if let Some(upgrade_id) = upgrade_id.filter(|_| index == past) {
        cleared = concerns::clear_those_that_ended(state, &upgrade_id, entry)?;
        cleared.iter().try_for_each(|it| signals::keep(state, None, json::line(it)))?;
    }
    Ok(NextEntry { precedent, is_past: index < past, cleared })
}

#[cfg(test)]
mod tests;
