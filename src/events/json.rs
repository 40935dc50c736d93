//! Events as JSON. Reading is driven by the Avro schema, so both forms have the same fields and
//! defaults. It forgives what has one meaning (letter case, `42` for `"42"`, `null` for absent)
//! and names the field of anything else.

use std::fmt;

use apache_avro::Schema;
use apache_avro::schema::RecordField;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use serde_path_to_error::Track;

use super::{Credential, Event, EventKind, Refusal, derived_id, limits};
use crate::text::{closest, comma_separated, same_word, shorten};

/// The key under which a line of the journal has its credential.
pub(super) const SENT_BY: &str = "sentBy";

/// What to assume where a record is silent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Defaults<'a> {
    pub kind: Option<EventKind>,
    pub workspace: Option<&'a str>,
    pub repo: Option<&'a str>,
}

/// An event, and a warning for each field of the record that it has no place for.
#[derive(Debug)]
pub struct Parsed {
    pub event: Event,
    pub warnings: Vec<String>,
    /// The credential that another journal recorded for it.
    pub sent_by: Option<Credential>,
}

impl From<Event> for Parsed {
    fn from(event: Event) -> Self {
        Self { event, warnings: Vec::new(), sent_by: None }
    }
}

/// Any of Portent's types as one line of JSON.
pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("Portent's types have text keys and cannot fail")
}

impl Event {
    /// One line of JSON, without the fields that are empty.
    pub fn to_json(&self) -> String {
        line(&self.stated_fields())
    }

    /// An id that depends on the content alone. Empty fields are left out and the rest are sorted,
    /// so that adding an optional field to a schema changes no id.
    pub fn content_id(&self) -> String {
        let mut fields = self.stated_fields();
        // These never change, so an export that has them describes the same version as one without.
        if let Self::WorkItem(_) = self {
            fields.retain(|name, _| !["author", "createdAt", "stableId"].contains(&name.as_str()));
            // So does one that has no column for these, since an empty list is left out too.
            if let Some(Value::Array(omitted)) = fields.get_mut("omitted") {
                omitted.retain(|it| it != "assignees" && it != "blockedBy");
            }
            drop_empty(&mut fields);
        }
        fields.sort_keys();
        derived_id(&[line(&fields).as_bytes()])
    }

    pub(super) fn stated_fields(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else {
            unreachable!("an event is a JSON object");
        };
        drop_empty(&mut fields);
        fields.retain(|name, value| name != "ratings" || *value != json!({}));
        fields
    }
}

fn drop_empty(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| {
        value.as_object_mut().into_iter().for_each(drop_empty);
        let entries = value.as_array_mut().into_iter().flatten();
        entries.filter_map(Value::as_object_mut).for_each(drop_empty);
        !value.is_null() && *value != false && value.as_array().is_none_or(|it| !it.is_empty())
    });
}

/// Reads one event. Its limits are checked later, by [`Event::validate`].
pub fn parse(record: &[u8], defaults: Defaults) -> Result<Parsed, Refusal> {
    from_fields(object_fields(record)?, defaults)
}

/// Reads a record that must be a JSON object of at most the size of an event.
pub fn document(record: &[u8]) -> Result<Value, Refusal> {
    if record.len() > limits::RECORD_BYTES {
        return Err(Refusal::too_large());
    }
    Ok(object_fields(record)?.into_iter().collect())
}

fn object_fields(record: &[u8]) -> Result<Vec<(String, Value)>, Refusal> {
    let text = str::from_utf8(record).map_err(|error| {
        let place = error.valid_up_to() + 1;
        Refusal::record(format!("byte {place} is not UTF-8; save the file as UTF-8"))
    })?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(Refusal::record("the record is empty"));
    }
    serde_json::from_str(text).map(|Fields(given)| given).map_err(|_| not_an_object(text))
}

