//! The evidence that Portent holds about what a request's context names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::precedents::{Sighting, Subject};
use super::safety::PROTECTED_FINDINGS;
use crate::events::{AffectedSystem, DecisionContext, Evidence, Family, Finding, FindingSeverity};
use crate::processors::contract::{Repository, Result};
use crate::processors::forecast::Forecast;
use crate::processors::graph::{self, Reach, Side};
use crate::processors::issues::Issue;
use crate::processors::triage::FULL_REACH;
use crate::processors::{findings, systems};
use crate::text::{has_word, pattern};

/// The changed files that are looked up in the graph.
const FILES_LOOKED_UP: usize = 50;
/// The number of importers at which `widely_used_file` reaches 1.
const WIDE_USE: usize = 20;

static INFRASTRUCTURE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i-u)connection (?:refused|reset|timed out|closed)|could not resolve|name resolution|network (?:error|failure|is unreachable)|\
         ECONN|ETIMEDOUT|handshake timeout|i/o timeout|bad gateway|service unavailable|gateway time|too many requests|rate limit|\
         no space left|out of memory|cannot allocate memory|SIGKILL|exit (?:code|status):? 137|system failure|lost communication|\
         failed to (?:pull|download|fetch)|unable to access|docker daemon|execution took longer",
    )
});
static CODE_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)assert(?:ion)? ?(?:error|fail)|assertion `|error\[E\d+\]|error TS\d+|(?:syntax|type|name|attribute|reference)error|cannot find symbol|undefined reference|compilation (?:error|fail)|aborting due to|previous errors?|test result: failed",
    )
});
static TEST_PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[/._])(?:tests?|specs?|__tests__)[/._]|Tests?\.[a-z]+$"));

/// Words in a path that hint at each role.
const ROLE_WORDS: [(&str, &[&str]); 6] = [
    ("role_hint_authenticate", &["auth", "login", "oauth", "session", "credential"]),
    (
        "role_hint_persist",
        &["db", "database", "dao", "repository", "store", "storage", "migration"],
    ),
    ("role_hint_respond", &["controller", "handler", "route", "endpoint", "api"]),
    ("role_hint_validate", &["validate", "validator", "validation", "schema", "sanitize"]),
    ("role_hint_orchestrate", &["workflow", "orchestrator", "pipeline", "saga", "scheduler"]),
    ("role_hint_render", &["view", "template", "component", "render", "ui"]),
];

#[derive(Default)]
pub struct Features {
    pub evidence: Vec<Evidence>,
    /// The tests, errors and rules whose precedents a label on this decision would update.
    pub subjects: Vec<Subject>,
}

impl Features {
    pub fn about(repo: &mut Repository, family: Family, context: &DecisionContext) -> Result<Self> {
        let mut features = Self::default();
        let issue = context
            .issue_id
            .as_ref()
            .map(|id| repo.state.get::<Issue>((repo.name, id)))
            .transpose()?
            .flatten();
        let failures = issue.as_ref().map_or(0.0, |it| it.attempts.counts.failures as f64);
        match family {
            Family::TaskComplexity => {
                let summary = issue.and_then(|it| it.summary);
                features.add(
                    "issue",
                    "issue_complexity",
                    summary.as_ref().map_or(0.0, |it| it.overall),
                );
                features.add("issue", "earlier_attempts_failed", failures / (failures + 1.0));
                let likely = summary
                    .iter()
                    .flat_map(|it| &it.likely_systems)
                    .filter_map(|it| systems::file_path(it));
                let files = if context.files.is_empty() {
                    likely.map(str::to_owned).collect()
                } else {
                    paths(&context.files)
                };
                features.of_the_change(repo, &files)?;
            }
            Family::FailureRelated => features.of_the_failure(repo, context)?,
            Family::RepairAction => {
                let rounds = context
                    .repair_rounds
                    .zip(context.max_repair_rounds)
                    .filter(|&(_, most)| most > 0);
                features.add(
                    "context",
                    "repair_rounds_used",
                    rounds.map_or(0.0, |(used, most)| f64::from(used) / f64::from(most)),
                );
                if let (Some(id), Some(issue)) = (&context.issue_id, issue) {
                    let forecast = Forecast::of(repo, id, None)?;
                    features.flag(
                        "issue",
                        "same_error_twice",
                        issue
                            .attempts
                            .by_persona(&mut repo.state)?
                            .keys()
                            .any(|it| forecast.is_stuck(it)),
                    );
                }
            }
            Family::CompletionConfidence => {
                features.add("issue", "earlier_attempts_failed", failures / (failures + 1.0));
                if let Some(id) = &context.issue_id {
                    features.flag(
                        "findings",
                        PROTECTED_FINDINGS,
                        findings::is_a_concern(repo, id)?,
                    );
                }
                features.of_the_tests(repo, &paths(&context.files))?;
            }
            Family::FindingAttention => {
                let stored = context
                    .finding_id
                    .as_ref()
                    .map(|id| findings::finding(repo, id))
                    .transpose()?
                    .flatten();
                features.of_the_finding(repo, context, stored.as_ref())?;
            }
            Family::ArchitectureFallback => {
                let path = context.file_path.as_deref().unwrap_or_default().to_lowercase();
                let words: Vec<_> = path
                    .split(|it: char| !it.is_alphabetic())
                    .map(|word| word.trim_end_matches('s'))
                    .collect();
                for (feature, hints) in ROLE_WORDS {
                    // A name is weaker evidence than a classifier's hint.
                    features.add(
                        "path",
                        feature,
                        if hints.iter().any(|hint| words.contains(hint)) { 0.7 } else { 0.0 },
                    );
                }
            }
        }
        Ok(features)
    }

    fn add(&mut self, source: &str, feature: &str, value: f64) {
        if value > 0.0 {
            let (id, kind) = (format!("portent:{source}"), "history".to_owned());
            self.evidence.push(Evidence {
                id,
                kind,
                feature: feature.to_owned(),
                value: value.min(1.0),
            });
        }
    }

    fn flag(&mut self, source: &str, feature: &str, holds: bool) {
        self.add(source, feature, f64::from(u8::from(holds)));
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
        self.add("labels", real, -least);
        self.add("labels", noise, most);
        self.subjects.extend(subjects);
        Ok(())
    }

    fn of_the_change(&mut self, repo: &mut Repository, files: &[String]) -> Result<()> {
        let reach = reach(repo, files)?;
        let code = || files.iter().filter(|path| !TEST_PATH.is_match(path));
        let area = |path: &String| {
            systems::ancestors(&systems::file(path)).find(|it| it.matches('/').count() <= 1)
        };
        self.flag(
            "files",
            "architecture_boundaries_crossed",
            code().map(area).collect::<BTreeSet<_>>().len() >= 3,
        );
        self.flag(
            "files",
            "migration_indicator",
            files.iter().any(|path| path.to_lowercase().contains("migrat")),
        );
        self.flag("files", "small_change", code().count() == 1 && reach.radius.files_likely <= 2);
        self.flag("files", "several_files", code().count() > 1);
        self.add("graph", "wide_impact", reach.total_probability() / FULL_REACH);
        Ok(())
    }

    fn of_the_tests(&mut self, repo: &mut Repository, files: &[String]) -> Result<()> {
        self.flag("files", "tests_added", files.iter().any(|path| TEST_PATH.is_match(path)));
        let (mut known, mut untested) = (0.0, 0.0);
        for id in files.iter().take(FILES_LOOKED_UP).map(|path| systems::file(path)) {
            if repo.graph_totals()?.test_files > 0
                && repo.node(&id)?.is_some_and(|it| it.is_code() && !it.is_test)
            {
                known += 1.0;
                untested += f64::from(u8::from(repo.test_coverage(&id)? == 0));
            }
        }
        self.add("graph", "untested_change", if known > 0.0 { untested / known } else { 0.0 });
        Ok(())
    }

    fn of_the_failure(&mut self, repo: &mut Repository, context: &DecisionContext) -> Result<()> {
        let (files, message) = (
            paths(&context.files),
            context.message.as_deref().unwrap_or_default().replace('\\', "/"),
        );
        let reach = reach(repo, &files)?;
        let likely = reach
            .nodes
            .iter()
            .filter(|it| it.probability >= graph::LIKELY && !it.node.is_test)
            .filter_map(|it| it.node.path.as_ref());
        self.flag(
            "graph",
            "stack_symbol_in_impact",
            files.iter().take(FILES_LOOKED_UP).chain(likely).any(|path| has_word(&message, path)),
        );
        if let Some(test) = context.file_path.as_deref().map(systems::clean_path) {
            let id = systems::file(&test);
            let is_reached = files.contains(&test) || reach.nodes.iter().any(|it| it.node.id == id);
            let is_whole =
                !files.is_empty() && reach.cascades.len() == files.len() && !reach.radius.truncated;
            self.flag("graph", "failing_test_covers_changed_symbol", is_reached);
            self.flag(
                "graph",
                "failure_outside_impact",
                !is_reached && is_whole && repo.node(&id)?.is_some(),
            );
        }
        self.flag("message", "code_error", CODE_ERROR.is_match(&message));
        self.flag("message", "infrastructure_error", INFRASTRUCTURE_ERROR.is_match(&message));

        let here = Sighting::on(context.commit.as_deref(), context.branch.as_deref());
        let test = Vec::from_iter(
            context
                .test
                .as_ref()
                .or(context.stage.as_ref())
                .map(|name| Subject::test(repo.name, name)),
        );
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
            self.add("failures", feature, seen.into_iter().reduce(f64::min).unwrap_or(0.0));
            self.add_leans(repo, &subjects, leans)?;
        }
        Ok(())
    }

    pub fn of_the_finding(
        &mut self,
        repo: &mut Repository,
        context: &DecisionContext,
        stored: Option<&Finding>,
    ) -> Result<()> {
        if let Some(severity) = context.severity.or(stored.map(|it| it.severity)) {
            let value = severity as u8 as f64 / FindingSeverity::Critical as u8 as f64;
            self.evidence.push(Evidence {
                id: "portent:finding".into(),
                kind: "diagnostic".into(),
                feature: "severity_score".into(),
                value,
            });
        }
        self.flag("finding", "blocks_progress", stored.is_some_and(|it| it.blocks_progress));
        if let Some(path) =
            context.file_path.as_ref().or(stored.and_then(|it| it.file_path.as_ref()))
        {
            self.flag("path", "in_test_code", TEST_PATH.is_match(&systems::clean_path(path)));
            if repo.graph_totals()?.edges > 0 {
                let importers = graph::links(
                    &mut repo.state,
                    (repo.name, &systems::file(path), Side::Incoming),
                    Some("imports"),
                    WIDE_USE,
                )?;
                self.add("graph", "widely_used_file", importers.len() as f64 / WIDE_USE as f64);
            }
        }
        let Some(rule) = context.rule.as_ref().or(stored.and_then(|it| it.category.as_ref()))
        else {
            return Ok(());
        };
        self.add_leans(
            repo,
            &[Subject::rule(None, rule)],
            ["rule_often_fixed", "rule_often_dismissed"],
        )?;
        self.add_leans(
            repo,
            &[Subject::rule(Some(repo.name), rule)],
            ["rule_fixed_here", "rule_dismissed_here"],
        )
    }
}

fn paths(files: &[String]) -> Vec<String> {
    Vec::from_iter(files.iter().map(|path| systems::clean_path(path)).collect::<BTreeSet<_>>())
}

fn reach(repo: &mut Repository, files: &[String]) -> Result<Reach> {
    let system = |path: &String| AffectedSystem {
        graph_node_id: Some(systems::file(path)),
        confidence: 1.0,
        ..AffectedSystem::default()
    };
    Reach::of(repo, &Vec::from_iter(files.iter().take(FILES_LOOKED_UP).map(system)))
}
