//! The body of a request. That of a write is some of the fields of an event, as its Avro schema has them.

use apache_avro::Schema;
use apache_avro::schema::RecordField;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Failure;
use super::parameters::words;
use crate::events::avro::Codec;
use crate::events::{
    Arm, AttemptResult, EventKind, EvidenceType, FileAction, FindingSeverity, ItemChange,
    ItemField, ItemKind, ScopeKind,
};
use crate::text::{closest, same_word, shorten};

/// The JSON Schema of an object.
#[derive(Clone)]
pub struct Body(Value);

impl Body {
    /// Every field that the route does not supply itself.
    pub fn without(kind: EventKind, supplied: &[&str]) -> Self {
        let is_asked = |it: &&RecordField| {
            !["type", "workspace"].iter().chain(supplied).any(|name| *name == it.name)
        };
        Self(record(
            kind.codec().fields().iter().filter(is_asked).map(|it| (it, it.default.is_none())),
        ))
    }

    pub fn of(kind: EventKind, required: &[&str], optional: &[&str]) -> Self {
        let field = |it: &'static RecordField| {
            let is_required = required.contains(&&*it.name);
            (is_required || optional.contains(&&*it.name)).then_some((it, is_required))
        };
        Self(record(kind.codec().fields().iter().filter_map(field)))
    }

    /// That of a request which is no event.
    pub fn of_type<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        Self(settings.into_generator().root_schema_for::<T>().into())
    }

    /// The same, for a route that can supply one more field.
    pub fn optional(mut self, field: &str) -> Self {
        self.0["required"].as_array_mut().into_iter().for_each(|all| all.retain(|it| it != field));
        self
    }

    pub fn is_required(&self) -> bool {
        self.0["required"].as_array().is_some_and(|it| !it.is_empty())
    }

    pub fn schema(&self) -> Value {
        self.0.clone()
    }

    /// Refuses any other field, which could otherwise overrule the route or the credentials.
    pub fn check(&self, given: &Map<String, Value>) -> Result<(), Failure> {
        let names =
            || self.0["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        let Some(stray) = given.keys().find(|key| !names().any(|name| same_word(name, key))) else {
            return Ok(());
        };
        let hint = match closest(stray, names()) {
            Some(meant) => format!("did you mean {meant}?"),
            None if names().next().is_none() => "this takes none".to_owned(),
            None => format!("the fields are {}", Vec::from_iter(names()).join(", ")),
        };
        Err(Failure::body(format!("there is no field {:?} here; {hint}", shorten(stray, 60))))
    }
}

/// The JSON Schema of a whole event.
pub fn schema_of(kind: EventKind) -> Value {
    let mut schema = record(kind.codec().fields().iter().map(|it| (it, it.default.is_none())));
    schema["properties"]["type"] = json!({ "const": kind });
    schema
}

/// The JSON Schema of any record as Portent writes it, in which an absent value may be null.
pub fn json_schema(codec: &Codec) -> Value {
    let mut schema = written(codec.schema());
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    schema
}

fn written(schema: &Schema) -> Value {
    match schema {
        Schema::Union(it) => json!({ "anyOf": [{ "type": "null" }, written(&it.variants()[1])] }),
        Schema::Array(it) => json!({ "type": "array", "items": written(&it.items) }),
        Schema::Record(record) => {
            let property = |field: &RecordField| {
                let mut schema = written(&field.schema);
                schema["description"] = json!(field.doc);
                (field.name.clone(), schema)
            };
            let required =
                record.fields.iter().filter(|it| it.default.is_none()).map(|it| &it.name);
            json!({
                "title": record.name.name(),
                "description": record.doc,
                "type": "object",
                "properties": Map::from_iter(record.fields.iter().map(property)),
                "required": Vec::from_iter(required),
            })
        }
        plain => of_type("", plain),
    }
}

fn record<'a>(fields: impl Iterator<Item = (&'a RecordField, bool)> + Clone) -> Value {
    let property = |(field, is_required): (&RecordField, bool)| {
        let mut schema = of_type(&field.name, &field.schema);
        schema["description"] = json!(field.doc);
        if is_required && schema["type"] == "string" {
            schema["minLength"] = 1.into();
        }
        (field.name.clone(), schema)
    };
    let required = Vec::from_iter(fields.clone().filter(|it| it.1).map(|it| &it.0.name));
    json!({ "type": "object", "properties": Map::from_iter(fields.map(property)), "required": required, "additionalProperties": false })
}

fn of_type(field: &str, schema: &Schema) -> Value {
    match schema {
        Schema::Union(optional) => of_type(field, &optional.variants()[1]),
        Schema::Array(list) => json!({ "type": "array", "items": of_type(field, &list.items) }),
        Schema::Map(map) => {
            json!({ "type": "object", "additionalProperties": of_type(field, &map.types) })
        }
        Schema::Record(it) => record(it.fields.iter().map(|it| (it, it.default.is_none()))),
        Schema::TimestampMicros => json!({ "type": "string", "format": "date-time" }),
        Schema::Double => json!({ "type": "number" }),
        Schema::Long => json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX }),
        Schema::Boolean => json!({ "type": "boolean" }),
        _ => vocabulary(field).map_or(
            json!({ "type": "string" }),
            |words| json!({ "type": "string", "enum": words }),
        ),
    }
}

/// Avro holds these as plain strings.
fn vocabulary(field: &str) -> Option<Vec<String>> {
    Some(match field {
        "severity" => words::<FindingSeverity>(),
        "result" => words::<AttemptResult>(),
        "arm" => words::<Arm>(),
        "kind" => words::<ItemKind>(),
        "scopeKind" => words::<ScopeKind>(),
        "evidenceType" => words::<EvidenceType>(),
        "action" => words::<FileAction>(),
        "omitted" => words::<ItemField>(),
        "change" => words::<ItemChange>(),
        _ => return None,
    })
}