/// An object's fields in order. A map would silently keep one of two with the same name.
struct Fields(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(field) = object.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// Parses a second time, tracking the path, which is too slow to do for every record.
fn not_an_object(text: &str) -> Refusal {
    if text.contains('\0') {
        return Refusal::record(
            "it holds NUL bytes, as UTF-16 or a binary file does; save it as UTF-8",
        );
    }
    if !text.trim_start().starts_with(['{', '[']) {
        let start = shorten(text.trim(), 40);
        return Refusal::record(format!("expected a JSON object, found {start:?}"));
    }
    let (mut deserializer, mut track) = (serde_json::Deserializer::from_str(text), Track::new());
    let parsed =
        Value::deserialize(serde_path_to_error::Deserializer::new(&mut deserializer, &mut track));
    let error = match parsed.and_then(|value| deserializer.end().map(|()| value)) {
        Ok(value) => {
            return Refusal::record(format!("expected a JSON object, found {}", describe(&value)));
        }
        Err(error) => error,
    };
    // The record's own line 1 is not the file's.
    let reason = format!("not valid JSON: {error}").replace("at line 1 column", "at column");
    match track.path().to_string().as_str() {
        "." | "?" => Refusal::record(reason),
        field => Refusal::field(field, reason),
    }
}

pub(super) fn from_fields(
    mut given: Vec<(String, Value)>,
    defaults: Defaults,
) -> Result<Parsed, Refusal> {
    let stated = given.extract_if(.., |(name, _)| name == SENT_BY).last().unwrap_or_default().1;
    let sent_by = serde_json::from_value(stated).map_err(|it| Refusal::field(SENT_BY, it))?;
    let kind = kind_of(&given, defaults)?;
    let mut warnings = Vec::new();
    let conformed = conform_record(kind.codec().fields(), given, defaults, |name| {
        if warnings.len() < 10 {
            warnings.push(unknown_field(kind, name));
        }
    })?;

    let fields =
        || serde::de::value::MapDeserializer::new(conformed.iter().map(|it| (it.0, &it.1)));
    // Tracking the path is too slow to do for every record.
    let event = kind.deserialize_fields(fields()).or_else(|_| {
        let mut track = Track::new();
        let tracked =
            kind.deserialize_fields(serde_path_to_error::Deserializer::new(fields(), &mut track));
        tracked.map_err(|error| Refusal::field(&track.path().to_string(), error))
    })?;
    Ok(Parsed { event, warnings, sent_by })
}

/// The record's fields in the schema's order, with their defaults filled in.
fn conform_record<'a>(
    fields: &'a [RecordField],
    given: impl IntoIterator<Item = (String, Value)>,
    defaults: Defaults,
    mut on_unknown: impl FnMut(&str),
) -> Result<Vec<(&'a str, Value)>, Refusal> {
    let mut values = vec![Value::Null; fields.len()];
    for (name, value) in given {
        let position = (fields.iter().position(|field| field.name == name))
            .or_else(|| fields.iter().position(|field| same_word(&field.name, &name)));
        match position {
            _ if value.is_null() => {}
            Some(at) if values[at].is_null() => values[at] = value,
            Some(at) => return Err(Refusal::field(&fields[at].name, "is given twice")),
            None => on_unknown(&name),
        }
    }
    (fields.iter().zip(values))
        .map(|(field, value)| Ok((field.name.as_str(), conform_field(field, value, defaults)?)))
        .collect()
}

fn kind_of(given: &[(String, Value)], defaults: Defaults) -> Result<EventKind, Refusal> {
    let stated = given.iter().find(|(name, _)| same_word(name, "type"));
    match stated.map_or(&Value::Null, |(_, value)| value) {
        Value::String(word) => word.parse(),
        Value::Null => defaults.kind.ok_or_else(|| {
            let words: Vec<_> = EventKind::ALL.iter().map(|kind| kind.as_str()).collect();
            format!("is required: one of {}", words.join(", "))
        }),
        other => Err(format!("must be text, not {}", describe(other))),
    }
    .map_err(|reason| Refusal::field("type", reason))
}

fn unknown_field(kind: EventKind, name: &str) -> String {
    let known = kind.codec().fields().iter().map(|field| field.name.as_str());
    let hint = closest(name, known).map(|meant| format!("; did you mean {meant:?}?"));
    let name = shorten(name, 60);
    format!("{kind} has no field {name:?}, so it is ignored{}", hint.unwrap_or_default())
}

