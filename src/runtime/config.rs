//! The config file: a workspace's settings, and how this process runs.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::events::settings::{self, Settings, parse_toml, section};
use crate::events::vocabulary;

/// A checked config file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Present if the file has any section that affects results.
    pub settings: Option<Settings>,
    pub storage: Storage,
    pub kafka: Kafka,
}

section! {
    /// How much memory the store may use.
    Storage {
        row_cache_mib: u32 = 128,
        block_cache_mib: u32 = 64,
    }
}

vocabulary! {
    /// How outputs and dead letters are written to their topics.
    OutputFormat {
        Avro = "avro",
        Json = "json",
    }
}

section! {
    /// How to use Kafka.
    Kafka {
        topic_prefix: String = "portent".to_owned(),
        partitions: Option<u16> = None,
        replication_factor: Option<u16> = None,
        output_format: OutputFormat = OutputFormat::Avro,
        schema_registry: Option<String> = None,
        client: BTreeMap<String, String> = BTreeMap::new(),
    }
}

/// Spelled out because serde cannot both flatten [`Settings`] and refuse unknown keys.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    routing: Option<settings::Routing>,
    complexity: Option<settings::Complexity>,
    signals: Option<settings::Signals>,
    track_record: Option<settings::TrackRecord>,
    plan: Option<settings::Plan>,
    anomalies: Option<settings::Anomalies>,
    storage: Storage,
    kafka: Kafka,
}

impl Config {
    /// Reads a config file's text. An error names the key, and the line where it can.
    pub fn from_toml(text: &str) -> Result<Self, String> {
        let mut file: File = parse_toml(text)?;
        let config =
            Self { settings: file.take_settings(), storage: file.storage, kafka: file.kafka };
        config.settings.as_ref().map_or(Ok(()), Settings::check)?;
        config.kafka.check().map(|()| config)
    }
}

impl File {
    fn take_settings(&mut self) -> Option<Settings> {
        fn take<T: Default>(section: &mut Option<T>, any_given: &mut bool) -> T {
            *any_given |= section.is_some();
            section.take().unwrap_or_default()
        }
        let mut any_given = false;
        let settings = Settings {
            routing: take(&mut self.routing, &mut any_given),
            complexity: take(&mut self.complexity, &mut any_given),
            signals: take(&mut self.signals, &mut any_given),
            track_record: take(&mut self.track_record, &mut any_given),
            plan: take(&mut self.plan, &mut any_given),
            anomalies: take(&mut self.anomalies, &mut any_given),
        };
        any_given.then_some(settings)
    }
}

impl Kafka {
    fn check(&self) -> Result<(), String> {
        let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if !(1..=200).contains(&self.topic_prefix.len()) || !self.topic_prefix.chars().all(is_legal)
        {
            return Err(
                "kafka.topic_prefix must be 1 to 200 letters, digits, dots, hyphens or underscores"
                    .into(),
            );
        }
        for (key, value) in
            [("partitions", self.partitions), ("replication_factor", self.replication_factor)]
        {
            if value == Some(0) {
                return Err(format!("kafka.{key} must be at least 1"));
            }
        }
        let is_http = |url: &String| url.starts_with("http://") || url.starts_with("https://");
        if !self.schema_registry.as_ref().is_none_or(is_http) {
            return Err("kafka.schema_registry must start with http:// or https://".into());
        }
        super::kafka::check_client_properties(&self.client)
    }
}
