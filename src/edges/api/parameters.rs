//! The parameters that operations share: how each is described, checked, and read.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::Failure;
use crate::adapters::Format;
use crate::events::{
    Action, FindingSeverity, FindingStatus, IssueStatus, ItemKind, ItemSource, ItemStatus,
    ScopeKind, Severity, Timestamp, limits,
};
use crate::processors::SpendBy;
use crate::processors::query::{IssueOrder, Window};
use crate::text::{closest, same_word, shorten};

const PAGE: u64 = 50;
const TEXTS: usize = 200;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    /// In a URL, the parameter is repeated.
    Texts,
    Word(fn() -> Vec<String>),
    Whole(u64, u64),
    /// From 0 to this.
    Number(f64),
    Finite,
    Time,
    TimeOrDay,
    Flag,
    Cursor,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub about: &'static str,
    pub is_required: bool,
    kind: Kind,
}

const fn parameter(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, about, is_required: false, kind }
}

/// The words of a vocabulary.
pub fn words<T: JsonSchema>() -> Vec<String> {
    let schema = T::json_schema(&mut SchemaGenerator::default());
    schema.get("enum").and_then(|it| serde_json::from_value(it.clone()).ok()).unwrap_or_default()
}

use Kind::*;
pub const WORKSPACE: Parameter = parameter(
    "workspace",
    Text,
    "By default `default`, or else the first that the credentials are for.",
);
pub const LIMIT: Parameter =
    parameter("limit", Whole(1, 200), "The most items in a page; 50 by default.");
pub const OFFSET: Parameter =
    parameter("offset", Whole(0, u32::MAX as u64), "How many items to pass over.");
pub const CURSOR: Parameter = parameter("cursor", Cursor, "The nextCursor of the page before.");
pub const REPO: Parameter = parameter("repo", Text, "The repository, as owner/name.");
pub const ISSUE: Parameter = parameter("issue", Text, "The issue's number or key.");
pub const ID: Parameter = parameter("id", Text, "The id of the finding or the item.").required();
pub const FILE: Parameter = parameter("file", Text, "A path from the repository's root.");
pub const FILES: Parameter =
    parameter("files", Texts, "Paths of files or directories, from the repository's root.")
        .required();
pub const ABOUT: Parameter = parameter(
    "about",
    Text,
    "The task in words, to find what is known of the symbols, routes and services that it names.",
);
pub const SEARCH: Parameter = parameter("q", Text, "What to search for.").required();
pub const ACTION: Parameter =
    parameter("action", Word(words::<Action>), "Only issues whose action is now this.");
pub const STATUS: Parameter =
    parameter("status", Word(words::<IssueStatus>), "Only issues with this status.");
pub const WORKER: Parameter =
    parameter("persona", Text, "Only issues that this persona has worked on.");
pub const WORDS: Parameter =
    parameter("q", Text, "Only issues whose title or name has each of these words.");
pub const SORT: Parameter =
    parameter("sort", Word(words::<IssueOrder>), "Which come first; the newest by default.");
pub const KEPT: Parameter = parameter(
    "kept",
    Flag,
    "The issues that a person has kept, in place of those that wait for one.",
);
pub const FINDING_STATUS: Parameter =
    parameter("status", Word(words::<FindingStatus>), "Only findings with this status.");
pub const FINDING_SEVERITY: Parameter =
    parameter("severity", Word(words::<FindingSeverity>), "Only findings of this severity.");
pub const CATEGORY: Parameter =
    parameter("category", Text, "Only findings of this category or rule.");
pub const KIND: Parameter = parameter("kind", Word(words::<ItemKind>), "Only items of this kind.");
pub const ITEM_STATUS: Parameter =
    parameter("status", Word(words::<ItemStatus>), "Only items with this status.");
pub const SCOPE_KIND: Parameter =
    parameter("scope_kind", Word(words::<ScopeKind>), "Only items with a scope of this kind.");
pub const SCOPE_REF: Parameter = parameter("scope_ref", Text, "Only items with this very scope.");
pub const TAG: Parameter = parameter("tag", Text, "Only items with this tag.");
pub const SOURCE: Parameter =
    parameter("source", Word(words::<ItemSource>), "Only items that first came from this.");
pub const MIN_CONFIDENCE: Parameter =
    parameter("min_confidence", Number(1.0), "Only items at least this sure.");
pub const NAME: Parameter = parameter("name", Text, "Only signals of this name, such as anomaly.");
pub const SEVERITY: Parameter =
    parameter("severity", Word(words::<Severity>), "Only signals of this severity.");
