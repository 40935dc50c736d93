//! What goes in and what comes out: the types, their limits, and their JSON and Avro forms.
//!
//! The schemas in `schemas/` document every field.

mod analysis;
mod answers;
mod architecture;
pub mod avro;
mod bookkeeping;
mod calibration;
mod checks;
mod credential;
mod dead_letter;
mod decisions;
mod erased;
mod graph;
mod inputs;
mod journal;
pub mod json;
mod knowledge;
pub mod limits;
mod operations;
mod outputs;
mod pipeline;
mod review_answers;
mod runs;
pub(crate) mod secrets;
pub mod settings;
mod time;
pub(crate) mod toml_text;
mod usage;
mod validate;
mod validate_knowledge;

pub use analysis::*;
pub use answers::{NamedSystem, PeslAnswer, RetrospectiveAnswer, SelAnswer};
pub use architecture::*;
pub use bookkeeping::*;
pub use calibration::*;
pub use credential::Credential;
pub use dead_letter::{DeadLetter, PayloadEncoding, Refusal};
pub use decisions::*;
pub(crate) use erased::ERASED;
pub use graph::*;
pub use inputs::*;
pub use journal::JournalEntry;
pub use knowledge::*;
pub use operations::*;
pub use outputs::*;
pub use pipeline::*;
pub use review_answers::*;
pub use runs::*;
pub use time::Timestamp;
pub use usage::*;
pub(crate) use validate::finding as check_finding;

pub use crate::decisions::{
    Band, Contribution, DECISION_REQUEST_SCHEMA, DECISION_RESULT_SCHEMA, Decision, DecisionContext,
    Evidence, Family, FeatureWeights, FindingSeverity, OptionProbability, Pack,
};
pub(crate) use crate::text::vocabulary;

/// The workspace of an event that names none.
pub const DEFAULT_WORKSPACE: &str = "default";
/// The repository of an event that is about a whole workspace.
pub const NO_REPO: &str = "*";

/// A 128-bit digest of a list of parts. Lengths are hashed too, so that parts cannot run together.
pub(crate) fn digest(parts: &[&[u8]]) -> u128 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&hasher.finalize().as_bytes()[..16]);
    u128::from_be_bytes(bytes)
}

/// A number from 0 up to 1 that looks random, and depends on `parts` alone.
pub(crate) fn draw(parts: &[&str]) -> f64 {
    (digest(&Vec::from_iter(parts.iter().map(|it| it.as_bytes()))) >> 75) as f64
        / (1u64 << 53) as f64
}

/// An id that depends on `parts` alone.
pub(crate) fn derived_id(parts: &[&[u8]]) -> String {
    format!("{:032x}", digest(parts))
}
