//! Runs a journal again into a temporary log: up to a time, or with other settings. It only reads the
//! live log.

use std::collections::HashMap;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::config::Storage;
use super::engine::Recorded;
use super::store::{Family, Position};
use super::{Cursor, EmbeddedLog, Error, Log, Result, Stream, batch_is_full};
use crate::events::settings::Settings;
use crate::events::{Event, JournalEntry, SettingsChange, Timestamp, vocabulary};
use crate::processors::Effect;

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
    held: Vec<JournalEntry>,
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
        let (mut lanes, mut batch, mut bytes) = (HashMap::new(), Vec::new(), 0);
        let mut take = |line: &str| {
            let record = BASE64_STANDARD.decode(line).map_err(|it| it.to_string());
            let entry = record.and_then(|it| JournalEntry::decode(&it));
            let entry = entry.map_err(|cause| {
                Error::Halted(format!("a record of the journal cannot be read: {cause}"))
            })?;
            self.choose(entry, &mut lanes, &mut batch);
            bytes += line.len();
            if batch_is_full(batch.len(), bytes) {
                bytes = 0;
                append(&copy, batch.drain(..), watch)?;
            }
            Ok(())
        };
        let read = live.read(Stream::Entries, &mut Cursor::default(), &mut |line| {
            take(line).map_err(io::Error::other::<Error>)
        });
        read.map_err(|error| match error {
            Error::Sink(cause) => cause.downcast().unwrap_or_else(Error::Sink),
            other => other,
        })?;
        append(&copy, batch.drain(..), watch)?;
        Ok((copy, lanes.values().any(|lane| lane.clock == Clock::EventTime)))
    }

    fn choose(
        &self,
        mut entry: JournalEntry,
        lanes: &mut HashMap<String, Lane>,
        batch: &mut Vec<JournalEntry>,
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
                JournalEntry {
                    arrived_at: entry.arrived_at,
                    source: "replay".into(),
                    event: change.into(),
                }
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
            batch.extend(lane.held.drain(..).chain([entry]));
        } else if lane.clock == Clock::EventTime && is_background(&entry.event) {
            lane.held.push(entry);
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

fn append(
    copy: &EmbeddedLog,
    entries: impl Iterator<Item = JournalEntry>,
    watch: &mut dyn FnMut(&Event, Effect),
) -> Result<()> {
    let mut pending = copy.engine.begin();
    for entry in entries {
        let (effect, position) =
            (pending.observe(&entry)?, Position::embedded(pending.next_offset(0)?));
        pending.batch.put(Family::Journal, &position.key(), &entry.encode());
        pending.record(position, &Recorded::of(&effect));
        watch(&entry.event, effect);
    }
    pending.commit()
}
