//! Drives the processors for a test: typed events in, typed rows out, and a clock that the test moves.

use super::contract::{Page, Query, Repository, Verdict, Window};
use super::deadlines;
use super::projections::{Cache, MemorySource, Projections};
use super::run::{Input, process_as_decided};
use super::upgrades::Precedent;
use super::workspace::Workspace;
use crate::events::*;

pub const REPO: &str = "acme/shop";
const MINUTE: i64 = 60_000_000;

pub struct Driver {
    store: MemorySource,
    /// The sequencer's clock. It moves on by a microsecond with each event.
    now: Timestamp,
    /// The credential of the events that follow.
    pub sent_by: Option<Credential>,
}

impl Driver {
    pub fn new() -> Self {
        Self {
            store: MemorySource::default(),
            now: Timestamp(20_000 * Timestamp::DAY),
            sent_by: None,
        }
    }

    /// One that has taken these events.
    #[track_caller]
    pub fn after(events: impl IntoIterator<Item = Event>) -> Self {
        let mut driver = Self::new();
        events.into_iter().for_each(|event| drop(driver.send(event)));
        driver
    }

    pub fn in_minutes(&self, minutes: i64) -> Option<Timestamp> {
        Some(Timestamp(self.now.0 + minutes * MINUTE))
    }

    /// Moves the clock, sends the event of each deadline that has passed, and describes what follows.
    pub fn wait(&mut self, minutes: i64) -> Vec<String> {
        self.now.0 += minutes * MINUTE;
        let due = deadlines::due(&self.store, self.now).unwrap();
        due.into_iter().flat_map(|it| self.said(it)).collect()
    }

    /// An event with no repository, id or time is given them.
    pub fn try_send(&mut self, event: impl Into<Event>) -> Result<Vec<Output>, Refusal> {
        let mut event = event.into();
        self.now.0 += 1;
        let header = event.header_mut();
        DEFAULT_WORKSPACE.clone_into(header.workspace);
        header.id.get_or_insert(self.now.0.to_string());
        header.time.get_or_insert(self.now);
        if header.repo.is_empty() {
            REPO.clone_into(header.repo);
        }
        event.validate(self.now)?;
        let mut cache = Cache::default();
        self.sent_by.as_ref().map_or(Ok(()), |it| it.bind(&mut event))?;
        let input = Input { event: &event, arrived_at: self.now, sent_by: self.sent_by.as_ref() };
        let state = Projections::new(&mut cache, &self.store, DEFAULT_WORKSPACE);
        let effect = process_as_decided(state, input, &Precedent::None, false).unwrap();
        self.store.commit(&mut cache);
        if let Verdict::Refused(refusal) = effect.verdict {
            Err(refusal)
        } else {
            Ok(effect.outputs)
        }
    }

    #[track_caller]
    pub fn send(&mut self, event: impl Into<Event>) -> Vec<Output> {
        self.try_send(event).unwrap()
    }

    /// Sends an event, and gives each output in a word or two, such as `cleared attemptOverdue`.
    #[track_caller]
    pub fn said(&mut self, event: impl Into<Event>) -> Vec<String> {
        let describe = |output| match output {
            Output::Assessment(it) => it.action.to_string(),
            Output::RetryAdvice(it) => it.action.to_string(),
            Output::ConcernSignal(it) if it.cleared => format!("cleared {}", it.name),
            Output::ConcernSignal(it) => format!("{} {}", it.severity, it.name),
            other => other.kind().to_string(),
        };
        self.send(event).into_iter().map(describe).collect()
    }

    #[track_caller]
    pub fn assess(&mut self, item: WorkItem) -> Assessment {
        let Some(Output::Assessment(said)) = self.send(item).into_iter().next() else {
            panic!("no assessment")
        };
        said
    }

    pub fn query<Q: Query>(&self, query: Q) -> Vec<Q::Row> {
        self.page(&query, &Window::default()).items
    }

    pub fn page<Q: Query>(&self, query: &Q, window: &Window) -> Page<Q::Row> {
        let mut cache = Cache::default();
        let mut state = Projections::new(&mut cache, &self.store, DEFAULT_WORKSPACE);
        let Workspace { settings, stream_time, .. } = state.get(()).unwrap().unwrap_or_default();
        let repo = &mut Repository::new(state, REPO, &settings, stream_time);
        repo.clock = self.now;
        query.answer(repo, window).unwrap()
    }
}

/// One that is clear enough to dispatch, and repeats no other.
pub fn item(issue_id: &str) -> WorkItem {
    let body = "Calling `total()` on an empty cart returns -1. It should return 0, as it does after the last item is removed.";
    let (issue_id, title) =
        (issue_id.into(), format!("Fix the total {}", digest(&[issue_id.as_bytes()]) as u16));
    WorkItem { issue_id, title, body: Some(body.into()), ..WorkItem::default() }
}

pub fn outcome(issue_id: &str, persona: &str, result: AttemptResult) -> Outcome {
    Outcome {
        issue_id: issue_id.into(),
        persona: Some(persona.into()),
        result,
        ..Outcome::default()
    }
}

pub fn closed(issue_id: &str) -> IssueClosed {
    IssueClosed { issue_id: issue_id.into(), ..IssueClosed::default() }
}

pub fn finding(id: &str, severity: FindingSeverity) -> Finding {
    let (finding_id, title) = (Some(id.into()), "A token is logged".into());
    Finding { finding_id, severity, title, ..Finding::default() }
}

pub fn settings(toml: &str) -> SettingsChange {
    SettingsChange { toml: toml.into(), ..SettingsChange::default() }
}

/// An outcome with a verdict.
pub fn attempt(issue_id: impl ToString, persona: &str, has_won: bool) -> Outcome {
    let result = if has_won { AttemptResult::Success } else { AttemptResult::Failure };
    outcome(&issue_id.to_string(), persona, result)
}

/// Whether personas of these abilities would succeed at one new issue, if `share` of the variance is the issue's.
pub fn results<const N: usize>(
    random: &mut fastrand::Rng,
    abilities: [f64; N],
    share: f64,
) -> [bool; N] {
    let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    let ease = share.sqrt() * normal();
    abilities.map(|ability| ability + ease + (1.0 - share).sqrt() * normal() > 0.0)
}

/// A list of events of any types.
macro_rules! events {
    ($($event:expr),*) => { Vec::<$crate::events::Event>::from([$($event.into()),*]) };
}
pub(crate) use events;
