//! The evidence that a request's context gives by itself, with no history and no code graph.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{DecisionContext, Evidence, Family, FindingSeverity, PROTECTED_FINDINGS};
use crate::text::{clean_path, has_word, pattern};

/// The changed files that are looked for in a message, and looked up in the graph.
pub const FILES_LOOKED_UP: usize = 50;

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

/// Evidence that Portent adds to a request. Each feature is in it once.
#[derive(Default)]
pub struct Clues(pub Vec<Evidence>);

impl Clues {
    pub fn in_context(family: Family, context: &DecisionContext) -> Self {
        let (mut clues, files) = (Self::default(), distinct_paths(&context.files));
        let path = context.file_path.as_deref().map(clean_path);
        match family {
            Family::TaskComplexity => clues.of_the_change(&files),
            Family::FailureRelated => {
                let message = context.message.as_deref().unwrap_or_default().replace('\\', "/");
                let is_named = files.iter().take(FILES_LOOKED_UP).any(|it| has_word(&message, it));
                let is_changed = path.is_some_and(|test| files.contains(&test));
                clues.flag("graph", "stack_symbol_in_impact", is_named);
                clues.flag("graph", "failing_test_covers_changed_symbol", is_changed);
                clues.flag("message", "code_error", CODE_ERROR.is_match(&message));
                clues.flag(
                    "message",
                    "infrastructure_error",
                    INFRASTRUCTURE_ERROR.is_match(&message),
                );
            }
            Family::RepairAction => {
                if let (Some(used), Some(most @ 1..)) =
                    (context.repair_rounds, context.max_repair_rounds)
                {
                    clues.add("context", "repair_rounds_used", f64::from(used) / f64::from(most));
                }
            }
            Family::CompletionConfidence => {
                clues.flag("files", "tests_added", files.iter().any(|it| TEST_PATH.is_match(it)))
            }
            Family::FindingAttention => {
                // The lowest severity is evidence too, though its value is zero.
                clues.0.extend(context.severity.map(|severity| Evidence {
                    id: "portent:finding".into(),
                    kind: "diagnostic".into(),
                    feature: "severity_score".into(),
                    value: severity as u8 as f64 / FindingSeverity::Critical as u8 as f64,
                }));
                clues.flag("path", "in_test_code", path.is_some_and(|it| TEST_PATH.is_match(&it)));
            }
            Family::ArchitectureFallback => {
                clues.of_the_role(context.file_path.as_deref().unwrap_or_default())
            }
        }
        clues
    }

    pub fn add(&mut self, source: &str, feature: &str, value: f64) {
        if value > 0.0 && self.0.iter().all(|it| it.feature != feature) {
            let (id, kind) = (format!("portent:{source}"), "history".to_owned());
            self.0.push(Evidence { id, kind, feature: feature.to_owned(), value: value.min(1.0) });
        }
    }

    pub fn flag(&mut self, source: &str, feature: &str, holds: bool) {
        self.add(source, feature, f64::from(u8::from(holds)));
    }

    /// The caller's evidence overrides Portent's, except for protected findings.
    pub fn add_to(mut self, sent: &mut Vec<Evidence>) {
        self.0.retain(|clue| {
            clue.feature == PROTECTED_FINDINGS || sent.iter().all(|it| it.feature != clue.feature)
        });
        sent.extend(self.0);
    }

    fn of_the_change(&mut self, files: &[String]) {
        let code = Vec::from_iter(files.iter().filter(|path| !TEST_PATH.is_match(path)));
        let areas = BTreeSet::from_iter(code.iter().map(|path| {
            let directory = path.rsplit_once('/').map_or("", |it| it.0);
            Vec::from_iter(directory.split('/').take(2))
        }));
        let is_a_migration = files.iter().any(|path| path.to_lowercase().contains("migrat"));
        self.flag("files", "architecture_boundaries_crossed", areas.len() >= 3);
        self.flag("files", "migration_indicator", is_a_migration);
        self.flag("files", "small_change", code.len() == 1);
        self.flag("files", "several_files", code.len() > 1);
    }

    fn of_the_role(&mut self, path: &str) {
        let path = path.to_lowercase();
        let words = path.split(|it: char| !it.is_alphabetic()).map(|it| it.trim_end_matches('s'));
        let words = Vec::from_iter(words);
        for (feature, hints) in ROLE_WORDS {
            if hints.iter().any(|hint| words.contains(hint)) {
                // A name is weaker evidence than a classifier's hint.
                self.add("path", feature, 0.7);
            }
        }
    }
}

/// Cleaned, and in order.
pub fn distinct_paths(files: &[String]) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(files.iter().map(|path| clean_path(path))))
}
