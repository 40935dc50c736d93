//! TypeScript and JavaScript.

use foldhash::HashMap;
use serde_json::Value;
use tree_sitter::Node;
use tree_sitter_language::LanguageFn;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{Destination, FileId, Project};
use crate::edges::scan::syntax::{Import, Reader, Scope, children};

pub static JAVASCRIPT: Language = language("javascript", tree_sitter_javascript::LANGUAGE);
pub static TYPESCRIPT: Language =
    language("typescript", tree_sitter_typescript::LANGUAGE_TYPESCRIPT);
pub static TSX: Language = language("typescript", tree_sitter_typescript::LANGUAGE_TSX);

const ENDINGS: [&str; 9] = [".ts", ".tsx", ".d.ts", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"];
/// How many files an `extends` is followed through.
const EXTENSIONS: usize = 5;
/// The alias of an import that brings no name into the file.
const NO_NAME: Option<&str> = Some("");

const fn language(name: &'static str, grammar: LanguageFn) -> Language {
    Language { name, grammar, visit, resolve, neighbours: |_, _, _| Vec::new() }
}

fn visit(node: Node, reader: &mut Reader) -> bool {
    let is_function = |node: Node| {
        matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function")
    };
    match node.kind() {
        "function_declaration" | "generator_function_declaration" | "function_signature" => {
            reader.declare(node, "function")
        }
        "method_definition" if matches!(reader.scopes().next_back(), Some(Scope::Type(_))) => {
            reader.declare(node, "function")
        }
        "class_declaration" | "abstract_class_declaration" | "enum_declaration" => {
            reader.declare(node, "class")
        }
        "interface_declaration" | "type_alias_declaration" => reader.declare(node, "interface"),
        "method_definition" | "arrow_function" | "function_expression" | "generator_function" => {
            reader.enter(node, Scope::Function)
        }
        "variable_declarator" if reader.is_at_top() => {
            let name = node
                .child_by_field_name("name")
                .filter(|it| it.kind() == "identifier")
                .map(|it| reader.text(it));
            let value = node.child_by_field_name("value");
            if !value.is_some_and(|it| reader.text(it).starts_with("require(")) {
                reader.define(
                    node,
                    if value.is_some_and(is_function) { "function" } else { "variable" },
                    name,
                );
            }
        }
        "import_statement" | "export_statement" | "import_require_clause" => {
            if let Some(source) = reader.field(node, "source") {
                import(node, source.trim_matches(['"', '\'']), reader);
                return false;
            }
        }
        "call_expression"
            if matches!(reader.field(node, "function"), Some("require" | "import")) =>
        {
            let argument = node.child_by_field_name("arguments").and_then(|it| it.named_child(0));
            if let Some(source) = argument.filter(|it| it.kind() == "string") {
                reader.import(reader.text(source).trim_matches(['"', '\'']), None, NO_NAME);
            }
        }
        "member_expression" => {
            let object = node.child_by_field_name("object").filter(|it| it.kind() == "identifier");
            reader
                .uses
                .extend(object.map(|it| reader.text(it)).zip(reader.field(node, "property")));
        }
        _ => {}
    }
    true
}

fn import(statement: Node, source: &str, reader: &mut Reader) {
    let before = reader.facts.imports.len();
    let mut unread = children(statement);
    while let Some(part) = unread.pop() {
        let name = reader.field(part, "name");
        match part.kind() {
            "import_specifier" | "export_specifier" => {
                reader.import(source, name, reader.field(part, "alias").or(name))
            }
            "identifier" => reader.import(source, None, Some(reader.text(part))),
            _ => unread.extend(children(part)),
        }
    }
    if reader.facts.imports.len() == before {
        reader.import(source, None, NO_NAME.filter(|_| statement.kind() != "export_statement"));
    }
}

#[derive(Default)]
struct Aliases {
    base: Option<String>,
    /// Each pattern with the paths from the top that it stands for, the longest pattern first.
    paths: Vec<(String, Vec<String>)>,
}

pub struct Layout {
    /// By the directory of each `tsconfig.json`.
    aliases: HashMap<String, Aliases>,
    /// By the name of each package of a workspace: its directory, and where its code may start.
    packages: HashMap<String, (String, Vec<String>)>,
}

impl Layout {
    pub fn of(project: &Project) -> Self {
        let configs = ["jsconfig.json", "tsconfig.json"]
            .map(|name| project.manifests(name).map(move |(directory, _)| (directory, name)));
        let read = |(directory, name): (&str, &str)| {
            Some((directory.to_owned(), aliases(project, &files::join(directory, name)?, 0)?))
        };
        let package = |(directory, text): (&str, String)| {
            let manifest: Value = serde_json::from_str(&text).ok()?;
            let stated = ["source", "main", "module", "types", "exports"]
                .iter()
                .filter_map(|key| manifest[key].as_str());
            let starts = ["src/index"]
                .into_iter()
                .chain(stated)
                .chain(["index"])
                .map(str::to_owned)
                .collect();
            Some((manifest["name"].as_str()?.to_owned(), (directory.to_owned(), starts)))
        };
        Self {
            aliases: configs.into_iter().flatten().filter_map(read).collect(),
            packages: project.manifests("package.json").filter_map(package).collect(),
        }
    }
}

fn aliases(project: &Project, path: &str, depth: usize) -> Option<Aliases> {
    let (config, directory) =
        (json5::from_str::<Value>(&project.text(path)?).ok()?, files::directory(path));
    // A project made by Vite keeps its options in the file that it references.
    let parent = config["extends"]
        .as_str()
        .or(config["extends"][0].as_str())
        .or(config["references"][0]["path"].as_str());
    let parent = parent
        .filter(|_| depth < EXTENSIONS)
        .and_then(|it| files::join(directory, it.trim_end_matches(".json")));
    let mut own = parent
        .and_then(|it| aliases(project, &format!("{it}.json"), depth + 1))
        .unwrap_or_default();

    let options = &config["compilerOptions"];
    own.base = options["baseUrl"].as_str().and_then(|it| files::join(directory, it)).or(own.base);
    if let Some(paths) = options["paths"].as_object() {
        let base = own.base.as_deref().unwrap_or(directory);
        let targets = |listed: &Value| {
            listed
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| files::join(base, it.as_str()?))
                .collect()
        };
        own.paths =
            paths.iter().map(|(pattern, listed)| (pattern.clone(), targets(listed))).collect();
        own.paths.sort_by_key(|(pattern, _)| std::cmp::Reverse(pattern.len()));
    }
    Some(own)
}

