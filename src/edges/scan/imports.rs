//! Which source file imports which, and on what line.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::files;
use super::project::{Overlay, Project, SourceFile};

/// A source file that is not a test.
pub struct Importer {
    pub language: &'static str,
    /// The files that it uses, each with a line.
    pub uses: BTreeMap<String, u32>,
    /// What it defines, and what it imports from outside the checkout.
    pub names: Vec<String>,
}

/// The checkout's source files by path, as they would be with the `overlay`.
pub fn imports(root: &Path, overlay: &Overlay) -> io::Result<BTreeMap<String, Importer>> {
    let mut paths = BTreeSet::from_iter(files::list(root, &mut Vec::new())?);
    paths.extend(overlay.keys().cloned());
    paths.retain(|path| overlay.get(path).is_none_or(Option::is_some));
    let project = Project::read(root, paths.into_iter().collect(), overlay);
    let importers = project.files.iter().zip(project.dependencies()).filter_map(|(file, used)| {
        let language = file.language.filter(|_| !file.is_test)?.name;
        let uses = BTreeMap::from_iter(used.into_iter().map(|(id, line)| {
            let path = &project.files[id].path;
            (path.clone(), line.unwrap_or_else(|| line_of_package(file, path)))
        }));
        let outside =
            file.facts.imports.iter().filter(|it| uses.values().all(|&line| line != it.line));
        let names =
            file.facts.symbols.iter().map(|it| &it.name).chain(outside.map(|it| &it.target));
        Some((file.path.clone(), Importer { language, names: names.cloned().collect(), uses }))
    });
    Ok(importers.collect())
}

/// Go and Java import packages, so this is the import that ends most like the file or its directory.
fn line_of_package(user: &SourceFile, used: &str) -> u32 {
    let class = used.rsplit_once('.').map_or(used, |it| it.0);
    let likeness = user.facts.imports.iter().map(|import| {
        let steps = || import.name.as_deref().into_iter().chain(import.target.rsplit(['/', '.']));
        let shared = |path: &str| steps().zip(path.rsplit('/')).take_while(|(a, b)| a == b).count();
        (shared(class).max(shared(files::directory(used))), import.line)
    });
    likeness.rev().max_by_key(|it| it.0).filter(|it| it.0 > 0).map_or(1, |it| it.1)
}
