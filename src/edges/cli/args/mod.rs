//! The commands and their flags.

mod backlog;
mod graphs;
mod help;
mod hindsight;
mod knowledge;
mod operations;
mod pipelines;
mod queries;
mod reviews;
mod trackers;

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand};

pub use backlog::*;
pub use graphs::*;
pub use hindsight::*;
pub use knowledge::*;
pub use operations::*;
pub use pipelines::*;
pub use queries::*;
pub use reviews::*;
pub use trackers::*;

use crate::adapters::{DateOrder, Format, Zone};

/// Tells a team that runs coding agents which issue is safe to hand over, to which agent, when to
/// stop retrying, and what has gone abnormal.
#[derive(Parser)]
#[command(
    name = "portent",
    version,
    after_help = "Example, in a git checkout:\n  portent init && portent sync github && portent next"
)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

/// The command line, in which a group of commands shows its first one's example.
pub fn command() -> clap::Command {
    fn with_an_example(group: clap::Command) -> clap::Command {
        let group = group.mut_subcommands(with_an_example);
        let examples =
            group.get_subcommands().filter_map(|it| it.get_after_help().map(ToString::to_string));
        let example = examples.filter_map(|it| Some(it[it.find("Example")?..].to_owned())).next();
        match example.filter(|_| group.get_after_help().is_none()) {
            Some(example) => group.after_help(example),
            None => group,
        }
    }
    help::grouped(with_an_example(Cli::command()))
}

