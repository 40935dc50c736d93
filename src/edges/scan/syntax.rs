//! What one source file defines and uses, read from its syntax tree in one pass.

use std::collections::HashSet;

use tree_sitter::{Node, Parser, Tree};

use super::languages::Language;

/// Generated code can have names of any length.
const NAME_BYTES: usize = 200;

#[derive(Default)]
pub struct Facts {
    pub symbols: Vec<Symbol>,
    pub imports: Vec<Import>,
    /// Each `qualifier.name` in the code, and each bare name with an empty qualifier. In order.
    pub uses: Vec<(String, String)>,
    pub package: String,
    /// The modules that it declares, each with whether its body is in this file.
    pub modules: Vec<(String, bool)>,
    /// The full names of what it declares, where those do not follow from one package.
    pub exports: Vec<String>,
    /// Whether it holds tests beside its code.
    pub has_tests: bool,
}

pub struct Symbol {
    pub kind: &'static str,
    pub name: String,
    /// The type that it is declared in.
    pub holder: Option<String>,
    pub line: u32,
}

#[derive(Default)]
pub struct Import {
    /// The module, as the language writes it.
    pub target: String,
    /// The one thing taken from it.
    pub name: Option<String>,
    /// What the file calls it. `None` takes everything, under its own names.
    pub alias: Option<String>,
    pub line: u32,
}

/// What a language's rules write to as they see each node.
#[derive(Default)]
pub struct Reader<'a> {
    source: &'a str,
    /// That of the current node.
    line: u32,
    pub facts: Facts,
    pub uses: HashSet<(&'a str, &'a str), foldhash::fast::RandomState>,
    /// Bare names that the file declares somewhere, and so are not another file's.
    pub locals: HashSet<&'a str, foldhash::fast::RandomState>,
    /// Stretches that the grammar leaves as bare tokens, to be parsed by themselves.
    pub nested: Vec<tree_sitter::Range>,
    /// The scopes around the current node, each with the byte at which it ends.
    scopes: Vec<(usize, Scope<'a>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope<'a> {
    Type(&'a str),
    Function,
    /// A module written inside a file.
    Module,
}

impl<'a> Reader<'a> {
    pub fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    pub fn field(&self, node: Node, field: &str) -> Option<&'a str> {
        node.child_by_field_name(field).map(|it| self.text(it))
    }

    pub fn scopes(&self) -> impl DoubleEndedIterator<Item = Scope<'a>> {
        self.scopes.iter().map(|&(_, scope)| scope)
    }

    pub fn enter(&mut self, node: Node, scope: Scope<'a>) {
        self.scopes.push((node.end_byte(), scope));
    }

    pub fn is_at_top(&self) -> bool {
        self.scopes().all(|scope| scope == Scope::Module)
    }

    /// Records what `node` defines, unless that is local to a function. A function in a type is a method.
    pub fn define(&mut self, node: Node, kind: &'static str, name: Option<&'a str>) {
        let name = name.filter(|name| {
            (1..=NAME_BYTES).contains(&name.len())
                && !name.contains(char::is_whitespace)
                && *name != "_"
        });
        let holder = self
            .scopes()
            .rev()
            .find_map(|scope| if let Scope::Type(name) = scope { Some(name) } else { None });
        if let Some(name) = name.filter(|_| self.scopes().all(|scope| scope != Scope::Function)) {
            let kind = if kind == "function" && holder.is_some() { "method" } else { kind };
            let holder = holder.map(|it| crate::text::shorten(it, NAME_BYTES / 4).into_owned());
            self.facts.symbols.push(Symbol {
                kind,
                name: name.to_owned(),
                holder,
                line: node.start_position().row as u32 + 1,
            });
        }
    }

    /// Defines a function or a type by its `name` field, and enters it.
    pub fn declare(&mut self, node: Node, kind: &'static str) {
        let name = self.field(node, "name");
        self.define(node, kind, name);
        self.enter(
            node,
            if kind == "function" {
                Scope::Function
            } else {
                Scope::Type(name.unwrap_or_default())
            },
        );
    }

    pub fn import(&mut self, target: impl Into<String>, name: Option<&str>, alias: Option<&str>) {
        self.facts.imports.push(Import {
            target: target.into(),
            name: name.map(Into::into),
            alias: alias.map(Into::into),
            line: self.line,
        });
    }

    /// Without recursion, since generated code can nest deeper than any stack.
    fn walk(&mut self, tree: &Tree, language: &Language) {
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            self.line = node.start_position().row as u32 + 1;
            while self.scopes.pop_if(|&mut (end, _)| end <= node.start_byte()).is_some() {}
            if node.is_named() && (language.visit)(node, self) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return self.scopes.clear();
                }
            }
        }
    }
}

pub fn parse(parser: &mut Parser, language: &Language, source: &str) -> Option<Tree> {
    parser.set_language(&language.grammar.into()).expect("the grammars suit this tree-sitter");
    parser.parse(source, None)
}

/// A file with syntax errors still gives what can be made out.
pub fn read(parser: &mut Parser, language: &Language, source: &str) -> Facts {
    const NESTING: usize = 3;
    let mut reader = Reader { source, ..Reader::default() };
    for _ in 0..=NESTING {
        parse(parser, language, source).iter().for_each(|tree| reader.walk(tree, language));
        // An empty list, which comes last, sets the parser back to whole files.
        let nested = std::mem::take(&mut reader.nested);
        if parser.set_included_ranges(&nested).is_err() || nested.is_empty() {
            break;
        }
    }
    parser.set_included_ranges(&[]).expect("no ranges cannot overlap");
    let foreign = reader
        .uses
        .iter()
        .filter(|(qualifier, name)| !qualifier.is_empty() || !reader.locals.contains(name));
    reader.facts.uses =
        foreign.map(|&(qualifier, name)| (qualifier.to_owned(), name.to_owned())).collect();
    reader.facts.uses.sort();
    reader.facts
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}
