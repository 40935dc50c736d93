//! Reads JSON of another system's making. Keys match whatever their case and separators, so that
//! `created_at` and `createdAt` are one, and whatever is absent reads as null.

use serde_json::Value;

use crate::events::{Refusal, Timestamp};
use crate::text::{comma_separated, same_word};

pub trait Fields {
    /// The value at a path of keys joined by dots.
    fn at(&self, path: &str) -> &Value;

    /// Whether the key is there, even as null.
    fn has(&self, key: &str) -> bool;

    /// Text, or a whole number as text.
    fn text(&self, path: &str) -> Option<String> {
        match self.at(path) {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) if !number.is_f64() => Some(number.to_string()),
            // As a data frame writes a column that has a gap.
            Value::Number(number) => number
                .as_f64()
                .filter(|it| it.fract() == 0.0 && it.abs() < 1e15)
                .map(|it| it.to_string()),
            _ => None,
        }
    }

    /// The text at the first of the paths that has any.
    fn first(&self, paths: &[&str]) -> Option<String> {
        paths.iter().find_map(|path| self.text(path).filter(|text| !text.trim().is_empty()))
    }

    fn required(&self, path: &str) -> Result<String, Refusal> {
        self.first(&[path]).ok_or_else(|| Refusal::field(path, "is required, as text"))
    }

    /// Text that may be absent but may not be anything else, which would lose it.
    fn prose(&self, path: &str) -> Result<Option<String>, Refusal> {
        match self.at(path) {
            Value::Array(_) | Value::Object(_) => Err(Refusal::field(path, "must be text")),
            _ => Ok(self.text(path)),
        }
    }

    /// Whether the text at the path is one of the words, in any case.
    fn is(&self, path: &str, words: &[&str]) -> bool {
        self.at(path).as_str().is_some_and(|text| words.iter().any(|word| same_word(word, text)))
    }

    /// The entries of a list, or of a GraphQL connection.
    fn list(&self, path: &str) -> Vec<&Value> {
        let value = self.at(path);
        match (value.as_array().or(value.at("nodes").as_array()), value.at("edges").as_array()) {
            (Some(entries), _) => entries.iter().collect(),
            (_, edges) => edges.into_iter().flatten().map(|edge| edge.at("node")).collect(),
        }
    }

    /// Each entry's text at `inner`, or the entry itself if it is text.
    fn names(&self, path: &str, inner: &str) -> Vec<String> {
        self.list(path).iter().filter_map(|entry| entry.text("").or(entry.text(inner))).collect()
    }

    /// A list of labels, or one text of them with commas.
    fn labels(&self, path: &str) -> Vec<String> {
        let split = |text: String| comma_separated(&text).map(Into::into).collect();
        self.text(path).map_or_else(|| self.names(path, "name"), split)
    }

    /// The time at the first of the paths that has one.
    fn time(&self, paths: &[&str]) -> Result<Option<Timestamp>, Refusal> {
        for path in paths {
            // Go programs, `gh` among them, write the year 1 for no time.
            if let Some(text) = self.first(&[path]).filter(|text| !text.starts_with("0001-")) {
                return super::dates::instant(&text)
                    .map(Some)
                    .map_err(|fault| Refusal::field(path, fault));
            }
        }
        Ok(None)
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        path.split_terminator('.').fold(self, |value, key| {
            let respelled = || value.as_object()?.iter().find(|(name, _)| same_word(name, key));
            value.get(key).or_else(|| Some(respelled()?.1)).unwrap_or(&Value::Null)
        })
    }

    fn has(&self, key: &str) -> bool {
        self.as_object().is_some_and(|object| object.keys().any(|name| same_word(name, key)))
    }
}
