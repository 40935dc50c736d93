use foldhash::HashMap;
use tree_sitter::Node;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{FileId, Project};
use crate::edges::scan::syntax::{Reader, Scope, children};

pub static GO: Language = Language {
    name: "go",
    grammar: tree_sitter_go::LANGUAGE,
    visit,
    resolve: |_, _, _, _| None,
    neighbours,
};

fn visit(node: Node, reader: &mut Reader) -> bool {
    match node.kind() {
        "package_clause" => {
            reader.facts.package = node.named_child(0).map_or("", |it| reader.text(it)).to_owned()
        }
        "import_spec" => {
            let path = reader.field(node, "path").unwrap_or_default();
            reader.import(path.trim_matches(['"', '`']), None, reader.field(node, "name"));
        }
        "function_declaration" => {
            reader.locals.extend(reader.field(node, "name"));
            reader.declare(node, "function");
        }
        "method_declaration" => {
            let receiver = reader
                .field(node, "receiver")
                .and_then(|it| it.split('[').next()?.rsplit([' ', '*', '(']).next());
            reader.enter(node, Scope::Type(receiver.unwrap_or_default().trim_end_matches(')')));
            reader.declare(node, "function");
        }
        "func_literal" => reader.enter(node, Scope::Function),
        "type_spec" | "type_alias" => {
            let is_interface =
                node.child_by_field_name("type").is_some_and(|it| it.kind() == "interface_type");
            reader.locals.extend(reader.field(node, "name"));
            reader.define(
                node,
                if is_interface { "interface" } else { "class" },
                reader.field(node, "name"),
            );
        }
        kind @ ("const_spec"
        | "var_spec"
        | "parameter_declaration"
        | "variadic_parameter_declaration"
        | "type_parameter_declaration") => {
            for name in node.children_by_field_name("name", &mut node.walk()).filter(Node::is_named)
            {
                reader.locals.insert(reader.text(name));
                reader.define(
                    node,
                    "variable",
                    Some(reader.text(name)).filter(|_| kind.ends_with("_spec")),
                );
            }
        }
        "short_var_declaration" | "range_clause" => {
            let names = node.child_by_field_name("left").map(children).unwrap_or_default();
            for name in names {
                reader.locals.insert(reader.text(name));
            }
        }
        "selector_expression" => {
            let operand =
                node.child_by_field_name("operand").filter(|it| it.kind() == "identifier");
            reader.uses.extend(operand.map(|it| reader.text(it)).zip(reader.field(node, "field")));
        }
        "qualified_type" => {
            reader.uses.extend(reader.field(node, "package").zip(reader.field(node, "name")));
            return false;
        }
        // The key in `Point{X: 1}` is a field's name.
        "literal_element" if node.next_sibling().is_some_and(|it| it.kind() == ":") => {
            return node.named_child(0).is_some_and(|key| key.kind() != "identifier");
        }
        "identifier" | "type_identifier" => {
            reader.uses.insert(("", reader.text(node)));
        }
        _ => {}
    }
    true
}

#[derive(Default)]
struct Package {
    name: String,
    files: Vec<FileId>,
    /// Build tags let several files define one name.
    definitions: HashMap<String, Vec<FileId>>,
}

pub struct Layout {
    /// By the path of each module, its directory.
    modules: HashMap<String, String>,
    /// By directory.
    packages: HashMap<String, Package>,
}

impl Layout {
    pub fn of(project: &Project) -> Self {
        let module = |(directory, text): (&str, String)| {
            let path = text
                .lines()
                .find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next())?;
            Some((path.trim_matches('"').to_owned(), directory.to_owned()))
        };
        let mut packages = HashMap::<_, Package>::default();
        for (id, file) in
            project.files.iter().enumerate().filter(|(_, file)| file.path.ends_with(".go"))
        {
            let package = packages.entry(files::directory(&file.path).to_owned()).or_default();
            // A generator that is built alone can share the directory.
            if !file.path.ends_with("_test.go") && file.facts.package != "main" {
                package.name.clone_from(&file.facts.package);
                package.files.push(id);
            }
            for symbol in file.facts.symbols.iter().filter(|it| it.holder.is_none()) {
                package.definitions.entry(symbol.name.clone()).or_default().push(id);
            }
        }
        Self { modules: project.manifests("go.mod").filter_map(module).collect(), packages }
    }

    fn imported(&self, path: &str) -> Option<&Package> {
        let (module, directory) =
            files::upwards(path).find_map(|start| self.modules.get_key_value(start))?;
        self.packages.get(&files::join(directory, &path[module.len()..])?)
    }
}

fn neighbours(project: &Project, layouts: &Layouts, id: FileId) -> Vec<FileId> {
    let (file, layout) = (&project.files[id], &layouts.go);
    let defining = |package: &Package, qualifier: &str| {
        let names = file.facts.uses.iter().filter(|(own, _)| own == qualifier);
        Vec::from_iter(
            names.filter_map(|(_, name)| package.definitions.get(name)).flatten().copied(),
        )
    };
    let mut found = layout
        .packages
        .get(files::directory(&file.path))
        .map_or(Vec::new(), |own| defining(own, ""));
    found.retain(|&it| {
        let other = &project.files[it];
        other.facts.package == file.facts.package
            && (file.path.ends_with("_test.go") || !other.path.ends_with("_test.go"))
    });
    for (import, package) in
        file.facts.imports.iter().filter_map(|it| Some((it, layout.imported(&it.target)?)))
    {
        let used = match import.alias.as_deref().unwrap_or(&package.name) {
            "_" => package.files.clone(),
            "." => defining(package, ""),
            qualifier => defining(package, qualifier),
        };
        found.extend(used.into_iter().filter(|it| package.files.contains(it)));
    }
    found
}
