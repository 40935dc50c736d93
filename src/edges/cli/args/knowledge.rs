//! The flags of the commands on findings and repository intelligence.

use clap::{Args, Subcommand};

use super::{Repo, Rows};
use crate::events::{FindingSeverity, FindingStatus, ItemKind, ItemStatus};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Findings {
    #[command(flatten)]
    pub rows: Rows,
    /// Only those of this issue
    #[arg(long, value_name = "ID")]
    pub issue: Option<String>,
    /// Only those in this file
    #[arg(long, value_name = "PATH")]
    pub file: Option<String>,
    /// Only open, accepted, resolved, dismissed or superseded ones
    #[arg(long)]
    pub status: Option<FindingStatus>,
    /// Only info, low, medium, high or critical ones
    #[arg(long)]
    pub severity: Option<FindingSeverity>,
    /// Only those of this category or rule
    #[arg(long)]
    pub category: Option<String>,
    /// The open ones, in the order of the finding_attention decision
    #[arg(long, conflicts_with_all = ["issue", "file", "status"])]
    pub queue: bool,
    /// Print them as SARIF 2.1.0
    #[arg(long, conflicts_with_all = ["queue", "limit"])]
    pub sarif: bool,
    #[command(subcommand)]
    pub command: Option<FindingCommand>,
}

#[derive(Args)]
pub struct FindingName {
    /// The finding, as `portent findings` lists it
    pub id: String,
    #[command(flatten)]
    pub repo: Repo,
}

#[derive(Subcommand)]
pub enum FindingCommand {
    /// Agree that a finding is valid, to be fixed later
    #[command(after_help = "Example:\n  portent findings accept F-12")]
    Accept(FindingName),
    /// Say which issue fixed a finding
    #[command(after_help = "Example:\n  portent findings resolve F-12 --issue 42")]
    Resolve {
        #[command(flatten)]
        finding: FindingName,
        /// The issue that fixed it
        #[arg(long, value_name = "ID")]
        issue: String,
    },
    /// Close a finding unfixed
    #[command(after_help = "Example:\n  portent findings dismiss F-12 --reason 'Test code'")]
    Dismiss {
        #[command(flatten)]
        finding: FindingName,
        /// Why it stays unfixed
        #[arg(long)]
        reason: String,
    },
    /// Say that another finding says the same
    #[command(after_help = "Example:\n  portent findings supersede F-12 --with F-15")]
    Supersede {
        #[command(flatten)]
        finding: FindingName,
        /// The other finding
        #[arg(long, value_name = "ID")]
        with: String,
    },
    /// Make a candidate intelligence item of a finding
    #[command(after_help = "Example:\n  portent findings promote F-12 --kind risk_area")]
    Promote {
        #[command(flatten)]
        finding: FindingName,
        /// What the item records, such as invariant, risk_area or failure_pattern
        #[arg(long)]
        kind: ItemKind,
        /// The lesson, in a line [default: the finding's title]
        #[arg(long)]
        title: Option<String>,
    },
}

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Knowledge {
    #[command(flatten)]
    pub items: Items,
    /// Only those that wait for approval, the proposed and the surest first
    #[arg(long)]
    pub queue: bool,
    #[command(subcommand)]
    pub command: Option<KnowledgeCommand>,
}

#[derive(Args)]
pub struct Items {
    #[command(flatten)]
    pub rows: Rows,
    /// Only this kind, such as invariant or failure_pattern
    #[arg(long)]
    pub kind: Option<ItemKind>,
    /// Only candidate, observed, proposed, approved, dismissed or superseded ones
    #[arg(long)]
    pub status: Option<ItemStatus>,
    /// Only those with this tag
    #[arg(long)]
    pub tag: Option<String>,
}

#[derive(Args)]
pub struct ItemName {
    /// The item, as `portent knowledge` lists it
    pub id: String,
}

