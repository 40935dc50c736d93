//! The workspace's concern signals, numbered, so that a reader can page through them and resume.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::{
    Direction, Page, Processor, Projections, Result, Window, allows, is_of_repo, processor, queries,
};
use crate::events::{ConcernSignal, Output, Severity, json};

processor!(Signals "signals" {
    Emitted: (Number) "signals" History 3,
    SignalCount: () "signal-count" Aggregates 2,
});

pub fn declare() -> Processor {
    declaration().on(on_signal).build()
}

const NEWS_AT_ONCE: usize = 500;

/// A signal, keyed by its number from 1. It is stored as JSON so that it stays as it was emitted.
#[derive(Clone, Serialize, Deserialize)]
struct Emitted(String);

/// The number of the workspace's latest signal.
#[derive(Clone, Default, Serialize, Deserialize)]
struct SignalCount(u64);

/// Stores a signal, except while an upgrade replays events: the upgrade copies the originals.
fn on_signal(cx: &mut Context, signal: &ConcernSignal) -> Result<()> {
    if cx.was_taken {
        Ok(())
    } else {
        keep(&mut cx.state, None, json::line(&Output::from(signal.clone())))
    }
}

/// Keeps a signal, as JSON, under the next number unless it has one already.
pub fn keep(state: &mut Projections, number: Option<u64>, line: String) -> Result<()> {
    let mut tables = state.owned_by(Signals(()));
    let number = tables.update((), |SignalCount(count)| {
        let number = number.unwrap_or(*count + 1);
        *count = number.max(*count);
        number
    })?;
    tables.put(number, Emitted(line))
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

queries! {
    /// Concern signals, the newest first. Without a filter, only the page is read.
    ListSignals(SignalFilter) -> NumberedSignal =
        |repo, Self(filter), window| signals(&mut repo.state, filter, window), paged;
    /// The signals numbered above `after`, returned as a single row.
    GetNewSignals(SignalFilter) -> NewSignals = |repo, Self(filter)| Ok(vec![news(&mut repo.state, filter)?]);
}

/// What a list of signals is narrowed by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SignalFilter {
    pub repo: Option<String>,
    pub issue: Option<String>,
    pub name: Option<String>,
    pub severity: Option<Severity>,
    /// For a stream: the number of the last one that was read.
    pub after: Option<u64>,
}

fn is_wanted(
    state: &mut Projections,
    filter: &SignalFilter,
    signal: &ConcernSignal,
) -> Result<bool> {
    Ok(is_of_repo(state, &filter.repo, &signal.repo)?
        && (filter.issue.is_none() || filter.issue == signal.issue_id)
        && allows(&filter.name, &signal.name)
        && allows(&filter.severity, &signal.severity))
}

pub fn signals(
    state: &mut Projections,
    filter: &SignalFilter,
    window: &Window,
) -> Result<Page<NumberedSignal>> {
    const CHUNK: usize = 4096;
    let SignalFilter { name, severity, .. } = filter;
    let is_filtered =
        filter.repo.is_some() || filter.issue.is_some() || name.is_some() || severity.is_some();
    let SignalCount(count) = state.get(())?.unwrap_or_default();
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
            let Some(it) = numbered(found.key.0, &found.row) else { continue };
            if !is_wanted(state, filter, &it.signal)? {
                continue;
            }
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

fn news(state: &mut Projections, filter: &SignalFilter) -> Result<NewSignals> {
    let SignalCount(latest) = state.get(())?.unwrap_or_default();
    let after = filter.after.unwrap_or(latest).min(latest);
    let found = state.scan_from::<Emitted>((), Some(after), Direction::Forward, NEWS_AT_ONCE)?;
    let mut signals = Vec::new();
    for it in found.iter().filter_map(|it| numbered(it.key.0, &it.row)) {
        signals.extend(is_wanted(state, filter, &it.signal)?.then_some(it));
    }
    Ok(NewSignals {
        signals,
        read: after + found.len() as u64,
        latest,
        events: super::workspace::event_count(state)?,
    })
}
