//! The flags of the commands that plan a run.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};

use super::{IssueName, Repo, Rows};
use crate::events::{ModelTier, Timestamp};

#[derive(Subcommand)]
pub enum Planning {
    /// Size an issue: its complexity, risk, chance of success, template, key risks and hints
    #[command(alias = "analyse", after_help = "Example:\n  portent analyze acme/shop#42")]
    Analyze(IssueName),
    /// Say at which stages an issue's next run may fail, and what would prevent that
    #[command(after_help = "Example:\n  portent risk acme/shop#42")]
    Risk(IssueName),
    /// Predict the cost, tokens and iterations of an issue's next run
    #[command(after_help = "Example:\n  portent predict acme/shop#42 --persona large")]
    Predict {
        #[command(flatten)]
        issue: IssueName,
        /// Who runs it [default: the persona that should try next]
        #[arg(long)]
        persona: Option<String>,
        /// The pipeline's template [default: the one that suits the issue]
        #[arg(long)]
        template: Option<String>,
    },
    /// Recommend the model for a stage
    #[command(after_help = "Example:\n  portent model review --complexity 8 --budget-usd 50")]
    Model {
        /// The stage
        #[arg(default_value = "build")]
        stage: String,
        /// From 1 to 10
        #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..=10))]
        complexity: u32,
        /// What is left to spend
        #[arg(long, value_name = "USD", default_value_t = 100.0)]
        budget_usd: f64,
    },
    /// Fit a pipeline to an issue
    #[command(after_help = "Example:\n  portent compose acme/shop#42 --json > pipeline.json")]
    Compose {
        #[command(flatten)]
        issue: IssueName,
        /// The template to start from [default: the one that suits the issue]
        #[arg(long)]
        template: Option<String>,
        /// From 1 to 10 [default: that of `portent analyze`]
        #[arg(long, value_parser = value_parser!(u32).range(1..=10))]
        complexity: Option<u32>,
        /// What is left to spend [default: what is left of the issue's budget]
        #[arg(long, value_name = "USD")]
        budget_usd: Option<f64>,
    },
    /// Print warnings for a stage's instructions, from failures of similar work
    #[command(after_help = "Example:\n  portent prevent acme/shop#42 --stage test >> prompt.txt")]
    Prevent {
        #[command(flatten)]
        issue: IssueName,
        /// The stage
        #[arg(long, default_value = "build")]
        stage: String,
    },
    /// List the patterns of recent failures, or search them
    #[command(after_help = "Example:\n  portent memory connection refused")]
    Memory {
        /// What to search for
        words: Vec<String>,
        /// Only those of this stage
        #[arg(long)]
        stage: Option<String>,
        #[command(flatten)]
        rows: Rows,
    },
    /// Report on seven days of runs, and on what has been learned about pipelines
    #[command(after_help = "Example:\n  portent report --repo acme/shop")]
    Report {
        /// When the week ends [default: now]
        #[arg(long, value_name = "TIME", value_parser = Timestamp::of_time_or_day)]
        until: Option<Timestamp>,
        #[command(flatten)]
        repo: Repo,
    },
}

#[derive(Subcommand)]
pub enum TemplateCommand {
    /// Show a template; with --json, as a file to edit
    #[command(after_help = "Example:\n  portent templates show standard --json > ours.json")]
    Show {
        /// The template
        name: String,
    },
    /// Add a template, or replace one
    #[command(after_help = "Example:\n  portent templates add ours ours.json")]
    Add {
        /// Its name; that of a built-in one overrides it
        name: String,
        #[command(flatten)]
        pipeline: PipelineFile,
    },
    /// Remove a template that was added
    #[command(after_help = "Example:\n  portent templates remove ours")]
    Remove {
        /// The template
        name: String,
    },
}

#[derive(Args)]
pub struct PipelineFile {
    /// A pipeline as JSON; - is standard input
    pub file: PathBuf,
}

#[derive(Subcommand)]
pub enum PipelineCommand {
    /// Check a pipeline's ids and order; exit 1 on any fault
    #[command(after_help = "Example:\n  portent pipeline validate pipeline.json")]
    Validate(PipelineFile),
    /// Print a pipeline with one more stage
    #[command(
        after_help = "Example:\n  portent pipeline insert pipeline.json security_audit --after review"
    )]
    Insert {
        #[command(flatten)]
        pipeline: PipelineFile,
        /// The new stage: an id, or a JSON object
        stage: String,
        /// The stage to put it behind
        #[arg(long, value_name = "STAGE")]
        after: String,
    },
    /// Print a pipeline with cheaper models from one stage on
    #[command(after_help = "Example:\n  portent pipeline downgrade pipeline.json --from test")]
    Downgrade {
        #[command(flatten)]
        pipeline: PipelineFile,
        /// The first stage to change
        #[arg(long, value_name = "STAGE")]
        from: String,
        /// The dearest tier to leave: sonnet or haiku
        #[arg(long, value_name = "TIER", default_value = "sonnet")]
        to: ModelTier,
    },
}
