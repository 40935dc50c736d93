//! CODEOWNERS, by GitHub's rules: the last pattern that matches decides.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::files;
use crate::text::shorten;

/// The first that exists is used.
const PLACES: [&str; 4] =
    [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];

#[derive(Default)]
pub struct Owners {
    globs: GlobSet,
    /// For each glob. A pattern with no owner takes ownership away.
    owners: Vec<Option<String>>,
}

impl Owners {
    pub fn read(root: &Path, notes: &mut Vec<String>) -> Self {
        let is_plain =
            |place: &&&str| root.join(place).symlink_metadata().is_ok_and(|it| it.is_file());
        let Some((place, text)) = PLACES
            .iter()
            .filter(is_plain)
            .find_map(|place| Some((place, files::read(root, place).ok()?)))
        else {
            return Self::default();
        };
        let (mut set, mut owners) = (GlobSetBuilder::new(), Vec::new());
        for (number, line) in (1..).zip(text.lines()) {
            let line = line.replace("\\ ", "\0");
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            // Brackets open a section in GitLab's dialect.
            let Some(pattern) =
                words.next().filter(|word| !word.starts_with('[') && !word.starts_with("^["))
            else {
                continue;
            };
            let owner = shorten(&words.collect::<Vec<_>>().join(" "), 250).into_owned();
            for glob in globs(&pattern.replace('\0', " ")) {
                match GlobBuilder::new(&glob).literal_separator(true).build() {
                    Ok(glob) => {
                        set.add(glob);
                        owners.push(Some(owner.clone()).filter(|it| !it.is_empty()));
                    }
                    Err(error) => {
                        notes.push(format!("Ignored line {number} of {place}: {}.", error.kind()))
                    }
                }
            }
        }
        notes.dedup();
        let globs = set
            .build()
            .map_err(|error| notes.push(format!("Ignored {place}: {error}.")))
            .unwrap_or_default();
        Self { globs, owners }
    }

    pub fn of(&self, path: &str) -> Option<String> {
        self.owners[self.globs.matches(path).into_iter().max()?].clone()
    }
}

fn globs(pattern: &str) -> Vec<String> {
    // Brackets and braces stand for themselves here, as in `app/[id]/`.
    let bare: String = pattern
        .trim_matches('/')
        .chars()
        .map(|it| if "[]{}".contains(it) { format!("[{it}]") } else { it.into() })
        .collect();
    let is_anchored = pattern.starts_with('/') || bare.contains('/');
    let glob = if is_anchored { bare } else { format!("**/{bare}") };
    let itself = (!pattern.ends_with('/')).then(|| glob.clone());
    // Unlike in `.gitignore`, `docs/*` stops at that directory's own files.
    let below =
        (!pattern.ends_with("/*")).then(|| format!("{glob}/**").trim_start_matches('/').to_owned());
    itself.into_iter().chain(below).collect()
}
