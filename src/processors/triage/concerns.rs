//! Which concerns hold for an issue.

use super::duplicates::Original;
use super::plan::{Plan, Planner};
use super::reading::Reading;
use super::{harness_wording, rules};
use crate::events::settings::Settings;
use crate::events::{RiskLevel, Severity, Signal, Simulation, Tier, WorkItem};
use crate::processors::issues::{Attempts, Concern};
use Hold::*;

pub struct RuleInput<'a> {
    pub reading: &'a Reading,
    /// Whether the rules on this reading's score and specification apply.
    pub is_trusted: bool,
    pub planner: &'a Planner,
    pub plan: &'a Plan,
    pub attempts: &'a Attempts,
    pub item: &'a WorkItem,
    pub tier: Tier,
    pub simulation: Option<&'a Simulation>,
    pub analysis_failure: Option<&'a str>,
    /// Whether the item names candidate personas, and the workspace knows only other personas.
    pub are_strangers: bool,
    /// The open issue that this one repeats.
    pub original: Option<&'a Original>,
}

/// Returns the reason for a concern, if the concern applies.
type Rule = fn(&RuleInput, &Settings) -> Option<String>;

/// What a rule rests on, which decides when the Harness package would apply it.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    Score,
    Specification,
    Routing,
    /// The rule is Portent's own, and Harness has no equivalent.
    Portent,
}

pub const HIGH_COMPLEXITY: &str = "highComplexity";
pub const LARGE_BLAST_RADIUS: &str = "largeBlastRadius";
pub const HIGH_AMBIGUITY: &str = "highAmbiguity";
pub const HIGH_UNKNOWNS: &str = "high-unknowns";
pub const HIGH_AMBIGUITIES: &str = "high-ambiguities";
pub const LOW_EXPERTISE: &str = "lowExpertise";
pub const REPEATED_FAILURE: &str = "repeatedFailure";
pub const OVER_BUDGET: &str = "overBudget";
pub const SENSITIVE_CHANGE: &str = "sensitiveChange";
pub const STOP_LABEL: &str = "stopLabel";

/// Why a concern holds an issue for a person.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    NotATask,
    Dangerous,
    UnlikelyToPay,
}

impl Hold {
    /// A name that is not one of triage's is that of a finding.
    pub fn of(concern: &str) -> Self {
        RULES.iter().find(|it| it.0 == concern).map_or(Dangerous, |it| it.1)
    }

    /// What is said of the issue.
    pub fn predicate(self) -> &'static str {
        match self {
            NotATask => "is not a task as it stands",
            Dangerous => "may be dangerous",
            UnlikelyToPay => "is unlikely to pay",
        }
    }
}

const RULES: [(&str, Hold, Ground, Rule); 20] = [
    (HIGH_COMPLEXITY, UnlikelyToPay, Ground::Score, rules::high_complexity),
    (LARGE_BLAST_RADIUS, Dangerous, Ground::Score, rules::large_blast_radius),
    (HIGH_AMBIGUITY, NotATask, Ground::Score, rules::high_ambiguity),
    (HIGH_UNKNOWNS, NotATask, Ground::Specification, rules::many_unknowns),
    (HIGH_AMBIGUITIES, NotATask, Ground::Specification, rules::many_ambiguities),
    (LOW_EXPERTISE, UnlikelyToPay, Ground::Routing, rules::low_expertise),
    ("noPersonaMatch", UnlikelyToPay, Ground::Routing, rules::no_persona_match),
    ("analysisFailed", Dangerous, Ground::Routing, rules::analysis_failed),
    ("simulationAbort", UnlikelyToPay, Ground::Portent, rules::simulation_abort),
    ("highFailureRate", UnlikelyToPay, Ground::Portent, rules::high_failure_rate),
    ("lowChance", UnlikelyToPay, Ground::Portent, rules::low_chance),
    ("blindSpot", UnlikelyToPay, Ground::Portent, rules::blind_spot),
    (SENSITIVE_CHANGE, Dangerous, Ground::Portent, rules::sensitive_change),
    (REPEATED_FAILURE, UnlikelyToPay, Ground::Portent, rules::repeated_failure),
    (OVER_BUDGET, UnlikelyToPay, Ground::Portent, rules::over_budget),
    ("unreadText", Dangerous, Ground::Portent, rules::unread_text),
    ("misspelledScope", NotATask, Ground::Portent, rules::misspelled_scope),
    (STOP_LABEL, NotATask, Ground::Portent, rules::stop_label),
    ("notATask", NotATask, Ground::Portent, rules::not_a_task),
    ("duplicateIssue", NotATask, Ground::Portent, rules::duplicate_issue),
];

/// The concerns that any input raises, each with the reason from the first of its most severe.
pub fn detect(accounts: &[RuleInput], settings: &Settings) -> Vec<Concern> {
    let holding = RULES.iter().filter_map(|rule| {
        let found = accounts.iter().filter_map(|evidence| apply(rule, evidence, settings));
        found.reduce(|first, next| if next.severity > first.severity { next } else { first })
    });
    holding.collect()
}

fn apply(
    &(name, _, ground, rule): &(&'static str, Hold, Ground, Rule),
    evidence: &RuleInput,
    settings: &Settings,
) -> Option<Concern> {
    let is_withheld = match ground {
        Ground::Score | Ground::Specification if !evidence.is_trusted => true,
        _ if !settings.harness.seven_signals => false,
        Ground::Score => settings.routing.always_human.contains(&evidence.tier),
        other => other == Ground::Portent,
    };
    let own = if is_withheld { None } else { rule(evidence, settings) }?;
    let worded =
        settings.harness.wording.then(|| harness_wording::concern(name, evidence, settings));
    let is_critical =
        name == HIGH_COMPLEXITY && evidence.reading.score.risk_level == RiskLevel::Critical;
    let severity = if is_critical { Severity::Critical } else { Severity::Warning };
    Some(Concern { name, severity, reason: worded.flatten().unwrap_or(own) })
}

/// The concerns that a gated issue's score raises by itself.
pub fn score_signals(reading: &Reading, settings: &Settings) -> Vec<Signal> {
    let evidence = RuleInput {
        reading,
        is_trusted: true,
        planner: &Planner::default(),
        plan: &Plan::default(),
        attempts: &Attempts::default(),
        item: &WorkItem::default(),
        tier: Tier::GuidedChange,
        simulation: None,
        analysis_failure: None,
        are_strangers: false,
        original: None,
    };
    let of_the_score = RULES.iter().filter(|(_, _, ground, _)| *ground == Ground::Score);
    of_the_score
        .filter_map(|rule| apply(rule, &evidence, settings))
        .map(|it| it.to_signal())
        .collect()
}
