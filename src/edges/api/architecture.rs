//! The operations on a repository's intended architecture.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::features::behind;
use super::parameters::REPO;
use super::reads::{list, read, row};
use super::writes::request;
use super::{Call, Failure, Operation};
use crate::edges::architecture::{self, Change, Placement, Validation, roles};
use crate::edges::scan::CodeGraph;
use crate::edges::{diff, review};
use crate::events::{
    Architecture, ArchitectureAnswer, CodeLayer, DecisionResult, GraphNode, Layer, json,
};
use crate::processors::ArchitectureVersion;
use crate::processors::query::{Decide, ListArchitectures, ListGraphEdges, ListGraphNodes};
use crate::runtime::server::Role;
use crate::text::{count, shorten};

const PATHS_SHOWN: usize = 200;

pub fn all() -> Vec<Operation> {
    behind(
        "architecture_enabled",
        [
            read(
                [
                    "get_architecture",
                    "GET /api/architecture",
                    "A repository's architecture, in its latest version.",
                ],
                &[REPO.required()],
                row::<ListArchitectures>(),
                |call| {
                    Ok(json::line(&latest(
                        call,
                        &call.arguments.get::<String>(REPO).unwrap_or_default(),
                    )?))
                },
            ),
            list::<ListArchitectures>(
                [
                    "list_architectures",
                    "GET /api/architecture/history",
                    "Every version, the newest first.",
                ],
                &[REPO],
            ),
            request(
                [
                    "build_architecture",
                    "POST /api/architecture/build",
                    "Derive the layers and their directions from the code graph.",
                ],
                Role::Write,
                build,
            ),
            request(
                [
                    "evolve_architecture",
                    "POST /api/architecture/evolve",
                    "Record an intended change, as a new version.",
                ],
                Role::Write,
                evolve,
            ),
            request(
                [
                    "validate_architecture",
                    "POST /api/architecture/validate",
                    "Find a diff's forbidden imports and new cycles.",
                ],
                Role::Produce,
                validate,
            ),
        ],
    )
}

fn latest(call: &Call, repo: &str) -> Result<ArchitectureVersion, Failure> {
    let missing = || {
        Failure::not_found(
            "the repository has no architecture yet; make one with `portent architecture build`",
        )
    };
    call.rows(&ListArchitectures { repo: Some(repo.trim().into()) })?
        .into_iter()
        .next()
        .ok_or_else(missing)
}

fn store(
    call: &Call,
    architecture: Architecture,
    repo: &str,
    summary: &str,
) -> Result<ArchitectureVersion, Failure> {
    call.submit([call.checked(architecture.into_change(repo, summary).into())?])?;
    latest(call, repo)
}

/// The role of a path, and whether the decision had to be asked.
fn role<'a>(
    call: &Call,
    repo: &str,
    path: &str,
    names: impl Iterator<Item = &'a String>,
) -> Result<(Option<String>, bool), Failure> {
    if let Some(role) = roles::of_path(path) {
        return Ok((Some(role.into()), false));
    }
    let query = Decide(roles::question(repo, path, names));
    let decided = call.rows::<DecisionResult>(&query)?.pop().map(|it| it.result);
    Ok((decided.filter(|it| !it.abstain).map(|it| it.selected), true))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Building {
    repo: String,
    /// Start afresh, though there is an architecture already.
    #[serde(default)]
    force: bool,
}

/// An architecture that has just been derived.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Built {
    #[serde(flatten)]
    version: ArchitectureVersion,
    /// How many of today's imports run against it.
    imports_against: usize,
    /// Why the analyst added no patterns or conventions.
    analysis_failure: Option<String>,
}

fn build(call: &Call, Building { repo, force }: Building) -> Result<Built, Failure> {
    if !force && !call.query(&ListArchitectures { repo: Some(repo.trim().into()) })?.is_empty() {
        return Err(Failure::conflict(
            "the repository has an architecture, whose intended changes a new one would drop; evolve it, or use force",
        ));
    }
    let graph = CodeGraph {
        nodes: call.rows(&ListGraphNodes { repo: Some(repo.trim().into()) })?,
        edges: call.rows(&ListGraphEdges { repo: Some(repo.trim().into()) })?,
    };
    let (derived, imports_against) = architecture::derive(&graph);
    if derived.layers.is_empty() {
        return Err(Failure::not_found(
            "the repository has no code graph; make one with `portent graph scan`",
        ));
    }
    let mut architecture = derived.clone();
    let own = || graph.nodes.iter().filter(|it| !it.is_test);
    for layer in &mut architecture.layers {
        let is_in_it = |node: &&GraphNode| {
            node.path
                .as_ref()
                .and_then(|it| derived.layer_of(it))
                .is_some_and(|it| it.name == layer.name)
        };
        // The directories above a layer are shared, and say nothing of its own role.
        layer.role = role(call, &repo, &layer.name, own().filter(is_in_it).map(|it| &it.name))?.0;
    }

    let paths =
        Vec::from_iter(own().filter(|it| it.language.is_some()).filter_map(|it| it.path.as_ref()));
    let sample = Vec::from_iter(paths.iter().step_by(paths.len() / PATHS_SHOWN + 1));
    let input = json!({ "layers": architecture.layers, "paths": sample });
    let answer = call
        .api
        .analyst
        .as_ref()
        .map(|it| review::ask::<ArchitectureAnswer>(it, Layer::Architecture, &input).0);
    if let Some(Ok(ArchitectureAnswer { patterns, conventions })) = &answer {
        let short = |list: &[String]| list.iter().map(|it| shorten(it, 250).into_owned()).collect();
        (architecture.patterns, architecture.conventions) = (short(patterns), short(conventions));
    }
    let summary = format!("Derived from the code graph of {}.", count(paths.len(), "source file"));
    Ok(Built {
        version: store(call, architecture, &repo, &summary)?,
        imports_against,
        analysis_failure: answer.and_then(Result::err),
    })
}

