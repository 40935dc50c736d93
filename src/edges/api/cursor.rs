//! Cursors as callers have them. Each carries a digest of itself and of its list, since one that was
//! cut short, or that is from another list, would give a wrong page and no error.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::value::RawValue;

use super::parameters::CURSOR;
use super::{Answer, Call, Failure};
use crate::events::{digest, json};
use crate::processors::query::Page;

/// Runs an operation that answers with a page. It sees and gives only the list's own cursors.
pub fn checking(name: &str, call: &Call, run: impl Fn(&Call) -> Answer) -> Answer {
    let list = json::line(&(name, call.workspace, call.arguments.filters()));
    let check = |own: &[u8]| (digest(&[list.as_bytes(), own]) as u64).to_be_bytes();
    let opened = |given: String| {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(given).ok()?;
        let (_, own) = bytes.split_first_chunk().filter(|(stated, own)| **stated == check(own))?;
        String::from_utf8(own.into()).ok()
    };
    let mut arguments = call.arguments.clone();
    if let Some(given) = arguments.get(CURSOR) {
        let fault = "cursor must be the whole nextCursor of a page of this list, with the same filters and order";
        arguments.set(CURSOR, opened(given).ok_or_else(|| Failure::parameter(fault))?);
    }
    let answer = run(&Call { arguments, body: call.body.clone(), ..*call })?;
    let mut page: Page<&RawValue> = serde_json::from_str(&answer)?;
    page.next_cursor = (page.next_cursor.as_ref().map(String::as_bytes))
        .map(|own| BASE64_URL_SAFE_NO_PAD.encode([&check(own), own].concat()));
    Ok(json::line(&page))
}
