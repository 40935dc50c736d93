//! Cycles of imports that a change brings about.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::change::{Change, Importers};
use crate::edges::scan::directory;

/// Their files use each other freely within a package, so there it is directories that form a cycle.
const PACKAGED: [&str; 3] = ["go", "java", "rust"];

#[derive(Default)]
struct Graph<'a>(BTreeMap<&'a str, BTreeSet<&'a str>>);

/// The two units that an import links, unless it stays within one.
fn link<'a>(files: &Importers, user: &'a str, used: &'a str) -> Option<(&'a str, &'a str)> {
    let language = files.get(user)?.language;
    if !PACKAGED.contains(&language) {
        return Some((user, used));
    }
    let (from, to) = (directory(user), directory(used));
    let holds = |outer: &str, inner: &str| {
        outer.is_empty() || inner.strip_prefix(outer).is_some_and(|it| it.starts_with('/'))
    };
    // A Rust module and its children are one whole.
    let is_one = from == to || (language == "rust" && (holds(from, to) || holds(to, from)));
    (!is_one).then_some((from, to))
}

impl<'a> Graph<'a> {
    fn of(files: &'a Importers) -> Self {
        let mut graph = Self::default();
        for (from, to) in files
            .iter()
            .flat_map(|(user, file)| file.uses.keys().filter_map(|used| link(files, user, used)))
        {
            graph.0.entry(from).or_default().insert(to);
        }
        graph
    }

    /// The shortest way, with both its ends.
    fn way(&self, start: &'a str, goal: &'a str) -> Option<Vec<&'a str>> {
        let (mut came_from, mut unread) =
            (BTreeMap::from([(start, None)]), VecDeque::from([start]));
        while let Some(unit) = unread.pop_front().filter(|_| !came_from.contains_key(goal)) {
            for &next in self.0.get(unit).into_iter().flatten() {
                came_from.entry(next).or_insert_with(|| {
                    unread.push_back(next);
                    Some(unit)
                });
            }
        }
        came_from.get(goal)?;
        Some(
            Vec::from_iter(std::iter::successors(Some(goal), |it| came_from[it]))
                .into_iter()
                .rev()
                .collect(),
        )
    }
}

/// Each new import that closes a cycle of two, or a longer one between units that were in none together: the user, the
/// used, the line, and the way round.
pub fn new_cycles(change: &Change) -> Vec<(&str, &str, u32, Vec<&str>)> {
    let Some(before) = change.before.as_ref().map(Graph::of) else {
        return Vec::new();
    };
    let (after, mut told) = (Graph::of(&change.after), BTreeSet::new());
    let cycles = change.imports().filter(|it| it.3).filter_map(|(user, used, line, _)| {
        let (from, to) = link(&change.after, user, used)?;
        let uses =
            |graph: &Graph, user, used| graph.0.get(user).is_some_and(|it| it.contains(used));
        let were_tangled = || before.way(from, to).and(before.way(to, from)).is_some();
        let is_old = uses(&before, from, to) || (!uses(&after, to, from) && were_tangled());
        let back = after.way(to, from).filter(|_| !is_old)?;
        told.insert(BTreeSet::from_iter(back.clone()))
            .then(|| (user, used, line, [vec![from], back].concat()))
    });
    cycles.collect()
}
