//! The first page of help, which lists the commands by job.

use clap::Command;
use clap::builder::styling::Style;

/// The handful for every day come first.
const GROUPS: [(&str, &str); 10] = [
    ("Every day", "init sync ingest attention explain serve"),
    ("The backlog", "next start finish close spend budgets"),
    ("Issues and findings", "issues inspect dispatch keep undo reassess findings knowledge"),
    (
        "Agents",
        "personas recommend effectiveness blind-spots specialization failure-rates profiles roster mcp",
    ),
    ("Planning a run", "analyze risk predict model compose prevent templates pipeline report"),
    ("What went wrong", "signals baselines episodes anomaly failures memory"),
    ("Code and models", "graph rename architecture review analyst embeddings cache"),
    (
        "Decisions and learning",
        "decide decisions label packs evaluate recalibrate calibrations rollback",
    ),
    (
        "Operating",
        "status doctor config log outputs dead-letters replay backup restore repair erase topology",
    ),
    ("Help", "sample schemas completions man"),
];

/// Clap lists commands in one column, so the page is drawn from a copy in which they are hidden.
pub fn grouped(command: Command) -> Command {
    let (heading, literal) = (Style::new().bold().underline(), Style::new().bold());
    let width = crate::edges::cli::terminal::width().unwrap_or(100).clamp(40, 100);
    let line = |name: &str| {
        let about = command.find_subcommand(name).and_then(Command::get_about);
        let about = about.map(ToString::to_string).unwrap_or_default();
        let lines = textwrap::wrap(&about, width - 18).join(&format!("\n{:18}", ""));
        format!("  {literal}{name:<16}{literal:#}{lines}\n")
    };
    let group = |(title, names): (&str, &str)| {
        format!("{heading}{title}:{heading:#}\n{}", String::from_iter(names.split(' ').map(line)))
    };
    let groups = GROUPS.map(group).join("\n");
    let page = (command.clone().mut_subcommands(|it| it.hide(true)).disable_help_subcommand(true))
        .override_usage("portent [OPTIONS] <COMMAND>")
        .help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}\n{{all-args}}{{after-help}}"
        ))
        .render_help();
    command.override_help(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let command = crate::edges::cli::args::command();
        let mut all = Vec::from_iter(command.get_subcommands().map(Command::get_name));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|it| it.1.split(' ')));
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all);
    }
}
