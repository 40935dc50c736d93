//! Every file of a checkout with its facts, and which files each one depends on.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use super::files;
use super::languages::{self, Language, Layouts};
use super::syntax::{self, Facts};
use crate::text::count;

/// How many files a name is followed through, from an import to its definition.
const REEXPORTS: usize = 6;

/// A file's place in [`Project::files`].
pub type FileId = usize;

/// Texts that stand in for those on disk, by path. `None` takes a file away.
pub type Overlay = BTreeMap<String, Option<String>>;

/// The files that one uses, each with the line of its first import if it has one.
pub type Uses = BTreeMap<FileId, Option<u32>>;

pub struct SourceFile {
    pub path: String,
    pub language: Option<&'static Language>,
    pub is_test: bool,
    pub facts: Facts,
    /// Why it was not parsed, though its language is known.
    fault: Option<String>,
}

pub struct Project<'a> {
    pub root: &'a Path,
    pub files: Vec<SourceFile>,
    by_path: HashMap<String, FileId>,
}

/// The file that an import leads to, and the name to look for in it.
pub type Destination<'a> = Option<(FileId, Option<&'a str>)>;

impl<'a> Project<'a> {
    pub fn read(root: &'a Path, paths: Vec<String>, overlay: &Overlay) -> Self {
        let text = |path: &str| {
            overlay.get(path).cloned().flatten().map_or_else(|| files::read(root, path), Ok)
        };
        let read = |parser: &mut _, path: String| {
            let language = languages::of(&path);
            let read =
                language.map(|it| text(&path).map(|source| syntax::read(parser, it, &source)));
            let (facts, fault) = read
                .transpose()
                .map_or_else(|error| (None, Some(error.to_string())), |facts| (facts, None));
            SourceFile {
                is_test: files::is_test(&path),
                path,
                language,
                facts: facts.unwrap_or_default(),
                fault,
            }
        };
        let files: Vec<_> =
            paths.into_par_iter().map_init(tree_sitter::Parser::new, read).collect();
        Self {
            root,
            by_path: files.iter().enumerate().map(|(id, file)| (file.path.clone(), id)).collect(),
            files,
        }
    }

    pub fn notes(&self) -> Option<String> {
        let unread: Vec<_> =
            self.files.iter().filter_map(|file| Some((&file.path, file.fault.as_ref()?))).collect();
        let (path, fault) = unread.first()?;
        Some(format!(
            "Did not parse {}, such as {path} ({fault}).",
            count(unread.len(), "source file")
        ))
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.by_path.get(path).copied()
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.find(path).and_then(|_| files::read(self.root, path).ok())
    }

    /// The directory and the text of each file with this name.
    pub fn manifests(&self, name: &str) -> impl Iterator<Item = (&str, String)> {
        let named = self.files.iter().filter(move |file| files::name(&file.path) == name);
        named.filter_map(|file| Some((files::directory(&file.path), self.text(&file.path)?)))
    }

    /// For each file, the others that it uses.
    pub fn dependencies(&self) -> Vec<Uses> {
        let layouts = Layouts::of(self);
        let resolve = |(id, file): (FileId, &'_ SourceFile)| {
            let imports = self.files[id].facts.imports.iter();
            imports.map(|import| (file.language?.resolve)(self, &layouts, id, import)).collect()
        };
        let exports = Exports {
            project: self,
            destinations: self.files.par_iter().enumerate().map(resolve).collect(),
        };
        let of_file = |(id, file): (FileId, &SourceFile)| {
            let mut found = exports.dependencies(id);
            for neighbour in
                file.language.map_or(Vec::new(), |it| (it.neighbours)(self, &layouts, id))
            {
                found.entry(neighbour).or_default();
            }
            found.remove(&id);
            found
        };
        self.files.par_iter().enumerate().map(of_file).collect()
    }
}

struct Exports<'a> {
    project: &'a Project<'a>,
    /// For each file and each of its imports.
    destinations: Vec<Vec<Destination<'a>>>,
}

impl Exports<'_> {
    /// What a file imports, and where the names that it takes from there are really defined.
    fn dependencies(&self, id: FileId) -> Uses {
        let (facts, mut found) = (&self.project.files[id].facts, Uses::new());
        for (import, destination) in facts.imports.iter().zip(&self.destinations[id]) {
            let Some((target, name)) = *destination else {
                continue;
            };
            let qualifier = import.alias.as_deref().filter(|_| name.is_none());
            let first = facts.uses.partition_point(|(it, _)| Some(it.as_str()) < qualifier);
            let members =
                facts.uses[first..].iter().take_while(|(it, _)| Some(it.as_str()) == qualifier);
            let names = name.into_iter().chain(members.map(|(_, member)| member.as_str()));
            let defining =
                names.filter_map(|name| self.definition(target, name, &mut Vec::new(), 0));
            for file in defining.chain([target]) {
                found.entry(file).or_insert(Some(import.line));
            }
        }
        found
    }

    fn definition(
        &self,
        id: FileId,
        name: &str,
        searched: &mut Vec<FileId>,
        depth: usize,
    ) -> Option<FileId> {
        let facts = &self.project.files[id].facts;
        if depth > REEXPORTS || searched.contains(&id) {
            return None;
        }
        searched.push(id);
        if facts.symbols.iter().any(|symbol| symbol.name == name && symbol.holder.is_none()) {
            return Some(id);
        }
        let imports = || facts.imports.iter().zip(&self.destinations[id]);
        if let Some((_, destination)) =
            imports().find(|(import, _)| import.alias.as_deref() == Some(name))
        {
            let (target, own_name) = (*destination)?;
            return own_name
                .and_then(|name| self.definition(target, name, searched, depth + 1))
                .or(Some(target));
        }
        let mut wholesale =
            imports().filter(|(import, _)| import.alias.is_none()).filter_map(|(_, it)| *it);
        wholesale.find_map(|(target, _)| self.definition(target, name, searched, depth + 1))
    }
}
