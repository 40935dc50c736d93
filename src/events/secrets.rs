//! Masks keys and passwords, since the journal and the dead letters are kept for ever.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::Value;

use super::json::{self, Defaults};
use super::{Event, Refusal};

const MASK: &[u8] = b"[masked]";

/// Secrets that their makers give a prefix, so that they can be found.
const PREFIXED: &str = r"(?: gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,} | glpat-[\w-]{20,}
    | sk-(?:ant|proj|svcacct|admin)-[\w-]{20,} | sk-[A-Za-z0-9]{40,} | [sr]k_live_[A-Za-z0-9]{20,}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | xox[abeprs]-[\w-]{20,} | hooks\.slack\.com/services/[\w/]{30,}
    | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{40,} | hf_[A-Za-z0-9]{30,} | lin_api_[A-Za-z0-9]{30,} | ATATT3[\w=-]{40,}
    | eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,} )";
/// Its lines may be escaped, as in JSON.
const PRIVATE_KEY: &str = r"-----BEGIN\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*-----
    (?: (?:\s|\\+[nr])+ (?:[A-Za-z0-9+/=]{20,} | [A-Za-z-]+:\ [\w,-]+) )+ (?: (?:\s|\\+[nr])+ [A-Za-z0-9+/=]* (?:\s|\\+[nr])* -----END\ [A-Z\ ]*-----)?";
/// Others are known by what comes before them, which stays.
const INTRODUCED: [&str; 4] = [
    r#"(?<header>(?i:authorization) [\\"':=>,\]\ ]+ (?i:bearer|basic|token)\ +) [\w.~+/=-]{12,}"#,
    r#"(?<user>://[\w.%+-]*:) [^\s/@"'\\<>{}$\[] [^\s/"'\\<>{}]{2,} (?<host>@)"#,
    r#"(?<scheme>://) (?<login>[\w-]{12,}) (?<at>@)"#,
    r#"(?<name>(?i:password|passwd|secret|token|api[_-]?key|access[_-]?key|secret[_-]?key) [\\"'\]\ ]*(?:=>|:=|[:=])[\\"'\ ]*)
        (?<value>[\w+/!\#%^&*@~=-] [\w+/!\#%^&*@~=$?|-]{11,}) (?<call>\()?"#,
];

/// It asks for no word boundary, since in Avro or escaped JSON the byte before a text can look like a letter.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    let source = format!("{PREFIXED} | {PRIVATE_KEY} | {}", INTRODUCED.join(" | "));
    RegexBuilder::new(&source)
        .unicode(false)
        .ignore_whitespace(true)
        .build()
        .expect("a valid pattern")
});

/// Whether some bytes, in any of Portent's encodings, are worth a closer look.
pub fn may_be_in(bytes: &[u8]) -> bool {
    SUSPECT.is_match(bytes)
}

pub fn mask(bytes: &[u8]) -> Cow<'_, [u8]> {
    SUSPECT.replace_all(bytes, |found: &Captures| {
        // `token = read_token_from_file` is code, and a secret has digits among its letters.
        let is_mixed =
            |it: &[u8]| it.iter().any(u8::is_ascii_digit) && it.iter().any(u8::is_ascii_alphabetic);
        let candidate = found.name("value").or(found.name("login"));
        if candidate.is_some_and(|it| !is_mixed(it.as_bytes())) || found.name("call").is_some() {
            return found[0].to_vec();
        }
        let part = |name| found.name(name).map_or(&[][..], |it| it.as_bytes());
        [part("header"), part("user"), part("scheme"), part("name"), MASK, part("host"), part("at")]
            .concat()
    })
}

pub fn mask_text(text: &str) -> String {
    String::from_utf8_lossy(&mask(text.as_bytes())).into_owned()
}

fn mask_within(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask_text(text),
        Value::Array(list) => list.iter_mut().for_each(mask_within),
        // Masking would make two ids one, or spoil a vector.
        Value::Object(fields) => (fields.iter_mut())
            .filter(|(key, _)| !["id", "workspace", "vector"].contains(&key.as_str()))
            .for_each(|(_, value)| mask_within(value)),
        _ => {}
    }
}

impl Event {
    /// The event with its secrets masked, if it has any.
    pub(crate) fn masked(&self) -> Result<Option<Self>, Refusal> {
        let (given, mut masked) = (serde_json::json!(self), serde_json::json!(self));
        mask_within(&mut masked);
        (masked != given)
            .then(|| Ok(json::parse(masked.to_string().as_bytes(), Defaults::default())?.event))
            .transpose()
    }
}
