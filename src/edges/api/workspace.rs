//! The operations by which an operator governs a workspace: its settings, roster and labels.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reads::{Title, one};
use super::writes::{event, request, write};
use super::{Body, Call, Failure, Operation, shape};
use crate::events::{EventKind, RosterEntry, json};
use crate::processors::query::{GetSettings, ListPersonas};
use crate::runtime::Receipt;
use crate::runtime::config::Config;
use crate::runtime::server::Role;

pub fn all() -> Vec<Operation> {
    vec![
        one::<GetSettings>(
            [
                "get_settings",
                "GET /api/settings",
                "The settings: as chosen, with the defaults, and as calibrated.",
            ],
            &[],
            "settings",
        ),
        request(
            [
                "set_settings",
                "POST /api/settings",
                "Replace the settings with those of a config file.",
            ],
            Role::Write,
            set_settings,
        ),
        request(
            ["set_roster", "POST /api/roster", "Say that a persona exists, or that it is retired."],
            Role::Write,
            set_roster,
        ),
        journal(
            [
                "label_decision",
                "POST /api/decisions/labels",
                "Say what the right answer to a recorded decision was.",
            ],
            EventKind::DecisionLabel,
            &["requestId", "label"],
            &[],
        ),
        journal(
            ["reassess_issue", "POST /api/reassessments", "Assess an open issue again."],
            EventKind::Reassess,
            &["repo", "issueId"],
            &[],
        ),
        journal(
            ["roll_back", "POST /api/calibration/rollback", "Return to an earlier calibration."],
            EventKind::Rollback,
            &[],
            &["calibrationId"],
        ),
    ]
}

fn journal(title: Title, kind: EventKind, required: &[&str], optional: &[&str]) -> Operation {
    write(
        title,
        (Role::Write, &[], Body::of(kind, required, optional)),
        shape::<Receipt>(),
        move |call| Ok(json::line(&call.submit([event(call, kind, json!({}))?])?)),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSettings {
    /// As `portent config apply` reads it. A key that is left out returns to its default.
    toml: String,
}

fn set_settings(call: &Call, NewSettings { toml }: NewSettings) -> Result<Receipt, Failure> {
    let settings = Config::from_toml(&toml).map_err(Failure::body)?.settings.unwrap_or_default();
    call.submit([call.checked(settings.to_change(call.workspace).into())?])
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RosterChange {
    persona: String,
    #[serde(default)]
    retired: bool,
    /// What an attempt costs, until its outcomes say.
    cost_usd: Option<f64>,
}

fn set_roster(
    call: &Call,
    RosterChange { persona, retired, cost_usd }: RosterChange,
) -> Result<Receipt, Failure> {
    if retired
        && call.rows::<Value>(&ListPersonas::default())?.iter().all(|it| it["persona"] != persona)
    {
        return Err(Failure::not_found(format!(
            "there is no persona {persona:?}; `portent personas` lists them"
        )));
    }
    call.submit([
        call.checked(RosterEntry { persona, retired, cost_usd, ..Default::default() }.into())?
    ])
}
