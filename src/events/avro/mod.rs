//! Avro: the schemas in `schemas/`, and the two ways of framing a datum.

mod datum;
mod foreign;
mod versions;

use std::sync::Once;

pub(crate) use datum::{Carries, read_bytes, read_str};
pub use foreign::WriterSchema;
pub use versions::Codec;

use super::{Event, EventKind, OutputKind, Refusal, limits};

/// Opens an Avro single object. The schema's 8-byte fingerprint follows.
const SINGLE_OBJECT_MARKER: [u8; 2] = [0xC3, 0x01];
/// Opens a record framed Confluent's way. The 4-byte schema id follows.
const CONFLUENT_MARKER: u8 = 0;

/// The codec for a file in `schemas/`, built on first use.
macro_rules! codec {
    ($name:literal) => {{
        static CODEC: std::sync::LazyLock<Codec> = std::sync::LazyLock::new(|| {
            let text =
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/", $name, ".avsc"));
            Codec::of($name, text)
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

/// Every schema, with its name.
pub fn codecs() -> Vec<(&'static str, &'static Codec)> {
    let events = EventKind::ALL.iter().map(|it| (it.as_str(), it.codec()));
    let outputs = OutputKind::ALL.iter().map(|it| (it.as_str(), it.codec()));
    let others = [("dead_letter", dead_letter_codec()), ("journal_record", journal_codec())];
    events.chain(outputs).chain(others).collect()
}

/// Reads a whole datum of one of Portent's own schemas.
pub(crate) fn read<R: Carries<R>>(mut datum: &[u8]) -> Result<R, String> {
    let record = R::read(&mut datum)?;
    expect_end(datum).map(|()| record)
}

/// Bytes left over are the mark of a wrong schema.
pub(super) fn expect_end(rest: &[u8]) -> Result<(), String> {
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

/// Reads a single object of any event schema that has been released.
pub fn read_single_object(bytes: &[u8]) -> Result<Event, Refusal> {
    let (kind, datum) = (EventKind::ALL.iter())
        .find_map(|kind| Some((kind, kind.codec().current_datum(bytes)?)))
        .ok_or_else(|| {
            Refusal::record("its Avro fingerprint is not that of any event schema in schemas/")
        })?;
    datum.and_then(|it| kind.read_datum(&it)).map_err(not_valid_avro)
}

fn not_valid_avro(cause: String) -> Refusal {
    Refusal::record(format!("not valid Avro for its schema: {cause}"))
}
