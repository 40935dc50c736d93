//! TypeScript and JavaScript.

use tree_sitter::Node;
use tree_sitter_language::LanguageFn;

use super::{Language, Layouts};
use crate::edges::scan::project::{Destination, FileId, Project};
use crate::edges::scan::syntax::{Import, Reader, Scope, children};

pub static JAVASCRIPT: Language = language("javascript", tree_sitter_javascript::LANGUAGE);
pub static TYPESCRIPT: Language =
    language("typescript", tree_sitter_typescript::LANGUAGE_TYPESCRIPT);
pub static TSX: Language = language("typescript", tree_sitter_typescript::LANGUAGE_TSX);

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

fn resolve<'a>(
    project: &Project,
    layouts: &Layouts,
    file: FileId,
    import: &'a Import,
) -> Destination<'a> {
    let found = layouts.script.resolve(&project.files[file].path, &import.target)?;
    Some((project.find(&found)?, import.name.as_deref()))
}