#[derive(Args, Clone)]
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
    /// A TOML config file; its settings seed new workspaces [default: that of `portent init`]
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
    /// Start in a git checkout: write a config file, scan the code, and learn from the history
    #[command(
        after_help = "It can be run again, and keeps a config file that is there.\n\nExample:\n  portent init"
    )]
    Init(Repo),
    /// Pull issues from GitHub, JIRA or Linear, once or all the time
    #[command(subcommand)]
    Sync(SyncCommand),
    /// Read issues, outcomes, test reports and other events, and print what follows from them
    #[command(after_help = "Exits 1 if any record was refused; the rest are kept.\n\n\
        Example:\n  gh issue list --json number,title,body,labels,state,author,updatedAt,url | portent ingest -")]
    Ingest(Ingest),
    /// Run as a service: the dashboard, the HTTP API and webhooks, and with --brokers the input topics
    #[command(
        after_help = "To listen on anything but loopback, set PORTENT_TOKEN or add [[server.access]] to the config file.\n\n\
        Example:\n  portent serve --brokers localhost:9092"
    )]
    Serve(Serve),
    #[command(flatten)]
    Query(Query),
    #[command(flatten)]
    Attempt(AttemptCommand),
    /// Hand an issue to an agent, whatever its present concerns
    #[command(
        after_help = "It holds until the text changes, a new concern arises or the attempts escalate.\n\nExample:\n  portent dispatch acme/shop#42"
    )]
    Dispatch(Rule),
    /// Keep an issue for a person
    #[command(after_help = "Example:\n  portent keep acme/shop#42 --reason 'Needs a design first'")]
    Keep(Rule),
    /// Take back the latest dispatch or keep of an issue
    #[command(after_help = "Example:\n  portent undo acme/shop#42")]
    Undo(Rule),
    /// Give a repository another name, and keep its history
    #[command(after_help = "Example:\n  portent rename acme/shop acme/store")]
    Rename {
        /// What it has been called
        old: String,
        /// What it is called from now on
        new: String,
    },
    /// List the pipeline templates; or show, add or remove one
    #[command(after_help = "Example:\n  portent templates")]
    Templates {
        #[command(subcommand)]
        command: Option<TemplateCommand>,
    },
    /// Validate or edit a pipeline
    #[command(subcommand)]
    Pipeline(PipelineCommand),
    /// Have a model review a change or patrol the code; exit 1 on a high or critical finding
    #[command(subcommand)]
    Review(ReviewCommand),
    /// Derive, validate and evolve a repository's layers
    #[command(subcommand)]
    Architecture(ArchitectureCommand),
    /// Give intelligence items their vectors, for searches by meaning
    #[command(subcommand)]
    Embeddings(EmbeddingsCommand),
    /// Offer a coding agent tools over the Model Context Protocol, on standard input and output
    #[command(after_help = "Example:\n  portent mcp --repo acme/shop --data-dir /var/lib/portent")]
    Mcp {
        /// The repository of calls that name none
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        /// Tie the agent to this persona, so that it cannot clear what blocks its own work
        #[arg(long)]
        persona: Option<String>,
    },
    /// Answer vg.decision.request.v1 requests, each with one line of JSON
    #[command(
        after_help = "A request that is rejected gets null, and the exit status is then 1.\n\nExample:\n  portent decide examples/decisions.jsonl"
    )]
    Decide(Decide),
    /// Say what the right answer to a recorded decision was
    #[command(after_help = "Example:\n  portent label run-41 unrelated")]
    Label {
        /// The request's id, as `portent decisions` lists it
        request: String,
        /// The option that was right
        option: String,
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
    /// Judge a value against its baseline, or call an alarm false
    #[command(subcommand)]
    Anomaly(AnomalyCommand),
    /// Say which personas exist and which are retired
    #[command(subcommand)]
    Roster(RosterCommand),
    /// Answer analysis requests on Kafka, as one of a consumer group
    #[command(
        after_help = "Example:\n  portent analyst --brokers localhost:9092 --config portent.toml"
    )]
    Analyst,
    /// Look at or empty the analysts' cache
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print the records that were refused, and why; or send them again, or dismiss them
    #[command(
        args_conflicts_with_subcommands = true,
        after_help = "Example:\n  portent dead-letters --json | jq -r .payload > to-mend.jsonl"
    )]
    DeadLetters {
        #[command(flatten)]
        follow: Follow,
        #[command(subcommand)]
        command: Option<LettersCommand>,
    },
    /// Write the journal, the outputs and the dead letters to one file
    #[command(after_help = "Example:\n  portent backup - | zstd > portent.backup.zst")]
    Backup {
        /// The file to write; - is standard output
        file: PathBuf,
    },
    /// Fill an empty log from a backup, embedded or on Kafka
    #[command(
        after_help = "Example, which moves an embedded log to Kafka:\n  portent backup - | portent restore - --brokers localhost:9092 --data-dir copy"
    )]
    Restore {
        /// The file to read; - is standard input
        file: PathBuf,
    },
    /// Recover what can be read of a damaged data directory, and rebuild the projections; exit 1 if that would lose anything
    #[command(
        after_help = "The damaged files are kept, in a folder of the data directory.\n\nExample:\n  portent repair"
    )]
    Repair {
        /// Go on with what is left, though events that were acknowledged are lost
        #[arg(long)]
        accept_loss: bool,
    },
    /// Remove issues' text from all that Portent stores, and keep their counts
    #[command(
        after_help = "It cannot be undone. No server may be running.\n\nExamples:\n  portent erase 7                 # show what would go\n  portent erase 7 acme/shop#9 --yes\n  portent erase 7 --yes --brokers localhost:9092 --to-prefix portent2"
    )]
    Erase(Erase),
    /// Check the data, the broker, the models and whatever else Portent needs; exit 1 on any failure
    #[command(after_help = "Example:\n  portent doctor --config portent.toml")]
    Doctor,
    /// Check, apply or show a workspace's settings
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Run the journal again, aside: to check it, to ask about the past, or to try other settings
    #[command(
        after_help = "Examples:\n  portent replay --verify\n  portent replay --as-of 2026-03-01T09:00:00Z issues\n  portent replay --with stricter.toml"
    )]
    Replay(Replay),
    /// Fit parameters to the journal, and report how each does on events that it was not fitted to
    #[command(after_help = "Example:\n  portent recalibrate --activate")]
    Recalibrate(Recalibrate),
    /// Return to an earlier calibration
    #[command(after_help = "Example:\n  portent rollback")]
    Rollback {
        /// Its id, or unfitted [default: the one before the active one]
        calibration: Option<String>,
    },
    /// Create, check or draw the Kafka topics and the processors
    #[command(subcommand)]
    Topology(TopologyCommand),
    /// Print the events of a small invented history, to try Portent on
    #[command(after_help = "Example:\n  portent sample | portent ingest --data-dir trial -")]
    Sample,
    /// Print the Avro or JSON schemas of events and outputs, one to a line; or one by its name
    #[command(
        after_help = "Examples:\n  portent schemas outcome --format json\n  portent schemas --directory schemas"
    )]
    Schemas(Schemas),
    /// Print a shell's completions
    #[command(
        after_help = "Example:\n  portent completions bash > ~/.local/share/bash-completion/completions/portent"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = "Example:\n  portent man ~/.local/share/man/man1")]
    Man {
        /// The directory to write them to
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
    },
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
    /// The issue that a scan or an agent's log is about, or the id of one written by hand [default: one made from its text]
    #[arg(long, value_name = "ID")]
    pub issue: Option<String>,
    /// Read the files as this persona's own logs, Claude Code's or Codex's, for their cost and tokens
    #[arg(long, requires = "issue", conflicts_with = "format")]
    pub persona: Option<String>,
    /// The attempt that those logs are of [default: the persona's present one]
    #[arg(long, value_name = "ID", requires = "persona")]
    pub attempt: Option<String>,
    /// The stage of a test report or a table of values, or the part that a scan covers [default: its own name]
    #[arg(long)]
    pub stage: Option<String>,
    /// What a table of values measures [default: value]
    #[arg(long)]
    pub metric: Option<String>,
    /// The directory that a scanner ran in, to cut from absolute paths [default: this one]
    #[arg(long, value_name = "DIR")]
    pub root: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin or -04:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub time_zone: Option<Zone>,
    /// day-first, month-first or year-first, for a table whose dates all read several ways
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
}

#[derive(Args)]
pub struct Schemas {
    /// The type of an event or an output, such as work_item [default: all]
    pub name: Option<String>,
    /// The kind of schema
    #[arg(long, default_value = "avro", value_parser = ["avro", "json"])]
    pub format: String,
    /// Write a file for each to this directory
    #[arg(long, value_name = "DIR")]
    pub directory: Option<PathBuf>,
}

#[derive(Args)]
pub struct Decide {
    /// Files of requests; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The repository of requests that name none
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
    /// Add which way each feature pushed and how hard, and whether the pack is fitted
    #[arg(long)]
    pub explain: bool,
    /// Journal the requests, so that they can be labelled and learned from
    #[arg(long)]
    pub record: bool,
}

#[derive(Args)]
pub struct Repo {
    /// The repository, where that is not evident
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
}
