//! What was fitted to a workspace's history, and the events that bring it in and take it out.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::Settings;
use super::{Pack, Timestamp};

/// The `calibrationId` of a workspace in which nothing fitted is active.
pub const UNFITTED: &str = "unfitted";

/// Activates fitted settings and packs, in place of any that are active.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Calibration {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub calibration_id: String,
    pub settings: Vec<FittedSetting>,
    pub packs: Vec<Pack>,
}

/// Returns to an earlier calibration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    pub id: Option<String>,
    pub workspace: String,
    pub repo: String,
    pub time: Option<Timestamp>,
    pub calibration_id: Option<String>,
}

/// It stands in for the configured value that it was fitted against, so that a person's later change
/// of that key wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FittedSetting {
    pub key: String,
    pub configured: f64,
    pub fitted: f64,
}

impl Settings {
    /// The value of a numeric `section.key`.
    pub fn number(&self, key: &str) -> Option<f64> {
        serde_json::to_value(self).ok()?.pointer(&pointer(key))?.as_f64()
    }

    /// These settings with numeric keys changed, unless that leaves one out of its range.
    pub fn with_numbers<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Result<Self, String> {
        let mut all = serde_json::to_value(self).expect("settings are plain values");
        for (key, value) in changes {
            let place = all.pointer_mut(&pointer(key)).filter(|it| it.is_number());
            let place = place.ok_or_else(|| format!("{key:?} is not a numeric setting"))?;
            *place = if place.is_u64() && value.fract() == 0.0 {
                Value::from(value as i64)
            } else {
                Value::from(value)
            };
        }
        let changed: Self = serde_json::from_value(all).map_err(|error| error.to_string())?;
        changed.check().map(|()| changed)
    }

    /// These settings as a calibration leaves them. A key that has since been removed is passed over.
    pub fn calibrated(&self, fitted: &[FittedSetting]) -> Result<Self, String> {
        let standing = fitted.iter().filter(|it| self.number(&it.key) == Some(it.configured));
        self.with_numbers(standing.map(|it| (it.key.as_str(), it.fitted)))
    }
}

fn pointer(key: &str) -> String {
    format!("/{}", key.replace('.', "/"))
}
