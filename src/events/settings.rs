//! The settings that affect results. They belong to a workspace and enter its journal as events.
//!
//! `docs/configuration.md` explains each key.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{SettingsChange, Tier, limits, vocabulary};
use crate::text::closest;

/// Declares a section of the settings, with each key's default beside it.
macro_rules! section {
    ($(#[$doc:meta])* $name:ident { $($key:ident: $type:ty = $default:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $(pub $key: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}
pub(crate) use section;

/// Everything that a workspace's results depend on, besides its events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub routing: Routing,
    pub complexity: Complexity,
    pub signals: Signals,
    pub track_record: TrackRecord,
    pub plan: Plan,
    pub anomalies: Anomalies,
}

section! {
    /// Which action each tier gets. The first list that holds the tier decides.
    Routing {
        default_tier: Tier = Tier::GuidedChange,
        always_human: Vec<Tier> = vec![Tier::FullExploration],
        primary_execute: Vec<Tier> = vec![],
        auto_execute: Vec<Tier> = vec![Tier::QuickFix, Tier::Diagnostic],
        signal_gated: Vec<Tier> = vec![Tier::GuidedChange],
    }
}

section! {
    /// The weights of the overall score.
    Complexity {
        structural_weight: f64 = 0.5,
        semantic_weight: f64 = 0.35,
        historical_weight: f64 = 0.15,
    }
}

section! {
    /// When an issue raises a concern.
    Signals {
        high_complexity: f64 = 0.6,
        high_ambiguity: f64 = 0.6,
        max_unknowns: u32 = 3,
        max_ambiguities: u32 = 5,
        max_files: u32 = 20,
        low_expertise: f64 = 0.3,
        high_failure_rate: f64 = 0.6,
        min_issues: u32 = 3,
        unread_text: bool = true,
    }
}

vocabulary! {
    /// What the decayed success rate is smoothed with.
    Smoothing {
        /// One fresh success and one fresh failure, so that old evidence fades to one half.
        Absolute = "absolute",
        /// The mean weight of the evidence, so that only relative age matters.
        Relative = "relative",
    }
}

vocabulary! {
    /// What counts towards an expertise level and a composite score.
    LevelRules {
        /// Successes alone.
        Earned = "earned",
        /// Any attempts, so that thirty failures make a persona proficient.
        Volume = "volume",
    }
}

section! {
    /// How personas' records are scored.
    TrackRecord {
        half_life_days: f64 = 30.0,
        smoothing: Smoothing = Smoothing::Absolute,
        level_rules: LevelRules = LevelRules::Earned,
        blind_spot_failures: u32 = 2,
        blind_spot_failure_rate: f64 = 0.5,
    }
}

section! {
    /// How attempts are planned.
    Plan {
        value_usd: f64 = 20.0,
        budget_usd: f64 = 20.0,
        max_attempts: u32 = 3,
        personas_shown: u32 = 5,
    }
}

section! {
    /// When a measurement is abnormal.
    Anomalies {
        warm_up: u32 = 10,
        adaptation: f64 = 0.02,
        warning_deviations: f64 = 4.0,
        critical_deviations: f64 = 6.0,
    }
}

impl Settings {
    /// Reads and checks settings. Keys left out take their defaults.
    pub fn from_toml(text: &str) -> Result<Self, String> {
        let settings: Self = parse_toml(text)?;
        settings.check().map(|()| settings)
    }

    /// Every key with its value.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("settings are sections of plain values")
    }

    /// The event that gives a workspace these settings. It spells out every key, so that a later
    /// change of a default leaves the workspace alone.
    pub fn to_change(&self, workspace: &str) -> SettingsChange {
        SettingsChange {
            workspace: workspace.to_owned(),
            repo: "*".to_owned(),
            toml: self.to_toml(),
            ..SettingsChange::default()
        }
    }

    /// Names the first key that is out of its range.
    pub fn check(&self) -> Result<(), String> {
        macro_rules! ranges {
            ($($section:ident.$key:ident: $least:expr, $most:expr;)*) => {$(
                let (value, least, most) = (self.$section.$key, $least, $most);
                if !(least..=most).contains(&value) {
                    let key = concat!(stringify!($section), ".", stringify!($key));
                    return Err(format!("{key} must be from {least} to {most}, not {value}"));
                }
            )*};
        }
        ranges! {
            complexity.structural_weight: 0.0, 1.0;
            complexity.semantic_weight: 0.0, 1.0;
            complexity.historical_weight: 0.0, 1.0;
            signals.high_complexity: 0.0, 1.0;
            signals.high_ambiguity: 0.0, 1.0;
            signals.low_expertise: 0.0, 1.0;
            signals.high_failure_rate: 0.0, 1.0;
            track_record.half_life_days: 1.0, 36_500.0;
            track_record.blind_spot_failure_rate: 0.0, 1.0;
            plan.value_usd: 0.0, limits::USD;
            plan.budget_usd: 0.0, limits::USD;
            plan.max_attempts: 1, 100;
            plan.personas_shown: 1, limits::PERSONAS as u32;
            anomalies.warm_up: 3, 1_000_000;
            anomalies.adaptation: 0.0001, 0.5;
            anomalies.warning_deviations: 1.0, 1000.0;
            anomalies.critical_deviations: self.anomalies.warning_deviations, 1000.0;
        }
        if self.complexity.semantic_weight + self.complexity.historical_weight == 0.0 {
            return Err("complexity.semantic_weight and historical_weight cannot both be 0".into());
        }
        Ok(())
    }
}

/// Parses TOML into an error of one line that has the line number, the key and the cause.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let line = |error: &toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count()
    };
    let document = toml::Deserializer::parse(text)
        .map_err(|error| format!("line {}: not valid TOML: {}", line(&error), error.message()))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        let (key, error) = (error.path(), error.inner());
        format!("line {}: {key}: {}", line(error), explain(error.message()))
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to suggest the key meant.
fn explain(message: &str) -> String {
    if !message.starts_with("unknown field") {
        return message.to_owned();
    }
    let mut quoted = message.split('`').skip(1).step_by(2);
    let given = quoted.next().unwrap_or_default();
    let known: Vec<_> = quoted.collect();
    let respelled = known.iter().copied().find(|key| crate::text::same_word(key, given));
    match respelled.or_else(|| closest(given, known.iter().copied())) {
        Some(meant) => format!("unknown key; did you mean {meant}?"),
        None => format!("unknown key; the keys here are {}", known.join(", ")),
    }
}
