//! The config file: a workspace's settings, and how this process runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::intelligence::{AgentConfig, Intelligence};
use super::server::Server;
use crate::adapters;
use crate::events::settings::{Settings, section};
use crate::events::toml_text::{parse_toml, parse_toml_keys};
use crate::events::vocabulary;

/// A checked config file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    /// Present if the file has any key that affects results.
    #[serde(skip)]
    pub settings: Option<Settings>,
    pub storage: Storage,
    pub kafka: Kafka,
    pub server: Server,
    pub adapters: adapters::Config,
    pub intelligence: Intelligence,
    /// The backends of an orchestrator, from which a provider can be derived.
    pub agent: Option<AgentConfig>,
}

section! {
    /// How much memory the store may use.
    Storage {
        row_cache_mib: u32 = 64,
        block_cache_mib: u32 = 16,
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
        schema_registry_credentials_env: Option<String> = None,
        snapshot_dir: Option<PathBuf> = None,
        snapshot_seconds: u32 = 300,
        stall_seconds: u32 = 60,
        password_env: Option<String> = None,
        client: BTreeMap<String, String> = BTreeMap::new(),
    }
}

impl Config {
    const KEYS: &[&str] = &["storage", "kafka", "server", "adapters", "intelligence", "agent"];

    /// Reads a config file's text. An error names the key, and the line where it can.
    pub fn from_toml(text: &str) -> Result<Self, String> {
        let mut config: Self =
            parse_toml_keys(text, Self::KEYS, &[Settings::KEYS, Self::KEYS].concat())?;
        let mut settings = Settings::from_toml_beside(text, Self::KEYS)?;
        let given: toml::Table = parse_toml(text)?;
        // The core asks for analyses by a setting, so that a replay asks at the same places.
        if given.get("analysis").and_then(|it| it.get("enabled")).is_none() {
            settings.analysis.enabled = config.intelligence.is_on();
        }
        let is_given =
            settings.analysis.enabled || Settings::KEYS.iter().any(|key| given.contains_key(*key));
        config.settings = is_given.then_some(settings);
        config.intelligence.check(config.agent.is_some())?;
        config.server.check()?;
        config.kafka.check().map(|()| config)
    }
}

impl Kafka {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if !(1..=200).contains(&self.topic_prefix.len()) || !self.topic_prefix.chars().all(is_legal)
        {
            return Err(
                "kafka.topic_prefix must be 1 to 200 letters, digits, dots, hyphens or underscores"
                    .into(),
            );
        }
        for (key, value) in [
            ("partitions", self.partitions.map(u32::from)),
            ("replication_factor", self.replication_factor.map(u32::from)),
            ("snapshot_seconds", Some(self.snapshot_seconds)),
            ("stall_seconds", Some(self.stall_seconds)),
        ] {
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
