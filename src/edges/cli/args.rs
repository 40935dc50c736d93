//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::adapters::{DateOrder, Format, Zone};
use crate::events::{FindingSeverity, FindingStatus};
use crate::runtime::topology::DrawingFormat;

/// Tells a team that runs coding agents which issue is safe to hand over, to which agent, when to
/// stop retrying, and what has gone abnormal.
#[derive(Parser)]
#[command(
    name = "portent",
    version,
    after_help = "Example:\n  portent ingest events.jsonl && portent issues"
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Where the data is kept; with --brokers, only a local copy of the projections
    #[arg(
        long,
        global = true,
        value_name = "DIR",
        env = "PORTENT_DATA_DIR",
        default_value = ".portent"
    )]
    pub data_dir: PathBuf,
    /// Keep the log on these Kafka brokers, such as localhost:9092
    #[arg(long, global = true, value_name = "HOSTS", env = "PORTENT_BROKERS")]
    pub brokers: Option<String>,
    /// A TOML config file; its settings seed new workspaces
    #[arg(long, global = true, value_name = "FILE", env = "PORTENT_CONFIG")]
    pub config: Option<PathBuf>,
    /// The workspace to read, or to put events in that name none [default: default]
    #[arg(long, global = true, value_name = "NAME", env = "PORTENT_WORKSPACE")]
    pub workspace: Option<String>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Read issues, outcomes, test reports and other events, and print what follows from them
    #[command(after_help = "Exits 1 if any record was refused; the rest are kept.\n\n\
        Example:\n  gh issue list --json number,title,body,labels,state,updatedAt,url | portent ingest -")]
    Ingest(Ingest),
    /// Run as a service: POST /api/events and GET /health, and with --brokers the input topics
    #[command(
        after_help = "To listen on anything but loopback, set PORTENT_TOKEN to a bearer token.\n\n\
        Example:\n  portent serve --brokers localhost:9092"
    )]
    Serve {
        /// The address and port to listen on
        #[arg(long, value_name = "ADDR", env = "PORTENT_LISTEN", default_value = "127.0.0.1:7878")]
        listen: String,
    },
    /// Show the evidence behind an issue's latest assessment
    #[command(after_help = "Example:\n  portent explain acme/shop#42")]
    Explain {
        /// The issue: ID, or OWNER/NAME#ID
        issue: String,
        #[command(flatten)]
        repo: Repo,
    },
    /// Assess open issues again, as after a scan or once a provider is mended
    #[command(after_help = "Example:\n  portent reassess --all --repo acme/shop")]
    Reassess {
        /// The issues: ID, or OWNER/NAME#ID
        #[arg(value_name = "ISSUE", required_unless_present = "all", conflicts_with = "all")]
        issues: Vec<String>,
        /// Every open issue
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        repo: Repo,
    },
    /// Scan, import, export or query a repository's code graph
    #[command(subcommand)]
    Graph(GraphCommand),
    /// List each persona's level, strengths and weaknesses; or export or import them
    #[command(
        args_conflicts_with_subcommands = true,
        after_help = "Example:\n  portent profiles --persona small"
    )]
    Profiles {
        #[command(flatten)]
        pairs: Pairs,
        #[command(subcommand)]
        command: Option<ProfilesCommand>,
    },
    /// Answer analysis requests on Kafka, as one of a consumer group
    #[command(
        after_help = "Example:\n  portent analyst --brokers localhost:9092 --config portent.toml"
    )]
    Analyst,
    /// Look at or empty the analysts' cache
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print every concern signal, in order
    #[command(after_help = "Example:\n  portent signals --follow")]
    Signals(Follow),
    /// Print every assessment, concern signal and retry advice, in order
    #[command(after_help = "Example:\n  portent outputs --json > outputs.jsonl")]
    Outputs(Follow),
    /// Print the journal; with --json, as events that ingest accepts
    #[command(after_help = "Example:\n  portent log --json | portent ingest --data-dir copy -")]
    Log(Follow),
    /// Print the records that were refused, and why
    #[command(
        after_help = "Example:\n  portent dead-letters --json | jq -r .payload > to-mend.jsonl"
    )]
    DeadLetters(Follow),
    #[command(flatten)]
    Read(Read),
    /// Check, apply or show a workspace's settings
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Rebuild everything from the journal, aside
    #[command(after_help = "Example:\n  portent replay --verify")]
    Replay {
        /// Compare the projections and outputs with the live ones, and exit 1 if they differ
        #[arg(long, required = true)]
        verify: bool,
    },
    /// Create, check or draw the Kafka topics and the processors
    #[command(subcommand)]
    Topology(TopologyCommand),
}

