//! Derives a repository's layers from its code graph, and holds a change to them. No model is needed.

mod change;
mod cycles;
mod derive;
pub mod roles;
mod validate;

pub use change::Change;
pub use derive::derive;
pub use validate::{Placement, Validation, validate};
