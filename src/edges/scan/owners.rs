//! CODEOWNERS: the last pattern that matches decides. Each of GitLab's sections decides for itself.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use indexmap::IndexSet;
use regex::Regex;

use super::files;
use crate::text::{pattern, shorten};

/// The first that exists is used.
const PLACES: [&str; 4] =
    [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];

/// A section's name, and its default owners after any number of approvals.
static SECTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\^?\[([^\]]+)\](?:\[\d+\])?(?:\s+([^#]*)|$)"));

#[derive(Default)]
pub struct Owners {
    globs: GlobSet,
    /// For each glob.
    rules: Vec<Rule>,
}

#[derive(Clone)]
struct Rule {
    section: usize,
    /// With none, it takes ownership away.
    owners: Vec<String>,
    /// No later pattern of its section can undo an exclusion.
    is_an_exclusion: bool,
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
        let (mut set, mut rules) = (GlobSetBuilder::new(), Vec::new());
        let (mut sections, mut section, mut defaults) =
            (IndexSet::<_>::from([String::new()]), 0, Vec::new());
        for (number, line) in (1..).zip(text.lines()) {
            if let Some(heading) = SECTION.captures(line.trim()) {
                section = sections.insert_full(heading[1].to_lowercase()).0;
                defaults = Vec::from_iter(
                    heading
                        .get(2)
                        .map_or("", |it| it.as_str())
                        .split_whitespace()
                        .map(String::from),
                );
                continue;
            }
            let line = line.replace("\\ ", "\0");
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let Some(written) = words.next() else { continue };
            let (pattern, own) =
                (written.trim_start_matches('!'), Vec::from_iter(words.map(String::from)));
            let owners = if own.is_empty() { defaults.clone() } else { own };
            let rule = Rule { section, owners, is_an_exclusion: pattern != written };
            for glob in globs(&pattern.replace('\0', " ")) {
                match GlobBuilder::new(&glob).literal_separator(true).build() {
                    Ok(glob) => {
                        set.add(glob);
                        rules.push(rule.clone());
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
        Self { globs, rules }
    }

    pub fn of(&self, path: &str) -> Option<String> {
        let mut deciding = BTreeMap::<_, &Rule>::new();
        for rule in self.globs.matches(path).into_iter().map(|it| &self.rules[it]) {
            let earlier = deciding.entry(rule.section).or_insert(rule);
            *earlier = if earlier.is_an_exclusion { *earlier } else { rule };
        }
        let owners =
            deciding.into_values().filter(|it| !it.is_an_exclusion).flat_map(|it| &it.owners);
        let owners = Vec::from_iter(IndexSet::<_>::from_iter(owners.map(String::as_str)));
        (!owners.is_empty()).then(|| shorten(&owners.join(" "), 250).into())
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
