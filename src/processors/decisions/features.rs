//! The evidence that Portent holds about what a request's context names.

use super::precedents::{Sighting, Subject};
use crate::decisions::{Clues, FILES_LOOKED_UP, PROTECTED_FINDINGS, distinct_paths};
use crate::events::{AffectedSystem, DecisionContext, Family, Finding};
use crate::processors::contract::{Repository, Result};
use crate::processors::forecast::Forecast;
use crate::processors::graph::{self, Reach, Side};
use crate::processors::issues::Issue;
use crate::processors::triage::FULL_REACH;
use crate::processors::{findings, systems};
use crate::text::has_word;

/// The number of importers at which `widely_used_file` reaches 1.
const WIDE_USE: usize = 20;

pub struct Features {
    pub clues: Clues,
    /// The tests, errors and rules whose precedents a label on this decision would update.
    pub subjects: Vec<Subject>,
}

impl Features {
    pub fn about(repo: &mut Repository, family: Family, context: &DecisionContext) -> Result<Self> {
        let issue_id = context.issue_id.as_ref();
        let issue =
            issue_id.map(|id| repo.state.get::<Issue>((repo.name, id))).transpose()?.flatten();
        match family {
            Family::TaskComplexity => Self::of_the_task(repo, context, issue),
            Family::FailureRelated => Self::of_the_failure(repo, context),
            Family::RepairAction => {
                let mut features = Self::in_context(family, context);
                if let Some((id, issue)) = issue_id.zip(issue) {
                    let forecast = Forecast::of(repo, id, None)?;
                    let personas = issue.attempts.by_persona(&mut repo.state)?;
                    let is_stuck = personas.keys().any(|it| forecast.is_stuck(it));
                    features.clues.flag("issue", "same_error_twice", is_stuck);
                }
                Ok(features)
            }
            Family::CompletionConfidence => Self::of_the_work(repo, context, issue),
            Family::FindingAttention => {
                let stored = context.finding_id.as_ref().map(|id| findings::finding(repo, id));
                Self::of_the_finding(repo, context, stored.transpose()?.flatten().as_ref())
            }
            Family::ArchitectureFallback => Ok(Self::in_context(family, context)),
        }
    }

    fn in_context(family: Family, context: &DecisionContext) -> Self {
        Self { clues: Clues::in_context(family, context), subjects: Vec::new() }
    }

    fn add_failures(&mut self, issue: Option<&Issue>) {
        let failures = issue.map_or(0.0, |it| it.attempts.counts.failures as f64);
        self.clues.add("issue", "earlier_attempts_failed", failures / (failures + 1.0));
    }

    /// Adds the feature `real` or `noise` for subjects that past labels mostly called so.
    fn add_leans(
        &mut self,
        repo: &mut Repository,
        subjects: &[Subject],
        [real, noise]: [&str; 2],
    ) -> Result<()> {
        let (mut least, mut most) = (0.0, 0.0);
        for subject in subjects {
            let lean = subject.precedent(&mut repo.state)?.lean();
            (least, most) = (lean.min(least), lean.max(most));
        }
        self.clues.add("labels", real, -least);
        self.clues.add("labels", noise, most);
        self.subjects.extend(subjects);
        Ok(())
    }

    fn of_the_task(
        repo: &mut Repository,
        context: &DecisionContext,
        issue: Option<Issue>,
    ) -> Result<Self> {
        let summary = issue.as_ref().and_then(|it| it.summary.as_ref());
        let likely = summary.iter().flat_map(|it| &it.likely_systems);
        let files = match context.files.is_empty() {
            true => likely.filter_map(|it| systems::file_path(it)).map(str::to_owned).collect(),
            false => distinct_paths(&context.files),
        };
        let reach = reach(repo, &files)?;
        let context = DecisionContext { files, ..DecisionContext::default() };
        let mut features = Self::in_context(Family::TaskComplexity, &context);
        // A change to one file is not small if others are likely to follow.
        features
            .clues
            .0
            .retain(|it| it.feature != "small_change" || reach.radius.files_likely <= 2);
        features.clues.add("graph", "wide_impact", reach.total_probability() / FULL_REACH);
        features.clues.add("issue", "issue_complexity", summary.map_or(0.0, |it| it.overall));
        features.add_failures(issue.as_ref());
        Ok(features)
    }