/// From one layer to another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Direction {
    from: String,
    to: String,
}

/// A path, and the layer that it is to be in.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Placing {
    layer: String,
    path: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Evolving {
    repo: String,
    /// What changes, and why.
    summary: String,
    /// The whole of the new version, to which the rest is then applied.
    architecture: Option<Architecture>,
    /// A layer that is not there yet is added.
    #[serde(default)]
    place: Vec<Placing>,
    #[serde(default)]
    allow: Vec<Direction>,
    #[serde(default)]
    forbid: Vec<Direction>,
}

fn evolve(
    call: &Call,
    Evolving { repo, summary, architecture, place, allow, forbid }: Evolving,
) -> Result<ArchitectureVersion, Failure> {
    let mut architecture =
        architecture.map_or_else(|| latest(call, &repo).map(|it| it.architecture), Ok)?;
    let layers = &mut architecture.layers;
    for Placing { layer: name, path } in place {
        layers.iter_mut().for_each(|it| it.paths.retain(|own| own != path.trim_end_matches('/')));
        match layers.iter_mut().find(|it| it.name == name) {
            Some(layer) => layer.paths.push(path),
            None => layers.push(CodeLayer {
                role: roles::of_path(&name).map(Into::into),
                name,
                paths: vec![path],
                ..CodeLayer::default()
            }),
        }
    }
    let names = Vec::from_iter(layers.iter().map(|it| it.name.clone()));
    for (Direction { from, to }, is_allowed) in
        allow.into_iter().map(|it| (it, true)).chain(forbid.into_iter().map(|it| (it, false)))
    {
        let unknown = |name: &str| {
            Failure::body(format!(
                "there is no layer {:?}; the layers are {}",
                shorten(name, 60),
                names.join(", ")
            ))
        };
        names.iter().find(|it| **it == to).ok_or_else(|| unknown(&to))?;
        let CodeLayer { uses, forbids, .. } =
            layers.iter_mut().find(|it| it.name == from).ok_or_else(|| unknown(&from))?;
        uses.retain(|it| *it != to);
        forbids.retain(|it| *it != to);
        if is_allowed { uses } else { forbids }.push(to);
    }
    // A layer whose every path has moved is gone.
    let gone = Vec::from_iter(layers.extract_if(.., |it| it.paths.is_empty()).map(|it| it.name));
    layers
        .iter_mut()
        .flat_map(|it| [&mut it.uses, &mut it.forbids])
        .for_each(|list| list.retain(|it| !gone.contains(it)));
    store(call, architecture, &repo, &summary)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Validating {
    repo: String,
    /// A unified diff, which the checkout may or may not have applied. Left out, every import is checked.
    diff: Option<String>,
    /// In place of the stored one.
    architecture: Option<Architecture>,
}

fn validate(
    call: &Call,
    Validating { repo, diff, architecture }: Validating,
) -> Result<Validation, Failure> {
    let architecture = match architecture {
        Some(given) => given.checked().map_err(Failure::body)?,
        None => latest(call, &repo)?.architecture,
    };
    let root = call.checkout(&repo)?;
    let change = diff
        .map_or_else(|| Change::whole(root), |text| Change::of(root, &diff::parse(&text)?))
        .map_err(Failure::body)?;
    if !change.paths().any(|path| architecture.layer_of(path).is_some()) {
        return Err(Failure::body(
            "no source file of the checkout is in any layer, so nothing could be checked",
        ));
    }
    let mut placements = Vec::new();
    for (path, names) in
        change.involved().into_iter().filter(|(path, _)| architecture.layer_of(path).is_none())
    {
        let (role, is_decided) = role(call, &repo, path, names.iter())?;
        let layer = match Vec::from_iter(
            architecture.layers.iter().filter(|it| role.is_some() && it.role == role),
        )[..]
        {
            [only] => Some(only.name.clone()),
            _ => None,
        };
        placements.push(Placement { file_path: path.clone(), role, is_decided, layer });
    }
    Ok(architecture::validate(&architecture, &change, placements))
}