pub const AFTER: Parameter = parameter(
    "after",
    Whole(0, 1 << 53),
    "The number of the last signal that was read; 0 starts from the first. By default only new ones are sent. Last-Event-ID overrides it.",
);
pub const PERSONA: Parameter = parameter("persona", Texts, "Only these personas.");
pub const SYSTEM: Parameter = parameter("system", Texts, "Only these systems: ids or paths.");
pub const STAGE: Parameter = parameter("stage", Text, "A pipeline stage, such as build.");
pub const METRIC: Parameter = parameter("metric", Text, "A metric, such as duration_seconds.");
pub const FORMAT: Parameter =
    parameter("format", Word(words::<Format>), "The body's format, if it cannot be told.");
pub const ROOT: Parameter =
    parameter("root", Text, "The directory that a scanner ran in, to cut from absolute paths.");
pub const WAIT: Parameter = parameter(
    "wait",
    Whole(0, 300),
    "The most seconds to wait for an analyst; 30 by default. After that the action is pending.",
);
pub const EXPLAIN: Parameter = parameter("explain", Flag, "Add which way each feature pushed.");
pub const RECORD: Parameter = parameter(
    "record",
    Flag,
    "Journal the request, so that it can be labelled. It needs the role produce.",
);
pub const TEMPLATE: Parameter = parameter(
    "template",
    Text,
    "A pipeline template; for an issue, in place of the one that suits it.",
);
pub const COMPLEXITY: Parameter =
    parameter("complexity", Whole(1, 10), "By default the issue's, or else 5.");
pub const BUDGET: Parameter = parameter(
    "budget_usd",
    Number(limits::USD),
    "What is left to spend. By default what is left of the issue's budget, or else 100.",
);
pub const ONE_PERSONA: Parameter =
    parameter("persona", Text, "By default the one that should try next.");
pub const UNMATCHED: Parameter =
    parameter("unmatched", Flag, "Only issues that have outcomes but no work item.");
pub const TASK_TYPE: Parameter = parameter("task_type", Text, "The kind of work, such as bugfix.");
pub const FAMILY: Parameter =
    parameter("decision", Word(words::<crate::events::Family>), "Only this family.");
pub const VALUE: Parameter =
    parameter("value", Finite, "The value, as if it came next.").required();
pub const UNTIL: Parameter = parameter("until", Time, "When the week ends; by default now.");
pub const ONLY_PERSONA: Parameter = parameter("persona", Text, "Only for this persona.");
pub const TO_SPEND: Parameter = parameter(
    "budget_usd",
    Number(limits::USD),
    "Only the most valuable set whose expected costs fit in this.",
);
pub const BY: Parameter =
    parameter("by", Word(words::<SpendBy>), "What to add up by; persona by default.");
pub const SINCE: Parameter = parameter("since", TimeOrDay, "A time, or the start of a day in UTC.");
pub const BEFORE: Parameter = parameter("until", TimeOrDay, "Likewise, and itself left out.");
pub const OF_SPEND: [Parameter; 5] = [BY, SINCE, BEFORE, REPO, ONLY_PERSONA];
pub const LOG_PERSONA: Parameter = parameter(
    "persona",
    Text,
    "With issue, says that the body is this persona's own log, to be read as usage.",
);
pub const ATTEMPT: Parameter = parameter("attempt", Text, "The attemptId that such a log is of.");
pub const MATCHING: Parameter =
    parameter("q", Text, "Only those that share words with this, the best first.");

