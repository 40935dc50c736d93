//! The commands that only read, and so can also be put to a replay.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Evaluate, Findings, Inspect, Knowledge, Next, Planning, Repo, SeriesName, Spend};
use crate::events::{Family, IssueStatus};
use crate::processors::query::IssueOrder;

#[derive(Subcommand)]
pub enum Query {
    /// List the issues that are ready, the most valuable first; or claim the first
    #[command(
        after_help = "Examples:\n  portent next --budget-usd 50\n  portent next --claim --json"
    )]
    Next(Next),
    /// Add up what attempts cost, and what that solved
    #[command(after_help = "Example:\n  portent spend --by week --since 2026-03-01")]
    Spend(Spend),
    /// Show the evidence behind an issue's latest assessment
    #[command(after_help = "Example:\n  portent explain acme/shop#42")]
    Explain {
        /// The issue: ID, or OWNER/NAME#ID
        issue: String,
        #[command(flatten)]
        repo: Repo,
    },
    /// Show an issue's timeline, findings or retrospective
    #[command(after_help = "Example:\n  portent inspect acme/shop#42 --findings")]
    Inspect(Inspect),
    /// List findings, the most pressing first; or accept, resolve, dismiss or promote one
    #[command(
        after_help = "Examples:\n  portent findings --queue\n  portent findings --repo acme/shop --sarif > findings.sarif"
    )]
    Findings(Findings),
    /// List what the repositories have taught; or search it, add to it and approve it
    #[command(after_help = "Example:\n  portent knowledge --queue")]
    Knowledge(Knowledge),
    #[command(flatten)]
    Planning(Planning),
    /// Print every concern signal, in order
    #[command(after_help = "Example:\n  portent signals --follow")]
    Signals(Follow),
    /// Print every assessment, concern signal and retry advice, in order
    #[command(after_help = "Example:\n  portent outputs --json > outputs.jsonl")]
    Outputs(Follow),
    /// Print the journal; with --json, as events that ingest accepts
    #[command(after_help = "Example:\n  portent log --json | portent ingest --data-dir copy -")]
    Log(Follow),
    #[command(flatten)]
    Read(Read),
    /// Grade the forecast and the decisions against what happened, beside naive baselines
    #[command(after_help = "Example:\n  portent evaluate --html report.html")]
    Evaluate(Evaluate),
}

#[derive(Subcommand)]
pub enum GraphQuery {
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

#[derive(Subcommand)]
pub enum AnomalyQuery {
    /// Print normal, warning or critical, and record nothing; exit 1 unless it is normal
    #[command(after_help = "Example:\n  portent anomaly check build test_duration 310")]
    Check {
        #[command(flatten)]
        series: SeriesName,
        /// The value, as if it came next
        #[arg(allow_negative_numbers = true)]
        value: f64,
    },
}

#[derive(Subcommand)]
pub enum ConfigQuery {
    /// Print the workspace's settings, as a config file
    #[command(after_help = "Example:\n  portent config show --chosen > settings.toml")]
    Show {
        /// Only the profile and the keys that were chosen, so that the rest go on following the defaults
        #[arg(long)]
        chosen: bool,
    },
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
    /// List issues with their status, concerns and attempts
    #[command(after_help = "Example:\n  portent issues --repo acme/shop")]
    Issues {
        #[command(flatten)]
        rows: Rows,
        /// Only this issue
        #[arg(long, value_name = "ID")]
        issue: Option<String>,
        /// ready, waiting, blocked, working, in-review, solved or closed
        #[arg(long)]
        status: Option<IssueStatus>,
        /// Only issues that have outcomes but no work item
        #[arg(long)]
        unmatched: bool,
        /// Only issues that this persona has worked on
        #[arg(long)]
        persona: Option<String>,
        /// Only issues whose title or name has each of these words
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
        /// Which come first: newest, oldest, costliest or most-failed
        #[arg(long, value_name = "ORDER", default_value = "newest")]
        sort: IssueOrder,
    },
    /// List the issues that wait for a person, and why
    #[command(after_help = "Example:\n  portent attention")]
    Attention {
        #[command(flatten)]
        rows: Rows,
        /// Those that a person has kept, in their place
        #[arg(long)]
        kept: bool,
    },
    /// List what is spent, reserved and left of each budget
    #[command(after_help = "Example:\n  portent budgets")]
    Budgets,
    /// List how often attempts fail, by repository and system
    #[command(after_help = "Example:\n  portent failure-rates --repo acme/shop --system src/auth")]
    FailureRates {
        #[command(flatten)]
        rows: Rows,
        /// Only this system: an id or a path; may be repeated
        #[arg(long)]
        system: Vec<String>,
    },
    /// List each persona's record, the likeliest to succeed first
    #[command(after_help = "Example:\n  portent personas")]
    Personas(Rows),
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
    Baselines(SeriesFilter),
    /// List every stretch of abnormal values, those that are open first
    #[command(after_help = "Example:\n  portent episodes --stage build")]
    Episodes(SeriesFilter),
    /// List the tests, jobs and workflows that have failed, the most often first
    #[command(after_help = "Example:\n  portent failures --repo acme/shop")]
    Failures {
        #[command(flatten)]
        rows: Rows,
        /// Only this stage
        #[arg(long)]
        stage: Option<String>,
    },
    /// List the journaled decisions with their labels, the newest first
    #[command(after_help = "Example:\n  portent decisions --decision failure_related")]
    Decisions {
        #[command(flatten)]
        rows: Rows,
        /// Only this family
        #[arg(long, value_name = "FAMILY")]
        decision: Option<Family>,
    },
    /// List the active pack of each family of decisions, with its features
    #[command(after_help = "Example:\n  portent packs --json")]
    Packs,
    /// List the calibrations, and which is active
    #[command(after_help = "Example:\n  portent calibrations")]
    Calibrations(Limit),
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

#[derive(Args)]
pub struct SeriesFilter {
    #[command(flatten)]
    pub rows: Rows,
    /// Only this stage
    #[arg(long)]
    pub stage: Option<String>,
    /// Only this metric
    #[arg(long)]
    pub metric: Option<String>,
}
