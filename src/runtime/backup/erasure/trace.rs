//! Replays a workspace, to learn what only the processors know: what each name stood for when it was
//! used, and what was concluded from the text.

use std::collections::{BTreeSet, HashMap};

use super::Source;
use crate::events::{Event, Timestamp};
use crate::processors::observations::Observation;
use crate::processors::projections::{NameId, Projections};
use crate::processors::{self, Verdict, systems};
use crate::runtime::config::Storage;
use crate::runtime::engine::Engine;
use crate::runtime::rerun::Precedents;
use crate::runtime::{Error, Result};

/// A repository and an issue's id.
pub type Name = (String, String);

/// An index after every entry's.
pub const NOW: u64 = u64::MAX;

pub struct Trace {
    engine: Engine,
    workspace: String,
    /// By a repository's name, each repository that it has stood for, and from which entry on. A name
    /// that a rename has freed can be given to another.
    eras: HashMap<String, Vec<(u64, NameId)>>,
    /// The arrival and the index of each entry that began one.
    era_starts: Vec<(Timestamp, u64)>,
    /// By an outcome's index, the systems that it took from its issue's text.
    pub assumed: HashMap<u64, Vec<String>>,
    /// The entries that repeated an earlier one.
    pub repeats: BTreeSet<u64>,
}

impl Trace {
    pub fn of(source: &mut Source, storage: &Storage) -> Result<Self> {
        let mut precedents = Precedents::default();
        source.directives.iter().for_each(|it| precedents.learn(it.clone()));
        let (eras, era_starts, assumed, repeats) = Default::default();
        let (engine, workspace) = (Engine::scratch(storage, 0)?, source.workspace.to_owned());
        let mut trace = Self { engine, workspace, eras, era_starts, assumed, repeats };
        source.each_entry(|index, entry| {
            let mut transaction = trace.engine.begin().careful(true);
            let effect = match transaction.observe(&entry, &precedents.next()) {
                Err(Error::Panicked { .. }) => Default::default(),
                effect => effect?,
            };
            trace.repeats.extend((effect.verdict == Verdict::Duplicate).then_some(index));
            for observation in effect.observations {
                if let (Observation::Assumed(all), Event::Outcome(_)) = (observation, &entry.event)
                {
                    trace.assumed.insert(index, without_ancestors(all));
                }
            }
            let repo = entry.event.header().repo.to_lowercase();
            if let Some(id) = transaction.state(&trace.workspace).name_id(&repo)? {
                let eras = trace.eras.entry(repo).or_default();
                if eras.last().is_none_or(|it| it.1 != id) {
                    eras.push((index, id));
                    trace.era_starts.push((entry.arrived_at, index));
                }
            }
            transaction.defer_flush()
        })?;
        trace.assumed.retain(|_, systems| !systems.is_empty());
        Ok(trace)
    }

    fn look<T>(&self, look: impl FnOnce(&mut Projections) -> Result<T>) -> Result<T> {
        let mut transaction = self.engine.begin();
        let seen = look(&mut transaction.state(&self.workspace))?;
        transaction.defer_flush().map(|()| seen)
    }

    /// An index at which names stood for what they did at a time. A dead letter has none of its own.
    pub fn index_at(&self, time: Timestamp) -> u64 {
        self.era_starts.iter().rfind(|it| it.0 <= time).map_or(0, |it| it.1)
    }

    /// The present name of the repository that `repo` stood for at an entry.
    pub fn repo(&self, repo: &str, index: u64) -> Result<String> {
        let repo = repo.to_lowercase();
        let eras = self.eras.get(&repo).map_or(&[][..], Vec::as_slice);
        self.look(|state| {
            Ok(match eras.iter().rfind(|it| it.0 <= index).or(eras.first()) {
                Some(&(_, id)) => state.name(id)?,
                None => state.present_name(&repo)?.unwrap_or(repo),
            })
        })
    }

    /// The present name of the issue that an entry named.
    pub fn issue(&self, (repo, issue_id): (&str, &str), index: u64) -> Result<Name> {
        let repo = self.repo(repo, index)?;
        let moved = self.look(|state| Ok(processors::present_issue(state, (&repo, issue_id))?))?;
        Ok(moved.unwrap_or((repo, issue_id.into())))
    }

    /// The ids of the knowledge items that any of these issues has reported.
    pub fn knowledge_from(&self, issues: impl Fn(&Name) -> bool) -> Result<BTreeSet<String>> {
        let mut items = BTreeSet::new();
        for [item, repo, issue_id] in self.look(|state| Ok(processors::witnesses(state)?))? {
            items.extend(issues(&self.issue((&repo, &issue_id), NOW)?).then_some(item));
        }
        Ok(items)
    }

    /// The ids of the knowledge items that cite a finding.
    pub fn knowledge_from_finding(&self, id: Option<&str>) -> Result<Vec<String>> {
        self.look(|state| Ok(processors::items_citing(state, id.unwrap_or_default())?))
    }
}

/// Those above the others are added again when the outcome is counted.
fn without_ancestors(mut all: Vec<String>) -> Vec<String> {
    let above = BTreeSet::from_iter(all.iter().flat_map(|it| systems::ancestors(it)));
    all.retain(|it| !above.contains(it));
    all
}
