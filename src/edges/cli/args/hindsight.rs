//! The flags of the commands that replay the journal.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};

use super::{AnomalyQuery, ConfigQuery, Decide, GraphQuery, Pairs, Query};
use crate::events::Timestamp;
use crate::hindsight::Split;
use crate::runtime::Clock;

#[derive(Args)]
#[command(group(ArgGroup::new("purpose").required(true).multiple(true)))]
pub struct Replay {
    /// Compare the projections and outputs with the live ones, and exit 1 if they differ
    #[arg(long, group = "purpose", conflicts_with_all = ["as_of", "with"])]
    pub verify: bool,
    /// Answer the command, or else status, as things stood at this time, or as this day began in UTC
    #[arg(long, value_name = "TIME", group = "purpose", value_parser = Timestamp::of_time_or_day)]
    pub as_of: Option<Timestamp>,
    /// What that time is compared with: arrival, event-time, or auto, which is arrival if anything had arrived by then
    #[arg(long, value_name = "CLOCK", default_value = "auto", requires = "as_of")]
    pub by: Clock,
    /// Use this file's settings throughout; with no command, list the issues that are routed differently
    #[arg(long, value_name = "CONFIG", group = "purpose")]
    pub with: Option<PathBuf>,
    #[command(subcommand)]
    pub query: Option<PastQuery>,
}

#[derive(Subcommand)]
pub enum PastQuery {
    #[command(flatten)]
    Query(Query),
    /// Answer decision requests
    #[command(after_help = "Example:\n  portent replay --as-of 2026-03-01 decide requests.jsonl")]
    Decide(Decide),
    /// List each persona's level, strengths and weaknesses
    #[command(after_help = "Example:\n  portent replay --as-of 2026-03-01 profiles")]
    Profiles(Pairs),
    /// Query or export a code graph
    #[command(subcommand)]
    Graph(GraphQuery),
    /// Judge a value against its baseline
    #[command(subcommand)]
    Anomaly(AnomalyQuery),
    /// Show the settings
    #[command(subcommand)]
    Config(ConfigQuery),
}

#[derive(Args)]
pub struct Recalibrate {
    /// Journal whatever is better, so that it is used from now on
    #[arg(long)]
    pub activate: bool,
    #[command(flatten)]
    pub held_out: HeldOut,
}

#[derive(Args)]
pub struct Evaluate {
    /// Grade these rows of {repo_id, request, label} in place of the journal; - is standard input
    #[arg(value_name = "CORPUS")]
    pub corpus: Vec<PathBuf>,
    /// Only this repository
    #[arg(long, value_name = "OWNER/NAME", conflicts_with = "corpus")]
    pub repo: Option<String>,
    /// Also write a report with reliability diagrams, as one file
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub held_out: HeldOut,
}

#[derive(Args)]
pub struct HeldOut {
    /// How decisions are held out: repository, time, or auto, which is repository if there are enough
    #[arg(long, value_name = "BY", default_value = "auto")]
    pub split: Split,
}
