//! What one replay of a workspace leaves for grading and fitting.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::Deserialize;
use serde_json::Value;

use crate::events::settings::Settings;
use crate::events::{
    Decision, DecisionRequest, Dimensions, Event, FittedSetting, Pack, Refusal, Timestamp,
};
use crate::processors::decisions::Case;
use crate::processors::observations::{Attempted, Observation};
use crate::processors::query::{GetSettings, ListCalibrations, ListDecisions, ListPacks, Query};
use crate::processors::{Sandbox, SettingsReport};
use crate::runtime::config::Storage;
use crate::runtime::{Log, Rerun, Result, Rows};
use crate::statistics::Scale;

/// Only the latest are kept, which bounds memory and time.
const ATTEMPTS: usize = 200_000;
const VALUES_A_SERIES: usize = 20_000;
const CASES: usize = 100_000;

/// A workspace's past, as far as it says which answers were right.
pub struct History {
    pub(super) workspace: String,
    pub(super) configured: Settings,
    pub(super) settings: Settings,
    pub(super) active: Active,
    /// The active pack of each family.
    pub packs: Vec<Pack>,
    /// In the journal's order, less those that were replaced.
    pub(super) attempts: Vec<Attempted>,
    /// By repository and issue, as they were before its first attempt.
    pub(super) dimensions: HashMap<[String; 2], Dimensions>,
    pub(super) series: BTreeMap<[String; 3], Measurements>,
    /// The oldest first.
    pub(super) examples: Vec<Example>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Active {
    state: String,
    pub settings: Vec<FittedSetting>,
    pub packs: Vec<Pack>,
}

#[derive(Default)]
pub(super) struct Measurements {
    pub scale: Scale,
    pub points: VecDeque<Point>,
}

pub(super) struct Point {
    /// Its place among the values of all series.
    pub place: usize,
    pub value: f64,
    pub raised: bool,
    /// How many episodes its series had had by then.
    episodes: u64,
    /// Whether an operator called the latest alarm so far false.
    pub excused: bool,
}

/// A request with its right answer.
pub struct Example {
    pub(super) repo: String,
    pub(super) request: DecisionRequest,
    /// Its place among the family's options.
    pub(super) label: usize,
    /// What was answered at the time, if it was ever asked.
    pub(super) said: Option<Decision>,
}

impl Example {
    /// A workspace's labelled decisions, the oldest first.
    pub(super) fn all_in(
        log: &dyn Log,
        workspace: &str,
        repo: Option<String>,
    ) -> Result<Vec<Self>> {
        let example = |Case { repo, request, result, label, .. }| {
            let label = request.decision.place_of(&label?).ok()?;
            Some(Self { label, repo, request, said: Some(result) })
        };
        let cases = log.rows::<Case>(&ListDecisions { repo, decision: None }.of(workspace))?;
        let mut examples = Vec::from_iter(cases.into_iter().filter_map(example).take(CASES));
        examples.reverse();
        Ok(examples)
    }

    /// Reads a row of a corpus: `{"repo_id": …, "request": …, "label": …}`. The request gets the
    /// evidence that its context gives with no history.
    pub fn from_json(row: &Value) -> Result<Self, Refusal> {
        let text = |field| {
            row[field]
                .as_str()
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .ok_or_else(|| Refusal::field(field, "is required, as text"))
        };
        let repo = row["repo_id"]
            .as_u64()
            .map_or_else(|| text("repo_id").map(str::to_lowercase), |id| Ok(id.to_string()))?;
        let in_request = |fault| Refusal::field("request", fault);
        let mut event = DecisionRequest::from_json(&row["request"]).map_err(in_request)?.event;
        event.validate(Timestamp::now()).map_err(in_request)?;
        let Event::DecisionRequest(request) = event else {
            return Err(Refusal::field("request", "is another type of event"));
        };
        let label = request
            .decision
            .place_of(text("label")?)
            .map_err(|fault| Refusal::field("label", fault))?;
        let (request, _) =
            Sandbox::default().repository(&repo).completed(&request).map_err(Refusal::record)?;
        Ok(Self { repo, request, label, said: None })
    }
}

#[derive(Default)]
struct Notes {
    attempts: BTreeMap<usize, Attempted>,
    /// The keys of `attempts`, by repository and tie-break.
    places: HashMap<(String, u64), usize>,
    /// With whether the issue has been attempted.
    dimensions: HashMap<[String; 2], (Option<Dimensions>, bool)>,
    series: BTreeMap<[String; 3], Measurements>,
    seen: usize,
}

impl Notes {
    fn take(&mut self, observation: Observation) {
        self.seen += 1;
        match observation {
            Observation::Assessed { issue, dimensions } => {
                if let (known, false) = self.dimensions.entry(issue).or_default() {
                    *known = Some(dimensions);
                }
            }
            Observation::Attempted(it) => {
                self.dimensions
                    .entry([it.repo.clone(), it.attempt.issue_id.clone()])
                    .or_default()
                    .1 = true;
                self.places.insert((it.repo.clone(), it.attempt.tie_break), self.seen);
                self.attempts.insert(self.seen, *it);
                if self.attempts.len() > ATTEMPTS
                    && let Some((_, oldest)) = self.attempts.pop_first()
                {
                    self.places.remove(&(oldest.repo, oldest.attempt.tie_break));
                }
            }
            Observation::Withdrawn { repo, tie_break } => {
                self.places
                    .remove(&(repo, tie_break))
                    .and_then(|place| self.attempts.remove(&place));
            }
            Observation::Measured { series, value, scale, raised, episodes } => {
                let Measurements { points, .. } = self
                    .series
                    .entry(series)
                    .or_insert(Measurements { scale, points: VecDeque::new() });
                points.push_back(Point {
                    place: self.seen,
                    value,
                    raised,
                    episodes,
                    excused: false,
                });
                points.drain(..points.len().saturating_sub(VALUES_A_SERIES));
            }
            Observation::FalseAlarm { series, episode } => {
                let mut points = self.series.entry(series).or_default().points.iter_mut();
                let last =
                    points.rfind(|it| episode.is_none_or(|own| it.episodes == u64::from(own)));
                last.into_iter().for_each(|it| it.excused = true);
            }
            Observation::Assumed(_) => {}
        }
    }
}

impl History {
    /// Replays a workspace's journal aside.
    pub fn of(log: &dyn Log, workspace: &str, storage: &Storage) -> Result<Self> {
        let mut notes = Notes::default();
        let rerun = Rerun {
            workspace: Some(workspace.to_owned()),
            storage: storage.clone(),
            ..Rerun::default()
        };
        let (copy, _) = rerun.run(log, &mut |_, effect| {
            effect.observations.into_iter().for_each(|it| notes.take(it))
        })?;

        let SettingsReport { configured, in_force, .. } =
            copy.rows(&GetSettings {}.of(workspace))?.remove(0);
        let [configured, settings] = [configured, in_force].map(std::sync::Arc::unwrap_or_clone);
        let active = copy
            .rows::<Active>(&ListCalibrations::default().of(workspace))?
            .into_iter()
            .find(|it| it.state == "active");
        Ok(Self {
            workspace: workspace.to_owned(),
            configured,
            settings,
            active: active.expect("one calibration is active, if only the unfitted one"),
            packs: copy.rows(&ListPacks::default().of(workspace))?,
            attempts: notes.attempts.into_values().collect(),
            dimensions: notes
                .dimensions
                .into_iter()
                .filter_map(|(issue, (known, _))| Some((issue, known?)))
                .collect(),
            series: notes.series,
            examples: Example::all_in(&copy, workspace, None)?,
        })
    }
}
