//! When an issue is a concern, in what words, and how each concern is raised once and cleared once.

use super::history::{self, History, SystemRecord};
use super::issue::Attempts;
use super::phrases::GRAVE_LABEL;
use super::plan::{Outlook, Prospect};
use super::routing;
use super::semantics::Semantics;
use crate::events::settings::Settings;
use crate::events::{ConcernSignal, RiskLevel, Score, Severity, Signal};
use crate::processors::step::Step;
use crate::text::{count, percent};

pub struct Concern {
    name: &'static str,
    severity: Severity,
    reason: String,
}

impl Concern {
    pub fn to_signal(&self) -> Signal {
        Signal { name: self.name.to_owned(), reason: self.reason.clone() }
    }
}

pub struct Evidence<'a> {
    pub score: &'a Score,
    pub semantics: &'a Semantics,
    pub history: &'a History,
    pub outlook: &'a Outlook,
    pub attempts: &'a Attempts,
    pub labels: &'a [String],
    pub files_declared: usize,
}

/// Gives its reason if the concern holds.
type Rule = fn(&Evidence, &Settings) -> Option<String>;

const HIGH_COMPLEXITY: &str = "highComplexity";
const RULES: [(&str, Rule); 12] = [
    (HIGH_COMPLEXITY, high_complexity),
    ("largeBlastRadius", large_blast_radius),
    ("highAmbiguity", high_ambiguity),
    ("high-unknowns", many_unknowns),
    ("high-ambiguities", many_ambiguities),
    ("lowExpertise", low_expertise),
    ("highFailureRate", high_failure_rate),
    ("sensitiveChange", sensitive_change),
    ("repeatedFailure", repeated_failure),
    ("overBudget", over_budget),
    ("unreadText", unread_text),
    ("misspelledScope", misspelled_scope),
];

pub fn detect(evidence: &Evidence, settings: &Settings) -> Vec<Concern> {
    let holding = RULES.iter().filter_map(|&(name, rule)| {
        let is_critical =
            name == HIGH_COMPLEXITY && evidence.score.risk_level == RiskLevel::Critical;
        let severity = if is_critical { Severity::Critical } else { Severity::Warning };
        Some(Concern { name, severity, reason: rule(evidence, settings)? })
    });
    holding.collect()
}

/// Emits the difference between the concerns `raised` so far and those `holding` now.
pub fn announce(
    step: &mut Step,
    issue_id: &str,
    raised: &mut Vec<(String, Severity)>,
    holding: Vec<Concern>,
    why_cleared: &str,
) {
    let mut emit = |name: &str, severity, reason, cleared| {
        let (name, issue_id) = (name.to_owned(), Some(issue_id.to_owned()));
        step.emit(ConcernSignal {
            name,
            severity,
            reason,
            cleared,
            issue_id,
            ..Default::default()
        });
    };
    let before = std::mem::take(raised);
    for (name, severity) in &before {
        if holding.iter().all(|concern| concern.name != name) {
            emit(name, *severity, format!("The concern {name} {why_cleared}."), true);
        }
    }
    for Concern { name, severity, reason } in holding {
        let earlier =
            before.iter().find(|(raised, _)| raised == name).map(|&(_, severity)| severity);
        if Some(severity) > earlier {
            emit(name, severity, reason, false);
        }
        raised.push((name.to_owned(), severity.max(earlier.unwrap_or_default())));
    }
}

fn high_complexity(
    Evidence { score, semantics, history, .. }: &Evidence,
    settings: &Settings,
) -> Option<String> {
    let (overall, limit) = (score.overall, settings.signals.high_complexity);
    (overall >= limit).then(|| {
        let past = history.complexity().map(|_| format!("; {}", history.summary())).unwrap_or_default();
        format!(
            "Overall complexity is {overall:.2} (limit {limit:.2}): the text has {}{past}. Split the issue or plan it with a person.",
            semantics.tally()
        )
    })
}

fn large_blast_radius(evidence: &Evidence, settings: &Settings) -> Option<String> {
    let (files, limit) = (evidence.files_declared, settings.signals.max_files);
    let cause = match &evidence.semantics.sweeping {
        _ if files > limit as usize => format!("lists {} (limit {limit})", count(files, "file")),
        Some(quote) => format!("asks for a sweeping change: {quote}"),
        None => return None,
    };
    Some(format!("The issue {cause}. Split it into smaller changes."))
}

fn high_ambiguity(Evidence { semantics, .. }: &Evidence, settings: &Settings) -> Option<String> {
    let (semantic, limit) = (semantics.complexity(), settings.signals.high_ambiguity);
    (semantic > limit).then(|| {
        let examples: Vec<_> = (semantics.unknowns.iter().take(2).cloned())
            .chain(semantics.ambiguities.iter().take(2).map(|quote| format!("it leaves open {quote}")))
            .chain(semantics.risks.iter().take(1).map(|risk| format!("it mentions {}", risk.quote)))
            .collect();
        format!(
            "Semantic complexity is {semantic:.2} (limit {limit:.2}), from {}: {}. Settle these before an agent starts.",
            semantics.tally(),
            examples.join("; ")
        )
    })
}

