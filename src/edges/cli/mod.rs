//! The command line.

mod analysts;
mod architecture;
mod args;
mod attempts;
mod background;
mod backlog;
mod backup;
mod call;
mod checkout;
mod columns;
mod config;
mod daemon_config;
mod dead_letters;
mod decide;
mod doctor;
mod erase;
mod evaluate;
mod event_format;
mod explain;
mod files;
mod findings;
mod graph;
mod ingest;
mod ingest_summary;
mod init;
mod inspect;
mod intake;
mod knowledge;
mod learn;
mod manuals;
mod mcp;
mod operate;
mod pipelines;
mod planning;
mod profiles;
mod read_ahead;
mod reassess;
mod recalibrate;
mod rename;
mod repair;
mod replay;
mod report;
mod review;
mod sections;
mod serve;
mod streams;
mod sync;
mod table_layout;
mod tables;
mod target;
mod terminal;
mod topology;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::FromArgMatches;
use tracing_subscriber::EnvFilter;

use crate::events::Choice;
use crate::runtime::{self, Stream};
use args::{Cli, Command, ConfigCommand, ConfigFile, ConfigQuery, Query};
use target::Context;

/// The exit status when the command was given wrongly. 1 is each command's own "no".
const WRONG_USAGE: u8 = 2;
/// The exit status when the store, the broker or the machine failed.
const FAILED: u8 = 3;

/// A mistake in how the command was given.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&args::command().get_matches()).unwrap_or_else(|it| it.exit());
    start_logging(matches!(cli.command, Command::Serve(_) | Command::Analyst));
    match run(cli) {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(if error.is::<Usage>() { WRONG_USAGE } else { FAILED })
        }
    }
}

fn run(Cli { mut global, command }: Cli) -> anyhow::Result<ExitCode> {
    let mut subject = None;
    global.config = global.config.or_else(|| init::config_file(&global.data_dir));
    // These need no config file, or make one.
    let command = match command {
        Command::Init(it) => return init::run(global, it.repo),
        Command::Sample => return manuals::sample(),
        Command::Schemas(arguments) => return manuals::schemas(arguments, global.json),
        Command::Completions { shell } => return manuals::completions(shell),
        Command::Man { directory } => return manuals::man(directory),
        command => command,
    };
    if let Command::Config(
        ConfigCommand::Apply(ConfigFile { file }) | ConfigCommand::Check(ConfigFile { file }),
    ) = &command
    {
        subject = file.clone().or(global.config.clone());
        global.config = global.config.or(subject.clone());
    }
    dispatch(&Context::new(global)?, command, subject)
}

/// `subject` is the config file that the command is about, if any.
fn dispatch(
    context: &Context,
    command: Command,
    subject: Option<std::path::PathBuf>,
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Init(_)
        | Command::Sample
        | Command::Schemas(_)
        | Command::Completions { .. }
        | Command::Man { .. } => {
            unreachable!("it has been run")
        }
        Command::Sync(command) => sync::run(context, command),
        Command::Ingest(arguments) => ingest::run(context, arguments),
        Command::Serve(arguments) => serve::run(context, arguments),
        Command::Attempt(command) => attempts::run(context, command),
        Command::Query(Query::Next(arguments)) => backlog::next(context, arguments),
        Command::Query(Query::Spend(arguments)) => backlog::spend(context, arguments),
        Command::Query(Query::Explain { issue, repo }) => explain::run(context, &issue, repo.repo),
        Command::Query(Query::Inspect(arguments)) => inspect::run(context, arguments),
        Command::Query(Query::Findings(arguments)) => findings::run(context, arguments),
        Command::Query(Query::Knowledge(arguments)) => knowledge::run(context, arguments),
        Command::Query(Query::Planning(command)) => planning::run(context, command),
        Command::Templates { command } => pipelines::templates(context, command),
        Command::Pipeline(command) => pipelines::edit(context, command),
        Command::Review(command) => review::run(context, command),
        Command::Architecture(command) => architecture::run(context, command),
        Command::Config(ConfigCommand::Import { file }) => daemon_config::import(context, &file),
        Command::Embeddings(command) => knowledge::backfill(context, command),
        Command::Dispatch(arguments) => operate::rule(context, arguments, Choice::Dispatch),
        Command::Keep(arguments) => operate::rule(context, arguments, Choice::Keep),
        Command::Undo(arguments) => operate::rule(context, arguments, Choice::Undo),
        Command::Rename { old, new } => rename::run(context, old, new),
        Command::Mcp { repo, persona } => mcp::run(context, repo, persona),
        Command::Reassess { issues, repo, .. } => reassess::run(context, &issues, repo.repo),
        Command::Graph(command) => graph::run(context, command),
        Command::Profiles { pairs, command } => profiles::run(context, pairs, command),
        Command::Anomaly(command) => operate::anomaly(context, command),
        Command::Roster(command) => operate::roster(context, command),
        Command::Analyst => analysts::run(context),
        Command::Cache(command) => analysts::cache(context, command),
        Command::Query(Query::Signals(it)) => streams::print(context, Stream::Signals, it.follow),
        Command::Query(Query::Outputs(it)) => streams::print(context, Stream::Outputs, it.follow),
        Command::Query(Query::Log(it)) => streams::print(context, Stream::Journal, it.follow),
        Command::DeadLetters { follow, command: None } => {
            streams::print(context, Stream::DeadLetters, follow.follow)
        }
        Command::DeadLetters { command: Some(command), .. } => dead_letters::run(context, command),
        Command::Backup { file } => backup::write(context, &file),
        Command::Restore { file } => backup::restore(context, &file),
        Command::Repair { accept_loss } => repair::run(context, accept_loss),
        Command::Erase(arguments) => erase::run(context, arguments),
        Command::Doctor => doctor::run(context),
        Command::Query(Query::Read(read)) => tables::print(context, read),
        Command::Config(ConfigCommand::Apply(_)) => config::apply(context, subject),
        Command::Config(ConfigCommand::Check(_)) => config::check(context, subject),
        Command::Config(ConfigCommand::Query(ConfigQuery::Show { chosen })) => {
            config::show(context, chosen)
        }
        Command::Decide(arguments) => decide::run(context, arguments),
        Command::Label { request, option } => operate::label(context, request, option),
        Command::Query(Query::Evaluate(arguments)) => evaluate::run(context, arguments),
        Command::Recalibrate(arguments) => recalibrate::run(context, arguments),
        Command::Rollback { calibration } => recalibrate::roll_back(context, calibration),
        Command::Replay(arguments) => replay::run(context, arguments),
        Command::Topology(command) => topology::run(context, command),
    }
}

/// A server reports what it does. Other commands speak for themselves, unless `RUST_LOG` asks.
fn start_logging(is_server: bool) {
    let default = match is_server {
        true => "warn,portent=info".to_owned(),
        false => format!("off,portent=warn,{}=info", runtime::PROGRESS),
    };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| default.into());
    // The HTTP client's trace shows the bytes that it sends, and so the keys.
    let filter = ["ureq=warn", "ureq_proto=warn"]
        .iter()
        .flat_map(|it| it.parse())
        .fold(filter, EnvFilter::add_directive);
    let colours = io::stderr().is_terminal() && console::colors_enabled_stderr();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colours)
        .with_target(false)
        .init();
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(runtime::Error::Sink(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// For a command whose exit status is a verdict, which stands whether or not anyone reads on.
fn unless_closed_pipe(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
