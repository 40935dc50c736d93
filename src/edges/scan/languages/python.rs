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

/// By the name of each outermost package outside tests, the directories that hold one so named.
pub struct Layout(HashMap<String, Vec<String>>);

impl Layout {
    pub fn of(project: &Project) -> Self {
        let mut roots = HashMap::<_, Vec<_>>::default();
        for file in project
            .files
            .iter()
            .filter(|file| files::name(&file.path) == "__init__.py" && !file.is_test)
        {
            let package = files::directory(&file.path);
            if !is_package(project, files::directory(package)) {
                roots
                    .entry(files::name(package).to_owned())
                    .or_default()
                    .push(files::directory(package).to_owned());
            }
        }
        Self(roots)
    }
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
    let roots: Vec<&str> = match import.target.len() - dotted.len() {
        0 => {
            // Inside a package, `import json` is never the json.py beside it.
            let own = files::upwards(directory).find(|it| !is_package(project, it));
            let only =
                layouts.python.0.get(dotted.split('.').next()?).filter(|roots| roots.len() == 1);
            own.into_iter().chain(["", "src"]).chain(only.map(|roots| roots[0].as_str())).collect()
        }
        dots => vec![files::upwards(directory).nth(dots - 1)?],
    };
    let module = |base: &str| {
        let endings = [".py", "/__init__.py", ".pyi", "/__init__.pyi"];
        endings
            .iter()
            .find_map(|ending| project.find(format!("{base}{ending}").trim_start_matches('/')))
    };
    roots.into_iter().find_map(|root| {
        let (base, name) = (files::join(root, &dotted.replace('.', "/"))?, import.name.as_deref());
        let submodule = name.and_then(|name| module(&files::join(&base, name)?));
        submodule.map(|it| (it, None)).or_else(|| Some((module(&base)?, name)))
    })
}