fn many_unknowns(Evidence { semantics, .. }: &Evidence, settings: &Settings) -> Option<String> {
    let (unknowns, limit) = (&semantics.unknowns, settings.signals.max_unknowns);
    (unknowns.len() > limit as usize).then(|| {
        let (number, listed) =
            (count(unknowns.len(), "unknown"), unknowns[..unknowns.len().min(5)].join("; "));
        format!("The issue has {number} (limit {limit}): {listed}. Ask its author to fill them in.")
    })
}

fn many_ambiguities(Evidence { semantics, .. }: &Evidence, settings: &Settings) -> Option<String> {
    let (open, limit) = (&semantics.ambiguities, settings.signals.max_ambiguities);
    (open.len() > limit as usize).then(|| {
        let (number, quoted) = (count(open.len(), "point"), open[..open.len().min(3)].join(", "));
        format!("The issue leaves {number} open (limit {limit}), such as {quoted}. Decide them before an agent starts.")
    })
}

fn low_expertise(
    Evidence { outlook, history, .. }: &Evidence,
    settings: &Settings,
) -> Option<String> {
    let records = outlook.prospects.iter().map(|prospect| &prospect.record);
    let best = records
        .reduce(|best, it| if it.weighted_score > best.weighted_score { it } else { best })?;
    let (score, limit) = (best.weighted_score, settings.signals.low_expertise);
    let worst_system = &history.systems.first()?.system;
    (score < limit).then(|| {
        let others = match history.systems.len() - 1 {
            0 => String::new(),
            more => format!(" and {}", count(more, "related system")),
        };
        format!(
            "No candidate has done well in {worst_system}{others}: the best, {}, scores {score:.2} \
             from {} there (limit {limit:.2}). Add a stronger persona or pair one with a person.",
            best.persona,
            count(best.total_samples, "result"),
        )
    })
}

fn high_failure_rate(Evidence { history, .. }: &Evidence, settings: &Settings) -> Option<String> {
    let limit = settings.signals.high_failure_rate;
    let overall = history.repository?.counts.failure_share();
    let SystemRecord { system, rate, named_as, .. } = history.systems.iter().find(|it| {
        it.is_near
            && it.rate.issues >= settings.signals.min_issues.into()
            && it.rate.counts.failure_share() >= limit.max(overall)
    })?;
    Some(format!(
        "The issue names {named_as}, and {} (limit {}; {} in the whole repository). Review the \
         plan first, or use your strongest persona.",
        history::describe(rate, system),
        percent(limit),
        percent(overall),
    ))
}

fn sensitive_change(Evidence { semantics, labels, .. }: &Evidence, _: &Settings) -> Option<String> {
    let cause = match semantics.risks.iter().find(|risk| risk.is_grave) {
        Some(risk) => format!("speaks of {}: {}", risk.kind, risk.quote),
        None => format!("is labelled {}", labels.iter().find(|label| GRAVE_LABEL.is_match(label))?),
    };
    Some(format!("The issue {cause}. Have a person review the approach and the fix."))
}

fn repeated_failure(Evidence { attempts, .. }: &Evidence, settings: &Settings) -> Option<String> {
    let (counts, limit) = (attempts.counts, settings.plan.max_attempts);
    (counts.successes == 0 && counts.failures >= limit.into()).then(|| {
        let failed = count(counts.failures, "attempt");
        format!("{failed} at this issue failed and none succeeded (limit {limit}). Read why before trying again.")
    })
}

fn over_budget(Evidence { outlook, .. }: &Evidence, _: &Settings) -> Option<String> {
    let Outlook { budget_usd, spent_usd, .. } = outlook;
    let Prospect { record, cost_usd, .. } = outlook.cheapest()?;
    (spent_usd + cost_usd > *budget_usd).then(|| {
        format!(
            "${spent_usd:.2} of the ${budget_usd:.2} budget is spent, and the cheapest persona, {}, costs \
             about ${cost_usd:.2}. Raise budgetUsd or give the issue to a person.",
            record.persona
        )
    })
}

fn unread_text(Evidence { semantics, .. }: &Evidence, settings: &Settings) -> Option<String> {
    (!semantics.is_english && settings.signals.unread_text).then(|| {
        "The issue does not seem to be in English, so its gaps and risks went unread. Have a person \
         read it, or give it a scope: label."
            .to_owned()
    })
}

fn misspelled_scope(Evidence { labels, .. }: &Evidence, _: &Settings) -> Option<String> {
    let (label, meant) = routing::misspelled_scope(labels)?;
    Some(format!("The label {label} names no tier. Correct it if scope:{meant} was meant."))
}
