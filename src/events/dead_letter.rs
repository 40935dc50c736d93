use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::json::Defaults;
use super::{Timestamp, derived_id, limits, secrets, vocabulary};
use crate::text::shorten;

/// Why one record cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Refusal {
    /// The field at fault, if it is one field.
    pub field: Option<String>,
    /// What is wrong.
    pub reason: String,
}

impl Refusal {
    /// A fault in the record as a whole.
    pub fn record(reason: impl fmt::Display) -> Self {
        let reason = shorten(&reason.to_string(), 500).into_owned();
        Self { field: None, reason }
    }

    pub(crate) fn too_large() -> Self {
        Self::record(format!("the record is over the limit of {} MiB", limits::RECORD_BYTES >> 20))
    }

    /// A fault in one field.
    pub fn field(field: &str, reason: impl fmt::Display) -> Self {
        let field = Some(shorten(field, 100).into_owned());
        Self { field, ..Self::record(reason) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.field {
            Some(field) => write!(formatter, "{field}: {}", self.reason),
            None => formatter.write_str(&self.reason),
        }
    }
}

vocabulary! {
    /// How a dead letter's payload is written.
    PayloadEncoding {
        Utf8 = "utf-8",
        Base64 = "base64",
    }
}

/// A refused record, kept so that it can be mended and sent again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub id: String,
    pub time: Timestamp,
    pub source: String,
    pub field: Option<String>,
    pub reason: String,
    pub payload: String,
    pub encoding: PayloadEncoding,
    pub truncated: bool,
    pub workspace: Option<String>,
    pub repo: Option<String>,
}

impl DeadLetter {
    /// As much of an id as a list shows.
    pub(crate) fn short_id(id: &str) -> &str {
        id.get(..8).unwrap_or(id)
    }

    /// Keeps `payload`, which came from `source` and was refused at `time`.
    pub fn new(source: &str, payload: &[u8], refusal: Refusal, time: Timestamp) -> Self {
        // A mask can be longer than the secret that it hides.
        let whole = (payload.len() <= limits::RECORD_BYTES).then(|| secrets::mask(payload));
        let whole = whole.filter(|it| it.len() <= limits::STORED_BYTES);
        let truncated = whole.is_none();
        let kept = &*whole.unwrap_or_else(|| secrets::mask(sample(payload)));
        let (payload, encoding) = match str::from_utf8(kept) {
            Ok(text) if is_fit_for_json(text) => (text.to_owned(), PayloadEncoding::Utf8),
            _ => (BASE64_STANDARD.encode(kept), PayloadEncoding::Base64),
        };
        Self {
            id: derived_id(&[source.as_bytes(), kept]),
            time,
            source: source.to_owned(),
            field: refusal.field,
            reason: secrets::mask_text(&refusal.reason),
            payload,
            encoding,
            truncated,
            workspace: None,
            repo: None,
        }
    }

    /// Notes where the record would have gone, so that it goes there when it is sent again.
    pub fn sent_to(self, Defaults { workspace, repo, .. }: Defaults) -> Self {
        let kept =
            |name: Option<&str>| name.filter(|it| it.len() <= limits::NAME_BYTES).map(Into::into);
        let id = workspace.map(|it| derived_id(&[self.id.as_bytes(), it.as_bytes()]));
        Self { id: id.unwrap_or(self.id), workspace: kept(workspace), repo: kept(repo), ..self }
    }

    /// The record as it was kept.
    pub fn bytes(&self) -> Vec<u8> {
        match self.encoding {
            PayloadEncoding::Utf8 => self.payload.clone().into(),
            PayloadEncoding::Base64 => BASE64_STANDARD.decode(&self.payload).unwrap_or_default(),
        }
    }

    /// One line of JSON, with its `type`.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        enum Tagged<'a> {
            DeadLetter(&'a DeadLetter),
        }
        super::json::line(&Tagged::DeadLetter(self))
    }
}

/// Escapes could make a text outgrow a topic's limit on a message, which Base64 cannot.
fn is_fit_for_json(text: &str) -> bool {
    let escapes = text.bytes().filter(|it| b"\"\\\n\r\t".contains(it)).count();
    text.bytes().all(|byte| byte >= b' ' || matches!(byte, b'\n' | b'\r' | b'\t'))
        && text.len() + escapes <= limits::RECORD_BYTES * 3 / 2
}

/// The start of an oversized record, not cut inside a character.
fn sample(payload: &[u8]) -> &[u8] {
    let start = &payload[..limits::OVERSIZED_SAMPLE_BYTES.min(payload.len())];
    match str::from_utf8(start) {
        Err(error) if error.error_len().is_none() => &start[..error.valid_up_to()],
        _ => start,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_letters_are_whole_and_fit_in_a_message_of_8_mib() {
        for byte in [b'"', b'\n', 1, 0xFF, b'a'] {
            let payload = vec![byte; limits::RECORD_BYTES];
            let letter = DeadLetter::new("a", &payload, Refusal::record("no"), Timestamp(0));
            assert!(letter.to_json().len() < 7 << 20 && letter.bytes() == payload, "{byte}");
        }
    }
}
