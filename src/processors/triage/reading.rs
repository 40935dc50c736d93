//! One interpretation of an issue, by the rules or by a model, and the resulting score.

use std::collections::BTreeMap;

use super::history::History;
use super::mentions::{self, Mention, Way};
use super::prose::Prose;
use super::semantics::Semantics;
use super::{enrich, score};
use crate::events::{EnrichedSpec, Score, SelAnswer, WorkItem};
use crate::processors::contract::{Repository, Result};
use crate::processors::graph::Reach;

pub struct Reading {
    pub spec: EnrichedSpec,
    pub semantics: Semantics,
    pub mentions: Vec<Mention>,
    pub history: History,
    pub reach: Reach,
    pub score: Score,
    /// A model's.
    pub ratings: BTreeMap<String, f64>,
}

impl Reading {
    /// Reads an item with the rules alone.
    pub fn of_text(repo: &mut Repository, item: &WorkItem) -> Result<Self> {
        let prose = Prose::of(item.body.as_deref().unwrap_or_default());
        let mentions = mentions::named_systems(repo, item, &prose)?;
        let semantics = Semantics::of(item, &prose, mentions.iter().any(Mention::is_likely));
        let spec = enrich::from_rules(repo, item, (&prose, &semantics), &mentions)?;
        Self::new(repo, spec, semantics, mentions)?.with_dependencies(repo)
    }

    /// Reads an item by merging a model's answer with what the rules found.
    pub fn of_answer(
        repo: &mut Repository,
        item: &WorkItem,
        answer: &SelAnswer,
        rules: &Self,
    ) -> Result<Self> {
        let mut spec = enrich::from_answer(repo, &item.issue_id, &rules.spec.title, answer)?;
        if repo.settings.harness.model_only {
            return Self::of_spec(repo, spec)?.with_dependencies(repo);
        }
        let mut mentions = rules.mentions.clone();
        let named =
            std::mem::replace(&mut spec.affected_systems, rules.spec.affected_systems.clone());
        for system in named {
            let id = system.graph_node_id.as_ref();
            if let Some(known) = spec
                .affected_systems
                .iter_mut()
                .find(|it| id.is_some() && it.graph_node_id.as_ref() == id)
            {
                known.confidence = known.confidence.max(system.confidence);
                let mention = mentions.iter_mut().find(|it| Some(&it.system) == id);
                mention.into_iter().for_each(|it| it.confidence = known.confidence);
            } else {
                mentions.extend(Mention::of_model(&system));
                spec.affected_systems.push(system);
            }
        }
        spec.affected_systems.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let semantics = Semantics::of_spec(&spec).or(&rules.semantics);
        let reading = Self::new(repo, spec, semantics, mentions)?;
        Self { ratings: answer.ratings.clone(), ..reading }.with_dependencies(repo)
    }

    /// Takes a specification as it is.
    pub fn of_spec(repo: &mut Repository, spec: EnrichedSpec) -> Result<Self> {
        let mentions = spec.affected_systems.iter().filter_map(Mention::of_model).collect();
        Self::new(repo, spec.clone(), Semantics::of_spec(&spec), mentions)
    }

    fn new(
        repo: &mut Repository,
        spec: EnrichedSpec,
        semantics: Semantics,
        mentions: Vec<Mention>,
    ) -> Result<Self> {
        let history = History::of(repo, &mentions)?;
        let reach = Reach::of(repo, &spec.affected_systems)?;
        let (score, ratings) = Default::default();
        let mut reading = Self { spec, semantics, mentions, history, reach, score, ratings };
        reading.score = score::score(&reading, repo.graph_totals()?.nodes > 0, repo.settings);
        Ok(reading)
    }

    fn with_dependencies(mut self, repo: &mut Repository) -> Result<Self> {
        enrich::list_dependencies(repo, &mut self.spec, &self.reach).map(|()| self)
    }

    /// How many files the item declares. A stack trace passes through many that need no change.
    pub fn files_declared(&self) -> usize {
        let is_file = |it: &&Mention| {
            it.way == Way::Declared && crate::processors::systems::file_path(&it.system).is_some()
        };
        self.mentions.iter().filter(is_file).count()
    }
}
