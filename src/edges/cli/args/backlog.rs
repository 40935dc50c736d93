//! The flags of the commands that run a backlog.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{IssueName, Rows};
use crate::events::{AttemptResult, Timestamp, limits};
use crate::processors::SpendBy;

#[derive(Subcommand)]
pub enum AttemptCommand {
    /// Take an issue's lease, or renew it; exit 1 if the attempt may not start or go on
    #[command(
        after_help = "Examples:\n  portent start 42 --persona small\n  portent start 42 --attempt \"$attempt\""
    )]
    Start(Start),
    /// Report how an attempt ended, with the files that git shows it changed
    #[command(
        after_help = "On work that was submitted, it gives the verdict of the review.\n\nExample:\n  portent finish 42 failure --log agent.jsonl --reason 'test_total fails'"
    )]
    Finish(Finish),
    /// Close an issue in Portent, which frees those that it blocks
    #[command(after_help = "The tracker is not changed.\n\nExample:\n  portent close 42")]
    Close(IssueName),
}

#[derive(Args)]
pub struct Next {
    #[command(flatten)]
    pub rows: Rows,
    /// Only issues for this persona, with its chances and costs [default: the one advised for each]
    #[arg(long)]
    pub persona: Option<String>,
    /// Only the most valuable set whose expected costs fit in this
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub budget_usd: Option<f64>,
    /// Take the first one's lease; exit 1 if none is ready, or the budgets have no room
    #[arg(long, conflicts_with_all = ["budget_usd", "limit"])]
    pub claim: bool,
    /// How long that lease lasts [default: the setting plan.lease_seconds]
    #[arg(long, value_name = "SECONDS", requires = "claim")]
    pub lease_seconds: Option<u32>,
}

#[derive(Args)]
pub struct Start {
    #[command(flatten)]
    pub issue: IssueName,
    /// The agent [default: the one advised]
    #[arg(long)]
    pub persona: Option<String>,
    /// The attempt whose lease to renew, or your own id for a new one
    #[arg(long, value_name = "ID")]
    pub attempt: Option<String>,
    /// How long the lease lasts [default: the setting plan.lease_seconds]
    #[arg(long, value_name = "SECONDS")]
    pub lease_seconds: Option<u32>,
}

#[derive(Args)]
pub struct Finish {
    #[command(flatten)]
    pub issue: IssueName,
    /// success, failure, submitted (it awaits review) or inconclusive (nobody failed)
    pub result: AttemptResult,
    /// The attempt [default: the one under way]
    #[arg(long, value_name = "ID")]
    pub attempt: Option<String>,
    /// The agent [default: that of the attempt]
    #[arg(long)]
    pub persona: Option<String>,
    /// Claude Code's or Codex's own log of the attempt, to take the cost from; may be repeated
    #[arg(long, value_name = "FILE")]
    pub log: Vec<PathBuf>,
    /// What it cost in all [default: what its logs come to]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub cost_usd: Option<f64>,
    /// Why it failed; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Vec<String>,
    /// The change that it made, such as pr:12, by which a revert finds it; may be repeated
    #[arg(long, value_name = "ID")]
    pub change: Vec<String>,
    /// The checkout that it worked in [default: the one around this directory]
    #[arg(long, value_name = "DIR")]
    pub checkout: Option<PathBuf>,
    /// The branch or commit that it started from [default: the default branch]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
}

#[derive(Args)]
pub struct Spend {
    /// persona, repo, issue, day, week or month
    #[arg(long, default_value = "persona")]
    pub by: SpendBy,
    /// From this time, or the start of this day in UTC
    #[arg(long, value_name = "TIME", value_parser = Timestamp::of_time_or_day)]
    pub since: Option<Timestamp>,
    /// Up to this time or day, which is left out
    #[arg(long, value_name = "TIME", value_parser = Timestamp::of_time_or_day)]
    pub until: Option<Timestamp>,
    /// Only this persona
    #[arg(long)]
    pub persona: Option<String>,
    /// Print every row as CSV
    #[arg(long, conflicts_with_all = ["json", "limit"])]
    pub csv: bool,
    #[command(flatten)]
    pub rows: Rows,
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount
        .filter(|it| (0.0..=limits::USD).contains(it))
        .ok_or(format!("it must be an amount from 0 to {}", limits::USD))
}
