//! SEL: the enriched specification, from a model's answer or from the rules that stand in for one.

use super::locate;
use super::mentions::Mention;
use super::prose::Prose;
use super::semantics::Semantics;
use crate::events::{AffectedSystem, EnrichedSpec, GraphNode, SelAnswer, WorkItem};
use crate::processors::contract::{Repository, Result, queries};
use crate::processors::graph::{self, CascadeOptions, Reach, names};
use crate::text::shorten;

const DEPENDENCY_DEPTH: u32 = 3;
const DEPENDENCY_FLOOR: f64 = 0.1;
const DEPENDENCIES_LISTED: usize = 20;
pub const SYSTEMS_LISTED: usize = 50;

/// A model's answer, with each system that it names checked against the graph.
pub fn enrich(
    repo: &mut Repository,
    id: &str,
    title: &str,
    answer: &SelAnswer,
) -> Result<EnrichedSpec> {
    let mut spec = from_answer(repo, id, title, answer)?;
    let reach = Reach::of(repo, &spec.affected_systems)?;
    list_dependencies(repo, &mut spec, &reach).map(|()| spec)
}

/// As [`enrich`], but with no dependencies listed yet.
pub fn from_answer(
    repo: &mut Repository,
    id: &str,
    title: &str,
    answer: &SelAnswer,
) -> Result<EnrichedSpec> {
    let answer = answer.clone();
    let systems = answer.affected_systems.iter().map(|system| system_called(repo, &system.name));
    Ok(EnrichedSpec {
        id: id.to_owned(),
        title: title.to_owned(),
        intent: answer.intent,
        summary: answer.summary,
        affected_systems: systems.collect::<Result<_>>()?,
        functional_requirements: answer.functional_requirements,
        non_functional_requirements: answer.non_functional_requirements,
        api_changes: answer.api_changes,
        db_changes: answer.db_changes,
        integration_points: answer.integration_points,
        assumptions: answer.assumptions,
        unknowns: answer.unknowns,
        ambiguities: answer.ambiguities,
        risk_signals: answer.risk_signals,
        initial_complexity_hints: Some(answer.initial_complexity_hints),
    })
}

/// What the rules can say with no model.
pub fn from_rules(
    repo: &mut Repository,
    item: &WorkItem,
    (prose, semantics): (&Prose, &Semantics),
    mentions: &[Mention],
) -> Result<EnrichedSpec> {
    let mut affected_systems = Vec::new();
    for Mention { system, written, confidence, symbols, .. } in mentions.iter().take(SYSTEMS_LISTED)
    {
        let node = repo.node(system)?;
        let found = node.as_deref().map(|node| (node, *confidence));
        affected_systems
            .push(AffectedSystem { symbols: symbols.clone(), ..describe(repo, written, found)? });
    }
    let title = shorten(item.title.trim(), 200).into_owned();
    Ok(EnrichedSpec {
        id: item.issue_id.clone(),
        intent: title.clone(),
        summary: shorten(&prose.sentences[..prose.sentences.len().min(2)].join(" "), 300)
            .into_owned(),
        title,
        affected_systems,
        unknowns: semantics.unknowns.iter().take(SYSTEMS_LISTED).cloned().collect(),
        ambiguities: semantics.ambiguities.iter().take(SYSTEMS_LISTED).cloned().collect(),
        risk_signals: semantics.risks.iter().map(|risk| risk.quote.clone()).collect(),
        ..EnrichedSpec::default()
    })
}

/// Resolves a name to a system, which has no node id unless the graph has a single match.
pub fn system_called(repo: &mut Repository, name: &str) -> Result<AffectedSystem> {
    let found = if repo.settings.harness.fuzzy_names {
        names::most_similar(repo, name)?.map(|(node, similarity)| (node.into(), similarity))
    } else {
        locate::by_name(repo, name)?
    };
    describe(repo, name, found.as_ref().map(|(node, confidence)| (&**node, *confidence)))
}

fn describe(
    repo: &mut Repository,
    name: &str,
    found: Option<(&GraphNode, f64)>,
) -> Result<AffectedSystem> {
    let unresolved =
        AffectedSystem { name: shorten(name, 300).into_owned(), ..AffectedSystem::default() };
    let Some((node, confidence)) = found else {
        return Ok(unresolved);
    };
    Ok(AffectedSystem {
        graph_node_id: Some(node.id.clone()),
        confidence,
        test_coverage: repo.test_coverage(&node.id)?,
        owner: node.owner.clone(),
        ..unresolved
    })
}

pub fn list_dependencies(
    repo: &mut Repository,
    spec: &mut EnrichedSpec,
    reach: &Reach,
) -> Result<()> {
    let mut options = CascadeOptions::from(repo.settings.cascade.clone());
    (options.rules.max_depth, options.rules.probability_floor) =
        (DEPENDENCY_DEPTH, DEPENDENCY_FLOOR);
    for (place, whole) in &reach.cascades {
        // With `harness.count_repeats`, ties depend on the walk's limits, so walk again.
        let is_exact = repo.settings.harness.count_repeats;
        let own = if is_exact { graph::cascade(repo, &whole.source.id, &options)? } else { None };
        let near = (own.as_ref().unwrap_or(whole).by_probability().into_iter())
            .filter(|it| {
                it.depth <= DEPENDENCY_DEPTH
                    && it.probability >= DEPENDENCY_FLOOR
                    && !it.node.is_test
            })
            .take(if is_exact { usize::MAX } else { DEPENDENCIES_LISTED });
        spec.affected_systems[*place].transitive_deps = near.map(|it| it.node.id.clone()).collect();
    }
    Ok(())
}

queries! {
    /// The node of the code graph for each path, symbol or id.
    FindSystems { repo: Option<String>, system: Vec<String> } -> AffectedSystem =
        |repo, query| query.system.iter().map(|name| system_called(repo, name)).collect();
    /// What a change to some systems could reach, the likeliest first.
    GetBlastRadius(FindSystems) -> graph::report::ReachReport = |repo, Self(query)| {
        let certain = |name: &String| Ok(AffectedSystem { confidence: 1.0, ..system_called(repo, name)? });
        let systems = query.system.iter().map(certain).collect::<Result<Vec<_>>>()?;
        Ok(graph::report::rows(&Reach::of(repo, &systems)?).collect())
    };
}
