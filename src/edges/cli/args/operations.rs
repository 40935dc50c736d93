//! The flags of the commands that run and look after a log.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{AnomalyQuery, ConfigQuery, Repo};
use crate::runtime::outbound::keeps_secrets;
use crate::runtime::topology::DrawingFormat;

#[derive(Args)]
pub struct Serve {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", env = "PORTENT_LISTEN", default_value = "127.0.0.1:7878")]
    pub listen: String,
    /// The https:// URL of the proxy before this server, which any --listen but loopback needs; or a loopback URL, if a container publishes the port only there
    #[arg(long, value_name = "URL", env = "PORTENT_PUBLIC_URL", value_parser = encrypted_url)]
    pub public_url: Option<String>,
    /// On Kafka, a name that no other server has and that outlasts the data directory [default: one that is kept there]
    #[arg(long, value_name = "NAME", env = "PORTENT_INSTANCE", value_parser = instance)]
    pub instance: Option<String>,
    /// On Kafka, the https:// URL at which other servers with the same PORTENT_PEER_TOKEN reach this one [default: --public-url, or from --listen]
    #[arg(long, value_name = "URL", env = "PORTENT_ADVERTISE", value_parser = encrypted_url)]
    pub advertise: Option<String>,
}

fn encrypted_url(url: &str) -> Result<String, &'static str> {
    match keeps_secrets(url) && !url.contains(['@', '?', '#']) {
        true => Ok(url.trim_end_matches('/').into()),
        false => Err(
            "it must be a plain URL that starts with https://, or with http:// for loopback, so that no token travels in clear text",
        ),
    }
}

/// What Kafka allows in a `group.instance.id`.
fn instance(name: &str) -> Result<String, &'static str> {
    let is_legal = (1..=200).contains(&name.len())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it));
    is_legal
        .then(|| name.into())
        .ok_or("it must be 1 to 200 letters, digits, dots, hyphens or underscores")
}

#[derive(Subcommand)]
pub enum LettersCommand {
    /// Send dead letters again as they are, once their cause is mended; exit 1 if any is refused again
    #[command(after_help = "Example:\n  portent dead-letters resubmit --all --repo acme/shop")]
    Resubmit {
        #[command(flatten)]
        letters: ChosenLetters,
        /// Also take those that only an operator may send, whoever sent them
        #[arg(long)]
        as_operator: bool,
        /// The repository of those that name none
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
    },
    /// Take dead letters off the list without sending them; they stay in the record
    #[command(after_help = "Example:\n  portent dead-letters dismiss 3fa9")]
    Dismiss(ChosenLetters),
}

#[derive(Args)]
pub struct ChosenLetters {
    /// Their ids, or the start of each
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
    pub ids: Vec<String>,
    /// Every one that is listed
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct SeriesName {
    /// The stage, such as build
    pub stage: String,
    /// The metric, such as duration_seconds
    pub metric: String,
    #[command(flatten)]
    pub repo: Repo,
}

#[derive(Subcommand)]
pub enum AnomalyCommand {
    #[command(flatten)]
    Query(AnomalyQuery),
    /// Say that an anomaly was none, so that such values raise no more
    #[command(after_help = "Example:\n  portent anomaly false-alarm build test_duration")]
    FalseAlarm {
        #[command(flatten)]
        series: SeriesName,
        /// Its number in `portent episodes` [default: the latest]
        #[arg(long, value_name = "NUMBER")]
        episode: Option<u32>,
    },
}

#[derive(Subcommand)]
pub enum RosterCommand {
    /// Make a persona a candidate before it has any outcome, or bring a retired one back
    #[command(after_help = "Example:\n  portent roster add large --cost-usd 2")]
    Add {
        /// Its name, as its outcomes will give it
        persona: String,
        /// What an attempt is expected to cost, until it has reported a cost
        #[arg(long, value_name = "USD")]
        cost_usd: Option<f64>,
    },
    /// Leave a persona out of forecasts and plans
    #[command(after_help = "Example:\n  portent roster retire small")]
    Retire {
        /// Its name
        persona: String,
    },
}

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Count the answers and failures that are kept, and today's spending
    #[command(after_help = "Example:\n  portent cache stats")]
    Stats,
    /// Forget them all; the spending stays counted
    #[command(after_help = "Example:\n  portent cache clear")]
    Clear,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Make a file's settings the workspace's, from now on; keys left out return to their defaults
    #[command(after_help = "Example:\n  portent config apply portent.toml")]
    Apply(ConfigFile),
    /// Check a config file without applying it
    #[command(after_help = "Example:\n  portent config check portent.toml")]
    Check(ConfigFile),
    /// Print the intelligence block of a daemon-config.json as a config file
    #[command(
        after_help = "Example:\n  portent config import .claude/daemon-config.json > imported.toml"
    )]
    Import {
        /// The file to read; - is standard input
        file: PathBuf,
    },
    #[command(flatten)]
    Query(ConfigQuery),
}

#[derive(Args)]
pub struct ConfigFile {
    /// The config file [default: that of --config]
    pub file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum TopologyCommand {
    /// Create the topics that are missing, then check them all
    #[command(after_help = "Example:\n  portent topology apply --brokers localhost:9092")]
    Apply,
    /// Check the topics' partitions, retention and size limit; exit 1 on any problem
    #[command(after_help = "Example:\n  portent topology check --brokers localhost:9092")]
    Check,
    /// Draw the topics, processors and stores
    #[command(
        after_help = "Example:\n  portent topology draw --format dot | dot -Tsvg > topology.svg"
    )]
    Draw {
        /// text, mermaid or dot
        #[arg(long, default_value = "text")]
        format: DrawingFormat,
    },
}

#[derive(Args)]
pub struct Erase {
    /// Each is an id, or OWNER/NAME#ID
    #[arg(required_unless_present = "records", value_name = "ISSUE")]
    pub issues: Vec<String>,
    /// The id of a dead letter, or of a failure, a knowledge item or a finding that names no issue
    #[arg(long = "record", value_name = "ID")]
    pub records: Vec<String>,
    #[command(flatten)]
    pub repo: Repo,
    /// Erase; without it, only show what would go
    #[arg(long)]
    pub yes: bool,
    /// On Kafka, the prefix of the new topics that the log is rewritten to; the old ones are deleted
    #[arg(long, value_name = "PREFIX")]
    pub to_prefix: Option<String>,
}
