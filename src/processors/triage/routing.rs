//! From an issue's tier and signals to an action.

use crate::events::settings::Routing;
use crate::events::{Action, Signal, Tier};

/// The tier, the action, and why.
pub fn route(labels: &[String], signals: &[Signal], rules: &Routing) -> (Tier, Action, String) {
    let labelled = labels.iter().find_map(|label| {
        let (prefix, tier) = label.split_once(':')?;
        tier.parse().ok().filter(|_| prefix.trim().eq_ignore_ascii_case("scope"))
    });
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
