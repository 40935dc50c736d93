//! Runs a journal again into a temporary log: up to a time, or with other settings. It only reads the
//! live log. Each event keeps its verdict across an upgrade, and the outputs are by today's rules.

use std::collections::HashMap;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::config::Storage;
use super::{Cursor, EmbeddedLog, Error, Log, Result, Stream, batch_is_full};
use crate::events::settings::Settings;
use crate::events::{Event, JournalEntry, SettingsChange, Timestamp, vocabulary};
use crate::processors::Effect;
use crate::processors::upgrades::Precedent;

vocabulary! {
    /// What a time is compared with.
    Clock {
        /// Arrival in a workspace that had any event by then, and otherwise the events' own times,
        /// as for a history that was loaded later.
        Auto = "auto",
        /// When each event reached the journal: exactly what Portent knew.
        Arrival = "arrival",
        /// When each event says that it happened.
        EventTime = "event-time",
    }
}

/// How to run a journal again.
///
/// ```
/// use portent::runtime::{EmbeddedLog, Log, Record, Rerun, Submission};
///
/// let live = EmbeddedLog::scratch(&Default::default())?;
/// let records = ["2026-03-01", "2026-03-09"].map(|day| {
///     let event = format!(r#"{{"type":"metric","repo":"a/b","stage":"s","metric":"m","value":1,"time":"{day}T09:00:00Z"}}"#);
///     Record::new("example", event)
/// });
/// live.submit(&Submission { records: records.into(), ..Default::default() })?;
///
/// let rerun = Rerun { until: Some("2026-03-05T00:00:00Z".parse()?), ..Rerun::default() };
/// let (past, _) = rerun.run(&live, &mut |_, _| {})?;
/// assert_eq!(past.verify(&mut |_, _| {})?.events, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Rerun {
    /// `None` is every workspace.
    pub workspace: Option<String>,
    /// The last instant to include.
    pub until: Option<Timestamp>,
    pub clock: Clock,
    /// In place of every change of the configured settings.
    pub settings: Option<Settings>,
    pub storage: Storage,
}

/// One workspace's progress.
struct Lane {
    clock: Clock,
    /// Settings and the like that are stamped later than the cut-off. They count if an event from
    /// before it was processed after them.
    held: Vec<(JournalEntry, Precedent)>,
}

/// What a workspace's directives say of its entries.
#[derive(Default)]
pub(super) struct Precedents {
    past: u64,
    by_index: HashMap<u64, Precedent>,
    next_index: u64,
}

impl Precedents {
    pub fn learn(&mut self, directive: Event) {
        match directive {
            Event::SetAside(it) => {
                _ = self.by_index.insert(it.entry, Precedent::SetAside(it.reason))
            }
            Event::Upgrade(mark) => {
                self.past = self.past.max(mark.entries);
                for index in mark.refused {
                    self.by_index.entry(index).or_insert(Precedent::Refused);
                }
            }
            _ => {}
        }
    }

    pub fn next(&mut self) -> Precedent {
        let index = self.next_index;
        self.next_index += 1;
        let usual = if index < self.past { Precedent::Taken } else { Precedent::None };
        self.by_index.remove(&index).unwrap_or(usual)
    }
}

impl Rerun {
    /// `watch` sees each event with what it did. Beside the new log, it says whether any workspace
    /// went by the events' own times.
    pub fn run(
        &self,
        live: &dyn Log,
        watch: &mut dyn FnMut(&Event, Effect),
    ) -> Result<(EmbeddedLog, bool)> {
        let copy = EmbeddedLog::scratch(&self.storage)?;
        let mut precedents = HashMap::<String, Precedents>::new();
        read_records(live, |record| {
            if let Some(JournalEntry { event, .. }) = JournalEntry::directive(record) {
                precedents.entry(event.header().workspace.into()).or_default().learn(event);
            }
            Ok(())
        })?;
        let (mut lanes, mut batch, mut bytes) = (HashMap::new(), Vec::new(), 0);
        read_records(live, |record| {
            let entry = JournalEntry::decode(record).map_err(unreadable)?;
            let own = precedents.get_mut(entry.event.header().workspace);
            let precedent = own.map_or(Precedent::None, Precedents::next);
            if !entry.event.is_a_directive() {
                self.choose((entry, precedent), &mut lanes, &mut batch);
            }
            bytes += record.len();
            if batch_is_full(batch.len(), bytes) {
                bytes = 0;
                copy.observe(std::mem::take(&mut batch), watch)?;
            }
            Ok(())
        })?;
        copy.observe(batch, watch)?;
        Ok((copy, lanes.values().any(|lane| lane.clock == Clock::EventTime)))
    }

    fn choose(
        &self,
        (mut entry, precedent): (JournalEntry, Precedent),
        lanes: &mut HashMap<String, Lane>,
        batch: &mut Vec<(JournalEntry, Precedent)>,
    ) {
        let header = entry.event.header();
        if self.workspace.as_ref().is_some_and(|it| it != header.workspace) {
            return;
        }
        let is_in_time = |time: Timestamp| self.until.is_none_or(|until| time <= until);
        let lane = lanes.entry(header.workspace.to_owned()).or_insert_with(|| {
            let first = |settings: &Settings| {
                let change = SettingsChange {
                    id: Some("replay".into()),
                    time: Some(entry.arrived_at),
                    ..settings.to_change(header.workspace)
                };
                (JournalEntry::new(change.into(), "replay", entry.arrived_at), Precedent::None)
            };
            // A first event that is a change of settings is rewritten below.
            let is_replaced = matches!(entry.event, Event::Settings(_));
            let clock = match self.clock {
                Clock::Auto if is_in_time(entry.arrived_at) => Clock::Arrival,
                Clock::Auto => Clock::EventTime,
                chosen => chosen,
            };
            Lane { clock, held: self.settings.iter().filter(|_| !is_replaced).map(first).collect() }
        });
        let time =
            header.time.filter(|_| lane.clock == Clock::EventTime).unwrap_or(entry.arrived_at);
        if let (Event::Settings(change), Some(settings)) = (&mut entry.event, &self.settings) {
            change.toml = settings.chosen_toml();
        }
        if is_in_time(time) {
            batch.extend(lane.held.drain(..).chain([(entry, precedent)]));
        } else if lane.clock == Clock::EventTime && is_background(&entry.event) {
            lane.held.push((entry, precedent));
        }
    }
}

/// Whether it is usually stamped on arrival, though it governs a history that is loaded after it.
fn is_background(event: &Event) -> bool {
    use Event::*;
    matches!(
        event,
        Settings(_)
            | Calibration(_)
            | Rollback(_)
            | Roster(_)
            | GraphChange(_)
            | Profile(_)
            | Template(_)
            | Architecture(_)
    )
}

fn unreadable(cause: String) -> Error {
    Error::Halted(format!("a record of the journal cannot be read: {cause}"))
}

/// Passes each of a journal's own records to `take`.
pub(super) fn read_records(log: &dyn Log, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let read = log.read(Stream::Entries, &mut Cursor::default(), &mut |line| {
        let record = BASE64_STANDARD.decode(line).map_err(|it| unreadable(it.to_string()));
        record.and_then(|it| take(&it)).map_err(io::Error::other::<Error>)
    });
    read.map_err(|error| match error {
        Error::Sink(cause) => cause.downcast().unwrap_or_else(Error::Sink),
        other => other,
    })
}
