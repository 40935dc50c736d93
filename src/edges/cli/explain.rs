//! `explain`: an assessment with its evidence.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::Value;

use super::Usage;
use super::columns;
use super::event_format::{self, text};
use super::sections::{ROWS_SHOWN, Sections, entries};
use super::target::Context;
use crate::events::{Assessment, Basis, EnrichedSpec, KnownItem, PersonaChance, Simulation};
use crate::processors::query::{ExplainIssue, IssueKey};
use crate::text::{count, percent};

/// `OWNER/NAME#ID`, `#ID` or `ID`.
pub fn split(typed: &str) -> (Option<&str>, &str) {
    match typed.trim().split_once('#') {
        Some(("", id)) => (None, id),
        Some((repo, id)) if repo.contains('/') => (Some(repo), id),
        _ => (None, typed.trim()),
    }
}

pub fn run(context: &Context, typed: &str, repo: Option<String>) -> Result<ExitCode> {
    let (own_repo, id) = split(typed);
    let key = IssueKey { repo: own_repo.map(str::to_owned).or(repo), issue: id.to_owned() };
    let explanation = match &context.rows::<Value>(&ExplainIssue(key))?[..] {
        [only] => only.clone(),
        [] => bail!(Usage(format!(
            "the workspace {:?} has no assessment of an issue {typed}, or it was deleted; `portent issues` lists them",
            context.workspace()
        ))),
        several => {
            let names: Vec<_> = several
                .iter()
                .map(|it| format!("{}#{id}", text(&it["assessment"]["repo"])))
                .collect();
            bail!(Usage(format!("several repositories have that issue: {}", names.join(", "))))
        }
    };
    let page =
        if context.global.json { format!("{explanation}\n") } else { describe(&explanation)? };
    io::stdout().write_all(page.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// The status of a row that has one, and why.
pub fn status(row: &Value) -> String {
    let status = row["status"].as_str().unwrap_or("none");
    format!(
        "Status: {status}, at revision {}. {}",
        text(&row["revision"]),
        text(&row["statusReason"])
    )
}

fn describe(explanation: &Value) -> Result<String> {
    let assessment: Assessment = serde_json::from_value(explanation["assessment"].clone())?;
    let Assessment { repo, issue_id, title, action, tier, time, score, .. } = &assessment;
    let basis = match assessment.basis {
        Basis::Static => "The text was read by rules, with no model.".to_owned(),
        Basis::Model => format!(
            "The text was read by rules and by {}.",
            explanation["model"].as_str().unwrap_or("a model")
        ),
        Basis::Failed => format!(
            "The analyst failed ({}), so the rules stand in.",
            text(&explanation["analysisFailure"])
        ),
    };
    let mut page = Sections::default();
    page.section(
        &format!("{repo}#{issue_id}  {title}"),
        [
            status(explanation),
            format!("Assessed as {action}, in the {tier} tier, as of {time}."),
            event_format::verdict(&assessment),
            basis,
        ],
    );
    page.section(
        "Concerns",
        assessment.signals.iter().map(|it| format!("{}: {}", it.name, it.reason)),
    );
    let chance = |it: &PersonaChance| {
        let [chance, low, high] = [it.success_probability, it.low, it.high].map(percent);
        format!("{}: {chance} ({low} to {high})", it.persona)
    };
    page.section(
        "Chances, with 90% intervals",
        assessment.personas.iter().take(ROWS_SHOWN).map(chance),
    );
    let forecast = &explanation["forecast"];
    let effect = |it: &Value| {
        format!(
            "{:+.0} points: {}",
            100.0 * it["change"].as_f64().unwrap_or(0.0),
            text(&it["evidence"])
        )
    };
    let exploring = (forecast["isExploring"] == true).then(|| {
        "It goes first because too little is known of it, though another plan looks better so far.".to_owned()
    });
    page.section(
        &format!("What moved the chance of {}", text(&forecast["persona"])),
        entries(&forecast["effects"]).iter().take(ROWS_SHOWN).map(effect).chain(exploring),
    );
    page.section(&format!("Score (confidence {:.2})", score.confidence), score.reasoning.clone());

    let known =
        |it: &KnownItem| format!("{} ({}, {}; {})", it.title, it.status, it.kind, it.scope_ref);
    page.section("What is known about its code", assessment.knowledge.iter().map(known));

    let spec = assessment.spec.clone().unwrap_or_default();
    page.section("Systems", systems(&spec, entries(&explanation["mentions"])));
    page.table(
        "What a change could reach first",
        columns::BLAST_RADIUS,
        &explanation["blastRadius"],
    );
    if assessment.basis == Basis::Model {
        page.section(
            "What it asks for",
            [spec.intent, spec.summary].into_iter().chain(spec.functional_requirements),
        );
    }
    page.section(
        "What the text leaves open",
        labelled([
            ("Unknown", spec.unknowns),
            ("Ambiguous", spec.ambiguities),
            ("Risk", spec.risk_signals),
        ]),
    );
    if let Some(simulation) = assessment.simulation {
        let heading = format!(
            "Simulation ({}, confidence {:.2})",
            simulation.tier, simulation.execution_confidence
        );
        page.section(&heading, simulated(simulation));
    }
    let record = |name: &str, it: &Value| {
        format!("{name}: {} succeeded and {} failed", it["successes"], it["failures"])
    };
    let of_system = |it: &Value| {
        format!(
            "{}, over {}",
            record(&text(&it["system"]), it),
            count(it["issues"].as_u64().unwrap_or(0), "issue")
        )
    };
    page.section(
        "Past attempts in these systems",
        entries(&explanation["history"]).iter().take(ROWS_SHOWN).map(of_system),
    );
    page.table(
        "Personas on these systems",
        columns::RECOMMENDATIONS,
        &explanation["recommendations"],
    );
    let attempts = explanation["attempts"].as_object().into_iter().flatten();
    page.section(
        "Attempts at this issue by then",
        attempts.map(|(name, it)| record(if name.is_empty() { "(no persona)" } else { name }, it)),
    );
    Ok(page.0)
}

fn systems(spec: &EnrichedSpec, mentions: &[Value]) -> Vec<String> {
    let describe = |mention: &Value| {
        let (system, confidence) =
            (text(&mention["system"]), percent(mention["confidence"].as_f64().unwrap_or(0.0)));
        let mut line = format!(
            "{system} ({confidence}; {}: {})",
            text(&mention["way"]),
            text(&mention["written"])
        );
        if let Some(found) =
            spec.affected_systems.iter().find(|it| it.graph_node_id.as_ref() == Some(&system))
        {
            line += &format!(", covered by {}", count(found.test_coverage, "test file"));
            line.extend(found.owner.as_ref().map(|owner| format!(", owned by {owner}")));
        }
        line
    };
    let is_invented = |name: &&String| mentions.iter().all(|it| it["written"] != **name);
    let unresolved = spec
        .affected_systems
        .iter()
        .filter(|it| it.graph_node_id.is_none())
        .map(|it| &it.name)
        .filter(is_invented);
    mentions
        .iter()
        .map(describe)
        .chain(unresolved.map(|name| format!("{name} (named by the model, and not in the graph)")))
        .collect()
}

fn simulated(it: Simulation) -> Vec<String> {
    let lines = labelled([
        ("Step", it.simulated_plan),
        ("May fail", it.predicted_failures),
        ("Hotspot", it.risk_hotspots),
        ("Missing", it.missing_steps),
        ("Test gap", it.test_gaps),
        ("Advice", it.recommended_changes),
    ]);
    if lines.is_empty() { vec!["It found nothing.".to_owned()] } else { lines }
}

fn labelled<const N: usize>(lists: [(&str, Vec<String>); N]) -> Vec<String> {
    lists
        .into_iter()
        .flat_map(|(label, list)| {
            list.into_iter().take(ROWS_SHOWN).map(move |it| format!("{label}: {it}"))
        })
        .collect()
}

/// A repository and an issue, where the issue may have been typed with a repository of its own.
pub fn with_issue_split(
    repo: Option<String>,
    issue: Option<String>,
) -> (Option<String>, Option<String>) {
    let (own_repo, id) = issue.as_deref().map(split).unzip();
    (own_repo.flatten().map(Into::into).or(repo), id.map(Into::into))
}
