//! A person's word on an issue, and how long it stands.

use serde::{Deserialize, Serialize};

use crate::events::{Choice, Ruling, WorkItem, digest};

#[derive(Clone, Serialize, Deserialize)]
pub struct Ruled {
    pub choice: Choice,
    pub by: Option<String>,
    pub reason: Option<String>,
    /// A digest of the title and body that were ruled on.
    text: u128,
    /// The concerns that held then: triage's by name, and findings' by reason. The assessment that
    /// the ruling itself causes fills them in.
    concerns: Option<Vec<String>>,
}

fn text(item: &WorkItem) -> u128 {
    digest(&[item.title.as_bytes(), item.body.as_deref().unwrap_or_default().as_bytes()])
}

impl Ruled {
    pub fn of(Ruling { choice, by, reason, .. }: &Ruling, item: &WorkItem) -> Self {
        Self {
            choice: *choice,
            by: by.clone(),
            reason: reason.clone(),
            text: text(item),
            concerns: None,
        }
    }

    pub fn knew_of(&self, concern: &String) -> bool {
        self.concerns.as_ref().is_none_or(|known| known.contains(concern))
    }

    /// Itself, unless it is a dispatch of something other than what the issue now is.
    pub fn still_standing(mut self, item: &WorkItem, concerns: Vec<String>) -> Option<Self> {
        let is_the_same = self.text == text(item) && concerns.iter().all(|it| self.knew_of(it));
        self.concerns.get_or_insert(concerns);
        (self.choice == Choice::Keep || is_the_same).then_some(self)
    }
}
