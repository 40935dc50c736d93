//! Puts one assessment together: SEL, CML, the signals, PESL and the route.

use super::analyses::{self, Analyses};
use super::concerns::{self, RuleInput};
use super::duplicates::Original;
use super::enrich::SYSTEMS_LISTED;
use super::plan::Planner;
use super::reading::Reading;
use super::routing::{self, Decision};
use super::simulate::{simulate, simulation_tier};
use super::{explanation, mentions, priority, score, traits};
use crate::events::{
    Action, Assessment, Basis, Choice, ERASED, Layer, PersonaChance, Simulation, SimulationTier,
    Tier, Timestamp, WorkItem,
};
use crate::processors::contract::{Repository, Result};
use crate::processors::findings::{self, FINDINGS_LISTED};
use crate::processors::forecast::{Forecast, Traits};
use crate::processors::issues::{AssessmentSummary, Constraints, Issue};
use crate::processors::issues::{Concern, Lease, Ruled, Standing};
use crate::processors::knowledge;
use crate::processors::{task_type, track_record};

const KNOWLEDGE_LISTED: usize = 20;
/// The most systems that an outcome inherits from its issue when it names none.
const SYSTEMS_ASSUMED: usize = 16;
const NO_TEXT: &str = "Its text was erased. Send it again without what had to go.";

pub struct Judgement {
    pub assessment: Assessment,
    /// The concerns that triage itself raises, as opposed to those from findings.
    pub concerns: Vec<Concern>,
    pub summary: AssessmentSummary,
    pub traits: Traits,
    pub evidence: String,
    /// What a model has yet to be asked, and its input.
    pub question: Option<(Layer, String)>,
    /// The issue's ruling, if it still stands.
    pub ruling: Option<Ruled>,
}

/// The readings of one item, and which of them count.
struct Readings {
    rules: Reading,
    model: Option<Reading>,
    tier: Tier,
    asks_a_model: bool,
    rules_count: bool,
}

impl Readings {
    fn of(
        repo: &mut Repository,
        item: &WorkItem,
        issue: &Issue,
        analyses: &Analyses,
    ) -> Result<Self> {
        let settings = repo.settings;
        let tier = routing::tier(item, settings);
        let is_automatic = settings.routing.auto_execute.contains(&tier);
        let asks_a_model = settings.analysis.enabled
            && !is_automatic
            && !item.is_pull_request
            && issue.closed_at.is_none();
        let rules = Reading::of_text(repo, item)?;
        let model = match &analyses.sel {
            Some(Ok(answer)) if !is_automatic => {
                Some(Reading::of_answer(repo, item, answer, &rules)?)
            }
            _ => None,
        };
        let rules_count = !settings.harness.model_only || !(asks_a_model || is_automatic);
        Ok(Self { rules, model, tier, asks_a_model, rules_count })
    }

    /// The readings that count. The rules' reading stays, so a model cannot remove its concerns.
    fn counting(&self) -> impl Iterator<Item = &Reading> {
        self.rules_count.then_some(&self.rules).into_iter().chain(&self.model)
    }

    fn fullest(&self) -> &Reading {
        self.model.as_ref().unwrap_or(&self.rules)
    }

    fn gravest(&self) -> &Reading {
        self.counting()
            .max_by(|a, b| a.score.overall.total_cmp(&b.score.overall))
            .unwrap_or(&self.rules)
    }

    fn needs_a_full_simulation(&self) -> bool {
        self.model.is_some()
            && simulation_tier(self.tier, &self.gravest().score) == SimulationTier::Full
    }

    fn question(&self, item: &WorkItem, analyses: &Analyses) -> Option<(Layer, String)> {
        match (&analyses.sel, &analyses.pesl) {
            _ if !self.asks_a_model => None,
            (None, _) => Some((Layer::Sel, analyses::sel_input(item))),
            (_, None) if self.needs_a_full_simulation() => Some((
                Layer::Pesl,
                analyses::pesl_input(&self.fullest().spec, &self.gravest().score),
            )),
            _ => None,
        }
    }

    /// The last reading's simulation, with the lowest confidence of all. It aborts if any does.
    fn simulation(&self, repo: &mut Repository, analyses: &Analyses) -> Result<Option<Simulation>> {
        let answer = analyses
            .pesl
            .as_ref()
            .and_then(|it| it.as_ref().ok())
            .filter(|_| self.needs_a_full_simulation());
        if repo.settings.harness.model_only && self.needs_a_full_simulation() && answer.is_none() {
            return Ok(None);
        }
        let mut last: Option<Simulation> = None;
        for reading @ Reading { spec, score, reach, .. } in self.counting() {
            let is_the_models = self.model.as_ref().is_some_and(|it| std::ptr::eq(it, reading));
            // A dry run on code that the scan could not read would find nothing, and seem reassuring.
            if is_the_models
                || (!reach.cascades.is_empty() && score.dimensions.structural.is_some())
            {
                let mut next =
                    simulate(repo, spec, score, reach, answer.filter(|_| is_the_models))?;
                if let Some(earlier) = last {
                    next.execution_confidence =
                        next.execution_confidence.min(earlier.execution_confidence);
                    next.abort |= earlier.abort;
                }
                last = Some(next);
            }
        }
        Ok(last)
    }
}

