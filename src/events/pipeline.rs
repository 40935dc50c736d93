//! A pipeline as a runner reads it, and the edits that can be made to one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{limits, vocabulary};
use crate::text::{closest, shorten};

/// The stages that Portent knows, in their usual order. A pipeline may have others.
pub const STAGES: [&str; 13] = [
    "intake",
    "plan",
    "design",
    "build",
    "test",
    "review",
    "security_audit",
    "compound_quality",
    "pr",
    "merge",
    "deploy",
    "validate",
    "monitor",
];

/// Where both of a pair are enabled, the first must come first.
const ORDER: [(&str, &str); 5] =
    [("intake", "build"), ("plan", "build"), ("build", "test"), ("test", "pr"), ("review", "pr")];

vocabulary! {
    /// A class of models, the cheapest first.
    ModelTier {
        Haiku = "haiku",
        Sonnet = "sonnet",
        Opus = "opus",
    }
}

impl ModelTier {
    /// The tier in a name like `claude-sonnet-4-5`, if there is one.
    pub fn of(model: &str) -> Option<Self> {
        let model = model.to_lowercase();
        Self::ALL.iter().copied().find(|tier| model.contains(tier.as_str()))
    }
}

vocabulary! {
    /// Whether a stage waits for a person.
    Gate {
        Auto = "auto",
        Approve = "approve",
    }
}

/// The stages of a run. Keys that Portent has no use for are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pipeline {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Its `model` is that of the stages that name none.
    #[serde(default)]
    pub defaults: Map<String, Value>,
    pub stages: Vec<Stage>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// One step of a pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub id: String,
    #[serde(default = "yes")]
    pub enabled: bool,
    #[serde(default)]
    pub gate: Gate,
    /// Such as `model` and `max_iterations`.
    #[serde(default)]
    pub config: Map<String, Value>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

fn yes() -> bool {
    true
}

impl Stage {
    /// One that is enabled, and has no gate and no settings.
    pub fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            enabled: true,
            gate: Gate::Auto,
            config: Map::new(),
            other: Map::new(),
        }
    }

    /// The model that it names itself, in its `config` or beside that.
    pub fn model(&self) -> Option<&str> {
        self.config.get("model").or(self.other.get("model"))?.as_str()
    }

    /// Gives it a model.
    pub fn run_on(&mut self, tier: ModelTier) {
        self.config.insert("model".into(), tier.as_str().into());
        self.other.get_mut("model").into_iter().for_each(|own| *own = tier.as_str().into());
    }
}

impl Pipeline {
    /// Reads JSON. An error names the key.
    pub fn parse(text: &str) -> Result<Self, String> {
        let object: Map<_, _> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not a JSON object: {error}"))?;
        serde_path_to_error::deserialize(Value::Object(object))
            .map_err(|error| shorten(&error.to_string(), 200).into_owned())
    }

    /// Everything that is wrong with it.
    pub fn faults(&self) -> Vec<String> {
        if self.stages.len() > limits::STAGES {
            return vec![format!("it has over {} stages", limits::STAGES)];
        }
        let mut faults = Vec::from_iter(
            self.enabled().next().is_none().then(|| "no stage is enabled".to_owned()),
        );
        for (place, Stage { id, .. }) in self.stages.iter().enumerate() {
            let (nth, shown) = (place + 1, shorten(id, 60));
            if id.trim().is_empty() {
                faults.push(format!("stage {nth} has no id"));
            } else if self.stages[..place].iter().any(|earlier| earlier.id == *id) {
                faults.push(format!("stage {nth} repeats the id {shown:?}"));
            } else if let Some(meant) = misspelled_stage(id) {
                faults.push(format!("stage {nth} has the id {shown:?}; did you mean {meant:?}?"));
            }
        }
        let place = |id| self.enabled().position(|it| it.id == id);
        let reversed = ORDER
            .iter()
            .filter(|(first, then)| place(*then).is_some_and(|it| place(*first) > Some(it)));
        faults.extend(reversed.map(|(first, then)| format!("{first} must come before {then}")));
        faults
    }

    /// Itself, unless it has faults.
    pub fn checked(self) -> Result<Self, String> {
        match &self.faults()[..] {
            [] => Ok(self),
            faults => Err(faults.join("; ")),
        }
    }

    /// The stages that run.
    pub fn enabled(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(|it| it.enabled)
    }

    /// Whether a stage runs.
    pub fn has(&self, id: &str) -> bool {
        self.enabled().any(|it| it.id == id)
    }

    /// The model that a stage runs on.
    pub fn model_of<'a>(&'a self, stage: &'a Stage) -> Option<&'a str> {
        stage.model().or(self.defaults.get("model").and_then(Value::as_str))
    }

    /// With `stage` directly behind the `anchor`, which may be spelled `review` or `after_review`.
    pub fn with_stage(mut self, anchor: &str, stage: Stage) -> Result<Self, String> {
        let place = self.place_of(anchor, anchor.trim_start_matches("after_"))?;
        self.stages.insert(place + 1, stage);
        self.checked()
    }

    /// With no model dearer than `tier` from one stage on, which may be spelled `test` or
    /// `from_test_stage`. A cheaper model stays, and so does one of no known tier.
    pub fn downgraded(mut self, from: &str, tier: ModelTier) -> Result<Self, String> {
        let first =
            self.place_of(from, from.trim_start_matches("from_").trim_end_matches("_stage"))?;
        for place in first..self.stages.len() {
            let stage = &self.stages[place];
            if stage.enabled && self.model_of(stage).and_then(ModelTier::of) > Some(tier) {
                self.stages[place].run_on(tier);
            }
        }
        self.checked()
    }

    fn place_of(&self, written: &str, bare: &str) -> Result<usize, String> {
        let place = |id: &str| self.stages.iter().position(|it| it.id.eq_ignore_ascii_case(id));
        place(written).or(place(bare)).ok_or_else(|| {
            let ids = Vec::from_iter(self.stages.iter().map(|it| &*it.id)).join(", ");
            format!(
                "there is no stage {:?}; the stages are {}",
                shorten(written, 60),
                shorten(&ids, 300)
            )
        })
    }
}

/// The known stage that an id is one slip away from. Such a slip would exempt a stage from every rule.
pub fn misspelled_stage(id: &str) -> Option<&'static str> {
    let meant = closest(&id.to_lowercase(), STAGES)
        .or(STAGES.into_iter().find(|it| it.eq_ignore_ascii_case(id)))?;
    let is_numbered = id.ends_with(|last: char| last.is_ascii_digit());
    (meant != id && !is_numbered && strsim::damerau_levenshtein(&id.to_lowercase(), meant) <= 1)
        .then_some(meant)
}
