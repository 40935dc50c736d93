//! `knowledge` and `embeddings`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use super::args::{EmbeddingsCommand, ItemName, Items, Knowledge, KnowledgeCommand, Limit};
use super::columns;
use super::event_format::text;
use super::sections::{Sections, entries};
use super::target::Context;
use super::{Usage, exit_code, operate, tables, terminal};
use crate::edges::embeddings::Backfill;
use crate::events::{
    IntelligenceItem, ItemStatus, ItemStatusChange, Scope, ScopeKind, item_id, json,
};
use crate::processors::query::{GetItem, ItemFilter, ListItems, SearchItems};
use crate::text::{count, percent};

pub fn run(context: &Context, Knowledge { items, queue, command }: Knowledge) -> Result<ExitCode> {
    let to = |status| ItemStatusChange { status, ..ItemStatusChange::default() };
    let (name, change) = match command {
        None => {
            let (mut filter, limit) = question(items);
            filter.awaiting = queue;
            return tables::show(context, ListItems(filter), columns::ITEMS, limit);
        }
        Some(KnowledgeCommand::Search { words, items }) => {
            return search(context, words.join(" "), items);
        }
        Some(KnowledgeCommand::Show(name)) => return show(context, &find(context, &name.id)?[0]),
        Some(KnowledgeCommand::Add { title, kind, repo, path, body, tag }) => {
            let scope = |path: String| Scope {
                scope_kind: if path.ends_with(['/', '\\']) {
                    ScopeKind::Path
                } else {
                    ScopeKind::File
                },
                scope_ref: path,
            };
            let scopes = path.into_iter().map(scope).collect();
            return add(
                context,
                IntelligenceItem {
                    repo,
                    kind,
                    title: Some(title),
                    body,
                    scopes,
                    tags: tag,
                    ..IntelligenceItem::default()
                },
            );
        }
        Some(KnowledgeCommand::Observe(item)) => (item, to(ItemStatus::Observed)),
        Some(KnowledgeCommand::Propose(item)) => (item, to(ItemStatus::Proposed)),
        Some(KnowledgeCommand::Approve { item, by }) => {
            (item, ItemStatusChange { approved_by: by.by, ..to(ItemStatus::Approved) })
        }
        Some(KnowledgeCommand::Dismiss { item, reason }) => {
            (item, ItemStatusChange { dismissed_reason: Some(reason), ..to(ItemStatus::Dismissed) })
        }
        Some(KnowledgeCommand::Supersede { item, with }) => {
            (item, ItemStatusChange { superseded_by: Some(with), ..to(ItemStatus::Superseded) })
        }
        Some(KnowledgeCommand::Merge { item, into }) => (
            item,
            ItemStatusChange {
                superseded_by: Some(into),
                merge: true,
                ..to(ItemStatus::Superseded)
            },
        ),
    };
    let ItemName { id } = name;
    let said = format!(
        "\"{}\" is {}.",
        text(&find(context, &id)?[0]["title"]),
        if change.merge { "merged" } else { change.status.as_str() }
    );
    operate::send(context, ItemStatusChange { item_id: id, ..change }, &said)
}

fn question(Items { rows, kind, status, tag }: Items) -> (ItemFilter, Limit) {
    (ItemFilter { repo: rows.repo, kind, status, tag, ..ItemFilter::default() }, rows.limit)
}

/// The item, and then any that it was merged into.
fn find(context: &Context, id: &str) -> Result<Vec<Value>> {
    let found = context.rows(&GetItem { id: id.trim().to_lowercase() })?;
    Ok(Some(found)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| Usage(format!("there is no item {id:?}; `portent knowledge` lists them")))?)
}

/// Records a sighting, which must have a title, and shows the item that it counted for.
pub fn add(context: &Context, sighting: IntelligenceItem) -> Result<ExitCode> {
    let id =
        item_id(sighting.repo.trim(), sighting.kind, sighting.title.as_deref().unwrap_or_default());
    let status = operate::send(context, sighting, "Recorded.")?;
    if status != ExitCode::SUCCESS {
        return Ok(status);
    }
    show(context, &find(context, &id)?.pop().unwrap_or_default())
}

