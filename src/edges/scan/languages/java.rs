use foldhash::HashMap;
use tree_sitter::Node;

use super::{Language, Layouts};
use crate::edges::scan::project::{FileId, Project};
use crate::edges::scan::syntax::{Reader, Scope, children};

pub static JAVA: Language = Language {
    name: "java",
    grammar: tree_sitter_java::LANGUAGE,
    visit,
    resolve: |_, _, _, _| None,
    neighbours,
};

fn visit(node: Node, reader: &mut Reader) -> bool {
    let dotted = |reader: &Reader| {
        let name = children(node).into_iter().find(|it| it.kind().ends_with("identifier"));
        name.map_or("", |it| reader.text(it)).to_owned()
    };
    match node.kind() {
        "package_declaration" => reader.facts.package = dotted(reader),
        "import_declaration" => {
            let (target, is_wholesale) =
                (dotted(reader), children(node).iter().any(|it| it.kind() == "asterisk"));
            reader.import(&target, None, target.rsplit('.').next().filter(|_| !is_wholesale));
        }
        kind @ ("class_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "interface_declaration"
        | "annotation_type_declaration") => {
            reader.locals.extend(reader.field(node, "name"));
            reader.declare(node, if kind.starts_with(['i', 'a']) { "interface" } else { "class" });
        }
        "method_declaration" => reader.declare(node, "function"),
        "constructor_declaration" | "object_creation_expression" | "enum_constant" => {
            reader.enter(node, Scope::Function)
        }
        "field_access"
            if ["java.", "javax.", "com.", "org."]
                .iter()
                .any(|it| reader.text(node).starts_with(it)) =>
        {
            reader.uses.insert(("", reader.text(node)));
            return reader.text(node).contains('(');
        }
        // Only the start of `Map.Entry` is looked up in the package.
        "scoped_type_identifier" => {
            let written = reader.text(node);
            let is_qualified = written.starts_with(char::is_lowercase);
            reader.uses.insert((
                "",
                if is_qualified {
                    written
                } else {
                    written.split(['.', '<']).next().unwrap_or(written)
                },
            ));
            return written.contains('<');
        }
        "identifier" | "type_identifier" if reader.text(node).starts_with(char::is_uppercase) => {
            reader.uses.insert(("", reader.text(node)));
        }
        _ => {}
    }
    !matches!(node.kind(), "package_declaration" | "import_declaration")
}

/// By the full name of each outermost type, the files that declare it.
pub struct Layout(HashMap<String, Vec<FileId>>);

impl Layout {
    pub fn of(project: &Project) -> Self {
        let mut types = HashMap::<_, Vec<_>>::default();
        for (id, file) in
            project.files.iter().enumerate().filter(|(_, file)| file.path.ends_with(".java"))
        {
            for symbol in file.facts.symbols.iter().filter(|it| it.holder.is_none()) {
                types
                    .entry(format!("{}.{}", file.facts.package, symbol.name))
                    .or_default()
                    .push(id);
            }
        }
        Self(types)
    }
}

fn neighbours(project: &Project, layouts: &Layouts, id: FileId) -> Vec<FileId> {
    let file = &project.files[id];
    // Of variants of one type in several source trees, the nearest is meant.
    let nearness = |&other: &FileId| {
        project.files[other].path.bytes().zip(file.path.bytes()).take_while(|(a, b)| a == b).count()
    };
    let declaring = |name: &str| layouts.java.0.get(name)?.iter().copied().max_by_key(nearness);
    // An import may go on past the type, to a member.
    let holding = |name: &str| {
        std::iter::successors(Some(name), |it| Some(it.rsplit_once('.')?.0)).find_map(declaring)
    };

    let imports = &file.facts.imports;
    let mut found: Vec<_> = imports.iter().filter_map(|import| holding(&import.target)).collect();
    for (_, name) in file
        .facts
        .uses
        .iter()
        .filter(|(_, name)| imports.iter().all(|it| it.alias.as_ref() != Some(name)))
    {
        let wholesale = imports.iter().filter(|it| it.alias.is_none()).map(|it| &it.target);
        let mut packages = [&file.facts.package].into_iter().chain(wholesale);
        found.extend(
            packages
                .find_map(|package| declaring(&format!("{package}.{name}")))
                .or_else(|| holding(name)),
        );
    }
    found
}
