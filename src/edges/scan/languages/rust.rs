use std::collections::BTreeMap;

use foldhash::HashMap;
use tree_sitter::Node;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{Destination, FileId, Project};
use crate::edges::scan::syntax::{Import, Reader, Scope, children};

pub static RUST: Language = Language {
    name: "rust",
    grammar: tree_sitter_rust::LANGUAGE,
    visit,
    resolve,
    neighbours: |_, _, _| Vec::new(),
};

/// The directories in which each file is a crate of its own.
const TARGETS: [&str; 4] = ["benches", "bin", "examples", "tests"];

fn visit(node: Node, reader: &mut Reader) -> bool {
    match node.kind() {
        "function_item" | "function_signature_item" | "macro_definition" => {
            reader.declare(node, "function")
        }
        "struct_item" | "enum_item" | "union_item" => reader.declare(node, "class"),
        "trait_item" => reader.declare(node, "interface"),
        "type_item" if reader.is_at_top() => reader.declare(node, "interface"),
        "const_item" | "static_item" => reader.define(node, "variable", reader.field(node, "name")),
        "impl_item" => {
            let written = reader
                .field(node, "type")
                .and_then(|it| it.split('<').next()?.rsplit([':', ' ', '&']).next());
            reader.enter(node, Scope::Type(written.unwrap_or_default()));
        }
        "attribute_item" => {
            let attribute = reader.text(node);
            reader.facts.has_tests |= attribute == "#[test]" || attribute.contains("::test");
            return false;
        }
        // What only its tests use is no dependency of the file's.
        "mod_item"
            if node.prev_named_sibling().is_some_and(|it| reader.text(it) == "#[cfg(test)]") =>
        {
            reader.facts.has_tests = true;
            return false;
        }
        "mod_item" => {
            let name =
                reader.field(node, "name").unwrap_or_default().trim_start_matches("r#").to_owned();
            reader.facts.modules.push((name, node.child_by_field_name("body").is_some()));
            reader.enter(node, Scope::Module);
        }
        "use_declaration" => {
            node.child_by_field_name("argument").into_iter().for_each(|tree| import(tree, reader));
            return false;
        }
        "scoped_identifier" | "scoped_type_identifier" if !reader.text(node).contains('<') => {
            let mut steps = reader.text(node).split("::");
            reader.uses.extend(steps.next().zip(steps.next()));
            add(reader.text(node), Some(""), reader);
            return false;
        }
        // Macros like `cfg_if!` wrap whole items.
        "macro_invocation" if reader.is_at_top() => {
            let body = children(node).pop().filter(|it| reader.text(*it).starts_with('{'));
            let braces = body
                .and_then(|it| it.child(0).zip(it.child(it.child_count().checked_sub(1)? as _)));
            reader.nested.extend(
                braces.filter(|(open, close)| open.end_byte() < close.start_byte()).map(
                    |(open, close)| tree_sitter::Range {
                        start_byte: open.end_byte(),
                        start_point: open.end_position(),
                        end_byte: close.start_byte(),
                        end_point: close.start_position(),
                    },
                ),
            );
        }
        "token_tree" if reader.is_at_top() => return false,
        "token_tree" => paths_among_tokens(node, reader),
        _ => {}
    }
    true
}

/// A macro's arguments are bare tokens, among which a path is names joined by `::`.
fn paths_among_tokens(tree: Node, reader: &mut Reader) {
    let tokens = Vec::from_iter(tree.children(&mut tree.walk()));
    let is_a_name = |it: &Node| matches!(it.kind(), "identifier" | "crate" | "super" | "self");
    let continues = |a: &Node, b: &Node| {
        (is_a_name(a) && b.kind() == "::") || (a.kind() == "::" && is_a_name(b))
    };
    for path in tokens.chunk_by(continues).filter(|it| it.len() >= 3 && is_a_name(&it[0])) {
        add(&String::from_iter(path.iter().map(|&it| reader.text(it))), Some(""), reader);
    }
}

fn import(tree: Node, reader: &mut Reader) {
    let mut unread = vec![(String::new(), tree)];
    while let Some((prefix, part)) = unread.pop() {
        let joined = |path: &str| format!("{prefix}{path}").trim_end_matches("::self").to_owned();
        let (text, path) = (reader.text(part), reader.field(part, "path").unwrap_or_default());
        match part.kind() {
            "scoped_use_list" => unread.extend(
                part.child_by_field_name("list").map(|list| (format!("{prefix}{path}::"), list)),
            ),
            "use_list" => {
                unread.extend(children(part).into_iter().map(|entry| (prefix.clone(), entry)))
            }
            "use_as_clause" => add(&joined(path), reader.field(part, "alias"), reader),
            "use_wildcard" => add(joined(text).trim_end_matches([':', '*']), None, reader),
            "line_comment" | "block_comment" => {}
            _ => add(&joined(text), joined(text).rsplit("::").next(), reader),
        }
    }
}

/// Each module written inside the file takes up one `super`.
fn add(path: &str, alias: Option<&str>, reader: &mut Reader) {
    let mut path = path.trim_start_matches("::").to_owned();
    for _ in reader.scopes().filter(|&scope| scope == Scope::Module) {
        if let Some(rest) = path.trim_start_matches("self::").strip_prefix("super") {
            path = format!("self{rest}");
        }
    }
    reader.import(path, None, alias);
}

