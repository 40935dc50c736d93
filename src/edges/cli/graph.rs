//! `graph scan`, `import`, `export`, `blast-radius` and `stats`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Value, json};

use super::args::{GraphCommand, GraphQuery, Rows};
use super::columns;
use super::intake::Intake;
use super::target::Context;
use super::{Usage, tables, terminal};
use crate::adapters::harness;
use crate::edges::scan::{self, CodeGraph};
use crate::events::{AffectedSystem, GraphChange, GraphNode, Outcome, Timestamp};
use crate::processors::query::*;
use crate::processors::systems;
use crate::runtime::{Log, Record, Rows as _};
use crate::text::count;

pub fn run(context: &Context, command: GraphCommand) -> Result<ExitCode> {
    match command {
        GraphCommand::Scan { path, repo } => scan(context, &path, repo.repo),
        GraphCommand::Import { path, repo } => import(context, &path, repo.repo),
        GraphCommand::Query(query) => answer(context, query),
    }
}

fn answer(context: &Context, query: GraphQuery) -> Result<ExitCode> {
    match query {
        GraphQuery::Export { path, force: false, .. } if path.join("graph.json").exists() => {
            bail!(Usage(format!(
                "{} holds a graph, whose metadata and content an export would not keep; add --force to replace it",
                path.display()
            )))
        }
        GraphQuery::Export { path, repo, .. } => export(context, &path, repo.repo),
        GraphQuery::BlastRadius { systems, rows } => blast_radius(context, systems, rows),
        GraphQuery::Stats(Rows { repo, limit }) => {
            tables::show(context, ListGraphs { repo }, columns::GRAPHS, limit)
        }
    }
}

fn repo_at(context: &Context, path: &Path, given: Option<String>) -> Result<String, Usage> {
    let unknown = || {
        Usage(format!(
            "{} has no remote called origin; name its repository with --repo",
            path.display()
        ))
    };
    given
        .filter(|it| !it.trim().is_empty())
        .map(|it| it.trim().to_owned())
        .or_else(|| super::init::name_of(&context.global.data_dir, path))
        .or_else(|| scan::origin(path))
        .ok_or_else(unknown)
}

fn stored(context: &Context, log: &dyn Log, repo: &str) -> Result<CodeGraph> {
    Ok(CodeGraph {
        nodes: log.rows(&ListGraphNodes { repo: Some(repo.into()) }.of(context.workspace()))?,
        edges: log.rows(&ListGraphEdges { repo: Some(repo.into()) }.of(context.workspace()))?,
    })
}

pub fn scan(context: &Context, path: &Path, repo: Option<String>) -> Result<ExitCode> {
    let unreadable = |cause| Usage(format!("cannot scan {}: {cause}", path.display()));
    path.read_dir().map_err(unreadable)?;
    if repo.is_none() && scan::is_subdirectory(path) {
        bail!(Usage(format!(
            "{} is only a part of its checkout, and its graph would replace the whole one; scan the top, or name a --repo for it",
            path.display()
        )));
    }
    let repo = repo_at(context, path, repo)?;
    let bar = terminal::progress_bar("Scanning", None);
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    let scan::Scan { graph, notes } = scan::scan(path).map_err(unreadable)?;
    if graph.nodes.iter().all(|node| node.language.is_none()) {
        // Going on would empty the stored graph.
        bail!(Usage(format!(
            "{} has no Rust, Python, TypeScript, JavaScript, Go, Java, C#, C or C++ file",
            path.display()
        )));
    }
    bar.suspend(|| notes.iter().for_each(|note| terminal::warning(note)));
    publish(context, Intake::new(context, None, bar), (&repo, path), &graph, Vec::new())
}

fn import(context: &Context, path: &Path, repo: Option<String>) -> Result<ExitCode> {
    let places =
        [path.to_owned(), path.join("graph"), path.join(".harness/graph"), path.with_file_name("")];
    let directory = places.iter().find(|place| place.join("graph.json").is_file() && path.exists());
    let directory =
        directory.ok_or_else(|| Usage(format!("{} holds no graph.json", path.display())))?;
    let fault = |name: &str, cause: &dyn std::fmt::Display| {
        Usage(format!("{}: {cause}; nothing was imported", directory.join(name).display()))
    };
    let read = |name| {
        let mut text = String::new();
        let decoded = |file| {
            DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_string(&mut text)
        };
        fs::File::open(directory.join(name))
            .and_then(decoded)
            .map(|_| text)
            .map_err(|cause| fault(name, &cause))
    };
    let metadata: Value = serde_json::from_str(&read("metadata.json")?)
        .map_err(|cause| fault("metadata.json", &cause))?;
    if metadata["schemaVersion"] != harness::GRAPH_VERSION {
        let cause = format!(
            "schemaVersion is {}, and only {} is read",
            metadata["schemaVersion"],
            harness::GRAPH_VERSION
        );
        bail!(fault("metadata.json", &cause));
    }
    let harness::Graph { mut nodes, edges, outcomes } =
        harness::Graph::read(&read("graph.json")?).map_err(|cause| fault("graph.json", &cause))?;
    nodes
        .iter_mut()
        .for_each(|node| node.is_test |= node.path.as_deref().is_some_and(scan::is_test));
    let found = nodes.len() + outcomes.len();
    if let Some(stated) = metadata["nodeCount"].as_u64().filter(|&stated| stated > found as u64) {
        terminal::warning(&format!(
            "metadata.json counts {}, and graph.json holds {found}; it may be cut short",
            count(stated, "node")
        ));
    }
    let intake = Intake::new(context, None, terminal::progress_bar("Importing", None));
    publish(
        context,
        intake,
        (&repo_at(context, directory, repo)?, directory),
        &CodeGraph { nodes, edges },
        outcomes,
    )
}