fn conform_field(field: &RecordField, value: Value, defaults: Defaults) -> Result<Value, Refusal> {
    let is_blank = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
    if value.is_object() && field.custom_attributes.contains_key("json") {
        return Ok(value.to_string().into());
    }
    if field.custom_attributes.contains_key("boolean") {
        let number = value.as_bool().map(|it| f64::from(u8::from(it))).or(value.as_f64());
        let fault = || {
            Refusal::field(
                &field.name,
                format!("must be true, false or a number, not {}", describe(&value)),
            )
        };
        return number.map(Value::from).ok_or_else(fault);
    }
    if let Some(text) = value.as_str().filter(|_| field.custom_attributes.contains_key("commas")) {
        return Ok(comma_separated(text).collect());
    }
    if !is_blank {
        let value =
            if field.custom_attributes.contains_key("files") { file_entries(value) } else { value };
        return conform(&field.schema, value).map_err(|reason| Refusal::field(&field.name, reason));
    }
    let (assumed, remedy) = match field.name.as_str() {
        "workspace" => (defaults.workspace, ""),
        "repo" => (defaults.repo, "; give it in the event or with --repo"),
        _ => (None, ""),
    };
    (assumed.map(Value::from).or_else(|| field.default.clone()))
        .ok_or_else(|| Refusal::field(&field.name, format!("is required{remedy}")))
}

/// A list of paths, or an object of path to action, as a list of entries.
fn file_entries(files: Value) -> Value {
    let entry = |file: Value| if file.is_string() { json!({ "path": file }) } else { file };
    match files {
        Value::Object(pairs) => pairs
            .into_iter()
            .map(|(path, action)| json!({ "path": path, "action": action }))
            .collect(),
        Value::Array(list) => list.into_iter().map(entry).collect(),
        other => other,
    }
}

/// Turns `value` into what `schema` wants, where that takes no guess.
fn conform(schema: &Schema, value: Value) -> Result<Value, String> {
    let number = || match &value {
        Value::String(text) => text.trim().parse().ok().filter(|it: &f64| it.is_finite()),
        other => other.as_f64(),
    };
    let (conformed, wanted) = match (schema, &value) {
        (Schema::Union(optional), _) => return conform(&optional.variants()[1], value),
        (Schema::String | Schema::TimestampMicros, Value::String(_)) => return Ok(value),
        (Schema::Array(array), Value::Array(_)) => return conform_list(&array.items, value),
        (Schema::Record(record), Value::Object(_)) => return conform_entry(&record.fields, value),
        (Schema::Map(map), Value::Object(_)) => return conform_map(&map.types, value),
        (Schema::Record(_) | Schema::Map(_), _) => (None, "an object"),
        (Schema::Array(_), _) => (None, "a list, like [\"a\", \"b\"]"),
        (Schema::TimestampMicros, _) => (None, "a time like \"2026-03-01T09:00:00Z\""),
        (Schema::Double, _) => (number().map(Value::from), "a number"),
        (Schema::Long, _) => {
            let whole = number().filter(|&it| f64::from(it as u32) == it);
            (whole.map(|it| Value::from(it as u32)), "a whole number from 0 to 4294967295")
        }
        (Schema::Boolean, _) => {
            let word = value.as_str().and_then(|it| it.trim().to_lowercase().parse().ok());
            (value.as_bool().or(word).map(Value::Bool), "true or false")
        }
        // Issue numbers and numeric ids.
        (_, Value::Number(whole)) if !whole.is_f64() => (Some(whole.to_string().into()), "text"),
        _ => (None, "text"),
    };
    conformed.ok_or_else(|| format!("must be {wanted}, not {}", describe(&value)))
}

fn conform_entry(fields: &[RecordField], mut entry: Value) -> Result<Value, String> {
    let given = entry.as_object_mut().map(std::mem::take).unwrap_or_default();
    let mut unknown = None;
    let conformed = conform_record(fields, given, Defaults::default(), |name| {
        unknown = Some(format!("has no field {:?}", shorten(name, 60)));
    });
    unknown.map_or(Ok(()), Err)?;
    Ok(conformed.map_err(|fault| fault.to_string())?.into_iter().collect())
}

fn conform_list(item_schema: &Schema, mut list: Value) -> Result<Value, String> {
    let items = list.as_array_mut().map(std::mem::take).unwrap_or_default();
    (items.into_iter().zip(1..))
        .filter(|(item, _)| !item.is_null())
        .map(|(item, nth)| conform(item_schema, item).map_err(|why| format!("entry {nth} {why}")))
        .collect()
}

fn conform_map(value_schema: &Schema, mut map: Value) -> Result<Value, String> {
    let entries = map.as_object_mut().map(std::mem::take).unwrap_or_default();
    (entries.into_iter().filter(|(_, value)| !value.is_null()))
        .map(|(key, value)| match conform(value_schema, value) {
            Ok(value) => Ok((key, value)),
            Err(why) => Err(format!("{:?} {why}", shorten(&key, 60))),
        })
        .collect()
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) => format!("{:?}", shorten(text, 40)),
        scalar => scalar.to_string(),
    }
}
