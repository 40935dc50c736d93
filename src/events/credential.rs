//! Who sent an event, and what an agent may not send whatever the state.

use serde::{Deserialize, Serialize};

use super::checks::Checked;
use super::{Event, Refusal};

/// Who sent an event, and what limits it. The journal keeps it, so a replay refuses the same events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Credential {
    pub name: String,
    /// Whether a coding agent holds it, and so cannot lower a hold.
    pub is_agent: bool,
    /// The only persona that it may act as.
    pub persona: Option<String>,
}

impl Credential {
    /// Makes the event its persona's if it names none, and refuses one that it may not send.
    pub(crate) fn bind(&self, event: &mut Event) -> Checked {
        let named = match (event, &self.persona) {
            (Event::IssueClosed(closed), _) if closed.deleted && self.is_agent => {
                return Err(Refusal::field("deleted", "an agent cannot delete an issue"));
            }
            (Event::Rename(_), _) if self.is_agent => {
                return Err(Refusal::record("an agent cannot rename a repository"));
            }
            (Event::WorkItem(item), _) if self.is_agent => {
                // A move would merge a held issue into another.
                (item.stable_id, item.moved_from) = (None, None);
                return Ok(());
            }
            (Event::Revert(_), Some(own)) => {
                return Err(Refusal::record(format!(
                    "these credentials are tied to {own}, and a revert can undo anyone's outcome"
                )));
            }
            (Event::Outcome(outcome), Some(own)) => {
                // An imported outcome would be merged with whoever's run is nearest in time.
                outcome.imported_from = None;
                outcome.persona.get_or_insert(own.clone())
            }
            (Event::AttemptStarted(start), _) => &start.persona,
            (Event::Usage(usage), _) => &usage.persona,
            _ => return Ok(()),
        };
        match self.persona.as_ref().filter(|own| *own != named) {
            Some(own) => Err(Refusal::field(
                "persona",
                format!("these credentials are tied to {own}, and cannot act as {named}"),
            )),
            None => Ok(()),
        }
    }
}
