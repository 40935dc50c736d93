//! A checkout's imports before a diff and after it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use crate::edges::diff::FileDiff;
use crate::edges::scan::{self, Importer, Overlay};

pub type Importers = BTreeMap<String, Importer>;

pub struct Change {
    /// Under the paths that the files have afterwards. `None` if everything counts as new.
    pub(super) before: Option<Importers>,
    pub(super) after: Importers,
    /// The old path of each file that was moved.
    pub(super) moved: BTreeMap<String, String>,
}

impl Change {
    /// Every import of a checkout.
    pub fn whole(root: &Path) -> Result<Self, String> {
        Ok(Self { before: None, after: imports(root, &Overlay::new())?, moved: BTreeMap::new() })
    }

    /// The checkout may be as the diff leaves it, or as the diff finds it.
    pub fn of(root: &Path, diff: &[FileDiff]) -> Result<Self, String> {
        let sources = Vec::from_iter(diff.iter().filter(|it| scan::is_source(it.path())));
        if let Some(hidden) = sources.iter().find(|it| it.is_binary && it.new.is_some()) {
            return Err(format!(
                "the diff does not show the text of {}, so it cannot be checked; check all imports instead",
                hidden.path()
            ));
        }
        let (undone, done) = match overlay(root, &sources, true) {
            Ok(undone) => (undone, Overlay::new()),
            Err(path) => {
                let misfit = |_| {
                    format!(
                        "the diff fits the checkout neither as applied nor as unapplied; see {path}"
                    )
                };
                (Overlay::new(), overlay(root, &sources, false).map_err(misfit)?)
            }
        };
        let renames = sources
            .iter()
            .filter_map(|it| it.old.clone().zip(it.new.clone()))
            .filter(|it| it.0 != it.1);
        let renames = BTreeMap::from_iter(renames);
        let renamed = |path: String| renames.get(&path).cloned().unwrap_or(path);
        let before = imports(root, &undone)?.into_iter().map(|(path, file)| {
            let uses = file.uses.into_iter().map(|(used, line)| (renamed(used), line)).collect();
            (renamed(path), Importer { uses, ..file })
        });
        let (before, after) = (Some(before.collect()), imports(root, &done)?);
        Ok(Self {
            before,
            after,
            moved: renames.into_iter().map(|(old, new)| (new, old)).collect(),
        })
    }

    /// Each import afterwards, as the user, the used and the line, with whether it is new.
    pub(super) fn imports(&self) -> impl Iterator<Item = (&str, &str, u32, bool)> {
        self.after.iter().flat_map(move |(user, file)| {
            let old = self.before.as_ref().and_then(|it| it.get(user));
            file.uses.iter().map(move |(used, &line)| {
                (&**user, &**used, line, old.is_none_or(|it| !it.uses.contains_key(used)))
            })
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.after.keys()
    }

    /// The files at either end of a new import, with what each defines and imports.
    pub fn involved(&self) -> BTreeMap<&String, &[String]> {
        let paths = self.imports().filter(|it| it.3).flat_map(|(user, used, ..)| [user, used]);
        paths
            .filter_map(|path| self.after.get_key_value(path))
            .map(|(path, file)| (path, &file.names[..]))
            .collect()
    }
}

fn imports(root: &Path, overlay: &Overlay) -> Result<Importers, String> {
    scan::imports(root, overlay).map_err(|cause| format!("cannot scan the checkout: {cause}"))
}

/// What the diff would make of the checkout, or the path at which it does not fit.
fn overlay(root: &Path, diff: &[&FileDiff], undoes: bool) -> Result<Overlay, String> {
    let mut overlay = Overlay::new();
    for file in diff {
        let (from, to) = if undoes { (&file.new, &file.old) } else { (&file.old, &file.new) };
        let misfit = || file.path().to_owned();
        let text = match from.as_ref().map(|path| scan::read_within(root, path)) {
            Some(Ok(text)) => text,
            Some(Err(cause)) if cause.kind() == ErrorKind::NotFound => return Err(misfit()),
            // A scan leaves it out too.
            Some(Err(_)) => continue,
            None if to.iter().any(|path| scan::read_within(root, path).is_ok()) => {
                return Err(misfit());
            }
            None => String::new(),
        };
        let changed = file.apply(&text, undoes).ok_or_else(misfit)?;
        from.iter().for_each(|path| _ = overlay.entry(path.clone()).or_default());
        overlay.extend(to.clone().map(|path| (path, Some(changed))));
    }
    Ok(overlay)
}
