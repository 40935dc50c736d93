//! When each concern holds, and in what words.

use super::concerns::RuleInput;
use super::duplicates::Original;
use super::history::{self, SystemRecord};
use super::payoff::Shortfall;
use super::phrases::{ATTACK_PAYLOAD, GRAVE_ABROAD, GRAVE_LABEL, ORDER_TO_AN_AGENT};
use super::plan::{Candidate, Planner};
use super::reading::Reading;
use super::{routing, score, stop_labels};
use crate::events::settings::{FailureMode, Settings};
use crate::events::{PlanStep, Simulation};
use crate::text::{count, percent, shorten};

pub fn high_complexity(
    RuleInput { reading, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let Reading { score, semantics, history, .. } = reading;
    let (overall, limit) = (score.overall, settings.signals.high_complexity);
    (overall >= limit).then(|| {
        let reach = score.dimensions.structural.map(|_| format!("a change could reach {}; ", score::describe_radius(&score.blast_radius)));
        let past = history.complexity.map(|_| format!("; {}", history.summary())).unwrap_or_default();
        format!(
            "Overall complexity is {overall:.2} (limit {limit:.2}): {}the text has {}{past}. Split the issue or plan it with a person.",
            reach.unwrap_or_default(),
            semantics.tally()
        )
    })
}

pub fn large_blast_radius(
    RuleInput { reading, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let (declared, limit) = (reading.files_declared(), settings.signals.max_files);
    let radius = reading.score.blast_radius;
    if radius.files_likely > limit {
        let likely = reading
            .spec
            .affected_systems
            .iter()
            .filter(|it| it.confidence >= crate::processors::graph::LIKELY);
        let ids: Vec<_> = likely.filter_map(|it| it.graph_node_id.as_deref()).take(3).collect();
        let (bound, files) =
            (if radius.truncated { "At least " } else { "" }, count(radius.files_likely, "file"));
        return Some(format!(
            "{bound}{files} depend directly on {} (limit {limit}). Have a person check that the change keeps its interface.",
            ids.join(" or ")
        ));
    }
    let cause = match &reading.semantics.sweeping {
        _ if declared > limit as usize => {
            format!("lists {} (limit {limit})", count(declared, "file"))
        }
        Some(quote) => format!("asks for a sweeping change: {quote}"),
        None => return None,
    };
    Some(format!("The issue {cause}. Split it into smaller changes."))
}

pub fn high_ambiguity(
    RuleInput { reading: Reading { semantics, .. }, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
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

pub fn many_unknowns(
    RuleInput { reading: Reading { semantics, .. }, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let (unknowns, limit) = (&semantics.unknowns, settings.signals.max_unknowns);
    (unknowns.len() > limit as usize).then(|| {
        let (number, listed) =
            (count(unknowns.len(), "unknown"), unknowns[..unknowns.len().min(5)].join("; "));
        format!("The issue has {number} (limit {limit}): {listed}. Ask its author to fill them in.")
    })
}

pub fn many_ambiguities(
    RuleInput { reading: Reading { semantics, .. }, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let (open, limit) = (&semantics.ambiguities, settings.signals.max_ambiguities);
    (open.len() > limit as usize).then(|| {
        let (number, quoted) = (count(open.len(), "point"), open[..open.len().min(3)].join(", "));
        format!("The issue leaves {number} open (limit {limit}), such as {quoted}. Decide them before an agent starts.")
    })
}

pub fn low_expertise(
    RuleInput { planner, plan, reading, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let best =
        planner.ranking.iter().min_by(|a, b| b.weighted_score.total_cmp(&a.weighted_score))?;
    let (score, limit) = (best.weighted_score, settings.signals.low_expertise);
    let (systems, may_pay) = (&reading.history.systems, plan.shortfall.is_none());
    // A poor score may come of one hard issue, so it holds nothing that the forecast expects to pay.
    (score < limit && (settings.harness.raw_ranks || !may_pay)).then(|| {
        let worst_system = systems.first().map_or("the labelled systems", |it| &it.system);
        let others = match systems.len() {
            0 | 1 => String::new(),
            all => format!(" and {}", count(all - 1, "related system")),
        };
        format!(
            "No candidate has done well in {worst_system}{others}: the best, {}, scores {score:.2} \
             from {} there (limit {limit:.2}). Add a stronger persona or pair one with a person.",
            best.persona,
            count(best.total_samples, "result"),
        )
    })
}

pub fn no_persona_match(
    RuleInput { item, are_strangers, planner, .. }: &RuleInput,
    _: &Settings,
) -> Option<String> {
    if planner.are_all_retired {
        return Some("Every candidate is retired. Name another, or bring one back with `portent roster add`.".to_owned());
    }
    are_strangers.then(|| {
        let named = shorten(&item.candidate_personas.join(", "), 200).into_owned();
        format!("None of the candidates ({named}) has any record, though other personas do. Check the names, or watch their first attempts.")
    })
}

pub fn analysis_failed(evidence: &RuleInput, settings: &Settings) -> Option<String> {
    let cause =
        evidence.analysis_failure.filter(|_| settings.routing.fail == FailureMode::Closed)?;
    Some(format!(
        "The analyst failed: {}. Have a person read the issue, or run `portent reassess` once that is mended.",
        cause.trim_end_matches('.')
    ))
}

pub fn simulation_abort(evidence: &RuleInput, settings: &Settings) -> Option<String> {
    let Simulation { execution_confidence, predicted_failures, test_gaps, .. } =
        evidence.simulation.filter(|it| it.abort)?;
    let examples = predicted_failures.iter().take(3).chain(test_gaps.iter().take(2));
    let examples: String =
        examples.map(|it| format!(" {}.", shorten(it.trim().trim_end_matches('.'), 160))).collect();
    let limit = settings.analysis.abort_below;
    Some(format!(
        "The simulation's confidence is {execution_confidence:.2} (limit {limit:.2}).{examples} Plan the work with a person."
    ))
}

pub fn high_failure_rate(
    RuleInput { reading: Reading { history, .. }, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let limit = settings.signals.high_failure_rate;
    let overall = history.repository.as_ref()?.by_issue().failure_share();
    let SystemRecord { system, rate, named_as, .. } = history.systems.iter().find(|it| {
        it.is_near
            && it.still_fails
            && it.rate.issues >= settings.signals.min_issues.into()
            && it.rate.by_issue().failure_score() >= limit
            && it.rate.by_issue().failure_share() >= overall
    })?;
    Some(format!(
        "The issue names {named_as}, and {}, leaving {} unsolved ({} in the whole repository). Review the \
         plan first, or use your strongest persona.",
        history::describe(rate, system),
        percent(rate.by_issue().failure_share()),
        percent(overall),
    ))
}

pub fn low_chance(RuleInput { planner, plan, .. }: &RuleInput, _: &Settings) -> Option<String> {
    let personas = Vec::from_iter(plan.steps.iter().map(|it| &*it.persona)).join(", then ");
    let (chance, value_usd) = (plan.chance?, planner.value_usd);
    let fault = match plan.shortfall? {
        Shortfall::Chance(limit) => format!(" (limit {})", percent(limit)),
        Shortfall::Cost => format!(
            " of a success worth ${value_usd:.2}, and would cost about ${:.2}",
            plan.expected_cost_usd?
        ),
    };
    Some(format!(
        "The best plan ({personas}) has a chance of {}{fault}. Give the issue to a person, or make it smaller.",
        percent(chance)
    ))
}

/// Holds only if every persona in the plan has a blind spot in the issue's systems.
pub fn blind_spot(RuleInput { planner, plan, .. }: &RuleInput, _: &Settings) -> Option<String> {
    let spot = |step: &PlanStep| {
        planner
            .candidates
            .iter()
            .find(|it| it.record.persona == step.persona)?
            .record
            .blind_spot
            .as_ref()
    };
    let first =
        plan.steps.first().filter(|_| plan.steps.iter().all(|step| spot(step).is_some()))?;
    let (system, counts) = spot(first)?;
    Some(format!(
        "Every persona in the plan does far worse here than elsewhere: {} failed {} of {} in {system}. Add another persona, or pair one with a person.",
        first.persona,
        counts.failures,
        count(counts.total(), "attempt"),
    ))
}

pub fn sensitive_change(
    RuleInput { reading: Reading { semantics, .. }, item, .. }: &RuleInput,
    _: &Settings,
) -> Option<String> {
    // The whole text is searched, since an order to an agent may hide in a comment or in code.
    let found = |words: &regex::Regex| {
        [&item.title].into_iter().chain(&item.body).find_map(|it| Some(words.find(it)?.as_str()))
    };
    let risk = semantics.risks.iter().find(|risk| risk.is_grave);
    let label = || item.labels.iter().find(|label| GRAVE_LABEL.is_match(label));
    let cause = (risk.map(|risk| format!("speaks of {}: {}", risk.kind, risk.quote)))
        .or_else(|| label().map(|it| format!("is labelled {it}")))
        .or_else(|| {
            found(&ATTACK_PAYLOAD).map(|it| format!("shows an attack: \"{}\"", shorten(it, 60)))
        })
        .or_else(|| found(&ORDER_TO_AN_AGENT).map(|it| format!("tells its reader to \"{it}\"")))
        .or_else(|| {
            found(&GRAVE_ABROAD)
                .map(|it| format!("speaks of a security weakness or lost data: \"{it}\""))
        })?;
    Some(format!("The issue {cause}. Have a person review the approach and the fix."))
}

pub fn repeated_failure(
    RuleInput { attempts, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    let (counts, limit) = (attempts.counts, settings.plan.max_attempts);
    (counts.successes == 0 && counts.failures >= limit.into()).then(|| {
        let failed = count(counts.failures, "attempt");
        format!("{failed} at this issue failed and none succeeded (limit {limit}). Read why before trying again.")
    })
}

pub fn over_budget(RuleInput { planner, .. }: &RuleInput, _: &Settings) -> Option<String> {
    let Planner { budget_usd, spent_usd, .. } = planner;
    let Some((_, Candidate { record, cost, .. })) = planner.cheapest() else {
        let reason = format!(
            "${spent_usd:.2} of the ${budget_usd:.2} budget is spent. Raise budgetUsd or give the issue to a person."
        );
        return (spent_usd > budget_usd).then_some(reason);
    };
    let cost_usd = cost.usd;
    (spent_usd + cost_usd > *budget_usd).then(|| {
        format!(
            "${spent_usd:.2} of the ${budget_usd:.2} budget is spent, and the cheapest persona, {}, costs \
             about ${cost_usd:.2}. Raise budgetUsd or give the issue to a person.",
            record.persona
        )
    })
}

pub fn unread_text(
    RuleInput { reading: Reading { semantics, .. }, .. }: &RuleInput,
    settings: &Settings,
) -> Option<String> {
    (!semantics.is_english && settings.signals.unread_text).then(|| {
        "The issue does not seem to be in English, so its gaps and risks went unread. Have a person \
         read it, or give it a scope: label."
            .to_owned()
    })
}

pub fn misspelled_scope(RuleInput { item, .. }: &RuleInput, _: &Settings) -> Option<String> {
    let (label, meant) = routing::misspelled_scope(&item.labels)?;
    Some(format!("The label {label} names no tier. Correct it if scope:{meant} was meant."))
}

pub fn stop_label(RuleInput { item, .. }: &RuleInput, settings: &Settings) -> Option<String> {
    let label = stop_labels::find(&item.labels, &settings.signals.stop_labels)?;
    Some(format!("The issue is labelled {label}. Remove the label once it is ready for an agent."))
}

pub fn not_a_task(RuleInput { reading, .. }: &RuleInput, _: &Settings) -> Option<String> {
    reading.semantics.other_than_a_task.clone()
}

pub fn duplicate_issue(RuleInput { original, .. }: &RuleInput, _: &Settings) -> Option<String> {
    let Original { issue_id, is_the_same_crash } = (*original)?;
    let shared = if *is_the_same_crash { "shows the same crash" } else { "says much the same" };
    Some(format!(
        "It repeats the open issue {issue_id}, which {shared}. Close one of them, or say how they differ."
    ))
}
