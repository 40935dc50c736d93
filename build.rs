//! Turns `schemas/` into the Rust types' Avro encodings, and lets binaries find a shared RocksDB.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

fn main() {
    println!("cargo:rerun-if-changed=schemas");
    println!("cargo:rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo:rerun-if-env-changed=ROCKSDB_STATIC");
    if let (Ok(directory), None) = (env::var("ROCKSDB_LIB_DIR"), env::var_os("ROCKSDB_STATIC")) {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{directory}");
    }

    let mut code = String::new();
    for entry in fs::read_dir("schemas").expect("schemas/ is readable") {
        let path = entry.expect("schemas/ is readable").path();
        if path.extension().is_some_and(|ending| ending == "avsc") {
            let text = fs::read_to_string(&path).expect("a schema is text");
            let schema = serde_json::from_str(&text)
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            wire_type(&schema, &mut code);
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("records.rs"), code).expect("OUT_DIR is writable");
    fs::write(out.join("history.rs"), history()).expect("OUT_DIR is writable");
}

/// A list of the name, the number and the text of each `schemas/history/NAME.NUMBER.avsc`, in order.
fn history() -> String {
    let mut versions = Vec::new();
    for entry in fs::read_dir("schemas/history").expect("schemas/history is readable") {
        let path = entry.expect("schemas/history is readable").path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(stem) = file_name.strip_suffix(".avsc") {
            let (name, number) = (stem.split_once('.'))
                .and_then(|(name, number)| Some((name.to_owned(), number.parse::<u32>().ok()?)))
                .unwrap_or_else(|| panic!("{file_name} is not named NAME.NUMBER.avsc"));
            versions.push((name, number, fs::read_to_string(&path).expect("a schema is text")));
        }
    }
    versions.sort();
    format!("&{versions:?}")
}

/// The Rust type that stands for an Avro type. Each record met on the way adds its code.
fn wire_type(schema: &Value, code: &mut String) -> String {
    match schema {
        Value::String(primitive) => match primitive.as_str() {
            "string" => "String",
            "double" => "f64",
            "long" => "u32",
            "boolean" => "bool",
            "bytes" => "Bytes",
            other => panic!("no Rust type is known for the Avro type {other}"),
        }
        .to_owned(),
        Value::Array(union) if union.len() == 2 && union[0] == "null" => {
            format!("Option<{}>", wire_type(&union[1], code))
        }
        _ if schema["logicalType"] == "timestamp-micros" => "Timestamp".to_owned(),
        _ if schema["type"] == "array" => format!("Vec<{}>", wire_type(&schema["items"], code)),
        _ if schema["type"] == "map" => {
            format!("BTreeMap<String, {}>", wire_type(&schema["values"], code))
        }
        _ => encode_record(schema, code),
    }
}

/// The code compiles only if the struct has exactly these fields, of types that fit.
fn encode_record(record: &Value, code: &mut String) -> String {
    let name = record["name"].as_str().expect("a record has a name");
    assert!(record["doc"].is_string(), "{name} needs a doc");
    let [mut writes, mut skip, mut reads] = [const { String::new() }; 3];
    let fields = record["fields"].as_array().expect("a record has fields");
    for (place, field) in fields.iter().enumerate() {
        let field_name = field["name"].as_str().expect("a field has a name");
        assert!(field["doc"].is_string(), "{name}.{field_name} needs a doc");
        // In Rust the enum variant carries the type.
        if place == 0 && field_name == "type" {
            writeln!(writes, "write_bytes(b{}, bytes);", field["default"]).unwrap();
            skip.push_str("read_str(input)?;");
            continue;
        }
        let (own, wire) = (snake_case(field_name), wire_type(&field["type"], code));
        writeln!(writes, "Carries::<{wire}>::write(&self.{own}, bytes);").unwrap();
        writeln!(reads, "{own}: read_field::<{wire}, _>({field_name:?}, input)?,").unwrap();
    }
    let encoding = format!(
        "impl Carries<{name}> for {name} {{
fn write(&self, bytes: &mut Vec<u8>) {{\n{writes}}}
fn read(input: &mut &[u8]) -> Result<Self, String> {{ {skip} Ok(Self {{\n{reads}}}) }}
}}\n"
    );
    // Several schemas may hold one record.
    if !code.contains(&encoding) {
        code.push_str(&encoding);
    }
    name.to_owned()
}

fn snake_case(camel_case: &str) -> String {
    let mut snake = String::new();
    for letter in camel_case.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
