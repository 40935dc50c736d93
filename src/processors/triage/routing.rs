//! From an issue's tier, signals and simulation to an action.
//!
//! ```
//! use portent::events::settings::Settings;
//! use portent::events::{Action, Signal, Tier, WorkItem};
//! use portent::processors::routing::{route, tier};
//!
//! let settings = Settings::default();
//! let signals = [Signal { name: "highAmbiguity".into(), reason: "It has two readings.".into() }];
//! assert_eq!(route(Tier::GuidedChange, &signals, None, &settings).action, Action::NeedsHuman);
//!
//! let item = WorkItem { labels: vec!["scope:quick-fix".into()], ..WorkItem::default() };
//! assert_eq!(route(tier(&item, &settings), &signals, None, &settings).action, Action::DispatchLocal);
//! ```

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::concerns::{Hold, STOP_LABEL};
use super::harness_wording;
use crate::events::settings::{Routing, Settings};
use crate::events::{Action, Signal, Simulation, Tier, WorkItem};
use crate::text::closest;

/// What to do with an issue.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub action: Action,
    pub reasons: Vec<String>,
}

/// The tier in the item's `scope:` label, or else the one that its having a specification implies.
pub fn tier(item: &WorkItem, settings: &Settings) -> Tier {
    let labelled = if settings.harness.exact_labels {
        let mut words = item.labels.iter().filter_map(|label| label.strip_prefix("scope:"));
        words.find_map(|word| Tier::ALL.iter().copied().find(|tier| tier.as_str() == word))
    } else {
        // If labels disagree, the most open-ended tier is the safest choice.
        scopes(&item.labels).filter_map(|(_, word)| word.parse::<Tier>().ok()).max()
    };
    labelled
        .or(item.has_spec.then_some(Tier::GuidedChange))
        .unwrap_or(settings.routing.default_tier)
}

/// Escalates if the simulation aborts or a label says stop, and otherwise routes by the tier's list in the settings.
pub fn route(
    tier: Tier,
    signals: &[Signal],
    simulation: Option<&Simulation>,
    settings: &Settings,
) -> Decision {
    let rules = &settings.routing;
    let dispatch = |action, reason| Decision { action, reasons: vec![reason] };
    let escalate = |own, harness| Decision {
        action: Action::NeedsHuman,
        reasons: if settings.harness.wording { harness } else { vec![own] },
    };
    if let Some(simulation) = simulation.filter(|it| it.abort) {
        let reason = "A person should look first, because the simulation expects the work to fail.";
        escalate(reason.to_owned(), harness_wording::abort(simulation))
    } else if rules.always_human.contains(&tier) {
        escalate(
            format!("The {tier} tier always needs a person."),
            harness_wording::always_human(tier),
        )
    } else if signals.iter().any(|it| it.name == STOP_LABEL) {
        escalate(why_held(signals), harness_wording::gated(signals))
    } else if rules.primary_execute.contains(&tier) {
        dispatch(
            Action::DispatchPrimary,
            format!("The {tier} tier always goes to the primary agent."),
        )
    } else if !is_gated(tier, rules) {
        dispatch(
            Action::DispatchLocal,
            format!("The {tier} tier is dispatched whatever its signals."),
        )
    } else if signals.is_empty() {
        dispatch(Action::DispatchLocal, "No concern was raised.".to_owned())
    } else {
        escalate(why_held(signals), harness_wording::gated(signals))
    }
}

fn why_held(signals: &[Signal]) -> String {
    let mut holds = BTreeMap::<_, IndexSet<_>>::new();
    for Signal { name, .. } in signals {
        holds.entry(Hold::of(name)).or_default().insert(name.as_str());
    }
    let clause = |(hold, names): (Hold, IndexSet<&str>)| {
        format!("{} ({})", hold.predicate(), Vec::from_iter(names).join(", "))
    };
    format!(
        "A person should look first, because it {}.",
        Vec::from_iter(holds.into_iter().map(clause)).join(" and ")
    )
}

pub(super) fn is_gated(tier: Tier, rules: &Routing) -> bool {
    rules.signal_gated.contains(&tier) && !rules.auto_execute.contains(&tier)
}

/// A label that is nearly a tier, and that tier. Other `scope:` labels are a team's own.
pub(super) fn misspelled_scope(labels: &[String]) -> Option<(&str, &'static str)> {
    scopes(labels).filter(|(_, word)| word.parse::<Tier>().is_err()).find_map(|(label, word)| {
        Some((label, closest(&word.to_lowercase(), Tier::ALL.iter().map(|tier| tier.as_str()))?))
    })
}

/// Each `scope:WORD` label with its word. GitLab writes two colons.
fn scopes(labels: &[String]) -> impl Iterator<Item = (&str, &str)> {
    labels.iter().filter_map(|label| {
        let (prefix, word) = label.split_once(':')?;
        prefix
            .trim()
            .eq_ignore_ascii_case("scope")
            .then(|| (label.as_str(), word.trim_start_matches([':', ' '])))
    })
}
