//! An issue's trials. Only the latest few are in its row, so that the row stays small however many there are.

use serde::{Deserialize, Serialize};

use super::Context;
use super::issue::Trial;
use crate::processors::attempt::Attempt;
use crate::processors::contract::{Projections, Result};
use crate::processors::projections::NameId;

const PAGE: usize = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Trials {
    /// What its pages are kept under, once it has had any. It stays the same if the issue is renamed.
    number: Option<u64>,
    /// How many are in use. Any after them are left over, to be overwritten.
    pages: u64,
    /// Those after the last page, of which there is one at least.
    newest: Vec<Trial>,
    /// The persona and the error of each that failed.
    pub failures: Vec<(NameId, Option<u64>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TrialPage(Vec<Trial>);

/// How many issues have been given a number for their pages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PagedIssues(u64);

impl Trials {
    pub fn len(&self) -> usize {
        self.pages as usize * PAGE + self.newest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.newest.is_empty()
    }

    pub fn push(&mut self, cx: &mut Context, trial: Trial) -> Result<()> {
        if self.newest.len() == PAGE {
            let next = |PagedIssues(count): &mut _| std::mem::replace(count, *count + 1);
            let number = self.number.map_or_else(|| cx.state.update((), next), Ok)?;
            cx.state.put((number, self.pages), TrialPage(std::mem::take(&mut self.newest)))?;
            (self.number, self.pages) = (Some(number), self.pages + 1);
        }
        if !trial.succeeded {
            self.failures.push((cx.state.intern(&trial.persona)?, trial.error));
        }
        self.newest.push(trial);
        Ok(())
    }

    /// In order.
    pub fn all(&self, state: &mut Projections) -> Result<Vec<Trial>> {
        let pages = self.number.map(|it| state.first::<TrialPage>(it, self.pages as usize));
        let earlier = pages.transpose()?.into_iter().flatten().flat_map(|it| it.row.0);
        Ok(earlier.chain(self.newest.iter().cloned()).collect())
    }

    pub fn replace(&mut self, cx: &mut Context, all: Vec<Trial>) -> Result<()> {
        *self = Self { number: self.number, ..Self::default() };
        all.into_iter().try_for_each(|it| self.push(cx, it))
    }

    /// The handicap of an attempt that is among the newest.
    pub fn recent_handicap(&self, attempt: &Attempt) -> Option<i16> {
        self.newest.iter().rfind(|it| it.is(attempt)).map(|it| it.handicap)
    }
}
