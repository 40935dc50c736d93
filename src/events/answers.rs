//! What a model must answer for each [`Layer`]. The core checks an answer itself, whoever sent it.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{ComplexityHints, Draft, ItemKind, Layer, Scope, limits, validate_knowledge};
use crate::text::shorten;

/// What a model is asked to rate in each issue.
const RATINGS: [(&str, &str); 5] = [
    ("goalIsClear", "How exactly the issue says what must be true afterwards."),
    ("isReproducible", "How easily the present behaviour can be seen, from what the issue gives."),
    ("fixIsGiven", "How much of the solution the issue spells out."),
    ("isRoutine", "How like a change that programmers make every day it is."),
    ("isTestable", "How surely an automatic test can tell a right change from a wrong one."),
];

/// A model's reading of an issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SelAnswer {
    pub intent: String,
    pub summary: String,
    pub affected_systems: Vec<NamedSystem>,
    pub functional_requirements: Vec<String>,
    pub non_functional_requirements: Vec<String>,
    pub api_changes: Vec<String>,
    pub db_changes: Vec<String>,
    pub integration_points: Vec<String>,
    pub assumptions: Vec<String>,
    pub unknowns: Vec<String>,
    pub ambiguities: Vec<String>,
    pub risk_signals: Vec<String>,
    pub initial_complexity_hints: ComplexityHints,
    /// From 0 to 1, by name. The forecast learns what each is worth.
    #[serde(default)]
    pub ratings: BTreeMap<String, f64>,
}

/// A system in the model's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedSystem {
    pub name: String,
}

/// A model's dry run of the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PeslAnswer {
    pub simulated_plan: Vec<String>,
    pub predicted_failures: Vec<String>,
    pub risk_hotspots: Vec<String>,
    pub missing_steps: Vec<String>,
    pub test_gaps: Vec<String>,
    pub recommended_changes: Vec<String>,
    /// The model's own estimate. It can lower the confidence and never raise it.
    pub success_chance: Option<f64>,
}

/// A model's review of an issue that is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RetrospectiveAnswer {
    pub summary: String,
    pub lessons: Vec<String>,
    items: Vec<Suggestion>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suggestion {
    kind: ItemKind,
    title: String,
    body: String,
    files: Vec<String>,
    confidence: f64,
    should_promote: bool,
}

impl RetrospectiveAnswer {
    /// As [`SelAnswer::parse`].
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut answer: Self = parse(text)?;
        answer.lessons.retain(|lesson| !lesson.trim().is_empty());
        let checked = answer.drafts().iter_mut().try_for_each(validate_knowledge::draft);
        checked.map(|()| answer).map_err(|fault| format!("items: {fault}"))
    }

    /// The items that it puts forward.
    pub fn drafts(&self) -> Vec<Draft> {
        let draft = |Suggestion { kind, title, body, files, confidence, should_promote }| Draft {
            kind,
            title: title.trim().to_owned(),
            body: Some(body).filter(|it| !it.trim().is_empty()),
            confidence: Some(confidence),
            should_promote,
            scopes: files
                .iter()
                .filter(|it| !it.trim().is_empty())
                .map(|it| Scope::file(it))
                .collect(),
            tags: Vec::new(),
        };
        self.items.iter().cloned().map(draft).collect()
    }
}

impl SelAnswer {
    /// Reads JSON. Extra keys are dropped; an error names the key that is missing or wrong.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut answer: Self = parse(text)?;
        let hints = answer.initial_complexity_hints;
        share("initialComplexityHints.textualComplexity", hints.textual_complexity)?;
        share("initialComplexityHints.structuralComplexity", hints.structural_complexity)?;
        answer.ratings.retain(|name, _| RATINGS.iter().any(|it| it.0 == name));
        answer.ratings.iter().try_for_each(|(name, &it)| share(&format!("ratings.{name}"), it))?;
        Ok(answer)
    }
}

impl PeslAnswer {
    /// As [`SelAnswer::parse`].
    pub fn parse(text: &str) -> Result<Self, String> {
        let answer: Self = parse(text)?;
        answer.success_chance.map_or(Ok(()), |chance| share("successChance", chance))?;
        Ok(answer)
    }
}

pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.len() > limits::ANSWER_BYTES {
        return Err(format!("it is over the limit of {} KiB", limits::ANSWER_BYTES >> 10));
    }
    let object: Map<_, _> =
        serde_json::from_str(text).map_err(|error| format!("it is not a JSON object: {error}"))?;
    let is_long = |list: &Vec<Value>| list.len() > limits::ANSWER_ENTRIES;
    if let Some((key, _)) = object.iter().find(|(_, value)| value.as_array().is_some_and(is_long)) {
        return Err(format!("{} has over {} entries", shorten(key, 60), limits::ANSWER_ENTRIES));
    }
    // serde would read a list as an object's fields, in their order.
    let entries = ["affectedSystems", "items", "findings", "responses"]
        .into_iter()
        .filter_map(|key| object.get(key)?.as_array())
        .flatten();
    if entries.chain(object.get("initialComplexityHints")).any(Value::is_array) {
        return Err("it has a list where an object belongs".to_owned());
    }
    serde_path_to_error::deserialize(Value::Object(object))
        .map_err(|error| shorten(&error.to_string(), 200).into_owned())
}

