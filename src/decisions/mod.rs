//! The engine of the six decisions. It has no state and does no I/O.
//!
//! The crate in `wasm/` compiles this module and `text` too, so it imports nothing else. It is not a
//! dependency of this crate, which could then not be installed from its package alone.

mod answer;
mod clues;
mod engine;
mod pack;
mod question;
mod safety;

pub use answer::*;
pub use clues::{Clues, FILES_LOOKED_UP, distinct_paths};
pub use engine::{Answer, ENGINE_VERSION, answer};
pub(crate) use engine::{band, values};
pub use pack::{FeatureWeights, Pack, seed_pack};
pub use question::*;
pub use safety::PROTECTED_FINDINGS;
