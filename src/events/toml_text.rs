//! Reads TOML, with errors of one line that have the line number, the key and the cause.

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::DeTable;

use crate::text::{closest, same_word};

pub fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    deserialize(text, document(text)?)
}

/// Reads only the `wanted` top-level keys, and refuses any that is not `known`.
pub fn parse_toml_keys<T: DeserializeOwned>(
    text: &str,
    wanted: &[&str],
    known: &[&str],
) -> Result<T, String> {
    let mut document = document(text)?;
    if let Some(key) = document.get_ref().keys().find(|key| !known.contains(&&**key.get_ref())) {
        let (line, key) = (line(text, Some(key.span())), key.get_ref());
        return Err(format!("line {line}: {key}: {}", unknown_key(key, known)));
    }
    for key in known.iter().filter(|key| !wanted.contains(key)) {
        document.get_mut().remove(*key);
    }
    deserialize(text, document)
}

fn document(text: &str) -> Result<Spanned<DeTable<'_>>, String> {
    DeTable::parse(text).map_err(|error| {
        format!("line {}: not valid TOML: {}", line(text, error.span()), error.message())
    })
}

fn deserialize<T: DeserializeOwned>(text: &str, document: Spanned<DeTable>) -> Result<T, String> {
    serde_path_to_error::deserialize(toml::Deserializer::from(document)).map_err(|error| {
        let (key, error) = (error.path(), error.inner());
        format!("line {}: {key}: {}", line(text, error.span()), explain(error.message()))
    })
}

fn line(text: &str, span: Option<std::ops::Range<usize>>) -> usize {
    1 + text.bytes().take(span.map_or(0, |span| span.start)).filter(|&byte| byte == b'\n').count()
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to suggest the key meant.
fn explain(message: &str) -> String {
    if !message.starts_with("unknown field") {
        return message.to_owned();
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    unknown_key(quoted.next().unwrap_or_default(), &quoted.collect::<Vec<_>>())
}

fn unknown_key(given: &str, known: &[&str]) -> String {
    let respelled = known.iter().copied().find(|key| same_word(key, given));
    match respelled.or_else(|| closest(given, known.iter().copied())) {
        Some(meant) => format!("unknown key; did you mean {meant}?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}
