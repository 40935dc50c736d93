//! Finds nodes by what people call them.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::StoredNode;
use crate::events::GraphNode;
use crate::processors::contract::{Repository, Result};
use crate::processors::projections::Tables;

/// A name that fits more nodes than this says nothing about which is meant.
pub const MOST_NAMESAKES: usize = 12;

/// A node's id, by repository and [`Name`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct NameEntry(String);

enum Name<'a> {
    /// Stored with its components reversed, so that a prefix scan finds paths by their ending.
    Path(&'a str),
    /// Tests are indexed separately, since they reuse names so much that they would crowd out code.
    Word { word: &'a str, is_test: bool },
    /// A word with its exact case and punctuation.
    Spelled { word: &'a str, is_test: bool },
}

impl Name<'_> {
    fn segments(&self) -> Vec<String> {
        match *self {
            Self::Path(path) => ["p"].into_iter().chain(path.rsplit('/')).map(Into::into).collect(),
            Self::Word { word, is_test } => {
                vec![if is_test { "t" } else { "w" }.into(), folded(word)]
            }
            Self::Spelled { word, is_test } => {
                [Self::Word { word, is_test }.segments(), vec![word.into()]].concat()
            }
        }
    }
}

/// Letters and digits in lower case, so that `user_store`, `UserStore` and "user store" are one.
fn folded(name: &str) -> String {
    name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A node's name, without the extension if it is a file.
fn word(node: &GraphNode) -> &str {
    match node.name.split_once('.') {
        Some((stem, _)) if node.kind == GraphNode::FILE => stem,
        _ => &node.name,
    }
}

pub(super) fn index(
    state: &mut Tables<super::Graph>,
    repo: &str,
    node: &GraphNode,
    is_present: bool,
) -> Result<()> {
    let path = node.path.as_deref().filter(|_| !node.is_symbol()).map(Name::Path);
    let word = Name::Spelled { word: word(node), is_test: node.is_test };
    path.into_iter().chain([word]).filter(|_| node.is_code()).try_for_each(|name| {
        let segments = [name.segments(), vec![String::new(), node.id.clone()]].concat();
        state.set((repo, segments), is_present.then(|| NameEntry(node.id.clone())))
    })
}

/// The files and modules whose paths end in `steps`, up to one more than [`MOST_NAMESAKES`].
pub fn ending_in(repo: &mut Repository, steps: &str) -> Result<Vec<Rc<GraphNode>>> {
    listed(repo, Name::Path(steps))
}

/// The test or non-test nodes whose [`word`] equals `word` once both are [`folded`].
pub fn called(repo: &mut Repository, word: &str, is_test: bool) -> Result<Vec<Rc<GraphNode>>> {
    if !word.contains(char::is_alphanumeric) {
        return Ok(Vec::new());
    }
    listed(repo, Name::Word { word, is_test })
}

/// As [`called`], for exactly this spelling.
pub fn spelled(repo: &mut Repository, word: &str, is_test: bool) -> Result<Vec<Rc<GraphNode>>> {
    listed(repo, Name::Spelled { word, is_test })
}

fn listed(repo: &mut Repository, name: Name) -> Result<Vec<Rc<GraphNode>>> {
    let found = repo.state.first::<NameEntry>((repo.name, name.segments()), MOST_NAMESAKES + 1)?;
    found.iter().filter_map(|it| repo.node(&it.row.0).transpose()).collect()
}

/// The module or file whose name looks most like `name`, and how much, if that is at least 0.4.
/// It reads the whole graph, and serves `harness.fuzzy_names` alone.
pub fn most_similar(repo: &mut Repository, name: &str) -> Result<Option<(GraphNode, f64)>> {
    let ascii = |name: &str| {
        name.to_lowercase().bytes().filter(u8::is_ascii_alphanumeric).collect::<Vec<_>>()
    };
    let mut candidates: Vec<_> = (repo.state.scan::<StoredNode>(repo.name)?.into_iter())
        .map(|found| found.row)
        .filter(|it| [GraphNode::MODULE, GraphNode::FILE].contains(&it.node.kind.as_str()))
        .collect();
    candidates.sort_by_key(|it| (it.node.kind == GraphNode::FILE, it.sequence));
    let wanted = ascii(name);
    let scored =
        candidates.into_iter().map(|it| (similarity(&wanted, &ascii(&it.node.name)), it.node));
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    Ok(best.filter(|&(score, _)| score >= 0.4).map(|(score, node)| (node, score)))
}

fn similarity(wanted: &[u8], candidate: &[u8]) -> f64 {
    let (short, long) =
        if wanted.len() <= candidate.len() { (wanted, candidate) } else { (candidate, wanted) };
    let agreeing = |start| short.iter().zip(&long[start..]).filter(|(a, b)| a == b).count();
    let most = (0..=long.len() - short.len()).map(agreeing).max().unwrap_or(0);
    match most == short.len() {
        true if wanted.len() == candidate.len() => 1.0,
        true if wanted.len() < candidate.len() => 0.8,
        true => 0.7,
        false => most as f64 / long.len() as f64,
    }
}
