//! C and C++.

use foldhash::HashMap;
use tree_sitter::Node;
use tree_sitter_language::LanguageFn;

use super::{Language, Layouts};
use crate::edges::scan::files;
use crate::edges::scan::project::{Destination, FileId, Project, SourceFile};
use crate::edges::scan::syntax::{Import, Reader, Scope};

pub static C: Language = language("c", tree_sitter_c::LANGUAGE);
pub static CPP: Language = language("cpp", tree_sitter_cpp::LANGUAGE);
/// A `.h` file may be in either, and the grammar of C++ reads both.
pub static HEADER: Language = language("c", tree_sitter_cpp::LANGUAGE);

/// The directories that builds put on the search path by custom.
const SEARCHED: [&str; 4] = ["include", "inc", "includes", "public"];
const SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];

const fn language(name: &'static str, grammar: LanguageFn) -> Language {
    Language { name, grammar, visit, resolve, neighbours: |_, _, _| Vec::new() }
}

fn visit(node: Node, reader: &mut Reader) -> bool {
    if matches!(node.kind(), "translation_unit" | "ERROR") && node.parent().is_none() {
        includes(node, reader);
    }
    match node.kind() {
        "function_definition" => {
            let written = declared(node).map(|it| reader.text(it));
            let (holder, name) = written.and_then(|it| it.rsplit_once("::")).unzip();
            if let Some(holder) = holder.and_then(|it| it.split('<').next()?.rsplit("::").next()) {
                reader.enter(node, Scope::Type(holder));
            }
            reader.define(node, "function", name.or(written));
            return false;
        }
        "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier"
            if node.child_by_field_name("body").is_some() =>
        {
            reader.declare(node, "class")
        }
        "type_definition" => {
            reader.define(node, "interface", declared(node).map(|it| reader.text(it)))
        }
        _ => {}
    }
    true
}

/// The name inside a declaration's pointers, references and parameters.
fn declared(node: Node) -> Option<Node> {
    fn inner<'a>(it: &Node<'a>) -> Option<Node<'a>> {
        it.child_by_field_name("declarator")
            .or_else(|| it.named_child(0).filter(|_| it.kind().ends_with("_declarator")))
    }
    std::iter::successors(inner(&node), inner).last()
}

/// The preprocessor goes by lines, and so must this: a macro can derail the parser for pages.
fn includes(file: Node, reader: &mut Reader) {
    let mut is_in_a_comment = false;
    for (line, text) in (file.start_position().row as u32 + 1..).zip(reader.text(file).lines()) {
        let rest = text
            .trim_start()
            .strip_prefix('#')
            .and_then(|it| it.trim_start().strip_prefix("include"))
            .map(str::trim_start);
        // The opening mark stays, since it says where to look.
        let target = rest
            .filter(|it| it.starts_with(['"', '<']))
            .and_then(|it| Some(&it[..=it[1..].find(['"', '>'])?]));
        if let Some(target) = target.filter(|_| !is_in_a_comment) {
            reader.facts.imports.push(Import {
                target: target.replace('\\', "/"),
                alias: Some(String::new()),
                line,
                ..Import::default()
            });
        }
        is_in_a_comment =
            (is_in_a_comment || text.trim_start().starts_with("/*")) && !text.contains("*/");
    }
}

/// By name, the files that have it.
pub struct Layout(HashMap<String, Vec<FileId>>);

impl Layout {
    pub fn of(project: &Project) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        if project.files.iter().any(is_in_the_family) {
            project.files.iter().enumerate().for_each(|(id, file)| {
                by_name.entry(files::name(&file.path).into()).or_default().push(id)
            });
        }
        Self(by_name)
    }
}

/// Among the files that one uses, the header that it implements. Nothing includes a source file, and
/// yet a change to it reaches the users of its header.
pub fn implemented<'a>(
    project: &Project,
    file: FileId,
    mut used: impl Iterator<Item = &'a FileId>,
) -> Option<FileId> {
    let parts =
        |id: FileId| files::name(&project.files[id].path).rsplit_once('.').unwrap_or_default();
    let is_a_source = !project.files[file].is_test && SOURCES.contains(&parts(file).1);
    used.find(|&&it| is_a_source && parts(it).0 == parts(file).0).copied()
}

fn is_in_the_family(file: &SourceFile) -> bool {
    file.language.is_some_and(|it| ["c", "cpp"].contains(&it.name))
}

/// The search path is in the build's own files, so any directory counts under which the header is found.
fn resolve<'a>(
    project: &Project,
    layouts: &Layouts,
    file: FileId,
    import: &'a Import,
) -> Destination<'a> {
    let (own, (mark, target)) = (&project.files[file], import.target.split_at(1));
    let beside = files::join(files::directory(&own.path), target).and_then(|it| project.find(&it));
    if let Some(found) = beside.filter(|_| mark == "\"") {
        return Some((found, None));
    }
    let target = target.trim_start_matches("../").trim_start_matches("./");
    let likelihood = |&id: &FileId| {
        let other = &project.files[id];
        let root = other
            .path
            .strip_suffix(target)
            .filter(|it| it.is_empty() || it.ends_with('/'))?
            .trim_end_matches('/');
        let is_searched = root.is_empty() || SEARCHED.contains(&files::name(root));
        let is_above = files::upwards(files::directory(&own.path)).any(|it| it == root);
        let shared = root.split('/').zip(own.path.split('/')).take_while(|(a, b)| a == b).count();
        // A bare name in angle brackets is nearly always the system's, such as <errno.h>.
        let may_be_meant = id != file
            && (mark == "\"" || is_searched || target.contains('/'))
            && (own.is_test || !other.is_test);
        may_be_meant
            .then_some(((is_above, shared, is_searched, std::cmp::Reverse(other.path.len())), id))
    };
    Some((layouts.c.0.get(files::name(target))?.iter().filter_map(likelihood).max()?.1, None))
}