pub fn assess(
    repo: &mut Repository,
    item: &WorkItem,
    issue: &Issue,
    analyses: &Analyses,
    (lease, original): (Option<&Lease>, Option<Original>),
) -> Result<Judgement> {
    let settings = repo.settings;
    let readings = Readings::of(repo, item, issue, analyses)?;
    let (tier, fullest) = (readings.tier, readings.fullest());
    let simulation = readings.simulation(repo, analyses)?;
    let question = readings.question(item, analyses);

    let rules_constraints = constraints(item, &readings.rules, repo);
    let constraints = constraints(item, fullest, repo);
    let mut planner_of = |reading, constraints: &Constraints| -> Result<_> {
        let first_name = crate::processors::renames::first_name(&mut repo.state, repo.name)?;
        let traits = traits::of(&first_name, item, reading, constraints.task_type.as_deref());
        let forecast = Forecast::of(repo, &item.issue_id, Some(&traits))?;
        let planner = Planner::of(repo, constraints, &issue.attempts, forecast)?;
        Ok((planner.plan([repo.name, &item.issue_id], settings), planner, traits))
    };
    let by_rules = planner_of(&readings.rules, &rules_constraints)?;
    let by_model =
        readings.model.as_ref().map(|reading| planner_of(reading, &constraints)).transpose()?;
    let (plan, planner, traits) = by_model.as_ref().unwrap_or(&by_rules);

    let are_strangers = !constraints.candidates.is_empty()
        && track_record::are_strangers(&mut repo.state, &constraints.candidates)?;
    let evidence = |reading, (plan, planner), is_trusted| RuleInput {
        reading,
        planner,
        plan,
        is_trusted,
        attempts: &issue.attempts,
        item,
        tier,
        simulation: simulation.as_ref(),
        analysis_failure: analyses.failure(),
        are_strangers,
        original: original.as_ref(),
    };
    let by_rules = evidence(&readings.rules, (&by_rules.0, &by_rules.1), readings.rules_count);
    let by_model = readings.model.as_ref().map(|reading| evidence(reading, (plan, planner), true));
    let inputs = Vec::from_iter([by_rules].into_iter().chain(by_model));
    // A concern would be about the gap where the text was.
    let is_erased = item.title == ERASED;
    let concerns = if is_erased { Vec::new() } else { concerns::detect(&inputs, settings) };
    let mut signals: Vec<_> = concerns.iter().map(Concern::to_signal).collect();
    let of_findings =
        findings::signals(&mut repo.state, repo.name, &item.issue_id, FINDINGS_LISTED)?;
    let ruling = issue.ruling.clone().and_then(|ruling| {
        let names = signals.iter().map(|it| it.name.clone());
        ruling.still_standing(
            item,
            names.chain(of_findings.iter().map(|it| it.reason.clone())).collect(),
        )
    });
    let has_findings = !of_findings.is_empty();
    signals.extend(of_findings);

    let routed = match is_erased {
        true => Decision { action: Action::NeedsHuman, reasons: vec![NO_TEXT.into()] },
        false => routing::route(tier, &signals, simulation.as_ref(), settings),
    };
    let free = match (routed, ruling.as_ref().filter(|it| !it.is_void())) {
        (decision, Some(ruling)) => overrule(ruling, decision),
        // The analyst can only add concerns, so only a dispatch has to wait for its answer.
        (decision, _) if decision.action == Action::NeedsHuman || question.is_none() => decision,
        _ => Decision { action: Action::Pending, reasons: vec![Standing::Analysing.reason()] },
    };
    let score = readings.gravest().score.clone();
    let is_sensitive = concerns.iter().any(|it| it.name == concerns::SENSITIVE_CHANGE);
    let score = if is_sensitive { score::as_dangerous(score) } else { score };
    let likely = fullest.mentions.iter().filter(|it| it.is_likely()).take(SYSTEMS_ASSUMED);
    let (priority, weight) = priority::of(item);
    let next = plan.steps.first().and_then(|it| planner.candidate(&it.persona));
    let first_seen = issue.summary.as_ref().map(|it| it.created_at).or(item.time);
    let mut summary = AssessmentSummary {
        created_at: item.created_at.or(first_seen).unwrap_or_default().max(Timestamp(0)),
        priority,
        weight,
        expected_value_usd: planner.expected_value_usd(next, weight),
        time: item.time.unwrap_or_default(),
        title: fullest.spec.title.clone(),
        action: free.action,
        is_suspended: false,
        has_findings,
        assignee: assigned_person(repo, item)?,
        tier,
        overall: score.overall,
        is_pull_request: item.is_pull_request,
        likely_systems: likely.map(|it| it.system.clone()).collect(),
        constraints: constraints.clone(),
    };
    let mut assessed = issue.clone();
    (assessed.summary, assessed.ruling) = (Some(summary.clone()), ruling.clone());
    let standing = assessed.standing_under(lease);
    let action = standing.action(free.action);
    summary.is_suspended = action != free.action;
    let reasons = if summary.is_suspended { vec![standing.reason()] } else { free.reasons };
    let first = if settings.harness.exact_labels {
        planner.ranking.first().map(|it| &it.persona)
    } else {
        plan.steps.first().map(|it| &it.persona)
    };
    let is_dispatch = matches!(action, Action::DispatchLocal | Action::DispatchPrimary);
    let shown = if constraints.candidates.is_empty() {
        settings.plan.personas_shown as usize
    } else {
        usize::MAX
    };
    let personas = planner.candidates.iter().take(shown).map(|candidate| PersonaChance {
        persona: candidate.record.persona.clone(),
        success_probability: candidate.odds.chance,
        low: candidate.odds.interval.0,
        high: candidate.odds.interval.1,
    });
    let systems = Vec::from_iter(fullest.mentions.iter().map(|it| it.system.clone()));
    let topic = knowledge::Topic {
        systems: &systems,
        texts: &[&item.title, item.body.as_deref().unwrap_or_default()],
    };
    let assessment = Assessment {
        knowledge: knowledge::relevant(repo, &topic, KNOWLEDGE_LISTED)?,
        issue_id: item.issue_id.clone(),
        title: fullest.spec.title.clone(),
        action,
        reason: reasons.join("\n"),
        tier,
        systems: fullest.mentions.iter().take(SYSTEMS_LISTED).map(|it| it.system.clone()).collect(),
        score,
        signals,
        personas: personas.collect(),
        suggested_persona: first.filter(|_| is_dispatch).cloned(),
        plan: plan.steps.clone(),
        plan_success_probability: plan.chance,
        plan_cost_usd: plan.expected_cost_usd,
        choice_probability: plan.choice_probability,
        is_pull_request: item.is_pull_request,
        basis: match readings.model {
            _ if analyses.failure().is_some() => Basis::Failed,
            Some(_) => Basis::Model,
            None => Basis::Static,
        },
        spec: readings.counting().last().map(|it| it.spec.clone()),
        simulation,
        ..Assessment::default()
    };
    let attempts = issue.attempts.by_persona(&mut repo.state)?;
    let evidence = explanation::evidence(fullest, (planner, plan), &attempts, analyses);
    Ok(Judgement {
        assessment,
        concerns,
        summary,
        traits: traits.clone(),
        evidence,
        question,
        ruling,
    })
}

