//! Masks keys and passwords, since the journal and the dead letters are kept for ever.

mod rules;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::json::{self, Defaults};
use super::{Event, Refusal, derived_id};
use crate::text::same_word;
use rules::Text;
pub use rules::may_be_in;

/// Fields that say which thing an event is about, besides those whose names end in `Id` or `Ids`.
const IDENTIFIERS: &[&str] = &[
    "agent",
    "assignees",
    "author",
    "blockedBy",
    "branch",
    "candidatePersonas",
    "category",
    "cause",
    "commit",
    "evidenceRef",
    "feature",
    "filePath",
    "files",
    "firstPersona",
    "forbids",
    "from",
    "importedFrom",
    "kind",
    "label",
    "labels",
    "linkedItems",
    "metric",
    "model",
    "movedFrom",
    "name",
    "path",
    "paths",
    "persona",
    "personas",
    "removedLabels",
    "removedNodes",
    "repo",
    "revision",
    "rule",
    "scanner",
    "scopeRef",
    "stage",
    "supersededBy",
    "systems",
    "tags",
    "taskType",
    "template",
    "test",
    "to",
    "uses",
];

/// Fields of an event that are left as they are. Redeliveries, labels and credentials are matched
/// against the first three, and a vector is numbers in Base64.
const UNTOUCHED: &[&str] = &["id", "requestId", "workspace", "vector"];

/// In valid JSON: a string, with its colon if it is a key, or a brace.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?<string>"(?:[^"\\]|\\.)*")(?<colon>\s*:)?|[{}]"#).expect("a valid pattern")
});

/// A record in any format. One that is JSON is masked field by field, as an event is.
pub fn mask(bytes: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(bytes) {
        _ if !may_be_in(bytes) => bytes.into(),
        Ok(text) if is_json_object(text) => mask_json(text, UNTOUCHED).into_bytes().into(),
        _ => replace(bytes, 0, Text::Prose).into(),
    }
}

pub fn mask_text(text: &str) -> String {
    String::from_utf8_lossy(&replace(text.as_bytes(), 0, Text::Prose)).into_owned()
}

/// `text` from `start` on, with its secrets masked. What comes before only gives them context.
fn replace(text: &[u8], mut start: usize, kind: Text) -> Vec<u8> {
    let mut masked = Vec::with_capacity(text.len());
    for secret in rules::find(text, kind) {
        if secret.start < start {
            continue;
        }
        masked.extend(&text[start..secret.start]);
        start = secret.end;
        match kind {
            Text::Prose => masked.extend(b"[masked]"),
            // The digest keeps two identifiers apart, and one identifier the same in every event.
            Text::Identifier => {
                masked.extend(format!("[masked-{:.16}]", derived_id(&[&text[secret]])).bytes())
            }
        }
    }
    masked.extend(&text[start..]);
    masked
}

fn is_json_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Changes only the strings that hold a secret, so a dead letter is otherwise as it was sent.
fn mask_json(text: &str, untouched: &[&str]) -> String {
    let (mut key, mut depth) = (String::new(), 0);
    let masked = JSON_TOKEN.replace_all(text, |token: &regex::Captures| {
        let Some(literal) = token.name("string") else {
            depth += if &token[0] == "{" { 1 } else { -1 };
            return token[0].to_owned();
        };
        // Valid JSON can still hold half of a surrogate pair, which is no Rust string.
        let Ok(given) = serde_json::from_str::<String>(literal.as_str()) else {
            return mask_text(&token[0]);
        };
        let colon = token.name("colon").map_or("", |it| it.as_str());
        let masked = if !colon.is_empty() {
            key.clone_from(&given);
            mask_field("name", &given)
        } else if depth == 1 && untouched.iter().any(|it| same_word(it, &key)) {
            given.clone()
        } else {
            mask_field(&key, &given)
        };
        if masked == given { token[0].to_owned() } else { json::line(&masked) + colon }
    });
    masked.into_owned()
}

fn mask_field(key: &str, value: &str) -> String {
    if is_json_object(value) {
        return mask_json(value, &[]);
    }
    let lower = key.to_lowercase();
    let is_identifier = lower.ends_with("id")
        || lower.ends_with("ids")
        || IDENTIFIERS.iter().any(|it| same_word(it, key));
    // With its key before it, the value of a field such as `password` is found like any other.
    let context = format!("{}: `", &key[key.floor_char_boundary(key.len().saturating_sub(64))..]);
    let kind = if is_identifier { Text::Identifier } else { Text::Prose };
    let masked = replace(format!("{context}{value}").as_bytes(), context.len(), kind);
    String::from_utf8_lossy(&masked).into_owned()
}

impl Event {
    /// The event with its secrets masked, if it has any.
    pub(crate) fn masked(&self) -> Result<Option<Self>, Refusal> {
        let given = json::line(self);
        let masked = mask_json(&given, UNTOUCHED);
        (masked != given)
            .then(|| Ok(json::parse(masked.as_bytes(), Defaults::default())?.event))
            .transpose()
    }
}

#[cfg(test)]
mod tests;
