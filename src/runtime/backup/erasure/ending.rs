//! The entries that an erasure adds. None depends on the present time, so that a restore which is
//! run again writes the same.

use std::collections::BTreeMap;

use super::scope::Scope;
use crate::events::{Event, ItemStatus, JournalEntry, Timestamp, derived_id};
use crate::runtime::journal::Recorded;
use crate::runtime::projection_version;
use crate::runtime::upgrade::Marker;

#[derive(Default)]
pub struct Ending {
    pub marker: Marker,
    /// The last arrival in the workspace.
    latest: Timestamp,
    /// The erased entries that repeated an earlier one.
    repeats: Vec<u64>,
    /// By a knowledge item's id, an operator's last word on it.
    verdicts: BTreeMap<String, JournalEntry>,
}

impl Ending {
    /// Takes each of the workspace's processed entries, once it has been redacted.
    pub fn note(
        &mut self,
        scope: &Scope,
        index: u64,
        entry: &JournalEntry,
        said: Recorded,
        is_erased: bool,
    ) {
        self.latest = self.latest.max(entry.arrived_at);
        self.repeats.extend(scope.trace.repeats.get(&index).filter(|_| is_erased));
        if let Event::ItemStatus(change) = &entry.event
            && is_erased
            && said.refusal().is_none()
            && !scope.trace.repeats.contains(&index)
            && [ItemStatus::Approved, ItemStatus::Dismissed, ItemStatus::Superseded]
                .contains(&change.status)
        {
            self.verdicts.insert(change.item_id.clone(), entry.clone());
        }
        self.marker.note_entry(entry, said);
    }

    /// Gives the entries that count as processed, and then the marks.
    pub fn finish(mut self, scope: &Scope) -> [Vec<JournalEntry>; 2] {
        // An item that another issue reported later now starts there, after the operator's word on
        // it. So that is said again, and changes nothing if the item is gone.
        let mut verdicts = Vec::from_iter(self.verdicts.into_values());
        for entry in &mut verdicts {
            let id = entry.event.header_mut().id;
            *id = id.as_ref().map(|it| derived_id(&[it.as_bytes(), b"again"]));
            entry.arrived_at = self.latest;
            self.marker.note_entry(entry, Recorded::default());
        }
        let mut marks = self.marker.finish(projection_version(), self.latest);
        if let Some(JournalEntry { event: Event::Upgrade(mark), .. }) = marks.first_mut() {
            let issues = scope.issues.keys().map(|(repo, id)| format!("{repo}#{id}"));
            mark.erased.extend(issues.chain(scope.records.iter().cloned()));
            // A repeat under a repository's other name is known by its content, which is now gone.
            mark.refused.append(&mut self.repeats);
        }
        [verdicts, marks]
    }
}
