//! Avro: the schemas in `schemas/`, and the two ways of framing a datum.

mod datum;
mod foreign;

use std::sync::Once;

use apache_avro::Schema;
use apache_avro::rabin::Rabin;
use apache_avro::schema::RecordField;
use serde_json::Value;

pub(crate) use datum::{Carries, read_str, write_bytes};
pub use foreign::WriterSchema;

use super::{Event, EventKind, Refusal, limits};

/// Opens an Avro single object. The schema's 8-byte fingerprint follows.
const SINGLE_OBJECT_MARKER: [u8; 2] = [0xC3, 0x01];
/// Opens a record framed Confluent's way. The 4-byte schema id follows.
const CONFLUENT_MARKER: u8 = 0;

/// The codec for a file in `schemas/`, built on first use.
macro_rules! codec {
    ($name:literal) => {{
        static CODEC: std::sync::LazyLock<Codec> = std::sync::LazyLock::new(|| {
            Codec::new(include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/schemas/",
                $name,
                ".avsc"
            )))
        });
        &*CODEC
    }};
}
pub(super) use codec;

/// The schema of a dead letter.
pub fn dead_letter_codec() -> &'static Codec {
    codec!("dead_letter")
}

pub(super) fn journal_codec() -> &'static Codec {
    codec!("journal_record")
}

/// One of Portent's own schemas, and the framing of its data.
pub struct Codec {
    text: &'static str,
    schema: &'static Schema,
    header: Vec<u8>,
    /// What the apache-avro crate would write, accepted for the sake of producers that use it.
    crate_header: Vec<u8>,
}

impl Codec {
    pub(super) fn new(text: &'static str) -> Self {
        let valid = "the schemas in schemas/ are valid";
        let schema: &Schema = Box::leak(Box::new(Schema::parse_str(text).expect(valid)));
        let mut plain = serde_json::from_str(text).expect(valid);
        strip_logical_types(&mut plain);
        Self {
            text,
            schema,
            header: single_object_header(&Schema::parse(plain).expect(valid)),
            crate_header: single_object_header(schema),
        }
    }

    /// The schema as it stands in its file.
    pub fn text(&self) -> &'static str {
        self.text
    }

    pub(crate) fn fields(&self) -> &'static [RecordField] {
        match self.schema {
            Schema::Record(record) => &record.fields,
            _ => &[],
        }
    }

    /// The bytes that open a single object of this schema.
    pub fn single_object_header(&self) -> &[u8] {
        &self.header
    }

    /// The datum inside a single object, if it is of this schema.
    pub fn datum_of<'a>(&self, single_object: &'a [u8]) -> Option<&'a [u8]> {
        [&self.header, &self.crate_header]
            .iter()
            .find_map(|it| single_object.strip_prefix(it.as_slice()))
    }

    pub(crate) fn single_object<R: Carries<R>>(&self, record: &R) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(512);
        bytes.extend_from_slice(&self.header);
        record.write(&mut bytes);
        bytes
    }
}

/// Reads a whole datum of one of Portent's own schemas.
pub(crate) fn read<R: Carries<R>>(mut datum: &[u8]) -> Result<R, String> {
    let record = R::read(&mut datum)?;
    expect_end(datum).map(|()| record)
}

fn single_object_header(schema: &Schema) -> Vec<u8> {
    [&SINGLE_OBJECT_MARKER[..], &schema.fingerprint::<Rabin>().bytes].concat()
}

/// The specification's canonical form reduces a timestamp to `"long"`. The crate's leaves
/// `{"type":"long"}`, which gives a fingerprint that no other Avro library knows.
fn strip_logical_types(schema: &mut Value) {
    match schema {
        Value::Object(keys) if keys.contains_key("logicalType") => *schema = schema["type"].take(),
        Value::Object(keys) => keys.values_mut().for_each(strip_logical_types),
        Value::Array(items) => items.iter_mut().for_each(strip_logical_types),
        _ => {}
    }
}

/// Bytes left over are the mark of a wrong schema.
fn expect_end(rest: &[u8]) -> Result<(), String> {
    match rest.len() {
        0 => Ok(()),
        extra => Err(format!("{} after its last field", crate::text::count(extra, "byte"))),
    }
}

/// By default a corrupt length field makes the crate allocate 512 MiB.
fn limit_allocations() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        apache_avro::util::max_allocation_bytes(4 * limits::RECORD_BYTES);
    });
}

/// How a record on a topic is framed, told from its first bytes.
#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    /// An Avro datum after the id of its schema in a registry.
    Confluent { schema_id: u32, datum: &'a [u8] },
    /// An Avro single object.
    SingleObject,
    /// Not Avro, so presumably JSON.
    Plain,
}

impl<'a> Frame<'a> {
    /// Neither marker can open JSON in UTF-8.
    pub fn of(bytes: &'a [u8]) -> Self {
        match *bytes {
            [CONFLUENT_MARKER, a, b, c, d, ref datum @ ..] => {
                Self::Confluent { schema_id: u32::from_be_bytes([a, b, c, d]), datum }
            }
            _ if bytes.starts_with(&SINGLE_OBJECT_MARKER) => Self::SingleObject,
            _ => Self::Plain,
        }
    }
}

/// The bytes that open a record framed Confluent's way.
pub fn confluent_header(schema_id: u32) -> Vec<u8> {
    [&[CONFLUENT_MARKER][..], &schema_id.to_be_bytes()].concat()
}

/// Reads a single object of any event schema.
pub fn read_single_object(bytes: &[u8]) -> Result<Event, Refusal> {
    let (kind, datum) = (EventKind::ALL.iter())
        .find_map(|kind| Some((kind, kind.codec().datum_of(bytes)?)))
        .ok_or_else(|| {
            Refusal::record("its Avro fingerprint is not that of any event schema in schemas/")
        })?;
    kind.read_datum(datum).map_err(not_valid_avro)
}

fn not_valid_avro(cause: String) -> Refusal {
    Refusal::record(format!("not valid Avro for its schema: {cause}"))
}
