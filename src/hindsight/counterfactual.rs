//! Which issues other settings would have routed otherwise, and what is known of how those ended.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;
use serde::Serialize;

use crate::events::{Action, Output, vocabulary};
use crate::processors::observations::Observation;
use crate::runtime::{Log, Rerun, Result};
use crate::statistics::{Change, Counts};

vocabulary! {
    /// What the journal says of a route.
    Ending {
        /// The persona never attempted the issue, or none was named and nobody did.
        Unknown = "unknown",
        Succeeded = "succeeded",
        Failed = "failed",
        /// It goes to a person, and the journal holds nothing of a person's work.
        Person = "person",
    }
}

/// Where an issue stood when it was first attempted, or else last assessed.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    pub action: Action,
    pub persona: Option<String>,
    pub success_probability: Option<f64>,
    pub reason: String,
    pub ending: Ending,
}

/// An issue whose action or first persona differs.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rerouted {
    pub repo: String,
    pub issue_id: String,
    pub title: String,
    pub before: Route,
    pub after: Route,
    /// What really happened, by persona.
    pub attempts: BTreeMap<String, Counts>,
}

/// Two replays of one journal, side by side.
pub struct Counterfactual {
    /// All that were assessed.
    pub issues: usize,
    pub rerouted: Vec<Rerouted>,
}

#[derive(Default)]
struct Issue {
    title: String,
    route: Option<Route>,
    is_attempted: bool,
    attempts: BTreeMap<String, Counts>,
}

/// Compares `other` with the same replay under the journal's own settings. It should name a workspace.
pub fn counterfactual(log: &dyn Log, other: &Rerun) -> Result<Counterfactual> {
    let (before, mut after) =
        (routes(log, &Rerun { settings: None, ..other.clone() })?, routes(log, other)?);
    let issues = before.values().filter(|it| it.route.is_some()).count();
    let reroute = |(key, Issue { title, route, attempts, .. })| {
        let (before, after) = (route?, after.get_mut(&key)?.route.take()?);
        let [repo, issue_id] = key;
        let differs = (before.action, &before.persona) != (after.action, &after.persona);
        differs.then(|| Rerouted {
            repo,
            issue_id,
            title,
            before: ended(before, &attempts),
            after: ended(after, &attempts),
            attempts,
        })
    };
    Ok(Counterfactual { issues, rerouted: before.into_iter().filter_map(reroute).collect() })
}

fn ended(route: Route, attempts: &BTreeMap<String, Counts>) -> Route {
    let own = || {
        attempts
            .iter()
            .filter(|(persona, _)| route.persona.as_ref().is_none_or(|it| it == *persona))
            .map(|(_, counts)| counts)
    };
    let ending = match route.action {
        Action::NeedsHuman => Ending::Person,
        Action::Pending => Ending::Unknown,
        _ if own().any(|it| it.successes > 0) => Ending::Succeeded,
        _ if own().any(|it| it.failures > 0) => Ending::Failed,
        _ => Ending::Unknown,
    };
    Route { ending, ..route }
}

fn routes(log: &dyn Log, rerun: &Rerun) -> Result<IndexMap<[String; 2], Issue>> {
    let (mut issues, mut counted) = (IndexMap::<_, Issue>::new(), HashMap::new());
    rerun.run(log, &mut |_, effect| {
        for observation in effect.observations {
            let (change, (place, persona, succeeded)) = match observation {
                Observation::Attempted(it) => {
                    let succeeded = it.attempt.succeeded();
                    let entry = issues.entry([it.repo.clone(), it.attempt.issue_id]);
                    let attempt =
                        (entry.index(), it.attempt.persona.unwrap_or_default(), succeeded);
                    entry.or_default().is_attempted = true;
                    counted.insert((it.repo, it.attempt.tie_break), attempt.clone());
                    (Change::Add, attempt)
                }
                Observation::Withdrawn { repo, tie_break }
                    if let Some(attempt) = counted.remove(&(repo.clone(), tie_break)) =>
                {
                    (Change::Remove, attempt)
                }
                _ => continue,
            };
            issues[place].attempts.entry(persona).or_default().change(change, succeeded);
        }
        for output in effect.outputs {
            let Output::Assessment(it) = output else { continue };
            let issue = issues.entry([it.repo.to_lowercase(), it.issue_id]).or_default();
            // A wait says less than the route that came before it.
            if issue.route.is_none() || !(issue.is_attempted || it.action == Action::Pending) {
                let success_probability = it
                    .plan
                    .first()
                    .filter(|_| it.suggested_persona.is_some())
                    .map(|step| step.success_probability);
                issue.title = it.title;
                issue.route = Some(Route {
                    action: it.action,
                    persona: it.suggested_persona,
                    success_probability,
                    reason: it.reason,
                    ending: Ending::Unknown,
                });
            }
        }
    })?;
    Ok(issues)
}
