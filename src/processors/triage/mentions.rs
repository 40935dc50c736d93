//! Which systems a work item names, in its fields, its labels and its text.

use std::collections::BTreeSet;

use serde::Serialize;

use super::locate;
use super::prose::Prose;
use crate::events::{AffectedSystem, WorkItem, limits, vocabulary};
use crate::processors::contract::{Projections, Repository, Result};
use crate::processors::graph::LIKELY;
use crate::processors::paths::*;
use crate::processors::{failure_rates, systems};

/// Distinct paths and dotted names looked up for one item.
const MENTIONS_RESOLVED: usize = 200;

vocabulary! {
    /// How an item names a system.
    Way {
        /// In a field or a label.
        Declared = "declared",
        Path = "path",
        Symbol = "symbol",
        StackTrace = "stack trace",
        Model = "model",
    }
}

#[derive(Clone, Serialize)]
pub struct Mention {
    pub system: String,
    /// The text exactly as the item has it, so that a reader can find it.
    pub written: String,
    pub way: Way,
    pub confidence: f64,
    #[serde(skip)]
    pub symbols: Vec<String>,
}

impl Mention {
    fn certain(system: String, written: &str, way: Way) -> Self {
        Self { system, written: written.to_owned(), way, confidence: 1.0, symbols: Vec::new() }
    }

    /// A mention of a system that a model named, or `None` if it is not in the graph.
    pub fn of_model(system: &AffectedSystem) -> Option<Self> {
        let mention = Self::certain(system.graph_node_id.clone()?, &system.name, Way::Model);
        Some(Self { confidence: system.confidence, ..mention })
    }

    pub fn is_likely(&self) -> bool {
        self.confidence >= LIKELY
    }
}

/// Each system once: those declared, then those in the text.
pub fn named_systems(
    repo: &mut Repository,
    item: &WorkItem,
    prose: &Prose,
) -> Result<Vec<Mention>> {
    let declared = (item.systems.iter().map(|id| (systems::from_id(id), id)))
        .chain(item.files.iter().map(|path| (systems::from_path(path), path)))
        .chain(item.labels.iter().filter_map(|label| Some((from_label(label)?, label))));
    let mut all: Vec<_> = declared
        .map(|(system, written)| Mention::certain(system, written, Way::Declared))
        .collect();
    let body = item.body.as_deref().unwrap_or_default();
    all.extend(if repo.graph_totals()?.files > 0 {
        locate::in_text(repo, &item.title, body, prose)?
    } else {
        without_a_graph(repo, &item.title, body, prose)?
    });
    let mut seen = BTreeSet::new();
    all.retain(|mention| seen.insert(mention.system.clone()));
    Ok(all)
}

/// The paths and dotted names in the text, checked against the files seen in outcomes.
fn without_a_graph(
    repo: &mut Repository,
    title: &str,
    body: &str,
    prose: &Prose,
) -> Result<Vec<Mention>> {
    let mut looked_up = BTreeSet::new();
    let paths = find(body).filter(|it| it.as_str().contains(['/', '\\']));
    // In code a dotted name is mostly an import, and in a bare list it is what the reporter has
    // installed. Neither says where the fault is.
    let spoken = prose.sentences.iter().filter(|it| is_sentence(it)).flat_map(|it| find(it));
    let in_text = (find(title).chain(spoken).chain(paths).map(|it| it.as_str()))
        .filter(|written| is_worth_a_look(written) && looked_up.insert(*written));
    let mut found = Vec::new();
    for written in in_text.take(MENTIONS_RESOLVED) {
        let system = resolve(&mut repo.state, repo.name, written)?;
        found.extend(system.map(|system| Mention::certain(system, written, Way::Path)));
    }
    Ok(found)
}

/// The ids in `system:` and `module:` labels, as `harness.exact_labels` reads them.
pub fn exact_label_ids(labels: &[String]) -> Vec<String> {
    let named =
        labels.iter().filter_map(|it| it.strip_prefix("system:").or(it.strip_prefix("module:")));
    named
        .filter_map(|rest| rest.split(':').next().filter(|id| !id.is_empty()))
        .map(str::to_owned)
        .collect()
}

/// Whether it has words beyond a label like "Extensions:" and a list of names.
pub fn is_sentence(text: &str) -> bool {
    let after_label =
        text.split_once(": ").filter(|(label, _)| !label.contains('.')).map_or(text, |it| it.1);
    after_label
        .split_whitespace()
        .any(|word| word.trim_end_matches(['.', ',']).chars().all(char::is_alphabetic))
}

