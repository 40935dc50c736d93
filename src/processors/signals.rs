//! The workspace's concern signals, numbered, so that a reader can page through them and resume.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::contract::{
    Direction, Page, Processor, Projections, Result, Window, allows, index, is_of_repo, processor,
    queries,
};
use crate::events::{ConcernSignal, Output, Severity, json};

processor!(Signals "signals" {
    Emitted: (Number) "signals" History 3,
    index::Entry<Kind>: (Name, Number, Number, Number, Segments) "listed-signals" History 57,
    index::List<Kind>: (Name, Number) "signal-lists" Aggregates 45,
    OfIssue: (IssueId, Number) "signals-by-issue" History 58,
    SignalCount: () "signal-count" Aggregates 2,
});

pub fn declare() -> Processor {
    declaration().on(on_signal).build()
}

const NEWS_AT_ONCE: usize = 500;

/// A signal, keyed by its number from 1. It is stored as JSON so that it stays as it was emitted.
#[derive(Clone, Serialize, Deserialize)]
struct Emitted(String);

/// What signals are filtered by. The repository is as the signal names it, which may be a former name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kind {
    repo: String,
    name: String,
    severity: Severity,
}

impl Kind {
    fn of(ConcernSignal { repo, name, severity, .. }: &ConcernSignal) -> Self {
        Self { repo: repo.to_lowercase(), name: name.clone(), severity: *severity }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct OfIssue;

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
    let old = number.map(|it| read(state, it)).transpose()?.flatten();
    let mut tables = state.owned_by(Signals(()));
    let number = tables.update((), |SignalCount(count)| {
        let number = number.unwrap_or(*count + 1);
        *count = number.max(*count);
        number
    })?;
    let emitted = Emitted(line);
    let new = numbered(number, &emitted);
    if let Some(issue_id) = new.as_ref().and_then(|it| it.signal.issue_id.as_ref()) {
        tables.put((issue_id, number), OfIssue)?;
    }
    let places = [old, new].map(|it| it.map(|it| (Kind::of(&it.signal), [!number, 0])));
    index::relist(&mut tables, ("", &[&number.to_string()]), places)?;
    tables.put(number, emitted)
}

fn read(state: &mut Projections, number: u64) -> Result<Option<NumberedSignal>> {
    Ok(state.get(number)?.and_then(|it| numbered(number, &it)))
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
    /// Concern signals, the newest first.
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

impl SignalFilter {
    fn allows_kind(&self, state: &mut Projections, kind: &Kind) -> Result<bool> {
        Ok(allows(&self.name, &kind.name)
            && allows(&self.severity, &kind.severity)
            && is_of_repo(state, &self.repo, &kind.repo)?)
    }

    fn allows(&self, state: &mut Projections, signal: &ConcernSignal) -> Result<bool> {
        Ok((self.issue.is_none() || self.issue == signal.issue_id)
            && self.allows_kind(state, &Kind::of(signal))?)
    }
}

pub fn signals(
    state: &mut Projections,
    filter: &SignalFilter,
    window: &Window,
) -> Result<Page<NumberedSignal>> {
    let Some(issue_id) = &filter.issue else {
        let page =
            index::page(state, &None, |state, kind| filter.allows_kind(state, kind), window)?;
        return page.try_filter_map(|(_, id)| read(state, id.concat().parse().unwrap_or_default()));
    };
    let mut all = Vec::new();
    for found in state.last::<OfIssue>(issue_id, usize::MAX)? {
        if let Some(it) = read(state, found.key.1)?
            && filter.allows(state, &it.signal)?
        {
            all.push(it);
        }
    }
    Ok(Page::of(all, window))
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
        signals.extend(filter.allows(state, &it.signal)?.then_some(it));
    }
    Ok(NewSignals {
        signals,
        read: after + found.len() as u64,
        latest,
        events: super::workspace::event_count(state)?,
    })
}
