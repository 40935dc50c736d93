use std::sync::Arc;

use serde_json::Value;

use super::projections::{Cache, MemorySource, Projections, Result};
use super::query::{self, Query};
use super::workspace::Workspace;
use super::{Repository, Verdict, process};
use crate::events::json::{self, Defaults};
use crate::events::settings::Settings;
use crate::events::{DEFAULT_WORKSPACE, Event, Output, Refusal, Timestamp};

const IN_MEMORY: &str = "rows in memory cannot fail to be read";

/// The real processors over one workspace in memory: no journal, no disk and no clock.
///
/// It suits trying an idea, and testing a program that relies on Portent's answers. An event with no
/// time gets that of the latest one before it.
///
/// ```
/// use portent::events::{Action, Output, WorkItem};
/// use portent::processors::Sandbox;
///
/// let mut sandbox = Sandbox::default();
/// sandbox.send_json(r#"{"type":"outcome","repo":"acme/shop","issueId":"6","persona":"small","result":"success"}"#)?;
/// let outputs = sandbox.send(WorkItem {
///     repo: "acme/shop".into(),
///     issue_id: "7".into(),
///     title: "Fix the typo 'recieve' in README".into(),
///     ..WorkItem::default()
/// })?;
///
/// let Output::Assessment(assessment) = &outputs[0] else { panic!() };
/// assert_eq!(assessment.action, Action::DispatchLocal);
/// assert_eq!(assessment.suggested_persona.as_deref(), Some("small"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Sandbox {
    rows: MemorySource,
    cache: Cache,
    events: u64,
    latest: Timestamp,
    /// What the last [`Repository`] borrowed.
    lent: (String, Arc<Settings>),
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            rows: MemorySource::default(),
            cache: Cache::default(),
            events: 0,
            latest: Timestamp(0),
            lent: Default::default(),
        }
    }
}

impl Sandbox {
    /// A workspace with these settings, unless one is out of its range.
    pub fn new(settings: &Settings) -> Result<Self, Refusal> {
        let mut sandbox = Self::default();
        sandbox.send(settings.to_change(DEFAULT_WORKSPACE)).map(|_| sandbox)
    }

    /// Processes an event, whatever workspace it names, and gives what Portent says about it.
    pub fn send(&mut self, event: impl Into<Event>) -> Result<Vec<Output>, Refusal> {
        let mut event = event.into();
        let header = event.header_mut();
        *header.workspace = DEFAULT_WORKSPACE.to_owned();
        self.events += 1;
        header.id.get_or_insert_with(|| format!("sandbox-{}", self.events));
        let latest = self.latest.max(*header.time.get_or_insert(self.latest));
        event.validate(latest)?;
        self.latest = latest;

        // Forgets whatever a reader wrote back.
        self.cache = Cache::default();
        let effect = process(&mut self.cache, &self.rows, &event, self.latest).expect(IN_MEMORY);
        self.rows.commit(&mut self.cache);
        match effect.verdict {
            Verdict::Refused(refusal) => Err(refusal),
            _ => Ok(effect.outputs),
        }
    }

    /// As [`send`](Self::send), for an event as JSON.
    pub fn send_json(&mut self, event: &str) -> Result<Vec<Output>, Refusal> {
        self.send(json::parse(event.as_bytes(), Defaults::default())?.event)
    }

    /// The rows of a query, as a command prints them with `--json`.
    pub fn query(&self, query: impl Query) -> Vec<Value> {
        self.query_as_of(query, None)
    }

    /// As [`query`](Self::query), with ages measured from `now` if that is given.
    pub fn query_as_of(&self, query: impl Query, now: Option<Timestamp>) -> Vec<Value> {
        let query = query::EncodedQuery { now, ..query.of(DEFAULT_WORKSPACE) };
        let lines = query::answer(&self.rows, &query, None).expect(IN_MEMORY);
        lines.iter().map(|line| serde_json::from_str(line).expect("answers are JSON")).collect()
    }

    /// One repository, to run single stages of triage on.
    pub fn repository(&mut self, name: &str) -> Repository<'_> {
        let mut state = Projections::new(&mut self.cache, &self.rows, DEFAULT_WORKSPACE);
        let Workspace { settings, stream_time: clock, .. } =
            state.get(()).expect(IN_MEMORY).unwrap_or_default();
        self.lent = (name.to_lowercase(), settings);
        Repository::new(state, &self.lent.0, &self.lent.1, clock)
    }
}
