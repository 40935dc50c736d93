//! A repository's intended architecture, and the imports that it rules out.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checks::*;
use super::{Refusal, Timestamp, limits};

/// A new version of a repository's intended architecture.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArchitectureChange {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub summary: String,
    pub layers: Vec<CodeLayer>,
    pub patterns: Vec<String>,
    pub conventions: Vec<String>,
}

/// A part of the code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CodeLayer {
    pub name: String,
    /// Its directories and files. A file is in the layer with the longest path that holds it.
    pub paths: Vec<String>,
    pub role: Option<String>,
    /// The layers that it rests on. Those, and whatever they rest on, may not import it.
    #[serde(default)]
    pub uses: Vec<String>,
    /// Further layers that it may not import.
    #[serde(default)]
    pub forbids: Vec<String>,
}

/// How a repository's code is meant to be arranged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Architecture {
    pub layers: Vec<CodeLayer>,
    /// Designs that the code follows, for reviewers.
    #[serde(default)]
    pub patterns: Vec<String>,
    /// Habits that the code keeps, for reviewers.
    #[serde(default)]
    pub conventions: Vec<String>,
}

impl ArchitectureChange {
    pub(super) fn check(&mut self) -> Checked {
        name("summary", &mut self.summary)?;
        names("patterns", &mut self.patterns, limits::ITEM_LINKS)?;
        names("conventions", &mut self.conventions, limits::ITEM_LINKS)?;
        check_layers(&mut self.layers)
    }
}

fn check_layers(layers: &mut [CodeLayer]) -> Checked {
    each("layers", layers, limits::LAYERS, |layer| {
        name("name", &mut layer.name)?;
        optional_name("role", &mut layer.role)?;
        paths("paths", &mut layer.paths)?;
        for path in &mut layer.paths {
            let steps =
                path.trim_end_matches('*').split(['/', '\\']).filter(|it| !matches!(*it, "" | "."));
            *path = Some(Vec::from_iter(steps).join("/"))
                .filter(|it| !it.is_empty())
                .unwrap_or(".".into());
        }
        names("uses", &mut layer.uses, limits::LAYERS)?;
        names("forbids", &mut layer.forbids, limits::LAYERS)
    })?;
    let refuse = |reason: String| Err(Refusal::field("layers", reason));
    let (mut known, mut taken) = (BTreeSet::new(), BTreeSet::new());
    if let Some(again) = layers.iter().find(|it| !known.insert(&it.name)) {
        return refuse(format!("two layers are called {:?}", again.name));
    }
    for CodeLayer { name, paths, uses, forbids, .. } in &*layers {
        if paths.is_empty() {
            return refuse(format!("{name:?} has no paths"));
        }
        if let Some(path) = paths.iter().find(|&path| !taken.insert(path)) {
            return refuse(format!("the path {path:?} is listed twice"));
        }
        if let Some(other) = uses.iter().chain(forbids).find(|other| !known.contains(other)) {
            return refuse(format!(
                "{name:?} names the layer {other:?}, and there is none so called"
            ));
        }
        if let Some(other) = uses.iter().find(|other| forbids.contains(other)) {
            return refuse(format!("{name:?} both uses and forbids {other:?}"));
        }
    }
    if layers.is_empty() { refuse("there must be at least one".into()) } else { Ok(()) }
}

impl Architecture {
    /// Itself with each path in one spelling, unless its layers contradict each other.
    pub fn checked(mut self) -> Result<Self, Refusal> {
        check_layers(&mut self.layers).map(|()| self)
    }

    /// The event that makes it a repository's architecture.
    pub fn into_change(self, repo: &str, summary: &str) -> ArchitectureChange {
        let Self { layers, patterns, conventions } = self;
        let (repo, summary) = (repo.to_owned(), summary.to_owned());
        ArchitectureChange { repo, summary, layers, patterns, conventions, ..Default::default() }
    }

    /// The layer that a file is in. The path `.` holds only the files at the top.
    pub fn layer_of(&self, file: &str) -> Option<&CodeLayer> {
        let holds = |path: &&String| match file.strip_prefix(path.as_str()) {
            _ if *path == "." => !file.contains('/'),
            rest => rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        };
        let closeness = |layer: &CodeLayer| layer.paths.iter().filter(holds).map(String::len).max();
        self.layers.iter().filter(|it| closeness(it).is_some()).max_by_key(|it| closeness(it))
    }

    /// Why one layer may not import another, if it may not.
    pub fn objection(&self, from: &CodeLayer, to: &CodeLayer) -> Option<String> {
        let (user, used) = (&from.name, &to.name);
        if from.forbids.contains(used) {
            return Some(format!("{user} may not import {used}"));
        }
        (user != used && self.rests_on(to, user) && !self.rests_on(from, used))
            .then(|| format!("{used} rests on {user}, so {user} may not import it"))
    }

    fn rests_on(&self, layer: &CodeLayer, base: &str) -> bool {
        let (mut seen, mut unread) = (BTreeSet::new(), Vec::from_iter(&layer.uses));
        while let Some(name) = unread.pop() {
            if seen.insert(name.as_str()) {
                unread.extend(
                    self.layers.iter().filter(|it| it.name == *name).flat_map(|it| &it.uses),
                );
            }
        }
        seen.contains(base)
    }
}
