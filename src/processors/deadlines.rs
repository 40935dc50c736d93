//! The events that are to be journaled at some time, unless something else happens first.

use serde::{Deserialize, Serialize};

use super::contract::{Processor, Result, processor, queries};
use super::projections::{self, Source};
use crate::events::{Analysis, Event, Tick, Timestamp};

processor!(Deadlines "deadlines" {
    Deadline: (Time, Text) "deadlines" Deadlines 0,
});

pub fn declare() -> Processor {
    declaration().on(on_set).on(on_cancelled).build()
}

/// The event to journal when a deadline passes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Deadline {
    /// A lease has run out.
    Tick(Tick),
    /// No analyst has answered a request.
    NoAnswer(Analysis),
}

impl Deadline {
    pub fn workspace(&self) -> &str {
        let (Self::Tick(Tick { workspace, .. }) | Self::NoAnswer(Analysis { workspace, .. })) =
            self;
        workspace
    }
}

impl From<Deadline> for Event {
    fn from(deadline: Deadline) -> Self {
        match deadline {
            Deadline::Tick(tick) => tick.into(),
            Deadline::NoAnswer(failure) => failure.into(),
        }
    }
}

/// When a deadline is due by the wall clock, and a name that no other in the workspace has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeadlineId {
    pub due: Timestamp,
    pub name: String,
}

pub struct DeadlineSet(pub DeadlineId, pub Deadline);

pub struct DeadlineCancelled(pub DeadlineId);

fn on_set(cx: &mut Context, DeadlineSet(id, deadline): &DeadlineSet) -> Result<()> {
    cx.state.put((id.due, &id.name), deadline.clone())
}

fn on_cancelled(cx: &mut Context, DeadlineCancelled(id): &DeadlineCancelled) -> Result<()> {
    cx.state.delete::<Deadline>((id.due, &id.name))
}

queries! {
    /// Those of every workspace that have passed by the query's `now`.
    ListDueDeadlines {} -> Deadline = |repo, _| due(repo.state.source(), repo.now);
}

/// The deadlines of every workspace that have passed by `now`, the earliest first.
pub fn due(source: &dyn Source, now: Timestamp) -> Result<Vec<Deadline>> {
    let all = projections::across_workspaces(source, Some(now))?;
    Ok(all.into_iter().map(|(_, deadline)| deadline).collect())
}
