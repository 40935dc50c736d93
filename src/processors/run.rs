//! Takes one event through the processors.

use std::sync::LazyLock;

use super::contract::{Arrival, Context, Lap, Outbox, Processor, Routes, Verdict, Version};
use super::observations::{self, Observation};
use super::projections::{Cache, Projections, Result, Source, StoreError};
use super::topology::PROCESSORS;
use super::upgrades::{self, PastAdvice, Precedent};
use super::workspace::{self, Admission};
use super::{escalations, grades, renames};
use crate::events::{Credential, Event, Header, JournalEntry, Output, Refusal, Timestamp};

static ROUTES: LazyLock<Routes> = LazyLock::new(|| Routes::new(PROCESSORS.iter()));
static OBSERVER: LazyLock<Processor> = LazyLock::new(observations::declare);
static OBSERVED_ROUTES: LazyLock<Routes> =
    LazyLock::new(|| Routes::new(PROCESSORS.iter().chain([&*OBSERVER])));

/// What an event did, besides its changes to the projections.
#[derive(Debug, Default)]
pub struct Effect {
    pub verdict: Verdict,
    pub outputs: Vec<Output>,
    pub(crate) observations: Vec<Observation>,
    /// Whether an earlier version processed the event, so that its outputs are not to be repeated.
    pub(crate) is_past: bool,
}

/// As much of a journal's entry as its result depends on.
pub(crate) struct Input<'a> {
    pub event: &'a Event,
    pub arrived_at: Timestamp,
    pub sent_by: Option<&'a Credential>,
}

impl<'a> From<&'a JournalEntry> for Input<'a> {
    fn from(JournalEntry { event, arrived_at, sent_by, .. }: &'a JournalEntry) -> Self {
        Self { event, arrived_at: *arrived_at, sent_by: sent_by.as_ref() }
    }
}

/// Applies one sequenced event. Its changes stay in `cache` until the caller commits them.
pub fn process(
    cache: &mut Cache,
    source: &dyn Source,
    event: &Event,
    arrived_at: Timestamp,
) -> Result<Effect> {
    let state = Projections::new(cache, source, event.header().workspace);
    process_as_decided(state, Input { event, arrived_at, sent_by: None }, &Precedent::None, false)
}

/// Applies the workspace's next journal entry, as any upgrade since has bound it.
pub(crate) fn process_entry(
    mut state: Projections,
    entry: &JournalEntry,
    lap: Lap,
) -> Result<Effect> {
    let upgrades::NextEntry { precedent, is_past, cleared } = upgrades::begin(&mut state, entry)?;
    let mut effect = run(state.reborrow(), entry.into(), &precedent, false, lap)?;
    if is_past {
        upgrades::note_holding(&mut state, &effect.outputs)?;
        return Ok(Effect { verdict: effect.verdict, is_past, ..Effect::default() });
    }
    effect.outputs.splice(..0, cleared);
    Ok(effect)
}

/// As [`process`], bound by what was decided of the event before. It also gives the event's
/// observations if it `observes`.
pub(crate) fn process_as_decided(
    state: Projections,
    input: Input,
    precedent: &Precedent,
    observes: bool,
) -> Result<Effect> {
    run(state, input, precedent, observes, &mut |_| {})
}

fn run(
    mut state: Projections,
    Input { event, arrived_at, sent_by }: Input,
    precedent: &Precedent,
    observes: bool,
    lap: Lap,
) -> Result<Effect> {
    let header = event.header();
    let (Some(id), Some(_)) = (header.id, header.time) else {
        return Err(StoreError("the journal holds an event without an id or a time".to_owned()));
    };
    let only = |verdict| Ok(Effect { verdict, ..Effect::default() });
    let other_ids = renames::ids_under_other_names(&mut state, event)?;
    let id_digest = workspace::id_digest(id);
    let ids = other_ids.iter().map(|it| workspace::id_digest(it)).chain([id_digest]);
    let workspace = match precedent {
        Precedent::SetAside(reason) => return only(Verdict::Refused(Refusal::record(reason))),
        _ if event.is_bookkeeping() => Default::default(),
        _ => match workspace::admit(&mut state, event, ids)? {
            Admission::Admitted(workspace) => workspace,
            Admission::Ignored(verdict) => return only(verdict),
        },
    };
    lap(workspace::NAME);
    let mut outbox = Outbox::default();
    outbox.observations = observes.then(Vec::new);
    let routes = if observes { &OBSERVED_ROUTES } else { &ROUTES };
    let was_taken = *precedent == Precedent::Taken;
    let arrival = Arrival { arrived_at, id_digest, was_taken, sent_by };
    let version = Version::new(header.time.unwrap_or_default(), arrived_at);
    if let Event::WorkItem(item) = event
        && let Some((repo, moved)) = renames::move_before(&mut state, item, version)?
    {
        let left = (Header { repo: &repo, ..header }, &*repo);
        let cx = &mut Context::new(&mut state, &mut outbox, &workspace, left, arrival);
        routes.deliver_all(cx, &moved, false, lap)?;
    }
    let redirected = renames::redirected(&mut state, event)?;
    let event = redirected.as_ref().unwrap_or(event);
    let (header, repo) = (event.header(), event.header().repo.to_lowercase());
    let cx = &mut Context::new(&mut state, &mut outbox, &workspace, (header, &repo), arrival);
    let verdict = match precedent {
        Precedent::Refused => Verdict::Refused(Refusal::record("an earlier version refused it")),
        _ => match routes.deliver_event(cx, event, lap)? {
            // What it is about is not there by today's rules, so it counts and changes nothing.
            Verdict::Refused(_) if cx.was_taken => Verdict::Applied,
            verdict => verdict,
        },
    };
    if !cx.was_taken {
        upgrades::drop_repeated_signals(&mut cx.state, &mut cx.outbox.outputs)?;
    }
    routes.deliver_outputs(cx, lap)?;
    if cx.was_taken {
        let said: PastAdvice = cx.state.get(cx.event_id)?.unwrap_or_default();
        grades::recall(cx, &said)?;
        said.0
            .iter()
            .flat_map(|it| &it.escalation)
            .try_for_each(|it| escalations::recall(cx, it))?;
    }
    // A refused event keeps its id unused, so that it can be sent again once it fits. A refused
    // start does not, or its redelivery could take a lease that nobody holds. Nor does a rename,
    // which every webhook of its repository brings again.
    let is_used = match verdict {
        Verdict::Refused(_) => matches!(event, Event::AttemptStarted(_) | Event::Rename(_)),
        _ => verdict != Verdict::Duplicate,
    };
    if is_used && !event.is_bookkeeping() {
        workspace::record(cx, event)?;
        lap(workspace::NAME);
    }
    let observed = outbox.observations.into_iter().flatten();
    let observations = observed.filter_map(|it| Some(*it.downcast().ok()?)).collect();
    Ok(Effect { verdict, outputs: outbox.outputs, observations, is_past: false })
}
