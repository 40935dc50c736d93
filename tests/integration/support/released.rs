//! What the first release stored, from `tests/fixtures/format-1`.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::util::Timeout;
use serde_json::Value;

use super::broker::Namespace;
use super::command::Shell;
use super::disk::copy_directory;
use super::events::with;
use super::parse_lines;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

fn lines(name: &str) -> Vec<Value> {
    parse_lines(&std::fs::read_to_string(fixture(name)).unwrap())
}

/// A shell whose data directory is a copy of a fixture.
pub fn shell_with(data: &str) -> Shell {
    let shell = Shell::new();
    copy_directory(&fixture(data), &shell.path(".portent"));
    shell
}

/// What the first release printed for a command.
pub fn answer(answers: &str, command: &str) -> Vec<Value> {
    let found = lines(answers).into_iter().find(|it| it["command"] == command).expect(command);
    found["rows"].as_array().unwrap().clone()
}

/// Each command prints what it did then, but for the marks of upgrades and any fields added since.
#[track_caller]
pub fn assert_answers(shell: &Shell, answers: &str) {
    for answer in lines(answers) {
        let (command, expected) =
            (answer["command"].as_str().unwrap(), answer["rows"].as_array().unwrap());
        let (mut rows, mut expected) = (shell.rows(command), expected.clone());
        rows.retain(|it| it["type"] != "upgrade");
        // Only the order within a workspace, or a source of dead letters, is the same on both logs.
        let source = |it: &Value| {
            it["source"].as_str().filter(|_| it["type"] == "dead_letter").map(str::to_owned)
        };
        for list in [&mut rows, &mut expected] {
            list.sort_by_key(|it| (source(it), it["workspace"].to_string()));
        }
        assert!(!expected.is_empty() && rows.len() == expected.len(), "{command}: {rows:?}");
        for (row, expected) in rows.into_iter().zip(expected) {
            assert_eq!(with(row.clone(), expected), row, "{command}");
        }
    }
}

/// Puts the recorded topics and offsets on the broker, with each journal record at its own offset.
pub fn load_topics(kafka: &Namespace) {
    kafka.shell().text("topology apply");
    kafka.delete_topic("positions");
    let producer: BaseProducer =
        kafka.client().set("transactional.id", &kafka.prefix).create().unwrap();
    producer.init_transactions(Timeout::Never).unwrap();
    let records = lines("every-type/kafka-records.jsonl");
    let (text, number) =
        (|it: &Value| it.as_str().unwrap().to_owned(), |it: &Value| it.as_i64().unwrap());
    // The mark that ends a transaction takes the offset that the recording skips.
    let is_no_gap = |a: &Value, b: &Value| {
        a["topic"] != "journal"
            || b["offset"] == 0
            || number(&b["offset"]) == number(&a["offset"]) + 1
    };
    for run in records.chunk_by(is_no_gap) {
        producer.begin_transaction().unwrap();
        for record in run {
            let headers = record["headers"]
                .as_object()
                .unwrap()
                .iter()
                .fold(OwnedHeaders::new(), |all, (key, value)| {
                    all.insert(Header { key, value: value.as_str() })
                });
            let (topic, payload) = (
                kafka.topic(&text(&record["topic"])),
                BASE64_STANDARD.decode(text(&record["value"])).unwrap(),
            );
            let mut sent = BaseRecord::to(&topic)
                .partition(number(&record["partition"]) as i32)
                .payload(&payload)
                .headers(headers);
            sent.key = record["key"].as_str();
            producer.send(sent).unwrap();
        }
        producer.commit_transaction(Timeout::Never).unwrap();
    }
    let offsets = lines("every-type/kafka-offsets.jsonl");
    for offset in &offsets {
        let place = (
            offset["topic"].as_str().unwrap(),
            number(&offset["partition"]) as i32,
            number(&offset["offset"]),
        );
        kafka.commit(&text(&offset["group"]), &[place]);
    }
}