#[derive(Subcommand)]
pub enum KnowledgeCommand {
    /// Search by words, and by meaning if an embedding server is configured
    #[command(after_help = "Example:\n  portent knowledge search rounding of totals")]
    Search {
        /// What to search for
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        items: Items,
    },
    /// Show an item with its scopes and evidence
    #[command(after_help = "Example:\n  portent knowledge show 3f1c9a60d2b7e845")]
    Show(ItemName),
    /// Put an item forward, or corroborate the one with this kind and title
    #[command(
        after_help = "Example:\n  portent knowledge add 'Totals are in cents' --kind invariant --repo acme/shop --path src/cart/"
    )]
    Add {
        /// The lesson, in a line
        title: String,
        /// What it records, such as invariant, risk_area or operator_preference
        #[arg(long)]
        kind: ItemKind,
        /// The repository that it is about
        #[arg(long, value_name = "OWNER/NAME")]
        repo: String,
        /// A file that it is about, or with a final slash a directory; may be repeated [default: the whole repository]
        #[arg(long)]
        path: Vec<String>,
        /// The details
        #[arg(long)]
        body: Option<String>,
        /// A word to filter by; may be repeated
        #[arg(long)]
        tag: Vec<String>,
    },
    /// Mark an item as seen repeatedly
    #[command(after_help = "Example:\n  portent knowledge observe 3f1c9a60d2b7e845")]
    Observe(ItemName),
    /// Recommend an item for approval
    #[command(after_help = "Example:\n  portent knowledge propose 3f1c9a60d2b7e845")]
    Propose(ItemName),
    /// Make an item authoritative, so that assessments carry it
    #[command(after_help = "Example:\n  portent knowledge approve 3f1c9a60d2b7e845")]
    Approve {
        #[command(flatten)]
        item: ItemName,
        #[command(flatten)]
        by: By,
    },
    /// Say that an item is wrong or irrelevant
    #[command(
        after_help = "Example:\n  portent knowledge dismiss 3f1c9a60d2b7e845 --reason 'No longer true'"
    )]
    Dismiss {
        #[command(flatten)]
        item: ItemName,
        /// Why
        #[arg(long)]
        reason: String,
    },
    /// Replace an item with another
    #[command(
        after_help = "Example:\n  portent knowledge supersede 3f1c9a60d2b7e845 --with 77b0e41c5a9d2f36"
    )]
    Supersede {
        #[command(flatten)]
        item: ItemName,
        /// The item that replaces it
        #[arg(long, value_name = "ID")]
        with: String,
    },
    /// Fold an item, with its sightings and evidence, into another that says the same
    #[command(
        after_help = "Example:\n  portent knowledge merge 3f1c9a60d2b7e845 --into 77b0e41c5a9d2f36"
    )]
    Merge {
        #[command(flatten)]
        item: ItemName,
        /// The item that stays
        #[arg(long, value_name = "ID")]
        into: String,
    },
}

#[derive(Args)]
pub struct By {
    /// Who says so
    #[arg(long, value_name = "NAME", env = "USER", hide_env_values = true)]
    pub by: Option<String>,
}

#[derive(Args)]
pub struct IssueName {
    /// The issue: ID, or OWNER/NAME#ID
    pub issue: String,
    #[command(flatten)]
    pub repo: Repo,
}

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    pub issue: IssueName,
    /// List its findings
    #[arg(long)]
    pub findings: bool,
    /// Show its retrospective
    #[arg(long, conflicts_with = "findings")]
    pub retrospective: bool,
}

#[derive(Args)]
pub struct Rule {
    #[command(flatten)]
    pub issue: IssueName,
    /// Why
    #[arg(long)]
    pub reason: Option<String>,
    /// The revision that you saw, as `portent explain` gives it; exit 1 if the issue has changed since
    #[arg(long)]
    pub revision: Option<String>,
    #[command(flatten)]
    pub by: By,
}

#[derive(Subcommand)]
pub enum EmbeddingsCommand {
    /// Embed the items that have no vector of the configured model; it resumes where it stopped
    #[command(
        after_help = "Exits 1 if any item failed.\n\nExample:\n  portent embeddings backfill --config portent.toml"
    )]
    Backfill {
        /// Items in one request
        #[arg(long, value_name = "ITEMS", default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..=2048))]
        batch_size: u16,
        /// Stop after this many items [default: no limit]
        #[arg(long, value_name = "ITEMS")]
        limit: Option<usize>,
    },
}
