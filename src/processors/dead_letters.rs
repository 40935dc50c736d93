//! Which dead letters have been dealt with. The letters themselves stay in the record.

use serde::{Deserialize, Serialize};

use super::projections::{Projections, Result, Row};
use crate::events::{DeadLetterResolved, Timestamp};

/// By the letter's id.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResolvedLetter {
    pub id: String,
    /// The time of the latest letter with this id that was resolved.
    pub refused_at: Timestamp,
}

impl Row for ResolvedLetter {
    const TABLE: &str = "resolved-letters";
    const CACHED: bool = false;
}

pub fn on_resolved(state: &mut Projections, resolved: &DeadLetterResolved) -> Result<()> {
    let id = &resolved.letter_id;
    let earlier = state.get::<ResolvedLetter>(id)?.map(|it| it.refused_at);
    let refused_at = earlier.unwrap_or_default().max(resolved.refused_at);
    state.put(id, ResolvedLetter { id: id.clone(), refused_at })
}

pub fn resolved(state: &mut Projections) -> Result<Vec<ResolvedLetter>> {
    Ok(state.scan((), usize::MAX)?.into_iter().map(|it| it.row).collect())
}
