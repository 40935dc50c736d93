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

/// Each command prints what it did then, but for the marks of upgrades and what they clear, any fields added since, and
/// what today's rules and defaults decide.
#[track_caller]
pub fn assert_answers(shell: &Shell, answers: &str) {
    assert_answers_but(shell, answers, "");
}

/// As [`assert_answers`], leaving one command out.
#[track_caller]
pub fn assert_answers_but(shell: &Shell, answers: &str, left_out: &str) {
    let marks = crate::upgrades::marks(shell);
    for answer in lines(answers).into_iter().filter(|it| it["command"] != left_out) {
        let (command, expected) =
            (answer["command"].as_str().unwrap(), answer["rows"].as_array().unwrap());
        let (mut rows, mut expected) = (shell.rows(command), expected.clone());
        let is_of_a_mark = |it: &Value| {
            marks.iter().any(|mark| mark["id"] == it["id"] || mark["id"] == it["cause"])
        };
        rows.retain(|it| !is_of_a_mark(it));
        // Only the order within a workspace, or a source of dead letters, is the same on both logs.
        let source = |it: &Value| {
            it["source"].as_str().filter(|_| it["type"] == "dead_letter").map(str::to_owned)
        };
        for list in [&mut rows, &mut expected] {
            list.sort_by_key(|it| {
                let persona =
                    it["persona"].as_str().filter(|_| command == "personas").map(str::to_owned);
                (source(it), it["workspace"].to_string(), persona)
            });
        }
        assert!(!expected.is_empty() && rows.len() == expected.len(), "{command}: {rows:?}");
        for (row, expected) in rows.into_iter().zip(expected) {
            assert_kept(&row, &expected, command);
        }
    }
}

/// The judgements that a rebuild makes anew, and the settings whose defaults the changelog changes.
const DECIDED_ANEW: [(&str, &[&str]); 2] = [
    ("issues", &["action", "overall", "concerns", "needsAttention", "escalation"]),
    ("config", &["unread_text", "trait_variance", "exploration_share"]),
];

#[track_caller]
pub fn assert_kept(found: &Value, expected: &Value, command: &str) {
    let (Some(found), Some(expected)) = (found.as_object(), expected.as_object()) else {
        return assert_eq!(found, expected, "{command}");
    };
    for (name, expected) in expected {
        if !DECIDED_ANEW
            .iter()
            .any(|(own, names)| command.starts_with(own) && names.contains(&&**name))
        {
            assert_kept(&found[name], expected, &format!("{command}: {name}"));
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
