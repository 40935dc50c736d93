//! Which dead letters have been dealt with. The letters themselves stay in the record.

use serde::{Deserialize, Serialize};

use super::contract::{Processor, Result, processor, queries};
use crate::events::{DeadLetterResolved, Timestamp};

processor!(DeadLetters "dead-letters" {
    ResolvedLetter: (Text) "resolved-letters" History 2,
});

pub fn declare() -> Processor {
    declaration().on(on_resolved).build()
}

/// A dead letter that was resubmitted or dismissed, keyed by its id.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResolvedLetter {
    pub id: String,
    /// The time of the latest letter with this id that was resolved.
    pub refused_at: Timestamp,
}

fn on_resolved(cx: &mut Context, resolved: &DeadLetterResolved) -> Result<()> {
    let id = &resolved.letter_id;
    let earlier = cx.state.get::<ResolvedLetter>(id)?.map(|it| it.refused_at);
    let refused_at = earlier.unwrap_or_default().max(resolved.refused_at);
    cx.state.put(id, ResolvedLetter { id: id.clone(), refused_at })
}

queries! {
    /// The dead letters that were resubmitted or dismissed. The default workspace has them all.
    ListResolvedLetters {} -> ResolvedLetter =
        |repo, _| Ok(repo.state.scan(())?.into_iter().map(|it| it.row).collect());
}
