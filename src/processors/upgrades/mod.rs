//! Keeps newer rules from deciding anew what older ones decided.
//!
//! A directive (an `upgrade` or a `set_aside` event) comes after the entries that it is about, and
//! names them by their index in the workspace. So a replay must [`learn`] every directive first.
//! Entries before the latest upgrade are the past: they are folded into the projections by today's
//! rules, but each keeps the verdict that it had, and what it emitted is not emitted again.

mod concerns;

use serde::{Deserialize, Serialize};

use super::projections::{Projections, Result, Row};
use super::{Effect, decide, signals};
use crate::events::{Event, JournalEntry};
pub use concerns::{drop_repeated_signals, is_unannounced};

/// Raise it with any change to the rows or the outputs that a journal gives. Stored projections of
/// another version are rebuilt.
pub const PROJECTION_VERSION: u32 = 2;

/// What was decided of an entry before this version met it. By the entry's index, for those that
/// were refused or set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Precedent {
    None,
    Taken,
    Refused,
    SetAside(String),
}

impl Row for Precedent {
    const TABLE: &str = "precedents-of-entries";
    const CACHED: bool = false;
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
    /// The id of the latest upgrade.
    upgrade_id: Option<std::sync::Arc<str>>,
}

impl Row for EntryCounts {
    const TABLE: &str = "entry-counts";
}

/// By the directive's id.
#[derive(Clone, Serialize, Deserialize)]
struct Learned;

impl Row for Learned {
    const TABLE: &str = "learned-directives";
    const CACHED: bool = false;
}

pub fn has_learned(state: &mut Projections, directive: &Event) -> Result<bool> {
    Ok(state.get::<Learned>(directive.header().id.unwrap_or_default())?.is_some())
}

/// Takes note of a directive. False if entries that it is about were applied without it, in which
/// case the projections must be rebuilt.
pub fn learn(state: &mut Projections, directive: &Event) -> Result<bool> {
    if has_learned(state, directive)? {
        return Ok(true);
    }
    let id = directive.header().id.unwrap_or_default();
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
                signals::keep(state, number, line.clone())?;
            }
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

/// Call it after [`apply`], for each entry that is in the journal.
pub fn count_entry(state: &mut Projections) -> Result<()> {
    state.update((), |it: &mut EntryCounts| it.applied += 1)
}

/// Applies the workspace's next entry.
pub fn apply(mut state: Projections, entry: &JournalEntry) -> Result<Effect> {
    let EntryCounts { applied: index, past, with_precedents, upgrade_id } =
        state.get(())?.unwrap_or_default();
    let stored = if index < with_precedents { state.get(index)? } else { None };
    let precedent = stored.unwrap_or(if index < past { Precedent::Taken } else { Precedent::None });
    // On Kafka other events can be journaled before the mark is, so the first of any type does this.
    let mut outputs = Vec::new();
    if let Some(upgrade_id) = upgrade_id.filter(|_| index == past) {
        outputs = concerns::clear_those_that_ended(&mut state, &upgrade_id, entry)?;
        signals::number(&mut state, &outputs)?;
    }
    let mut effect = decide(state.reborrow(), &entry.event, entry.arrived_at, &precedent, false)?;
    if index < past {
        concerns::note_holding(&mut state, &effect.outputs)?;
        return Ok(Effect { verdict: effect.verdict, is_past: true, ..Effect::default() });
    }
    effect.outputs.splice(..0, outputs);
    Ok(effect)
}

#[cfg(test)]
mod tests;