/// The first assignee who is no agent.
fn assigned_person(repo: &mut Repository, item: &WorkItem) -> Result<Option<String>> {
    for name in &item.assignees {
        let is_an_agent = name.ends_with("[bot]")
            || item.candidate_personas.contains(name)
            || track_record::is_known(&mut repo.state, name)?;
        if !is_an_agent {
            return Ok(Some(name.clone()));
        }
    }
    Ok(None)
}

fn constraints(item: &WorkItem, reading: &Reading, repo: &Repository) -> Constraints {
    let by_labels = repo.settings.harness.exact_labels;
    let task_type = (item.task_type.as_deref().map(task_type::from_word))
        .or_else(|| task_type::from_labels(&item.labels));
    Constraints {
        systems: if by_labels {
            mentions::exact_label_ids(&item.labels)
        } else {
            reading.history.systems_to_compare_on()
        },
        task_type: task_type.filter(|_| !by_labels),
        candidates: std::collections::BTreeSet::from_iter(item.candidate_personas.clone())
            .into_iter()
            .collect(),
        value_usd: item.value_usd,
        budget_usd: item.budget_usd,
    }
}

/// Overrides the rules' decision with a person's ruling.
fn overrule(ruling: &Ruled, Decision { action, .. }: Decision) -> Decision {
    let (action, verb) = match (ruling.choice, action) {
        (Choice::Keep, _) => (Action::NeedsHuman, "kept it for a person"),
        (_, Action::DispatchPrimary) => (action, "dispatched it"),
        _ => (Action::DispatchLocal, "dispatched it"),
    };
    let why = ruling
        .reason
        .as_ref()
        .map(|it| format!(": {}", it.trim_end_matches('.')))
        .unwrap_or_default();
    Decision {
        action,
        reasons: vec![format!("{} {verb}{why}.", ruling.by.as_deref().unwrap_or("An operator"))],
    }
}