fn resolve<'a>(
    project: &Project,
    layouts: &Layouts,
    file: FileId,
    import: &'a Import,
) -> Destination<'a> {
    let (directory, layout) = (files::directory(&project.files[file].path), &layouts.script);
    let target = import.target.split('?').next()?;
    let at = |directory: &str, relative: &str| probe(project, &files::join(directory, relative)?);
    let aliased = || {
        let Aliases { base, paths } =
            files::upwards(directory).find_map(|it| layout.aliases.get(it))?;
        let mapped = paths.iter().find_map(|(pattern, targets)| {
            let star = match pattern.split_once('*') {
                Some((start, end)) => target.strip_prefix(start)?.strip_suffix(end)?,
                None => (pattern == target).then_some("")?,
            };
            targets.iter().find_map(|it| at("", &it.replace('*', star)))
        });
        mapped.or_else(|| at(base.as_deref()?, target))
    };
    let packaged = || {
        let (name, (home, starts)) =
            files::upwards(target).find_map(|name| layout.packages.get_key_value(name))?;
        match target[name.len()..].trim_start_matches('/') {
            "" => starts.iter().find_map(|start| at(home, start)),
            inside => at(home, &format!("src/{inside}")).or_else(|| at(home, inside)),
        }
    };
    let found =
        if target.starts_with('.') { at(directory, target) } else { aliased().or_else(packaged) };
    Some((found?, import.name.as_deref()))
}

/// TypeScript writes `./a.js` to mean `a.ts`.
fn probe(project: &Project, path: &str) -> Option<FileId> {
    let with_ending =
        |stem: &str| ENDINGS.iter().find_map(|ending| project.find(&format!("{stem}{ending}")));
    let stem = [".js", ".jsx", ".mjs", ".cjs"].iter().find_map(|ending| path.strip_suffix(ending));
    project
        .find(path)
        .or_else(|| with_ending(stem.unwrap_or(path)))
        .or_else(|| with_ending(&files::join(path, "index")?))
}
