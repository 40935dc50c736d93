//! Puts one assessment together.

use super::concerns::{self, Concern, Evidence};
use super::history::History;
use super::issue::{Brief, Issue, Terms};
use super::plan::Outlook;
use super::prose::Prose;
use super::semantics::Semantics;
use super::{mentions, routing, score};
use crate::events::{Assessment, PersonaChance, WorkItem};
use crate::processors::findings;
use crate::processors::projections::Result;
use crate::processors::step::Step;
use crate::processors::track_record::task_type;
use crate::text::shorten;

const SYSTEMS_LISTED: usize = 50;
const FINDINGS_LISTED: usize = 10;

/// The assessment, the concerns that triage itself raises, and what to remember of it.
pub fn assess(
    step: &mut Step,
    item: &WorkItem,
    issue: &Issue,
) -> Result<(Assessment, Vec<Concern>, Brief)> {
    let settings = step.settings;
    let prose = Prose::of(item.body.as_deref().unwrap_or_default());
    let named = mentions::named_systems(&mut step.state, step.repo, item, &prose)?;
    let semantics = Semantics::of(&item.title, &prose, !named.all.is_empty());
    let history = History::of(&mut step.state, step.repo, &named.all)?;
    let score = score::score(&semantics, &history, &settings.complexity);

    let terms = Terms {
        systems: history.systems_to_compare_on(),
        task_type: (item.task_type.as_deref().map(task_type::from_word))
            .or_else(|| task_type::from_labels(&item.labels)),
        candidates: item.candidate_personas.clone(),
        value_usd: item.value_usd,
        budget_usd: item.budget_usd,
    };
    let outlook = Outlook::of(step, &terms, &issue.attempts)?;

    let evidence = Evidence {
        score: &score,
        semantics: &semantics,
        history: &history,
        outlook: &outlook,
        attempts: &issue.attempts,
        labels: &item.labels,
        files_declared: named.files_declared,
    };
    let concerns = concerns::detect(&evidence, settings);
    let mut signals: Vec<_> = concerns.iter().map(Concern::to_signal).collect();
    signals.extend(findings::signals(&mut step.state, step.repo, &item.issue_id, FINDINGS_LISTED)?);
    let (tier, action, reason) = routing::route(&item.labels, &signals, &settings.routing);

    let shown = if terms.candidates.is_empty() {
        settings.plan.personas_shown as usize
    } else {
        usize::MAX
    };
    let personas = outlook.prospects.iter().take(shown).map(|prospect| PersonaChance {
        persona: prospect.record.persona.clone(),
        success_probability: prospect.chance,
    });
    let title = shorten(item.title.trim(), 200).into_owned();
    let brief = Brief {
        time: item.time.unwrap_or(step.time),
        title: title.clone(),
        action,
        overall: score.overall,
        terms,
    };
    let assessment = Assessment {
        issue_id: item.issue_id.clone(),
        title,
        action,
        reason,
        tier,
        systems: named.all.into_iter().take(SYSTEMS_LISTED).map(|it| it.system).collect(),
        score,
        signals,
        personas: personas.collect(),
        plan: outlook.plan(settings.plan.max_attempts as usize),
        ..Assessment::default()
    };
    Ok((assessment, concerns, brief))
}
