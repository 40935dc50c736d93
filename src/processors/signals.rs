//! The workspace's concern signals, numbered, so that a reader can page through them and resume.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::projections::{Direction, Projections, Result, Row};
use super::query::{Filter, Page};
use crate::events::{ConcernSignal, Output, Severity, json};

const NEWS_AT_ONCE: usize = 500;

/// By number, from 1. It is JSON, so that it stays as it was emitted.
#[derive(Clone, Serialize, Deserialize)]
struct Emitted(String);

impl Row for Emitted {
    const TABLE: &str = "signals";
    const CACHED: bool = false;
}

/// One row, with no key.
#[derive(Clone, Default, Serialize, Deserialize)]
struct SignalCount(u64);

impl Row for SignalCount {
    const TABLE: &str = "signal-count";
}

/// Numbers the signals of any event, a refused one included.
pub fn number(state: &mut Projections, outputs: &[Output]) -> Result<()> {
    for signal in outputs.iter().filter(|it| matches!(it, Output::ConcernSignal(_))) {
        let SignalCount(count) = state.get(())?.unwrap_or_default();
        keep(state, count + 1, json::line(signal))?;
    }
    Ok(())
}

/// Keeps a signal, as JSON, under its number.
pub fn keep(state: &mut Projections, number: u64, line: String) -> Result<()> {
    state.update((), |SignalCount(count)| *count = number.max(*count))?;
    state.put(number, Emitted(line))
}

/// A concern signal, with its number in the workspace.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NumberedSignal {
    pub number: u64,
    #[serde(flatten)]
    pub signal: ConcernSignal,
}

fn numbered(number: u64, Emitted(line): &Emitted) -> Option<NumberedSignal> {
    Some(NumberedSignal { number, signal: serde_json::from_str(line).ok()? })
}

/// What a list of signals is narrowed by, besides the repository and the issue.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SignalFilter {
    pub name: Option<String>,
    pub severity: Option<Severity>,
    /// For a stream: the number of the last one that was read.
    pub after: Option<u64>,
}

fn is_wanted(filter: &Filter, signal: &ConcernSignal) -> bool {
    Filter::allows(&filter.repo, &signal.repo.to_lowercase())
        && (filter.issue.is_none() || filter.issue == signal.issue_id)
        && Filter::allows(&filter.signals.name, &signal.name)
        && Filter::allows(&filter.signals.severity, &signal.severity)
}

/// The newest first. Without a filter, only the page is read.
pub fn signals(state: &mut Projections, filter: &Filter) -> Result<Page<NumberedSignal>> {
    const CHUNK: usize = 4096;
    let SignalFilter { name, severity, .. } = &filter.signals;
    let is_filtered =
        filter.repo.is_some() || filter.issue.is_some() || name.is_some() || severity.is_some();
    let (SignalCount(count), window) = (state.get(())?.unwrap_or_default(), &filter.window());
    let first =
        window.cursor.as_ref().map_or(count + 1, |it| it.parse().unwrap_or(0)).min(count + 1);
    let (mut page, mut skip) = (Page::<NumberedSignal>::empty(window), window.offset);
    let mut before = if is_filtered {
        count + 1
    } else {
        first.saturating_sub(std::mem::take(&mut skip) as u64)
    };
    while before > 1 && (is_filtered || page.next_cursor.is_none()) {
        let chunk = if is_filtered { CHUNK } else { window.limit + 1 };
        for found in state.scan_from::<Emitted>((), Some(before), Direction::Backward, chunk)? {
            let Some(it) = numbered(found.key().number(), &found.row)
                .filter(|it| is_wanted(filter, &it.signal))
            else {
                continue;
            };
            page.total += 1;
            match page.items.last() {
                _ if it.number >= first => {}
                _ if skip > 0 => skip -= 1,
                Some(last) if page.items.len() == window.limit => {
                    page.next_cursor = Some(last.number.to_string())
                }
                _ => page.items.push(it),
            }
        }
        before = before.saturating_sub(chunk as u64);
    }
    Ok(Page { total: if is_filtered { page.total } else { count }, ..page })
}

/// What a stream has yet to send.
#[derive(Serialize, Deserialize)]
pub struct NewSignals {
    pub signals: Vec<NumberedSignal>,
    /// The number of the last signal that was looked at, and of the latest.
    pub read: u64,
    pub latest: u64,
    /// How many events the workspace has had.
    pub events: u64,
}

pub fn news(state: &mut Projections, filter: &Filter, events: u64) -> Result<NewSignals> {
    let SignalCount(latest) = state.get(())?.unwrap_or_default();
    let after = filter.signals.after.unwrap_or(latest).min(latest);
    let found = state.scan_from::<Emitted>((), Some(after), Direction::Forward, NEWS_AT_ONCE)?;
    let all = found.iter().filter_map(|it| numbered(it.key().number(), &it.row));
    Ok(NewSignals {
        signals: all.filter(|it| is_wanted(filter, &it.signal)).collect(),
        read: after + found.len() as u64,
        latest,
        events,
    })
}
