//! What can be told of an issue before any attempt. What each part is worth is learned.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::events::digest;

/// How many numbers triage measures of an issue.
pub const MEASURES: usize = 14;

/// An issue's features.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    /// Each is about 1 in size, and 0 when usual or unknown.
    pub measures: [f64; MEASURES],
    pub ratings: BTreeMap<String, f64>,
    pub tokens: BTreeSet<Token>,
}

/// A kind of name that has a weight of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Group {
    Repository,
    Owner,
    Author,
    Label,
    Module,
    TitleWord,
    BodyWord,
}

impl Group {
    pub(super) const COUNT: usize = Self::BodyWord as usize + 1;

    /// How many weights the group has. Names that hash to the same slot share one.
    fn slots(self) -> u32 {
        match self {
            Self::TitleWord | Self::BodyWord => 1 << 10,
            _ => 1 << 18,
        }
    }
}

/// A name, hashed to one of its group's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token {
    pub(super) group: Group,
    pub(super) slot: u32,
}

impl Token {
    pub fn new(group: Group, name: &str) -> Self {
        Self { group, slot: digest(&[name.to_lowercase().as_bytes()]) as u32 % group.slots() }
    }
}

/// A piece of evidence that moves a chance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Evidence {
    /// By its index in [`Traits::measures`].
    Measure(usize),
    Rating(String),
    Names(Group),
    /// The persona's record in the whole workspace.
    Record,
    /// Its record on the systems.
    Familiarity,
    /// Everyone's attempts at this issue.
    Attempts,
    /// Its own failures at this issue.
    Repeats,
}