impl Parameter {
    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn schema(&self) -> Value {
        let text = json!({ "type": "string", "minLength": usize::from(self.is_required), "maxLength": limits::NAME_BYTES });
        match self.kind {
            Text => text,
            Texts => {
                json!({ "type": "array", "items": text, "minItems": usize::from(self.is_required), "maxItems": TEXTS })
            }
            Word(words) => json!({ "type": "string", "enum": words() }),
            Whole(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
            Number(most) => json!({ "type": "number", "minimum": 0, "maximum": most }),
            Finite => json!({ "type": "number" }),
            Time => json!({ "type": "string", "format": "date-time" }),
            TimeOrDay => {
                json!({ "type": "string", "anyOf": [{ "format": "date-time" }, { "format": "date" }] })
            }
            Flag => json!({ "type": "boolean" }),
            Cursor => json!({ "type": "string" }),
        }
    }

    /// The value that some text stands for, or what it should have been.
    fn read(&self, text: &str) -> Result<Value, String> {
        fn number<T: FromStr + PartialOrd + Into<Value>>(
            text: &str,
            least: T,
            most: T,
        ) -> Option<Value> {
            text.trim().parse().ok().filter(|it| (&least..=&most).contains(&it)).map(Into::into)
        }
        match self.kind {
            Text | Texts => (text.chars().count() <= limits::NAME_BYTES)
                .then(|| text.trim().into())
                .ok_or(format!("at most {} characters", limits::NAME_BYTES)),
            Word(words) => words()
                .into_iter()
                .find(|it| same_word(it, text))
                .map(Into::into)
                .ok_or_else(|| format!("one of {}", words().join(", "))),
            Whole(least, most) => {
                number(text, least, most).ok_or(format!("a whole number from {least} to {most}"))
            }
            Number(most) => number(text, 0.0, most).ok_or(format!("a number from 0 to {most}")),
            Finite => number(text, f64::MIN, f64::MAX).ok_or("a number".into()),
            Time => text
                .parse::<Timestamp>()
                .map(|it| json!(it))
                .map_err(|_| "a time like 2026-03-01T09:00:00Z".into()),
            TimeOrDay => Timestamp::of_time_or_day(text)
                .map(|it| json!(it))
                .map_err(|_| "a day like 2026-03-01, or a time like 2026-03-01T09:00:00Z".into()),
            Flag => text
                .to_lowercase()
                .parse::<bool>()
                .map(Into::into)
                .map_err(|_| "true or false".into()),
            Cursor => Ok(text.into()),
        }
    }
}

/// The checked values of an operation's parameters.
#[derive(Clone, Default)]
pub struct Arguments(Map<String, Value>);

impl Arguments {
    /// A parameter that nobody knows is refused, since a mistyped filter would pass for a true answer.
    pub fn read(
        parameters: &[Parameter],
        given: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, Failure> {
        let mut values = Map::new();
        for (name, text) in given {
            let Some(parameter) = parameters.iter().find(|it| same_word(it.name, &name)) else {
                return Err(unknown(&name, parameters.iter().map(|it| it.name)));
            };
            let name = parameter.name;
            let value = parameter.read(&text).map_err(|wanted| {
                Failure::parameter(format!("{name} must be {wanted}, not {:?}", shorten(&text, 60)))
            })?;
            match (parameter.kind, values.get_mut(name)) {
                _ if value == "" => {}
                (Texts, Some(Value::Array(list))) if list.len() < TEXTS => list.push(value),
                (Texts, Some(_)) => {
                    return Err(Failure::parameter(format!(
                        "{name} may have at most {TEXTS} entries"
                    )));
                }
                (_, Some(_)) => return Err(Failure::parameter(format!("{name} is given twice"))),
                (Texts, None) => drop(values.insert(name.into(), json!([value]))),
                (_, None) => drop(values.insert(name.into(), value)),
            }
        }
        match parameters.iter().find(|it| it.is_required && !values.contains_key(it.name)) {
            Some(Parameter { name, about, .. }) => {
                Err(Failure::parameter(format!("{name} is required. {about}")))
            }
            None => Ok(Self(values)),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, parameter: Parameter) -> Option<T> {
        T::deserialize(self.0.get(parameter.name)?).ok()
    }

    pub fn set(&mut self, parameter: Parameter, value: impl Into<Value>) {
        self.0.insert(parameter.name.into(), value.into());
    }

    /// Those that say which list is meant, and not which page of it.
    pub fn filters(&self) -> BTreeMap<&String, &Value> {
        let others = [WORKSPACE, LIMIT, OFFSET, CURSOR].map(|it| it.name);
        self.0.iter().filter(|it| !others.contains(&it.0.as_str())).collect()
    }

    pub fn window(&self) -> Window {
        Window {
            limit: self.get(LIMIT).unwrap_or(PAGE as usize),
            offset: self.get(OFFSET).unwrap_or(0),
            cursor: self.get(CURSOR),
        }
    }

    /// The query whose fields have the parameters' names.
    pub fn query<Q: DeserializeOwned>(&self) -> Result<Q, Failure> {
        Ok(Q::deserialize(&self.0)?)
    }
}

fn unknown<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Failure {
    let hint = closest(name, known.clone()).map_or_else(
        || format!("it takes {}", Vec::from_iter(known).join(", ")),
        |it| format!("did you mean {it}?"),
    );
    Failure::parameter(format!("there is no parameter {:?}; {hint}", shorten(name, 60)))
}
