//! Reads a request. Portent's own reader is driven by Avro schemas, which would make the module
//! several times larger, so this one forgives and refuses the same things by itself.

use serde_json::Value;

use crate::decisions::{DECISION_REQUEST_SCHEMA, DecisionContext, Evidence, Family};
use crate::limits;
use crate::text::{same_word, shorten};

type Result<T> = std::result::Result<T, String>;

pub struct Request {
    pub decision: Family,
    pub context: DecisionContext,
    pub evidence: Vec<Evidence>,
}

impl Request {
    pub fn read(json: &[u8]) -> Result<Self> {
        if json.len() > limits::RECORD_BYTES {
            return Err(format!("it is over the limit of {} MiB", limits::RECORD_BYTES >> 20));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let request: Value =
            serde_json::from_slice(json).map_err(|it| format!("not valid JSON: {it}"))?;
        if request["schema"] != DECISION_REQUEST_SCHEMA {
            return Err(format!("schema: must be {DECISION_REQUEST_SCHEMA}"));
        }
        if !request["context"].is_object() || !request["evidence"].is_array() {
            return Err("it needs an object as context and a list as evidence".into());
        }
        if field(&request, "type", text)?.is_some_and(|it| !same_word(&it, "decision_request")) {
            return Err("type: must be decision_request, or absent".into());
        }
        for key in ["id", "repo", "workspace"] {
            field(&request, key, name)?;
        }
        Ok(Self {
            decision: required(&request, "decision", |it| text(it)?.parse())?,
            context: required(&request, "context", context)?,
            evidence: required(&request, "evidence", |it| list(it, evidence))?,
        })
    }
}

/// Of the context, only what can change an answer with no history is kept. The rest is only checked.
fn context(given: &Value) -> Result<DecisionContext> {
    for key in ["issueId", "stage", "test", "commit", "branch", "findingId", "rule", "repo"] {
        field(given, key, name)?;
    }
    Ok(DecisionContext {
        files: field(given, "files", |it| list(it, path))?
            .into_iter()
            .flatten()
            .flatten()
            .collect(),
        file_path: field(given, "filePath", name)?,
        message: field(given, "message", text)?,
        severity: field(given, "severity", |it| text(it)?.parse())?,
        mode: field(given, "mode", name)?,
        repair_rounds: field(given, "repairRounds", whole_number)?,
        max_repair_rounds: field(given, "maxRepairRounds", whole_number)?,
        ..DecisionContext::default()
    })
}

fn evidence(given: &Value) -> Result<Evidence> {
    let is_known = |key| ["id", "kind", "feature", "value"].iter().any(|it| same_word(it, key));
    let mut entries = given.as_object().ok_or("must be an object")?.iter();
    if let Some((key, _)) = entries.find(|(key, value)| !value.is_null() && !is_known(key)) {
        return Err(format!("has no field {:?}", shorten(key, 60)));
    }
    let value = |it: &Value| {
        let number = it.as_bool().map(|it| f64::from(u8::from(it))).or(it.as_f64());
        number.ok_or("must be true, false or a number".into())
    };
    Ok(Evidence {
        id: required(given, "id", |it| short(text(it)?))?,
        kind: required(given, "kind", |it| short(text(it)?))?,
        feature: required(given, "feature", name)?,
        value: required(given, "value", value)?,
    })
}

/// A key is found in any letter case. A value that is null or blank is absent.
fn field<T>(object: &Value, key: &str, read: impl Fn(&Value) -> Result<T>) -> Result<Option<T>> {
    let entries = object.as_object().into_iter().flatten();
    let mut found = entries.filter(|(own, value)| same_word(own, key) && !value.is_null());
    match (found.next(), found.next()) {
        (_, Some(_)) => Err("is given twice".into()),
        (Some((_, value)), _) if value.as_str().is_none_or(|it| !it.trim().is_empty()) => {
            read(value).map(Some)
        }
        _ => Ok(None),
    }
    .map_err(|reason| format!("{key}: {reason}"))
}

fn required<T>(object: &Value, key: &str, read: impl Fn(&Value) -> Result<T>) -> Result<T> {
    field(object, key, read)?.ok_or_else(|| format!("{key}: is required"))
}

fn list<T>(value: &Value, read: fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    let entries = value.as_array().ok_or("must be a list")?.iter().zip(1_u32..);
    let entries = (entries.filter(|(entry, _)| !entry.is_null()))
        .map(|(entry, nth)| read(entry).map_err(|reason| format!("entry {nth}: {reason}")))
        .collect::<Result<Vec<_>>>()?;
    if entries.len() > limits::LIST_ENTRIES {
        return Err(format!("has over {} entries", limits::LIST_ENTRIES));
    }
    Ok(entries)
}

fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(whole) if !whole.is_f64() => Ok(whole.to_string()),
        _ => Err("must be text".into()),
    }
}

fn short(text: String) -> Result<String> {
    if text.len() > limits::NAME_BYTES {
        return Err(format!("is over {} bytes long", limits::NAME_BYTES));
    }
    Ok(text)
}

fn name(value: &Value) -> Result<String> {
    short(text(value)?.trim().into())
}

/// `None` for a blank one.
fn path(value: &Value) -> Result<Option<String>> {
    let path = name(value)?;
    if path.matches(['/', '\\']).count() > limits::PATH_DEPTH {
        return Err(format!("is more than {} directories deep", limits::PATH_DEPTH));
    }
    Ok(Some(path).filter(|it| !it.is_empty()))
}

fn whole_number(value: &Value) -> Result<u32> {
    let number = value.as_str().map_or(value.as_f64(), |it| it.trim().parse().ok());
    let whole = number.filter(|&it| f64::from(it as u32) == it);
    whole.map(|it| it as u32).ok_or("must be a whole number from 0 to 4294967295".into())
}