fn from_label(label: &str) -> Option<String> {
    let (prefix, name) = label.split_once(':')?;
    let name = Some(name.trim()).filter(|name| !name.is_empty())?;
    match prefix.trim().to_ascii_lowercase().as_str() {
        "system" => Some(systems::from_id(name)),
        "module" => Some(systems::module(name)),
        "file" => Some(systems::file(name)),
        _ => None,
    }
}

/// False for numbers and versions, and for anything too long or too deep to be a path.
pub fn is_worth_a_look(mention: &str) -> bool {
    mention.len() <= limits::NAME_BYTES
        && mention.matches(['/', '\\', '.']).count() <= limits::PATH_DEPTH
        && mention.contains(char::is_alphabetic)
}

fn resolve(state: &mut Projections, repo: &str, mention: &str) -> Result<Option<String>> {
    let Some(mention) = without_link(repo, mention) else {
        return Ok(None);
    };
    // Git diffs prefix their paths with `a/` and `b/`.
    let mention = mention.strip_prefix("a/").or(mention.strip_prefix("b/")).unwrap_or(mention);
    let path = systems::clean_path(mention);
    let is_source_file = is_source_file(&path);
    if let Some(known) = known_file(state, repo, &path)? {
        return Ok(Some(known));
    }
    if !path.contains('/') {
        return if is_source_file { Ok(None) } else { resolve_dotted(state, repo, &path) };
    }
    if !is_source_file {
        return known_module(state, repo, &path);
    }
    if is_relative(mention) {
        return Ok(Some(systems::file(&path)));
    }
    // A path from another machine is this repository's only if it ends in a directory known here.
    for (slash, _) in path.match_indices('/') {
        let tail = &path[slash + 1..];
        if let Some((directory, _)) =
            tail.rsplit_once('/').filter(|(directory, _)| directory.contains('/'))
            && known_module(state, repo, directory)?.is_some()
        {
            return Ok(Some(systems::file(tail)));
        }
    }
    Ok(None)
}

/// The mention itself, or the path in a link into this repository. `None` for any other link.
pub fn without_link<'a>(repo: &str, mention: &'a str) -> Option<&'a str> {
    if !mention.contains("://") {
        return Some(mention);
    }
    let (project, rest) = mention.split_once("/blob/").or_else(|| mention.split_once("/tree/"))?;
    let (_revision, path) = rest.split_once('/')?;
    let project = project.trim_end_matches("/-").to_lowercase();
    project.ends_with(&format!("/{}", repo.to_lowercase())).then_some(path)
}

/// Whether a path starts inside the repository, as far as its spelling tells.
fn is_relative(mention: &str) -> bool {
    let inside = mention.strip_prefix("./").unwrap_or(mention);
    let first_step = inside.split(['/', '\\']).next().unwrap_or_default();
    let is_installed =
        ["site-packages", "dist-packages", "node_modules"].iter().any(|it| inside.contains(it));
    !first_step.is_empty() && !first_step.contains(['.', '~', ':']) && !is_installed
}

/// The one file seen in outcomes that `path` most nearly is: one of the two must end with the
/// other, or they must share their last three components.
fn known_file(state: &mut Projections, repo: &str, path: &str) -> Result<Option<String>> {
    let length = |path: &str| path.split('/').count();
    let mut matches: Vec<_> = (failure_rates::files_ending_like(state, repo, path)?.into_iter())
        .map(|known| {
            let shared =
                known.rsplit('/').zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
            ((known == path, shared), known)
        })
        .filter(|((_, shared), known)| {
            *shared >= length(known).min(length(path)).min(3) || is_installed_copy(path, *shared)
        })
        .collect();
    matches.sort();
    Ok(match matches.as_slice() {
        [.., (second, _), (best, _)] if second == best => None,
        [.., (_, known)] => Some(systems::file(known)),
        [] => None,
    })
}

/// Whether the last `shared` components are all that follows `*-packages` or `node_modules`.
fn is_installed_copy(path: &str, shared: usize) -> bool {
    path.rsplit('/')
        .nth(shared)
        .is_some_and(|step| step.ends_with("-packages") || step == "node_modules")
}

/// The longest prefix of `a.b.c`, of two parts or more, that is a known Python file or module.
fn resolve_dotted(state: &mut Projections, repo: &str, name: &str) -> Result<Option<String>> {
    let steps: Vec<_> = name.split('.').collect();
    for length in (2..=steps.len()).rev() {
        let path = steps[..length].join("/");
        let found = match known_file(state, repo, &format!("{path}.py"))? {
            None => known_module(state, repo, &path)?,
            file => file,
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

fn known_module(state: &mut Projections, repo: &str, directory: &str) -> Result<Option<String>> {
    let module = systems::module(directory);
    Ok(failure_rates::of(state, repo, &module)?.map(|_| module))
}