const DEPENDENCIES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// The roots of the library crates.
#[derive(Default)]
pub struct Layout {
    by_name: HashMap<String, FileId>,
    /// By the directory of each manifest, its dependencies. One from elsewhere has no root.
    dependencies: HashMap<String, HashMap<String, Option<FileId>>>,
}

impl Layout {
    pub fn of(project: &Project) -> Self {
        let parsed = |(directory, text): (_, String)| {
            Some((directory, text.parse::<toml::Table>().ok()?.into()))
        };
        let manifests: BTreeMap<&str, toml::Value> =
            project.manifests("Cargo.toml").filter_map(parsed).collect();
        let (mut layout, mut by_package) = (Self::default(), HashMap::default());
        for (directory, manifest) in &manifests {
            let key = |section, key| manifest.get(section)?.get(key)?.as_str();
            let root = files::join(directory, key("lib", "path").unwrap_or("src/lib.rs"))
                .and_then(|it| project.find(&it));
            if let Some((package, root)) = key("package", "name").zip(root) {
                layout
                    .by_name
                    .insert(key("lib", "name").unwrap_or(package).replace('-', "_"), root);
                by_package.insert(package, root);
            }
        }
        for (directory, manifest) in &manifests {
            let by_platform = manifest
                .get("target")
                .and_then(|it| it.as_table())
                .into_iter()
                .flat_map(|it| it.values());
            let tables = [manifest]
                .into_iter()
                .chain(by_platform)
                .flat_map(|it| DEPENDENCIES.map(|key| it.get(key)?.as_table()));
            let root = |(name, dependency): (&String, &toml::Value)| {
                let inherited = || {
                    files::upwards(directory)
                        .find_map(|it| manifests.get(it)?.get("workspace"))?
                        .get("dependencies")?
                        .get(name)
                };
                let package = if dependency.get("workspace").is_some() {
                    inherited()?.get("package")
                } else {
                    dependency.get("package")
                };
                let package = package.and_then(|it| it.as_str()).unwrap_or(name);
                Some((name.replace('-', "_"), by_package.get(package).copied()))
            };
            layout
                .dependencies
                .insert((*directory).into(), tables.flatten().flatten().filter_map(root).collect());
        }
        layout
    }

    /// The crate that the file at `path` calls by this name.
    fn library(&self, path: &str, name: &str) -> Option<FileId> {
        let own = files::upwards(files::directory(path)).find_map(|it| self.dependencies.get(it));
        own.and_then(|it| it.get(name).copied()).unwrap_or_else(|| self.by_name.get(name).copied())
    }
}

/// Whether a file is the root of a crate.
fn is_root(project: &Project, path: &str) -> bool {
    let directory = files::directory(path);
    let is_by_a_manifest =
        |up| files::join(directory, up).is_some_and(|it| project.find(&it).is_some());
    let is_target = TARGETS.contains(&files::name(directory))
        && (is_by_a_manifest("../Cargo.toml") || directory.ends_with("src/bin"));
    is_target || ["lib.rs", "main.rs"].contains(&files::name(path))
}

/// The directory of a module's children.
fn home<'a>(project: &'a Project, file: FileId) -> &'a str {
    let path = &project.files[file].path;
    if files::name(path) == "mod.rs" || is_root(project, path) {
        files::directory(path)
    } else {
        path.trim_end_matches(".rs")
    }
}

fn parent(project: &Project, file: FileId) -> Option<FileId> {
    let above = (!is_root(project, &project.files[file].path))
        .then(|| files::directory(home(project, file)))?;
    let inside = ["mod.rs", "lib.rs", "main.rs"]
        .iter()
        .find_map(|name| project.find(&files::join(above, name)?));
    inside.or_else(|| project.find(&format!("{above}.rs"))).filter(|&it| it != file)
}

fn resolve<'a>(
    project: &Project,
    layouts: &Layouts,
    file: FileId,
    import: &'a Import,
) -> Destination<'a> {
    let child = |module, name: &str| {
        let base = files::join(home(project, module), name)?;
        project.find(&format!("{base}.rs")).or_else(|| project.find(&format!("{base}/mod.rs")))
    };
    let declares = |module: FileId, name: &str, is_inline| {
        project.files[module].facts.modules.iter().any(|it| it.0 == name && it.1 == is_inline)
    };
    let mut steps = import.target.split("::").map(|step| step.trim().trim_start_matches("r#"));
    let mut module = match steps.next()? {
        "crate" => std::iter::successors(Some(file), |&it| parent(project, it)).last()?,
        "self" => file,
        "super" => parent(project, file)?,
        name if declares(file, name, true) => file,
        name => child(file, name)
            .filter(|_| declares(file, name, false))
            .or_else(|| layouts.rust.library(&project.files[file].path, name))?,
    };
    for step in steps {
        module = match if step == "super" { parent(project, module) } else { child(module, step) } {
            Some(next) => next,
            None if declares(module, step, true) => module,
            None => return Some((module, Some(step))),
        };
    }
    Some((module, None))
}
