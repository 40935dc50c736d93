//! C#. A `using` names a namespace, so a file depends on those that declare the names that it uses.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use tree_sitter::Node;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{FileId, Project};
use crate::edges::scan::syntax::{Reader, Scope, children};
use crate::text::pattern;

pub static CSHARP: Language = Language {
    name: "csharp",
    grammar: tree_sitter_c_sharp::LANGUAGE,
    visit,
    resolve: |_, _, _, _| None,
    neighbours,
};

/// The qualifiers under which a use is noted, beside the empty one of a type's name.
const ATTRIBUTE: &str = "[";
const CALL: &str = "(";
/// The name of an import that holds in its whole project.
const GLOBAL: &str = "global";
/// How a project file declares one.
static USING_ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"<Using\s+Include="([\w.]+)"\s*/>"#));

fn visit(node: Node, reader: &mut Reader) -> bool {
    let name = reader.field(node, "name");
    match node.kind() {
        "using_directive" => {
            let target = children(node).pop().map_or("", |it| reader.text(it));
            reader.import(
                target.trim_start_matches("global::"),
                Some(GLOBAL).filter(|it| reader.text(node).starts_with(it)),
                name,
            );
            return false;
        }
        "namespace_declaration" | "file_scoped_namespace_declaration" => {
            let whole = within(&namespace(node, reader), name.unwrap_or_default());
            if node.kind().starts_with("file") {
                reader.facts.package.clone_from(&whole);
            }
            reader.facts.modules.push((whole, true));
        }
        kind @ ("class_declaration"
        | "struct_declaration"
        | "record_declaration"
        | "enum_declaration"
        | "delegate_declaration"
        | "interface_declaration") => {
            match reader.is_at_top() {
                true => {
                    reader.facts.exports.extend(name.map(|it| within(&namespace(node, reader), it)))
                }
                false => reader.locals.extend(name),
            }
            reader.declare(node, if kind.starts_with(['i', 'd']) { "interface" } else { "class" });
        }
        "method_declaration" => {
            let is_an_extension = reader
                .field(node, "parameters")
                .is_some_and(|it| it[1..].trim_start().starts_with("this "));
            let exported = name
                .filter(|_| is_an_extension)
                .map(|it| within(&namespace(node, reader), it) + CALL);
            reader.facts.exports.extend(exported);
            reader.declare(node, "function");
        }
        "constructor_declaration" | "accessor_list" => reader.enter(node, Scope::Function),
        "type_parameter" => reader.locals.extend(name),
        "attribute" => reader.uses.extend(name.map(|it| (ATTRIBUTE, it))),
        "invocation_expression" => {
            let member =
                node.child_by_field_name("function").and_then(|it| reader.field(it, "name"));
            reader.uses.extend(member.and_then(|it| Some((CALL, it.split('<').next()?))));
        }
        "qualified_name" | "member_access_expression" => {
            let written = reader.text(node).trim_start_matches("global::");
            let name = written
                .split(|it: char| !it.is_alphanumeric() && it != '.' && it != '_')
                .next()
                .unwrap_or_default();
            if name.contains('.') && node.parent().is_none_or(|it| !it.kind().contains("namespace"))
            {
                reader.uses.insert(("", name));
            }
            return name != written;
        }
        "identifier"
            if reader.text(node).starts_with(char::is_uppercase) && may_be_a_type(node) =>
        {
            reader.uses.insert(("", reader.text(node)));
        }
        _ => {}
    }
    true
}

/// It is not where it is declared, assigned to, called, or a member of something else.
fn may_be_a_type(name: Node) -> bool {
    let name = name.parent().filter(|it| it.kind() == "generic_name").unwrap_or(name);
    name.parent().is_some_and(|parent| {
        parent.kind() == "attribute"
            || ["name", "left", "function"]
                .iter()
                .all(|it| parent.child_by_field_name(it) != Some(name))
    })
}