#[derive(Args)]
pub struct Ingest {
    /// Files to read; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The repository of events that name none
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
    /// auto, events, github, jira, linear, roadmap, manual, junit, sarif or csv
    #[arg(long, default_value = "auto", value_parser = super::ingest::format)]
    pub format: Format,
    /// The id of an issue written by hand [default: one made from its text]
    #[arg(long, value_name = "ID")]
    pub issue: Option<String>,
    /// The stage of a test report or a table of values [default: its own name]
    #[arg(long)]
    pub stage: Option<String>,
    /// What a table of values measures [default: value]
    #[arg(long)]
    pub metric: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin or -04:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub time_zone: Option<Zone>,
    /// day-first, month-first or year-first, for a table whose dates all read several ways
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
}

#[derive(Args)]
pub struct Repo {
    /// The repository, where that is not evident
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
}

#[derive(Subcommand)]
pub enum GraphCommand {
    /// Read a checkout, and publish how its graph differs from the stored one
    #[command(
        after_help = "The repository defaults to that of the remote called origin.\n\nExample:\n  portent graph scan ~/src/shop"
    )]
    Scan {
        /// The root of the checkout
        #[arg(default_value = ".")]
        path: PathBuf,
        #[command(flatten)]
        repo: Repo,
    },
    /// Read a .harness/graph directory, with its outcomes
    #[command(after_help = "Example:\n  portent graph import --repo acme/shop .harness/graph")]
    Import {
        /// The directory, or the checkout that holds it
        #[arg(default_value = ".")]
        path: PathBuf,
        #[command(flatten)]
        repo: Repo,
    },
    /// Write a .harness/graph directory, with the outcomes that have an outcomeId
    #[command(after_help = "Example:\n  portent graph export exported/graph")]
    Export {
        /// The directory to write
        path: PathBuf,
        /// Replace a graph that is there
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        repo: Repo,
    },
    /// List what a change could reach, the likeliest first
    #[command(after_help = "Example:\n  portent graph blast-radius src/types.ts")]
    BlastRadius {
        /// Paths, symbols or node ids
        #[arg(required = true, value_name = "SYSTEM")]
        systems: Vec<String>,
        #[command(flatten)]
        rows: Rows,
    },
    /// Summarize each repository's graph
    #[command(after_help = "Example:\n  portent graph stats")]
    Stats(Rows),
}

const PROFILES_FILE: &str = ".harness/specialization-profiles.json";

