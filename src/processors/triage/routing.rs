//! From an issue's tier and signals to an action.

use crate::events::settings::Routing;
use crate::events::{Action, Signal, Tier};
use crate::text::closest;

/// The tier, the action, and why.
pub fn route(labels: &[String], signals: &[Signal], rules: &Routing) -> (Tier, Action, String) {
    // Of labels that disagree, the most open-ended is the safe one to believe.
    let labelled = scopes(labels).filter_map(|(_, word)| word.parse::<Tier>().ok()).max();
    let tier = labelled.unwrap_or(rules.default_tier);
    let mut names: Vec<_> = signals.iter().map(|signal| signal.name.as_str()).collect();
    names.dedup();

    let (action, reason) = if rules.always_human.contains(&tier) {
        (Action::NeedsHuman, format!("The {tier} tier always needs a person."))
    } else if rules.primary_execute.contains(&tier) {
        (Action::DispatchPrimary, format!("The {tier} tier always goes to the primary agent."))
    } else if rules.auto_execute.contains(&tier) || !rules.signal_gated.contains(&tier) {
        (Action::DispatchLocal, format!("The {tier} tier is dispatched whatever its signals."))
    } else if signals.is_empty() {
        (Action::DispatchLocal, "No concern was raised.".to_owned())
    } else {
        (
            Action::NeedsHuman,
            format!("A person should look first, because of {}.", names.join(", ")),
        )
    };
    (tier, action, reason)
}

/// A label that is nearly a tier, and that tier. Other `scope:` labels are a team's own.
pub fn misspelled_scope(labels: &[String]) -> Option<(&str, &'static str)> {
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
