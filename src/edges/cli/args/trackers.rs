//! The flags of `sync`.

use clap::{Args, Subcommand};

use crate::events::Timestamp;

#[derive(Subcommand)]
pub enum SyncCommand {
    /// Pull issues and agents' pull requests, and scan the code after a push
    #[command(after_help = "The token is GH_TOKEN, GITHUB_TOKEN or that of `gh auth login`.\n\n\
        Examples:\n  portent sync github\n  portent sync github acme --watch --label")]
    Github {
        /// Repositories, or the owners of several [default: the remote called origin]
        #[arg(value_name = "OWNER[/NAME]")]
        names: Vec<String>,
        /// One more of those
        #[arg(long, visible_alias = "org", value_name = "OWNER[/NAME]")]
        repo: Vec<String>,
        /// The root of the API, such as https://HOST/api/v3 [default: https://api.github.com]
        #[arg(long, value_name = "URL", env = "GITHUB_API_URL")]
        url: Option<String>,
        /// Fetch and scan no code
        #[arg(long)]
        no_scan: bool,
        #[command(flatten)]
        pass: Pass,
    },
    /// Pull issues from JIRA Cloud or Data Center
    #[command(
        after_help = "The token is JIRA_API_TOKEN. Cloud also needs the JIRA_EMAIL of its account.\n\n\
        Example:\n  portent sync jira CORE --url https://acme.atlassian.net --repo acme/shop"
    )]
    Jira {
        /// The projects' keys [default: all]
        #[arg(value_name = "PROJECT")]
        projects: Vec<String>,
        /// The site
        #[arg(long, value_name = "URL", env = "JIRA_URL")]
        url: Option<String>,
        /// The repository of projects that are not in adapters.repos [default: jira/PROJECT]
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        #[command(flatten)]
        pass: Pass,
    },
    /// Pull issues from Linear
    #[command(
        after_help = "The key is LINEAR_API_KEY.\n\nExample:\n  portent sync linear ENG --repo acme/shop"
    )]
    Linear {
        /// The teams' keys [default: all]
        #[arg(value_name = "TEAM")]
        teams: Vec<String>,
        /// The API [default: https://api.linear.app/graphql]
        #[arg(long, value_name = "URL", env = "LINEAR_API_URL")]
        url: Option<String>,
        /// The repository of teams that are not in adapters.repos [default: linear/TEAM]
        #[arg(long, value_name = "OWNER/NAME")]
        repo: Option<String>,
        #[command(flatten)]
        pass: Pass,
    },
}

#[derive(Args)]
pub struct Pass {
    /// Keep going, until it is stopped
    #[arg(long)]
    pub watch: bool,
    /// The pause between passes
    #[arg(long, value_name = "SECONDS", default_value_t = 60, requires = "watch", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub interval: u64,
    /// Give each open issue its action as a label, such as portent:needs-human
    #[arg(long)]
    pub label: bool,
    /// Leave out what has not changed since this time, or this day in UTC
    #[arg(long, value_name = "TIME", value_parser = Timestamp::of_time_or_day)]
    pub since: Option<Timestamp>,
    /// Read everything again; nothing counts twice
    #[arg(long)]
    pub full: bool,
}