#[derive(Subcommand)]
pub enum ProfilesCommand {
    /// Write a repository's profiles in Harness's format
    #[command(after_help = "Example:\n  portent profiles export --repo acme/shop")]
    Export {
        /// The file to write; - is standard output
        #[arg(default_value = PROFILES_FILE)]
        file: PathBuf,
        #[command(flatten)]
        repo: Repo,
    },
    /// Read profiles, to stand in wherever a persona has no outcomes yet
    #[command(after_help = "Example:\n  portent profiles import --repo acme/shop")]
    Import {
        /// The file to read; - is standard input
        #[arg(default_value = PROFILES_FILE)]
        file: PathBuf,
        /// The repository that they are of
        #[arg(long, value_name = "OWNER/NAME")]
        repo: String,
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

#[derive(Args)]
pub struct Follow {
    /// Keep printing as more arrive
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Subcommand)]
pub enum Read {
    /// Summarize each workspace
    #[command(after_help = "Example:\n  portent status")]
    Status,
    /// List issues with their latest action, concerns and attempts
    #[command(after_help = "Example:\n  portent issues --repo acme/shop")]
    Issues {
        #[command(flatten)]
        rows: Rows,
        /// Only this issue
        #[arg(long, value_name = "ID")]
        issue: Option<String>,
        /// Only issues that have outcomes but no work item
        #[arg(long)]
        unmatched: bool,
    },
    /// List how often attempts fail, by repository and system
    #[command(after_help = "Example:\n  portent failure-rates --repo acme/shop --system src/auth")]
    FailureRates {
        #[command(flatten)]
        rows: Rows,
        /// Only this system: an id or a path; may be repeated
        #[arg(long)]
        system: Vec<String>,
    },
    /// List each persona's record in the whole workspace
    #[command(after_help = "Example:\n  portent personas")]
    Personas(Limit),
    /// List success rates by persona and system
    #[command(after_help = "Example:\n  portent effectiveness --persona small")]
    Effectiveness(Pairs),
    /// List the systems in which a persona keeps failing
    #[command(after_help = "Example:\n  portent blind-spots --persona small")]
    BlindSpots(Pairs),
    /// List decayed specialization by persona, system and task type
    #[command(
        after_help = "Example:\n  portent specialization --system src/auth --task-type bugfix"
    )]
    Specialization {
        #[command(flatten)]
        pairs: Pairs,
        /// Only this task type, such as bugfix
        #[arg(long, value_name = "TYPE")]
        task_type: Option<String>,
    },
    /// Rank personas for work in some systems
    #[command(after_help = "Example:\n  portent recommend --repo acme/shop --system src/auth")]
    Recommend {
        /// The repository
        #[arg(long, value_name = "OWNER/NAME")]
        repo: String,
        /// A system that the work touches: an id or a path; may be repeated
        #[arg(long, required = true)]
        system: Vec<String>,
        /// A candidate; may be repeated [default: every persona]
        #[arg(long)]
        persona: Vec<String>,
        /// The kind of work, such as bugfix
        #[arg(long, value_name = "TYPE")]
        task_type: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// List what is normal for each metric, and which are abnormal now
    #[command(after_help = "Example:\n  portent baselines --stage build")]
    Baselines {
        #[command(flatten)]
        rows: Rows,
        /// Only this stage
        #[arg(long)]
        stage: Option<String>,
        /// Only this metric
        #[arg(long)]
        metric: Option<String>,
    },
    /// List the tests, jobs and workflows that have failed, the most often first
    #[command(after_help = "Example:\n  portent failures --repo acme/shop")]
    Failures {
        #[command(flatten)]
        rows: Rows,
        /// Only this stage
        #[arg(long)]
        stage: Option<String>,
    },
    /// List findings, the most pressing first
    #[command(
        after_help = "Example:\n  portent findings --repo acme/shop --file src/auth/login.rs"
    )]
    Findings {
        #[command(flatten)]
        rows: Rows,
        /// Only those of this issue
        #[arg(long, value_name = "ID")]
        issue: Option<String>,
        /// Only those in this file
        #[arg(long, value_name = "PATH")]
        file: Option<String>,
        /// Only open, accepted, resolved, dismissed or superseded ones
        #[arg(long)]
        status: Option<FindingStatus>,
        /// Only info, low, medium, high or critical ones
        #[arg(long)]
        severity: Option<FindingSeverity>,
    },
}

#[derive(Args, Default)]
pub struct Limit {
    /// The most rows to print; 0 prints all [default: 30, or all with --json]
    #[arg(long, value_name = "ROWS")]
    pub limit: Option<usize>,
}

#[derive(Args)]
pub struct Rows {
    /// Only this repository
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
    #[command(flatten)]
    pub limit: Limit,
}

#[derive(Args)]
pub struct Pairs {
    #[command(flatten)]
    pub rows: Rows,
    /// Only this system: an id or a path; may be repeated
    #[arg(long)]
    pub system: Vec<String>,
    /// Only this persona; may be repeated
    #[arg(long)]
    pub persona: Vec<String>,
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Make a file's settings the workspace's, from now on; keys left out return to their defaults
    #[command(after_help = "Example:\n  portent config apply portent.toml")]
    Apply(ConfigFile),
    /// Check a config file without applying it
    #[command(after_help = "Example:\n  portent config check portent.toml")]
    Check(ConfigFile),
    /// Print the workspace's settings, as a config file
    #[command(after_help = "Example:\n  portent config show > portent.toml")]
    Show,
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
