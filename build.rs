//! Turns `schemas/` into compile-time checks on the Rust types, and lets binaries find a prebuilt
//! RocksDB.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

fn main() {
    println!("cargo:rerun-if-changed=schemas");
    println!("cargo:rerun-if-env-changed=ROCKSDB_LIB_DIR");
    if let Ok(directory) = env::var("ROCKSDB_LIB_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{directory}");
    }

    let mut checks = String::new();
    for entry in fs::read_dir("schemas").expect("schemas/ is readable") {
        let path = entry.expect("schemas/ is readable").path();
        if path.extension().is_some_and(|ending| ending == "avsc") {
            let text = fs::read_to_string(&path).expect("a schema is text");
            let schema = serde_json::from_str(&text)
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            wire_type(&schema, &mut checks);
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("schema_checks.rs"), checks).expect("OUT_DIR is writable");
}

/// The Rust type that stands for an Avro type. Each record met on the way adds its check.
fn wire_type(schema: &Value, checks: &mut String) -> String {
    match schema {
        Value::String(primitive) => match primitive.as_str() {
            "string" => "String",
            "double" => "f64",
            "long" => "u32",
            "boolean" => "bool",
            "bytes" => "Vec<u8>",
            other => panic!("no Rust type is known for the Avro type {other}"),
        }
        .to_owned(),
        Value::Array(union) => format!("Option<{}>", wire_type(&union[1], checks)),
        _ if schema["logicalType"] == "timestamp-micros" => "Timestamp".to_owned(),
        _ if schema["type"] == "array" => format!("Vec<{}>", wire_type(&schema["items"], checks)),
        _ => check_record(schema, checks),
    }
}

/// Writes a pattern without `..`, which compiles only if the struct has exactly these fields.
fn check_record(record: &Value, checks: &mut String) -> String {
    let name = record["name"].as_str().expect("a record has a name");
    assert!(record["doc"].is_string(), "{name} needs a doc");
    let (mut pattern, mut body) = (String::new(), String::new());
    for field in record["fields"].as_array().expect("a record has fields") {
        let field_name = field["name"].as_str().expect("a field has a name");
        assert!(field["doc"].is_string(), "{name}.{field_name} needs a doc");
        // In Rust the enum variant carries the type.
        if field_name != "type" {
            let binding = snake_case(field_name);
            let wire = wire_type(&field["type"], checks);
            write!(pattern, "{binding}, ").unwrap();
            writeln!(body, "    carries::<{wire}>({binding});").unwrap();
        }
    }
    writeln!(checks, "const _: fn({name}) = |{name} {{ {pattern}}}| {{\n{body}}};").unwrap();
    // Several schemas may hold one record.
    let carries = format!("impl Carries<{name}> for {name} {{}}\n");
    if !checks.contains(&carries) {
        checks.push_str(&carries);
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
