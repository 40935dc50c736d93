use std::collections::BTreeSet;

use foldhash::HashMap;
use tree_sitter::Node;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{Destination, FileId, Project};
use crate::edges::scan::syntax::{Import, Reader, children};

pub static PYTHON: Language = Language {
    name: "python",
    grammar: tree_sitter_python::LANGUAGE,
    visit,
    resolve,
    neighbours: |_, _, _| Vec::new(),
};

fn visit(node: Node, reader: &mut Reader) -> bool {
    match node.kind() {
        "function_definition" => reader.declare(node, "function"),
        "class_definition" => reader.declare(node, "class"),
        "assignment" if reader.is_at_top() => {
            let left = node.child_by_field_name("left").filter(|it| it.kind() == "identifier");
            reader.define(node, "variable", left.map(|it| reader.text(it)));
        }
        "attribute" => {
            let object = node.child_by_field_name("object").filter(|it| it.kind() == "identifier");
            reader
                .uses
                .extend(object.map(|it| reader.text(it)).zip(reader.field(node, "attribute")));
        }
        "import_statement" | "import_from_statement" => {
            import(node, reader);
            return false;
        }
        "string" => return false,
        _ => {}
    }
    true
}

fn import(statement: Node, reader: &mut Reader) {
    let from = reader.field(statement, "module_name");
    for part in children(statement).into_iter().skip(from.is_some().into()) {
        let name = reader.field(part, "name").unwrap_or(reader.text(part));
        let alias = reader.field(part, "alias").or(Some(name));
        match (part.kind(), from) {
            ("wildcard_import", Some(module)) => reader.import(module, None, None),
            ("dotted_name" | "aliased_import", Some(module)) => {
                reader.import(module, Some(name), alias)
            }
            ("dotted_name" | "aliased_import", None) => reader.import(name, None, alias),
            _ => {}
        }
    }
}

/// The files that mark the top of a distribution.
const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// By the name of each outermost package outside tests, the directories that hold one so named.
/// Several distributions may each hold a part of a namespace package, which has no `__init__.py`.
pub struct Layout(HashMap<String, BTreeSet<String>>);

impl Layout {
    pub fn of(project: &Project) -> Self {
        let mut roots = HashMap::<_, BTreeSet<_>>::default();
        let sources = project.files.iter().filter(|it| it.path.ends_with(".py") && !it.is_test);
        for directory in BTreeSet::from_iter(sources.map(|it| files::directory(&it.path))) {
            let is_outermost =
                is_package(project, directory) && !is_package(project, files::directory(directory));
            let is_below_a_root = |it: &&str| {
                !it.is_empty()
                    && files::name(it) != "src"
                    && is_a_root(project, files::directory(it))
            };
            let in_a_distribution = files::upwards(directory).find(is_below_a_root);
            for package in is_outermost.then_some(directory).into_iter().chain(in_a_distribution) {
                roots
                    .entry(files::name(package).to_owned())
                    .or_default()
                    .insert(files::directory(package).to_owned());
            }
        }
        Self(roots)
    }
}

/// Whether a directory is the top of a distribution, or its `src`.
fn is_a_root(project: &Project, directory: &str) -> bool {
    let top = if files::name(directory) == "src" { files::directory(directory) } else { directory };
    MANIFESTS
        .iter()
        .any(|name| files::join(top, name).is_some_and(|it| project.find(&it).is_some()))
}

fn is_package(project: &Project, directory: &str) -> bool {
    files::join(directory, "__init__.py").is_some_and(|path| project.find(&path).is_some())
}

fn resolve<'a>(
    project: &Project,
    layouts: &Layouts,
    file: FileId,
    import: &'a Import,
) -> Destination<'a> {
    let directory = files::directory(&project.files[file].path);
    let dotted = import.target.trim_start_matches('.');
    let module = |base: &str| {
        let endings = [".py", "/__init__.py", ".pyi", "/__init__.pyi"];
        endings
            .iter()
            .find_map(|ending| project.find(format!("{base}{ending}").trim_start_matches('/')))
    };
    let under = |root: &str| {
        let (base, name) = (files::join(root, &dotted.replace('.', "/"))?, import.name.as_deref());
        let submodule = name.and_then(|name| module(&files::join(&base, name)?));
        submodule.map(|it| (it, None)).or_else(|| Some((module(&base)?, name)))
    };
    if let dots @ 1.. = import.target.len() - dotted.len() {
        return under(files::upwards(directory).nth(dots - 1)?);
    }
    // Inside a package, `import json` is never the json.py beside it.
    let distribution = files::upwards(directory).find(|it| is_a_root(project, it));
    // Every directory under a distribution's `src` is a package, with an `__init__.py` or without.
    let own = (distribution.filter(|it| files::name(it) == "src"))
        .or_else(|| files::upwards(directory).find(|it| !is_package(project, it)));
    let anywhere = || {
        let mut found =
            layouts.python.0.get(dotted.split('.').next()?)?.iter().filter_map(|it| under(it));
        found.next().filter(|_| found.next().is_none())
    };
    own.into_iter().chain(distribution).chain(["", "src"]).find_map(under).or_else(anywhere)
}