/// The namespace around a node.
fn namespace(node: Node, reader: &Reader) -> String {
    let around = std::iter::successors(node.parent(), Node::parent)
        .filter(|it| it.kind() == "namespace_declaration");
    let names = Vec::from_iter(around.filter_map(|it| reader.field(it, "name")));
    names.into_iter().rev().fold(reader.facts.package.clone(), |outer, name| within(&outer, name))
}

fn within(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.into() } else { format!("{namespace}.{name}") }
}

/// A dotted name, and each shorter start of it.
fn starts(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |it| Some(it.rsplit_once('.')?.0))
}

#[derive(Default)]
pub struct Layout {
    /// By full name. A partial type is declared in several files.
    declaring: HashMap<String, Vec<FileId>>,
    /// By the directory of each project file, its global usings.
    projects: HashMap<String, Vec<String>>,
}

impl Layout {
    pub fn of(project: &Project) -> Self {
        let project_files = project.files.iter().filter(|it| it.path.ends_with(".csproj"));
        let usings = |path| {
            let text = project.text(path).unwrap_or_default();
            Vec::from_iter(USING_ITEM.captures_iter(&text).map(|it| it[1].to_owned()))
        };
        let projects =
            project_files.map(|it| (files::directory(&it.path).into(), usings(&it.path)));
        let top = [(String::new(), Vec::new())];
        let mut layout =
            Self { projects: top.into_iter().chain(projects).collect(), ..Self::default() };
        for (id, file) in project.files.iter().enumerate().filter(|it| it.1.path.ends_with(".cs")) {
            file.facts
                .exports
                .iter()
                .for_each(|name| layout.declaring.entry(name.clone()).or_default().push(id));
            let globals = file
                .facts
                .imports
                .iter()
                .filter(|it| it.name.is_some())
                .map(|it| it.target.clone());
            layout
                .projects
                .entry(layout.project_of(&file.path).into())
                .or_default()
                .extend(globals);
        }
        layout
    }

    fn project_of<'a>(&self, path: &'a str) -> &'a str {
        files::upwards(files::directory(path))
            .find(|it| self.projects.contains_key(*it))
            .unwrap_or_default()
    }
}

fn neighbours(project: &Project, layouts: &Layouts, id: FileId) -> Vec<FileId> {
    let (file, layout) = (&project.files[id], &layouts.csharp);
    let (facts, home) = (&file.facts, layout.project_of(&file.path));
    let around = Vec::from_iter(facts.modules.iter().flat_map(|it| starts(&it.0)).chain([""]));
    let used = facts
        .imports
        .iter()
        .filter(|it| it.alias.is_none())
        .map(|it| &it.target)
        .chain(&layout.projects[home]);
    let visible = Vec::from_iter(around.iter().copied().chain(used.map(String::as_str)));
    let declaring = |name: &str, namespaces: &[&str]| {
        let found = namespaces.iter().find_map(|it| layout.declaring.get(&within(it, name)))?;
        // Of the types of one name in several projects, a file's own is meant.
        let is_own = |it: &FileId| layout.project_of(&project.files[*it].path) == home;
        Some(Vec::from_iter(
            found.iter().copied().filter(|it| is_own(it) || !found.iter().any(is_own)),
        ))
    };
    let of_use = |(qualifier, name): &(String, String)| match &**qualifier {
        ATTRIBUTE => declaring(&format!("{name}Attribute"), &visible),
        CALL => declaring(&format!("{name}{CALL}"), &visible),
        _ if facts.imports.iter().any(|it| it.alias.as_deref() == starts(name).last()) => None,
        _ => starts(name).find_map(|it| declaring(it, &visible)),
    };
    // An alias and a `using static` name a type.
    let imported =
        facts.imports.iter().filter_map(|it| declaring(it.target.split('<').next()?, &around));
    facts.uses.iter().filter_map(of_use).chain(imported).flatten().collect()
}