fn publish(
    context: &Context,
    mut intake: Intake,
    (repo, source): (&str, &Path),
    graph: &CodeGraph,
    outcomes: Vec<Outcome>,
) -> Result<ExitCode> {
    // A graph of nothing but outcomes says nothing of the code.
    let before = if graph.nodes.is_empty() {
        CodeGraph::default()
    } else {
        stored(context, intake.log()?, repo)?
    };
    let changes = graph.changes_since(&before, repo);
    let sum = |part: fn(&GraphChange) -> usize| changes.iter().map(part).sum::<usize>();
    let (nodes, edges) =
        (sum(|it| it.nodes.len() + it.removed_nodes.len()), sum(|it| it.edges.len()));
    let (source, outcome_count) = (source.display().to_string(), outcomes.len());
    let outcomes = outcomes
        .into_iter()
        .map(|outcome| Record::of(&source, Outcome { repo: repo.to_owned(), ..outcome }));
    intake.submit_all(
        changes.into_iter().map(|change| Record::of(&source, change)).chain(outcomes),
    )?;

    let files = graph.nodes.iter().filter(|node| node.kind == GraphNode::FILE).count();
    if context.global.json {
        let (all_nodes, all_edges) = (graph.nodes.len(), graph.edges.len());
        let row = json!({ "type": "graph", "repo": repo, "files": files, "nodes": all_nodes, "edges": all_edges, "changedNodes": nodes, "changedEdges": edges, "outcomes": outcome_count });
        writeln!(io::stdout(), "{row}").or_else(super::unless_closed_pipe)?;
    }
    let size = format!(
        "{}, {} and {}",
        count(files, "file"),
        count(graph.nodes.len(), "node"),
        count(graph.edges.len(), "edge")
    );
    let difference = match nodes + edges {
        0 => " Nothing in it has changed.".to_owned(),
        _ if before.nodes.is_empty() => String::new(),
        _ => format!(" Changed {} and {}.", count(nodes, "node"), count(edges, "edge")),
    };
    let also = if outcome_count > 0 {
        format!(" Read {}.", count(outcome_count, "outcome"))
    } else {
        String::new()
    };
    intake.finish(|_| format!("The graph of {repo} has {size}.{difference}{also}"))
}

fn export(context: &Context, directory: &Path, repo: Option<String>) -> Result<ExitCode> {
    let repo = &context.repo::<ListGraphs>(repo, "code graph")?;
    let log = context.open_to_read()?.ok_or_else(|| Usage(context.no_data()))?;
    let CodeGraph { nodes, edges } = stored(context, &*log, repo)?;
    if nodes.is_empty() {
        bail!(no_graph(repo));
    }
    let outcomes = log.rows(&ListOutcomes { repo: Some(repo.clone()) }.of(context.workspace()))?;
    let (lines, metadata) = harness::write_graph(&nodes, &edges, &outcomes, Timestamp::now());
    write_whole(
        &directory.join("graph.json"),
        &lines.iter().map(|line| format!("{line}\n")).collect::<String>(),
    )?;
    write_whole(&directory.join("metadata.json"), &format!("{metadata:#}\n"))?;
    terminal::note(&format!(
        "Wrote {} and {} to {}.",
        count(nodes.len(), "node"),
        count(outcomes.len(), "outcome"),
        directory.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn no_graph(repo: &str) -> Usage {
    Usage(format!("{repo} has no code graph; make one with `portent graph scan`"))
}

/// So that a reader never meets half a file.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written =
        made.and_then(|()| fs::write(&draft, text)).and_then(|()| fs::rename(&draft, path));
    written
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn blast_radius(
    context: &Context,
    systems: Vec<String>,
    Rows { repo, limit }: Rows,
) -> Result<ExitCode> {
    let repo = &context.repo::<ListGraphs>(repo, "code graph")?;
    if context.rows::<Value>(&ListGraphs { repo: Some(repo.clone()) })?.is_empty() {
        bail!(no_graph(repo));
    }
    let query = FindSystems { repo: Some(repo.clone()), system: systems };
    let mut ids = Vec::new();
    for AffectedSystem { name, graph_node_id, .. } in context.rows(&query)? {
        ids.push(graph_node_id.ok_or_else(|| {
            Usage(format!(
                "the graph of {repo} has nothing called {name:?}, or has several; give a path from the root"
            ))
        })?);
    }
    let rows: Vec<Value> = context.rows(&GetBlastRadius(query))?;
    if !rows.is_empty() {
        tables::show_rows(
            context,
            columns::BLAST_RADIUS,
            &Vec::from_iter(rows.iter().map(Value::to_string)),
            limit,
        )?;
    }
    let is_cut = rows.first().is_some_and(|row| row["truncated"] == true);
    let caveat = if is_cut {
        " The walk was cut short, so there may be more; raise cascade.max_steps."
    } else if ids.iter().filter_map(|it| systems::file_path(it)).any(|it| !scan::reads(it)) {
        " A scan cannot read that language, so what else depends on it is unknown."
    } else {
        ""
    };
    terminal::note(&format!(
        "A change to {} could reach {}.{caveat}",
        ids.join(" or "),
        count(rows.len(), "file")
    ));
    Ok(ExitCode::SUCCESS)
}
