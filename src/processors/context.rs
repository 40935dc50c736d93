use super::observation::Observation;
use super::projections::Projections;
use super::workspace::Admitted;
use super::{Effect, Repository, Verdict};
use crate::events::settings::Settings;
use crate::events::{Header, Origin, Output, Timestamp, UNFITTED, derived_id};

/// Everything that a processor may see and do while it handles one event.
pub struct Context<'a> {
    pub state: Projections<'a>,
    pub settings: &'a Settings,
    pub calibration_id: &'a str,
    pub event_id: &'a str,
    /// In lower case, since code hosts ignore the case of a repository's name.
    pub repo: &'a str,
    /// The event's own time.
    pub time: Timestamp,
    /// The time from which ages are measured: no outcome so far is after it.
    pub stream_time: Timestamp,
    /// When the sequencer received the event. Deadlines run from it, and no output may show it.
    pub arrived_at: Timestamp,
    /// How many events the workspace had before this one.
    pub sequence: u64,
    /// Whether an earlier version took this event. No rule may then refuse it.
    pub was_taken: bool,
    header: Header<'a>,
    /// What has been emitted so far.
    pub outputs: Vec<Output>,
    /// How many moments the event has added to timelines.
    pub timeline_entries: u64,
    /// `None` unless the event is being replayed to learn from it.
    pub observations: Option<Vec<Observation>>,
}

impl<'a> Context<'a> {
    pub fn new(
        state: Projections<'a>,
        admitted: &'a Admitted,
        header: Header<'a>,
        repo: &'a str,
        event_id: &'a str,
        time: Timestamp,
        arrived_at: Timestamp,
    ) -> Self {
        Self {
            state,
            settings: &admitted.settings,
            calibration_id: admitted.calibration_id.as_deref().unwrap_or(UNFITTED),
            observations: None,
            was_taken: false,
            event_id,
            repo,
            time,
            stream_time: admitted.stream_time.max(time),
            arrived_at,
            header,
            sequence: admitted.sequence,
            outputs: Vec::new(),
            timeline_entries: 0,
        }
    }

    /// The event's repository.
    pub fn repository(&mut self) -> Repository<'_> {
        Repository::new(self.state.reborrow(), self.repo, self.settings, self.stream_time)
    }

    /// The output that was emitted last.
    pub fn last_output(&self) -> Option<&Output> {
        self.outputs.last()
    }

    /// Says something, filling in the fields that every output has.
    pub fn emit(&mut self, output: impl Into<Output>) {
        let mut output = output.into();
        output.set_origin(Origin {
            id: derived_id(&[
                self.header.workspace.as_bytes(),
                self.event_id.as_bytes(),
                &self.sequence.to_le_bytes(),
                &(self.outputs.len() as u64).to_le_bytes(),
            ]),
            cause: self.event_id.to_owned(),
            workspace: self.header.workspace.to_owned(),
            repo: self.header.repo.to_owned(),
            time: self.time,
            calibration_id: self.calibration_id.to_owned(),
        });
        self.outputs.push(output);
    }

    /// Notes something for a replay that learns. `make` is given the repository.
    pub fn observe(&mut self, make: impl FnOnce(&'a str) -> Observation) {
        if let Some(observations) = &mut self.observations {
            observations.push(make(self.repo));
        }
    }

    pub fn into_effect(self, verdict: Verdict) -> Effect {
        Effect {
            verdict,
            outputs: self.outputs,
            observations: self.observations.unwrap_or_default(),
            is_past: false,
        }
    }
}