fn share(key: &str, value: f64) -> Result<(), String> {
    if (0.0..=1.0).contains(&value) {
        return Ok(());
    }
    Err(format!("{key} must be from 0 to 1, not {value}"))
}

impl Layer {
    /// Whether `text` is a valid answer for this layer.
    pub fn check_answer(self, text: &str) -> Result<(), String> {
        match self {
            Self::Sel => SelAnswer::parse(text).map(drop),
            Self::Pesl => PeslAnswer::parse(text).map(drop),
            Self::Retrospective => RetrospectiveAnswer::parse(text).map(drop),
            _ => self.check_review(text),
        }
    }

    /// The JSON Schema of an answer, in the subset that every provider's strict mode takes.
    pub fn answer_schema(self) -> Value {
        // Servers that decode by grammar ignore the bounds of a number, and all obey a choice.
        let tenths: Vec<_> = (0..=10).map(|tenth| f64::from(tenth) / 10.0).collect();
        let rating =
            |about: &str| json!({ "type": "number", "enum": tenths, "description": about });
        object(match self {
            Self::Sel => json!({
                "intent": text("The goal, in one sentence."),
                "summary": text("The work, in two or three sentences."),
                "affectedSystems": list_of(
                    object(json!({ "name": text("A path, module or symbol.") })),
                    "The code that must change.",
                ),
                "functionalRequirements": list("What must work afterwards."),
                "nonFunctionalRequirements": list("Stated demands on speed, security and the like."),
                "apiChanges": list("Changes to public interfaces."),
                "dbChanges": list("Changes to stored data."),
                "integrationPoints": list("Other systems that are involved."),
                "assumptions": list("What you take for granted."),
                "unknowns": list("Missing facts that block the work and that the code cannot supply."),
                "ambiguities": list("Points whose readings lead to different behaviour."),
                "riskSignals": list("Ways in which this change in particular could do harm."),
                "initialComplexityHints": object(json!({
                    "textualComplexity": rating("How hard the request is to understand."),
                    "structuralComplexity": rating("How much code it involves."),
                })),
                "ratings": object(RATINGS.into_iter().map(|(name, about)| (name, rating(about))).collect()),
            }),
            Self::Pesl => json!({
                "simulatedPlan": list("The steps to take, in order."),
                "predictedFailures": list("What is more likely than not to break."),
                "riskHotspots": list("Code that needs special care."),
                "missingSteps": list("Needed work that the specification leaves out."),
                "testGaps": list("Behaviour that no test would check."),
                "recommendedChanges": list("What to change about the approach."),
                "successChance": rating("The chance that a coding agent finishes it correctly, unaided."),
            }),
            Self::Retrospective => json!({
                "summary": text("What happened, in two or three sentences."),
                "lessons": list("What would help with any later issue in this repository."),
                "items": list_of(
                    object(json!({
                        "kind": { "type": "string", "enum": ItemKind::ALL },
                        "title": text("A lasting fact about the code, in one line, with no mention of this issue."),
                        "body": text("The details, and what shows it."),
                        "files": list("The paths that it is about."),
                        "confidence": rating("How well the history supports it."),
                        "shouldPromote": { "type": "boolean", "description": "Whether agents can rely on it unchecked." },
                    })),
                    "Facts about particular code that a later agent should know.",
                ),
            }),
            _ => self.review_fields(),
        })
    }
}

pub(super) fn text(about: &str) -> Value {
    json!({ "type": "string", "description": about })
}

pub(super) fn list_of(items: Value, about: &str) -> Value {
    json!({ "type": "array", "items": items, "description": about })
}

pub(super) fn list(about: &str) -> Value {
    list_of(json!({ "type": "string" }), about)
}

pub(super) fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::{AddressAnswer, ArchitectureAnswer, ReviewAnswer, SynthesisAnswer};

    #[test]
    fn each_schema_lists_the_fields_of_its_answer() {
        for layer in Layer::ALL {
            let answer = match layer {
                Layer::Sel => json!(SelAnswer::default()),
                Layer::Pesl => json!(PeslAnswer::default()),
                Layer::Retrospective => json!(RetrospectiveAnswer::default()),
                Layer::Address => json!(AddressAnswer::default()),
                Layer::Synthesis => json!(SynthesisAnswer::default()),
                Layer::Architecture => json!(ArchitectureAnswer::default()),
                _ => json!(ReviewAnswer::default()),
            };
            let fields: Vec<_> = answer.as_object().unwrap().keys().collect();
            assert_eq!(layer.answer_schema()["required"], json!(fields));
            assert_eq!(layer.check_answer(&answer.to_string()), Ok(()));
        }
    }
}
