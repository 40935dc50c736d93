//! Writes the directives: the marks of an upgrade, and the decision to set an entry aside.

use std::collections::BTreeMap;

use super::journal::{Journal, Recorded, decode_entry};
use super::{Error, Result, projection_version};
use crate::events::{
    Advice, Event, JournalEntry, NO_REPO, OutputKind, Refusal, SetAside, Timestamp, Upgrade,
    derived_id, json,
};

/// The version of the projections in format 1, which did not record one.
pub const FIRST_VERSION: u32 = 1;

/// The size at which a mark goes on in another part. It is well within a broker's default limit.
const PART_BYTES: usize = 256 << 10;
const BYTES_FOR_A_REFUSAL: usize = 12;

/// Older rules must not go on from where newer ones have been.
pub fn refuse_newer(version: u32, what: &str) -> Result<()> {
    let own = projection_version();
    if version <= own {
        return Ok(());
    }
    Err(Error::Halted(format!(
        "{what} has been upgraded to version {version} of the projections, and this Portent has \
         version {own}. It has skipped nothing; use a newer Portent"
    )))
}

/// The marks that take a partition from version `from` to this one, given how far it has been processed.
pub fn marks(journal: &dyn Journal, processed: u64, from: u32) -> Result<Vec<JournalEntry>> {
    let mut marker = Marker::default();
    journal.scan_directives(0, &mut |_, directive| {
        marker.note_directive(&directive.event);
        Ok(())
    })?;
    journal.scan_said(processed, &mut |position, bytes, said| {
        marker.note_entry(&decode_entry(position, bytes)?, said);
        Ok(())
    })?;
    Ok(marker.finish(from, Timestamp::now()))
}

/// Gathers what a version decided, for each workspace. It needs every directive first, and then
/// every entry that was processed.
#[derive(Default)]
pub struct Marker(BTreeMap<String, Workspace>);

#[derive(Default)]
struct Workspace {
    /// How many entries earlier marks cover.
    marked: u64,
    entries: u64,
    signals: u64,
    parts: Vec<Upgrade>,
    bytes_in_last_part: usize,
}

impl Workspace {
    fn part_with_room_for(&mut self, bytes: usize) -> &mut Upgrade {
        self.bytes_in_last_part += bytes;
        if self.parts.is_empty() || self.bytes_in_last_part > PART_BYTES {
            self.parts.push(Upgrade { first_signal: self.signals + 1, ..Upgrade::default() });
            self.bytes_in_last_part = bytes;
        }
        self.parts.last_mut().expect("there is one by now")
    }
}

impl Marker {
    pub fn note_directive(&mut self, directive: &Event) {
        if let Event::Upgrade(mark) = directive {
            let workspace = self.0.entry(mark.workspace.clone()).or_default();
            let last_signal = (mark.first_signal + mark.signals.len() as u64).saturating_sub(1);
            workspace.marked = workspace.marked.max(mark.entries);
            workspace.signals = workspace.signals.max(last_signal);
        }
    }

    pub fn note_entry(&mut self, entry: &JournalEntry, said: Recorded) {
        let workspace = self.0.entry(entry.event.header().workspace.to_owned()).or_default();
        let index = workspace.entries;
        workspace.entries += 1;
        if index < workspace.marked {
            return;
        }
        if said.refusal().is_some() {
            workspace.part_with_room_for(BYTES_FOR_A_REFUSAL).refused.push(index);
        }
        for (kind, line) in said.outputs {
            let advice = match kind {
                OutputKind::Assessment => {
                    serde_json::from_str(&line).map(|it| Advice::of_assessment(&it))
                }
                OutputKind::RetryAdvice => {
                    serde_json::from_str(&line).map(|it| Advice::of_retry(&it))
                }
                OutputKind::ConcernSignal => {
                    workspace.part_with_room_for(line.len()).signals.push(line);
                    workspace.signals += 1;
                    continue;
                }
                OutputKind::AnalysisRequest | OutputKind::DecisionResult => continue,
            };
            // Advice that cannot be read goes ungraded, which is no reason to refuse an upgrade.
            if let Ok(advice) = advice {
                workspace.part_with_room_for(json::line(&advice).len()).advice.push(advice);
            }
        }
    }

    /// Nothing but their time depends on when they are made, so any server would make the same.
    pub fn finish(self, from_version: u32, time: Timestamp) -> Vec<JournalEntry> {
        let (to_version, mut marks) = (projection_version(), Vec::new());
        for (name, mut workspace) in self.0.into_iter().filter(|it| it.1.entries > it.1.marked) {
            workspace.part_with_room_for(0);
            let entries = workspace.entries;
            for (nth, mut part) in workspace.parts.into_iter().enumerate() {
                // The first version posted no escalation, so all of its would be taken for news.
                if from_version == FIRST_VERSION {
                    part.advice.iter_mut().for_each(|it| it.escalation = None);
                }
                let mark = Upgrade {
                    id: Some(directive_id(&name, &format!("upgrade {to_version} {entries} {nth}"))),
                    workspace: name.clone(),
                    repo: NO_REPO.to_owned(),
                    time: Some(time),
                    from_version,
                    to_version,
                    entries,
                    ..part
                };
                marks.push(JournalEntry {
                    sent_by: None,
                    arrived_at: time,
                    source: "upgrade".into(),
                    event: mark.into(),
                });
            }
        }
        marks
    }
}

/// The directive for an entry that made a processor panic, which is the workspace's `index`th.
pub fn set_aside(entry: &JournalEntry, index: u64, message: &str) -> JournalEntry {
    let (header, now) = (entry.event.header(), Timestamp::now());
    let directive = SetAside {
        id: Some(directive_id(header.workspace, &format!("set aside {index}"))),
        workspace: header.workspace.to_owned(),
        repo: NO_REPO.to_owned(),
        time: Some(now),
        entry: index,
        event_id: header.id.unwrap_or_default().to_owned(),
        reason: panic_refusal(message).reason,
    };
    JournalEntry::new(directive.into(), &entry.source, now)
}

pub fn panic_refusal(message: &str) -> Refusal {
    Refusal::record(format!(
        "it was set aside, because a processor panicked on it; that is a bug in Portent, so \
         resubmit it after an upgrade: {message}"
    ))
}

fn directive_id(workspace: &str, what: &str) -> String {
    derived_id(&[workspace.as_bytes(), what.as_bytes()])
}
