//! The commands that read a projection.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::args::{Limit, Pairs, Read, Rows};
use super::columns::columns;
use super::event_format::text;
use super::explain::with_issue_split;
use super::table_layout::{self, GridColumn};
use super::target::Context;
use super::terminal;
use crate::processors::query::{Filter, View};
use crate::text::{count, number, percent, shorten};

const ROWS_SHOWN: usize = 30;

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
}

/// A heading, the JSON field under it, and how that is shown.
pub type Column = (&'static str, &'static str, Shown);

pub fn print(context: &Context, read: Read) -> Result<ExitCode> {
    show(context, question(read))
}

pub fn show(context: &Context, (view, filter, limit): (View, Filter, Limit)) -> Result<ExitCode> {
    let Some(log) = context.open_to_read()? else {
        terminal::note(&context.no_data());
        return Ok(ExitCode::SUCCESS);
    };
    let rows = log.query(&context.query(view, filter))?;
    drop(log);
    show_rows(context, view, &rows, limit)
}

pub fn show_rows(
    context: &Context,
    view: View,
    rows: &[String],
    Limit { limit }: Limit,
) -> Result<ExitCode> {
    let limit = limit.or((!context.global.json).then_some(ROWS_SHOWN)).filter(|&it| it > 0);
    let (shown, hidden) = rows.split_at(limit.unwrap_or(usize::MAX).min(rows.len()));

    let mut out = BufWriter::new(io::stdout().lock());
    if context.global.json {
        shown.iter().try_for_each(|row| writeln!(out, "{row}"))?;
    } else if shown.is_empty() && view == View::Attention {
        terminal::note(
            "No issue here waits for a person. `portent issues` lists all that are known.",
        );
    } else if shown.is_empty() {
        terminal::note(&format!("Nothing in the workspace {:?} matches.", context.workspace()));
    } else {
        let parsed =
            shown.iter().map(|row| serde_json::from_str(row)).collect::<Result<Vec<_>, _>>()?;
        out.write_all(lay_out(view, &parsed).as_bytes())?;
    }
    out.flush()?;
    if !hidden.is_empty() && !context.global.json {
        terminal::note(&format!("{}; --limit 0 prints all.", count(hidden.len(), "more row")));
    }
    Ok(ExitCode::SUCCESS)
}

fn question(read: Read) -> (View, Filter, Limit) {
    let of_rows = |view, Rows { repo, limit }, filter| (view, Filter { repo, ..filter }, limit);
    let of_pairs = |view, Pairs { rows, system, persona }, task_type| {
        of_rows(
            view,
            rows,
            Filter { systems: system, personas: persona, task_type, ..Filter::default() },
        )
    };
    let all = Filter::default();
    match read {
        Read::Status => (View::Workspaces, all, Limit { limit: Some(0) }),
        Read::Issues { rows, issue, unmatched } => (
            View::Issues,
            with_issue_split(Filter { repo: rows.repo, issue, unmatched, ..all }),
            rows.limit,
        ),
        Read::FailureRates { rows, system } => {
            of_rows(View::FailureRates, rows, Filter { systems: system, ..all })
        }
        Read::Personas(limit) => (View::Personas, all, limit),
        Read::Effectiveness(pairs) => of_pairs(View::Effectiveness, pairs, None),
        Read::BlindSpots(pairs) => of_pairs(View::BlindSpots, pairs, None),
        Read::Specialization { pairs, task_type } => {
            of_pairs(View::Specialization, pairs, task_type)
        }
        Read::Recommend { repo, system, persona, task_type, limit } => of_pairs(
            View::Recommendations,
            Pairs { rows: Rows { repo: Some(repo), limit }, system, persona },
            task_type,
        ),
        Read::Baselines { rows, stage, metric } => {
            of_rows(View::Baselines, rows, Filter { stage, metric, ..all })
        }
        Read::Decisions { rows, decision } => {
            of_rows(View::Decisions, rows, Filter { decision, ..all })
        }
        Read::Packs => (View::Packs, all, Limit::default()),
        Read::Calibrations(limit) => (View::Calibrations, all, limit),
        Read::Failures { rows, stage } => of_rows(View::Failures, rows, Filter { stage, ..all }),
        Read::Attention { rows, kept } => of_rows(View::Attention, rows, Filter { kept, ..all }),
    }
}

pub fn lay_out(view: View, rows: &[Value]) -> String {
    lay_out_columns(columns(view), rows)
}

/// Prints rows that come from no view: as JSON Lines, or else as a table.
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
        (_, Shown::Dollars) => format!("${figure:.2}"),
    }
}
