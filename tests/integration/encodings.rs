//! The bytes that producers and consumers in other languages rely on.

use portent::events::OutputKind;
use portent::events::avro::read_single_object;
use portent::events::json::{Defaults, parse};
use serde_json::json;

use crate::support::parse_lines;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|it| format!("{it:02x}")).collect::<Vec<_>>().concat()
}

/// `tests/examples` holds Python, Java and TypeScript to the same file.
#[test]
fn rust_reads_and_writes_each_shared_vector() {
    for vector in parse_lines(include_str!("../vectors/encodings.jsonl")) {
        let (name, digits) = (&vector["name"], vector["hex"].as_str().unwrap());
        let bytes = Vec::from_iter(
            (0..digits.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()),
        );
        let mut written;
        if vector["schema"] == "concern_signal.avsc" {
            let kind = OutputKind::ConcernSignal;
            let signal = kind.read_datum(kind.codec().datum_of(&bytes).unwrap()).unwrap();
            assert_eq!(json!(signal), vector["json"], "{name}");
            written = kind.codec().single_object_header().to_vec();
            signal.write_datum(&mut written);
        } else {
            let event =
                parse(vector["json"].to_string().as_bytes(), Defaults::default()).unwrap().event;
            assert_eq!(read_single_object(&bytes).unwrap(), event, "{name}");
            written = event.to_avro();
        }
        assert_eq!(hex(&written), digits, "{name}");
    }
}