    fn of_the_work(
        repo: &mut Repository,
        context: &DecisionContext,
        issue: Option<Issue>,
    ) -> Result<Self> {
        let mut features = Self::in_context(Family::CompletionConfidence, context);
        features.add_failures(issue.as_ref());
        if let Some(id) = &context.issue_id {
            features.clues.flag("findings", PROTECTED_FINDINGS, findings::is_a_concern(repo, id)?);
        }
        let (mut known, mut untested) = (0.0, 0.0);
        let files = distinct_paths(&context.files);
        for id in files.iter().take(FILES_LOOKED_UP).map(|path| systems::file(path)) {
            if repo.graph_totals()?.test_files > 0
                && repo.node(&id)?.is_some_and(|it| it.is_code() && !it.is_test)
            {
                known += 1.0;
                untested += f64::from(u8::from(repo.test_coverage(&id)? == 0));
            }
        }
        features.clues.add(
            "graph",
            "untested_change",
            if known > 0.0 { untested / known } else { 0.0 },
        );
        Ok(features)
    }

    fn of_the_failure(repo: &mut Repository, context: &DecisionContext) -> Result<Self> {
        let mut features = Self::in_context(Family::FailureRelated, context);
        let message = context.message.as_deref().unwrap_or_default().replace('\\', "/");
        let (files, clues) = (distinct_paths(&context.files), &mut features.clues);
        let reach = reach(repo, &files)?;
        let likely =
            reach.nodes.iter().filter(|it| it.probability >= graph::LIKELY && !it.node.is_test);
        let is_named =
            likely.filter_map(|it| it.node.path.as_ref()).any(|it| has_word(&message, it));
        clues.flag("graph", "stack_symbol_in_impact", is_named);
        if let Some(test) = context.file_path.as_deref().map(systems::clean_path) {
            let id = systems::file(&test);
            let is_reached = files.contains(&test) || reach.nodes.iter().any(|it| it.node.id == id);
            let is_whole =
                !files.is_empty() && reach.cascades.len() == files.len() && !reach.radius.truncated;
            let is_outside = !is_reached && is_whole && repo.node(&id)?.is_some();
            clues.flag("graph", "failing_test_covers_changed_symbol", is_reached);
            clues.flag("graph", "failure_outside_impact", is_outside);
        }

        let here = Sighting::on(context.commit.as_deref(), context.branch.as_deref());
        let test = context.test.as_ref().or(context.stage.as_ref());
        let test = Vec::from_iter(test.map(|name| Subject::test(repo.name, name)));
        for (subjects, feature, leans) in [
            (
                Subject::errors(repo.name, &message),
                "error_seen_on_other_changes",
                ["error_was_related", "error_was_unrelated"],
            ),
            (test, "test_failed_on_other_changes", ["test_was_related", "test_was_unrelated"]),
        ] {
            // Use the rarest line, since every log has lines that all failures share.
            let seen = subjects
                .iter()
                .map(|it| Ok(it.precedent(&mut repo.state)?.elsewhere(here)))
                .collect::<Result<Vec<_>>>()?;
            features.clues.add(
                "failures",
                feature,
                seen.into_iter().reduce(f64::min).unwrap_or(0.0),
            );
            features.add_leans(repo, &subjects, leans)?;
        }
        Ok(features)
    }

    pub fn of_the_finding(
        repo: &mut Repository,
        context: &DecisionContext,
        stored: Option<&Finding>,
    ) -> Result<Self> {
        let context = DecisionContext {
            severity: context.severity.or(stored.map(|it| it.severity)),
            file_path: context.file_path.clone().or_else(|| stored?.file_path.clone()),
            rule: context.rule.clone().or_else(|| stored?.category.clone()),
            ..DecisionContext::default()
        };
        let mut features = Self::in_context(Family::FindingAttention, &context);
        features.clues.flag(
            "finding",
            "blocks_progress",
            stored.is_some_and(|it| it.blocks_progress),
        );
        if let Some(path) = &context.file_path
            && repo.graph_totals()?.edges > 0
        {
            let file = (repo.name, &*systems::file(path), Side::Incoming);
            let importers = graph::links(&mut repo.state, file, Some("imports"), WIDE_USE)?;
            features.clues.add(
                "graph",
                "widely_used_file",
                importers.len() as f64 / WIDE_USE as f64,
            );
        }
        if let Some(rule) = &context.rule {
            let [anywhere, here] = [None, Some(repo.name)].map(|it| [Subject::rule(it, rule)]);
            features.add_leans(repo, &anywhere, ["rule_often_fixed", "rule_often_dismissed"])?;
            features.add_leans(repo, &here, ["rule_fixed_here", "rule_dismissed_here"])?;
        }
        Ok(features)
    }
}

fn reach(repo: &mut Repository, files: &[String]) -> Result<Reach> {
    let system = |path: &String| AffectedSystem {
        graph_node_id: Some(systems::file(path)),
        confidence: 1.0,
        ..AffectedSystem::default()
    };
    Reach::of(repo, &Vec::from_iter(files.iter().take(FILES_LOOKED_UP).map(system)))
}
