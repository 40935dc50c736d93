//! The imports of a change that the architecture rules out.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Change, cycles};
use crate::adapters::sarif;
use crate::events::{Architecture, CodeLayer, FindingSeverity, derived_id};

/// Where a file that is in no layer seems to belong.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    pub file_path: String,
    /// Null if the decision abstained too.
    pub role: Option<String>,
    /// Whether the role came from the decision `architecture_fallback`, and not from the path.
    pub is_decided: bool,
    /// The only layer with that role. Without one, the file is checked for cycles alone.
    pub layer: Option<String>,
}

/// An import that should not be.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Violation {
    /// `forbidden-import` or `new-cycle`.
    rule: &'static str,
    /// Medium if it rests on a guess at a file's layer, and otherwise high.
    severity: FindingSeverity,
    file_path: String,
    line: u32,
    imports: String,
    message: String,
    suggestion: &'static str,
}

/// What a check found.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// False if any violation is of high severity.
    passed: bool,
    imports_checked: usize,
    violations: Vec<Violation>,
    placements: Vec<Placement>,
    /// The violations as SARIF 2.1.0.
    sarif: Value,
}

pub fn validate(
    architecture: &Architecture,
    change: &Change,
    placements: Vec<Placement>,
) -> Validation {
    let guessed = |path: &str| {
        let name = placements.iter().find(|it| it.file_path == path)?.layer.as_ref()?;
        architecture.layers.iter().find(|it| it.name == *name)
    };
    let objection = |user: &str, used: &str| {
        let layer =
            |path| -> Option<&CodeLayer> { architecture.layer_of(path).or_else(|| guessed(path)) };
        architecture.objection(layer(user)?, layer(used)?)
    };
    let (mut violations, mut imports_checked) = (Vec::new(), 0);
    for (user, used, line, is_new) in change.imports() {
        // Moving a file can turn an old import the wrong way.
        let [old_user, old_used] =
            [user, used].map(|path| change.moved.get(path).map_or(path, String::as_str));
        if !is_new
            && ((old_user, old_used) == (user, used) || objection(old_user, old_used).is_some())
        {
            continue;
        }
        imports_checked += 1;
        let is_a_guess = guessed(user).or(guessed(used)).is_some();
        violations.extend(objection(user, used).map(|reason| Violation {
            rule: "forbidden-import",
            severity: if is_a_guess { FindingSeverity::Medium } else { FindingSeverity::High },
            file_path: user.into(),
            line,
            imports: used.into(),
            message: format!("It imports {used}, but {reason}."),
            suggestion: "Move what is shared to the lower layer, or record the intent with `portent architecture evolve`.",
        }));
    }
    // An import can lead to two files: the one that it names, and the one that defines what it takes.
    violations.sort_by(|a, b| (&a.file_path, a.line).cmp(&(&b.file_path, b.line)));
    let layer = |it: &Violation| architecture.layer_of(&it.imports);
    violations
        .dedup_by(|a, b| (&a.file_path, a.line, layer(a)) == (&b.file_path, b.line, layer(b)));
    violations.extend(cycles::new_cycles(change).into_iter().map(|(user, used, line, way)| {
        Violation {
            rule: "new-cycle",
            severity: FindingSeverity::High,
            file_path: user.into(),
            line,
            imports: used.into(),
            message: format!("It closes a cycle: {}.", way.join(" → ")),
            suggestion: "Move what both need to a module that imports neither.",
        }
    }));
    let passed = violations.iter().all(|it| it.severity < FindingSeverity::High);
    let sarif = sarif::export(&Vec::from_iter(violations.iter().map(Violation::as_finding)));
    Validation { passed, imports_checked, violations, placements, sarif }
}

impl Violation {
    fn as_finding(&self) -> Value {
        json!({
            "findingId": derived_id(&[self.rule, &self.file_path, &self.imports].map(str::as_bytes))[..16],
            "category": self.rule,
            "severity": self.severity,
            "title": self.message,
            "recommendation": self.suggestion,
            "filePath": self.file_path,
            "line": self.line,
        })
    }
}
