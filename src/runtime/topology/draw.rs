//! The topology as a picture.

use super::{Processor, Role, TOPOLOGY, Topic};
use crate::events::vocabulary;

vocabulary! {
    /// The language of a drawing.
    DrawingFormat {
        Text = "text",
        Mermaid = "mermaid",
        Dot = "dot",
        /// The processors alone, as `topology/processors.toml` has them.
        Toml = "toml",
    }
}

#[derive(Clone, PartialEq)]
enum Node {
    Topic(String),
    Processor(&'static str),
    Store(&'static str),
}

/// The topology with `prefix` on its topics.
pub fn draw(format: DrawingFormat, prefix: &str) -> String {
    let edges = edges(prefix);
    let mut nodes = Vec::new();
    for node in edges.iter().flat_map(|(from, to)| [from, to]) {
        if !nodes.contains(&node) {
            nodes.push(node);
        }
    }
    let number = |node: &Node| nodes.iter().position(|&it| it == node).unwrap_or_default();
    let (opening, arrow, closing) = match format {
        DrawingFormat::Text => return text(prefix),
        DrawingFormat::Toml => return processors_toml(),
        DrawingFormat::Mermaid => ("flowchart LR\n", "-->", ""),
        DrawingFormat::Dot => ("digraph portent {\n  rankdir=LR\n", "->", "}\n"),
    };
    let declared = nodes.iter().map(|node| format!("  n{}{}\n", number(node), shape(format, node)));
    let linked =
        edges.iter().map(|(from, to)| format!("  n{} {arrow} n{}\n", number(from), number(to)));
    format!("{opening}{}{closing}", declared.chain(linked).collect::<String>())
}

fn processors_toml() -> String {
    let processors = std::collections::BTreeMap::from([("processor", &TOPOLOGY.processors)]);
    let tables = toml::to_string(&processors).expect("they are lists of words");
    format!(
        "# The processors, in order. Made by `portent topology draw --format toml`; do not edit.\n\n{tables}"
    )
}

fn shape(format: DrawingFormat, node: &Node) -> String {
    let (label, (open, close), dot_shape) = match node {
        Node::Topic(name) => (name.as_str(), ("[", "]"), "box"),
        Node::Processor(name) => (*name, ("([", "])"), "ellipse"),
        Node::Store(name) => (*name, ("[(", ")]"), "cylinder"),
    };
    match format {
        DrawingFormat::Dot => format!(" [label=\"{label}\", shape={dot_shape}]"),
        _ => format!("{open}\"{label}\"{close}"),
    }
}

fn edges(prefix: &str) -> Vec<(Node, Node)> {
    let topic = |topic: &Topic| Node::Topic(topic.prefixed(prefix));
    let (sequencer, journal) = (Node::Processor("sequencer"), topic(TOPOLOGY.topic(Role::Journal)));
    let mut edges: Vec<_> =
        TOPOLOGY.inputs().map(|input| (topic(input), sequencer.clone())).collect();
    edges.push((sequencer.clone(), topic(TOPOLOGY.topic(Role::DeadLetters))));
    edges.push((sequencer.clone(), topic(TOPOLOGY.topic(Role::Positions))));
    edges.push((sequencer, journal.clone()));
    for Processor { name, consumes, forwards, emits, stores, .. } in &TOPOLOGY.processors {
        let outputs = emits.iter().map(|&kind| topic(TOPOLOGY.output_topic(kind)));
        let stores = stores.iter().map(|store| Node::Store(store));
        let is_next = |it: &&Processor| it.follows.iter().any(|fact| forwards.contains(fact));
        let next = TOPOLOGY.processors.iter().filter(is_next).map(|it| Node::Processor(it.name));
        edges.extend((!consumes.is_empty()).then(|| (journal.clone(), Node::Processor(name))));
        edges.extend(
            outputs.chain(stores).chain(next).map(|target| (Node::Processor(name), target)),
        );
    }
    edges
}

fn text(prefix: &str) -> String {
    let mut lines = Vec::new();
    for (index, input) in TOPOLOGY.inputs().enumerate() {
        let joint = if index == 0 { "┌─" } else { "├─" };
        lines.push(format!("{joint} {:<24} {}", input.prefixed(prefix), input.carries.join(", ")));
    }
    lines.push("▼".to_owned());
    let [letters, positions] =
        [Role::DeadLetters, Role::Positions].map(|it| TOPOLOGY.topic(it).prefixed(prefix));
    lines.push(format!("sequencer ──► {letters}, {positions}"));
    lines.push("▼".to_owned());
    lines.push(TOPOLOGY.topic(Role::Journal).prefixed(prefix));
    for (index, processor) in TOPOLOGY.processors.iter().enumerate() {
        let (joint, rail) = if index + 1 == TOPOLOGY.processors.len() {
            ("└─", " ")
        } else {
            ("├─", "│")
        };
        lines.push(format!(
            "{joint} {:<24} stores {}",
            processor.name,
            processor.stores.join(", ")
        ));
        lines.extend(processor.forwards.iter().map(|fact| format!("{rail}    ··► {fact}")));
        let topics =
            processor.emits.iter().map(|&kind| TOPOLOGY.output_topic(kind).prefixed(prefix));
        lines.extend(topics.map(|topic| format!("{rail}    ──► {topic}")));
    }
    lines.join("\n") + "\n"
}
