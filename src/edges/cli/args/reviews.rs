//! The flags of the commands that review code and guard its architecture.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};

use super::Repo;

#[derive(Args)]
pub struct Checkout {
    /// The root of the checkout [default: that of the one around this directory]
    #[arg(long, value_name = "DIR")]
    pub checkout: Option<PathBuf>,
    /// The repository [default: that of the remote called origin, or the only one known]
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<String>,
}

#[derive(Args)]
pub struct DiffSource {
    /// Take what the working tree changes since it parted from this branch or commit
    #[arg(long, value_name = "REF", default_value = "HEAD")]
    pub base: String,
    /// Take this unified diff instead; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "base")]
    pub diff: Option<PathBuf>,
    #[command(flatten)]
    pub checkout: Checkout,
}

#[derive(Args)]
pub struct Reviewing {
    #[command(flatten)]
    pub source: DiffSource,
    /// The issue that the change is for: ID, or OWNER/NAME#ID
    #[arg(long)]
    pub issue: Option<String>,
    /// What the change is for [default: the issue's title]
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
}

#[derive(Subcommand)]
pub enum ReviewCommand {
    /// Have a model try to break a change; with --fix, mend it and review it again
    #[command(
        after_help = "Example:\n  portent review adversarial --base main --issue 42 --fix ./mend.sh"
    )]
    Adversarial {
        #[command(flatten)]
        change: Reviewing,
        /// A shell command that mends the checkout; it gets the grave findings as JSON on standard input
        #[arg(long, value_name = "COMMAND", env = "PORTENT_FIX_COMMAND")]
        fix: Option<String>,
        /// The most times to run that command
        #[arg(long, value_name = "ROUNDS", env = "ADVERSARIAL_MAX_ROUNDS", default_value_t = 3, value_parser = value_parser!(u32).range(0..=100))]
        max_rounds: u32,
    },
    /// Have three reviewers read a change, and each of their objections answered
    #[command(after_help = "Example:\n  git show | portent review personas --diff - --issue 42")]
    Personas {
        #[command(flatten)]
        change: Reviewing,
        /// The most times to ask for an answer to an objection; 0 asks for none
        #[arg(long, value_name = "ROUNDS", env = "SIMULATION_MAX_ROUNDS", default_value_t = 3, value_parser = value_parser!(u32).range(0..=10))]
        max_rounds: u32,
    },
    /// Have a model read whole files, sampled by how often they change and fail
    #[command(after_help = "Example:\n  portent review patrol --count 10")]
    Patrol {
        /// These very files, from the checkout's root, in place of a sample
        files: Vec<String>,
        /// The size of the sample
        #[arg(long, default_value_t = 5, conflicts_with = "files")]
        count: usize,
        /// One seed gives one sample [default: today's date]
        #[arg(long, conflicts_with = "files")]
        seed: Option<String>,
        #[command(flatten)]
        checkout: Checkout,
    },
    /// Turn the unfixed findings into a strategy
    #[command(
        alias = "synthesise",
        after_help = "Example:\n  portent review synthesize --issue 42"
    )]
    Synthesize {
        /// Only those of this issue: ID, or OWNER/NAME#ID
        #[arg(long)]
        issue: Option<String>,
        #[command(flatten)]
        repo: Repo,
    },
}

#[derive(Subcommand)]
pub enum ArchitectureCommand {
    /// Derive the layers and their directions from the code graph
    #[command(after_help = "Example:\n  portent graph scan && portent architecture build")]
    Build {
        /// Start afresh, though there is an architecture already; the history stays
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        checkout: Checkout,
    },
    /// Show the latest version; with --json, as a file to commit or edit
    #[command(after_help = "Example:\n  portent architecture show --json > architecture.json")]
    Show(Checkout),
    /// List every version, the newest first
    #[command(after_help = "Example:\n  portent architecture history")]
    History(Checkout),
    /// Find a change's forbidden imports and new cycles; exit 1 if there are any
    #[command(
        after_help = "Example:\n  portent architecture validate --base origin/main --file architecture.json"
    )]
    Validate {
        #[command(flatten)]
        source: DiffSource,
        /// Check every import of the checkout, and not for cycles
        #[arg(long, conflicts_with_all = ["base", "diff"])]
        all: bool,
        /// The architecture as JSON, in place of the stored one
        #[arg(long)]
        file: Option<PathBuf>,
        /// Print SARIF 2.1.0
        #[arg(long)]
        sarif: bool,
    },
    /// Record an intended change, as a new version
    #[command(
        after_help = "Example:\n  portent architecture evolve 'Jobs may send mail' --allow jobs:mail"
    )]
    Evolve {
        /// What changes, and why
        summary: String,
        /// The whole of the new version, as JSON
        #[arg(long)]
        file: Option<PathBuf>,
        /// Put a directory or a file in a layer, which may be new; may be repeated
        #[arg(long, value_name = "LAYER:PATH", value_parser = pair)]
        place: Vec<(String, String)>,
        /// Let one layer rest on another; may be repeated
        #[arg(long, value_name = "FROM:TO", value_parser = pair)]
        allow: Vec<(String, String)>,
        /// Keep one layer from importing another; may be repeated
        #[arg(long, value_name = "FROM:TO", value_parser = pair)]
        forbid: Vec<(String, String)>,
        #[command(flatten)]
        checkout: Checkout,
    },
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (first, second) =
        text.split_once(':').ok_or("it must be two names with a colon between them")?;
    Ok((first.trim().into(), second.trim().into()))
}
