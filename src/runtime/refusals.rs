//! Finds which entries of a journal were refused, from the dead letters. On Kafka, and in a backup
//! of format 1, those are the only record of it.

use std::collections::{HashMap, HashSet};

use crate::events::{DeadLetter, JournalEntry, Refusal, Timestamp};

/// A refused entry's letter has its source, its time of arrival, and its event as JSON.
#[derive(Clone, Default)]
pub struct Refusals {
    /// Spares most entries the making of their JSON.
    arrivals: HashSet<(String, Timestamp)>,
    /// By the same two and the [`head`] of the JSON.
    letters: HashMap<(String, Timestamp, String), Vec<Refusal>>,
}

/// An event's JSON up to the end of its `workspace`, which follows its `type` and its `id`.
fn head(json: &str) -> Option<&str> {
    json.split_once(r#","repo":"#).map(|it| it.0).filter(|it| it.starts_with(r#"{"type":"#))
}

/// Format 1 masked a letter's `id` if it looked like a key, and not the entry's.
fn type_only(head: &str) -> &str {
    head.split(',').next().unwrap_or(head)
}

impl Refusals {
    pub fn add(&mut self, letter: DeadLetter) {
        let Some(head) = head(&letter.payload) else {
            return;
        };
        let head = if head.contains("[masked]") { type_only(head) } else { head };
        self.arrivals.insert((letter.source.clone(), letter.time));
        let refusal = Refusal { field: letter.field, reason: letter.reason };
        self.letters
            .entry((letter.source, letter.time, head.to_owned()))
            .or_default()
            .push(refusal);
    }

    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    /// Why the entry was refused, if it was. Each letter is given once, so ask in the journal's
    /// order: of equal entries, those that were refused come before the one that was taken.
    pub fn take(&mut self, entry: &JournalEntry) -> Option<Refusal> {
        let (source, time) = self.arrivals.get(&(entry.source.clone(), entry.arrived_at))?;
        let json = entry.event.to_json();
        let head = head(&json)?;
        [head, type_only(head)]
            .into_iter()
            .find_map(|it| self.letters.get_mut(&(source.clone(), *time, it.to_owned()))?.pop())
    }
}
