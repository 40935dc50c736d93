//! Reconciles the concerns that consumers were told of with those that hold by today's rules.

use serde::{Deserialize, Serialize};

use super::{EntryCounts, Upgrades};
use crate::events::{ConcernSignal, JournalEntry, Output, Severity, derived_id};
use crate::processors::contract::{Projections, Result};

/// By [`ConcernSignal::concern`]. After the upgrade, only those remain on which the two views differ.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Inherited {
    /// The signal that raised it, as JSON, unless a later one cleared it.
    said: Option<String>,
    /// How grave it is by today's rules, if it holds.
    holding: Option<Severity>,
}

impl Inherited {
    fn said(&self) -> Option<ConcernSignal> {
        serde_json::from_str(self.said.as_ref()?).ok()
    }

    fn said_severity(&self) -> Option<Severity> {
        self.said().map(|it| it.severity)
    }
}

fn change(
    state: &mut Projections,
    signal: &ConcernSignal,
    change: impl FnOnce(&mut Inherited),
) -> Result<()> {
    let mut concern: Inherited = state.get(signal.concern())?.unwrap_or_default();
    change(&mut concern);
    let is_open = concern.said.is_some() || concern.holding.is_some();
    state.owned_by(Upgrades(())).set(signal.concern(), is_open.then_some(concern))
}

/// Takes in a signal that an earlier version emitted.
pub fn note_said(state: &mut Projections, line: &str) -> Result<()> {
    serde_json::from_str(line).map_or(Ok(()), |signal: ConcernSignal| {
        change(state, &signal, |it| it.said = (!signal.cleared).then(|| line.to_owned()))
    })
}

/// Takes in what today's rules would have emitted for an event of the past.
pub fn note_holding(state: &mut Projections, outputs: &[Output]) -> Result<()> {
    for output in outputs {
        if let Output::ConcernSignal(signal) = output {
            change(state, signal, |it| it.holding = (!signal.cleared).then_some(signal.severity))?;
        }
    }
    Ok(())
}

/// The signals that clear each concern that was open and no longer holds.
pub fn clear_those_that_ended(
    state: &mut Projections,
    upgrade_id: &str,
    entry: &JournalEntry,
) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    for found in state.scan::<Inherited>(())? {
        let (key, concern) = (found.key.0, &found.row);
        if concern.holding.is_none() || concern.holding == concern.said_severity() {
            state.owned_by(Upgrades(())).delete::<Inherited>(&key)?;
        }
        if let (Some(raised), None) = (concern.said(), concern.holding) {
            let name = &raised.name;
            outputs.push(Output::from(ConcernSignal {
                id: derived_id(&[upgrade_id.as_bytes(), key.as_bytes()]),
                cause: upgrade_id.to_owned(),
                time: entry.event.header().time.unwrap_or_default(),
                reason: format!(
                    "The concern {name} no longer holds, after an upgrade or an erasure."
                ),
                cleared: true,
                value: None,
                ..raised
            }));
        }
    }
    Ok(outputs)
}

/// Drops a signal that raises what consumers know of, or clears what they were never told of.
pub fn drop_repeated_signals(state: &mut Projections, outputs: &mut Vec<Output>) -> Result<()> {
    let mut index = 0;
    while let Some(output) = outputs.get(index) {
        let mut is_news = true;
        if let Output::ConcernSignal(signal) = output
            && let Some(concern) = state.get::<Inherited>(signal.concern())?
        {
            let said = concern.said_severity();
            let may_be_known =
                state.read((), |it: &EntryCounts| it.has_lost_signals)? == Some(true);
            is_news = if signal.cleared {
                said.is_some() || may_be_known
            } else {
                Some(signal.severity) > said
            };
            if is_news || signal.cleared {
                state.owned_by(Upgrades(())).delete::<Inherited>(signal.concern())?;
            }
        }
        if is_news {
            index += 1;
        } else {
            outputs.remove(index);
        }
    }
    Ok(())
}

/// Whether a concern of an issue came to hold in an upgrade, so that nobody has been told of it.
pub fn is_unannounced(
    state: &mut Projections,
    (repo, issue_id): (&str, &str),
    name: &str,
) -> Result<bool> {
    let signal = ConcernSignal {
        name: name.to_owned(),
        repo: repo.to_owned(),
        issue_id: Some(issue_id.to_owned()),
        ..ConcernSignal::default()
    };
    let concern = state.get::<Inherited>(signal.concern())?;
    Ok(concern.is_some_and(|it| it.holding > it.said_severity()))
}
