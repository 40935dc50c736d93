//! `next` and `spend`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::args::{Limit, Next, Spend};
use super::event_format::text;
use super::tables::{self, ROWS_SHOWN, Shown};
use super::target::Context;
use super::{Usage, call, columns, terminal};
use crate::edges::spend_csv;
use crate::processors::SpendBy;
use crate::processors::query::{
    EncodedQuery, ListBudgets, ListQueue, ListSpend, Page, Query, Window,
};
use crate::runtime::Rows;
use crate::text::count;

pub fn next(
    context: &Context,
    Next { rows, persona, budget_usd, claim, lease_seconds }: Next,
) -> Result<ExitCode> {
    if claim {
        return self::claim(
            context,
            json!({ "repo": rows.repo, "persona": persona, "leaseSeconds": lease_seconds }),
        );
    }
    let is_whole = context.global.json || budget_usd.is_some();
    let limit = rows.limit.limit.or((!is_whole).then_some(ROWS_SHOWN)).filter(|&it| it > 0);
    let window = Some(limit.map_or(Window::default(), |limit| Window {
        limit: limit.min(u32::MAX as usize),
        ..Window::default()
    }));
    let query = ListQueue { repo: rows.repo, persona, budget_usd }.of(context.workspace());
    let Some(log) = context.open_to_read()? else {
        terminal::note(&context.no_data());
        return Ok(ExitCode::SUCCESS);
    };
    let pages: Vec<Page<Value>> = log.rows(&EncodedQuery { window, ..query })?;
    let budgets: Vec<Value> = log.rows(&ListBudgets {}.of(context.workspace()))?;
    if budgets.iter().any(|it| it["leftUsd"].as_f64() < Some(budget_usd.unwrap_or(0.01))) {
        terminal::note(
            "A budget has little left, so a claim may be refused. `portent budgets` shows which.",
        );
    }
    let Some(Page { items, next_cursor, .. }) = pages.into_iter().next() else {
        bail!("the log gave no page")
    };
    tables::print_rows(context, columns::QUEUE, &items)?;
    let cost_usd =
        items.iter().filter_map(|it| it["expectedCostUsd"].as_f64()).fold(0.0, |sum, it| sum + it);
    match budget_usd {
        Some(_) if items.is_empty() => terminal::note(
            "No ready issue is known to fit. `portent next` lists them all, and `portent roster add` gives a persona a cost.",
        ),
        None if items.is_empty() => {
            terminal::note("No issue is ready. `portent issues` gives the status of each.")
        }
        _ if context.global.json => {}
        _ if next_cursor.is_some() => terminal::note("There are more; --limit 0 prints all."),
        Some(budget_usd) => terminal::note(&format!(
            "A first attempt at {} is expected to cost ${cost_usd:.2} of the ${budget_usd:.2}.",
            count(items.len(), "issue")
        )),
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}

fn claim(context: &Context, terms: Value) -> Result<ExitCode> {
    // A runner in the wrong directory must not take the backlog to be finished.
    context.open_existing()?;
    let Some(row) = call::try_to(context, "claim_issue", terms)? else {
        return Ok(ExitCode::FAILURE);
    };
    if row.is_null() {
        terminal::note("No issue is ready.");
        return Ok(ExitCode::FAILURE);
    }
    tables::print_rows(context, columns::QUEUE, std::slice::from_ref(&row))?;
    if !context.global.json {
        let [repo, issue_id, attempt_id] =
            ["repo", "issueId", "attemptId"].map(|it| text(&row[it]));
        terminal::note(&format!(
            "Claimed, as the attempt {attempt_id}. Report with `portent finish {repo}#{issue_id} RESULT`."
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn spend(
    context: &Context,
    Spend { by, since, until, persona, csv, rows }: Spend,
) -> Result<ExitCode> {
    if since.zip(until).is_some_and(|(since, until)| since >= until) {
        bail!(Usage("--until must be after --since, since it is itself left out".into()));
    }
    let query = ListSpend { by, since, until, repo: rows.repo, persona };
    if csv {
        io::stdout().write_all(spend_csv::write(&context.rows(&query)?).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let (heading, is_by_time) = match by {
        SpendBy::Persona => ("PERSONA", false),
        SpendBy::Repo => ("REPO", false),
        SpendBy::Issue => ("ISSUE", false),
        SpendBy::Day => ("DAY", true),
        SpendBy::Week => ("WEEK OF", true),
        SpendBy::Month => ("MONTH OF", true),
    };
    // The latest periods come last, and must not be the ones that are cut.
    let limit = Limit { limit: rows.limit.limit.or(is_by_time.then_some(0)) };
    tables::show(
        context,
        query,
        &[&[(heading, "key", Shown::TextOr("(none)"))], columns::SPEND].concat(),
        limit,
    )
}