fn search(context: &Context, text: String, items: Items) -> Result<ExitCode> {
    let (mut filter, limit) = question(items);
    if let Some(embedder) = context.embedder()? {
        let failed = |_: &_| {
            terminal::warning(
                "the embedding server failed, so this goes by words alone; `portent embeddings backfill` says why",
            )
        };
        filter.vector = embedder.meaning(&text).inspect_err(failed).ok();
    }
    tables::show(
        context,
        SearchItems(ItemFilter { q: Some(text), ..filter }),
        columns::ITEMS,
        limit,
    )
}

fn show(context: &Context, item: &Value) -> Result<ExitCode> {
    let [id, title, repo, kind, status] =
        ["id", "title", "repo", "kind", "status"].map(|key| text(&item[key]));
    let (seen, sure) = (
        count(item["observationCount"].as_u64().unwrap_or(0), "time"),
        percent(item["confidence"].as_f64().unwrap_or(0.0)),
    );
    let fates = [
        ("Approved by", "approvedBy"),
        ("Dismissed:", "dismissedReason"),
        ("Replaced by", "supersededBy"),
    ];
    let fates =
        fates.iter().filter_map(|(label, key)| Some(format!("{label} {}", item[key].as_str()?)));
    let mut page = Sections::default();
    page.section(
        &format!("{id}  {title}"),
        [format!("{kind} in {repo}: {status}, seen {seen}, {sure} sure.")].into_iter().chain(fates),
    );
    page.section("Details", item["body"].as_str().unwrap_or_default().lines().map(str::to_owned));
    let gone = |scope: &Value| {
        if entries(&item["departedScopes"]).contains(&scope["scopeRef"]) {
            " (no longer in the code graph)"
        } else {
            ""
        }
    };
    page.section(
        "Scopes",
        entries(&item["scopes"])
            .iter()
            .map(|it| format!("{} {}{}", text(&it["scopeKind"]), text(&it["scopeRef"]), gone(it))),
    );
    page.section("Tags", entries(&item["tags"]).iter().map(text));
    page.section(
        "Evidence",
        entries(&item["evidence"]).iter().map(|it| {
            format!(
                "{} {} {}",
                text(&it["evidenceType"]),
                text(&it["evidenceRef"]),
                it["note"].as_str().unwrap_or_default()
            )
        }),
    );
    let printed = if context.global.json { format!("{item}\n") } else { page.0 };
    Ok(io::stdout().write_all(printed.as_bytes()).map(|()| ExitCode::SUCCESS)?)
}

pub fn backfill(
    context: &Context,
    EmbeddingsCommand::Backfill { batch_size, limit }: EmbeddingsCommand,
) -> Result<ExitCode> {
    let embedder = context.embedder()?.ok_or_else(|| Usage("no embedding server is configured; give --config a file with an [intelligence.embedding] section".into()))?;
    drop(context.open_existing()?);
    let log = context.open_to_write()?;
    let done = terminal::while_busy("Embedding", || {
        embedder.backfill(
            &*log,
            context.workspace(),
            batch_size.into(),
            limit.unwrap_or(usize::MAX),
        )
    })?;
    if context.global.json {
        writeln!(io::stdout(), "{}", json::line(&done))?;
    }
    let Backfill { embedded, replaced, failed, remaining, fault } = &done;
    fault.iter().for_each(|fault| terminal::error(fault));
    let renewed = if *replaced > 0 {
        format!(", {replaced} of them in place of another model's")
    } else {
        String::new()
    };
    terminal::note(&format!(
        "Embedded {}{renewed}; {failed} failed; {remaining} remain.",
        count(*embedded, "item")
    ));
    Ok(exit_code(fault.is_none()))
}
