//! What a change to several systems could reach, all told.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Cascade, CascadeOptions, Categories, Reached, cascade};
use crate::events::{AffectedSystem, BlastRadius, GraphEdge, GraphNode};
use crate::processors::contract::{Repository, Result};
use crate::processors::systems;

/// A probability or a confidence from which something is more likely than not.
pub const LIKELY: f64 = 0.5;
/// The most systems that one assessment walks from. They share its budget of steps.
const SYSTEMS_WALKED: usize = 10;

pub struct Reach {
    /// For each system that is in the graph: its index in the input, and its cascade.
    pub cascades: Vec<(usize, Cascade)>,
    /// The likeliest first, weighed by the confidence in their systems. Each file is there once.
    pub nodes: Vec<Reached>,
    pub radius: BlastRadius,
}

impl Reach {
    pub fn of(repo: &mut Repository, systems: &[AffectedSystem]) -> Result<Self> {
        let counts_repeats = repo.settings.harness.count_repeats;
        let mut options = CascadeOptions::from(repo.settings.cascade.clone());
        let mut resolved: Vec<_> = (systems.iter().enumerate())
            .filter_map(|(place, system)| Some((place, system.graph_node_id.as_ref()?)))
            .collect();
        let is_cut = !counts_repeats && resolved.len() > SYSTEMS_WALKED;
        resolved.truncate(if is_cut { SYSTEMS_WALKED } else { usize::MAX });
        let (mut cascades, rules) = (Vec::new(), &repo.settings.cascade);
        let mut steps_left = rules.max_steps;
        for (walked, &(place, id)) in resolved.iter().enumerate() {
            if !counts_repeats {
                options.rules.max_steps = (steps_left / (resolved.len() - walked) as u32).max(1);
                options.rules.probability_floor =
                    rules.probability_floor / systems[place].confidence.max(0.1);
            }
            if let Some(found) = cascade(repo, id, &options)? {
                steps_left = steps_left
                    .saturating_sub(options.rules.max_steps.min(found.reached.len() as u32));
                cascades.push((place, found));
            }
        }
        let (nodes, radius) =
            if counts_repeats { summed(&cascades) } else { merged(repo, &cascades, systems)? };
        let truncated = is_cut || cascades.iter().any(|(_, cascade)| cascade.truncated);
        Ok(Self { cascades, nodes, radius: BlastRadius { truncated, ..radius } })
    }

    /// Whether the graph knows what depends on the likeliest of the `systems`, or on another likely one.
    pub fn is_known(&self, systems: &[AffectedSystem]) -> bool {
        let confidence = |(place, _): &(usize, Cascade)| systems[*place].confidence;
        let needed = self.cascades.iter().map(confidence).fold(0.0, f64::max).min(LIKELY);
        self.cascades.iter().any(|it| confidence(it) >= needed && was_read(&it.1))
    }

    /// The expected number of nodes that the change reaches.
    pub fn total_probability(&self) -> f64 {
        self.nodes.iter().filter(|it| !it.node.is_test).fold(0.0, |sum, it| sum + it.probability)
    }
}

/// A scan lists a file in a language that it cannot read, but finds nothing that imports it.
fn was_read(Cascade { source, reached, .. }: &Cascade) -> bool {
    let is_of_code = |it: &Reached| match &*it.edge {
        GraphEdge::CO_CHANGES_WITH => false,
        GraphEdge::CONTAINS => it.node.language.is_some() || it.node.is_symbol(),
        _ => true,
    };
    source.language.is_some() || source.is_symbol() || reached.iter().any(is_of_code)
}

/// Every node of every cascade, repeats and symbols included.
fn summed(cascades: &[(usize, Cascade)]) -> (Vec<Reached>, BlastRadius) {
    let nodes: Vec<_> = cascades.iter().flat_map(|(_, it)| it.by_probability()).cloned().collect();
    let distinct = |kind: &str| {
        let ids = nodes.iter().filter(|it| it.node.kind == kind).map(|it| &it.node.id);
        ids.collect::<BTreeSet<_>>().len() as u32
    };
    let Categories { code, tests, .. } = Categories::of(nodes.iter().map(|it| &*it.node));
    let radius = BlastRadius {
        services: distinct("repository"),
        modules: distinct(GraphNode::MODULE),
        files_estimated: code,
        files_likely: code,
        test_files_affected: tests,
        truncated: false,
    };
    (nodes, radius)
}

fn merged(
    repo: &mut Repository,
    cascades: &[(usize, Cascade)],
    systems: &[AffectedSystem],
) -> Result<(Vec<Reached>, BlastRadius)> {
    let mut by_id = BTreeMap::<String, Reached>::new();
    let mut likely = BTreeSet::new();
    for (place, cascade) in cascades {
        let confidence = systems[*place].confidence;
        for reached in &cascade.reached {
            let node = file_of(repo, &reached.node)?;
            if reached.probability >= LIKELY && confidence >= LIKELY {
                likely.insert(node.id.clone());
            }
            let probability = reached.probability * confidence;
            if node.kind != GraphNode::MODULE
                && by_id.get(&node.id).is_none_or(|it| it.probability < probability)
            {
                by_id.insert(node.id.clone(), Reached { node, probability, ..reached.clone() });
            }
        }
    }
    let mut nodes: Vec<_> = by_id.into_values().collect();
    nodes.sort_by(|a, b| b.probability.total_cmp(&a.probability));

    let all = || nodes.iter().map(|it| &*it.node);
    let files = || all().filter(|node| node.is_code() && !node.is_test);
    let modules: BTreeSet<_> =
        files().filter_map(|node| systems::ancestors(&node.id).next()).collect();
    let radius = BlastRadius {
        services: all().filter(|node| node.kind == "repository").count() as u32,
        modules: modules.len() as u32,
        files_estimated: files().count() as u32,
        files_likely: files().filter(|node| likely.contains(&node.id)).count() as u32,
        test_files_affected: Categories::of(all()).tests,
        truncated: false,
    };
    Ok((nodes, radius))
}

/// The file that holds a symbol, or else the node itself.
pub fn file_of(repo: &mut Repository, node: &Rc<GraphNode>) -> Result<Rc<GraphNode>> {
    let file = match &node.path {
        Some(path) if node.is_symbol() => repo.node(&systems::file(path))?,
        _ => None,
    };
    Ok(file.unwrap_or_else(|| node.clone()))
}
