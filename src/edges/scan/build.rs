//! Lays a project out as nodes and edges.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::difference::CodeGraph;
use super::git::History;
use super::owners::Owners;
use super::project::{FileId, Project, SourceFile};
use super::syntax::Symbol;
use super::{files, languages};
use crate::events::{GraphEdge, GraphNode};
use crate::processors::systems;

pub fn graph(project: &Project, history: &History, owners: &Owners) -> CodeGraph {
    let mut graph = CodeGraph::default();
    let directories: BTreeSet<_> = project
        .files
        .iter()
        .flat_map(|file| files::upwards(files::directory(&file.path)))
        .collect();
    graph.edges.extend(renames(project, history, &directories));
    for directory in directories {
        add_module(&mut graph, directory, owners);
    }
    for file in &project.files {
        add_file(&mut graph, file, history, owners);
    }

    let id = |file: FileId| systems::file(&project.files[file].path);
    let namesakes = Namesakes::of(project);
    for (user, used) in project.dependencies().into_iter().enumerate() {
        let file = &project.files[user];
        graph
            .edges
            .extend(used.keys().map(|&it| GraphEdge::new(id(user), GraphEdge::IMPORTS, id(it))));
        let header = languages::implemented(project, user, used.keys());
        graph.edges.extend(header.map(|it| GraphEdge::new(id(it), GraphEdge::CALLS, id(user))));
        let tested: BTreeSet<_> = match file.is_test {
            true => used
                .into_keys()
                .chain(namesakes.tested_by(&file.path))
                .filter(|&it| !project.files[it].is_test)
                .collect(),
            false => file.facts.has_tests.then_some(user).into_iter().collect(),
        };
        graph.edges.extend(
            tested.into_iter().map(|it| GraphEdge::new(id(it), GraphEdge::TESTED_BY, id(user))),
        );
    }
    for (follower, leader, share) in history.co_changes(|path| project.find(path).is_some()) {
        let edge = GraphEdge::new(
            systems::file(follower),
            GraphEdge::CO_CHANGES_WITH,
            systems::file(leader),
        );
        graph.edges.push(GraphEdge { strength: Some(share), ..edge });
    }
    graph
}

/// A directory that is gone was renamed to the one that took most of its files.
fn renames(project: &Project, history: &History, directories: &BTreeSet<&str>) -> Vec<GraphEdge> {
    let (mut edges, mut taken) = (Vec::new(), BTreeMap::<_, BTreeMap<_, u32>>::new());
    let is_a_rename = |(old, new): &(&String, &String)| {
        old != new && project.find(new).is_some() && old.len() <= files::PATH_BYTES
    };
    for (old, new) in history.renames.iter().filter(is_a_rename) {
        edges.push(GraphEdge::new(systems::file(new), GraphEdge::RENAMED_FROM, systems::file(old)));
        for (old, new) in
            files::upwards(files::directory(old)).zip(files::upwards(files::directory(new)))
        {
            if !directories.contains(old) && !new.is_empty() {
                *taken.entry(old).or_default().entry(new).or_default() += 1;
            }
            if files::name(old) != files::name(new) {
                break;
            }
        }
    }
    for (old, heirs) in taken {
        let heir = heirs.into_iter().max_by_key(|it| it.1);
        edges.extend(heir.map(|it| {
            GraphEdge::new(systems::module(it.0), GraphEdge::RENAMED_FROM, systems::module(old))
        }));
    }
    edges
}

fn add_module(graph: &mut CodeGraph, directory: &str, owners: &Owners) {
    let (id, inside) =
        (systems::module(directory), files::join(directory, "_").unwrap_or_default());
    graph.edges.extend(
        systems::ancestors(&id)
            .next()
            .map(|parent| GraphEdge::new(parent, GraphEdge::CONTAINS, &id)),
    );
    graph.nodes.push(GraphNode {
        id,
        kind: GraphNode::MODULE.into(),
        name: if directory.is_empty() { "root" } else { files::name(directory) }.into(),
        path: Some(systems::clean_path(directory)),
        owner: owners.of(&inside),
        is_test: files::is_test(&inside),
        ..GraphNode::default()
    });
}

fn add_file(graph: &mut CodeGraph, file: &SourceFile, history: &History, owners: &Owners) {
    let (id, path) = (systems::file(&file.path), &file.path);
    let node = |id: &str, kind: &str, name: &str| GraphNode {
        id: id.into(),
        kind: kind.into(),
        name: name.into(),
        path: Some(path.clone()),
        is_test: file.is_test,
        ..GraphNode::default()
    };
    graph.edges.push(GraphEdge::new(
        systems::module(files::directory(path)),
        GraphEdge::CONTAINS,
        &id,
    ));
    graph.nodes.push(GraphNode {
        language: file.language.map(|it| it.name.into()),
        owner: owners.of(path),
        commits: history.commits(path),
        ..node(&id, GraphNode::FILE, files::name(path))
    });

    let (mut seen, mut types) = (HashSet::new(), HashMap::new());
    for Symbol { kind, name, holder, line } in &file.facts.symbols {
        let qualifier = holder.as_ref().map(|holder| format!("{holder}.")).unwrap_or_default();
        let own_id = format!("{kind}:{path}:{qualifier}{name}");
        // Overloads, and the branches of a condition, share a name.
        if seen.insert(own_id.clone()) {
            let parent = holder.as_ref().and_then(|holder| types.get(holder)).unwrap_or(&id);
            graph.edges.push(GraphEdge::new(parent, GraphEdge::CONTAINS, &own_id));
            graph.nodes.push(GraphNode { line: Some(*line), ..node(&own_id, kind, name) });
            if matches!(*kind, "class" | "interface") {
                types.insert(name, own_id);
            }
        }
    }
}

/// The files outside tests, by name.
struct Namesakes<'a>(HashMap<&'a str, Vec<(&'a str, FileId)>>);

impl<'a> Namesakes<'a> {
    fn of(project: &'a Project) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (id, file) in project.files.iter().enumerate().filter(|(_, file)| !file.is_test) {
            by_name
                .entry(files::name(&file.path))
                .or_default()
                .push((files::directory(&file.path), id));
        }
        Self(by_name)
    }

    /// The file that a test is named for: the one beside it or just above it, or else the only one.
    fn tested_by(&self, test: &str) -> Option<FileId> {
        let candidates = self.0.get(files::tested_name(test)?.as_str())?;
        let near = files::upwards(files::directory(test))
            .take(2)
            .find_map(|place| candidates.iter().find(|it| it.0 == place));
        near.or(candidates.first().filter(|_| candidates.len() == 1)).map(|&(_, id)| id)
    }
}
