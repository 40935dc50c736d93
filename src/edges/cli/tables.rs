//! The commands that read a projection.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::args::{Limit, Pairs, Read, Rows, SeriesFilter};
use super::columns::*;
use super::event_format::text;
use super::explain::with_issue_split;
use super::table_layout::{self, GridColumn};
use super::target::Context;
use super::terminal;
use crate::processors::query::*;
use crate::text::{count, number, percent, shorten};

pub const ROWS_SHOWN: usize = 30;

/// How a field is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Text,
    /// Text, with this in place of nothing.
    TextOr(&'static str),
    /// Text that may be long.
    Title,
    /// A list of a persona's records on systems.
    Records,
    Count,
    /// A count, with this in place of zero.
    CountOr(&'static str),
    Number,
    Percent,
    Score,
    /// To three decimals.
    Loss,
    Dollars,
    /// Dollars that are said to be unknown where there is no figure.
    Cost,
}

/// A heading, the JSON field under it, and how that is shown.
pub type Column = (&'static str, &'static str, Shown);

pub fn print(context: &Context, read: Read) -> Result<ExitCode> {
    let records = |Pairs { rows, system, persona }, task_type| {
        (RecordFilter { repo: rows.repo, system, persona, task_type, min_samples: 0 }, rows.limit)
    };
    match read {
        Read::Status => show(context, ListWorkspaces {}, WORKSPACES, Limit { limit: Some(0) }),
        Read::Issues { rows, issue, status, unmatched, persona, search, sort } => {
            let (repo, issue) = with_issue_split(rows.repo, issue);
            show(
                context,
                ListIssues {
                    repo,
                    issue,
                    status,
                    unmatched,
                    action: None,
                    persona,
                    q: search,
                    sort,
                },
                ISSUES,
                rows.limit,
            )
        }
        Read::FailureRates { rows: Rows { repo, limit }, system } => {
            show(context, ListFailureRates { repo, system }, FAILURE_RATES, limit)
        }
        Read::Personas(Rows { repo, limit }) => {
            show(context, ListPersonas { repo }, PERSONAS, limit)
        }
        Read::Effectiveness(pairs) => {
            let (filter, limit) = records(pairs, None);
            show(context, ListEffectiveness(filter), EFFECTIVENESS, limit)
        }
        Read::BlindSpots(pairs) => {
            let (filter, limit) = records(pairs, None);
            show(context, ListBlindSpots(filter), BLIND_SPOTS, limit)
        }
        Read::Specialization { pairs, task_type } => {
            let (filter, limit) = records(pairs, task_type);
            show(context, ListSpecialization(filter), SPECIALIZATION, limit)
        }
        Read::Recommend { repo, system, persona, task_type, limit } => {
            let filter =
                RecordFilter { repo: Some(repo), system, persona, task_type, min_samples: 0 };
            show(context, ListRecommendations(filter), RECOMMENDATIONS, limit)
        }
        Read::Episodes(SeriesFilter { rows: Rows { repo, limit }, stage, metric }) => {
            show(context, ListEpisodes { repo, stage, metric }, EPISODES, limit)
        }
        Read::Baselines(SeriesFilter { rows: Rows { repo, limit }, stage, metric }) => {
            show(context, ListBaselines { repo, stage, metric, value: None }, BASELINES, limit)
        }
        Read::Decisions { rows: Rows { repo, limit }, decision } => {
            show(context, ListDecisions { repo, decision }, DECISIONS, limit)
        }
        Read::Budgets => show(context, ListBudgets {}, BUDGETS, Limit { limit: Some(0) }),
        Read::Packs => show(context, ListPacks {}, PACKS, Limit::default()),
        Read::Calibrations(limit) => show(context, ListCalibrations {}, CALIBRATIONS, limit),
        Read::Failures { rows: Rows { repo, limit }, stage } => {
            show(context, ListFailures { repo, stage }, FAILED_CHECKS, limit)
        }
        Read::Attention { rows: Rows { repo, limit }, kept } => {
            show(context, ListAttention { repo, kept }, ATTENTION, limit)
        }
    }
}

pub fn show(
    context: &Context,
    query: impl Query,
    columns: &[Column],
    limit: Limit,
) -> Result<ExitCode> {
    let Some(log) = context.open_to_read()? else {
        terminal::note(&context.no_data());
        return Ok(ExitCode::SUCCESS);
    };
    let rows = log.query(&query.of(context.workspace()))?;
    drop(log);
    show_rows(context, columns, &rows, limit)
}

pub fn show_rows(
    context: &Context,
    columns: &[Column],
    rows: &[String],
    Limit { limit }: Limit,
) -> Result<ExitCode> {
    let limit = limit.or((!context.global.json).then_some(ROWS_SHOWN)).filter(|&it| it > 0);
    let (shown, hidden) = rows.split_at(limit.unwrap_or(usize::MAX).min(rows.len()));

    let mut out = BufWriter::new(io::stdout().lock());
    if context.global.json {
        shown.iter().try_for_each(|row| writeln!(out, "{row}"))?;
    } else if shown.is_empty() && columns == ATTENTION {
        terminal::note(
            "No issue here waits for a person. `portent issues` lists all that are known.",
        );
    } else if shown.is_empty() && columns == BUDGETS {
        terminal::note(
            "There is no budget. Set one under [budgets] in the config file, and run `portent config apply`.",
        );
    } else if shown.is_empty() {
        terminal::note(&format!("Nothing in the workspace {:?} matches.", context.workspace()));
    } else {
        let parsed =
            shown.iter().map(|row| serde_json::from_str(row)).collect::<Result<Vec<_>, _>>()?;
        out.write_all(lay_out_columns(columns, &parsed).as_bytes())?;
    }
    out.flush()?;
    if !hidden.is_empty() && !context.global.json {
        terminal::note(&format!("{}; --limit 0 prints all.", count(hidden.len(), "more row")));
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints rows that come from no query: as JSON Lines, or else as a table.
pub fn print_rows(context: &Context, columns: &[Column], rows: &[Value]) -> io::Result<()> {
    let text = match rows {
        [_, ..] if !context.global.json => lay_out_columns(columns, rows),
        _ => rows.iter().map(|row| format!("{row}\n")).collect(),
    };
    io::stdout().write_all(text.as_bytes())
}

pub fn lay_out_columns(columns: &[Column], rows: &[Value]) -> String {
    let columns = columns.iter().map(|&(heading, field, shown)| GridColumn {
        heading,
        cells: rows.iter().map(|row| terminal::plain(&cell(&row[field], shown))).collect(),
        is_text: matches!(shown, Shown::Text | Shown::TextOr(_) | Shown::Title | Shown::Records),
        is_prose: shown == Shown::Title,
    });
    table_layout::lay_out(columns.collect(), terminal::width())
}

pub fn cell(value: &Value, shown: Shown) -> String {
    let figure = value.as_f64().unwrap_or_default();
    match (value, shown) {
        (Value::Null, Shown::TextOr(nothing)) => nothing.to_owned(),
        (Value::Null, Shown::Cost) => "unknown".to_owned(),
        (Value::Null, _) => "-".to_owned(),
        (_, Shown::Records) => {
            let record = |it: &Value| {
                let kind =
                    it["taskType"].as_str().map(|kind| format!("{kind}, ")).unwrap_or_default();
                format!(
                    "{} ({kind}{})",
                    text(&it["system"]),
                    cell(&it["temporalSuccessRate"], Shown::Percent)
                )
            };
            Vec::from_iter(value.as_array().into_iter().flatten().map(record)).join(", ")
        }
        (Value::Array(items), _) => {
            items.iter().map(|it| text(it.get("name").unwrap_or(it))).collect::<Vec<_>>().join(", ")
        }
        (_, Shown::Text | Shown::TextOr(_)) => text(value),
        (_, Shown::Title) => shorten(&text(value), 60).into_owned(),
        (_, Shown::CountOr(none)) if figure == 0.0 => none.to_owned(),
        (_, Shown::Loss) => format!("{figure:.3}"),
        (_, Shown::Count | Shown::CountOr(_)) => indicatif::HumanCount(figure as u64).to_string(),
        (_, Shown::Number) => number(figure),
        (_, Shown::Percent) => percent(figure),
        (_, Shown::Score) => format!("{figure:.2}"),
        (_, Shown::Cost) if figure > 0.0 && figure < 0.005 => "<$0.01".to_owned(),
        (_, Shown::Dollars) if figure < 0.0 => format!("-${:.2}", -figure),
        (_, Shown::Dollars | Shown::Cost) => format!("${figure:.2}"),
    }
}
